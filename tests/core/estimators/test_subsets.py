import json
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, ColumnKind, Table
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.size_curves import SubsetCurves, format_ols_not_reached_note
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import (
    SubsetStrategy,
    get_or_compute_subset_path,
    list_feasible_strategies,
)
from core.estimators.methods.tuning import RegularizedFit
from core.util.arrays import ignore_progress
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_state_from_table
from core.workspace.snapshot import build_snapshot
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state, seeds

STRATEGIES = {
    "exhaustive": SubsetStrategy.BEST,
    "forward": SubsetStrategy.FORWARD,
    "backward": SubsetStrategy.BACKWARD,
}


def load_cases(shared, section):
    return json.loads((shared / "reference/expected/shrinkage.json").read_text(encoding="utf-8"))[section]


def load_case_data(shared, case):
    path = shared / "reference" / case["file"]
    names = path.read_text(encoding="utf-8").splitlines()[0].replace('"', "").split(",")
    column_indices = [names.index(name) for name in (*case["predictors"], case["response"])]
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=column_indices)
    return values[:, :-1], values[:, -1]


def compute_rss(X, y):
    design = np.column_stack([np.ones(len(y)), X])
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]) ** 2)


def build_problem(X, y):
    return StandardizedProblem.from_fit(compute_least_squares(make_state(X, y)))


@pytest.mark.parametrize("strategy_name", STRATEGIES)
def test_searches_match_leaps(shared_directory, strategy_name):
    for case in load_cases(shared_directory, "subsets"):
        fit = compute_least_squares(make_state(*load_case_data(shared_directory, case)))
        subsets = get_or_compute_subset_path(StandardizedProblem.from_fit(fit), STRATEGIES[strategy_name])
        for expected in case[strategy_name]:
            size = expected["size"]
            terms = [case["predictors"].index(name) for name in expected["predictors"]]
            assert np.flatnonzero(subsets.members[size]).tolist() == sorted(terms)
            regularized = RegularizedFit(
                Method(MethodKind.SUBSET, size), fit, StandardizedProblem.from_fit(fit), subsets.slopes[size]
            )
            assert_allclose(regularized.coefficients[[0, *np.add(terms, 1)]], expected["coefficients"], 8)
            assert np.count_nonzero(regularized.coefficients) == size + 1
            assert_allclose(subsets.residual_norms[size] ** 2, expected["rss"], 8)
            assert_allclose(
                [criterion[size] for criterion in subsets.compute_aic_and_bic_per_size(fit)],
                [expected["aic"], expected["bic"]],
                8,
            )


def test_table_3_2_of_the_elements(shared_directory):
    case = load_cases(shared_directory, "esl_table_3_2")
    X, y = load_case_data(shared_directory, {**case, "predictors": case["terms"][1:], "response": "lpsa"})
    Z, test_rows = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), np.array(case["test_rows"]) - 1
    fit = compute_least_squares(make_state(np.delete(Z, test_rows, axis=0), np.delete(y, test_rows)))
    assert_allclose(fit.coefficients, case["recomputed"]["coefficients"], 8)
    assert_allclose(fit.standard_errors, case["recomputed"]["standard_errors"], 8)
    assert_allclose(
        np.mean((y - build_raw_design(Z) @ fit.coefficients)[test_rows] ** 2),
        case["recomputed"]["test_mse"],
        8,
    )


@settings(max_examples=25)
@given(seeds)
def test_best_subset_is_brute_force_with_a_category_and_dependent_columns(seed):
    rng, row_count = np.random.default_rng(seed), 6 + seed % 25
    X, codes = generate_data(seed, row_count, 4)[0], np.arange(row_count) % 4
    X = np.column_stack([X, X[:, 0] - X[:, 1], codes == 2])
    y = X[:, 0] - X[:, 2] + rng.normal(size=4)[codes] + rng.normal(size=row_count)
    group = Column("g", codes.astype(float), kind=ColumnKind.CATEGORY, levels=tuple("abcd"))
    columns = (*(Column(f"x{j}", x.copy()) for j, x in enumerate(X.T)), group)
    choices = ModelOptions(response="y", predictors=tuple(column.name for column in columns))
    state = create_state_from_table(
        ReadResult(Table("table", (*columns, Column("y", y))), DEFAULT_READ_OPTIONS), None, choices
    )
    subsets = get_or_compute_subset_path(StandardizedProblem.from_fit(compute_least_squares(state)))
    blocks = [*X.T, np.eye(4)[codes]]
    for size in range(1, len(subsets.slopes)):
        min_rss = min(compute_rss(np.column_stack(chosen), y) for chosen in combinations(blocks, size))
        assert_allclose(subsets.residual_norms[size] ** 2, min_rss, 8, 1e-12)
        assert subsets.members[size].sum() == size
    assert_allclose(subsets.residual_norms[-1] ** 2, compute_rss(np.column_stack(blocks), y), 8, 1e-12)


def test_beyond_best_subset_each_size_takes_the_better_direction():
    X, y = generate_data(3, 50, 30)
    problem = build_problem(X, y)
    stepwise, *one_way_paths = (
        get_or_compute_subset_path(problem, strategy) for strategy in list_feasible_strategies(problem)
    )
    assert stepwise.strategy is SubsetStrategy.STEPWISE
    assert_allclose(
        stepwise.residual_norms, np.minimum(*(subsets.residual_norms for subsets in one_way_paths))
    )
    assert_allclose(
        stepwise.residual_norms**2, [compute_rss(X[:, members], y) for members in stepwise.members]
    )


def test_with_more_columns_than_rows_only_forward_selection_runs_until_a_perfect_fit():
    fit = compute_least_squares(make_state(*generate_data(0, 12, 40)))
    subsets = get_or_compute_subset_path(StandardizedProblem.from_fit(fit))
    assert list_feasible_strategies(StandardizedProblem.from_fit(fit)) == [SubsetStrategy.FORWARD]
    assert np.isnan(subsets.compute_aic_and_bic_per_size(fit)[0]).tolist() == [False] * 11 + [True]


@pytest.mark.parametrize("gap", [1, 1e-6])
@pytest.mark.parametrize("seed", range(3))
def test_every_forward_step_is_optimal_on_wide_data_with_near_duplicates(seed, gap):
    X, y = generate_data(seed, 40, 50)
    X[:, 25:] = X[:, :25] + gap * X[:, 25:]
    members = get_or_compute_subset_path(build_problem(X, y), SubsetStrategy.FORWARD).members
    assert len(members) == 40
    for before, after in pairwise(members[:36]):
        min_rss = min(
            compute_rss(X[:, before | candidate], y) for candidate in np.eye(50, dtype=bool)[~before]
        )
        assert_allclose(compute_rss(X[:, after], y), min_rss, 6)


@pytest.mark.parametrize("kind", [MethodKind.SUBSET, MethodKind.PCR, MethodKind.PLS])
@settings(max_examples=10)
@given(seeds)
def test_rescaling_changes_no_prediction(kind, seed):
    X, y = generate_data(seed, 25, 5)
    scaled = X * 10.0 ** np.random.default_rng(seed).integers(-90, 90, 5)
    first, second = (
        build_raw_design(predictors)
        @ build_snapshot(
            replace(make_state(predictors, y), method=Method(kind, 2))
        ).analysis.result.coefficients
        for predictors in (X, scaled)
    )
    assert_allclose(first, second, 8, 1e-9)


@pytest.mark.parametrize(("first_x", "has_shortfall"), [(-35, False), (1950, True)])
def test_numerically_collinear_powers_are_reported(first_x, has_shortfall):
    x = first_x + np.arange(70.0)
    fit = compute_least_squares(make_state(x, np.sin(x / 6), degree=8))
    assert (
        bool(format_ols_not_reached_note(fit, SubsetCurves.from_fit(fit, "", ignore_progress).training_rmse))
        == has_shortfall
    )

"""Behaviour common to all regularized estimators: the problem's rank, the folds and caching."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline

from core.data.readers.options import ReadResult
from core.data.table import Column, Table
from core.estimators.fit.folds import FoldScheme, build_training_design_and_r_factor
from core.estimators.methods import stepwise
from core.estimators.methods.estimator_comparison import compare_estimators
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import (
    SubsetStrategy,
    get_or_compute_subset_path,
    list_feasible_strategies,
)
from core.estimators.methods.tuning import (
    cross_validate,
    fit_regularized,
    get_or_compute_cv_splits,
    get_or_compute_validation_curve,
)
from core.statistics.bayes.bayesian_model import BayesianModel
from core.workspace.analysis import compute_least_squares, get_or_compute_analysis
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state

KINDS = list(MethodKind)[1:]


def make_formula_state(formula, **columns):
    table = Table("table", tuple(Column(name, np.array(x, float)) for name, x in columns.items()))
    return create_state_from_table(ReadResult(table), None, ModelOptions(formula=formula))


def fit_most_flexible(fit, kind):
    method = Method(kind)
    hyperparameter = (
        0.0
        if method.is_penalized
        else method.path_estimator.build_hyperparameter_grid(StandardizedProblem.from_fit(fit)).max()
    )
    return fit_regularized(fit, Method(kind, hyperparameter), FoldScheme())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offsets", [(0, 1e6), (1e6, 0), (0, 1.7e9), (273.15, 1e5)])
def test_an_offset_copy_adds_nothing(kind, offsets):
    for seed in range(5):
        x, noise = np.random.default_rng(seed).normal(size=(2, 60))
        fit = compute_least_squares(make_state(x[:, np.newaxis] + offsets, x + noise))
        (_, slope), [rss], *_ = np.linalg.lstsq(build_raw_design(x), x + noise)
        full = fit_most_flexible(fit, kind)
        assert_allclose([full.residual_norm**2, np.abs(full.coefficients[1:]).sum()], [rss, slope], 6)
        assert np.abs(fit_regularized(fit, Method(kind), FoldScheme()).coefficients[1:]).max() < 2


@pytest.mark.parametrize("kind", KINDS)
def test_an_end_that_is_a_start_plus_a_duration_adds_nothing(kind):
    rng = np.random.default_rng(0)
    start, duration = np.round(1.7e9 + rng.uniform(0, 3600, 60), 1), np.round(rng.uniform(0, 50, 60), 1)
    y = duration + rng.normal(size=60)
    fit = compute_least_squares(
        make_state(np.column_stack([start, np.round(start + duration, 1), duration]), y)
    )
    rss = np.linalg.lstsq(build_raw_design(np.column_stack([start - 1.7e9, duration])), y)[1][0]
    assert_allclose(fit_most_flexible(fit, kind).residual_norm ** 2, rss, 6)
    assert len(BayesianModel.from_fit(fit, FoldScheme()).full_data_statistics.singular_values) == 2


@pytest.mark.parametrize("kind", [MethodKind.LASSO, MethodKind.SUBSET])
def test_offset_copies_among_more_columns_than_rows(kind):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(12, 26))
        fit = compute_least_squares(make_state(np.column_stack([X + 1e6, X]), rng.normal(size=12)))
        full = fit_most_flexible(fit, kind)
        assert np.abs(full.slopes).max() < 1e3
        assert full.residual_norm < 1e-6


def test_the_search_for_a_given_size_can_be_cancelled():
    def cancel(fraction):
        raise InterruptedError

    fit = compute_least_squares(make_state(*generate_data(0, 40, 30)))
    with pytest.raises(InterruptedError):
        fit_regularized(fit, Method(MethodKind.SUBSET, 3), FoldScheme(), cancel)
    assert not StandardizedProblem.from_fit(fit).cache


def test_two_threads_share_one_search_and_the_waiting_one_reports_progress(monkeypatch):
    problem, forward = (
        StandardizedProblem.from_fit(compute_least_squares(make_state(*generate_data(0, 10, 30)))),
        stepwise.order_terms_by_forward_selection,
    )
    calls, has_started, is_waiting = [], threading.Event(), threading.Event()

    def select_after_wait(*arguments):
        calls.append(arguments)
        has_started.set()
        is_waiting.wait(2)
        return forward(*arguments)

    monkeypatch.setattr(stepwise, "order_terms_by_forward_selection", select_after_wait)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(get_or_compute_subset_path, problem)
        has_started.wait()
        assert get_or_compute_subset_path(problem, None, lambda _: is_waiting.set()) is first.result()
    assert len(calls) == 1
    assert is_waiting.is_set()


def test_folds_validate_the_search_that_is_fitted():
    fit = compute_least_squares(make_state(*generate_data(0, 33, 30)))
    splits = get_or_compute_cv_splits(fit, FoldScheme())
    assert (
        list_feasible_strategies(StandardizedProblem.from_fit(fit))[0]
        is SubsetStrategy.STEPWISE
        is not list_feasible_strategies(splits[0].training)[0]
    )
    residual_norms = [
        split.compute_held_out_residual_norms(
            get_or_compute_subset_path(split.training, SubsetStrategy.STEPWISE).slopes[:25]
        )
        for split in splits
    ]
    curve = get_or_compute_validation_curve(fit, Method(MethodKind.SUBSET), FoldScheme())
    assert_allclose(curve.rmse[:25], np.sqrt(np.square(residual_norms).sum(axis=0) / 33))


def test_a_level_with_one_row_does_not_stop_a_spline_being_tuned():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    g = np.where(np.arange(60) == 7, 2, np.arange(60) % 2)
    y, residuals = x + g + noise, np.zeros(60)
    fit = compute_least_squares(make_formula_state("y ~ bs(x, 5) + factor(g)", x=x, g=g, y=y))
    for is_test in np.equal.outer(np.arange(10), FoldScheme().assign_folds_by_row_position(60)):
        knots = np.quantile(x[~is_test], [0, 0, 0, 0, 1 / 3, 2 / 3, 1, 1, 1, 1])
        X = np.column_stack([BSpline.design_matrix(x, knots, 3, extrapolate=True).toarray(), g == 1, g == 2])
        residuals[is_test] = (y - X @ np.linalg.lstsq(X[~is_test], y[~is_test])[0])[is_test]
    for kind in KINDS:
        most_flexible = np.array([0.0 if Method(kind).is_penalized else 7.0])
        errors = cross_validate(
            get_or_compute_cv_splits(fit, FoldScheme()), Method(kind).path_estimator, most_flexible
        ).rmse
        assert_allclose(errors, [np.sqrt(np.mean(residuals**2))], 9)
    rows = np.flatnonzero((x < 1) & (g < 2))
    rebuilt, _ = build_training_design_and_r_factor(fit.design, rows, lambda _: None)
    expected = compute_least_squares(make_formula_state("y ~ bs(x, 5)", x=x[rows], y=x[rows])).design
    assert rebuilt.terms == fit.terms
    assert_allclose(
        rebuilt.build_weighted_xy_block(slice(None))[:, :6],
        expected.build_weighted_xy_block(slice(None))[:, :6],
        atol=1e-12,
    )


def test_five_rows_have_five_folds():
    state = make_state(*generate_data(0, 5, 1))
    assert get_or_compute_analysis(state).get_fold_scheme(state).display_name == "5 random folds"


@pytest.mark.parametrize("formula", ["y ~ x * factor(g)", "y ~ factor(g) * factor(h)", "y ~ x * h"])
def test_a_subset_is_recoded_exactly_when_refitting_it_changes_the_fit(formula):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    g, h = np.arange(60) % 3, np.arange(60) % 2
    state = make_formula_state(formula, x=x, g=g, h=h, y=5 * (x + h) * (g == 1) + noise)
    problem = StandardizedProblem.from_fit(compute_least_squares(state))
    subsets = get_or_compute_subset_path(problem)
    for size, residual_norm in enumerate(subsets.residual_norms):
        refitted = compute_least_squares(replace(state, model=subsets.build_model_of_size(problem, size)))
        assert bool(subsets.find_terms_with_changed_coding(problem, size)) != np.isclose(
            refitted.rss, residual_norm**2
        )


def test_identical_models_tie_for_the_lowest_error():
    fit = compute_least_squares(
        create_example_state("penguins", ModelOptions(formula="body_mass_g ~ species + sex"))
    )
    kinds = [score.method.kind for score in compare_estimators(fit, FoldScheme()).scores_tied_for_lowest_rmse]
    assert kinds == ["ols", "subset", "pcr", "pls"]


def test_the_comparison_of_many_terms_names_its_search_and_puts_the_strongest_first():
    X = np.random.default_rng(0).normal(size=(30, 41))
    comparison = compare_estimators(
        compute_least_squares(make_state(X[:, :40], 5 * X[:, 33] + X[:, 40])), FoldScheme(3)
    )
    assert comparison.scores[4].estimator_name == "Forward selection"
    assert comparison.terms[comparison.term_display_order[0]] == "x34"
    assert np.isnan(comparison.scores[-1].effective_df)


def test_a_large_comparison_nests_fewer_folds_and_still_reports_the_default_fits(monkeypatch):
    fit = compute_least_squares(make_state(*generate_data(0, 40, 6)))
    five_fold, ten_fold = compare_estimators(fit, FoldScheme(5)), compare_estimators(fit, FoldScheme())
    monkeypatch.setattr("core.estimators.methods.estimator_comparison._MAX_FULL_NESTING_CELLS", 10)
    large = compare_estimators(fit, FoldScheme())
    assert large.notes[0].endswith("5 random folds.")
    assert [score.rmse for score in large.scores] == [score.rmse for score in five_fold.scores]
    assert [score.method for score in large.scores] == [score.method for score in ten_fold.scores]


def test_a_guess_that_starts_from_a_regularized_fit_is_mapped_exactly():
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    fit = compute_least_squares(make_formula_state("y ~ poly(x, 3)", x=x + 2000, y=x + noise))
    coordinates = fit.design.conditioned_to_raw_map
    for penalty in (1.0, 9.0):
        first, *rest = fit_regularized(
            fit, Method(MethodKind.RIDGE, penalty), FoldScheme()
        ).exact_coefficients
        for guess in ([first, *rest[:2], rest[2] + 1], [first + 1, *rest]):
            assert coordinates.to_raw_coefficients(coordinates.to_conditioned_coefficients(guess)) == guess

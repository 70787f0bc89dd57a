"""The automatic cross-validation folds, on rows that depend on each other and on rows that do not."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.table import Column
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.fold_keys import FoldKey
from core.estimators.methods.estimator_comparison import compare_estimators
from core.estimators.methods.method import Method, MethodKind
from core.statistics.comparison.complexity import build_basis_size_family, compute_train_and_cv_error_by_size
from core.statistics.comparison.validation import compute_cv_rmse
from core.util.errors import InputError
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.fold_choice import with_named_folds
from core.workspace.initial_state import create_example_state
from tests.core.dependent_data import (
    generate_ar1,
    generate_duplicates,
    generate_groups,
    make_category,
    make_table_state,
)
from tests.core.support import run_cli


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_folds(state):
    return get_or_compute_analysis(state).get_fold_scheme(state)


def assign_all_rows(state):
    design = get_or_compute_analysis(state).least_squares.design
    return get_folds(state).assign_folds_within_row_subset(design, np.arange(design.row_count))


def choose_degree(state):
    analysis = get_or_compute_analysis(state)
    family, _ = build_basis_size_family(state.model, analysis.table, state.model.predictor_names[0])
    sizes = list(range(1, 9))
    curve = compute_train_and_cv_error_by_size(
        analysis.least_squares.design, analysis.table, family, sizes, get_folds(state)
    )
    return sizes[curve.min_validation_error_index]


def generate_years(rng):
    order = rng.permutation(80)
    return {"x": 1940 + order, "y": (0.05 * np.arange(80) + generate_ar1(rng, 80, 0.8))[order]}


@pytest.mark.parametrize(
    ("generate", "name"),
    [
        (generate_groups, "10 folds by pen"),
        (generate_duplicates, "10 folds with duplicates together"),
        (generate_years, "10 contiguous folds by x"),
    ],
)
def test_a_straight_line_with_dependent_rows_is_not_overfitted(rng, generate, name):
    states = [make_table_state(**generate(rng)) for _ in range(8)]
    assert {get_folds(state).display_name for state in states} == {name}
    assert sum(choose_degree(state) >= 5 for state in states) <= 1
    overfitted = make_table_state("y ~ poly(x, 10)", **generate(rng))
    assert get_folds(overfitted).display_name == name


@pytest.mark.parametrize(
    "example", ["penguins", "mtcars", "cars", "galton", "diabetes", "boston", "gasoline"]
)
def test_ordinary_data_has_random_folds(example):
    assert get_folds(create_example_state(example)).display_name == "10 random folds"


def test_a_curve_keeps_random_folds_whether_x_is_discrete_or_sorted(rng):
    for x in (rng.integers(0, 6, 120), rng.integers(0, 12, 120), np.linspace(0, 11, 120)):
        state = make_table_state(x=x, y=3 * np.sin(x / 2) + rng.normal(size=120))
        assert get_folds(state).display_name == "10 random folds"


def test_the_error_by_groups_matches_scikit_learn(rng):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

    columns = generate_groups(rng, 9, 12)
    columns["x"][:5] = np.nan
    state = make_table_state(**columns)
    x, y, groups = columns["x"][5:, np.newaxis], columns["y"][5:], columns["pen"].values[5:]
    predicted = cross_val_predict(LinearRegression(), x, y, groups=groups, cv=LeaveOneGroupOut())
    fit = get_or_compute_analysis(state).least_squares
    assert compute_cv_rmse(fit, get_folds(state)) == pytest.approx(np.sqrt(np.mean((y - predicted) ** 2)))
    comparison = compare_estimators(fit, get_folds(state))
    assert comparison.scores[1].rmse == pytest.approx(np.sqrt(np.mean((y - predicted) ** 2)))
    assert comparison.notes[0].endswith("9 folds by pen.")


def test_no_level_of_a_term_is_held_out_whole(rng):
    columns = generate_groups(rng)
    assert get_folds(make_table_state("y ~ x + pen", **columns)).key is None
    pens = columns["pen"].values
    state = make_table_state("y ~ x + diet", diet=make_category("diet", (pens == 3) * 1), **columns)
    labels = assign_all_rows(state)
    assert [len(set(labels[pens == pen])) for pen in range(20)] == [1, 1, 1, 2] + [1] * 16
    series = make_table_state(
        "y ~ x + late", CovarianceOptions(CovarianceKind.NEWEY_WEST), late=np.arange(200) > 193, **columns
    )
    assert np.isfinite(compute_cv_rmse(get_or_compute_analysis(series).least_squares, get_folds(series)))


def test_the_choice_of_folds_reaches_an_automatic_penalty_but_not_a_set_one(rng):
    state = make_table_state("y ~ poly(x, 6)", **generate_groups(rng))
    table, ridge = state.source.data, replace(state, method=Method(MethodKind.RIDGE))
    by_pen, random = (
        get_or_compute_analysis(s).result for s in (ridge, with_named_folds(ridge, table, "random"))
    )
    assert (
        "10 folds by pen" in by_pen.chosen_by_cross_validation_suffix
        and "random" in random.chosen_by_cross_validation_suffix
    )
    assert by_pen.method.hyperparameter != random.method.hyperparameter
    fixed = get_or_compute_analysis(replace(state, method=Method(MethodKind.RIDGE, 2.0))).result
    assert fixed.method.hyperparameter == 2.0
    with pytest.raises(InputError, match="no column"):
        with_named_folds(state, table, "pens")


@given(st.integers(0, 1000), st.integers(10, 3000), st.booleans())
def test_equal_keys_share_a_fold_and_no_fold_is_empty(seed, group_count, is_contiguous):
    rows = np.arange(2 * group_count)
    values = np.random.default_rng(seed).permutation(rows % group_count).astype(float)
    labels = FoldKey("", (Column("key", values),)).assign_folds(rows, rows, 10, is_contiguous)
    by_group = labels[np.argsort(values)].reshape(-1, 2)
    assert (by_group[:, 0] == by_group[:, 1]).all() and set(labels) == set(range(10))
    assert not is_contiguous or (np.diff(by_group[:, 0]) >= 0).all()


def test_the_command_line_names_and_overrides_the_folds():
    command = ("fit", "--example", "penguins", "--method", "ridge", "--folds")
    for choice, name in (
        ("auto", "10 random"),
        ("contiguous", "10 contiguous"),
        ("ISLAND", "3 folds by island"),
    ):
        assert name in " ".join(run_cli(*command, choice).stdout.split())
    result = run_cli(*command, "species")
    assert result.exit_code == 2 and "its levels are terms" in result.stderr

"""Tests of cross-validation, criteria, nested tests, pinned curves and basis functions against other
libraries.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.folds import LEAVE_ONE_OUT, FoldScheme
from core.model.expression import ColumnReference
from core.model.formula import parse_formula
from core.plot_data.basis import BasisDecomposition
from core.plot_data.pinned_curves import get_pinned_curves
from core.statistics.comparison.complexity import (
    build_basis_size_family,
    build_polynomial_family,
    compute_train_and_cv_error_by_size,
)
from core.statistics.comparison.folds import compute_displayed_fold_point_mask, get_selected_fold_scheme
from core.statistics.comparison.model_scores import NoTestReason, compare_models
from core.statistics.comparison.pins import restore_pinned_model
from core.statistics.comparison.validation import compute_cv_rmse
from core.workspace import changes
from core.workspace.options import DISPLAYED_FOLD
from core.workspace.snapshot import build_snapshot
from core.workspace.state import DataOrigin, DataSource, Parameters, State
from tests.core.support import assert_allclose, build_raw_design, make_random_guess_snapshot, seeds

ROW_COUNT = 60
_rng = np.random.default_rng(3)
X, Z, W = _rng.uniform(1, 4, ROW_COUNT), _rng.normal(size=ROW_COUNT), _rng.uniform(0.5, 3, ROW_COUNT)
Y = np.exp(0.5 * X + 0.2 * Z + _rng.normal(0, 0.2, ROW_COUNT))
Z_WITH_MISSING = np.where(np.arange(ROW_COUNT) < 5, np.nan, Z)
YEAR = np.arange(1950.0, 1950 + ROW_COUNT)
TABLE = Table(
    "table",
    (
        *map(Column, ("x", "z", "w", "y", "gappy", "year"), (X, Z, W, Y, Z_WITH_MISSING, YEAR), strict=True),
        Column("day", YEAR, ColumnKind.DATE),
        Column("lone", (np.arange(ROW_COUNT) == 7) * 1.0, ColumnKind.CATEGORY, ("a", "b")),
    ),
)
FOLD_SCHEMES = [FoldScheme(5), FoldScheme(10, contiguous=True), FoldScheme(LEAVE_ONE_OUT)]


def build_state(*formulas, weighted=False):
    """Return a state whose model is the last of `formulas`, with the others pinned."""
    state = None
    for formula in formulas:
        model = replace(parse_formula(formula, TABLE), weights=ColumnReference("w") if weighted else None)
        state = (
            pin_and_replace_model(state, model)
            if state
            else State(DataSource(TABLE, DataOrigin.FILE, "table"), model)
        )
    return state


def pin_and_replace_model(state, model):
    return replace(
        changes.with_pinned_fit(state, build_snapshot(state).get_least_squares_fit_given_locks()),
        model=model,
        guess=None,
        locks=frozenset(),
    )


def compare_pins(state, folds=FOLD_SCHEMES[0], on_shared_rows=False):
    snapshot = build_snapshot(state)
    return compare_models(
        snapshot.get_least_squares_fit_given_locks(), state.pins, snapshot.table, folds, on_shared_rows
    )


def build_error_curve(state, folds, sizes, family_and_size=None):
    family, _ = family_and_size or build_basis_size_family(state.model, TABLE, state.model.predictor_names[0])
    return compute_train_and_cv_error_by_size(
        build_snapshot(state).least_squares.design, TABLE, family, sizes, folds
    )


def predict_out_of_fold(design, y, folds, weights=None):
    """Return each row's prediction from a fit to the other folds."""
    fold_labels = folds.assign_folds_by_row_position(ROW_COUNT) if folds.count else np.arange(ROW_COUNT)
    sqrt_weights, predicted = np.ones(ROW_COUNT) if weights is None else np.sqrt(weights), np.empty(ROW_COUNT)
    for fold in np.unique(fold_labels):
        test_rows = fold_labels == fold
        predicted[test_rows] = (
            design[test_rows]
            @ np.linalg.lstsq((design.T * sqrt_weights).T[~test_rows], (y * sqrt_weights)[~test_rows])[0]
        )
    return predicted


def compute_rmse(errors, weights=None):
    return np.sqrt(np.average(errors**2, weights=weights))


@pytest.mark.parametrize("folds", FOLD_SCHEMES)
@pytest.mark.parametrize("weights", [None, W])
def test_errors_by_degree_match_refits_in_the_original_units(folds, weights):
    curve = build_error_curve(
        build_state("log(y) ~ poly(x, 2) + z", weighted=weights is not None), folds, [1, 2, 3, 5]
    )
    for size, training, validation in zip(
        curve.sizes, curve.training_errors, curve.validation_errors, strict=True
    ):
        design = np.column_stack([build_raw_design(X - 2.5, size), Z])
        fitted = sm.WLS(np.log(Y), design, weights=1.0 if weights is None else weights).fit().fittedvalues
        assert_allclose(training, compute_rmse(Y - np.exp(fitted), weights))
        assert_allclose(
            validation,
            compute_rmse(Y - np.exp(predict_out_of_fold(design, np.log(Y), folds, weights)), weights),
        )


def test_raw_years_keep_precision():
    curve = build_error_curve(build_state("y ~ year"), FoldScheme(5), [1, 15])
    design = np.polynomial.legendre.legvander((YEAR - YEAR.mean()) / 30, 15)
    assert_allclose(
        curve.validation_errors[1], compute_rmse(Y - predict_out_of_fold(design, Y, FoldScheme(5))), 8
    )


def test_knots_are_chosen_inside_each_fold():
    curve = build_error_curve(build_state("y ~ bs(x, df = 5)"), FoldScheme(5), [4, 7])
    for size, validation in zip(curve.sizes, curve.validation_errors, strict=True):
        splines = SplineTransformer(size - 1, knots="quantile", extrapolation="continue")
        predicted = np.empty(ROW_COUNT)
        for train_rows, test_rows in PredefinedSplit(
            FoldScheme(5).assign_folds_by_row_position(ROW_COUNT)
        ).split():
            splines.set_params(knots=np.quantile(X[train_rows], np.linspace(0, 1, size - 1))[:, None])
            model = make_pipeline(splines, LinearRegression()).fit(X[train_rows, None], Y[train_rows])
            predicted[test_rows] = model.predict(X[test_rows, None])
        assert_allclose(validation, compute_rmse(Y - predicted), 8)


def test_many_rows_give_the_same_error_with_shared_knots():
    rng = np.random.default_rng(1)
    x = rng.normal(size=120_000)
    y = np.sin(3 * x) + rng.normal(0, 0.5, len(x))
    predicted = np.empty(len(x))
    for train_rows, test_rows in PredefinedSplit(FoldScheme(5).assign_folds_by_row_position(len(x))).split():
        knots = np.quantile(x[train_rows], np.linspace(0, 1, 6))[:, None]
        model = make_pipeline(SplineTransformer(knots=knots, extrapolation="continue"), LinearRegression())
        predicted[test_rows] = model.fit(x[train_rows, None], y[train_rows]).predict(x[test_rows, None])
    table = Table("many", (Column("x", x), Column("y", y)))
    state = State(DataSource(table, DataOrigin.FILE, "many"), parse_formula("y ~ bs(x, df = 7)", table))
    assert_allclose(
        compute_cv_rmse(build_snapshot(state).least_squares, FoldScheme(5)), compute_rmse(y - predicted), 3
    )


def test_polynomial_family_raises_all_degrees_together():
    state = build_state("y ~ x + z")
    family_and_size = build_polynomial_family(state.model, TABLE, has_interactions=True)
    design = np.column_stack([X, Z, X**2, Z**2, X * Z])
    predicted = cross_val_predict(
        LinearRegression(),
        design,
        Y,
        cv=PredefinedSplit(FoldScheme(5).assign_folds_by_row_position(ROW_COUNT)),
    )
    assert_allclose(
        build_error_curve(state, FoldScheme(5), [1, 2, 3], family_and_size).validation_errors[1],
        compute_rmse(Y - predicted),
    )
    assert family_and_size[1] == 1
    assert (
        build_polynomial_family(build_state("y ~ poly(x, 3) + z").model, TABLE, has_interactions=False)[1]
        is None
    )


def test_isolated_power_does_not_add_lower_powers():
    curve = build_error_curve(build_state("y ~ x + I(x^3)"), FoldScheme(5), [1, 2, 3])
    assert_allclose(
        curve.validation_errors[0],
        compute_rmse(Y - predict_out_of_fold(build_raw_design(X, 3)[:, [0, 1, 3]], Y, FoldScheme(5))),
    )


@pytest.mark.parametrize("folds", FOLD_SCHEMES)
@pytest.mark.parametrize("formula", ["y ~ x + lone", "y ~ bs(x, df = 4) + lone"])
def test_a_level_with_one_row_leaves_the_error_undefined(folds, formula):
    assert np.isnan(compare_pins(build_state(formula), folds).scores[0].error)


def test_folds_are_even_and_contiguous_for_data_in_time():
    state = build_state("y ~ x")
    assert np.bincount(FoldScheme(10).assign_folds_by_row_position(ROW_COUNT)).tolist() == [6] * 10
    assert not get_selected_fold_scheme(build_snapshot(state)).contiguous
    assert get_selected_fold_scheme(
        build_snapshot(replace(state, covariance_options=CovarianceOptions(CovarianceKind.NEWEY_WEST)))
    ).contiguous
    dated = build_snapshot(build_state("y ~ day").with_option(DISPLAYED_FOLD, 1))
    assert sorted(dated.analysis.points.rows[compute_displayed_fold_point_mask(dated)]) == list(range(6, 12))


@pytest.mark.parametrize("weighted", [False, True])
def test_criteria_and_tests_match_statsmodels(weighted):
    current, pin = compare_pins(build_state("y ~ x", "y ~ poly(x, 2) + z", weighted=weighted)).scores
    designs = np.column_stack([build_raw_design(X, 2), Z]), build_raw_design(X)
    large, small = (sm.WLS(Y, design, weights=W if weighted else 1.0).fit() for design in designs)
    for score, oracle in ((current, large), (pin, small)):
        expected = [oracle.llf, oracle.aic + 2, oracle.bic + np.log(ROW_COUNT)]
        assert_allclose([score.log_likelihood, score.aic, score.bic], expected)
    assert_allclose([pin.test.f, pin.test.f_p, pin.test.df], large.compare_f_test(small))
    assert_allclose([pin.test.lr_statistic, pin.test.lr_p, pin.test.df], large.compare_lr_test(small))


def test_a_logged_response_has_the_log_normal_likelihood():
    comparison = compare_pins(build_state("y ~ x", "log(y) ~ x"))
    oracle = sm.OLS(np.log(Y), build_raw_design(X)).fit()
    density = stats.lognorm(np.sqrt(oracle.ssr / ROW_COUNT), scale=np.exp(oracle.fittedvalues))
    assert_allclose(comparison.scores[0].log_likelihood, density.logpdf(Y).sum())
    assert comparison.scores[1].test is NoTestReason.SCALE
    assert (
        comparison.find_best_model_names("aic")
        == comparison.find_best_model_names("log_likelihood")
        == {"Now"}
    )


@pytest.mark.parametrize(
    ("pinned", "current", "expected"),
    [
        ("y ~ x", "y ~ bs(x, df = 6)", 5),
        ("y ~ bs(x, df = 6)", "y ~ poly(x, 3)", 3),
        ("y ~ x - 1", "y ~ x", 1),
        ("y ~ I(x + z)", "y ~ x + z", 1),
        ("y ~ poly(year, 12)", "y ~ poly(year, 15)", 3),
        ("y ~ poly(x, 4)", "y ~ bs(x, df = 6)", NoTestReason.NOT_NESTED),
        ("y ~ log(x)", "y ~ poly(x, 3)", NoTestReason.NOT_NESTED),
        ("y ~ poly(x, 3)", "y ~ bs(x, df = 3)", NoTestReason.SAME),
    ],
)
def test_nesting_goes_by_column_spaces(pinned, current, expected):
    test = compare_pins(build_state(pinned, current)).scores[1].test
    assert getattr(test, "df", test) == expected


def lock_z(state, value):
    return replace(state, guess=Parameters({"z": Fraction(value)}, 1.0), locks=frozenset({"z"}))


@pytest.mark.parametrize("folds", FOLD_SCHEMES)
def test_a_locked_fit_is_nested_in_the_free_one(folds):
    unconstrained = build_state("y ~ x + z")
    state = pin_and_replace_model(lock_z(unconstrained, 2), unconstrained.model)
    pin = compare_pins(state, folds).scores[1]
    oracle = sm.OLS(Y, np.column_stack([build_raw_design(X), Z])).fit().f_test("x2 = 2")
    assert_allclose([pin.test.f, pin.test.f_p], [oracle.fvalue, oracle.pvalue])
    assert_allclose(
        pin.error, compute_rmse(Y - 2 * Z - predict_out_of_fold(build_raw_design(X), Y - 2 * Z, folds))
    )
    assert build_snapshot(restore_pinned_model(state, state.pins[0])).fixed_coefficients == {"z": 2}
    assert compare_pins(lock_z(state, 1)).scores[1].test is NoTestReason.NOT_NESTED


def test_other_rows_are_compared_only_after_a_refit():
    state = changes.with_rows_excluded(build_state("y ~ x + gappy", "y ~ x"), [10])
    comparison = compare_pins(state)
    assert "54 are shared" in comparison.scores[1].exclusion_reason
    assert np.isnan(comparison.scores[1].aic) and not comparison.find_best_model_names("aic")
    rows = np.setdiff1d(np.arange(5, ROW_COUNT), [10])
    designs = build_raw_design(X), np.column_stack([build_raw_design(X), Z])
    expected = [sm.OLS(Y[rows], design[rows]).fit().llf for design in designs]
    assert_allclose(
        [score.log_likelihood for score in compare_pins(state, on_shared_rows=True).scores], expected
    )


def test_edits_and_other_responses_are_not_compared():
    edited = changes.with_edited_cells(build_state("y ~ x + z", "y ~ x"), 3, {"z": 9.0})
    assert "changed" in compare_pins(edited).scores[1].exclusion_reason
    assert compare_pins(edited, on_shared_rows=True).scores[1].test.df == 1
    assert (
        "explains z"
        in compare_pins(build_state("z ~ x", "y ~ x"), on_shared_rows=True).scores[1].exclusion_reason
    )


def build_pinned_curves(*formulas):
    snapshot = build_snapshot(build_state(*formulas))
    return get_pinned_curves(snapshot.scatter_plot_model_slice, snapshot.state.pins)


def test_pinned_curve_uses_the_current_scale_and_means_of_other_predictors():
    [curve], x = build_pinned_curves("log(y) ~ x + z", "sqrt(y) ~ x"), np.array([1.5, 3.0])
    beta = sm.OLS(np.log(Y), np.column_stack([build_raw_design(X), Z])).fit().params
    assert_allclose(
        curve.predict_response(x[:, None]), np.sqrt(np.exp(beta[0] + beta[1] * x + beta[2] * Z.mean()))
    )
    assert curve.noise_scale is None


def test_pinned_curve_is_undefined_outside_its_domain():
    assert not build_pinned_curves("z ~ x", "y ~ x")
    x = np.array([[-50.0], [2.0]])
    for formulas in (("y ~ bs(x, df = 4)", "y ~ x"), ("y ~ x", "log(y) ~ x"), ("sqrt(y) ~ x", "y ~ x")):
        assert np.isnan(build_pinned_curves(*formulas)[0].predict_response(x)).tolist() == [True, False]


@settings(max_examples=10)
@given(seeds)
def test_basis_functions_are_the_raw_terms_and_add_up(seed):
    snapshot = make_random_guess_snapshot(build_state("y ~ poly(x, 2) * z"), seed)
    basis, beta = (
        BasisDecomposition(snapshot.get_model_slice(snapshot.scatter_plot_model_slice.axis_predictors[:1])),
        snapshot.guess.coefficients,
    )
    components, x, z = (
        basis.compute_weighted_basis_curves(snapshot.guess, centered=False),
        basis.x_grid,
        Z.mean(),
    )
    assert_allclose(components.curves, np.column_stack([x, x**2, x * z, x**2 * z]) * beta[[1, 2, 4, 5]])
    assert_allclose(components.constant, beta[0] + beta[3] * z, atol=1e-9)
    for decomposition in (components, basis.compute_weighted_basis_curves(snapshot.guess, centered=True)):
        assert_allclose(
            decomposition.curves.sum(axis=1) + decomposition.constant, decomposition.total, atol=1e-9
        )


@pytest.mark.parametrize(("formula", "cancels"), [("y ~ poly(year, 15)", True), ("y ~ poly(x, 2)", False)])
def test_cancellation_is_detected_for_raw_years(formula, cancels):
    snapshot = build_snapshot(build_state(formula))
    assert (
        BasisDecomposition(snapshot.scatter_plot_model_slice).has_cancelling_raw_components(
            snapshot.best_fit_evaluation
        )
        is cancels
    )


@pytest.mark.parametrize("contiguous", [False, True])
def test_the_folds_of_a_tall_table_are_even_and_can_be_looked_up_by_row(contiguous):
    folds, row_count = FoldScheme(10, contiguous), 1_000_000
    fold_labels, sampled_rows = folds.assign_folds_by_row_position(row_count), np.arange(7, row_count, 4_999)
    assert np.bincount(fold_labels) == pytest.approx(row_count / 10, rel=0.002)
    assert (folds.assign_folds_to_row_indices(sampled_rows, row_count) == fold_labels[sampled_rows]).all()
    # Rows one panel period apart share a fold only at the chance rate.
    for period in (1, 1_000, 100_000) * (not contiguous):
        assert np.mean(fold_labels[period:] == fold_labels[:-period]) == pytest.approx(0.1, abs=0.01)

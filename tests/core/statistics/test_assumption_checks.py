"""Tests of the checks' verdicts on masked outliers, leverage, categories and robust errors."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings

from core import ols
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.statistics.diagnostics.checks.check import (
    COLLINEARITY,
    CONSTANT_VARIANCE,
    INFLUENCE,
    LINEARITY,
    NORMALITY,
)
from core.statistics.diagnostics.checks.influential_rows import compute_max_cooks_distance_p_value
from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.diagnostic_results import run_diagnostic_tests
from core.statistics.diagnostics.influence import compute_influence
from core.statistics.diagnostics.outlier_group import find_outlier_group
from core.statistics.diagnostics.violations import Verdict
from core.util.arrays import ignore_progress
from core.workspace import changes
from core.workspace.initial_state import ModelOptions, create_example_state
from tests.calibration.scenarios import Scenario, generate_shuffled_groups
from tests.core.statistics.test_diagnostics import apply_remedy, find_failed_assumptions, run_all_checks
from tests.core.support import assert_allclose, generate_data, generate_data_with_outliers, make_state, seeds


def test_masked_outliers_are_selected_and_not_reported_as_curvature():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    rows = [3, 20, 41, 42, 77]
    y = x + noise
    x[rows], y[rows] = 6 + 0.2 * x[rows], -3 + 0.3 * noise[rows]
    assert sm.OLS(y, sm.add_constant(x)).fit().outlier_test()[rows, 2].min() > 0.05
    state = make_state(x, y)
    checks = run_all_checks(state)
    assert find_failed_assumptions(state) == {INFLUENCE} and not checks[LINEARITY].remedies
    assert checks[INFLUENCE].message.startswith("Rows 4, 21, 42, 43 and 78 lie far from the rest")
    selected = apply_remedy(state, INFLUENCE, "Select 5 rows")
    assert np.flatnonzero(selected.display.selection.to_mask(100)).tolist() == rows
    assert not find_failed_assumptions(changes.with_selection_excluded(selected))


@pytest.mark.parametrize(("row_count", "predictor_count"), [(60, 1), (200, 8), (20_000, 3)])
def test_a_cluster_of_outliers_is_found_with_its_shift(row_count, predictor_count):
    X, y, is_inlier = generate_data_with_outliers(row_count, predictor_count)
    group = find_outlier_group(compute_influence(ols(X, y)), ignore_progress)
    assert group.rows.tolist() == np.flatnonzero(~is_inlier).tolist()
    full, clean = (sm.OLS(y[rows], sm.add_constant(X[rows])).fit() for rows in (slice(None), is_inlier))
    difference = (full.params - clean.params)[1:]
    assert_allclose(group.shift**2, difference @ np.linalg.solve(full.cov_params()[1:, 1:], difference), 5)


@pytest.mark.parametrize("curve", [np.square, np.sqrt, lambda x: np.maximum(4 * (x - 2), 0)])
def test_curvature_at_high_leverage_is_not_blamed_on_outliers(curve):
    failure_count = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 0.7, 150)
        failure_count += LINEARITY in find_failed_assumptions(
            make_state(x, curve(x) + 0.1 * rng.normal(size=150))
        )
    assert failure_count >= 8


def test_cooks_distance_p_value_is_calibrated_at_high_leverage():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 40)
    p = [
        compute_max_cooks_distance_p_value(compute_influence(ols(x, rng.normal(size=40)))) for _ in range(200)
    ]
    assert 0.05 < np.mean(np.less(p, 0.1)) < 0.15


@given(seeds)
@settings(max_examples=10)
def test_standard_error_ratios_match_statsmodels(seed):
    X, y = generate_data(seed, row_count=60)
    results = run_diagnostic_tests(compute_influence(ols(X, y)), None, ignore_progress)
    if not (results.has_violation or results.outlier_group):
        oracle, bias = sm.OLS(y, sm.add_constant(X)).fit(), results.standard_error_bias
        assert_allclose(bias.hc1_shortfall.ratio, (oracle.HC3_se / oracle.HC1_se).max(), 8)
        ratios = oracle.HC2_se / oracle.bse / np.sqrt(np.mean(oracle.get_influence().resid_studentized ** 2))
        assert_allclose(bias.classical_ratio, ratios[("(Intercept)", "x1", "x2", "x3").index(bias.term)], 8)


@given(seeds)
@settings(max_examples=10)
def test_group_design_effect_matches_the_covariance_matrix(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(6, size=40)
    contrast = groups + rng.normal(size=40)
    same_group = np.equal.outer(groups, groups)
    covariance = 0.3 * same_group + 0.7 * np.eye(40)
    assert_allclose(
        ResidualCorrelation(0.0, groups, 0.3).compute_group_design_effect(contrast),
        contrast @ covariance @ contrast / (contrast @ contrast),
    )


def test_noise_confined_to_extreme_x_is_found_by_its_effect_on_the_standard_error():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    check = run_all_checks(make_state(x, x + noise * np.where(np.abs(x) > 2.2, 2, 1)))[CONSTANT_VARIANCE]
    assert check.verdict is Verdict.FAILS and "rows that determine x1" in check.message
    assert [remedy.label for remedy in check.remedies] == ["Let σ vary with x1", "Use HC3 errors"]


def test_slight_curvature_fails_only_if_it_biases_another_coefficient():
    z, x, noise = np.random.default_rng(0).normal(size=(3, 5000))
    for confounding, expected in ((0, "detectable but small"), (1, "biases the coefficient of x1")):
        X = np.column_stack([x + confounding * z**2, z])
        check = run_all_checks(make_state(X, 0.08 * (1 + confounding / 2) * z**2 + noise))[LINEARITY]
        assert expected in check.message and (check.verdict is Verdict.FAILS) == bool(confounding)


@pytest.mark.parametrize("kind", [CovarianceKind.HC1, CovarianceKind.HC3])
def test_the_tick_of_robust_errors_is_for_the_coefficients_only(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 200)
    state = make_state(x, x * rng.normal(size=200), covariance_options=CovarianceOptions(kind))
    check = run_all_checks(state)[CONSTANT_VARIANCE]
    assert check.verdict is Verdict.HANDLED and check.affects_predictions
    assert check.message.endswith("in the coefficients only, not in prediction intervals.")


def test_hc1_errors_get_no_tick_at_high_leverage():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    x[0], noise[0] = 15, 2
    state = make_state(x, noise, covariance_options=CovarianceOptions(CovarianceKind.HC1))
    assert run_all_checks(state)[CONSTANT_VARIANCE].verdict is Verdict.INCONCLUSIVE
    remedied = apply_remedy(state, CONSTANT_VARIANCE, "Use HC3 errors")
    assert run_all_checks(remedied)[CONSTANT_VARIANCE].verdict is Verdict.HOLDS


def test_few_rows_get_no_tick():
    checks = run_all_checks(create_example_state("anscombe1"))
    for assumption in (LINEARITY, CONSTANT_VARIANCE, NORMALITY):
        assert checks[assumption].verdict is Verdict.INCONCLUSIVE and "too few" in checks[assumption].message


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("mpg ~ wt + hp", set()),
        ("mpg ~ wt", {COLLINEARITY}),
        ("mpg ~ factor(cyl)", {LINEARITY, COLLINEARITY}),
        ("mpg ~ am + vs", {LINEARITY}),
        ("mpg ~ 1", {LINEARITY, CONSTANT_VARIANCE, COLLINEARITY}),
    ],
)
def test_checks_that_cannot_apply_are_omitted(formula, expected):
    checks = run_all_checks(create_example_state("mtcars", ModelOptions(formula=formula)))
    assert {LINEARITY, CONSTANT_VARIANCE, COLLINEARITY} - set(checks) == expected


def test_categories_have_an_interaction_and_no_curvature():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 2))
    check = run_all_checks(make_state(X, 3 * X.prod(axis=1) + rng.normal(size=200)))[LINEARITY]
    assert check.verdict is Verdict.FAILS and "interaction" in check.message and "curv" not in check.message


def test_correlated_groups_are_not_reported_as_curvature():
    rng, scenario = np.random.default_rng(0), Scenario("groups", "", generate_shuffled_groups)
    verdicts = [run_all_checks(scenario.create_state(rng, 200))[LINEARITY].verdict for _ in range(30)]
    assert verdicts.count(Verdict.HOLDS) >= 27


def test_rows_with_large_noise_are_not_offered_for_exclusion():
    check = run_all_checks(create_example_state("engel"))[INFLUENCE]
    assert check.verdict is Verdict.FAILS and "weights would help" in check.message and not check.remedies

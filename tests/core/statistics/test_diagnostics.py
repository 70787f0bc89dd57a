import json
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor

from core import ols
from core.data.generator import GeneratorParameters
from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.ols import refit_with_fixed_coefficients
from core.statistics.diagnostics.checks.check import (
    COLLINEARITY,
    CONSTANT_VARIANCE,
    INDEPENDENCE,
    INFLUENCE,
    LINEARITY,
    NORMALITY,
)
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.statistics.diagnostics.classical import (
    compute_durbin_watson,
    compute_koenker_and_breusch_pagan,
    compute_shapiro_wilk,
)
from core.statistics.diagnostics.diagnosis import (
    compute_cooks_distance,
    compute_leverage_at_cooks_distance,
    compute_qq_envelope,
    compute_residuals_on_cooks_contour,
)
from core.statistics.diagnostics.influence import compute_influence
from core.statistics.diagnostics.trend import compute_smoothed_trend_line
from core.statistics.diagnostics.vif import find_max_vif
from core.statistics.diagnostics.violations import Verdict
from core.workspace import changes
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    create_textbook_state_showing_truth,
    read_table_file,
)
from core.workspace.snapshot import build_snapshot
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state, seeds


def run_all_checks(state):
    snapshot = build_snapshot(state)
    results = run_assumption_checks(
        snapshot.get_least_squares_fit_given_locks(),
        snapshot.table,
        state.covariance_options,
        snapshot.table.get_row_label,
    )
    return {check.assumption: check for check in results}


def find_failed_assumptions(state):
    return {name for name, check in run_all_checks(state).items() if check.verdict is Verdict.FAILS}


def build_generated_state(**parameters):
    return changes.with_generator_parameters(
        create_textbook_state_showing_truth(), GeneratorParameters(**parameters)
    )


def apply_remedy(state, assumption, label):
    remedies = {remedy.label: remedy for remedy in run_all_checks(state)[assumption].remedies}
    return remedies[label].edit(state, build_snapshot(state))


@pytest.mark.parametrize("case_index", range(2))
def test_statistics_match_r(shared_directory, case_index):
    expected = json.loads(
        (shared_directory / "reference/expected/diagnostics.json").read_text(encoding="utf-8")
    )["models"][case_index]
    formula = expected["r_call"].removeprefix("lm(").removesuffix(", d)")
    reading = read_table_file(shared_directory / "reference" / expected["file"])
    measures = compute_influence(
        build_snapshot(create_state_from_table(reading, None, ModelOptions(formula=formula))).least_squares
    )
    assert_allclose(measures.leverage, expected["leverage"], 8)
    assert_allclose(measures.internally_studentized_residuals, expected["studentised_internal"], 8)
    assert_allclose(measures.externally_studentized_residuals, expected["studentised_external"], 8)
    assert_allclose(measures.cooks_distance, expected["cooks_distance"], 8)
    assert_allclose(measures.press_statistic, expected["press"], 8)
    assert_allclose(compute_durbin_watson(measures.residuals), expected["durbin_watson"], 8)
    for test, name in zip(
        compute_koenker_and_breusch_pagan(measures),
        ("breusch_pagan", "breusch_pagan_unstudentised"),
        strict=True,
    ):
        assert_allclose(
            [test.statistic, test.df, test.p], [expected[name][k] for k in ("statistic", "df", "p")], 8
        )
    test = compute_shapiro_wilk(measures.residuals)
    assert_allclose([test.statistic, test.p], [expected["shapiro_wilk"][k] for k in "wp"], 5)


@given(seeds)
def test_weighted_statistics_match_statsmodels(seed):
    X, y = generate_data(seed)
    weights = np.random.default_rng(seed).uniform(0.2, 5, len(y))
    design, sqrt_weights = sm.add_constant(X), np.sqrt(weights)
    oracle = sm.OLS(y * sqrt_weights, design * sqrt_weights[:, None]).fit()
    measures, expected = compute_influence(ols(X, y, weights=weights)), oracle.get_influence()
    assert_allclose(measures.leverage, expected.hat_matrix_diag, 8)
    assert_allclose(measures.internally_studentized_residuals, expected.resid_studentized_internal, 8, 1e-10)
    assert_allclose(measures.cooks_distance, expected.cooks_distance[0], 8, 1e-12)
    assert_allclose(
        compute_koenker_and_breusch_pagan(measures)[0].statistic, het_breuschpagan(oracle.resid, design)[0], 8
    )
    assert_allclose(
        compute_residuals_on_cooks_contour(measures.cooks_distance, 4, measures.leverage),
        np.abs(measures.internally_studentized_residuals),
        8,
    )
    assert_allclose(
        compute_cooks_distance(measures.internally_studentized_residuals, 4, measures.leverage),
        measures.cooks_distance,
        8,
    )
    assert_allclose(
        compute_leverage_at_cooks_distance(
            measures.cooks_distance, 4, measures.internally_studentized_residuals
        ),
        measures.leverage,
        8,
    )


def test_a_locked_coefficient_is_an_offset():
    X, y = generate_data()
    measures = compute_influence(refit_with_fixed_coefficients(ols(X, y), {"x1": Fraction(2)}))
    expected = sm.OLS(y - 2 * X[:, 0], sm.add_constant(X[:, 1:])).fit().get_influence()
    assert_allclose(measures.externally_studentized_residuals, expected.resid_studentized_external, 8)


def test_leverages_are_accurate_for_raw_years_at_a_high_degree():
    years, y = np.arange(1950.0, 2020), generate_data(row_count=70)[1]
    q = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, 70), 15))[0]
    assert_allclose(compute_influence(ols(years, y, degree=15)).leverage, (q**2).sum(axis=1), 8)


def test_max_vif_matches_statsmodels():
    X, y = generate_data(3, predictor_count=5)
    expected = max(variance_inflation_factor(sm.add_constant(X), j) for j in range(1, 6))
    assert_allclose(find_max_vif(ols(X, y)).vif, expected, 8)


def test_qq_envelope_has_95_percent_pointwise_coverage():
    quantiles, lower, upper = compute_qq_envelope(15).T
    assert_allclose(quantiles, stats.norm.ppf((np.arange(15) + 0.5) / 15), 8, 1e-12)
    draws = np.sort(np.random.default_rng(0).normal(size=(20_000, 15)))
    assert_allclose(((draws > lower) & (draws < upper)).mean(axis=0), 0.95, 2)


def test_trend_passes_through_the_mean_of_nearly_tied_rows():
    x = np.append(np.arange(40) * 5e-324, [1.0, 2.0, 3.0, 1e300])
    assert_allclose(compute_smoothed_trend_line(x, np.where(x < 1e300, 7.0, 9.0))[0], [0, 7])


def test_the_trend_keeps_a_line_and_gives_levels_their_means():
    x = np.random.default_rng(0).lognormal(size=5_000)
    line = compute_smoothed_trend_line(x, 3 - 2 * x)
    assert_allclose(line[:, 1], 3 - 2 * line[:, 0], 7, 1e-7)
    assert_allclose(
        compute_smoothed_trend_line(np.repeat([0.0, 2], 3), np.arange(6.0), by_level=True), [[0, 1], [2, 4]]
    )


@pytest.mark.parametrize(
    ("violation", "assumption"),
    [
        ({"curvature": 0.4}, LINEARITY),
        ({"heteroscedasticity": 0.6}, CONSTANT_VARIANCE),
        ({"tails": 0.8}, NORMALITY),
        ({"skew": -0.8}, NORMALITY),
        ({"outliers": 0.04}, NORMALITY),
        ({"autocorrelation": 0.7}, INDEPENDENCE),
        ({"autocorrelation": -0.5}, INDEPENDENCE),
        ({"slopes": (1, 2), "correlation": 0.98}, COLLINEARITY),
    ],
)
def test_each_violation_fails_its_own_check_and_rarely_another(violation, assumption):
    failure_counts = Counter(
        name
        for seed in range(12)
        for name in find_failed_assumptions(build_generated_state(row_count=200, seed=seed, **violation))
    )
    assert failure_counts.pop(assumption) == 12
    assert failure_counts.total() <= 3


@pytest.mark.parametrize("row_count", [12, 40, 200])
def test_false_positive_rate_is_low(row_count):
    assert (
        sum(
            bool(find_failed_assumptions(build_generated_state(row_count=row_count, seed=seed)))
            for seed in range(50)
        )
        <= 5
    )


def test_a_million_rows_with_negligible_violations_pass():
    state = build_generated_state(
        row_count=1_000_000, curvature=0.02, heteroscedasticity=0.05, skew=0.1, autocorrelation=0.05
    )
    results = run_all_checks(state)
    assert {check.verdict for check in results.values()} == {Verdict.HOLDS}
    assert "p <0.0001" in results[CONSTANT_VARIANCE].statistics_text
    for assumption in (LINEARITY, CONSTANT_VARIANCE, NORMALITY):
        assert "detectable but small" in results[assumption].message


def test_curvature_in_sorted_rows_is_not_reported_as_autocorrelation():
    state = build_generated_state(row_count=200, curvature=0.5)
    check = run_all_checks(state)[INDEPENDENCE]
    assert "the curvature explains it" in check.message and not check.remedies
    remedied_state = apply_remedy(state, LINEARITY, "Add x²")
    assert remedied_state.model.formula == "y ~ poly(x, 2)"
    assert (
        not find_failed_assumptions(remedied_state)
        and "model leaves no curvature" in run_all_checks(remedied_state)[LINEARITY].message
    )
    assert (
        "that is curvature along x"
        in run_all_checks(build_generated_state(row_count=200, autocorrelation=0.7))[INDEPENDENCE].message
    )
    assert "sorting the rows by child" in run_all_checks(create_example_state("galton"))[INDEPENDENCE].message


def test_the_log_is_offered_only_where_it_is_defined_and_helps():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 3, 300), rng.normal(size=300)
    y = np.exp(x + 0.4 * noise)
    remedied_state = apply_remedy(make_state(x, y), CONSTANT_VARIANCE, "Log y")
    assert not find_failed_assumptions(remedied_state) and run_all_checks(remedied_state)[
        CONSTANT_VARIANCE
    ].message.startswith("With log(y)")
    for other in (y - 5, 20 - 3 * x + 0.7 * x * noise):
        assert [r.label for r in run_all_checks(make_state(x, other))[CONSTANT_VARIANCE].remedies] == [
            "Let σ vary with x1",
            "Use HC3 errors",
        ]


@pytest.mark.parametrize(
    ("example", "assumption", "errors"),
    [("engel", CONSTANT_VARIANCE, "HC3"), ("fmri", INDEPENDENCE, "Newey–West")],
)
def test_robust_errors_mark_their_check_as_handled(example, assumption, errors):
    classical = create_example_state(example, ModelOptions(covariance_options=CovarianceOptions()))
    check = run_all_checks(apply_remedy(classical, assumption, f"Use {errors} errors"))[assumption]
    assert check.verdict is Verdict.HANDLED and errors in check.message
    # Only σ(x) also corrects the prediction intervals.
    assert [r.label for r in check.remedies] == ["Let σ vary with income"] * (assumption == CONSTANT_VARIANCE)


def test_anscombe_quartet_is_distinguished():
    results = [find_failed_assumptions(create_example_state(f"anscombe{i}")) for i in range(1, 5)]
    assert results == [set(), {LINEARITY}, {NORMALITY, INFLUENCE}, {INFLUENCE}]


def test_influential_row_is_selected_by_its_table_index():
    state = apply_remedy(
        changes.with_rows_excluded(create_example_state("anscombe3"), [0]), INFLUENCE, "Select 1 row"
    )
    assert np.flatnonzero(state.display.selection.to_mask(11)).tolist() == [2]
    assert run_all_checks(changes.with_selection_excluded(state))[INFLUENCE].verdict is not Verdict.FAILS


def test_collinear_predictors_are_named_and_removed():
    X, y = generate_data()
    state = make_state(np.column_stack([X, 2 * X[:, 0]]), y)
    assert run_all_checks(state)[COLLINEARITY].message.startswith("x4 repeats x1 exactly")
    assert COLLINEARITY not in find_failed_assumptions(apply_remedy(state, COLLINEARITY, "Take out x4"))
    assert find_failed_assumptions(create_example_state("longley")) == {COLLINEARITY}


def test_binary_response_and_too_few_rows_are_reported():
    X, y = generate_data()
    assert "logistic" in run_all_checks(make_state(X, y > y.mean()))[NORMALITY].message
    assert "logistic" not in run_all_checks(make_state(X, y))[NORMALITY].message
    assert run_all_checks(make_state(X[:7], y[:7]))[NORMALITY].message.startswith("Too few observations")


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_verdicts_do_not_depend_on_units(scale):
    state = create_example_state("engel")
    design = build_snapshot(state).least_squares.design
    scaled = make_state(design.predictor_columns[0].values * scale, design.response.values * scale)
    assert find_failed_assumptions(scaled) == find_failed_assumptions(state)


def test_too_few_rows_counts_every_coefficient():
    X, y = generate_data(row_count=6, predictor_count=20)
    assert (
        run_all_checks(make_state(X, y))[NORMALITY].message
        == "Too few observations to tell: 6 for 21 coefficients."
    )


def generate_data_with_outliers(seed, curvature):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (110, 3))
    y = X.sum(axis=1) + curvature * X[:, 1] ** 2 + rng.normal(size=110)
    y[:2] += 45, 18
    return X, y


def test_gross_outliers_do_not_mask_curvature():
    for seed in range(8):
        X, y = generate_data_with_outliers(seed, curvature=3)
        assert sm.OLS(y[2:], build_raw_design(X[2:], 2)).fit().pvalues[4] < 1e-6
        check = run_all_checks(make_state(X, y))[LINEARITY]
        assert check.message == "Apart from 2 outliers, the residuals curve along x2."
        assert check.verdict is Verdict.FAILS and check.remedies[0].label == "Add x2²"


def test_gross_outliers_are_not_reported_as_curvature():
    assert (
        sum(
            LINEARITY in find_failed_assumptions(make_state(*generate_data_with_outliers(seed, curvature=0)))
            for seed in range(50)
        )
        <= 2
    )


def build_heteroscedastic_state(seed, power, curvature):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 0.8, 100)
    return make_state(x, x + curvature * x**2 + x**power * rng.normal(size=100))


@pytest.mark.parametrize("power", [1, 2])
def test_heteroscedasticity_is_not_reported_as_curvature(power):
    assert (
        sum(
            LINEARITY in find_failed_assumptions(build_heteroscedastic_state(seed, power, curvature=0))
            for seed in range(100)
        )
        <= 3
    )


def test_heteroscedasticity_does_not_mask_strong_curvature():
    assert (
        sum(
            LINEARITY in find_failed_assumptions(build_heteroscedastic_state(seed, 1, curvature=2))
            for seed in range(20)
        )
        >= 18
    )

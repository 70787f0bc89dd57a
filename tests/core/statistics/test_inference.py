"""Tests of standard errors, hypothesis tests and interpretations against R and statsmodels."""

import json
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from scipy import stats

from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.ols import ols, refit_with_fixed_coefficients
from core.io.coefficient_rows import format_summary_as_tsv_and_html
from core.statistics.inference import summary_text
from core.statistics.inference.columns import AddedVariable
from core.statistics.inference.correlation import compute_correlations
from core.statistics.inference.entries import build_coefficient_table_entries
from core.statistics.inference.interpretation import interpret_coefficient
from core.statistics.inference.summary import EffectsSummary
from core.workspace.analysis import compute_least_squares
from core.workspace.evaluation import Evaluation
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.snapshot import build_snapshot
from resources import RESOURCE_DIRECTORY
from tests.core.support import assert_allclose, generate_data, make_state, run_cli, seeds

CLASSICAL, HC3 = CovarianceOptions(), CovarianceOptions(CovarianceKind.HC3)
CARS = pd.read_csv(RESOURCE_DIRECTORY / "data" / "mtcars.csv")


def fit_mtcars(formula, **choices):
    return build_snapshot(
        create_example_state("mtcars", ModelOptions(formula=formula, **choices))
    ).get_least_squares_fit_given_locks()


def compute_effects(fit, errors=CLASSICAL, unconstrained=None):
    return EffectsSummary.from_covariance(unconstrained or fit, compute_covariance(fit, errors))


def load_reference_case(shared, name, case_index):
    """Return reference case `case_index` of file `name`, and the command-line arguments that fit it."""
    case = json.loads((shared / "reference/expected" / name).read_text(encoding="utf-8"))["models"][
        case_index
    ]
    formula, weights = re.fullmatch(r"lm\((.+), d(?:, weights = (.+))?\)", case["r_call"]).groups()
    weighting = ["--weights", weights] if weights else []
    return case, ["fit", shared / "reference" / case["file"], "--json", "--formula", formula, *weighting]


@pytest.mark.parametrize("case_index", range(12))
def test_formula_fits_match_r(shared_directory, case_index):
    case, arguments = load_reference_case(shared_directory, "ols.json", case_index)
    results = run_cli(*arguments).json_output
    common_keys = (case.keys() & results.keys()) - {"response", "terms"}
    assert common_keys >= {"n", "coefficients", "standard_errors", "p", "ci95_lower", "aic", "r_squared", "f"}
    for key in common_keys:
        assert_allclose(results[key], case[key], 8)


@pytest.mark.parametrize("case_index", range(2))
def test_robust_errors_vifs_and_profiles_match_r(shared_directory, case_index):
    case, arguments = load_reference_case(shared_directory, "diagnostics.json", case_index)
    assert_allclose(run_cli(*arguments, "--errors", "hc3").json_output["standard_errors"], case["hc3_se"], 8)
    lagged = run_cli(*arguments, "--errors", "newey-west", "--lag", case["newey_west"]["lag"]).json_output
    assert_allclose(lagged["standard_errors"], case["newey_west"]["se"], 8)
    snapshot = build_snapshot(
        create_state_from_table(read_table_file(arguments[1]), None, ModelOptions(formula=arguments[4]))
    )
    assert_allclose(list(compute_effects(snapshot.least_squares).vifs.values()), case["vif"], 8)
    for profile in case["profile_coefficients"]:
        for value, expected in zip(profile["values"], profile["log_likelihood"], strict=True):
            results = run_cli(*arguments, "--hold", f"{profile['term']}={value}").json_output
            assert_allclose(results["log_likelihood"], expected, 8)
            assert_allclose(results["held"][0]["lr_interval95"], profile["lr_interval95"], 8)
            ratio = 2 * (case["log_likelihood"] - expected)
            assert_allclose(
                list(results["likelihood_ratio"].values()), [ratio, 1, stats.chi2.sf(ratio, 1)], 6, 1e-11
            )
    guesses = (
        replace(snapshot.best_fit_evaluation.parameters, sigma=sigma)
        for sigma in case["profile_sigma"]["values"]
    )
    profile = [-Evaluation.from_parameters(snapshot.analysis, guess).nll for guess in guesses]
    assert_allclose(profile, case["profile_sigma"]["log_likelihood"], 8)


@pytest.mark.parametrize("lag", [0, 1, 37])
def test_newey_west_carries_over_from_block_to_block(lag):
    X, y = generate_data(1, 80_005)  # The last block is shorter than the lag.
    y += np.convolve(np.random.default_rng(2).normal(size=len(y)), np.ones(9), "same") * X[:, 0]
    fit = ols(X, y)
    assert len(list(fit.design.iter_row_block_slices())) == 3
    expected = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HAC", cov_kwds={"maxlags": lag})
    assert_allclose(
        compute_covariance(fit, CovarianceOptions(CovarianceKind.NEWEY_WEST, lag)).standard_errors,
        expected.bse,
    )


@settings(max_examples=15)
@given(seeds)
def test_weighted_statistics_match_statsmodels(seed):
    X, y = generate_data(seed)
    w = np.random.default_rng(seed).uniform(0.2, 5, len(y))
    fit, sqrt_weights = ols(X, y, weights=w), np.sqrt(w)
    expected = sm.OLS(y * sqrt_weights, sm.add_constant(X) * sqrt_weights[:, None]).fit(
        cov_type="HC3", use_t=True
    )
    actual = compute_effects(fit, HC3)
    assert_allclose(actual.summary.intervals, expected.conf_int(), 8)
    assert_allclose(actual.summary.overall_test.f, expected.f_test(np.eye(4)[1:]).fvalue)
    data_covariance = np.cov(np.column_stack([y, X]).T, aweights=w)
    sds = np.sqrt(data_covariance.diagonal())
    r = data_covariance / np.outer(sds, sds)
    assert_allclose(actual.standardizing_factors[1:], sds[1:] / sds[0])
    assert_allclose(list(actual.vifs.values()), np.linalg.inv(r[1:, 1:]).diagonal())
    assert_allclose(compute_correlations(fit.design).values, r)
    points = AddedVariable.from_fit(fit, fit, 2).compute_plot_points(
        fit.design.build_weighted_xy_block(slice(None))
    )
    others = sm.add_constant(X[:, [0, 2]])
    assert_allclose(
        points.T, [sqrt_weights * sm.WLS(v, others, w).fit().resid for v in (X[:, 1], y)], 8, 1e-11
    )


@pytest.mark.parametrize("errors", [CLASSICAL, HC3])
def test_joint_tests_respect_marginality(errors):
    actual = compute_effects(
        fit_mtcars("mpg ~ factor(cyl)*wt + poly(hp, 2) + factor(am)"), errors
    ).summary.term_tests
    model = smf.ols("mpg ~ C(cyl)*wt + np.column_stack([hp, hp**2/100]) + C(am)", CARS).fit()
    table = sm.stats.anova_lm(model, typ=2, robust="hc3" if errors is HC3 else None)
    names = ["C(cyl)", "np.column_stack([hp, hp ** 2 / 100])", "C(am)", "C(cyl):wt"]
    assert_allclose(
        [(j.test.f, j.test.df[0], j.test.p_value) for j in actual.values()],
        table.loc[names, ["F", "df", "PR(>F)"]],
        8,
    )
    assert [len(joint.containing_terms) for joint in actual.values()] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("formula", "holds", "full_formula", "reduced_formula"),
    [
        ("mpg ~ factor(cyl) + cyl", (), "mpg ~ C(cyl)", "mpg ~ cyl"),
        ("mpg ~ poly(wt, 2) + I(wt^3)", (), "mpg ~ wt + I(wt**2) + I(wt**3)", "mpg ~ I(wt**3)"),
        ("mpg ~ factor(cyl) + wt", (("wt", -2.0),), "I(mpg + 2*wt) ~ C(cyl)", "I(mpg + 2*wt) ~ 1"),
        ("mpg ~ 0 + factor(cyl) + wt", (), "mpg ~ C(cyl) + wt", "mpg ~ 0 + wt"),
    ],
)
def test_a_joint_test_is_that_of_dropping_the_term(formula, holds, full_formula, reduced_formula):
    (joint,) = compute_effects(fit_mtcars(formula, fixed_values=holds)).summary.term_tests.values()
    expected = smf.ols(full_formula, CARS).fit().compare_f_test(smf.ols(reduced_formula, CARS).fit())
    assert_allclose([joint.test.f, joint.test.p_value, joint.test.df[0]], expected, 8)


def test_generalised_vif_is_a_ratio_of_determinants():
    actual = compute_effects(fit_mtcars("mpg ~ factor(cyl)*wt + poly(hp, 2)")).vifs
    levels = np.column_stack([CARS.cyl == 6, CARS.cyl == 8])
    X = np.column_stack([levels, CARS.wt, CARS.hp, CARS.hp**2, levels * CARS[["wt"]].to_numpy()])
    r, det = np.corrcoef(X.T), np.linalg.det
    masks = [np.isin(range(7), indices) for indices in ([0, 1], [2], [3, 4], [5, 6])]
    assert_allclose(list(actual.values()), [det(r[p][:, p]) * det(r[~p][:, ~p]) / det(r) for p in masks], 8)


def test_joint_test_keeps_precision_under_an_offset():
    X, y = generate_data(3, 120, 2)
    X[:, 0], X[:, 1] = np.arange(120), np.random.default_rng(0).permutation(120)
    unshifted, shifted = (
        compute_effects(compute_least_squares(make_state(X + np.array([offset, 0]), y, degree=15)), HC3)
        for offset in (0, 1900)
    )
    assert_allclose(
        [j.test.f for j in shifted.summary.term_tests.values()],
        [j.test.f for j in unshifted.summary.term_tests.values()],
        6,
    )
    assert_allclose(list(shifted.vifs.values()), list(unshifted.vifs.values()), 6)


def test_fixing_a_coefficient_preserves_its_added_variable_points():
    x = np.arange(1900.0, 2020.0)
    unconstrained = ols(x, np.sin(x / 9) + generate_data(0, 120)[1], degree=15)
    constrained, block = (
        refit_with_fixed_coefficients(unconstrained, {unconstrained.terms[15]: Fraction(0)}),
        unconstrained.design.build_weighted_xy_block(slice(None)),
    )
    before, after = (AddedVariable.from_fit(unconstrained, fit, 15) for fit in (unconstrained, constrained))
    assert after.slope == 0
    assert_allclose(after.compute_plot_points(block), before.compute_plot_points(block), 7)
    aliased_fit = fit_mtcars("mpg ~ wt + I(2*wt)")
    assert (
        AddedVariable.from_fit(
            aliased_fit, refit_with_fixed_coefficients(aliased_fit, {"wt": Fraction(1)}), 1
        )
        is None
    )


def test_intervals_cover_at_their_nominal_rate():
    rng, trial_count = np.random.default_rng(0), 1_000
    x = np.linspace(-1, 1, 100)

    def compute_coverage(noise, *kinds):
        covered = []
        for _ in range(trial_count):
            fit = ols(x, 1 + 2 * x + noise * rng.normal(size=len(x)))
            intervals = [
                fit.confidence_intervals(standard_errors=compute_covariance(fit, k).standard_errors)[1]
                for k in kinds
            ]
            covered.append([low < 2 < high for low, high in intervals])
        return np.mean(covered, axis=0)

    (equal,), (classical, robust) = (
        compute_coverage(1, CLASSICAL),
        compute_coverage(0.1 + x**2, CLASSICAL, HC3),
    )
    margin = 3 * np.sqrt(0.95 * 0.05 / trial_count)
    assert abs(equal - 0.95) < margin
    assert abs(robust - 0.95) < margin
    assert classical < 0.9


def test_hc3_says_why_a_row_of_full_leverage_leaves_it_undefined():
    summary = compute_effects(fit_mtcars("mpg ~ factor(carb)"), HC3).summary
    assert "row 30 alone" in summary.warnings[0]
    assert np.isnan(summary.intervals).all()
    assert summary.overall_test is None


@pytest.mark.parametrize(
    ("formula", "term", "template", "transform"),
    [
        ("mpg ~ wt + hp", "wt", "Where wt is 1000 lb higher, mpg is on average {} lower, other", abs),
        ("mpg ~ qsec", "(Intercept)",
         "Where qsec is 0, the model puts the mean of mpg at −{}. That is out", abs),
        ("log(mpg) ~ 1", "(Intercept)", "The model puts the geometric mean of mpg at {}.", np.exp),
        ("log(mpg) ~ qsec", "qsec", "geometric mean of mpg is {}% higher.", lambda b: 100 * np.expm1(b)),
        ("log10(mpg) ~ log2(hp)", "log2(hp)", "{}% lower", lambda b: 100 - 100 * 10 ** (b * np.log2(1.01))),
        ("mpg ~ log(hp)", "log(hp)",
         "hp is 1% higher, mpg is on average {} lower", lambda b: -b * np.log(1.01)),
        ("sqrt(mpg) ~ qsec", "qsec", "sqrt(mpg) is on average {} higher", abs),
        ("mpg ~ factor(cyl)", "cyl[8]", "Where cyl is 8 rather than 4, mpg is on average {} lower.", abs),
        ("mpg ~ 0 + factor(cyl)", "cyl[8]", "Where cyl is 8, the model puts the mean of mpg at {}.", abs),
        ("mpg ~ qsec*factor(cyl)", "qsec", "{} lower, other predictors being equal. Because of the cross "
         "terms, this is so only where cyl is 4.", abs),
        ("mpg ~ qsec*factor(cyl)", "cyl[6]", "only where qsec is 0.", abs),
        ("mpg ~ wt*factor(cyl)", "wt:cyl[8]", "against wt is {} higher where cyl is 8 rather than 4.", abs),
        ("mpg ~ factor(cyl)/wt", "cyl[8]:wt", "Among observations where cyl is 8, and "
         "where wt is 1000 lb", abs),
        ("mpg ~ wt*qsec", "wt:qsec", "slope of mpg against wt is {} lower where qsec is 1 higher.", abs),
        ("mpg ~ poly(wt, 2)", "wt", "is −{} where wt is 0.", abs),
        ("mpg ~ poly(wt, 2)", "wt^2", "is convex: the slope of mpg against wt is {} higher", lambda b: 2 * b),
        ("mpg ~ poly(wt, 3)", "wt^2", "cannot be read alone", abs),
        ("mpg ~ wt + log(wt)", "wt", "cannot be read alone", abs),
        ("mpg ~ wt + I(hp/wt)", "wt", "cannot be read alone", abs),
        ("mpg ~ bs(wt, df = 4)", "bs(wt, 4)[2]", "cannot be read alone", abs),
        ("mpg ~ bumps(wt, 4)*qsec", "qsec", "cannot be read alone", abs),
        ("mpg ~ wt + I(2*wt)", "wt", "also stands in for “2*wt”", abs),
    ],
)  # fmt: skip
def test_coefficient_interpretation_is_correct(formula, term, template, transform):
    fit = fit_mtcars(formula)
    column = fit.terms.index(term)
    match = re.search(
        re.escape(template).replace(r"\{\}", r"([0-9.]*[0-9])"), interpret_coefficient(fit, column)
    )
    assert match, interpret_coefficient(fit, column)
    for number_text in match.groups():
        assert float(number_text) == pytest.approx(transform(fit.coefficients[column]), rel=5e-3)


@pytest.mark.parametrize("errors", [CLASSICAL, HC3, CovarianceOptions(CovarianceKind.NEWEY_WEST)])
@pytest.mark.parametrize("row_count", [1, 2, 3, 12])
@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ x1 - 1", "y ~ poly(x1, 2)*x2", "y ~ factor(x2) + x2", "x2 ~ I(2*x2)"]
)
def test_degenerate_fits_never_display_nan_or_inf(formula, row_count, errors):
    X, y = generate_data(0, row_count, 2)
    X[:, 1] = np.arange(row_count) % 3
    state = make_state(X, y)
    unconstrained = compute_least_squares(
        replace(state, model=ModelOptions(formula=formula).build_model(state.source.data))
    )
    for fixed_terms in ((), unconstrained.terms[:1], unconstrained.terms[-1:], unconstrained.terms):
        actual = compute_effects(
            refit_with_fixed_coefficients(unconstrained, dict.fromkeys(fixed_terms, Fraction(1))),
            errors,
            unconstrained,
        )
        summary, entries = actual.summary, build_coefficient_table_entries(actual)
        assert [entry.column_index for entry in entries if entry.column_index is not None] == [
            *range(len(unconstrained.terms))
        ]
        texts = [
            summary_text.describe_coefficient_entry(summary, entry) for entry in entries
        ] + summary_text.format_goodness_of_fit_lines(summary)
        texts += [
            summary_text.describe_fixed_coefficient_test(summary),
            *format_summary_as_tsv_and_html(summary, entries),
        ]
        assert not re.search(r"\b(nan|inf)\b", " ".join(texts))

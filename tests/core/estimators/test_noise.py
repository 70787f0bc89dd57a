import json
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import core
from core.data.generator import GeneratorParameters
from core.estimators.fit import least_absolute
from core.estimators.fit.noise import Noise
from core.estimators.fit.ols import refit_with_fixed_coefficients
from core.estimators.fit.robust import fit_under_non_gaussian_noise
from core.model.design import INTERCEPT, SIGMA
from core.plot_data.density_surface import DensitySurface
from core.plot_data.residual_histograms import cache_full_histograms_and_nll, has_full_histograms_and_nll
from core.util.errors import Cancelled
from core.util.text import format_exp_as_mantissa_times_power_of_ten
from core.workspace import changes, parameter_edits
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_textbook_state_showing_truth,
)
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Parameters
from tests.core.support import build_raw_design, generate_data_with_outliers

LAPLACE, STUDENT = Noise("laplace"), Noise("student-t", 3)
# scipy's Laplace takes the log of a density that underflows. Its generalised normal does not.
ORACLES = {
    Noise(): stats.norm.logpdf,
    LAPLACE: partial(stats.gennorm.logpdf, beta=1),
    STUDENT: partial(stats.t.logpdf, df=3),
    Noise("student-t", 1): stats.cauchy.logpdf,
}


def compute_log_densities(noise, residuals, scale):
    return ORACLES[noise](residuals, scale=scale)


def generate_heavy_tailed_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3)) * [1, 100, 0.01] + [0, 1e6, 0]
    return X, X @ [2, 0.03, -50] + rng.standard_t(2, row_count)


@pytest.mark.parametrize("noise", ORACLES)
@given(st.floats(-30, 30), st.floats(-3, 3), st.floats(0.01, 50), st.booleans())
def test_the_nll_is_the_sum_of_scipys_log_densities(noise, intercept, slope, sigma, is_weighted):
    state = create_example_state("cars", ModelOptions(weights="speed" if is_weighted else None))
    guess = Parameters({INTERCEPT: Fraction(intercept), "speed": Fraction(slope)}, sigma)
    snapshot = build_snapshot(replace(state, noise=noise, guess=guess))
    speed, dist = (snapshot.table.get_column(name).values for name in ("speed", "dist"))
    row_nlls = -compute_log_densities(
        noise, dist - intercept - slope * speed, sigma / (np.sqrt(speed) if is_weighted else 1)
    )
    assert snapshot.guess.nll == pytest.approx(row_nlls.sum(), rel=1e-10)
    assert snapshot.guess.point_nlls == pytest.approx(row_nlls[snapshot.analysis.points.rows], rel=1e-9)
    assert (
        snapshot.guess.nll
        >= snapshot.best_fit_evaluation.nll
        == pytest.approx(-snapshot.analysis.log_likelihood)
    )


@pytest.mark.parametrize("noise", ORACLES)
@pytest.mark.parametrize("sigma", [1e-3, 1, 40])
def test_every_slice_of_the_surface_integrates_to_one(noise, sigma):
    surface = DensitySurface(
        np.array([0.0, 1.0]), np.array([2.0, 5.0]), np.full(2, sigma), -1e9, 1e9, noise.distribution
    )
    _, y, height = surface.compute_density_curve(0.5, 3.5, 801).T
    assert integrate.trapezoid(height, y) == pytest.approx(1, abs=5e-4)
    assert height.max() == pytest.approx(np.exp(compute_log_densities(noise, 0, sigma)))


@pytest.mark.parametrize("noise", ORACLES)
def test_the_loss_derivative_matches_finite_differences(noise):
    u = np.linspace(-6, 6, 14)
    assert noise.distribution.compute_loss_derivative(u) == pytest.approx(
        (noise.distribution.compute_loss(u + 1e-6) - noise.distribution.compute_loss(u - 1e-6)) / 2e-6,
        abs=1e-6,
    )


def test_robust_fits_match_r(shared_directory):
    expected = json.loads((shared_directory / "reference/expected/noise.json").read_text(encoding="utf-8"))
    for case in expected["laplace"] + expected["student_t"]:
        data = np.genfromtxt(shared_directory / "reference" / case["file"], delimiter=",", names=True)
        fit = core.ols(np.column_stack([data[name] for name in case["terms"][1:]]), data[case["response"]])
        result = fit_under_non_gaussian_noise(
            fit, (Noise("student-t", case["df"]) if "df" in case else LAPLACE).distribution
        )
        assert result.coefficients == pytest.approx(case["coefficients"], rel=1e-8)
        assert (result.sigma_mle, result.log_likelihood) == pytest.approx(
            (case["scale"], case["log_likelihood"]), rel=1e-8
        )


@pytest.mark.parametrize("row_count", [7, 300, 9_000])
def test_the_laplace_fit_is_the_least_absolute_one(row_count):
    X, y = generate_heavy_tailed_data(row_count)
    design = np.c_[np.ones(row_count), (X - X.mean(0)) / X.std(0)]
    dual = optimize.linprog(-(y - y.mean()), A_eq=design.T, b_eq=np.zeros(4), bounds=(-1, 1))
    result = fit_under_non_gaussian_noise(core.ols(X, y), LAPLACE.distribution)
    assert np.abs(y - result.coefficients[0] - X @ result.coefficients[1:]).sum() == pytest.approx(
        -dual.fun, rel=1e-9
    )
    assert result.sigma_mle == pytest.approx(-dual.fun / row_count, rel=1e-9)


def test_the_laplace_fit_of_many_tied_rows_is_their_medians():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 30_001)
    y = rng.poisson(3 + 4 * group).astype(float)
    medians = [np.median(y[group == level]) for level in (0, 1)]
    assert np.cumsum(
        fit_under_non_gaussian_noise(core.ols(group, y), LAPLACE.distribution).coefficients
    ) == pytest.approx(medians)


@pytest.mark.parametrize("row_count", [40, 9_000])
def test_the_student_fit_is_a_maximum(row_count):
    X, y = generate_heavy_tailed_data(row_count)
    result = fit_under_non_gaussian_noise(core.ols(X, y), STUDENT.distribution)
    design, residuals = (
        np.c_[np.ones(row_count), (X - X.mean(0)) / X.std(0)],
        y - result.coefficients[0] - X @ result.coefficients[1:],
    )
    optimum = optimize.minimize(
        lambda p: -compute_log_densities(STUDENT, residuals - design @ p[:4], np.exp(p[4])).mean(),
        np.full(5, 0.3),
        tol=1e-9,
    )
    assert optimum.x == pytest.approx([0, 0, 0, 0, np.log(result.sigma_mle)], abs=1e-5)
    assert result.log_likelihood == pytest.approx(-optimum.fun * row_count, rel=1e-9)


def test_a_fixed_coefficient_is_unchanged_and_the_others_are_refitted():
    X, y = generate_heavy_tailed_data(101)
    constrained = fit_under_non_gaussian_noise(
        refit_with_fixed_coefficients(core.ols(X, y), {"x1": Fraction(3)}), LAPLACE.distribution
    )
    reduced = fit_under_non_gaussian_noise(core.ols(X[:, 1:], y - 3 * X[:, 0]), LAPLACE.distribution)
    assert constrained.coefficients[1] == 3
    assert constrained.coefficients[[0, 2, 3]] == pytest.approx(reduced.coefficients, rel=1e-7)


def test_fit_respects_a_locked_scale():
    state = replace(create_example_state("engel"), noise=STUDENT)
    state = replace(
        state, guess=replace(build_snapshot(state).guess.parameters, sigma=5.0), locks=frozenset({SIGMA})
    )
    snapshot = build_snapshot(state)
    after = build_snapshot(replace(state, guess=parameter_edits.fit_unlocked_parameters(snapshot)))
    assert after.guess.sigma == 5
    assert after.guess.nll < snapshot.guess.nll


def test_a_likelihood_with_no_maximum_is_explained():
    x = np.arange(20.0)
    result = fit_under_non_gaussian_noise(core.ols(x, 2 * x + 50 * (x == 7)), STUDENT.distribution)
    assert result.coefficients == pytest.approx([0, 2], abs=1e-9)
    assert (result.sigma_mle, result.log_likelihood) == (0, None)
    assert "without limit" in result.warnings[0]


def test_on_large_data_the_nll_is_approximate_until_all_rows_are_evaluated():
    state = replace(
        changes.with_generator_parameters(
            create_textbook_state_showing_truth(), GeneratorParameters(row_count=60_000)
        ),
        noise=LAPLACE,
    )
    snapshot = build_snapshot(
        replace(state, guess=Parameters({INTERCEPT: Fraction(-4), "x": Fraction(2, 5)}, 1.0))
    )
    x, y = (column.values for column in get_or_compute_analysis(state).table.columns)
    exact = -compute_log_densities(LAPLACE, y + 4 - 0.4 * x, 1).sum()
    assert snapshot.guess.is_nll_approximate and snapshot.guess.nll == pytest.approx(exact, rel=0.01)
    cache_full_histograms_and_nll(snapshot)
    assert has_full_histograms_and_nll(snapshot) and snapshot.guess.nll == pytest.approx(exact, rel=1e-12)


def test_a_likelihood_is_printed_from_its_logarithm():
    assert format_exp_as_mantissa_times_power_of_ten(np.log(3.1) - 3042 * np.log(10)) == "3.1 × 10⁻³⁰⁴²"
    assert format_exp_as_mantissa_times_power_of_ten(np.log(0.0999)) == "1.0 × 10⁻¹"


def test_student_t_finds_the_higher_maximum_with_few_rows_per_coefficient():
    from core.workspace.analysis import get_or_compute_analysis
    from core.workspace.initial_state import ModelOptions, create_example_state

    choices = ModelOptions(formula="mpg ~ factor(gear)*bs(hp,df=5)", noise=Noise("student-t", 3))
    # The exported statsmodels script finds this maximum. A local search from least squares ends at −60.14.
    assert get_or_compute_analysis(create_example_state("mtcars", choices)).log_likelihood > -58.64


@pytest.mark.parametrize(
    ("row_count", "predictor_count"), [(50, 1), (50, 3), (500, 2), (500, 20), (5_000, 5)]
)
def test_student_t_ignores_an_outlier_cluster_if_that_raises_the_likelihood(row_count, predictor_count):
    X, y, is_inlier = generate_data_with_outliers(row_count, predictor_count)
    design, cauchy = build_raw_design(X), Noise("student-t", 1)
    optimum = optimize.minimize(
        lambda p: -compute_log_densities(cauchy, y - design @ p[:-1], np.exp(p[-1])).mean(),
        np.append(np.linalg.lstsq(design[is_inlier], y[is_inlier])[0], -1),
    )
    result = fit_under_non_gaussian_noise(core.ols(X, y), cauchy.distribution)
    assert result.log_likelihood == pytest.approx(-optimum.fun * row_count, rel=1e-7)
    assert result.coefficients == pytest.approx(optimum.x[:-1], abs=1e-3)


@pytest.mark.parametrize("row_count", [640, 12_000])
@pytest.mark.parametrize("is_tied", [False, True])
def test_a_wide_laplace_fit_needs_no_simplex(row_count, is_tied, monkeypatch):
    monkeypatch.delattr(least_absolute, "_solve_lad_by_simplex")
    rng, group = np.random.default_rng(0), np.arange(row_count) % 160
    y = group % 7 + (rng.poisson(3, row_count) if is_tied else rng.standard_t(2, row_count))
    result = fit_under_non_gaussian_noise(core.ols(np.eye(160)[group, 1:], y), LAPLACE.distribution)
    medians = np.array([np.median(y[group == level]) for level in range(160)])
    levels = result.coefficients[0] + np.append(0, result.coefficients[1:])
    assert np.abs(y - levels[group]).sum() == pytest.approx(np.abs(y - medians[group]).sum(), rel=1e-11)


def test_a_wide_laplace_fit_matches_the_linear_program_and_can_be_cancelled():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 160)), rng.standard_t(2, 400)
    dual = optimize.linprog(-y, A_eq=build_raw_design(X).T, b_eq=np.zeros(161), bounds=(-1, 1))
    assert fit_under_non_gaussian_noise(core.ols(X, y), LAPLACE.distribution).coefficients == pytest.approx(
        -dual.eqlin.marginals, abs=1e-7
    )

    def cancel(fraction):
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        fit_under_non_gaussian_noise(core.ols(X, y), LAPLACE.distribution, None, cancel)

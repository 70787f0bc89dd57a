"""Tests of the landscape, profile, descent, geometry and derivation values when σ has terms."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from core.estimators.fit.noise import Noise
from core.model.design import INTERCEPT, SIGMA
from core.plot_data.dependence import find_dependence
from core.plot_data.derivation import DerivationValues
from core.plot_data.fixed_scale import get_analysis_at_fixed_scale, refit_mean_at_fixed_scale
from core.plot_data.geometry import compute_projection_geometry
from core.plot_data.landscape.descent import DescentProblem, DescentTrajectory
from core.plot_data.landscape.loss_surface import (
    LossSurface,
    build_conditional_subspace,
    build_profile_subspace,
)
from core.plot_data.landscape.mode_region import compute_mode_bounds, find_slice_mode
from core.plot_data.landscape.nll_slice import NllSlice
from core.plot_data.landscape.parameterization import CoefficientScale, get_parameterization
from core.plot_data.landscape.scale_surface import build_scale_surface
from core.workspace.evaluation import Evaluation
from core.workspace.snapshot import build_snapshot
from tests.core.estimators.test_location_scale import SLOPE_X, SLOPE_Z, create_state, generate_columns
from tests.core.support import make_random_guess_snapshot, make_state

NAME_PAIRS = [
    ("x", SLOPE_X),
    (SLOPE_Z, INTERCEPT),
    (SLOPE_X, SLOPE_Z),
    (SIGMA, SLOPE_X),
    ("x", INTERCEPT),
    ("x", SIGMA),
]


def compute_row_sigmas(columns, parameters, weights=1.0):
    log_sigmas = sum(float(parameters.coefficients[name]) * columns[name[-1]] for name in (SLOPE_X, SLOPE_Z))
    return parameters.sigma * np.exp(log_sigmas - log_sigmas.mean()) / np.sqrt(weights)


def compute_expected_nll(columns, parameters, weights=1.0):
    mean = float(parameters.coefficients[INTERCEPT]) + float(parameters.coefficients["x"]) * columns["x"]
    return -stats.norm.logpdf(columns["y"], mean, compute_row_sigmas(columns, parameters, weights)).sum()


def get_raw_parameterization(theta):
    return get_parameterization(theta.analysis, CoefficientScale.RAW, frozenset())


def build_surface(theta, names, refits=False):
    parameterization, sigma = get_raw_parameterization(theta), None if SIGMA in names else theta.sigma
    if not theta.scale_slopes.keys().isdisjoint(names):
        return replace(build_scale_surface(parameterization, names, theta), sigma=sigma)
    theta.cache_exact_nll()
    analysis = get_analysis_at_fixed_scale(theta)
    subspace = (
        build_profile_subspace(parameterization, names, {}, analysis)
        if refits
        else build_conditional_subspace(parameterization, names, theta, analysis)
    )
    return LossSurface(parameterization, names, subspace, sigma, False, True, theta.scale_slopes, analysis)


@pytest.mark.parametrize("row_count", [120, 30_000])
@pytest.mark.parametrize("names", NAME_PAIRS)
def test_heights_are_the_nll_of_all_rows(names, row_count):
    columns = generate_columns(row_count=row_count)
    guess = make_random_guess_snapshot(create_state(columns, weights="w")).guess
    surface = build_surface(guess, names)
    bounds = compute_mode_bounds(surface)
    guess_point, min_nll = (
        surface.to_offsets_from_surface_origin(guess),
        surface.compute_nll(surface.minimum_point),
    )
    expected = compute_expected_nll(columns, guess.parameters, columns["w"])
    assert surface.compute_nll(guess_point) == pytest.approx(expected, rel=1e-5)
    for point in bounds.from_unit_square(np.random.default_rng(0).uniform(size=(4, 2))):
        expected = compute_expected_nll(
            columns, surface.build_parameters_at_point(guess, point, frozenset()), columns["w"]
        )
        assert surface.compute_nll(point) == pytest.approx(expected, rel=1e-5 if row_count > 500 else 1e-10)
        assert surface.compute_nll(point) > min_nll


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from(NAME_PAIRS))
def test_the_origin_is_the_minimum_and_the_gradient_matches_differences(seed, names):
    columns = generate_columns(seed, 60)
    guess = make_random_guess_snapshot(create_state(columns), seed).guess
    surface = build_surface(guess, names)
    errors = surface.standard_errors_along_axes
    assert surface.compute_nll_gradient(surface.minimum_point, errors) * (
        guess.sigma / surface.minimum_point.max(initial=guess.sigma)
    ) ** 2 == pytest.approx([0, 0], abs=0.02)
    point = surface.to_offsets_from_surface_origin(guess)
    nlls = [
        [
            compute_expected_nll(
                columns, surface.build_parameters_at_point(guess, point + sign * step, frozenset())
            )
            for sign in (1, -1)
        ]
        for step in np.diag(1e-4 * errors)
    ]
    assert surface.compute_nll_gradient(point, errors) == pytest.approx(
        -np.diff(nlls)[:, 0] / 2e-4, rel=1e-3, abs=1e-4
    )


def test_beta_given_gamma_is_weighted_least_squares_in_every_view():
    columns = generate_columns()
    guess = make_random_guess_snapshot(create_state(columns)).guess
    X, y = np.column_stack([np.ones(120), columns["x"]]), columns["y"]
    roots = guess.sigma / compute_row_sigmas(columns, guess.parameters)
    beta, (min_rss,), *_ = np.linalg.lstsq(X * roots[:, np.newaxis], y * roots)
    residuals = roots * (y - X @ guess.coefficients)

    values = DerivationValues(guess)
    assert np.array(values.normal_equations.displayed_gram_entries, float) == pytest.approx(
        X.T * roots**2 @ X
    )
    assert np.array(values.xt_residuals, float) == pytest.approx(X.T * roots @ residuals)
    assert values.displayed_weights == pytest.approx(roots[[0, 1, -1]] ** 2)
    assert values.normal_equations.fit.coefficients == pytest.approx(beta)
    assert values.nll_constant_term + values.nll_minus_constant_term == pytest.approx(
        compute_expected_nll(columns, guess.parameters)
    )

    geometry = compute_projection_geometry(guess)
    assert (geometry.guess_residual_norm**2, geometry.least_squares_residual_norm**2) == pytest.approx(
        (residuals @ residuals, min_rss)
    )

    surface = build_surface(guess, ("x", SIGMA), refits=True)
    assert float(surface.origin_coordinates[0]) == pytest.approx(beta[1])

    parameterization = get_parameterization(guess.analysis, CoefficientScale.STANDARDIZED, frozenset())
    problem = DescentProblem.from_parameterization(parameterization, refit_mean_at_fixed_scale(guess, {}))
    trajectory = DescentTrajectory(problem, guess)
    trajectory.take_steps(0.4 * problem.max_stable_learning_rate, 500)
    end = Evaluation.from_parameters(guess.analysis, trajectory.current_parameters)
    assert end.scale_slopes == guess.scale_slopes and end.coefficients == pytest.approx(beta, rel=0.02)
    assert trajectory.nlls[-1] == pytest.approx(compute_expected_nll(columns, end.parameters))


@pytest.mark.parametrize(("row_count", "noise"), [(40, "gaussian"), (200_000, "gaussian"), (60, "laplace")])
def test_the_mode_fills_its_bounds_at_any_row_count(row_count, noise):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(row_count, 2))
    state = replace(make_state(X, X @ [1, 2] + rng.normal(size=row_count)), noise=Noise(noise))
    guess = make_random_guess_snapshot(state).guess
    for names in (("x1", "x2"), ("x1", SIGMA)):
        surface = build_surface(guess, names)
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 31)] * 2), axis=-1)
        nlls = surface.compute_nll(compute_mode_bounds(surface).from_unit_square(grid))
        likelihoods = np.exp(nlls.min() - nlls)
        assert (likelihoods > 0.1).mean() > 0.08
        assert max(likelihoods[[0, -1]].max(), likelihoods[:, [0, -1]].max()) < 0.01
    for name in ("x1", SIGMA):
        nll_slice = NllSlice.from_evaluation(get_raw_parameterization(guess), name, guess)
        mode = find_slice_mode(nll_slice)
        likelihoods = np.exp(mode.excess_nll - nll_slice.compute_excess_nll_curve(mode.low, mode.high)[1])
        assert likelihoods.max() == pytest.approx(1, abs=0.02) and (likelihoods > 0.5).mean() > 0.15
        assert likelihoods[[0, -1]].max() < 0.01


def test_the_null_vector_names_the_dependence():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    fit = build_snapshot(make_state(np.column_stack([a, b, c, 5 + 2 * a - c]), b)).least_squares
    dependence = find_dependence(fit)
    assert dependence.term_index == 4
    assert dependence.null_vector == pytest.approx({0: -5, 1: -2, 3: 1, 4: Fraction(1)})

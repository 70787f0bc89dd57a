"""Tests of the loss surface against scipy and brute-force refits, and of gradient descent against theory."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

from core.estimators.fit.noise import NOISE_FAMILIES, Noise
from core.model.design import INTERCEPT, SIGMA
from core.plot_data.landscape.descent import (
    DescentProblem,
    DescentStatus,
    DescentTrajectory,
    compute_excess_nll_due_to_sigma,
)
from core.plot_data.landscape.height_field import compute_height_field, compute_parameter_bounds
from core.plot_data.landscape.loss_surface import (
    LossSurface,
    build_conditional_subspace,
    build_profile_subspace,
)
from core.plot_data.landscape.nll_slice import NllSlice
from core.plot_data.landscape.parameterization import CoefficientScale, get_parameterization
from core.workspace.evaluation import Evaluation
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
)

DISTRIBUTIONS = {"gaussian": stats.norm, "laplace": stats.laplace, "student-t": stats.t(4)}
NO_LOCKS = frozenset()


def compute_scipy_nll(kind, residuals, sigma):
    return -(DISTRIBUTIONS[kind].logpdf(residuals / sigma) - np.log(sigma)).sum()


def build_surface(snapshot, names, refit=False, scale=CoefficientScale.RAW, fixed_coefficients=None):
    parameterization = get_parameterization(snapshot.analysis, scale, frozenset(fixed_coefficients or ()))
    subspace = (
        build_profile_subspace(parameterization, names, fixed_coefficients or {})
        if refit
        else build_conditional_subspace(parameterization, names, snapshot.guess)
    )
    return LossSurface(parameterization, names, subspace, None if refit else snapshot.guess.sigma)


def build_height_field(surface, theta):
    return compute_height_field(
        surface, compute_parameter_bounds(surface, surface.to_offsets_from_surface_origin(theta)[np.newaxis])
    )


def start_descent(snapshot, scale=CoefficientScale.RAW):
    parameterization = get_parameterization(snapshot.analysis, scale, snapshot.state.locks)
    return DescentTrajectory(
        DescentProblem.from_parameterization(parameterization, snapshot.get_least_squares_fit_given_locks()),
        snapshot.guess,
    )


@pytest.mark.parametrize("names", [(INTERCEPT, "x2"), ("x3", SIGMA), (SIGMA, "x1")])
@pytest.mark.parametrize("kind", NOISE_FAMILIES)
def test_heights_match_scipy_and_gradient_matches_finite_differences(kind, names):
    X, y = generate_data()
    snapshot = make_random_guess_snapshot(make_state(X, y, noise=Noise(kind)))
    surface, guess = build_surface(snapshot, names), snapshot.guess

    def compute_nll(change):
        theta = dict(
            zip((*snapshot.least_squares.terms, SIGMA), (*guess.coefficients, guess.sigma), strict=True)
        )
        for name, delta in zip(names, change, strict=True):
            theta[name] += delta
        *beta, sigma = theta.values()
        return compute_scipy_nll(kind, y - build_raw_design(X) @ beta, sigma)

    point, changes = (
        surface.to_offsets_from_surface_origin(guess),
        np.random.default_rng(0).uniform(-0.3, 0.3, (6, 2)),
    )
    assert_allclose(surface.compute_nll_or_rss(point + changes), [compute_nll(change) for change in changes])
    assert_allclose(
        surface.compute_nll_gradient(point, np.ones(2)),
        [(compute_nll(h) - compute_nll(-h)) / 2e-6 for h in 1e-6 * np.eye(2)],
        5,
    )


@settings(max_examples=15)
@given(seeds)
def test_profile_surface_matches_a_brute_force_refit_with_locks(seed):
    X, y = generate_data(seed, predictor_count=4)
    snapshot = build_snapshot(make_state(X, y))
    surface = build_surface(snapshot, ("x1", "x3"), refit=True, fixed_coefficients={"x4": Fraction(7, 10)})
    point = np.random.default_rng(seed).normal(size=2)
    guess = surface.build_parameters_at_point(snapshot.guess, point, NO_LOCKS)
    b1, b3 = point + [float(value) for value in surface.origin_coordinates]
    expected_fit = np.linalg.lstsq(build_raw_design(X[:, 1]), y - X @ [b1, 0, b3, 0.7])
    sigma = np.sqrt(expected_fit[1][0] / len(y))
    assert_allclose(
        [*guess.coefficients.values(), guess.sigma],
        [expected_fit[0][0], b1, expected_fit[0][1], b3, 0.7, sigma],
        8,
    )
    assert guess.coefficients["x4"] == Fraction(7, 10)
    assert_allclose(surface.compute_nll_or_rss(point), len(y) * (np.log(2 * np.pi * sigma**2) + 1) / 2)
    assert_allclose(replace(surface, is_rss=True).compute_nll_or_rss(point), expected_fit[1][0])


def test_the_region_of_mtcars_is_the_f_region_3_31_above_the_minimum():
    snapshot = build_snapshot(create_example_state("mtcars"))
    surface = build_surface(snapshot, ("wt", "hp"), refit=True)
    height_field = build_height_field(surface, snapshot.guess)
    boundary = height_field.bounds.from_unit_square(
        height_field.compute_points_along_rays(height_field.confidence_boundary_ray_fractions)
    )
    assert set(np.round(surface.compute_nll_or_rss(boundary) - snapshot.best_fit_evaluation.nll, 2)) == {3.31}
    X = np.column_stack([snapshot.table.get_column(name).values for name in ("wt", "hp")])
    f = ((boundary @ (X - X.mean(axis=0)).T) ** 2).sum(axis=1) / 2 / snapshot.least_squares.sigma**2
    assert_allclose(f, stats.f.ppf(0.95, 2, 29), 5)


def test_with_sigma_as_an_axis_the_region_is_the_likelihood_ratios():
    snapshot = build_snapshot(create_example_state("mtcars"))
    surface = build_surface(snapshot, ("wt", SIGMA), refit=True)
    height_field = build_height_field(surface, snapshot.guess)
    excess_nlls = (
        surface.compute_nll_or_rss(
            height_field.bounds.from_unit_square(
                height_field.compute_points_along_rays(height_field.confidence_boundary_ray_fractions)
            )
        )
        - snapshot.best_fit_evaluation.nll
    )
    assert_allclose(2 * excess_nlls, stats.chi2.ppf(0.95, 2), 5)


@pytest.mark.parametrize("kind", NOISE_FAMILIES)
def test_contours_lie_at_their_levels(kind):
    snapshot = make_random_guess_snapshot(make_state(*generate_data(), noise=Noise(kind)))
    height_field = build_height_field(build_surface(snapshot, ("x1", "x2")), snapshot.guess)
    assert len(height_field.contour_levels) >= 6
    for level in height_field.contour_levels:
        fractions = height_field.find_ray_fractions_at_level(level)
        heights = height_field.surface.compute_nll_or_rss(
            height_field.bounds.from_unit_square(
                height_field.compute_points_along_rays(fractions)[fractions < 1]
            )
        )
        assert_allclose(
            heights - height_field.min_height,
            level - height_field.min_height,
            9 if kind == "gaussian" else 1.5,
        )


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("scale", CoefficientScale)
@pytest.mark.parametrize(("first", "step", "degree"), [(1950, 1, 8), (1.7e9, 60, 1)])
def test_raw_years_and_unix_times_keep_precision(first, step, degree, scale, refit):
    x = first + step * np.arange(70.0)
    y = np.sin(np.arange(70) / 15) + np.random.default_rng(0).normal(0, 0.1, 70)
    snapshot = build_snapshot(make_state(x, y, degree=degree))
    surface = build_surface(snapshot, snapshot.least_squares.terms[:2], refit, scale)
    point = surface.standard_error_ellipse_matrix @ [1.0, 2.0]
    theta = Evaluation.from_parameters(
        snapshot.analysis, surface.build_parameters_at_point(snapshot.guess, point, NO_LOCKS)
    )
    assert_allclose(surface.compute_nll_or_rss(point), theta.nll, 7)
    assert_allclose(surface.to_offsets_from_surface_origin(theta), point, 12)
    assert 2 < theta.nll - snapshot.best_fit_evaluation.nll < 2.6


def test_duplicate_columns_give_a_flat_direction():
    X, y = generate_data(predictor_count=1)
    snapshot = build_snapshot(make_state(np.column_stack([X, X]), y))
    surface = build_surface(snapshot, ("x1", "x2"), refit=True)
    assert surface.subspace.rank == 1
    assert_allclose(
        surface.compute_nll_or_rss(np.array([[3.0, -3.0], [0, 0]])), snapshot.best_fit_evaluation.nll
    )


def test_nll_slice_along_sigma_is_the_sum_of_its_two_terms():
    X, y = generate_data()
    snapshot = make_random_guess_snapshot(make_state(X, y))
    nll_slice = NllSlice.from_evaluation(
        get_parameterization(snapshot.analysis, CoefficientScale.RAW, NO_LOCKS), SIGMA, snapshot.guess
    )
    sigmas, excess_nlls = nll_slice.compute_excess_nll_curve(0, 9)
    residuals = y - build_raw_design(X) @ snapshot.guess.coefficients
    assert_allclose(
        excess_nlls + snapshot.best_fit_evaluation.nll,
        [compute_scipy_nll("gaussian", residuals, sigma) for sigma in sigmas],
    )
    assert_allclose(
        excess_nlls - nll_slice.compute_excess_normalization_term(sigmas),
        residuals @ residuals / 2 / sigmas**2,
    )


@pytest.mark.parametrize("kind", NOISE_FAMILIES)
def test_a_step_goes_against_the_finite_difference_gradient(kind):
    X, y = generate_data()
    snapshot = make_random_guess_snapshot(make_state(X, y, noise=Noise(kind)))
    trajectory, beta, sigma = start_descent(snapshot), snapshot.guess.coefficients, snapshot.guess.sigma

    def compute_nll(beta):
        return compute_scipy_nll(kind, y - build_raw_design(X) @ beta, sigma)

    gradient = np.array([(compute_nll(beta + h) - compute_nll(beta - h)) / 2e-6 for h in 1e-6 * np.eye(4)])
    trajectory.take_steps(0.01)
    updated = np.array([float(value) for value in trajectory.current_parameters.coefficients.values()])
    assert_allclose((beta - updated) / 0.01, gradient * sigma**2 / len(y), 5)
    assert_allclose(trajectory.nlls, [compute_nll(beta), compute_nll(updated)])


@pytest.mark.parametrize("scale", [CoefficientScale.RAW, CoefficientScale.STANDARDIZED])
def test_it_diverges_exactly_past_two_over_the_largest_eigenvalue(scale):
    X, y = generate_data()
    snapshot = make_random_guess_snapshot(make_state(X, y))
    design = build_raw_design(X if scale is CoefficientScale.RAW else stats.zscore(X))
    max_rate = 2 / np.linalg.eigvalsh(design.T @ design / len(y)).max()
    stable, unstable, explosive = (start_descent(snapshot, scale) for _ in range(3))
    assert_allclose(stable.problem.max_stable_learning_rate, max_rate)
    for trajectory, rate_fraction in ((stable, 0.999), (unstable, 1.001), (explosive, 100)):
        trajectory.take_steps(rate_fraction * max_rate, 5_000)
    assert (np.diff(stable.nlls) < 0).all()
    assert unstable.convergence_status is explosive.convergence_status is DescentStatus.DIVERGED
    assert explosive.step_count <= 2


@pytest.mark.parametrize("is_correlated", [False, True])
def test_standardised_descent_is_straight_only_on_uncorrelated_predictors(is_correlated):
    X, y = generate_data()
    X = X if is_correlated else np.linalg.qr(build_raw_design(X))[0][:, 1:] * [1, 50, 0.1] + 9
    trajectory = start_descent(make_random_guess_snapshot(make_state(X, y)), CoefficientScale.STANDARDIZED)
    trajectory.take_steps(0.2, 5_000)
    assert trajectory.convergence_status is DescentStatus.ARRIVED
    assert (
        np.linalg.matrix_rank(trajectory.coefficient_change_from_start_by_step, 1e-8) > 1
    ) == is_correlated


@pytest.mark.parametrize("scale", [CoefficientScale.RAW, CoefficientScale.STANDARDIZED])
@pytest.mark.parametrize("term", [INTERCEPT, "x2"])
def test_descent_and_exact_solution_keep_a_locked_coefficient(scale, term):
    snapshot = build_snapshot(
        replace(make_random_guess_snapshot(make_state(*generate_data())).state, locks=frozenset([term]))
    )
    trajectory = start_descent(snapshot, scale)
    trajectory.take_steps(trajectory.problem.max_stable_learning_rate / 2, 30)
    assert trajectory.nlls[-1] < trajectory.nlls[0]
    assert (
        trajectory.current_parameters.coefficients[term]
        == trajectory.problem.build_optimal_parameters(trajectory.start).coefficients[term]
        == snapshot.fixed_coefficients[term]
    )


@pytest.mark.parametrize("kind", ["laplace", "student-t"])
@pytest.mark.parametrize(
    ("rate_fraction", "status"), [(0.02, DescentStatus.STALLED), (50, DescentStatus.DIVERGED)]
)
def test_non_gaussian_descent_diverges_if_the_nll_increases(kind, rate_fraction, status):
    snapshot = build_snapshot(replace(create_example_state("textbook"), noise=Noise(kind)))
    trajectory, table = start_descent(snapshot, CoefficientScale.STANDARDIZED), snapshot.table
    trajectory.take_steps(rate_fraction * trajectory.problem.max_stable_learning_rate, 5_000)
    x, y = (table.get_column(name).values for name in "xy")
    start, end = (
        compute_scipy_nll(
            kind, y - float(g.coefficients[INTERCEPT]) - float(g.coefficients["x"]) * x, g.sigma
        )
        for g in (snapshot.state.guess, trajectory.current_parameters)
    )
    assert trajectory.convergence_status is status and (end > start) == (status is DescentStatus.DIVERGED)


@pytest.mark.parametrize("rate_fraction", [0.6, 0.96])
def test_estimated_step_count_matches_the_actual_count(rate_fraction):
    trajectory = start_descent(build_snapshot(create_example_state("textbook")))
    learning_rate = rate_fraction * trajectory.problem.max_stable_learning_rate
    trajectory.take_steps(learning_rate, 12)
    estimated_steps = trajectory.estimate_remaining_steps(learning_rate)
    assert (
        trajectory.convergence_status is DescentStatus.CRAWLING
        and trajectory.estimate_remaining_steps(1.01 * trajectory.problem.max_stable_learning_rate) == np.inf
    )
    trajectory.take_steps(learning_rate, 5_000)
    assert (
        trajectory.convergence_status is DescentStatus.ARRIVED
        and trajectory.step_count == 12 + estimated_steps
    )


def test_estimated_step_count_on_years_follows_the_smallest_eigenvalue():
    x = np.arange(1990.0, 2020)
    y = np.random.default_rng(0).normal(7_000 * (x - 1950), 30_000)
    snapshot = make_random_guess_snapshot(make_state(x, y))
    trajectory = start_descent(snapshot)
    learning_rate = 0.96 * trajectory.problem.max_stable_learning_rate
    trajectory.take_steps(learning_rate, 14)
    # det(XᵀX/N) is the variance of x, and the slowest error component is the slope about the mean.
    min_eigenvalue = x.var() / (1 + (x**2).mean())
    slope_error = abs(snapshot.guess.coefficients[1] - np.polyfit(x, y, 1)[0]) * x.std() * np.sqrt(len(x))
    expected = np.log(slope_error / (0.03 * snapshot.best_fit_evaluation.sigma)) / (
        learning_rate * min_eigenvalue
    )
    assert expected > 1e10 and trajectory.estimate_remaining_steps(learning_rate) == pytest.approx(
        expected, rel=0.01
    )


def test_sigma_excess_nll_matches_scipy():
    X, y = generate_data()
    guess = make_random_guess_snapshot(make_state(X, y)).guess
    residuals = y - build_raw_design(X) @ guess.coefficients
    current_nll, best_nll = (
        compute_scipy_nll("gaussian", residuals, s) for s in (guess.sigma, np.sqrt(np.mean(residuals**2)))
    )
    assert_allclose(compute_excess_nll_due_to_sigma(guess), current_nll - best_nll)

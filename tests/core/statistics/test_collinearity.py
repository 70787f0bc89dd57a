from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.generator import GeneratorParameters
from core.estimators.methods.method import Method, MethodKind
from core.model.coordinates import to_float_vector
from core.statistics.collinearity.collinearity_analysis import (
    CollinearityAnalysis,
    draw_from_sampling_distribution,
)
from core.statistics.collinearity.null_space import NullSpaceLine, build_parameters_on_null_line
from core.statistics.collinearity.profile_rss import ProfileRssSurface, SurfaceMesher
from core.statistics.collinearity.spectrum import Spectrum
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Parameters
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state, with_guess

SEEDS = st.integers(0, 10_000)


def generate_singular_data(seed, row_count=30):
    """Return X and y, where the third of four predictors is a linear combination of the first two."""
    X, y = generate_data(seed, row_count, 4)
    X[:, 2] = 2 * X[:, 0] - 0.5 * X[:, 1]
    return X, y


def compute_rss(design, y, coefficients=None):
    coefficients = np.linalg.lstsq(design, y)[0] if coefficients is None else coefficients
    return np.sum((y - design @ coefficients) ** 2)


def sample_surface_points(snapshot, pair):
    surface = ProfileRssSurface.from_snapshot(snapshot, CollinearityAnalysis.from_snapshot(snapshot), pair)
    bounds = surface.compute_plot_bounds(snapshot)
    normalized_points = SurfaceMesher(surface, bounds).build_vertex_grid(6, 4).reshape(-1, 3)
    assert len(normalized_points) >= 8 and np.abs(normalized_points - 0.5).max() < 0.5 + 1e-6
    return (
        surface,
        bounds.low + normalized_points[:, :2] * np.subtract(bounds.high, bounds.low),
        normalized_points[:, 2] * bounds.max_height,
    )


@given(SEEDS, st.integers(1, 2), st.booleans())
def test_eigenvalues_are_those_of_the_scaled_raw_columns(seed, degree, intercept):
    X, y = generate_data(seed)
    spectrum = Spectrum.from_snapshot(build_snapshot(make_state(X, y, degree=degree, intercept=intercept)))
    columns = build_raw_design(X, degree, intercept=False)
    columns = columns - intercept * columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    assert_allclose(spectrum.eigenvalues, np.linalg.eigvalsh(columns.T @ columns)[::-1], 7)
    assert_allclose(spectrum.gram_matrix_condition_number, np.linalg.cond(columns) ** 2, 7)


def test_units_and_offsets_change_no_eigenvalue():
    X, y = generate_data()
    rescaled = build_snapshot(make_state(X * [1e-9, 1, 1e12] + [0, 1e6, 0], y))
    assert_allclose(
        Spectrum.from_snapshot(rescaled).eigenvalues, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1], 7
    )


def test_wide_data_has_one_eigenvalue_fewer_than_rows():
    X, y = generate_data(0, 12, 50)
    spectrum = Spectrum.from_snapshot(build_snapshot(make_state(X, y)))
    assert_allclose(spectrum.eigenvalues[:11], np.linalg.eigvalsh(np.corrcoef(X.T))[:-12:-1])
    assert not spectrum.eigenvalues[11:].any() and spectrum.gram_matrix_condition_number == np.inf


@given(SEEDS, st.floats(0, 1), st.booleans(), st.integers(1, 2))
def test_null_space_line_changes_slopes_but_not_predictions(seed, fraction, intercept, degree):
    X, y = generate_singular_data(seed)
    snapshot = build_snapshot(make_state(X, y, intercept=intercept, degree=degree))
    design, moved_snapshot = (
        build_raw_design(X, degree, intercept),
        with_guess(snapshot, build_parameters_on_null_line(snapshot, fraction)),
    )
    assert_allclose(
        design @ moved_snapshot.guess.coefficients, design @ np.linalg.lstsq(design, y)[0], 7, 1e-7
    )
    assert_allclose(
        NullSpaceLine.from_snapshot(snapshot).compute_fraction_along_line(moved_snapshot.guess),
        fraction,
        atol=1e-12,
    )
    start, end = (
        to_float_vector(build_parameters_on_null_line(snapshot, end).coefficients.values()) for end in (0, 1)
    )
    assert np.abs(end - start).max() > 0.5


def test_null_space_line_interpolates_wide_data():
    X, y = generate_data(1, 12, 50)
    snapshot = build_snapshot(make_state(X, y))
    assert_allclose(
        build_raw_design(X)
        @ to_float_vector(build_parameters_on_null_line(snapshot, 0.9).coefficients.values()),
        y,
    )


def test_null_space_line_keeps_locks_and_vanishes_if_an_aliased_term_is_locked():
    X, y = generate_singular_data(0)
    state = make_state(X, y)
    snapshot = build_snapshot(
        replace(state, guess=Parameters({"x4": Fraction(7)}, 3.0), locks=frozenset({"x4"}))
    )
    guess = build_parameters_on_null_line(snapshot, 0.1)
    assert (guess.coefficients["x4"], guess.sigma) == (7, 3)
    assert_allclose(
        with_guess(snapshot, guess).guess.rss, compute_rss(build_raw_design(X[:, :2]), y - 7 * X[:, 3])
    )
    assert (
        NullSpaceLine.from_snapshot(build_snapshot(replace(snapshot.state, locks=frozenset({"x1"})))) is None
    )


def test_unique_solution_has_no_null_space_line():
    with pytest.raises(InputError, match="only one best fit"):
        build_parameters_on_null_line(build_snapshot(make_state(*generate_data())), 0.2)


@given(SEEDS, st.sampled_from([((1, 2), 1), ((3, 4), 1), ((4, 1), 1), ((2, 4), 2)]))
def test_surface_is_the_rss_with_other_coefficients_refitted(seed, case):
    pair, rank = case
    X, y = generate_singular_data(seed) if rank == 1 else generate_data(seed, 30, 4)
    surface, slopes, heights = sample_surface_points(build_snapshot(make_state(X, y)), pair)
    design = build_raw_design(X)
    assert_allclose(
        heights, [compute_rss(np.delete(design, pair, axis=1), y - design[:, pair] @ b) for b in slopes], 7
    )
    assert len(surface.factor) == rank


def test_ridge_surface_has_full_rank_and_includes_the_penalty():
    X, y = generate_singular_data(2)
    state = changes.with_method(make_state(X, y), Method(MethodKind.RIDGE, 5.0))
    surface, slopes, heights = sample_surface_points(build_snapshot(state), (1, 3))
    design = np.vstack([build_raw_design(X), np.diag(np.append(0, 5**0.5 * X.std(axis=0)))])
    y = np.append(y, np.zeros(5))
    assert_allclose(
        heights, [compute_rss(design[:, [0, 2, 4]], y - design[:, [1, 3]] @ b) for b in slopes], 7
    )
    assert len(surface.factor) == 2


def test_bounds_of_generated_data_are_independent_of_correlation():
    all_bounds = []
    for correlation in (0, 0.5, 0.9, 0.99, 1):
        generator = GeneratorParameters(correlation=correlation).with_predictor_count(2)
        snapshot = build_snapshot(
            changes.with_generator_parameters(create_textbook_state_showing_truth(), generator)
        )
        bounds = ProfileRssSurface.from_snapshot(
            snapshot, CollinearityAnalysis.from_snapshot(snapshot), (1, 2)
        ).compute_plot_bounds(snapshot)
        all_bounds.append([*bounds.low, *bounds.high, bounds.max_height])
    assert_allclose(all_bounds, [all_bounds[0]] * 5)


def test_sampled_coefficients_have_the_least_squares_covariance():
    X, y = generate_data()
    fit, design = build_snapshot(make_state(X, y)).least_squares, build_raw_design(X)
    means = (
        draw_from_sampling_distribution(fit, 400_000)
        @ fit.design.build_weighted_xy_block(np.arange(4))[:, :-1].T
    )
    expected = compute_rss(design, y) / 26 * design[:4] @ np.linalg.inv(design.T @ design) @ design[:4].T
    assert_allclose(np.cov(means.T), expected, atol=0.02 * expected.max())

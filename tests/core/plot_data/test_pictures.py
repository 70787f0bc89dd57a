"""Tests of the residual histogram, the density surface and the model slices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.model.design import SIGMA
from core.plot_data.density_surface import DensitySurface, compute_density_axis_max
from core.plot_data.residual_histograms import (
    cache_full_histograms_and_nll,
    get_full_or_sample_histogram,
    has_full_histograms_and_nll,
)
from core.workspace import parameter_edits
from core.workspace.histogram import Histogram
from core.workspace.initial_state import create_example_state, with_textbook_density_style
from core.workspace.snapshot import build_snapshot
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
    with_guess,
)


def count_with_numpy(residuals, histogram):
    return np.histogram(residuals, [-np.inf, *histogram.bin_edges, np.inf])[0].tolist()


@given(seeds, st.integers(4, 100), st.sampled_from([1e-150, 0.3, 5, 1e150]))
def test_the_histogram_loses_no_row(seed, bin_count, half_width):
    residuals = np.append(half_width * np.random.default_rng(seed).standard_cauchy(200), [-1e300, 1e300])
    histogram = Histogram.from_residuals(residuals, half_width, bin_count)
    assert histogram.counts.tolist() == count_with_numpy(residuals, histogram)
    assert_allclose(
        histogram.bin_densities @ np.diff(histogram.bin_edges), np.mean(np.abs(residuals) < half_width)
    )


def test_large_histogram_uses_a_sample_until_every_row_is_counted():
    X, y = generate_data(row_count=100_003)
    snapshot = make_random_guess_snapshot(make_state(X, y))
    sample_histogram = get_full_or_sample_histogram(snapshot, snapshot.guess)
    assert not has_full_histograms_and_nll(snapshot)

    cache_full_histograms_and_nll(snapshot)

    full_histogram = get_full_or_sample_histogram(snapshot, snapshot.guess)
    assert has_full_histograms_and_nll(snapshot)
    assert full_histogram.counts.tolist() == count_with_numpy(
        y - build_raw_design(X) @ snapshot.guess.coefficients, full_histogram
    )
    assert_allclose(
        sample_histogram.counts / sample_histogram.row_count,
        full_histogram.counts / full_histogram.row_count,
        atol=0.01,
    )


def test_sample_always_includes_outliers():
    X, y = generate_data(row_count=50_000)
    X[123, 1], y[45_678] = 1e3, -1e3
    rows = build_snapshot(make_state(X, y)).analysis.plotted_point_table_rows.tolist()
    assert {123, 45_678} <= set(rows)
    assert len(set(rows)) == len(rows) < len(y)


@pytest.mark.parametrize("sigma", [1e-6, 0.1, 1, 300])
def test_each_slice_of_the_surface_is_a_density(sigma):
    surface = DensitySurface(np.array([0.0, 20.0]), np.array([-5.0, 5.0]), np.full(2, sigma), -2_000, 2_000)
    _, y, density = surface.compute_density_curve(12, mean=1).T
    assert_allclose(density, stats.norm.pdf(y, 1, sigma))
    assert_allclose(np.trapezoid(density, y), 1, 4)
    points, _ = surface.compute_constant_residual_segments(
        np.linspace(*surface.visible_scaled_residual_range, 49)
    )
    for _, y, density in points[0].transpose(1, 2, 0):
        assert_allclose(np.trapezoid(density, y), 1, 4)


@given(seeds, st.sampled_from([0.01, 1, 30]))
def test_clipped_surface_matches_the_density(seed, sigma):
    knots, means = np.linspace(0, 20, 6), np.random.default_rng(seed).uniform(-15, 15, 6)
    means[:2] = 3  # One segment has zero slope.
    surface = DensitySurface(knots, means, np.full(len(knots), sigma), -10, 10)
    points, is_in_range = surface.compute_constant_residual_segments(
        np.linspace(*surface.visible_scaled_residual_range, 21)[1:-1]
    )
    x, y, density = points[is_in_range].reshape(-1, 3).T
    assert np.abs(y).max() <= 10
    assert_allclose(density, stats.norm.pdf(y, np.interp(x, knots, means), sigma), 7)


def test_density_curve_outside_the_y_range_is_empty():
    assert (
        len(
            DensitySurface(
                np.array([0.0, 1.0]), np.array([50.0, 50.0]), np.ones(2), -10, 10
            ).compute_density_curve(0, 50)
        )
        == 0
    )


@pytest.mark.parametrize("sigma", [1e-4, 0.5, 1, 40])
@pytest.mark.parametrize("textbook_style", [False, True])
def test_density_axis_never_clips_the_surface(sigma, textbook_style):
    snapshot = build_snapshot(create_example_state("textbook").with_display(textbook_style=textbook_style))
    axis_max = compute_density_axis_max(
        with_guess(snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, SIGMA, sigma))
    )
    assert 1 <= axis_max / stats.norm.pdf(0, scale=sigma) < 2.1


def test_the_textbook_figure_has_the_textbooks_theta():
    snapshot = build_snapshot(with_textbook_density_style(create_example_state("textbook")))
    assert_allclose(
        [*snapshot.guess.coefficients, snapshot.guess.sigma, compute_density_axis_max(snapshot)],
        [-5, 0.5, 1, 0.4],
    )


@given(seeds, st.integers(1, 2))
def test_model_slice_fixes_other_predictors_and_preserves_residuals(seed, degree):
    X, y = generate_data(seed, predictor_count=4)
    state = make_state(X, y, degree=degree).with_display(
        plane_predictors=("x3", "x1"), fixed_predictor_values={"x2": 7.0}
    )
    snapshot = make_random_guess_snapshot(state, seed)
    model_slice, guess = snapshot.scatter_plot_model_slice, snapshot.guess
    fixed_x = X[model_slice.rows]
    fixed_x[:, 1], fixed_x[:, 3] = 7, X[:, 3].mean()
    mean = build_raw_design(fixed_x, degree) @ guess.coefficients
    residuals = y - build_raw_design(X, degree) @ guess.coefficients
    assert_allclose(model_slice.plotted_predictor_values, fixed_x[:, [2, 0]])
    assert_allclose(
        model_slice.compute_mean_response(
            guess.conditioned_coefficients, model_slice.plotted_predictor_values
        ),
        mean,
        atol=1e-9,
    )
    assert_allclose(
        model_slice.compute_response_adjusted_to_slice(guess.conditioned_coefficients),
        mean + residuals[model_slice.rows],
        atol=1e-9,
    )
    assert model_slice.is_linear_in_axis_predictors == (degree == 1)

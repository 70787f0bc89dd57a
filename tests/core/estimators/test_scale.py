"""The noise scale, and the density surface that is drawn from it."""

import numpy as np
import pytest
from scipy import stats

from core.plot_data.density_surface import DensitySurface
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot


def test_the_constant_scale_divides_sigma_by_the_root_of_the_weight():
    snapshot = build_snapshot(create_example_state("cars", ModelOptions(weights="speed")))
    sigma, scale, weights = (
        snapshot.guess.sigma,
        snapshot.guess.noise_scale,
        snapshot.table.get_column("speed").values,
    )
    assert scale.compute_row_sigmas(slice(None)) == pytest.approx(sigma / np.sqrt(weights))
    assert scale.compute_weighted_residual_sigmas(slice(None)) == sigma
    assert scale.compute_sigmas_at_predictor_values({}, 2, np.array([4.0, 9.0])) == pytest.approx(
        [sigma / 2, sigma / 3]
    )
    sigmas = snapshot.ungrouped_density_model_slice.compute_noise_sigmas(scale, np.array([[5.0], [20.0]]))
    assert sigmas == pytest.approx(sigma / np.sqrt([5, 20]))
    assert scale.compute_sigmas_at_predictor_values({}, 1) == pytest.approx(
        sigma / stats.gmean(weights) ** 0.5
    )


def test_the_surface_follows_a_sigma_that_varies_with_x():
    surface = DensitySurface(
        np.array([0.0, 5.0, 10.0]), np.array([0.0, 2.0, 4.0]), np.array([1.0, 2.0, 3.0]), -3, 6
    )
    points, is_visible = surface.compute_constant_residual_segments(
        np.linspace(*surface.visible_scaled_residual_range, 15)
    )
    for x, y, density in (points[is_visible].reshape(-1, 3).T, surface.compute_density_curve(7.5, 3.0).T):
        assert density == pytest.approx(stats.norm.pdf(y, 0.4 * x, 1 + 0.2 * x))
    assert surface.peak_density == pytest.approx(stats.norm.pdf(0))

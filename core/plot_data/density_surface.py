"""The surface p(y | x, θ), meshed along x and the standardised residual u = (y − ŷ)/σ.

A mesh that follows the mean is equally smooth for any σ.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.plot_data.sigma_profile import compute_reference_sigma
from core.util.arrays import Mask, Matrix, Vector
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class DensitySurface:
    """Points are rows of (x, y, density). The mean and σ are linear between the knots."""

    knots: Vector
    means: Vector
    # σ at each knot.
    sigmas: Vector
    # The y range to which the surface is clipped.
    y_min: float
    y_max: float
    noise_distribution: NoiseFamily = NORMAL_DISTRIBUTION

    @cached_property
    def visible_scaled_residual_range(self) -> tuple[float, float]:
        """The range of u that lies within the y range at any knot, up to the tail cutoff."""
        cutoff, offsets = (
            self.noise_distribution.tail_cutoff,
            [self.y_min - self.means, self.y_max - self.means],
        )
        first, last = np.clip(offsets, -cutoff * self.sigmas, cutoff * self.sigmas) / self.sigmas
        return float(first.min()), float(last.max())

    @property
    def peak_density(self) -> float:
        return self.noise_distribution.compute_peak_density(float(self.sigmas.min()))

    def interpolate_sigma(self, x: float) -> float:
        return float(np.interp(x, self.knots, self.sigmas))

    def resample_x_range(self, low: float, high: float, segment_count: int) -> DensitySurface:
        """Return the part of the surface from x = `low` to `high`, in `segment_count` segments."""
        x = np.linspace(low, high, segment_count + 1)
        means, sigmas = (np.interp(x, self.knots, values) for values in (self.means, self.sigmas))
        return replace(self, knots=x, means=means, sigmas=sigmas)

    def compute_constant_residual_segments(self, u: Vector) -> tuple[Matrix, Mask]:
        """Return segments of constant `u`, indexed [piece, u, endpoint, xyz], and a mask of those in the
        y range.
        """
        start = self.means[:-1, np.newaxis] + self.sigmas[:-1, np.newaxis] * u
        sigma_steps = np.diff(self.sigmas)[:, np.newaxis]
        y_steps = np.diff(self.means)[:, np.newaxis] + sigma_steps * u
        min_step = 1e-12 * (self.y_max - self.y_min)
        safe_y_steps = np.where(np.abs(y_steps) < min_step, min_step, y_steps)
        crossings = np.stack(
            [(self.y_min - start) / safe_y_steps, (self.y_max - start) / safe_y_steps], axis=-1
        )
        fractions = np.clip(np.sort(crossings, axis=-1), 0, 1)
        points = np.empty((*fractions.shape, 3))
        points[..., 0] = self.knots[:-1, None, None] + fractions * np.diff(self.knots)[:, None, None]
        points[..., 1] = np.clip(start[..., None] + fractions * y_steps[..., None], self.y_min, self.y_max)
        sigmas = self.sigmas[:-1, None, None] + fractions * sigma_steps[..., None]
        points[..., 2] = self.noise_distribution.compute_density(u, 1.0)[:, np.newaxis] / sigmas
        return points, fractions[..., 1] > fractions[..., 0]

    def compute_density_curve(self, x: float, mean: float, point_count: int = 49) -> Matrix:
        """Return the density curve at `x`, centred on `mean`. It is empty if it lies outside the y range."""
        sigma, distribution = self.interpolate_sigma(x), self.noise_distribution
        cutoff = distribution.tail_cutoff
        first, last = (min(max(float(y - mean) / sigma, -cutoff), cutoff) for y in (self.y_min, self.y_max))
        unit_curve = _compute_unit_density_curve(
            distribution, first, last, point_count if first < last else 0
        )
        return unit_curve * (0.0, sigma, 1 / sigma) + (x, mean, 0.0)


@lru_cache(maxsize=16)
def _compute_unit_density_curve(
    distribution: NoiseFamily, first: float, last: float, point_count: int
) -> Matrix:
    """Return the points (0, u, p(u)) for σ = 1. The curves that the y range does not cut all share them."""
    u = distribution.build_scaled_residual_grid(first, last, point_count)
    return np.column_stack([np.zeros(len(u)), u, distribution.compute_density(u, 1.0)])


def compute_density_axis_max(
    snapshot: Snapshot, model_slice: ModelSlice | None = None, x: Vector | None = None
) -> float:
    """Return the top of the density axis. It is constant for σ from σ̂ to 2σ̂, so Fit seldom rescales it.

    Where σ varies, it suits the densities at `x` in `model_slice`: by default, all in the density view.
    """
    true_scale = (
        None if model_slice else snapshot.true_noise_scale_if_shown
    )  # Only that view draws its densities.
    model_slice = model_slice or snapshot.grouped_density_model_slice
    sigma = compute_reference_sigma(model_slice, snapshot.guess.noise_scale, x)
    distribution = snapshot.analysis.noise_distribution
    if snapshot.state.display.textbook_style:
        return 0.4 / sigma if distribution.is_gaussian else distribution.compute_peak_density(sigma)
    best_sigma = compute_reference_sigma(model_slice, snapshot.best_fit_evaluation.noise_scale, x)
    sigma = min(sigma, max(best_sigma, sigma / 2))
    if true_scale and true_scale.varying_column_names:
        sigma = min(sigma, max(compute_reference_sigma(model_slice, true_scale), sigma / 3))
    return 1.03 * distribution.compute_peak_density(sigma)

"""The heights of a loss surface within a viewport, sampled along rays from its minimum.

A square grid undersamples an ill-conditioned surface. Rays concentrated along its major axis keep it
smooth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.model.design import SIGMA
from core.plot_data.landscape.loss_surface import LossSurface
from core.util.arrays import Mask, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError

# The minimum distance of a dragged marker from the edges, as a fraction of the bounds.
MARGIN = 0.025
_HALF_WIDTH_IN_STANDARD_ERRORS = 4.5
# The fraction of the plotted area that lies below each contour.
_CONTOUR_AREA_FRACTIONS = (0.025, 0.08, 0.17, 0.29, 0.43, 0.59, 0.75, 0.9)
_UNIT_SQUARE_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class ParameterBounds:
    """The plotted rectangle of parameter points. Normalised coordinates run from 0 to 1 across it."""

    low: tuple[float, float]
    high: tuple[float, float]

    @cached_property
    def size(self) -> Vector:
        return np.subtract(self.high, self.low)

    def to_unit_square(self, points: Matrix) -> Matrix:
        return (points - self.low) / self.size

    def from_unit_square(self, normalized_points: Matrix) -> Matrix:
        return self.low + normalized_points * self.size


def compute_parameter_bounds(
    surface: LossSurface, points: Matrix, aspect: float | None = None
) -> ParameterBounds:
    """Return bounds that contain `points`, growing in discrete steps so that they rarely change.

    If `aspect`, the plot's width divided by its height, is given, two coefficient axes have equal scales.
    """
    axes, half_widths = (
        surface.coefficient_axis_indices,
        _HALF_WIDTH_IN_STANDARD_ERRORS * surface.standard_errors_along_axes,
    )
    if aspect and len(surface.mean_axis_indices) == 2:
        half_widths = max(half_widths[0] / aspect, half_widths[1]) * np.array([aspect, 1.0])
    half_widths = np.maximum(half_widths, [1e-12 * abs(float(value)) for value in surface.origin_coordinates])
    half_widths *= _round_up_zoom_factor(
        np.abs(points[:, axes] / half_widths[axes]).max() / (1 - 1.9 * MARGIN)
    )
    low, high = -half_widths, half_widths
    if SIGMA in surface.names:
        i = surface.names.index(SIGMA)
        sigma, log_half_width = (
            surface.minimum_point[i],
            min(max(_HALF_WIDTH_IN_STANDARD_ERRORS / math.sqrt(2 * surface.evaluated_row_count), 0.01), 0.7),
        )
        below, above = log_half_width, 1.3 * log_half_width
        for _ in range(40):
            low[i], high[i] = sigma * math.exp(-below), sigma * math.exp(above)
            margin = 0.9 * MARGIN * (high[i] - low[i])
            is_under = points[:, i].min() < low[i] + min(margin, 0.1 * low[i])
            is_over = points[:, i].max() > high[i] - margin
            if not (is_under or is_over):
                break
            below, above = below + min(below / 2, 4) * is_under, above + min(above / 2, 4) * is_over
        low[i] = max(low[i], 1e-9 * high[i])  # Prevents σ from rounding to 0.
    return ParameterBounds((float(low[0]), float(low[1])), (float(high[0]), float(high[1])))


def compute_contour_bounding_box_corner(surface: LossSurface, point: Vector) -> Vector:
    """Return the corner of the box around the elliptical contour through `point`.

    Contours are not ellipses if an axis is σ, and `point` itself is then returned.
    """
    if SIGMA in surface.names:
        return point
    errors = surface.standard_errors_along_axes
    correlation_factor = surface.standard_error_ellipse_matrix / errors[:, np.newaxis]
    return np.asarray(errors * math.hypot(*np.linalg.pinv(correlation_factor, 1e-3) @ (point / errors)))


@dataclass(frozen=True, eq=False)
class RadialHeightField:
    surface: LossSurface
    bounds: ParameterBounds
    # In normalised coordinates: the minimum within the bounds, and the vector from it to the edge along each
    # ray.
    origin: Vector
    rays: Matrix
    # The sampled fractions of each ray, and the heights there, indexed [ray, step].
    ray_fractions: Vector
    heights: Matrix
    contour_levels: tuple[float, ...]

    @property
    def min_height(self) -> float:
        return float(self.heights[0, 0])

    def compute_points_along_rays(self, fractions: Matrix) -> Matrix:
        """Return the normalised points at `fractions` of each ray, which are indexed [..., ray]."""
        return self.origin + fractions[..., np.newaxis] * self.rays

    def find_ray_fractions_at_level(self, level: float, max_fraction: float = 1.0) -> Vector:
        """Return the fraction of each ray at which the height first reaches `level`, extrapolated beyond
        1.
        """
        target = math.sqrt(max(level - self.min_height, 0.0))
        upper_indices = np.clip(
            (self._sqrt_excess_heights < target).sum(axis=1), 1, len(self.ray_fractions) - 1
        )
        low, high = (
            self._sqrt_excess_heights[np.arange(len(upper_indices)), i]
            for i in (upper_indices - 1, upper_indices)
        )
        fraction = np.divide(target - low, high - low, out=np.full(len(low), 1e3), where=high > low)
        return np.asarray(
            np.minimum(
                self.ray_fractions[upper_indices - 1]
                + fraction * np.diff(self.ray_fractions)[upper_indices - 1],
                max_fraction,
            )
        )

    def interpolate_heights_along_rays(self, fractions: Matrix) -> Matrix:
        """Return the interpolated heights at `fractions`, indexed [step, ray]."""
        sqrt_excess = np.sqrt(np.maximum(self.heights - self.min_height, 0))
        interpolated = [
            np.interp(fraction, self.ray_fractions, ray_values)
            for fraction, ray_values in zip(fractions.T, sqrt_excess, strict=True)
        ]
        return self.min_height + np.array(interpolated).T ** 2

    def estimate_heights_at_points(self, normalized_points: Matrix) -> Vector:
        """Return the heights at `normalized_points`, indexed [point, 2], interpolated along the nearest
        ray.
        """
        ray_lengths, directions = np.hypot(*self.rays.T), normalized_points - self.origin
        ray = (directions @ self.rays.T / np.maximum(ray_lengths, 1e-30)).argmax(axis=1)
        fractions = np.hypot(*directions.T) / np.maximum(ray_lengths[ray], 1e-30)
        return np.array(
            [np.interp(p, self.ray_fractions, self.heights[i]) for p, i in zip(fractions, ray, strict=True)]
        )

    def find_secondary_basin_cells(self, level: float) -> Matrix:
        """Return the cells below `level` that a higher cell separates from the origin, as quadrilaterals.

        Only Student-t noise produces any.
        """
        is_occluded = (self.heights < level) & (np.maximum.accumulate(self.heights, axis=1) > level)
        ray, step = np.nonzero(is_occluded)
        cell_edges = np.concatenate([[0], (self.ray_fractions[1:] + self.ray_fractions[:-1]) / 2, [1]])
        left, right = ((self.rays + np.roll(self.rays, side, axis=0))[ray] / 2 for side in (1, -1))
        near, far = cell_edges[step, np.newaxis], cell_edges[step + 1, np.newaxis]
        return self.origin + np.stack([near * left, far * left, far * right, near * right], axis=1)

    @cached_property
    def confidence_boundary_ray_fractions(self) -> Vector | None:
        """The fraction of each ray inside the 95 % confidence region, or None if the origin is not in it."""

        def is_in_confidence_region(fractions: Vector) -> Mask:
            return self.surface.compute_in_confidence_region_mask(
                self.bounds.from_unit_square(self.compute_points_along_rays(fractions))
            )

        if not is_in_confidence_region(np.zeros(len(self.rays))).all():
            return None
        return _find_boundary_by_bisection(is_in_confidence_region, len(self.rays))

    @cached_property
    def _sqrt_excess_heights(self) -> Matrix:
        """The square root of the running maximum above `min_height`. It is linear for a quadratic surface."""
        return np.sqrt(np.maximum.accumulate(self.heights, axis=1) - self.min_height)


def compute_height_field(
    surface: LossSurface, bounds: ParameterBounds, progress: Progress = ignore_progress
) -> RadialHeightField:
    def compute_heights(normalized_points: Matrix) -> Matrix:
        with np.errstate(over="ignore"):
            heights = surface.compute_nll_or_rss(bounds.from_unit_square(normalized_points), progress)
        if not np.isfinite(heights).all():
            raise InputError("These heights are too large for a 64-bit float. Rescale the columns.")
        return heights

    ticks = np.linspace(0, 1, 21)
    grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    grid_heights = compute_heights(grid)
    origin = np.clip(bounds.to_unit_square(surface.minimum_point), 0, 1)
    if (
        not surface.analysis.result.has_quadratic_nll
        or grid_heights.min() < compute_heights(origin)
        or origin.min() == 0
        or origin.max() == 1
    ):
        local_minima = np.array(
            [_refine_minimum(compute_heights, start) for start in (origin, grid[grid_heights.argmin()])]
        )
        origin = local_minima[compute_heights(local_minima).argmin()]
    rays = _build_rays_to_edges(
        origin,
        surface.standard_error_ellipse_matrix / bounds.size[:, np.newaxis],
        48 if surface.evaluated_row_count > 2_000 and not surface.analysis.result.has_quadratic_nll else 72,
    )
    ray_fractions = np.linspace(0, 1, 49 if surface.analysis.result.has_quadratic_nll else 25) ** 1.5
    ray_heights = compute_heights(origin + ray_fractions[:, np.newaxis] * rays[:, np.newaxis])
    return RadialHeightField(
        surface,
        bounds,
        origin,
        rays,
        ray_fractions,
        ray_heights,
        _choose_contour_levels(grid_heights, float(ray_heights[0, 0])),
    )


def _refine_minimum(compute_heights: Callable[[Matrix], Matrix], start: Vector) -> Vector:
    """Return a local minimum near `start`, found by successively finer grid searches."""
    offsets = np.stack(np.meshgrid(*[[0, -1, -0.5, 0.5, 1]] * 2), axis=-1).reshape(-1, 2)
    for size in 0.1 * 0.6 ** np.arange(12):
        candidates = np.clip(start + size * offsets, 0, 1)
        start = candidates[compute_heights(candidates).argmin()]
    return start


def _build_rays_to_edges(origin: Vector, ellipse: Matrix, count: int) -> Matrix:
    """Return rays from `origin` to the edges: `count` around `ellipse`, `count` uniform, and one per
    corner.
    """
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = np.vstack([unit_circle @ ellipse.T, unit_circle, _UNIT_SQUARE_CORNERS - origin])
    angles = np.unique(np.arctan2(directions[:, 1], directions[:, 0]))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    edge_distances = np.where(directions > 0, 1 - origin, origin)
    ray_lengths = np.divide(
        edge_distances,
        np.abs(directions),
        out=np.full(directions.shape, 2.0),
        where=np.abs(directions) > 1e-15,
    )
    return np.asarray(directions * ray_lengths.min(axis=1, keepdims=True))


def _choose_contour_levels(grid_heights: Vector, min_height: float) -> tuple[float, ...]:
    """Return rounded heights that divide the plotted area according to `_CONTOUR_AREA_FRACTIONS`."""
    levels = [min_height]
    for height in np.quantile(grid_heights, _CONTOUR_AREA_FRACTIONS).tolist():
        if (gap := height - levels[-1]) > max(1e-11 * abs(height), 1e-300):
            levels.append(round(height, -math.floor(math.log10(gap / 1.5))))
    return tuple(levels[1:])


def _find_boundary_by_bisection(is_inside: Callable[[Vector], Mask], count: int) -> Vector:
    fractions = np.zeros(count)
    for size in 0.5 ** np.arange(1, 23):
        fractions += size * is_inside(fractions + size)
    return np.where(is_inside(np.ones(count)), 1.0, fractions)


def _round_up_zoom_factor(min_zoom: float) -> float:
    return float(1.5 ** math.ceil(math.log(max(min_zoom, 1.0), 1.5)))

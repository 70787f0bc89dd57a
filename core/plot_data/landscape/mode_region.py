"""The range of parameters in which the likelihood is a visible fraction of its maximum.

It narrows as 1/√N and follows the fixed parameters, so it is found by a search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.model.design import SIGMA
from core.plot_data.landscape.height_field import ParameterBounds, compute_parameter_bounds
from core.plot_data.landscape.loss_surface import LossSurface
from core.plot_data.landscape.nll_slice import NllSlice
from core.util.arrays import Matrix, Progress, Vector, ignore_progress

# At this excess NLL the likelihood is 0.4 % of its maximum.
_VISIBLE_EXCESS_NLL = 5.5
_GRID_SIZE, _MAX_ITERATIONS = 21, 40
# In standard errors. A likelihood that is still high at this distance is flat.
_MAX_EXTENT = 1e7
_PADDING = 0.16


@dataclass(frozen=True)
class SliceMode:
    low: float
    high: float
    value: float
    excess_nll: float


def compute_mode_bounds(
    surface: LossSurface, aspect: float | None = None, progress: Progress = ignore_progress
) -> ParameterBounds:
    """Return bounds around the mode of `surface`. See `compute_parameter_bounds` for `aspect`."""
    to_points = partial(_to_surface_points, surface, surface.standard_error_ellipse_matrix)
    region = None
    if surface.subspace.rank == len(surface.coefficient_axis_indices):
        region = _search_mode_region(lambda u: surface.compute_nll(to_points(u), progress), 2)
    if region is None:
        return compute_parameter_bounds(surface, surface.minimum_point[np.newaxis], aspect)
    points = to_points(region)
    low, high = points.min(axis=0), points.max(axis=0)
    center, half_widths = (low + high) / 2, (0.5 + _PADDING) * (high - low)
    if aspect and len(surface.mean_axis_indices) == 2:
        half_widths = max(half_widths[0] / aspect, half_widths[1]) * np.array([aspect, 1.0])
    half_widths = np.maximum(half_widths, [1e-12 * abs(float(value)) for value in surface.origin_coordinates])
    low = np.maximum(center - half_widths, np.where(np.array(surface.names) == SIGMA, low / 2, -np.inf))
    high = center + half_widths
    return ParameterBounds((float(low[0]), float(low[1])), (float(high[0]), float(high[1])))


def find_slice_mode(nll_slice: NllSlice, progress: Progress = ignore_progress) -> SliceMode:
    surface, axis = nll_slice.surface, int(nll_slice.name == SIGMA)
    center, error = float(surface.origin_coordinates[axis]), surface.standard_errors_along_axes[axis]

    def to_values(u: Matrix) -> Vector:
        return center + _to_surface_points(surface, error * np.eye(2), np.hstack([u, u]))[:, axis]

    region = _search_mode_region(lambda u: nll_slice.compute_excess_nll(to_values(u), progress), 1)
    values = to_values(np.array([[-4.0], [4.0]]) if region is None else region)
    low, high = float(values.min()), float(values.max())
    padding = max(_PADDING * (high - low), 1e-12 * abs(high))
    bounds = max(low - padding, low / 2) if axis else low - padding, high + padding
    for _ in range(3):
        values = np.linspace(low, high, _GRID_SIZE)
        excess_nlls = nll_slice.compute_excess_nll(values, progress)
        i = int(excess_nlls.argmin())
        low, high = values[max(i - 1, 0)], values[min(i + 1, _GRID_SIZE - 1)]
    return SliceMode(*bounds, float(values[i]), float(excess_nlls[i]))


def _to_surface_points(surface: LossSurface, factor: Matrix, u: Matrix) -> Matrix:
    """Return the points at the offsets `u`·`factor`ᵀ from the minimum, taken along log σ for σ."""
    points = u @ factor.T
    if SIGMA in surface.names:
        i = surface.names.index(SIGMA)
        sigma = surface.minimum_point[i]
        points[:, i] = sigma * np.exp(np.clip(points[:, i] / sigma, -50, 50))
    return points


def _search_mode_region(compute_nll: Callable[[Matrix], Vector], dimension: int) -> Matrix | None:
    """Return grid points that fill the region around the minimum, or None if it is unbounded.

    The grid starts around 0, grows where the region reaches its edge, and then shrinks to the region.
    """
    indices = np.indices((_GRID_SIZE,) * dimension).reshape(dimension, -1).T
    low, high = np.full(dimension, -4.5), np.full(dimension, 4.5)
    for _ in range(_MAX_ITERATIONS):
        size = high - low
        if size.max() > _MAX_EXTENT:
            break
        spacing = size / (_GRID_SIZE - 1)
        with np.errstate(over="ignore"):
            nlls = compute_nll(low + indices * spacing)
        inside = indices[nlls <= nlls.min() + _VISIBLE_EXCESS_NLL]
        first, last = inside.min(axis=0), inside.max(axis=0)
        if first.min() == 0 or last.max() == _GRID_SIZE - 1:
            low, high = low - 2 * size * (first == 0), high + 2 * size * (last == _GRID_SIZE - 1)
        elif (last - first).min() >= _GRID_SIZE // 2:
            return np.asarray(low + inside * spacing)
        else:
            low, high = low + (first - 2) * spacing, low + (last + 2) * spacing
    return None

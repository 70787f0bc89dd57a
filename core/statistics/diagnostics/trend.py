"""A local linear smoother for scatter plots."""

import numpy as np

from core.util.arrays import Index, Matrix, Vector

_BIN_COUNT, _GRID_POINT_COUNT = 200, 61
# Up to this many, comparing with every edge is several times quicker than a binary search.
_MAX_LINEAR_SEARCH_EDGES = 8
_SPAN = 0.6
_QUANTILE_SAMPLE_SIZE = 20_000


def assign_quantile_groups(x: Vector, group_count: int) -> Index:
    """Return each value's index among `group_count` groups of about equal size. Ties share a group."""
    sample = x
    if len(x) > _QUANTILE_SAMPLE_SIZE:
        sample = x[np.random.default_rng(0).integers(len(x), size=_QUANTILE_SAMPLE_SIZE)]
    if len(edges := np.unique(sample)) > group_count:
        edges = np.unique(np.quantile(sample, np.arange(1, group_count) / group_count, method="inverted_cdf"))
    if len(edges) <= _MAX_LINEAR_SEARCH_EDGES:
        return np.asarray((x > edges[:, np.newaxis]).sum(axis=0, dtype=np.int8), dtype=np.intp)
    return np.searchsorted(edges, x)


def compute_group_sizes_and_means(groups: Index, *values: Vector) -> tuple[Vector, ...]:
    """Return the size of each non-empty group, followed by the group means of each of `values`."""
    sizes = np.bincount(groups).astype(float)
    return sizes[sizes > 0], *(np.bincount(groups, vector)[sizes > 0] / sizes[sizes > 0] for vector in values)


def compute_smoothed_trend_line(x: Vector, y: Vector, by_level: bool = False) -> Matrix:
    """Return (x, y) points of a local linear fit, or each level's mean if `by_level`.

    Ignore non-finite rows.
    """
    is_defined = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_defined], y[is_defined]
    if len(x) < 6 or not (width := np.ptp(x)):
        return np.empty((0, 2))
    low = x.min()
    groups = x.astype(np.intp) if by_level else assign_quantile_groups(x, _BIN_COUNT)
    sizes, positions, means = compute_group_sizes_and_means(groups, (x - low) / width, y)
    if len(positions) > 5 and not by_level:
        positions, means = _fit_local_linear(sizes, positions, means)
    return np.column_stack([low + width * positions, means])


def _fit_local_linear(sizes: Vector, positions: Vector, means: Vector) -> tuple[Vector, Vector]:
    grid = np.interp(
        np.linspace(0, len(positions) - 1, _GRID_POINT_COUNT), np.arange(len(positions)), positions
    )
    # Keeps sparse regions smooth.
    grid = np.union1d(grid, np.linspace(positions[0], positions[-1], _GRID_POINT_COUNT))
    offsets = positions - grid[:, np.newaxis]
    bandwidth = 1.001 * np.sort(np.abs(offsets))[:, [max(4, int(_SPAN * len(positions)))]]
    offsets = np.clip(offsets / (bandwidth + np.finfo(float).tiny), -1, 1)  # Ties can make it 0.
    weights = sizes * (1 - np.abs(offsets) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    mean_offset = (weights * offsets).sum(axis=1)
    offsets -= mean_offset[:, np.newaxis]
    slopes = (weights * offsets) @ means / ((weights * offsets**2).sum(axis=1) + 1e-12)
    return grid, weights @ means - slopes * mean_offset

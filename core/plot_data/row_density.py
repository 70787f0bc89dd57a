"""All rows of a scatter plot at screen resolution: an image of their density, and the isolated ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.plot_data.binning import BinGrid, RowPoints, count_rows_per_bin, find_rows_in_grid
from core.util.arrays import Index, Mask, Progress, build_step_progress_callback, ignore_progress

# Up to this many rows in view, each is a point. It also limits the isolated points beside an image.
MAX_POINT_COUNT = 4_000
# In logical pixels. Each row covers a Gaussian spot, so a cluster within one pixel grows with its count.
_SPOT_SIGMA, _SPOT_RADIUS = 0.85, 4
# A row is isolated if a square of this side, in logical pixels, holds at most this many rows.
_NEIGHBORHOOD_SIDE, _MAX_NEIGHBORHOOD_COUNT = 11, 3
# The opacity of one row falls with the peak density, which leaves more of the scale for the rest.
_PEAK_DENSITIES, _SINGLE_ROW_OPACITIES = (5, 200), (0.55, 0.33)
_MAX_OPACITY = 0.92
_LEVEL_COUNT = 512


@dataclass(frozen=True, eq=False)
class RowDensity:
    grid: BinGrid
    # The numbers of rows inside and outside `grid`. A row with a non-finite coordinate is in neither.
    visible_count: int
    outside_count: int
    # The rows that are drawn as points, and so are not in `rgba`, and their coordinates.
    point_rows: Index
    points: RowPoints
    # Indexed [y bin, x bin, channel], and not premultiplied. None if every visible row is in `points`.
    rgba: NDArray[np.uint8] | None
    # One row in each bin, or −1 if it is empty. Indexed [y bin, x bin].
    representative_rows: NDArray[np.int32]


def render_density_image_and_isolated_points(
    points: RowPoints,
    grid: BinGrid,
    group_colors: Sequence[tuple[int, int, int]],
    pixel_ratio: float = 1.0,
    min_opacity: float = 0.0,
    progress: Progress = ignore_progress,
) -> RowDensity:
    """Return `points` as an image on `grid`, which has `pixel_ratio` bins per logical pixel.

    A pixel's opacity shows its density, and is at least `min_opacity` at a row. Its colour is the mean of
    its rows' `group_colors`.
    """
    binned = count_rows_per_bin(points, grid, build_step_progress_callback(progress, 0, 2))
    totals = binned.counts.sum(axis=0, dtype=np.int32)
    visible_count, rgba = int(totals.sum()), None
    if visible_count <= MAX_POINT_COUNT:
        point_rows = find_rows_in_grid(points, grid, build_step_progress_callback(progress, 1, 2))
    else:
        isolated_bins = _find_isolated_bins(totals, pixel_ratio)
        point_rows = binned.representative_rows[isolated_bins].astype(np.intp)
        binned.counts[:, *isolated_bins] = totals[isolated_bins] = 0
        progress(0.6)
        density = _blur_counts_with_gaussian_kernel(totals, pixel_ratio)
        rgba = np.empty((*totals.shape, 4), dtype=np.uint8)
        rgba.view("<u4")[...] = int.from_bytes(bytes(group_colors[0]), "little")
        rgba[..., 3] = _map_density_to_alpha(density, min_opacity)
        for channel, values in enumerate(np.float32(group_colors).T if points.group_count > 1 else ()):
            progress(0.7 + 0.1 * channel)
            channel_sums = _blur_counts_with_gaussian_kernel(
                np.einsum("g,gyx->yx", values, binned.counts), pixel_ratio
            )
            rgba[..., channel] = np.rint(channel_sums / np.maximum(density, 1e-20))
    outside_count = points.finite_count - visible_count if visible_count < len(points.x) else 0
    return RowDensity(
        grid,
        visible_count,
        outside_count,
        point_rows,
        points.select_rows(point_rows),
        rgba,
        binned.representative_rows,
    )


def _find_isolated_bins(counts: NDArray[np.int32], pixel_ratio: float) -> tuple[Index, Index]:
    """Return the y and x indices of the bins with one row and few neighbours, the most isolated first."""
    from scipy.ndimage import uniform_filter  # Keeps scipy.ndimage out of start-up.

    side = 2 * round(_NEIGHBORHOOD_SIDE // 2 * pixel_ratio) + 1
    # Clipped, because the filter's running sum would lose a small count after a large one.
    clipped_counts = np.minimum(counts, _MAX_NEIGHBORHOOD_COUNT + 1).astype(np.float32)
    y_bins, x_bins = np.nonzero(counts == 1)
    neighborhood_counts = np.rint(
        side**2 * uniform_filter(clipped_counts, side, mode="constant")[y_bins, x_bins]
    )
    is_isolated: Mask = neighborhood_counts <= _MAX_NEIGHBORHOOD_COUNT
    order = np.argsort(neighborhood_counts[is_isolated], kind="stable")[:MAX_POINT_COUNT]
    return y_bins[is_isolated][order], x_bins[is_isolated][order]


def _blur_counts_with_gaussian_kernel(counts: NDArray[np.number], pixel_ratio: float) -> NDArray[np.float32]:
    """Return the sum of a Gaussian spot of height 1 for each row in `counts`."""
    from scipy.ndimage import correlate1d

    radius = max(1, round(_SPOT_RADIUS * pixel_ratio))
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (_SPOT_SIGMA * pixel_ratio)) ** 2)
    density = counts.astype(np.float32)
    for axis in (0, 1):
        correlate1d(density, kernel, axis, output=density, mode="constant")
    return density


def _map_density_to_alpha(density: NDArray[np.float32], min_opacity: float) -> NDArray[np.uint8]:
    """Return an alpha that increases with `density`, and is proportional to it below one row.

    Above one row, the scale is the mean of a logarithmic one, which resolves a small dense core, and
    histogram equalisation, which resolves the densities that cover the largest area.
    """
    log_peak = np.log(max(float(density.max()), _PEAK_DENSITIES[0]))
    single_row_opacity = max(min_opacity, np.interp(log_peak, np.log(_PEAK_DENSITIES), _SINGLE_ROW_OPACITIES))
    alpha = (np.minimum(density, 1) * np.float32(255 * single_row_opacity) + 0.5).astype(np.uint8)
    is_overlap = density > 1
    levels = (np.log(density[is_overlap]) * ((_LEVEL_COUNT - 1) / log_peak)).astype(np.intp)
    pixel_counts = np.bincount(levels, minlength=_LEVEL_COUNT)
    quantiles = (np.cumsum(pixel_counts) - pixel_counts) / max(len(levels), 1)
    scale = (quantiles + np.linspace(0, 1, _LEVEL_COUNT)) / 2
    alpha[is_overlap] = np.rint(255 * (single_row_opacity + (_MAX_OPACITY - single_row_opacity) * scale))[
        levels
    ]
    return alpha

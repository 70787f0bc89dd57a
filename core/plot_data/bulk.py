"""The bulk of a scatter plot: its points without the few far ones that set the range of its axes."""

import numpy as np

from core.util.arrays import Matrix

_MIN_POINT_COUNT = 8
# The fraction of the points in each tail that may be outliers. A sample adds the table's extreme rows.
_TAIL_FRACTION, _SAMPLE_TAIL_FRACTION = 0.05, 0.1
# The bulk is compressed if it spans less than this fraction of an axis.
_MAX_COMPRESSED_SPAN = 0.25


def find_inlier_bounds_if_outliers_dominate(
    fractions: Matrix, is_sample: bool = False
) -> dict[int, tuple[float, float]]:
    """Return the bulk's (minimum, maximum) by index of each axis on which outliers compress it.

    `fractions` is [point, axis], from 0 to 1 along each axis. An outlier lies further from the central
    90 % of the points (80 % if `is_sample`) than that interval is wide.
    """
    if len(fractions) < _MIN_POINT_COUNT:
        return {}
    tail_count = max(1, int((_SAMPLE_TAIL_FRACTION if is_sample else _TAIL_FRACTION) * len(fractions)))
    lows, highs = np.sort(fractions, axis=0)[[tail_count, -1 - tail_count]]
    bounds = {}
    for index, (values, low, high) in enumerate(zip(fractions.T, lows, highs, strict=True)):
        bulk = values[(values >= low - (high - low)) & (values <= high + (high - low))]
        if high > low and len(bulk) < len(values) and np.ptp(bulk) < _MAX_COMPRESSED_SPAN:
            bounds[index] = float(bulk.min()), float(bulk.max())
    return bounds

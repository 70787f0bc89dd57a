"""The rows of the plot in row order or in time: all its points, and those that its curves join."""

from weakref import WeakKeyDictionary

import numpy as np

from core.data.table import Column
from core.model.design import Design
from core.plot_data.binning import RowPoints
from core.plot_data.row_sources import RowSource
from core.util.arrays import Index, Progress, Vector
from core.workspace.analysis import MAX_PLOTTED_POINTS
from core.workspace.snapshot import Snapshot

_is_sorted_cache: WeakKeyDictionary[Column, bool] = WeakKeyDictionary()


def get_times_or_row_numbers(design: Design, time_column: Column | None, rows: Index) -> Vector:
    """Return the value of `time_column` for the design's `rows`, or their numbers in the table."""
    table_rows = design.to_table_row_indices(rows)
    return time_column.values[table_rows] if time_column else table_rows + 1.0


def create_response_by_time_point_source(snapshot: Snapshot, time_column: Column | None) -> RowSource:
    design = snapshot.least_squares.design

    def compute_points(_: Progress) -> RowPoints:
        times = get_times_or_row_numbers(design, time_column, np.arange(design.row_count))
        return RowPoints(times, design.response.values)

    return RowSource(
        (snapshot.analysis.cache_token, "series", time_column and time_column.name), compute_points
    )


def subsample_rows_spanning_time_range(
    design: Design, time_column: Column | None, low: float, high: float
) -> Index | None:
    """Return up to `MAX_PLOTTED_POINTS` evenly spaced design rows that span the times `low` to `high`.

    Return None if `time_column` is not sorted, since finding them would then read every row.
    """
    if time_column is None:
        bounds = np.clip([np.ceil(low) - 1, np.floor(high)], 0, 2**62).astype(np.intp)
    elif _is_sorted(time_column):
        bounds = np.array(
            [time_column.values.searchsorted(low), time_column.values.searchsorted(high, "right")]
        )
    else:
        return None
    start, stop = bounds if design.table_rows is None else design.table_rows.searchsorted(bounds)
    # One more row at each end continues the curve to the edge of the plot.
    first, last = np.clip([start - 1, stop], 0, design.row_count - 1)
    return np.linspace(first, last, min(last - first + 1, MAX_PLOTTED_POINTS)).round().astype(np.intp)


def _is_sorted(column: Column) -> bool:
    if column not in _is_sorted_cache:
        _is_sorted_cache[column] = bool((column.values[1:] >= column.values[:-1]).all())
    return _is_sorted_cache[column]

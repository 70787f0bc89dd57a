"""Two-dimensional binning of rows on a regular grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.util.arrays import Index, Mask, Matrix, Progress, Vector, ignore_progress

# The temporary arrays of a block of this size stay in the CPU cache.
_BLOCK_ROWS = 65_536
# Shrinks the scale, so that a value equal to `high` falls in the last bin.
_UPPER_EDGE_FACTOR = 1 - 1e-13


@dataclass(frozen=True, eq=False)
class RowPoints:
    """One point per row. A point with a non-finite coordinate is in no bin."""

    x: Vector
    y: Vector
    # The group of each row, from 0 to `group_count` − 1. None puts every row in group 0.
    group_codes: NDArray[np.integer] | None = None
    group_count: int = 1

    @cached_property
    def finite_count(self) -> int:
        return int(np.count_nonzero(np.isfinite(self.x) & np.isfinite(self.y)))

    def compute_bounds(self) -> Matrix:
        """Return [[x_min, y_min], [x_max, y_max]]. Every coordinate must be finite."""
        return np.array([[self.x.min(), self.y.min()], [self.x.max(), self.y.max()]])

    def select_rows(self, rows: Index | Mask | slice) -> RowPoints:
        codes = None if self.group_codes is None else self.group_codes[rows]
        return RowPoints(self.x[rows], self.y[rows], codes, self.group_count)


@dataclass(frozen=True)
class BinAxis:
    """`bin_count` bins from `low` to `high` inclusive, of equal width or, if `is_log`, of equal ratio."""

    low: float
    high: float
    bin_count: int
    is_log: bool = False

    def compute_bin_indices(self, values: Vector) -> Vector:
        """Return the bin of each value as a float: −1 below `low`, `bin_count` above `high`, or NaN."""
        low, high = np.log([self.low, self.high]) if self.is_log else (self.low, self.high)
        with np.errstate(all="ignore"):
            positions = (np.log(values) if self.is_log else values) - low
            positions *= _UPPER_EDGE_FACTOR * self.bin_count / (high - low)
        return np.floor(positions.clip(-1.0, float(self.bin_count), out=positions), out=positions)

    def compute_edge_value(self, edge_index: int) -> float:
        """Return the lower edge of bin `edge_index`, or `high` if that is `bin_count`."""
        fraction = edge_index / self.bin_count
        if self.is_log:
            return math.exp(math.log(self.low) + fraction * (math.log(self.high) - math.log(self.low)))
        return self.low + fraction * (self.high - self.low)


@dataclass(frozen=True)
class BinGrid:
    x: BinAxis
    y: BinAxis

    @property
    def padded_shape(self) -> tuple[int, int]:
        """The shape with one more row and column, which receive the points outside the grid."""
        return self.y.bin_count + 1, self.x.bin_count + 1

    def compute_flat_indices(self, points: RowPoints) -> Index:
        """Return an index into a flattened array of `padded_shape` for each of `points`."""
        indices = self.y.compute_bin_indices(points.y)
        indices *= self.padded_shape[1]
        indices += self.x.compute_bin_indices(points.x)
        # Column −1 is the previous row's padding. Row −1 and NaN become −1, the last padding cell.
        return np.fmax(indices, -1.0, out=indices).astype(np.intp)


@dataclass(frozen=True, eq=False)
class BinnedRows:
    # Indexed [group, y bin, x bin].
    counts: NDArray[np.int32]
    # One row in each bin, or −1 if it is empty. Indexed [y bin, x bin].
    representative_rows: NDArray[np.int32]


def count_rows_per_bin(points: RowPoints, grid: BinGrid, progress: Progress = ignore_progress) -> BinnedRows:
    """Count `points` in each bin of `grid`, in one pass and with no temporary array of their length."""
    cell_count = math.prod(grid.padded_shape)
    counts = np.zeros(points.group_count * cell_count, dtype=np.int32)
    representative_rows = np.full(cell_count, -1, dtype=np.int32)
    for rows in _list_block_slices(len(points.x)):
        progress(rows.start / len(points.x))
        block = points.select_rows(rows)
        indices = grid.compute_flat_indices(block)
        representative_rows[indices] = np.arange(rows.start, rows.stop, dtype=np.int32)
        if block.group_codes is not None:
            indices += cell_count * block.group_codes.astype(np.intp)
        # np.bincount would allocate and add a whole grid for each block.
        np.add.at(counts, indices, np.int32(1))
    return BinnedRows(
        counts.reshape(-1, *grid.padded_shape)[:, :-1, :-1],
        representative_rows.reshape(grid.padded_shape)[:-1, :-1],
    )


def find_rows_in_grid(points: RowPoints, grid: BinGrid, progress: Progress = ignore_progress) -> Index:
    """Return the indices of the `points` that `count_rows_per_bin` counts."""
    is_inside = np.zeros(grid.padded_shape, dtype=bool)
    is_inside[:-1, :-1] = True
    row_blocks = [np.empty(0, dtype=np.intp)]
    for rows in _list_block_slices(len(points.x)):
        progress(rows.start / len(points.x))
        indices = grid.compute_flat_indices(points.select_rows(rows))
        row_blocks.append(rows.start + np.flatnonzero(is_inside.ravel()[indices]))
    return np.concatenate(row_blocks)


def _list_block_slices(row_count: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK_ROWS, row_count)) for start in range(0, row_count, _BLOCK_ROWS)]

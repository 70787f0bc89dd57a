"""Lazy coordinates of all rows of a plot."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from core.model.design import Design
from core.plot_data.binning import RowPoints
from core.plot_data.point_coloring import PointColoring
from core.util.arrays import Matrix, Progress
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class RowSource:
    # Sources with equal keys have equal points. A key must not keep a table alive.
    key: Hashable
    # Returns one point per row of the design. It is called on a worker thread.
    compute_points: Callable[[Progress], RowPoints]


def create_adjusted_response_point_source(
    snapshot: Snapshot, model_slice: ModelSlice, is_jittered: bool
) -> RowSource:
    """Return the response, adjusted by the guess, against the first axis predictor of `model_slice`.

    The key depends on the guess only if another predictor is held at a fixed value.
    """
    design, column = model_slice.design, model_slice.axis_predictors[0]
    fixed_values, gamma = model_slice.fixed_predictor_values, snapshot.guess.conditioned_coefficients

    def compute_point_coordinates_for_rows(rows: slice) -> Matrix:
        block = replace(model_slice, rows=np.arange(rows.start, rows.stop))
        return np.column_stack(
            [
                block.compute_dodged_predictor_positions(is_jittered),
                block.compute_response_adjusted_to_slice(gamma),
            ]
        )

    def compute_points(progress: Progress) -> RowPoints:
        if fixed_values or model_slice.has_category_axis:
            return RowPoints(
                *compute_in_row_blocks(design, compute_point_coordinates_for_rows, progress, 2).T
            )
        return RowPoints(column.values, design.response.values)

    adjustment = (tuple(fixed_values.items()), gamma.tobytes()) if fixed_values else None
    key = snapshot.analysis.cache_token, column.name, model_slice.group_by, is_jittered, adjustment
    return RowSource(key, compute_points)


def with_color_codes(source: RowSource, design: Design, coloring: PointColoring) -> RowSource:
    """Return `source` with each row's code under `coloring` as its group."""

    def compute_colored_points(progress: Progress) -> RowPoints:
        points, codes = source.compute_points(progress), np.empty(design.row_count, dtype=np.uint8)
        for rows in design.iter_row_block_slices():
            progress(1.0)  # Allows cancellation.
            codes[rows] = coloring.compute_color_index_per_row(
                rows if design.table_rows is None else design.table_rows[rows]
            )
        return replace(points, group_codes=codes, group_count=coloring.color_count_including_remainder)

    return RowSource((source.key, coloring.column.name, coloring.values), compute_colored_points)


def compute_in_row_blocks(
    design: Design, compute_block: Callable[[slice], Matrix], progress: Progress, column_count: int
) -> Matrix:
    """Return the results of `compute_block` for all rows, which have `column_count` columns."""
    values = np.empty((design.row_count, column_count), order="F")
    for rows in design.iter_row_block_slices():
        progress(rows.start / design.row_count)
        values[rows] = compute_block(rows)
    return values

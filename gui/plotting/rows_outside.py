"""The rows of a plot relative to its limits: bounds that enclose some, and marks for those outside."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF

from core.plot_data.bulk import find_inlier_bounds_if_outliers_dominate
from core.util.arrays import Matrix
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot
from gui.plotting.axis_limits import Bounds
from gui.plotting.navigation_controls import BUTTON_HEIGHT
from gui.plotting.plot import HIDDEN_COORDINATE, Plot, Plot3D
from gui.rendering.axis import typeset_tick_label
from gui.rendering.limit_clipping import compute_inside_rect_mask
from gui.rendering.marks import Area, Label, Mark
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D
from gui.style import theme

# The margin around the enclosed points, as a fraction of their range.
_MARGIN = 0.06
# The range around points that share one value, as a fraction of the axis.
_SINGLE_VALUE_SPAN = 0.1
_MAX_SELECTED_ROW_COUNT = 100_000
# Edge markers show a few rows. More of them than both limits would only outline the plot.
_MAX_MARKED_ROW_COUNT, _MAX_MARKED_ROW_FRACTION = 20, 0.1
_MARKER_LENGTH, _MARKER_HALF_WIDTH, _MARKER_SPACING = 7, 4, 10


def find_selection_bounds(
    snapshot: Snapshot, plot: Plot[Any], full_viewport: Viewport2D | Viewport3D
) -> dict[str, Bounds]:
    """Return bounds that enclose the selected rows, or {} if the plot has none of them."""
    design, is_selected = (
        snapshot.least_squares.design,
        snapshot.state.display.selection.to_mask(snapshot.table.row_count),
    )
    if not is_selected.any() or not len(
        all_fractions := _compute_points_as_axis_fractions(snapshot, plot, full_viewport)
    ):
        return {}
    fractions = all_fractions[is_selected[plot.get_plotted_table_rows(snapshot)]]
    rows = design.to_design_row_indices(np.flatnonzero(is_selected))
    if len(rows) > len(fractions):  # Only a sample is plotted.
        selected = snapshot.with_plotted_rows(rows[:: len(rows) // _MAX_SELECTED_ROW_COUNT + 1])
        more_fractions = _compute_points_as_axis_fractions(selected, plot, full_viewport)
        fractions = np.vstack([fractions, more_fractions[is_selected[plot.get_plotted_table_rows(selected)]]])
    if not len(fractions):
        return {}
    # The rows of a histogram have no position on its vertical axis.
    ranges = {
        index: (values.min(), values.max())
        for index, values in enumerate(fractions.T)
        if np.ptp(all_fractions[:, index])
    }
    return _to_padded_bounds(ranges, plot, full_viewport)


def find_bounds_excluding_far_rows(
    snapshot: Snapshot, plot: Plot[Any], full_viewport: Viewport2D | Viewport3D
) -> dict[str, Bounds]:
    """Return bounds that leave out the far rows, or {} unless such rows compress the others."""
    fractions = _compute_points_as_axis_fractions(snapshot, plot, full_viewport)
    if not len(fractions) or not np.ptp(fractions[:, 1]):
        return {}
    is_sample = len(snapshot.analysis.points.rows) < snapshot.least_squares.n
    return _to_padded_bounds(
        find_inlier_bounds_if_outliers_dominate(fractions, is_sample), plot, full_viewport
    )


def build_outside_row_marks(
    snapshot: Snapshot, plot: Plot[Any], viewport: Viewport2D | Viewport3D, free_width: float
) -> Iterator[Mark]:
    """Yield markers at the plot's edge for the rows outside it, and their count if it fits `free_width`."""
    if not len(plot.get_plotted_design_rows(snapshot)):
        return
    if isinstance(viewport, Viewport2D):
        positions = plot.compute_point_pixel_positions(snapshot, viewport)
        outside = positions[~compute_inside_rect_mask(positions, viewport.plot_rect)]
        if len(outside) <= max(_MAX_MARKED_ROW_COUNT, _MAX_MARKED_ROW_FRACTION * len(positions)):
            yield from _build_edge_markers(outside, viewport.plot_rect)
    else:
        positions = plot.compute_point_pixels_hiding_clipped(snapshot, viewport)
        outside = positions[positions[:, 0] == HIDDEN_COORDINATE]
    # The count in a sample would be wrong. `RowBinner` counts all rows.
    if len(snapshot.analysis.points.rows) == snapshot.least_squares.n:
        yield from build_outside_count_label(len(outside), viewport, free_width)


def build_outside_count_label(count: int, viewport: Viewport2D | Viewport3D, free_width: float) -> list[Mark]:
    """Return a label for `count` rows outside the plot, unless there are none or it exceeds `free_width`."""
    for count_text in (format_count_with_noun(count, "row"), f"{count:,}") if count else ():
        label = create_corner_label("rows outside", f"{count_text} outside", viewport)
        if label.bounding_rect.right() <= free_width:
            return [label]
    return []


def create_corner_label(role: str, label_text: str, viewport: Viewport2D | Viewport3D) -> Label:
    """Return a label in the bottom left corner of the canvas, beside the menu button."""
    return Label(role, BUTTON_HEIGHT + 3, viewport.height - 11, typeset_tick_label(label_text), (0, 0.5))


def _build_edge_markers(positions: Matrix, rect: QRectF) -> Iterator[Mark]:
    """Yield a triangle on the edge of `rect` that points towards each of `positions`."""
    tips = np.clip(positions, rect.topLeft().toTuple(), rect.bottomRight().toTuple())
    for index in np.unique(tips // _MARKER_SPACING, axis=0, return_index=True)[1]:
        direction = np.sign(positions[index] - tips[index])
        direction /= np.hypot(*direction)
        base, side = tips[index] - _MARKER_LENGTH * direction, _MARKER_HALF_WIDTH * direction[::-1] * [1, -1]
        yield Area("edge marker", np.array([tips[index], base + side, base - side]), theme.current.muted)


def _compute_points_as_axis_fractions(
    snapshot: Snapshot, plot: Plot[Any], viewport: Viewport2D | Viewport3D
) -> Matrix:
    """Return the plotted points as [point, axis], from 0 to 1 along each axis of `viewport`."""
    if isinstance(viewport, Viewport3D):
        assert isinstance(plot, Plot3D)
        return viewport.normalize_to_unit_cube(plot.compute_point_xyz_in_data_units(snapshot))
    rect = viewport.plot_rect
    positions = plot.compute_point_pixel_positions(snapshot, viewport)
    return (positions - rect.bottomLeft().toTuple()) / [rect.width(), -rect.height()]


def _to_padded_bounds(
    ranges: dict[int, tuple[float, float]], plot: Plot[Any], viewport: Viewport2D | Viewport3D
) -> dict[str, Bounds]:
    """Convert `ranges`, which are fractions by axis index, to bounds of the adjustable numeric axes."""
    bounds = {}
    for index, (low, high) in ranges.items():
        name, axis = "xyz"[index], viewport.axes[index]
        margin = _MARGIN * (high - low) if high - low > 1e-11 else _SINGLE_VALUE_SPAN / 2
        if name in plot.adjustable_axes and not axis.levels:
            bounds[name] = axis.fractions_to_bounds(low - margin, high + margin)
    return bounds

"""Marks drawn over any plot: the selection, the hovered point, or a placeholder message."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, QSize

from core.util.arrays import Matrix
from core.util.text import format_exp_as_mantissa_times_power_of_ten, format_number
from core.workspace.snapshot import Snapshot, get_row_label_or_number
from gui.plotting.plot import Plot
from gui.rendering import text
from gui.rendering.marks import (
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
    build_quad_edges,
    build_rectangle_corners,
    build_single_color_mesh,
)
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec

_MAX_LARGE_MARKER_COUNT = 60


def build_centered_message_marks(message: str, size: QSize) -> Iterator[Mark]:
    """Yield `message` as wrapped lines, centred in a canvas of `size`."""
    lines = textwrap.wrap(message, max(20, (size.width() - 24) // 7))
    for i, line in enumerate(lines):
        y = size.height() / 2 - 20 + 18 * (i - len(lines) / 2)
        yield Label("sentence", size.width() / 2, y, (text.Run(line, CONTROL, theme.current.muted),))


def build_selected_point_marks(snapshot: Snapshot, plot: Plot[Any], frame: Any) -> Iterator[Mark]:
    if rows := snapshot.state.display.selection:
        pixel_positions = plot.compute_point_pixel_positions(snapshot, frame)[
            rows.to_mask(snapshot.table.row_count)[plot.get_plotted_table_rows(snapshot)]
        ]
        yield from build_selection_ring_marks(pixel_positions, len(pixel_positions))


def build_selection_ring_marks(pixel_positions: Matrix, selected_count: int) -> Iterator[Mark]:
    radius = 5.5 if selected_count <= _MAX_LARGE_MARKER_COUNT else 2.6
    return _build_ring_marks("selection", pixel_positions, radius)


def build_selection_rect_marks(rect: QRectF) -> Iterator[Mark]:
    if not rect.isNull():
        corners = build_rectangle_corners(
            np.array([rect.topLeft().toTuple()]), np.array([rect.bottomRight().toTuple()])
        )
        yield build_single_color_mesh("brush", corners, theme.current.selection, 0.14)
        yield Segments("brush", build_quad_edges(corners), Pen(theme.current.muted))


def build_hover_marks(
    snapshot: Snapshot, plot: Plot[Any], frame: Any, row: int, with_callout: bool
) -> Iterator[Mark]:
    """Yield a ring around the point of table row `row`, and its callout if `with_callout` is set."""
    for point_index in np.flatnonzero(plot.get_plotted_table_rows(snapshot) == row).tolist():
        pixel_position = plot.compute_point_pixel_positions(snapshot, frame)[[point_index]]
        yield from plot.build_hover_marks(snapshot, frame, point_index)
        yield from _build_ring_marks("hover", pixel_position, 7)
        if with_callout:
            text_lines = format_point_description_lines(snapshot, plot, point_index)
            yield from _build_hover_callout_marks(
                pixel_position[0, 0], pixel_position[0, 1], text_lines, frame.width, frame.height
            )


def format_point_description_lines(snapshot: Snapshot, plot: Plot[Any], point_index: int) -> list[str]:
    """Return the lines that describe `point_index`, for the callout and for screen readers."""
    row = int(plot.get_plotted_table_rows(snapshot)[point_index])
    return [
        get_row_label_or_number(snapshot, row),
        *plot.format_point_tooltip_lines(snapshot, point_index),
        *_describe_likelihood_contribution(snapshot, row),
    ]


def with_table_row_among_plotted_points(snapshot: Snapshot, plot: Plot[Any], row: int) -> Snapshot:
    """Return a snapshot that plots `row` if the fit uses it. A density image shows rows beyond the sample."""
    plotted_rows = plot.get_plotted_table_rows(snapshot)
    if not len(plotted_rows) or row in plotted_rows or row >= snapshot.table.row_count:
        return snapshot
    design_rows = snapshot.least_squares.design.to_design_row_indices(np.array([row]))
    if not len(design_rows) or design_rows[0] in snapshot.analysis.points.rows:
        return snapshot
    row_snapshot = replace(
        snapshot.with_plotted_rows(design_rows), shows_row_labels=snapshot.shows_row_labels
    )
    # `with_plotted_rows` stores the best fit as a guess, which has another colour.
    return replace(row_snapshot, state=snapshot.state) if snapshot.shows_best_fit_only else row_snapshot


def _build_ring_marks(role: str, pixel_positions: Matrix, radius: float) -> Iterator[Mark]:
    colors = theme.current
    yield Markers(
        role,
        pixel_positions,
        MarkerStyle(radius, colors.selection, colors.card if colors.is_dark else colors.text, 0.9),
    )
    if radius > 3:
        yield Markers(role, pixel_positions, MarkerStyle(0.43 * radius, theme.LIGHT.data))


def _describe_likelihood_contribution(snapshot: Snapshot, row: int) -> list[str]:
    """Return lines with the density of `row` under the guess and its contribution to the NLL."""
    row_evaluation = snapshot.with_plotted_rows(
        snapshot.least_squares.design.to_design_row_indices(np.array([row]))
    ).guess
    nll, total_nll = float(row_evaluation.point_nlls[0]), snapshot.guess.nll
    density = (
        format_number(row_evaluation.likelihood_per_plotted_point[0])
        if nll < 690
        else format_exp_as_mantissa_times_power_of_ten(-nll)
    )
    return [
        f"density {density}",
        f"adds {format_number(nll)} to the NLL of {format_number(total_nll, decimals=1)}",
    ]


def _build_hover_callout_marks(
    x: float, y: float, text_lines: list[str], right: int, bottom: int
) -> Iterator[Mark]:
    styles = [FontSpec(13, 600), *[CAPTION] * (len(text_lines) - 1)]
    lines = [
        (text.Run(text.elide_to_width(line_text, style, right - 24), style, theme.current.card),)
        for line_text, style in zip(text_lines, styles, strict=True)
    ]
    width, height = max(map(text.measure_line_width, lines)) + 20, 17 * len(lines) + 12
    # Prefer a position beside the point, so that the callout covers neither the stem nor the residual.
    left = x + 16 if x + width + 18 <= right else x - width - 16
    top = y - height / 2 if left >= 2 else y + 14 if y + height + 16 <= bottom else y - height - 14
    left, top = max(2, left), max(1, min(top, bottom - height - 1))
    yield Panel("callout", QRectF(left, top, width, height), theme.current.text)
    for i, line in enumerate(lines):
        yield Label("callout", left + 10, top + 14 + 17 * i, line, (0, 0.5))

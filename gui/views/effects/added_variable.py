"""The added-variable plot, whose slope is one coefficient adjusted for the other terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from core.data.table import Column
from core.estimators.fit.result import Fit
from core.model.design import Design
from core.model.parentheses import parenthesize_if_ambiguous
from core.plot_data.binning import RowPoints
from core.plot_data.row_sources import RowSource, compute_in_row_blocks
from core.statistics.inference.columns import AddedVariable
from core.util.arrays import Matrix, Progress, Vector
from core.util.text import format_number
from core.workspace.options import SELECTED_TERM
from core.workspace.snapshot import Snapshot
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot
from gui.plotting.row_layer import build_sample_marks_or_all_rows_layer
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Mark, Markers, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.effects.term_selection import get_selected_coefficient_index
from gui.widgets.inputs import ComboBox

_KEY_STEPS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1}


@dataclass(frozen=True, eq=False)
class AddedVariablePlot(Plot[Viewport2D]):
    hint = "Each axis shows what the other terms leave unexplained."

    added_variable: AddedVariable
    is_fixed: bool
    plot_axes: tuple[Axis, Axis]
    source: RowSource

    @classmethod
    def from_fit(
        cls, store: Store, snapshot: Snapshot, fit: Fit, column_index: int
    ) -> AddedVariablePlot | str:
        """Return the plot for `column_index`, or a message if that column is aliased."""
        design, name = fit.design, fit.terms[column_index]
        label = design.features[column_index].label
        if (added_variable := AddedVariable.from_fit(snapshot.least_squares, fit, column_index)) is None:
            return f"“{label}” adds nothing to the other terms, so there is nothing to plot."
        source = RowSource(
            (snapshot.constrained_fit_cache_key, column_index),
            partial(_compute_plot_points_for_all_rows, design, added_variable),
        )
        x, y = added_variable.compute_plot_points(snapshot.analysis.points.block).T
        if len(x) < fit.n:
            # The axes must enclose every row. Until its bounds are known, they enclose the sample.
            bounds = store.results.get_or_start_computing(
                "Added-variable range",
                snapshot,
                source.key,
                lambda progress: source.compute_points(progress).compute_bounds(),
            )
            x, y = bounds.value.T if isinstance(bounds, Ready) else (x, y)
        prefix, suffix = (
            "σ/σ(x) · " if design.scale_design else "√w · " * (design.weights is not None),
            " | others" * (len(fit.terms) > 1),
        )
        x_title, y_title = (
            f"{prefix}{parenthesize_if_ambiguous(title)}{suffix}" for title in (label, design.response.name)
        )
        axes = _build_axis_including_zero(x_title, x), _build_axis_including_zero(y_title, y)
        return cls(added_variable, name in fit.fixed_coefficients, axes, source)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.plot_axes

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        return viewport.project_to_pixels(
            *self.added_variable.compute_plot_points(snapshot.analysis.points.block).T
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        positions, slope = self.compute_point_pixel_positions(snapshot, viewport), self.added_variable.slope
        dots = Markers("data", positions, pens.make_data_marker_style(len(positions)))
        yield from build_sample_marks_or_all_rows_layer(snapshot, viewport, [dots], self.source)
        # Truncate a steep line here: the viewport clamps distant endpoints, which would change its slope.
        max_abs_x = 2 * max(abs(viewport.y.low), abs(viewport.y.high)) / abs(slope) if slope else np.inf
        x_endpoints = np.clip([viewport.x.low, viewport.x.high], -max_abs_x, max_abs_x)
        line = Curve(
            "held" if self.is_fixed else "best",
            viewport.project_to_pixels(x_endpoints, slope * x_endpoints),
            self._slope_line_pen,
        )
        yield ClippedGroup(viewport.plot_rect, [line])

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        """Return one entry, which states the slope of the line."""
        prefix = "Held at" if self.is_fixed else "The slope is the coefficient,"
        return [LegendEntry(f"{prefix} {format_number(self.added_variable.slope)}", (self._slope_line_pen,))]

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        values = self.added_variable.compute_plot_points(snapshot.analysis.points.block[point_index])
        return [
            f"{axis.title}  {format_number(value)}"
            for axis, value in zip(self.plot_axes, values, strict=True)
        ]

    @property
    def _slope_line_pen(self) -> Pen:
        return pens.make_guess_pen() if self.is_fixed else pens.make_best_fit_pen()


class AddedVariableView(View):
    name = "added-variable"
    heading = "Added variable"
    supports_scale_terms = True
    message_subject = "This plot’s slope"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.term_combo = ComboBox(
            "The coefficient to plot. The arrow keys step through them.", self._select_coefficient
        )
        self.term_combo.setMinimumWidth(140)
        self.add_header_control(self.term_combo, "Term")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        if not snapshot.state.model.terms:
            return "Add a term to see what it adds."
        # Cache only the fit. One result per term would evict the other views' results.
        key, pass_count = snapshot.constrained_fit_cache_key, snapshot.constrained_fit_pass_count
        result = self.store.results.get_or_start_computing(
            "Added variable", snapshot, key, snapshot.get_least_squares_fit_given_locks, pass_count
        )
        if not isinstance(result, Ready):
            return result
        return AddedVariablePlot.from_fit(
            self.store, snapshot, result.value, get_selected_coefficient_index(snapshot)
        )

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        self.term_combo.set_items_and_current_index(
            [feature.label for feature in snapshot.least_squares.design.features],
            get_selected_coefficient_index(snapshot),
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Select the previous or next coefficient with an arrow key."""
        if event.key() in _KEY_STEPS and self.term_combo.count():
            self._select_coefficient(
                (self.term_combo.currentIndex() + _KEY_STEPS[event.key()]) % self.term_combo.count()
            )
        else:
            super().keyPressEvent(event)

    def _select_coefficient(self, column_index: int) -> None:
        if isinstance(snapshot := self.store.snapshot, Snapshot):
            self.store.set_display_option(SELECTED_TERM, snapshot.least_squares.terms[column_index])


def _compute_plot_points_for_all_rows(
    design: Design, added_variable: AddedVariable, progress: Progress
) -> RowPoints:
    x, y = compute_in_row_blocks(
        design,
        lambda rows: added_variable.compute_plot_points(design.build_weighted_xy_block(rows)),
        progress,
        2,
    ).T
    return RowPoints(x, y)


def _build_axis_including_zero(title: str, values: Vector) -> Axis:
    low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
    margin = (high - low) / 40
    return Axis.from_column(Column(title, values), low - margin, high + margin)

"""Base classes of the diagnostic plots, which draw one point per observation."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from PySide6.QtWidgets import QLayout, QWidget

from core.data.table import Column
from core.plot_data.binning import RowPoints
from core.plot_data.point_coloring import choose_point_coloring
from core.plot_data.row_sources import RowSource
from core.statistics.diagnostics.diagnosis import (
    OlsDiagnostics,
    ResidualPlots,
    ScatterData,
    compute_ols_diagnostics,
    compute_residual_plots,
)
from core.util.arrays import Index, Matrix
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot
from gui.plotting import group_styles, pens
from gui.plotting.color_selector import ColorSelector
from gui.plotting.legend import LegendEntry, build_legend_marks
from gui.plotting.plot import Plot
from gui.plotting.row_layer import build_sample_marks_or_all_rows_layer
from gui.plotting.shared_requests import is_pending_during_hyperparameter_drag, request_best_fit_given_locks
from gui.plotting.view import View
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Mark, MarkerStyle, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready, Result
from gui.store.store import Store
from gui.style import theme

NO_RESIDUALS_MESSAGE = "The fit passes through every point, so there are no residuals to check."


def request_ols_diagnostics(store: Store, snapshot: Snapshot) -> Result[OlsDiagnostics]:
    """Request the diagnostics of the reported least-squares fit."""
    return store.results.get_or_start_computing(
        "Diagnostics",
        snapshot,
        snapshot.constrained_fit_cache_key,
        lambda progress: compute_ols_diagnostics(
            snapshot.get_least_squares_fit_given_locks(progress), progress
        ),
        passes=max(2, snapshot.constrained_fit_pass_count),
    )


def request_residual_plot_data(store: Store, snapshot: Snapshot) -> Result[ResidualPlots]:
    """Request the residuals of the reported fit, for any method and noise."""
    if snapshot.analysis.result.supports_inference:
        return request_ols_diagnostics(store, snapshot)
    if not isinstance(result := request_best_fit_given_locks(store, snapshot), Ready):
        return result
    estimate = result.value
    return store.results.get_or_start_computing(
        "Diagnostics", snapshot, estimate, partial(compute_residual_plots, estimate), passes=2
    )


class ScatterPlot(Plot[Viewport2D]):
    """A diagnostic scatter plot. Subclasses define the bounds, guide lines and labels."""

    # Caption text that explains why some rows have no point.
    undefined_reason: ClassVar[str] = "with leverage 1"
    # Points that overlap are drawn in interleaved batches, so that the last colour does not cover the rest.
    color_batch_count: ClassVar[int] = 1

    def __init__(self, diagnostics: ResidualPlots, scatter: ScatterData) -> None:
        self.diagnostics, self.scatter = diagnostics, scatter
        # The axes from the start of the current gesture.
        self.frozen_axes: tuple[Axis, ...] = ()

    def compute_axis_bounds(self) -> Matrix:
        """Return the range that the axes must include, as [[x_min, y_min], [x_max, y_max]]."""
        return self.scatter.bounds

    def get_marker_style(self, point_count: int) -> MarkerStyle:
        return pens.make_data_marker_style(point_count)

    def build_reference_marks(self, viewport: Viewport2D) -> Iterable[Mark]:
        return ()

    def build_annotation_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterable[Mark]:
        return ()

    def build_reference_legend_entries(self) -> list[LegendEntry]:
        """Return the entries of the reference marks, which follow that of the trend above the plot."""
        return []

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        """Return the legend entries of the point colours only."""
        return group_styles.build_coloring_legend_entries(
            choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
        )

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        columns = self.scatter.x, self.scatter.y
        return self.frozen_axes or tuple(
            Axis.from_column(column, float(low), float(high), 24)
            for column, (low, high) in zip(columns, self.compute_axis_bounds().T, strict=True)
        )

    def get_log_scale_columns(self, snapshot: Snapshot) -> Mapping[str, Column]:
        return {"x": self.scatter.x, "y": self.scatter.y}

    def get_plotted_design_rows(self, snapshot: Snapshot) -> Index:
        scatter = self.scatter
        rows = np.union1d(
            snapshot.analysis.points.rows, np.append(self.diagnostics.extreme_rows, scatter.boundary_rows)
        )
        return rows[np.isfinite(scatter.x.values[rows]) & np.isfinite(scatter.y.values[rows])]

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        return self.project_rows_to_pixels(self.get_plotted_design_rows(snapshot), viewport)

    def project_rows_to_pixels(self, rows: Index, viewport: Viewport2D) -> Matrix:
        return viewport.project_to_pixels(self.scatter.x.values[rows], self.scatter.y.values[rows])

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        positions = self.compute_point_pixel_positions(snapshot, viewport)
        yield ClippedGroup(viewport.plot_rect, list(self.build_reference_marks(viewport)))
        coloring = choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
        style, rows = self.get_marker_style(len(positions)), self.get_plotted_table_rows(snapshot)
        stride = self.color_batch_count if coloring else 1
        dots = [
            mark
            for start in range(stride)
            for mark in group_styles.build_colored_point_marks(
                "points", positions[start::stride], style, coloring, rows[start::stride]
            )
        ]
        sample_group = ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 5), dots)
        points = RowPoints(self.scatter.x.values, self.scatter.y.values)
        source = RowSource(weakref.ref(self.scatter), lambda _: points)
        yield from build_sample_marks_or_all_rows_layer(
            snapshot, viewport, [sample_group], source, coloring, "points"
        )
        trend_pen = replace(create_trend_pen(), color=theme.current.text) if coloring else create_trend_pen()
        if len(line := self.scatter.trend):
            yield ClippedGroup(
                viewport.plot_rect, [Curve("trend", viewport.project_to_pixels(*line.T), trend_pen)]
            )
        yield from self.build_annotation_marks(snapshot, viewport)
        legend_left = (
            max(
                text.measure_line_width(viewport.y.typeset_title(viewport.width - 120)),
                viewport.plot_rect.left() - 14,
            )
            + 14
        )
        entries = [LegendEntry("Trend", (trend_pen,))] * bool(
            len(line)
        ) + self.build_reference_legend_entries()
        yield from build_legend_marks(entries, legend_left, viewport.width, 8)

    def build_caption(self, snapshot: Snapshot) -> str:
        """Return a note on the number of rows that cannot be drawn, or an empty string."""
        count = self.scatter.undefined_count
        return f"Not drawn: {format_count_with_noun(count, 'row')} {self.undefined_reason}." if count else ""

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        row = self.get_plotted_design_rows(snapshot)[point_index]
        return [
            f"{column.name[:30]}  {column.format_value(column.values[row], 4)}"
            for column in (self.scatter.x, self.scatter.y)
        ]


class ScatterView(View):
    needs_noise: ClassVar[bool] = True
    supports_any_noise = supports_any_method = True

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot | MessageLike:
        raise NotImplementedError

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the scatter plot or a message. During a gesture, the axes are frozen."""
        plot, previous_plot = self._build_plot_or_message(snapshot), self.canvas.plot
        if isinstance(previous_plot, ScatterPlot) and snapshot.gesture_start:
            if isinstance(plot, ScatterPlot):
                plot.frozen_axes = previous_plot.build_axes(snapshot.gesture_start)
            elif is_pending_during_hyperparameter_drag(snapshot, plot):
                return previous_plot
        return plot

    def create_option_controls(self) -> list[QWidget | QLayout]:
        """Return the selector of the column that colours the points."""
        self.color_selector = ColorSelector(self.store)
        return [self.color_selector]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        self.color_selector.sync_items_with_snapshot(snapshot)

    def _build_plot_or_message(self, snapshot: Snapshot) -> ScatterPlot | MessageLike:
        if not isinstance(result := request_residual_plot_data(self.store, snapshot), Ready):
            return result
        diagnostics = result.value
        if self.needs_noise and not diagnostics.residuals_vs_fitted.bounds[:, 1].any():
            return NO_RESIDUALS_MESSAGE
        plot = self.build_scatter_plot(snapshot, diagnostics)
        if isinstance(plot, ScatterPlot) and not len(plot.scatter.bounds):
            return "σ has no best value, so there is nothing to scale the residuals by."
        return plot


def create_trend_pen() -> Pen:
    return Pen(theme.current.above, 2.0)


def build_identity_line(viewport: Viewport2D) -> Curve:
    values = viewport.x.build_screen_evenly_spaced_values(
        viewport.x.low, viewport.x.high, 161 if viewport.has_log_axis else 2
    )
    return Curve("diagonal", viewport.project_to_pixels(values, values), pens.make_best_fit_pen(1.5))


def build_zero_line(viewport: Viewport2D) -> Curve:
    return Curve(
        "zero",
        viewport.project_to_pixels(np.array([viewport.x.low, viewport.x.high]), 0.0),
        pens.make_best_fit_pen(1.5),
    )


def symmetrize_y_bounds(bounds: Matrix) -> Matrix:
    """Return `bounds` with the y range made symmetric about zero, plus a 4 % margin."""
    half_height = 1.04 * np.abs(bounds[:, 1]).max()
    return np.column_stack([bounds[:, 0], [-half_height, half_height]])

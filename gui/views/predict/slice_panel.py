"""The geometry and marks of one panel of the prediction profiler."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF

from core.data.table import Column, ColumnKind
from core.model.basis import IndicatorBasis
from core.statistics.prediction.intervals import CONFIDENCE_BOUNDS, POINT_ESTIMATE, PREDICTION_BOUNDS
from core.statistics.prediction.profile import PredictionsAlongPredictor
from core.util.arrays import Matrix, Vector
from core.workspace.state import AxisLimits
from gui.plotting.axis_limits import AdjustableAxis
from gui.plotting.bands import build_band_legend_entries, build_interval_band_marks
from gui.plotting.pens import make_best_fit_pen
from gui.rendering import text
from gui.rendering.axis import Axis, round_up_to_1_2_5_step, typeset_tick_label
from gui.rendering.limit_clipping import clip_marks_to_rect
from gui.rendering.marks import (
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
    split_points_into_runs_where_true,
    stack_segment_endpoints,
)
from gui.style import theme
from gui.style.theme import STRONG

# The height below each plot for its ticks, title and input field.
FOOTER_HEIGHT = 68
# Padding between the axis range and the plot's edges, so that the handle is not clipped.
_INSET = 5
# A narrower plot has only a tick near each end.
MIN_WIDTH_FOR_TICKS = 120


@dataclass(frozen=True)
class ProfilerPanel:
    column: Column
    levels: IndicatorBasis | None
    plot_rect: QRectF
    # For a categorical predictor, this spans the level indices, not their values.
    x: Axis
    y: Axis

    @classmethod
    def from_column(
        cls,
        column: Column,
        levels: IndicatorBasis | None,
        plot_rect: QRectF,
        x_range: tuple[float, float],
        y: Axis,
    ) -> ProfilerPanel:
        if levels:
            x = Axis(column.name, -0.499, len(levels.names) - 0.501, column.unit, levels=levels.names)
        else:
            x = Axis(column.name, *x_range, column.unit, column.kind)
        return cls(column, levels, plot_rect, x, y)

    @property
    def adjustable_axes(self) -> tuple[AdjustableAxis, ...]:
        """The axes that can be zoomed and panned: y, and x if the predictor is not categorical."""
        y = AdjustableAxis("y", self.y)
        return (y,) if self.levels else (AdjustableAxis("x", self.x), y)

    @property
    def axes_rect(self) -> QRectF:
        """The pixels that the ranges of `x` and `y` span."""
        return self.plot_rect.adjusted(_INSET, 0, -_INSET, 0)

    def with_axis_limits(self, limits: tuple[AxisLimits, ...]) -> ProfilerPanel:
        axes = {axis.name: axis.build_axis_with_user_limits(limits) for axis in self.adjustable_axes}
        return replace(self, x=axes.get("x", self.x), y=axes["y"])

    def project_data_to_pixels(self, x: Any, y: Any) -> Matrix:
        points = np.empty((*np.broadcast(x, y).shape, 2))
        points[..., 0] = (
            self.plot_rect.left()
            + _INSET
            + (self.plot_rect.width() - 2 * _INSET) * self.x.value_to_fraction(x)
        )
        max_fraction = 1e9 if self.y.is_limited else 10
        clipped_y = np.clip(
            y, self.y.fraction_to_value(-max_fraction), self.y.fraction_to_value(max_fraction)
        )
        points[..., 1] = self.plot_rect.bottom() - self.plot_rect.height() * self.y.value_to_fraction(
            clipped_y
        )
        return points

    def pixel_x_to_predictor_value(self, pixel: float) -> float:
        """Return the value at `pixel`: a level, or a number rounded to fit the input field."""
        pixel_width = self.plot_rect.width() - 2 * _INSET
        fraction = (pixel - self.plot_rect.left() - _INSET) / pixel_width
        if self.levels:
            return float(
                self.levels.values[
                    np.clip(round(self.x.fraction_to_value(fraction)), 0, len(self.x.levels) - 1)
                ]
            )
        step = round_up_to_1_2_5_step((self.x.high - self.x.low) / pixel_width / 2)
        if self.column.kind is ColumnKind.DATE and self.x.high - self.x.low > 10:
            step = max(step, 1)
        value = float(f"{step * round(self.x.fraction_to_value(fraction) / step):.15g}")
        return min(max(value, self.x.low), self.x.high)

    def build_axis_and_grid_marks(self, has_y_ticks: bool) -> Iterator[Mark]:
        palette, plot_rect = theme.current, self.plot_rect
        yield Panel("floor", plot_rect, palette.floor)
        if not self.levels:
            low, high = np.clip(self.column.min_and_max, self.x.low, self.x.high)
            for bounds in ((self.x.low, low), (high, self.x.high)):
                if bounds[0] < bounds[1]:
                    left, right = self.project_data_to_pixels(np.array(bounds), self.y.low)[:, 0]
                    yield Panel(
                        "beyond",
                        QRectF(left, plot_rect.top(), right - left, plot_rect.height()),
                        palette.notice,
                    )
        for value, label in self.y.compute_ticks(plot_rect.height(), is_vertical=True):
            pixel_y = round(self.project_data_to_pixels(self.x.low, value)[1]) + 0.5
            yield Segments(
                "grid",
                np.array([[[plot_rect.left(), pixel_y], [plot_rect.right(), pixel_y]]]),
                Pen(palette.grid),
            )
            if has_y_ticks:
                yield Label("y tick", plot_rect.left() - 7, pixel_y, typeset_tick_label(label), (1, 0.5))
        axis_y = round(plot_rect.bottom()) + 0.5
        yield Segments(
            "x axis", np.array([[[plot_rect.left(), axis_y], [plot_rect.right(), axis_y]]]), Pen(palette.axis)
        )
        for pixel_x, label_x, label in self._lay_out_x_ticks_and_labels():
            yield Segments(
                "x axis", np.array([[[pixel_x, axis_y], [pixel_x, axis_y + 4]]]), Pen(palette.axis)
            )
            yield Label("x tick", label_x, axis_y + 7, typeset_tick_label(label), (0.5, 0))
        title = self.x.typeset_title(plot_rect.width())
        if text.measure_line_width(title) > plot_rect.width() + 4:
            title = text.typeset_column_name(self.column.name, STRONG, palette.text, plot_rect.width() + 4)
        yield Label("x title", plot_rect.center().x(), axis_y + 30, title)

    def build_profile_and_handle_marks(
        self, profile_slice: PredictionsAlongPredictor, fixed_value: float, prediction: Vector
    ) -> Iterator[Mark]:
        palette, plot_rect = theme.current, self.plot_rect
        x = float(self.levels.find_nearest_level_indices(fixed_value)) if self.levels else fixed_value
        position = self.project_data_to_pixels(x, prediction[POINT_ESTIMATE])
        model_marks = list(
            self._build_per_level_interval_marks(profile_slice.predictions)
            if self.levels
            else self._build_curve_and_band_marks(profile_slice)
        )
        vertical_line = np.array([[[position[0], plot_rect.top()], [position[0], plot_rect.bottom()]]])
        group = ClippedGroup(plot_rect, model_marks)
        yield from clip_marks_to_rect([group], plot_rect) if self.y.is_limited else [group]
        if self.x.is_limited and not self.x.contains_range(x, x):
            return
        yield Segments("held", vertical_line, Pen(palette.guess, 1.4))
        pixel_y = np.clip(
            np.nan_to_num(position[1], nan=plot_rect.bottom()), plot_rect.top(), plot_rect.bottom()
        )
        yield Markers(
            "handle", np.array([[position[0], pixel_y]]), MarkerStyle(3.2, palette.card, palette.guess, 2)
        )

    def _lay_out_x_ticks_and_labels(self) -> list[tuple[float, float, str]]:
        """Return (tick x, label x, label) for each tick.

        A single numeric tick would show no scale, so the end ticks replace it.
        """
        ticks = list(self._place_nonoverlapping_tick_labels(self._compute_candidate_x_ticks()))
        return (
            ticks
            if len(ticks) > 1 or self.levels
            else list(self._place_nonoverlapping_tick_labels(self._compute_first_and_last_x_ticks()))
        )

    def _place_nonoverlapping_tick_labels(
        self, ticks: list[tuple[float, str]]
    ) -> Iterator[tuple[float, float, str]]:
        """Yield (tick x, label x, label) in pixels for each of `ticks` whose label fits."""
        occupied_right = -np.inf
        for value, label in ticks:
            pixel_x, half_width = (
                round(self.project_data_to_pixels(value, self.y.low)[0]) + 0.5,
                text.measure_line_width(typeset_tick_label(label)) / 2,
            )
            label_x = min(
                max(pixel_x, self.plot_rect.left() + half_width), self.plot_rect.right() - half_width
            )
            if label_x - half_width >= occupied_right + 5:
                occupied_right = label_x + half_width
                yield pixel_x, label_x, label

    def _compute_first_and_last_x_ticks(self) -> list[tuple[float, str]]:
        ticks = self.x.compute_ticks(4 * MIN_WIDTH_FOR_TICKS)
        return ticks[:1] + ticks[1:][-1:]

    def _compute_candidate_x_ticks(self) -> list[tuple[float, str]]:
        if self.levels and len(self.x.levels) * 26 <= self.plot_rect.width():
            label_width = self.plot_rect.width() / len(self.x.levels) - 7
            return [
                (i, text.elide_to_width(name, theme.CAPTION, label_width))
                for i, name in enumerate(self.x.levels)
            ]
        if self.plot_rect.width() < MIN_WIDTH_FOR_TICKS and not self.levels:
            return self._compute_first_and_last_x_ticks()
        return self.x.compute_ticks(self.plot_rect.width())

    def _build_curve_and_band_marks(self, profile_slice: PredictionsAlongPredictor) -> Iterator[Mark]:
        yield from build_interval_band_marks(
            self.project_data_to_pixels, profile_slice.x, profile_slice.predictions
        )
        center = profile_slice.predictions[:, POINT_ESTIMATE]
        for polyline in split_points_into_runs_where_true(
            self.project_data_to_pixels(profile_slice.x, center), ~np.isnan(center)
        ):
            yield Curve("best", polyline, make_best_fit_pen(1.6))

    def _build_per_level_interval_marks(self, predictions: Matrix) -> Iterator[Mark]:
        width = min(22, 0.6 * self.plot_rect.width() / len(predictions))
        x = np.arange(len(predictions))
        is_defined = ~np.isnan(predictions).any(axis=1)
        for role, bound_columns, legend_entry, width_fraction in zip(
            ("confidence band", "prediction band"),
            (CONFIDENCE_BOUNDS, PREDICTION_BOUNDS),
            build_band_legend_entries(),
            (0.5, 1),
            strict=True,
        ):
            low, high = (
                self.project_data_to_pixels(x[is_defined], end)
                for end in predictions[is_defined, bound_columns].T
            )
            pen = Pen(theme.current.best, width_fraction * width, legend_entry.symbols[0].alpha)
            yield Segments(role, stack_segment_endpoints(low, high), pen)
        centers = self.project_data_to_pixels(x, predictions[:, POINT_ESTIMATE])[
            ~np.isnan(predictions[:, POINT_ESTIMATE])
        ]
        yield Markers("best", centers, MarkerStyle(min(3, max(1, round(width / 2))), theme.current.best))

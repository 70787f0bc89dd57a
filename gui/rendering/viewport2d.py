"""A 2D viewport: two axes laid out in a widget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from core.util.arrays import Matrix
from gui.rendering import text
from gui.rendering.axis import Axis, typeset_tick_label
from gui.rendering.marks import Label, Mark, Pen, Segments
from gui.style import theme
from gui.style.theme import Theme

# In axis lengths: far enough to be off screen, and within the rasteriser's fixed-point range.
_MAX_NORMALIZED_COORDINATE = 40.0
# Under limits, clamping that near would change a line's slope. `clip_marks_to_rect` cuts the line instead.
_MAX_LIMITED_COORDINATE = 1e9


@dataclass(frozen=True)
class Viewport2D:
    x: Axis
    y: Axis
    width: int
    height: int
    # Part of the value, because the margins depend on the titles, which depend on the notation.
    layout_theme: Theme = field(default_factory=lambda: theme.current)

    @cached_property
    def plot_rect(self) -> QRectF:
        top, bottom = (10 if self._is_y_title_beside_axis else 26), 42
        ticks = self.y.compute_ticks(self.height - top - bottom, is_vertical=True)
        max_label_width = max(
            (text.measure_line_width(typeset_tick_label(label)) for _, label in ticks), default=0
        )
        # Quantised, so that the plot does not shift whenever a label gains a digit.
        left = 12 * np.ceil(max(max_label_width, 24) / 12) + 10 + 18 * self._is_y_title_beside_axis
        return QRectF(left, top, max(self.width - left - 14, 10), max(self.height - top - bottom, 10))

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.x, self.y

    @cached_property
    def needs_clipping(self) -> bool:
        """Whether the user's limits or scales may leave marks outside the plot."""
        return self.x.is_limited or self.y.is_limited or self.has_log_axis

    @property
    def has_log_axis(self) -> bool:
        """Whether a straight line in data units is a curve on the screen."""
        return self.x.is_log or self.y.is_log

    def project_to_pixels(self, x: Any, y: Any) -> Matrix:
        points, rect = np.empty((*np.broadcast(x, y).shape, 2)), self.plot_rect
        limit = _MAX_LIMITED_COORDINATE if self.needs_clipping else _MAX_NORMALIZED_COORDINATE
        points[..., 0] = rect.left() + rect.width() * np.clip(self.x.value_to_fraction(x), -limit, limit)
        points[..., 1] = rect.bottom() - rect.height() * np.clip(self.y.value_to_fraction(y), -limit, limit)
        return points

    def unproject_to_data(self, position: QPointF) -> tuple[float, float]:
        """Return the (x, y) data values at `position`, clamped to the plot rectangle."""
        x_fraction = (position.x() - self.plot_rect.left()) / self.plot_rect.width()
        y_fraction = (self.plot_rect.bottom() - position.y()) / self.plot_rect.height()
        return self.x.fraction_to_value(min(max(x_fraction, 0.0), 1.0)), self.y.fraction_to_value(
            min(max(y_fraction, 0.0), 1.0)
        )

    def build_marks(self) -> Iterator[Mark]:
        """Yield the grid, the x axis line, the ticks and the axis titles."""
        plot_rect = self.plot_rect
        left, right, baseline = plot_rect.left(), plot_rect.right(), round(plot_rect.bottom()) + 0.5
        for value, label in self.y.compute_ticks(plot_rect.height(), is_vertical=True):
            pixel_y = round(plot_rect.bottom() - plot_rect.height() * self.y.value_to_fraction(value)) + 0.5
            yield Segments("grid", np.array([[[left, pixel_y], [right, pixel_y]]]), Pen(theme.current.grid))
            yield Label("y tick", left - 9, pixel_y, typeset_tick_label(label), (1, 0.5))
        yield Segments("x axis", np.array([[[left, baseline], [right, baseline]]]), Pen(theme.current.axis))
        for value, label in self.x.compute_ticks(plot_rect.width()):
            pixel_x = round(left + plot_rect.width() * self.x.value_to_fraction(value)) + 0.5
            yield Segments(
                "x axis", np.array([[[pixel_x, baseline], [pixel_x, baseline + 4]]]), Pen(theme.current.axis)
            )
            half_width = text.measure_line_width(typeset_tick_label(label)) / 2
            yield Label(
                "x tick",
                min(max(pixel_x, half_width), self.width - half_width),
                baseline + 8,
                typeset_tick_label(label),
                (0.5, 0),
            )
        yield Label(
            "x title",
            plot_rect.center().x(),
            self.height - 11,
            self.x.typeset_title(plot_rect.width() - 100),
        )
        if self._is_y_title_beside_axis:
            yield Label("y title", 1, plot_rect.center().y(), self.y.typeset_title(), (0, 0.5))
        else:
            yield Label("y title", 1, 8, self.y.typeset_title(self.width - 120), (0, 0.5))

    @property
    def x_title_span(self) -> tuple[float, float]:
        """The left and right pixel of the x title."""
        half_width = text.measure_line_width(self.x.typeset_title(self.plot_rect.width() - 100)) / 2
        return self.plot_rect.center().x() - half_width, self.plot_rect.center().x() + half_width

    @cached_property
    def _is_y_title_beside_axis(self) -> bool:
        return text.measure_line_width(self.y.typeset_title()) <= 18

"""A zoomable heat map of a correlation matrix."""

import math
from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from core.statistics.inference.correlation import CorrelationMatrix
from core.util.arrays import Matrix
from core.util.text import MINUS
from gui.rendering import text
from gui.rendering.marks import (
    Label,
    Mark,
    Pen,
    Segments,
    build_quad_edges,
    build_rectangle_corners,
    parse_rgb,
    stack_segment_endpoints,
)
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import FontSpec
from gui.widgets import keys
from gui.widgets.focus import build_focus_ring_if_focused
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused

_NAME_FONT, _SMALL_FONT, _VALUE_FONT = FontSpec(11), FontSpec(10), FontSpec(12, is_tabular=True)
_COLOR_BAR_MARGIN, _LINE_HEIGHT = 40, 10
# The minimum cell size for showing two decimals, one decimal, or only the sign.
_MIN_VALUE_SIZE, _MIN_SHORT_VALUE_SIZE, _MIN_SIGN_SIZE = (38, 15), (24, 12), 9
_MAX_CELL_SIZE, _MIN_VISIBLE_COUNT = 96, 6
# For the light and the dark theme. Higher values leave too little contrast for the cell text.
_MAX_INTENSITY = (0.62, 0.46)
_SIN_45 = math.sqrt(0.5)
# Cells per Shift+arrow press, and the wheel delta equivalent to the + key.
_SHIFT_STEP, _KEY_WHEEL_DELTA = 10, 200


class HeatMap(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.correlations = CorrelationMatrix((), np.empty((0, 0)))
        # The visible region: its first (column, row), and its number of cells per side.
        self.first_cell, self.visible_count = np.zeros(2, dtype=int), 0
        self.active_cell: tuple[int, int] | None = None
        self._drag_anchor = np.zeros(2)
        self._max_name_width = 0.0
        self._image: tuple[object, QImage] = (None, QImage())
        self._painter = MarkPainter()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Correlation map")

    def set_correlations(self, correlations: CorrelationMatrix) -> None:
        """Show `correlations`, resetting the zoom and the active cell if the names have changed."""
        if correlations.names != self.correlations.names:
            self.first_cell, self.visible_count, self.active_cell = (
                np.zeros(2, dtype=int),
                len(correlations.names),
                None,
            )
            longest_names = sorted(correlations.names, key=len)[-8:]
            self._max_name_width = (
                max(text.measure_string_width(name[:60], _NAME_FONT) for name in longest_names) + 1
            )
        self.correlations = correlations
        self.update()

    @property
    def matrix_rect(self) -> QRectF:
        left, bottom_margin = self._get_max_label_width(1) + 8, self._get_max_label_width(0) * _SIN_45 + 12
        available_width, max_size = (
            self.width() - left - _COLOR_BAR_MARGIN,
            _MAX_CELL_SIZE * self.visible_count,
        )
        height = max(min(self.height() - bottom_margin - 4, max_size), 1)
        width = max(min(available_width, max_size, 1.6 * height), 1)
        return QRectF(
            round(left + max(available_width - width, 0) / 2),
            4,
            round(width),
            round(min(height, 1.2 * width)),
        )

    @property
    def is_too_small_for_all_labels(self) -> bool:
        return self.matrix_rect.height() < _LINE_HEIGHT * len(self.correlations.names)

    @property
    def active_cell_description(self) -> str:
        if self.active_cell is None:
            return ""
        value = self.correlations.values[self.active_cell]
        pair = " and ".join(self.correlations.names[i] for i in self.active_cell[::-1])
        return (
            f"No r, as one is constant: {pair}"
            if math.isnan(value)
            else f"r = {_format_correlation(value, 3)} for {pair}"
        )

    def build_marks(self) -> Iterator[Mark]:
        """Yield every mark except the colour images and the rotated column names."""
        palette, matrix_rect, cell_size, values = (
            theme.current,
            self.matrix_rect,
            self._cell_size_in_pixels,
            self._visible_correlation_submatrix,
        )
        origin = np.array([matrix_rect.left(), matrix_rect.top()])
        centers = origin + (np.indices(values.shape).T + 0.5) * cell_size
        for i, line in self._iter_axis_labels(1):
            yield Label("name", matrix_rect.left() - 6, centers[i, 0, 1], line, (1, 0.5))
        if (cell_size >= _MIN_VALUE_SIZE).all():
            for (x, y), value in zip(centers.reshape(-1, 2), values.ravel(), strict=True):
                yield Label(
                    "value", x, y, (text.Run(_format_correlation(value, 2), _VALUE_FONT, palette.text),)
                )
        elif (cell_size >= _MIN_SHORT_VALUE_SIZE).all():
            for (x, y), value in zip(centers.reshape(-1, 2), values.ravel(), strict=True):
                yield Label(
                    "value", x, y, (text.Run(_format_correlation(value, 1), _SMALL_FONT, palette.text),)
                )
        elif cell_size.min() >= _MIN_SIGN_SIZE:
            negative, half_dash = centers[values < 0], np.array([2.5, 0])
            yield Segments(
                "negative",
                stack_segment_endpoints(negative - half_dash, negative + half_dash),
                Pen(palette.text, 1.0, 0.7),
            )
        if self.active_cell:
            start = origin + (np.array(self.active_cell) - self.first_cell) * cell_size
            box = build_rectangle_corners(start[np.newaxis] - 0.5, start[np.newaxis] + cell_size + 0.5)
            yield Segments("pointed", build_quad_edges(box), Pen(palette.text, 1.5))
        for tick_index, tick_text in enumerate(("+1", "0", f"{MINUS}1")):
            tick_y = self._color_bar_rect.top() + self._color_bar_rect.height() * tick_index / 2
            line = (text.Run(tick_text, _NAME_FONT, palette.muted),)
            yield Label("key", self._color_bar_rect.right() + 4, tick_y, line, (0, tick_index / 2))
        yield from build_focus_ring_if_focused(self)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        matrix_rect, cache_key = self.matrix_rect, (self.correlations, theme.current)
        if not self.visible_count:
            return
        if self._image[0] != cache_key:
            self._image = cache_key, _render_correlation_image(self.correlations.values)
        with QPainter(self) as painter:
            painter.drawImage(
                self._color_bar_rect, _render_correlation_image(np.linspace(1, -1, 64)[:, np.newaxis])
            )
            # Interpolate cells smaller than a pixel, so that none is skipped.
            painter.setRenderHint(
                QPainter.RenderHint.SmoothPixmapTransform, bool(self._cell_size_in_pixels.min() < 1)
            )
            painter.drawImage(
                matrix_rect,
                self._image[1],
                QRectF(self.first_cell[0], self.first_cell[1], self.visible_count, self.visible_count),
            )
            self._painter.paint(painter, self.build_marks(), self.size())
            for i, line in self._iter_axis_labels(0):
                painter.resetTransform()
                painter.translate(
                    matrix_rect.left() + (i + 0.5) * self._cell_size_in_pixels[0], matrix_rect.bottom() + 5
                )
                painter.rotate(-45)
                text.draw_text_line(painter, -text.measure_line_width(line), 6, line)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Record the cell position under the pointer, as the anchor for panning."""
        self._drag_anchor = self._pixel_to_cell_coordinates(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Pan while a button is down, and update the hovered cell."""
        if event.buttons():
            self._pan_cell_to_pixel(self._drag_anchor, event.position())
        self._update_hovered_cell(event.position())

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom about the pointer."""
        self._zoom_at(event.angleDelta().y(), event.position())
        self._update_hovered_cell(event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Move the active cell or zoom, and announce the cell to a screen reader."""
        key, cell = event.key(), np.array(self.active_cell or self.first_cell)
        if key in keys.ZOOM_FACTORS:
            center = self.matrix_rect.topLeft() + QPointF(
                *((cell - self.first_cell + 0.5) * self._cell_size_in_pixels)
            )
            self._zoom_at(_KEY_WHEEL_DELTA if keys.ZOOM_FACTORS[key] > 1 else -_KEY_WHEEL_DELTA, center)
        elif key == Qt.Key.Key_Home:
            self.first_cell, self.visible_count = np.zeros(2, dtype=int), len(self.correlations.names)
        elif key not in keys.ARROW_DIRECTIONS and key not in keys.PAGE_STEPS:
            return event.ignore()
        # With no active cell, the first press activates the first visible one.
        elif self.active_cell:
            direction = np.array(keys.ARROW_DIRECTIONS.get(key) or (0, keys.PAGE_STEPS[key]))
            cell += direction * (_SHIFT_STEP if keys.has_shift_modifier(event) else 1)
        cell = np.clip(cell, 0, len(self.correlations.names) - 1)
        self.first_cell = np.clip(self.first_cell, cell - self.visible_count + 1, cell)
        self._set_active_cell((int(cell[0]), int(cell[1])))
        return announce_to_screen_reader_if_focused(self, self.active_cell_description)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Repaint and emit `changed`, so that the caption shows the keyboard hint."""
        self._set_active_cell(self.active_cell)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Clear the active cell."""
        self._set_active_cell(None)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Emit `changed`, since the caption's hint depends on the size."""
        self.changed.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self._update_hovered_cell(QPointF(-1, -1))

    def _get_max_label_width(self, axis: int) -> float:
        return min(self._max_name_width, self.width() / 3 if axis else self.height() / 3)

    @property
    def _cell_size_in_pixels(self) -> Matrix:
        return np.array([self.matrix_rect.width(), self.matrix_rect.height()]) / self.visible_count

    @property
    def _color_bar_rect(self) -> QRectF:
        return QRectF(
            self.matrix_rect.right() + 10, self.matrix_rect.top(), 8, min(self.matrix_rect.height(), 140)
        )

    @property
    def _visible_correlation_submatrix(self) -> Matrix:
        left, top = self.first_cell
        return self.correlations.values[top : top + self.visible_count, left : left + self.visible_count]

    def _iter_axis_labels(self, axis: int) -> Iterator[tuple[int, text.Line]]:
        """Yield (visible index, text line) for the names that fit on `axis` (0 is x, 1 is y)."""
        stride = math.ceil(_LINE_HEIGHT / self._cell_size_in_pixels[axis] / (1 if axis else _SIN_45 * 1.1))
        style = _NAME_FONT if self._cell_size_in_pixels[1] > _LINE_HEIGHT + 2 else _SMALL_FONT
        for i in range(0, self.visible_count, stride):
            name = text.elide_to_width(
                self.correlations.names[self.first_cell[axis] + i], style, self._get_max_label_width(axis)
            )
            yield i, (text.Run(name, style, theme.current.muted),)

    def _pixel_to_cell_coordinates(self, position: QPointF) -> Matrix:
        """Return the fractional (column, row) at the pixel `position`."""
        offset = position - self.matrix_rect.topLeft()
        return self.first_cell + np.array([offset.x(), offset.y()]) / self._cell_size_in_pixels

    def _zoom_at(self, wheel_delta: int, anchor: QPointF) -> None:
        cell_position, visible_count = (
            self._pixel_to_cell_coordinates(anchor),
            self.visible_count * 0.998**wheel_delta,
        )
        visible_count = math.floor(visible_count) if wheel_delta > 0 else math.ceil(visible_count)
        self.visible_count = min(max(visible_count, _MIN_VISIBLE_COUNT), len(self.correlations.names))
        self._pan_cell_to_pixel(cell_position, anchor)

    def _pan_cell_to_pixel(self, cell_position: Matrix, position: QPointF) -> None:
        """Pan so that `cell_position` lies at the pixel `position`, within the matrix bounds."""
        first_cell = np.rint(
            self.first_cell + cell_position - self._pixel_to_cell_coordinates(position)
        ).astype(int)
        self.first_cell = np.clip(first_cell, 0, len(self.correlations.names) - self.visible_count)

    def _update_hovered_cell(self, position: QPointF) -> None:
        column, row = np.minimum(
            self._pixel_to_cell_coordinates(position).astype(int), self.first_cell + self.visible_count - 1
        ).tolist()
        self._set_active_cell((column, row) if self.matrix_rect.contains(position) else None)
        self.setCursor(Qt.CursorShape.CrossCursor if self.active_cell else Qt.CursorShape.ArrowCursor)

    def _set_active_cell(self, cell: tuple[int, int] | None) -> None:
        self.active_cell = cell
        self.changed.emit()
        self.update()


def _format_correlation(value: float, decimals: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{decimals}f}".replace("-", MINUS)


def _render_correlation_image(values: Matrix) -> QImage:
    """Return an image with one pixel per element of `values`."""
    palette, steps = theme.current, np.linspace(-1, 1, 255)[:, np.newaxis]
    colors = np.where(steps > 0, parse_rgb(palette.above), parse_rgb(palette.below))
    max_intensity = _MAX_INTENSITY[palette.is_dark]
    shades = np.rint(
        parse_rgb(palette.floor) + (colors - parse_rgb(palette.floor)) * np.abs(steps) * max_intensity
    ).astype(np.uint8)
    pixels = shades[np.rint(127 * (1 + np.nan_to_num(values))).astype(int)]
    height, width = values.shape
    return QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()

"""A custom-painted slider with mouse and keyboard control."""

from dataclasses import dataclass
from fractions import Fraction

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QSlider

from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import FontSpec, to_qcolor

_KEY = Qt.Key
_KEY_STEPS: dict[int, Fraction] = {
    _KEY.Key_Right: Fraction(1, 100),
    _KEY.Key_Up: Fraction(1, 100),
    _KEY.Key_Left: Fraction(-1, 100),
    _KEY.Key_Down: Fraction(-1, 100),
    _KEY.Key_PageUp: Fraction(1, 10),
    _KEY.Key_PageDown: Fraction(-1, 10),
    _KEY.Key_End: Fraction(1),
    _KEY.Key_Home: Fraction(-1),
}
_RESOLUTION = 1000
_INSET, _GROOVE_Y = 10, 11


@dataclass(frozen=True)
class SliderMarks:
    """Positions on a slider, as fractions of its length."""

    handle: float = 0.0
    best: float | None = None
    # The best value with the other parameters fixed.
    conditional_best: float | None = None
    truth: float | None = None
    is_guess: bool = False
    # What the position means, if that differs from the number in the box.
    annotation: str = ""


class Slider(QSlider):
    """A slider that displays the given `SliderMarks`, and only emits the positions that the user requests."""

    dragged = Signal(object)
    stepped = Signal(object)
    released = Signal()
    focused = Signal()

    def __init__(self, name: str, height: int = 22) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marks = SliderMarks()
        # Draws the focus ring without the focus, which a presentation keeps for the remote control.
        self.is_active = False
        self._grab_offset: float | None = None
        self.setRange(0, _RESOLUTION)
        self.setFixedHeight(height)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @property
    def is_dragging(self) -> bool:
        return self._grab_offset is not None

    def set_handle_and_marker_positions(self, marks: SliderMarks) -> None:
        if marks != self.marks:
            self.marks = marks
            self.setValue(round(marks.handle * _RESOLUTION))
            self.update()

    def to_pixel_position(self, fraction: float) -> QPointF:
        return QPointF(_INSET + min(max(fraction, 0), 1) * (self.width() - 2 * _INSET), _GROOVE_Y)

    def minimumSizeHint(self) -> QSize:
        return QSize(60, self.height())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.sliderPressed.emit()
            offset = event.position().x() - self.to_pixel_position(self.marks.handle).x()
            # A press on the handle does not move it.
            self._grab_offset = offset if abs(offset) <= _INSET else 0.0
            if abs(offset) > _INSET:
                self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grab_offset is not None:
            fraction = (event.position().x() - self._grab_offset - _INSET) / (self.width() - 2 * _INSET)
            self.dragged.emit(Fraction(round(min(max(fraction, 0), 1) * _RESOLUTION), _RESOLUTION))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._grab_offset = None
            self.released.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Emit `stepped` for an arrow, page, Home or End key."""
        if event.key() in _KEY_STEPS:
            self.stepped.emit(_KEY_STEPS[event.key()])
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Propagate the event, so that the wheel never changes the value."""
        event.ignore()  # The wheel scrolls the enclosing list, and must not change a value.

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focused.emit()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        colors, marks = theme.current, self.marks
        color, handle = colors.guess if marks.is_guess else colors.muted, self.to_pixel_position(marks.handle)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.35)
            painter.setPen(Qt.PenStyle.NoPen)
            for brush_color, right in (
                (to_qcolor(colors.axis, 0.35), self.width()),
                (to_qcolor(color), handle.x()),
            ):
                painter.setBrush(brush_color)
                painter.drawRoundedRect(QRectF(0, _GROOVE_Y - 2, right, 4), 2, 2)
            if marks.annotation:
                line = (text.Run(marks.annotation, FontSpec(10), colors.muted),)
                is_right_aligned = (marks.best or 0) < 0.55
                text.draw_text_line(
                    painter,
                    (self.width() - text.measure_line_width(line)) * is_right_aligned,
                    self.height() - 2,
                    line,
                )
                painter.setPen(Qt.PenStyle.NoPen)
            if marks.truth is not None:
                painter.setBrush(to_qcolor(colors.truth))
                for y_offset in (-7, -2.5, 2, 6.5):
                    painter.drawEllipse(self.to_pixel_position(marks.truth) + QPointF(0, y_offset), 1.4, 1.4)
            if marks.conditional_best is not None:
                self._draw_diamond_marker(painter, marks.conditional_best, colors.window)
            if marks.best is not None:
                tick = self.to_pixel_position(marks.best)
                painter.fillRect(QRectF(tick.x() - 1, _GROOVE_Y - 6, 2, 16), to_qcolor(colors.best))
                self._draw_diamond_marker(painter, marks.best, colors.best)
            painter.setPen(Qt.PenStyle.NoPen)
            rings = [(to_qcolor(color, 0.25), 10.5)] * (self.hasFocus() or self.is_active) + [
                (to_qcolor(color), 7.5),
                (to_qcolor(colors.card), 3),
            ]
            for brush_color, radius in rings:
                painter.setBrush(brush_color)
                painter.drawEllipse(handle, radius, radius)

    def _draw_diamond_marker(self, painter: QPainter, fraction: float, fill: str) -> None:
        center = self.to_pixel_position(fraction) + QPointF(0, 13)
        painter.setPen(QPen(to_qcolor(theme.current.best), 1.2))
        painter.setBrush(to_qcolor(fill))
        painter.drawPolygon(
            [center + QPointF(*offset) for offset in ((0, -3.6), (3.6, 0), (0, 3.6), (-3.6, 0))]
        )

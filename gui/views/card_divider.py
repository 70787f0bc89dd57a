"""The draggable gap between two cards."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import to_qcolor
from gui.widgets.tooltips import set_tooltip

_GRIP_LENGTH, _GRIP_THICKNESS = 44, 4
# In percent of the view grid.
_KEY_STEPS = {
    Qt.Key.Key_Left: -2,
    Qt.Key.Key_Up: -2,
    Qt.Key.Key_Right: 2,
    Qt.Key.Key_Down: 2,
    Qt.Key.Key_PageUp: -10,
    Qt.Key.Key_PageDown: 10,
}


class CardDivider(QWidget):
    """Invisible until it is hovered or focused."""

    # The requested x or y of the divider's left or top side, in the parent's pixels.
    dragged = Signal(float)
    # The requested change of position, in percent of the view grid.
    stepped = Signal(float)

    def __init__(self, parent: QWidget, is_vertical: bool) -> None:
        super().__init__(parent)
        self.is_vertical = is_vertical
        self._press_offset = 0.0
        self.setCursor(Qt.CursorShape.SplitHCursor if is_vertical else Qt.CursorShape.SplitVCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setAccessibleName(f"Divider between {'columns' if is_vertical else 'rows'} of cards")
        set_tooltip(self, "Drag to resize the cards, or use the arrow keys")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Record the press position within the divider, as the offset for a drag."""
        self._press_offset = event.position().x() if self.is_vertical else event.position().y()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Emit `dragged` with the divider's requested position while the left button is down."""
        if event.buttons() & Qt.MouseButton.LeftButton and (parent := self.parentWidget()):
            # The local position may be relative to where the divider was before the previous move.
            position = parent.mapFromGlobal(event.globalPosition())
            self.dragged.emit((position.x() if self.is_vertical else position.y()) - self._press_offset)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Emit `stepped` for an arrow or page key."""
        if step := _KEY_STEPS.get(Qt.Key(event.key())):
            self.stepped.emit(step)
        else:
            super().keyPressEvent(event)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the grip, only while the divider is hovered or focused."""
        if not (self.underMouse() or self.hasFocus()):
            return
        grip = QRectF(0, 0, _GRIP_THICKNESS, _GRIP_LENGTH)
        grip = grip if self.is_vertical else grip.transposed()
        grip.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(to_qcolor(theme.current.text if self.hasFocus() else theme.current.axis))
            painter.drawRoundedRect(grip, 2, 2)

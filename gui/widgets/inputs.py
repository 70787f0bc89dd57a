"""A combo box, and the popover that opens below a button."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLayout,
    QWidget,
)

from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.style import icons, notation, theme
from gui.style.theme import CONTROL, STRONG, to_qcolor
from gui.widgets.box_layouts import make_vbox
from gui.widgets.tooltips import set_tooltip


class ComboBox(QComboBox):
    """A combo box that reports only the user's selections."""

    def __init__(self, tooltip: str, on_selected: Callable[[int], object]) -> None:
        super().__init__()
        self._items: list[str] = []
        self.extra_width = 0
        set_tooltip(self, tooltip)
        self.setAccessibleName(tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(7)
        self.setMaxVisibleItems(16)
        self.activated.connect(on_selected)

    def set_items_and_current_index(self, items: list[str], current_index: int) -> None:
        if items != self._items:
            self._items = items
            self.clear()
            self.addItems(items)
            max_item_width = max(
                (text.measure_string_width(item[:60], CONTROL) for item in items[:200]), default=0
            )
            self.view().setMinimumWidth(round(max_item_width) + 44)
        self.setCurrentIndex(current_index)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(self.extra_width, 0)

    def widen_to_fit_text(self, max_extra_width: int) -> None:
        """Add up to `max_extra_width` pixels to the size hint, if the current item needs them."""
        required_width = round(text.measure_string_width(self.currentText()[:60], STRONG)) + 32
        extra_width = max(min(required_width - super().sizeHint().width(), max_extra_width), 0)
        if extra_width != self.extra_width:
            self.extra_width = extra_width
            self.updateGeometry()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.4)
            painter.setPen(to_qcolor(theme.current.text if self.hasFocus() else theme.current.well))
            painter.setBrush(to_qcolor(theme.current.card))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            label = text.elide_to_width(
                notation.translate_name_if_model_symbol(self.currentText() or self.placeholderText()),
                STRONG,
                self.width() - 30,
            )
            text.draw_text_line(
                painter, 9, round(self.height() / 2 + 4.7), (text.Run(label, STRONG, theme.current.text),)
            )
            icons.draw_icon(
                painter, "down", QRectF(self.width() - 20, self.height() / 2 - 7, 14, 14), theme.current.muted
            )


class Popover(QFrame):
    """A panel under a button, which closes on a click elsewhere."""

    def __init__(self, parent: QWidget, width: int, *items: QWidget | QLayout | int) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popover")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self.setLayout(make_vbox(*items, spacing=8, margins=(14, 12, 14, 12)))
        self.setFixedWidth(width)

    def fit_height_to_contents(self) -> None:
        """Set the height for the fixed width. `adjustSize` would wrap the text for a different width."""
        if layout := self.layout():
            layout.activate()
        self.setFixedHeight(
            self.heightForWidth(self.width()) if self.hasHeightForWidth() else self.sizeHint().height()
        )

    def open_below_button(self, button: QWidget) -> None:
        self.fit_height_to_contents()
        window_rect = button.window().geometry()
        corner = button.mapToGlobal(QPoint(0, button.height() + 4))
        x = min(corner.x(), window_rect.right() - self.width() - 8)
        self.move(x, max(window_rect.top(), min(corner.y(), window_rect.bottom() - self.height() - 8)))
        self.show()

"""The main window's toolbar."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QMenu, QWidget

from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.store.layouts import TABS
from gui.style import icons, theme
from gui.style.theme import TITLE, to_qcolor
from gui.widgets.box_layouts import STRETCH, make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.menu_helpers import open_menu_below

_LABELS = {"open": "Open", "examples": "Examples", "generate": "Generate", "table": "Table"}
_MIN_WIDTH_FOR_LABELS = 1230


class ToolBar(QWidget):
    def __init__(self, actions: Mapping[str, QAction], menu: QMenu) -> None:
        super().__init__()
        self.buttons = {
            name: Button(label, name).bind_action(actions[name]) for name, label in _LABELS.items()
        }
        self.history_buttons = [Button(icon=name).bind_action(actions[name]) for name in ("undo", "redo")]
        self.tabs = {
            name: Button(name, button_style=ButtonStyle.TAB).bind_action(actions[f"layout {name}"])
            for name in TABS
        }
        self._tab_container = wrap_layout_in_widget(
            make_hbox(*self.tabs.values(), spacing=2, margins=(3, 0, 3, 0))
        )
        self._tab_container.setFixedHeight(32)
        self.present_button = Button(icon="present").bind_action(actions["present"])
        self._main_menu = menu
        self.menu_button = Button(icon="menu").bind_action(actions["menu"])
        left, right = (
            make_hbox(*self.buttons.values(), spacing=4),
            make_hbox(*self.history_buttons, self.present_button, self.menu_button, spacing=4),
        )
        self.setLayout(make_hbox(left, STRETCH, self._tab_container, STRETCH, right, margins=(136, 0, 12, 0)))
        self.setFixedHeight(52)

    def open_main_menu(self) -> None:
        open_menu_below(self._main_menu, self.menu_button)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Show the buttons' labels only if the toolbar is wide enough."""
        for name, button in self.buttons.items():
            button.set_label_and_icon(_LABELS[name] * (self.width() >= _MIN_WIDTH_FOR_LABELS))

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the logo, the application's name and the background of the tabs."""
        with QPainter(self) as painter:
            icons.draw_icon(painter, "plumb", QRectF(14, 13, 26, 26), theme.current.text)
            text.draw_text_line(painter, 42, 31, (text.Run("Plumbline", TITLE, theme.current.text),))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(to_qcolor(theme.current.well))
            painter.drawRoundedRect(QRectF(self._tab_container.geometry()), 10, 10)

"""Helpers that populate and open menus."""

from collections.abc import Callable

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import (
    QMenu,
    QWidget,
)

from gui.rendering import text
from gui.style.theme import CONTROL
from gui.widgets.tooltips import format_tooltip_as_html


def add_menu_action(
    menu: QMenu, label: str, callback: Callable[[], object], disabled_reason: str = ""
) -> None:
    """Add an action to `menu`. A non-empty `disabled_reason` disables it and becomes its tooltip."""
    action = menu.addAction(label, callback)
    action.setEnabled(not disabled_reason)
    action.setToolTip(format_tooltip_as_html(disabled_reason))
    menu.setToolTipsVisible(True)


def elide_and_escape_menu_text(label: str) -> str:
    return text.elide_to_width(label, CONTROL, 420).replace("&", "&&").replace("\t", " ")


def open_menu_below(menu: QMenu, button: QWidget) -> None:
    corner = button.mapToGlobal(QPoint(0, button.height() + 2))
    corner.setX(min(corner.x(), button.window().geometry().right() - menu.sizeHint().width() - 8))
    menu.popup(corner)

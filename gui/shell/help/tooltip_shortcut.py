"""A shortcut that shows the focused control's tooltip, in the window and in its dialogs and popovers."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QApplication, QDialog, QToolTip, QWidget

from gui.widgets.inputs import Popover
from gui.widgets.tooltips import format_tooltip_as_html


def show_focused_widget_tooltip() -> None:
    if (control := QApplication.focusWidget()) is None:
        return
    tooltip, position = _find_own_or_ancestor_tooltip(control), control.mapToGlobal(control.rect().center())
    if isinstance(control, QAbstractItemView):
        index = control.currentIndex()
        if item_tooltip := index.data(Qt.ItemDataRole.ToolTipRole):
            tooltip, position = (
                item_tooltip,
                control.viewport().mapToGlobal(control.visualRect(index).center()),
            )
    QToolTip.showText(position, tooltip, control)


def _find_own_or_ancestor_tooltip(control: QWidget) -> str:
    """Return the tooltip of `control` or of its nearest ancestor that has one, or else its accessible
    name.
    """
    ancestor = control
    while not (ancestor.toolTip() or ancestor.isWindow()) and (parent := ancestor.parentWidget()):
        ancestor = parent
    return ancestor.toolTip() or format_tooltip_as_html(control.accessibleName())


class TooltipShortcut(QObject):
    """Adds `command` to each dialog or popover that gains the focus, since they block the window's
    shortcuts.
    """

    def __init__(self, window: QWidget, command: QAction) -> None:
        super().__init__(window)
        self._window, self._command = window, command
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._add_shortcut_to_focused_dialog)

    def _add_shortcut_to_focused_dialog(self) -> None:
        control = QApplication.focusWidget()
        top_level_widget = control.window() if control else None
        if isinstance(top_level_widget, QDialog | Popover) and self._is_window_or_descendant(
            top_level_widget
        ):
            top_level_widget.addAction(self._command)

    def _is_window_or_descendant(self, widget: QWidget | None) -> bool:
        """Return whether `widget` is the window or a descendant.

        `isAncestorOf` stops at a dialog's boundary.
        """
        return widget is not None and (
            widget is self._window or self._is_window_or_descendant(widget.parentWidget())
        )

"""The Help menu's actions. Their dialogs are imported lazily."""

from PySide6.QtGui import QKeySequence

from gui.shell.actions.target import ActionTarget, WindowAction
from gui.shell.help.tooltip_shortcut import show_focused_widget_tooltip
from gui.store.action import Action


def _open_search_dialog(window: ActionTarget) -> None:
    from gui.shell.help.search import SearchDialog

    SearchDialog(window, window.menus.records).open()


def _open_shortcuts_dialog(window: ActionTarget) -> None:
    from gui.shell.help.dialogs import ShortcutsDialog

    ShortcutsDialog(window.window(), window.menus.records).open()


def _open_log_dialog(window: ActionTarget) -> None:
    from gui.shell.help.dialogs import LogDialog

    LogDialog(window.window()).open()


def _open_about_dialog(window: ActionTarget) -> None:
    from gui.shell.help.dialogs import AboutDialog

    AboutDialog(window.window()).open()


# fmt: off
HELP_ACTIONS: tuple[WindowAction, ...] = (
    Action("search", "Help", "Search…", QKeySequence.StandardKey.Find,
           "Find any command, page, view or example", _open_search_dialog),
    Action("keys", "Help", "Keyboard shortcuts", QKeySequence.StandardKey.HelpContents,
           "Every key, on one sheet", _open_shortcuts_dialog),
    Action("tip", "", "Show the control’s tooltip", "Shift+F1", "Of the control that has the focus",
           lambda window: show_focused_widget_tooltip()),
    Action("tour", "Help", "Take the tour", "", "Why least squares is maximum likelihood, in five minutes",
           lambda window: window.talk_controller.start_guided_tour()),
    Action("log", "Help", "Open the log", "", "The details of any error, to copy into a bug report",
           _open_log_dialog),
    Action("about", "Help", "About Plumbline", "", "The version and the credits", _open_about_dialog),
)
# fmt: on

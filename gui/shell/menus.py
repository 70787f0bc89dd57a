"""Builds the `QAction`s and menus from the action table, and updates them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from core.workspace.snapshot import Snapshot
from gui.store.action import Action, get_key_sequences
from gui.store.store import Store
from gui.widgets.menu_helpers import elide_and_escape_menu_text
from gui.widgets.tooltips import DISABLED_REASON_PROPERTY, format_tooltip_as_html

THEME_MENU, RENDERER_MENU = "View/Theme", "View/3D renderer"
# A separator is inserted above each of these actions.
_FIRST_IN_GROUP = (
    *("save", "reload", "examples", "quit", "exclude", "editing", "build", "unit sigma"),
    *("next page", "best", "theme None", "capture", "export table", "tour", "log"),
)
# macOS moves these to the application menu. By default, Qt would infer the roles from the text.
_MENU_ROLES = {"quit": QAction.MenuRole.QuitRole, "about": QAction.MenuRole.AboutRole}


class Menus:
    """The menus, shown under one button and in the native menu bar if the platform has one."""

    def __init__(
        self, window: QWidget, records: Sequence[Action[Any]], run_action: Callable[[Action[Any]], object]
    ) -> None:
        self.records = records
        self.commands = {
            record.name: _create_qaction(window, record, partial(run_action, record)) for record in records
        }
        self._gesture_key: object = None
        self.root = QMenu(window)
        self.by_path = {"": self.root}
        for record in records:
            if record.menu:
                self._add_action_to_menu(record)
        menu_bar = QMenuBar(window)
        if menu_bar.isNativeMenuBar():
            menu_bar.addActions(self.root.actions())
        else:
            menu_bar.hide()

    def update_action_states(self, store: Store, theme_name: str | None, use_gl: bool) -> None:
        snapshot, history = store.snapshot, store.history
        # After its first step, a slider's gesture changes no action.
        previous_key, self._gesture_key = self._gesture_key, None
        if store.is_in_gesture and isinstance(snapshot, Snapshot) and snapshot.state.guess:
            undo_name = history.undo_stack[-1].name if history.undo_stack else ""
            self._gesture_key = snapshot.analysis.cache_token, snapshot.state.display, undo_name
            if self._gesture_key == previous_key:
                return
        for record in self.records:
            command, tooltip, is_enabled = (
                self.commands[record.name],
                record.tooltip,
                record.is_enabled(snapshot),
            )
            if record.name in ("undo", "redo"):
                steps = history.undo_stack if record.name == "undo" else history.redo_stack
                is_enabled, tooltip = (
                    bool(steps),
                    f"{record.text} “{steps[-1].name}”" if steps else record.text,
                )
                command.setText(elide_and_escape_menu_text(tooltip))
            if (is_enabled, tooltip) != (command.isEnabled(), command.statusTip()):
                command.setStatusTip(tooltip)
                command.setToolTip(
                    format_tooltip_as_html(tooltip if is_enabled else f"{tooltip}\n{record.disabled_reason}")
                )
                command.setEnabled(is_enabled)
            if record.is_checked:
                command.setChecked(record.is_checked(snapshot.state))
            elif record.menu == THEME_MENU:
                command.setChecked(record.name == f"theme {theme_name}")
            elif record.menu == RENDERER_MENU:
                command.setChecked((record.name == "renderer gl") == use_gl)

    def _add_action_to_menu(self, record: Action[Any]) -> None:
        # If the action starts a submenu, the separator goes above the submenu.
        if record.name in _FIRST_IN_GROUP:
            (
                self.by_path.get(record.menu) or self._get_or_create_menu(record.menu.rpartition("/")[0])
            ).addSeparator()
        self._get_or_create_menu(record.menu).addAction(self.commands[record.name])

    def _get_or_create_menu(self, path: str) -> QMenu:
        if path not in self.by_path:
            parent, _, title = path.rpartition("/")
            menu = self.by_path[path] = self._get_or_create_menu(parent).addMenu(title)
            menu.setToolTipsVisible(True)
            menu.menuAction().setMenuRole(QAction.MenuRole.NoRole)
        return self.by_path[path]


def _create_qaction(window: QWidget, record: Action[Any], callback: Callable[[], object]) -> QAction:
    command = QAction(record.text, window)
    command.setProperty(DISABLED_REASON_PROPERTY, record.disabled_reason)
    is_checkable = record.is_toggle or record.is_checked is not None
    command.setCheckable(is_checkable or record.menu in (THEME_MENU, RENDERER_MENU))
    command.setShortcuts([keys for keys in get_key_sequences(record) if not keys.isEmpty()])
    command.setMenuRole(_MENU_ROLES.get(record.name, QAction.MenuRole.NoRole))
    command.triggered.connect(lambda: callback())
    window.addAction(command)
    return command

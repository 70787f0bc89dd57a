"""The main window's interface for actions, which avoids a circular import."""

from collections.abc import Mapping
from typing import Protocol

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from gui.documents.files import FileController
from gui.panels.sidebar import SideBar
from gui.panels.toolbar import ToolBar
from gui.presentation.talk_controller import TalkController
from gui.rendering.renderer import RendererSelector
from gui.shell.menus import Menus
from gui.store.action import Action
from gui.store.parameter_animation import ParameterAnimation
from gui.store.store import Store
from gui.views.view_grid import ViewGrid


class ActionTarget(Protocol):
    store: Store
    files: FileController
    talk_controller: TalkController
    view_grid: ViewGrid
    parameter_animation: ParameterAnimation
    sidebar: SideBar
    toolbar: ToolBar
    renderer: RendererSelector
    menus: Menus

    @property
    def commands(self) -> Mapping[str, QAction]: ...

    def window(self) -> QWidget:
        """Return the parent for dialogs. It is `QWidget.window`."""

    def toggle_data_generator_panel(self) -> None: ...

    def cancel_or_dismiss_on_escape(self) -> None: ...

    def set_theme(self, name: str | None) -> None: ...

    def prompt_to_save_and_quit(self) -> None: ...


type WindowAction = Action[ActionTarget]

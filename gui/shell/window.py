"""The main window, which creates and connects its child widgets."""

from functools import partial

from PySide6.QtCore import QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QWidget

from core.data.overlay import RowSet
from core.estimators.fit.result import find_aliased_terms_to_remove, is_aliased_or_saturated
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import Snapshot
from core.workspace.state import DataOrigin, State
from gui.documents.files import FileController
from gui.panels.equation_bar import EquationBar
from gui.panels.side_bar_handle import SideBarHandle
from gui.panels.sidebar import SideBar
from gui.panels.status import MessageBanner, StatusBar
from gui.panels.toolbar import ToolBar
from gui.presentation.talk_controller import TalkController
from gui.rendering.renderer import RendererSelector
from gui.runtime.exceptions import catch_exceptions
from gui.shell.actions.pictures import ROW_LABELS_ACTION
from gui.shell.actions.registry import ACTIONS
from gui.shell.help.tooltip_shortcut import TooltipShortcut
from gui.shell.menus import Menus
from gui.store.commands import format_term_removal_label, remove_aliased_terms, switch_to_layout
from gui.store.layout_edits import is_side_bar_folded
from gui.store.layouts import LAYOUTS, MIN_TILED_WINDOW_SIZE, MIN_WINDOW_SIZE, is_experiment_shown
from gui.store.parameter_animation import ParameterAnimation
from gui.store.store import Store
from gui.style import theme
from gui.views.view_grid import ViewGrid
from gui.widgets.box_layouts import make_hbox, make_vbox
from gui.widgets.focus import focus_adjacent_tab_stop
from gui.widgets.mime_data import get_local_files


class MainWindow(QWidget):
    theme_applied = Signal()

    def __init__(self, state: State, use_gl: bool = False, theme_name: str | None = None) -> None:
        super().__init__()
        self._theme_name, self._painted_theme = theme_name, theme.current
        self._color_scheme = QApplication.styleHints().colorScheme()
        self.store: Store = Store(state)
        # The store must still exist when the views receive their hide events.
        self.store.setParent(self)
        self._apply_theme()
        self.renderer: RendererSelector = RendererSelector(self, use_gl)
        self.parameter_animation: ParameterAnimation = ParameterAnimation(self.store)
        self.files: FileController = FileController(self.store, self)
        self.talk_controller: TalkController = TalkController(self, ACTIONS)
        self.theme_applied.connect(self.talk_controller.theme_changed)
        self.menus: Menus = Menus(self, ACTIONS, lambda record: record.run(self))
        self.commands = self.menus.commands
        TooltipShortcut(self, self.commands["tip"])
        self.menus.by_path["Talk"].insertMenu(self.commands["capture"], self.talk_controller.display_menu)
        self.menus.by_path["File"].insertMenu(self.commands["paste"], self.files.recent_menu)
        self.toolbar: ToolBar = ToolBar(self.commands, self.menus.root)
        self.sidebar: SideBar = SideBar(self.store, self.commands)
        self.side_bar_handle = SideBarHandle().bind_action(self.commands["side bar"])
        self.equation_bar = EquationBar(self.store)
        self.view_grid: ViewGrid = ViewGrid(self.store, use_gl)
        self.status_bar = StatusBar(self.store, self.commands)
        # Fit warnings are part of the layout. Errors are an overlay, so that they do not move the views.
        self.warning_banner, self.error_banner = MessageBanner(), MessageBanner()
        self._last_undo_stack, self._last_layout_name = self.store.history.undo_stack, state.display.layout
        self._warnings: tuple[str, ...] = ()
        main_layout = make_vbox(
            self.equation_bar,
            self.warning_banner,
            self.view_grid,
            self.talk_controller.scene_list_container,
            spacing=10,
            margins=(0, 0, 12, 0),
        )
        main_layout.setStretchFactor(self.view_grid, 1)
        self.setLayout(
            make_vbox(
                self.toolbar,
                make_hbox(self.sidebar, self.side_bar_handle, main_layout, spacing=0),
                self.status_bar,
                spacing=0,
            )
        )
        self.error_banner.setParent(self)
        self.setAcceptDrops(True)
        self.setMinimumSize(*MIN_WINDOW_SIZE)

        self.store.changed.connect(self._sync_side_bar_with_layout)
        self.store.changed.connect(self._update_title_menus_and_banners)
        self.store.failed.connect(self._show_error_banner)
        self.store.notice_posted.connect(self._show_error_banner)
        self.renderer.changed.connect(self._switch_3d_renderer)
        self.renderer.message_posted.connect(self._show_error_banner)
        self.view_grid.lost_focus.connect(self.sidebar.focus_current_page)
        self.warning_banner.remedy_button.connect_click(partial(remove_aliased_terms, self.store))
        self.warning_banner.remedies_page_button.connect_click(
            lambda: switch_to_layout(self.store, "Collinearity")
        )
        self.files.opened.connect(self._hide_error_and_show_sliders)
        self.files.documents.save_controller.changed.connect(self._update_title)
        self.sidebar.parameter_panel.activated.connect(self.equation_bar.keep_term_visible)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_system_color_scheme)
        self.store.sync_notation_and_emit_changed()
        self.sidebar.show_parameter_sliders_page()

    def toggle_data_generator_panel(self) -> None:
        if self.sidebar.is_generator_visible and not self.sidebar.isHidden():
            self.sidebar.show_parameter_sliders_page()
        elif self.store.state.generator_parameters is None:
            self.files.confirm_and_replace_data(
                create_textbook_state_showing_truth(), "Generate data", self._show_data_generator_panel
            )
        else:
            self._show_data_generator_panel()

    def is_row_labeling_enabled(self) -> bool:
        """Return whether exported pictures and talks name rows by label. The choice is never saved."""
        return self.commands[ROW_LABELS_ACTION].isChecked()

    def cancel_or_dismiss_on_escape(self) -> None:
        if self.store.jobs.foreground_job:
            self.store.cancel_jobs_and_undo_unfitted_edits()
        elif self.error_banner.isVisible():
            self.error_banner.hide()
        elif self.store.state.display.maximized_view:
            self.store.update_display(maximized_view="")
        elif self.store.state.display.selection:
            self.store.update_display(selection=RowSet())
        elif self.sidebar.currentIndex():
            self.sidebar.show_parameter_sliders_page()

    @property
    def current_theme(self) -> theme.Theme:
        """The selected theme, which may not have been applied yet."""
        is_dark = self._color_scheme == Qt.ColorScheme.Dark
        return theme.THEMES.get(self._theme_name or "", theme.DARK if is_dark else theme.LIGHT)

    def set_theme(self, name: str | None) -> None:
        """Select and persist the theme `name`. None follows the system's colour scheme."""
        self._theme_name = name
        QSettings().setValue("theme", name or "")
        # Qt would restyle the hidden views too, which takes four times as long.
        self.view_grid.delete_hidden_views()
        # Deferred, because both steps in one event would block the GUI noticeably.
        QTimer.singleShot(1, self, self._apply_theme)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Move the focus to the adjacent tab stop in reading order."""
        return focus_adjacent_tab_stop(self, forwards)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """Open the dropped file, or show an error if there are several."""
        paths = get_local_files(event.mimeData())
        if len(paths) == 1:
            self.files.open_document_or_import_table(paths[0])
        else:
            self._show_error_banner(
                f"Plumbline shows one table at a time, and {len(paths)} files were dropped."
            )

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Switch between the tiled and the compact layout, and reposition the error banner."""
        is_compact = self.height() < MIN_TILED_WINDOW_SIZE[1]
        self.view_grid.set_vertically_stacked(is_compact)
        self.sidebar.parameter_panel.set_min_visible_slider_count(3 if is_compact else 1)
        self.talk_controller.fit_scene_list_to_window_height()
        self._position_error_banner()

    def prompt_to_save_and_quit(self) -> None:
        """Close the window, prompting first if there are unsaved changes."""
        self.files.documents.prompt_to_save_and_close(self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        """Prompt to save unsaved changes, or else stop the jobs and close."""
        if not self.files.documents.allow_close_or_prompt_to_save(self.close, event.spontaneous()):
            event.ignore()
            return
        self.parameter_animation.stop()
        self.store.stop_timer_and_jobs(owner=self)

    def _sync_side_bar_with_layout(self) -> None:
        state = self.store.snapshot.state
        self.sidebar.set_folded(is_side_bar_folded(state))
        self.sidebar.set_sliders_shown(
            LAYOUTS[state.display.layout].has_sliders
            or any(view.depends_on_guess for view in self.view_grid.visible_views)
        )

    def _update_title_menus_and_banners(self) -> None:
        snapshot, history = self.store.snapshot, self.store.history
        self._update_title()
        self.equation_bar.update()
        # An edit or a page change dismisses the error.
        if (
            history.undo_stack is not self._last_undo_stack
            or history.state.display.layout != self._last_layout_name
        ):
            self._last_undo_stack, self._last_layout_name = history.undo_stack, history.state.display.layout
            self.error_banner.hide()
        if theme.current is not self._painted_theme:
            self._painted_theme = theme.current
            self.update()
        self.menus.update_action_states(self.store, self._theme_name, self.renderer.use_gl)
        warnings = snapshot.analysis.warnings if isinstance(snapshot, Snapshot) else ()
        if snapshot.state.source.origin is DataOrigin.DRAWN and snapshot.table.row_count < 4:
            warnings = ()  # Small-sample warnings are redundant while the first points are drawn.
        is_remedy_needed = isinstance(snapshot, Snapshot) and is_aliased_or_saturated(snapshot.least_squares)
        if is_remedy_needed and LAYOUTS[snapshot.state.display.layout].has_methods:
            warnings = ()  # These pages address the same problem, and need the height.
        if is_experiment_shown(snapshot.state):
            warnings = ()  # They concern the loaded data.
        # Deferred during a gesture, because showing the banner would move the views.
        if warnings != self._warnings and not self.store.is_in_gesture:
            self._warnings = warnings
            self.warning_banner.show_message(" ".join(warnings))
            terms = (
                find_aliased_terms_to_remove(snapshot.least_squares)
                if warnings and isinstance(snapshot, Snapshot)
                else ()
            )
            self.warning_banner.remedies_page_button.setVisible(is_remedy_needed)
            self.warning_banner.remedy_button.setVisible(bool(terms))
            self.warning_banner.remedy_button.set_label_and_icon(format_term_removal_label(terms))

    def _switch_3d_renderer(self, use_gl: bool) -> None:
        self.view_grid.set_opengl_enabled_and_recreate_views(use_gl)
        self.store.sync_notation_and_emit_changed()

    def _update_title(self) -> None:
        save_controller = self.files.documents.save_controller
        self.setWindowTitle(f"{save_controller.title.replace('[*]', '[*][*]')}[*] – Plumbline")
        self.setWindowModified(bool(save_controller.unsaved_change_descriptions))

    def _show_data_generator_panel(self) -> None:
        self.store.update_display(truth=True)
        self.sidebar.show_data_generator_page()

    def _hide_error_and_show_sliders(self) -> None:
        self.error_banner.hide()
        self.sidebar.show_parameter_sliders_page()

    def _show_error_banner(self, message: str) -> None:
        self._last_undo_stack, self._last_layout_name = (
            self.store.history.undo_stack,
            self.store.state.display.layout,
        )
        self.error_banner.show_message(message)
        self.error_banner.raise_()
        self._position_error_banner()

    def _position_error_banner(self) -> None:
        side_bar_width = self.side_bar_handle.geometry().right() + 1
        width = min(720, self.width() - side_bar_width - 60)
        height = max(self.error_banner.heightForWidth(width), 40)
        left = (self.width() + side_bar_width - width) // 2
        self.error_banner.setGeometry(left, self.height() - height - 46, width, height)

    def _apply_system_color_scheme(self, scheme: Qt.ColorScheme) -> None:
        self._color_scheme = scheme
        self._apply_theme()

    def _apply_theme(self) -> None:
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        theme.apply_theme(app, self.current_theme)
        self.store.sync_notation_and_emit_changed()
        self.theme_applied.emit()

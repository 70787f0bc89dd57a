"""Captures scenes, and starts and ends the presentation of the window's talk."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from PySide6.QtCore import QElapsedTimer, QObject, QSettings, Signal
from PySide6.QtGui import QAction, QGuiApplication, QScreen
from PySide6.QtWidgets import QMenu, QWidget

from core.workspace.state import Scene
from core.workspace.talk import scenes
from core.workspace.talk.bundled import TOUR, get_talk_path
from core.workspace.talk.playback import TalkPlayback
from gui.documents.files import FileController
from gui.panels.sidebar import SideBar
from gui.presentation.capture import capture_window_scene
from gui.presentation.displays import DisplayPlacement, list_non_audience_screens
from gui.presentation.screen_saver import inhibit_screen_saver
from gui.store.action import Action
from gui.store.store import Store
from gui.style.theme import Theme
from gui.widgets.box_layouts import make_vbox, wrap_layout_in_widget
from gui.widgets.menu_helpers import elide_and_escape_menu_text

if TYPE_CHECKING:
    from gui.presentation.notes import NotesWindow
    from gui.presentation.presenter import Presenter
    from gui.presentation.scene_list import SceneListPanel

_DISPLAY_SETTING_KEY = "talk/display"
_RESUME_TIMEOUT_MS = 20_000


class TalkHost(Protocol):
    """The main window's interface for `TalkController`, which avoids a circular import."""

    store: Store
    files: FileController
    sidebar: SideBar

    @property
    def commands(self) -> Mapping[str, QAction]: ...

    @property
    def current_theme(self) -> Theme: ...

    def window(self) -> QWidget: ...

    def set_theme(self, name: str | None) -> None: ...

    def is_row_labeling_enabled(self) -> bool: ...


class TalkController(QObject):
    """Manages the talk of a window. Its widgets are imported lazily, to keep startup fast."""

    # Emitted by the host after it applies a new theme.
    theme_changed = Signal()

    def __init__(self, host: TalkHost, actions: tuple[Action[Any], ...]) -> None:
        window = host.window()
        super().__init__(window)
        self._host, self._window, self._store, self._actions = host, window, host.store, actions
        self._scene_list_layout = make_vbox()
        self.scene_list_container = wrap_layout_in_widget(self._scene_list_layout)
        self.scene_list_container.hide()
        self.scene_list: SceneListPanel | None = None
        self.presenter: Presenter | None = None
        self.notes_window: NotesWindow | None = None
        self.display_menu = QMenu("Present on", window)
        self.display_menu.aboutToShow.connect(self._populate_audience_screen_menu)
        self._session: TalkPlayback | None = None
        self._time_since_exit = QElapsedTimer()
        self._window_state = window.windowState()
        # The selected scene index when a talk ended and the window could not go to its last scene.
        self._selected_index_at_exit: int | None = None
        self._has_scenes = False
        # Set during a full-screen talk.
        self._placement: DisplayPlacement | None = None
        self._store.changed.connect(self._show_scene_list_if_scenes_exist)
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        app.screenAdded.connect(self._assign_windows_to_screens)
        app.screenRemoved.connect(self._assign_windows_to_screens)

    def capture_window_as_new_scene(self) -> None:
        """Insert the window's content as a scene after the selected one, or at the end."""
        talk = self._store.state.scenes
        index = (
            self.scene_list.selected_index + 1
            if self.scene_list and self.scene_list.selected_index >= 0
            else len(talk)
        )
        scene = capture_window_scene(self._store.snapshot, talk[index - 1] if index else None)
        self._store.apply_edit(
            lambda state: scenes.splice_scenes(state, index, index, scene), "Capture a scene"
        )
        self.scene_list_container.setVisible(self._has_scenes)
        if self.scene_list and len(self._store.state.scenes) > len(talk):
            self.scene_list.mark_scene_as_displayed(index)

    def toggle_scene_list(self) -> None:
        self.scene_list_container.setVisible(self.scene_list_container.isHidden())

    def fit_scene_list_to_window_height(self) -> None:
        if self.scene_list:
            self.scene_list.set_compact_mode_for_height(self._window.height())

    def start_presentation(self, from_start: bool = True) -> None:
        """Present the talk in full screen. If there are no scenes, present the window's content."""
        talk = self._store.state.scenes or (capture_window_scene(self._store.snapshot, None),)
        # A remote's Play button sends Esc and F5 alternately, so F5 soon after an exit resumes.
        from_start &= not (
            self._time_since_exit.isValid()
            and self._time_since_exit.elapsed() < _RESUME_TIMEOUT_MS
            and self._is_talk_partly_presented(talk)
        )
        index = 0 if from_start else self._get_resume_scene_index()
        if from_start or self._session is None or self._session.scenes is not talk:
            self._session = TalkPlayback(talk)
        self._create_presenter_and_hide_window(self._session, index, is_full_screen=True).ended.connect(
            inhibit_screen_saver()
        )
        self._assign_windows_to_screens()

    def start_rehearsal(self) -> None:
        index, self._session = self._get_resume_scene_index(), TalkPlayback(self._store.state.scenes)
        presenter = self._create_presenter_and_hide_window(self._session, index)
        available_rect = self._window.screen().availableGeometry()
        notes = self._get_or_create_notes_window(presenter)
        # Inset from the screen's edges to allow for the window frames.
        available_rect.adjust(8, 40, -8, -16)
        notes.setGeometry(available_rect.adjusted(available_rect.width() // 2 + 16, 0, 0, 0))
        notes.show()
        presenter.setGeometry(
            available_rect.left(),
            available_rect.top(),
            available_rect.width() // 2,
            available_rect.width() * 9 // 32,
        )
        presenter.show()

    def start_guided_tour(self) -> None:
        """Present the self-guided tour at the window's geometry, without modifying the document."""
        from gui.documents.saving.validation import load_validated_document

        presenter = self._create_presenter_and_hide_window(
            TalkPlayback(load_validated_document(get_talk_path(TOUR)).scenes), 0
        )
        presenter.add_navigation_buttons()
        presenter.setGeometry(self._window.geometry())
        presenter.show()

    def _is_talk_partly_presented(self, talk: tuple[Scene, ...]) -> bool:
        return (
            self._session is not None and self._session.scenes is talk and self._session.index + 1 < len(talk)
        )

    def _get_resume_scene_index(self) -> int:
        """Return the selected scene's index, or the talk's last position if the window did not follow it."""
        selected_index, state = self.scene_list.selected_index if self.scene_list else -1, self._store.state
        if (
            selected_index == self._selected_index_at_exit
            and self._session
            and self._session.scenes is state.scenes
        ):
            return self._session.index
        return max(selected_index, 0)

    def _load_scene_unless_window_has_edits(self, scene_list: SceneListPanel, index: int) -> None:
        self._selected_index_at_exit = None
        if index == scene_list.selected_index:
            return
        if scenes.is_state_saved_in_a_scene(self._store.state):
            scene_list.load_scene_into_window(index)
        else:
            self._selected_index_at_exit = scene_list.selected_index
            self._store.notice_posted.emit(
                f"No scene has what is in the window, so it stays. Shift+F5 goes on from scene {index + 1}."
            )

    def _create_presenter_and_hide_window(
        self, session: TalkPlayback, index: int, is_full_screen: bool = False
    ) -> Presenter:
        from gui.presentation.presenter import Presenter

        self._store.end_gesture()
        self.presenter = Presenter(session, index, self._store.snapshot.state, self._actions)
        self._placement = DisplayPlacement(self.presenter) if is_full_screen else None
        self.presenter.store.set_row_labels_shown(self._host.is_row_labeling_enabled())
        self.presenter.ended.connect(self._restore_main_window_after_talk)
        self.presenter.theme_toggle_requested.connect(self._toggle_theme)
        self.theme_changed.connect(self.presenter.store.sync_notation_and_emit_changed)
        self.presenter.screen_swap_requested.connect(self._cycle_audience_screen)
        # The window is hidden, or a remote's keys could move one of its sliders.
        # Window managers discard the state of a hidden window.
        self._window_state = self._window.windowState()
        self._window.hide()
        return self.presenter

    def _get_or_create_notes_window(self, presenter: Presenter) -> NotesWindow:
        from gui.presentation.notes import NotesWindow

        self.notes_window = self.notes_window or NotesWindow(presenter)
        return self.notes_window

    def _assign_windows_to_screens(self) -> None:
        """Place the presenter and notes windows on their screens.

        Also called when a screen is added or removed.
        """
        if not (self.presenter and self._placement):
            return
        audience_screen, notes = self._get_audience_screen(), None
        if private_screens := list_non_audience_screens(audience_screen):
            window_screen = self._window.screen()
            notes_screen = window_screen if window_screen in private_screens else private_screens[0]
            notes = self._get_or_create_notes_window(self.presenter), notes_screen
        self._placement.show_windows_on_screens(audience_screen, notes)

    def _get_audience_screen(self) -> QScreen:
        """Return the configured screen, or else one that the main window is not on."""
        configured_name, window_screen = QSettings().value(_DISPLAY_SETTING_KEY), self._window.screen()
        return max(
            QGuiApplication.screens(),
            key=lambda screen: (screen.name() == configured_name, screen is not window_screen),
        )

    def _cycle_audience_screen(self) -> None:
        screens = QGuiApplication.screens()
        QSettings().setValue(
            _DISPLAY_SETTING_KEY, screens[screens.index(self._get_audience_screen()) - 1].name()
        )
        self._assign_windows_to_screens()

    def _populate_audience_screen_menu(self) -> None:
        self.display_menu.clear()
        for number, screen in enumerate(QGuiApplication.screens(), 1):
            size = screen.size() * screen.devicePixelRatio()
            label = elide_and_escape_menu_text(f"{number}  {screen.name()}, {size.width()} × {size.height()}")
            action = self.display_menu.addAction(
                label, partial(QSettings().setValue, _DISPLAY_SETTING_KEY, screen.name())
            )
            action.setCheckable(True)
            action.setChecked(screen is self._get_audience_screen())

    def _toggle_theme(self) -> None:
        self._host.set_theme("light" if self._host.current_theme.is_dark else "dark")

    def _restore_main_window_after_talk(self) -> None:
        presenter, self.presenter = self.presenter, None
        if presenter is None:
            return
        if self._placement:
            self._placement.hide_notes_and_stop_polling()
            self._placement = None
            self._time_since_exit.start()
        self._window.setWindowState(self._window_state)
        self._window.show()
        self._window.activateWindow()
        if self.notes_window:
            self.notes_window.close()
            self.notes_window.deleteLater()
            self.notes_window = None
        if self.scene_list and presenter.talk.scenes is self._store.state.scenes:
            self._load_scene_unless_window_has_edits(self.scene_list, presenter.talk.index)
        presenter.deleteLater()
        self._store.sync_notation_and_emit_changed()
        # Otherwise a number box may have the focus and consume shortcuts.
        self._host.sidebar.focus_current_page()

    def _show_scene_list_if_scenes_exist(self) -> None:
        if self._selected_index_at_exit is not None and scenes.is_state_saved_in_a_scene(self._store.state):
            self._selected_index_at_exit = None
        has_scenes = bool(self._store.state.scenes)
        if has_scenes and self.scene_list is None:
            from gui.presentation.scene_list import SceneListPanel

            self.scene_list = SceneListPanel(
                self._store,
                self._host.commands,
                self._host.files.documents.save_controller.confirm_data_replacement,
            )
            self._scene_list_layout.addWidget(self.scene_list)
            self.fit_scene_list_to_window_height()
        if has_scenes != self._has_scenes:
            self._has_scenes = has_scenes
            self.scene_list_container.setVisible(has_scenes)

"""Places a talk's two windows, and keeps the speaker's notes off the audience's display."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QRect, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QScreen
from PySide6.QtWidgets import QWidget

if TYPE_CHECKING:
    from gui.presentation.notes import NotesWindow

_POLL_INTERVAL_MS = 50
# Qt reports the requested screen until the window system corrects it, so one matching poll proves nothing.
_REQUIRED_MATCH_COUNT = 6
_POLLS_PER_ATTEMPT, _MAX_ATTEMPT_COUNT = 40, 3
_PLACEMENT_EVENTS = (
    QEvent.Type.Move,
    QEvent.Type.Resize,
    QEvent.Type.ScreenChangeInternal,
    QEvent.Type.WindowStateChange,
)


class DisplayPlacement(QObject):
    """Window systems place windows asynchronously, and may ignore the request.

    The notes window is therefore shown with its content hidden until both windows are on their screens.
    """

    def __init__(self, presenter: QWidget) -> None:
        super().__init__(presenter)
        self._presenter = presenter
        self._notes: NotesWindow | None = None
        self._target_screens: dict[QWidget, QScreen] = {}
        self._match_count = self._poll_count = 0
        self._was_confirmed = False
        self._timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._timer.timeout.connect(self._verify_or_retry_placement)

    def show_windows_on_screens(
        self, audience_screen: QScreen, notes: tuple[NotesWindow, QScreen] | None
    ) -> None:
        """Show the presenter on `audience_screen`, and the window in `notes` on its screen."""
        self.hide_notes_and_stop_polling()
        if notes:
            self._notes, notes_screen = notes
            self._notes.set_content_visible(False)
            self._target_screens[self._notes] = notes_screen
        self._target_screens[self._presenter] = audience_screen
        for window, screen in self._target_screens.items():
            window.installEventFilter(self)
            if not (window.isFullScreen() and _is_on_screen(window, screen)):
                _show_full_screen(window, screen)
        self._presenter.activateWindow()
        if notes:
            self._timer.start()

    def hide_notes_and_stop_polling(self) -> None:
        """Hide the notes window and stop monitoring."""
        self._timer.stop()
        if self._notes:
            self._notes.set_content_visible(False)
            self._notes.hide()
        self._notes, self._target_screens = None, {}
        self._match_count = self._poll_count = 0
        self._was_confirmed = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Hide the notes' content as soon as either window is on the wrong screen."""
        if event.type() in _PLACEMENT_EVENTS and self._notes and self._find_windows_on_wrong_screen():
            self._match_count = 0
            self._notes.set_content_visible(False)
        return False

    def _find_windows_on_wrong_screen(self) -> list[QWidget]:
        return [
            window for window, screen in self._target_screens.items() if not _is_on_screen(window, screen)
        ]

    def _verify_or_retry_placement(self) -> None:
        assert self._notes
        self._poll_count += 1
        misplaced_windows = self._find_windows_on_wrong_screen()
        if misplaced_windows:
            self._match_count = 0
        elif all(window.windowHandle().isExposed() for window in self._target_screens):
            self._match_count += 1
        is_confirmed = self._match_count >= _REQUIRED_MATCH_COUNT
        self._notes.set_content_visible(is_confirmed)
        self._was_confirmed |= is_confirmed
        # After a confirmation, a misplaced window was moved by the user and stays where it is.
        attempt_count, remainder = divmod(self._poll_count, _POLLS_PER_ATTEMPT)
        if not self._was_confirmed and remainder == 0 and attempt_count < _MAX_ATTEMPT_COUNT:
            for window in misplaced_windows:
                if window.isVisible() and self._target_screens[window] in QGuiApplication.screens():
                    _show_full_screen(window, self._target_screens[window])


def list_non_audience_screens(audience_screen: QScreen) -> list[QScreen]:
    """Return the screens that neither are nor mirror `audience_screen`."""
    audience_rect = audience_screen.geometry()
    return [
        screen for screen in QGuiApplication.screens() if not _is_screen_overlapping(screen, audience_rect)
    ]


def _is_screen_overlapping(screen: QScreen, rect: QRect) -> bool:
    # Not `intersects`: with fractional scaling, adjacent screens can overlap by a rounded pixel.
    overlap = screen.geometry().intersected(rect)
    return min(overlap.width(), overlap.height()) > 1


def _is_on_screen(window: QWidget, screen: QScreen) -> bool:
    return (
        window.isVisible()
        and window.windowHandle().screen() is screen
        and screen.geometry().contains(window.geometry().center())
    )


def _show_full_screen(window: QWidget, screen: QScreen) -> None:
    # A mapped full-screen window cannot be moved: Wayland keeps its output, and macOS leaves full screen
    # asynchronously. A new native window has no such state.
    window.hide()
    if handle := window.windowHandle():
        handle.destroy()
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.setScreen(screen)
    window.setGeometry(screen.geometry())
    window.showFullScreen()
    window.activateWindow()

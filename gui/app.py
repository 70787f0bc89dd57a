"""Application startup: creates the `QApplication` and the main window."""

import os
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from core.data.readers.options import ReadOptions
from core.util.errors import InputError
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.initial_state import ModelOptions, create_loading_placeholder_state
from core.workspace.state import DataOrigin, State
from gui.documents.saving.save_controller import is_loading_placeholder_state
from gui.plotting import view_errors
from gui.rendering.renderer import should_use_gl
from gui.runtime.garbage_collection import schedule_gc_between_events
from gui.runtime.job import Job
from gui.runtime.tuning import (
    PaintThrottle,
    apply_performance_settings,
    schedule_heap_trim_on_each_change,
    use_one_malloc_arena,
)
from gui.shell.help import log
from gui.shell.preload import start_preloading
from gui.shell.window import MainWindow
from gui.style import icons, theme

_DEFAULT_WINDOW_SIZE, _TITLE_BAR_HEIGHT = QSize(1280, 720), 48
# A file that loads within this timeout appears in the window's first frame.
_FIRST_FILE_TIMEOUT_SECONDS = 0.8
_NO_DISPLAY_MESSAGE = (
    "There is no display to open a window on. Without one, “plumbline fit” prints a fit "
    "and “plumbline render” draws a view to a file."
)


def has_display() -> bool:
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, variables))


def get_or_create_application(*arguments: str) -> QApplication:
    """Return the `QApplication`, creating and configuring it on the first call."""
    app = QApplication.instance()
    if not isinstance(app, QApplication):
        use_one_malloc_arena()
        previous_handler = qInstallMessageHandler(_print_qt_message_exit_if_fatal)
        app = QApplication(["plumbline", *arguments])
        qInstallMessageHandler(previous_handler)
    if app.organizationName() != "Plumbline":
        app.setOrganizationName("Plumbline")
        app.setApplicationName("Plumbline")
        app.setWindowIcon(icons.create_application_icon())
        theme.install_fonts_and_style(app)
        schedule_gc_between_events(app)
    return app


def run_application(
    start: State | tuple[Path, ReadOptions, ModelOptions, Job | None],
    renderer: str | None,
    theme_name: str | None,
    present: bool = False,
) -> int:
    """Show the main window, run the event loop and return the exit status.

    `start` is the initial state, or a file to open. `present` starts the presentation at once.
    """
    if isinstance(start, State):
        get_or_compute_analysis(start)
    if not has_display():
        raise InputError(_NO_DISPLAY_MESSAGE)
    app = get_or_create_application()
    log.start_logging()
    apply_performance_settings()
    state = start if isinstance(start, State) else create_loading_placeholder_state(start[0].name)
    window = MainWindow(
        state, should_use_gl(renderer), theme_name or str(QSettings().value("theme", "")) or None
    )
    sys.excepthook = lambda error_type, error, traceback: view_errors.show_event_handler_error(
        window.store, error
    )
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not isinstance(start, State):
        # An input error raised within the timeout is reported on the command line that caused it.
        window.files.open_command_line_file(*start[:3], _FIRST_FILE_TIMEOUT_SECONDS, start[3])
    restore_window_geometry(window)
    PaintThrottle(window)
    window.show()
    start_preloading(window)
    schedule_heap_trim_on_each_change(window.store, window.store.changed, lambda: window.store.is_busy)
    documents = window.files.documents
    documents.recovery.enable_autosave(log.get_app_data_directory() / "recovery")
    if not present:  # The recovery prompt must not interrupt a presentation.
        documents.offer_autosave_recovery()
    elif is_loading_placeholder_state(window.store.state):
        _start_presentation_after_load(window)
    else:
        window.talk_controller.start_presentation()
    status = app.exec()
    save_window_geometry(window)
    return status


def restore_window_geometry(window: MainWindow) -> None:
    """Restore the saved geometry of `window`, or apply the default size.

    Qt moves the window to a visible screen if the saved one is disconnected.
    """
    saved_geometry = QSettings().value("window")
    if isinstance(saved_geometry, QByteArray) and window.restoreGeometry(saved_geometry):
        return
    available_size = QApplication.primaryScreen().availableSize()
    window.resize(_DEFAULT_WINDOW_SIZE.boundedTo(available_size - QSize(0, _TITLE_BAR_HEIGHT)))
    # Otherwise the status bar would be off screen.
    if available_size.height() < _DEFAULT_WINDOW_SIZE.height() + _TITLE_BAR_HEIGHT:
        window.setWindowState(Qt.WindowState.WindowMaximized)


def save_window_geometry(window: MainWindow) -> None:
    QSettings().setValue("window", window.saveGeometry())


def _start_presentation_after_load(window: MainWindow) -> None:
    """Start the presentation once the file opens, unless the example replaced a failed or cancelled load."""

    def start_presentation_unless_load_failed() -> None:
        window.files.opened.disconnect(start_presentation_unless_load_failed)
        if window.store.state.source.origin is not DataOrigin.GENERATED or window.store.state.scenes:
            window.talk_controller.start_presentation()

    window.files.opened.connect(start_presentation_unless_load_failed)


def _print_qt_message_exit_if_fatal(message_type: QtMsgType, context: object, message: str) -> None:
    """Print a Qt `message`.

    If it is fatal (the display is unreachable), exit with status 2 before Qt aborts.
    """
    is_fatal = message_type == QtMsgType.QtFatalMsg
    print(f"plumbline: {_NO_DISPLAY_MESSAGE if is_fatal else message}", file=sys.stderr, flush=True)
    if is_fatal:
        os._exit(2)

import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws the literals of whichever project modules are imported. Those depend on how tests
# are assigned to workers, so a seeded test would get other examples in each run. No setting turns this off.
providers._get_local_constants = Constants

if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# A presentation in a test must not inhibit the real screen saver.
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def isolate_user_directories(tmp_path_factory):
    """Keep settings, logs and autosaves out of the user's directories, in subprocesses too."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def collect_garbage():
    """Collect after each test. Once Qt has started, only its events do, and many tests process none."""
    yield
    if not gc.isenabled():
        sys.modules["gui.runtime.garbage_collection"].collect_garbage_if_due()


@pytest.fixture(scope="session")
def shared_directory():
    """The directory of external reference data sets, beside the project. Skips the test if it is missing."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the reference sets are not beside the project")
    return directory


@pytest.fixture(scope="session")
def qapp():
    from gui.app import get_or_create_application

    return get_or_create_application()


@pytest.fixture
def make_window(qtbot, qapp, tmp_path):
    """Return a factory that opens the real window, at 1280 × 720 by default, with isolated settings."""
    from PySide6.QtCore import QEvent, QSettings
    from PySide6.QtGui import QCursor

    from core.workspace.initial_state import create_example_state
    from gui.shell.window import MainWindow

    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    # A pointer left over a plot would hover a point.
    QCursor.setPos(qapp.primaryScreen().geometry().bottomRight())
    # Keeps references, or the garbage collector could delete a window while Qt is painting it.
    windows = []

    def create_window(state="textbook", use_gl=False, theme="light", size=(1280, 720)):
        window = MainWindow(create_example_state(state) if isinstance(state, str) else state, use_gl, theme)
        windows.append(window)
        qtbot.addWidget(window)
        window.resize(*size)
        with qtbot.waitExposed(window):
            window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return window

    yield create_window
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def window(make_window):
    return make_window()


@pytest.fixture
def wait_until_idle(qtbot):
    """Return a function that waits until a window has no active gesture, animation or job."""

    from PySide6.QtCore import QAbstractAnimation

    def wait_for_window(window):
        def is_idle():
            animations = window.findChildren(QAbstractAnimation)
            running = [animation for animation in animations if animation.state() == animation.State.Running]
            for animation in running:
                # Three frames are painted, instead of as many as fit in its duration.
                sign = 1 if animation.direction() == animation.Direction.Forward else -1
                animation.setCurrentTime(animation.currentTime() + sign * (animation.duration() // 3 + 1))
            return not (window.store.jobs.is_busy or window.store.is_in_gesture or running)

        qtbot.waitUntil(is_idle, timeout=30_000)
        qtbot.wait(1)

    return wait_for_window

"""Inhibits the screen saver during a talk, which may have no input for minutes."""

from collections.abc import Callable
from threading import Event, Thread

# Delays the import of wakepy, so that it does not compete with the first slide for CPU time.
_START_DELAY_SECONDS = 1.5


def inhibit_screen_saver() -> Callable[[], None]:
    """Inhibit the screen saver and return a function that releases it.

    It runs on a thread, because the desktop may take seconds to respond.
    """
    released = Event()

    def inhibit_until_released() -> None:
        if released.wait(_START_DELAY_SECONDS):
            return
        from wakepy import keep

        with keep.presenting(on_fail="pass"):
            released.wait()

    Thread(target=inhibit_until_released, daemon=True).start()
    # Not `released.set`: PySide would disconnect that on the thread that drops `released`, which can deadlock
    # Qt.
    return lambda: released.set()

"""All tuning of the process. Each setting states its gain, measured as docs/performance.md describes."""

import builtins
import contextlib
import ctypes
import gc
import platform
import sys
from collections.abc import Callable, Iterator
from threading import Event, Thread
from time import perf_counter, sleep, thread_time

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, SignalInstance
from PySide6.QtWidgets import QWidget

from core.estimators.fit.threads import limit_blas_threads_permanently
from core.util.arrays import Progress

_SWITCH_INTERVAL_SECONDS = 0.001
# A pause has a timeout because the GUI thread may itself be waiting for a worker.
_PAUSE_TIMEOUT_SECONDS = 0.05
_INPUT_YIELD_SECONDS = 0.002
_GESTURE_POLL_SECONDS = 0.05
_SLOW_CHANGE_SECONDS = 0.012
# Each is slow across the whole window, so a paint that was deferred once is deferred again.
_SLOW_EVENTS = (QEvent.Type.Resize, QEvent.Type.WindowActivate, QEvent.Type.StyleChange)
# A slow paint is deferred this far into an event-loop iteration: later if the widget would be blank.
_STALE_DEADLINE_SECONDS, _BLANK_DEADLINE_SECONDS = 0.012, 0.03
_TRIM_DELAY_MS, _TRIM_RETRY_MS = 3_000, 200
_M_ARENA_MAX = -8

_workers_enabled = Event()
_workers_enabled.set()


def apply_performance_settings() -> None:
    """Apply the settings that last until exit. Call it once the first window's modules are imported."""
    # BLAS threads spin after their work. Gain: three layouts open in 2.0 s of CPU time instead of 2.6 s.
    limit_blas_threads_permanently()
    # A worker holds the GIL for 5 ms by default. Gain: the slowest slider step takes 32 ms, not 50.
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    exempt_live_objects_from_gc()


def disable_gc_and_pyside_import_hook() -> None:
    """Speed up the import of the window's modules. Call it before they are imported."""
    # `schedule_gc_between_events` takes over. Gain: 18 ms.
    gc.disable()
    remove_pyside_import_hook()


def remove_pyside_import_hook() -> None:
    """Stop PySide from searching the source of each imported module for `from __feature__`.

    Gain: the window's imports take 43 ms less.
    """
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def exempt_live_objects_from_gc() -> None:
    """Exempt all current objects from garbage collection.

    Gain: a full collection after start-up takes under 1 ms instead of 88 ms.
    """
    gc.freeze()


@contextlib.contextmanager
def pause_workers() -> Iterator[None]:
    """Block jobs at their next progress report, so that the block does not contend for the GIL.

    Gain: a slider step beside a busy worker takes 26 ms instead of 39 ms.
    """
    _workers_enabled.clear()
    try:
        yield
    finally:
        _workers_enabled.set()


def block_worker_while_paused() -> None:
    """Block the calling worker during `pause_workers`, for at most `_PAUSE_TIMEOUT_SECONDS`."""
    _workers_enabled.wait(_PAUSE_TIMEOUT_SECONDS)


def make_gesture_pausing_progress(progress: Progress, is_in_gesture: Callable[[], bool]) -> Progress:
    """Return a wrapper of `progress` that blocks the worker for as long as `is_in_gesture()`.

    Gain: a slider step during the autosave of a large table takes 43% less time.
    """

    def report_and_wait_for_gesture_end(fraction: float) -> None:
        progress(fraction)
        while is_in_gesture():
            sleep(_GESTURE_POLL_SECONDS)
            progress(fraction)

    return report_and_wait_for_gesture_end


def yield_to_input_events() -> None:
    """Sleep on a worker, so that the GUI thread reads input between two calls that the worker posts.

    Gain: the longest pause while an image is copied is 64 ms instead of 81 ms.
    """
    sleep(_INPUT_YIELD_SECONDS)


class PaintThrottle(QObject):
    """Reposts the paint of `window` after a slow change, since Qt would paint before it reads input.

    Gain: the longest pause when a layout opens is 46 ms instead of 57 ms.
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.iteration_start_time = perf_counter()
        self._last_paint_cpu_time, self._is_deferred = thread_time(), False
        window.installEventFilter(self)
        QCoreApplication.eventDispatcher().awake.connect(self._record_iteration_start_time)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Repost the window's paint once after a slow change, or else paint with the workers paused."""
        if event.type() in _SLOW_EVENTS:
            self._is_deferred = False
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        # Once only, or a steady stream of input would never be painted.
        self._is_deferred = (
            not self._is_deferred and thread_time() - self._last_paint_cpu_time > _SLOW_CHANGE_SECONDS
        )
        if self._is_deferred:
            QCoreApplication.postEvent(watched, QEvent(event.type()), Qt.EventPriority.LowEventPriority.value)
        else:
            with pause_workers():
                watched.event(event)
            self._last_paint_cpu_time = thread_time()
        return True

    def _record_iteration_start_time(self) -> None:
        self.iteration_start_time = perf_counter()


def should_defer_slow_paint(widget: QWidget, is_blank: bool) -> bool:
    """Return whether the event-loop iteration is already long. It never is without a `PaintThrottle`.

    Gain: on busy cores, the longest pause when a layout opens is 50 ms instead of 68 ms. On idle ones, none.
    """
    throttle = widget.window().findChild(PaintThrottle, options=Qt.FindChildOption.FindDirectChildrenOnly)
    deadline = _BLANK_DEADLINE_SECONDS if is_blank else _STALE_DEADLINE_SECONDS
    return throttle is not None and perf_counter() - throttle.iteration_start_time > deadline


def use_one_malloc_arena() -> None:
    """Use only glibc's main heap, which can be fully trimmed. Call it before threads start.

    Gain: with a 1,000,000 × 20 table open, resident memory is 509 MB instead of 540 MB.
    """
    if _has_glibc():
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def schedule_heap_trim_on_each_change(
    owner: QObject, changed: SignalInstance, is_busy: Callable[[], bool]
) -> None:
    """Return free heap to the system some time after `changed`, so that an idle window is never woken.

    Gain: with a 1,000,000 × 20 table open, resident memory is 509 MB instead of 536 MB.
    """
    if not _has_glibc():
        return
    timer = QTimer(owner, singleShot=True)

    def schedule_heap_trim() -> None:
        if not timer.isActive():
            timer.start(_TRIM_DELAY_MS)

    def trim_heap_when_idle() -> None:
        if is_busy():  # The memory would be allocated again at once.
            timer.start(_TRIM_RETRY_MS)
        else:
            Thread(target=ctypes.CDLL(None).malloc_trim, args=(0,), daemon=True).start()

    timer.timeout.connect(trim_heap_when_idle)
    changed.connect(schedule_heap_trim)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"

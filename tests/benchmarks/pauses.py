"""Benchmark how long each gesture blocks the GUI thread, and how long its result takes.

A timer fires every millisecond on the GUI thread. The pause is the longest interval between ticks, in
wall time and in that thread's CPU time, which other processes do not affect. MB is the process's peak
memory. Each size runs in its own process, so that first-use costs are included.
"""

import inspect
import itertools
import subprocess
import sys
import time
from functools import partial

import gestures
import numpy as np
import sweep
from PySide6.QtCore import QEventLoop, Qt, QTimer

from core.workspace.initial_state import ModelOptions, create_loading_placeholder_state
from gui.app import get_or_create_application
from gui.runtime.runner import JobRunner
from gui.runtime.tuning import PaintThrottle, apply_performance_settings, schedule_heap_trim_on_each_change
from gui.shell.preload import start_preloading
from gui.shell.window import MainWindow

GOAL_MS = 100
TIMEOUT_SECONDS = 60
# After this many consecutive idle ticks, the frame has been painted.
_IDLE_TICK_COUNT = 3


def is_busy(window):
    store = window.store
    return (
        store.jobs.is_busy
        or store.is_in_gesture
        or any(worker.active_job for worker in window.findChildren(JobRunner))
    )


def measure_gesture(window, gesture):
    """Return the longest pause in wall and CPU time, the time to the result, and whether it timed out."""
    ticks, loop, idle_ticks = [(time.perf_counter(), time.thread_time())], QEventLoop(), []

    def iter_gesture_ticks():
        if inspect.isgenerator(steps := gesture()):
            for _ in steps:
                yield from (True,) * 3  # The last tick comes after the paint.

    def on_tick():
        ticks.append((time.perf_counter(), time.thread_time()))
        try:
            is_acting = next(steps, False)
        except Exception as error:
            failures.append(error)
            return loop.quit()
        idle_ticks[:] = [] if is_acting or is_busy(window) else [*idle_ticks, True]
        if len(idle_ticks) >= _IDLE_TICK_COUNT or ticks[-1][0] - ticks[0][0] > TIMEOUT_SECONDS:
            loop.quit()
        return None

    steps, failures, timer = iter_gesture_ticks(), [], QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(on_tick)
    timer.start()
    loop.exec()
    timer.stop()
    if failures:
        raise failures[0]
    if not idle_ticks:
        window.store.cancel_jobs_and_undo_unfitted_edits()
    return *np.diff(ticks, axis=0).max(axis=0), ticks[-1][0] - ticks[0][0], not idle_ticks


def wait_for_preload(window):
    pending = start_preloading(window)
    while pending:
        yield


def iter_startup_gestures(window, size):
    choices = ModelOptions(predictors=tuple(f"x{j + 1}" for j in range(size.term_count)))
    yield "Show the window", window.show, None
    yield "Its imports", partial(wait_for_preload, window), None
    yield (
        "Open the file",
        partial(window.files.open_document_or_import_table, size.get_data_file(), choices=choices),
        "import csv",
    )
    assert window.store.snapshot.table.row_count == size.row_count, "the file did not open"


def run_gestures(size, is_exploring, should_skip_peers):
    size.get_data_file()
    peers = {} if is_exploring or should_skip_peers else sweep.measure_peers(size, gestures.PEER_JOBS)
    get_or_create_application()
    apply_performance_settings()
    window = MainWindow(create_loading_placeholder_state(size.title), theme_name="light")
    window.resize(1280, 720)
    PaintThrottle(window)
    schedule_heap_trim_on_each_change(window.store, window.store.changed, lambda: window.store.is_busy)
    window.files.documents.recovery.enable_autosave(sweep.get_work_directory() / f"recovery-{size}")
    window.store.failed.connect(lambda message: print(f"  The window says: {message}"))
    script = [iter_startup_gestures(window, size), gestures.iter_layout_gestures(window, size, is_exploring)]
    if not is_exploring:
        script += [
            iter_gestures(window, size)
            for iter_gestures in (
                gestures.iter_model_gestures,
                gestures.iter_table_gestures,
                gestures.iter_file_gestures,
            )
        ]
    print(f"\n{size.title:<30}{'pause ms':>9}{'CPU ms':>8}{'result ms':>11}{'MB':>7}{sweep.PEER_HEADER}")
    measurements = []
    for name, gesture, job in itertools.chain(*script):
        sweep.reset_peak_memory()
        wall_time, cpu_time, seconds, is_timed_out = measure_gesture(window, gesture)
        measurements.append((1e3 * wall_time, 1e3 * cpu_time, peak := sweep.read_memory_megabytes()))
        pause = f"{1e3 * wall_time:>8.0f}{'!' if 1e3 * wall_time > GOAL_MS else ' '}{1e3 * cpu_time:>8.0f}"
        peer = sweep.format_peer_comparison(seconds, peers.get(job), is_timed_out)
        print(
            f"{name[:29]:<30}{pause}{sweep.format_measurement(seconds, peak, is_timed_out)}{peer}", flush=True
        )
    (wall_time, cpu_time, peak), (slow_wall_count, slow_cpu_count, _) = (
        np.max(measurements, axis=0),
        (np.array(measurements) > GOAL_MS).sum(axis=0),
    )
    print(
        f"{size.title}: of {len(measurements)} gestures, "
        f"{slow_wall_count} paused over {GOAL_MS} ms by the clock and "
        f"{slow_cpu_count} by CPU time. The longest were {wall_time:.0f} and {cpu_time:.0f} ms, "
        f"the peak {peak:,.0f} MB."
    )
    window.store.stop_timer_and_jobs()


def main():
    parser = sweep.build_parser(__doc__)
    parser.add_argument("--explore", action="store_true", help="only open each layout and move a slider")
    parser.add_argument("--alone", action="store_true", help="time no peers")
    options = parser.parse_args()
    if len(options.sizes) == 1:
        return run_gestures(*options.sizes, options.explore, options.alone)
    sweep.print_omitted_sizes(options.sizes)
    command = [sys.executable, "-u", __file__, *["--explore"] * options.explore, *["--alone"] * options.alone]
    return max(subprocess.call([*command, "--sizes", str(size)]) != 0 for size in options.sizes)


if __name__ == "__main__":
    sys.exit(main())

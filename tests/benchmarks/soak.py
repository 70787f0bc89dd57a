"""Soak test: one window's resident memory over many random gestures, and its idle CPU usage."""

import argparse
import random
import resource
import sys
import time
from pathlib import Path
from statistics import median

from processes import PROJECT_DIRECTORY
from PySide6.QtCore import QEventLoop, QTimer

sys.path.insert(0, str(PROJECT_DIRECTORY))
from core.workspace.initial_state import create_example_state
from gui.app import get_or_create_application
from gui.runtime.tuning import apply_performance_settings
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS
from tests.fuzz.actions import close_popups, perform_random_action, run_until_idle
from tests.fuzz.episode import open_window

MAX_MEMORY_GROWTH = 0.10


def get_resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def run_event_loop(seconds):
    """Run a blocking event loop for `seconds`, as the application does. QTest's wait would poll."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def measure_idle_cpu(window, seconds):
    """Return the idle CPU usage of all threads over `seconds`, as a fraction of one core."""
    run_until_idle(window)
    run_event_loop(0.6)
    started = time.process_time()
    run_event_loop(seconds)
    return (time.process_time() - started) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gestures", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gesture_count = options.gestures
    get_or_create_application().setQuitOnLastWindowClosed(False)
    apply_performance_settings()
    window = open_window(create_example_state("textbook"))
    cpu_fractions = {}
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        cpu_fractions[layout] = measure_idle_cpu(window, 1)
    worst = max(cpu_fractions, key=cpu_fractions.get)
    print(
        f"Idle, in each layout: median {median(cpu_fractions.values()):.2%} of a core, "
        f"{worst} {cpu_fractions[worst]:.2%}"
    )

    # Memory varies with the data and the window size, so each reported value is a median.
    megabytes, report_interval, rng = [], max(gesture_count // 20, 1), random.Random(options.seed)
    for completed_count in range(1, gesture_count + 1):
        perform_random_action(window, rng, lambda message: None)
        run_until_idle(window)
        megabytes.append(get_resident_megabytes())
        if completed_count % report_interval == 0:
            print(f"{completed_count:>7,} gestures  {median(megabytes[-report_interval:]):6.0f} MB")
    close_popups()
    print(f"Idle afterwards: {measure_idle_cpu(window, 5):.2%} of a core")
    growth = (
        median(megabytes[-report_interval:]) / median(megabytes[: gesture_count // 2][-report_interval:]) - 1
    )
    print(f"Growth over the second half: {growth:.1%}; the goal is under {MAX_MEMORY_GROWTH:.0%}")
    window.close()
    return growth >= MAX_MEMORY_GROWTH


if __name__ == "__main__":
    sys.exit(main())

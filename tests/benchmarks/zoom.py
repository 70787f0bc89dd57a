"""Benchmark a step of the mouse wheel in a plot, against a step of a slider in the same window.

Run `uv run python tests/benchmarks/zoom.py [--steps 40]`.

A step lasts from the input event to the end of the paint. The goal is at most 1.5 times a slider's step.
"""

import argparse
import statistics
import sys
import time
from functools import partial

from processes import PROJECT_DIRECTORY

sys.path.insert(0, str(PROJECT_DIRECTORY))

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from core.workspace.initial_state import create_example_state
from gui.app import get_or_create_application
from gui.runtime.tuning import apply_performance_settings
from gui.shell.window import MainWindow
from tests.gui.support import get_canvas, turn_wheel

# (example, view to zoom, whether it is maximised)
CASES = [
    ("textbook", "plane", False),
    ("textbook", "plane", True),
    ("engel", "plane", False),
    ("engel", "plane", True),
    ("boston", "residuals", False),
]


def time_steps(app, window, perform_step, step_count):
    """Return the median time of `perform_step(direction)` and its paint, in milliseconds."""
    durations = []
    for index in range(step_count):
        started = time.perf_counter()
        perform_step(1 if index % 8 < 4 else -1)
        app.processEvents()
        app.processEvents()  # A paint may be deferred by one iteration.
        durations.append(time.perf_counter() - started)
    window.store.end_gesture()
    QTest.qWait(300)
    return 1000 * statistics.median(durations)


def press_arrow_key(slider, direction):
    QTest.keyClick(slider, Qt.Key.Key_Right if direction > 0 else Qt.Key.Key_Left)


def compare_zoom_with_slider():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=40)
    step_count, app = parser.parse_args().steps, get_or_create_application()
    apply_performance_settings()
    for example, view, is_maximized in CASES:
        window = MainWindow(
            create_example_state(example).with_display(maximized_view=view * is_maximized), False, "light"
        )
        window.resize(1280, 720)
        window.show()
        QTest.qWait(400)
        canvas, slider = get_canvas(window, view), window.sidebar.parameter_panel.rows[-1].slider
        slider_ms = time_steps(app, window, partial(press_arrow_key, slider), step_count)
        zoom_ms = time_steps(
            app, window, partial(turn_wheel, canvas, canvas.rect().center().toPointF()), step_count
        )
        assert window.store.state.display.axis_limits, "the wheel did not zoom"
        name = f"{example}, {view}{', maximised' * is_maximized}"
        print(
            f"{name:<30}slider {slider_ms:5.1f} ms   zoom {zoom_ms:5.1f} ms{zoom_ms / slider_ms:>7.2f}×",
            flush=True,
        )
        window.store.stop_timer_and_jobs()
        window.hide()


if __name__ == "__main__":
    compare_zoom_with_slider()

"""Benchmark the key-press latency of the penalty slider, against that of a β slider. Linux only.

Run `uv run python tests/benchmarks/penalty.py [--rounds 3]`.

Like latency.py, it times the window externally with key_latency.py. The goal is at most 1.5 times the
latency of a β slider on the Overview, where it updates three views as the penalty does.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from latency import PROJECT

SLIDERS = [("β", "Overview"), ("λ", "Overview"), ("λ", "Shrinkage"), ("λ", "Bayes")]
CASES = [
    ("boston", "ridge", 100),
    ("boston", "lasso", 30),
    ("gasoline", "ridge", 10),
    ("gasoline", "lasso", 0.3),
]


def open_window(slider, *arguments):
    """Run the main window, with the keyboard focus on `slider`."""
    from PySide6.QtCore import QTimer

    import main
    from gui.app import get_or_create_application
    from gui.shell.window import MainWindow

    def focus_penalty_slider():
        window = next(widget for widget in app.topLevelWidgets() if isinstance(widget, MainWindow))
        window.sidebar.method_panel.slider.slider.setFocus()

    app = get_or_create_application()
    if slider == "λ":
        QTimer.singleShot(1500, focus_penalty_slider)
    main.main(list(arguments))


def measure_latency(tools_directory, slider, layout, example, method, penalty):
    window_arguments = [
        slider,
        "--example",
        example,
        "--layout",
        layout,
        "--method",
        method,
        "--penalty",
        penalty,
    ]
    command = [
        sys.executable,
        tools_directory / "key_latency.py",
        "--",
        sys.executable,
        __file__,
        "window",
        *window_arguments,
    ]
    result = json.loads(subprocess.check_output(list(map(str, command))))
    assert result["changed"] > 0.002, "the key moved no picture"
    return result["median_ms"]


def compare_sliders():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, default=PROJECT.parent / "shared" / "tools")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--examples", nargs="+", default=["boston", "gasoline"])
    options = parser.parse_args()
    for case in (case for case in CASES if case[0] in options.examples):
        sliders = [entry for entry in SLIDERS if entry[1] != "Bayes" or case[1] == "ridge"]
        # Interleaved, so that load spikes affect all cases equally.
        rounds = [
            [measure_latency(options.tools, *entry, *case) for entry in sliders]
            for _ in range(options.rounds)
        ]
        times = [statistics.median(latencies) for latencies in zip(*rounds, strict=True)]
        for (slider, layout), median_ms in zip(sliders, times, strict=True):
            name = f"{case[0]}, {case[1]}: {slider} on {layout}"
            print(f"{name:<36}{median_ms:>7.1f} ms{median_ms / times[0]:>7.2f}×", flush=True)


if __name__ == "__main__":
    open_window(*sys.argv[2:]) if sys.argv[1:2] == ["window"] else compare_sliders()

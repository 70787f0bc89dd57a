"""Benchmark the key-press latency of a γ slider of σ(x), against that of a β slider. Linux only.

Run `uv run python tests/benchmarks/scale.py [--rounds 3] [--rows 500 1000000]`.

Like latency.py, it times the window externally with key_latency.py. The goal is at most 1.5 times the
latency of a β slider.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from latency import PROJECT

# The slider, and the formula of log σ.
CASES = [("β", "~ 1"), ("β", "~ log(x)"), ("γ", "~ log(x)")]


def write_heteroscedastic_data(directory, row_count):
    rng = np.random.default_rng()
    x = rng.uniform(2, 20, row_count)
    path = Path(directory) / f"{row_count}.parquet"
    pl.DataFrame({"x": x, "y": 3 + 0.4 * x + 0.1 * x * rng.normal(size=row_count)}).write_parquet(path)
    return path


def open_window(slider, *arguments):
    """Run the main window, with the keyboard focus on `slider`."""
    from PySide6.QtCore import QTimer

    import main
    from gui.app import get_or_create_application
    from gui.shell.window import MainWindow

    def focus_scale_slider_once_created():
        for window in app.topLevelWidgets():
            if isinstance(window, MainWindow) and (rows := window.sidebar.parameter_panel.scale_rows):
                rows[0].slider.setFocus()
                timer.stop()

    app = get_or_create_application()
    timer = QTimer(interval=100, timeout=focus_scale_slider_once_created)
    if slider == "γ":
        timer.start()
    main.main(list(arguments))


def measure_latency(tools_directory, path, slider, scale_formula):
    window_command = [sys.executable, __file__, "window", slider, path, "--scale-formula", scale_formula]
    command = [sys.executable, tools_directory / "key_latency.py", "--", *window_command]
    result = json.loads(subprocess.check_output(list(map(str, command))))
    assert result["changed"] > 0.002, "the key moved no picture"
    return result["median_ms"]


def compare_sliders():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, default=PROJECT.parent / "shared" / "tools")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for row_count in options.rows:
            path = write_heteroscedastic_data(directory, row_count)
            # Interleaved, so that load spikes affect all cases equally.
            rounds = [
                [measure_latency(options.tools, path, *case) for case in CASES] for _ in range(options.rounds)
            ]
            times = [statistics.median(latencies) for latencies in zip(*rounds, strict=True)]
            for (slider, formula), median_ms in zip(CASES, times, strict=True):
                name = f"{row_count:,} rows, log σ {formula}: {slider}"
                print(f"{name:<40}{median_ms:>7.1f} ms{median_ms / times[0]:>7.2f}×", flush=True)


if __name__ == "__main__":
    open_window(*sys.argv[2:]) if sys.argv[1:2] == ["window"] else compare_sliders()

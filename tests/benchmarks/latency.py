"""Benchmark the latency from a key press to the frame, against three matplotlib plots. Linux only.

Run `uv run python tests/benchmarks/latency.py [--layouts] [--rounds 3]`.

It needs key_latency.py and matplotlib_peer.py, which are stored outside the project with the reference
sets. key_latency.py times any window externally, by reading an Xvfb framebuffer.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from gui.store.layouts import LAYOUTS

PROJECT = Path(__file__).parents[2]
METRICS = ("start_up_ms", "median_ms", "worst_ms", "changed")


def write_linear_data(directory, row_count):
    rng = np.random.default_rng()
    x = rng.uniform(0, 20, row_count)
    path = Path(directory) / f"{row_count}.csv"
    np.savetxt(
        path, np.c_[x, 3 + 0.4 * x + rng.normal(size=row_count)], delimiter=",", header="x,y", comments=""
    )
    return path


def compare_latencies(tools_directory, row_count, cases, round_count):
    commands = {f"matplotlib, {row_count:,} rows": [tools_directory / "matplotlib_peer.py", row_count]}
    commands |= {name: [PROJECT / "main.py", *arguments] for name, arguments in cases.items()}
    runs = {name: [] for name in commands}
    for _ in range(round_count):  # Interleaved, so that load spikes affect all cases equally.
        for name, command in commands.items():
            timing_command = [
                sys.executable,
                tools_directory / "key_latency.py",
                "--",
                sys.executable,
                *command,
            ]
            runs[name].append(json.loads(subprocess.check_output(list(map(str, timing_command)))))
    medians = {
        name: [statistics.median(run[key] for run in results) for key in METRICS]
        for name, results in runs.items()
    }
    peer_ms = next(iter(medians.values()))[1]
    print(f"\n{'':<34}{'start ms':>9}{'median ms':>11}{'worst ms':>10}{'changed':>9}{'sooner':>8}")
    for name, (start, median, worst, changed) in medians.items():
        print(f"{name:<34}{start:>9.0f}{median:>11.1f}{worst:>10.1f}{changed:>9.3f}{peer_ms / median:>7.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, default=PROJECT.parent / "shared" / "tools")
    parser.add_argument("--layouts", nargs="*", help="on Boston and at degree 10, in these layouts or in all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        small_file = write_linear_data(directory, 500)
        if options.layouts is None:
            compare_latencies(
                options.tools,
                500,
                {"Plumbline": [small_file], "Plumbline, OpenGL": [small_file, "--renderer", "gl"]},
                options.rounds,
            )
            compare_latencies(
                options.tools,
                1_000_000,
                {"Plumbline": [write_linear_data(directory, 1_000_000)]},
                options.rounds,
            )
        else:
            models = {"Boston": ["--example", "boston"], "degree 10": [small_file, "--degree", 10]}
            cases = {
                f"{layout}, {name}": [*arguments, "--layout", layout]
                for layout in options.layouts or LAYOUTS
                for name, arguments in models.items()
            }
            compare_latencies(options.tools, 500, cases, options.rounds)


if __name__ == "__main__":
    main()

"""Benchmark the latency of a drag on the loss surface, against matplotlib's slider. Linux only.

Run `uv run python tests/benchmarks/dragging.py`.

Like latency.py, it times the window externally with key_latency.py, but it sends mouse drags.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from latency import PROJECT, write_linear_data
from Xlib import X
from Xlib.ext import xtest

POINTER_POSITIONS = [(450, 330), (700, 520), (520, 560), (680, 300)] * 3


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, default=PROJECT.parent / "shared" / "tools")
    tools_directory = parser.parse_args().tools
    sys.path.append(str(tools_directory))
    import key_latency

    def measure_mouse_move(server, screen, position):
        if position is POINTER_POSITIONS[0] and not press_events:
            press_events.append(xtest.fake_input(server, X.MotionNotify, x=600, y=420))
            xtest.fake_input(server, X.ButtonPress, 1)
            server.sync()
            time.sleep(1)
        before, start = key_latency.sample(screen), time.perf_counter()
        xtest.fake_input(server, X.MotionNotify, x=position[0], y=position[1])
        server.flush()
        frames = key_latency.watch(screen, before, start, quiet=0.35, patience=8)
        final = frames[-1][1]
        total_change = np.abs(final - before).sum()
        # With a million rows the line moves by less than a pixel, so check the marker instead.
        red, _, blue = (
            screen[position[1] - 6 : position[1] + 7, position[0] - 6 : position[0] + 7].astype(int).T
        )
        assert (red - blue > 100).mean() > 0.3, "the marker did not follow the pointer"
        return next(t for t, frame in frames if np.abs(final - frame).sum() <= 0.1 * total_change), (
            final != before
        ).mean()

    def measure_latency(arguments, gestures):
        with tempfile.TemporaryDirectory() as directory:
            return key_latency.measure(
                [sys.executable, *map(str, arguments)], gestures, None, Path(directory)
            )

    peer_ms = measure_latency(
        [tools_directory / "matplotlib_peer.py", 500], ["Prior", "Next", "Next", "Prior"] * 3
    )["median_ms"]
    print(f"matplotlib, 500 rows {peer_ms:>14.1f} ms")
    key_latency.press = measure_mouse_move
    with tempfile.TemporaryDirectory() as data_directory:
        for row_count in (500, 1_000_000):
            press_events = []
            result = measure_latency(
                [PROJECT / "main.py", write_linear_data(data_directory, row_count), "--layout", "Landscape"],
                POINTER_POSITIONS,
            )
            median_ms = result["median_ms"]
            print(f"landscape, {row_count:<10,} {median_ms:>13.1f} ms {peer_ms / median_ms:>6.1f}× sooner")


if __name__ == "__main__":
    main()

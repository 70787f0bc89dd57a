"""Benchmark a talk's slider against matplotlib's, and Page Down, with key_latency.py. Linux only.

Page Down is timed to the first changed pixel, at every step of the first bundled talk.
"""

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from processes import PROJECT_DIRECTORY, TOOLS_DIRECTORY
from Xlib import XK, X
from Xlib.ext import xtest

from core.io.project import document

TALK_PATH = PROJECT_DIRECTORY / "resources" / "talks" / "1-least-squares.plumb"
sys.path.append(str(TOOLS_DIRECTORY))
import key_latency  # noqa: E402


def measure_latency(arguments, keys):
    with tempfile.TemporaryDirectory() as directory:
        return key_latency.measure([sys.executable, *map(str, arguments)], keys, None, Path(directory))


def measure_first_change(times, server, screen, key):
    """Append the latency of `key` to `times`, then wait for a stable frame so that steps do not overlap."""
    code, before = server.keysym_to_keycode(XK.string_to_keysym(key)), key_latency.sample(screen)
    start = time.perf_counter()
    xtest.fake_input(server, X.KeyPress, code)
    xtest.fake_input(server, X.KeyRelease, code)
    server.flush()
    frames = key_latency.watch(screen, before, start, quiet=1.1, patience=20)
    times.append(1e3 * frames[0][0])
    return frames[0][0], float((frames[-1][1] != before).mean())


def main():
    talk = document.load_document(TALK_PATH)
    peer_ms = measure_latency(
        [TOOLS_DIRECTORY / "matplotlib_peer.py", 500], ["Prior", "Next", "Next", "Prior"] * 3
    )["median_ms"]
    print(f"{'matplotlib, 500 rows':<44}{peer_ms:>7.1f} ms")
    scene = next(scene for scene in talk.scenes if scene.views == ("density",) and "x" in scene.sliders)
    with tempfile.TemporaryDirectory() as directory:
        for views in (("density",), ("density", "plane", "residuals")):
            single_scene = replace(scene, views=views, sliders=("x",), cues=(), inherits_state=False)
            document.save_document(
                replace(talk, scenes=(single_scene,)), path := Path(directory) / "talk.plumb"
            )
            result = measure_latency(
                [PROJECT_DIRECTORY / "main.py", path, "--present"], ["Up", "Down", "Down", "Up"] * 3
            )
            assert result["changed"] > 0.005, "the key moved no picture"
            median_ms = result["median_ms"]
            print(
                f"{'slider: ' + ', '.join(views):<44}{median_ms:>7.1f} ms{peer_ms / median_ms:>6.1f}× sooner"
            )
    times, step_count = [], sum(len(scene.cues) + 1 for scene in talk.scenes) - 1
    key_latency.press = lambda *arguments: measure_first_change(times, *arguments)
    measure_latency([PROJECT_DIRECTORY / "main.py", TALK_PATH, "--present"], ["Next"] * step_count)
    print(f"{f'Page Down, median of {step_count} steps':<44}{statistics.median(times):>7.1f} ms")
    print(f"{'Page Down, worst':<44}{max(times):>7.1f} ms   (each: {' '.join(f'{t:.0f}' for t in times)})")


if __name__ == "__main__":
    main()

"""Times Plumbline beside its peers.

    scripts/benchmark [PART…] [--sizes 10000x13 …]

With no part named, it runs all of them but the extras. Each has a process of its own, and prints as it goes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import PROJECT_DIRECTORY, TOOLS_DIRECTORY

SCRIPT_DIRECTORY = Path(__file__).parent
# Each benchmark's description, and its script with arguments.
BENCHMARKS = {
    "fit": ("least squares from arrays; the goal is 4× the fastest peer at a million rows", "fit.py"),
    "file-to-answer": ("`plumbline fit` on a million rows; the goal is 2×", "file_to_answer.py"),
    "latency": ("start-up, and a slider; the goals are 5× at 500 rows and 20× at a million", "latency.py"),
    "dragging": ("a drag on the landscape; the goal is 4×", "dragging.py"),
    "penalty": ("the penalty's slider; the goal is 1.5× a β slider's time", "penalty.py --examples boston"),
    "scale": ("a γ slider of σ(x); the goal is 1.5× a β slider's time", "scale.py"),
    "zoom": ("a step of the wheel; the goal is 1.5× a slider's time", "zoom.py"),
    "presenter": ("a talk; the goals are 4× for a slider, and 100 ms for Page Down", "presenter.py"),
    "binning": ("ten million rows into pixels; the goal is at most 2× datashader's time", "binning.py"),
    "resampling": ("10,000 new samples", "resampling.py"),
    "shrinkage": ("ridge and the lasso, cross-validated; the goals are 10× and 3×", "shrinkage.py"),
    "subsets": ("best subset; the goal is 100×", "subsets.py"),
    "core": ("every method, import and export through `core`, at every size", "library.py"),
    "commands": ("the same through the command line", "commands.py"),
    "window": ("every view and gesture in the window, at every size", "pauses.py"),
    "pauses": ("1,000,000 × 20; the goal is no pause over 100 ms", "pauses.py --alone --sizes 1000000x20"),
    "ten-million": ("10,000,000 × 5; the goal is 3 GB", "pauses.py --explore --sizes 10000000x5"),
}  # fmt: skip
OPTIONAL_BENCHMARKS = {
    "layouts": ("a slider in every layout", "latency.py --layouts --rounds 1"),
    "soak": ("idle CPU, and memory over 10,000 gestures", "soak.py"),
}
SWEEPS = ("core", "commands", "window")
EXTERNALLY_TIMED = ("latency", "dragging", "penalty", "scale", "presenter", "layouts")


def run_benchmark(name, description, command, environment):
    print(f"\n━━ {name}: {description}", flush=True)
    if name in EXTERNALLY_TIMED and not TOOLS_DIRECTORY.is_dir():
        return "skipped: key_latency.py and matplotlib_peer.py are not beside the project"
    started = time.perf_counter()
    status = subprocess.call(
        [sys.executable, "-u", SCRIPT_DIRECTORY / command[0], *command[1:]],
        cwd=PROJECT_DIRECTORY,
        env=environment,
    )
    return f"{time.perf_counter() - started:.0f} s" + " FAILED" * bool(status)


def main():
    available = {
        name: benchmark
        for name, benchmark in (BENCHMARKS | OPTIONAL_BENCHMARKS).items()
        if (SCRIPT_DIRECTORY / benchmark[1].split()[0]).exists()
    }
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(available))
    parser.add_argument("--sizes", nargs="+", metavar="ROWSxTERMS", help=f"for {', '.join(SWEEPS)}")
    parser.add_argument("--list", action="store_true", help="say what each part measures")
    options = parser.parse_args()
    if unknown := set(options.parts) - available.keys():
        parser.error(f"there is no part {', '.join(sorted(unknown))}; the parts are {', '.join(available)}")
    if options.list:
        for name, (description, _) in available.items():
            print(f"{name:<16}{description}{' (only when named)' * (name in OPTIONAL_BENCHMARKS)}")
        return 0
    outcomes = {}
    with tempfile.TemporaryDirectory() as directory:
        # The benchmarks share data and peer timings, and do not touch the user's settings.
        directory_variables = dict.fromkeys(
            ("BENCHMARK_DIRECTORY", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), directory
        )
        for name in options.parts or BENCHMARKS:
            description, command = available[name]
            sizes = ["--sizes", *options.sizes] if options.sizes and name in SWEEPS else []
            outcomes[name] = run_benchmark(
                name, description, [*command.split(), *sizes], os.environ | directory_variables
            )
    print("\n━━ How long each part took")
    for name, outcome in outcomes.items():
        print(f"{name:<16}{outcome}")
    return any("FAILED" in outcome for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())

"""Fuzz the real window with random actions on edge-case data. Every 200 steps use a new window and seed."""

import argparse
import faulthandler
import sys
import time

from gui.app import get_or_create_application
from gui.runtime.tuning import apply_performance_settings
from tests.fuzz.episode import EPISODE_STEP_COUNT, run_episode

_HANG_TIMEOUT_SECONDS = 400


def main():
    parser = argparse.ArgumentParser("scripts/random-use", description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first window")
    parser.add_argument("--verbose", action="store_true", help="print every move")
    options = parser.parse_args()
    faulthandler.enable()
    get_or_create_application().setQuitOnLastWindowClosed(False)
    apply_performance_settings()
    start_time, failed_seeds = time.perf_counter(), []
    for seed, completed_count in enumerate(range(0, options.steps, EPISODE_STEP_COUNT), options.seed):
        step_count = min(EPISODE_STEP_COUNT, options.steps - completed_count)
        # Printed first, so that the seed precedes the output of a crash or a hang.
        print(
            f"{completed_count:,} of {options.steps:,} steps in {time.perf_counter() - start_time:.0f} s. "
            f"Seed {seed}…"
        )
        faulthandler.dump_traceback_later(_HANG_TIMEOUT_SECONDS, exit=True)
        if failure_report := run_episode(seed, step_count, on_action=print if options.verbose else None):
            failed_seeds.append(seed)
            print(
                f"\n{failure_report}\nTo repeat it: "
                f"scripts/random-use --seed {seed} --steps {step_count} --verbose\n"
            )
    print(
        f"{options.steps:,} steps in {time.perf_counter() - start_time:.0f} s. "
        f"{len(failed_seeds)} seeds failed."
    )
    if failed_seeds:
        print("These seeds failed, and stopped there:", *failed_seeds)
    return bool(failed_seeds)


sys.exit(main())

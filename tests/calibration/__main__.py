"""Print the calibration study as a Markdown table. Exit with 1 if a rate misses its goal."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from core.estimators.fit.threads import limit_blas_threads_permanently
from tests.calibration.scenarios import CORRECT, SCENARIOS
from tests.calibration.study import MAX_FALSE_ASSURANCE_RATE, MIN_CORRECT_PASS_RATE, simulate_rates_by_index

_HEADINGS = (
    "data",
    "interval misses",
    "all ticks",
    "ticks and a miss",
    "remedied: all ticks",
    "remedied: ticks and a miss",
)


def parse_arguments():
    parser = argparse.ArgumentParser("scripts/calibration", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the scenarios whose name or category has one of these"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1000], help="(default: 100 1000)")
    parser.add_argument("--runs", type=int, default=200, help="for each scenario and size (default: 200)")
    parser.add_argument("--seed", type=int, default=1, help="(default: 1)")
    return parser.parse_args()


def print_table_row(cells):
    print(f"| {' | '.join(cells)} |")


def iter_scenario_rates(options):
    """Yield each scenario that `options.names` selects, with its rates for each of `options.rows`."""
    indices = [
        index
        for index, scenario in enumerate(SCENARIOS)
        if any(
            name.casefold() in f"{scenario.category} {scenario.name}".casefold()
            for name in options.names or [""]
        )
    ]
    tasks = [
        (index, row_count, options.runs, options.seed) for index in indices for row_count in options.rows
    ]
    with ProcessPoolExecutor(initializer=limit_blas_threads_permanently) as executor:
        results = executor.map(simulate_rates_by_index, tasks)
        for index in indices:
            yield SCENARIOS[index], [next(results) for _ in options.rows]


def main():
    options, category, failures = parse_arguments(), None, []
    print(f"Percentages of {options.runs} runs, at {' / '.join(f'{n:,}' for n in options.rows)} rows.\n")
    print_table_row(_HEADINGS)
    print_table_row(["---"] * len(_HEADINGS))
    for scenario, results in iter_scenario_rates(options):
        if category != (category := scenario.category):
            print_table_row([f"**{category}**", *[""] * (len(_HEADINGS) - 1)])
        rates_by_size = []
        for row_count, (initial, remedied) in zip(options.rows, results, strict=True):
            rates_by_size.append(
                (
                    initial.miss,
                    initial.passed,
                    initial.false_assurance,
                    remedied.passed,
                    remedied.false_assurance,
                )
            )
            if max(initial.false_assurance, remedied.false_assurance) > MAX_FALSE_ASSURANCE_RATE or (
                category == CORRECT and initial.passed < MIN_CORRECT_PASS_RATE
            ):
                failures.append(f"{scenario.name} at {row_count:,} rows")
        columns = zip(*rates_by_size, strict=True)
        print_table_row(
            [scenario.name, *(" / ".join(f"{100 * rate:.1f}" for rate in rates) for rates in columns)]
        )
    print(f"\nMissed a goal: {'; '.join(failures)}." if failures else "\nEvery rate meets its goal.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())

"""Benchmark the whole `plumbline fit` process on a CSV, against a pandas + statsmodels script.

Run `uv run python tests/benchmarks/file_to_answer.py [--rows 1000000] [--tenfold] [--repeats 3]`.

The file has ten numeric columns with six decimals. The two programs run alternately, and their
coefficients must agree.
"""

import argparse
import json
import math
import statistics
import tempfile
from pathlib import Path

from processes import ProcessResult, run_python

WRITER_SCRIPT = """
import sys
import numpy as np
import polars as pl

rng = np.random.default_rng(0)
columns = {f"x{j}": rng.normal(10 * j, j, int(sys.argv[2])) for j in range(1, 10)}
columns["y"] = rng.normal(50 + sum(columns.values()), 5)
pl.DataFrame(columns).write_csv(sys.argv[1], float_precision=6)
"""
PEER_SCRIPT = """
import json, sys
import pandas as pd
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant

table = pd.read_csv(sys.argv[1])
y = table.pop("y")
fit = OLS(y, add_constant(table)).fit()
print(json.dumps({"coefficients": list(fit.params), "standard_errors": list(fit.bse)}))
"""


def summarize_runs(runs):
    seconds = statistics.median(run.seconds for run in runs)
    return ProcessResult(seconds, max(run.megabytes for run in runs), runs[0].output)


def compare_with_peer(row_count, repeat_count):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        run_python("-c", WRITER_SCRIPT, path, row_count)
        print(f"\n{row_count:,} × 10, {path.stat().st_size / 1e6:,.0f} MB")
        run_pairs = [
            (run_python("main.py", "fit", path, "--json"), run_python("-c", PEER_SCRIPT, path))
            for _ in range(repeat_count)
        ]
    plumbline_run, peer_run = map(summarize_runs, zip(*run_pairs, strict=True))
    coefficients = [json.loads(run.output)["coefficients"] for run in (plumbline_run, peer_run)]
    assert all(math.isclose(*pair, rel_tol=1e-7) for pair in zip(*coefficients, strict=True)), coefficients
    for name, run in (("plumbline fit", plumbline_run), ("pandas + statsmodels", peer_run)):
        print(f"{name:<24}{run.seconds:>8.2f} s{run.megabytes:>10,.0f} MB")
    print_ratios("the script ÷ plumbline", peer_run, plumbline_run)
    return plumbline_run


def print_ratios(title, numerator, denominator):
    print(
        f"{title:<24}{numerator.seconds / denominator.seconds:>8.2f} "
        f"×{numerator.megabytes / denominator.megabytes:>10.2f} ×"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tenfold", action="store_true", help="also run ten times the rows")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    baseline = compare_with_peer(options.rows, options.repeats)
    if options.tenfold:
        print_ratios("plumbline's growth", compare_with_peer(10 * options.rows, options.repeats), baseline)


if __name__ == "__main__":
    main()

"""Benchmark 10,000 samples of 100 rows, with estimates, standard errors and s², against a statsmodels
loop.

Run `uv run python tests/benchmarks/resampling.py [--samples 10000] [--rows 100] [--predictors 1]`.

Both timings include random number generation. Plumbline starts from a fitted model with no samples, and
its time is the median of five runs. Under Gaussian noise it draws the fits from their exact distribution,
without generating rows.
"""

import argparse
import statistics
import timeit
from dataclasses import replace
from functools import partial

import numpy as np
from statsmodels.regression.linear_model import OLS

from core.data.generator import GeneratorParameters
from core.statistics.sampling.sampler import create_sampler
from core.workspace.changes import with_generator_parameters
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import build_snapshot


def sample_with_plumbline(snapshot, bootstrap, sample_count):
    fits = create_sampler(snapshot, bootstrap).get_or_draw_sample_fits(sample_count)
    summarize = fits.estimate_sd_with_margin if bootstrap else fits.compute_confidence_interval_per_sample
    return [
        summarize(column) for column in fits.source.free_coefficient_indices
    ], fits.estimated_to_true_variance_ratios


def sample_with_statsmodels(snapshot, bootstrap, sample_count):
    generator, rng = snapshot.state.generator_parameters, np.random.default_rng(0)
    values = {column.name: column.values for column in snapshot.table.columns}
    y, mean = values.pop("y"), generator.compute_true_mean_response(values)
    X = np.column_stack([np.ones(len(y)), *values.values()])
    results = []
    for _ in range(sample_count):
        if bootstrap:
            rows = rng.integers(len(y), size=len(y))
            fit = OLS(y[rows], X[rows]).fit()
        else:
            fit = OLS(mean + generator.sigma * rng.standard_normal(len(y)), X).fit()
        results.append((fit.params, None if bootstrap else fit.bse, fit.scale))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("samples", 10_000), ("rows", 100), ("predictors", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    generator = replace(
        GeneratorParameters().with_predictor_count(options.predictors), row_count=options.rows
    )
    snapshot = build_snapshot(with_generator_parameters(create_textbook_state_showing_truth(), generator))
    for kind, bootstrap in (("from the truth", False), ("bootstrap", True)):
        run_plumbline, run_peer = (
            partial(run, snapshot, bootstrap, options.samples)
            for run in (sample_with_plumbline, sample_with_statsmodels)
        )
        plumbline_seconds, peer_seconds = (
            statistics.median(timeit.repeat(run_plumbline, number=1, repeat=5)),
            timeit.timeit(run_peer, number=1),
        )
        print(
            f"{kind:15} ours {1e3 * plumbline_seconds:6.1f} ms   statsmodels {1e3 * peer_seconds:6.0f} ms   "
            f"{peer_seconds / plumbline_seconds:.0f}×"
        )


if __name__ == "__main__":
    main()

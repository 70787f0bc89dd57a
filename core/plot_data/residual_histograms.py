"""Histograms of a snapshot's residuals: of a sample immediately, and of all rows once they are counted.

The residuals are √w r or, if σ has terms, rᵢ/σᵢ.
"""

from collections.abc import Hashable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from core.util.arrays import Progress, Vector, ignore_progress
from core.workspace.evaluation import Evaluation
from core.workspace.histogram import Histogram, compute_default_bin_count
from core.workspace.snapshot import Snapshot

# The last sample histogram of each θ, with its key. No value refers to its θ, so none keeps a table alive.
_sample_histograms: WeakKeyDictionary[Evaluation, tuple[Hashable, Histogram]] = WeakKeyDictionary()
_TRUE_SIGMA_SAMPLE_SIZE = 200


def get_histogram_sigma(theta: Evaluation) -> float:
    """Return the scale that the histogram's residuals have according to `theta`."""
    return 1.0 if theta.varying_scale else theta.noise_scale.weighted_residual_sigma


def compute_histogram_point_residuals(theta: Evaluation) -> Vector:
    """Return the position of each plotted point on the histogram's axis."""
    if theta.varying_scale:
        return theta.unweighted_point_residuals / theta.noise_sigma_per_plotted_point
    return theta.weighted_point_residuals


def compute_true_histogram_sigmas(snapshot: Snapshot) -> Vector | None:
    """Return the scales of the normal densities whose mixture is the true one on the histogram's axis."""
    if not (true_scale := snapshot.true_noise_scale_if_shown):
        return None
    rows, guess = snapshot.analysis.points.rows[:_TRUE_SIGMA_SAMPLE_SIZE], snapshot.guess
    row_factors = (
        1 / guess.noise_sigma_per_plotted_point[: len(rows)]
        if guess.varying_scale
        else snapshot.least_squares.design.compute_sqrt_weights(rows)
    )
    return np.atleast_1d(true_scale.compute_row_sigmas(rows) * row_factors)


def compute_histogram_half_width(snapshot: Snapshot) -> float:
    """Return how far the histogram extends on each side of zero. It is constant during a gesture."""
    start_snapshot = snapshot.gesture_start_snapshot
    sigma = max(
        get_histogram_sigma(start_snapshot.best_fit_evaluation),
        get_histogram_sigma(start_snapshot.guess) / 1.6,
    )
    return 4 * start_snapshot.analysis.noise_distribution.plot_width_relative_to_gaussian * sigma


def get_bin_count(snapshot: Snapshot) -> int:
    return snapshot.state.display.bin_count or compute_default_bin_count(snapshot.least_squares.n)


def get_full_or_sample_histogram(snapshot: Snapshot, theta: Evaluation) -> Histogram:
    """Return the histogram of all rows if it is cached, or else that of the sample."""
    full_histogram = snapshot.analysis.histogram_cache.get_cached(_build_cache_key(snapshot, theta))
    return full_histogram or get_sample_histogram(snapshot, theta)


def get_sample_histogram(snapshot: Snapshot, theta: Evaluation) -> Histogram:
    half_width, bin_count = compute_histogram_half_width(snapshot), get_bin_count(snapshot)
    key, cached = (snapshot.analysis.cache_token, half_width, bin_count), _sample_histograms.get(theta)
    if cached is None or cached[0] != key:
        residuals = (
            theta.reweighted_sample_residuals / theta.sigma
            if theta.varying_scale
            else theta.compute_weighted_sample_residuals(snapshot.analysis.histogram_sample)
        )
        cached = _sample_histograms[theta] = key, Histogram.from_residuals(residuals, half_width, bin_count)
    return cached[1]


def has_full_histograms_and_nll(snapshot: Snapshot) -> bool:
    return all(
        get_full_or_sample_histogram(snapshot, theta).row_count == snapshot.least_squares.n
        and not theta.is_nll_approximate
        for theta in (snapshot.guess, snapshot.best_fit_evaluation)
    )


def cache_full_histograms_and_nll(snapshot: Snapshot, progress: Progress = ignore_progress) -> None:
    """Cache the histogram and the likelihood of all rows, for the best fit and for the guess."""
    half_width, bin_count = compute_histogram_half_width(snapshot), get_bin_count(snapshot)
    for theta in (snapshot.best_fit_evaluation, snapshot.guess):
        theta.cache_exact_nll(progress)
        compute_histogram = partial(
            Histogram.from_residuals_of_all_rows,
            snapshot.least_squares.design,
            theta.conditioned_coefficients,
            half_width,
            bin_count,
            progress,
            theta.varying_scale,
        )
        snapshot.analysis.histogram_cache.get_or_compute(_build_cache_key(snapshot, theta), compute_histogram)


def _build_cache_key(snapshot: Snapshot, theta: Evaluation) -> Hashable:
    return (
        theta.conditioned_coefficients.tobytes(),
        theta.varying_scale,
        compute_histogram_half_width(snapshot),
        get_bin_count(snapshot),
    )

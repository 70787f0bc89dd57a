"""The search for the global maximum of a Student-t likelihood."""

from itertools import compress

import numpy as np

from core.estimators.fit.families.family import NoiseFamily, zero_negligible_residuals
from core.estimators.fit.least_absolute import minimize_absolute_residuals
from core.estimators.fit.newton import compute_newton_step
from core.estimators.fit.starting_points import find_student_t_starting_points
from core.util.arrays import Matrix, Progress, Vector

_MAX_ITERATIONS = 500
# Local optima are searched for among this many rows, and then refined on all rows.
_SEARCH_ROWS = 2_000


def find_global_optimum(
    q: Matrix, y: Vector, noise: NoiseFamily, fixed_sigma: float | None, progress: Progress
) -> Vector:
    """Return the z with the lowest NLL among the local optima reached from several starting points.

    The Student-t likelihood has a local maximum for each set of rows that can be treated as outliers.
    """
    row_count, rank = q.shape
    # Sampled at random, because every k-th row may coincide with a periodic pattern in the table.
    sample_rows = np.sort(
        np.random.default_rng(0).choice(row_count, min(row_count, _SEARCH_ROWS), replace=False)
    )
    sample_q, sample_y, least_squares = q[sample_rows], y[sample_rows], np.zeros(rank)
    starts = [
        least_squares,
        minimize_absolute_residuals(sample_q, sample_y, progress),
        *find_student_t_starting_points(sample_q, sample_y, noise, fixed_sigma, progress),
    ]
    optima = [
        _find_local_optimum(sample_q, sample_y, start, noise, fixed_sigma, progress) for start in starts
    ]
    # The least-squares fit also depends on the rows outside the sample.
    optima = _deduplicate_optima_keeping_best(q, y, [*optima, least_squares], noise, fixed_sigma)
    nlls = np.array(
        [
            noise.compute_total_nll(zero_negligible_residuals(y - q @ optimum), fixed_sigma)
            for optimum in optima
        ]
    )
    # A sample's optimum exceeds the minimum NLL by about rank/2 per multiple of the sample size.
    is_candidate = nlls <= nlls.min() + (3 * rank + 10) * (row_count / len(sample_rows) - 1)
    refined_optima = [
        _find_local_optimum(q, y, optimum, noise, fixed_sigma, progress)
        for optimum in compress(optima, is_candidate)
    ]
    return min(
        refined_optima,
        key=lambda optimum: noise.compute_total_nll(zero_negligible_residuals(y - q @ optimum), fixed_sigma),
    )


def _deduplicate_optima_keeping_best(
    q: Matrix, y: Vector, optima: list[Vector], noise: NoiseFamily, fixed_sigma: float | None
) -> list[Vector]:
    """Return the optimum with the lowest NLL from each group of `optima` with similar fitted values."""
    unique_optima = [
        optimum
        for i, optimum in enumerate(optima)
        if not any(np.allclose(optimum, other) for other in optima[:i])
    ]
    unique_optima.sort(
        key=lambda optimum: noise.compute_total_nll(zero_negligible_residuals(y - q @ optimum), fixed_sigma)
    )
    sigma, selected = (
        fixed_sigma or noise.estimate_sigma(zero_negligible_residuals(y - q @ unique_optima[0])),
        list[Vector](),
    )
    for optimum in unique_optima:
        if all(np.abs(q @ (optimum - other)).max() > sigma / 2 for other in selected):
            selected.append(optimum)
    return selected


def _find_local_optimum(
    q: Matrix, y: Vector, z: Vector, noise: NoiseFamily, fixed_sigma: float | None, progress: Progress
) -> Vector:
    """Return the local optimum from `z`, by Newton steps where they lower the NLL, otherwise by IRLS."""
    for iteration in range(_MAX_ITERATIONS):
        residuals = zero_negligible_residuals(y - q @ z)
        if not (sigma := fixed_sigma or noise.estimate_sigma(residuals)):
            break
        u = residuals / sigma
        weights = (noise.df + 1) / (noise.df + u * u)
        step = compute_newton_step(q, weights * residuals, weights * (noise.df - u * u) / (noise.df + u * u))
        current_loss = noise.compute_loss(u).sum()
        if not noise.compute_loss(u - q @ step / sigma).sum() <= current_loss * (1 + 1e-14):
            step = compute_newton_step(q, weights * residuals, weights)
        z = z + step
        progress(1 - 0.8 ** (iteration + 1))
        if np.abs(step).max() <= 1e-11 * sigma:
            break
    return z

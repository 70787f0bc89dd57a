"""Starting points for maximising a Student-t likelihood: fits that treat some rows as outliers."""

import numpy as np

from core.estimators.fit.families.family import NoiseFamily
from core.util.arrays import Matrix, Progress, Vector

_MAX_SMALL_SAMPLE_RATIO, _MAX_SMALL_SAMPLE_ROWS, _HALF_SAMPLE_COUNT = 8, 400, 24
# The budget (subsets × rows × rank²) sets the number of subsets, within these limits.
_WORK_BUDGET, _MIN_SUBSETS, _MAX_SUBSETS = 2e7, 6, 120
_EM_STEP_COUNT, _MAX_SELECTED_FITS, _BATCH_CELLS = 12, 4, 50_000
# Relative to the least-squares σ̂² and to a row's weight. They keep the systems nonsingular.
_MIN_VARIANCE, _DAMPING = 1e-20, 1e-9


def find_student_t_starting_points(
    q: Matrix, y: Vector, noise: NoiseFamily, fixed_sigma: float | None, progress: Progress
) -> list[Vector]:
    """Return starting values of z for the regression of `y` on `q`, at `fixed_sigma` if it is given.

    The columns of `q` are approximately orthogonal, with entries of order 1.
    """
    rng = np.random.default_rng(0)
    return [
        *_fit_ols_to_random_half_samples(q, y, rng),
        *_fit_subsets_and_keep_best_few(
            q, y, _sample_row_subset_masks(q, y, rng), noise, fixed_sigma, progress
        ),
    ]


def _fit_ols_to_random_half_samples(q: Matrix, y: Vector, rng: np.random.Generator) -> list[Vector]:
    """Return least-squares fits to random halves of the rows, if there are few rows per coefficient.

    There are then many local optima, and a few EM steps cannot rank them.
    """
    row_count, rank = q.shape
    if row_count > min(_MAX_SMALL_SAMPLE_RATIO * rank, _MAX_SMALL_SAMPLE_ROWS):
        return []
    half_samples = (rng.permutation(row_count)[: (row_count + rank) // 2] for _ in range(_HALF_SAMPLE_COUNT))
    return [np.asarray(np.linalg.lstsq(q[indices], y[indices])[0], dtype=float) for indices in half_samples]


def _sample_row_subset_masks(q: Matrix, y: Vector, rng: np.random.Generator) -> Matrix:
    """Return a row of 0s and 1s for each sampled subset of rows that may be free of outliers."""
    row_count, rank = q.shape
    subset_count = int(np.clip(_WORK_BUDGET / (row_count * rank**2), _MIN_SUBSETS, _MAX_SUBSETS))
    # Minimal subsets are the most likely to be free of outliers, but with many columns they rarely are.
    minimal_subset_count = subset_count // 2 if subset_count > 2 * rank else 0
    masks = np.zeros((subset_count, row_count))
    for mask in masks[:minimal_subset_count]:
        mask[rng.choice(row_count, rank, replace=False)] = 1
    # A cluster is outlying in the projection onto any of its own rows, in any dimension.
    points = np.column_stack([q, y])
    sampling_weights = np.einsum("ij,ij->i", points, points) ** 2 + _DAMPING
    # One, two or three rows for each subset, repeated to make three.
    seed_rows = [
        rng.choice(row_count, 1 + i % 3, p=sampling_weights / sampling_weights.sum())
        for i in range(subset_count - minimal_subset_count)
    ]
    projections = points[np.array([np.resize(indices, 3) for indices in seed_rows])] @ points.T
    deviations = np.abs(projections - np.median(projections, axis=-1, keepdims=True))
    outlyingness = (deviations / (np.median(deviations, axis=-1, keepdims=True) + _DAMPING)).max(axis=1)
    np.put_along_axis(
        masks[minimal_subset_count:], np.argsort(outlyingness)[:, : (row_count + rank) // 2], 1, axis=1
    )
    return masks


def _fit_subsets_and_keep_best_few(
    q: Matrix, y: Vector, subsets: Matrix, noise: NoiseFamily, fixed_sigma: float | None, progress: Progress
) -> list[Vector]:
    """Fit each of `subsets`, run a few EM steps on all rows, and return the best distinct fits."""
    fits = _solve_weighted_least_squares_batch(q, np.broadcast_to(y, subsets.shape), subsets)
    residuals = y - fits @ q.T
    variances = np.median(residuals * residuals, axis=1, keepdims=True)
    for _ in range(_EM_STEP_COUNT):
        weights = 1 / (1 + (residuals / (fixed_sigma or np.sqrt(variances + _MIN_VARIANCE))) ** 2 / noise.df)
        fits += _solve_weighted_least_squares_batch(q, residuals, weights)
        residuals = y - fits @ q.T
        variances = np.average(residuals * residuals, axis=1, weights=weights, keepdims=True)
        progress(0.1)
    sigmas = np.full_like(variances, fixed_sigma) if fixed_sigma else np.sqrt(variances + _MIN_VARIANCE)
    selected: list[int] = []
    for i in np.argsort(noise.compute_nll_per_row(residuals, sigmas).sum(axis=1)).tolist():
        if len(selected) < _MAX_SELECTED_FITS and all(
            np.abs(residuals[i] - residuals[j]).max() > sigmas[j, 0] for j in selected
        ):
            selected.append(i)
    return list(fits[selected])


def _solve_weighted_least_squares_batch(q: Matrix, targets: Matrix, weights: Matrix) -> Matrix:
    """Return the weighted least-squares coefficients for each row of `targets` and of `weights`."""
    damping, fits = _DAMPING * np.eye(q.shape[1]), []
    # Batched, because dragging a point refits in every frame.
    for indices in np.array_split(
        np.arange(len(weights)), min(len(weights), len(weights) * q.size // _BATCH_CELLS + 1)
    ):
        weighted = q.T * weights[indices, np.newaxis]
        grams = weighted @ q + damping * weights[indices].max(axis=1).reshape(-1, 1, 1)
        fits.append(np.linalg.solve(grams, weighted @ targets[indices, :, np.newaxis])[..., 0])
    return np.vstack(fits)

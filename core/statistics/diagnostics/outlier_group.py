"""Outliers that mask one another, found from a least-trimmed-squares (LTS) fit.

The fits are in the orthonormal basis Q, as shifts from the least-squares solution in units of σ̂.
"""

import math
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.result import Fit
from core.statistics.diagnostics.influence import Influence
from core.statistics.diagnostics.violations import STRICT_ALPHA, compute_bonferroni_critical_t
from core.util.arrays import Index, Mask, Matrix, Progress, Vector

_MAX_RANK, _MIN_DF, _MIN_ROWS_PER_COEFFICIENT = 60, 20, 5
_SAMPLE_SIZE, _MAX_SPLIT_COLUMNS, _RANDOM_START_COUNT, _CONCENTRATION_STEP_COUNT = 1_000, 6, 10, 4
# LTS fits this fraction of the rows. That central part of a standard normal has this variance.
_COVERAGE, _TRUNCATED_VARIANCE = 0.75, 0.3685
# It keeps the coefficient of a level at its least-squares value if all of its rows are trimmed.
_DAMPING = 1e-9
_CANDIDATE_THRESHOLD, _HIGH_LEVERAGE_ALPHA, _MAX_READMISSION_STEPS = 2.5, 0.1, 6
# The minimum of ‖Σ v‖ / Σ ‖v‖ over the rows' contributions v to the shift. Large noise has mixed signs.
_MIN_COHERENCE = 0.7
# The minimum gap in residual or leverage between the outliers and the rest, relative to their median.
# The rows on a curve have no such gap.
_MIN_RELATIVE_GAP = 0.3


@dataclass(frozen=True, eq=False)
class OutlierGroup:
    # Indices into the design's rows, ascending.
    rows: Index
    # The largest change that they cause in any combination of slopes, in its standard errors.
    shift: float


def find_outlier_group(influence: Influence, progress: Progress) -> OutlierGroup | None:
    """Return two or more rows that are separated from the rest and jointly move the slopes, or None."""
    from scipy.special import chdtri

    fit = influence.fit
    slope_count = fit.rank - fit.design.has_intercept
    if (
        not 0 < slope_count <= _MAX_RANK
        or fit.df_residual < _MIN_DF
        or fit.n < _MIN_ROWS_PER_COEFFICIENT * fit.rank
    ):
        return None
    residuals = influence.residuals / fit.sigma_mle
    sample = np.random.default_rng(0).choice(fit.n, min(fit.n, _SAMPLE_SIZE), replace=False)
    shift, scale = _fit_least_trimmed_squares(fit.build_q_rows(sample), residuals[sample])
    if scale < 1e-6:  # Most rows are fitted exactly, as with a discrete response.
        return None
    lts_residuals = _compute_residuals_after_fit_shift(
        fit, residuals, shift, lambda fraction: progress(fraction / 2)
    )
    candidates = np.flatnonzero(np.abs(lts_residuals) > _CANDIDATE_THRESHOLD * scale)
    if (confirmed := _confirm_outliers(influence, residuals, candidates)) is None:
        return None
    rows, shift = confirmed
    clean_residuals = _compute_residuals_after_fit_shift(
        fit, residuals, shift, lambda fraction: progress(0.5 + fraction / 2)
    )
    contributions = fit.build_q_rows(rows) * clean_residuals[rows, np.newaxis]
    # Skewed noise shifts the intercept too, and Q's first column is the constant unless it is fixed.
    contributions = contributions[:, fit.design.has_intercept and not fit.fixed_coefficients :]
    slope_shift = float(np.linalg.norm(contributions.sum(axis=0)))
    is_separated = _are_rows_clearly_above_the_rest(
        np.abs(clean_residuals), rows
    ) or _are_rows_clearly_above_the_rest(influence.leverage, rows)
    if (
        is_separated
        and slope_shift**2 > chdtri(slope_count, STRICT_ALPHA)
        and slope_shift >= _MIN_COHERENCE * np.linalg.norm(contributions, axis=1).sum()
    ):
        return OutlierGroup(rows, slope_shift * math.sqrt(fit.df_residual / fit.n))
    return None


def _are_rows_clearly_above_the_rest(values: Vector, rows: Index) -> bool:
    # A larger group may include one ordinary row, so its smallest value is skipped.
    ordered = np.sort(values[rows])
    gap = ordered[int(len(rows) > 5)] - np.delete(values, rows).max()
    return bool(gap >= _MIN_RELATIVE_GAP * np.median(ordered))


def _confirm_outliers(influence: Influence, residuals: Vector, rows: Index) -> tuple[Index, Vector] | None:
    """Readmit each of `rows` that least squares on the other rows predicts, until none does.

    Return the remaining rows and the shift to the fit without them, or None if fewer than two remain.
    """
    fit = influence.fit
    has_high_leverage = influence.leverage > 2 * fit.rank / fit.n
    q = fit.build_q_rows(rows)
    for _ in range(_MAX_READMISSION_STEPS):
        if len(rows) < 2 or (df := fit.df_residual - len(rows)) < 2:
            return None
        inverse_gram = np.linalg.inv((1 + _DAMPING) * np.eye(fit.rank) - q.T @ q)
        shift = -inverse_gram @ (residuals[rows] @ q)
        errors = residuals[rows] - q @ shift
        variance = max(fit.n - float(residuals[rows] @ errors), 1e-12) / df
        t = np.abs(errors) / np.sqrt(variance * (1 + np.einsum("ij,ij->i", q @ inverse_gram, q)))
        critical_t = compute_bonferroni_critical_t(df, fit.n)
        # Readmitting one high-leverage member would mask the others again, so they have a lower threshold.
        lenient_t = compute_bonferroni_critical_t(df, int(has_high_leverage.sum()) + 1, _HIGH_LEVERAGE_ALPHA)
        is_outlier = t > np.where(has_high_leverage[rows], lenient_t, critical_t)
        if is_outlier.all():
            return (rows, shift) if np.median(t) > critical_t else None
        rows, q = rows[is_outlier], q[is_outlier]
    return None


def _fit_least_trimmed_squares(q: Matrix, y: Vector) -> tuple[Vector, float]:
    """Return the LTS coefficients of `y` on `q` and the noise scale, by concentration steps."""
    kept_count, rank = math.ceil(_COVERAGE * len(y)), q.shape[1]
    masks, damping = _build_starting_subsets(q), _DAMPING * np.mean(q * q) * np.eye(rank)
    for _ in range(_CONCENTRATION_STEP_COUNT):
        masked = q.T * masks[:, np.newaxis]
        coefficients = np.linalg.solve(masked @ q + damping, (masked @ y)[..., np.newaxis])[..., 0]
        squares = (y - coefficients @ q.T) ** 2
        smallest = np.partition(squares, kept_count - 1, axis=1)[:, :kept_count]
        masks = squares <= smallest[:, -1:]
    best = np.argmin(smallest.sum(axis=1))
    return coefficients[best], math.sqrt(smallest[best].sum() / (kept_count - rank) / _TRUNCATED_VARIANCE)


def _build_starting_subsets(q: Matrix) -> Mask:
    """Return masks of all rows, the low-leverage half, each side of skewed columns, and random rows."""
    row_count, rank = q.shape
    leverage, centered = np.einsum("ij,ij->i", q, q), q - q.mean(axis=0)
    columns = q.T[np.argsort(-np.abs((centered * centered * centered).sum(axis=0)))[:_MAX_SPLIT_COLUMNS]]
    ordered, trimmed_count = np.sort(columns, axis=1), int(0.3 * row_count)
    random_ranks = np.random.default_rng(0).random((_RANDOM_START_COUNT, row_count)).argsort(axis=1)
    return np.vstack(
        [
            np.ones(row_count, dtype=bool),
            leverage <= np.median(leverage),
            columns >= ordered[:, [trimmed_count]],
            columns <= ordered[:, [-trimmed_count]],
            random_ranks <= rank,
        ]
    )


def _compute_residuals_after_fit_shift(
    fit: Fit, residuals: Vector, shift: Vector, progress: Progress
) -> Vector:
    return residuals - np.concatenate([q @ shift for _, q, _ in iter_q_and_residual_blocks(fit, progress)])

"""Estimates the coverage of 95 % intervals from Newey–West, clustered and σ(x) errors.

Each estimate takes the variance estimator as a scaled χ² with its bias and degrees of freedom, and is the
least over the coefficients.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.location_scale import LocationScaleFit
from core.estimators.fit.result import Fit
from core.statistics.diagnostics.autocorrelation import (
    compute_autocorrelation_standard_errors,
    compute_autocorrelations,
)
from core.statistics.diagnostics.dependence import MAX_TESTED_LAG
from core.statistics.diagnostics.design_effect import compute_moulton_factor
from core.util.arrays import Index, Matrix, Vector

# The estimated coverage that earns a tick, where few degrees of freedom are the only doubt.
MIN_SMALL_SAMPLE_COVERAGE = 0.92
_MAX_COEFFICIENTS = 12
# With more clusters, the covariance between their scores is negligible.
_MAX_EXACT_CLUSTERS = 300
# Of the slow component of the autocorrelation: the minimum z, and the number of decay times tried.
_MIN_SLOW_COMPONENT_Z, _DECAY_TIME_COUNT = 2.5, 12
# The decay time, in rows, of the drift that is assumed to be present at the limit of detection.
_UNDETECTED_DECAY_TIME = 20
# A longer lag is suggested only if it gains more coverage than this.
_COVERAGE_TOLERANCE, _SUFFICIENT_COVERAGE = 0.005, 0.935


@dataclass(frozen=True, eq=False)
class ScorePersistence:
    """The autocorrelation of the scores, whose sum is each coefficient's error."""

    # One row per coefficient, for lags 1 to N − 1.
    autocorrelations: Matrix
    # For each coefficient, the number of slowly varying directions that the fit removes from its scores.
    removed_counts: Vector
    # The autocorrelations of each coefficient's row weights, from lag 1. They are 0 for the intercept.
    weight_autocorrelations: Matrix

    @classmethod
    def from_fit(cls, fit: Fit, residuals: Vector, rows: Index) -> ScorePersistence:
        """Estimate it from `residuals` in the order `rows`."""
        weights = compute_row_weights_in_coefficients(fit, rows, list(range(len(fit.terms))))
        if not weights.size:  # No coefficient is estimable.
            weights = np.ones((len(rows), 1))
        has_intercept = bool(fit.design.has_intercept and list_estimable_indices(fit, [0]))
        # The intercept comes first. Its scores are about the residuals, and centring is its only cost.
        max_lag = min(5 * _UNDETECTED_DECAY_TIME, len(rows) - 1)
        smoothness = np.maximum([compute_autocorrelations(column, max_lag) for column in weights.T], 0.0)
        smoothness[:has_intercept] = 0
        removed_counts = 1 + smoothness[:, 0] ** 4
        if has_intercept:
            weights[:, 0] = 1.0
        return cls(
            np.array(
                [
                    _estimate_acf_with_ar1_lower_bound(column * residuals[rows], removed_counts.max())
                    for column in weights.T
                ]
            ),
            removed_counts,
            smoothness,
        )

    def estimate_coverage_loss_from_drift(self, lag: int) -> float:
        """Return the coverage that a trend's interval loses to a slow drift too weak to detect.

        The amplitude of the drift's autocorrelation is one standard error of its estimate.
        """
        lag_count = self.weight_autocorrelations.shape[1]
        shape = np.exp(-np.arange(1, lag_count + 1) / _UNDETECTED_DECAY_TIME)
        autocorrelations = self.autocorrelations.copy()
        autocorrelations[:, :lag_count] += (
            self.weight_autocorrelations * shape / np.sqrt(self.row_count * shape @ shape)
        )
        return self.estimate_newey_west_coverage(lag) - replace(
            self, autocorrelations=autocorrelations
        ).estimate_newey_west_coverage(lag)

    @property
    def row_count(self) -> int:
        return int(self.autocorrelations.shape[1]) + 1

    @cached_property
    def _cumulative_moments(self) -> tuple[Matrix, Matrix]:
        padded = np.pad(self.autocorrelations, ((0, 0), (1, 0)))
        return np.cumsum(padded, axis=1), np.cumsum(padded * np.arange(self.row_count), axis=1)

    def estimate_newey_west_coverage(self, lag: int) -> float:
        """Return the coverage of Newey–West intervals at `lag`."""
        lag = min(lag, self.row_count - 1)
        sums, moments = self._cumulative_moments
        expected, actual = (1 + 2 * (sums[:, j] - moments[:, j] / (j + 1)) for j in (lag, self.row_count - 1))
        bandwidth = (lag + 1) / self.row_count
        bias = expected / actual - self.removed_counts * bandwidth
        return _compute_min_coverage_from_bias_and_df(bias, 1.5 / bandwidth, self.row_count - 1)

    def find_shortest_lag_with_good_coverage(self, min_lag: int) -> int:
        """Return the shortest lag from `min_lag` on whose coverage is sufficient, or close to the highest."""
        lags = np.unique(np.geomspace(min_lag + 1, max(self.row_count // 3, min_lag + 1), 40).round()) - 1
        coverages = np.array([self.estimate_newey_west_coverage(int(lag)) for lag in lags])
        target = min(coverages.max() - _COVERAGE_TOLERANCE, _SUFFICIENT_COVERAGE)
        return int(lags[np.argmax(coverages >= target)])


def list_estimable_indices(fit: Fit, indices: Iterable[int]) -> list[int]:
    """Return the first `_MAX_COEFFICIENTS` of the coefficients at `indices` that are estimated."""
    return [j for j in indices if fit.whitening_matrix[j].any()][:_MAX_COEFFICIENTS]


def compute_row_weights_in_coefficients(fit: Fit, rows: Index, indices: list[int]) -> Matrix:
    """Return the weight of each of `rows` in the first estimable coefficients at `indices`, rescaled."""
    whitening = fit.whitening_matrix
    contrasts = whitening[list_estimable_indices(fit, indices)]
    contrasts = contrasts / np.abs(contrasts).max(axis=1, keepdims=True, initial=0.0)
    directions = whitening @ contrasts.T
    return np.vstack(
        [
            fit.design.build_weighted_xy_block(rows[block])[:, :-1] @ directions
            for block in fit.design.iter_row_block_slices(0, len(rows))
        ]
    )


def compute_max_slope_design_effect(fit: Fit, rows: Index, codes: Index, correlation: float) -> float:
    """Return the largest factor by which a `correlation` within `codes` inflates the variance of a slope."""
    weights = compute_row_weights_in_coefficients(
        fit, rows, list(range(fit.design.has_intercept, len(fit.terms)))
    )
    return max((compute_moulton_factor(w, codes, correlation) for w in weights.T if w.any()), default=1.0)


def estimate_scale_model_coverage(fit: LocationScaleFit) -> tuple[str, float]:
    """Return the coefficient whose interval loses most coverage to the estimation of σ(x), and its coverage.

    With the squared row weights a and the projection P onto the terms of log σ, the variance has 1/‖Pa‖²
    degrees of freedom, and a relative bias of −Σ (Pa)ᵢhᵢ at the leverages h.
    """
    basis, indices = fit.scale_basis, list_estimable_indices(fit, range(len(fit.terms)))
    directions = fit.whitening_matrix[indices]
    directions = directions / np.hypot.reduce(directions, axis=1, keepdims=True, initial=0.0)
    sums = np.zeros((len(indices) + 1, basis.rank))
    for rows, q, _ in iter_q_and_residual_blocks(fit):
        z = basis.build_q_rows(rows)
        sums += np.vstack([np.vecdot(q, q), (directions @ q.T) ** 2]) @ z
    coverages = {
        fit.terms[j]: _compute_min_coverage_from_bias_and_df(
            1 - row @ sums[0], 1 / (row @ row), fit.df_residual
        )
        for j, row in zip(indices, sums[1:], strict=True)
    }
    return min(coverages.items(), key=lambda item: item[1], default=("", 0.95))


def estimate_cluster_coverage(
    fit: Fit, rows: Index, codes: Index, correlation: float, indices: list[int], residuals: Vector
) -> float:
    """Return the coverage of clustered intervals for the coefficients at `indices`.

    The noise of `rows` has an equal `correlation` within each cluster of `codes`. The bias and the degrees of
    freedom are those of Bell and McCaffrey (2002) under that model, with a random slope for each cluster
    whose variance is estimated from the standardised `residuals`.
    """
    weights, cluster_count = compute_row_weights_in_coefficients(fit, rows, indices), int(codes.max()) + 1
    weights = weights[:, weights.any(axis=0)]
    is_exact = cluster_count <= _MAX_EXACT_CLUSTERS
    # For the constant and for each column of `weights`: its products with Q, summed by cluster.
    q_sums = np.zeros((weights.shape[1] + 1, cluster_count, fit.rank * is_exact))
    order = np.argsort(codes, kind="stable")
    for block in fit.design.iter_row_block_slices(0, len(rows) * is_exact):
        q = fit.build_q_rows(rows[order[block]])
        clusters, starts = np.unique(codes[order[block]], return_index=True)
        for sums, factors in zip(q_sums, (np.ones(len(q)), *weights[order[block]].T), strict=True):
            sums[clusters] += np.add.reduceat(q * factors[:, np.newaxis], starts)
    q_sums *= np.sqrt(fit.n / len(rows))
    biases, dfs = [], []
    for column, projections in zip(weights.T, q_sums[1:], strict=True):
        totals, squares = np.bincount(codes, column), np.bincount(codes, column**2)
        scores = column * residuals
        excess = (
            np.sum(np.bincount(codes, scores) ** 2)
            - scores @ scores
            - correlation * np.sum(totals**2 - squares)
        )
        slope_variance = max(excess, 0.0) / max(
            squares @ squares - np.sum(column**4), 1e-6 * squares @ squares
        )
        variances = (1 - correlation) * squares + correlation * totals**2 + slope_variance * squares**2
        expected, sum_of_squares = variances.sum(), variances @ variances
        if is_exact:
            shared = np.diag(totals) - projections @ q_sums[0].T
            own = np.diag(squares) - projections @ projections.T
            covariance = (
                (1 - correlation) * own + correlation * shared @ shared.T + slope_variance * own @ own
            )
            expected, sum_of_squares = np.trace(covariance), (covariance**2).sum()
        biases.append(expected / variances.sum())
        dfs.append(max(expected**2 / (sum_of_squares or 1.0), 1.0))
    correction = cluster_count / (cluster_count - 1) * (fit.n - 1) / fit.df_residual
    return _compute_min_coverage_from_bias_and_df(
        correction * np.array(biases), np.array(dfs), cluster_count - 1
    )


def _compute_min_coverage_from_bias_and_df(
    bias: Vector | float, df: Vector | float, reported_df: int
) -> float:
    from scipy.special import stdtr, stdtrit

    half_widths = stdtrit(reported_df, 0.975) * np.sqrt(np.maximum(bias, 0.0))
    return float(np.min(2 * stdtr(df, half_widths) - 1, initial=0.95))


def _estimate_acf_with_ar1_lower_bound(scores: Vector, removed_count: float) -> Vector:
    """Return the autocorrelations of an AR(1) model of `scores`, raised to the sample's significant ones."""
    row_count = len(scores)
    max_lag = row_count // 4
    sample, errors = (
        compute(scores, max_lag)
        for compute in (compute_autocorrelations, compute_autocorrelation_standard_errors)
    )
    # Kendall's correction of the downward bias.
    rho = np.clip(sample[0] + (removed_count + 3 * sample[0]) / row_count, 0.0, 1 - 1 / row_count)
    # Bartlett's standard errors grow with the autocorrelation at shorter lags.
    errors = errors * np.sqrt(1 + 2 * (np.cumsum(sample**2) - sample**2))
    is_significant = np.logical_and.accumulate(sample > 2 * errors)
    is_significant[:MAX_TESTED_LAG] |= (sample > 3.3 * errors)[:MAX_TESTED_LAG]
    correlations = rho ** np.arange(1.0, row_count)
    correlations += _fit_slow_component(sample, correlations, errors[0], removed_count)
    correlations[:max_lag] = np.maximum(correlations[:max_lag], sample * is_significant)
    return np.asarray(correlations)


def _fit_slow_component(sample: Vector, ar1: Vector, error: float, removed_count: float) -> Vector:
    """Return a · exp(−lag/τ) fitted to what `ar1` leaves of the `sample` autocorrelations, or zeros.

    A slow drift beneath independent noise has a small autocorrelation at each lag, but a large sum.
    """
    row_count, lags = len(ar1) + 1, np.arange(1.0, len(ar1) + 1)
    decay_times = np.geomspace(2, max(len(sample) / 4, 2), _DECAY_TIME_COUNT)
    shapes = np.exp(-lags[: len(sample)] / decay_times[:, np.newaxis])
    norms, ar1_ratio = np.linalg.norm(shapes, axis=1), 1 + 2 * ar1.sum()
    excess = sample - ar1[: len(sample)]
    # The errors of neighbouring lags correlate, which multiplies that of a smooth sum by `ar1_ratio`.
    if (shapes @ excess / norms).max() < _MIN_SLOW_COMPONENT_Z * error * ar1_ratio:
        return np.zeros(len(ar1))
    variance_ratio = ar1_ratio
    # Fitting lowers every autocorrelation in proportion to the variance ratio, which is itself estimated.
    for _ in range(3):
        projections = shapes @ (excess + removed_count * variance_ratio / row_count) / norms
        best = np.argmax(projections)
        component = projections[best] / norms[best] * np.exp(-lags / decay_times[best])
        variance_ratio = ar1_ratio + 2 * component.sum()
    return np.asarray(component)

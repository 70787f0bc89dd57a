"""Levene-type tests for a change in the noise scale along a predictor or the fitted values."""

import math
from dataclasses import dataclass

import numpy as np

from core.model.design import Design
from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.trend import assign_quantile_groups, compute_group_sizes_and_means
from core.statistics.diagnostics.violations import Verdict, decide_verdict
from core.util.arrays import Index, Progress, Vector

HETEROSCEDASTICITY_ALPHA = 0.012
_MIN_SCALE_RATIO = 1.5
_GROUP_COUNT, _MIN_GROUP_SIZE = 5, 5
# Relative to the mean magnitude. It bounds the logarithm of a residual that is 0.
_MAGNITUDE_OFFSET = 0.01


@dataclass(frozen=True, eq=False)
class Heteroscedasticity:
    # The predictor's name, or "" for the fitted values.
    predictor: str
    # The ratio of the largest to the smallest group mean of |residual|.
    scale_ratio: float
    # 1 if the variance increases, −1 if it decreases, and 0 if it differs without a trend.
    direction: int
    p: float

    @property
    def verdict(self) -> Verdict:
        return decide_verdict(self.scale_ratio >= _MIN_SCALE_RATIO, self.p, HETEROSCEDASTICITY_ALPHA)


HOMOSCEDASTIC = Heteroscedasticity("", 1.0, 0, 1.0)


def detect_heteroscedasticity(
    design: Design, fitted: Vector, residuals: Vector, correlation: ResidualCorrelation, progress: Progress
) -> Heteroscedasticity:
    """Return the most significant change in the scale of `residuals` along `fitted` or any predictor."""
    from scipy.special import fdtrc

    magnitudes, row_count = np.abs(residuals), len(residuals)
    deviations = np.sqrt(magnitudes)
    deviations -= deviations.mean()
    total = float(deviations @ deviations)
    names = [""] * (len(design.predictor_columns) != 1) + list(design.model.predictor_names)
    candidates = [HOMOSCEDASTIC]
    for index, name in enumerate(names if total > 1e-12 * row_count else []):
        progress(index / len(names))
        groups = _assign_level_or_quantile_groups(design, fitted, name)
        counts, means, group_scales = compute_group_sizes_and_means(groups, deviations, magnitudes)
        if len(counts) < 2:
            continue
        group_scales += 1e-9 * group_scales.max()
        centered_ranks = np.cumsum(counts) - counts / 2 - row_count / 2
        slope = float(counts * centered_ranks @ means) / math.sqrt(counts @ centered_ranks**2)
        design_effect = correlation.compute_max_serial_or_group_design_effect(groups - groups.mean(), power=2)
        # Each test is (direction, explained sum of squares, df, compared scales, fraction of alpha).
        tests = [(0, float(counts @ means**2), len(counts) - 1, group_scales[counts >= _MIN_GROUP_SIZE], 0.2)]
        if name not in design.indicator_bases_by_predictor:
            tests.append((int(np.sign(slope)), slope**2, 1, group_scales[[0, -1]], 0.8))
        total_weight = sum(test[-1] for test in tests) * len(names)
        for direction, explained, df, compared, weight in tests:
            if len(compared) > 1 and row_count > df + 1:
                variance = design_effect * max(total - explained, 1e-100) / (row_count - df - 1)
                p = float(fdtrc(df, row_count - df - 1, explained / df / variance)) * total_weight / weight
                candidates.append(
                    Heteroscedasticity(name, float(compared.max() / compared.min()), direction, p)
                )
    # Among significant results, prefer a monotonic trend as the simpler explanation.
    return min(
        candidates,
        key=lambda result: (
            result.verdict is Verdict.HOLDS,
            result.verdict is not Verdict.FAILS,
            result.p >= HETEROSCEDASTICITY_ALPHA,
            not result.direction,
            result.p,
            -result.scale_ratio,
        ),
    )


def estimate_noise_sd_per_row(
    design: Design, fitted: Vector, residuals: Vector, violation: Heteroscedasticity
) -> Vector:
    """Return each row's noise standard deviation under `violation`, in the units of `residuals`."""
    scales = np.ones(len(residuals))
    if violation.direction:
        scales = _estimate_monotonic_scales(
            _get_predictor_or_fitted_values(design, fitted, violation.predictor), residuals
        )
    groups = _assign_level_or_quantile_groups(design, fitted, violation.predictor)
    group_scales = np.sqrt(np.bincount(groups, (residuals / scales) ** 2) / np.bincount(groups).clip(1))
    return np.asarray(scales * (group_scales + 1e-9 * group_scales.max())[groups])


def _estimate_monotonic_scales(x: Vector, residuals: Vector) -> Vector:
    """Return relative scales from regressing log |`residuals`| on the normal scores of `x`.

    Unlike group means, they keep increasing in the tails.
    """
    from scipy.special import ndtri

    _, inverse_indices, counts = np.unique(x, return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(x))[inverse_indices]
    scores -= scores.mean()
    log_magnitudes = np.log(np.abs(residuals) + _MAGNITUDE_OFFSET * np.abs(residuals).mean())
    return np.asarray(np.exp(scores * (scores @ log_magnitudes) / (scores @ scores)))


def _get_predictor_or_fitted_values(design: Design, fitted: Vector, predictor: str) -> Vector:
    return design.columns[predictor].values if predictor else fitted


def _assign_level_or_quantile_groups(design: Design, fitted: Vector, predictor: str) -> Index:
    values = _get_predictor_or_fitted_values(design, fitted, predictor)
    if predictor in design.indicator_bases_by_predictor:
        return np.unique(values, return_inverse=True)[1]
    return assign_quantile_groups(values, _GROUP_COUNT)

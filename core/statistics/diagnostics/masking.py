"""Detection of curvature that gross outliers mask by inflating the residual variance."""

from dataclasses import replace

import numpy as np

from core.estimators.fit.result import Fit
from core.statistics.diagnostics.curvature import Curvature, find_curvature
from core.statistics.diagnostics.diagnosis import compute_fitted_values
from core.statistics.diagnostics.influence import Influence, compute_influence_of_refit
from core.statistics.diagnostics.violations import Verdict, find_bonferroni_outlier_rows
from core.util.arrays import Index, Progress, Vector

# Outliers with a smaller fraction of the residual sum of squares have little masking effect.
_MIN_OUTLIER_RSS_FRACTION = 0.25
# The largest outliers mask the next largest, so they are excluded iteratively.
_MAX_ITERATIONS = 3
# More outliers than this belong to the noise distribution, and truncating it would create curvature.
_MAX_EXCLUDED_FRACTION = 0.05
_MIN_DF = 20


def detect_curvature_despite_outliers(
    influence: Influence, fitted: Vector, groups: Index | None, progress: Progress
) -> Curvature | None:
    """Return the curvature of all rows, unless it is significant only after excluding gross outliers."""
    curvature = find_curvature(influence, fitted, groups, lambda fraction: progress(fraction / 2))
    if curvature and curvature.verdict is Verdict.FAILS:
        return curvature
    return _find_curvature_without_outliers(influence, groups, lambda _: progress(0.75)) or curvature


def _find_curvature_without_outliers(
    influence: Influence, groups: Index | None, progress: Progress
) -> Curvature | None:
    fit, trimmed, kept_rows = influence.fit, influence, np.arange(influence.fit.n)
    for _ in range(_MAX_ITERATIONS):
        outliers = find_bonferroni_outlier_rows(trimmed)
        excluded_count = fit.n - len(kept_rows) + len(outliers)
        is_masking = (
            np.sum((trimmed.residuals[outliers] / trimmed.fit.residual_norm) ** 2)
            >= _MIN_OUTLIER_RSS_FRACTION
        )
        if (
            not is_masking
            or excluded_count > _MAX_EXCLUDED_FRACTION * fit.n
            or fit.df_residual - excluded_count < _MIN_DF
        ):
            break
        kept_rows = np.delete(kept_rows, outliers)
        if (refit := compute_influence_of_refit_on_rows(fit, kept_rows, progress)) is None:
            return None
        trimmed = refit
    if trimmed is influence:
        return None
    curvature = find_curvature(
        trimmed,
        compute_fitted_values(trimmed.fit, progress),
        None if groups is None else groups[kept_rows],
        progress,
    )
    if curvature is None or curvature.verdict is not Verdict.FAILS:
        return None
    # The later checks use all rows, including the outliers.
    detrended = influence.residuals.copy()
    detrended[kept_rows] -= trimmed.residuals - curvature.detrended_residuals * trimmed.fit.sigma_mle
    return replace(
        curvature, detrended_residuals=detrended / fit.sigma_mle, excluded_count=fit.n - len(kept_rows)
    )


def compute_influence_of_refit_on_rows(fit: Fit, rows: Index, progress: Progress) -> Influence | None:
    """Return the influence measures of the fit to `rows` of the design, or None if it is perfect."""
    return compute_influence_of_refit(fit, fit.design.select_rows(rows), progress)

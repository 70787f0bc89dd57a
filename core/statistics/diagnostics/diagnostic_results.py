"""All assumption violations of a fit, each tested after removing the earlier ones from the residuals."""

from dataclasses import dataclass, replace

import numpy as np

from core.data.table import Column, ColumnKind
from core.estimators.fit.ols import fit_design
from core.estimators.fit.result import Fit
from core.model.expression import ColumnReference
from core.statistics.diagnostics.curvature import Curvature
from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.diagnosis import compute_fitted_values
from core.statistics.diagnostics.heteroscedasticity import (
    HOMOSCEDASTIC,
    Heteroscedasticity,
    detect_heteroscedasticity,
    estimate_noise_sd_per_row,
)
from core.statistics.diagnostics.influence import Influence, compute_influence
from core.statistics.diagnostics.masking import (
    compute_influence_of_refit_on_rows,
    detect_curvature_despite_outliers,
)
from core.statistics.diagnostics.non_normality import NonNormality, detect_non_normality
from core.statistics.diagnostics.outlier_group import OutlierGroup, find_outlier_group
from core.statistics.diagnostics.standard_error_bias import (
    UNBIASED,
    StandardErrorBias,
    estimate_standard_error_bias,
)
from core.statistics.diagnostics.violations import Verdict
from core.util.arrays import Index, Progress, Vector, build_step_progress_callback

# A row with more than this fraction of the residual sum of squares is an outlier, not heteroscedasticity.
_OUTLIER_RSS_FRACTION = 0.8
# Under heteroscedasticity, two large residuals of the same sign are common.
_MIN_HETEROSCEDASTIC_GROUP_SIZE = 3


@dataclass(frozen=True, eq=False)
class DiagnosticResults:
    curvature: Curvature | None
    # Curvature that is statistically significant, but too small to matter.
    negligible_curvature: Curvature | None
    heteroscedasticity: Heteroscedasticity
    standard_error_bias: StandardErrorBias
    non_normality: NonNormality
    # The weighted residuals after removing the curvature, in units of σ. 0 for the excluded outliers.
    detrended_residuals: Vector
    # Each row's noise scale in the same units, if it is not constant and no rows were excluded.
    noise_scales: Vector | None
    outlier_group: OutlierGroup | None = None
    # The size of `outlier_group` if the other results were computed without it, otherwise 0.
    excluded_count: int = 0

    @property
    def has_violation(self) -> bool:
        return any(self.violation_effect_sizes) or self.standard_error_bias.verdict is not Verdict.HOLDS

    @property
    def violation_effect_sizes(self) -> tuple[float, float, float]:
        """The effect sizes of the curvature, heteroscedasticity and non-normality. 0 where there is none."""
        return (
            self.curvature.partial_r_squared if self.curvature else 0.0,
            float(np.log(self.heteroscedasticity.scale_ratio))
            * (self.heteroscedasticity.verdict is not Verdict.HOLDS),
            self.non_normality.w_deficit * (self.non_normality.verdict is not Verdict.HOLDS),
        )


def run_diagnostic_tests(influence: Influence, groups: Index | None, progress: Progress) -> DiagnosticResults:
    """Test the fit of `influence`, allowing for correlation within `groups`, an index for each row.

    If a group of outliers explains the violations better, the tests describe the other rows.
    """
    fit, steps = influence.fit, [build_step_progress_callback(progress, i, 3) for i in range(3)]
    results = _run_tests_without_trimming_outliers(influence, groups, steps[0])
    if (outlier_group := find_outlier_group(influence, steps[1])) is None:
        return results
    kept_rows = np.delete(np.arange(fit.n), outlier_group.rows)
    if (trimmed := compute_influence_of_refit_on_rows(fit, kept_rows, lambda _: steps[2](0))) is None:
        return results
    trimmed_results = _run_tests_without_trimming_outliers(
        trimmed, None if groups is None else groups[kept_rows], steps[2]
    )
    if trimmed_results.curvature:
        return results
    curve_residuals = results.detrended_residuals[kept_rows] * (fit.sigma_mle / trimmed.fit.sigma_mle)
    # If a curve suits the other rows as well as their own line does, either explanation may be right.
    if results.curvature and curve_residuals @ curve_residuals < len(kept_rows):
        return replace(results, outlier_group=outlier_group)
    if trimmed_results.heteroscedasticity.verdict is Verdict.FAILS:
        is_large = len(outlier_group.rows) >= _MIN_HETEROSCEDASTIC_GROUP_SIZE
        return replace(results, outlier_group=outlier_group if is_large else None)
    detrended = np.zeros(fit.n)
    detrended[kept_rows] = trimmed_results.detrended_residuals
    return replace(
        trimmed_results,
        detrended_residuals=detrended,
        noise_scales=None,
        outlier_group=outlier_group,
        excluded_count=len(outlier_group.rows),
    )


def _run_tests_without_trimming_outliers(
    influence: Influence, groups: Index | None, progress: Progress
) -> DiagnosticResults:
    fit, steps = influence.fit, [build_step_progress_callback(progress, i, 4) for i in range(4)]
    fitted = compute_fitted_values(fit, steps[0])
    significant_curvature = detect_curvature_despite_outliers(influence, fitted, groups, steps[1])
    curvature, detrended = None, influence.residuals / fit.sigma_mle
    if significant_curvature and significant_curvature.verdict is not Verdict.HOLDS:
        curvature = significant_curvature
        # Detrending a noise-free curve leaves only rounding error, which has spurious structure.
        has_noise = curvature.partial_r_squared < 1 - 1e-4 or curvature.excluded_count > 0
        detrended = curvature.detrended_residuals * has_noise
    correlation = ResidualCorrelation.from_residuals(detrended, groups, fit.design.time_permutation)
    # A row of leverage 1 has no residual. It is imputed with the median magnitude to avoid biasing the tests.
    has_residual = influence.leverage < 1
    standardized = detrended / np.sqrt(np.where(has_residual, 1 - influence.leverage, 1.0))
    standardized[~has_residual] = np.median(np.abs(standardized[has_residual]))
    heteroscedasticity, bias, scales = HOMOSCEDASTIC, UNBIASED, None
    # Otherwise the other residuals mostly reflect one row's influence on the fit.
    if np.nanmax(influence.internally_studentized_residuals**2) <= _OUTLIER_RSS_FRACTION * fit.df_residual:
        heteroscedasticity = detect_heteroscedasticity(
            fit.design, fitted, standardized, correlation, steps[2]
        )
        if heteroscedasticity.verdict is not Verdict.HOLDS:
            scales = estimate_noise_sd_per_row(fit.design, fitted, standardized, heteroscedasticity)
        bias = estimate_standard_error_bias(influence, standardized, scales, correlation, steps[3])
    non_normality = detect_non_normality(
        (standardized if scales is None else standardized / scales)[has_residual],
        correlation.compute_max_serial_or_group_design_effect(np.ones(fit.n), power=3),
    )
    negligible_curvature = None if curvature else significant_curvature
    return DiagnosticResults(
        curvature, negligible_curvature, heteroscedasticity, bias, non_normality, detrended, scales
    )


def flag_violations_reduced_by_log(
    fit: Fit, results: DiagnosticResults, groups: Index | None, progress: Progress
) -> list[bool]:
    """Return, for each effect size, whether log(y) reduces it by a third and increases the likelihood."""
    design, no_benefit = fit.design, [False] * len(results.violation_effect_sizes)
    model, response = design.model, design.response
    is_untransformed = isinstance(model.outcome, ColumnReference) and response.kind is ColumnKind.NUMBER
    if not (any(results.violation_effect_sizes) and is_untransformed and response.min_and_max[0] > 0):
        return no_benefit
    log_response = Column(response.name, np.log(response.values))
    log_fit = fit_design(
        replace(design, response=log_response, response_center=log_response.mean * design.has_intercept),
        progress,
    )
    if log_fit.is_perfect:
        return [bool(log_fit.total_norm)] * len(no_benefit)
    # The Jacobian term makes this the log-likelihood of y itself.
    log_likelihood = (
        -log_fit.compute_nll(log_fit.residual_norm, log_fit.sigma_mle) - log_response.values.sum()
    )
    if log_likelihood <= -fit.compute_nll(fit.residual_norm, fit.sigma_mle):
        return no_benefit
    log_results = _run_tests_without_trimming_outliers(compute_influence(log_fit, progress), groups, progress)
    return [
        new < old * 2 / 3
        for old, new in zip(results.violation_effect_sizes, log_results.violation_effect_sizes, strict=True)
    ]

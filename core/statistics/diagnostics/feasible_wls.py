"""Feasible weighted least squares, so that high-variance rows do not dominate a test."""

from dataclasses import replace

import numpy as np

from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.heteroscedasticity import (
    detect_heteroscedasticity,
    estimate_noise_sd_per_row,
)
from core.statistics.diagnostics.influence import Influence, compute_influence_of_refit
from core.statistics.diagnostics.violations import Verdict
from core.util.arrays import Progress, Vector

# Without this floor, an exactly fitted group would receive all the weight.
_MIN_RELATIVE_SCALE = 0.01


def compute_influence_of_reweighted_refit(
    influence: Influence, fitted: Vector, residuals: Vector, progress: Progress
) -> Influence | None:
    """Return the influence measures of a refit weighted by the estimated inverse variance of `residuals`.

    `residuals` must have any curvature removed. Return None if they are homoscedastic or the refit is
    perfect.
    """
    design = influence.fit.design
    correlation = ResidualCorrelation.from_residuals(residuals, None, design.time_permutation)
    violation = detect_heteroscedasticity(design, fitted, residuals, correlation, progress)
    if violation.verdict is Verdict.HOLDS:
        return None
    scales = estimate_noise_sd_per_row(design, fitted, residuals, violation)
    weights = (
        design.compute_sqrt_weights(slice(None)) / np.maximum(scales / scales.max(), _MIN_RELATIVE_SCALE)
    ) ** 2
    return compute_influence_of_refit(influence.fit, replace(design, weights=weights), progress)

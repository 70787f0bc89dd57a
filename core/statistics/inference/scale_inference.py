"""Standard errors and tests for the coefficients γ of log σ(x)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from core.data.table import Column
from core.estimators.fit.covariance import Covariance, CovarianceKind, compute_covariance
from core.estimators.fit.location_scale import LocationScaleFit
from core.estimators.fit.ols import fit_design, refit_with_fixed_coefficients
from core.estimators.fit.result import compute_weighted_residuals
from core.statistics.inference.hypotheses import LikelihoodRatioTest
from core.util.arrays import Matrix, Progress, Vector, ignore_progress


@dataclass(frozen=True, eq=False)
class ScaleInference:
    """Arrays follow `fit.scale_terms`. An undefined statistic is None, or NaN inside an array."""

    fit: LocationScaleFit
    standard_errors: Vector
    t: Vector
    p: Vector
    # The 95% confidence intervals.
    intervals: Matrix
    # The test against constant σ. None if a slope of γ is fixed, or none is estimable.
    constant_sigma_test: LikelihoodRatioTest | None

    @classmethod
    def from_covariance(
        cls, covariance: Covariance, progress: Progress = ignore_progress
    ) -> ScaleInference | None:
        """Return the inference by the errors and degrees of freedom of `covariance`, if σ has terms."""
        from scipy.special import stdtr  # Deferred, to keep scipy.special out of start-up.

        if not isinstance(fit := covariance.fit, LocationScaleFit):
            return None
        if covariance.undefined_reason:
            errors = fit.scale_standard_errors * np.nan
        elif covariance.options.kind is CovarianceKind.CLASSICAL:
            errors = fit.scale_standard_errors
        else:
            errors = _compute_robust_standard_errors(fit, covariance, progress)
        estimates, half_widths = fit.scale_coefficients, covariance.compute_critical_t(0.95) * errors
        t = estimates / np.where(errors > 0, errors, np.nan)
        return cls(
            fit,
            errors,
            t,
            np.asarray(2 * stdtr(covariance.test_degrees_of_freedom, -np.abs(t))),
            np.column_stack([estimates - half_widths, estimates + half_widths]),
            None if covariance.is_withheld else _test_constant_sigma(fit),
        )


def _test_constant_sigma(fit: LocationScaleFit) -> LikelihoodRatioTest | None:
    df = fit.scale_basis.rank - 1
    if not df or fit.fixed_scale_slopes:
        return None
    statistic = 2 * fit.n * math.log(fit.constant_sigma_fit.residual_norm / fit.residual_norm)
    return LikelihoodRatioTest(max(0.0, statistic), df)


def _compute_robust_standard_errors(
    fit: LocationScaleFit, covariance: Covariance, progress: Progress
) -> Vector:
    """Return the sandwich errors of γ, which do not assume that the noise is normal.

    The score of row i is zᵢ(uᵢ² − 1), where u = r/σ, and the information is 2ZᵀZ. So they are the robust
    errors of the regression of (u² − 1)/2 on Z.
    """
    standardized = (
        compute_weighted_residuals(fit.design, fit.conditioned_coefficients, progress) / fit.sigma_mle
    )
    design = replace(
        fit.scale_basis.design,
        response=Column("score", (standardized**2 - 1) / 2),
        cluster_column=fit.design.cluster_column,
    )
    zeros = dict.fromkeys(fit.scale_basis.fixed_coefficients, Fraction(0))
    score_fit = refit_with_fixed_coefficients(fit_design(design, lambda _: progress(1)), zeros)
    return compute_covariance(score_fit, covariance.options, lambda _: progress(1)).standard_errors

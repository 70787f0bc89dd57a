"""Residuals, leverages and influence measures for each row."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.fit.covariance import FULL_LEVERAGE, iter_q_and_residual_blocks
from core.estimators.fit.ols import fit_design, refit_with_fixed_coefficients
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.model.coordinates import to_float_vector
from core.model.design import Design
from core.util.arrays import Matrix, Progress, Vector, ignore_progress


@dataclass(frozen=True, eq=False)
class Influence:
    """Per-row influence measures. The derived ones are NaN where the leverage is 1 or the fit is perfect."""

    fit: Fit
    # √w (y − ŷ). `residuals` and `leverage` are always defined.
    residuals: Vector
    leverage: Vector

    @cached_property
    def loo_residuals(self) -> Vector:
        """The leave-one-out residuals: each row's residual under the fit to all other rows."""
        return self.residuals / self._one_minus_leverage

    @cached_property
    def press_statistic(self) -> float | None:
        """The sum of squared leave-one-out residuals, or None if any row has leverage 1."""
        if self.leverage.max() == 1:
            return None
        norm = compute_norm(self.loo_residuals)
        return norm * norm

    @cached_property
    def internally_studentized_residuals(self) -> Vector:
        """The internally studentised residuals, as R's rstandard."""
        # This is s even if σ has terms, when `fit.sigma` is σ̂.
        sigma = self.fit.residual_norm / math.sqrt(self.fit.df_residual or math.nan)
        return self.residuals / (sigma or np.nan) / np.sqrt(self._one_minus_leverage)

    @cached_property
    def externally_studentized_residuals(self) -> Vector:
        """Residuals scaled by σ from the other rows, as R's rstudent.

        Infinite if those are fitted exactly.
        """
        df, r = self.fit.df_residual, self.internally_studentized_residuals
        if df < 2:
            return np.full_like(r, np.nan)
        with np.errstate(divide="ignore"):
            return np.asarray(r * np.sqrt((df - 1) / np.maximum(df - r * r, 0)))

    @cached_property
    def cooks_distance(self) -> Vector:
        return (
            self.internally_studentized_residuals**2
            * self.leverage
            / self._one_minus_leverage
            / (self.fit.rank or np.nan)
        )

    @cached_property
    def coefficient_unit_vectors_in_q_basis(self) -> Matrix:
        """For each coefficient, the unit vector d for which its estimate is proportional to dᵀQᵀy.

        It is 0 for an aliased or fixed coefficient.
        """
        fit = self.fit
        directions = np.zeros((len(fit.terms), fit.rank))
        for j, weights in enumerate(fit.design.conditioned_to_raw_map.sparse_matrix_rows):
            if fit.terms[j] not in fit.dependent and fit.terms[j] not in fit.fixed_coefficients:
                scale = max(map(abs, weights.values()))  # The exact weights can overflow a float.
                direction = (
                    to_float_vector(w / scale for w in weights.values()) @ fit.whitening_matrix[list(weights)]
                )
                directions[j] = direction / (compute_norm(direction) or 1.0)
        return directions

    @property
    def _one_minus_leverage(self) -> Vector:
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)


def compute_influence(fit: Fit, progress: Progress = ignore_progress) -> Influence:
    """Return the residuals and leverages of `fit`, in one pass over the rows and without refitting."""
    residuals, leverage = np.empty(fit.n), np.empty(fit.n)
    for rows, q, block_residuals in iter_q_and_residual_blocks(fit, progress):
        residuals[rows] = 0.0 if fit.is_perfect else block_residuals
        leverage[rows] = np.einsum("ij,ij->i", q, q)
    leverage[leverage > FULL_LEVERAGE] = 1.0
    return Influence(fit, residuals, leverage)


def compute_influence_of_refit(fit: Fit, design: Design, progress: Progress) -> Influence | None:
    """Fit `design` with the fixed coefficients of `fit`. Return None if that fit is perfect."""
    refit = refit_with_fixed_coefficients(fit_design(design, progress), fit.fixed_coefficients, progress)
    return None if refit.is_perfect else compute_influence(refit, progress)

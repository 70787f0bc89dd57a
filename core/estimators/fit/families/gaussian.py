"""Gaussian noise, under which least squares is the maximum-likelihood fit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from core.estimators.fit.families.family import NoiseFamily, compute_capped_absolute_values
from core.estimators.fit.families.notation import (
    FormulaTemplate,
    NoiseDerivation,
    Parenthesized,
    Quotient,
    RowSum,
    RowSymbols,
    SquareRoot,
)
from core.estimators.fit.r_factor import compute_norm
from core.util.arrays import Matrix, Progress, Vector


class Gaussian(NoiseFamily):
    kind = "gaussian"
    title = "Gaussian"
    description = "The most likely fit has the least sum of squares."
    is_gaussian = True
    misfit_label = "RSS/2σ²"
    distribution_notation = "N(0, σ²)"
    log_peak_density = -0.5 * math.log(2 * math.pi)
    tail_cutoff = 4.0
    plot_width_relative_to_gaussian = 1.0

    def compute_loss(self, scaled_residuals: Any) -> Any:
        magnitudes = compute_capped_absolute_values(scaled_residuals)
        return 0.5 * magnitudes * magnitudes

    def compute_loss_derivative(self, scaled_residuals: Any) -> Any:
        return scaled_residuals

    def compute_quantiles(self, probabilities: Vector) -> Vector:
        from scipy.special import ndtri  # Deferred, to keep scipy.special out of start-up.

        return np.asarray(ndtri(probabilities))

    def estimate_sigma(self, residuals: Vector) -> float:
        return compute_norm(residuals) / math.sqrt(len(residuals))

    def find_mle_step_from_least_squares(
        self, q: Matrix, y: Vector, fixed_sigma: float | None, progress: Progress
    ) -> Vector:
        """Return a zero step, because least squares already maximizes the likelihood."""
        return np.zeros(q.shape[1])

    def build_scaled_residual_grid(self, first: float, last: float, point_count: int) -> Vector:
        return np.linspace(first, last, point_count)

    def build_derivation_formulas(self, symbols: RowSymbols) -> NoiseDerivation:
        sigma, has_unit_sigma = symbols.sigma_symbol, symbols.has_unit_sigma
        row_loss = Quotient("r_i^2", f"2{sigma}^2")
        peak_density = Quotient("1", FormulaTemplate(f"{sigma}#", SquareRoot("2π")))
        derivation = NoiseDerivation(
            distribution=f"𝒩(0,{sigma}^2)",
            description="a normal density with sd σ",
            density=FormulaTemplate("#~exp#", peak_density, Parenthesized(FormulaTemplate("−#", row_loss))),
            log_peak_density=FormulaTemplate(f"−#~log(2π{sigma}^2)", Quotient("1", "2")),
            row_loss=row_loss,
            nll_constant=FormulaTemplate(
                "#~log(2π)" if has_unit_sigma else "#~log(2πσ^2)", Quotient("N", "2")
            ),
            nll_misfit=FormulaTemplate(
                f"+ # #{symbols.squared_residual_notation}",
                Quotient("1", "2" if has_unit_sigma else "2σ^2"),
                RowSum(),
            ),
        )
        if not symbols.has_scale_terms:
            return derivation
        return replace(
            derivation,
            nll_constant=FormulaTemplate(f"#~log(2π) + #~log~{sigma}", Quotient("N", "2"), RowSum()),
            nll_misfit=FormulaTemplate("+ # #", RowSum(), row_loss),
        )


NORMAL_DISTRIBUTION = Gaussian()

"""Laplace noise, under which the maximum-likelihood fit has the least absolute deviations."""

import math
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
)
from core.estimators.fit.least_absolute import minimize_absolute_residuals
from core.estimators.fit.script_context import Paragraph, ScriptContext, ScriptOptimum
from core.util.arrays import Matrix, Progress, Vector

_SCRIPT_COMMENT = (
    "Under Laplace noise the most likely fit has the least sum of absolute residuals. Where several "
    "tie, as any value between the middle two does for a median, this may find another than Plumbline's."
)
PYTHON_LEAST_ABSOLUTE = """\
start = sm.OLS(y, X).fit()
unit = start.resid.abs().mean()  # The solver's tolerances suit residuals near 1.
median = QuantileRegressor(quantile=0.5, alpha=0, fit_intercept=False, solver="highs-ipm")
scales = X.abs().max()
estimates = start.params + median.fit(X / scales, start.resid / unit).coef_ * unit / scales"""

R_LEAST_ABSOLUTE = """\
# An interior-point method (affine scaling) for what quantreg::rq(y ~ X - 1) solves.
least_absolute <- function(X, y) {
  signs <- rep(0, length(y))
  beta <- rep(0, ncol(X))
  for (iteration in 1:1000) {
    slack <- 1 - abs(signs)
    beta <- beta + qr.coef(qr(X * slack, LAPACK = TRUE), drop(y - X %*% beta) * slack)
    r <- drop(y - X %*% beta)
    if (sum(abs(r) - signs * r) <= 1e-11 * sum(abs(r))) break
    step <- slack^2 * r
    signs <- signs + 0.66 * step / max(abs(step) / (1 - sign(step) * signs), na.rm = TRUE)
  }
  setNames(beta, colnames(X))
}
estimates <- least_absolute(X, y)"""


class Laplace(NoiseFamily):
    kind = "laplace"
    title = "Laplace"
    description = "The most likely fit has the least sum of absolute residuals: a median, not a mean."
    misfit_label = "Σ|r|/σ"
    log_peak_density = -math.log(2)
    tail_cutoff = 9.0

    def compute_loss(self, scaled_residuals: Any) -> Any:
        return compute_capped_absolute_values(scaled_residuals)

    def compute_loss_derivative(self, scaled_residuals: Any) -> Any:
        return np.sign(scaled_residuals)

    def compute_quantiles(self, probabilities: Vector) -> Vector:
        tail_probabilities = np.minimum(probabilities, 1 - probabilities)
        return np.asarray(np.sign(0.5 - probabilities) * np.log(2 * tail_probabilities))

    def estimate_sigma(self, residuals: Vector) -> float:
        """Return the mean absolute value of `residuals`."""
        return float(np.abs(residuals).mean())

    def find_mle_step_from_least_squares(
        self, q: Matrix, y: Vector, fixed_sigma: float | None, progress: Progress
    ) -> Vector:
        """Return the least-absolute-deviations coefficients of `y` on `q`."""
        return minimize_absolute_residuals(q, y, progress)

    def build_derivation_formulas(self, symbols: RowSymbols) -> NoiseDerivation:
        sigma = symbols.sigma_symbol
        row_loss = Quotient("¦r_i¦", sigma)
        return NoiseDerivation(
            distribution=f"Laplace(0,{sigma})",
            description="a pointed density of width σ, with heavier tails than the normal",
            density=FormulaTemplate(
                "#~exp#", Quotient("1", f"2{sigma}"), Parenthesized(FormulaTemplate("−#", row_loss))
            ),
            log_peak_density=f"−log(2{sigma})",
            row_loss=row_loss,
            nll_constant="N~log(2σ)",
            nll_misfit=FormulaTemplate(
                "+ # # #", Quotient("1", "σ"), RowSum(), symbols.absolute_residual_notation
            ),
            total_loss=FormulaTemplate("= # #", RowSum(), symbols.absolute_residual_notation),
            total_loss_sentence=(
                "Only the sum of absolute residuals depends on β, so maximum likelihood minimises it. "
                "A residual twice as large costs twice as much, not four times, so outliers matter less."
            ),
        )

    def get_displayed_to_true_loss_ratio(self, sigma: float) -> float:
        return sigma

    def generate_python_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        return [[*context.format_comment(_SCRIPT_COMMENT), PYTHON_LEAST_ABSOLUTE]]

    def generate_r_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        return [[*context.format_comment(_SCRIPT_COMMENT), R_LEAST_ABSOLUTE]]

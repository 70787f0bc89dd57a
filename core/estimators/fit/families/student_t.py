"""Student-t noise, with degrees of freedom that the user chooses."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from core.estimators.fit.families.family import NoiseFamily, compute_capped_absolute_values
from core.estimators.fit.families.laplace import PYTHON_LEAST_ABSOLUTE, R_LEAST_ABSOLUTE
from core.estimators.fit.families.notation import (
    FormulaTemplate,
    NoiseDerivation,
    Parenthesized,
    Quotient,
    RowSum,
    RowSymbols,
)
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.script_context import Paragraph, ScriptContext, ScriptOptimum
from core.estimators.fit.student_search import find_global_optimum
from core.util.arrays import Matrix, Progress, Vector

_SCRIPT_COMMENT = (
    "Maximum likelihood by EM, which is reweighted least squares. The likelihood can have several local "
    "maxima, so it starts from least squares, from least absolute deviations and from the maximum that "
    "Plumbline's wider search found, and keeps the highest."
)
_PYTHON_ROUTINE = """\
def run_em(beta, sigma={given}):
    sigma = sigma or (y - X @ beta).abs().mean()
    for _ in range(100_000):
        weights = (df + 1) / (df + ((y - X @ beta) / sigma) ** 2)
        step = sm.WLS(y - X @ beta, X, weights).fit()
        beta = beta + step.params{update}
        if step.fittedvalues.abs().max() < 1e-11 * sigma:
            break
    return stats.t.logpdf(y - X @ beta, df, scale=sigma).sum(), beta, sigma


maxima = run_em(start.params), run_em(estimates), run_em(searched, {scale})
_, estimates, sigma = max(maxima, key=lambda maximum: maximum[0])
print("Scale:", sigma)"""

_R_ROUTINE = """\
df <- {df}
searched <- setNames({searched}, colnames(X))
run_em <- function(beta, sigma = {start}) {{
  for (iteration in 1:100000) {{
    r <- drop(y - X %*% beta)
    weights <- (df + 1) / (df + (r / sigma)^2)
    step <- lm.wfit(X, r, weights, tol = 0)
    beta <- beta + step$coefficients{update}
    if (max(abs(step$fitted.values)) < 1e-11 * sigma) break
  }}
  list(beta = beta, sigma = sigma, loglik = sum(dt(step$residuals / sigma, df, log = TRUE) - log(sigma)))
}}
maxima <- list(run_em(lm.fit(X, y, tol = 0)$coefficients), run_em(estimates), run_em(searched, {scale}))
maximum <- maxima[[which.max(sapply(maxima, function(run) run$loglik))]]
estimates <- maximum$beta
cat("Scale:", maximum$sigma, "\\n")"""


class StudentT(NoiseFamily):
    kind = "student-t"
    title = "Student-t"
    description = "Heavy tails: the farther a point lies, the less weight it has."
    has_df = True
    unbounded_likelihood_warning = (
        "So many observations lie exactly on one fit that the Student-t likelihood grows without limit as σ "
        "shrinks to 0. More degrees of freedom, or Laplace noise, would give it a maximum."
    )

    @property
    def distribution_notation(self) -> str:
        return f"t({self.df:g}) × σ"

    @cached_property
    def log_peak_density(self) -> float:
        return math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2) - 0.5 * math.log(math.pi * self.df)

    @cached_property
    def tail_cutoff(self) -> float:
        return max(4.0, -float(self.compute_quantiles(np.array([1e-4]))[0]))

    @property
    def plot_width_relative_to_gaussian(self) -> float:
        return 1 + 1.5 / self.df

    def compute_loss(self, scaled_residuals: Any) -> Any:
        magnitudes = compute_capped_absolute_values(scaled_residuals)
        return (self.df + 1) / 2 * np.log1p(magnitudes * magnitudes / self.df)

    def compute_loss_derivative(self, scaled_residuals: Any) -> Any:
        return (
            (self.df + 1)
            * scaled_residuals
            / (self.df + compute_capped_absolute_values(scaled_residuals) ** 2)
        )

    def compute_quantiles(self, probabilities: Vector) -> Vector:
        from scipy.special import stdtrit  # Deferred, to keep scipy.special out of start-up.

        return np.asarray(stdtrit(self.df, probabilities))

    def estimate_sigma(self, residuals: Vector) -> float:
        sigma = compute_norm(residuals) / math.sqrt(len(residuals))
        if not sigma or np.count_nonzero(residuals) * (self.df + 1) <= len(residuals):
            return 0.0
        # Newton's method on log σ, where the NLL is convex. Its derivative is N − Σ u·ψ(u).
        squares, log_ratio = (residuals / sigma) ** 2, 0.0
        for _ in range(200):
            fractions = squares / (squares + self.df * math.exp(2 * log_ratio))
            gradient = fractions.mean() - 1 / (self.df + 1)
            curvature = 2 * (fractions * (1 - fractions)).mean()
            log_ratio += (step := min(max(gradient / max(curvature, 1e-300), -1), 1))
            if abs(step) < 1e-13:
                break
        return sigma * math.exp(log_ratio)

    def find_mle_step_from_least_squares(
        self, q: Matrix, y: Vector, fixed_sigma: float | None, progress: Progress
    ) -> Vector:
        return find_global_optimum(q, y, self, fixed_sigma, progress)

    def build_derivation_formulas(self, symbols: RowSymbols) -> NoiseDerivation:
        sigma, factor = symbols.sigma_symbol, Quotient("ν+1", "2")
        base = Parenthesized(FormulaTemplate("1 + #", Quotient("r_i^2", f"ν{sigma}^2")))
        weighted_base = Parenthesized(
            FormulaTemplate("1 + #", Quotient(symbols.squared_residual_notation, "νσ^2"))
        )
        log_sum = FormulaTemplate("#~log#", RowSum(), weighted_base)
        return NoiseDerivation(
            distribution=f"{sigma}·t_ν",
            description=f"a t density of width σ with heavy tails (ν = {self.df:g})",
            density=FormulaTemplate("# #^{−(ν+1)/2}", Quotient("c_ν", sigma), base),
            log_peak_density=FormulaTemplate("log#", Quotient("c_ν", sigma)),
            row_loss=FormulaTemplate("#~log#", factor, base),
            nll_constant=FormulaTemplate("N~log#", Quotient("σ", "c_ν")),
            nll_misfit=FormulaTemplate("+ # #", factor, log_sum),
            total_loss=FormulaTemplate("= #", log_sum),
            total_loss_sentence=(
                "Only this sum depends on β. It grows like the square of a small residual, but like the "
                "logarithm of a large one, so the fit all but ignores an outlier."
            ),
            has_normalizing_constant=True,
        )

    def get_displayed_to_true_loss_ratio(self, sigma: float) -> float:
        return 2 / (self.df + 1)

    def generate_python_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        fixed_sigma = optimum.fixed_sigma
        routine = _PYTHON_ROUTINE.format(
            given=fixed_sigma and context.format_number(fixed_sigma),
            scale=context.format_number(optimum.sigma),
            update="  # sigma is held."
            if fixed_sigma
            else "\n        sigma = np.sqrt(np.average(step.resid**2, weights=weights))",
        )
        setup = [
            *context.format_comment(_SCRIPT_COMMENT),
            PYTHON_LEAST_ABSOLUTE,
            f"searched = pd.Series({optimum.coefficients_source}, X.columns, float)",
            f"df = {context.format_number(self.df)}",
            "",
        ]
        return [setup, [routine]]

    def generate_r_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        fixed_sigma = optimum.fixed_sigma
        routine = _R_ROUTINE.format(
            searched=optimum.coefficients_source,
            df=context.format_number(self.df),
            start=context.format_number(fixed_sigma) if fixed_sigma else "mean(abs(y - X %*% beta))",
            scale=context.format_number(optimum.sigma),
            update="  # sigma is held."
            if fixed_sigma
            else "\n    sigma <- sqrt(weighted.mean(step$residuals^2, weights))",
        )
        return [[R_LEAST_ABSOLUTE], [*context.format_comment(_SCRIPT_COMMENT), routine]]

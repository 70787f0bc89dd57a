"""Ridge regression, which minimises RSS + λ Σ b², for every λ from one singular value decomposition."""

import numpy as np

from core.estimators.fit.conditioning import is_ill_conditioned
from core.estimators.fit.script_context import Paragraph, ScriptContext
from core.estimators.methods.estimator import PenalizedEstimator, ScriptPrecision
from core.estimators.methods.penalties import build_penalty_grid, generate_python_ols_slopes_code
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.util.arrays import Matrix, Progress, Vector, ignore_progress

_R_ROUTINE = """\
# The least RSS + penalty * sum(slopes^2).
penalty <- {setting}
parts <- svd(Z)
# Any directions beyond the rank are rounding error.
gains <- ifelse(seq_along(parts$d) <= {rank}, parts$d / (parts$d^2 + penalty), 0)
slopes <- drop(parts$v %*% (gains * crossprod(parts$u, target)))"""


def compute_penalty_range(singular_values: Vector) -> tuple[float, float]:
    """Return the penalties at which the fit is nearly least squares and the slopes are nearly 0."""
    squares = singular_values**2 if len(singular_values) else np.ones(1)
    return squares[-1] / 1_000, 100 * squares[0]


class Ridge(PenalizedEstimator):
    kind = "ridge"
    name = "Ridge"
    hyperparameter_tooltip = "Ridge minimises RSS + λ Σ b², over the standardised slopes b"

    def build_hyperparameter_grid(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> Vector:
        low, high = compute_penalty_range(problem.truncated_svd[1])
        return build_penalty_grid(self, problem, high, low, progress)

    def compute_slopes_per_hyperparameter(
        self, problem: StandardizedProblem, hyperparameters: Vector, progress: Progress
    ) -> Matrix:
        u, d, vt = problem.truncated_svd
        return (d / (d * d + hyperparameters[:, np.newaxis]) * (problem.y @ u)) @ vt

    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        squares = problem.truncated_svd[1] ** 2
        return float((squares / (squares + hyperparameter)).sum())

    def compute_penalty_minus_optimum(
        self, penalty: float, slopes: Vector, optimum: Vector, sigma: float
    ) -> float:
        scaled, scaled_optimum = slopes / sigma, optimum / sigma
        with np.errstate(over="ignore"):  # Extreme slopes give an infinite excess.
            return penalty * float((scaled - scaled_optimum) @ (scaled + scaled_optimum)) / 2

    def find_penalized_line_minimum(
        self, penalty: float, free_step: float, slopes: Vector, rates: Vector
    ) -> float:
        return float((free_step - penalty * (slopes @ rates)) / (1 + penalty * (rates @ rates)))

    def assess_export_reproducibility(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> ScriptPrecision:
        effective_df = self.compute_effective_df(problem, hyperparameter, slopes)
        return ScriptPrecision(is_ill_conditioned(problem.truncated_svd[1], effective_df))

    def generate_python_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        if not hyperparameter:
            return generate_python_ols_slopes_code(context)
        return [
            *context.format_comment("The least RSS + penalty * sum(slopes**2)."),
            f"penalty = {context.format_number(hyperparameter)}",
            'slopes = Ridge(alpha=penalty, fit_intercept=False, solver="svd").fit(Z, target).coef_',
        ]

    def generate_r_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        return [
            _R_ROUTINE.format(
                setting=context.format_number(hyperparameter), rank=len(problem.truncated_svd[1])
            )
        ]

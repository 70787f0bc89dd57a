"""Code shared by ridge and the lasso: the grid of penalties, and the script for a penalty of 0."""

import math

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.script_context import Paragraph, ScriptContext
from core.estimators.methods.estimator import PathEstimator
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.util.arrays import Progress, Vector

_MIN_GRID_SIZE, _MIN_POINTS_PER_DECADE = 100, 7
# In units of s. Fitted values this far from least squares add a tenth of the error of one irrelevant term.
_NEGLIGIBLE_DISTANCE = 0.3
_RELATIVE_TOLERANCE = 1e-12


def build_penalty_grid(
    estimator: PathEstimator, problem: StandardizedProblem, high: float, low: float, progress: Progress
) -> Vector:
    """Return log-spaced penalties from `high` to `low`, extended until shrinkage is below the noise.

    The location of the minimum error is no criterion for that: with powers of a year, the error can be
    constant over ten decades before it decreases.
    """
    zero_penalty = np.zeros(1)
    unpenalized = estimator.compute_slopes_per_hyperparameter(problem, zero_penalty, progress)
    residual_df = problem.row_count - 1 - round(estimator.compute_effective_df(problem, 0.0, unpenalized[0]))
    if residual_df > 0:
        sigma = problem.compute_residual_norms(unpenalized)[0] / math.sqrt(residual_df)
        tolerance = max(_NEGLIGIBLE_DISTANCE * sigma, _RELATIVE_TOLERANCE * compute_norm(problem.y))
        while (
            compute_norm(
                problem.z
                @ (
                    estimator.compute_slopes_per_hyperparameter(problem, np.array([low]), progress)
                    - unpenalized
                )[0]
            )
            > tolerance
        ):
            low /= 10
    return np.geomspace(
        high, low, max(_MIN_GRID_SIZE, math.ceil(_MIN_POINTS_PER_DECADE * math.log10(high / low)))
    )


def generate_python_ols_slopes_code(context: ScriptContext) -> Paragraph:
    return [
        *context.format_comment("With no penalty it is least squares."),
        "slopes = np.linalg.lstsq(Z, target)[0]",
    ]

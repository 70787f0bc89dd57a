"""The lasso, which minimises RSS/2 + λ Σ |b|, by exact homotopy between the knots of its path.

scikit-learn's `lars_path` stops at a fixed tolerance, fails on nearly dependent columns, and cannot be
cancelled. Here each linear segment is solved from a QR factorisation, so errors do not accumulate.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, qr_delete, qr_insert

from core.estimators.fit.conditioning import (
    MAX_GRAM_CONDITION,
    MAX_SOLVABLE_CONDITION,
    compute_scaled_condition_number,
)
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.script_context import Paragraph, ScriptContext
from core.estimators.methods.estimator import PenalizedEstimator, ScriptPrecision
from core.estimators.methods.penalties import build_penalty_grid, generate_python_ols_slopes_code
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError

# For columns and a response of norm 1, a smaller correlation is rounding error.
_CORRELATION_TOLERANCE = 1e-14
_DEPENDENCE_TOLERANCE = 1e-13
_TIE_RATIO = 1 - 1e-11
_MAX_KNOTS_PER_ROW = 100

_SCRIPT_COMMENT = (
    "The least RSS / 2 + penalty * sum(abs(slopes)), by an active-set method: add the column with the "
    "largest gradient, solve for the active set, and drop any whose slope reaches 0 on the way. It solves by "
    "QR, which keeps its digits where columns are collinear."
)
_PYTHON_ROUTINE = """\
slopes, signs, residuals = np.zeros(Z.shape[1]), np.zeros(Z.shape[1]), target
rounding = 1e-14 * np.linalg.norm(Z[:, 0]) * np.linalg.norm(target)
for _ in range(10_000):
    gradient = residuals @ Z * (signs == 0)
    j = np.abs(gradient).argmax()
    if abs(gradient[j]) <= penalty + rounding:
        break
    signs[j] = np.sign(gradient[j])
    while True:
        active = np.flatnonzero(signs)
        # A negligible ridge, in case the others span the new column.
        Q, R = np.linalg.qr(np.vstack([Z[:, active], 1e-16 * np.linalg.norm(Z[:, 0]) * np.eye(len(active))]))
        fitted_q = target @ Q[: len(Z)] - penalty * np.linalg.solve(R.T, signs[active])
        step = np.linalg.solve(R, fitted_q) - slopes[active]
        to_zero = np.full(len(active), np.inf)
        np.divide(-slopes[active], step, out=to_zero, where=step * signs[active] < 0)
        slopes[active] += min(1, to_zero.min()) * step
        if to_zero.min() > 1:
            break
        slopes[active[to_zero.argmin()]] = signs[active[to_zero.argmin()]] = 0
    residuals = target - Q[: len(Z)] @ fitted_q"""

_R_ROUTINE = """\
penalty <- {setting}
slopes <- signs <- rep(0, ncol(Z))
residuals <- target
column_norm <- sqrt(sum(Z[, 1]^2))
rounding <- 1e-14 * column_norm * sqrt(sum(target^2))
for (iteration in 1:10000) {{
  gradient <- drop(crossprod(Z, residuals)) * (signs == 0)
  j <- which.max(abs(gradient))
  if (abs(gradient[j]) <= penalty + rounding) break
  signs[j] <- sign(gradient[j])
  repeat {{
    active <- which(signs != 0)
    # A negligible ridge, in case the others span the new column.
    factors <- qr(rbind(Z[, active, drop = FALSE], 1e-16 * column_norm * diag(length(active))), tol = 0)
    Q <- qr.Q(factors)[seq_len(nrow(Z)), , drop = FALSE]
    fitted_q <- crossprod(Q, target) - penalty * backsolve(qr.R(factors), signs[active], transpose = TRUE)
    step <- drop(backsolve(qr.R(factors), fitted_q)) - slopes[active]
    to_zero <- ifelse(step * signs[active] < 0, -slopes[active] / step, Inf)
    slopes[active] <- slopes[active] + min(1, to_zero) * step
    if (min(to_zero) > 1) break
    leaving <- active[which.min(to_zero)]
    slopes[leaving] <- signs[leaving] <- 0
  }}
  residuals <- target - Q %*% fitted_q
}}"""


@dataclass(frozen=True, eq=False)
class LassoPath:
    # The knots in increasing order, from 0 to the smallest penalty at which all slopes are 0.
    penalties: Vector
    # The columns that are active at any knot, and a row of their slopes for each penalty.
    columns: Index
    slopes: Matrix


class Lasso(PenalizedEstimator):
    kind = "lasso"
    name = "Lasso"
    hyperparameter_tooltip = "The lasso minimises RSS/2 + λ Σ |b|, over the standardised slopes b"
    selects_terms = True

    def build_hyperparameter_grid(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> Vector:
        """Return penalties from the largest knot to below the smallest, over at least three decades."""
        penalties = get_or_compute_lasso_path(problem, progress).penalties
        max_knot, min_knot = (penalties[-1], penalties[1]) if len(penalties) > 1 else (1.0, 1.0)
        return build_penalty_grid(self, problem, max_knot, min(min_knot / 3, 1e-3 * max_knot), progress)

    def compute_slopes_per_hyperparameter(
        self, problem: StandardizedProblem, hyperparameters: Vector, progress: Progress
    ) -> Matrix:
        path = get_or_compute_lasso_path(problem, progress)
        slopes, knots = np.zeros((len(hyperparameters), problem.z.shape[1])), path.penalties
        if len(knots) > 1:
            clipped = np.minimum(hyperparameters, knots[-1])
            upper_indices = np.maximum(np.searchsorted(knots, clipped), 1)
            fractions = (
                (clipped - knots[upper_indices - 1]) / (knots[upper_indices] - knots[upper_indices - 1])
            )[:, np.newaxis]
            slopes[:, path.columns] = (1 - fractions) * path.slopes[
                upper_indices - 1
            ] + fractions * path.slopes[upper_indices]
        return slopes

    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        return float(np.count_nonzero(slopes))

    def compute_penalty_minus_optimum(
        self, penalty: float, slopes: Vector, optimum: Vector, sigma: float
    ) -> float:
        return penalty / sigma * float((np.abs(slopes / sigma) - np.abs(optimum / sigma)).sum())

    def find_penalized_line_minimum(
        self, penalty: float, free_step: float, slopes: Vector, rates: Vector
    ) -> float:
        # The objective is piecewise quadratic. Its minimum is the median of the breakpoints and the vertices.
        breakpoints = -slopes / rates
        cumulative_rates = np.append(0.0, np.abs(rates)[np.argsort(breakpoints)].cumsum())
        vertices = free_step + penalty * (cumulative_rates[-1] - 2 * cumulative_rates)
        return float(np.median(np.append(breakpoints, vertices)))

    def assess_export_reproducibility(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> ScriptPrecision:
        if (
            slopes.any()
            and compute_scaled_condition_number(problem.z[:, slopes != 0]) > MAX_SOLVABLE_CONDITION
        ):
            return ScriptPrecision(is_ill_conditioned=True)
        if len(problem.truncated_svd[1]) < np.count_nonzero(problem.scale_factors):
            return ScriptPrecision(
                note="Some columns are combinations of others, so the lasso may have several solutions. "
                "They all give the same fitted values."
            )
        return ScriptPrecision()

    def generate_python_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        if not hyperparameter:
            return generate_python_ols_slopes_code(context)
        assignment, singular_values = (
            f"penalty = {context.format_number(hyperparameter)}",
            problem.truncated_svd[1],
        )
        if len(singular_values) and singular_values[0] >= MAX_GRAM_CONDITION * singular_values[-1]:
            return [*context.format_comment(_SCRIPT_COMMENT), assignment, _PYTHON_ROUTINE]
        return [
            *context.format_comment(
                "The least RSS / 2 + penalty * sum(abs(slopes)). scikit-learn divides RSS by the rows,",
                "and its tolerance suits an alpha near 1, so y is put in units of alpha.",
            ),
            assignment,
            "alpha = penalty / len(Z)",
            "lasso = LassoLars(alpha=1, fit_intercept=False, max_iter=100_000)",
            "slopes = alpha * lasso.fit(Z, target / alpha).coef_",
        ]

    def generate_r_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        routine = _R_ROUTINE.format(setting=context.format_number(hyperparameter))
        return [*context.format_comment(_SCRIPT_COMMENT), routine]


def get_or_compute_lasso_path(
    problem: StandardizedProblem, progress: Progress = ignore_progress
) -> LassoPath:
    """Return the lasso path of `problem`, computing and caching it on first use."""
    return problem.get_or_compute("lasso", lambda: _compute_lasso_path(problem, progress), progress)


def _compute_lasso_path(problem: StandardizedProblem, progress: Progress) -> LassoPath:
    column_norm, y_norm = (
        compute_norm(problem.r_factor.r_columns_of_predictors[:1, 0]),
        compute_norm(problem.y) or 1.0,
    )
    knots = _compute_lasso_path_knots(
        problem.z / column_norm, problem.y / y_norm, problem.column_rounding_errors / column_norm, progress
    )[::-1]
    columns = np.unique(np.concatenate([active for _, active, _ in knots]))
    slopes = np.zeros((len(knots), len(columns)))
    for row, (_, active, values) in zip(slopes, knots, strict=True):
        row[np.searchsorted(columns, active)] = values * (y_norm / column_norm)
    penalties = np.array([penalty for penalty, _, _ in knots]) * column_norm * y_norm
    return LassoPath(penalties, columns, slopes)


def _compute_lasso_path_knots(
    z: Matrix, y: Vector, rounding_errors: Vector, progress: Progress
) -> list[tuple[float, Index, Vector]]:
    """Return λ, the active columns and their slopes at each knot, down to λ = 0.

    `rounding_errors` has the norm of the error in each column of `z`.
    """
    row_count, column_count = z.shape
    q: NDArray[np.floating] = np.eye(row_count, order="F")
    r: NDArray[np.floating] = np.empty((row_count, 0), order="F")
    active, signs = np.empty(0, dtype=np.intp), np.empty(0)
    is_dependent = np.zeros(column_count, dtype=bool)
    penalty, knots = np.inf, list[tuple[float, Index, Vector]]()
    for _ in range(_MAX_KNOTS_PER_ROW * (row_count + 1)):
        active_count, rotated_y = len(active), y @ q
        progress(active_count / (min(row_count, column_count) + 1))
        # On this segment the slopes are `free_slopes` − λ `slope_rates`, and the correlations with the
        # residual are `free_correlations` + λ `correlation_rates`.
        rotated_signs = free_slopes = slope_rates = signs
        if active_count:
            active_r = np.asfortranarray(r[:active_count])
            rotated_signs = blas.dtrsv(active_r, signs, trans=1)
            free_slopes, slope_rates = (
                blas.dtrsv(active_r, rotated_y[:active_count]),
                blas.dtrsv(active_r, rotated_signs),
            )
        # A single product with a two-row matrix takes three times as long.
        free_correlations, correlation_rates = (
            q[:, active_count:] @ rotated_y[active_count:] @ z,
            q[:, :active_count] @ rotated_signs @ z,
        )
        event_penalties = np.abs(free_correlations) / np.maximum(
            1 - np.sign(free_correlations) * correlation_rates, _CORRELATION_TOLERANCE
        )
        event_penalties[is_dependent | (np.abs(free_correlations) <= _CORRELATION_TOLERANCE)] = 0
        crosses_zero = (signs * free_slopes < -_CORRELATION_TOLERANCE) & (signs * slope_rates < 0)
        event_penalties[active] = np.divide(
            free_slopes, slope_rates, out=np.zeros(active_count), where=crosses_zero
        )
        next_penalty = min(float(event_penalties.max()), penalty)
        # Breaking ties by the lowest index prevents cycling.
        column = int(np.argmax(event_penalties >= _TIE_RATIO * next_penalty))
        stays_active = active != column
        if next_penalty and stays_active.all():
            projections = z[:, column] @ q
            propagated_error = (
                np.abs(blas.dtrsv(active_r, projections[:active_count])) @ rounding_errors[active]
                if active_count
                else 0.0
            )
            if compute_norm(projections[active_count:]) <= max(
                rounding_errors[column] + propagated_error, _DEPENDENCE_TOLERANCE
            ):
                is_dependent[column] = True  # It is in the span of the active columns.
                continue
        if next_penalty < _TIE_RATIO * penalty:
            penalty, slopes = next_penalty, free_slopes - next_penalty * slope_rates
            is_nonzero = (signs * slopes > _CORRELATION_TOLERANCE) & (stays_active | (penalty == 0))
            knots.append((penalty, active[is_nonzero], slopes[is_nonzero]))
        if not penalty:
            return knots
        if stays_active.all():
            q, r = qr_insert(q, r, z[:, column], active_count, "col", check_finite=False)
            active, signs = np.append(active, column), np.append(signs, np.sign(free_correlations[column]))
        else:
            q, r = qr_delete(q, r, int(np.argmin(stays_active)), 1, "col", check_finite=False)
            active, signs = active[stays_active], signs[stays_active]
            is_dependent[:] = False
    raise InputError("The lasso path does not converge on these terms. Remove the collinear ones.")

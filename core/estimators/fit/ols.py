"""Ordinary least squares, which is maximum likelihood under Gaussian noise."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from core.data.table import Column
from core.estimators.fit import fit_warnings
from core.estimators.fit.r_factor import RFactor, compute_design_r_factor, compute_norm
from core.estimators.fit.rank import find_dependent_columns_and_weights
from core.estimators.fit.result import Fit
from core.estimators.fit.solve import (
    DYNAMIC_RANGE_MESSAGE,
    LeastSquaresSolution,
    refine_solution_iteratively,
    solve_least_squares,
)
from core.estimators.fit.threads import limit_blas_threads
from core.model.basis import estimate_rounding_error, subsample_values
from core.model.coordinates import to_float_vector
from core.model.design import MAX_MAGNITUDE, Design
from core.model.expression import ColumnReference
from core.model.rows import check_values_finite_and_bounded
from core.model.spec import Model, check_degree
from core.util.arrays import Matrix, Progress, ignore_progress
from core.util.errors import InputError

# Up to this size, iterative refinement is cheap enough to run unconditionally.
_MAX_ALWAYS_REFINED_CELLS = 20_000
# Larger designs are refined if rounding errors may be amplified by more than this.
_MAX_ERROR_AMPLIFICATION = 1e5
_MIN_MULTITHREADED_TERMS = 200


def fit_design(design: Design, progress: Progress = ignore_progress) -> Fit:
    """Return the least-squares fit of `design`."""
    # After a small solve, BLAS threads busy-wait for a long time and take a core from later work.
    with limit_blas_threads() if len(design.terms) < _MIN_MULTITHREADED_TERMS else nullcontext():
        return _factorize_and_fit(design, progress)


def _factorize_and_fit(design: Design, progress: Progress) -> Fit:
    r_factor = compute_design_r_factor(design, progress)
    if not np.isfinite(r_factor.r).all():
        for column in (design.response, *design.predictor_columns):
            check_values_finite_and_bounded(column, design.table_rows)
        raise InputError(DYNAMIC_RANGE_MESSAGE)
    dependencies = find_dependent_columns_and_weights(design, r_factor.r_columns_of_predictors)
    solution, residual_norm = _solve_and_refine(
        design, r_factor, dict.fromkeys(dependencies, Fraction(0)), progress
    )
    is_saturated = len(solution.null_space_basis) == design.row_count
    dependent = {
        design.terms[term]: ()
        if is_saturated
        else fit_warnings.find_terms_collinear_with(design, r_factor, term, combination)
        for term, combination in dependencies.items()
    }
    total_norm = compute_norm(r_factor.r_column_of_response[design.has_intercept :])
    return Fit(
        design,
        r_factor,
        solution,
        dependent,
        residual_norm,
        total_norm * (total_norm > _estimate_response_rounding_error_norm(design)),
    )


def refit_with_fixed_coefficients(
    fit: Fit, values: Mapping[str, Fraction], progress: Progress = ignore_progress
) -> Fit:
    """Return `fit` with the raw coefficients in `values` fixed and the others re-estimated."""
    if not values:
        return fit
    design = fit.design
    fixed_coefficients = {design.terms.index(term): value for term, value in values.items()}
    # Fixing one of two identical columns makes the other estimable.
    aliased_indices = (
        {
            design.terms[j]: j
            for j in solve_least_squares(design, fit.r_factor, fixed_coefficients).aliased_indices
        }
        if fit.dependent
        else {}
    )
    dependent = {term: fit.dependent.get(term, ()) for term in aliased_indices}
    zeros = dict.fromkeys(aliased_indices.values(), Fraction(0))
    solution, residual_norm = _solve_and_refine(design, fit.r_factor, fixed_coefficients | zeros, progress)
    return Fit(design, fit.r_factor, solution, dependent, residual_norm, fit.total_norm, dict(values))


def _solve_and_refine(
    design: Design, r_factor: RFactor, fixed_coefficients: Mapping[int, Fraction], progress: Progress
) -> tuple[LeastSquaresSolution, float]:
    """Return the solution and its residual norm, which is 0 if it is within the data's rounding error."""
    solution = solve_least_squares(design, r_factor, fixed_coefficients)
    if _needs_iterative_refinement(design, r_factor, solution):
        solution = refine_solution_iteratively(design, solution, progress)
    rounding_error = float(
        np.abs(to_float_vector(solution.conditioned_coefficients)) @ design.rounding_error_norms
    ) + 1e-15 * compute_norm(r_factor.r_column_of_response)
    is_perfect = (
        len(solution.null_space_basis) == design.row_count
        or solution.residual_norm <= rounding_error + _estimate_response_rounding_error_norm(design)
    )
    return solution, 0.0 if is_perfect else solution.residual_norm


def _estimate_response_rounding_error_norm(design: Design) -> float:
    return design.sqrt_total_weight * estimate_rounding_error(subsample_values(design.response.values))


def ols(
    X: ArrayLike, y: ArrayLike, *, intercept: bool = True, degree: int = 1, weights: ArrayLike | None = None
) -> Fit:
    """Fit y on the columns of X, adding the intercept. A one-dimensional X is one predictor."""
    check_degree(degree)
    table, response = _to_float_array(X, "X"), _to_float_array(y, "y")
    table = table[:, np.newaxis] if table.ndim == 1 else table
    response = response[:, 0] if response.shape[1:] == (1,) else response
    if table.ndim != 2 or response.ndim != 1 or len(table) != len(response):
        raise InputError(f"X must be N × k and y of length N, not {table.shape} and {response.shape}.")
    if not len(response):
        raise InputError("There are no observations to fit.")
    names = [str(name) for name in getattr(X, "columns", ())]
    if len(set(names) - {"y", "(weights)"}) != table.shape[1]:
        names = [f"x{j + 1}" for j in range(table.shape[1])]
    columns = [Column("y", response), *map(Column, names, table.T, strict=True)]
    # Checking every cell would cost as much as the fit. Any other NaN propagates to R.
    for column in columns:
        if degree > 1 or not np.abs(subsample_values(column.values)).max() < MAX_MAGNITUDE:
            check_values_finite_and_bounded(column)
    model = replace(Model.from_columns("y", names, int(degree)), intercept=intercept)
    if weights is not None:
        columns.append(Column("(weights)", _to_float_array(weights, "weights")))
        if columns[-1].values.shape != response.shape or not columns[-1].values.min() > 0:
            raise InputError("The weights must be above 0, with one for each observation.")
        check_values_finite_and_bounded(columns[-1])
        model = replace(model, weights=ColumnReference("(weights)"))
    return fit_design(Design.from_columns(model, {column.name: column for column in columns}))


def _needs_iterative_refinement(design: Design, r_factor: RFactor, solution: LeastSquaresSolution) -> bool:
    if not solution.null_space_basis or (
        len(solution.null_space_basis) == design.row_count < len(design.terms) / 2
    ):
        return False  # With far more terms than rows, the solution is far from unique.
    if design.row_count * len(design.terms) <= _MAX_ALWAYS_REFINED_CELLS:
        return True
    scaled = r_factor.predictor_column_norms[:, np.newaxis] * (solution.directions @ solution.inverse)
    condition, y_norm, residual_norm = (
        compute_norm(scaled.ravel()),
        compute_norm(r_factor.r_column_of_response),
        solution.residual_norm,
    )
    if residual_norm * _MAX_ERROR_AMPLIFICATION < y_norm:
        return True
    # The least-squares error bound: the condition number is squared if the residual is large.
    return bool(y_norm) and condition * (1 + condition * residual_norm / y_norm) > _MAX_ERROR_AMPLIFICATION


def _to_float_array(values: ArrayLike, name: str) -> Matrix:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if np.asarray(values).dtype.kind in "mM":
            raise TypeError("give dates and durations as a number of days or seconds")
        return np.ma.filled(np.asanyarray(values, dtype=float), np.nan).view(np.ndarray)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None

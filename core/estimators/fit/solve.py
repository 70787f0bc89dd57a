"""Least squares from the R factor, with any raw coefficients fixed at given values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.linalg import solve_triangular

from core.estimators.fit.double_double import DoubleDouble
from core.estimators.fit.r_factor import RFactor, compute_norm, compute_r_of_qr
from core.estimators.fit.rank import find_dependent_columns_and_weights
from core.model.coordinates import CoefficientMap, ExactVector, SparseVector, to_float_vector
from core.model.design import Design
from core.util.arrays import Matrix, Progress, Vector
from core.util.errors import InputError

DYNAMIC_RANGE_MESSAGE = "The values span too many orders of magnitude to be fitted. Rescale the columns."
_MAX_REFINEMENT_PASSES = 4


@dataclass(frozen=True, eq=False)
class LeastSquaresSolution:
    conditioned_coefficients: ExactVector
    residual_norm: float
    # The directions of γ that satisfy the constraints: exactly, and as the columns of a matrix.
    null_space_basis: list[SparseVector]
    directions: Matrix
    # The inverse of R along those directions.
    inverse: Matrix
    # The terms that are not fixed but are linear combinations of earlier ones.
    aliased_indices: tuple[int, ...] = ()


def solve_least_squares(
    design: Design,
    r_factor: RFactor,
    fixed_coefficients: Mapping[int, Fraction],
    coordinates: CoefficientMap | None = None,
) -> LeastSquaresSolution:
    """Return the γ that minimises the RSS subject to `fixed_coefficients`.

    These are raw coefficients by term index, unless other `coordinates` are given.
    """
    start, basis_by_term = _solve_fixed_coefficient_constraints(
        coordinates or design.conditioned_to_raw_map, r_factor, fixed_coefficients
    )
    basis, aliased = list(basis_by_term.values()), {}
    directions = np.zeros((len(start), len(basis)))
    for j, direction in enumerate(basis):
        directions[list(direction), j] = to_float_vector(direction.values())
    if fixed_coefficients:
        aliased = find_dependent_columns_and_weights(design, r_factor.r_columns_of_predictors, directions)
        independent = [j for j in range(len(basis)) if j not in aliased]
        basis, directions = [basis[j] for j in independent], directions[:, independent]
    free_count = len(basis)
    r = compute_r_of_qr(
        np.column_stack(
            [
                r_factor.r_columns_of_predictors @ directions,
                r_factor.compute_rotated_residual(to_float_vector(start)),
            ]
        )
    )
    solved = np.asarray(
        solve_triangular(
            r[:free_count, :free_count], np.column_stack([np.eye(free_count), r[:free_count, -1]])
        ),
        float,
    )
    if not np.isfinite(solved).all():
        raise InputError(DYNAMIC_RANGE_MESSAGE)
    inverse, step = solved[:, :-1], solved[:, -1]
    return LeastSquaresSolution(
        add_step_along_basis(start, basis, step),
        compute_norm(r[free_count:, -1]),
        basis,
        directions,
        inverse,
        tuple(list(basis_by_term)[j] for j in aliased),
    )


def refine_solution_iteratively(
    design: Design, solution: LeastSquaresSolution, progress: Progress
) -> LeastSquaresSolution:
    """Return `solution` iteratively refined, with 32-digit residuals, to be exact for the stored data."""
    # Large weights times large residuals would overflow. Division by a power of two is exact.
    weight_unit = math.ldexp(1, math.frexp(design.geometric_mean_weight)[1] - 1)
    for pass_index in range(_MAX_REFINEMENT_PASSES):
        gradient, residual_norm = _compute_double_double_gradient(
            design,
            solution.conditioned_coefficients,
            weight_unit,
            progress,
            pass_index / _MAX_REFINEMENT_PASSES,
        )
        projection = weight_unit * (solution.inverse.T @ (solution.directions.T @ gradient))
        step = solution.inverse @ projection
        # The step removes `projection` from the residual, and it is orthogonal to the remainder.
        fraction = min(1.0, compute_norm(projection) / residual_norm) if residual_norm else 0.0
        gamma = add_step_along_basis(solution.conditioned_coefficients, solution.null_space_basis, step)
        solution = replace(
            solution, conditioned_coefficients=gamma, residual_norm=residual_norm * math.sqrt(1 - fraction**2)
        )
        # The error after a step is about its norm times the condition number times 1e-16.
        is_well_conditioned = (
            fraction < 1e-9 and compute_norm(solution.inverse.ravel()) * design.sqrt_total_weight < 1e3
        )
        if (pass_index or is_well_conditioned) and compute_norm(step) <= (
            1e-14 if is_well_conditioned else 1e-19
        ) * compute_norm(to_float_vector(gamma)):
            break
    return solution


def _compute_double_double_gradient(
    design: Design, gamma: ExactVector, weight_unit: float, progress: Progress, progress_offset: float
) -> tuple[Vector, float]:
    """Return XᵀWr, with the weights divided by `weight_unit`, and the weighted ‖r‖."""
    coefficients = [DoubleDouble.from_value(value) for value in gamma]
    gradient = [DoubleDouble(0.0)] * len(gamma)
    residual_norm = 0.0
    for rows in design.iter_row_block_slices():
        columns = list(
            design.basis.iter_evaluated_columns(design.get_predictor_values(rows), DoubleDouble.from_value)
        )
        residual = DoubleDouble(design.response.values[rows]) - design.response_center
        for column, coefficient in zip(columns, coefficients, strict=True):
            residual -= coefficient * column
        residual_norm = math.hypot(
            residual_norm, compute_norm(residual.high * design.compute_sqrt_weights(rows))
        )
        if design.weights is not None:
            residual *= design.weights[rows] / weight_unit
        gradient = [
            partial_sum + (residual * column).sum_entries()
            for partial_sum, column in zip(gradient, columns, strict=True)
        ]
        progress(progress_offset + rows.stop / design.row_count / _MAX_REFINEMENT_PASSES)
    return np.array([entry.high for entry in gradient]), residual_norm


def add_step_along_basis(gamma: ExactVector, basis: list[SparseVector], step: Vector) -> list[Fraction]:
    """Return `gamma` plus the linear combination of `basis` with the weights `step`, exactly."""
    result = list(gamma)
    for direction, distance in zip(basis, map(Fraction, step.tolist()), strict=True):
        for j, weight in direction.items():
            result[j] += distance if weight == 1 else weight * distance
    return result


def _solve_fixed_coefficient_constraints(
    coordinates: CoefficientMap, r_factor: RFactor, fixed_coefficients: Mapping[int, Fraction]
) -> tuple[list[Fraction], dict[int, SparseVector]]:
    """Return a γ that satisfies `fixed_coefficients`, and a null-space basis by term index.

    Uses exact elimination, pivoting on the largest entry to keep the basis well conditioned.
    """
    column_count = len(coordinates.columns)
    constant_key = -1  # The key of an equation's right-hand side.
    column_norms = (
        [Fraction(norm or 1.0) for norm in r_factor.predictor_column_norms.tolist()]
        if fixed_coefficients
        else []
    )
    equations: dict[int, SparseVector] = {}
    # Highest power first, so that consecutive fixed powers eliminate each other.
    for term_index in sorted(fixed_coefficients, reverse=True):
        equation = {
            **coordinates.sparse_matrix_rows[term_index],
            constant_key: fixed_coefficients[term_index] - (coordinates.offset if term_index == 0 else 0),
        }
        for pivot in [j for j in equation if j in equations]:
            _eliminate_pivot(equation, pivot, equations[pivot])
        pivot = max(
            (j for j in equation if j != constant_key), key=lambda j: abs(equation[j]) / column_norms[j]
        )
        pivot_weight = equation.pop(pivot)
        equation = {j: weight / pivot_weight for j, weight in equation.items()}
        for other in equations.values():
            if pivot in other:
                _eliminate_pivot(other, pivot, equation)
        equations[pivot] = equation
    start = [Fraction(0)] * column_count
    basis: dict[int, SparseVector] = {j: {j: Fraction(1)} for j in range(column_count) if j not in equations}
    for pivot, equation in equations.items():
        start[pivot] = equation.pop(constant_key, Fraction(0))
        for j, weight in equation.items():
            basis[j][pivot] = -weight
    return start, basis


def _eliminate_pivot(equation: SparseVector, pivot: int, pivot_equation: SparseVector) -> None:
    factor = equation.pop(pivot)
    for j, weight in pivot_equation.items():
        equation[j] = equation.get(j, Fraction(0)) - factor * weight
        if not equation[j]:
            del equation[j]

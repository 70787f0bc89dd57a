"""y, Xβ and the column space in three dimensions, preserving their N-dimensional norms and angles.

The R factor of [X y] is an isometric image of those columns in k + 1 dimensions, so no row is read.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.model.coordinates import to_float_vector
from core.plot_data.fixed_scale import evaluate_at_fixed_scale
from core.util.arrays import Vector
from core.workspace.evaluation import Evaluation

# With a mean above this many standard deviations, y is visually indistinguishable from the column of ones.
_MAX_MEAN_TO_SD_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class ProjectionGeometry:
    """Vectors in 3D. Xβ̂ lies along the first axis, and the third is orthogonal to the column space."""

    y: Vector
    best: Vector
    # Xβ − Xβ̂, stored separately so that a large Xβ̂ causes no loss of precision.
    fitted_difference: Vector
    # The direction of each independent column, if there are at most two.
    columns: dict[str, Vector]
    rank: int
    # Whether ȳ is subtracted from y, Xβ and Xβ̂, which leaves r unchanged, and each column is centred.
    is_centered: bool

    @property
    def guess_fitted_vector(self) -> Vector:
        return self.best + self.fitted_difference

    @property
    def least_squares_residual_norm(self) -> float:
        return float(self.y[2])

    @property
    def guess_residual_norm(self) -> float:
        return math.hypot(self.least_squares_residual_norm, compute_norm(self.fitted_difference))

    @property
    def residual_to_column_space_degrees(self) -> float | None:
        """The angle between r and the column space in degrees, or None if r is 0."""
        return (
            math.degrees(math.atan2(self.least_squares_residual_norm, compute_norm(self.fitted_difference)))
            if self.guess_residual_norm
            else None
        )


def compute_projection_geometry(theta: Evaluation, centered: bool = False) -> ProjectionGeometry:
    """Return the geometry of `theta`. `centered` requires an intercept, which puts ȳ in the column space.

    If σ has terms, the rows are weighted at the γ of `theta`.
    """
    theta = evaluate_at_fixed_scale(theta)
    fit = theta.analysis.least_squares
    centered = centered and fit.design.has_intercept
    best, height = _compute_ols_fit_in_qr_coordinates(fit), fit.residual_norm
    if centered:
        best[0] = 0.0  # The column of ones is the first axis of the R factor.
    fitted_norm = compute_norm(best)
    columns = _compute_unit_columns(fit, centered) if fit.rank <= 2 else {}
    if columns:
        first_axis, second_axis = _compute_plane_axes(list(columns.values()), best)
        plane = np.array([first_axis, second_axis, np.zeros(len(best))])
        fitted_difference, columns = (
            plane @ theta.fitted_difference_from_ols,
            {term: plane @ column for term, column in columns.items()},
        )
    else:
        # The plane is rotated about Xβ̂ to contain Xβ, so Xβ always lies on the same side.
        first_axis = _scale_to_unit_norm(best)
        parallel_component = float(first_axis @ theta.fitted_difference_from_ols)
        fitted_difference = np.array(
            [
                parallel_component,
                compute_norm(theta.fitted_difference_from_ols - parallel_component * first_axis),
                0.0,
            ]
        )
    return ProjectionGeometry(
        np.array([fitted_norm, 0, height]),
        np.array([fitted_norm, 0, 0.0]),
        fitted_difference,
        columns,
        fit.rank,
        centered,
    )


def should_center_response(fit: Fit) -> bool:
    """Return whether the model has an intercept and y's mean is large relative to its standard deviation."""
    return (
        fit.design.has_intercept
        and abs(float(_compute_ols_fit_in_qr_coordinates(fit)[0]))
        > _MAX_MEAN_TO_SD_RATIO * fit.total_norm
        > 0
    )


def _compute_ols_fit_in_qr_coordinates(fit: Fit) -> Vector:
    return (
        fit.r_factor.r_columns_of_predictors @ fit.conditioned_coefficients
        + fit.design.response_center * fit.r_factor.r_columns_of_predictors[:, 0]
    )


def _compute_unit_columns(fit: Fit, centered: bool) -> dict[str, Vector]:
    """Return the non-aliased raw columns, each scaled to norm 1."""
    columns = {}
    for j, term in enumerate(fit.terms):
        if term not in fit.dependent:
            step = fit.design.conditioned_to_raw_map.to_conditioned_step(
                [Fraction(i == j) for i in range(len(fit.terms))]
            )
            if centered and j:
                step[0] = Fraction(0)
            largest = max(map(abs, step))
            column = fit.r_factor.r_columns_of_predictors @ to_float_vector(
                weight / largest for weight in step
            )
            if centered and j:
                column[0] = 0.0
            columns[term] = _scale_to_unit_norm(column)
    return columns


def _compute_plane_axes(columns: list[Vector], best: Vector) -> tuple[Vector, Vector]:
    """Return two orthonormal vectors that span `columns`, the first along Xβ̂.

    For one column the second is 0.
    """
    if len(columns) == 1:
        return columns[0] * (-1 if columns[0] @ best < 0 else 1), np.zeros(len(best))
    first, second = np.linalg.qr(np.column_stack(columns))[0].T
    angle = math.atan2(second @ best, first @ best)
    first_axis = math.cos(angle) * first + math.sin(angle) * second
    second_axis = math.cos(angle) * second - math.sin(angle) * first
    # Choose the reflection that puts the columns mostly behind Xβ̂.
    return first_axis, second_axis * (-1 if second_axis @ sum(columns) < 0 else 1)


def _scale_to_unit_norm(vector: Vector) -> Vector:
    return vector / (compute_norm(vector) or 1.0)

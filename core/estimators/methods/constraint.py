"""The regularization path of a penalized estimator, and its constraint region for two slopes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.tuning import RegularizedFit
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError, RssOutOfRangeError


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    kind: str
    least_squares: Fit
    problem: StandardizedProblem
    # In decreasing order, with a row of standardized slopes for each.
    penalties: Vector
    slopes: Matrix

    @classmethod
    def from_fit(cls, fit: Fit, kind: str, progress: Progress = ignore_progress) -> RegularizationPath:
        problem, method = StandardizedProblem.from_fit(fit, progress), Method(kind)
        hyperparameters = method.path_estimator.build_hyperparameter_grid(problem, progress)
        penalties = np.geomspace(hyperparameters[0], hyperparameters[-1], 2 * len(hyperparameters) - 1)
        slopes = method.path_estimator.compute_slopes_per_hyperparameter(problem, penalties, progress)
        if not slopes.any():
            raise InputError("No predictor varies with the response, so there is no slope to shrink.")
        path = cls(kind, fit, problem, penalties, slopes)
        _ = path.column_indices_by_slope_magnitude, path.slope_range
        return path

    @property
    def slope_term_names(self) -> tuple[str, ...]:
        return self.problem.design.terms[1:]

    @cached_property
    def visibly_shrunk_default_fit(self) -> RegularizedFit:
        """A visibly shrunk fit, for display until the user selects a penalty."""
        l1_norms = np.abs(self.slopes).sum(axis=1)
        penalty_index = int(
            np.argmax(
                l1_norms >= min(l1_norms[-1] / 2, 2 * l1_norms[len(l1_norms) // 3]) + 1e-9 * l1_norms[-1]
            )
        )
        return RegularizedFit(
            Method(self.kind, float(self.penalties[penalty_index])),
            self.least_squares,
            self.problem,
            self.slopes[penalty_index],
        )

    @cached_property
    def column_indices_by_slope_magnitude(self) -> Index:
        """The column indices, by decreasing absolute slope in `visibly_shrunk_default_fit`."""
        return np.lexsort((-np.abs(self.slopes).max(axis=0), -np.abs(self.visibly_shrunk_default_fit.slopes)))

    @cached_property
    def slope_range(self) -> tuple[float, float]:
        return min(float(self.slopes.min()), 0.0), max(float(self.slopes.max()), 0.0)

    def rank_columns_by_lasso_slope(self, regularized: RegularizedFit | None) -> Index:
        """Return the column indices by decreasing absolute slope, that of `regularized` if it is a lasso."""
        if (
            regularized is None
            or regularized.problem is not self.problem
            or regularized.method.kind != MethodKind.LASSO
        ):
            return self.column_indices_by_slope_magnitude
        return self.column_indices_by_slope_magnitude[
            np.argsort(-np.abs(regularized.slopes[self.column_indices_by_slope_magnitude]), kind="stable")
        ]


@dataclass(frozen=True, eq=False)
class ConstraintRegion:
    """The constraint region of two slopes, with the others fixed. `optimum` has the lowest RSS in it."""

    kind: str
    optimum: Vector
    # The principal axes of the RSS as rows, the one with the larger curvature first.
    directions: Matrix
    # For a step from `optimum` along them, RSS − min RSS = ‖`singular_values` · step − `offset`‖².
    singular_values: Vector
    offset: Vector

    @classmethod
    def from_fit(cls, regularized: RegularizedFit, column_indices: list[int]) -> ConstraintRegion:
        z = regularized.problem.z
        # Two rows of zeros ensure two singular vectors, even for a table with one row.
        u, d, vt = np.linalg.svd(np.vstack([z[:, column_indices], np.zeros((2, 2))]), full_matrices=False)
        d = np.where(d > 1e-9 * d[0], d, 0.0)
        offset = (regularized.problem.y - z @ regularized.slopes) @ u[:-2] * (d > 0)
        return cls(regularized.method.kind, regularized.slopes[column_indices], vt, d, offset)

    @property
    def radius(self) -> float:
        """The norm of `optimum`: L2 for ridge, L1 for the lasso."""
        return (
            compute_norm(self.optimum) if self.kind == MethodKind.RIDGE else float(np.abs(self.optimum).sum())
        )

    @property
    def boundary_points(self) -> Matrix:
        angles = np.linspace(0, 2 * math.pi, 121 if self.kind == MethodKind.RIDGE else 5)
        return self.radius * np.column_stack([np.cos(angles), np.sin(angles)])

    @property
    def rss_minimizer(self) -> Vector | None:
        """The slopes that minimise the RSS, or None if they are not unique."""
        return (
            self.optimum + (self.offset / self.singular_values) @ self.directions
            if self.singular_values.all()
            else None
        )

    @property
    def sqrt_excess_rss_at_optimum(self) -> float:
        """√(RSS − min RSS) at `optimum`."""
        return compute_norm(self.offset)

    def compute_rss_contour_points(self, level: float, max_distance: float) -> Matrix:
        """Return the points of the RSS contour at `level`, clipped at `max_distance` from `optimum`.

        It is an ellipse, or two lines if the columns are dependent.
        """
        (major_value, minor_value), (major_offset, minor_offset) = self.singular_values, self.offset
        if not major_value or not level:
            return np.empty((0, 2))
        bounds = (
            np.array([minor_offset - level, minor_offset + level]) / minor_value
            if minor_value
            else np.array([-max_distance, max_distance])
        )
        low, high = np.clip(bounds, -max_distance, max_distance)
        steps = low + (high - low) * (1 - np.cos(np.linspace(0, math.pi, 60))) / 2
        half_widths = level * np.sqrt(
            1 - np.minimum(np.abs(minor_value * steps - minor_offset) / level, 1) ** 2
        )
        branches = [
            np.column_stack([(major_offset + sign * half_widths) / major_value, steps])[::sign]
            for sign in (1, -1)
        ]
        return self.optimum + np.vstack(branches) @ self.directions


def compute_rss_curve_for_single_slope(problem: StandardizedProblem, slopes: Vector) -> Vector:
    """Return the RSS of a one-slope `problem` at each of `slopes`."""
    residual_norms = problem.compute_residual_norms(slopes[:, np.newaxis])
    if residual_norms.max() > 1e153:
        raise RssOutOfRangeError
    return residual_norms**2

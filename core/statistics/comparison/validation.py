"""Training and cross-validated error, in the response's own units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import solve_triangular

from core.estimators.fit.folds import LEAVE_ONE_OUT, FoldScheme, iter_folds
from core.estimators.fit.r_factor import RFactor, compute_norm, compute_r_of_qr
from core.estimators.fit.rank import find_dependent_columns_and_weights
from core.estimators.fit.result import Fit
from core.estimators.fit.solve import LeastSquaresSolution, solve_least_squares
from core.model.coordinates import to_float_vector
from core.model.design import Design
from core.statistics.diagnostics.influence import compute_influence
from core.util.arrays import Index, Matrix, Progress, Vector, build_step_progress_callback, ignore_progress

# Fits a design from the R factor of its rows.
type Solver = Callable[[Design, RFactor], LeastSquaresSolution]

# Columns that stay independent under this relative perturbation skip the full rank check.
_INDEPENDENCE_MARGIN = 1e-7
# A pin outlives many model changes, and its error is constant.
_error_cache: WeakKeyDictionary[Fit, dict[tuple[FoldScheme, bool], float]] = WeakKeyDictionary()


def solve_column_subset(columns: Sequence[int], design: Design, r_factor: RFactor) -> LeastSquaresSolution:
    """Return the least-squares solution that uses only the conditioned columns at indices `columns`."""
    identity, kept = np.eye(len(design.terms)), list(columns)
    r = compute_r_of_qr(r_factor.r[:, [*kept, -1]])
    inverse = _invert_leading_block(r, len(kept))
    # This bound is far cheaper than searching for aliased columns.
    perturbations = (
        design.rounding_error_norms[kept] + _INDEPENDENCE_MARGIN * r_factor.predictor_column_norms[kept]
    )
    if inverse is None or not (perturbations @ np.abs(inverse) < 1).all():
        aliased = find_dependent_columns_and_weights(
            design, r_factor.r_columns_of_predictors, identity[:, kept]
        )
        kept = [j for index, j in enumerate(kept) if index not in aliased]
        r = compute_r_of_qr(r_factor.r[:, [*kept, -1]])
        inverse = _invert_leading_block(r, len(kept))
        assert inverse is not None
    rank, directions = len(kept), identity[:, kept]
    coefficients = list(map(Fraction, (directions @ (inverse @ r[:rank, -1])).tolist()))
    return LeastSquaresSolution(
        coefficients, compute_norm(r[rank:, -1]), [{j: Fraction(1)} for j in kept], directions, inverse
    )


def _invert_leading_block(r: Matrix, size: int) -> Matrix | None:
    """Return the inverse of the leading `size` × `size` block of `r`, or None if it is singular."""
    if len(r) < size or not r.diagonal()[:size].all():
        return None
    inverse = np.asarray(solve_triangular(r[:size, :size], np.eye(size)), float)
    return inverse if np.isfinite(inverse).all() else None


def compute_cv_rmse(
    fit: Fit, folds: FoldScheme, weighted: bool = True, progress: Progress = ignore_progress
) -> float:
    """Return the cross-validated RMSE of `fit`. Its fixed coefficients stay fixed in every fold."""
    fixed_coefficients = {fit.terms.index(term): value for term, value in fit.fixed_coefficients.items()}
    solver: Solver = (
        partial(solve_least_squares, fixed_coefficients=fixed_coefficients)
        if fixed_coefficients
        else partial(solve_column_subset, range(len(fit.terms)))
    )
    cached_errors = _error_cache.setdefault(fit, {})
    if (folds, weighted) not in cached_errors:
        [error] = RmseScorer(fit.design, weighted).compute_cv_rmse_per_solver(
            fit.r_factor, [solver], folds, progress
        )
        cached_errors[folds, weighted] = float(error)
    return cached_errors[folds, weighted]


@dataclass(frozen=True)
class RmseScorer:
    """Computes the root mean square errors of several fits to one design.

    An error is NaN if the training rows are rank-deficient, or if a prediction cannot be back-transformed
    to the response's units.
    """

    design: Design
    weighted: bool = True

    def compute_training_rmse_per_solver(
        self, r_factor: RFactor, solvers: Sequence[Solver], progress: Progress
    ) -> Vector:
        solutions = [solver(self.design, r_factor) for solver in solvers]
        if self._is_error_on_fitted_scale:
            return self._compute_errors_from_r_factor(r_factor, solutions)
        return self.compute_errors_from_rows(
            self.design, solutions, np.arange(self.design.row_count), progress
        )

    def compute_cv_rmse_per_solver(
        self, r_factor: RFactor, solvers: Sequence[Solver], folds: FoldScheme, progress: Progress
    ) -> Vector:
        full_solutions = [solver(self.design, r_factor) for solver in solvers]
        if folds.count == LEAVE_ONE_OUT:
            progress_steps = [
                build_step_progress_callback(progress, i, len(full_solutions))
                for i in range(len(full_solutions))
            ]
            return np.array(
                [
                    self._compute_leave_one_out_rmse(r_factor, *pair)
                    for pair in zip(full_solutions, progress_steps, strict=True)
                ]
            )
        errors = np.zeros(len(solvers))
        for fold in iter_folds(self.design, np.arange(self.design.row_count), folds, progress):
            if (training := fold.training) is None:
                return errors * np.nan
            solutions = [solver(*training) for solver in solvers]
            is_identified = [
                len(a.null_space_basis) >= len(b.null_space_basis)
                for a, b in zip(solutions, full_solutions, strict=True)
            ]
            if fold.held_out_factor and self._is_error_on_fitted_scale:
                fold_errors = self._compute_errors_from_r_factor(fold.held_out_factor, solutions)
            else:
                fold_errors = self.compute_errors_from_rows(training[0], solutions, fold.rows, fold.progress)
            errors = np.hypot(errors, np.where(is_identified, fold_errors, np.nan))
        return np.where(np.isfinite(errors), errors, np.nan)

    @property
    def _is_error_on_fitted_scale(self) -> bool:
        """Whether errors are on the fitted scale, so that an R factor gives them without rereading the
        rows.
        """
        design = self.design
        return not (design.response_transform and design.response_transform.steps) and (
            self.weighted or design.weights is None
        )

    def _compute_errors_from_r_factor(
        self, r_factor: RFactor, solutions: Sequence[LeastSquaresSolution]
    ) -> Vector:
        with np.errstate(all="ignore"):
            residual_norms = [
                compute_norm(
                    r_factor.compute_rotated_residual(to_float_vector(solution.conditioned_coefficients))
                )
                for solution in solutions
            ]
        return np.array(residual_norms) / self.design.sqrt_total_weight

    def _compute_leave_one_out_rmse(
        self, r_factor: RFactor, solution: LeastSquaresSolution, progress: Progress
    ) -> float:
        """Return the leave-one-out RMSE, from the deleted residuals rᵢ / (1 − hᵢ)."""
        measures = compute_influence(
            Fit(self.design, r_factor, solution, {}, solution.residual_norm, 0.0), progress
        )
        if measures.press_statistic is None:
            return math.nan
        residuals = measures.loo_residuals / self.design.compute_sqrt_weights(slice(None))
        error = float(self._compute_rmse_contribution(residuals[:, np.newaxis], slice(None))[0])
        return error if math.isfinite(error) else math.nan

    def compute_errors_from_rows(
        self,
        fitted_design: Design,
        solutions: Sequence[LeastSquaresSolution],
        rows: Index,
        progress: Progress,
    ) -> Vector:
        """Return the RMSE contribution of `rows` for each of `solutions`, which belong to `fitted_design`."""
        coefficients = np.column_stack(
            [to_float_vector(solution.conditioned_coefficients) for solution in solutions]
        )
        errors = np.zeros(len(solutions))
        for block in fitted_design.iter_row_block_slices(0, len(rows)):
            block_rows = rows[block]
            observed = self.design.response.values[block_rows, np.newaxis] - fitted_design.response_center
            with np.errstate(all="ignore"):
                residuals = (
                    observed
                    - fitted_design.evaluate_conditioned_design_matrix(
                        self.design.get_predictor_values(block_rows), len(block_rows)
                    )
                    @ coefficients
                )
            errors = np.hypot(errors, self._compute_rmse_contribution(residuals, block_rows))
            progress(block.stop / len(rows))
        return errors

    def _compute_rmse_contribution(self, residuals: Matrix, rows: slice | Index) -> Vector:
        """Return the contribution of `rows` to the RMSE of each column. Contributions add in quadrature."""
        design, transform = self.design, self.design.response_transform
        if transform and transform.steps:
            predicted = transform.to_original_units(design.response.values[rows, np.newaxis] - residuals)
            residuals = design.columns[transform.column].values[rows, np.newaxis] - predicted
        sqrt_weights = np.reshape(design.compute_sqrt_weights(rows), (-1, 1)) if self.weighted else 1.0
        normalizer = design.sqrt_total_weight if self.weighted else math.sqrt(design.row_count)
        return np.array([compute_norm(column) for column in (residuals * (sqrt_weights / normalizer)).T])

"""Regularized fits, with the hyperparameter either given or chosen by cross-validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.folds import FoldScheme, iter_folds
from core.estimators.fit.r_factor import compute_norm, compute_r_of_qr
from core.estimators.fit.result import Fit
from core.estimators.fit.threads import limit_blas_threads
from core.estimators.methods.attainability import raise_if_collinear_powers_degrade_fit
from core.estimators.methods.estimator import PathEstimator, PenalizedEstimator
from core.estimators.methods.method import Method
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import Design
from core.util.arrays import Index, Matrix, Progress, Vector, build_step_progress_callback, ignore_progress
from core.util.errors import InputError


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """One fold: the problem of its training rows, and its held-out rows in that problem's basis."""

    training: StandardizedProblem
    held_out: Matrix
    weight: float

    def compute_held_out_residual_norms(self, slopes: Matrix) -> Vector:
        """Return the norm of the held-out residual for each row of `slopes`."""
        residuals = (
            self.held_out[:, -1] - self.training.to_conditioned_coefficients(slopes) @ self.held_out[:, :-1].T
        )
        return np.hypot.reduce(residuals, axis=1, initial=0.0)


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """The cross-validated RMSE by hyperparameter, in the units of y, from the simplest fit on."""

    hyperparameters: Vector
    rmse: Vector
    # Estimated from the variation between the folds.
    standard_errors: Vector

    @property
    def min_rmse_index(self) -> int:
        return int(np.argmin(self.rmse))

    @property
    def one_standard_error_index(self) -> int:
        """The index of the simplest fit whose RMSE is within one standard error of the minimum."""
        return int(
            np.argmax(self.rmse <= self.rmse[self.min_rmse_index] + self.standard_errors[self.min_rmse_index])
        )


@dataclass(frozen=True, eq=False)
class RegularizedFit:
    """The `FitResult` of a `PathEstimator`."""

    # With its hyperparameter set.
    method: Method
    least_squares: Fit
    problem: StandardizedProblem
    slopes: Vector
    # The folds that chose the hyperparameter, or None if it was given.
    folds: FoldScheme | None = None

    supports_inference = False
    has_quadratic_nll = True
    is_maximum_likelihood = False
    noise_distribution = NORMAL_DISTRIBUTION
    aliased_terms = ()
    aic = None
    bic = None

    @property
    def is_cross_validated(self) -> bool:
        return self.folds is not None

    @property
    def fitting_method_phrase(self) -> str:
        return f"by {self.method.estimator_name.lower()}"

    @property
    def chosen_by_cross_validation_suffix(self) -> str:
        """The text that follows the penalty or the size."""
        return "" if self.folds is None else f", chosen by cross-validation ({self.folds.display_name})"

    @cached_property
    def conditioned_coefficients(self) -> Vector:
        return to_float_vector(self.exact_conditioned_coefficients)

    @cached_property
    def exact_conditioned_coefficients(self) -> ExactVector:
        return self.problem.to_exact_conditioned_coefficients(self.slopes)

    @cached_property
    def exact_coefficients(self) -> ExactVector:
        return self.problem.design.conditioned_to_raw_map.to_raw_and_cache(
            self.exact_conditioned_coefficients
        )

    @cached_property
    def coefficients(self) -> Vector:
        return to_float_vector(self.exact_coefficients)

    @cached_property
    def residual_norm(self) -> float:
        return float(self.problem.compute_residual_norms(self.slopes[np.newaxis])[0])

    @property
    def sigma_mle(self) -> float:
        """√(RSS/N), or 0 if the fit interpolates every row."""
        is_exact = self.residual_norm <= 1e-9 * np.hypot.reduce(self.problem.y, initial=0.0)
        return 0.0 if is_exact else self.residual_norm / math.sqrt(self.problem.row_count)

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm if self.sigma_mle else 0.0

    @property
    def hyperparameter_range(self) -> tuple[float, float]:
        """The smallest and the largest hyperparameter in the estimator's grid."""

        def compute_hyperparameter_range() -> tuple[float, float]:
            hyperparameters = self.method.path_estimator.build_hyperparameter_grid(self.problem)
            return float(hyperparameters.min()), float(hyperparameters.max())

        return self.problem.get_or_compute(f"range {self.method.kind}", compute_hyperparameter_range)

    @property
    def effective_df(self) -> float:
        return self.method.path_estimator.compute_effective_df(
            self.problem, self.method.hyperparameter or 0.0, self.slopes
        )

    @property
    def is_perfect(self) -> bool:
        return not self.sigma_mle

    @property
    def r_squared(self) -> float | None:
        """R², clipped at 0 because only rounding error could make it negative."""
        r_squared = self.least_squares.compute_r_squared(0.0 if self.is_perfect else self.residual_norm)
        return r_squared and max(r_squared, 0.0)

    @property
    def log_likelihood(self) -> float | None:
        return (
            None if self.is_perfect else -self.least_squares.compute_nll(self.residual_norm, self.sigma_mle)
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return ("The fit passes through every observation, so there is no log-likelihood.",) * self.is_perfect

    @cached_property
    def dropped_terms(self) -> frozenset[str]:
        return frozenset(self.least_squares.terms[j + 1] for j in np.flatnonzero(self.slopes == 0))

    @cached_property
    def retained_predictors_by_effect(self) -> tuple[str, ...]:
        if not (self.method.path_estimator.selects_terms and self.dropped_terms):
            return ()
        retained_terms, effect_norms = set((np.flatnonzero(self.slopes) + 1).tolist()), {}
        for name, term_indices in self.least_squares.design.coefficient_indices_by_predictor.items():
            if columns := [j - 1 for j in term_indices if j in retained_terms]:
                effect_norms[name] = compute_norm(self.problem.z[:, columns] @ self.slopes[columns])
        return tuple(sorted(effect_norms, key=lambda name: -effect_norms[name]))

    def compute_penalty_minus_fit_penalty(self, coefficients: ExactVector, sigma: float) -> float:
        estimator = self.method.estimator
        if coefficients is self.exact_coefficients or not isinstance(estimator, PenalizedEstimator):
            return 0.0
        slopes = self.problem.to_standardized_slopes(coefficients)
        return estimator.compute_penalty_minus_optimum(
            self.method.hyperparameter or 0.0, slopes, self.slopes, sigma
        )

    def refit_with_fixed_parameters(
        self, least_squares: Fit, fixed_sigma: float | None, progress: Progress
    ) -> RegularizedFit:
        """Return this fit: no coefficient can be fixed, and σ does not affect β."""
        return self


def as_regularized(result: FitResult) -> RegularizedFit | None:
    """Return `result` if it has a hyperparameter and standardized slopes, and otherwise None."""
    return result if isinstance(result, RegularizedFit) else None


def fit_regularized(
    fit: Fit, method: Method, folds: FoldScheme, progress: Progress = ignore_progress
) -> RegularizedFit:
    """Return the fit by `method`, cross-validated on `folds` if it has no hyperparameter."""
    with limit_blas_threads():  # On many small problems, BLAS threads mostly synchronise.
        problem, hyperparameter = StandardizedProblem.from_fit(fit, progress), method.hyperparameter
        if hyperparameter is None:
            curve = get_or_compute_validation_curve(fit, method, folds, progress)
            hyperparameter = float(curve.hyperparameters[curve.min_rmse_index])
        elif not method.is_penalized and hyperparameter > (
            max_size := method.path_estimator.build_hyperparameter_grid(problem, progress).max()
        ):
            raise InputError(
                f"{method.estimator_name} can have at most {max_size:g} "
                f"{method.hyperparameter_name.lower()}, "
                f"not {hyperparameter:g}."
            )
        slopes = method.path_estimator.compute_slopes_per_hyperparameter(
            problem, np.array([hyperparameter]), progress
        )[0]
    regularized = RegularizedFit(
        replace(method, hyperparameter=hyperparameter),
        fit,
        problem,
        slopes,
        folds if method.hyperparameter is None else None,
    )
    if regularized.is_cross_validated:
        raise_if_collinear_powers_degrade_fit(fit, method, regularized.residual_norm)
    return regularized


def get_or_compute_validation_curve(
    fit: Fit, method: Method, folds: FoldScheme, progress: Progress = ignore_progress
) -> ValidationCurve:
    """Return the validation curve of `method`. It is cached on the problem, so views and fits share it."""
    problem = StandardizedProblem.from_fit(fit, progress)

    def compute_validation_curve() -> ValidationCurve:
        hyperparameters = method.path_estimator.build_hyperparameter_grid(
            problem, build_step_progress_callback(progress, 0, 10)
        )
        splits = get_or_compute_cv_splits(fit, folds, build_step_progress_callback(progress, 0, 4))
        return cross_validate(
            splits, method.path_estimator.with_algorithm_fixed_for_folds(problem), hyperparameters, progress
        )

    return problem.get_or_compute(f"search {method.kind} {folds}", compute_validation_curve, progress)


def cross_validate(
    splits: list[TrainTestSplit],
    estimator: PathEstimator,
    hyperparameters: Vector,
    progress: Progress = ignore_progress,
) -> ValidationCurve:
    """Return the validation curve of `estimator` at `hyperparameters` over `splits`.

    Each split standardizes, and selects its subsets and components, from its own training rows.
    """
    residual_norms = []
    for i, split in enumerate(splits):
        residual_norms.append(
            split.compute_held_out_residual_norms(
                estimator.compute_slopes_per_hyperparameter(
                    split.training, hyperparameters, build_step_progress_callback(progress, i, len(splits))
                )
            )
        )
        progress((i + 1) / len(splits))
    return ValidationCurve(
        hyperparameters,
        *compute_pooled_rmse_and_standard_error(
            np.array(residual_norms), np.array([split.weight for split in splits])
        ),
    )


def compute_pooled_rmse_and_standard_error(residual_norms: Matrix, weights: Vector) -> tuple[Vector, Vector]:
    """Return each column's RMSE over the folds or rows of `residual_norms`, and its standard error."""
    # Prevents overflow of the squares.
    scales = np.where(residual_norms.any(axis=0), residual_norms.max(axis=0), 1.0)
    squares = (residual_norms / scales) ** 2 / weights[:, np.newaxis]
    mean = np.average(squares, axis=0, weights=weights)
    standard_error = np.sqrt(np.average((squares - mean) ** 2, axis=0, weights=weights) / (len(weights) - 1))
    return scales * np.sqrt(mean), scales * (np.sqrt(mean + standard_error) - np.sqrt(mean))


def get_or_compute_cv_splits(
    fit: Fit, folds: FoldScheme, progress: Progress = ignore_progress
) -> list[TrainTestSplit]:
    """Return the splits of `fit` by `folds`. They are cached on the problem, so all methods share them."""
    return StandardizedProblem.from_fit(fit, progress).get_or_compute(
        f"splits {folds}",
        lambda: list(iter_cv_splits(fit.design, np.arange(fit.n), folds, progress)),
        progress,
    )


def iter_cv_splits(
    design: Design, rows: Index, folds: FoldScheme, progress: Progress = ignore_progress
) -> Iterator[TrainTestSplit]:
    if len(rows) < 3:
        raise InputError(
            f"Cross-validation needs at least 3 observations, not {len(rows)}. Give the penalty or the size."
        )
    # A training set has fewer rows and groups than the table.
    folds = folds.with_fold_count_capped(design, rows)
    for fold in iter_folds(design, rows, folds, progress):
        test_rows = fold.rows
        if fold.training is None:
            raise InputError(
                "A fold has too few distinct values for the basis functions. Give the penalty or the size."
            )
        training_design, r_factor = fold.training
        if fold.held_out_factor:
            held_out = fold.held_out_factor.r
        else:
            x, y = (
                training_design.evaluate_conditioned_design_matrix(
                    design.get_predictor_values(test_rows), len(test_rows)
                ),
                design.response.values[test_rows] - training_design.response_center,
            )
            held_out = compute_r_of_qr(
                np.column_stack([x, y]) * np.reshape(design.compute_sqrt_weights(test_rows), (-1, 1))
            )
        weight = float(len(test_rows) if design.weights is None else design.weights[test_rows].sum())
        fold.progress(1.0)
        yield TrainTestSplit(
            StandardizedProblem.from_r_factor(training_design, r_factor, len(rows) - len(test_rows)),
            held_out,
            weight,
        )

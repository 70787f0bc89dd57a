"""Comparison of all estimators and the mean on the same held-out rows, by nested cross-validation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.rank import find_dependent_columns_and_weights
from core.estimators.fit.result import Fit
from core.estimators.methods.attainability import UnattainableFitError
from core.estimators.methods.estimator import PathEstimator
from core.estimators.methods.method import OLS, Method, MethodKind, list_regularized_methods
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import Subset, SubsetStrategy, list_feasible_strategies
from core.estimators.methods.tuning import (
    TrainTestSplit,
    compute_pooled_rmse_and_standard_error,
    cross_validate,
    fit_regularized,
    get_or_compute_cv_splits,
    iter_cv_splits,
)
from core.model.design import Design
from core.util.arrays import Index, Matrix, Progress, Vector, build_step_progress_callback, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun

_MIN_ROWS = 10
_HOLDOUT_FOLDS = FoldScheme(5, contiguous=True)
# Nesting repeats a subset search 110 times. Above these sizes, forward selection replaces it.
_MAX_NESTED_TERMS, _MAX_NESTED_COLUMNS = 16, 60
# A problem with more cells than this uses 5 × 5 folds instead of 10 × 10.
_MAX_FULL_NESTING_CELLS, _REDUCED_FOLD_COUNT = 30_000, 5
# Errors with a smaller relative difference belong to the same model, found by different estimators.
_TIE_TOLERANCE = 1e-9
_MAX_UNRANKED_TERMS = 24
_SEARCH_NAMES = {SubsetStrategy.STEPWISE: "Stepwise selection", SubsetStrategy.FORWARD: "Forward selection"}
_UNATTAINABLE_MESSAGE = "Ill-conditioned: the powers are collinear. Centre the predictor."


@dataclass(frozen=True, eq=False)
class EstimatorScore:
    """The test error of an estimator, including its tuning, and its fit to all rows."""

    # With its hyperparameter set. None for the mean.
    method: Method | None
    # NaN if unknown.
    effective_df: float
    # By term, the intercept first. NaN where there is no estimate.
    coefficients: Vector
    # Standardised, and without the intercept.
    slopes: Vector
    # Both are NaN if there is a `failure_reason`.
    rmse: float = math.nan
    standard_error: float = math.nan
    # A short label for the bar, a colon, and the details.
    failure_reason: str = ""
    # Replaces the method's name where that would overstate the search.
    title: str = ""

    @property
    def estimator_name(self) -> str:
        return self.title or (self.method.estimator_name if self.method else "Mean")


@dataclass(frozen=True, eq=False)
class EstimatorComparison:
    terms: tuple[str, ...]
    # The mean, then the methods in the order of the registry.
    scores: list[EstimatorScore]
    # How the errors were estimated, and any substitution for the default procedure.
    notes: list[str]

    @cached_property
    def scores_tied_for_lowest_rmse(self) -> list[EstimatorScore]:
        min_rmse = np.nanmin([score.rmse for score in self.scores])
        return [
            score for score in self.scores if score.rmse <= min_rmse + _TIE_TOLERANCE * self.scores[0].rmse
        ]

    @property
    def should_sort_terms_by_slope(self) -> bool:
        return len(self.terms) - 1 > _MAX_UNRANKED_TERMS

    @cached_property
    def term_display_order(self) -> Index:
        """The indices of the slopes' terms, by decreasing relative slope if `should_sort_terms_by_slope`."""
        if not self.should_sort_terms_by_slope:
            return np.arange(1, len(self.terms))
        magnitudes = np.nan_to_num(np.abs([score.slopes for score in self.scores]))
        fractions = magnitudes / np.where(magnitudes.any(axis=1), magnitudes.sum(axis=1), 1.0)[:, np.newaxis]
        return 1 + np.argsort(-fractions.sum(axis=0), kind="stable")


def compare_estimators(
    fit: Fit, folds: FoldScheme, use_holdout: bool = False, progress: Progress = ignore_progress
) -> EstimatorComparison:
    """Return the test error of every estimator on the model of `fit`, by nested cross-validation.

    With `use_holdout`, the last fifth of the rows is the test set, and `folds` is used only for tuning.
    """
    problem, design, rows = StandardizedProblem.from_fit(fit, progress), fit.design, np.arange(fit.n)
    if fit.n < _MIN_ROWS:
        raise InputError(f"Comparing the methods needs at least {_MIN_ROWS} observations, not {fit.n}.")
    estimators, subset_note = _choose_estimators_for_nested_cv(problem)
    requested_folds = folds
    if not use_holdout and problem.z.size > _MAX_FULL_NESTING_CELLS:
        folds = replace(folds, count=min(folds.count, _REDUCED_FOLD_COUNT))
    step_count = 3 if use_holdout else folds.count + 2
    if use_holdout:
        *_, holdout_split = iter_cv_splits(
            design, rows, _HOLDOUT_FOLDS, build_step_progress_callback(progress, 0, step_count)
        )
        is_test_row = _HOLDOUT_FOLDS.assign_folds_by_row_position(fit.n) == _HOLDOUT_FOLDS.count - 1
        tuned_gammas = _tune_and_fit_on_training_rows(
            design,
            holdout_split,
            rows[~is_test_row],
            estimators,
            folds,
            build_step_progress_callback(progress, 1, step_count),
        )
        splits = [holdout_split]
        gammas = np.vstack([_fit_mean_and_ols_baselines(fit, holdout_split), tuned_gammas])
        residual_norms, weights = _compute_holdout_abs_residuals_and_weights(
            design, holdout_split, rows[is_test_row], gammas, progress
        )
        procedure_note = f"Errors are on the last {len(weights):,} rows. Each method is tuned on the rest, by"
    else:
        splits = get_or_compute_cv_splits(fit, folds, build_step_progress_callback(progress, 0, step_count))
        residual_norms, weights = (
            np.empty((len(splits), 2 + len(estimators))),
            np.array([s.weight for s in splits]),
        )
        fold_labels = folds.assign_folds_within_row_subset(design, rows)
        for i, split in enumerate(splits):
            training_rows, step_progress = (
                rows[fold_labels != i],
                build_step_progress_callback(progress, i + 1, step_count),
            )
            tuned_gammas = _tune_and_fit_on_training_rows(
                design, split, training_rows, estimators, folds, step_progress
            )
            residuals = _compute_residuals(
                split.held_out, np.vstack([_fit_mean_and_ols_baselines(fit, split), tuned_gammas])
            )
            residual_norms[i] = np.hypot.reduce(residuals, axis=0, initial=0.0)
        procedure_note = "Each method is tuned afresh inside every training set, and judged on the same"
    scores = _fit_all_estimators_on_all_rows(
        fit, requested_folds, build_step_progress_callback(progress, step_count - 1, step_count)
    )
    errors, standard_errors = compute_pooled_rmse_and_standard_error(residual_norms, weights)
    for j, score in enumerate(scores):
        if score.method == OLS and fit.rank > (
            min_training_rows := min(split.training.row_count for split in splits)
        ):
            reason = (
                f"{format_count_with_noun(min_training_rows, 'training row')} for "
                f"{format_count_with_noun(len(fit.terms), 'coefficient')}"
            )
            scores[j] = replace(score, failure_reason=f"Too few rows: {reason}.")
        elif not score.failure_reason:
            scores[j] = replace(score, rmse=float(errors[j]), standard_error=float(standard_errors[j]))
    return EstimatorComparison(
        fit.terms, scores, [f"{procedure_note} {folds.display_name}.", *filter(None, [subset_note])]
    )


def _choose_estimators_for_nested_cv(problem: StandardizedProblem) -> tuple[list[PathEstimator], str]:
    estimators = [
        method.path_estimator.with_algorithm_fixed_for_folds(problem) for method in list_regularized_methods()
    ]
    default_strategy = list_feasible_strategies(problem)[0]
    is_exhaustive = default_strategy is SubsetStrategy.BEST
    if default_strategy is not SubsetStrategy.FORWARD and (
        len(problem.column_ranges_by_term) > _MAX_NESTED_TERMS
        if is_exhaustive
        else problem.z.shape[1] > _MAX_NESTED_COLUMNS
    ):
        estimators = [Subset(SubsetStrategy.FORWARD) if isinstance(e, Subset) else e for e in estimators]
        return (
            estimators,
            f"{_SEARCH_NAMES.get(default_strategy, default_strategy)} would take too long in nested folds, "
            "so its error is forward selection's.",
        )
    substitution_note = (
        f"Trying every subset would take too long, so the selection is {default_strategy.lower()}."
    )
    return estimators, "" if is_exhaustive else substitution_note


def _tune_and_fit_on_training_rows(
    design: Design,
    split: TrainTestSplit,
    training_rows: Index,
    estimators: list[PathEstimator],
    folds: FoldScheme,
    progress: Progress,
) -> Matrix:
    """Return a row of γ per estimator, with its grid and hyperparameter taken from `training_rows`."""
    step_count = len(estimators) + 1
    inner_splits, slopes = (
        list(
            iter_cv_splits(
                design, training_rows, folds, build_step_progress_callback(progress, 0, step_count)
            )
        ),
        [],
    )
    for i, estimator in enumerate(estimators, 1):
        step_progress = build_step_progress_callback(progress, i, step_count)
        hyperparameters = estimator.build_hyperparameter_grid(
            split.training, _make_constant_progress_callback(step_progress, 0.0)
        )
        curve = cross_validate(inner_splits, estimator, hyperparameters, step_progress)
        best_hyperparameter = curve.hyperparameters[[curve.min_rmse_index]]
        slopes.append(
            estimator.compute_slopes_per_hyperparameter(
                split.training, best_hyperparameter, _make_constant_progress_callback(step_progress, 1.0)
            )[0]
        )
    return split.training.to_conditioned_coefficients(np.array(slopes))


def _fit_mean_and_ols_baselines(fit: Fit, split: TrainTestSplit) -> Matrix:
    """Return γ of the mean and of least squares, solved in the more accurate conditioned basis."""
    training = split.training
    gammas, r_factor = (
        training.to_conditioned_coefficients(np.zeros((2, training.z.shape[1]))),
        training.r_factor,
    )
    if fit.rank <= training.row_count:
        independent = np.setdiff1d(
            np.arange(len(fit.terms)),
            list(find_dependent_columns_and_weights(training.design, r_factor.r_columns_of_predictors)),
        )
        column_norms = r_factor.predictor_column_norms[independent]
        gammas[1, independent] = (
            np.linalg.lstsq(
                r_factor.r_columns_of_predictors[:, independent] / column_norms,
                r_factor.r_column_of_response,
                rcond=0,
            )[0]
            / column_norms
        )
    return gammas


def _compute_residuals(block: Matrix, gammas: Matrix) -> Matrix:
    """Return the residuals of the rows of [X y] in `block`, with a column for each of `gammas`."""
    return block[:, -1:] - block[:, :-1] @ gammas.T


def _compute_holdout_abs_residuals_and_weights(
    design: Design, split: TrainTestSplit, rows: Index, gammas: Matrix, progress: Progress
) -> tuple[Matrix, Vector]:
    """Return the absolute weighted residuals of `rows` for each of `gammas`, and the rows' weights."""
    training_design, residual_blocks = split.training.design, []
    for block_slice in design.iter_row_block_slices(0, len(rows)):
        block_rows = rows[block_slice]
        x, y = (
            training_design.evaluate_conditioned_design_matrix(
                design.get_predictor_values(block_rows), len(block_rows)
            ),
            design.response.values[block_rows] - training_design.response_center,
        )
        residual_blocks.append(_compute_residuals(np.column_stack([x, y]), gammas))
        progress(2 / 3)
    root_weights = np.broadcast_to(design.compute_sqrt_weights(rows), len(rows))
    return np.abs(np.vstack(residual_blocks)) * root_weights[:, np.newaxis], root_weights**2


def _fit_all_estimators_on_all_rows(fit: Fit, folds: FoldScheme, progress: Progress) -> list[EstimatorScore]:
    """Return each estimator's fit to all rows, as selecting it would give, without test errors."""
    problem, zero_slopes = StandardizedProblem.from_fit(fit), np.zeros(len(fit.terms) - 1)
    mean = np.average(fit.design.response.values, weights=fit.design.weights)
    if fit.dependent and not fit.df_residual:  # Infinitely many solutions interpolate the rows.
        ols_score = EstimatorScore(OLS, math.nan, np.full(len(fit.terms), np.nan), zero_slopes + np.nan)
    else:
        slopes = fit.set_aliased_to_nan(
            np.append(0.0, problem.to_standardized_slopes(fit.exact_coefficients))
        )[1:]
        ols_score = EstimatorScore(OLS, fit.rank - 1, fit.coefficients, slopes)
    regularized_scores = [
        _fit_estimator_on_all_rows(
            fit, m, folds, build_step_progress_callback(progress, i, len(list_regularized_methods()))
        )
        for i, m in enumerate(list_regularized_methods())
    ]
    return [
        EstimatorScore(None, 0, np.append(mean, zero_slopes), zero_slopes),
        ols_score,
        *regularized_scores,
    ]


def _fit_estimator_on_all_rows(
    fit: Fit, method: Method, folds: FoldScheme, progress: Progress
) -> EstimatorScore:
    try:
        regularized = fit_regularized(fit, method, folds, progress)
    except UnattainableFitError:
        nan_coefficients = np.full(len(fit.terms), np.nan)
        return EstimatorScore(
            method,
            math.nan,
            nan_coefficients,
            nan_coefficients[1:],
            failure_reason=_UNATTAINABLE_MESSAGE,
        )
    score = EstimatorScore(
        regularized.method, regularized.effective_df, regularized.coefficients, regularized.slopes
    )
    if method.kind == MethodKind.SUBSET:
        return replace(score, title=_SEARCH_NAMES.get(list_feasible_strategies(regularized.problem)[0], ""))
    return score


def _make_constant_progress_callback(progress: Progress, fraction: float) -> Progress:
    """Return a callback that always reports `fraction`, so work is cancellable and progress monotonic."""
    return lambda _: progress(fraction)

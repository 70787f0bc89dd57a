"""Scores of the current and pinned models on a common scale, where they are comparable."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from core.data.table import Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.location_scale import (
    as_location_scale,
    fit_mean_and_scale,
    get_constant_sigma_fit,
    refit_mean_and_scale,
)
from core.estimators.fit.result import Fit
from core.model.derived import list_derived_column_names
from core.model.design import Design
from core.model.expression import format_expression
from core.model.parentheses import parenthesize_if_ambiguous
from core.model.rows import build_design_from_usable_rows
from core.statistics.comparison.nesting import NestedTest, compute_nested_test
from core.statistics.comparison.scale_comparison import compute_joint_cv_error, compute_joint_nested_test
from core.statistics.comparison.validation import compute_cv_rmse
from core.util.arrays import Index, Mask, Progress, build_step_progress_callback, ignore_progress
from core.util.errors import InputError
from core.workspace.state import PinnedModel, should_withhold_inference

CURRENT_MODEL_NAME = "Now"
_CLASSICAL_ERRORS = CovarianceOptions()


class NoTestReason(StrEnum):
    NOT_NESTED = "Not nested"
    SCALE = "No test: another transform"
    WEIGHTS = "No test: other weights"
    SAME = "The same model"
    PERFECT = "No test: a perfect fit"
    SELECTION = "No test: selected terms"
    ROBUST_ERRORS = "No test: σ(x) with robust errors"


@dataclass(frozen=True)
class ModelScore:
    """The comparison metrics of one model. An undefined metric is NaN."""

    name: str
    fit: Fit
    # Why the model is not comparable with the current one. If set, all metrics are NaN.
    exclusion_reason: str = ""
    log_likelihood: float = math.nan
    aic: float = math.nan
    bic: float = math.nan
    error: float = math.nan
    # The test against the current model, or why there is none. None for the current model itself.
    test: NestedTest | str | None = None

    @property
    def parameter_count(self) -> int:
        """The number of parameters, including σ as in R, or every entry of γ."""
        return self.fit.parameter_count


@dataclass(frozen=True)
class ComparisonTable:
    # The current model is first.
    scores: list[ModelScore]
    # Whether any pin was fitted to different rows or values than the current model.
    has_different_rows: bool
    is_weighted: bool

    def find_best_model_names(self, metric: str) -> set[str]:
        """Return the names of the models with the best `metric`, or an empty set if all are tied."""
        sign = -1 if metric == "log_likelihood" else 1
        values = {score.name: sign * getattr(score, metric) for score in self.scores}
        values = {name: value for name, value in values.items() if not math.isnan(value)}
        minimum = min(values.values(), default=0.0)
        best_names = {name for name, value in values.items() if math.isclose(value, minimum, rel_tol=1e-11)}
        return best_names if len(best_names) < len(values) else set()


def compare_models(
    current: Fit,
    pins: Sequence[PinnedModel],
    table: Table,
    folds: FoldScheme,
    on_shared_rows: bool = False,
    progress: Progress = ignore_progress,
    errors: CovarianceOptions = _CLASSICAL_ERRORS,
    is_inference_withheld: bool = False,
) -> ComparisonTable:
    """Return the scores of `current` and `pins`, with tests that use `errors`.

    If `on_shared_rows` is true, refit every model to `table` on the rows that all of them use.
    """
    entries = [ModelScore(CURRENT_MODEL_NAME, current)]
    entries += [
        ModelScore(pin.name, pin.fit, _describe_response_mismatch(current.design, pin.fit.design))
        for pin in pins
    ]
    row_mismatches = {
        score.name: reason
        for score in entries[1:]
        if not score.exclusion_reason
        and (reason := _describe_row_mismatch(current.design, score.fit.design, table))
    }
    if row_mismatches and on_shared_rows:
        entries = _refit_on_shared_rows(entries, table, build_step_progress_callback(progress, 0, 2))
        progress = build_step_progress_callback(progress, 1, 2)
    else:
        entries = [
            replace(score, exclusion_reason=row_mismatches.get(score.name, score.exclusion_reason))
            for score in entries
        ]
    current = entries[0].fit
    folds = folds.with_fold_count_capped(current.design)
    # Errors under different weights are not comparable.
    is_weighted = current.design.model.weights is not None and all(
        score.exclusion_reason or _has_same_weights(current, score.fit) for score in entries
    )
    scores = []
    for index, score in enumerate(entries):
        if not score.exclusion_reason:
            step_progress = build_step_progress_callback(progress, index, len(entries))
            cv_progress = build_step_progress_callback(step_progress, 0, 2)
            if scale_fit := as_location_scale(score.fit):
                error = compute_joint_cv_error(scale_fit, folds, is_weighted, cv_progress)
            else:
                error = compute_cv_rmse(score.fit, folds, is_weighted, cv_progress)
            test: NestedTest | str | None = None
            if index and (is_inference_withheld or should_withhold_inference(pins[index - 1].term_selection)):
                test = NoTestReason.SELECTION
            elif index:
                test = _run_nested_test_against_current(
                    current, score.fit, errors, build_step_progress_callback(step_progress, 1, 2)
                )
            score = replace(_with_jacobian_adjusted_criteria(score), error=error, test=test)
        scores.append(score)
    return ComparisonTable(scores, bool(row_mismatches), is_weighted)


def _with_jacobian_adjusted_criteria(entry: ModelScore) -> ModelScore:
    """Return `entry` with its log-likelihood, AIC and BIC.

    The Jacobian converts the density of g(y) to that of y.
    """
    fit, transform = entry.fit, entry.fit.design.response_transform
    log_jacobian = (
        transform.compute_total_log_jacobian(fit.design.columns[transform.column].values)
        if transform
        else 0.0
    )
    if fit.log_likelihood is None or fit.aic is None or fit.bic is None or not math.isfinite(log_jacobian):
        return entry
    return replace(
        entry,
        log_likelihood=fit.log_likelihood + log_jacobian,
        aic=fit.aic - 2 * log_jacobian,
        bic=fit.bic - 2 * log_jacobian,
    )


def _run_nested_test_against_current(
    current: Fit, pinned: Fit, errors: CovarianceOptions, progress: Progress
) -> NestedTest | str:
    if not np.array_equal(current.design.response.values, pinned.design.response.values):
        return NoTestReason.SCALE
    if not _has_same_weights(current, pinned):
        return NoTestReason.WEIGHTS
    if current.design.scale_design or pinned.design.scale_design:
        if errors.kind is not CovarianceKind.CLASSICAL:
            return NoTestReason.ROBUST_ERRORS
        if current.is_perfect or pinned.is_perfect:
            return NoTestReason.PERFECT
        if (test := compute_joint_nested_test(current, pinned, progress)) is None:
            return NoTestReason.NOT_NESTED
        return test if test.df else NoTestReason.SAME
    # Both models are tested with the current errors, whose clusters and time order a pin may lack.
    clusters, time_table = current.design.cluster_column, current.design.time_table
    pinned = replace(pinned, design=replace(pinned.design, cluster_column=clusters, time_table=time_table))
    if (test := compute_nested_test(current, pinned, errors, progress)) is None:
        return NoTestReason.NOT_NESTED
    if test.undefined_reason:
        return f"No test: {test.undefined_reason}"
    return NoTestReason.SAME if not test.df else NoTestReason.PERFECT if math.isnan(test.f) else test


def _has_same_weights(first: Fit, second: Fit) -> bool:
    first_weights, second_weights = (
        get_constant_sigma_fit(fit).design.compute_sqrt_weights(slice(None)) for fit in (first, second)
    )
    return bool(np.all(first_weights == second_weights))


def _describe_response_mismatch(current: Design, pinned: Design) -> str:
    if current.model.outcome == pinned.model.outcome:
        return ""
    if current.model.response_name != pinned.model.response_name:
        return f"it explains {pinned.model.response_name}, not {current.model.response_name}"
    for design in (current, pinned):
        if design.response_transform is None:
            outcome = parenthesize_if_ambiguous(format_expression(design.model.outcome))
            return f"{outcome} cannot be back-transformed to {design.model.response_name}"
    return ""


def _describe_row_mismatch(current: Design, pinned: Design, table: Table) -> str:
    if not _is_data_unchanged(table, pinned):
        return "the data has changed since it was pinned"
    current_mask, pinned_mask = _build_row_mask(current, table), _build_row_mask(pinned, table)
    if np.array_equal(current_mask, pinned_mask):
        return ""
    return f"fitted to other rows, of which {np.count_nonzero(current_mask & pinned_mask):,} are shared"


def _get_table_rows(design: Design) -> Index:
    return design.to_table_row_indices(np.arange(design.row_count))


def _build_row_mask(design: Design, table: Table) -> Mask:
    mask = np.zeros(table.row_count, dtype=bool)
    mask[_get_table_rows(design)] = True
    return mask


def _is_data_unchanged(table: Table, design: Design) -> bool:
    """Return whether `table` still contains the values from which `design` was built."""
    rows, columns = _get_table_rows(design), {column.name: column for column in table.columns}
    for derived_name in list_derived_column_names(design.columns):
        with contextlib.suppress(InputError):
            columns[derived_name] = table.get_column(derived_name)
    return rows[-1] < table.row_count and all(
        name in columns and np.array_equal(columns[name].values[rows], column.values)
        for name, column in design.columns.items()
    )


def _refit_on_shared_rows(entries: list[ModelScore], table: Table, progress: Progress) -> list[ModelScore]:
    shared_mask, entries = _build_row_mask(entries[0].fit.design, table), list(entries)

    clusters = entries[0].fit.design.cluster_column

    def build_design_for_masked_rows(entry: ModelScore, row_mask: Mask) -> Design:
        design = build_design_from_usable_rows(table, entry.fit.design.model, [("not shared", ~row_mask)])
        return replace(design, cluster_column=clusters)

    for index, score in enumerate(entries):
        if index and not score.exclusion_reason:
            # Row indices of data that has since changed do not apply to this table.
            model_mask = (
                _build_row_mask(score.fit.design, table)
                if _is_data_unchanged(table, score.fit.design)
                else True
            )
            try:
                shared_mask = _build_row_mask(
                    build_design_for_masked_rows(score, shared_mask & model_mask), table
                )
            except InputError as error:
                entries[index] = replace(score, exclusion_reason=str(error).rstrip("."))
    for index, score in enumerate(entries):
        if not score.exclusion_reason:
            step_progress = build_step_progress_callback(progress, index, len(entries))
            try:
                fit = _refit_on_design(
                    score.fit, build_design_for_masked_rows(score, shared_mask), step_progress
                )
            except InputError as error:
                if not index:
                    raise
                entries[index] = replace(score, exclusion_reason=str(error).rstrip("."))
            else:
                entries[index] = replace(score, fit=fit)
    return entries


def _refit_on_design(fit: Fit, design: Design, progress: Progress) -> Fit:
    """Return the fit of `design` with those fixed parameters of `fit` that it has."""
    refit = fit_mean_and_scale(design, build_step_progress_callback(progress, 0, 2))
    fixed_values = {
        name: value for name, value in fit.fixed_parameters.items() if name in refit.parameter_names
    }
    return refit_mean_and_scale(refit, fixed_values, build_step_progress_callback(progress, 1, 2))

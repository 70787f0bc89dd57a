"""Nested tests and cross-validation for models whose σ has terms."""

import math

import numpy as np

from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.folds import LEAVE_ONE_OUT, FoldScheme, build_training_design
from core.estimators.fit.location_scale import (
    LocationScaleFit,
    as_location_scale,
    fit_mean_and_scale,
    get_constant_sigma_fit,
    refit_mean_and_scale,
)
from core.estimators.fit.result import Fit
from core.statistics.comparison.nesting import NestedTest, compute_nested_test
from core.statistics.comparison.validation import RmseScorer
from core.statistics.inference.hypotheses import compute_joint_likelihood_ratio_test
from core.util.arrays import Progress
from core.util.errors import InputError

# Leave-one-out has no shortcut here: it takes a joint fit for each row.
MAX_LEAVE_ONE_OUT_ROWS = 500


def compute_joint_nested_test(first: Fit, second: Fit, progress: Progress) -> NestedTest | None:
    """Return the likelihood-ratio test, or None unless one fit has both a sub-mean and a sub-scale."""
    small, large = sorted((first, second), key=lambda fit: fit.parameter_count)
    small_scale, large_scale = as_location_scale(small), as_location_scale(large)
    pairs = [(get_constant_sigma_fit(small), get_constant_sigma_fit(large))]
    if small_scale and large_scale:
        pairs.append((small_scale.scale_basis, large_scale.scale_basis))
    elif small_scale or (large_scale and any(large_scale.fixed_scale_slopes.values())):
        return None
    for inner, outer in pairs:
        if inner.rank > outer.rank or not compute_nested_test(inner, outer, CovarianceOptions(), progress):
            return None
    if (test := compute_joint_likelihood_ratio_test(large, small)) is None:
        return NestedTest(0, large.df_residual)
    return NestedTest(test.df, large.df_residual, lr_statistic=test.chi_squared, lr_p=test.p_value)


def compute_joint_cv_error(
    fit: LocationScaleFit, folds: FoldScheme, weighted: bool, progress: Progress
) -> float:
    """Return the cross-validated RMSE of the mean, with γ re-estimated in each fold, or NaN.

    Errors are `weighted` by the model's own weights only, so that they compare with those of constant σ.
    """
    design, rows = fit.constant_sigma_fit.design, np.arange(fit.n)
    if folds.count == LEAVE_ONE_OUT and fit.n > MAX_LEAVE_ONE_OUT_ROWS:
        return math.nan
    fold_indices = rows if folds.count == LEAVE_ONE_OUT else folds.look_up_folds_in_full_split(design, rows)
    scorer, error, fold_labels = RmseScorer(design, weighted), 0.0, np.unique(fold_indices)
    for completed_count, label in enumerate(fold_labels):

        def report_progress(_: float, fraction: float = completed_count / len(fold_labels)) -> None:
            progress(fraction)

        is_held_out = fold_indices == label
        if is_held_out.all() or not (training_design := build_training_design(design, rows[~is_held_out])):
            return math.nan
        try:
            training_fit = refit_mean_and_scale(
                fit_mean_and_scale(training_design, report_progress),
                fit.fixed_parameters,
                report_progress,
            )
        except InputError:  # The likelihood of the training rows is unbounded.
            return math.nan
        if training_fit.rank < fit.rank:
            return math.nan
        [fold_error] = scorer.compute_errors_from_rows(
            training_design, [training_fit.solution], rows[is_held_out], report_progress
        )
        error = math.hypot(error, fold_error)
    return error if math.isfinite(error) else math.nan

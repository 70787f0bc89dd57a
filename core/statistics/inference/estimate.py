"""The reported fit, shared by the window and the `fit` and `export` commands."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from core.estimators.fit.covariance import Covariance, CovarianceOptions, compute_covariance
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import Fit
from core.estimators.methods.tuning import as_regularized
from core.util.arrays import Progress, ignore_progress
from core.workspace.snapshot import Snapshot
from core.workspace.state import State

WITHHELD_INFERENCE_REASON = (
    "The same data selected these terms, so standard errors, tests and intervals do not hold."
)


def compute_reported_covariance(fit: Fit, state: State, progress: Progress = ignore_progress) -> Covariance:
    """Return the covariance of `fit` by the errors of `state`. It is undefined if inference is withheld."""
    if state.is_inference_withheld:
        root = fit.whitening_matrix * np.nan
        return Covariance(
            fit,
            CovarianceOptions(),
            root,
            WITHHELD_INFERENCE_REASON,
            is_post_selection=True,
            is_withheld=True,
        )
    covariance = compute_covariance(fit, state.covariance_options, progress)
    return replace(covariance, is_post_selection=state.term_selection is not None)


def build_covariance_cache_key(snapshot: Snapshot) -> Hashable:
    """Return a cache key that is equal whenever `compute_reported_covariance` of the constrained fit is."""
    state = snapshot.state
    return snapshot.constrained_fit_cache_key, state.covariance_options, state.term_selection


def compute_best_fit_given_locks(snapshot: Snapshot, progress: Progress = ignore_progress) -> FitResult:
    """Return the best fit of `snapshot` given its locks. With locks it may read every row."""
    result = snapshot.analysis.result
    if not should_refit_for_locks(snapshot):
        return result
    return result.refit_with_fixed_parameters(
        snapshot.get_least_squares_fit_given_locks(progress), snapshot.fixed_sigma, progress
    )


def should_refit_for_locks(snapshot: Snapshot) -> bool:
    return snapshot.analysis.result.is_maximum_likelihood and bool(snapshot.state.locks)


def build_best_fit_cache_key(snapshot: Snapshot) -> Hashable:
    """Return a cache key that is equal whenever the result of `compute_best_fit_given_locks` is."""
    return snapshot.constrained_fit_cache_key, as_regularized(snapshot.analysis.result), snapshot.fixed_sigma

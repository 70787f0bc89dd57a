"""Result requests that several views share."""

import math
from functools import partial

from core.estimators.fit.covariance import Covariance, CovarianceKind
from core.estimators.fit.fit_result import FitResult
from core.statistics.inference.estimate import (
    build_best_fit_cache_key,
    build_covariance_cache_key,
    compute_best_fit_given_locks,
    compute_reported_covariance,
    should_refit_for_locks,
)
from core.workspace.snapshot import Snapshot
from gui.runtime.results import Pending, Ready, Result
from gui.store.store import Store


def request_coefficient_covariance(store: Store, snapshot: Snapshot) -> Result[Covariance]:
    """Request the covariance of the reported fit, with the errors that the user chose."""
    errors = snapshot.state.covariance_options
    reads_rows = errors.kind is not CovarianceKind.CLASSICAL
    return store.results.get_or_start_computing(
        "Standard errors",
        snapshot,
        build_covariance_cache_key(snapshot),
        lambda progress: compute_reported_covariance(
            snapshot.get_least_squares_fit_given_locks(progress), snapshot.state, progress
        ),
        passes=max(float(reads_rows), snapshot.constrained_fit_pass_count),
    )


def request_best_fit_given_locks(store: Store, snapshot: Snapshot) -> Result[FitResult]:
    """Request the best fit given the locks, for a method or noise other than least squares."""
    if not should_refit_for_locks(snapshot):
        return Ready(compute_best_fit_given_locks(snapshot))
    task = partial(compute_best_fit_given_locks, snapshot)
    return store.results.get_or_start_computing(
        "Fitting given the locks", snapshot, build_best_fit_cache_key(snapshot), task, math.inf
    )


def is_pending_during_hyperparameter_drag(snapshot: Snapshot, result: object) -> bool:
    """Return whether `result` is pending during a drag of a penalty or a model size."""
    start_snapshot, analysis = snapshot.gesture_start, snapshot.analysis
    return isinstance(result, Pending) and bool(
        not analysis.result.is_maximum_likelihood
        and start_snapshot
        and start_snapshot.least_squares is analysis.least_squares
    )

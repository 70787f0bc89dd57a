"""Computation of the result that `fit` prints for a State."""

from core.estimators.fit.fit_result import FitResult
from core.statistics.inference.estimate import compute_best_fit_given_locks, compute_reported_covariance
from core.statistics.inference.summary import InferenceSummary
from core.workspace.analysis import compute_least_squares, get_or_compute_analysis
from core.workspace.snapshot import Snapshot
from core.workspace.state import State


def compute_inference_summary_or_fit(state: State) -> InferenceSummary | FitResult:
    """Return the inference summary of `state`, or the bare fit result if it supports no inference."""
    if state.method.is_ols and state.noise.is_gaussian and not state.locks:
        unconstrained_fit = compute_least_squares(
            state
        )  # Plain OLS does not need the analysis that the plots use.
        return InferenceSummary.from_covariance(
            unconstrained_fit, compute_reported_covariance(unconstrained_fit, state)
        )
    snapshot = Snapshot(state, get_or_compute_analysis(state))
    result = compute_best_fit_given_locks(snapshot)
    if result.supports_inference:
        return InferenceSummary.from_covariance(
            snapshot.least_squares, compute_reported_covariance(result.least_squares, state)
        )
    return result

"""The results shared by both views of the Predict layout."""

from functools import partial

from core.estimators.fit.result import Fit
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import CONFIDENCE_LEVEL, Predictor
from core.util.arrays import Progress
from core.workspace.snapshot import Snapshot
from gui.plotting.shared_requests import request_best_fit_given_locks, request_coefficient_covariance
from gui.runtime.results import Ready, Result
from gui.store.store import Store


def request_predictor_and_data_domain(
    store: Store, snapshot: Snapshot
) -> Result[tuple[Predictor, DataDomain]]:
    """Request (`Predictor` of the reported fit, `DataDomain` for detecting extrapolation)."""
    source = (
        request_coefficient_covariance
        if snapshot.analysis.result.supports_inference
        else request_best_fit_given_locks
    )(store, snapshot)
    hull = store.results.get_or_start_computing(
        "Checking for extrapolation", snapshot, (), partial(_compute_data_domain, snapshot.least_squares)
    )
    if not isinstance(source, Ready):
        return source
    return Ready((Predictor(source.value), hull.value)) if isinstance(hull, Ready) else hull


def _compute_data_domain(fit: Fit, progress: Progress) -> DataDomain:
    # Imports scipy.special here, so that the GUI thread does not block on it.
    fit.compute_critical_t(CONFIDENCE_LEVEL)
    return DataDomain.from_fit(fit, progress)

"""The request for the assumption checks, which the Diagnose and Predict layouts share."""

from functools import partial

from core.statistics.diagnostics.checks.check import AssumptionCheck
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.util.arrays import Progress
from core.workspace.snapshot import Snapshot, get_row_label_or_number
from gui.runtime.results import Result
from gui.store.store import Store

# High enough to force a worker thread, because the first run imports scipy.stats.
_PASS_COUNT = 10


def request_assumption_checks(store: Store, snapshot: Snapshot) -> Result[list[AssumptionCheck]]:
    """Request the checks of the reported least-squares fit, for the errors that the user chose."""
    errors, get_row_name = snapshot.state.covariance_options, partial(get_row_label_or_number, snapshot)

    def compute_checks(progress: Progress) -> list[AssumptionCheck]:
        fit = snapshot.get_least_squares_fit_given_locks(progress)
        return run_assumption_checks(fit, snapshot.table, errors, get_row_name, progress)

    key = snapshot.constrained_fit_cache_key, errors, snapshot.shows_row_labels
    return store.results.get_or_start_computing("Checks", snapshot, key, compute_checks, _PASS_COUNT)

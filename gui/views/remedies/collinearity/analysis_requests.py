"""The collinearity analysis and the pair of slopes shared by the three views."""

from functools import partial

from core.statistics.collinearity.collinearity_analysis import CollinearityAnalysis
from core.workspace.options import COLLINEARITY_TERMS
from core.workspace.snapshot import Snapshot
from gui.plotting.parameter_plots import BEST_FIT_HIDDEN_MESSAGE
from gui.runtime.results import Failed, Ready, Result
from gui.store.store import Store


def request_collinearity_analysis(store: Store, snapshot: Snapshot) -> Result[CollinearityAnalysis]:
    # The analysis reads no rows unless coefficients are locked.
    pass_count = 2 if snapshot.fixed_coefficients else 0
    analyze = partial(CollinearityAnalysis.from_snapshot, snapshot)
    return store.results.get_or_start_computing(
        "Finding eigenvalues", snapshot, snapshot.constrained_fit_cache_key, analyze, pass_count
    )


def request_analysis_and_slope_pair(
    store: Store, snapshot: Snapshot
) -> Result[tuple[CollinearityAnalysis, tuple[int, int]]]:
    """Request the collinearity analysis, with the indices of the two selected slopes."""
    if len(snapshot.least_squares.terms) - snapshot.least_squares.design.has_intercept < 2:
        return Failed("Collinearity takes two predictors or more.")
    if not snapshot.state.display.best_fit:
        return Failed(BEST_FIT_HIDDEN_MESSAGE.text, BEST_FIT_HIDDEN_MESSAGE.hint)
    if not isinstance(result := request_collinearity_analysis(store, snapshot), Ready):
        return result
    collinearity = result.value
    return Ready(
        (
            collinearity,
            collinearity.choose_slope_pair(
                snapshot, tuple(map(snapshot.state.display.get_option, COLLINEARITY_TERMS))
            ),
        )
    )

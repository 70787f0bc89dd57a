"""The subset search shared by both views."""

from functools import partial

from core.estimators.methods.size_curves import SubsetCurves
from core.workspace.options import SUBSET_STRATEGY
from core.workspace.snapshot import Snapshot
from gui.runtime.results import Failed, Ready, Result
from gui.store.store import Store


def request_subset_search(store: Store, snapshot: Snapshot) -> Result[SubsetCurves]:
    strategy = snapshot.state.display.get_option(SUBSET_STRATEGY)
    search_subsets = partial(SubsetCurves.from_fit, snapshot.least_squares, strategy)
    result = store.results.get_or_start_computing("Searching subsets", snapshot, strategy, search_subsets, 20)
    if isinstance(result, Ready) and len(result.value.training_rmse) < 2:
        return Failed("No predictor varies, so there is nothing to choose from.")
    return result

"""The PCR and PLS results shared by both views."""

from functools import partial

from core.estimators.methods.method import MethodKind
from core.estimators.methods.size_curves import ComponentCurves, compute_pcr_and_pls_training_curves
from core.workspace.snapshot import Snapshot
from gui.runtime.results import Failed, Ready, Result
from gui.store.store import Store


def request_pcr_and_pls_curves(store: Store, snapshot: Snapshot) -> Result[dict[MethodKind, ComponentCurves]]:
    result = store.results.get_or_start_computing(
        "Finding components",
        snapshot,
        None,
        partial(compute_pcr_and_pls_training_curves, snapshot.least_squares),
        2,
    )
    if isinstance(result, Ready) and len(result.value[MethodKind.PLS].training_rmse) < 2:
        return Failed("No predictor varies, so there are no components.")
    return result

"""The vertical axis of every prediction error plot."""

from collections.abc import Iterable

import numpy as np

from core.data.table import Column
from core.model.parentheses import parenthesize_if_ambiguous
from core.util.arrays import Vector
from core.workspace.snapshot import Snapshot
from gui.rendering.axis import Axis
from gui.style import notation


def build_rmse_axis(snapshot: Snapshot, response: Column, low: float, high: float) -> Axis:
    """Return an RMSE axis that covers `low` to `high`, in the unit of `response`."""
    margin = 0.08 * max(high - low, 0.01 * high, 1e-9 * snapshot.analysis.response_sd)
    title = Column(
        f"RMSE of {parenthesize_if_ambiguous(notation.translate_name_if_model_symbol(response.name))}",
        np.empty(0),
        unit=response.unit,
    )
    return Axis.from_column(title, max(low - margin, 0.0), high + margin, 24)


def build_capped_rmse_axis(snapshot: Snapshot, curves: Iterable[Vector]) -> Axis:
    """Return an RMSE axis for `curves` that start at the error of the intercept-only model.

    The range stops at 1.5 times that error, because overfitting would otherwise flatten the rest.
    """
    curves = list(curves)
    low = min(curve.min() for curve in curves)
    high = max(min(curve.max(), 1.5 * curve[0]) for curve in curves)
    return build_rmse_axis(snapshot, snapshot.least_squares.design.response, low, high)

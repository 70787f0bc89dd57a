"""Training and cross-validated error, AIC and BIC against the number of terms."""

from functools import partial
from typing import Any

import numpy as np

from core.data.table import Column
from core.estimators.methods.method import MethodKind
from core.estimators.methods.size_curves import SubsetCurves, format_ols_not_reached_note
from core.util.arrays import Vector
from core.workspace.snapshot import Snapshot
from gui.plotting.fold_selector import FoldSelectorMixin
from gui.plotting.pair_view import TwoPlotView
from gui.plotting.plot import Plot
from gui.plotting.rmse import build_capped_rmse_axis
from gui.rendering.axis import Axis
from gui.rendering.marks import MarkerStyle, Pen
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.style import theme
from gui.views.remedies.subsets.search_requests import request_subset_search
from gui.views.remedies.subsets.sizes import CurveSpec, ModelSizeCurvesPlot, compute_plotted_size_count

_KIND = MethodKind.SUBSET


class SubsetErrorView(FoldSelectorMixin, TwoPlotView):
    name = "subset-error"
    heading = "How many terms?"

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the RMSE plot or a message, and set `second_plot` to AIC and BIC."""
        if not isinstance(result := request_subset_search(self.store, snapshot), Ready):
            return result
        selection = result.value
        palette, folds = (
            theme.current,
            snapshot.analysis.get_fold_scheme(snapshot.state),
        )
        cross_validate, key = (
            partial(selection.cross_validate_subset_sizes, snapshot.least_squares, folds),
            (selection.subsets.strategy, folds),
        )
        search_result = self.store.results.get_or_start_computing(
            "Cross-validating subsets", snapshot, key, cross_validate, 200
        )
        curves = {
            CurveSpec("Training", _KIND, Pen(palette.muted, 1.4, dash=(3, 2)), None): selection.training_rmse
        }
        if not isinstance(search_result, Ready):
            caption: MessageLike = search_result
        else:
            marker = MarkerStyle(2.8, palette.best, palette.card)
            curves[CurveSpec("Cross-validated", _KIND, Pen(palette.best, 2), marker, "Least")] = (
                search_result.value.rmse
            )
            caption = f"{folds.display_name}, each with a search of its own."
        caption = format_ols_not_reached_note(snapshot.least_squares, selection.training_rmse) or caption
        size_count = compute_plotted_size_count(snapshot, curves | _build_aic_and_bic_series(selection))
        self.second_plot = _build_aic_and_bic_plot(selection, size_count)
        return ModelSizeCurvesPlot(
            "Terms", build_capped_rmse_axis(snapshot, curves.values()), curves, size_count, caption
        )


def _build_aic_and_bic_series(selection: SubsetCurves) -> dict[CurveSpec, Vector]:
    if np.isnan(selection.aic).any():
        return {}
    palette, color = theme.current, theme.current.level_colors[1]
    return {
        CurveSpec(
            "AIC", _KIND, Pen(palette.text, 1.6), MarkerStyle(2.6, palette.text, palette.card), "AIC least"
        ): selection.aic,
        CurveSpec(
            "BIC", _KIND, Pen(color, 1.6, dash=(4, 2)), MarkerStyle(2, palette.card, color, 1.3), "BIC least"
        ): selection.bic,
    }


def _build_aic_and_bic_plot(selection: SubsetCurves, size_count: int) -> ModelSizeCurvesPlot | str:
    if not (curves := _build_aic_and_bic_series(selection)):
        return "Some subset fits the data exactly, so AIC and BIC have no minimum. Go by cross-validation."
    # The first one or two terms lower the criteria so much that they would flatten the minima.
    low = min(selection.aic.min(), selection.bic.min())
    high = max(low + 10, selection.bic[min(2, int(np.argmin(selection.bic))) : size_count].max())
    axis = Axis.from_column(
        Column("AIC and BIC", np.empty(0)), low - 0.06 * (high - low), high + 0.3 * (high - low)
    )
    return ModelSizeCurvesPlot("Terms", axis, curves, size_count)

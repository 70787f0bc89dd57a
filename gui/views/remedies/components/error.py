"""The error and the predictors' explained variance against the number of components."""

from functools import partial
from typing import Any

from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.size_curves import format_ols_not_reached_note
from core.estimators.methods.tuning import get_or_compute_validation_curve
from core.workspace.snapshot import Snapshot
from gui.plotting.fold_selector import FoldSelectorMixin
from gui.plotting.pair_view import TwoPlotView
from gui.plotting.plot import Plot
from gui.plotting.rmse import build_capped_rmse_axis
from gui.rendering.axis import Axis
from gui.rendering.marks import MarkerStyle, Pen
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Ready
from gui.style import theme
from gui.views.remedies.components.curve_requests import request_pcr_and_pls_curves
from gui.views.remedies.subsets.sizes import CurveSpec, ModelSizeCurvesPlot, compute_plotted_size_count


class ComponentErrorView(FoldSelectorMixin, TwoPlotView):
    name = "component-error"
    heading = "How many components?"

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the RMSE plot or a message, and set `second_plot` to the explained variance."""
        if not isinstance(result := request_pcr_and_pls_curves(self.store, snapshot), Ready):
            return result
        reductions = result.value
        palette, folds = (
            theme.current,
            snapshot.analysis.get_fold_scheme(snapshot.state),
        )
        caption: MessageLike = Message(f"{folds.display_name}.", hint="Click a curve to fit by it.")
        errors, explained_variance = {}, {}
        for kind, reduction in reductions.items():
            name, is_pls = kind.upper(), kind == MethodKind.PLS
            color = palette.best if is_pls else palette.text
            marker = (
                MarkerStyle(2.8, color, palette.card) if is_pls else MarkerStyle(2, palette.card, color, 1.2)
            )
            pen = Pen(color, 2.4 if is_pls else 1.3)
            cross_validate = partial(
                get_or_compute_validation_curve, snapshot.least_squares, Method(kind), folds
            )
            search_result = self.store.results.get_or_start_computing(
                f"Cross-validating {name}", snapshot, folds, cross_validate, 20
            )
            if not isinstance(search_result, Ready):
                caption = search_result
            else:
                errors[CurveSpec(name, kind, pen, marker, f"{name} least")] = search_result.value.rmse
            training_pen = Pen(color, 1.2, 0.75, (4, 2.5) if is_pls else (1.2, 2))
            errors[CurveSpec(f"{name} training", kind, training_pen, None)] = reduction.training_rmse
            explained_variance[CurveSpec(name, kind, pen, marker)] = reduction.explained_percent
        caption = (
            format_ols_not_reached_note(snapshot.least_squares, reductions[MethodKind.PCR].training_rmse)
            or caption
        )
        size_count = compute_plotted_size_count(snapshot, errors)
        self.second_plot = ModelSizeCurvesPlot(
            "Components",
            Axis("Share of the predictors’ variance", 0, 100, "%"),
            explained_variance,
            size_count,
        )
        return ModelSizeCurvesPlot(
            "Components", build_capped_rmse_axis(snapshot, errors.values()), errors, size_count, caption
        )

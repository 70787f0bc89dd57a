"""The plot of residuals against fitted values, row order or any column."""

from collections.abc import Iterable

from core.data.table import Column, ColumnKind, DerivedName
from core.data.time_order import find_series_time_column_name
from core.statistics.diagnostics.diagnosis import ResidualPlots
from core.statistics.inference.estimate import build_best_fit_cache_key
from core.util.arrays import Matrix
from core.workspace.options import COLUMN_PREFIX, RESIDUAL_PLOT_AXIS
from core.workspace.snapshot import Snapshot
from gui.rendering.marks import Mark
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.diagnose.scatter import ScatterPlot, ScatterView, build_zero_line, symmetrize_y_bounds
from gui.widgets.inputs import ComboBox

FITTED, ORDER = "fitted", "order"


class ResidualsPlot(ScatterPlot):
    hint = "Look for a level band. A curve or a funnel is a violation."
    undefined_reason = "with no value"

    def compute_axis_bounds(self) -> Matrix:
        return symmetrize_y_bounds(self.scatter.bounds)

    def build_reference_marks(self, viewport: Viewport2D) -> Iterable[Mark]:
        return [build_zero_line(viewport)]


class ResidualsView(ScatterView):
    name = "residual-plot"
    heading = "Residuals"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._axis_keys: list[str] = []
        self.axis_combo = ComboBox(
            "What to plot the residuals against",
            lambda i: store.set_display_option(RESIDUAL_PLOT_AXIS, self._axis_keys[i]),
        )
        self.axis_combo.setFixedWidth(132)
        self.add_header_control(self.axis_combo, "Against")
        self.auxiliary_widgets.append(self.axis_combo)

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot | MessageLike:
        if (axis_key := _get_selected_x_axis_key(snapshot)) == FITTED:
            return ResidualsPlot(diagnostics, diagnostics.residuals_vs_fitted)
        column = _get_x_axis_candidate_columns(snapshot).get(axis_key)
        result = self.store.results.get_or_start_computing(
            "Residual trend",
            snapshot,
            (build_best_fit_cache_key(snapshot), axis_key),
            lambda _: diagnostics.build_residuals_vs_column_scatter(column),
        )
        if not isinstance(result, Ready):
            return result
        scatter = result.value
        if not len(scatter.bounds):
            return f"“{scatter.x.name}” has no value in any row of the fit."
        return ResidualsPlot(diagnostics, scatter)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the items and the selection of the x-axis combo box."""
        columns = _get_x_axis_candidate_columns(snapshot)
        self._axis_keys = [FITTED, ORDER, *columns]
        names = ["Fitted values", "Row order", *(column.name for column in columns.values())]
        self.axis_combo.set_items_and_current_index(
            names, self._axis_keys.index(_get_selected_x_axis_key(snapshot))
        )


def _get_x_axis_candidate_columns(snapshot: Snapshot) -> dict[str, Column]:
    """Return the columns by axis key, omitting label columns, which only repeat the row order."""
    table = snapshot.table
    derived = (
        table.get_column(name)
        for name in snapshot.state.model.predictor_names
        if isinstance(name, DerivedName)
    )
    return {
        COLUMN_PREFIX + column.name: column
        for column in (*table.columns, *derived)
        if column.kind is not ColumnKind.LABEL
    }


def _get_selected_x_axis_key(snapshot: Snapshot) -> str:
    """Return `FITTED`, `ORDER` or a column's key. A time series defaults to its time column."""
    axis_key = snapshot.state.display.get_option(RESIDUAL_PLOT_AXIS)
    if not axis_key and (time_name := find_series_time_column_name(snapshot.table)):
        return COLUMN_PREFIX + time_name
    return axis_key if axis_key == ORDER or axis_key in _get_x_axis_candidate_columns(snapshot) else FITTED

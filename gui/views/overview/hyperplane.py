"""The data and the model: a line along one predictor, or a plane over two."""

from typing import Any

from PySide6.QtWidgets import QLayout, QWidget

from core.statistics.prediction.intervals import Predictor
from core.workspace.options import PLOT_IN_ROW_ORDER, POINTS_ONLY, SHOW_BANDS
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import ResidualStyle
from gui.plotting.bands import BandedLinePlot, build_band_legend_entries
from gui.plotting.color_selector import ColorSelector
from gui.plotting.legend import Legend
from gui.plotting.line_plot import LinePlot
from gui.plotting.plane_plot import PlanePlot
from gui.plotting.plot import Plot
from gui.plotting.predictor_selector import PredictorSelector
from gui.plotting.shared_requests import request_coefficient_covariance
from gui.plotting.simulation_overlay import (
    SimulationOverlay,
    create_simulation_switch,
    sync_simulation_switch,
)
from gui.plotting.view import View
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.overview.series import SeriesPlot
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason

_LINE_PLOT, _PLANE_PLOT, _SERIES_PLOT = LinePlot(), PlanePlot(), SeriesPlot()
_RESIDUAL_STYLES = list(ResidualStyle)


class HyperplaneView(View):
    name = "plane"
    heading = "Data and lines"
    depends_on_guess = supports_any_noise = supports_any_method = True
    is_3d = is_editable = True

    def __init__(self, store: Store, use_gl: bool) -> None:
        super().__init__(store, use_gl)
        self.simulation_overlay = SimulationOverlay(store, self.canvas)
        self.predictor_selector = PredictorSelector(
            store,
            2,
            lambda names: store.update_display(
                plane_predictors=tuple(names),
                plane_is_line=len(names) < 2,
                editing=store.state.display.editing and len(names) < 2,
            ),
        )
        self.predictor_selector.hide()
        self.add_header_control(self.predictor_selector, "Along")
        tooltip = (
            "Edit the data: drag a point, click or paint to add points, right-click to delete. "
            "Or go to the plot with F6, and use the arrow keys  (E)"
        )
        self.edit_button = Button(icon="pencil", tooltip=tooltip, button_style=ButtonStyle.QUIET)
        self.edit_button.setAccessibleName("Edit the data")
        self.edit_button.setCheckable(True)
        self.edit_button.connect_click(lambda: store.update_display(editing=self.edit_button.isChecked()))
        self.buttons.insertWidget(0, self.edit_button)
        # A separate legend row, since a narrow card's main legend is already full.
        self.band_legend = Legend()
        self.band_legend.hide()
        self.body.addWidget(self.band_legend)
        self._banded_plot: BandedLinePlot | None = None

    def build_plot(self, snapshot: Snapshot) -> Plot[Any]:
        """Return the line, plane or row-order plot, and update the legend of the interval bands."""
        display, is_line = snapshot.state.display, len(snapshot.scatter_plot_model_slice.axis_predictors) == 1
        has_bands = (
            _can_show_interval_bands(snapshot)
            and not _should_plot_in_row_order(snapshot)
            and display.get_option(SHOW_BANDS)
        )
        self._banded_plot = self._request_interval_band_plot(snapshot) if has_bands else None
        self.band_legend.set_entries(
            self._banded_plot.build_band_legend(snapshot)
            if self._banded_plot
            else build_band_legend_entries() * has_bands
        )
        if _should_plot_in_row_order(snapshot):
            return _SERIES_PLOT
        return self._banded_plot or (_LINE_PLOT if is_line else _PLANE_PLOT)

    def _request_interval_band_plot(self, snapshot: Snapshot) -> BandedLinePlot | None:
        """Return the line plot with interval bands, or None until the covariance is ready."""
        if not isinstance(result := request_coefficient_covariance(self.store, snapshot), Ready):
            return None
        covariance = result.value
        cached, inputs = self._banded_plot, (Predictor(covariance), snapshot.scatter_plot_model_slice)
        plot = (
            cached if cached and (cached.predictor, cached.model_slice) == inputs else BandedLinePlot(*inputs)
        )
        plot.axis_range_bands = (
            cached.axis_range_bands if cached and snapshot.gesture_start else plot.data_range_bands
        )
        return plot

    def skip_animation_to_end(self) -> None:
        self.simulation_overlay.skip_to_end()

    def redraw_if_stale(self) -> None:
        """Also update the edit button, and hide the predictor selector while there is no fit."""
        self.edit_button.setChecked(self.store.snapshot.state.display.editing)
        if isinstance(self.store.snapshot, UnfittedSnapshot):
            self.predictor_selector.hide()
        super().redraw_if_stale()

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the predictor selector, or hide it while plotting in row order."""
        if _should_plot_in_row_order(snapshot):
            self.predictor_selector.hide()
        else:
            self.predictor_selector.sync_controls_with_slice(
                snapshot, snapshot.scatter_plot_model_slice, self.is_presentation_mode
            )

    def create_option_controls(self) -> list[QWidget | QLayout]:
        self.residual_style_combo = ComboBox(
            "How residuals are drawn", lambda i: self.store.update_display(residuals=_RESIDUAL_STYLES[i])
        )
        self.density_curves_switch = Switch(
            "Noise densities",
            "The noise, drawn along the line",
            lambda is_on: self.store.update_display(density_curves=is_on),
        )
        self.bands_switch = Switch(
            "95% bands",
            "Confidence for the mean, and prediction for a new observation, around the best fit",
            lambda is_on: self.store.set_display_option(SHOW_BANDS, is_on),
        )
        self.points_only_switch = Switch(
            "Points only",
            "Leave out every line",
            lambda is_on: self.store.set_display_option(POINTS_ONLY, is_on),
        )
        self.row_order_switch = Switch(
            "In row order",
            "Plot against the rows, as for a time series",
            lambda is_on: self.store.set_display_option(PLOT_IN_ROW_ORDER, is_on),
        )
        self.simulation_switch = create_simulation_switch(self.store)
        self.color_selector = ColorSelector(self.store)
        return [
            self.color_selector,
            make_hbox(TextLabel("Residuals"), self.residual_style_combo),
            self.density_curves_switch,
            self.bands_switch,
            self.points_only_switch,
            self.row_order_switch,
            self.simulation_switch,
        ]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        display, is_line = snapshot.state.display, len(snapshot.scatter_plot_model_slice.axis_predictors) == 1
        sync_simulation_switch(self.simulation_switch, snapshot, self.canvas.plot)
        self.color_selector.sync_items_with_snapshot(snapshot)
        squares_label = "Squares" if is_line else "Squares (on a line)"
        self.residual_style_combo.set_items_and_current_index(
            ["Segments", squares_label, "Hidden"], _RESIDUAL_STYLES.index(display.residuals)
        )
        self.density_curves_switch.setChecked(display.density_curves)
        model_slice = snapshot.scatter_plot_model_slice
        self.density_curves_switch.setVisible(
            is_line and (model_slice.has_category_axis or not model_slice.group_by)
        )
        self.points_only_switch.setChecked(display.get_option(POINTS_ONLY))
        self.points_only_switch.setVisible(is_line)
        self.row_order_switch.setChecked(_should_plot_in_row_order(snapshot))
        for control in (self.residual_style_combo, self.density_curves_switch, self.bands_switch):
            set_enabled_with_reason(
                control, not _should_plot_in_row_order(snapshot), "It does not apply in row order."
            )
        self.bands_switch.setChecked(display.get_option(SHOW_BANDS))
        self.bands_switch.setVisible(_can_show_interval_bands(snapshot))


def _should_plot_in_row_order(snapshot: Snapshot) -> bool:
    display = snapshot.state.display
    return display.get_option(PLOT_IN_ROW_ORDER) and not display.editing


def _can_show_interval_bands(snapshot: Snapshot) -> bool:
    is_line = len(snapshot.scatter_plot_model_slice.axis_predictors) == 1
    return is_line and snapshot.state.display.best_fit and snapshot.analysis.result.supports_inference

"""The view of the 3D density, and its controls."""

from fractions import Fraction
from typing import Any

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QLayout, QWidget

from core.workspace.initial_state import with_textbook_density_style
from core.workspace.options import SHOW_SHORTEST_STEM
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue
from gui.plotting.color_selector import ColorSelector
from gui.plotting.density_plot import DensitySurfacePlot
from gui.plotting.plot import Plot
from gui.plotting.predictor_selector import PredictorSelector
from gui.plotting.simulation_overlay import (
    SimulationOverlay,
    create_simulation_switch,
    sync_simulation_switch,
)
from gui.plotting.view import View
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Edit, Store
from gui.views.overview.lift import LiftAnimation, LiftPlot
from gui.widgets.box_layouts import make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.labels import make_caption_label
from gui.widgets.slider import Slider, SliderMarks
from gui.widgets.tooltips import set_tooltip

_PLOT = DensitySurfacePlot()
_LIFT_TOOLTIPS = {
    "Lift": "Lift the flat scatter plot into the 3D density",
    "Flatten": "Lay the density flat as a scatter plot",
    "Pause": "Pause the lift",
}
# A narrower card cannot fit the slider beside its title. Dragging the plot still scrubs.
_MIN_WIDTH_FOR_SLIDER = 560


class DensityView(View):
    name = "density"
    heading = "Conditional density"
    depends_on_guess = supports_any_noise = supports_any_method = True
    is_3d = True

    def __init__(self, store: Store, use_gl: bool) -> None:
        super().__init__(store, use_gl)
        self.simulation_overlay = SimulationOverlay(store, self.canvas)
        self.predictor_selector = PredictorSelector(
            store, 1, lambda names: store.update_display(density_predictor=names[0])
        )
        self.add_header_control(self.predictor_selector, "Along")
        self.textbook_button = Button(
            icon="examples", tooltip="Draw the surface as textbooks do", button_style=ButtonStyle.QUIET
        )
        self.textbook_button.setCheckable(True)
        self.lift_animation = LiftAnimation(store, self)
        self.lift_animation.valueChanged.connect(self.redraw_if_stale)
        self.lift_button = Button(icon="play", tooltip=_LIFT_TOOLTIPS["Lift"], button_style=ButtonStyle.QUIET)
        self.lift_button.setCheckable(True)
        # In the header, so that the plot keeps its size when the slider appears.
        self.lift_slider = Slider("How far the scatter plot is lifted")
        self.lift_slider.dragged.connect(self.lift_animation.stop_and_seek_to_fraction)
        self.lift_slider.stepped.connect(
            lambda delta: self.lift_animation.stop_and_seek_to_fraction(
                self.lift_animation.progress_fraction + delta
            )
        )
        self.buttons.insertWidget(0, self.textbook_button.connect_click(self._toggle_textbook_style))
        self.buttons.insertWidget(0, self.lift_button.connect_click(self.toggle_2d_to_3d_animation))
        self.buttons.insertWidget(0, self.lift_slider)
        self.lift_slider.hide()
        self.slice_switch = Switch(
            "Slice",
            "Slice the surface at one x, to see one density",
            lambda is_on: store.update_display(slice_fraction=0.5 if is_on else None),
        )
        # It has no parent until the options are opened, and would otherwise leak the store.
        self.destroyed.connect(self.slice_switch.deleteLater)
        self.slice_slider = Slider("Where the slice is")
        self.slice_slider.dragged.connect(
            lambda position: store.apply_gesture_edit(_create_slice_position_edit(position), "Move the slice")
        )
        self.slice_slider.stepped.connect(
            lambda delta: store.apply_debounced_edit(
                _create_slice_position_edit((store.state.display.slice_fraction or 0) + delta),
                "Move the slice",
            )
        )
        self.slice_slider.released.connect(store.end_gesture)
        self._slice_row = wrap_layout_in_widget(
            make_hbox(make_caption_label("Slice"), self.slice_slider, spacing=10)
        )
        self.footer.addWidget(self._slice_row)
        self.auxiliary_widgets.append(self._slice_row)
        self.predictor_selector.hide()
        self._slice_row.hide()

    def toggle_2d_to_3d_animation(self) -> None:
        """Play the animation from flat to 3D, or back to flat once in 3D. Midway, pause or resume it."""
        if self.isVisible():
            self.lift_animation.toggle_playback()
            self.redraw_if_stale()

    def play_presentation_cue(self, cue: Cue) -> None:
        """Play the lift for a presentation, always ending in 3D. If already in 3D, restart from flat."""
        if cue is Cue.LIFT:
            self.lift_animation.stop_and_seek_to_fraction(self.lift_animation.progress_fraction % 1)
            self.toggle_2d_to_3d_animation()

    def skip_animation_to_end(self) -> None:
        self.lift_animation.skip_to_end()
        self.simulation_overlay.skip_to_end()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Pause the lift animation and store its progress."""
        super().hideEvent(event)
        self.lift_animation.stop_and_store_progress()

    def build_plot(self, snapshot: Snapshot) -> Plot[Any]:
        """Return the 3D density plot, or the lift animation's frame until that is complete."""
        return _PLOT if self.lift_animation.progress_fraction == 1 else LiftPlot(self.lift_animation)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        display = snapshot.state.display
        self.predictor_selector.sync_controls_with_slice(
            snapshot, snapshot.grouped_density_model_slice, self.is_presentation_mode
        )
        self.slice_switch.setChecked(display.slice_fraction is not None)
        action = (
            "Pause"
            if self.lift_animation.is_playing
            else "Lift"
            if self.lift_animation.will_play_forward
            else "Flatten"
        )
        self.lift_button.set_label_and_icon(
            action * self.has_wide_layout,
            "" if self.lift_animation.is_playing and self.has_wide_layout else "play",
        )
        self.lift_button.setAccessibleName(action)
        set_tooltip(self.lift_button, f"{_LIFT_TOOLTIPS[action]}  (L)")
        self.lift_button.setChecked(self.lift_animation.is_playing)
        has_slider = self.lift_animation.has_stored_progress and self.width() >= _MIN_WIDTH_FOR_SLIDER
        if not self.is_presentation_mode:
            # Fixed to the longest label, so that the button stays under the pointer.
            self.lift_button.setFixedWidth(86 if self.has_wide_layout else 26)
        self.lift_slider.setVisible(has_slider)
        if has_slider:
            self.lift_slider.setFixedWidth(110 if self.width() > _MIN_WIDTH_FOR_SLIDER + 70 else 60)
            self.lift_slider.set_handle_and_marker_positions(
                SliderMarks(self.lift_animation.progress_fraction)
            )
        self.textbook_button.setChecked(display.textbook_style)
        self.textbook_button.set_label_and_icon("Textbook" * self.has_wide_layout)
        self._slice_row.setVisible(display.slice_fraction is not None)
        self.slice_slider.set_handle_and_marker_positions(SliderMarks(display.slice_fraction or 0))

    def create_option_controls(self) -> list[QWidget | QLayout]:
        self.stems_switch = Switch(
            "Stems",
            "A line from each point up to the surface",
            lambda is_on: self.store.update_display(stems=is_on),
        )
        self.shortest_stem_switch = Switch(
            "Shortest stem",
            "Point out the least likely observation. The likelihood is a product, so one short stem can make "
            "it small",
            lambda is_on: self.store.set_display_option(SHOW_SHORTEST_STEM, is_on),
        )
        self.simulation_switch = create_simulation_switch(self.store)
        self.color_selector = ColorSelector(self.store)
        return [
            self.color_selector,
            self.slice_switch,
            self.stems_switch,
            self.shortest_stem_switch,
            self.simulation_switch,
        ]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        sync_simulation_switch(self.simulation_switch, snapshot, self.canvas.plot)
        self.color_selector.sync_items_with_snapshot(snapshot)
        self.stems_switch.setChecked(snapshot.state.display.stems)
        self.shortest_stem_switch.setChecked(snapshot.state.display.get_option(SHOW_SHORTEST_STEM))

    def _toggle_textbook_style(self) -> None:
        if self.store.state.display.textbook_style:
            self.store.update_display(textbook_style=False)
        else:
            self.lift_animation.stop_and_clear_progress()
            self.store.apply_edit(
                lambda state: with_textbook_density_style(self.canvas.make_camera_edit(None)(state)),
                "Textbook figure",
            )


def _create_slice_position_edit(position: float | Fraction) -> Edit:
    return lambda state: state.with_display(slice_fraction=min(max(float(position), 0.0), 1.0))

"""The view of L, log L, the NLL or the RSS over two parameters, as a contour plot or a 3D surface."""

from functools import partial
from typing import Any

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QLayout, QWidget

from core.plot_data.landscape.parameterization import CoefficientScale
from core.workspace.likelihood_height import HeightKind
from core.workspace.options import (
    LANDSCAPE_IS_3D,
    LANDSCAPE_REFITS,
    LANDSCAPE_SCALE,
    LANDSCAPE_SHOWS_RSS,
    LANDSCAPE_X_PARAMETER,
    LANDSCAPE_Y_PARAMETER,
)
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.views.likelihood.landscape.contours import ContourPlot
from gui.views.likelihood.landscape.frame_builder import LandscapeFrameBuilder
from gui.views.likelihood.landscape.height_scale import (
    HEIGHT_NAMES,
    HEIGHT_SYMBOLS,
    HeightAnimation,
    HeightButton,
    explain_unavailable_likelihood,
)
from gui.views.likelihood.landscape.landscape_options import (
    LandscapeOptions,
    explain_unavailable_refit,
    explain_unavailable_rss,
)
from gui.views.likelihood.landscape.surface_plot import LossSurfacePlot
from gui.widgets.box_layouts import STRETCH, make_hbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason

_SCALES = ["Automatic", *map(str, CoefficientScale)]
# The canvas width and height used by the axes and their labels.
_MARGINS = (60, 68)


class LandscapeView(View):
    name = "landscape"
    heading = "NLL landscape"
    depends_on_guess = supports_any_noise = is_3d = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._scene_builder = LandscapeFrameBuilder(store)
        self._height_animation, self.height_button = HeightAnimation(self), HeightButton(store)
        self.add_header_control(self.height_button, "Height")
        self.clear_button = Button(
            "Clear trail", tooltip="Forget the earlier guesses", button_style=ButtonStyle.QUIET
        )
        self.surface_button = Button(
            "3D", tooltip="Show the landscape as a surface, or from above", button_style=ButtonStyle.QUIET
        )
        self.surface_button.setCheckable(True)
        self.surface_button.connect_click(
            lambda: store.set_display_option(LANDSCAPE_IS_3D, self.surface_button.isChecked())
        )
        self.buttons.insertWidget(0, self.clear_button.connect_click(self._scene_builder.trail.clear))
        self.buttons.insertWidget(1, self.surface_button)
        # It is visible only in 3D, so it comes first, where toggling it moves no other button.
        self.buttons.removeWidget(self.camera_button)
        self.buttons.insertWidget(0, self.camera_button)

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Replace the frame builder, to release its caches."""
        super().hideEvent(event)
        self._scene_builder = LandscapeFrameBuilder(self.store)
        self._height_animation.reset_height_kind()

    def skip_animation_to_end(self) -> None:
        self._height_animation.skip_to_end()

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        if not snapshot.state.display.best_fit:
            return parameter_plots.BEST_FIT_HIDDEN_MESSAGE
        options = LandscapeOptions.from_snapshot(snapshot)
        if not options.is_rss and (reason := explain_unavailable_likelihood(snapshot)):
            self._height_animation.reset_height_kind()
            return reason
        transition = self._height_animation.follow_height_kind(options.height_kind)
        # Use the card's size, which is final before the canvas's is.
        plot_width, plot_height = self.width() - 30 - _MARGINS[0], self.height() - 88 - _MARGINS[1]
        result = self._scene_builder.request_landscape_frame(
            snapshot,
            options,
            max(plot_width, 50) / max(plot_height, 50),
            None if options.is_rss else transition,
        )
        if not isinstance(result, Ready):
            return result
        scene = result.value
        return (
            LossSurfacePlot(scene)
            if snapshot.state.display.get_option(LANDSCAPE_IS_3D)
            else ContourPlot(scene)
        )

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        """Also set the title to name the plotted quantity, RSS or NLL."""
        message = super().update_content_from_snapshot(snapshot)
        options = LandscapeOptions.from_snapshot(snapshot)
        if options.height_kind is not HeightKind.NLL:
            title = f"{HEIGHT_NAMES[options.height_kind]} landscape"
        else:
            title = "Negative log-likelihood (NLL)" if self.has_wide_layout else self.heading
        self.title.setText("RSS landscape" if options.is_rss else title)
        self.height_button.set_label_and_icon(
            "RSS" if options.is_rss else HEIGHT_SYMBOLS[options.height_kind]
        )
        return message

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the 3D and Clear trail buttons."""
        trail = self._scene_builder.trail
        self.surface_button.setChecked(snapshot.state.display.get_option(LANDSCAPE_IS_3D))
        set_enabled_with_reason(
            self.clear_button,
            len(trail.history) > 1 or bool(trail.trajectory or trail.jump_start),
            "There is no trail yet.",
        )

    def create_option_controls(self) -> list[QWidget | QLayout]:
        store = self.store
        self.x_combo = ComboBox("The parameter that runs across", partial(self._set_axis_parameter, 0))
        self.y_combo = ComboBox("The parameter that runs up", partial(self._set_axis_parameter, 1))
        self.scale_combo = ComboBox(
            "The units of the axes", lambda i: store.set_display_option(LANDSCAPE_SCALE, _SCALES[i])
        )
        self.refit_switch = Switch(
            "Refit the others",
            "Profile out the unlocked parameters that are on neither axis, instead of holding them",
            partial(store.set_display_option, LANDSCAPE_REFITS),
        )
        self.rss_switch = Switch(
            "Show RSS",
            "The sum of squares in place of the NLL",
            partial(store.set_display_option, LANDSCAPE_SHOWS_RSS),
        )
        self._disabled_reason_label = TextLabel("", CAPTION, muted=True, wrap=True)
        combos = {"Across": self.x_combo, "Up": self.y_combo, "Units": self.scale_combo}
        for combo in combos.values():
            combo.setFixedWidth(170)
        rows = [make_hbox(TextLabel(label), STRETCH, combo) for label, combo in combos.items()]
        return [*rows, self.refit_switch, self.rss_switch, self._disabled_reason_label]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        options = LandscapeOptions.from_snapshot(snapshot)
        labels = parameter_plots.get_axis_parameter_labels(snapshot)
        for combo, name in zip((self.x_combo, self.y_combo), options.names, strict=True):
            combo.set_items_and_current_index(list(labels.values()), list(labels).index(name))
        self.scale_combo.set_items_and_current_index(
            _SCALES, _SCALES.index(options.scale) if options.scale else 0
        )
        reasons = explain_unavailable_refit(snapshot, options.names), explain_unavailable_rss(snapshot)
        switches = (self.refit_switch, options.refits), (self.rss_switch, options.is_rss)
        for (switch, is_on), reason in zip(switches, reasons, strict=True):
            switch.setChecked(is_on)
            set_enabled_with_reason(switch, not reason, reason)
        self._disabled_reason_label.setText(" ".join(dict.fromkeys(filter(None, reasons))))
        self._disabled_reason_label.setVisible(any(reasons))

    def _set_axis_parameter(self, axis: int, index: int) -> None:
        """Assign the parameter at `index` to `axis`. Selecting the other axis's parameter swaps the two."""
        if isinstance(snapshot := self.store.snapshot, Snapshot):
            names, selected_name = (
                list(LandscapeOptions.from_snapshot(snapshot).names),
                parameter_plots.list_axis_parameter_names(snapshot)[index],
            )
            if selected_name == names[1 - axis]:
                names.reverse()
            names[axis] = selected_name
            self.store.set_display_options({LANDSCAPE_X_PARAMETER: names[0], LANDSCAPE_Y_PARAMETER: names[1]})

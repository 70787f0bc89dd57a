"""The side bar's page for the experiments of the Measurements page."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QWidget

from core.statistics.measurement import line
from core.statistics.measurement.line import POSITION_PRESETS, LineExperiment
from core.util.text import format_without_trailing_zeros
from core.workspace import options
from core.workspace.options import MAX_POSITION_COUNT, Option
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.panels.overflow import OverflowArea
from gui.store.layouts import is_picture_experiment_shown
from gui.store.store import Store
from gui.style.theme import CAPTION, FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason

_MANY_REPETITIONS = 100
_PRESET_TOOLTIPS = {
    "Evenly spaced": "Spread the measurements over the whole range",
    "Both ends": "Put half at each end, which gives the slope its least variance",
    "To one side": "Put them all to the right of t = 0, so that the two estimates are correlated",
    "All in one place": "Put them at one position, so that B has rank 1",
}


def _build_option_slider_spec(
    label: str, tooltip: str, option: Option[Any], is_logarithmic: bool = False
) -> SliderSpec:
    assert option.bounds
    return SliderSpec(
        label,
        tooltip,
        *option.bounds,
        lambda state: state.display.get_option(option),
        lambda state, value: state.with_option(option, value),
        is_integer=isinstance(option.default, int),
        is_logarithmic=is_logarithmic,
    )


def _with_picture_penalty(state: State, penalty: float) -> State:
    return state.with_option(options.PICTURE_PENALTY, penalty).with_option(options.PICTURE_USES_RIDGE, True)


_SIGMA_LABEL, _SIGMA_TOOLTIP = "Noise σ", "The standard deviation of each Zᵢ"
_COUNT_LABEL, _COUNT_TOOLTIP = "Measurements", "n, the number of rows of B"
# By the name that a scene stores, after its @.
LINE_SLIDER_SPECS = {
    "line-measurements": SliderSpec(
        _COUNT_LABEL,
        _COUNT_TOOLTIP,
        0,
        MAX_POSITION_COUNT,
        lambda state: len(LineExperiment.from_state(state).positions),
        lambda state, count: line.with_position_count(state, int(count)),
        is_integer=True,
    ),
    "line-sigma": _build_option_slider_spec(_SIGMA_LABEL, _SIGMA_TOOLTIP, options.LINE_SIGMA),
}
PICTURE_SLIDER_SPECS = {
    "picture-measurements": _build_option_slider_spec(
        _COUNT_LABEL, _COUNT_TOOLTIP, options.PICTURE_MEASUREMENT_COUNT
    ),
    "picture-sigma": _build_option_slider_spec(_SIGMA_LABEL, _SIGMA_TOOLTIP, options.PICTURE_SIGMA),
    "picture-penalty": SliderSpec(
        "Penalty λ",
        "The weight of the signal’s squared norm. Moving it turns the ridge penalty on",
        *options.PICTURE_PENALTY_BOUNDS,
        lambda state: state.display.get_option(options.PICTURE_PENALTY),
        _with_picture_penalty,
        is_logarithmic=True,
    ),
}
EXPERIMENT_SLIDER_SPECS = LINE_SLIDER_SPECS | PICTURE_SLIDER_SPECS


def get_experiment_slider_specs(state: State) -> dict[str, SliderSpec]:
    """Return the sliders of the experiment that `state` shows. The first sets the number of measurements."""
    return PICTURE_SLIDER_SPECS if is_picture_experiment_shown(state) else LINE_SLIDER_SPECS


class MeasurementPanel(QWidget):
    def __init__(self, store: Store, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._store = store
        self.sliders = {
            name: LabeledSlider(store, spec, partial(format_without_trailing_zeros, digits=3))
            for name, spec in EXPERIMENT_SLIDER_SPECS.items()
        }
        self.line_button = self._create_experiment_button("A line", "Two unknowns", is_picture=False)
        self.picture_button = self._create_experiment_button("A picture", "256 unknowns", is_picture=True)
        self.preset_buttons = {name: self._create_preset_button(name) for name in POSITION_PRESETS}
        self.measure_button = Button("Measure", "play", button_style=ButtonStyle.FILLED)
        self.measure_button.bind_action(actions["measure"])
        self.measure_button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.repeat_button = Button(
            f"{_MANY_REPETITIONS} times", "shuffle", "Repeat the whole experiment", ButtonStyle.QUIET
        ).connect_click(
            lambda: store.apply_display_edit(partial(line.with_more_repetitions, count=_MANY_REPETITIONS))
        )
        self.clear_button = Button(
            "Clear", "undo", "Discard every Y, and keep the positions", ButtonStyle.QUIET
        ).connect_click(lambda: store.set_display_option(options.LINE_REPETITION_COUNT, 0))
        self.ridge_switch = Switch(
            "Ridge penalty",
            "Minimise ‖Y − Bx‖² + λ‖x‖²",
            partial(store.set_display_option, options.PICTURE_USES_RIDGE),
        )
        self.truth_switch = Switch(
            "Show the signal",
            "The true picture",
            partial(store.set_display_option, options.SHOW_TRUE_PICTURE),
        )
        presets = list(self.preset_buttons.values())
        self._line_controls = wrap_layout_in_widget(
            make_vbox(
                *(self.sliders[name] for name in LINE_SLIDER_SPECS),
                make_caption_label("Positions"),
                *(make_hbox(*presets[i : i + 2], STRETCH, spacing=6) for i in (0, 2)),
                STRETCH,
                make_hbox(self.repeat_button, self.clear_button, STRETCH),
                spacing=8,
            )
        )
        count, sigma, penalty = (self.sliders[name] for name in PICTURE_SLIDER_SPECS)
        self._picture_controls = wrap_layout_in_widget(
            make_vbox(count, sigma, self.ridge_switch, penalty, self.truth_switch, STRETCH, spacing=8)
        )
        contents = make_vbox(
            TextLabel("Choose the measurements", FontSpec(17, 600)),
            TextLabel("This page does not use your data.", CAPTION, muted=True, wrap=True),
            10,
            make_hbox(self.line_button, self.picture_button, spacing=4),
            14,
            self._line_controls,
            self._picture_controls,
            spacing=2,
        )
        for controls in (self._line_controls, self._picture_controls):
            contents.setStretchFactor(controls, 1)
        layout = make_vbox(OverflowArea(contents), 6, self.measure_button, spacing=2)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def sync_controls_with_state(self) -> None:
        state = self._store.state
        is_picture, experiment = is_picture_experiment_shown(state), LineExperiment.from_state(state)
        self.line_button.setChecked(not is_picture)
        self.picture_button.setChecked(is_picture)
        self._line_controls.setVisible(not is_picture)
        self.measure_button.setVisible(not is_picture)
        self._picture_controls.setVisible(is_picture)
        for slider in self.sliders.values():
            slider.sync_value_with_state()
        preset_name = line.find_matching_preset_name(experiment.positions) if experiment.positions else None
        for name, button in self.preset_buttons.items():
            button.is_outlined = name == preset_name
            button.update()
        obstacle = line.explain_why_cannot_measure(state)
        set_enabled_with_reason(self.repeat_button, not obstacle, obstacle)
        set_enabled_with_reason(self.clear_button, experiment.repetition_count > 0, "There is no Y yet.")
        self.ridge_switch.setChecked(state.display.get_option(options.PICTURE_USES_RIDGE))
        self.truth_switch.setChecked(state.display.get_option(options.SHOW_TRUE_PICTURE))

    def _create_experiment_button(self, label: str, tooltip: str, is_picture: bool) -> Button:
        def show_experiment() -> None:
            self._store.apply_display_edit(
                lambda state: state.with_option(options.SHOW_PICTURE_EXPERIMENT, is_picture).with_display(
                    layout="Measurements", maximized_view=""
                )
            )

        button = Button(label, tooltip=tooltip, button_style=ButtonStyle.TAB).connect_click(show_experiment)
        button.setCheckable(True)
        button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        return button

    def _create_preset_button(self, name: str) -> Button:
        return Button(name, tooltip=_PRESET_TOOLTIPS[name], button_style=ButtonStyle.CHIP).connect_click(
            lambda: self._store.apply_display_edit(partial(line.with_preset_positions, name=name))
        )

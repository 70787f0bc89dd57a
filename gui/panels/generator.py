"""Controls for the data generator's parameters."""

from dataclasses import replace
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from core.data.generator import MAX_PREDICTORS, MAX_ROWS, MIN_ROWS, GeneratorParameters
from core.util.text import format_subscript
from core.workspace import changes
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.store import Store
from gui.style.theme import FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_scroll_area, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason

_MAX_SLOPE_SLIDERS = 30
_MAX_MAGNITUDE = 1e9


def _get_generator_parameters_or_default(state: State) -> GeneratorParameters:
    return state.generator_parameters or GeneratorParameters()


def _build_generator_field_slider_spec(
    name: str, label: str, tooltip: str, low: float, high: float, **options: Any
) -> SliderSpec:
    """Return the slider spec for the field `name` of the generator's parameters."""

    def with_generator_field(state: State, value: Any) -> State:
        return changes.with_generator_parameters(
            state, replace(_get_generator_parameters_or_default(state), **{name: value})
        )

    return SliderSpec(
        label,
        tooltip,
        low,
        high,
        lambda state: getattr(_get_generator_parameters_or_default(state), name),
        with_generator_field,
        **options,
    )


def _build_true_slope_slider_spec(j: int) -> SliderSpec:
    def with_true_slope(state: State, value: float) -> State:
        slopes = _get_generator_parameters_or_default(state).slopes
        return changes.with_generator_parameters(
            state,
            replace(
                _get_generator_parameters_or_default(state), slopes=(*slopes[:j], value, *slopes[j + 1 :])
            ),
        )

    label = f"True β{format_subscript(j + 1)}"
    return SliderSpec(
        label,
        "The true slope",
        -2,
        2,
        lambda state: _get_generator_parameters_or_default(state).slopes[j],
        with_true_slope,
        input_bounds=(-_MAX_MAGNITUDE, _MAX_MAGNITUDE),
    )


_ROW_COUNT_SPEC = _build_generator_field_slider_spec(
    "row_count",
    "Rows",
    "More rows join those already there",
    MIN_ROWS,
    MAX_ROWS,
    is_integer=True,
    is_logarithmic=True,
)
_PREDICTOR_COUNT_SPEC = SliderSpec(
    "Predictors",
    "Each is uniform from 0 to 20",
    1,
    12,
    lambda state: len(_get_generator_parameters_or_default(state).slopes),
    lambda state, count: changes.with_generator_parameters(
        state, _get_generator_parameters_or_default(state).with_predictor_count(int(count))
    ),
    is_integer=True,
    input_bounds=(1, MAX_PREDICTORS),
)
_INTERCEPT_SPEC = _build_generator_field_slider_spec(
    "intercept", "True β₀", "The true intercept", -20, 20, input_bounds=(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
)
_SIGMA_SPEC = _build_generator_field_slider_spec(
    "sigma",
    "True σ",
    "The noise's standard deviation",
    0.05,
    20,
    is_logarithmic=True,
    input_bounds=(1e-9, _MAX_MAGNITUDE),
)
_SEED_SPEC = _build_generator_field_slider_spec(
    "seed", "Seed", "The same seed gives the same data", 0, 100, is_integer=True, input_bounds=(0, 2**32)
)
_VIOLATION_SPECS = {
    name: _build_generator_field_slider_spec(name, label, tooltip, low, high)
    for name, label, tooltip, low, high in (
        ("curvature", "Curvature", "Curvature of the true mean along the first predictor", -1, 1),
        ("heteroscedasticity", "Growing noise", "Noise that grows with the first predictor", 0, 1),
        ("tails", "Heavy tails", "Noise that is usually smaller, and sometimes far larger", 0, 1),
        ("skew", "Skew", "Noise with one long tail", -1, 1),
        ("outliers", "Outliers", "The fraction of observations displaced by 6 to 10 σ", 0, 0.3),
        ("autocorrelation", "Autocorrelation", "Of the noise in consecutive observations", -0.99, 0.99),
        (
            "correlation",
            "Correlated predictors",
            "Of each other predictor with the first. At 1 they are equal",
            0,
            1,
        ),
    )
}
_IRRELEVANT_COUNT_SPEC = _build_generator_field_slider_spec(
    "irrelevant_count",
    "Irrelevant predictors",
    "Further predictors with a true slope of 0. There can be more of them than observations",
    0,
    100,
    is_integer=True,
    input_bounds=(0, MAX_PREDICTORS),
)

# Saved scenes store these keys, so they do not follow the field names.
GENERATOR_SLIDER_SPECS = {
    "rows": _ROW_COUNT_SPEC,
    "sigma": _SIGMA_SPEC,
    **{"fan" if name == "heteroscedasticity" else name: spec for name, spec in _VIOLATION_SPECS.items()},
}


class GeneratorPanel(QWidget):
    def __init__(
        self, store: Store, resample_button: QAction, done_button: QAction, draw_action: QAction
    ) -> None:
        super().__init__()
        self._store = store
        self.sliders = {
            spec.label: LabeledSlider(store, spec)
            for spec in (
                _ROW_COUNT_SPEC,
                _PREDICTOR_COUNT_SPEC,
                _INTERCEPT_SPEC,
                _SIGMA_SPEC,
                _SEED_SPEC,
                *_VIOLATION_SPECS.values(),
                _IRRELEVANT_COUNT_SPEC,
            )
        }
        self.slope_sliders: list[LabeledSlider] = []
        self._slope_layout = make_vbox(spacing=4)
        rows, predictors, intercept, sigma, seed, *violations = self.sliders.values()
        page = make_vbox(
            make_vbox(rows, predictors, intercept, self._slope_layout, sigma, seed, spacing=4),
            10,
            make_caption_label("Break an assumption"),
            *violations,
            STRETCH,
            spacing=4,
            margins=(0, 0, 4, 0),
        )
        self.scroll_area = make_scroll_area(page)
        self.resample_button = Button("Resample", "shuffle", button_style=ButtonStyle.QUIET).bind_action(
            resample_button
        )
        self.done_button = Button(
            "Done", tooltip="Back to your sliders", button_style=ButtonStyle.CHIP
        ).connect_click(done_button.trigger)
        draw_button = Button("Draw points", "pencil", button_style=ButtonStyle.QUIET).bind_action(draw_action)
        header = make_hbox(TextLabel("Generate data", FontSpec(17, 600)), STRETCH, self.done_button)
        self.setLayout(
            make_vbox(
                header, self.scroll_area, make_hbox(self.resample_button, STRETCH, draw_button), spacing=10
            )
        )

    def sync_sliders_with_state(self) -> None:
        parameters = _get_generator_parameters_or_default(self._store.state)
        slider_count = min(len(parameters.slopes), _MAX_SLOPE_SLIDERS)
        while len(self.slope_sliders) < slider_count:
            self.slope_sliders.append(
                LabeledSlider(self._store, _build_true_slope_slider_spec(len(self.slope_sliders)))
            )
            self._slope_layout.addWidget(self.slope_sliders[-1])
        for j, slider in enumerate(self.slope_sliders):
            slider.setVisible(j < slider_count)
        for slider in (*self.sliders.values(), *self.slope_sliders[:slider_count]):
            slider.sync_value_with_state()
        set_enabled_with_reason(
            self.sliders["Correlated predictors"],
            len(parameters.true_slopes_by_predictor) > 1,
            "It takes two predictors.",
        )

"""A slider and number box bound to a value in `State`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from PySide6.QtWidgets import QWidget

from core.util.text import format_number
from core.workspace.state import State
from gui.store.store import Store
from gui.style import notation
from gui.widgets.box_layouts import make_hbox, make_vbox
from gui.widgets.labels import TextLabel
from gui.widgets.number_box import NumberBox
from gui.widgets.slider import Slider
from gui.widgets.tooltips import set_tooltip


@dataclass(frozen=True)
class SliderSpec:
    """The label, range and accessors of the `State` value that a `LabeledSlider` edits."""

    label: str
    tooltip: str
    low: float
    high: float
    getter: Callable[[State], float]
    setter: Callable[[State, float], State]
    is_integer: bool = False
    is_logarithmic: bool = False
    # Bounds on typed values, if wider than the slider's range.
    input_bounds: tuple[float, float] | None = None


class LabeledSlider(QWidget):
    """A label, a number box and a slider for one `SliderSpec`."""

    def __init__(
        self, store: Store, spec: SliderSpec, formatter: Callable[[float], str] | None = None
    ) -> None:
        super().__init__()
        self._store, self.spec = store, spec
        self._format_value = formatter or (
            (lambda value: f"{round(value):,}") if spec.is_integer else format_number
        )
        self.slider = Slider(spec.label)
        self.number_box = NumberBox(spec.label, self.slider, spec.is_integer)
        self.label = TextLabel(spec.label)
        self.header = make_hbox(self.label, self.number_box)
        self.setLayout(make_vbox(self.header, self.slider, spacing=0))
        set_tooltip(self, spec.tooltip)
        self.slider.dragged.connect(
            lambda fraction: store.apply_gesture_edit(
                self._make_set_value_edit(self._fraction_to_value(float(fraction))), self._undo_label
            )
        )
        self.slider.stepped.connect(self._apply_keyboard_step)
        self.slider.released.connect(store.end_gesture)
        self.number_box.value_entered.connect(self._validate_and_apply_typed_value)
        self.number_box.input_rejected.connect(store.failed)

    def sync_value_with_state(self) -> None:
        value = self.spec.getter(self._store.state)
        self.label.setText(notation.translate_to_current_notation(self.spec.label))
        self.number_box.set_value_text_unless_editing(self._format_value(value))
        self.slider.set_handle_and_marker_positions(
            replace(self.slider.marks, handle=self._value_to_fraction(value))
        )

    @property
    def _undo_label(self) -> str:
        return f"Change {self.spec.label}"

    def _make_set_value_edit(self, value: float) -> Callable[[State], State]:
        return lambda state: self.spec.setter(state, value)

    def _take_log_if_logarithmic_scale(self, value: float) -> float:
        return math.log(max(value, 1e-300)) if self.spec.is_logarithmic else value

    def _value_to_fraction(self, value: float) -> float:
        low, high = (
            self._take_log_if_logarithmic_scale(self.spec.low),
            self._take_log_if_logarithmic_scale(self.spec.high),
        )
        return (
            min(max((self._take_log_if_logarithmic_scale(value) - low) / (high - low), 0), 1)
            if high > low
            else 0.5
        )

    def _fraction_to_value(self, fraction: float) -> float:
        """Return the rounded value at `fraction` (0 to 1) of the slider's range."""
        spec = self.spec
        low, high = (
            self._take_log_if_logarithmic_scale(spec.low),
            self._take_log_if_logarithmic_scale(spec.high),
        )
        value = low + fraction * (high - low)
        if spec.is_logarithmic:
            value = float(f"{math.exp(value):.2g}")
        elif high > low:
            value = round(value, 2 - math.floor(math.log10(high - low)))
        value = min(max(value, spec.low), spec.high)
        return round(value) if spec.is_integer else value

    def _apply_keyboard_step(self, step: Fraction) -> None:
        current_value = self.spec.getter(self._store.state)
        # Rounding may cancel a small step, so repeat `step` until the value changes.
        fractions = (
            min(max(self._value_to_fraction(current_value) + step_count * float(step), 0), 1)
            for step_count in range(1, 101)
        )
        value = next(
            (
                value
                for fraction in fractions
                if (value := self._fraction_to_value(fraction)) != current_value
            ),
            current_value,
        )
        self._store.apply_debounced_edit(self._make_set_value_edit(value), self._undo_label)

    def _validate_and_apply_typed_value(self, value: float) -> None:
        spec = self.spec
        low, high = spec.input_bounds or (spec.low, spec.high)
        if not low <= value <= high or (spec.is_integer and value != round(value)):
            qualifier = "an integer " * spec.is_integer
            self._store.failed.emit(
                f"{spec.label} must be {qualifier}from {self._format_value(low)} to "
                f"{self._format_value(high)}."
            )
        else:
            self._store.apply_edit(
                self._make_set_value_edit(round(value) if spec.is_integer else value), self._undo_label
            )

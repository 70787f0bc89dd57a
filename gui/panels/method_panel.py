"""Controls for the estimation method and its hyperparameter."""

import math
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.estimators.methods.method import ESTIMATORS, Method
from core.estimators.methods.tuning import RegularizedFit, as_regularized
from core.util.text import format_number
from core.workspace import changes
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.commands import set_fitting_method
from gui.store.store import Store
from gui.widgets.box_layouts import make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip


class HyperparameterSlider(LabeledSlider):
    """A slider for the method's hyperparameter: a penalty or a model size."""

    def __init__(self, store: Store) -> None:
        super().__init__(
            store,
            SliderSpec("Penalty λ", "", 1, 2, self.get_effective_hyperparameter, _with_hyperparameter),
            self._format_hyperparameter,
        )

    def sync_value_with_state(self) -> None:
        """Update the slider's range, label and value for the current method's fit."""
        method, regularized_fit = self._store.state.method, self._regularized_fit
        set_enabled_with_reason(
            self,
            regularized_fit is not None and regularized_fit.method.kind == method.kind,
            "This method has no fit yet.",
        )
        if regularized_fit and self.isEnabled():
            low, high = regularized_fit.hyperparameter_range
            is_penalty = method.is_penalized
            self.spec = replace(
                self.spec,
                label=method.hyperparameter_name,
                low=low,
                high=_round_penalty_up_to_two_digits(high) if is_penalty else high,
                is_integer=not is_penalty,
                is_logarithmic=is_penalty,
                input_bounds=(0, 1e299) if is_penalty else None,
            )
            set_tooltip(self, method.path_estimator.hyperparameter_tooltip)
            for widget in (self.slider, self.number_box):
                widget.setAccessibleName(method.hyperparameter_name)
            super().sync_value_with_state()

    def get_effective_hyperparameter(self, state: State) -> float:
        """Return the hyperparameter of `state`, or the cross-validated one if it is automatic, or else 0."""
        regularized_fit = self._regularized_fit
        value = (
            regularized_fit.method.hyperparameter
            if regularized_fit and state.method.hyperparameter is None
            else state.method.hyperparameter
        )
        return value or 0.0

    @property
    def _regularized_fit(self) -> RegularizedFit | None:
        snapshot = self._store.snapshot
        return as_regularized(snapshot.analysis.result) if isinstance(snapshot, Snapshot) else None

    def _format_hyperparameter(self, value: float) -> str:
        return f"{round(value):,}" if self.spec.is_integer else format_number(value)


class MethodPanel(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.method_combo = ComboBox("How the best fit is chosen", self._set_estimation_method)
        self.auto_button = Button(
            "Auto", tooltip="Let cross-validation choose", button_style=ButtonStyle.QUIET
        )
        self.auto_button.setCheckable(True)
        self.auto_button.connect_click(self._toggle_auto_hyperparameter)
        self.slider = HyperparameterSlider(store)
        self.slider.header.insertWidget(1, self.auto_button)
        self.slider.header.setStretch(0, 1)
        header = make_hbox(make_caption_label("Fit by"), self.method_combo, spacing=8)
        header.setStretch(1, 1)
        self.setLayout(make_vbox(header, self.slider, spacing=4, margins=(0, 8, 0, 0)))

    def sync_controls_with_state(self) -> None:
        method, noise = self._store.state.method, self._store.state.noise
        names = [estimator.name for estimator in ESTIMATORS.values()]
        if noise.is_gaussian:
            self.method_combo.set_items_and_current_index(names, list(ESTIMATORS).index(method.kind))
        else:
            self.method_combo.set_items_and_current_index(
                [*names, f"{noise.distribution.title} likelihood"], len(names)
            )
        set_enabled_with_reason(
            self.method_combo,
            not self._store.state.model.scale_terms,
            "σ(x) needs an unpenalised fit. Make σ constant to choose another method.",
        )
        self.auto_button.setChecked(method.hyperparameter is None)
        self.slider.setVisible(not method.is_ols)
        self.slider.sync_value_with_state()

    def _set_estimation_method(self, index: int) -> None:
        if index < len(ESTIMATORS):
            set_fitting_method(self._store, Method(list(ESTIMATORS)[index]))

    def _toggle_auto_hyperparameter(self) -> None:
        state = self._store.state
        hyperparameter = (
            self.slider.get_effective_hyperparameter(state) if state.method.hyperparameter is None else None
        )
        set_fitting_method(self._store, replace(state.method, hyperparameter=hyperparameter))


def _round_penalty_up_to_two_digits(penalty: float) -> float:
    """Round `penalty` up to the slider's two significant digits, so its maximum zeroes every lasso slope."""
    step = 10.0 ** (math.floor(math.log10(penalty)) - 1)
    return step * math.ceil(penalty / step)


def _with_hyperparameter(state: State, hyperparameter: float) -> State:
    return changes.with_method(state, replace(state.method, hyperparameter=hyperparameter))

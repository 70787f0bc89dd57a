"""Controls for the noise distribution and the notation."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from core.estimators.fit.noise import MAX_DF, MIN_DF, NOISE_FAMILIES
from core.workspace import changes
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.store import Store
from gui.style.notation import EQUATIONS
from gui.style.theme import CAPTION
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Switch
from gui.widgets.inputs import ComboBox, Popover
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason

_SCALE_TERMS_REASON = "σ(x) needs Gaussian noise. Make σ constant to choose another."


class NoisePanel(Popover):
    def __init__(self, store: Store, parent: QWidget) -> None:
        self._store = store
        self.distribution_combo = ComboBox("What the noise is taken to be", self._set_noise_distribution)
        self.description_label = TextLabel(style=CAPTION, muted=True, wrap=True)
        tooltip = "The fewer, the heavier the tails"
        self.df_slider = LabeledSlider(
            store,
            SliderSpec(
                "Degrees of freedom",
                tooltip,
                MIN_DF,
                30,
                lambda state: state.noise.df,
                _with_noise_degrees_of_freedom,
                is_logarithmic=True,
                input_bounds=(MIN_DF, MAX_DF),
            ),
        )
        self.unit_sigma_switch = Switch(
            "Fix σ = 1", "Set σ to 1 and lock it", lambda _: toggle_sigma_fixed_at_one(store)
        )
        self.notation_combo = ComboBox(
            "The letters in every label and equation", lambda i: store.update_display(measurement=bool(i))
        )
        rows = (
            make_hbox(TextLabel("Noise"), self.distribution_combo),
            self.description_label,
            self.df_slider,
            self.unit_sigma_switch,
            make_hbox(TextLabel("Notation"), self.notation_combo),
        )
        super().__init__(parent, 260, *rows)
        store.changed.connect(self.sync_controls_with_state)

    def sync_controls_with_state(self) -> None:
        state = self._store.state
        self.distribution_combo.set_items_and_current_index(
            [family.title for family in NOISE_FAMILIES.values()], list(NOISE_FAMILIES).index(state.noise.kind)
        )
        set_enabled_with_reason(self.distribution_combo, not state.model.scale_terms, _SCALE_TERMS_REASON)
        self.description_label.setText(
            _SCALE_TERMS_REASON if state.model.scale_terms else state.noise.distribution.description
        )
        self.df_slider.setVisible(state.noise.distribution.has_df)
        self.df_slider.sync_value_with_state()
        self.unit_sigma_switch.setChecked(changes.is_sigma_locked_at_one(state))
        self.notation_combo.set_items_and_current_index(list(EQUATIONS), state.display.measurement)
        self.fit_height_to_contents()

    def _set_noise_distribution(self, index: int) -> None:
        kind, method = list(NOISE_FAMILIES)[index], self._store.state.method
        self._store.apply_edit(partial(changes.with_noise, kind=kind), "Change the noise")
        if self._store.state.method != method:
            self._store.notice_posted.emit(
                f"{method.estimator_name} assumes Gaussian noise, "
                f"so the fit is now by {NOISE_FAMILIES[kind].title} likelihood. Undo goes back."
            )


def toggle_sigma_fixed_at_one(store: Store) -> None:
    fixed = not changes.is_sigma_locked_at_one(store.state)
    store.apply_edit(
        store.bind_edit_to_snapshot_if_same_model(partial(changes.with_sigma_locked_at_one, is_fixed=fixed)),
        "Fix σ = 1",
    )


def _with_noise_degrees_of_freedom(state: State, df: float) -> State:
    return replace(state, noise=replace(state.noise, df=df))

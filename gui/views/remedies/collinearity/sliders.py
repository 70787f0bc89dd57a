"""Sliders for the predictors' correlation and for the position along the null space."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.data.generator import GeneratorParameters
from core.statistics.collinearity.null_space import NullSpaceLine, build_parameters_on_null_line
from core.util.text import UNDEFINED
from core.workspace import changes
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.store import Store
from gui.widgets.box_layouts import make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.tooltips import set_enabled_with_reason

_CORRELATION_SPEC = SliderSpec(
    "Correlation",
    "Of each other predictor with the first. At 1 they are equal",
    0,
    1,
    lambda state: (state.generator_parameters or GeneratorParameters()).correlation,
    lambda state, value: changes.with_generator_parameters(
        state, replace(state.generator_parameters or GeneratorParameters(), correlation=value)
    ),
)
_NULL_SPACE_TOOLTIP = (
    "When XᵀX has no inverse, this moves your guess through solutions that all have the least RSS"
)


class CollinearitySliders(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self._fraction = store, 0.5
        self.correlation_slider = LabeledSlider(store, _CORRELATION_SPEC)
        null_space_slider = SliderSpec(
            "Walk the equally good fits",
            _NULL_SPACE_TOOLTIP,
            0,
            1,
            lambda _: self._fraction,
            self._with_guess_along_null_space,
        )
        self.null_space_slider = LabeledSlider(
            store,
            null_space_slider,
            lambda fraction: f"{fraction:.2f}" if self.null_space_slider.isEnabled() else UNDEFINED,
        )
        self.null_space_slider.slider.set_handle_and_marker_positions(
            replace(self.null_space_slider.slider.marks, is_guess=True)
        )
        tooltip = "Switch to generated data whose correlation you can set. Undo brings this data back"
        self.generate_button = Button(
            "Generate two predictors", "shuffle", tooltip, ButtonStyle.CHIP
        ).connect_click(self._switch_to_generated_two_predictor_data)
        self.setLayout(
            make_vbox(self.generate_button, self.correlation_slider, self.null_space_slider, spacing=2)
        )

    def update_controls(self, snapshot: Snapshot, null_space_line: NullSpaceLine | None) -> None:
        generator = snapshot.state.generator_parameters
        has_generated_pair = bool(
            generator
            and len(generator.true_slopes_by_predictor) > 1
            and len(snapshot.least_squares.design.predictor_columns) > 1
        )
        self.generate_button.setVisible(not has_generated_pair)
        self.correlation_slider.setVisible(has_generated_pair)
        self.correlation_slider.sync_value_with_state()
        # With generated data it stays visible, so that reaching correlation 1 does not shift the layout.
        self.null_space_slider.setVisible(has_generated_pair or bool(snapshot.least_squares.dependent))
        set_enabled_with_reason(
            self.null_space_slider, null_space_line is not None, "There is only one best fit."
        )
        self._fraction = (
            min(max(null_space_line.compute_fraction_along_line(snapshot.guess), 0), 1)
            if null_space_line
            else 0.5
        )
        self.null_space_slider.sync_value_with_state()

    def _with_guess_along_null_space(self, state: State, fraction: float) -> State:
        return self._store.bind_edit_to_snapshot_if_same_model(
            lambda current_state, snapshot: replace(
                current_state, guess=build_parameters_on_null_line(snapshot, fraction)
            )
        )(state)

    def _switch_to_generated_two_predictor_data(self) -> None:
        # Otherwise a pending file load would replace the generated data.
        self._store.jobs.load_runner.cancel_running_and_queued_jobs()
        self._store.apply_edit(_with_generated_two_predictor_data, "Generate two predictors")


def _with_generated_two_predictor_data(state: State) -> State:
    new_state = changes.with_generator_parameters(
        create_textbook_state_showing_truth(), GeneratorParameters().with_predictor_count(2)
    )
    return new_state.with_display(
        layout=state.display.layout, maximized_view=state.display.maximized_view, truth=False
    )

"""One parameter's slider, number box and lock."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.model.coordinates import to_float_vector
from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.util.text import format_e_notation, format_number
from core.workspace import changes, parameter_edits
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters, State
from gui.panels.term_labels import SMALL_LABEL_FONT, wrap_term_label
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Edit, Store
from gui.style import notation, theme
from gui.style.theme import CONTROL
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.number_box import NumberBox
from gui.widgets.slider import Slider, SliderMarks
from gui.widgets.tooltips import set_tooltip

ROW_HEIGHT = 58
# Width of a number box's border, padding and cursor.
_BOX_MARGINS = 18
_SLIDER_TOOLTIP = (
    "Drag, or use the arrow keys (1%) and Page Up and Down (10%). The filled diamond is the best fit. "
    "The hollow one is the best you can do with this slider alone."
)


class ParameterRow(QWidget):
    def __init__(
        self,
        store: Store,
        name: str,
        index: int,
        label: str,
        is_labeled: bool = True,
        sorted_labels: Sequence[str] = (),
    ) -> None:
        """`label` is elided so that it differs from the others in `sorted_labels`."""
        super().__init__()
        self.term_label = _ParameterLabel(name, index, label * is_labeled, sorted_labels)
        self._is_scale_slope = name.startswith(SCALE_PREFIX)
        label = f"{label} in log σ" if self._is_scale_slope else label
        self._store, self.name, self._label = store, name, label
        self.slider = Slider(label, height=30)
        self.number_box = NumberBox(label, self.slider)
        self.lock_button = Button(
            icon="unlocked",
            tooltip=f"Lock {label}: Fit leaves it where it is",
            button_style=ButtonStyle.QUIET,
        )
        self.lock_button.setCheckable(True)
        self.header = header = make_hbox(self.term_label, self.number_box, self.lock_button, spacing=2)
        header.setStretch(0, 1)
        self.setLayout(make_vbox(header, self.slider, STRETCH, spacing=0))
        self.setFixedHeight(ROW_HEIGHT)
        set_tooltip(self.slider, _SLIDER_TOOLTIP)

        undo_label = f"Move {label}"
        self.slider.dragged.connect(
            lambda fraction: store.apply_gesture_edit(
                self._make_parameter_edit(parameter_edits.compute_guess_at_slider_fraction, fraction),
                undo_label,
            )
        )
        self.slider.stepped.connect(
            lambda delta: store.apply_debounced_edit(
                self._make_parameter_edit(parameter_edits.compute_guess_after_slider_step, delta), undo_label
            )
        )
        self.slider.released.connect(store.end_gesture)
        self.number_box.value_entered.connect(
            lambda value: store.apply_edit(
                self._make_parameter_edit(parameter_edits.build_guess_with_parameter_value, value),
                f"Set {label}",
            )
        )
        self.number_box.input_rejected.connect(store.failed)
        self.lock_button.clicked.connect(self._set_parameter_locked)

    def sync_controls_with_snapshot(self, snapshot: Snapshot, is_active: bool) -> None:
        name, sliders, guess = self.name, snapshot.slider_mapping, snapshot.guess

        def to_slider_fraction(coordinate: Fraction) -> float:
            return parameter_edits.compute_slider_fraction(snapshot, name, coordinate)

        marks = SliderMarks(to_slider_fraction(sliders.compute_slider_coordinate(name, guess)), is_guess=True)
        is_aliased = name in snapshot.analysis.result.aliased_terms
        if self._is_scale_slope and (scale_fit := snapshot.analysis.scale_fit):
            is_aliased = name.removeprefix(SCALE_PREFIX) in scale_fit.scale_basis.dependent
        has_best = not is_aliased and not (name == SIGMA and snapshot.analysis.log_likelihood is None)
        if snapshot.state.display.best_fit and has_best:
            marks = replace(
                marks,
                best=to_slider_fraction(
                    sliders.compute_slider_coordinate(name, snapshot.best_fit_evaluation)
                ),
            )
            if (
                is_active
                and (conditional_best := sliders.compute_best_coordinate_given_others(name, guess))
                is not None
            ):
                marks = replace(marks, conditional_best=to_slider_fraction(conditional_best))
        if snapshot.true_parameter_evaluation_if_shown:
            marks = replace(
                marks,
                truth=to_slider_fraction(
                    sliders.compute_slider_coordinate(name, snapshot.true_parameter_evaluation_if_shown)
                ),
            )
        if not sliders.is_coordinate_raw_value(name) and is_active:
            annotation = f"earlier {'γ' if self._is_scale_slope else 'β'} follow it"
            marks = replace(marks, annotation="height at the mean" if name == INTERCEPT else annotation)
        self.slider.set_handle_and_marker_positions(marks)
        if self._is_scale_slope:
            value = to_float_vector([guess.scale_slopes[name]])[0]
        else:
            value = guess.sigma if name == SIGMA else guess.coefficients[sliders.term_indices[name]]
        candidate_texts = (
            format_number(value),
            format_number(value, 2),
            format_e_notation(value),
            format_e_notation(value, 2),
        )
        value_text = next(filter(self._can_text_fit_number_box, candidate_texts), format_e_notation(value, 1))
        if is_aliased and not value:
            value_text = "left out"
        elif name == SIGMA and not has_best and snapshot.state.guess is None:
            value_text = "none"
        self.number_box.set_value_text_unless_editing(value_text)
        meaning = ", the geometric mean of σ(x)" * (name == SIGMA and bool(guess.scale_slopes))
        set_tooltip(self.number_box, f"{self._label}{meaning}: {value:.12g}. Type a value to set it.")
        is_locked = name in snapshot.state.locks
        self.lock_button.setChecked(is_locked)
        self.lock_button.set_label_and_icon("", "locked" if is_locked else "unlocked")

    def _can_text_fit_number_box(self, value_text: str) -> bool:
        return (
            self.number_box.fontMetrics().horizontalAdvance(value_text)
            <= self.number_box.width() - _BOX_MARGINS
        )

    def _make_parameter_edit(self, update_guess: Callable[..., Parameters], amount: Fraction | float) -> Edit:
        def with_updated_parameter(state: State, snapshot: Snapshot) -> State:
            has_slider = (
                self.name in (SIGMA, *snapshot.guess.scale_slopes)
                or self.name in snapshot.slider_mapping.term_indices
            )
            return replace(state, guess=update_guess(snapshot, self.name, amount)) if has_slider else state

        return self._store.bind_edit_to_snapshot_if_same_model(with_updated_parameter)

    def _set_parameter_locked(self, locked: bool) -> None:
        edit = self._store.bind_edit_to_snapshot_if_same_model(
            partial(changes.with_parameter_lock, name=self.name, is_locked=locked)
        )
        self._store.apply_edit(edit, f"{'Lock' if locked else 'Unlock'} {self._label}")


class _ParameterLabel(QWidget):
    def __init__(self, name: str, index: int, label: str, sorted_labels: Sequence[str]) -> None:
        super().__init__()
        letter = "γ" if name.startswith(SCALE_PREFIX) else "β"
        self._symbol = ("σ", "") if name == SIGMA else (letter, str(index))
        self._label, self._sorted_labels = label, sorted_labels
        # The label as it was last painted.
        self.displayed_lines: list[str] = []
        self.setMinimumWidth(14)
        set_tooltip(self, label)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            symbol_right = text.draw_text_line(
                painter, 1, 18, text.typeset_subscripted_symbol(*self._symbol, 18, theme.current.guess)
            )
            x = max(26, symbol_right + 6)
            label, max_width = notation.translate_name_if_model_symbol(self._label), self.width() - x - 2
            if text.elide_to_width(label, CONTROL, max_width) == label:
                font, self.displayed_lines = CONTROL, [label]
            else:
                font, self.displayed_lines = (
                    SMALL_LABEL_FONT,
                    wrap_term_label(label, self._sorted_labels, max_width),
                )
            baselines = (11, 23) if len(self.displayed_lines) == 2 else (18,)
            for baseline, line in zip(baselines, self.displayed_lines, strict=False):
                text.draw_text_line(painter, x, baseline, (text.Run(line, font, theme.current.text),))

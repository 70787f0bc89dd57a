"""Compares iterative gradient descent with the one-step solution of the normal equations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent

from core.plot_data.landscape.descent import MAX_STEPS, DescentProblem, DescentStatus, DescentTrajectory
from core.plot_data.landscape.parameterization import CoefficientScale
from core.workspace.options import (
    LANDSCAPE_SCALE,
    RAW_LEARNING_RATE,
    STANDARDIZE_DESCENT,
    STANDARDIZED_LEARNING_RATE,
)
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue, State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.plotting import parameter_plots, pens
from gui.plotting.caption import CardCaption
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering.axis import Axis, round_up_to_1_2_5_step
from gui.rendering.marks import ClippedGroup, Curve, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike, join_messages
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.landscape.descent_status import (
    describe_descent_status,
    is_descent_standardized,
    request_descent_problem,
)
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

# Keyed by whether the predictors are standardised.
_RATE_OPTIONS = {False: RAW_LEARNING_RATE, True: STANDARDIZED_LEARNING_RATE}
_UNDO_LABEL = "Descend"
# The first steps are animated slowly; later ones are faster.
_SLOW_STEP_COUNT, _SLOW_INTERVAL_MS, _FAST_INTERVAL_MS = 16, 160, 30
_MAX_CELLS_PER_FRAME = 4_000_000
# In a presentation, a run times out. Its remaining steps are then taken at once, up to a cell budget.
_CUE_TIMEOUT_MS, _MAX_CELLS_ON_FINISH = 4_500, 5 * _MAX_CELLS_PER_FRAME


@dataclass(frozen=True, eq=False)
class LossTracePlot(PlotWithoutRows[Viewport2D]):
    nlls: list[float]
    # The minimum NLL at the current σ, if known.
    min_nll: float | None
    # The NLL before and after a normal-equations jump that is shown beside the trajectory.
    jump_nlls: tuple[float, float] | None = None

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        low, high = min(self.nlls if self.min_nll is None else [self.min_nll, *self.nlls]), max(self.nlls)
        nll_range = max(high - low, 1.0, 1e-9 * abs(high))
        step_axis = Axis("step", 0, round_up_to_1_2_5_step(max(len(self.nlls) - 1, 10)), has_small_title=True)
        return step_axis, Axis("NLL", low - 0.08 * nll_range, low + 1.08 * nll_range, has_small_title=True)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        step_indices = np.unique(np.geomspace(1, len(self.nlls), 150).round().astype(int)) - 1
        points = viewport.project_to_pixels(step_indices, np.array(self.nlls)[step_indices])
        marks: list[Mark] = [Curve("loss", points, pens.make_guess_pen(1.8))]
        if self.min_nll is not None:
            endpoints = viewport.project_to_pixels(np.array([viewport.x.low, viewport.x.high]), self.min_nll)
            marks.insert(0, Segments("floor", endpoints[np.newaxis], pens.make_best_fit_pen(1.4)))
        if self.jump_nlls:
            endpoints = viewport.project_to_pixels(np.arange(2), np.array(self.jump_nlls))
            marks += [
                Curve("leap", endpoints, Pen(theme.current.best, 2.4)),
                Markers("landing", endpoints[1:], MarkerStyle(3.2, theme.current.best)),
            ]
        marks.append(Markers("now", points[-1:], MarkerStyle(3.2, theme.current.guess, theme.current.card)))
        yield ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 5), marks)


class DescentView(View):
    name = "descent"
    heading = "Two ways down"
    depends_on_guess = supports_any_noise = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._trail, self._timer = ParameterTrail.get_or_create_for_store(store), QTimer(self)
        self._problem: DescentProblem | None = None
        self.step_button = Button(
            "Step", tooltip="One step against the gradient", button_style=ButtonStyle.CHIP
        )
        self.play_button = Button("Play", "play", "Keep stepping against the gradient", ButtonStyle.CHIP)
        self.back_button = Button(
            icon="undo", tooltip="Back to where this began", button_style=ButtonStyle.QUIET
        )
        self.jump_button = Button(
            "Normal equations", "diamond", "Solve for the minimum at once", ButtonStyle.CHIP
        )
        self.standardize_switch = Switch(
            "Standardised",
            "Descend on columns with mean 0 and standard deviation 1",
            self._set_standardized_descent_and_axes,
        )
        self.rate_slider = LabeledSlider(store, self._build_learning_rate_slider_spec(1.0))
        # Its children are laid out in one row, since the card is short.
        self.rate_slider.setParent(self)
        self.rate_slider.hide()
        self.status_label = CardCaption(muted=False)
        self.subheader.addWidget(self.status_label)
        for button in (self.step_button, self.play_button, self.back_button, self.jump_button):
            self.add_header_control(button)
        rate_controls = self.rate_slider.label, self.rate_slider.slider, self.rate_slider.number_box
        rate_row = make_hbox(*rate_controls, 6, self.standardize_switch, margins=(0, 0, 6, 3))
        rate_row.setStretchFactor(self.rate_slider.slider, 1)
        self.footer.addLayout(rate_row)
        self.auxiliary_widgets.append(self.standardize_switch)
        self.step_button.connect_click(lambda: store.call_when_fitted(self._take_single_descent_step))
        self.play_button.connect_click(self._toggle_descent_animation)
        self.back_button.connect_click(self._restore_guess_before_descent_or_jump)
        self.jump_button.connect_click(
            lambda: store.call_when_fitted(self._jump_to_normal_equations_solution)
        )
        self._timer.timeout.connect(self._advance_descent_animation)
        self._timeout_timer = QTimer(self, singleShot=True, interval=_CUE_TIMEOUT_MS)
        self._timeout_timer.timeout.connect(self.skip_animation_to_end)
        store.gesture_ended.connect(self._timer.stop)
        store.gesture_ended.connect(self._timeout_timer.stop)

    def enter_presentation_mode(self) -> None:
        """Also fix the height of the status label."""
        super().enter_presentation_mode()
        self.status_label.setFixedHeight(32)  # The plot must not move when the status takes a second line.

    def play_presentation_cue(self, cue: Cue) -> None:
        """Jump to the least-squares solution on `Cue.JUMP`, or start descending on `Cue.DESCEND`."""
        if cue is Cue.JUMP:
            trajectory = self._trail.trajectory
            self._restore_guess_before_descent_or_jump()  # Starting at the minimum would show no jump.
            self.store.call_when_fitted(
                lambda snapshot: self._jump_to_normal_equations_solution(snapshot, trajectory)
            )
        elif cue is Cue.DESCEND:
            self.store.call_when_fitted(lambda _: self._start_descent_animation(has_timeout=True))

    def skip_animation_to_end(self) -> None:
        """Take the running descent's remaining steps at once, up to a budget, and end the gesture."""
        if self._timer.isActive() and (trajectory := self._trail.trajectory):
            self._take_descent_steps(
                min(MAX_STEPS, _MAX_CELLS_ON_FINISH // trajectory.matrix_entries_read_per_step),
                can_restart=False,
            )
            self.store.end_gesture()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the descent problem and stop a running descent."""
        super().hideEvent(event)
        self._problem = None
        if self._timer.isActive():
            self._timer.stop()
            # Deferred: the view grid may be mid-layout.
            QTimer.singleShot(0, self, self.store.end_gesture)

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the plot of the NLL against the step number, or a message. Updates the trail."""
        self._problem = None
        if not snapshot.state.display.best_fit:
            return parameter_plots.BEST_FIT_HIDDEN_MESSAGE
        self._trail.update_history_from_snapshot(snapshot)
        result = request_descent_problem(self.store, snapshot)
        if not isinstance(result, Ready):
            return result
        problem = result.value
        self._problem, trajectory, jump_start, guess = (
            problem,
            self._trail.visible_trajectory,
            self._trail.jump_start,
            snapshot.guess,
        )
        nlls = (
            list(trajectory.nlls)
            if trajectory
            else [jump_start.nll, guess.nll]
            if jump_start
            else [guess.nll]
        )
        min_nll = snapshot.least_squares.compute_nll(problem.optimum.residual_norm, guess.sigma)
        jump_nlls = (jump_start.nll, guess.nll) if trajectory and jump_start else None
        return LossTracePlot(nlls, min_nll if snapshot.analysis.result.has_quadratic_nll else None, jump_nlls)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        problem, trajectory, is_playing = self._problem, self._trail.trajectory, self._timer.isActive()
        self.standardize_switch.setChecked(is_descent_standardized(snapshot.state))
        self.play_button.set_label_and_icon(*("Pause", "") if is_playing else ("Play", "play"))
        for control in (
            self.step_button,
            self.play_button,
            self.jump_button,
            self.rate_slider.slider,
            self.rate_slider.number_box,
        ):
            set_enabled_with_reason(control, problem is not None, "There is no gradient to descend yet.")
        for widget in (self.rate_slider.slider, self.rate_slider.number_box):
            set_tooltip(widget, self.rate_slider.spec.tooltip)
        set_enabled_with_reason(
            self.back_button, bool(trajectory or self._trail.jump_start), "No step has been taken."
        )
        if problem:
            rate = problem.max_stable_learning_rate * _get_learning_rate_fraction_of_max_stable(
                snapshot.state
            )
            status = describe_descent_status(
                snapshot, problem, self._trail, rate, has_switch=not self.is_presentation_mode
            )
            scale_note = "Only β moves: γ is held." * bool(snapshot.analysis.scale_fit)
            self.status_label.set_message(
                join_messages(parameter_plots.format_nll_subsampling_note(snapshot), scale_note, status)
            )
            self.rate_slider.spec = self._build_learning_rate_slider_spec(problem.max_stable_learning_rate)
            self.rate_slider.sync_value_with_state()
        else:
            self.status_label.set_message("")
            self.rate_slider.number_box.set_value_text_unless_editing("")

    def _build_learning_rate_slider_spec(self, limit: float) -> SliderSpec:
        return SliderSpec(
            "Learning rate",
            "Each step is this times the gradient",
            0.01 * limit,
            1.2 * limit,
            lambda state: limit * _get_learning_rate_fraction_of_max_stable(state),
            lambda state, rate: state.with_option(
                _RATE_OPTIONS[is_descent_standardized(state)], rate / limit
            ),
            input_bounds=(1e-6 * limit, 100 * limit),
        )

    def _take_descent_steps(self, step_count: int, can_restart: bool) -> DescentTrajectory | None:
        """Take `step_count` steps within the current gesture, and return the trajectory.

        With `can_restart`, a trajectory that ended without converging is replaced by a new one.
        """
        snapshot, problem, trajectory = self.store.snapshot, self._problem, self._trail.trajectory
        if problem is None or not isinstance(snapshot, Snapshot):
            return None
        has_failed = (
            trajectory
            and can_restart
            and trajectory.convergence_status.is_final
            and trajectory.convergence_status is not DescentStatus.ARRIVED
        )
        if (
            trajectory is None
            or trajectory.problem.parameterization is not problem.parameterization
            or has_failed
        ):
            trajectory = DescentTrajectory(problem, snapshot.guess)
        trajectory.take_steps(
            problem.max_stable_learning_rate * _get_learning_rate_fraction_of_max_stable(snapshot.state),
            step_count,
        )
        guess = trajectory.current_parameters if trajectory.step_count else snapshot.state.guess
        self._trail.record_descent_or_jump(guess, trajectory)
        self.store.apply_gesture_edit(
            parameter_plots.make_set_guess_edit_if_same_model(self.store, snapshot, guess), _UNDO_LABEL
        )
        return trajectory

    def _take_single_descent_step(self, _: Snapshot) -> None:
        self._take_descent_steps(1, can_restart=True)
        self.store.end_gesture()

    def _toggle_descent_animation(self) -> None:
        if self._timer.isActive():
            self.store.end_gesture()
        else:
            self.store.call_when_fitted(lambda _: self._start_descent_animation(has_timeout=False))

    def _start_descent_animation(self, has_timeout: bool) -> None:
        self._timer.start(_SLOW_INTERVAL_MS)
        self._advance_descent_animation(can_restart=True)
        if has_timeout and self._timer.isActive():
            self._timeout_timer.start()

    def _advance_descent_animation(self, can_restart: bool = False) -> None:
        trajectory = self._trail.trajectory
        step_count = (
            max(
                1,
                min(
                    trajectory.step_count // _SLOW_STEP_COUNT,
                    _MAX_CELLS_PER_FRAME // trajectory.matrix_entries_read_per_step,
                ),
            )
            if trajectory
            else 1
        )
        trajectory = self._take_descent_steps(step_count, can_restart)
        if trajectory is None or trajectory.convergence_status.is_final:
            self._timer.stop()
            self.store.end_gesture()
        elif trajectory.step_count >= _SLOW_STEP_COUNT and self._timer.isActive():
            self._timer.setInterval(_FAST_INTERVAL_MS)

    def _jump_to_normal_equations_solution(
        self, snapshot: Snapshot, comparison: DescentTrajectory | None = None
    ) -> None:
        if self._problem:
            guess = self._problem.build_optimal_parameters(snapshot.guess)
            self._trail.record_descent_or_jump(guess, None, snapshot.guess, comparison)
            self.store.apply_edit(
                parameter_plots.make_set_guess_edit_if_same_model(self.store, snapshot, guess),
                "Solve the normal equations",
            )

    def _restore_guess_before_descent_or_jump(self) -> None:
        trail, snapshot = self._trail, self.store.snapshot
        start = trail.trajectory.start if trail.trajectory else trail.jump_start
        if start and isinstance(snapshot, Snapshot):
            self.store.apply_edit(
                parameter_plots.make_set_guess_edit_if_same_model(self.store, snapshot, start.parameters),
                "Go back up",
            )

    def _set_standardized_descent_and_axes(self, is_on: bool) -> None:
        """Toggle standardised descent, and switch the landscape's axes so that the effect is visible."""
        self.store.end_gesture()
        scale = str(CoefficientScale.STANDARDIZED) if is_on else ""
        self.store.apply_display_edit(
            lambda state: state.with_option(STANDARDIZE_DESCENT, is_on).with_option(LANDSCAPE_SCALE, scale)
        )


def _get_learning_rate_fraction_of_max_stable(state: State) -> float:
    """Return the learning rate as a fraction of the largest stable rate."""
    return state.display.get_option(_RATE_OPTIONS[is_descent_standardized(state)])

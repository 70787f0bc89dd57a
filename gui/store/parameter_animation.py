"""Animates the guess to a target in one gesture, which any other gesture interrupts."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEasingCurve, QVariantAnimation

from core.workspace import parameter_edits
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters
from gui.store.store import Store


class ParameterAnimation(QVariantAnimation):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._store = store
        self.setStartValue(0.0)
        self.setEndValue(1.0)
        self.setEasingCurve(QEasingCurve.Type.InOutCubic)
        self.valueChanged.connect(self._apply_interpolated_parameters)
        self.finished.connect(self._apply_target_and_end_gesture)
        store.gesture_ended.connect(self.stop)

    def animate_to_best_fit(self) -> None:
        self._store.compute_when_fitted(
            "Fitting",
            parameter_edits.fit_unlocked_parameters,
            lambda target: self.animate_to_parameters(target, "Fit"),
        )

    def animate_to_parameters(
        self, target: Parameters | None, undo_name: str, duration_ms: int = 900
    ) -> None:
        """Animate the guess to `target`. None means the best fit, which the sliders then keep following."""
        self._store.call_when_fitted(partial(self._start_animation, target, undo_name, duration_ms))

    def _start_animation(
        self, target: Parameters | None, undo_name: str, duration_ms: int, snapshot: Snapshot
    ) -> None:
        if snapshot.state.guess == target:
            return
        self._start_parameters, self._end_parameters = (
            snapshot.guess.parameters,
            target or snapshot.best_fit_evaluation.parameters,
        )
        self._target, self._undo_name = target, undo_name
        self._store.apply_gesture_edit(lambda state: state, undo_name)
        self.setDuration(duration_ms)
        self.start()

    def _apply_interpolated_parameters(self, fraction: float) -> None:
        if self.state() == self.State.Running:
            guess = parameter_edits.interpolate_parameters(
                self._start_parameters, self._end_parameters, fraction
            )
            self._store.apply_gesture_edit(lambda state: replace(state, guess=guess), self._undo_name)

    def _apply_target_and_end_gesture(self) -> None:
        self._store.apply_gesture_edit(lambda state: replace(state, guess=self._target), self._undo_name)
        self._store.end_gesture()

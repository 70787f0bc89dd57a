"""The history of the parameters and the current descent trajectory. Neither is part of `State`."""

from collections import deque

from PySide6.QtCore import QObject

from core.plot_data.landscape.descent import DescentTrajectory
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters
from gui.store.store import Store

_MAX_HISTORY_LENGTH = 40


class ParameterTrail(QObject):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        # The parameters at the end of each gesture, oldest first.
        self.history: deque[Evaluation] = deque(maxlen=_MAX_HISTORY_LENGTH)
        self.trajectory: DescentTrajectory | None = None
        # The parameters before the normal-equations jump.
        self.jump_start: Evaluation | None = None
        # A trajectory from the same start, drawn beside the jump for comparison.
        self.comparison: DescentTrajectory | None = None
        self._expected_parameters: Parameters | None = None
        self._analysis: Analysis | None = None
        self._locks: frozenset[str] = frozenset()
        self._store = store
        store.changed.connect(self._clear_if_analysis_changed)

    @classmethod
    def get_or_create_for_store(cls, store: Store) -> ParameterTrail:
        """Return the instance shared by the views of `store`, creating it on first use."""
        return store.findChild(cls) or cls(store)

    @property
    def visible_trajectory(self) -> DescentTrajectory | None:
        return self.comparison if self.jump_start else self.trajectory

    def record_descent_or_jump(
        self,
        destination: Parameters | None,
        trajectory: DescentTrajectory | None,
        jump_start: Evaluation | None = None,
        comparison: DescentTrajectory | None = None,
    ) -> None:
        """Record that the next parameters, `destination`, are the end of this trajectory or jump."""
        self._expected_parameters, self.trajectory, self.jump_start, self.comparison = (
            destination,
            trajectory,
            jump_start,
            comparison,
        )

    def update_history_from_snapshot(self, snapshot: Snapshot) -> None:
        """Append the guess to `history` if it is new, and discard an outdated trajectory or jump."""
        state = snapshot.state
        if snapshot.analysis is not self._analysis:
            self.history.clear()
        if (snapshot.analysis, state.locks, state.guess) != (
            self._analysis,
            self._locks,
            self._expected_parameters,
        ):
            self.trajectory = self.jump_start = self.comparison = None
        self._analysis, self._locks = snapshot.analysis, state.locks
        evaluation, is_automated = snapshot.gesture_start_snapshot.guess, self.trajectory or self.jump_start
        if evaluation.analysis is snapshot.analysis and not is_automated:
            previous = self.history[-1] if self.history else None
            if previous is None or previous.parameters != evaluation.parameters:
                self.history.append(evaluation)

    def clear(self) -> None:
        """Clear the history, the trajectory and the jump, and make the views redraw."""
        self.history.clear()
        self.trajectory = self.jump_start = self.comparison = None
        self._store.changed.emit()

    def _clear_if_analysis_changed(self) -> None:
        """Clear the trail if the analysis has changed, so that it does not retain the old table.

        Hidden views do not call `update_history_from_snapshot`.
        """
        snapshot = self._store.snapshot
        if not (isinstance(snapshot, Snapshot) and snapshot.analysis is self._analysis):
            self.history.clear()
            self.trajectory = self.jump_start = self.comparison = self._analysis = None

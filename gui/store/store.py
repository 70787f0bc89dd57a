"""The single entry point for edits: gesture → State → Snapshot → listeners."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from PySide6.QtCore import QObject, QTimer, Signal

from core.plot_data.residual_histograms import cache_full_histograms_and_nll, has_full_histograms_and_nll
from core.util.arrays import Progress, ignore_progress
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.changes import carry_over_locked_values
from core.workspace.history import UndoHistory
from core.workspace.options import Option, OptionValue
from core.workspace.snapshot import Snapshot, UnfittedSnapshot, build_snapshot
from core.workspace.state import DisplayChanges, State
from gui.runtime.exceptions import log_and_describe_exception
from gui.runtime.job import Job
from gui.runtime.results import BackgroundResults
from gui.runtime.runner import cancel_and_join_child_runners
from gui.store.fit_scheduler import FitScheduler, has_same_model_and_data_source
from gui.store.jobs import JobRunners
from gui.style import theme

type Edit = Callable[[State], State]

AUTO_ROTATE_GESTURE = "Turn"
# The frames of an exported animation, each of which waits for the results of all jobs.
EXPORT_GESTURE = "Animate"
# Key presses within this interval form one gesture. It is the typical key repeat delay.
_DEBOUNCE_MS = 500


class Store(QObject):
    changed = Signal()
    # Emitted when the hovered table row changes. Hover is not part of `State`.
    hover_changed = Signal()
    failed = Signal(str)
    # Describes a side effect of an edit.
    notice_posted = Signal(str)
    # Confirms an action that has no visible effect.
    confirmation_posted = Signal(str)
    gesture_ended = Signal()
    # The state was replaced, so any mouse gesture in progress must be cancelled.
    interrupted = Signal()

    def __init__(self, state: State) -> None:
        super().__init__()
        self.history = UndoHistory(state)
        self.snapshot: Snapshot | UnfittedSnapshot = build_snapshot(state)
        self.hovered_row: int | None = None
        self.results = BackgroundResults(self)
        self.jobs = JobRunners(self, self.results)
        self._scheduler = FitScheduler(self, self.jobs.fit_runner, self.failed.emit)
        self._gesture_name: str | None = None
        # Once the gesture has added its undo step, the history before that step.
        self._history_before_gesture: UndoHistory | None = None
        self.gesture_start_snapshot: Snapshot | None = None
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self.end_gesture)
        self._start_or_cancel_all_rows_histogram()

    @property
    def state(self) -> State:
        """The newest state. `snapshot` lags behind it while a worker fits."""
        return self.history.state

    @property
    def gesture_name(self) -> str | None:
        return self._gesture_name

    @property
    def is_in_gesture(self) -> bool:
        return self._gesture_name is not None

    @property
    def is_busy(self) -> bool:
        return self.is_in_gesture or self.jobs.is_busy

    @property
    def is_in_user_gesture(self) -> bool:
        """Whether a gesture other than a scene's automatic rotation is in progress."""
        return self._gesture_name not in (None, AUTO_ROTATE_GESTURE)

    @property
    def up_to_date_snapshot(self) -> Snapshot | None:
        """The snapshot of the newest state, or None if that has no fit or is still being fitted."""
        snapshot = self.snapshot
        return (
            snapshot
            if isinstance(snapshot, Snapshot)
            and build_analysis_cache_key(snapshot.state) == build_analysis_cache_key(self.state)
            else None
        )

    def apply_edit(self, edit: Edit, name: str) -> None:
        """Apply `edit` as one undo step called `name`."""
        self._end_gesture_without_refit()
        self._record_edit_and_schedule_fit(edit, name)

    def apply_display_edit(self, edit: Edit) -> None:
        """Apply an `edit` of `State.display` alone. It makes no undo step and interrupts no gesture."""
        self._record_edit_and_schedule_fit(edit, "")

    def update_display(self, **changes: Unpack[DisplayChanges]) -> None:
        self.apply_display_edit(lambda state: state.with_display(**changes))

    def set_display_option[Value: OptionValue](self, option: Option[Value], value: Value) -> None:
        self.set_display_options({option: value})

    def set_display_options[Value: OptionValue](self, values: Mapping[Option[Value], Value]) -> None:
        """Set all of `values` in one edit, so that no view is drawn with only some of them."""
        self.update_display(
            options={**self.state.display.options, **{option.key: value for option, value in values.items()}}
        )

    def apply_gesture_edit(self, edit: Edit, name: str) -> None:
        """Apply `edit` within the gesture `name`.

        Until `end_gesture`, axes are fixed and edits are one undo step.
        """
        if self._gesture_name != name:
            self._end_gesture_without_refit()
            self._gesture_name = name
            self.gesture_start_snapshot = (
                replace(self.snapshot, gesture_start=None) if isinstance(self.snapshot, Snapshot) else None
            )
        self._debounce_timer.stop()
        self._record_edit_and_schedule_fit(edit, name)

    def apply_debounced_edit(self, edit: Edit, name: str) -> None:
        """Apply `edit` within a gesture that ends after `_DEBOUNCE_MS`, as keys and the wheel have no
        release.
        """
        self.apply_gesture_edit(edit, name)
        self._debounce_timer.start()

    def end_gesture(self) -> None:
        if self._gesture_name is not None:
            self._end_gesture_without_refit()
            self._scheduler.fit_now_or_in_background()

    def undo(self) -> None:
        self.restore_history(self.history.undo())

    def redo(self) -> None:
        self.restore_history(self.history.redo())

    def bind_edit_to_snapshot_if_same_model(self, edit: Callable[[State, Snapshot], State]) -> Edit:
        """Return an edit that passes the displayed snapshot to `edit`, or does nothing if its model
        differs.
        """

        def apply_edit_if_same_model(state: State) -> State:
            snapshot = self.snapshot
            if isinstance(snapshot, Snapshot) and has_same_model_and_data_source(snapshot.state, state):
                return edit(state, snapshot)
            return state

        return apply_edit_if_same_model

    def call_when_fitted(self, callback: Callable[[Snapshot], object]) -> None:
        """Call `callback` now, or after the running fit and any gesture.

        Undo, Cancel or another fit drops it.
        """
        self.end_gesture()
        if snapshot := self.up_to_date_snapshot:
            callback(snapshot)
        elif not self._scheduler.defer_until_fitted(callback) and isinstance(self.snapshot, UnfittedSnapshot):
            self.failed.emit(self.snapshot.reason)

    def compute_when_fitted(
        self, label: str, compute: Callable[[Snapshot, Progress], Any], on_result: Callable[[Any], None]
    ) -> None:
        """Pass the result of `compute` on the fitted snapshot to `on_result`, unless the state changes
        first.

        With locked coefficients, a slow computation runs as a job called `label`.
        """

        def compute_inline_or_submit_job(snapshot: Snapshot) -> None:
            def deliver_if_state_unchanged(result: Any) -> None:
                if replace(self.state, display=snapshot.state.display) == snapshot.state:
                    on_result(result)

            if snapshot.state.locks and not (
                snapshot.analysis.has_closed_form_fit and snapshot.analysis.is_within_frame_budget(1)
            ):
                self.jobs.task_runner.submit_replacing_queued_job(
                    Job(
                        (label, snapshot),
                        label,
                        partial(compute, snapshot),
                        deliver_if_state_unchanged,
                        self.failed.emit,
                    )
                )
            else:
                on_result(compute(snapshot, ignore_progress))

        self.call_when_fitted(compute_inline_or_submit_job)

    def clear_undo_history(self) -> None:
        """Discard all undo and redo steps."""
        self.history = UndoHistory(self.state)
        self._scheduler.clear_rollback_undo_steps()
        self.changed.emit()

    def set_row_labels_shown(self, is_shown: bool) -> None:
        """Set `shows_row_labels` on this and every later snapshot, without emitting `changed`."""
        self.snapshot = replace(self.snapshot, shows_row_labels=is_shown)

    def sync_notation_and_emit_changed(self) -> None:
        """Apply the snapshot's notation and emit `changed`, so that every listener redraws."""
        theme.set_measurement_notation(self.snapshot.state.display.measurement)
        self.changed.emit()

    def set_hovered_row(self, row: int | None) -> None:
        if row != self.hovered_row:
            self.hovered_row = row
            self.hover_changed.emit()

    def cancel_jobs_and_undo_unfitted_edits(self) -> None:
        """Cancel the foreground jobs and keep the displayed state. Redo restores edits that awaited a fit."""
        self.jobs.cancel_all_but_fit()
        self._scheduler.cancel_fit_and_undo_edits()

    def stop_timer_and_jobs(self, owner: QObject | None = None) -> None:
        """Stop the store's timer and jobs. With `owner`, an ancestor, stop all of its jobs in one pass."""
        self._debounce_timer.stop()
        cancel_and_join_child_runners(owner or self)

    def set_snapshot(self, snapshot: Snapshot | UnfittedSnapshot) -> None:
        """Display `snapshot`. Only the fit scheduler calls this."""
        if snapshot.table is not self.snapshot.table and self._gesture_name is None:
            self.hovered_row = None
        self.snapshot = snapshot
        self.results.cancel_stale_tasks(snapshot)
        self._start_or_cancel_all_rows_histogram()
        self.sync_notation_and_emit_changed()

    def restore_history(self, history: UndoHistory) -> None:
        """Replace the history, as undo does. It ends any gesture and drops callbacks that wait for a fit."""
        self._end_gesture_without_refit()
        self.history = history
        self._scheduler.clear_deferred_callbacks()
        self.interrupted.emit()
        self._scheduler.fit_now_or_in_background()

    def _record_edit_and_schedule_fit(self, edit: Edit, name: str) -> None:
        old_state = self.state
        try:
            new_state = carry_over_locked_values(old_state, edit(old_state))
        except Exception as error:
            self.failed.emit(log_and_describe_exception(error))
            new_state = old_state
        if self._history_before_gesture or replace(new_state, display=old_state.display) == old_state:
            self.history = replace(self.history, state=new_state)
        else:
            self._history_before_gesture = self.history if self.is_in_gesture else None
            self.history = self.history.with_new_undo_step(new_state, name)
        self._scheduler.fit_now_or_in_background()

    def _end_gesture_without_refit(self) -> None:
        self._debounce_timer.stop()
        if self._gesture_name is not None:
            start_history = self._history_before_gesture
            if (
                start_history
                and replace(self.state, display=start_history.state.display) == start_history.state
            ):
                self.history = replace(start_history, state=self.state)
            self._gesture_name = self.gesture_start_snapshot = self._history_before_gesture = None
            self.gesture_ended.emit()

    def _start_or_cancel_all_rows_histogram(self) -> None:
        """Outside a gesture, start a job that replaces the histogram of a sample with that of all rows."""
        snapshot = self.snapshot
        if (
            self._gesture_name is None
            and isinstance(snapshot, Snapshot)
            and not has_full_histograms_and_nll(snapshot)
        ):
            job = Job(
                snapshot,
                "",
                partial(cache_full_histograms_and_nll, snapshot),
                lambda _: self.changed.emit(),
                self.failed.emit,
            )
            self.jobs.histogram_runner.submit_replacing_queued_job(job)
        elif self.jobs.histogram_runner.active_job:
            self.jobs.histogram_runner.cancel_running_and_queued_jobs()

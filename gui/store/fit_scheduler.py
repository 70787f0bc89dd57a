"""Turns the store's newest state into a snapshot, and rolls back an edit that has no fit."""

import contextlib
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Protocol

from core.util.errors import InputError
from core.workspace.analysis import build_analysis_cache_key, is_analysis_within_frame_budget
from core.workspace.history import UndoHistory, with_display_settings_from
from core.workspace.snapshot import Snapshot, UnfittedSnapshot, build_snapshot
from core.workspace.state import State
from gui.runtime.exceptions import log_and_describe_exception
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner

_SUPERSEDED = "The data or the model changed again before its fit was ready. Ask again for what was waiting."


def has_same_model_and_data_source(state: State, other: State) -> bool:
    """Return whether a guess for `state` has the same meaning for `other`."""
    return (state.model, state.source.title) == (other.model, other.source.title)


class FitClient(Protocol):
    """What the scheduler needs of the store."""

    history: UndoHistory
    snapshot: Snapshot | UnfittedSnapshot
    gesture_start_snapshot: Snapshot | None

    @property
    def is_in_gesture(self) -> bool: ...

    def set_snapshot(self, snapshot: Snapshot | UnfittedSnapshot) -> None: ...

    def restore_history(self, history: UndoHistory) -> None: ...

    def call_when_fitted(self, callback: Callable[[Snapshot], object], /) -> None: ...


class FitScheduler:
    """Runs a fit at once if it takes less than a frame, and otherwise on `runner`."""

    def __init__(self, client: FitClient, runner: JobRunner, report_error: Callable[[str], None]) -> None:
        self._client, self._runner, self._report_error = client, runner, report_error
        # The rollback target if the newest state has no fit, or its fit is cancelled.
        self._fitted_history = client.history
        # Callbacks that wait for a fit, each with that fit's key.
        self._deferred: list[tuple[Hashable, Callable[[Snapshot], object]]] = []

    def fit_now_or_in_background(self) -> None:
        """Publish the snapshot of the newest state, or a provisional one while that state is fitted."""
        history, state = self._client.history, self._newest_state
        try:
            if is_analysis_within_frame_budget(state):
                if self._runner.active_job:
                    self._runner.cancel_running_and_queued_jobs()
                self._build_and_publish_snapshot(state, history)
                self._run_deferred_callbacks()
                return
        except Exception as error:
            self._roll_back_and_report_error(state, log_and_describe_exception(error))
            return
        on_success, on_failure = (
            partial(self._publish_finished_fit, history),
            partial(self._roll_back_and_report_error, state),
        )
        self._runner.submit_replacing_queued_job(
            Job(
                build_analysis_cache_key(state),
                "Fitting",
                partial(build_snapshot, state, None),
                on_success,
                on_failure,
            )
        )
        self._publish_provisional_snapshot(self._client.snapshot.state)

    def cancel_fit_and_undo_edits(self) -> None:
        """Cancel any running fit and undo back to the displayed state. Redo restores the undone edits."""
        if not self._runner.active_job:
            return
        self._runner.cancel_running_and_queued_jobs()
        history, fitted = self._client.history, self._fitted_history
        displayed_key = build_analysis_cache_key(self._client.snapshot.state)
        while (
            history.undo_stack
            and history.is_continuation_of(fitted)
            and build_analysis_cache_key(history.state) != displayed_key
        ):
            history = history.undo()
        is_displayed = (
            history.is_continuation_of(fitted) and build_analysis_cache_key(history.state) == displayed_key
        )
        self._client.restore_history(
            history if is_displayed else self._get_last_fitted_history_for_rollback()
        )

    def defer_until_fitted(self, callback: Callable[[Snapshot], object]) -> bool:
        """Call `callback` after the running fit. With no fit running, return False and do not call it."""
        if self._runner.active_job:
            self._deferred.append((build_analysis_cache_key(self._newest_state), callback))
        return self._runner.active_job is not None

    def clear_deferred_callbacks(self) -> None:
        self._deferred.clear()

    def clear_rollback_undo_steps(self) -> None:
        """Drop the undo steps of the rollback target, after the client has dropped its own."""
        self._fitted_history = (
            UndoHistory(self._fitted_history.state) if self._runner.active_job else self._client.history
        )

    @property
    def _newest_state(self) -> State:
        return self._client.history.state

    def _run_deferred_callbacks(self) -> None:
        """Run them in order. One that starts a gesture delays the rest until that gesture ends."""
        while self._deferred and not self._client.is_in_gesture:
            key, callback = self._deferred.pop(0)
            try:
                if key != build_analysis_cache_key(self._newest_state):
                    raise InputError(_SUPERSEDED)
                self._client.call_when_fitted(callback)
            except Exception as error:  # The fit itself is valid, and must not be rolled back.
                self._report_error(log_and_describe_exception(error))

    def _publish_finished_fit(self, history: UndoHistory, _: object) -> None:
        if build_analysis_cache_key(history.state) == build_analysis_cache_key(self._newest_state):
            self.fit_now_or_in_background()  # The fit is now cached.
        else:
            self._fitted_history = history
            self._publish_provisional_snapshot(history.state)

    def _publish_provisional_snapshot(self, fitted: State) -> None:
        """Publish the fit of `fitted` with the newest display, and the newest guess if the model is equal."""
        state, provisional = self._newest_state, fitted
        if has_same_model_and_data_source(state, fitted):
            provisional = replace(
                state,
                source=fitted.source,
                overlay=fitted.overlay,
                noise=fitted.noise,
                method=fitted.method,
                covariance_options=fitted.covariance_options,
            )
        provisional = with_display_settings_from(provisional, state)
        with contextlib.suppress(InputError):  # The running fit reports any error that matters.
            if is_analysis_within_frame_budget(provisional):
                self._build_and_publish_snapshot(provisional, self._fitted_history)

    def _roll_back_and_report_error(self, state: State, message: str) -> None:
        """Roll back the edit that produced `state`, and no earlier one, and report `message`."""
        if build_analysis_cache_key(state) != build_analysis_cache_key(self._newest_state):
            return
        history, fitted = self._client.history, self._fitted_history
        if history is not fitted:
            is_same_step = history.undo_stack is fitted.undo_stack or not history.undo_stack
            earlier = self._get_last_fitted_history_for_rollback() if is_same_step else history.undo()
            # The redo steps are kept if nothing else has changed.
            future = fitted.redo_stack if earlier.undo_stack == fitted.undo_stack else ()
            self._client.restore_history(
                fitted if earlier == history else replace(earlier, redo_stack=future)
            )
        self._report_error(message)

    def _get_last_fitted_history_for_rollback(self) -> UndoHistory:
        """Return the last fitted history, with the newest display."""
        return replace(
            self._fitted_history,
            state=with_display_settings_from(self._fitted_history.state, self._newest_state),
        )

    def _build_and_publish_snapshot(self, state: State, history: UndoHistory) -> None:
        snapshot = build_snapshot(state, self._client.gesture_start_snapshot)
        if not self._client.snapshot.shows_row_labels:
            snapshot = replace(snapshot, shows_row_labels=False)
        if isinstance(snapshot, Snapshot):
            _ = snapshot.guess.coefficients, snapshot.guess.nll  # Raise here, not in a view.
        self._fitted_history = history
        self._client.set_snapshot(snapshot)

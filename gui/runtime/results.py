"""Slow results that views request: robust errors, diagnostics, cross-validation."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import cast

from PySide6.QtCore import QObject, Signal

from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from gui.runtime.job import Job
from gui.runtime.message import Message
from gui.runtime.runner import JobRunner


@dataclass(frozen=True)
class Ready[Value]:
    value: Value


@dataclass(frozen=True)
class Pending(Message):
    """The task is running. A view can display this in place of the value."""

    text: str = "Working…"


@dataclass(frozen=True)
class Failed(Message):
    """The task raised or was cancelled, or the data has no such result. `text` gives the cause."""


type Result[Value] = Ready[Value] | Pending | Failed

_CANCELLED = Failed("Stopped.", hint="Click here to compute it.")


class BackgroundResults(QObject):
    """Computes each result once per analysis. It is shared by all views, and freed with the analysis."""

    arrived = Signal()
    busy_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # If set, `get_or_start_computing` computes on the calling thread, as for an exported image.
        self.is_blocking = False
        # Incremented with each `arrived`, so that a view can tell whether it is out of date.
        self.version = 0
        self.runners: dict[str, JobRunner] = {}
        self._analysis_token: object = None
        # By task key. These tasks are not submitted again until `allow_failed_tasks_to_retry`.
        self._failures: dict[Hashable, Failed] = {}

    def get_or_start_computing[Value](
        self,
        label: str,
        snapshot: Snapshot,
        key: Hashable,
        compute: Callable[[Progress], Value],
        passes: float = 1,
    ) -> Result[Value]:
        """Return the result of `compute`, or start it in the background and return `Pending`.

        `label` names the task in the status bar, and has its own thread. `key` holds whatever `compute`
        depends on besides the data and the model. `passes` is its cost, as a multiple of one fit's.
        """
        cache, cache_key = snapshot.analysis.result_cache, (label, key)
        if (cached := cache.get_cached(cache_key)) is not None:
            return cast("Result[Value]", cached)

        def compute_and_cache(progress: Progress) -> Result[Value]:
            return cast(
                "Result[Value]",
                cache.get_or_compute(cache_key, partial(_compute_ready_or_failed, compute, progress)),
            )

        if self.is_blocking or snapshot.analysis.is_within_frame_budget(passes):
            return compute_and_cache(ignore_progress)
        task_key = (snapshot.analysis.cache_token, cache_key)
        if task_key in self._failures:
            return self._failures[task_key]
        if label not in self.runners:
            self.runners[label] = JobRunner(self)
            self.runners[label].busy_changed.connect(self.busy_changed)
        runner = self.runners[label]
        if runner.active_job and runner.active_job.key != task_key:
            runner.cancel_running_and_queued_jobs()
        on_failure = partial(self._record_failure, task_key)
        runner.submit_replacing_queued_job(
            Job(task_key, label, compute_and_cache, self._emit_result_arrived, on_failure)
        )
        return Pending()

    def cancel_stale_tasks(self, snapshot: Snapshot | UnfittedSnapshot) -> None:
        """Cancel the tasks of every analysis other than that of `snapshot`."""
        token = snapshot.analysis.cache_token if isinstance(snapshot, Snapshot) else None
        if token is not self._analysis_token:
            self._analysis_token = token
            self._failures.clear()
            for runner in self.runners.values():
                if runner.active_job and runner.active_job.key[0] is not token:  # type: ignore[index]
                    runner.cancel_running_and_queued_jobs()

    def cancel_all_tasks(self) -> None:
        """Cancel every task. Each reports `Failed` until `allow_failed_tasks_to_retry`."""
        for runner in self.runners.values():
            if runner.active_job:
                self._failures[runner.active_job.key] = _CANCELLED
                runner.cancel_running_and_queued_jobs()
        self._emit_result_arrived()

    def allow_failed_tasks_to_retry(self) -> None:
        """Let cancelled and failed tasks be submitted again."""
        if self._failures:
            self._failures.clear()
            self._emit_result_arrived()

    def _record_failure(self, task_key: Hashable, message: str) -> None:
        self._failures[task_key] = Failed(message, hint="Click here to try again.")
        self._emit_result_arrived()

    def _emit_result_arrived(self, _: object = None) -> None:
        self.version += 1
        self.arrived.emit()


def _compute_ready_or_failed[Value](
    compute: Callable[[Progress], Value], progress: Progress
) -> Ready[Value] | Failed:
    try:
        return Ready(compute(progress))
    except InputError as error:  # Deterministic, so it is cached like a value.
        return Failed(str(error))

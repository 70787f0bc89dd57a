"""Passes work between the GUI thread and worker threads."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from core.util.arrays import Progress
from core.util.errors import Cancelled
from gui.runtime import tuning
from gui.runtime.exceptions import log_and_describe_exception
from gui.runtime.job import Job, wait_for_future

_STOP_TIMEOUT_SECONDS = 2


class JobRunner(QObject):
    """Finishes the running job and then starts the newest one submitted, so that a drag never starves."""

    busy_changed = Signal()
    _job_done = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running_job: Job | None = None
        self._queued_job: Job | None = None
        self._job_done.connect(self._deliver_result_and_start_next, Qt.ConnectionType.QueuedConnection)

    @property
    def active_job(self) -> Job | None:
        """The next job whose result will be delivered."""
        running = self._running_job
        return running if running and not running.is_cancelled else self._queued_job

    def submit_replacing_queued_job(self, job: Job) -> None:
        """Replace the queued job with `job`, or with none if a job with its key is running."""
        running = self._running_job
        is_duplicate = running and not running.is_cancelled and running.key == job.key
        self._queued_job = None if is_duplicate else job
        self._start_queued_job()

    def call_after_active_job_succeeds(self, callback: Callable[[], object]) -> bool:
        """Call `callback` once `active_job` succeeds. With no job, return False and do not call it."""
        if job := self.active_job:
            job.completion_callbacks.append(callback)
        return job is not None

    def cancel_running_and_queued_jobs(self) -> None:
        self._queued_job = None
        if self._running_job:
            self._running_job.cancel()
        self.busy_changed.emit()

    def wait_and_deliver_result(self, timeout_seconds: float | None = None) -> None:
        """Block until the running job is done and deliver its result, or until the timeout."""
        if self._running_job:
            self._running_job.join(timeout_seconds)
        self._deliver_result_and_start_next()

    def _start_queued_job(self) -> None:
        if self._running_job is None and self._queued_job:
            self._running_job, self._queued_job = self._queued_job, None
            self._running_job.start_worker_thread(self._emit_job_done, tuning.block_worker_while_paused)
        self.busy_changed.emit()

    def _emit_job_done(self) -> None:
        with contextlib.suppress(RuntimeError):  # The runner has been deleted with its window.
            self._job_done.emit()

    def _deliver_result_and_start_next(self) -> None:
        if not ((job := self._running_job) and job.is_done):
            return
        future = (
            job.join_and_take_future()
        )  # Joins the thread, whose last signal must not be emitted during exit.
        self._running_job = None
        self._start_queued_job()
        if isinstance(error := future.exception(), Cancelled):
            return
        message = (
            None if error is None else log_and_describe_exception(error)
        )  # Logs an internal error even if cancelled.
        if job.is_cancelled:
            return
        with tuning.pause_workers():
            if message is not None:
                job.on_failure(message)
                return
            job.on_success(future.result())
            for callback in job.completion_callbacks:
                callback()


def cancel_and_join_child_runners(owner: QObject) -> None:
    """Cancel and wait for every runner under `owner`. A job running at exit would outlive its libraries."""
    runners = owner.findChildren(JobRunner)
    for runner in runners:
        runner.cancel_running_and_queued_jobs()
    for runner in runners:
        runner.wait_and_deliver_result(_STOP_TIMEOUT_SECONDS)


class MainThreadInvoker(QObject):
    """Lets a job call functions on the GUI thread, which owns the widgets."""

    _posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._posted.connect(self._run_posted_function, Qt.ConnectionType.QueuedConnection)

    def post_without_waiting(self, function: Callable[[], object]) -> None:
        """Queue `function` and return without waiting for it."""
        tuning.yield_to_input_events()
        self._posted.emit(function)

    def call_and_wait_for_result[Value](self, function: Callable[[], Value], progress: Progress) -> Value:
        """Return `function()`. `progress` can cancel the wait, as when the GUI thread waits for the job."""
        future: Future[Value] = Future()

        def resolve_future() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        progress(0)
        self.post_without_waiting(resolve_future)
        wait_for_future(future, lambda: progress(0))
        return future.result()

    def _run_posted_function(self, function: Callable[[], object]) -> None:
        function()


def run_one_step_per_event_iteration(owner: QObject, steps: Iterator[None]) -> None:
    """Run the first of `steps` now and one more per event-loop iteration, until `owner` is deleted."""
    for _ in steps:
        QTimer.singleShot(1, owner, lambda: run_one_step_per_event_iteration(owner, steps))
        break

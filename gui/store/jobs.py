"""A store's job runners: one for each kind of task, so that no kind waits for another."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from gui.runtime.job import Job
from gui.runtime.results import BackgroundResults
from gui.runtime.runner import JobRunner


class JobRunners(QObject):
    busy_changed = Signal()

    def __init__(self, parent: QObject, results: BackgroundResults) -> None:
        super().__init__(parent)
        self._results = results
        self.fit_runner, self.histogram_runner, self.load_runner = (
            JobRunner(self),
            JobRunner(self),
            JobRunner(self),
        )
        self.selection_runner, self.task_runner = JobRunner(self), JobRunner(self)
        # A runner keeps only its newest queued job, and no other job may replace a save.
        self.save_runner = JobRunner(self)
        # A pool, because each plot bins its own rows.
        self._binning_runners: list[JobRunner] = []
        for source in (
            self.fit_runner,
            self.load_runner,
            self.selection_runner,
            self.task_runner,
            self.save_runner,
            results,
        ):
            source.busy_changed.connect(self.busy_changed)

    @property
    def foreground_job(self) -> Job | None:
        """The job that the user is waiting for and can cancel, if any."""
        return next((runner.active_job for runner in self._foreground_runners if runner.active_job), None)

    @property
    def is_busy(self) -> bool:
        return bool(self.foreground_job or self.histogram_runner.active_job)

    def queue_save(self, create_job: Callable[[], Job | None]) -> None:
        """Submit `create_job()`, if not None, after any running save. Closing the window waits for it."""
        if not self.save_runner.call_after_active_job_succeeds(lambda: self.queue_save(create_job)) and (
            job := create_job()
        ):
            self.save_runner.submit_replacing_queued_job(job)

    def submit_binning_job(self, job: Job) -> None:
        """Start `job` on an idle runner of the pool, so that it replaces no other plot's job."""
        runner = next((runner for runner in self._binning_runners if not runner.active_job), None)
        if runner is None:
            self._binning_runners.append(runner := JobRunner(self))
            runner.busy_changed.connect(self.busy_changed)
        runner.submit_replacing_queued_job(job)

    def cancel_all_but_fit(self) -> None:
        """Cancel every foreground job except the fit, whose cancellation needs the store to undo an edit."""
        for runner in (self.load_runner, self.selection_runner, self.task_runner, self.save_runner):
            runner.cancel_running_and_queued_jobs()
        for runner in self._binning_runners:
            if runner.active_job:
                runner.active_job.cancel()  # Its plot reads `is_cancelled`, even if it is still queued.
            runner.cancel_running_and_queued_jobs()
        self._results.cancel_all_tasks()

    @property
    def _foreground_runners(self) -> tuple[JobRunner, ...]:
        return (
            self.save_runner,
            self.load_runner,
            self.fit_runner,
            self.selection_runner,
            self.task_runner,
            *self._results.runners.values(),
            *self._binning_runners,
        )

"""A cancellable computation on its own thread. It imports no Qt, so one can run while Qt is imported."""

import atexit
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

from core.util.arrays import Progress
from core.util.errors import Cancelled

_POLL_SECONDS = 0.05
_EXIT_TIMEOUT_SECONDS = 5


def _do_nothing(*_: object) -> None:
    pass


@dataclass(eq=False)
class Job:
    """`compute` runs on a worker thread. A `JobRunner` calls the callbacks, on the GUI thread."""

    # Jobs with equal keys have equal results.
    key: Hashable
    # Displayed in the status bar.
    label: str
    compute: Callable[[Progress], Any]
    on_success: Callable[[Any], object] = _do_nothing
    on_failure: Callable[[str], None] = _do_nothing
    # Called after `on_success`.
    completion_callbacks: list[Callable[[], object]] = field(default_factory=list, init=False)
    progress: float = field(default=0.0, init=False)
    is_cancelled: bool = field(default=False, init=False)
    _future: Future[Any] | None = field(default_factory=Future, init=False)
    _thread: Thread | None = field(default=None, init=False)

    @property
    def is_done(self) -> bool:
        return self._future is None or self._future.done()

    def start_worker_thread(
        self, on_done: Callable[[], None] = _do_nothing, on_progress: Callable[[], None] = _do_nothing
    ) -> None:
        """Start `compute`. Both callbacks run on its thread, and `on_progress` may block it."""

        def record_progress_or_raise_cancelled(fraction: float) -> None:
            on_progress()
            if self.is_cancelled:
                raise Cancelled
            self.progress = fraction

        def compute_and_resolve_future() -> None:
            assert self._future is not None
            try:
                self._future.set_result(self.compute(record_progress_or_raise_cancelled))
            except Cancelled:
                self._future.set_exception(Cancelled())  # With no traceback, whose frames hold arrays.
            except Exception as error:
                self._future.set_exception(error)
            on_done()

        # Not a ThreadPoolExecutor: exit joins its threads with no timeout, and LAPACK cannot be cancelled.
        self._thread = Thread(target=compute_and_resolve_future, daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Make the next progress report of `compute` raise `Cancelled`."""
        self.is_cancelled = True

    def join(self, timeout_seconds: float | None = None) -> None:
        if self._thread:
            self._thread.join(timeout_seconds)

    def join_and_take_future(self) -> Future[Any]:
        """Return the future of a job that is done, and drop it so that the job keeps no result alive."""
        self.join()
        future, self._future = self._future, None
        assert future is not None, "The future was already taken."
        return future

    def wait_for_result(self, progress: Progress) -> Any:
        """Block until the result is ready. `progress` receives this job's progress, and can cancel it."""
        assert self._future is not None
        try:
            wait_for_future(self._future, lambda: progress(self.progress))
        except Cancelled:
            self.cancel()
            raise
        return self.join_and_take_future().result()


def start_job_without_runner(compute: Callable[[Progress], Any]) -> Job:
    """Start a job that has no runner. Exit cancels it and waits, since it must not outlive its libraries."""
    job = Job(object(), "", compute)
    job.start_worker_thread()
    atexit.register(job.join, _EXIT_TIMEOUT_SECONDS)
    atexit.register(job.cancel)  # The last to be registered runs first.
    return job


def wait_for_future(future: Future[Any], on_poll: Callable[[], None]) -> None:
    """Block until `future` is done. `on_poll` is called periodically, and can raise to end the wait."""
    while wait([future], _POLL_SECONDS).not_done:
        on_poll()

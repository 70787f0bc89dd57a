"""Autosave of unsaved work, and recovery after a crash. Each window locks its own autosave."""

import os
import secrets
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer
from PySide6.QtWidgets import QWidget

from core.io.project.autosave import Autosave, AutosaveMetadata
from core.util.arrays import Progress
from core.util.errors import InputError
from core.workspace.state import State
from gui.documents.saving.prompt import ButtonRole, PromptButton, show_prompt
from gui.documents.saving.save_controller import SaveController
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner, cancel_and_join_child_runners
from gui.runtime.tuning import make_gesture_pausing_progress
from gui.store.store import Store

_AUTOSAVE_DELAY_MS = 1500


class AutosaveLock:
    """An autosave and its lock file. The lock becomes stale when its process exits, never by age."""

    def __init__(self, directory: Path) -> None:
        self.autosave, self.lock_file = Autosave(directory), QLockFile(f"{directory}.lock")
        self.lock_file.setStaleLockTime(0)

    def try_acquire(self) -> bool:
        return self.lock_file.isLocked() or self.lock_file.tryLock(0)

    def delete_autosave_and_unlock(self) -> None:
        if self.lock_file.isLocked():
            shutil.rmtree(self.autosave.directory, ignore_errors=True)
            self.lock_file.unlock()


class RecoveryController(QObject):
    """Autosaves the window's state after `enable_autosave`, so that offscreen renders write nothing."""

    def __init__(self, store: Store, save_controller: SaveController, window: QWidget) -> None:
        super().__init__(window)
        self._store, self._save_controller, self._window = store, save_controller, window
        self.worker = JobRunner(self)
        self.timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MS)
        self.timer.timeout.connect(self._start_autosave_job)
        self._own_lock: AutosaveLock | None = None
        self._autosaved_state: State | None = None
        self._has_reported_failure = False

    @property
    def is_autosave_enabled(self) -> bool:
        return self._own_lock is not None

    def enable_autosave(self, directory: Path) -> None:
        self._own_lock = AutosaveLock(directory / secrets.token_hex(8))
        self._store.changed.connect(self._schedule_or_discard_autosave)
        self._save_controller.changed.connect(self._schedule_or_discard_autosave)

    def prompt_to_recover_autosave(self, recover: Callable[[AutosaveLock], object]) -> None:
        """Offer the newest autosave that no running window has locked. Others remain for the next start."""
        assert self._own_lock
        autosave_locks = [
            AutosaveLock(directory)
            for directory in self._own_lock.autosave.directory.parent.glob("[0-9a-f]" * 16)
        ]
        for autosave_lock in sorted(
            autosave_locks, key=lambda candidate: -(candidate.autosave.modified_time or 0)
        ):
            if not autosave_lock.try_acquire():
                continue
            if (modified_time := autosave_lock.autosave.modified_time) is None:
                autosave_lock.delete_autosave_and_unlock()
                continue
            title = autosave_lock.autosave.metadata.title.decode(errors="replace") or "your work"
            show_prompt(
                self._window,
                f"Recover “{title}”?",
                f"Plumbline stopped before it was saved. It is as it stood on "
                f"{time.strftime('%d %B at %H:%M', time.localtime(modified_time)).lstrip('0')}.",
                PromptButton(
                    "Recover", "Open the unsaved work", ButtonRole.AcceptRole, partial(recover, autosave_lock)
                ),
                PromptButton(
                    "Discard",
                    "Delete the unsaved work",
                    ButtonRole.DestructiveRole,
                    partial(self._discard_and_prompt_next, autosave_lock, recover),
                ),
                PromptButton(
                    "Later",
                    "Ask again at the next start",
                    ButtonRole.RejectRole,
                    autosave_lock.lock_file.unlock,
                ),
            )
            return

    def adopt_autosave(self, autosave_lock: AutosaveLock) -> None:
        """Continue the autosave of `autosave_lock` in this window, so that it survives a second crash."""
        self.stop_and_delete_autosave()
        self._own_lock, self._autosaved_state = autosave_lock, self._store.state

    def stop_and_delete_autosave(self) -> None:
        self.timer.stop()
        cancel_and_join_child_runners(self)
        if self._own_lock:
            self._own_lock.delete_autosave_and_unlock()
        self._own_lock = None

    def _discard_and_prompt_next(
        self, autosave_lock: AutosaveLock, recover: Callable[[AutosaveLock], object]
    ) -> None:
        autosave_lock.delete_autosave_and_unlock()
        self.prompt_to_recover_autosave(recover)

    def _schedule_or_discard_autosave(self) -> None:
        if self._own_lock is None or self._store.is_in_gesture:
            return
        if not self._save_controller.unsaved_change_descriptions:
            if self._autosaved_state:
                self._autosaved_state, autosave = None, self._own_lock.autosave
                self.worker.cancel_running_and_queued_jobs()
                self.worker.submit_replacing_queued_job(
                    Job(object(), "", lambda _: autosave.delete_saved_files(), _ignore_result, _ignore_result)
                )
        elif self._is_autosave_stale and not self.timer.isActive():
            self.timer.start()

    @property
    def _is_autosave_stale(self) -> bool:
        """Whether an autosave is due.

        Slider and camera changes are saved with one, but do not trigger one.
        """
        last_state = self._autosaved_state
        return (
            last_state is None
            or replace(self._store.state, guess=last_state.guess, display=last_state.display) != last_state
        )

    def _start_autosave_job(self) -> None:
        """Start an autosave unless a gesture or a fit is active. The end of either restarts the timer."""
        store, autosave_lock = self._store, self._own_lock
        if (
            autosave_lock is None
            or store.is_in_gesture
            or store.jobs.fit_runner.active_job
            or not self._save_controller.unsaved_change_descriptions
        ):
            return
        self._autosaved_state = state = store.state
        save_controller = self._save_controller
        metadata = AutosaveMetadata(
            save_controller.title.encode(errors="replace"),
            os.fsencode(save_controller.path or ""),
            save_controller.revision,
        )

        def lock_and_write_autosave(progress: Progress) -> None:
            try:
                autosave_lock.autosave.directory.parent.mkdir(parents=True, exist_ok=True)
                if not autosave_lock.try_acquire():
                    raise OSError(0, "its lock file cannot be created")
                autosave_lock.autosave.write_state(
                    state, metadata, make_gesture_pausing_progress(progress, lambda: store.is_in_gesture)
                )
            except OSError as error:
                raise InputError(
                    f"{autosave_lock.autosave.directory} could not be written: {error.strerror}."
                ) from None

        self.worker.submit_replacing_queued_job(
            Job(object(), "", lock_and_write_autosave, _ignore_result, self._report_autosave_failure_once)
        )

    def _report_autosave_failure_once(self, message: str) -> None:
        if not self._has_reported_failure:
            self._has_reported_failure = True
            self._store.failed.emit(f"A crash would lose your unsaved work, so save it soon. {message}")


def _ignore_result(result: object) -> None:
    """Do nothing: no caller uses the result of an autosave job."""

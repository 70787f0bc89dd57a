"""Replacement of the window's state by a saved document. A failure leaves the window unchanged."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from core.io.project.document import read_revision_digest
from core.io.project.unsaved import describe_changes_since_save
from core.util.arrays import Progress, build_step_progress_callback
from core.util.errors import InputError
from core.workspace.examples import TEXTBOOK
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.state import State
from gui.documents.saving.recovery import AutosaveLock, RecoveryController
from gui.documents.saving.save_controller import Callback, SaveController
from gui.documents.saving.validation import load_validated_document, validate_layout_and_view_names
from gui.runtime.job import Job
from gui.store.store import Store


class DocumentController(QObject):
    # Emitted after another document, with or without scenes, is displayed.
    opened = Signal()
    failed = Signal(str)

    def __init__(self, store: Store, window: QWidget) -> None:
        super().__init__(window)
        self._store, self._is_close_confirmed = store, False
        self.save_controller = SaveController(store, window)
        self.recovery = RecoveryController(store, self.save_controller, window)

    def open_document(self, path: Path, on_done: Callback = lambda: None) -> None:
        revision = ""

        def read_revision_and_state(progress: Progress) -> State:
            nonlocal revision
            # Read before loading, so that an intervening write is detected. Loading reports any I/O error.
            with suppress(OSError):
                revision = read_revision_digest(path)
            return load_validated_document(path, progress)

        def show_loaded_document(state: State) -> None:
            self._replace_document(state, path.resolve(), revision)
            on_done()

        self._prompt_to_save_and_load(path.name, read_revision_and_state, show_loaded_document)

    def prompt_to_save_and_open_default_example(self) -> None:
        def reset_to_default_example() -> None:
            self._store.jobs.load_runner.cancel_running_and_queued_jobs()
            self._replace_document(create_example_state(TEXTBOOK))

        self.save_controller.prompt_to_save_if_modified(reset_to_default_example)

    def allow_close_or_prompt_to_save(self, close: Callback, is_user_initiated: bool) -> bool:
        """Return whether the window may close now. If not, prompt to save, and then call `close`.

        Only a programmatic close of a window without autosave skips the prompt.
        """
        should_prompt = (
            is_user_initiated or self.recovery.is_autosave_enabled
        ) and not self._is_close_confirmed
        if should_prompt and (
            self.save_controller.unsaved_change_descriptions or self.save_controller.is_saving
        ):
            self.prompt_to_save_and_close(close)
            return False
        self.recovery.stop_and_delete_autosave()
        return True

    def prompt_to_save_and_close(self, close: Callback) -> None:
        def close_without_prompt() -> None:
            self._is_close_confirmed = True
            close()

        self.save_controller.prompt_to_save_if_modified(close_without_prompt)

    def offer_autosave_recovery(self) -> None:
        self.recovery.prompt_to_recover_autosave(self._recover_autosave)

    def _recover_autosave(self, autosave_lock: AutosaveLock) -> None:
        def show_recovered_document(state: State) -> None:
            metadata = autosave_lock.autosave.metadata
            path = Path(os.fsdecode(metadata.path)) if metadata.path else None
            self._replace_document(state, path, metadata.revision, is_recovered=True)
            self.recovery.adopt_autosave(autosave_lock)

        name = "The unsaved work"
        self._prompt_to_save_and_load(
            name.lower(),
            lambda progress: validate_layout_and_view_names(
                autosave_lock.autosave.read_state(progress), name
            ),
            show_recovered_document,
        )

    def _prompt_to_save_and_load(
        self, name: str, read_state: Callable[[Progress], State], on_loaded: Callable[[State], None]
    ) -> None:
        """Prompt to save, then load. The prompt is first, since it may save to the file that will be read."""

        def load_and_fit(progress: Progress) -> State:
            state = read_state(build_step_progress_callback(progress, 0, 2))
            try:
                build_snapshot(state, progress=build_step_progress_callback(progress, 1, 2))
            except InputError as error:
                raise InputError(f"The model in {name} cannot be fitted. {error}") from None
            return state

        def submit_load_job() -> None:
            confirmed_state = self._store.state

            def apply_or_reconfirm_loaded_state(state: State) -> None:
                if self.save_controller.defer_if_saving(partial(apply_or_reconfirm_loaded_state, state)):
                    return  # Otherwise that save would give this document its own path.
                if self.save_controller.unsaved_change_descriptions and describe_changes_since_save(
                    self._store.state, confirmed_state, has_file=True
                ):
                    self._prompt_to_save_and_load(
                        name, read_state, on_loaded
                    )  # The state was edited during the load.
                else:
                    on_loaded(state)

            self._store.jobs.load_runner.cancel_running_and_queued_jobs()
            self._store.jobs.load_runner.submit_replacing_queued_job(
                Job(
                    object(),
                    f"Opening {name}",
                    load_and_fit,
                    apply_or_reconfirm_loaded_state,
                    self.failed.emit,
                )
            )

        self.save_controller.prompt_to_save_if_modified(submit_load_job)

    def _replace_document(
        self, state: State, path: Path | None = None, revision: str = "", is_recovered: bool = False
    ) -> None:
        self._store.interrupted.emit()
        self._store.apply_edit(lambda _: state, "Open")
        self._store.clear_undo_history()  # Undo must not restore one file's state under another's path.
        self.save_controller.record_saved_state_and_path(
            state if path or is_recovered else None, path, revision, is_recovered
        )
        self.opened.emit()

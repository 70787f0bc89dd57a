"""Tracking of the document's file, saving to it, and prompts before unsaved changes are lost."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

import resources
from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.data.table import Table
from core.io.project import document, unsaved
from core.model.spec import Model
from core.util.arrays import Progress
from core.util.text import join_with_conjunction
from core.workspace.snapshot import build_snapshot
from core.workspace.state import State
from core.workspace.talk.bundled import TALKS
from gui.documents.saving.prompt import CANCEL, ButtonRole, PromptButton, show_prompt
from gui.documents.saving.validation import validate_layout_and_view_names
from gui.runtime.job import Job
from gui.store import recent_files
from gui.store.store import Store
from gui.widgets.file_dialogs import get_default_directory, show_save_dialog

type Callback = Callable[[], object]


def is_loading_placeholder_state(state: State) -> bool:
    """Return whether `state` is the empty state that the window shows while its first file is read."""
    return isinstance(data := state.source.data, Table) and not data.columns


class SaveController(QObject):
    # Emitted when the document's path or saved state changes.
    changed = Signal()

    def __init__(self, store: Store, window: QWidget) -> None:
        super().__init__(window)
        self._store, self._window = store, window
        self._saved_state: State | None = None
        self._path: Path | None = None
        # The revision of the file when it was last opened or saved here.
        self.revision = ""
        self._name = ""
        self._is_recovered = False
        # Whether other data was opened with no scenes to link it to the file. Save must not overwrite that.
        self._is_detached = False
        # The model that each user table opened with, keyed by path so that it survives a reload.
        self._initial_models: dict[Path, Model] = {}
        self._record_model_of_opened_table()

    @property
    def path(self) -> Path | None:
        return self._path if self._is_linked_to_saved_document else None

    @property
    def title(self) -> str:
        return (
            self._name
            if self._is_linked_to_saved_document and self._name
            else self._store.snapshot.state.source.title
        )

    @property
    def unsaved_change_descriptions(self) -> list[str]:
        descriptions = unsaved.describe_changes_since_save(
            self._store.state, self._saved_state, self.path is not None, self._model_when_table_was_opened
        )
        return descriptions or ["the recovered work"] * (
            self._is_recovered and self._is_linked_to_saved_document
        )

    @property
    def is_saving(self) -> bool:
        return self._store.jobs.save_runner.active_job is not None

    def record_saved_state_and_path(
        self, state: State | None, path: Path | None = None, revision: str = "", is_recovered: bool = False
    ) -> None:
        """Record that `path` contains `state` at `revision`. A bundled talk becomes an untitled copy."""
        is_bundled = path is not None and path.is_relative_to(
            (resources.RESOURCE_DIRECTORY / "talks").resolve()
        )
        self._saved_state, self._is_recovered, self._is_detached = state, is_recovered, False
        self._path, self.revision = None if is_bundled else path, revision
        self._name = "" if path is None else path.name
        if path and is_bundled:
            self._name = f"Copy of {TALKS.get(path.stem, path.stem)}"
        if self._path and not is_recovered:
            recent_files.add_entry(self._path, DEFAULT_READ_OPTIONS)
        self.changed.emit()

    def save_document(self, on_done: Callback = lambda: None) -> None:
        if self.path:
            self.queue_save_to_path(self.path, on_done)
        else:
            self.save_as(on_done)

    def save_as(self, on_done: Callback = lambda: None, name_suffix: str = "") -> None:
        initial_path = self.suggest_save_path(name_suffix)
        show_save_dialog(
            self._window,
            "Save your work",
            initial_path,
            "Plumbline",
            partial(self._save_with_plumb_extension, on_done=on_done),
        )

    def suggest_save_path(self, name_suffix: str = "") -> Path:
        """Return the path that a file dialog starts with, with `name_suffix` appended to its stem."""
        source = self._store.state.source
        stem = re.sub(r'[\\/:*?"<>|]', " ", source.path.stem if source.path else self.title)[:80].strip()
        path = self.path or get_default_directory(source) / f"{stem}{document.SUFFIX}"
        return path.with_stem(path.stem + name_suffix)

    def queue_save_to_path(
        self, path: Path, on_done: Callback = lambda: None, replaced_revision: str | None = None
    ) -> None:
        """Queue a save to `path`.

        `replaced_revision` is another writer's revision that may be overwritten.
        """
        self._store.jobs.queue_save(partial(self._create_save_job, path, on_done, replaced_revision))

    def _create_save_job(self, path: Path, on_done: Callback, replaced_revision: str | None) -> Job | None:
        """Return a job that saves the current state to `path`, or None if there is nothing to save."""
        self._store.end_gesture()
        state, path = self._store.state, path.resolve()
        if is_loading_placeholder_state(state):
            self._store.failed.emit("There is nothing to save until the file has been read.")
            return None
        # For any other path, the file dialog has confirmed the replacement.
        expected_revision = (replaced_revision or self.revision) if path == self._path else None

        def write_document(progress: Progress) -> str | document.FileChangedError:
            build_snapshot(state, progress=progress)  # A pending edit may have no fit, and be reverted.
            try:
                return document.save_document(
                    validate_layout_and_view_names(state, "What would be saved"),
                    path,
                    progress,
                    expected_revision,
                )
            except document.FileChangedError as error:
                return error.with_traceback(None)

        def record_save_or_prompt_on_conflict(result: str | document.FileChangedError) -> None:
            if isinstance(result, str):
                self.record_saved_state_and_path(state, path, result)
                on_done()
            else:
                # No other document may load while the prompt is open, or Replace would save that one.
                job.completion_callbacks.clear()
                self._store.jobs.load_runner.cancel_running_and_queued_jobs()
                self._prompt_about_file_changed_on_disk(path, result.revision, on_done)

        job = Job(
            object(),
            f"Saving {path.name}",
            write_document,
            record_save_or_prompt_on_conflict,
            self._store.failed.emit,
        )
        return job

    def _prompt_about_file_changed_on_disk(self, path: Path, disk_revision: str, on_done: Callback) -> None:
        show_prompt(
            self._window,
            f"“{path.name}” has changed on disk",
            "Another window or program wrote to it after this work was opened or last saved. "
            "Replacing it discards those changes.",
            PromptButton(
                "Save as…",
                "Keep both versions",
                ButtonRole.AcceptRole,
                partial(self.save_as, on_done, " copy"),
            ),
            PromptButton(
                "Replace",
                "Discard the version on disk",
                ButtonRole.DestructiveRole,
                partial(self.queue_save_to_path, path, on_done, disk_revision),
            ),
            CANCEL,
        )

    def prompt_to_save_if_modified(self, on_done: Callback) -> None:
        """Call `on_done`, after a prompt to save if the document has unsaved changes."""
        retry = partial(self.prompt_to_save_if_modified, on_done)
        if self.defer_if_saving(retry):
            return
        if lost_changes := self.unsaved_change_descriptions:
            self._prompt_to_save(lost_changes, retry, on_done)
        else:
            on_done()

    def confirm_lossy_reload(self, lost_edits: str, on_done: Callback) -> None:
        """Call `on_done`, after a prompt if the row edits in `lost_edits` are unsaved."""
        retry = partial(self.confirm_lossy_reload, lost_edits, on_done)
        if self.defer_if_saving(retry):
            return
        state = self._store.state
        if any(
            (saved.source.data, saved.overlay) == (state.source.data, state.overlay)
            for saved in self._saved_live_and_scene_states
        ):
            on_done()
        else:
            self._prompt_to_save(
                [f"{lost_edits}, which cannot be carried over to the new table"], retry, on_done
            )

    def confirm_data_replacement(self, on_done: Callback) -> None:
        """Call `on_done`, after a prompt if replacing the data would lose edits. Scenes are kept."""
        state, retry = self._store.state, partial(self.confirm_data_replacement, on_done)
        if self.defer_if_saving(retry):
            return
        # A talk's file does not preserve the edits: the next Save overwrites it with the new data.
        is_talk = bool(state.scenes)
        preserved_states = (
            [scene.state for scene in state.scenes] if is_talk else self._saved_live_and_scene_states
        )

        def proceed_with_data_replacement() -> None:
            self._is_detached = not (is_talk and self._is_linked_to_saved_document)
            on_done()
            self._record_model_of_opened_table()

        if not (
            lost_changes := unsaved.describe_unsaved_manual_edits(
                state, preserved_states, self._model_when_table_was_opened
            )
        ):
            proceed_with_data_replacement()
        elif is_talk:
            details = (
                f"No scene has {join_with_conjunction(lost_changes)}. To keep that in the talk, "
                f"cancel and capture a scene."
            )
            discard = PromptButton(
                "Discard",
                "Go on without it. The scenes stay",
                ButtonRole.DestructiveRole,
                proceed_with_data_replacement,
            )
            show_prompt(self._window, "Discard what is in no scene?", details, CANCEL, discard)
        else:
            self._prompt_to_save(lost_changes, retry, proceed_with_data_replacement)

    def _record_model_of_opened_table(self) -> None:
        if path := self._store.state.source.path:
            self._initial_models[path] = self._store.state.model

    @property
    def _model_when_table_was_opened(self) -> Model | None:
        path = self._store.state.source.path
        return self._initial_models.get(path) if path else None

    @property
    def _saved_live_and_scene_states(self) -> list[State]:
        return [] if self._is_recovered else unsaved.list_live_and_scene_states(self._saved_state)

    @property
    def _is_linked_to_saved_document(self) -> bool:
        """Whether the state still belongs to the saved document. Undo can reattach a detached state."""
        return self._saved_state is not None and (
            not self._is_detached or self._store.state.source is self._saved_state.source
        )

    def defer_if_saving(self, retry: Callback) -> bool:
        """Return whether a save is running. If so, `retry` is called when it succeeds."""
        return self._store.jobs.save_runner.call_after_active_job_succeeds(retry)

    def _prompt_to_save(self, lost_changes: list[str], on_saved: Callback, on_discarded: Callback) -> None:
        show_prompt(
            self._window,
            f"Save “{self.title}” first?",
            f"What is not saved: {join_with_conjunction(lost_changes)}.",
            PromptButton(
                "Save", "Save, and then go on", ButtonRole.AcceptRole, partial(self.save_document, on_saved)
            ),
            PromptButton("Discard", "Go on without saving", ButtonRole.DestructiveRole, on_discarded),
            CANCEL,
        )

    def _save_with_plumb_extension(self, path: Path, on_done: Callback) -> None:
        """Save to `path`, appending the .plumb suffix if needed so that no table is overwritten."""
        if document.has_plumb_extension(path):
            self.queue_save_to_path(path, on_done)
        elif (suffixed_path := path.with_name(path.name + document.SUFFIX)).exists():
            self._store.failed.emit(
                f"Nothing was saved: {suffixed_path.name} exists. To replace it, pick it by name."
            )
        else:
            self.queue_save_to_path(suffixed_path, on_done)

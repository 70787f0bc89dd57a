"""Loading of data into the window. A failed or cancelled load leaves the current state unchanged."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QWidget

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions, ReadResult
from core.io.project.document import has_plumb_extension
from core.util.errors import InputError
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.examples import EXAMPLES, TEXTBOOK
from core.workspace.initial_state import DEFAULT_MODEL_OPTIONS, ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.state import State
from gui.documents.importing import reloading
from gui.documents.importing.import_task import ImportRequest, ImportResult, read_and_fit_table
from gui.documents.importing.recent_menu import RecentMenu
from gui.documents.importing.startup_load import StartupLoad
from gui.documents.saving.document_controller import DocumentController
from gui.documents.saving.save_controller import Callback, is_loading_placeholder_state
from gui.runtime.job import Job
from gui.store import recent_files
from gui.store.commands import switch_to_layout
from gui.store.store import Store
from gui.widgets.file_dialogs import DOCUMENT_FILTERS, get_default_directory, show_open_dialog
from gui.widgets.mime_data import get_file_or_text

if TYPE_CHECKING:
    from gui.documents.gallery import GalleryDialog
    from gui.documents.importing.preview import ImportPreview

_NO_SOURCE_MESSAGE = "This table came from saved work. To read its file in another way, open that file."


class FileController(QObject):
    """Opens tables, pasted text, examples and documents, with an import preview where one is needed."""

    # Emitted after new data is displayed.
    opened = Signal()

    def __init__(self, store: Store, window: QWidget) -> None:
        super().__init__(window)
        self._store, self._window = store, window
        self._startup_load = StartupLoad(
            store.jobs.load_runner, self._accept_or_preview_import, self._report_load_failure
        )
        self.documents: DocumentController = DocumentController(store, window)
        self.documents.opened.connect(self.opened)
        self.documents.failed.connect(self._startup_load.forward_or_record_failure)
        self.preview: ImportPreview | None = None
        self.gallery: GalleryDialog | None = None
        self.recent_menu = RecentMenu(window, self.open_document_or_import_table, store.failed.emit)
        # Pasted text can be reparsed for as long as its table is displayed or in the undo history.
        self._pasted_texts: WeakKeyDictionary[object, str] = WeakKeyDictionary()
        # Queued, since the loader becomes idle just before it delivers its result.
        store.jobs.load_runner.busy_changed.connect(
            self._open_default_example_if_no_data, Qt.ConnectionType.QueuedConnection
        )

    def show_open_dialog(self) -> None:
        show_open_dialog(
            self._window,
            "Open a table or saved work",
            get_default_directory(),
            DOCUMENT_FILTERS,
            self.open_document_or_import_table,
        )

    def open_document_or_import_table(
        self,
        path: Path,
        options: ReadOptions = DEFAULT_READ_OPTIONS,
        choices: ModelOptions = DEFAULT_MODEL_OPTIONS,
    ) -> None:
        if has_plumb_extension(path):
            self.documents.open_document(path)
        else:
            self._start_import_job(
                ImportRequest(path, options, choices),
                self._accept_or_preview_import,
                self._report_load_failure,
            )

    def open_command_line_file(
        self,
        path: Path,
        options: ReadOptions,
        choices: ModelOptions,
        timeout_seconds: float,
        read_job: Job | None = None,
    ) -> None:
        """Open `path`, waiting up to `timeout_seconds`. An input error in that time is raised, not shown."""
        if not has_plumb_extension(path):
            self._start_import_job(
                ImportRequest(path, options, choices),
                self._startup_load.forward_result_or_record_error,
                self._startup_load.forward_or_record_failure,
                read_job,
            )
        elif (options, replace(choices, layout=None)) == (DEFAULT_READ_OPTIONS, DEFAULT_MODEL_OPTIONS):
            layout = choices.layout
            self.documents.open_document(
                path, lambda: switch_to_layout(self._store, layout) if layout else None
            )
        else:
            raise InputError(f"{path.name} holds its own data and model, so it takes no options for those.")
        self._startup_load.wait_for_load_and_raise_input_error(timeout_seconds)

    def reload_source_file(self) -> None:
        if request := self._build_reload_request():
            self._start_import_job(request, self._accept_retry_or_preview_reload, self._report_load_failure)

    def reopen_import_preview(self) -> None:
        if request := self._build_reload_request():
            self._start_import_job(request, self._show_import_preview, self._report_load_failure)
        else:
            self._store.failed.emit(_NO_SOURCE_MESSAGE)

    def open_table_from_clipboard(self) -> None:
        copied = get_file_or_text(QApplication.clipboard().mimeData())
        if isinstance(copied, Path):
            self.open_document_or_import_table(copied)
        elif copied:
            self._start_import_job(
                ImportRequest(copied), self._accept_or_preview_import, self._report_load_failure
            )
        else:
            self._store.failed.emit("There is no table on the clipboard. Copy some cells, or one file.")

    def show_example_gallery(self) -> None:
        from gui.documents.gallery import GalleryDialog

        if self.gallery is None:
            self.gallery = GalleryDialog(self._window)
            self.gallery.example_selected.connect(self.open_example)
            self.gallery.talk_selected.connect(self.open_document_or_import_table)
        self.gallery.open()

    def open_example(self, example_name: str) -> None:
        title = EXAMPLES[example_name].title
        self._cancel_current_load_and_submit_job(
            Job(
                example_name,
                f"Opening {title}",
                lambda progress: build_snapshot(create_example_state(example_name), progress=progress).state,
                lambda state: self.confirm_and_replace_data(state, f"Open {title}"),
                self._report_load_failure,
            )
        )

    def confirm_and_replace_data(
        self, state: State, undo_label: str, on_done: Callback = lambda: None
    ) -> None:
        """Switch to `state` and keep the scenes. Ask for confirmation if manual edits would be lost."""
        # Otherwise a slow earlier load could replace this data.
        self._store.jobs.load_runner.cancel_running_and_queued_jobs()
        self.documents.save_controller.confirm_data_replacement(
            partial(self._apply_loaded_state, state, undo_label, on_done)
        )

    @property
    def _has_no_data(self) -> bool:
        return is_loading_placeholder_state(self._store.state)

    def _apply_loaded_state(self, state: State, undo_label: str, on_done: Callback) -> None:
        was_empty = self._has_no_data
        self._store.apply_edit(lambda old: replace(state, scenes=old.scenes), undo_label)
        if was_empty:
            self._store.clear_undo_history()
        self.opened.emit()
        on_done()

    def _open_default_example_if_no_data(self) -> None:
        if self._has_no_data and not (self._store.jobs.load_runner.active_job or self.preview):
            self.confirm_and_replace_data(create_example_state(TEXTBOOK), "")

    def _build_reload_request(self) -> ImportRequest | None:
        state = self._store.state
        source = state.source.path or self._pasted_texts.get(state.source.data)
        return ImportRequest(source, state.source.options, previous_state=state) if source else None

    def _start_import_job(
        self,
        request: ImportRequest,
        on_loaded: Callable[[ImportResult], None],
        on_failed: Callable[[str], None],
        reading: ReadResult | Job | None = None,
    ) -> None:
        task = partial(read_and_fit_table, request, reading=reading)
        self._cancel_current_load_and_submit_job(
            Job(request, f"Reading {request.source_name}", task, on_loaded, on_failed)
        )

    def _cancel_current_load_and_submit_job(self, job: Job) -> None:
        self._store.jobs.load_runner.cancel_running_and_queued_jobs()
        self._store.jobs.load_runner.submit_replacing_queued_job(job)

    def _report_load_failure(self, message: str) -> None:
        """Open the default example if there is no data, then show `message` as an error."""
        self._open_default_example_if_no_data()  # First, because new data clears the message.
        self._store.failed.emit(message)

    def _accept_or_preview_import(self, result: ImportResult) -> None:
        if result.state and result.reading and result.reading.has_no_import_issues and not result.usage_error:
            self._apply_import_result(result, *result.messages_with_unused_columns)
        else:
            self._show_import_preview(result)

    def _accept_retry_or_preview_reload(self, result: ImportResult) -> None:
        previous, current = result.request.previous_state, self._store.state
        if previous is None or previous.source != current.source:
            return  # An undo has switched to other data.
        if build_analysis_cache_key(previous) != build_analysis_cache_key(current):
            self._start_import_job(
                replace(result.request, previous_state=current),
                self._accept_retry_or_preview_reload,
                self._report_load_failure,
                result.reading,
            )
        elif result.state and result.reading:
            known_notes = set(self._store.snapshot.table.notes)
            new_notes = (note for note in result.reading.table.notes if note not in known_notes)
            self._apply_import_result(result, *result.messages_with_unused_columns, *new_notes)
        else:
            self._show_import_preview(result)

    def _show_import_preview(self, result: ImportResult) -> None:
        from gui.documents.importing.preview import ImportPreview

        if self.preview:
            self.preview.reject()
        self.preview = ImportPreview(
            self._window, self._store.jobs.load_runner, self._start_import_job, result
        )
        self.preview.finished.connect(partial(self._accept_or_cancel_previewed_import, self.preview))
        self.preview.open()

    def _accept_or_cancel_previewed_import(self, preview: ImportPreview, is_accepted: int) -> None:
        self.preview = None
        preview.deleteLater()
        if is_accepted:
            self._apply_import_result(preview.import_result)
        else:
            self._store.jobs.load_runner.cancel_running_and_queued_jobs()

    def _apply_import_result(self, result: ImportResult, *messages: str) -> None:
        request, state = result.request, result.state
        assert state is not None
        if request.previous_state:
            state = reloading.transfer_guess_locks_and_settings(state, self._store.state)
        if isinstance(request.source, str):
            self._pasted_texts[state.source.data] = request.source
        elif state.source.path:
            recent_files.add_entry(state.source.path, request.options)

        def show_import_messages() -> None:
            if messages:
                self._store.failed.emit(" ".join(messages))
            elif request.previous_state:
                self._store.confirmation_posted.emit(f"Reloaded {request.source_name}.")

        if request.previous_state:  # A reload: `messages` report what could not be transferred.
            self._store.jobs.load_runner.cancel_running_and_queued_jobs()
            apply_state = partial(
                self._apply_loaded_state, state, f"Reload {request.source_name}", show_import_messages
            )
            if result.lost_edits:
                self.documents.save_controller.confirm_lossy_reload(result.lost_edits, apply_state)
            else:
                apply_state()
        else:
            self.confirm_and_replace_data(state, f"Open {request.source_name}", show_import_messages)

"""Predictions for new rows, which are pasted or come from a second file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QEvent, QMimeData, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication
from shiboken6 import isValid

from core.data.table import Table
from core.io.export.files import prepend_bom, reject_input_overwrite, write_text_atomically
from core.model.derived import list_source_column_names
from core.model.design import Design
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import Predictor
from core.util.arrays import Progress
from core.util.text import format_count_with_noun, join_with_conjunction
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting.card import Card
from gui.plotting.shared_requests import is_pending_during_hyperparameter_drag
from gui.runtime.job import Job
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.predict.prediction_table import PredictionTable
from gui.views.predict.predictor_request import request_predictor_and_data_domain
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.file_dialogs import TABLE_FILTERS, get_default_directory, show_open_dialog, show_save_dialog
from gui.widgets.mime_data import get_file_or_text, get_local_files
from gui.widgets.tooltips import set_enabled_with_reason

if TYPE_CHECKING:
    from core.statistics.prediction.batch import BatchPrediction

_KEYS = QKeySequence.StandardKey


class PredictionsView(Card):
    name = "predictions"
    heading = "New rows"
    supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        # The displayed predictions, which Copy and Save export.
        self.batch: BatchPrediction | None = None
        # Files that were read here, which must never be overwritten.
        self._input_paths: set[Path] = set()
        self._status_prefix = ""
        self.table = PredictionTable()
        self.body.addWidget(self.table)
        self._add_header_button("Paste", "Predict the rows on the clipboard", self.paste_rows_to_predict)
        self._add_header_button("Open…", "Predict the rows of a file", self._show_open_rows_dialog)
        self.copy_button = self._add_header_button(
            "Copy", "Copy every row, for a spreadsheet", self.copy_predictions_to_clipboard
        )
        self.save_button = self._add_header_button(
            "Save…", "Save every row as CSV", self._show_save_predictions_dialog
        )
        self.clear_button = self._add_header_button(
            "Clear", "Take these rows away", partial(self._set_rows_to_predict, None)
        )
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAcceptDrops(True)

    @property
    def rows_to_predict(self) -> Table | None:
        return self.store.snapshot.state.new_rows

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        if self.rows_to_predict is None:
            shortcut = QKeySequence(_KEYS.Paste).toString(QKeySequence.SequenceFormat.NativeText)
            names = join_with_conjunction(
                [name[:30] for name in list_source_column_names(snapshot.state.model.predictor_names)], 5
            )
            requirement = f"\nThey need {names}." * bool(names)
            return (
                f"To predict many rows, open or drop a file, or click here and press {shortcut}.{requirement}"
            )
        if not isinstance(result := request_predictor_and_data_domain(self.store, snapshot), Ready):
            return result
        predictor_and_hull = result.value
        work, pass_count = (
            partial(_predict_batch, self.rows_to_predict, *predictor_and_hull),
            self.rows_to_predict.row_count / snapshot.least_squares.n,
        )
        batch_result = self.store.results.get_or_start_computing(
            "Predicting", snapshot, (self.rows_to_predict, predictor_and_hull[0]), work, pass_count
        )
        if not isinstance(batch_result, Ready):
            return (
                None
                if self.batch and is_pending_during_hyperparameter_drag(snapshot, batch_result)
                else batch_result
            )
        batch = batch_result.value
        self._status_prefix *= batch is self.table.table_model.batch
        self.batch = batch
        self.table.set_predictions_and_resize_columns(batch, snapshot.shows_row_labels)
        self.set_caption(self._status_prefix + batch.summary_text)
        return None

    def redraw_if_stale(self) -> None:
        """Also update the Copy, Save and Clear buttons."""
        super().redraw_if_stale()
        if not self.message.isHidden():
            self.batch = None
        for button in (self.copy_button, self.save_button, self.clear_button):
            button.setVisible(self.rows_to_predict is not None)
        for button in (self.copy_button, self.save_button):
            set_enabled_with_reason(button, self.batch is not None, "These rows have no predictions yet.")

    def paste_rows_to_predict(self) -> None:
        self._load_rows_from_mime_data(QApplication.clipboard().mimeData())

    def load_rows_to_predict(self, source: Path | str) -> None:
        if not isinstance(snapshot := self.store.snapshot, Snapshot):
            self.store.failed.emit("There is no fit to predict with yet.")
            return
        if isinstance(source, Path):
            self._input_paths.add(source)
        self.store.jobs.load_runner.cancel_running_and_queued_jobs()
        self._submit_background_job(
            "Reading the new rows",
            partial(_read_new_rows, source, snapshot.least_squares.design),
            self._set_rows_to_predict,
        )

    def copy_predictions_to_clipboard(self) -> None:
        def set_clipboard_and_show_status(row_count: int, cells: str) -> None:
            QApplication.clipboard().setText(cells)
            if isValid(self):
                self._show_status_in_caption(f"Copied {format_count_with_noun(row_count, 'row')}. ")

        if self.batch:
            self._submit_background_job(
                "Copying",
                partial(_format_for_clipboard, self.batch),
                partial(set_clipboard_and_show_status, self.batch.table.row_count),
            )

    def save_predictions_as_csv(self, path: Path) -> None:
        def show_saved_status(_: object) -> None:
            if isValid(self):  # A hidden view may have been deleted in the meantime.
                self._show_status_in_caption(f"Saved as {path.name}. ")

        if self.batch:
            work = partial(
                _write_predictions_csv,
                self.batch,
                self.store.state,
                path,
                self._input_paths | self.store.history.data_file_paths,
            )
            self.store.jobs.queue_save(
                lambda: Job(work, f"Saving {path.name}", work, show_saved_status, self.store.failed.emit)
            )

    def event(self, event: QEvent) -> bool:
        """Accept the paste shortcut's override, so that this card handles it instead of the window."""
        # Override the window's paste shortcut, which would load the clipboard as new data.
        is_paste = isinstance(event, QKeyEvent) and event.matches(_KEYS.Paste)
        if is_paste and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(_KEYS.Paste):
            self.paste_rows_to_predict()
        elif event.matches(_KEYS.Copy):
            self.copy_predictions_to_clipboard()
        else:
            event.ignore()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self._load_rows_from_mime_data(event.mimeData())

    def _add_header_button(self, label: str, tooltip: str, callback: Callable[[], None]) -> Button:
        button = (
            Button(label, tooltip=tooltip, button_style=ButtonStyle.QUIET)
            .connect_click(self.setFocus)
            .connect_click(callback)
        )
        self.buttons.addWidget(button)
        return button

    def _load_rows_from_mime_data(self, mime_data: QMimeData | None) -> None:
        if source := get_file_or_text(mime_data):
            self.load_rows_to_predict(source)
        else:
            self.store.failed.emit("There are no rows to predict there. Give some cells, or one file.")

    def _show_open_rows_dialog(self) -> None:
        show_open_dialog(
            self,
            "Open rows to predict",
            get_default_directory(self.store.state.source),
            TABLE_FILTERS,
            self.load_rows_to_predict,
        )

    def _show_save_predictions_dialog(self) -> None:
        default_path = get_default_directory(self.store.state.source) / "predictions.csv"
        show_save_dialog(self, "Save the predictions", default_path, "CSV", self.save_predictions_as_csv)

    def _submit_background_job(
        self, label: str, work: Callable[[Progress], Any], on_done: Callable[[Any], None]
    ) -> None:
        self.store.jobs.load_runner.submit_replacing_queued_job(
            Job(work, label, work, on_done, self.store.failed.emit)
        )

    def _set_rows_to_predict(self, rows: Table | None) -> None:
        name = "Clear the new rows" if rows is None else "Predict new rows"
        self.store.apply_edit(lambda state: replace(state, new_rows=rows), name)

    def _show_status_in_caption(self, status: str) -> None:
        self._status_prefix, self._drawn_key = status, None
        self.redraw_if_stale()


# These functions import lazily, because polars is not needed until there are new rows.
def _read_new_rows(source: Path | str, design: Design, progress: Progress) -> Table:
    from core.statistics.prediction.new_rows import read_new_rows

    return read_new_rows(source, design, progress)


def _predict_batch(
    rows: Table, predictor: Predictor, hull: DataDomain, progress: Progress
) -> BatchPrediction:
    from core.statistics.prediction.batch import predict_rows

    return predict_rows(rows, predictor, hull, progress)


def _format_for_clipboard(batch: BatchPrediction, progress: Progress) -> str:
    from core.io.export.predictions import format_predictions_as_tsv

    return format_predictions_as_tsv(batch, progress)


def _write_predictions_csv(
    batch: BatchPrediction, state: State, path: Path, input_paths: set[Path], progress: Progress
) -> None:
    from core.io.export.predictions import iter_prediction_csv
    from core.io.export.source_table import reject_source_overwrite

    advice = "Save the predictions under another name."
    reject_input_overwrite(path, input_paths, advice)
    reject_source_overwrite(path, state, advice, progress)
    write_text_atomically(path, prepend_bom(iter_prediction_csv(batch, progress)))

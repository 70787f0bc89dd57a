"""The table of new rows and their predictions. Only the visible cells are formatted."""

from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QHelpEvent, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QTableView, QToolTip

from core.data.table import ColumnKind
from core.plot_data.table.cell_text import select_evenly_spaced_rows
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec, to_qcolor, to_qfont
from gui.widgets.plain_table import PlainTable
from gui.widgets.tooltips import set_tooltip

if TYPE_CHECKING:
    from core.statistics.prediction.batch import BatchPrediction

_DATA, _ALIGN = Qt.ItemDataRole, Qt.AlignmentFlag
_ROOT = QModelIndex()
_NUMBER_FONT, _BOLD_FONT = FontSpec(13, is_tabular=True), FontSpec(13, 600, is_tabular=True)
# The results come first, so that they stay visible however many predictors there are.
_ROW_COLUMN, _PREDICTION_COLUMN, _NOTE_COLUMN, _FIRST_INPUT_COLUMN = 0, 1, 4, 5
_MAX_MEASURED_COLUMNS = 24
# Notes are indented, since the numbers before them are right-aligned.
_GUTTER = "   "


class PredictionTable(PlainTable):
    def __init__(self) -> None:
        super().__init__("Predictions for the new rows")
        self.table_model = _PredictionTableModel(self)
        self._note_width = 0
        self.setModel(self.table_model)
        self.setStyleSheet(
            "QAbstractScrollArea::corner { border: none; } QHeaderView::section { padding: 3px; }"
        )
        self.horizontalHeader().setFont(to_qfont(CAPTION))
        self.verticalHeader().hide()

    def set_predictions_and_resize_columns(self, batch: BatchPrediction, shows_row_labels: bool) -> None:
        previous_batch = self.table_model.batch
        if batch is previous_batch and shows_row_labels == self.table_model.shows_row_labels:
            return
        self.table_model.shows_row_labels = shows_row_labels
        scroll_offset = (
            self.verticalScrollBar().value() if previous_batch and previous_batch.table is batch.table else 0
        )
        self.table_model.set_predictions(batch)
        rows = select_evenly_spaced_rows(batch.table.row_count)[::-3].tolist()
        for column_index, title in enumerate(self.table_model.titles[:_MAX_MEASURED_COLUMNS]):
            samples = (
                batch.row_notes.levels
                if column_index == _NOTE_COLUMN
                else [self.table_model.format_cell(row, column_index) for row in rows]
            )
            max_width = max(
                text.measure_string_width(title[:80], CAPTION),
                *(text.measure_string_width(sample[:80], _NUMBER_FONT) for sample in samples),
            )
            self.setColumnWidth(
                column_index, min(round(max_width) + 20, 380 if column_index == _NOTE_COLUMN else 250)
            )
        self._note_width = self.columnWidth(_NOTE_COLUMN) or 380
        self.setColumnHidden(_NOTE_COLUMN, not any(batch.row_notes.levels))
        for column_index in range(_PREDICTION_COLUMN + 1, _NOTE_COLUMN):
            self.setColumnHidden(column_index, batch.predictor.fit_without_intervals is not None)
        self._resize_note_column()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scroll_offset)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Also resize the note column."""
        super().resizeEvent(event)
        self._resize_note_column()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Propagate Copy and Paste to the card, and handle other keys as usual."""
        if event.matches(QKeySequence.StandardKey.Copy) or event.matches(QKeySequence.StandardKey.Paste):
            event.ignore()  # Propagate to the card.
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        """Show the row's note as its tooltip."""
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            set_tooltip(self.viewport(), self.table_model.format_cell(index.row(), _NOTE_COLUMN))
            QToolTip.showText(event.globalPos(), self.viewport().toolTip(), self.viewport())
            return True
        return super().viewportEvent(event)

    def _resize_note_column(self) -> None:
        """Fit the note column to the viewport, so a long note is elided instead of clipped mid-number."""
        available_width = self.viewport().width() - sum(map(self.columnWidth, range(_NOTE_COLUMN)))
        self.setColumnWidth(_NOTE_COLUMN, min(self._note_width, max(available_width, 180)))


class _PredictionTableModel(QAbstractTableModel):
    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self.batch: BatchPrediction | None = None
        self.titles: list[str] = []
        self.shows_row_labels = False

    def set_predictions(self, batch: BatchPrediction) -> None:
        self.beginResetModel()
        self.batch, self._row_count, self._inputs = batch, batch.table.row_count, list(batch.inputs.values())
        used = set(self._inputs)
        labels = (
            column for column in batch.table.columns if column.kind is ColumnKind.LABEL and column not in used
        )
        self._label_column = next(labels, None) if self.shows_row_labels else None
        self.titles = [
            "Row",
            batch.predictor.prediction_title,
            "95% confidence",
            "95% prediction",
            "Note",
            *batch.inputs,
        ]
        self.endResetModel()

    def format_cell(self, row: int, column_index: int) -> str:
        assert self.batch
        if column_index == _ROW_COLUMN:
            return (
                self._label_column and self._label_column.format_value(self._label_column.values[row])
            ) or f"{row + 1:,}"
        if column_index < _NOTE_COLUMN:
            return self.batch.predictor.format_estimate_and_both_intervals(self.batch.predictions[row])[
                column_index - _PREDICTION_COLUMN
            ]
        column = (
            self.batch.row_notes
            if column_index == _NOTE_COLUMN
            else self._inputs[column_index - _FIRST_INPUT_COLUMN]
        )
        return _GUTTER * (column_index == _NOTE_COLUMN) + " ".join(
            column.format_value(column.values[row], 10)[:300].split()
        )

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return self._row_count if self.batch else 0

    def columnCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return len(self.titles)

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = _DATA.DisplayRole) -> Any:
        row, column_index = index.row(), index.column()
        if role == _DATA.DisplayRole:
            return self.format_cell(row, column_index)
        if role == _DATA.FontRole:
            return to_qfont(
                _BOLD_FONT
                if column_index == _PREDICTION_COLUMN
                else CAPTION
                if column_index == _NOTE_COLUMN
                else _NUMBER_FONT
            )
        if role == _DATA.TextAlignmentRole:
            return _get_column_text_alignment(column_index)
        if role == _DATA.ForegroundRole:
            return to_qcolor(
                {_ROW_COLUMN: theme.current.muted, _PREDICTION_COLUMN: theme.current.best}.get(
                    column_index, theme.current.text
                )
            )
        if role == _DATA.BackgroundRole and self.batch and not np.isnan(self.batch.row_notes.values[row]):
            return to_qcolor(theme.current.notice)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DATA.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _DATA.DisplayRole:
            return _GUTTER * (section == _NOTE_COLUMN) + text.elide_to_width(
                self.titles[section], CAPTION, 230
            )
        return _get_column_text_alignment(section) if role == _DATA.TextAlignmentRole else None


def _get_column_text_alignment(column_index: int) -> Qt.AlignmentFlag:
    horizontal = _ALIGN.AlignLeft if column_index in (_ROW_COLUMN, _NOTE_COLUMN) else _ALIGN.AlignRight
    return horizontal | _ALIGN.AlignVCenter

"""The first and last rows as they appear in the file, with the role inferred for each."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QTableView

from core.data.readers.options import PreviewRow, ReadResult, RowRole
from core.plot_data.table.cell_text import elide_decimals_beyond_six
from core.util.text import MINUS, format_without_trailing_zeros
from gui.rendering import text
from gui.style import theme
from gui.style.theme import CONTROL, STRONG, to_qcolor, to_qfont
from gui.widgets.plain_table import PlainTable
from gui.widgets.tooltips import format_tooltip_as_html

NUMBERING_CAPTION = "Row in the file → row in Plumbline’s table. The notes above count as the file does."
_ROLE_LABELS = {RowRole.DATA: "", RowRole.HEADER: "header", RowRole.UNITS: "units"}
# Rows with these roles span all columns, so they do not affect column widths.
_SPANNING_ROLES = (RowRole.TITLE, RowRole.NOTE)
_ELLIPSIS_ROW = PreviewRow(0, RowRole.DATA, ())
_ITEM_ROLE = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()
_MAX_CELL_LENGTH = 300
_MAX_MEASURED_CHARACTERS, _MAX_COLUMN_WIDTH, _PADDING = 40, 240, 26
# Matches the reader's text for a stored float or a duration.
_STORED_FLOAT_PATTERN = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?(?=(?: h)?$)")
# Later columns keep the default width, which bounds the cost of a wide table.
_MAX_MEASURED_COLUMNS = 40


class RawRowsView(PlainTable):
    def __init__(self) -> None:
        super().__init__("The rows of the file")
        self._model = _RawRowsModel(self)
        self._preview: tuple[PreviewRow, ...] = ()
        self.setModel(self._model)
        self.setStyleSheet(
            "QAbstractScrollArea::corner { border: none; } QHeaderView::section { border: none; }"
        )
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)

    def show_preview_rows(self, reading: ReadResult | None) -> None:
        preview = _get_preview_rows_with_formatted_floats(reading) if reading else ()
        if preview == self._preview:
            return
        self._preview, rows = preview, list(preview[:1])
        for previous, row in pairwise(preview):
            rows += [row] if _is_next_row_in_file(row, previous) else [_ELLIPSIS_ROW, row]
        self.clearSpans()
        self._model.set_rows(rows)
        column_count = self._model.columnCount()
        tabular_rows = []
        for index, row in enumerate(rows):
            if row.role in _SPANNING_ROLES and column_count > 1:
                self.setSpan(index, 0, 1, column_count)
            else:
                tabular_rows.append(row.cells)
        for index in range(min(column_count, _MAX_MEASURED_COLUMNS)):
            widths = (
                text.measure_string_width(cells[index][:_MAX_MEASURED_CHARACTERS], STRONG)
                for cells in tabular_rows
                if index < len(cells)
            )
            self.setColumnWidth(index, min(round(max(widths, default=0)) + _PADDING, _MAX_COLUMN_WIDTH))


def _get_preview_rows_with_formatted_floats(reading: ReadResult) -> tuple[PreviewRow, ...]:
    """Return the preview rows: verbatim for a text file, with stored floats reformatted for other files."""
    if not reading.sheets and reading.resolved_options.header_row is not None:
        return reading.preview
    return tuple(
        row if row.role is RowRole.HEADER else replace(row, cells=tuple(map(_format_stored_float, row.cells)))
        for row in reading.preview
    )


def _format_stored_float(cell: str) -> str:
    match = _STORED_FLOAT_PATTERN.match(cell)
    if match is None or repr(value := float(match[0])) != match[0]:  # Text, such as version 1.10.
        return cell
    return (
        elide_decimals_beyond_six(format_without_trailing_zeros(value)).replace(MINUS, "-")
        + cell[match.end() :]
    )


def _is_next_row_in_file(row: PreviewRow, previous: PreviewRow) -> bool:
    """Return whether `row` directly follows `previous`, whose cells may contain line breaks."""
    return row.line <= previous.line + 1 + sum(cell.count("\n") for cell in previous.cells)


class _RawRowsModel(QAbstractTableModel):
    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self._rows: list[PreviewRow] = []
        self._column_count = 0

    def set_rows(self, rows: list[PreviewRow]) -> None:
        self.beginResetModel()
        self._rows, self._column_count = rows, max((len(row.cells) for row in rows), default=0)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT_INDEX) -> int:
        return len(self._rows)

    def columnCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT_INDEX) -> int:
        return self._column_count

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = _ITEM_ROLE.DisplayRole) -> Any:
        row = self._rows[index.row()]
        if role in (_ITEM_ROLE.DisplayRole, _ITEM_ROLE.ToolTipRole) and index.column() < len(row.cells):
            cell = (
                "  ·  ".join(filter(None, row.cells))
                if row.role in _SPANNING_ROLES
                else row.cells[index.column()]
            )
            cell_text = " ".join(cell[:_MAX_CELL_LENGTH].split())
            if role == _ITEM_ROLE.DisplayRole:
                return cell_text
            return (
                format_tooltip_as_html(cell_text)
                if text.measure_string_width(cell_text, STRONG) > _MAX_COLUMN_WIDTH - _PADDING
                else None
            )
        if role == _ITEM_ROLE.FontRole:
            return to_qfont(STRONG if row.role is RowRole.HEADER else CONTROL)
        if role == _ITEM_ROLE.ForegroundRole:
            return to_qcolor(theme.current.text if row.role in _ROLE_LABELS else theme.current.muted)
        if role == _ITEM_ROLE.BackgroundRole and row.role is not RowRole.DATA:
            return to_qcolor(theme.current.well if row.role in _ROLE_LABELS else theme.current.notice)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _ITEM_ROLE.DisplayRole
    ) -> Any:
        """Return a row's header: its line in the file, then its row number in the table or its role."""
        if role != _ITEM_ROLE.DisplayRole or orientation != Qt.Orientation.Vertical:
            return None
        row = self._rows[section]
        if row is _ELLIPSIS_ROW:
            return "…"
        label = (
            f"→  {row.row_number:,}" if row.row_number else _ROLE_LABELS.get(row.role, f"{row.role}, skipped")
        )
        # A Parquet header has no line number.
        return f"{row.line:,}  {label}" if row.line else label

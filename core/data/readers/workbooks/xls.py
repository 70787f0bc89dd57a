"""Reads an xls workbook: values through calamine, number formats and hidden cells through xlrd."""

import io
from dataclasses import replace

import polars as pl
import xlrd

from core.data.readers.workbooks.calamine import CalamineReader, run_in_thread_and_poll_cancel
from core.data.readers.workbooks.sheet import POSITION, Worksheet, flag_percent_cells, is_percent_format
from core.util.arrays import Progress
from core.util.errors import Cancelled


class XlsReader:
    def __init__(self, data: bytes, progress: Progress) -> None:
        self._data = data
        self._values = CalamineReader(data, progress)
        self.visibility = self._values.visibility

    def read_sheet(self, title: str, description: str, progress: Progress) -> Worksheet:
        sheet = self._values.read_sheet(title, description, progress)
        try:
            return run_in_thread_and_poll_cancel(
                lambda: self._add_percent_and_hidden_flags(sheet, title), lambda _: progress(1.0)
            )
        except Cancelled, MemoryError:
            raise
        except Exception:  # xlrd is stricter than calamine, and raises many built-in types.
            note = "The sheet's formatting is damaged, so hidden cells and percentages were not recognised."
            return replace(sheet, notes=[note])

    def _add_percent_and_hidden_flags(self, sheet: Worksheet, title: str) -> Worksheet:
        book = xlrd.open_workbook(
            file_contents=self._data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),
        )
        formatted = book.sheet_by_name(title)
        percent_keys = {
            key for key, style in book.format_map.items() if is_percent_format(style.format_str or "")
        }
        percent_styles = {style.xf_index for style in book.xf_list if style.format_key in percent_keys}
        numbers = sheet.cells.drop_nulls("number").select(POSITION).iter_rows() if percent_styles else ()
        positions = [position for position in numbers if formatted.cell_xf_index(*position) in percent_styles]
        return replace(
            sheet,
            cells=flag_percent_cells(
                sheet.cells, pl.DataFrame(positions, dict.fromkeys(POSITION, pl.Int32), orient="row")
            ),
            hidden_rows=[range(row, row + 1) for row, info in formatted.rowinfo_map.items() if info.hidden],
            hidden_columns=[
                range(column, column + 1) for column, info in formatted.colinfo_map.items() if info.hidden
            ],
        )

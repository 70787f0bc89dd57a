"""Cell values through python-calamine, which reports no formats, formulas or hidden cells."""

import io
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from datetime import timedelta
from itertools import batched, chain

import numpy as np
import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from core.data.readers.workbooks.sheet import CELL_SCHEMA, CellRange, Worksheet
from core.util.arrays import Progress

BATCH_CELLS = 100_000
_POLL_SECONDS = 0.05
_NUMBER_TYPES = (float, int)


class CalamineReader:
    """Reads values and merged ranges. calamine allocates the sheet's whole bounding rectangle."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        self._book = run_in_thread_and_poll_cancel(
            lambda: CalamineWorkbook.from_filelike(io.BytesIO(data)), progress
        )
        self.visibility = {
            sheet.name: sheet.visible == SheetVisibleEnum.Visible
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }

    def read_sheet(self, title: str, description: str, progress: Progress) -> Worksheet:
        sheet = run_in_thread_and_poll_cancel(
            lambda: self._book.get_sheet_by_name(title, load_merged_cells=True), progress
        )
        merged_ranges = [CellRange(*start, *end) for start, end in sheet.merged_cell_ranges]
        return Worksheet(
            _collect_cells_into_dataframe(sheet, progress).with_columns(is_percent=False), merged_ranges
        )

    def read_sheet_cell_values(self, title: str, progress: Progress) -> pl.DataFrame:
        """Return the cells of sheet `title` without merged ranges, which would need a second parse of an
        xlsx.
        """
        sheet = run_in_thread_and_poll_cancel(
            lambda: self._book.get_sheet_by_name(title, load_merged_cells=False), progress
        )
        return _collect_cells_into_dataframe(sheet, progress)


def run_in_thread_and_poll_cancel[T](function: Callable[[], T], progress: Progress) -> T:
    """Run the uninterruptible `function` in a thread, polling `progress`, and return its result.

    After a cancellation, the thread runs to completion and its result is discarded.
    """
    future: Future[T] = Future()

    def run_and_set_future_result() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # Including a Rust panic.
            future.set_exception(error)

    threading.Thread(target=run_and_set_future_result, daemon=True).start()
    while wait([future], _POLL_SECONDS).not_done:
        progress(0.0)
    return future.result()


def _collect_cells_into_dataframe(sheet: CalamineSheet, progress: Progress) -> pl.DataFrame:
    frames = [CELL_SCHEMA.to_frame()]
    if sheet.end is None:
        return frames[0]
    last_row, last_column = sheet.end
    batch_rows = max(1, BATCH_CELLS // (last_column + 1))
    all_rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for batch in batched(enumerate(all_rows), batch_rows, strict=False):
        progress(batch[0][0] / (last_row + 1))
        rows = {index: row for index, row in batch if any(row) or row.count("") < len(row)}
        if not rows:
            continue
        values = list(chain.from_iterable(rows.values()))
        width = len(values) // len(rows)
        numbers = pl.Series(
            [value if type(value) in _NUMBER_TYPES else None for value in values], dtype=pl.Float64
        )
        is_text = numbers.is_null()
        texts = pl.Series(
            [None, *(_format_cell_value_as_text(values[index]) for index in is_text.arg_true())],
            dtype=pl.String,
        )
        # The numbers refer to the null at index 0.
        texts = texts.gather(is_text.cum_sum() * is_text)
        columns = np.tile(np.arange(last_column + 1 - width, last_column + 1), len(rows))
        frame = pl.DataFrame(
            dict(zip(CELL_SCHEMA, (np.repeat(list(rows), width), columns, numbers, texts), strict=True)),
            CELL_SCHEMA,
        )
        frames.append(frame.filter(pl.col("text").ne_missing("")))
    return pl.concat(frames)


def _format_cell_value_as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, CellError):
        return value.value if re.fullmatch(r"#[A-Z/0]+[!?]", value.value) else "#N/A"
    return f"{value / timedelta(hours=1)!r} h" if isinstance(value, timedelta) else str(value)

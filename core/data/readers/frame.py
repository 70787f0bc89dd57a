"""A source for formats that store column names and types: Parquet, SPSS, Stata and SAS."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs

from core.data.readers.source import HEAD_CELLS, HEAD_ROWS, DtypeHints, Row, RowBlock, select_columns_as_text

BLOCK_CELLS = 2_000_000


class DataFrameSource:
    """A source for a data frame. The column names are row 0, so data rows are numbered from 1."""

    def __init__(self, frame: pl.DataFrame, name: str) -> None:
        self.name = name
        self.names = frame.columns
        self.max_row_count = frame.height
        self._frame = frame.clone()
        # Names like * are selectors in polars.
        self._frame.columns = [str(index) for index in range(frame.width)]
        first_rows = self._frame.head(min(HEAD_ROWS, 1 + HEAD_CELLS // max(1, frame.width)))
        rows = first_rows.cast(pl.String).fill_null("").rows()
        self.head = [Row(line, cells) for line, cells in enumerate([self.names, *rows])]

    def iter_row_blocks(
        self, first_line: int, width: int, dtype_hints: DtypeHints
    ) -> Iterator[tuple[RowBlock, pl.DataFrame, None]]:
        step = max(1000, BLOCK_CELLS // width)
        for start in range(0, self.max_row_count, step):
            cells = self._frame.slice(start, step)
            lines = start + 1 + np.arange(cells.height)
            block = RowBlock(
                lines, np.broadcast_to(np.intp(width), cells.height), partial(select_columns_as_text, cells)
            )
            yield block, cells.cast({cs.numeric(): pl.Float64, ~cs.numeric(): pl.String}), None

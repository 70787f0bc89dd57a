"""The interface of every file format: its first rows as text, then all rows in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from core.util.arrays import Index, Mask

# The number of rows searched for the header. Fewer are searched if the rows are very long.
HEAD_ROWS = 400
HEAD_CELLS = 100_000
MIN_HEAD_ROWS = 12

# The expected dtype of each column. A source may ignore it.
type DtypeHints = list[type[pl.DataType]]


class Row(NamedTuple):
    line: int
    cells: Sequence[str]


@dataclass(frozen=True, eq=False)
class RowBlock:
    lines: Index
    # The field count of each row. Empty trailing fields beyond the table's width are not counted.
    field_counts: Index
    # Returns the given columns as text. A large file retains only its bytes, and splits them on demand.
    read_text: Callable[[Sequence[int]], pl.DataFrame]


class RawRowSource(Protocol):
    name: str
    head: list[Row]
    max_row_count: int

    def iter_row_blocks(
        self, first_line: int, width: int, dtype_hints: DtypeHints
    ) -> Iterator[tuple[RowBlock, pl.DataFrame, Mask | None]]:
        """Yield each block, its cells, and a column-by-row mask of the text cells stored as numbers."""


def read_first_rows(rows: Iterator[Row], header_row: int | None) -> list[Row]:
    head: list[Row] = []
    row_count = cell_count = 0
    for row in rows:
        head.append(row)
        if row.line >= (header_row or 0) and any(row.cells):
            row_count += 1
            cell_count += len(row.cells)
        if row_count >= HEAD_ROWS or (cell_count >= HEAD_CELLS and row_count >= MIN_HEAD_ROWS):
            break
    return head


def pad_or_truncate_cells(cells: Sequence[str], width: int) -> list[str]:
    """Return `cells` truncated or padded with empty strings to `width`."""
    return [*cells[:width], *[""] * (width - len(cells))]


def count_fields_trimming_blanks(cells: Sequence[str], width: int) -> int:
    """Return the number of `cells`, excluding blank trailing cells beyond `width`."""
    count = len(cells)
    while count > width and not cells[count - 1].strip():
        count -= 1
    return count


def build_block_from_rows(rows: Sequence[Row], width: int) -> tuple[RowBlock, pl.DataFrame]:
    columns = zip(*(pad_or_truncate_cells(row.cells, width) for row in rows), strict=True)
    frame = pl.DataFrame([pl.Series(str(index), cells, pl.String) for index, cells in enumerate(columns)])
    lines = np.array([row.line for row in rows])
    field_counts = np.array([count_fields_trimming_blanks(row.cells, width) for row in rows])
    return RowBlock(lines, field_counts, lambda indices: frame[:, list(indices)]), frame


def select_columns_as_text(cells: pl.DataFrame, column_indices: Sequence[int]) -> pl.DataFrame:
    """Return the columns of `cells` at `column_indices` as text."""
    return cells[:, list(column_indices)].cast(pl.String)

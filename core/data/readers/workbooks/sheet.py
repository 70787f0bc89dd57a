"""The common representation of a worksheet: its filled cells and their display attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl

from core.util.arrays import Progress

# One row for each filled cell. Indexes are zero-based, and exactly one of `number` and `text` is set.
CELL_SCHEMA = pl.Schema({"row": pl.Int32, "column": pl.Int32, "number": pl.Float64, "text": pl.String})
POSITION = ("row", "column")
# The text of a formula with no stored result. It has the form of a spreadsheet error, so it is missing.
UNCALCULATED = "#FORMULA?"
_FORMAT_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


class CellRange(NamedTuple):
    """Inclusive bounds."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int


@dataclass(frozen=True, eq=False)
class Worksheet:
    # CELL_SCHEMA, and the Boolean column `is_percent`.
    cells: pl.DataFrame
    merged_ranges: Sequence[CellRange] = ()
    hidden_rows: Sequence[range] = ()
    hidden_columns: Sequence[range] = ()
    notes: Sequence[str] = ()


class Workbook(Protocol):
    # Whether each worksheet is visible, by title and in order.
    visibility: dict[str, bool]

    def read_sheet(self, title: str, description: str, progress: Progress) -> Worksheet:
        """Return the worksheet `title`. `description` names it in error messages."""


def is_percent_format(format_code: str) -> bool:
    """Return whether `format_code` multiplies by 100, which a quoted or escaped percent sign does not."""
    return "%" in _FORMAT_LITERALS.sub("", format_code)


def format_column_letters(column_index: int) -> str:
    quotient, remainder = divmod(column_index, 26)
    return (format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def parse_column_letters(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def flag_percent_cells(cells: pl.DataFrame, positions: pl.DataFrame) -> pl.DataFrame:
    """Return `cells` with the column `is_percent`, which is true for the numbers at `positions`."""
    key = pl.col("row").cast(pl.Int64) * 2**32 + pl.col("column")
    is_listed = key.is_in(positions.select(key).to_series().implode())
    return cells.with_columns(is_percent=is_listed & pl.col("number").is_not_null())

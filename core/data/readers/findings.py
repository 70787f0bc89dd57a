"""A column's cells while it is being read, and the notes and questions about them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.data.readers import dates
from core.data.readers.cells import AFFIXED, MISSING, NUMBER, PLAIN, CellTypes
from core.data.readers.grid import CellGrid
from core.data.readers.missing import ColumnMissingCodes
from core.data.readers.naming import is_id_column_name
from core.data.readers.options import Answer, OptionHint, Question, ReadOptions
from core.data.readers.phrases import format_cli_type_option, format_noun_with_number_list, quote_and_truncate
from core.data.table import Column, ColumnKind
from core.util.arrays import Index, Mask, Vector
from core.util.text import format_count_with_noun


@dataclass(frozen=True, eq=False)
class ColumnCells:
    name: str
    column_index: int
    values: Vector
    cell_types: CellTypes
    # The bitwise OR of `cell_types`.
    type_flags: int
    forced_kind: ColumnKind | None
    text: pl.Series
    codes: ColumnMissingCodes

    def with_values_and_types(self, values: Vector, cell_types: CellTypes) -> ColumnCells:
        return replace(
            self, values=values, cell_types=cell_types, type_flags=int(np.bitwise_or.reduce(cell_types))
        )

    def with_cells_marked_missing(self, is_missing: Mask) -> ColumnCells:
        if not is_missing.any():
            return self
        cell_types = np.where(is_missing, np.uint16(MISSING), self.cell_types)
        cells = self.with_values_and_types(np.where(is_missing, np.nan, self.values), cell_types)
        return replace(cells, text=self.text.set(pl.Series(is_missing), "")) if len(self.text) else cells

    def count_cells_of_type(self, flags: int) -> int:
        """Return the number of cells that have any of `flags` set."""
        return int(np.count_nonzero(self.cell_types & flags)) if self.type_flags & flags else 0

    @property
    def has_yyyymmdd_dates(self) -> bool:
        if self.type_flags & NUMBER != PLAIN or self.type_flags & AFFIXED:
            return False
        return dates.is_yyyymmdd_column(self.name, self.values) and not is_id_column_name(self.name)


class ImportFindings:
    def __init__(self, grid: CellGrid, rows: Index, requested: ReadOptions) -> None:
        self._grid, self._rows, self.requested = grid, rows, requested
        self.notes: list[str] = []
        self.questions: list[Question] = []

    def format_selected_row_numbers(self, is_selected: Mask) -> str:
        return format_noun_with_number_list("row", self._grid.lines[self._rows[is_selected]])

    def describe_first_cell_in_mask(self, cells: ColumnCells, mask: Mask) -> str:
        """Return a clause that gives the column, text and row of the first of `cells` in `mask`."""
        index = int(mask.argmax())
        row = int(self._rows[index])
        cell = cells.text[index] if len(cells.text) else self._grid.read_cell_text(row, cells.column_index)
        return f"Column “{cells.name}” has {quote_and_truncate(cell)} in row {self._grid.lines[row]}"

    def build_options_with_column_type(self, name: str, kind: ColumnKind) -> ReadOptions:
        """Return the requested options with column `name` forced to `kind`."""
        return replace(self.requested, types=(*self.requested.types, (name, kind)))

    def add_question_and_set_parse_error(
        self, column: Column, finding: str, remedy: str, *answers: Answer, codes: tuple[str, ...] = ()
    ) -> Column:
        """Record a question about `column`, and return the column with its `parse_error` set."""
        self.questions.append(Question(column.name, finding, answers, codes))
        return replace(column, parse_error=f"{finding} {remedy}")

    def clear_and_report_invalid_cells(
        self, cells: ColumnCells, column: Column, is_invalid: Mask, expected: str
    ) -> Column:
        """Set the `is_invalid` cells to missing. Add a note if the kind was forced, else a question."""
        count = int(np.count_nonzero(is_invalid))
        column.values[is_invalid] = np.nan
        if not count or column.parse_error:
            return column
        finding = f"{self.describe_first_cell_in_mask(cells, is_invalid)}, which is not a {expected}"
        finding += f" (the first of {count:,} such cells)." if count > 1 else "."
        if cells.forced_kind:
            self.notes.append(f"{finding} Took {format_count_with_noun(count, 'cell')} as missing.")
            return column
        return self.add_question_and_set_parse_error(
            column,
            finding,
            f"Correct it, or use {format_cli_type_option(cells.name, column.kind)} to take such cells as "
            f"missing "
            f"or {format_cli_type_option(cells.name, ColumnKind.CATEGORY)} to read the column as categories.",
            Answer(
                f"Treat {'it' if count == 1 else 'them'} as missing",
                self.build_options_with_column_type(cells.name, column.kind),
            ),
            Answer(
                "Read the column as categories",
                self.build_options_with_column_type(cells.name, ColumnKind.CATEGORY),
            ),
        )

    def add_note_suggesting_column_type(self, finding: str, cells: ColumnCells, kind: ColumnKind) -> None:
        option = format_cli_type_option(cells.name, kind)
        self.notes.append(
            OptionHint(f"{finding}; if that is wrong, ", f"use {option}.", f"set its type to {kind.title()}.")
        )

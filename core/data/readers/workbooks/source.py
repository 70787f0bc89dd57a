"""Presents a sheet's filled cells as rows of text, in time and memory proportional to those cells."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from core.data.readers import limits
from core.data.readers.header import TableLayout
from core.data.readers.source import DtypeHints, Row, RowBlock, read_first_rows, select_columns_as_text
from core.data.readers.workbooks.sheet import POSITION, CellRange, Worksheet, format_column_letters
from core.util.arrays import Index, Mask
from core.util.text import format_count_with_noun, join_with_conjunction

BLOCK_CELLS = 200_000
# An outlying cell is one of at most `_MAX_OUTLYING_CELLS` beyond a gap of this many rows or columns.
_OUTLYING_GAP, _MAX_OUTLYING_CELLS = 50, 10
_HEAD_BLOCK_ROWS = 100


class SheetSource:
    def __init__(self, sheet: Worksheet, name: str, header_row: int | None) -> None:
        self.name, self.sheet = name, sheet
        self.notes = list(sheet.notes)
        self._header_row = header_row
        self.cells = self._drop_cells_far_from_table(sheet.cells.sort("row"))
        rows, columns = (self.cells[axis].unique().sort().to_numpy() for axis in POSITION)
        # The sheet's index of each row and column of this source.
        self.rows: Index = np.arange(rows[-1] + 1) if len(rows) else rows
        self.columns: Index = np.arange(columns[0], columns[-1] + 1) if len(columns) else columns
        if limits.is_too_sparse_for_dense_grid(len(self.rows) * len(self.columns), self.cells.height):
            # One empty row or column stands for each gap.
            self.rows = np.union1d(rows, rows[rows > 0] - 1)
            self.columns = np.union1d(columns, columns[1:] - 1)
        self.max_row_count = len(self.rows)
        limits.raise_if_over_limit(
            name, self.max_row_count * len(self.columns), limits.MAX_SHEET_CELLS, "cells in a sheet"
        )
        self.head = read_first_rows(self._iter_rows(), header_row)

    def fill_merged_cells(self, layout: TableLayout) -> None:
        """Copy each merged cell's value to the data rows that it spans. The header is handled separately."""
        ranges = [merged for merged in self.sheet.merged_ranges if merged.first_row + 1 >= layout.first_line]
        if not ranges:
            return
        anchors = pl.DataFrame(ranges, dict.fromkeys(CellRange._fields, pl.Int32), orient="row").join(
            self.cells, left_on=("first_row", "first_column"), right_on=POSITION
        )
        # Text across columns is a label or a remark, and belongs to the first of them only.
        is_text = pl.col("number").is_null()
        anchors = anchors.with_columns(
            last_column=pl.when(is_text).then("first_column").otherwise("last_column")
        )
        named = [index for index, name in zip(self.columns, layout.names, strict=False) if name]
        copies = pl.concat(
            [
                anchors.with_columns(column="first_column"),
                self._expand_merged_ranges_along_axis(anchors, "column", named),
            ]
        )
        # Rows that are otherwise empty stay so: a record two rows high is one record.
        copies = self._expand_merged_ranges_along_axis(copies, "row", self.cells["row"].unique().sort())
        copies = copies.filter(
            (pl.col("row") != pl.col("first_row")) | (pl.col("column") != pl.col("first_column"))
        )
        if copies.is_empty():
            return
        range_count = copies.n_unique(["first_row", "first_column"])
        self.notes.append(
            f"Repeated the value of {format_count_with_noun(range_count, 'merged cell')} in the cells "
            f"covered."
        )
        copies = copies.select(self.cells.columns).unique(POSITION, maintain_order=True)
        self.cells = pl.concat([self.cells.join(copies, on=POSITION, how="anti"), copies]).sort("row")
        self.head = read_first_rows(self._iter_rows(), self._header_row)

    def iter_row_blocks(
        self, first_line: int, width: int, dtype_hints: DtypeHints
    ) -> Iterator[tuple[RowBlock, pl.DataFrame, Mask]]:
        step = max(100, BLOCK_CELLS // width)
        for start in range(int(np.searchsorted(self.rows, first_line - 1)), self.max_row_count, step):
            rows = self.rows[start : start + step]
            text, is_number, field_counts = self._build_text_block_for_rows(rows, width)
            yield RowBlock(rows + 1, field_counts, partial(select_columns_as_text, text)), text, is_number

    def _iter_rows(self) -> Iterator[Row]:
        for start in range(0, self.max_row_count, _HEAD_BLOCK_ROWS):
            rows = self.rows[start : start + _HEAD_BLOCK_ROWS]
            text = self._build_text_block_for_rows(rows, len(self.columns))[0]
            yield from map(Row, (rows + 1).tolist(), map(list, text.iter_rows()), strict=True)

    def _build_text_block_for_rows(self, rows: Index, width: int) -> tuple[pl.DataFrame, Mask, Index]:
        """Return the text of `rows`, a column-by-row mask of the numeric cells, and each row's field
        count.
        """
        start, stop = self.cells["row"].search_sorted(pl.Series([rows[0], rows[-1] + 1], dtype=pl.Int32))
        cells = self.cells[start:stop]
        row_indices = np.searchsorted(rows, cells["row"].to_numpy())
        column_indices = np.searchsorted(self.columns, cells["column"].to_numpy())
        field_counts = np.full(len(rows), width)
        np.maximum.at(field_counts, row_indices, column_indices + 1)
        # Empty cells refer to an extra last entry.
        lookup = np.full((max(width, len(self.columns)), len(rows)), cells.height)
        lookup[column_indices, row_indices] = np.arange(cells.height)
        texts = cells["text"].fill_null(_format_numbers_like_repr(cells["number"]))
        texts = pl.concat([texts, pl.Series([""])], rechunk=True).gather(lookup[:width].ravel())
        text = pl.DataFrame({str(index): texts.slice(index * len(rows), len(rows)) for index in range(width)})
        is_number = np.append(cells["number"].is_not_null().to_numpy(), False)
        return text, is_number[lookup[:width]], field_counts

    def _expand_merged_ranges_along_axis(
        self, ranges: pl.DataFrame, axis: str, indices: Sequence[int] | pl.Series
    ) -> pl.DataFrame:
        """Repeat each of `ranges` for every one of the sorted `indices` that it covers along `axis`."""
        candidates = pl.Series(axis, indices).cast(pl.Int32)
        starts = candidates.search_sorted(ranges[f"first_{axis}"], "left").cast(pl.Int64)
        stops = candidates.search_sorted(ranges[f"last_{axis}"], "right").cast(pl.Int64)
        limits.raise_if_over_limit(
            self.name, int((stops - starts).clip(0).sum()), limits.MAX_SHEET_CELLS, "merged cells"
        )
        expanded = (
            ranges.with_columns(pl.int_ranges(starts, stops).alias(axis)).explode(axis).drop_nulls(axis)
        )
        return expanded.with_columns(candidates.gather(expanded[axis]))

    def _drop_cells_far_from_table(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Return `cells` without the few that lie far from the table, adding a note that lists them."""
        outlying: list[tuple[int, int]] = []
        for axis in POSITION:
            counts = cells[axis].value_counts().sort(axis)
            indices, cell_counts = counts[axis].to_numpy(), counts["count"].to_numpy()
            for start in np.flatnonzero(np.diff(indices) > _OUTLYING_GAP) + 1:
                outlying_count = len(indices) - start
                is_few = (
                    outlying_count <= _MAX_OUTLYING_CELLS and cell_counts[:start].sum() > 2 * outlying_count
                )
                if is_few and (cell_counts[start:] == 1).all():
                    outlying += cells.filter(pl.col(axis) >= indices[start]).select(POSITION).rows()
                    cells = cells.filter(pl.col(axis) < indices[start])
                    break
        if outlying:
            references = join_with_conjunction(
                [f"{format_column_letters(column)}{row + 1}" for row, column in outlying], 5
            )
            self.notes.append(
                f"Skipped {format_count_with_noun(len(outlying), 'stray cell')} far from the table "
                f"({references})."
            )
        return cells


def _format_numbers_like_repr(numbers: pl.Series) -> pl.Series:
    """Format `numbers` as `repr` does, without a final .0. The preview recognises stored numbers by this."""
    texts = numbers.cast(pl.String).str.strip_suffix(".0")
    # polars and Python switch to an exponent at different magnitudes, and write it differently.
    indices = ((numbers != 0) & ~numbers.abs().is_between(1e-4, 1e15)).arg_true()
    if indices.is_empty():
        return texts
    return texts.scatter(indices, [repr(number).removesuffix(".0") for number in numbers.gather(indices)])

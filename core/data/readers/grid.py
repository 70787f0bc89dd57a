"""The value and type flags of every cell below the header, with lazy access to its text."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from core.data.readers import limits
from core.data.readers.cells import (
    AMBIGUOUS_POINT,
    EMPTY,
    PLAIN,
    POINT,
    TEXT,
    VALUE,
    CellTypes,
    build_regex_match_mask,
    build_type_flag_mask,
    parse_cell_values_and_types,
)
from core.data.readers.header import TableLayout
from core.data.readers.source import DtypeHints, RawRowSource, Row, RowBlock
from core.util.arrays import Index, Mask, Progress


class CellGrid:
    """`values` and `cell_types` are indexed by column, then row, so that a column needs no copy."""

    def __init__(
        self, source: RawRowSource, layout: TableLayout, decimal: str | None, progress: Progress
    ) -> None:
        self.width = len(layout.names)
        limits.raise_if_table_too_large(source.name, source.max_row_count, self.width)
        self.values = np.empty((self.width, source.max_row_count))
        self.cell_types: CellTypes = np.empty((self.width, source.max_row_count), np.uint16)
        self._blocks: list[RowBlock] = []
        self._starts = [0]
        self._texts: dict[int, pl.Series] = {}
        self._last_read: tuple[int, pl.DataFrame] | None = None
        comments, repeats = [], []
        column_flags = layout.column_flags.copy()
        dtype_hints = _infer_dtypes(column_flags, decimal)
        for block, cells, is_stored_number in source.iter_row_blocks(
            layout.first_line, self.width, dtype_hints
        ):
            rows = slice(self._starts[-1], self._starts[-1] + cells.height)
            cell_types = self.cell_types[:, rows]
            _parse_block_into_arrays(
                self.values[:, rows], cell_types, cells, is_stored_number, has_marks=not layout.is_exact
            )
            comments.append(_build_comment_row_mask(cells, cell_types))
            repeats.append(_build_repeated_header_row_mask(cells, layout.header))
            is_data = ~(comments[-1] | repeats[-1])
            column_flags |= np.bitwise_or.reduce(
                cell_types if is_data.all() else cell_types[:, is_data], axis=1
            )
            dtype_hints[:] = _infer_dtypes(column_flags, decimal)
            self._blocks.append(block)
            self._starts.append(rows.stop)
            progress(rows.stop / source.max_row_count)
        self.row_count = self._starts[-1]
        self.values, self.cell_types = self.values[:, : self.row_count], self.cell_types[:, : self.row_count]
        self.lines: Index = np.concatenate([block.lines for block in self._blocks])
        self.field_counts: Index = np.concatenate([block.field_counts for block in self._blocks])
        self.is_comment: Mask = np.concatenate(comments)
        self.is_repeat: Mask = np.concatenate(repeats)

    def read_columns_as_text(self, columns: Sequence[int], progress: Progress) -> dict[int, pl.Series]:
        """Return the raw text of `columns`, by index. `columns` must be in ascending order."""
        if unread := [index for index in columns if index not in self._texts]:
            frames = []
            for block_index, block in enumerate(self._blocks):
                progress(block_index / len(self._blocks))
                frames.append(block.read_text(unread))
            self._texts |= zip(unread, pl.concat(frames), strict=True)
        return {index: self._texts[index] for index in columns}

    def read_cell_text(self, row: int, column: int) -> str:
        cells, start = self._read_block_containing_row(row)
        return (cells.item(row - start, column) or "").strip()

    def read_row_text(self, row_index: int) -> Row:
        cells, start = self._read_block_containing_row(row_index)
        return Row(
            int(self.lines[row_index]),
            [cell or "" for cell in cells.row(row_index - start)[: self.field_counts[row_index]]],
        )

    def _read_block_containing_row(self, row: int) -> tuple[pl.DataFrame, int]:
        """Return the text of the block that contains `row`, and the index of its first row."""
        index = int(np.searchsorted(self._starts, row, side="right")) - 1
        if self._last_read is None or self._last_read[0] != index:
            self._last_read = index, self._blocks[index].read_text(range(self.width))
        return self._last_read[1], self._starts[index]


def _infer_dtypes(column_flags: CellTypes, decimal: str | None) -> DtypeHints:
    """Return a dtype for each column: numeric if it has held only plain numbers, which parses 4× faster."""

    @lru_cache
    def infer_dtype(cell_type: int) -> type[pl.DataType]:
        if cell_type == PLAIN:
            return pl.Int64
        is_plain_float = cell_type & POINT and not cell_type & ~(PLAIN | POINT | AMBIGUOUS_POINT)
        return pl.Float64 if is_plain_float and decimal != "," else pl.String

    return [infer_dtype(cell_type) for cell_type in column_flags.tolist()]


def _parse_block_into_arrays(
    values: np.ndarray,
    cell_types: CellTypes,
    cells: pl.DataFrame,
    is_stored_number: Mask | None,
    has_marks: bool,
) -> None:
    texts = []
    for index, column in enumerate(cells):
        if column.dtype == pl.String:
            texts.append((index, column))
            continue
        values[index] = column.to_numpy()
        cell_types[index] = POINT if has_marks and column.dtype.is_float() else PLAIN
        if column.has_nulls() or (column.dtype.is_float() and np.isnan(values[index].min(initial=0))):
            cell_types[index, np.isnan(values[index])] = EMPTY
    if texts:
        # Parse all columns in one call, since the per-call overhead dominates for a wide table.
        text_indices = [index for index, _ in texts]
        numbers, types = parse_cell_values_and_types(pl.concat([column for _, column in texts], rechunk=True))
        values[text_indices], cell_types[text_indices] = (
            array.reshape(len(texts), -1) for array in (numbers, types)
        )
    if is_stored_number is not None:
        cell_types[is_stored_number] = PLAIN


def _build_comment_row_mask(cells: pl.DataFrame, cell_types: CellTypes) -> Mask:
    starts_with_text = build_type_flag_mask(cell_types[0], TEXT)
    if not starts_with_text.any():
        return starts_with_text
    first = cells.to_series(0)
    is_alone: Mask = np.count_nonzero(cell_types, axis=0) == 1
    is_mostly_text: Mask = 2 * build_type_flag_mask(cell_types, VALUE).sum(axis=0) < np.count_nonzero(
        cell_types, axis=0
    )
    # “#12” and “#ff0000” can be labels, and so can “# of visits” in a row of numbers.
    has_spaced_marker, has_tight_marker = (
        build_regex_match_mask(first, r"^\s*(?:#+|//)(?:\s|$)"),
        build_regex_match_mask(first, r"^\s*(?:#[^0-9]|//)"),
    )
    return starts_with_text & (
        (has_spaced_marker & is_mostly_text) | (has_tight_marker & is_alone & (len(cell_types) > 1))
    )


def _build_repeated_header_row_mask(cells: pl.DataFrame, header: list[str]) -> Mask:
    repeats = np.full(cells.height, bool(header))
    for column, name in zip(cells, header, strict=False):
        if column.dtype != pl.String:
            return np.zeros_like(repeats)
        repeats &= (column.fill_null("").str.strip_chars() == name).to_numpy()
        if not repeats.any():
            break
    return repeats

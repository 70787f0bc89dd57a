"""Splits separated text into cells: with polars, or with `csv` where quotes break RFC 4180.

polars rejects a file with an inch mark or an unclosed quote, and gives no line numbers or field counts.
"""

import csv
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from core.data.readers import limits
from core.data.readers.source import (
    DtypeHints,
    Row,
    RowBlock,
    build_block_from_rows,
    count_fields_trimming_blanks,
    read_first_rows,
)
from core.util.arrays import Index, Mask
from core.util.errors import InputError

BLOCK_BYTES = 4_000_000
# Each column has an overhead per block, so wide tables use larger blocks.
BLOCK_BYTES_PER_COLUMN = 4_000
_NEWLINE, _QUOTE = b'\n"'
# A block, its cells, and the byte offset and line number at which the next block begins.
type _ParsedBlock = tuple[RowBlock, pl.DataFrame, int, int]


def find_next_line_start(data: bytes, position: int) -> int:
    """Return the offset of the first line of `data` that starts after `position`."""
    return data.find(b"\n", position) + 1 or len(data)


class DelimitedSource:
    """A source for delimited UTF-8 text in which every line ends with a line feed."""

    def __init__(self, data: bytes, name: str, separator: str, header_row: int | None) -> None:
        self.name = name
        self._data = data
        self._bytes = np.frombuffer(data, np.uint8)
        self._separator = separator
        self.max_row_count = sum(
            int(np.count_nonzero(self._bytes[start : start + BLOCK_BYTES] == _NEWLINE))
            for start in range(0, len(data), BLOCK_BYTES)
        )
        limits.raise_if_over_limit(name, self.max_row_count, limits.MAX_ROWS, "lines")
        self.head = read_first_rows((row for row, _, _ in self._iter_rows_from_offset(0, 1)), header_row)

    def iter_row_blocks(
        self, first_line: int, width: int, dtype_hints: DtypeHints
    ) -> Iterator[tuple[RowBlock, pl.DataFrame, None]]:
        start, line = 0, first_line
        for _ in range(first_line - 1):
            start = find_next_line_start(self._data, start)
        while start < len(self._data):
            stop = find_next_line_start(self._data, start + max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width))
            parsed = self._parse_block_with_polars(start, stop, line, dtype_hints)
            block, cells, start, line = parsed or self._parse_block_row_by_row(start, stop, line, width)
            yield block, cells, None

    def _iter_rows_from_offset(self, start: int, line: int) -> Iterator[tuple[Row, int, int]]:
        """Yield the rows from offset `start`, each with the offset and line number of the next row."""
        while start < len(self._data):
            stop = find_next_line_start(self._data, start)
            text = self._data[start:stop].decode()
            cells, line_count = text[:-1].split(self._separator), 1
            if '"' in text:
                cells, line_count = self._parse_quoted_row(start, line)
            for _ in range(line_count - 1):
                stop = find_next_line_start(self._data, stop)
            yield Row(line, cells), stop, line + line_count
            start, line = stop, line + line_count

    def _parse_quoted_row(self, start: int, line: int) -> tuple[list[str], int]:
        """Return the cells and line count of the row at `start`. An unclosed quote ends at its line."""
        create_reader = partial(csv.reader, delimiter=self._separator, skipinitialspace=True)
        reader = create_reader(self._iter_lines_from_offset(start), strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            text = next(self._iter_lines_from_offset(start))[:-1]
        try:
            if text.replace('\\"', "").count('"') % 2:
                return text.split(self._separator), 1
            # R escapes a quote with a backslash.
            return next(create_reader([text], escapechar="\\" if '\\"' in text else None)), 1
        except csv.Error:
            raise InputError(
                f"Line {line:,} of {self.name} has a cell of over {csv.field_size_limit():,} characters."
            ) from None

    def _iter_lines_from_offset(self, start: int) -> Iterator[str]:
        while start < len(self._data):
            stop = find_next_line_start(self._data, start)
            yield self._data[start:stop].decode()
            start = stop

    def _parse_block_row_by_row(self, start: int, stop: int, line: int, width: int) -> _ParsedBlock:
        rows = []
        for row, position, next_line in self._iter_rows_from_offset(start, line):
            rows.append(row)
            start, line = position, next_line
            if position >= stop:
                break
        return *build_block_from_rows(rows, width), start, line

    def _parse_block_with_polars(
        self, start: int, stop: int, line: int, dtype_hints: DtypeHints
    ) -> _ParsedBlock | None:
        """Split bytes `start` to `stop` with polars. Return None if their quotes are malformed."""
        block_bytes, width = self._bytes[start:stop], len(dtype_hints)
        quotes = np.empty(0, np.intp)
        line_counts = None
        if self._data.find(b'"', start, stop) >= 0:
            quotes, newlines = np.flatnonzero(block_bytes == _QUOTE), np.flatnonzero(block_bytes == _NEWLINE)
            line_counts = np.flatnonzero(_build_outside_quotes_mask(newlines, quotes)) + 1
            if not (len(line_counts) and self._has_valid_quotes(block_bytes, quotes)):
                return None
            stop = start + int(newlines[line_counts[-1] - 1]) + 1
        read_text = partial(self._read_byte_range_as_dataframe, start, stop, [pl.String] * width)
        try:
            cells = self._read_byte_range_as_dataframe(start, stop, dtype_hints, truncate=False)
            # polars raises on a long row, and fills a short one with nulls.
            is_rectangular = not cells.to_series(-1).has_nulls()
        except pl.exceptions.ComputeError, pl.exceptions.SchemaError:
            cells, is_rectangular = read_text(None), False
        # The line on which each row starts, and then the first line of the next block.
        lines = line + (np.arange(cells.height + 1) if line_counts is None else np.append(0, line_counts))
        field_counts = np.broadcast_to(np.intp(width), cells.height)
        if not is_rectangular:
            field_counts = self._count_fields_per_row(start, stop, quotes, width)
        return RowBlock(lines[:-1], field_counts, read_text), cells, stop, int(lines[-1])

    def _has_valid_quotes(self, block_bytes: np.ndarray, quotes: Index) -> bool:
        """Return whether `quotes` only enclose whole cells, or are doubled inside them."""
        # For a quote at offset 0, index -1 selects the line feed that ends the block.
        neighbors = np.append(block_bytes[quotes[::2] - 1], block_bytes[quotes[1::2] + 1])
        return bool(np.isin(neighbors, [_NEWLINE, _QUOTE, ord(self._separator)]).all())

    def _count_fields_per_row(self, start: int, stop: int, quotes: Index, width: int) -> Index:
        block_bytes = self._bytes[start:stop]
        separators, ends = (
            np.flatnonzero(block_bytes == ord(self._separator)),
            np.flatnonzero(block_bytes == _NEWLINE),
        )
        if len(quotes):
            separators, ends = (
                separators[_build_outside_quotes_mask(separators, quotes)],
                ends[_build_outside_quotes_mask(ends, quotes)],
            )
        field_counts = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
        # A trailing separator is common, and adds no cell.
        field_counts[
            (field_counts == width + 1) & (self._bytes[start + ends - 1] == ord(self._separator))
        ] = width
        starts = start + np.append(0, ends[:-1] + 1)
        for row_index in np.flatnonzero(field_counts > width):
            field_counts[row_index] = count_fields_trimming_blanks(
                next(self._iter_rows_from_offset(int(starts[row_index]), 0))[0].cells, width
            )
        return field_counts

    def _read_byte_range_as_dataframe(
        self,
        start: int,
        stop: int,
        types: DtypeHints,
        columns: Sequence[int] | None = None,
        truncate: bool = True,
    ) -> pl.DataFrame:
        names = [str(index) for index in range(len(types))]
        # A synthetic header stops polars from inferring the width or a compression format from the first row.
        header = (self._separator.join(f'"{name}"' for name in names) + "\n").encode()
        return pl.read_csv(
            b"".join((header, memoryview(self._data)[start:stop])),
            separator=self._separator,
            schema=dict(zip(names, types, strict=True)),
            columns=None if columns is None or len(columns) == len(names) else list(columns),
            truncate_ragged_lines=truncate,
        )


def _build_outside_quotes_mask(positions: Index, quotes: Index) -> Mask:
    return np.asarray(np.searchsorted(quotes, positions) % 2 == 0)

"""Finds where a table ends and another begins, below it or beside it."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from core.data.readers.cells import NUMBER, TEXT, VALUE, build_type_flag_mask, parse_cell_values_and_types
from core.data.readers.grid import CellGrid
from core.data.readers.header import TableLayout
from core.data.readers.header_rows import MALFORMED_NUMBER, MAX_HEADER_ROWS
from core.util.arrays import Index, Mask, ignore_progress

# The number of rows above a header that are searched for its title and for a blank row.
MAX_TITLE_ROWS = 8
# Enough for a note, which lists fewer.
MAX_TABLES = 20
_PAGE_NUMBER = re.compile(r"\b(?:page|seite|página)\W*\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TableBounds:
    # The index in the grid of the first row that does not belong to the first table.
    stop: int
    # The header rows of the tables below it.
    next_headers: list[int]
    # Repeats of the header, with the titles and units that are repeated around it.
    is_repeat: Mask


def find_first_table_end_and_later_headers(
    grid: CellGrid, layout: TableLayout, is_blank: Mask, is_numeric: Mask
) -> TableBounds:
    """Return the extent of the first table in `grid`. `is_numeric` marks its columns of values."""
    is_repeat = grid.is_repeat | _build_numeric_header_repeat_mask(grid, layout.header)
    if not is_numeric.any() or not (is_repeat.any() or is_blank.any()):
        return TableBounds(grid.row_count, [], is_repeat)
    return _TableScanner(grid, layout, is_blank, is_numeric, is_repeat).scan_for_table_end_and_later_headers()


def _build_numeric_header_repeat_mask(grid: CellGrid, header: list[str]) -> Mask:
    """Return the repeats of a header such as “region, 2025, 2026”, whose numbers were parsed as data."""
    values, cell_types = parse_cell_values_and_types(pl.Series(header, dtype=pl.String))
    is_number = build_type_flag_mask(cell_types, NUMBER)
    is_repeat = np.zeros(grid.row_count, np.bool_)
    if is_number.any() and not is_number.all():
        column = is_number.argmax()
        rows = np.flatnonzero(grid.values[column] == values[column])
        for row in rows[(grid.values[:, rows][is_number] == values[is_number, None]).all(axis=0)].tolist():
            is_repeat[row] = _read_nonempty_cells_of_row(grid, row) == tuple(filter(None, header))
    return is_repeat


def _read_nonempty_cells_of_row(grid: CellGrid, row: int) -> tuple[str, ...]:
    return tuple(filter(None, (cell.strip() for cell in grid.read_row_text(row).cells)))


class _TableScanner:
    def __init__(
        self, grid: CellGrid, layout: TableLayout, is_blank: Mask, is_numeric: Mask, is_repeat: Mask
    ) -> None:
        self._grid, self._layout = grid, layout
        self._is_blank, self._is_numeric, self._is_repeat = is_blank, is_numeric, is_repeat
        self._has_values = build_type_flag_mask(np.bitwise_or.reduce(grid.cell_types, axis=0), VALUE)

    def scan_for_table_end_and_later_headers(self) -> TableBounds:
        stop, headers = self._grid.row_count, list[int]()
        for row in self._find_header_candidates().tolist():
            if headers and not self._has_values[headers[-1] + 1 : row].any():
                continue
            start = self._find_title_start_above_header(row)
            if self._is_repeat[row] and not headers:
                self._mark_titles_and_units_around_repeat(start, row)
            if start and self._is_start_of_new_table(start, row, is_after_first=bool(headers)):
                stop = min(stop, start)
                headers.append(row)
                if len(headers) == MAX_TABLES:
                    break
        return TableBounds(self._find_headerless_table_start(stop), headers, self._is_repeat)

    def _find_header_candidates(self) -> Index:
        """Return repeats of the header, and the rows soon after a blank row that resemble a header."""
        grid = self._grid
        is_near_blank = np.zeros(grid.row_count, np.bool_)
        for offset in range(1, MAX_TITLE_ROWS + 1):
            is_near_blank[offset:] |= self._is_blank[:-offset]
        is_near_blank &= ~self._is_blank & ~grid.is_comment
        rows = np.flatnonzero(is_near_blank[:-1] & ~self._has_values[:-1])
        is_text = build_type_flag_mask(grid.cell_types[:, rows], TEXT)
        is_over_values = self._is_numeric[:, None] | build_type_flag_mask(grid.cell_types[:, rows + 1], VALUE)
        is_candidate = self._is_repeat.copy()
        is_candidate[rows] |= (is_text.sum(axis=0) > 1) & (is_text & is_over_values).any(axis=0)
        # A header of years has values, so only the name of its first column identifies it.
        column = next((column for column, name in enumerate(self._layout.header) if name), None)
        if column is not None and (is_near_blank & build_type_flag_mask(grid.cell_types[column], TEXT)).any():
            cells = (
                grid.read_columns_as_text([column], ignore_progress)[column].fill_null("").str.strip_chars()
            )
            is_candidate |= is_near_blank & (cells == self._layout.header[column]).to_numpy()
        return np.flatnonzero(is_candidate)

    def _is_data_row(self, row: int) -> bool:
        value_count = np.count_nonzero(
            build_type_flag_mask(self._grid.cell_types[:, row], VALUE) & self._is_numeric
        )
        return bool(2 * value_count > self._is_numeric.sum() and not self._is_repeat[row])

    def _find_title_start_above_header(self, header: int) -> int:
        """Return the first of the blank rows and titles directly above row `header`."""
        start = header
        while start > max(0, header - MAX_TITLE_ROWS) and not self._is_data_row(start - 1):
            start -= 1
        if self._is_blank[start:header].any():
            return start + int(self._is_blank[start:header].argmax())
        return next((row for row in range(start, header) if self._is_title_row(row)), header)

    def _is_title_row(self, row: int) -> bool:
        """Return whether `row` is a title rather than an observation with missing values."""
        is_text = build_type_flag_mask(self._grid.cell_types[:, row], TEXT)
        if self._grid.is_comment[row] or not is_text.any():
            return False
        cells = _read_nonempty_cells_of_row(self._grid, row)
        is_lone_text = len(cells) == 1 and not MALFORMED_NUMBER.fullmatch(cells[0])
        is_misplaced = (is_text & self._is_numeric).any() or self._grid.field_counts[row] < self._grid.width
        return cells in self._layout.preamble or (is_lone_text and bool(is_misplaced or " " in cells[0]))

    def _mark_titles_and_units_around_repeat(self, start: int, header: int) -> None:
        """Mark the page titles and header rows around a repeat of the header as repeats too."""
        above = (row for row in range(start, header) if not self._is_blank[row])
        for row in above:
            cells = _read_nonempty_cells_of_row(self._grid, row)
            if cells in self._layout.preamble or _PAGE_NUMBER.search(" ".join(cells)):
                self._is_repeat[row] = True
        for row in range(header + 1, min(header + MAX_HEADER_ROWS, self._grid.row_count)):
            if (
                self._has_values[row]
                or _read_nonempty_cells_of_row(self._grid, row) not in self._layout.preamble
            ):
                break
            self._is_repeat[row] = True

    def _is_start_of_new_table(self, start: int, header: int, is_after_first: bool) -> bool:
        grid = self._grid
        below = header + 1 + np.flatnonzero(self._has_values[header + 1 : header + 1 + MAX_HEADER_ROWS])
        if not len(below):
            return False
        has_title = bool((~self._is_blank[start:header] & ~self._is_repeat[start:header]).any())
        if self._is_repeat[header]:
            if has_title or is_after_first:
                return True
            return start < header and self._has_numeric_first_column_length_change(start - 1, int(below[0]))
        cells = _read_nonempty_cells_of_row(grid, header)
        if cells in self._layout.preamble and self._is_repeat[header : below[0]].any():
            return False
        if not self._is_blank[start] or (not has_title and self._is_double_spaced_above_row(start)):
            return False
        if cells[0] == next(filter(None, self._layout.header), None):
            return True
        return self._is_row_of_column_names(header, int(below[0]), min_count=1 if has_title else 2)

    def _is_row_of_column_names(self, header: int, first_row: int, min_count: int) -> bool:
        """Return whether row `header` names the values in `first_row`, with `min_count` distinct names."""
        grid = self._grid
        is_text, is_value = (
            build_type_flag_mask(grid.cell_types[:, header], TEXT),
            build_type_flag_mask(grid.cell_types[:, first_row], VALUE),
        )
        if (is_value & ~is_text)[1:].any() or grid.field_counts[header] > grid.field_counts[first_row]:
            return False
        # An observation may have text in place of its numbers, but then it has a label like the others.
        label = grid.read_cell_text(header, 0)
        if label and not is_value[0] and label == grid.read_cell_text(first_row, 0):
            return False
        names = {grid.read_cell_text(header, int(column)) for column in np.flatnonzero(is_text & is_value)}
        return len(names) >= min_count and not all(map(MALFORMED_NUMBER.fullmatch, names))

    def _find_headerless_table_start(self, stop: int) -> int:
        """Return the start of a titled table with no header and another key format, or else `stop`."""
        is_title = (
            self._is_blank[:-1]
            & build_type_flag_mask(self._grid.cell_types[0, 1:], TEXT)
            & ~self._has_values[1:]
        )
        for title in (np.flatnonzero(is_title[:stop])[:MAX_TABLES] + 1).tolist():
            start = self._find_title_start_above_header(title)
            next_row = title + int(self._has_values[title : title + MAX_TITLE_ROWS].argmax())
            if self._has_numeric_first_column_length_change(start - 1, next_row):
                return start
        return stop

    def _is_double_spaced_above_row(self, stop: int) -> bool:
        return stop > 2 and 2 * int(self._is_blank[:stop].sum()) >= stop - 1

    def _has_numeric_first_column_length_change(self, last_row: int, next_row: int) -> bool:
        return bool(self._is_numeric[0]) and has_first_column_text_length_change(
            self._grid, last_row, next_row
        )


def has_first_column_text_length_change(grid: CellGrid, last_row: int, next_row: int) -> bool:
    """Return whether a fixed-width key changes width, as between monthly 202612 and annual 2026."""
    if last_row < 2 or next_row + 1 >= grid.row_count:
        return False
    widths = []
    for rows in ((last_row - 2, last_row - 1, last_row), (next_row, next_row + 1)):
        keys = [grid.read_cell_text(row, 0) for row in rows]
        if len(set(map(len, keys))) > 1 or not all(re.fullmatch(r"\d{4}[-/\w]*", key) for key in keys):
            return False
        widths.append(len(keys[0]))
    return abs(widths[0] - widths[1]) > 1


def find_side_table_start_column(grid: CellGrid, names: list[str], rows: Index) -> int | None:
    """Return the first column of a table beside the first one, if `rows` of `grid` hold two.

    An empty column separates them, and the right one repeats a name or has another number of rows.
    """
    spacers = [column for column in range(1, grid.width - 1) if not names[column]]
    spacers = [column for column in spacers if not grid.cell_types[column, rows].any()]
    for spacer in spacers:
        left, right = (
            np.bitwise_or.reduce(side, axis=0)[rows] for side in np.split(grid.cell_types, [spacer])
        )
        if np.count_nonzero(grid.cell_types[:spacer].any(axis=1)) < 2 or not right.any():
            continue
        columns = spacer + np.flatnonzero(grid.cell_types[spacer:, rows].any(axis=1))
        shares_name = bool(set(names[:spacer]) & set(names[spacer:]) - {""})
        length_difference = abs(np.flatnonzero(left).max(initial=0) - np.flatnonzero(right)[-1])
        if len(columns) > 1 and (shares_name or length_difference > 1):
            return int(columns[0])
    return None

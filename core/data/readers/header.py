"""Finds where the table begins: its titles, its header and its units."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from core.data.readers.cells import DATE, NUMBER, TEXT, CellTypes, build_type_flag_mask
from core.data.readers.head import FileHead, is_blank_or_horizontal_rule
from core.data.readers.header_rows import (
    MALFORMED_NUMBER,
    MAX_HEADER_ROWS,
    find_column_description_rows,
    find_multiindex_header_rows,
    is_column_description_row,
    read_header_names_units_and_roles,
)
from core.data.readers.options import OptionHint, ReadOptionsError, RowRole
from core.data.readers.source import Row, pad_or_truncate_cells

# The maximum number of rows of settings, such as “Operator, 17”, above a table.
MAX_PREAMBLE_ROWS = 60


@dataclass(frozen=True, eq=False)
class TableLayout:
    # The line of the header; 0 if there is none.
    header_line: int
    first_line: int
    # One for each column of the file, blank where it has none.
    names: list[str]
    units: list[str]
    # The combined type flags of the first data rows, per column.
    column_flags: CellTypes
    # The raw cells of the header, used to detect its repeats.
    header: list[str] = field(default_factory=list)
    # The filled cells of each row above the data, which a paginated or concatenated file repeats.
    preamble: frozenset[tuple[str, ...]] = frozenset()
    roles: dict[int, RowRole] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Why the names may not match their columns; empty if they do.
    parse_error: str = ""
    # The file format defines the names, and every row is data.
    is_exact: bool = False


def build_layout_from_column_names(names: list[str]) -> TableLayout:
    names = [name.strip() for name in names]
    column_flags = np.zeros(len(names), np.uint16)
    return TableLayout(0, 1, names, [""] * len(names), column_flags, roles={0: RowRole.HEADER}, is_exact=True)


def detect_table_layout(rows: list[Row], name: str, header_row: int | None) -> TableLayout:
    head = _drop_rows_of_other_tables(FileHead(rows, name), rows, name, header_row)
    notes: list[str] = []
    if header_row is None:
        header, first = _find_header_and_next_row_indices(head, notes)
    elif header_row == 0:
        header, first = None, int((head.is_wide & ~head.is_comment).argmax())
    else:
        lines = [row.line for row in head.rows]
        if header_row not in lines:
            raise ReadOptionsError(
                OptionHint(f"Row {header_row:,} of {name} is empty", ", so --header-row cannot name it.")
            )
        header = lines.index(header_row)
        first = header + 1
    last_title = head.rows[first - 1].line if first else 0
    roles = {
        row.line: RowRole.TITLE
        for row in rows
        if row.line <= last_title and not is_blank_or_horizontal_rule(row)
    }
    if header is None:
        width = max(head.field_count, len(head.rows[first].cells))
        blank, column_flags = [""] * width, np.bitwise_or.reduce(head.cell_types[first:, :width])
        return TableLayout(0, head.rows[first].line, blank, blank, column_flags, roles=roles, notes=notes)

    line = head.rows[header].line
    header_rows = read_header_names_units_and_roles(head, header)
    roles |= {head.rows[index].line: role for index, role in header_rows.roles.items()}
    first = max(header_rows.roles) + 1
    if first == len(head.rows):
        raise ReadOptionsError(f"{name} has a header but no rows of data under it.")
    indent, parse_error = _compute_header_column_offset(head, header, first, notes)
    width = max(len(head.rows[header].cells) + indent, head.field_count)
    return TableLayout(
        header_line=line,
        first_line=head.rows[first].line,
        names=pad_or_truncate_cells([""] * indent + header_rows.names, width),
        units=pad_or_truncate_cells([""] * indent + header_rows.units, width),
        column_flags=np.bitwise_or.reduce(head.cell_types[first:, :width]),
        header=pad_or_truncate_cells(head.text[header], width),
        preamble=frozenset(tuple(filter(None, cells)) for cells in head.text[:first]),
        roles=roles,
        notes=notes,
        parse_error="" if header_row else parse_error,
    )


def _drop_rows_of_other_tables(
    head: FileHead, rows: list[Row], name: str, header_row: int | None
) -> FileHead:
    """Return `head` without the rows of other tables, whose columns would distort its statistics."""
    lines = [row.line for row in head.rows]
    value_counts = head.is_value.sum(axis=1) * ~head.is_comment
    start = top = 0
    if header_row and header_row in lines:
        top = lines.index(header_row)
        start = int(np.flatnonzero(value_counts[:top] * head.is_data[:top]).max(initial=-1)) + 1
    stop = len(lines)
    for index in range(top + 1, len(lines)):
        if value_counts[index] or not head.is_after_blank_row(index):
            continue
        above, below = (
            np.count_nonzero(counts > 1) for counts in np.split(value_counts[top:], [index - top])
        )
        # A short block with no header of its own may be the settings above the table.
        is_wide = head.is_wide[top:index]
        is_headed = (head.is_mostly_text[top:index] & is_wide).any() and is_wide[
            value_counts[top:index] > 1
        ].all()
        is_table = header_row or above > below or is_headed
        if below and above > 2 and is_table:
            stop = index
            break
    if (start, stop) == (0, len(lines)):
        return head
    first_line, last_line = lines[start - 1] + 1 if start else 0, lines[stop - 1]
    return FileHead([row for row in rows if first_line <= row.line <= last_line], name)


def _find_header_and_next_row_indices(head: FileHead, notes: list[str]) -> tuple[int | None, int]:
    """Return the index of the header in `head`, or None, and the index of the row after it."""
    if not head.is_data.any():
        header = int(head.is_wide.argmax())
        return header, header + 1
    start, first = _find_preamble_end_and_first_data_row(head)
    above = [index for index in range(start, first) if head.is_mostly_text[index] and head.is_wide[index]]
    uncommented = [index for index in above if not head.is_comment[index]]
    # A commented header, as numpy writes it, differs from a comment by having a name for each column.
    candidates = uncommented or [index for index in above if _is_commented_header(head, index, first)]
    if first and find_multiindex_header_rows(head, first - 1):
        return find_multiindex_header_rows(head, first - 1).start, first
    if candidates and not (
        _is_header_of_numbers_or_dates(head, first)
        and not head.has_unique_name_for_each_column(candidates[-1])
    ):
        header = _find_column_names_row(head, candidates[-1], uncommented)
        return header, header + 1
    line = head.rows[first].line
    if _is_header_of_numbers_or_dates(head, first):
        finding = f"Row {line:,} was taken as the header, numbers and all; if it is data, "
        notes.append(OptionHint(finding, "use --header-row 0.", "set the header row to None."))
        return first, first + 1
    if first and _is_header_with_too_few_names(head, first - 1):
        return first - 1, first
    finding = "There is no header, so the columns are V1, V2, …; if there is, "
    notes.append(OptionHint(finding, f"use --header-row {line}.", f"set the header row to {line}."))
    return None, first


def _is_commented_header(head: FileHead, index: int, first: int) -> bool:
    if not head.is_filled[index].sum() == head.is_used.sum() > 1 or head.is_sentence_row(index):
        return False
    if index and is_column_description_row(head, index) and _is_commented_header(head, index - 1, first):
        return False
    # Further above the data, a comment in sentence case is a title.
    text = " ".join(head.text[index]).lstrip("# ")
    is_title = text[:1].isupper() and text[1:].islower()
    return not is_title or all(not head.is_comment[row] for row in range(index + 1, first))


def _find_column_names_row(head: FileHead, last: int, candidates: list[int]) -> int:
    """Return the row of names, given the `last` of the `candidates`, which are the rows of text."""
    top = last
    while top - 1 in candidates and not head.is_after_blank_row(top):
        top -= 1
    is_observation = all(map(MALFORMED_NUMBER.fullmatch, head.list_row_text_cells_in_numeric_columns(last)))
    if is_observation and last - 1 > top and is_column_description_row(head, last - 1):
        last -= 1
    for index in range(max(top, last - MAX_HEADER_ROWS), last):
        if (
            head.has_unique_name_for_each_column(index)
            and not head.is_metadata_row_above_header(index)
            and last in find_column_description_rows(head, index)
        ):
            return index
    while last > top and _is_units_or_data_below_header(head, last):
        last -= 1
    return last


def _is_header_with_too_few_names(head: FileHead, index: int) -> bool:
    """Return whether row `index`, directly above the data with too few names, is a header and not a title."""
    if (
        head.is_after_blank_row(index + 1)
        or head.is_comment[index]
        or head.is_value[index].any()
        or head.row_has_space_after_separator(index)
    ):
        return False
    # R writes a single name over row names and one column.
    is_lone_name = (
        head.field_count == 2
        and " " not in head.text[index][0]
        and _has_row_names_in_first_column(head, index + 1)
    )
    return is_lone_name or bool(head.is_filled[index].sum() > 1)


def _is_units_or_data_below_header(head: FileHead, index: int) -> bool:
    """Return whether text row `index` holds units, or data with invalid cells, directly below a header."""
    if is_column_description_row(head, index):
        return True
    if (
        head.row_has_space_after_separator(index - 1)
        or head.is_metadata_row_above_header(index - 1)
        or head.is_filled[index - 1].sum() < head.is_filled[index].sum()
    ):
        return False
    cells = head.list_row_text_cells_in_numeric_columns(index)
    has_label = (head.is_text[index] & head.is_used & ~head.is_numeric).any()
    is_mistyped = all(re.match(r"[<>~-]? ?\d(?!/)", cell) for cell in cells)
    return head.has_unique_name_for_each_column(index - 1) and bool(has_label or is_mistyped)


def _find_preamble_end_and_first_data_row(head: FileHead) -> tuple[int, int]:
    """Return the index at which the header search starts, and that of the first data row after any
    settings.
    """
    headers = np.flatnonzero(head.is_mostly_text & head.is_wide & ~head.is_comment)
    data = np.flatnonzero(head.is_data)
    runs = [list(run) for _, run in groupby(data.tolist(), key=lambda index: np.searchsorted(headers, index))]
    start = 0
    for run, following in pairwise(runs):
        top, header = run[0], int(headers[np.searchsorted(headers, run[-1])])
        is_repeat = head.text[header] in head.text[start:top]
        are_pairs = all(
            head.is_filled[index].sum() <= 2 and head.is_text[index, head.is_filled[index].argmax()]
            for index in run
        )
        has_header = any(start <= index < top for index in headers)
        has_gap = any(head.is_after_blank_row(index) for index in range(run[-1] + 1, header + 1))
        is_short = len(run) <= min(MAX_PREAMBLE_ROWS, len(following))
        is_preamble = not head.is_wide[run].any() or (
            is_short
            and ((are_pairs and has_gap) or (not has_header and (are_pairs or has_gap or len(run) == 1)))
        )
        if is_repeat or not is_preamble:
            return start, top
        start = run[-1] + 1
    last = runs[-1]
    if any(start <= index < last[0] for index in headers):
        return start, last[0]
    # With no header to mark the start, a short row that opens with a word is still a title.
    return start, next(
        (index for index in last if head.is_wide[index] or not head.is_text[index].any()), last[0]
    )


def _is_header_of_numbers_or_dates(head: FileHead, index: int) -> bool:
    """Return whether row `index` is a header of numbers or dates: years, wavelengths, or 0, 1, 2."""
    below = head.is_data & (np.arange(len(head.rows)) > index)
    if not below.any():
        return False
    flags_below = np.bitwise_or.reduce(head.cell_types[below])
    if (head.is_text[index] & head.is_numeric & ~build_type_flag_mask(flags_below, TEXT)).any():
        return True
    if (
        build_type_flag_mask(head.cell_types[index], DATE)
        & build_type_flag_mask(flags_below, NUMBER)
        & ~build_type_flag_mask(flags_below, DATE)
    ).any():
        return True
    columns = build_type_flag_mask(head.cell_types[index], NUMBER) & np.isfinite(head.values[index])
    names, cells = (
        head.values[index, columns].clip(-1e18, 1e18),
        head.values[below][:, columns].clip(-1e18, 1e18),
    )
    steps = np.diff(names)
    if not len(names) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    if (names % 1 == 0).all() and names.min() >= 1800 and names.max() <= 2200:
        return bool((np.abs(cells - names) > 1000).mean() > 0.5 or (cells % 1 > 0).any())
    lacks_corner = not head.is_filled[index, 0] and head.is_filled[below, 0].all() and len(names) > 1
    is_counter = len(names) > 1 and names[0] == 0 and (steps == 1).all() and (cells[0] % 1 > 0).all()
    is_scale = len(names) >= 8 and not (np.sign(np.diff(cells[0])) == np.sign(steps)).all()
    return bool(lacks_corner or is_counter or is_scale)


def _compute_header_column_offset(
    head: FileHead, header: int, first: int, notes: list[str]
) -> tuple[int, str]:
    """Return the number of columns before the first name, and an error message if names are missing."""
    name_count = len(head.rows[header].cells)
    filled_count = min(int(np.flatnonzero(head.is_used)[-1]) + 1, head.field_count)
    line = head.rows[header].line
    if filled_count <= name_count:
        return 0, ""
    if filled_count == name_count + 1 and _has_row_names_in_first_column(head, first):
        notes.append("The header is one name short, so the first column was taken as row names.")
        return 1, ""
    return 0, OptionHint(
        f"The header in row {line:,} has {name_count:,} names, "
        f"but the rows under it have {filled_count:,} cells. ",
        f"Check the --separator, or use --header-row {line} to give the names to the first columns.",
        "The separator may be wrong.",
    )


def _has_row_names_in_first_column(head: FileHead, first: int) -> bool:
    rows = first + np.flatnonzero(head.is_data[first:])
    if head.is_text[rows, 0].all():
        return len({head.text[index][0] for index in rows}) == len(rows)
    numbers = head.values[rows, 0]
    return bool(np.isfinite(numbers).all() and (numbers % 1 == 0).all() and len(set(numbers)) == len(rows))

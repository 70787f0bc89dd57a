"""Assigns a role to each row of a multi-row header, and combines the rows into column names."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from core.data.readers.cells import MISSING
from core.data.readers.head import FileHead
from core.data.readers.options import RowRole
from core.data.readers.units import is_measurement_unit, strip_brackets

MAX_HEADER_ROWS = 6
# A number with a qualifier or a suffix, such as “<0.1” or “12 kg”. It marks a row of data.
MALFORMED_NUMBER = re.compile(r"[<>~≈+-]? ?\d\S*(?: \S+)?")
# SurveyMonkey writes these under a question that has a single column.
_ANSWER_TYPES = ("Response", "Open-Ended Response")
_MAX_UNIT_WORDS = 2


@dataclass(frozen=True)
class HeaderRows:
    names: list[str]
    units: list[str]
    # By index in the head. The last key is the row before the data.
    roles: dict[int, RowRole]


def read_header_names_units_and_roles(head: FileHead, index: int) -> HeaderRows:
    """Return the names, units and roles of the header that includes row `index` of `head`."""
    if levels := find_multiindex_header_rows(head, index):
        return _read_multiindex_header(head, levels)
    if _is_header_continuation_row(head, index + 1):
        index += 1
    names, top = _prefix_names_with_group_headers(head, index)
    roles = dict.fromkeys(range(top, index + 1), RowRole.HEADER)
    descriptions = find_column_description_rows(head, index)
    roles |= dict.fromkeys(descriptions, RowRole.DESCRIPTION)
    units_row = next((row for row in descriptions if _is_row_of_known_units(head, row)), None)
    if (
        units_row is None
        and len(descriptions) == 1
        and _has_cells_short_enough_for_units(head, descriptions[0])
    ):
        units_row = descriptions[0]
    if units_row is None:
        return HeaderRows(names, [], roles)
    return HeaderRows(names, _read_units_from_row(head, units_row), roles | {units_row: RowRole.UNITS})


def find_column_description_rows(head: FileHead, index: int) -> range:
    """Return the rows under the names in row `index` that hold units, question text or other metadata."""
    start = stop = index + 1
    # Qualtrics ends its header with a row of JSON, which identifies it even if no column is numeric.
    for row in range(start, min(start + 2, len(head.rows) - 1)):
        if _is_json_row(head, row) and not _is_json_row(head, row + 1):
            return range(start, row + 1)
    if start < len(head.rows) and (
        is_column_description_row(head, start) or _is_surveymonkey_response_row(head, start)
    ):
        stop += 1
        while stop < min(len(head.rows), index + MAX_HEADER_ROWS) and _is_additional_description_row(
            head, stop
        ):
            stop += 1
    return range(start, stop)


def is_column_description_row(head: FileHead, index: int) -> bool:
    """Return whether row `index` describes the columns that the row above it names."""
    if set(head.text[index]) <= {"", "-"}:
        return True
    if head.is_comment[index]:
        cells = list(filter(None, _read_column_names_from_row(head, index)))
        return bool(
            head.is_comment[index - 1]
            and len(cells) == head.is_used.sum()
            and all(map(is_measurement_unit, cells))
        )
    if not head.is_mostly_text[index] or head.text[index] == head.text[index - 1]:
        return False
    cells = head.list_row_text_cells_in_numeric_columns(index)
    is_prose = head.row_has_space_after_separator(index - 1)
    if not head.has_unique_name_for_each_column(index - 1):
        return all(is_measurement_unit(cell) and len(cell) > 1 for cell in cells)
    if 2 * sum(map(is_measurement_unit, cells)) >= len(cells) + is_prose:
        return True
    if is_prose or head.is_metadata_row_above_header(index - 1) or head.is_value[index].any():
        return False
    has_all_names = head.is_used.sum() > 2 and head.is_filled[index - 1, head.is_used].all()
    is_within_table = not head.is_filled[index - 1, head.field_count :].any()
    is_textual = len(cells) > 1 and not any(map(MALFORMED_NUMBER.fullmatch, cells))
    return bool(has_all_names and is_within_table and head.is_wide[index] and is_textual)


def _is_json_row(head: FileHead, index: int) -> bool:
    return all(cell.startswith('{"') for cell in head.text[index] if cell)


def _is_additional_description_row(head: FileHead, index: int) -> bool:
    cells = head.list_row_text_cells_in_numeric_columns(index)
    if not cells or head.is_value[index].any() or head.is_comment[index] or head.is_after_blank_row(index):
        return False
    has_label = (head.is_text[index] & ~head.is_numeric).any()
    is_data = (has_label and len(cells) == 1) or any(map(MALFORMED_NUMBER.fullmatch, cells))
    return not is_data or _is_row_of_known_units(head, index)


def _is_row_of_known_units(head: FileHead, index: int) -> bool:
    cells = head.list_row_text_cells_in_numeric_columns(index)
    return 2 * sum(map(is_measurement_unit, cells)) >= len(cells) and not _is_surveymonkey_response_row(
        head, index
    )


def _has_cells_short_enough_for_units(head: FileHead, index: int) -> bool:
    is_short = all(len(cell.split()) <= _MAX_UNIT_WORDS and "?" not in cell for cell in head.text[index])
    return is_short and not _is_surveymonkey_response_row(head, index)


def _read_units_from_row(head: FileHead, index: int) -> list[str]:
    cells = zip(_read_column_names_from_row(head, index), head.cell_types[index], strict=True)
    return ["" if cell_type == MISSING else strip_brackets(cell) for cell, cell_type in cells]


def _is_surveymonkey_response_row(head: FileHead, index: int) -> bool:
    return not head.is_filled[index, 0] and any(cell in _ANSWER_TYPES for cell in head.text[index])


def _is_header_continuation_row(head: FileHead, index: int) -> bool:
    """Return whether row `index` names columns that the row above it leaves blank or ambiguous."""
    if (
        index >= len(head.rows) - 1
        or head.has_unique_name_for_each_column(index - 1)
        or head.is_after_blank_row(index)
    ):
        return False
    if _is_surveymonkey_response_row(head, index):
        return True
    if (
        head.is_filled[index, head.is_used.argmax()]
        or head.is_value[index].any()
        or is_column_description_row(head, index)
    ):
        return False
    return bool((head.is_text[index] & head.is_used & ~head.is_filled[index - 1]).any())


def _read_column_names_from_row(head: FileHead, index: int) -> list[str]:
    names = [" ".join(cell.split()) for cell in head.text[index]]
    if head.is_comment[index]:
        names[0] = names[0].lstrip("# ") or "#"
    return names


def _forward_fill_blank_names(names: list[str]) -> list[str]:
    """Return `names` with each group name repeated over the blank cells that it spans."""
    group = ""
    return [group := name or group for name in names]


def _prefix_names_with_group_headers(head: FileHead, index: int) -> tuple[list[str], int]:
    """Return the names in row `index`, prefixed from the rows above where ambiguous, and the top row used."""
    names, top = _read_column_names_from_row(head, index), index
    if _is_surveymonkey_response_row(head, index):
        names = ["" if name in _ANSWER_TYPES else name for name in names]
    while top > max(0, index - MAX_HEADER_ROWS) and not head.is_after_blank_row(top):
        used_names = [names[column] for column in np.flatnonzero(head.is_used)]
        is_distinct = len(set(used_names)) == len(used_names)
        if is_distinct and (top < index or (names[0] and all(used_names))):
            break
        if head.is_filled[top - 1].sum() < 1 + (top == index) or head.is_comment[top - 1]:
            break
        if not head.is_filled[top - 1, 1:].any():
            break
        top -= 1
        upper_names, counts = _read_column_names_from_row(head, top), Counter(names)
        names = [
            f"{group} {name}".strip() if name and counts[name] > 1 else name or upper_name
            for name, upper_name, group in zip(
                names, upper_names, _forward_fill_blank_names(upper_names), strict=True
            )
        ]
    return names, top


def find_multiindex_header_rows(head: FileHead, index: int) -> range:
    """Return the level rows of the pandas header that includes row `index`, or an empty range.

    pandas writes one row per column level, and then a row that holds only the names of the index.
    """
    for stop in range(max(index, 1), min(index + MAX_HEADER_ROWS, len(head.rows) - 1)):
        if head.is_data[stop + 1] and (index_count := _count_pandas_index_names(head, stop)):
            break
        if head.is_data[stop] and head.is_filled[stop, 0] and not head.is_text[stop, 0]:
            return range(0)
    else:
        return range(0)
    start = stop
    while start > max(0, stop - MAX_HEADER_ROWS) and _is_multiindex_level_row(head, start - 1, index_count):
        start -= 1
        if head.is_after_blank_row(start):
            break
    levels = range(start, stop)
    if not levels or start > index:
        return range(0)
    return levels if _is_pandas_index_names_row(head, levels, index_count) else range(0)


def _is_pandas_index_names_row(head: FileHead, levels: range, index_count: int) -> bool:
    """Return whether the row under `levels` names the index, and is no observation or section heading."""
    has_corner = head.is_filled[levels, :index_count].any(axis=1)
    is_recurring = any(
        _count_pandas_index_names(head, row) for row in range(levels.stop + 1, len(head.rows) - 1)
    )
    has_numeric_index = head.is_numeric[:index_count].any()
    if has_corner[-1] and (not has_corner[0] or (is_recurring and not has_numeric_index)):
        return False
    name_rows = [levels.start, *(row for row in levels[1:] if not _is_multiindex_units_row(head, row))]
    if len(name_rows) == 1:
        return bool(has_numeric_index and not has_corner.any())
    return bool(
        has_numeric_index
        or not all(head.has_unique_name_for_each_column(row) and head.is_filled[row, 0] for row in name_rows)
    )


def _count_pandas_index_names(head: FileHead, index: int) -> int:
    """Return the number of leading text cells in row `index` if all other cells are empty, else 0."""
    count = int(head.is_filled[index].sum())
    is_leading = head.is_text[index, :count].all() and head.is_numeric[count:].any()
    return count if is_leading and not head.is_comment[index] and not head.is_after_blank_row(index) else 0


def _is_multiindex_level_row(head: FileHead, index: int, index_count: int) -> bool:
    if (
        head.is_comment[index]
        or head.row_has_space_after_separator(index)
        or not head.is_filled[index, index_count]
    ):
        return False
    # Years are valid level values, but only beside a blank corner or under a row of text.
    return (
        not head.is_data[index]
        or not head.is_filled[index, 0]
        or (index > 0 and head.is_mostly_text[index - 1])
    )


def _is_multiindex_units_row(head: FileHead, index: int) -> bool:
    # Upper-case symbols such as “A” and “MS” are more often tickers or group codes.
    cells = [cell for cell in head.text[index][1:] if cell]
    return 2 * sum(is_measurement_unit(cell) and not cell.isupper() for cell in cells) > len(cells)


def _read_multiindex_header(head: FileHead, levels: range) -> HeaderRows:
    index_count = _count_pandas_index_names(head, levels.stop)
    roles = dict.fromkeys([*levels, levels.stop], RowRole.HEADER)
    units: list[str] = []
    name_rows = []
    width = len(head.rows[levels.start].cells)
    last_column = max(int(np.flatnonzero(head.is_filled[levels].any(axis=0))[-1]) + 1, index_count)
    for row in levels:
        if row > levels.start and _is_multiindex_units_row(head, row):
            roles[row], units = (
                RowRole.UNITS,
                [""] * index_count + _read_units_from_row(head, row)[index_count:width],
            )
        else:
            name_rows.append(
                _forward_fill_blank_names(_read_column_names_from_row(head, row)[index_count:last_column])
            )
    # A level with one value, such as a single ticker, distinguishes no columns.
    name_rows = [names for names in name_rows if len(set(names)) > 1] or name_rows[:1]
    names = [" ".join(level_names) for level_names in zip(*name_rows, strict=True)]
    return HeaderRows(_read_column_names_from_row(head, levels.stop)[:index_count] + names, units, roles)

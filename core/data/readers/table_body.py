"""Separates data rows from blank rows, comments, totals and footnotes."""

import re
from dataclasses import dataclass, field

import numpy as np

from core.data.readers.blocks import find_end_of_first_table_blocks
from core.data.readers.cells import (
    AMBIGUOUS_COMMA,
    AMBIGUOUS_POINT,
    EMPTY,
    NUMBER,
    TEXT,
    VALUE,
    build_regex_match_mask,
    build_type_flag_mask,
)
from core.data.readers.grid import CellGrid
from core.data.readers.head import is_blank_or_horizontal_rule
from core.data.readers.header import TableLayout
from core.data.readers.header_rows import MALFORMED_NUMBER
from core.data.readers.options import OptionHint, RowRole
from core.data.readers.phrases import format_noun_with_number_list, quote_and_truncate
from core.data.readers.table_bounds import (
    find_first_table_end_and_later_headers,
    find_side_table_start_column,
)
from core.util.arrays import Index, Mask, ignore_progress
from core.util.text import format_count_with_noun

MAX_FOOTER_ROWS = 200
# The rows sampled to find numeric columns, and to decide whether a label like “Average” is a category.
SAMPLE_ROWS = 50
TOTAL_PATTERN = (
    r"(?:grand |sub-? ?)?totals?|sum|mean|average|avg|summe|gesamt|insgesamt|mittelwert|durchschnitt"
    r"|totale|totaal|somme|suma|moyenne|promedio|итого|合计|合計"
)
_TOTAL = re.compile(rf"\W*(?:{TOTAL_PATTERN})\W*", re.IGNORECASE)
# A bare word for a sum, which can also be the name of a company or a product.
_SUM_NAME = re.compile(r"total[es]?|totaal|sum|suma|summe|somme|gesamt", re.IGNORECASE)
# These labels can also be names or categories, so the row's numbers must confirm them.
_SUMMARY = re.compile(
    rf".*\b(?:{TOTAL_PATTERN})\b.*|(?:all|overall|median|min(?:imum)?|max(?:imum)?|count|n|s\.?d|s\.?e|st\w*\W*dev\w*"
    r"|std|var(?:iance)?)\W*",
    re.IGNORECASE,
)
_SUBTOTAL = rf"(?i)(?:^|\W)(?:{TOTAL_PATTERN}|zwischensumme|小计)(?:\W|$)"
_MAX_LABEL_COLUMNS = 3
# A label whose rows often differ from the sums is a category, such as the rating “Average”.
_MAX_MISMATCHES, _MIN_MATCH_RATIO = 2, 3
_NOTE = re.compile(
    r"[*†©]|(?:notes?|sources?|quelle|generated|exported|updated)\b.*:|\(\d+ rows?", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class TableBody:
    # The grid indices of the data rows.
    row_indices: Index
    skipped_by_role: dict[RowRole, Mask]
    notes: list[str]
    # The header rows of the tables below this one.
    next_headers: list[int] = field(default_factory=list)
    # The columns of a table beside this one.
    adjacent_columns: range = range(0)

    def get_row_role(self, row: int) -> RowRole:
        return next((role for role, mask in self.skipped_by_role.items() if mask[row]), RowRole.DATA)


def classify_body_rows(
    grid: CellGrid, layout: TableLayout, is_space_separated: bool, joins_all_blocks: bool
) -> TableBody:
    named_width = max((index + 1 for index, name in enumerate(layout.names) if name), default=grid.width)
    is_blank_row = (np.bitwise_or.reduce(grid.cell_types, axis=0) == EMPTY) & (
        grid.field_counts <= grid.width
    )
    filled_rows = np.flatnonzero(~is_blank_row)
    is_numeric = _build_numeric_column_mask(grid, filled_rows[:SAMPLE_ROWS])
    bounds = find_first_table_end_and_later_headers(grid, layout, is_blank_row, is_numeric)
    is_outside = np.zeros(grid.row_count, np.bool_)
    is_outside[bounds.stop :] = True
    is_comment, is_repeat = grid.is_comment & ~is_outside, bounds.is_repeat & ~is_outside
    is_total, is_note = _build_footer_total_and_note_masks(
        grid, filled_rows[: np.searchsorted(filled_rows, bounds.stop)], is_blank_row, is_numeric
    )
    is_skipped = is_blank_row | is_outside | is_total | is_note | is_comment | is_repeat
    is_skipped |= (is_subtotal := _build_subtotal_row_mask(grid, ~is_skipped))
    is_long, is_short = (
        ~is_skipped & (grid.field_counts > grid.width),
        ~is_skipped & (grid.field_counts < named_width),
    )
    # A blank cell is undetectable in space-separated text, so the following cells would be misaligned.
    is_ragged = is_long | (is_short & is_space_separated)
    rows = np.flatnonzero(~(is_skipped | is_ragged))
    selection = find_end_of_first_table_blocks(
        grid, rows, is_blank_row, is_repeat, layout.header_line, joins_all_blocks
    )
    rows = rows[: np.searchsorted(rows, selection.stop)]
    is_outside[selection.stop :] = True
    is_inner_blank = is_blank_row & (np.arange(grid.row_count) < (rows[-1] if len(rows) else 0))

    def format_note_for_rows(mask: Mask, template: str, noun: str) -> list[str]:
        lines = grid.lines[mask]
        return (
            [
                template.format(
                    format_count_with_noun(len(lines), noun), format_noun_with_number_list("row", lines)
                )
            ]
            if len(lines)
            else []
        )

    notes = [
        *format_note_for_rows(is_inner_blank, "Skipped {} ({}).", "blank row"),
        *format_note_for_rows(is_comment & ~is_note, "Skipped {} ({}).", "comment"),
        *format_note_for_rows(is_repeat & ~is_note, "Skipped {} of the header ({}).", "repeat"),
        *format_note_for_rows(is_long, "Left out {} with more cells than the table has columns ({}).", "row"),
        *format_note_for_rows(
            is_short & is_space_separated,
            "Left out {} with too few cells to tell which are missing ({}).",
            "row",
        ),
        *format_note_for_rows(
            is_short & (not is_space_separated), "Took the last cells as missing in {} ({}).", "short row"
        ),
        *format_note_for_rows(is_subtotal, "Skipped {} ({}).", "subtotal"),
        *(_format_skipped_total_note(grid, int(row)) for row in np.flatnonzero(is_total)),
        *format_note_for_rows(is_note, "Skipped {} of notes under the table ({}).", "row"),
        *selection.notes,
    ]
    if bounds.next_headers:
        notes.append(_format_other_tables_hint(grid.lines[bounds.next_headers]))
    elif bounds.stop < grid.row_count:
        notes.append(f"Skipped rows {grid.lines[bounds.stop]} to {grid.lines[-1]} as another table.")
    adjacent_start = find_side_table_start_column(grid, layout.names, rows) or grid.width
    if adjacent_start < grid.width:
        notes.append(
            f"Columns {adjacent_start + 1} to {grid.width} look like another table, beside the first, "
            "so the default model leaves them out."
        )
    skipped = {
        RowRole.BLANK: is_blank_row,
        RowRole.OTHER_TABLE: is_outside,
        RowRole.TOTAL: is_total | is_subtotal,
        RowRole.HEADER: is_repeat,
        RowRole.NOTE: is_note | is_comment | is_ragged,
    }
    return TableBody(rows, skipped, notes, bounds.next_headers, range(adjacent_start, grid.width))


def _format_other_tables_hint(header_lines: Index) -> OptionHint:
    others = "Another table has its header" if len(header_lines) == 1 else "Other tables have their headers"
    return OptionHint(
        f"{others} in {format_noun_with_number_list('row', header_lines)}. Only the table above was read; "
        f"for the next, ",
        f"use --header-row {header_lines[0]}.",
        f"set the header row to {header_lines[0]}.",
    )


def _format_skipped_total_note(grid: CellGrid, row: int) -> str:
    label_column = _find_first_text_column_in_row(grid, row)
    description = (
        quote_and_truncate(grid.read_cell_text(row, label_column))
        if label_column is not None
        else "the sums of the columns"
    )
    return f"Skipped row {grid.lines[row]}, {description}, as a summary of the rows above it."


def _find_first_text_column_in_row(grid: CellGrid, row: int) -> int | None:
    columns = np.flatnonzero(build_type_flag_mask(grid.cell_types[:, row], TEXT))
    return int(columns[0]) if len(columns) else None


def _build_numeric_column_mask(grid: CellGrid, rows: Index) -> Mask:
    """Return which columns hold mostly values in `rows`, up to the first gap between them."""
    gaps = np.flatnonzero(np.diff(rows) > 1)
    sample = grid.cell_types[:, rows[: gaps[0] + 1] if len(gaps) and gaps[0] > 1 else rows]
    sample = sample[:, build_type_flag_mask(sample, VALUE).any(axis=0)]
    return build_type_flag_mask(sample, VALUE).sum(axis=1) > build_type_flag_mask(sample, TEXT).sum(axis=1)


def _build_footer_total_and_note_masks(
    grid: CellGrid, filled_rows: Index, is_blank_row: Mask, is_numeric: Mask
) -> tuple[Mask, Mask]:
    """Return masks of the total rows and the note rows at the end of the table."""
    is_total, is_note = np.zeros((2, grid.row_count), np.bool_)
    if not is_numeric.any():
        return is_total, is_note
    unconfirmed_rows = []
    for row in filled_rows[:0:-1][:MAX_FOOTER_ROWS].tolist():
        label_column = _find_first_text_column_in_row(grid, row)
        text = "" if label_column is None else grid.read_cell_text(row, label_column)
        if _is_footnote_row(grid, row, is_numeric, text, follows_gap=bool(is_blank_row[row - 1])):
            is_note[row] = True
        elif (
            label_column is not None
            and _SUMMARY.fullmatch(text)
            and not _is_row_label_repeated_above(grid, row, label_column)
        ):
            if not (is_numeric[label_column] or is_blank_row[row - 1]) and _is_data_row_despite_total_label(
                grid, row, text, filled_rows
            ):
                break
            is_total[row] = True
            if not (_TOTAL.fullmatch(text) or is_numeric[label_column]):
                unconfirmed_rows.append(row)
        else:
            # With no such label, only a row of exact sums is a total.
            is_total[row] = not is_total.any() and _is_sum_of_rows_above(
                grid, row, filled_rows[: np.searchsorted(filled_rows, row)]
            )
            break
    # Check from the top: if a row proves to be data, so is every row above it.
    for row in reversed(unconfirmed_rows):
        rows_above = filled_rows[filled_rows < row]
        if is_total[:row].any() or _is_summary_statistics_row(grid, row, rows_above[~is_note[rows_above]]):
            break
        is_total[row] = False
    return is_total, is_note


def _build_subtotal_row_mask(grid: CellGrid, is_data: Mask) -> Mask:
    """Return a mask of the rows labelled as totals that sum their section or all other rows."""
    is_subtotal = np.zeros(grid.row_count, np.bool_)
    text_columns = np.flatnonzero(build_type_flag_mask(np.bitwise_or.reduce(grid.cell_types, axis=1), TEXT))[
        :_MAX_LABEL_COLUMNS
    ]
    if not len(text_columns):
        return is_subtotal
    # An integer ID for the label of each row that is labelled as a total; 0 for other rows.
    label_ids = np.zeros(grid.row_count, np.intp)
    for cells in grid.read_columns_as_text(text_columns.tolist(), ignore_progress).values():
        if (is_new := build_regex_match_mask(cells, _SUBTOTAL) & is_data & (label_ids == 0)).any():
            label_ids[is_new] = label_ids.max() + cells.filter(is_new).rank("dense").to_numpy()
    if not len(rows := np.flatnonzero(label_ids)):
        return is_subtotal
    is_summed, label_ids = is_data & (label_ids == 0), label_ids[rows]
    value_counts, section_matches, overall_matches = np.zeros((3, len(rows)), np.intp)
    for values, shapes in zip(grid.values[:SAMPLE_ROWS], grid.cell_types, strict=False):
        usable = np.where(np.abs(values) < 1e150, values, 0)
        sums = np.add.reduceat((usable * is_summed)[: rows[-1] + 1], np.append(0, rows[:-1] + 1))
        has_value = build_type_flag_mask(shapes[rows], NUMBER) & (usable[rows] != 0)
        value_counts += has_value
        section_matches += has_value & np.isclose(usable[rows], sums, rtol=1e-3, atol=0)
        overall_matches += has_value & np.isclose(usable[rows], usable @ is_summed, rtol=1e-3, atol=0)
    # A column such as a year or a rate is not summed.
    is_sum = (section_matches > 0) & (2 * section_matches >= value_counts)
    matched, mismatched = (
        np.bincount(label_ids, weights)[label_ids] for weights in (is_sum, ~is_sum & (value_counts > 0))
    )
    is_sum &= (mismatched <= _MAX_MISMATCHES) | (matched >= _MIN_MATCH_RATIO * mismatched)
    # A match with a single row is often coincidental, so it cannot be the first evidence of subtotals.
    has_several = np.diff(is_summed.cumsum()[rows], prepend=0) > 1
    is_subtotal[rows] = is_sum & np.logical_or.accumulate(is_sum & has_several)
    # Statistical tables put the overall total first.
    is_subtotal[rows] |= (overall_matches > 0) & (2 * overall_matches >= value_counts) & (is_summed.sum() > 2)
    return is_subtotal


def _is_footnote_row(grid: CellGrid, row: int, is_numeric: Mask, text: str, follows_gap: bool) -> bool:
    shapes = grid.cell_types[:, row]
    if grid.is_comment[row] or is_blank_or_horizontal_rule(grid.read_row_text(row)):
        return True
    first = int((shapes != EMPTY).argmax())
    if not shapes[first] & TEXT:
        return False
    value_count = np.count_nonzero(build_type_flag_mask(shapes, VALUE) & is_numeric)
    if _NOTE.match(text):
        return bool(
            is_numeric[first] or 2 * value_count <= is_numeric.sum() or (":" in text and value_count == 1)
        )
    if value_count:
        is_sparse = 2 * value_count < is_numeric.sum() or (
            is_numeric[first] and " " in text and not text[0].isdigit()
        )
        return bool(follows_gap and is_sparse and not _SUMMARY.fullmatch(text))
    # “12.5kg” is a malformed cell, and a label followed by empty cells is a row of missing values.
    if MALFORMED_NUMBER.fullmatch(text):
        return False
    is_alone = np.count_nonzero(shapes) == 1
    is_sentence = len(text.split()) > 2 and (is_alone or is_numeric[first])
    is_irregular = (is_alone and is_numeric[first]) or grid.field_counts[row] != grid.field_counts[0]
    return bool(follows_gap or is_sentence or is_irregular)


def _is_data_row_despite_total_label(grid: CellGrid, row: int, label: str, filled_rows: Index) -> bool:
    """Return whether `row` is an observation named Total: no sum, and within the range of the rows above."""
    rows_above = filled_rows[filled_rows < row]
    is_usually_filled = (grid.cell_types[:, rows_above[:SAMPLE_ROWS]] != EMPTY).all(axis=1)
    if not _SUM_NAME.fullmatch(label) or (is_usually_filled & (grid.cell_types[:, row] == EMPTY)).any():
        return False
    pairs = _pair_numbers_with_values_above(grid, row, rows_above)
    if not pairs or all(np.isclose(value, values_above.mean(), rtol=0.005) for value, values_above in pairs):
        return False
    inside_count = 0
    for value, values_above in pairs:
        margin = np.ptp(values_above) / 2
        is_sum = value != 0 and np.isclose(value, values_above.sum(), rtol=0.005)
        if is_sum or not values_above.min() - margin <= value <= values_above.max() + margin:
            return False
        inside_count += values_above.min() <= value <= values_above.max()
    # Subtotals above would widen the range, and double the sum.
    has_subtotals = all(
        np.isclose(2 * value, values_above.sum(), rtol=0.005) for value, values_above in pairs
    )
    return 2 * inside_count >= len(pairs) and not has_subtotals


def _is_row_label_repeated_above(grid: CellGrid, row: int, label_column: int) -> bool:
    """Return whether the label of `row` recurs above it, as “Average” does in a column of ratings."""
    rows = [
        index
        for index in range(max(0, row - SAMPLE_ROWS), row)
        if grid.cell_types[label_column, index] & TEXT
    ]
    labels_above = [grid.read_cell_text(index, label_column) for index in rows]
    return grid.read_cell_text(row, label_column) in labels_above and 2 * len(rows) > min(row, SAMPLE_ROWS)


def _pair_numbers_with_values_above(
    grid: CellGrid, row: int, rows_above: Index
) -> list[tuple[float, np.ndarray]]:
    """Return each number in `row`, paired with the finite values of its column in `rows_above`."""
    pairs = []
    for column in np.flatnonzero(build_type_flag_mask(grid.cell_types[:, row], NUMBER))[:SAMPLE_ROWS]:
        values = grid.values[column, rows_above]
        values = values[np.abs(values) < 1e150]
        if len(values) > 1 and abs(grid.values[column, row]) < 1e150:
            pairs.append((float(grid.values[column, row]), values))
    return pairs


def _is_sum_of_rows_above(grid: CellGrid, row: int, rows_above: Index) -> bool:
    shapes = grid.cell_types[:, row]
    if (
        len(rows_above) < 4
        or np.count_nonzero(build_type_flag_mask(shapes, NUMBER & ~(AMBIGUOUS_POINT | AMBIGUOUS_COMMA))) < 2
    ):
        return False
    # One column rules out nearly every file, which avoids a pass over the others.
    first = int(build_type_flag_mask(shapes, NUMBER).argmax())
    with np.errstate(all="ignore"):
        values = grid.values[first, :row]
        if not np.isclose(values.sum(where=~np.isnan(values)), grid.values[first, row], rtol=1e-9, atol=0):
            return False
    pairs = _pair_numbers_with_values_above(grid, row, rows_above)
    sum_matches = [
        np.isclose(value, values_above.sum(), rtol=1e-9) and value > np.abs(values_above).max()
        for value, values_above in pairs
    ]
    return len(sum_matches) > 1 and all(sum_matches)


def _is_summary_statistics_row(grid: CellGrid, row: int, rows_above: Index) -> bool:
    def matches_statistic_of_values_above(value: float, values_above: np.ndarray) -> bool:
        statistics = [
            values_above.sum(),
            values_above.mean(),
            np.median(values_above),
            values_above.std(ddof=1),
            values_above.min(),
            values_above.max(),
        ]
        return bool(np.isclose(value, [*statistics, len(values_above)], rtol=0.005).any())

    pairs = _pair_numbers_with_values_above(grid, row, rows_above)
    return bool(pairs) and sum(matches_statistic_of_values_above(*pair) for pair in pairs) >= 0.75 * len(
        pairs
    )

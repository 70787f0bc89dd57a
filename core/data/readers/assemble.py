"""Builds a table and its import metadata from a row source of any format."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.data.readers.columns import ColumnReader
from core.data.readers.grid import CellGrid
from core.data.readers.head import is_blank_or_horizontal_rule
from core.data.readers.header import TableLayout
from core.data.readers.missing import MissingCodes
from core.data.readers.naming import build_unique_column_names, is_row_identifier_column
from core.data.readers.options import (
    Answer,
    PreviewRow,
    Question,
    ReadOptions,
    ReadOptionsError,
    ReadResult,
    RowRole,
)
from core.data.readers.phrases import format_noun_with_number_list
from core.data.readers.source import RawRowSource
from core.data.readers.table_body import TableBody, classify_body_rows
from core.data.table import Column, ColumnKind, Table
from core.util.arrays import Index, Progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun

PREVIEW_HEAD_ROWS = 40
PREVIEW_TAIL_ROWS = 8
MAX_REMARKS = 50
# The fraction of the progress range for splitting and parsing the cells.
PARSE_PROGRESS_FRACTION = 0.8

# Adds format-specific findings to a result, given each column's source index and each row's line.
type Annotator = Callable[[ReadResult, list[int], Index], ReadResult]


def parse_source_into_read_result(
    source: RawRowSource,
    layout: TableLayout,
    requested: ReadOptions,
    resolved: ReadOptions,
    notes: list[str],
    progress: Progress,
    annotate: Annotator | None = None,
) -> ReadResult:
    """Parse `source` according to `layout`, and return the table with its notes, questions and preview.

    `requested` holds the caller's options, and `resolved` those after validation and detection.
    """
    grid = CellGrid(
        source, layout, resolved.decimal, lambda fraction: progress(PARSE_PROGRESS_FRACTION * fraction)
    )
    if layout.is_exact:
        body = TableBody(np.arange(grid.row_count), {}, [])
    else:
        body = classify_body_rows(grid, layout, resolved.separator == " ", requested.header_row is not None)
    if not len(body.row_indices):
        raise ReadOptionsError(" ".join([f"{source.name} has no rows of data.", *body.notes]))
    preview = _build_preview_rows(source, layout, grid, body)
    notes = [*notes, *_build_layout_notes(layout), *body.notes]

    remarks = _collect_titles_and_footnotes(source, layout, grid, body)
    reader = ColumnReader(grid, body.row_indices, requested, resolved, remarks)
    header_names = {
        index: name for index, name in enumerate(layout.names) if name or reader.column_flags[index]
    }
    if empty_columns := [index + 1 for index in range(grid.width) if index not in header_names]:
        notes.append(
            f"Skipped {format_count_with_noun(len(empty_columns), 'empty column')} "
            f"({format_noun_with_number_list('column', empty_columns)})."
        )
    names = build_unique_column_names(header_names, notes)
    resolve_name = _build_column_name_resolver(source.name, list(names.values()))
    forced_kinds = {resolve_name(name): kind for name, kind in resolved.types}
    descriptions = {name: f"{name} {layout.units[index]}" for index, name in names.items()}
    codes = MissingCodes(resolved, descriptions, remarks, resolve_name)
    raw_columns = reader.read_columns(
        names,
        forced_kinds,
        codes,
        lambda fraction: progress(PARSE_PROGRESS_FRACTION + (1 - PARSE_PROGRESS_FRACTION) * fraction),
    )
    columns = tuple(
        _add_column_metadata(column, index, layout, body)
        for index, column in zip(names, raw_columns, strict=True)
    )

    questions = reader.findings.questions
    if layout.parse_error:
        answer = Answer(
            "Give the names to the first columns", replace(requested, header_row=layout.header_line)
        )
        questions = [Question(columns[0].name, layout.parse_error, (answer,))]
    resolved = replace(
        resolved,
        header_row=None if layout.is_exact else layout.header_line,
        decimal=reader.number_parser.decimal,
        date_order=reader.date_parser.date_order,
        types=tuple((column.name, column.kind) for column in columns),
    )
    progress(1.0)
    table = Table(source.name, columns, (*notes, *reader.findings.notes))
    result = ReadResult(
        table,
        requested,
        resolved,
        questions=tuple(questions),
        preview=preview,
        notations=reader.notations,
    )
    return annotate(result, list(names), grid.lines[body.row_indices]) if annotate else result


def _build_layout_notes(layout: TableLayout) -> list[str]:
    def list_line_numbers_with_role(role: RowRole) -> list[int]:
        return sorted(line for line in layout.roles if layout.roles[line] is role)

    notes = []
    if titles := list_line_numbers_with_role(RowRole.TITLE):
        notes.append(
            f"Skipped {format_count_with_noun(len(titles), 'row')} above the table "
            f"({format_noun_with_number_list('row', titles)})."
        )
    if len(list_line_numbers_with_role(RowRole.HEADER)) > 1:
        notes.append(
            f"Took the names from "
            f"{format_noun_with_number_list('row', list_line_numbers_with_role(RowRole.HEADER))}."
        )
    if list_line_numbers_with_role(RowRole.UNITS):
        notes.append(
            f"Took {format_noun_with_number_list('row', list_line_numbers_with_role(RowRole.UNITS))} as the "
            f"units of the columns."
        )
    if descriptions := list_line_numbers_with_role(RowRole.DESCRIPTION):
        notes.append(
            f"Skipped {format_noun_with_number_list('row', descriptions)} as descriptions of the columns."
        )
    return notes + layout.notes


def _collect_titles_and_footnotes(
    source: RawRowSource, layout: TableLayout, grid: CellGrid, body: TableBody
) -> list[str]:
    """Return the titles, comments and notes around the table, one string per line."""
    rows = [row for row in source.head if layout.roles.get(row.line) is RowRole.TITLE]
    if RowRole.NOTE in body.skipped_by_role:
        rows += [
            grid.read_row_text(int(index))
            for index in np.flatnonzero(body.skipped_by_role[RowRole.NOTE])[-MAX_REMARKS:]
        ]
    return [" ".join(" ".join(row.cells).split()) for row in rows]


def _build_column_name_resolver(table_name: str, names: list[str]) -> Callable[[str], str]:
    """Return a function that maps a name typed in an option to the column's exact name."""
    no_values = np.empty(0)
    table = Table(table_name, tuple(Column(name, no_values) for name in names))

    def resolve_column_name(name: str) -> str:
        try:
            return table.get_column(name).name
        except InputError as error:
            raise ReadOptionsError(str(error)) from None

    return resolve_column_name


def _add_column_metadata(column: Column, index: int, layout: TableLayout, body: TableBody) -> Column:
    has_header = layout.is_exact or layout.header_line > 0
    is_row_identifier = (
        has_header
        and column.kind is ColumnKind.NUMBER
        and is_row_identifier_column(layout.names[index], column.values)
    )
    return replace(
        column,
        unit=layout.units[index] or column.unit,
        is_identifier=is_row_identifier,
        is_hidden=index in body.adjacent_columns,
        parse_error=f"Column “{column.name}” is in doubt. {layout.parse_error}"
        if layout.parse_error
        else column.parse_error,
    )


def _build_preview_rows(
    source: RawRowSource, layout: TableLayout, grid: CellGrid, body: TableBody
) -> tuple[PreviewRow, ...]:
    above = [row for row in source.head if row.line < layout.first_line]
    leading_count = min(grid.row_count, max(PREVIEW_TAIL_ROWS, PREVIEW_HEAD_ROWS - len(above)))
    preview_rows = [
        PreviewRow(
            row.line,
            RowRole.BLANK if is_blank_or_horizontal_rule(row) else layout.roles[row.line],
            tuple(row.cells),
        )
        for row in above[:PREVIEW_TAIL_ROWS] + above[PREVIEW_TAIL_ROWS:][-PREVIEW_HEAD_ROWS:]
    ]
    # The rows of `source.head` are untruncated, and include any cells beyond the last column.
    head = {row.line: row for row in source.head}
    for index in sorted(
        {*range(leading_count), *body.next_headers, *range(grid.row_count)[-PREVIEW_TAIL_ROWS:]}
    ):
        row = head.get(int(grid.lines[index])) or grid.read_row_text(index)
        role = body.get_row_role(index)
        number = int(np.searchsorted(body.row_indices, index)) + 1 if role is RowRole.DATA else None
        preview_rows.append(PreviewRow(row.line, role, tuple(row.cells), number))
    return tuple(preview_rows)

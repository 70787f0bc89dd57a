"""Applies a sheet's hidden cells, percent formats and uncalculated formulas to the table read from it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from core.data.percentages import FRACTION
from core.data.readers.options import Answer, Question, ReadResult
from core.data.readers.phrases import format_cli_type_option, format_noun_with_number_list, quote_and_truncate
from core.data.readers.workbooks.sheet import UNCALCULATED
from core.data.readers.workbooks.source import SheetSource
from core.data.table import Column, ColumnKind, casefold_name
from core.util.arrays import Index, Mask
from core.util.text import format_count_with_noun, join_with_conjunction


def apply_sheet_metadata_to_result(
    source: SheetSource, result: ReadResult, column_indices: Sequence[int], lines: Index
) -> ReadResult:
    """Return `result` with the sheet's annotations. `column_indices` and `lines` locate it in `source`."""
    notes, questions = list(result.table.notes), list(result.questions)
    sheet_columns = source.columns[list(column_indices)]
    is_hidden = _compute_in_ranges_mask(sheet_columns, source.sheet.hidden_columns)
    cells = source.cells.filter(pl.col("row").is_in(pl.Series(lines - 1, dtype=pl.Int32).implode()))
    numbers = cells.filter(pl.col("number").is_not_null() | pl.col("text").str.ends_with("%"))
    percent_fractions = dict(numbers.group_by("column").agg(pl.col("is_percent").mean()).iter_rows())
    uncalculated = dict(cells.filter(text=UNCALCULATED).group_by("column").agg(pl.col("row") + 1).iter_rows())
    typed_names = {casefold_name(name) for name, _ in result.options.types}

    columns = []
    for column, index, hidden in zip(result.table.columns, sheet_columns, is_hidden.tolist(), strict=True):
        column = replace(column, is_hidden=hidden or column.is_hidden)
        if column.kind is ColumnKind.NUMBER and percent_fractions.get(index, 0) >= 0.5:
            column = replace(column, unit=FRACTION)
        if formula_lines := sorted(uncalculated.get(index, ())):
            finding = (
                f"Column {quote_and_truncate(column.name)} has "
                f"{format_count_with_noun(len(formula_lines), 'formula')} with no "
                f"calculated result ({format_noun_with_number_list('row', formula_lines)})."
            )
            if casefold_name(column.name) in typed_names:
                notes.append(
                    f"{finding} Took {format_count_with_noun(len(formula_lines), 'cell')} as missing."
                )
            else:
                column, question = _build_uncalculated_formula_question(result, column, finding)
                questions = [*(other for other in questions if other.column != column.name), question]
        columns.append(column)

    if names := [quote_and_truncate(column.name) for column in compress(columns, is_hidden)]:
        notes.append(
            f"The sheet has {format_count_with_noun(len(names), 'hidden column')} "
            f"({join_with_conjunction(names)}), "
            "which a model uses only if you choose so."
        )
    if len(hidden_lines := lines[_compute_in_ranges_mask(lines - 1, source.sheet.hidden_rows)]):
        notes.append(
            f"Kept {format_count_with_noun(len(hidden_lines), 'row')} hidden or filtered out in the sheet "
            f"({format_noun_with_number_list('row', hidden_lines)})."
        )
    table = replace(result.table, columns=tuple(columns), notes=tuple(notes))
    return replace(result, table=table, questions=tuple(questions))


def _build_uncalculated_formula_question(
    result: ReadResult, column: Column, finding: str
) -> tuple[Column, Question]:
    """Return `column` with its `parse_error` set, and the question about its formulas."""
    finding += " Recalculate the workbook in a spreadsheet program and save it"
    options = replace(result.options, types=(*result.options.types, (column.name, column.kind)))
    parse_error = (
        f"{finding}, or use {format_cli_type_option(column.name, column.kind)} to take those cells as "
        f"missing."
    )
    question = Question(column.name, f"{finding}.", (Answer("Treat them as missing", options),))
    return replace(column, parse_error=parse_error), question


def _compute_in_ranges_mask(indices: Index, ranges: Sequence[range]) -> Mask:
    starts, stops = np.sort([span.start for span in ranges]), np.sort([span.stop for span in ranges])
    return np.searchsorted(starts, indices, "right") > np.searchsorted(stops, indices, "right")

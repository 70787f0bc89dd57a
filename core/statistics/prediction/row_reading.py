"""Reading of new rows in the notations of the fitted table, which a few rows are too few to reveal."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.data.readers.dates import parse_yyyymmdd_numbers, shift_to_nearest_century
from core.data.readers.missing import exclude_codes, format_numeric_code
from core.data.readers.options import Notation, ReadOptions, ReadResult
from core.data.table import Column, ColumnKind, casefold_name
from core.model.design import Design
from core.util.text import join_with_conjunction

_MAGNITUDE_UNIT = re.compile(r"[$€£¥]?(k|K|M|B|bn)")
_FACTORS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}


def read_in_fitted_table_notation(
    read: Callable[[ReadOptions], ReadResult], options: ReadOptions, design: Design
) -> ReadResult:
    """Read with `options`, resolving ambiguities from the columns of `design`, because new rows have no
    preview.
    """
    reading = read(options)
    fitted_columns = _map_new_to_fitted_columns(reading, design)
    types = [
        (column.name, fitted.kind)
        for column in reading.table.columns
        if (fitted := fitted_columns.get(column.name))
        and _should_reread_as_fitted_type(column, fitted, reading)
    ]
    # Saved predictions omit a column with a fault, so one that the model does not use is kept as text.
    used_names = set(map(casefold_name, (*fitted_columns, *design.columns)))
    code_columns = {question.column for question in reading.questions if question.codes}
    types += [
        (column.name, ColumnKind.CATEGORY)
        for column in reading.table.columns
        if column.parse_error
        and casefold_name(column.name) not in used_names
        and column.name not in code_columns
    ]
    if types:
        options = replace(options, types=tuple(types))
        reading = read(options)
    # An outlying value may be a deliberate extrapolation, and is flagged as one later.
    questions = [question for question in reading.questions if question.codes]
    if questions:
        entries = (f"{question.column}={code}" for question in questions for code in question.codes)
        reading = read(replace(options, not_missing=tuple(entries)))
    suspected_codes = {question.column: question.codes for question in questions}
    columns, notes = [], list(reading.table.notes)
    for column in reading.table.columns:
        codes = suspected_codes.get(column.name, ())
        if fitted := fitted_columns.get(column.name):
            column = _replace_missing_codes_with_nan(column, fitted, notes)
            column = _convert_to_fitted_unit_or_century(column, fitted, reading.notations.get(column.name))
            codes = exclude_codes(codes, map(format_numeric_code, fitted.missing_codes))
        if codes:
            notes.append(
                f"In “{column.name}”, {join_with_conjunction(codes)} may stand for missing, "
                f"but was used as it is."
            )
        columns.append(column)
    return replace(reading, table=replace(reading.table, columns=tuple(columns), notes=tuple(notes)))


def _replace_missing_codes_with_nan(column: Column, fitted: Column, notes: list[str]) -> Column:
    """Return `column` with NaN for each of `fitted.missing_codes`, and append to `notes` if any matched."""
    is_code = np.isin(column.values, fitted.missing_codes)
    if column.kind is not ColumnKind.NUMBER or not is_code.any():
        return column
    codes = [format_numeric_code(value) for value in np.unique(column.values[is_code]).tolist()]
    notes.append(
        f"In “{column.name}”, {join_with_conjunction(codes)} was read as missing, as in the fitted data."
    )
    return replace(column, values=np.where(is_code, np.nan, column.values))


def _map_new_to_fitted_columns(reading: ReadResult, design: Design) -> dict[str, Column]:
    """Return the fitted column for each new column: by name, or by position if there is no header."""
    names = [column.name for column in reading.table.columns]
    predictors = [
        design.columns[name]
        for name in (*design.model.predictor_names, *design.model.scale_model.predictor_names)
    ]
    if reading.resolved_options.header_row == 0:
        return dict(zip(names, predictors, strict=False))
    sources = [source for predictor in predictors for source in predictor.source_columns]
    by_name = {casefold_name(column.name): column for column in (*sources, *predictors)}
    return {name: by_name[casefold_name(name)] for name in names if casefold_name(name) in by_name}


def _should_reread_as_fitted_type(column: Column, fitted: Column, reading: ReadResult) -> bool:
    if not fitted.is_numeric:
        # Plain numbers are matched to levels by value.
        return bool(column.parse_error or column.unit) or column.kind is ColumnKind.DATE
    if fitted.kind is ColumnKind.NUMBER:
        return reading.notations.get(column.name) is Notation.COMPACT_DATE
    numbers = column.values[~np.isnan(column.values)]
    return column.kind is ColumnKind.NUMBER and not np.isnan(parse_yyyymmdd_numbers(numbers)).any()


def _convert_to_fitted_unit_or_century(column: Column, fitted: Column, notation: Notation | None) -> Column:
    if column.kind is not fitted.kind:
        return column
    if notation is Notation.TWO_DIGIT_YEAR:
        return replace(
            column,
            values=shift_to_nearest_century(
                column.values, sum(_compute_min_and_max_ignoring_nan(fitted)) / 2
            ),
        )
    factor, fitted_factor = (
        _get_magnitude_suffix_factor(column.unit),
        _get_magnitude_suffix_factor(fitted.unit),
    )
    if factor == fitted_factor or (factor == 1 and notation is not Notation.MIXED_MAGNITUDES):
        return column
    # 310K is kelvins beside fitted values near 300, and 310,000 beside values near a million.
    fitted_magnitude = max(map(abs, _compute_min_and_max_ignoring_nan(fitted)))
    if fitted_factor == 1 and fitted_magnitude < np.fmax.reduce(np.abs(column.values)) * factor**0.5:
        return column
    return replace(column, values=np.round(column.values * factor, 6) / fitted_factor, unit=fitted.unit)


def _compute_min_and_max_ignoring_nan(column: Column) -> tuple[float, float]:
    """Return the range of `column`, which has missing cells if it is the source of a derived column."""
    return float(np.nanmin(column.values)), float(np.nanmax(column.values))


def _get_magnitude_suffix_factor(unit: str) -> float:
    match = _MAGNITUDE_UNIT.fullmatch(unit)
    return _FACTORS[match[1]] if match else 1

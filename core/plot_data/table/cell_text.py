"""Formatting of table cells. Truncated digits are marked with an ellipsis."""

import math
import re

import numpy as np

from core.data.table import Column, ColumnKind
from core.plot_data.table.fields import PREDICTION_FIELDS, DisplayedSnapshot, TableField, build_field_column
from core.util.arrays import Index
from core.util.text import MINUS, format_number, format_one_based_row_label
from core.workspace.snapshot import Snapshot

_SAMPLE_ROW_COUNT = 48
_MAX_DECIMALS = 6
# Leading zeros are not counted, or a small number would lose all its significant digits.
_LONG_FRACTION = re.compile(rf"(\.(?:000+)?+\d{{{_MAX_DECIMALS}}})\d+")
_FIXED_POINT = re.compile(rf"{MINUS}?\d+(?:\.(\d+))?")


def select_evenly_spaced_rows(row_count: int) -> Index:
    """Return evenly spaced row indices, which represent all rows when a column is laid out."""
    return np.linspace(0, row_count - 1, min(row_count, _SAMPLE_ROW_COUNT)).astype(np.intp)


def choose_decimal_count(snapshot: DisplayedSnapshot, field: TableField) -> int:
    """Return the number of decimals to pad the values of `field` to, so that their decimal points align."""
    column = build_field_column(snapshot, field, select_evenly_spaced_rows(snapshot.table.row_count))
    matches = (_FIXED_POINT.fullmatch(column.format_value(value)) for value in column.values)
    return min(_MAX_DECIMALS, max((len(match[1] or "") for match in matches if match), default=0))


def format_cells(
    snapshot: DisplayedSnapshot, field: TableField, rows: Index, decimal_count: int = 0
) -> list[str]:
    column = build_field_column(snapshot, field, rows)
    if column.kind is ColumnKind.LABEL and not snapshot.shows_row_labels:
        return [format_one_based_row_label(row) for row in rows.tolist()]
    values = column.values.tolist()
    if column.kind is not ColumnKind.NUMBER:
        return [column.format_value(value) for value in values]
    if field in PREDICTION_FIELDS and isinstance(snapshot, Snapshot):
        return [
            _format_with_sigma_precision(value, snapshot.analysis.mle_sigma_or_placeholder)
            for value in values
        ]
    if isinstance(field, str):
        return [_pad_or_elide_decimals(column.format_value(value), decimal_count) for value in values]
    return [f"{value:,.0f}" for value in values]


def format_with_full_precision(column: Column, value: float) -> str:
    """Format `value` with all its digits, so that parsing the text gives the same value."""
    if column.kind is not ColumnKind.NUMBER or math.isnan(value):
        return column.format_value(value)
    return repr(float(value)).removesuffix(".0")


def elide_decimals_beyond_six(text: str) -> str:
    return _LONG_FRACTION.sub(r"\1…", text)


def _pad_or_elide_decimals(text: str, decimal_count: int) -> str:
    if (match := _FIXED_POINT.fullmatch(text)) and len(fraction := match[1] or "") < decimal_count:
        return f"{text.partition('.')[0]}.{fraction.ljust(decimal_count, '0')}"
    return elide_decimals_beyond_six(text)


def _format_with_sigma_precision(value: float, sigma: float) -> str:
    """Format `value` to a resolution of `sigma` / 1000 or finer, at any magnitude."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else format_number(value)
    exponent = math.floor(math.log10(sigma)) - 3
    if exponent >= -9 and abs(value) < 1e15:
        return f"{value:z.{max(0, -exponent)}f}".replace("-", MINUS)
    return format_number(value, min(15, max(4, math.floor(math.log10(abs(value) or sigma)) - exponent + 1)))

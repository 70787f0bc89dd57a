"""Parsing of text entered in a cell. Ambiguous input is rejected."""

import math

from core.data.percentages import parse_number_or_percentage
from core.data.table import Column, ColumnKind, casefold_name
from core.model.design import MAX_MAGNITUDE
from core.util.errors import InputError

_MAX_QUOTED_LENGTH = 40
_MAX_SEARCHED_LEVELS = 10_000


def parse_cell(column: Column, text: str) -> float | str:
    """Parse `text` as an overlay value for `column`: a number, a day count, a level, or NaN if it is
    blank.
    """
    text = text.strip()
    if not text:
        return math.nan
    if column.kind is ColumnKind.NUMBER:
        return _parse_number(column, text)
    if column.kind is ColumnKind.DATE:
        return _parse_date(text)
    return _match_level_ignoring_case(column, text) if column.kind is ColumnKind.CATEGORY else text


def _parse_number(column: Column, text: str) -> float:
    value = parse_number_or_percentage(column, text)
    if abs(value) > MAX_MAGNITUDE:
        raise InputError(
            f"{_truncate_and_quote(text)} is too large. A fit needs numbers within ±{MAX_MAGNITUDE:g}."
        )
    return value


def _parse_date(text: str) -> float:
    # Imported lazily, because generated data has no dates and does not need polars.
    import polars as pl

    from core.data.readers.dates import parse_dates_as_both_dmy_and_mdy

    candidates = {
        float(parsed[0])
        for parsed in parse_dates_as_both_dmy_and_mdy(pl.Series([text]))
        if not math.isnan(parsed[0])
    }
    if len(candidates) != 1:
        reason = "could have the day or the month first" if candidates else "is not a date"
        raise InputError(
            f"{_truncate_and_quote(text)} {reason}. Type it year first, like 2026-03-31 or 2026-03-31 14:30."
        )
    return candidates.pop()


def _match_level_ignoring_case(column: Column, text: str) -> str:
    """Return the only level that equals `text` ignoring case and Unicode form, or else `text`."""
    if len(column.levels) > _MAX_SEARCHED_LEVELS:
        return text
    matches = [level for level in column.levels if casefold_name(level) == casefold_name(text)]
    return matches[0] if len(matches) == 1 else text


def _truncate_and_quote(text: str) -> str:
    return f"“{text[:_MAX_QUOTED_LENGTH]}{'…' * (len(text) > _MAX_QUOTED_LENGTH)}”"

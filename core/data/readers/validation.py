"""Validates read options, and converts names such as “tab” to characters."""

from dataclasses import replace

from core.data.readers.options import ReadOptions
from core.data.table import ColumnKind
from core.util.errors import InputError

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
DECIMALS = {"point": ".", ".": ".", "comma": ",", ",": ","}
DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy"}


def validate_and_normalize_options(options: ReadOptions) -> ReadOptions:
    """Return `options` in normalised form. Raise InputError if one is invalid."""
    if options.header_row is not None and options.header_row < 0:
        raise InputError(f"--header-row is a row number from 1, or 0 for none, not {options.header_row}.")
    for option, entries in (("--missing", options.missing), ("--not-missing", options.not_missing)):
        if invalid := [entry for entry in entries if not entry.strip() or entry.rstrip()[1:].endswith("=")]:
            raise InputError(f"{option} takes VALUE or COLUMN=VALUE, not “{invalid[0]}”.")
    return replace(
        options,
        separator=_parse_separator(options.separator),
        decimal=_parse_choice("--decimal", options.decimal, DECIMALS, "point or comma"),
        date_order=_parse_choice("--date-order", options.date_order, DATE_ORDERS, "dmy or mdy"),
        types=tuple((column, _parse_column_kind(kind)) for column, kind in options.types),
    )


def _parse_choice(option: str, text: str | None, choices: dict[str, str], allowed: str) -> str | None:
    if text is None:
        return None
    if text.lower() not in choices:
        raise InputError(f"{option} is {allowed}, not “{text}”.")
    return choices[text.lower()]


def _parse_separator(text: str | None) -> str | None:
    if text is None:
        return None
    separator = SEPARATORS.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise InputError(f"--separator is tab, space, comma, semicolon or one ASCII mark, not “{text}”.")
    return separator


def _parse_column_kind(text: str) -> ColumnKind:
    try:
        return ColumnKind(text.lower())
    except ValueError:
        raise InputError(f"A column's type is number, date, category or label, not “{text}”.") from None

"""Classifies and parses individual cells, before their column's kind is inferred."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.data.readers import dates
from core.util.arrays import Index, Mask, Vector

# A cell's type is a combination of the flags below, so a bitwise OR summarises a row or a column.
type CellTypes = NDArray[np.uint16]

EMPTY = 0
MISSING = 1
TEXT = 2
DATE = 4
# The same number under either decimal mark.
PLAIN = 8
# A number only if the decimal mark is a point, or only if it is a comma.
POINT = 16
COMMA = 32
# Such as 1.234 or 1,234. The value assumes a decimal mark, so the true one may be 1000 times larger.
AMBIGUOUS_POINT = 64
AMBIGUOUS_COMMA = 128
# Combined with a flag above: a currency or percent sign; leading zeros, as in 007.
AFFIXED = 256
ZERO_PADDED = 512

NUMBER = PLAIN | POINT | COMMA | AMBIGUOUS_POINT | AMBIGUOUS_COMMA
VALUE = NUMBER | DATE

# Missing in any column. Markers such as “None” and “Na” are omitted, since they can be categories.
ALWAYS_MISSING = r"NA|N/A|n/a|NaN|nan|NaT|NULL|null|<NA>|\\N|\?|\.+|[-–—−]+|#N/A|#NV|#[A-Z/0]+[!?]|#{3,}"
# Missing in numeric columns. Only the first applies per cell: #, // and % may be a comment or a header.
_MISSING_MARK = r"[\p{P}--[#/%‰()\[\]]]+|/|/{3,}"
PUNCTUATION = r"^[\p{P} ]+$"
_MISSING_WORD = r"(?i:[+-]?nan|n\.?/?[ad]\.?|null|none|nil|missing|k\.a\.|err:[0-9]+)"
_MISSING = rf"^(?:{ALWAYS_MISSING}|{_MISSING_MARK}|{_MISSING_WORD})$"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|Rs\.?"
AFFIX = rf"[%‰]|{_CURRENCY}"
# The accounting format of spreadsheets writes zero as a dash beside the currency sign.
_ACCOUNTING_ZERO = rf"^(?:(?:{_CURRENCY}) *[-—]|[-—] *(?:{_CURRENCY}))$"
_FORMATTED_NUMBER = (
    rf"^'?[-+( ]*(?:{AFFIX})?[-+( ]*[0-9.,][0-9.,' ]*(?:[eEdD][+-]?[0-9]+)?[ )]*(?:{AFFIX})?[-) ]*$"
)
_ASCII_REPLACEMENTS = dict(
    zip(
        "−–‐‑－＋．，％’\u00a0\u202f\u2009０１２３４５６７８９",
        "-----+.,%'   0123456789",
        strict=True,
    )
)


def parse_cell_values_and_types(cells: pl.Series) -> tuple[Vector, CellTypes]:
    """Return the numeric value and the type flags of each of `cells`.

    The fastest parsers run first, and each later one receives only the unparsed cells.
    """
    cells = cells.fill_null("").str.strip_chars()
    values, cell_types = _parse_plain_numbers(cells, ".")
    remaining = np.flatnonzero((cell_types == EMPTY) & (cells != "").to_numpy())
    if len(with_comma := remaining[cells.gather(remaining).str.contains(",", literal=True).to_numpy()]):
        values[with_comma], cell_types[with_comma] = _parse_plain_numbers(cells.gather(with_comma), ",")
        remaining = remaining[cell_types[remaining] == EMPTY]
    if len(remaining):
        others = cells.gather(remaining)
        cell_types[remaining] = np.select(
            [build_regex_match_mask(others, _MISSING), build_regex_match_mask(others, dates.PATTERN)],
            [MISSING, DATE],
            TEXT,
        )
        _parse_formatted_numbers_into_arrays(
            cells, remaining[cell_types[remaining] == TEXT], values, cell_types
        )
    return values, cell_types


def build_regex_match_mask(cells: pl.Series, pattern: str) -> Mask:
    """Return a mask of the `cells` that contain a match of `pattern`."""
    return cells.str.contains(pattern).fill_null(False).to_numpy()


def build_type_flag_mask(cell_types: CellTypes, flags: int) -> Mask:
    """Return a mask of the `cell_types` that have any of `flags` set."""
    return (cell_types & flags).astype(np.bool_)


def _parse_plain_numbers(cells: pl.Series, decimal_mark: str) -> tuple[Vector, CellTypes]:
    """Parse numbers that have only a sign, `decimal_mark` and an exponent. Other cells get the type EMPTY."""
    normalized = cells if decimal_mark == "." else cells.str.replace(decimal_mark, ".", literal=True)
    values = normalized.cast(pl.Float64, strict=False).to_numpy(writable=True)
    is_number = ~np.isnan(values)
    cell_types = np.zeros(len(cells), np.uint16)
    if is_number.any():
        certain_type, ambiguous_type = (
            (POINT, AMBIGUOUS_POINT) if decimal_mark == "." else (COMMA, AMBIGUOUS_COMMA)
        )
        cell = pl.col("cell")
        has_mark, is_ambiguous, is_padded = normalized.to_frame("cell").select(
            marked=cell.str.contains(".", literal=True),
            grouped=cell.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"),
            padded=cell.str.starts_with("0") & (cell.str.len_bytes() > 2),
        )
        conditions = [is_ambiguous.to_numpy(), has_mark.to_numpy(), is_padded.to_numpy()]
        cell_types[:] = (
            np.select(conditions, [ambiguous_type, certain_type, PLAIN | ZERO_PADDED], PLAIN) * is_number
        )
    return values, cell_types


def _parse_formatted_numbers_into_arrays(
    cells: pl.Series, indices: Index, values: Vector, cell_types: CellTypes
) -> None:
    """Parse numbers with currency signs, thousands separators or accounting parentheses.

    The results for the cells at `indices` are written to `values` and `cell_types`.
    """
    if not len(indices):
        return
    cells = cells.gather(indices).str.replace_many(_ASCII_REPLACEMENTS)
    zeros = indices[build_regex_match_mask(cells, _ACCOUNTING_ZERO)]
    values[zeros], cell_types[zeros] = 0, PLAIN | AFFIXED
    is_formatted = build_regex_match_mask(cells, _FORMATTED_NUMBER)
    if not is_formatted.any():
        return
    cells, indices = cells.filter(is_formatted), indices[is_formatted]
    stripped = cells.str.replace(f"^'| *(?:{AFFIX}) *", "").str.strip_chars()
    stripped = _replace_regex_in_cells(stripped, r"^\( *(.*?) *\)$|^(.*[0-9]) *-$|^- +(.*)$", "-${1}${2}${3}")
    stripped = _replace_regex_in_cells(stripped, r"([.,][0-9]*)[dD]|[dD]([+-])", "${1}e${2}")
    is_spaced = build_regex_match_mask(stripped, r"^[+-]?[1-9][0-9]{0,2}(?:[ '][0-9]{3})+(?:[.,][0-9]*)?$")
    stripped = stripped.zip_with(pl.Series(~is_spaced), stripped.str.replace_all("[ ']", ""))

    numbers, types = _parse_plain_numbers(stripped, ".")
    pending = np.flatnonzero(types == EMPTY)
    numbers[pending], types[pending] = _parse_plain_numbers(stripped.gather(pending), ",")
    # The comma in $1,234 groups thousands: these signs are prefixes only in decimal-point locales.
    is_grouped = (types == AMBIGUOUS_COMMA) & build_regex_match_mask(cells, r"^[-+( ]*[$£¥₹]")
    for decimal_mark, group, cell_type in ((".", ",", POINT), (",", ".", COMMA)):
        western = f"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
        indian = f"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
        pattern = f"^[+-]?(?:{western}|{indian})(?:[{decimal_mark}][0-9]*)?$"
        pending = np.flatnonzero(((types == EMPTY) | is_grouped) & build_regex_match_mask(stripped, pattern))
        numbers[pending] = _parse_plain_numbers(
            stripped.gather(pending).str.replace_all(group, "", literal=True), decimal_mark
        )[0]
        types[pending] = cell_type
    types[build_regex_match_mask(cells, AFFIX) & (types != EMPTY)] |= AFFIXED
    values[indices], cell_types[indices] = numbers, np.where(types == EMPTY, TEXT, types)


def _replace_regex_in_cells(cells: pl.Series, pattern: str, replacement: str) -> pl.Series:
    # Searching is many times faster than replacing with capture groups.
    return cells.str.replace(pattern, replacement) if build_regex_match_mask(cells, pattern).any() else cells

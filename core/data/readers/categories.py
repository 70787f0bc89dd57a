"""Builds category and row-label columns from text cells."""

import re
from collections.abc import Sequence
from typing import overload

import numpy as np
import polars as pl

from core.data.readers.cells import ALWAYS_MISSING, build_regex_match_mask
from core.data.readers.options import OptionHint
from core.data.readers.phrases import format_cli_type_option, quote_and_truncate
from core.data.table import Column, ColumnKind
from core.util.text import format_count_with_noun

# A column with at most this many distinct values is a category, unless almost all are unique.
MAX_LOW_CARDINALITY = 20
_MAX_SPELLINGS = 1_000
_MISSING_OR_EMPTY = f"^(?:{ALWAYS_MISSING}|)$"
# Answers and levels that are often written in capitals, and are not codes.
_UPPER_CASE_WORDS = (
    r"^(?:YES|NO|TRUE|FALSE|MALE|MAN|MEN|WOMAN|WOMEN|BOY|GIRL|HIGH|HI|LOW|LO|MED|MID|ON|OFF|PASS|FAIL|OK"
    r"|GOOD|FAIR|POOR|BAD|POS|NEG|LEFT|RIGHT|UP|DOWN|OLD|NEW|YOUNG|SMALL|LARGE|BIG|DEAD|ALIVE|NONE|OTHER"
    r"|RED|GREEN|BLUE|BLACK|WHITE|URBAN|RURAL|WIN|LOSS|DRAW|BUY|SELL|HOLD|WET|DRY|HOT|COLD|DAY|NIGHT)$"
)


class LazyStrings(Sequence[str]):
    """A sequence of strings that remain in a polars series until they are accessed."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        return LazyStrings(self.cells[index]) if isinstance(index, slice) else str(self.cells[int(index)])


def build_category_or_label_column(
    name: str, cells: pl.Series, kind: ColumnKind | None, notes: list[str], not_missing: Sequence[str] = ()
) -> Column:
    """Return a category or label column for `cells`, inferring its kind if `kind` is None.

    `not_missing` lists the missing-value markers that are levels in this column.
    """
    is_missing = build_regex_match_mask(cells, _MISSING_OR_EMPTY)
    if not_missing:
        is_missing = is_missing & ~cells.is_in(not_missing).to_numpy()
    present = cells.filter(~is_missing)
    # macOS may write é in decomposed form, as e and a combining accent.
    if build_regex_match_mask(present, r"\p{Mn}").any():
        present = present.str.normalize("NFC")
    if build_regex_match_mask(present, "(?i)^(?:true|false)$").all():
        present, kind = present.str.to_lowercase(), kind or ColumnKind.CATEGORY
    elif kind is None:
        present = _merge_spelling_variants(name, present, notes)
    levels = present.unique()
    values = np.full(len(cells), np.nan)
    max_unique_fraction = 0.5 if len(levels) > MAX_LOW_CARDINALITY else 0.9
    if kind is ColumnKind.LABEL or (
        kind is None and len(levels) > max(2, max_unique_fraction * len(present))
    ):
        values[~is_missing] = np.arange(len(present))
        return Column(name, values, ColumnKind.LABEL, LazyStrings(present))
    level = pl.first()
    # Numeric codes sort by value, so that 10 follows 9.
    order = [level.cast(pl.Float64, strict=False), level.str.to_lowercase(), level]
    levels = levels.to_frame().sort(order, nulls_last=True).to_series()
    values[~is_missing] = present.cast(pl.Enum(levels)).to_physical().to_numpy()
    keys = _normalize_level_spellings(levels)
    if (is_duplicate := keys.is_duplicated()).any():
        variants = levels.filter(keys == keys.filter(is_duplicate)[0])
        notes.append(
            f"In {quote_and_truncate(name)}, "
            f"{quote_and_truncate(variants[0])} and {quote_and_truncate(variants[1])} are different "
            f"categories."
        )
    return Column(
        name, values, ColumnKind.CATEGORY, tuple(levels) if len(levels) < 10_000 else LazyStrings(levels)
    )


def _normalize_level_spellings(levels: pl.Series) -> pl.Series:
    return levels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s_]|\.$", "")


def _merge_spelling_variants(name: str, cells: pl.Series, notes: list[str]) -> pl.Series:
    """Return `cells` with variants such as male, Male and MALE replaced by the most frequent one.

    Case-sensitive codes such as aa and Aa are not merged.
    """
    if cells.head(10 * _MAX_SPELLINGS).n_unique() > _MAX_SPELLINGS:
        return cells
    level = pl.col("level")
    counts = cells.alias("level").value_counts().sort("count", "level", descending=True)
    variants = counts.with_columns(like=_normalize_level_spellings(counts["level"])).filter(
        pl.col("like").is_duplicated()
    )
    if variants.is_empty() or not all(map(_is_word_rather_than_code, variants["level"])):
        return cells
    variants = variants.with_columns(usual=level.first().over("like")).filter(level != pl.col("usual"))
    finding = (
        f"In {quote_and_truncate(name)}, "
        f"{quote_and_truncate(variants['level'][0])} was taken as {quote_and_truncate(variants['usual'][0])}"
    )
    finding += f", and {format_count_with_noun(len(variants) - 1, 'other spelling')} likewise" * (
        len(variants) > 1
    )
    option = format_cli_type_option(name, ColumnKind.CATEGORY)
    notes.append(
        OptionHint(f"{finding}; to keep them apart, ", f"use {option}.", "set its type to Category.")
    )
    return cells.replace(variants["level"], variants["usual"])


def _is_word_rather_than_code(level: str) -> bool:
    """Return whether `level` is a word in lower, upper or title case, unlike the codes AAbb and AAA."""
    letters = level.casefold()
    if letters.rstrip(".") == "no":
        return True
    is_paired = letters[::2] == letters[1::2]
    has_word_case = level.isupper() or all(word[1:] == word[1:].lower() for word in re.split(r"[\W_]", level))
    return len(set(filter(str.isalpha, letters))) > 1 and len(letters) > 2 and has_word_case and not is_paired


def find_missing_marker_used_as_level(cells: pl.Series) -> str:
    """Return a missing-value marker that is a level of `cells`, or an empty string.

    Examples are NA among EU and APAC, and a minus sign among plus signs.
    """
    for marker, pattern in (("NA", "^[A-Z]{2,5}$"), ("-", r"^(?:\++|0|\+/-)$")):
        if (cells == marker).any():
            others = cells.unique()
            others = others.filter(~build_regex_match_mask(others, _MISSING_OR_EMPTY))
            if build_regex_match_mask(others, pattern).all() and 2 * build_regex_match_mask(
                others, _UPPER_CASE_WORDS
            ).sum() < len(others):
                return marker
    return ""

"""An immutable table of named columns, independent of its source."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial

import numpy as np

from core.util.arrays import Mask, Vector
from core.util.cache import LruCache
from core.util.errors import InputError
from core.util.text import format_without_trailing_zeros

_MAX_EPOCH_DAY = 3e6  # Beyond the year 9999.
_MAX_CACHED_DERIVED_COLUMNS = 64


class ColumnKind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    CATEGORY = "category"
    LABEL = "label"


@dataclass(frozen=True, eq=False)
class Column:
    """A column of numbers, days since 1970-01-01, or indices into `levels`. NaN is a missing cell."""

    name: str
    values: Vector
    kind: ColumnKind = ColumnKind.NUMBER
    levels: Sequence[str] = ()
    unit: str = ""
    # An index or an ID: usable when requested, never selected by default.
    is_identifier: bool = False
    # Why the parsed values are unreliable; empty if they are not. It blocks only models that use the column.
    parse_error: str = ""
    # Hidden in its workbook, or in an adjacent table: usable when requested, never selected by default.
    is_hidden: bool = False
    # The numbers that were read as missing. They are missing in new rows too.
    missing_codes: tuple[float, ...] = ()
    # For a derived column, the stored columns that it was computed from. New rows are read like them.
    source_columns: tuple[Column, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return self.kind in (ColumnKind.NUMBER, ColumnKind.DATE)

    @cached_property
    def is_all_finite(self) -> bool:
        return bool(np.isfinite(self.values).all())

    @cached_property
    def is_all_missing(self) -> bool:
        return not self.is_all_finite and not self.parse_error and bool(np.isnan(self.values).all())

    @cached_property
    def min_and_max(self) -> tuple[float, float]:
        """The minimum and maximum value. Like `mean`, NaN if a cell is missing."""
        return float(self.values.min()), float(self.values.max())

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    def format_value(self, value: float, digits: int = 15) -> str:
        """Return `value` as a level, date or number, according to `kind`; an empty string for NaN."""
        if np.isnan(value):
            return ""
        if not self.is_numeric:
            return self.levels[int(value)]
        if self.kind is ColumnKind.DATE and abs(value) < _MAX_EPOCH_DAY:
            timestamp = np.datetime64(round(value * 86_400), "s")
            return str(timestamp).removesuffix("T00:00:00").replace("T", " ")
        return format_without_trailing_zeros(value, digits)


class DerivedName(str):
    """The name of a column that no table stores, such as lag(x). `Table.get_column` computes it."""

    # The name in formula syntax, with the names of its source columns quoted.
    formula_text: str

    def compute_column(self, table: Table) -> Column:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[Column, ...]
    # What was skipped or assumed while reading, one sentence per note.
    notes: tuple[str, ...] = ()
    # The rows that the user deleted, which lags skip; None if there are none.
    is_deleted: Mask | None = None

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @cached_property
    def _column_lists_by_casefolded_name(self) -> dict[str, list[Column]]:
        columns_by_name: dict[str, list[Column]] = {}
        for column in self.columns:
            columns_by_name.setdefault(casefold_name(column.name), []).append(column)
        return columns_by_name

    @cached_property
    def _derived_column_cache(self) -> LruCache[Column]:
        return LruCache(_MAX_CACHED_DERIVED_COLUMNS)

    def get_column(self, name: str) -> Column:
        """Return the column `name`, ignoring case, surrounding whitespace and Unicode form.

        Raise InputError if it does not exist or is ambiguous.
        """
        if isinstance(name, DerivedName):
            return self._derived_column_cache.get_or_compute(
                name.formula_text, partial(name.compute_column, self)
            )
        matches = self._column_lists_by_casefolded_name.get(casefold_name(name), [])
        exact = [
            column
            for column in matches
            if _normalize_name_to_nfc(column.name) == _normalize_name_to_nfc(name)
        ]
        if len(exact or matches) == 1:
            return (exact or matches)[0]
        if matches:
            raise InputError(f"{len(matches)} columns of {self.name} are named “{name}”.")
        nearest = difflib.get_close_matches(
            casefold_name(name), self._column_lists_by_casefolded_name, n=1, cutoff=0.4
        )
        names = ", ".join(column.name for column in self.columns[:12])
        hint = (
            f"Did you mean “{self._column_lists_by_casefolded_name[nearest[0]][0].name}”?"
            if nearest
            else f"Its columns are {names}{', …' if len(self.columns) > 12 else '.'}"
        )
        raise InputError(f"{self.name} has no column “{name}”. {hint}")

    def get_row_label(self, row: int) -> str:
        """Return the label of `row` if the table has one, else its one-based number, as in “Row 3”."""
        for column in self.columns:
            if column.kind is ColumnKind.LABEL and np.isfinite(column.values[row]):
                return column.levels[int(column.values[row])]
        return f"Row {row + 1:,}"


def casefold_name(name: str) -> str:
    """Return `name` case-folded, stripped and Unicode-normalised, for comparison."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold()).strip()


def _normalize_name_to_nfc(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())

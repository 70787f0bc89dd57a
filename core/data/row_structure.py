"""Finds what may relate a table's rows to each other: grouping columns, a time column and equal values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from core.data.table import Column, ColumnKind, Table, casefold_name
from core.data.time_order import (
    convert_month_names_to_numbers,
    list_date_and_year_columns,
    list_subperiod_columns,
)
from core.util.arrays import Index, Vector

# With fewer distinct values, a measurement's effect cannot be told from a smooth function of it.
MIN_MEASURED_GROUP_COUNT = 8
_MAX_CANDIDATES, _MAX_EXAMINED_COLUMNS = 24, 60
_SAMPLE_RUN_LENGTH, _SCREENED_ROW_COUNT = 100, 200
# Comparing labels takes a Python call per row.
_MAX_LABEL_ROWS = 20_000
_GROUP_NAME = re.compile(
    r"(?:.*[\W_])?(?:id|g|grp|group|cluster|subject|subj|participant|patient|person|individual|animal|family"
    r"|household|school|classroom|teacher|site|cent(?:er|re)|clinic|hospital|lab|batch|block|plot|firm"
    r"|company|store|team|unit|state|county|country|region|district|village|city|zip|code)"
    r"(?:[\W_]?(?:id|no|nr|num|number|code))?"
)
_SEASON_NAMES = ("month", "mon", "quarter", "qtr", "season", "weekday", "dow", "day of week", "hour")
_PERIOD_NAME = re.compile(r"t|(?:time|period|year|quarter|month|week|day|wave|step|trial)(?:[\W_]\w+)?")
_MIN_YEAR, _MAX_YEAR = 1600, 2100
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_label_codes_cache: WeakKeyDictionary[Column, Column] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Grouping:
    """A partition of some rows by the values of a column."""

    # The table's whole column.
    column: Column
    # The group of each row, numbered in the order of the values. Rows with no value form the last.
    codes: Index
    # The value of each group.
    values: Vector
    # Whether the column is known to number the units of repeated measurements, whatever its name.
    is_unit_code: bool = False

    @classmethod
    def from_column(cls, column: Column, table_rows: Index) -> Grouping:
        values, codes = np.unique(unify_codes_of_equal_labels(column).values[table_rows], return_inverse=True)
        return cls(column, codes, values)

    @property
    def group_count(self) -> int:
        return len(self.values)

    @cached_property
    def group_sizes(self) -> Index:
        return np.bincount(self.codes)

    @property
    def is_nominal(self) -> bool:
        return self.is_unit_code or is_nominal_column(self.column)

    @property
    def has_seasonal_column_name(self) -> bool:
        """Whether the column's name is that of a part of a calendar cycle."""
        return casefold_name(self.column.name) in _SEASON_NAMES

    def is_nested_in(self, other: Grouping) -> bool:
        """Return whether each group lies within one group of `other`, which partitions the same rows."""
        parents = np.empty(self.group_count, np.intp)
        parents[self.codes] = other.codes
        return np.array_equal(parents[self.codes], other.codes)


def is_nominal_column(column: Column) -> bool:
    """Return whether the values of `column` are names or codes, whose magnitudes have no meaning."""
    return (
        not column.is_numeric
        or column.is_identifier
        or bool(_GROUP_NAME.fullmatch(casefold_name(column.name)))
    )


def unify_codes_of_equal_labels(column: Column) -> Column:
    """Return `column` with equal values for equal labels. A label column stores one level per row."""
    if column.kind is not ColumnKind.LABEL:
        return column
    if column not in _label_codes_cache:
        codes_by_label: dict[str, int] = {}
        codes = np.array([codes_by_label.setdefault(label, i) for i, label in enumerate(column.levels)])
        values, is_known = column.values.copy(), ~np.isnan(column.values)
        values[is_known] = codes[values[is_known].astype(np.intp)]
        _label_codes_cache[column] = replace(column, values=values)
    return _label_codes_cache[column]


def select_evenly_spaced_row_runs(row_count: int, max_count: int) -> Index:
    """Return at most `max_count` ascending row indices, in evenly spaced runs that keep neighbours."""
    if row_count <= max_count:
        return np.arange(row_count)
    starts = np.linspace(0, row_count - _SAMPLE_RUN_LENGTH, max_count // _SAMPLE_RUN_LENGTH).astype(np.intp)
    return (starts[:, np.newaxis] + np.arange(_SAMPLE_RUN_LENGTH)).ravel()


def list_candidate_groupings(
    table: Table, table_rows: Index, response_name: str, predictor_names: Collection[str]
) -> list[Grouping]:
    """Return the groupings of `table_rows` by the columns whose values repeat, the nominal ones first.

    A column of fractional numbers counts only if it is in `predictor_names`. A column of a few integers
    counts only if it numbers the units of repeated measurements.
    """
    # Evenly spaced rows would skip the values of a column that cycles, such as the year of a panel.
    screened_count = min(len(table_rows), _SCREENED_ROW_COUNT)
    screened_rows = np.random.default_rng(0).choice(table_rows, screened_count, replace=False)

    unit_columns = _list_unit_code_columns(table, table_rows, predictor_names)

    def could_be_grouping(column: Column) -> bool:
        if column.name == response_name or column.parse_error:
            return False
        if column.kind is ColumnKind.LABEL:
            return table.row_count <= _MAX_LABEL_ROWS
        if is_nominal_column(column):
            return True
        values = column.values[screened_rows]
        values = values[np.isfinite(values)]
        distinct_count = len(np.unique(values))
        is_discrete = np.array_equal(values, np.round(values)) or (
            column.name in predictor_names and distinct_count < len(values)
        )
        return is_discrete and (distinct_count >= MIN_MEASURED_GROUP_COUNT or column in unit_columns)

    columns = sorted(table.columns, key=lambda c: (not is_nominal_column(c), c.name not in predictor_names))
    groupings = (
        replace(Grouping.from_column(column, table_rows), is_unit_code=column in unit_columns)
        for column in islice(filter(could_be_grouping, columns), _MAX_EXAMINED_COLUMNS)
    )
    # A row identifier has almost as many groups as rows.
    max_count = len(table_rows) - max(4, len(table_rows) ** 2 // (20 * table.row_count))
    return list(
        islice((grouping for grouping in groupings if 1 < grouping.group_count <= max_count), _MAX_CANDIDATES)
    )


def _list_unit_code_columns(
    table: Table, table_rows: Index, predictor_names: Collection[str]
) -> list[Column]:
    """Return the unused columns that number a few units, each measured once at each value of a predictor."""
    numeric_columns = [column for column in table.columns if column.is_numeric and not column.parse_error]
    occasions = (
        Grouping.from_column(column, table_rows)
        for column in islice((c for c in numeric_columns if c.name in predictor_names), _MAX_CANDIDATES)
    )
    unit_columns = []
    for occasion in occasions:
        unit_count = int(occasion.group_sizes.max())
        if (
            occasion.group_count < 3
            or not 3 <= unit_count < MIN_MEASURED_GROUP_COUNT
            or occasion.group_sizes.mean() < 2
        ):
            continue
        for column in islice(numeric_columns, _MAX_EXAMINED_COLUMNS):
            values = column.values[table_rows]
            if column.name not in predictor_names and np.array_equal(values, np.round(values)):
                units = Grouping.from_column(column, table_rows)
                cell_count = len(np.unique(occasion.codes * units.group_count + units.codes))
                unit_columns += [column] * (units.group_count == unit_count and cell_count == len(table_rows))
    return unit_columns


def find_time_column(table: Table, table_rows: Index) -> Column | None:
    """Return a date, a numeric year or an evenly spaced period index that varies over `table_rows`."""
    calendar_columns = list_date_and_year_columns(table)
    period_columns = [
        column
        for column in table.columns
        if column.kind is ColumnKind.NUMBER
        and (_PERIOD_NAME.fullmatch(casefold_name(column.name)) or _has_consecutive_years(column, table_rows))
    ]
    for column in (*calendar_columns, *period_columns):
        values = column.values[table_rows]
        values = values[np.isfinite(values)]
        steps = np.diff(np.unique(values))
        if len(steps) < 2 or len(values) < 0.9 * len(table_rows):
            continue
        # A duration or a waiting time has such a name too, but no regular step.
        is_regular = np.isclose(steps, steps.min()).mean() > 0.75 or len(table_rows) < table.row_count / 2
        if column in calendar_columns or is_regular:
            return column
    return None


def _has_consecutive_years(column: Column, table_rows: Index) -> bool:
    if not _MIN_YEAR <= column.values[table_rows[0]] <= _MAX_YEAR:
        return False
    return bool((np.diff(np.unique(column.values[table_rows])) == 1).all())


def argsort_rows_by_time(table: Table, table_rows: Index, time_column: Column) -> Index:
    """Return the permutation that sorts `table_rows` by `time_column`, then by any month, day or hour."""
    columns = map(convert_month_names_to_numbers, list_subperiod_columns(table))
    subperiods = [column for column in columns if column.is_numeric and column is not time_column]
    return np.lexsort([column.values[table_rows] for column in (*reversed(subperiods), time_column)])


def hash_rows(columns: Sequence[Vector]) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row of `columns`. Equal rows have equal hashes."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        # Adding 0 turns −0 into 0.
        hashes ^= (values + 0.0).view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= _HASH_MULTIPLIER
    return hashes ^ (hashes >> np.uint64(32))


def is_monotonic(values: Vector) -> bool:
    """Return whether `values` vary, and never decrease or never increase."""
    differences = np.diff(values)
    return bool(differences.any() and ((differences >= 0).all() or (differences <= 0).all()))

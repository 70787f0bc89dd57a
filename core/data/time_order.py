"""Determines the chronological order of a table's rows, which lags and differences follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from core.data.table import Column, ColumnKind, Table, casefold_name
from core.util.arrays import Index
from core.util.errors import InputError
from core.util.text import join_with_conjunction

_YEAR_NAMES = ("year", "yr")
# Columns that subdivide a year or a day, from the longest period to the shortest.
_SUBPERIOD_NAMES = ("quarter", "qtr", "month", "week", "period", "day", "time", "hour", "hr", "minute")
_ELAPSED_TIME_NAMES, _GROUP_NAMES = ("time", "period"), ("id", "subject", "unit", "group")
# Unlike a time of day, these restart only with a new unit, so the unit's column may have any name.
_UNIT_TIME_NAMES = ("age", "visit", "wave")
_MONTH_PREFIXES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_HEAD_ROW_COUNT = 2_000


@dataclass(frozen=True, eq=False)
class TimeOrder:
    # The table rows from the earliest to the latest, without deleted rows and rows of unknown position.
    rows: Index
    # The column that gives the time; None if the order is that of the table for lack of one.
    column: Column | None = None
    # The columns that tell apart the rows with the same value of `column`, such as a month within a year.
    subperiod_columns: tuple[Column, ...] = ()

    @property
    def key_column_names(self) -> list[str]:
        """The names of the columns that the order was determined from."""
        return [column.name for column in (self.column, *self.subperiod_columns) if column]

    @cached_property
    def matches_table_row_order(self) -> bool:
        return bool((np.diff(self.rows) > 0).all())


_time_order_cache: WeakKeyDictionary[Table, TimeOrder] = WeakKeyDictionary()
_time_table_cache: WeakKeyDictionary[Table, Table | None] = WeakKeyDictionary()
_series_time_name_cache: WeakKeyDictionary[Table, str] = WeakKeyDictionary()


def find_time_order(table: Table) -> TimeOrder:
    """Return the chronological order of `table`. Raise InputError if its dates repeat or disagree."""
    if (order := _time_order_cache.get(table)) is None:
        order = _time_order_cache[table] = _compute_time_order(table)
    return order


def find_series_time_column_name(table: Table) -> str:
    """Return the name of the date or year that makes `table` a single time series, or "".

    It reads only the first rows, so that the GUI thread can call it.
    """
    if (name := _series_time_name_cache.get(table)) is None:
        name = _series_time_name_cache[table] = _find_time_column_name_in_first_rows(table)
    return name


def _find_time_column_name_in_first_rows(table: Table) -> str:
    if (time_table := select_time_columns(table)) is None:
        return ""
    head = tuple(replace(column, values=column.values[:_HEAD_ROW_COUNT]) for column in time_table.columns)
    try:
        column = _compute_time_order(Table(table.name, head)).column
    except InputError:
        return ""
    return column.name if column else ""


def select_time_columns(table: Table) -> Table | None:
    """Return the part of `table` that determines its time order, or None if it has no date or year."""
    if table not in _time_table_cache:
        time_columns = list_date_and_year_columns(table)
        columns = tuple(dict.fromkeys([*time_columns, *list_subperiod_columns(table)]))
        _time_table_cache[table] = replace(table, columns=columns) if time_columns else None
    return _time_table_cache[table]


def find_time_permutation(table: Table, table_rows: Index) -> Index | None:
    """Return the permutation that puts `table_rows` in time order, with the rows of unknown time last.

    Return None if they are in that order or its reverse, or if the order is ambiguous.
    """
    try:
        order = find_time_order(table)
    except InputError:
        return None
    ranks = np.full(table.row_count, len(order.rows))
    ranks[order.rows] = np.arange(len(order.rows))
    ranks = ranks[table_rows]
    steps = np.diff(ranks)
    return None if (steps >= 0).all() or (steps <= 0).all() else np.argsort(ranks, kind="stable")


def describe_newey_west_order(table: Table) -> str:
    """Return a sentence that names the order of Newey–West errors in `table`, which is not sorted by time."""
    names = join_with_conjunction(find_time_order(table).key_column_names)
    return f"Newey–West errors take the rows in order of {names}."


def describe_lag_order(table: Table) -> str:
    """Return a sentence that names the order that lags and differences follow in `table`."""
    names = join_with_conjunction(find_time_order(table).key_column_names)
    return f"Lags and differences follow {names or 'the order of the rows, taken as oldest first'}."


def list_date_and_year_columns(table: Table) -> list[Column]:
    """Return the date columns of `table`, followed by any numeric column that is named as a year."""
    columns = [column for column in table.columns if not column.parse_error]
    return [
        *(column for column in columns if column.kind is ColumnKind.DATE),
        *(
            column
            for column in columns
            if column.kind is ColumnKind.NUMBER and casefold_name(column.name) in _YEAR_NAMES
        ),
    ]


def list_subperiod_columns(table: Table) -> list[Column]:
    """Return the columns that are named as a part of a year or a day, from the longest to the shortest."""
    columns = {casefold_name(column.name): column for column in table.columns if not column.parse_error}
    return [columns[name] for name in _SUBPERIOD_NAMES if name in columns]


def convert_month_names_to_numbers(column: Column) -> Column:
    """Return `column` as the numbers 1 to 12 if its levels are English month names, or else unchanged."""
    if column.kind is not ColumnKind.CATEGORY:
        return column
    prefixes = [level[:3].casefold() for level in column.levels]
    if not set(prefixes) <= set(_MONTH_PREFIXES):
        return column
    numbers = np.array([*(_MONTH_PREFIXES.index(prefix) + 1 for prefix in prefixes), np.nan])
    return Column(column.name, numbers[np.nan_to_num(column.values, nan=-1).astype(np.intp)])


def _compute_time_order(table: Table) -> TimeOrder:
    rows = np.arange(table.row_count) if table.is_deleted is None else np.flatnonzero(~table.is_deleted)
    candidates = [
        column
        for column in list_date_and_year_columns(table)
        if _is_varying_and_mostly_non_missing(column, rows)
    ]
    subperiods = [
        convert_month_names_to_numbers(column)
        for column in list_subperiod_columns(table)
        if column not in candidates and _is_varying_and_mostly_non_missing(column, rows)
    ]
    if not candidates:
        for column in table.columns:
            _check_time_does_not_restart_by_group(table, column, rows)
        # Such a column may be a duration, so it counts only if the table is sorted by it.
        monotonic = (_find_monotonic_order(column, rows) for column in subperiods if column.is_numeric)
        return next(filter(None, monotonic), TimeOrder(rows))
    orders = [order for column in candidates if (order := _find_monotonic_order(column, rows))] or [
        order for column in candidates if (order := _build_time_order_if_keys_unique([column], rows))
    ]
    if any(not _have_common_rows_in_same_order(orders[0].rows, order.rows) for order in orders[1:]):
        names = join_with_conjunction([f"“{order.column.name}”" for order in orders if order.column])
        raise InputError(f"{names} put the rows in different orders. Sort the file by the one to follow.")
    if orders:
        return orders[0]
    column = candidates[0]
    if subperiods and (order := _build_time_order_if_keys_unique([column, *subperiods], rows)):
        if all(subperiod.is_numeric for subperiod in subperiods):
            return order
        # Other text has no known order, so the table's order is the only evidence.
        if not (np.diff(column.values[rows]) < 0).any():
            return TimeOrder(rows, column, tuple(subperiods))
    raise _create_repeated_time_error(column, rows)


def _is_varying_and_mostly_non_missing(column: Column, rows: Index) -> bool:
    values = column.values[rows]
    values = values[~np.isnan(values)]
    return 2 * len(values) > len(rows) and bool(values.min() < values.max())


def _check_time_does_not_restart_by_group(table: Table, column: Column, rows: Index) -> None:
    """Raise InputError if `column` is an elapsed time that restarts exactly where a group or ID changes."""
    name = casefold_name(column.name)
    if not column.is_numeric or name not in (*_ELAPSED_TIME_NAMES, *_UNIT_TIME_NAMES):
        return
    is_restart = np.diff(column.values[rows]) <= 0
    if not 0 < is_restart.sum() < len(rows) / 2:
        return
    for group in table.columns:
        is_group = not group.is_numeric or group.is_identifier or casefold_name(group.name) in _GROUP_NAMES
        if (is_group or name in _UNIT_TIME_NAMES) and np.array_equal(
            np.diff(group.values[rows]) != 0, is_restart
        ):
            raise InputError(
                f"“{column.name}” restarts with each “{group.name}”, as in a panel of several series, so a "
                "lag would cross from one to the next. "
                f"Add a column that is lagged within each “{group.name}” to the file, or delete the rows of "
                f"all but one. If the aim is valid standard errors, cluster them by “{group.name}” instead."
            )


def _find_monotonic_order(column: Column, rows: Index) -> TimeOrder | None:
    """Return the order if `column` is strictly monotonic. A row with no value then keeps its position."""
    values = column.values[rows]
    steps = np.diff(values[~np.isnan(values)])
    if (steps > 0).all():
        return TimeOrder(rows, column)
    return TimeOrder(rows[::-1], column) if (steps < 0).all() else None


def _build_time_order_if_keys_unique(columns: list[Column], rows: Index) -> TimeOrder | None:
    """Return the order of the `rows` that have all of `columns`, or None if two of them are tied."""
    keys = np.array([column.values[rows] for column in columns])
    is_known = ~np.isnan(keys).any(axis=0)
    keys, rows = keys[:, is_known], rows[is_known]
    permutation = np.lexsort(keys[::-1])
    if not np.diff(keys[:, permutation]).any(axis=0).all():
        return None
    return TimeOrder(rows[permutation], columns[0], tuple(columns[1:]))


def _have_common_rows_in_same_order(first: Index, second: Index) -> bool:
    return np.array_equal(first[np.isin(first, second)], second[np.isin(second, first)])


def _create_repeated_time_error(column: Column, rows: Index) -> InputError:
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    index = int(np.argmax(np.diff(column.values[rows]) == 0))
    first, second = rows[index : index + 2]
    return InputError(
        f"“{column.name}” is {column.format_value(column.values[first])} in both row {first + 1:,} and row "
        f"{second + 1:,}, as in a panel of several series, so the previous row is ambiguous. "
        "Add a column that is lagged within each series to the file, or delete the repeats or the other "
        "series. If the aim is valid standard errors, cluster them by series instead."
    )

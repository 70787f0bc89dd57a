"""Columns that a formula derives from a table: lags, differences and the calendar parts of a date.

Each is computed over the whole table before rows are omitted, and is then a predictor or response
like any other column. Its name carries its definition, so `Table.get_column` resolves it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from core.data.table import Column, ColumnKind, DerivedName, Table
from core.data.time_order import find_time_order
from core.model.expression import (
    ColumnReference,
    Expression,
    evaluate_expression,
    format_expression,
    iter_column_names,
)
from core.util.arrays import Mask, Vector
from core.util.errors import InputError

SHIFT_FUNCTIONS = ("lag", "diff")
# The levels of each calendar function, in calendar order. The year is a number.
CALENDAR_LEVELS: dict[str, tuple[str, ...]] = {
    "year": (),
    "quarter": ("Q1", "Q2", "Q3", "Q4"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
}
DERIVED_FUNCTIONS = (*SHIFT_FUNCTIONS, *CALENDAR_LEVELS)
MAX_LAG = 10_000
_EPOCH_YEAR, _EPOCH_WEEKDAY = 1970, 3


class DerivedColumnName(DerivedName):
    """The name of `function` applied to `argument`, such as lag(x, 2), whose `lag` is 2."""

    function: str
    argument: Expression
    lag: int

    def __new__(cls, function: str, argument: Expression, lag: int = 1) -> DerivedColumnName:
        suffix = f", {lag})" if lag != 1 else ")"
        name = super().__new__(cls, f"{function}({format_expression(argument)}{suffix}")
        name.function, name.argument, name.lag = function, argument, lag
        name.formula_text = f"{function}({format_expression(argument, quote=True)}{suffix}"
        return name

    def compute_column(self, table: Table) -> Column:
        if any(column.name == self for column in table.columns):
            raise InputError(f"{table.name} already has a column “{self}”. To use it, write `{self}`.")
        source_columns = tuple(map(table.get_column, list_source_column_names([self])))
        return replace(self._compute_lag_diff_or_calendar_column(table), source_columns=source_columns)

    def _compute_lag_diff_or_calendar_column(self, table: Table) -> Column:
        source = self._evaluate_argument_as_column(table)
        if self.function in CALENDAR_LEVELS:
            if source.kind is not ColumnKind.DATE:
                raise InputError(f"{self.function}() needs a date, and “{source.name}” is not one.")
            levels = CALENDAR_LEVELS[self.function]
            values = _compute_calendar_part(self.function, source.values)
            kind = ColumnKind.CATEGORY if levels else ColumnKind.NUMBER
            return Column(self, values, kind, levels)
        try:
            rows = find_time_order(table).rows
        except InputError as error:
            raise InputError(f"{self} needs the rows in time order. {error}") from None
        lagged = np.full(table.row_count, np.nan)
        lagged[rows[self.lag :]] = source.values[rows[: -self.lag]]
        if self.function == "lag":
            return replace(source, name=self, values=lagged)
        with np.errstate(invalid="ignore", over="ignore"):
            differences = source.values - lagged
        # ∞ − ∞ must remain an error, and not become a missing value.
        differences[np.isinf(source.values) & np.isinf(lagged)] = np.inf
        return Column(self, differences, unit="days" if source.kind is ColumnKind.DATE else source.unit)

    @property
    def has_calendar_levels(self) -> bool:
        if self.function == "lag" and isinstance(self.argument, ColumnReference):
            return has_calendar_levels(self.argument.column)
        return bool(CALENDAR_LEVELS.get(self.function))

    def _evaluate_argument_as_column(self, table: Table) -> Column:
        """Return `argument` as a column: NaN where a cell is missing, and infinite outside its domain."""
        columns = {name: table.get_column(name) for name in iter_column_names(self.argument)}
        is_column = isinstance(self.argument, ColumnReference)
        for column in columns.values():
            if column.parse_error:
                raise InputError(column.parse_error)
            if not column.is_numeric and (self.function == "diff" or not is_column):
                raise InputError(f"{self} needs numbers, and “{column.name}” holds text.")
        if is_column:
            return next(iter(columns.values()))
        values = evaluate_expression(self.argument, {name: c.values for name, c in columns.items()})
        is_missing = np.any([np.isnan(column.values) for column in columns.values()], axis=0)
        values = np.where(is_missing, np.nan, np.where(np.isnan(values), np.inf, values))
        return Column(format_expression(self.argument), values)


def build_derived_column_reference(function: str, argument: Expression, lag: int = 1) -> ColumnReference:
    """Return the expression `function`(`argument`, `lag`), for a function in `DERIVED_FUNCTIONS`."""
    return ColumnReference(DerivedColumnName(function, argument, lag))


def has_calendar_levels(name: str) -> bool:
    """Return whether the column `name` is a category whose levels are in calendar order."""
    return isinstance(name, DerivedColumnName) and name.has_calendar_levels


def check_source_column_kinds(table: Table, name: str) -> None:
    """Raise InputError if the derived column `name` has a source of the wrong kind. It reads no rows."""
    sources = map(table.get_column, list_source_column_names([name]))
    Table(table.name, tuple(replace(column, values=np.empty(0)) for column in sources)).get_column(name)


def is_numeric_column(table: Table, name: str) -> bool:
    """Return whether the column `name` holds numbers or dates, without computing it if it is derived."""
    if not isinstance(name, DerivedColumnName):
        return table.get_column(name).is_numeric
    if name.function == "lag" and isinstance(name.argument, ColumnReference):
        return is_numeric_column(table, name.argument.column)
    return not name.has_calendar_levels


def list_source_column_names(names: Iterable[str]) -> list[str]:
    """Return `names`, with each derived column replaced by the table columns that it is computed from."""
    return [name for name in _list_with_dependencies(names) if not isinstance(name, DerivedColumnName)]


def list_derived_column_names(names: Iterable[str]) -> list[DerivedColumnName]:
    """Return the derived columns in `names` and those nested in them, each after its dependencies."""
    return [name for name in _list_with_dependencies(names) if isinstance(name, DerivedColumnName)]


def has_lag_or_diff_columns(names: Iterable[str]) -> bool:
    """Return whether any of the columns `names` reads other rows, through a lag or a difference."""
    return any(name.function in SHIFT_FUNCTIONS for name in list_derived_column_names(names))


def build_mask_of_rows_read_by_lags(table: Table, names: Iterable[str], is_used: Mask) -> Mask:
    """Return the rows that the columns `names` read, or count across, for the rows in `is_used`."""
    rows, total_lag = find_time_order(table).rows, _compute_max_total_lag(names)
    used_counts = np.cumsum(is_used[rows])
    is_read = np.zeros(table.row_count, dtype=bool)
    is_read[rows] = used_counts[np.minimum(np.arange(len(rows)) + total_lag, len(rows) - 1)] > used_counts
    return is_read


def _compute_max_total_lag(names: Iterable[str]) -> int:
    total_lags = (
        name.lag * (name.function in SHIFT_FUNCTIONS)
        + _compute_max_total_lag(iter_column_names(name.argument))
        for name in names
        if isinstance(name, DerivedColumnName)
    )
    return max(total_lags, default=0)


def _list_with_dependencies(names: Iterable[str]) -> list[str]:
    def iter_post_order(name: str) -> Iterator[str]:
        if isinstance(name, DerivedColumnName):
            for dependency in iter_column_names(name.argument):
                yield from iter_post_order(dependency)
        yield name

    return list(dict.fromkeys(dependency for name in names for dependency in iter_post_order(name)))


def _compute_calendar_part(function: str, epoch_days: Vector) -> Vector:
    """Return the year of each of `epoch_days`, or its index in `CALENDAR_LEVELS[function]`."""
    is_known = np.isfinite(epoch_days)
    days = np.floor(np.where(is_known, epoch_days, 0)).astype(np.int64)
    if function == "weekday":
        return np.where(is_known, (days + _EPOCH_WEEKDAY) % 7, np.nan)
    years, months = np.divmod(days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64), 12)
    parts = {"year": years + _EPOCH_YEAR, "quarter": months // 3, "month": months}
    return np.where(is_known, parts[function], np.nan)

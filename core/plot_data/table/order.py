"""The rows that the table view lists, and their order."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.data.overlay import RowSet
from core.plot_data.table.fields import (
    DisplayedSnapshot,
    TableField,
    build_field_column,
    build_field_version_key,
)
from core.util.arrays import Index, Progress, ignore_progress


@dataclass(frozen=True, eq=False)
class SortOrder:
    """A row order computed when it was requested. Later edits do not re-sort it."""

    field: TableField
    descending: bool
    rows: Index
    version: Hashable

    @classmethod
    def from_field(
        cls,
        snapshot: DisplayedSnapshot,
        field: TableField,
        descending: bool,
        progress: Progress = ignore_progress,
    ) -> SortOrder:
        """Sort by `field`. In both directions the sort is stable and missing values come last."""
        column = build_field_column(snapshot, field, progress=progress)
        keys = column.values
        if not column.is_numeric:
            from core.data import levels

            keys = levels.compute_alphabetical_rank_per_row(column)
        rows = np.argsort(-keys if descending else keys, kind="stable")
        return cls(field, descending, rows, build_field_version_key(snapshot, field))

    def is_up_to_date(self, snapshot: DisplayedSnapshot) -> bool:
        return self.version == build_field_version_key(snapshot, self.field)


@dataclass(frozen=True)
class RowMapping:
    """Maps zero-based view indices to table rows, applying the sort order and omitting deleted rows."""

    table_row_count: int = 0
    deleted: RowSet = RowSet()  # noqa: RUF009 (it is immutable)
    sort_order: SortOrder | None = None

    def __len__(self) -> int:
        return (
            self.table_row_count
            if self._table_rows_in_view_order is None
            else len(self._table_rows_in_view_order)
        )

    @cached_property
    def undeleted_rows(self) -> RowSet:
        return RowSet.from_mask(np.ones(self.table_row_count, dtype=bool)) - self.deleted

    def get_table_rows_in_view_range(self, start: int, stop: int) -> Index:
        """Return the table rows at view indices `start` to `stop`, exclusive."""
        return (
            np.arange(start, min(stop, len(self)))
            if self._table_rows_in_view_order is None
            else self._table_rows_in_view_order[start:stop]
        )

    def get_row_set_between_view_indices(self, first: int, second: int) -> RowSet:
        """Return the rows between view indices `first` and `second`, inclusive and in either order."""
        return RowSet().with_rows_added_or_removed(
            self.get_table_rows_in_view_range(min(first, second), max(first, second) + 1)
        )

    def find_view_indices(self, row_set: RowSet) -> Index:
        mask = row_set.to_mask(self.table_row_count)
        return np.flatnonzero(
            mask if self._table_rows_in_view_order is None else mask[self._table_rows_in_view_order]
        )

    def sort_rows_in_view_order(self, row_set: RowSet) -> Index:
        return self.get_table_rows_in_view_range(0, len(self))[self.find_view_indices(row_set)]

    @cached_property
    def _table_rows_in_view_order(self) -> Index | None:
        if self.sort_order is None:
            return np.flatnonzero(~self.deleted.to_mask(self.table_row_count)) if self.deleted else None
        rows = self.sort_order.rows
        if len(rows) != self.table_row_count:  # Rows were added or removed after the sort.
            rows = np.append(rows[rows < self.table_row_count], np.arange(len(rows), self.table_row_count))
        return rows[~self.deleted.to_mask(self.table_row_count)[rows]] if self.deleted else rows

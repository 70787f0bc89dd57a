"""Row filters made of a column, an operator and a value. User input is never evaluated as code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from core.data.overlay import RowSet
from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_parsing import parse_cell
from core.plot_data.table.fields import DisplayedSnapshot, TableField, build_field_column
from core.util.arrays import Mask, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.workspace.locks import with_row_edits_checking_locks
from core.workspace.state import State


class Operator(StrEnum):
    ABOVE = "is above"
    AT_LEAST = "is at least"
    BELOW = "is below"
    AT_MOST = "is at most"
    BEYOND = "is beyond ±"
    IS = "is"
    IS_NOT = "is not"
    CONTAINS = "contains"
    MISSING = "is missing"


_COMPARISONS: dict[Operator, Callable[[Vector, float], Mask]] = {
    Operator.ABOVE: np.greater,
    Operator.AT_LEAST: np.greater_equal,
    Operator.BELOW: np.less,
    Operator.AT_MOST: np.less_equal,
    Operator.BEYOND: lambda values, limit: np.abs(values) > abs(limit),
    Operator.IS: np.equal,
    Operator.IS_NOT: np.not_equal,
}


def list_applicable_operators(column: Column) -> list[Operator]:
    if not column.is_numeric:
        return [Operator.IS, Operator.IS_NOT, Operator.CONTAINS, Operator.MISSING]
    applicable = (
        operator
        for operator in _COMPARISONS
        if operator is not Operator.BEYOND or column.kind is ColumnKind.NUMBER
    )
    return [*applicable, Operator.MISSING]


@dataclass(frozen=True)
class RowCondition:
    field: TableField
    operator: Operator
    value_text: str = ""

    def find_matching_rows(self, snapshot: DisplayedSnapshot, progress: Progress = ignore_progress) -> RowSet:
        """Return the matching rows.

        A missing value matches only “is missing”, and a deleted row never matches.
        """
        column = build_field_column(snapshot, self.field, progress=progress)
        missing = np.isnan(column.values)
        mask = missing if self.operator is Operator.MISSING else self._compute_match_mask(column) & ~missing
        return RowSet.from_mask(mask) - snapshot.state.overlay.deleted

    def _compute_match_mask(self, column: Column) -> Mask:
        if not self.value_text.strip():
            raise InputError("Type a value to compare with.")
        value = parse_cell(column, self.value_text)
        if not isinstance(value, str):
            return _COMPARISONS[self.operator](column.values, value)
        from core.data import levels

        if self.operator is Operator.CONTAINS:
            return levels.build_row_mask_for_substring(column, value)
        return levels.build_row_mask_for_level(column, value) == (self.operator is Operator.IS)


def with_rows_excluded_or_included(state: State, rows: RowSet, is_excluded: bool) -> State:
    previous = state.overlay.excluded
    return with_row_edits_checking_locks(
        state, replace(state.overlay, excluded=previous | rows if is_excluded else previous - rows)
    )

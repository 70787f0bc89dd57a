"""The user's edits, stored separately from the table, so undo copies no rows and writes no file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.data.table import Column, ColumnKind, Table
from core.util.arrays import Index, Mask


@dataclass(frozen=True)
class RowSet:
    """An immutable bit set of row indices."""

    bits: bytes = b""

    @classmethod
    def from_mask(cls, mask: Mask) -> RowSet:
        return cls(np.packbits(mask).tobytes().rstrip(b"\0"))

    def __bool__(self) -> bool:
        return bool(self.bits)

    def __contains__(self, row: int) -> bool:
        return row // 8 < len(self.bits) and bool(self.bits[row // 8] & 128 >> row % 8)

    def __or__(self, other: RowSet) -> RowSet:
        return self._apply_bitwise_operation(other, np.bitwise_or)

    def __and__(self, other: RowSet) -> RowSet:
        return self._apply_bitwise_operation(other, np.bitwise_and)

    def __sub__(self, other: RowSet) -> RowSet:
        return self._apply_bitwise_operation(self & other, np.bitwise_xor)

    @property
    def row_count(self) -> int:
        return int(np.bitwise_count(np.frombuffer(self.bits, dtype=np.uint8)).sum())

    def to_mask(self, row_count: int) -> Mask:
        packed = np.frombuffer(self.bits.ljust(1, b"\0"), dtype=np.uint8)
        return np.unpackbits(packed, count=row_count).view(bool)

    def with_rows_added_or_removed(self, rows: Index | Sequence[int], is_member: bool = True) -> RowSet:
        """Return a copy with `rows` added, or removed if `is_member` is false."""
        mask = self.to_mask(max(8 * len(self.bits), int(np.max(rows, initial=-1)) + 1))
        mask[np.asarray(rows, dtype=np.intp)] = is_member
        return RowSet.from_mask(mask)

    def _apply_bitwise_operation(self, other: RowSet, operation: np.ufunc) -> RowSet:
        length = max(len(self.bits), len(other.bits))
        operands = (
            np.frombuffer(row_set.bits.ljust(length, b"\0"), dtype=np.uint8) for row_set in (self, other)
        )
        return RowSet(operation(*operands).tobytes().rstrip(b"\0"))


@dataclass(frozen=True, eq=False)
class ExtendedLevels(Sequence[str]):
    """A column's `original` levels followed by the `added` ones, without copying millions of strings."""

    original: Sequence[str]
    added: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.original) + len(self.added)

    def __getitem__(self, index: Any) -> Any:
        resolved_index = range(len(self))[index]
        if isinstance(resolved_index, range):
            return [self[i] for i in resolved_index]
        return (
            self.original[resolved_index]
            if resolved_index < len(self.original)
            else self.added[resolved_index - len(self.original)]
        )


@dataclass(frozen=True)
class Overlay:
    # Row index, column name and new value: a string in a text column, NaN for a cleared cell.
    cells: tuple[tuple[int, str, float | str], ...] = ()
    # The number of appended rows. Their values are in `cells`.
    added_count: int = 0
    # Excluded rows remain visible and can be restored; only undo restores deleted rows.
    excluded: RowSet = RowSet()
    deleted: RowSet = RowSet()

    def with_cell_edits(self, cells: Iterable[tuple[int, str, float | str]]) -> Overlay:
        merged = {(row, name): value for row, name, value in (*self.cells, *cells)}
        return replace(self, cells=tuple((row, name, value) for (row, name), value in merged.items()))

    def with_appended_rows(self, row_count: int, rows: Sequence[Mapping[str, float | str]]) -> Overlay:
        """Return a copy with `rows` appended. `row_count` includes previously appended rows."""
        cells = [(row_count + i, name, value) for i, row in enumerate(rows) for name, value in row.items()]
        return replace(self, cells=(*self.cells, *cells), added_count=self.added_count + len(rows))

    def apply_edits_to_table(self, table: Table) -> Table:
        """Return `table` with the cell edits and appended rows. Excluded and deleted rows are retained."""
        if self.deleted:
            table = replace(table, is_deleted=self.deleted.to_mask(table.row_count + self.added_count))
        if not self.cells and not self.added_count:
            return table
        changes: dict[str, dict[int, float | str]] = {}
        for row, name, value in self.cells:
            changes.setdefault(name, {})[row] = value
        columns = (
            _apply_cell_edits(column, changes.get(column.name, {}), self.added_count)
            for column in table.columns
        )
        return replace(table, columns=tuple(columns))

    def build_deleted_and_excluded_masks(self, row_count: int) -> list[tuple[str, Mask]]:
        """Return a (cause, mask) pair for the deleted rows and for the excluded rows, if there are any."""
        row_sets = {"deleted": self.deleted, "excluded": self.excluded}
        return [(cause, row_set.to_mask(row_count)) for cause, row_set in row_sets.items() if row_set]


def _apply_cell_edits(column: Column, cells: Mapping[int, float | str], added_count: int) -> Column:
    if not cells and not added_count:
        return column
    values = np.concatenate([column.values, np.full(added_count, np.nan)])
    levels = column.levels
    codes: dict[float | str, int] = {}
    if texts := [value for value in cells.values() if isinstance(value, str)]:
        # In a label column, each row has its own level, even if two labels are equal.
        if column.kind is not ColumnKind.LABEL:
            codes = {level: code for code, level in enumerate(levels)}
        new_levels = tuple(text for text in dict.fromkeys(texts) if text not in codes)
        codes |= {text: code for code, text in enumerate(new_levels, len(levels))}
        levels = ExtendedLevels(levels, new_levels) if new_levels else levels
    values[list(cells)] = [codes[value] if isinstance(value, str) else value for value in cells.values()]
    return replace(column, values=values, levels=levels)

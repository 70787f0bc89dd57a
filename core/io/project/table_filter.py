"""The cells and levels to omit from a stored table, applied by block so that it is never copied."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from core.data.levels import convert_levels_to_series
from core.data.overlay import RowSet
from core.data.readers.categories import LazyStrings
from core.data.table import Column, Table
from core.util.arrays import Mask, Vector


@dataclass(frozen=True, eq=False)
class TableFilter:
    """The default omits nothing."""

    # By column name: the rows whose cells are stored as missing.
    hidden_rows: Mapping[str, RowSet] = field(default_factory=dict)
    # By column name: the indices of the omitted levels. Later levels are renumbered.
    omitted_levels: Mapping[str, RowSet] = field(default_factory=dict)

    @property
    def metadata_cache_key(self) -> Hashable:
        return bool(self.hidden_rows), tuple(self.omitted_levels.items())

    def build_row_block_cache_key(self, rows: slice) -> Hashable:
        """Return a key that is equal for filters that give the same values in `rows`."""
        byte_range = slice(rows.start // 8, rows.stop // 8 + 1)
        hidden_bits = (
            (name, hidden.bits[byte_range].rstrip(b"\0")) for name, hidden in self.hidden_rows.items()
        )
        return tuple((name, bits) for name, bits in hidden_bits if bits), tuple(self.omitted_levels.items())

    def redact_row_block(self, table: Table, rows: slice) -> Table:
        """Return the filtered values of `rows`, without levels or other metadata."""
        return Table(
            "",
            tuple(Column(column.name, self._redact_column_values(column, rows)) for column in table.columns),
        )

    def _redact_column_values(self, column: Column, rows: slice) -> Vector:
        values = column.values[rows]
        if hidden := self.hidden_rows.get(column.name):
            byte_index, bit_offset = divmod(rows.start, 8)
            is_hidden = RowSet(hidden.bits[byte_index:]).to_mask(bit_offset + len(values))[bit_offset:]
            values = np.where(is_hidden, np.nan, values)
        if omitted := self.omitted_levels.get(column.name):
            omitted_codes = np.flatnonzero(omitted.to_mask(len(column.levels)))
            values = values - np.searchsorted(omitted_codes, values)
        return values

    def list_retained_levels(self, column: Column) -> Sequence[str]:
        if omitted := self.omitted_levels.get(column.name):
            return LazyStrings(
                convert_levels_to_series(column.levels).filter(~omitted.to_mask(len(column.levels)))
            )
        return column.levels

    def redact_table_metadata(self, table: Table) -> Table:
        """Return a table with no rows, and with the filtered levels, notes and parse errors of `table`."""
        columns = tuple(
            replace(column, values=np.empty(0), levels=self.list_retained_levels(column))
            for column in table.columns
        )
        table = replace(table, columns=columns)
        return remove_messages_quoting_cells(table) if self.hidden_rows else table


def remove_messages_quoting_cells(table: Table) -> Table:
    """Remove the reader's messages that may quote a cell. An unreadable column stays unusable."""
    columns = tuple(
        replace(
            column,
            parse_error=f"Column “{column.name}” could not be read. Open the original table to see why.",
        )
        if column.parse_error
        else column
        for column in table.columns
    )
    # A missing-value code is the value of a cell too, and that cell may have been deleted.
    columns = tuple(replace(column, missing_codes=()) for column in columns)
    return replace(
        table, columns=columns, notes=tuple(note for note in table.notes if not has_quotation_mark(note))
    )


def remove_notes_from_description(description: str, notes: Iterable[str]) -> str:
    """Return `description` without its copies of `notes`."""
    for note in notes:
        description = f"\n{description}\n".replace(f"\n{note}\n", "\n")[1:-1]
    return description


def has_quotation_mark(note: str) -> bool:
    return "“" in note


def build_used_level_mask(column: Column, hidden_rows: RowSet | None = None) -> Mask:
    codes = column.values[~hidden_rows.to_mask(len(column.values))] if hidden_rows else column.values
    return np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(column.levels)) > 0

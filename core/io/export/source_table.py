"""Detection of the file that a saved document's table was read from.

A saved file stores neither that table's path nor a hash of it: a hash would reveal an overwritten cell to
anyone who tries candidate values. The export target is read instead, and compared with the saved table.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from core.data.levels import convert_levels_to_series
from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from core.data.table import Column, Table
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.workspace.initial_state import read_table_file
from core.workspace.state import DataOrigin, State

_MAX_HEADER_LENGTH = 100_000


def reject_source_overwrite(
    path: Path, state: State, advice: str, progress: Progress = ignore_progress
) -> None:
    """Raise InputError if `path` holds a table that `state` was read from and has no path for."""
    if not path.is_file() or not path.stat().st_size:
        return
    for table, options in dict(_iter_tables_without_source_path(state)).items():
        if _file_content_resembles_saved_table(path, table, options, progress):
            raise InputError(f"{path.name} holds the table that this work came from. {advice}")


def _iter_tables_without_source_path(document_state: State) -> Iterator[tuple[Table, ReadOptions]]:
    for state in (document_state, *(scene.state for scene in document_state.scenes)):
        source = state.source
        if source.origin is DataOrigin.FILE and source.path is None and isinstance(source.data, Table):
            yield source.data, source.options
        if state.new_rows:
            yield state.new_rows, DEFAULT_READ_OPTIONS


def _file_content_resembles_saved_table(
    path: Path, table: Table, options: ReadOptions, progress: Progress
) -> bool:
    """Return whether `path` has `table`'s name and one of its columns or, under any name, most values."""
    if _has_export_columns_in_header(path, table):
        return False
    has_same_name = path.name.casefold() == table.name.casefold()
    try:
        target = read_table_file(path, options, lambda _: progress(0.0)).table
    except InputError:
        return has_same_name
    target_columns = {column.name: column for column in target.columns}
    shared_columns = [column for column in table.columns if column.name in target_columns]
    if has_same_name:
        return bool(shared_columns)
    match_count = sum(
        _contains_most_saved_values(target_columns[column.name], column) for column in shared_columns
    )
    return 2 * match_count > sum(not column.is_all_missing for column in table.columns)


def _contains_most_saved_values(target: Column, saved: Column) -> bool:
    """Return whether `target` contains more than half of the distinct values of `saved`.

    Row order is ignored, since the file may have been sorted or extended.
    """
    if saved.is_numeric:
        is_present = np.isin(np.unique(saved.values[~np.isnan(saved.values)]), target.values)
    else:
        is_present = (
            convert_levels_to_series(saved.levels)
            .is_in(convert_levels_to_series(target.levels).implode())
            .to_numpy()
        )
    return bool(2 * is_present.sum() > len(is_present))


def _has_export_columns_in_header(path: Path, table: Table) -> bool:
    """Return whether `path` has the extra columns that a data or prediction export appends to `table`."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = next(csv.reader([file.readline(_MAX_HEADER_LENGTH)]))
    except OSError:
        return False
    table_names = {column.name for column in table.columns}
    added_names = [name for name in header if name not in table_names]
    return any(
        all(any(name.startswith(prefix) for name in added_names) for prefix in prefixes)
        for prefixes in (("Fitted ", "Residual (", "Left out"), ("Predicted ", "Note"))
    )

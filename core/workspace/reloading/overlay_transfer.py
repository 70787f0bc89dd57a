"""Moving cell edits, added rows, exclusions and deletions to the same rows of a reloaded table."""

import math
from dataclasses import replace

import numpy as np

from core.data.overlay import Overlay, RowSet
from core.data.table import Column, Table
from core.util.arrays import Index, Progress, ignore_progress
from core.util.text import format_count_with_noun
from core.workspace.reloading.row_matching import (
    UNMATCHED,
    fill_unmatched_from_fallback,
    match_old_rows_to_new,
    pair_columns_by_name,
)


def transfer_edits_to_reloaded_table(
    overlay: Overlay, old: Table, new: Table, progress: Progress = ignore_progress
) -> tuple[Overlay, list[str]]:
    """Return `overlay` of `old` as an overlay of `new`, and a phrase per kind of change that was lost."""
    if overlay == Overlay():
        return overlay, []
    matches = match_old_rows_to_new(old, new, progress)
    file_cells = tuple(cell for cell in overlay.cells if cell[0] < old.row_count)
    if any(matches[row] == UNMATCHED for row, _, _ in file_cells):
        # The same correction may have been made in the file.
        matches = fill_unmatched_from_fallback(
            matches, match_old_rows_to_new(Overlay(file_cells).apply_edits_to_table(old), new, progress)
        )
    matches = np.concatenate([matches, new.row_count + np.arange(overlay.added_count)])
    cells, lost_cell_count = _transfer_cell_edits(overlay, old, new, matches)
    excluded, lost_excluded_count = _remap_row_set(overlay.excluded, matches)
    deleted, lost_deleted_count = _remap_row_set(overlay.deleted, matches)
    lost_counts = {
        "cell edit": lost_cell_count,
        "exclusion": lost_excluded_count,
        "row deletion": lost_deleted_count,
    }
    losses = [
        format_count_with_noun(lost_count, noun) for noun, lost_count in lost_counts.items() if lost_count
    ]
    return replace(overlay, cells=cells, excluded=excluded, deleted=deleted), losses


def _transfer_cell_edits(
    overlay: Overlay, old: Table, new: Table, matches: Index
) -> tuple[tuple[tuple[int, str, float | str], ...], int]:
    """Return the edits that still apply, and the number lost. A cell that changed in the file wins."""
    pairs, cells, lost_count = pair_columns_by_name(old, new), [], 0
    for row, name, value in overlay.cells:
        new_row = int(matches[row])
        if new_row == UNMATCHED or name not in pairs:
            lost_count += 1
        elif row >= old.row_count or _get_cell_value(pairs[name][0], row) == _get_cell_value(
            pairs[name][1], new_row
        ):
            cells.append((new_row, name, value))
        else:
            lost_count += _get_cell_value(pairs[name][1], new_row) != _replace_nan_with_none(value)
    return tuple(cells), lost_count


def _remap_row_set(rows: RowSet, matches: Index) -> tuple[RowSet, int]:
    """Return `rows` at their new indices, and the number that have none."""
    new_rows = matches[rows.to_mask(len(matches))]
    is_matched = new_rows != UNMATCHED
    return RowSet().with_rows_added_or_removed(new_rows[is_matched]), int(np.count_nonzero(~is_matched))


def _get_cell_value(column: Column, row: int) -> float | str | None:
    value = float(column.values[row])
    return (
        _replace_nan_with_none(value) if column.is_numeric or math.isnan(value) else column.levels[int(value)]
    )


def _replace_nan_with_none(value: float | str) -> float | str | None:
    """Return None for NaN, so that two missing cells compare equal."""
    return None if isinstance(value, float) and math.isnan(value) else value

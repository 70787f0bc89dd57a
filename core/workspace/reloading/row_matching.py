"""Identification of an old table's rows in a new version of that table.

A row is matched by its values, or by a unique key if they changed. An ambiguous row is left unmatched.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core.data.levels import convert_levels_to_series
from core.data.table import Column, ColumnKind, Table
from core.util.arrays import Index, Progress, ignore_progress

UNMATCHED = -1
# A key is trusted only if some other column agrees in this fraction of the rows that it matches.
_MIN_KEY_AGREEMENT = 0.75

type Hashes = NDArray[np.uint64]
type ColumnPair = tuple[Column, Column]


def match_old_rows_to_new(old: Table, new: Table, progress: Progress = ignore_progress) -> Index:
    """Return, for each row of `old`, its index in `new` or `UNMATCHED`. No two rows share an index."""
    pairs = list(pair_columns_by_name(old, new).values())
    if not (pairs and old.row_count and new.row_count):
        return np.full(old.row_count, UNMATCHED)
    matches = np.full(old.row_count, UNMATCHED)
    has_removed_columns, has_added_columns = len(pairs) < len(old.columns), len(pairs) < len(new.columns)

    def match_rows_by_columns(columns: Sequence[ColumnPair]) -> Index:
        return _match_rows_by_hash(
            *_hash_old_and_new_rows(columns, progress), has_removed_columns, has_added_columns
        )

    if 2 * len(pairs) >= len(old.columns):
        matches = match_rows_by_columns(pairs)
        content = [pair for pair in pairs if not all(map(_is_row_number_column, pair))]
        if UNMATCHED in matches and 0 < len(content) < len(pairs):
            # An insertion renumbers a row counter. One extra match could be a coincidence.
            renumbered = match_rows_by_columns(content)
            if np.count_nonzero(renumbered != UNMATCHED) > np.count_nonzero(matches != UNMATCHED) + 1:
                matches = renumbered
    for key in filter(_is_usable_as_row_key, pairs):
        if UNMATCHED in matches:
            others = [pair for pair in pairs if pair is not key and not all(map(_is_row_number_column, pair))]
            matches = fill_unmatched_from_fallback(matches, _match_rows_by_key_column(key, others, progress))
    return matches


def pair_columns_by_name(old: Table, new: Table) -> dict[str, ColumnPair]:
    """Return the columns that have the same name and a comparable kind in both tables, by name."""
    new_columns = {column.name: column for column in new.columns}
    pairs = ((column, new_columns[column.name]) for column in old.columns if column.name in new_columns)
    return {a.name: (a, b) for a, b in pairs if a.kind is b.kind or not (a.is_numeric or b.is_numeric)}


def fill_unmatched_from_fallback(matches: Index, fallback: Index) -> Index:
    """Return `matches`, with its unmatched rows taken from `fallback` where their target is still free."""
    return np.where((matches == UNMATCHED) & ~np.isin(fallback, matches), fallback, matches)


def _match_rows_by_hash(
    old: Hashes, new: Hashes, has_removed_columns: bool, has_added_columns: bool
) -> Index:
    if np.array_equal(old, new):
        return np.arange(len(old))
    if not has_removed_columns and (matches := _match_single_block_insert_or_delete(old, new)) is not None:
        return matches
    matches = _match_rows_with_unique_hash(old, new)
    if has_removed_columns or has_added_columns:
        return matches  # Rows with equal hashes may differ in the columns that were not compared.
    matches = fill_unmatched_from_fallback(
        matches, _match_rows_with_unique_hash(_hash_with_neighbors(old), _hash_with_neighbors(new))
    )
    return _match_duplicates_in_order(old, new, matches)


def _match_single_block_insert_or_delete(old: Hashes, new: Hashes) -> Index | None:
    """Return the matches if the only change is one inserted or removed block of rows, else None."""
    common_count, shift = min(len(old), len(new)), len(new) - len(old)
    prefix_count, suffix_count = (
        int(np.argmin(np.append(a[:common_count] == b[:common_count], False)))
        for a, b in ((old, new), (old[::-1], new[::-1]))
    )
    if prefix_count + suffix_count < common_count:
        return None
    rows = np.arange(len(old))
    if shift > 0:
        return np.where(rows < prefix_count, rows, rows + shift)
    # Where the prefix and the suffix overlap, the removed block could be any of several.
    matches = np.full(len(old), UNMATCHED)
    is_before, is_after = rows < common_count - suffix_count, rows >= prefix_count - shift
    matches[is_before], matches[is_after] = rows[is_before], rows[is_after] + shift
    return matches


def _match_rows_with_unique_hash(old: Hashes, new: Hashes) -> Index:
    """Match the rows whose hash occurs exactly once in `old` and once in `new`."""
    old_order, new_order = np.argsort(old), np.argsort(new)
    sorted_old = old[old_order]
    start, new_counts = _find_equal_hash_runs(new[new_order], sorted_old)
    is_unique = (new_counts == 1) & (_find_equal_hash_runs(sorted_old, sorted_old)[1] == 1)
    matches = np.full(len(old), UNMATCHED)
    matches[old_order[is_unique]] = new_order[start[is_unique]]
    return matches


def _match_duplicates_in_order(old: Hashes, new: Hashes, matches: Index) -> Index:
    """Extend `matches` to identical rows, which are interchangeable unless one of them was removed."""
    old_rows = np.flatnonzero(matches == UNMATCHED)
    new_rows = np.flatnonzero(~np.isin(np.arange(len(new)), matches))
    old_rows = old_rows[np.argsort(old[old_rows], kind="stable")]
    new_rows = new_rows[np.argsort(new[new_rows], kind="stable")]
    old_start, old_counts = _find_equal_hash_runs(old[old_rows], old[old_rows])
    new_start, new_counts = _find_equal_hash_runs(new[new_rows], old[old_rows])
    is_kept, positions = new_counts >= old_counts, new_start + np.arange(len(old_rows)) - old_start
    matches[old_rows[is_kept]] = new_rows[positions[is_kept]]
    return matches


def _match_rows_by_key_column(key: ColumnPair, others: Sequence[ColumnPair], progress: Progress) -> Index:
    """Match by `key`, unless the `others` suggest that its values were assigned to different rows."""
    matches = _match_rows_with_unique_hash(*_hash_old_and_new_rows([key], progress))
    matches[np.isnan(key[0].values)] = UNMATCHED
    rows = np.flatnonzero(matches != UNMATCHED)
    if others and len(rows):
        by_content = _match_rows_with_unique_hash(*_hash_old_and_new_rows(others, progress))[rows]
        is_consistent = ((by_content == UNMATCHED) | (by_content == matches[rows])).all()
        agreements = (np.mean(_hash_cells(a)[rows] == _hash_cells(b)[matches[rows]]) for a, b in others)
        if is_consistent and any(agreement >= _MIN_KEY_AGREEMENT for agreement in agreements):
            return matches
    return np.full(len(matches), UNMATCHED)


def _find_equal_hash_runs(sorted_hashes: Hashes, hashes: Hashes) -> tuple[Index, Index]:
    """Return the start and the length of the run of each of `hashes` in `sorted_hashes`."""
    start = np.searchsorted(sorted_hashes, hashes)
    return start, np.searchsorted(sorted_hashes, hashes, side="right") - start


def _is_usable_as_row_key(pair: ColumnPair) -> bool:
    is_identifier = all(column.kind is ColumnKind.LABEL or column.is_identifier for column in pair)
    return is_identifier and not _is_row_number_column(pair[1])


def _is_row_number_column(column: Column) -> bool:
    return column.is_numeric and column.is_identifier and bool((np.diff(column.values) == 1).all())


def _hash_old_and_new_rows(pairs: Sequence[ColumnPair], progress: Progress) -> tuple[Hashes, Hashes]:
    old, new = (np.zeros(len(column.values), np.uint64) for column in pairs[0])
    for old_column, new_column in pairs:
        progress(0)
        old, new = (
            _mix_bits_splitmix64(old ^ _hash_cells(old_column)),
            _mix_bits_splitmix64(new ^ _hash_cells(new_column)),
        )
    return old, new


def _hash_cells(column: Column) -> Hashes:
    """Return one integer per cell. Text is hashed by content, because level codes change between reads."""
    is_missing = np.isnan(column.values)
    if column.is_numeric:
        return np.where(is_missing, np.nan, column.values + 0.0).view(np.uint64)
    level_hashes = np.append(
        convert_levels_to_series(column.levels).cast(str).hash().to_numpy(), np.uint64(0)
    )
    return level_hashes[np.where(is_missing, -1, column.values).astype(np.intp)]


def _hash_with_neighbors(hashes: Hashes) -> Hashes:
    padded = np.pad(hashes, 1)
    return _mix_bits_splitmix64(_mix_bits_splitmix64(_mix_bits_splitmix64(padded[:-2]) ^ hashes) ^ padded[2:])


def _mix_bits_splitmix64(hashes: Hashes) -> Hashes:
    """Apply one step of the SplitMix64 generator to each of `hashes`."""
    hashes = hashes + np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ (hashes >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> 27)) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> 31)

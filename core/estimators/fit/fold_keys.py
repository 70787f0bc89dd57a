"""Assignment of rows to folds by the values of columns: a group, a time or a whole duplicated row."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from core.data.row_structure import hash_rows
from core.data.table import Column
from core.util.arrays import Index, Vector

# The folds are laid out on a sample of this many rows, so that looking up a row has a bounded cost.
MAX_LAYOUT_ROWS = 5_000
# With more groups, their hashes alone give folds of similar sizes.
_MAX_BALANCED_GROUPS = 1_000
_BUCKET_COUNT = 1 << 16


@dataclass(frozen=True)
class FoldKey:
    """Rows with equal values in `columns` share a fold. With no columns, the key is the row's index."""

    # The text that follows “10 folds” in the name of the scheme.
    name_suffix: str = ""
    # The table's whole columns. They compare by identity.
    columns: tuple[Column, ...] = field(default=(), repr=False)
    # Table rows that go to the fold after their key's, so that no level of a term is held out whole.
    displaced_rows: tuple[int, ...] = field(default=(), repr=False)

    def count_distinct_values(self, sampled_rows: Index) -> int:
        return len(np.unique(self._compute_hash_bucket_per_row(self._omit_displaced_rows(sampled_rows))))

    def assign_folds(
        self, rows: Index, sampled_rows: Index, fold_count: int, is_contiguous: bool
    ) -> NDArray[np.int8]:
        """Return the fold of each of the table's `rows`, in folds that are laid out on `sampled_rows`."""
        assign = self._assign_folds_by_value_range if is_contiguous else self._assign_groups_to_balanced_folds
        labels = assign(rows, self._omit_displaced_rows(sampled_rows), fold_count)
        if self.displaced_rows:
            labels = (labels + np.isin(rows, self.displaced_rows)) % fold_count
        return labels.astype(np.int8)

    def _assign_folds_by_value_range(self, rows: Index, sampled_rows: Index, fold_count: int) -> Index:
        values = np.unique(self._get_key_column_values(sampled_rows)[0])
        first_indices = -(-np.arange(1, fold_count) * len(values) // fold_count)
        return np.searchsorted(values[first_indices], self._get_key_column_values(rows)[0], side="right")

    def _assign_groups_to_balanced_folds(self, rows: Index, sampled_rows: Index, fold_count: int) -> Index:
        labels = (np.arange(_BUCKET_COUNT, dtype=np.int32) % fold_count).astype(np.int8)
        buckets, sizes = np.unique(self._compute_hash_bucket_per_row(sampled_rows), return_counts=True)
        if len(buckets) <= _MAX_BALANCED_GROUPS:
            # The largest group goes first, each to the smallest fold. The hashes shuffle groups of one size.
            fold_sizes = [0] * fold_count
            for group in np.argsort(-sizes, kind="stable").tolist():
                labels[buckets[group]] = fold = fold_sizes.index(min(fold_sizes))
                fold_sizes[fold] += int(sizes[group])
        return labels[self._compute_hash_bucket_per_row(rows)].astype(np.intp)

    def _omit_displaced_rows(self, rows: Index) -> Index:
        return rows[~np.isin(rows, self.displaced_rows)] if self.displaced_rows else rows

    def _get_key_column_values(self, rows: Index) -> list[Vector]:
        """Return each column at `rows`. All missing cells have one value, which sorts last."""
        values = [np.fmin(column.values[rows], np.inf) for column in self.columns]
        return values or [rows.astype(float)]

    def _compute_hash_bucket_per_row(self, rows: Index) -> Index:
        """Return the hash bucket of the key of each of `rows`. Two keys that collide count as one."""
        return (hash_rows(self._get_key_column_values(rows)) & np.uint64(_BUCKET_COUNT - 1)).astype(np.intp)

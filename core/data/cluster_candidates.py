"""Ranks a table's columns by how likely each is to identify clusters."""

import re
from collections.abc import Container

import numpy as np

from core.data.table import Column, ColumnKind, Table

_SAMPLE_SIZE = 1_000
# Later columns keep the table's order, so that ranking takes less than a frame.
_MAX_RANKED_COLUMNS = 100
_IDENTIFIER_PATTERN = re.compile(r"(?i:(^|[\W_])id$|cluster|group|subject)|[a-z]I[Dd]$")


def rank_cluster_candidates(table: Table, response_name: str, predictor_names: Container[str]) -> list[str]:
    """Return the names of the usable columns of `table`, the likeliest cluster column first."""
    columns = [column for column in table.columns if not column.parse_error]

    def compute_cluster_candidate_sort_key(column: Column) -> tuple[int, ...]:
        # The first rows reveal small sorted groups, and evenly spaced rows reveal large ones.
        step = max(table.row_count // _SAMPLE_SIZE, 1)
        sample = np.append(column.values[:_SAMPLE_SIZE], column.values[_SAMPLE_SIZE::step])
        values = sample[~np.isnan(sample)]
        group_count = len(np.unique(values))
        is_named = bool(_IDENTIFIER_PATTERN.search(column.name))
        first_values = values[:_SAMPLE_SIZE]
        # A count or a rounded measurement has some ties too.
        max_distinct_fraction = 0.999 if is_named or not column.is_numeric else 0.5
        is_mostly_distinct = len(np.unique(first_values)) > max_distinct_fraction * len(first_values)
        is_unusable = group_count < 2 or 2 * len(values) < len(sample)
        if column.name == response_name or is_unusable or is_mostly_distinct:
            return 1, column.name == response_name, is_unusable, group_count
        is_sorted_by_group = np.count_nonzero(np.diff(values)) + 1 == group_count
        is_identifier = is_named or is_sorted_by_group or not column.is_numeric
        is_measurement = column.kind is ColumnKind.NUMBER and (
            column.name in predictor_names or bool((values % 1).any())
        )
        return 0, not is_identifier, is_measurement, -group_count

    ranked = sorted(columns[:_MAX_RANKED_COLUMNS], key=compute_cluster_candidate_sort_key)
    return [column.name for column in (*ranked, *columns[_MAX_RANKED_COLUMNS:])]

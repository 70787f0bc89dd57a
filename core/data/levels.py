"""Vectorised operations on a column's levels. Imported lazily, because it needs polars."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from core.data.overlay import ExtendedLevels
from core.data.readers.categories import LazyStrings
from core.data.table import Column
from core.util.arrays import Mask, Vector


def convert_levels_to_series(levels: Sequence[str]) -> pl.Series:
    if isinstance(levels, ExtendedLevels):
        return pl.concat([convert_levels_to_series(levels.original), convert_levels_to_series(levels.added)])
    return levels.cells if isinstance(levels, LazyStrings) else pl.Series(list(levels), dtype=pl.String)


def compute_alphabetical_rank_per_row(column: Column) -> Vector:
    """Return each row's alphabetical rank. Numeric codes sort by value, so that 10 follows 9."""
    levels = convert_levels_to_series(column.levels)
    keys = pl.DataFrame({"size": levels.cast(pl.Float64, strict=False), "text": levels.str.to_lowercase()})
    order = keys.select(pl.arg_sort_by("size", "text", nulls_last=True, maintain_order=True)).to_series()
    level_ranks = np.empty(len(levels))
    level_ranks[order.to_numpy()] = np.arange(len(levels))
    return _map_level_values_to_rows(column, level_ranks)


def build_row_mask_for_level(column: Column, text: str) -> Mask:
    """Return a mask of the rows of `column` whose level equals `text`."""
    return (
        _map_level_values_to_rows(column, (convert_levels_to_series(column.levels) == text).to_numpy()) == 1
    )


def build_row_mask_for_substring(column: Column, text: str) -> Mask:
    """Return a mask of the rows of `column` whose level contains `text`, ignoring case."""
    is_match = (
        convert_levels_to_series(column.levels).str.to_lowercase().str.contains(text.lower(), literal=True)
    )
    return _map_level_values_to_rows(column, is_match.to_numpy()) == 1


def _map_level_values_to_rows(column: Column, level_values: Vector | Mask) -> Vector:
    codes = np.nan_to_num(column.values, nan=len(level_values)).astype(np.intp)
    return np.append(level_values, np.nan)[codes]

"""Input size limits, which are enforced before parsing."""

from core.util.errors import InputError

MAX_BYTES = 8_000_000_000
MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
# For a compressed file, and for one sheet of a workbook.
MAX_UNPACKED_BYTES = 2_000_000_000
# A sheet is loaded into memory entirely.
MAX_SHEET_CELLS = 100_000_000


def raise_if_over_limit(name: str, count: int, limit: int, unit: str) -> None:
    """Raise InputError if `count`, the number of `unit` in the input `name`, exceeds `limit`."""
    if count > limit:
        raise InputError(f"{name} has {count:,} {unit}; the limit is {limit:,}.")


def raise_if_table_too_large(name: str, row_count: int, column_count: int) -> None:
    raise_if_over_limit(name, row_count, MAX_ROWS, "rows")
    raise_if_over_limit(name, column_count, MAX_COLUMNS, "columns")
    raise_if_over_limit(name, row_count * column_count, MAX_CELLS, "cells")


def is_too_sparse_for_dense_grid(area: int, filled_count: int) -> bool:
    """Return whether `filled_count` cells are too few to justify allocating a rectangle of `area` cells."""
    return area > 100_000 + 4 * filled_count

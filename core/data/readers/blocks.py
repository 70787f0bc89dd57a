"""Decides whether the blocks of data rows that blank rows separate belong to one table."""

from dataclasses import dataclass

import numpy as np

from core.data.readers.cells import EMPTY, NUMBER, build_type_flag_mask
from core.data.readers.grid import CellGrid
from core.data.readers.options import OptionHint
from core.data.readers.table_bounds import MAX_TABLES, has_first_column_text_length_change
from core.util.arrays import Index, Mask
from core.util.text import join_with_conjunction

# Magnitudes differ in scale if the smallest of one block is this multiple of the largest of the other.
_MIN_SCALE_RATIO = 3
_MIN_REFERENCE_ROWS = 3


@dataclass(frozen=True)
class BlockSelection:
    # The index in the grid of the first row that does not belong to the table.
    stop: int
    notes: list[str]


def find_end_of_first_table_blocks(
    grid: CellGrid, rows: Index, is_blank: Mask, is_repeat: Mask, header_line: int, joins_all: bool
) -> BlockSelection:
    """Join the blocks of `rows` up to the first that differs in kind or scale, or all if `joins_all`."""
    starts = np.unique(np.searchsorted(rows, np.flatnonzero(is_blank)))
    starts = starts[(starts > 0) & (starts < len(rows))]
    if not len(starts) or 2 * len(starts) >= len(rows):  # One block, or a double-spaced file.
        return BlockSelection(grid.row_count, [])
    blocks, stop, notes = np.split(rows, starts), grid.row_count, list[str]()
    for index, start in enumerate([] if joins_all else starts[:MAX_TABLES], 1):
        above, block = rows[:start], blocks[index]
        if len(above) >= _MIN_REFERENCE_ROWS and _is_block_a_separate_table(grid, above, block):
            blocks, stop = blocks[:index], int(above[-1]) + 1
            notes.append(
                OptionHint(
                    f"Skipped rows {grid.lines[block[0]]} to {grid.lines[rows[-1]]} as another table, "
                    "because their values differ in kind or scale. To join them, ",
                    f"use --header-row {header_line}.",
                    f"set Header row to {header_line}.",
                )
            )
            break
    if len(blocks) > 1:
        notes.insert(0, _format_joined_blocks_note(grid, blocks, is_repeat))
    return BlockSelection(stop, notes)


def _is_block_a_separate_table(grid: CellGrid, above: Index, block: Index) -> bool:
    if has_first_column_text_length_change(grid, int(above[-1]), int(block[0])):
        return True
    # Aggregates have fewer rows than their data. A block of similar length is more likely another group.
    if 2 * len(block) > len(above):
        return False
    keys_above, keys = grid.cell_types[0, above], grid.cell_types[0, block]
    if (
        (keys_above != EMPTY).all()
        and not build_type_flag_mask(keys_above, NUMBER).any()
        and build_type_flag_mask(keys, NUMBER).all()
    ):
        return True
    differences: list[bool] = []
    for values in grid.values:
        upper, lower = (np.abs(side[np.isfinite(side)]) for side in (values[above], values[block]))
        if upper.any() and lower.any():
            is_larger = lower.min() / _MIN_SCALE_RATIO > upper.max()
            is_smaller = upper.min() / _MIN_SCALE_RATIO > lower.max()
            differences.append(bool(is_larger or is_smaller))
    return any(differences) and 2 * sum(differences) >= len(differences)


def _format_joined_blocks_note(grid: CellGrid, blocks: list[Index], is_repeat: Mask) -> str:
    bounds = ((grid.lines[block[0]], grid.lines[block[-1]]) for block in blocks)
    ranges = [f"{first} to {last}" if first < last else str(first) for first, last in bounds]
    finding = f"Joined {len(blocks):,} blocks into one table (rows {join_with_conjunction(ranges)})."
    last_gap = np.arange(blocks[-2][-1], blocks[-1][0])
    if not len(headers := grid.lines[last_gap[is_repeat[last_gap]]]):
        return f"{finding} To separate them, put a title and a header above each in the file."
    return OptionHint(
        f"{finding} To separate them, put a title above each header in the file. To read only the last, ",
        f"use --header-row {headers[0]}.",
        f"set Header row to {headers[0]}.",
    )

"""Classifies the first rows of a file, to locate the start of its table."""

import re
from statistics import mode

import numpy as np
import polars as pl

from core.data.readers import limits
from core.data.readers.cells import EMPTY, TEXT, VALUE, build_type_flag_mask, parse_cell_values_and_types
from core.data.readers.prose import is_sentence
from core.data.readers.source import Row, pad_or_truncate_cells
from core.util.arrays import Mask
from core.util.errors import InputError

_HORIZONTAL_RULE = re.compile(r"[-=:+_ ]*[-=_]{2}[-=:+_ ]*")


class FileHead:
    """The non-blank rows at the start of a file, with the types of their cells."""

    def __init__(self, rows: list[Row], name: str) -> None:
        self.rows = [row for row in rows if not is_blank_or_horizontal_rule(row)]
        if not self.rows:
            raise InputError(f"{name} is empty.")
        self._after_blank = {row.line + 1 for row in rows if is_blank_or_horizontal_rule(row)}
        width = max(len(row.cells) for row in self.rows)
        limits.raise_if_over_limit(name, width, limits.MAX_COLUMNS, "columns")
        self.text = [[cell.strip() for cell in pad_or_truncate_cells(row.cells, width)] for row in self.rows]
        values, cell_types = parse_cell_values_and_types(
            pl.Series([cell for cells in self.text for cell in cells], dtype=pl.String)
        )
        self.values, self.cell_types = values.reshape(-1, width), cell_types.reshape(-1, width)
        self.is_filled = self.cell_types != EMPTY
        self.is_value, self.is_text = (
            build_type_flag_mask(self.cell_types, VALUE),
            build_type_flag_mask(self.cell_types, TEXT),
        )
        self.is_comment = np.array([cells[0].startswith("#") for cells in self.text]) & self.is_text[:, 0]

        # Rows with values show which columns the table uses, and which of them hold values.
        is_body = self.is_value.any(axis=1) & ~self.is_comment
        is_body = is_body if is_body.any() else np.ones_like(is_body)
        self.field_count = mode(len(self.rows[index].cells) for index in np.flatnonzero(is_body)[::-1])
        self.is_used = self.is_filled[is_body].mean(axis=0) >= min(
            0.25, self.is_filled[is_body].mean(axis=0).max()
        )
        covered_counts = (self.is_filled & self.is_used).sum(axis=1)
        # A column of row names has no header, so the header of a two-column table is half empty.
        lacks_first_only = (covered_counts == self.is_used.sum() - 1) & ~self.is_filled[
            :, self.is_used.argmax()
        ]
        self.is_wide: Mask = (2 * covered_counts > self.is_used.sum()) | (
            lacks_first_only & (covered_counts > 0)
        )
        # Include full rows of text, or one number among categories would make the column numeric.
        is_table = is_body | (self.is_wide & ~self.is_comment & (np.arange(len(is_body)) > is_body.argmax()))
        value_counts, text_counts = self.is_value[is_table].sum(axis=0), self.is_text[is_table].sum(axis=0)
        self.is_numeric = self.is_used & (value_counts >= np.maximum(1, text_counts))
        row_texts, row_values = (
            (mask & self.is_numeric).sum(axis=1) for mask in (self.is_text, self.is_value)
        )
        self.is_mostly_text: Mask = row_texts > row_values
        self.is_data: Mask = ~self.is_mostly_text & (row_values > 0) & ~self.is_comment

    def is_after_blank_row(self, index: int) -> bool:
        return self.rows[index].line in self._after_blank

    def row_has_space_after_separator(self, index: int) -> bool:
        """Return whether row `index` has a space after a separator, as a title that was split at commas
        does.
        """
        return any(cell.startswith(" ") for cell in self.rows[index].cells[1:])

    def is_sentence_row(self, index: int) -> bool:
        """Return whether the cells of row `index` are the words of a sentence."""
        words = (cell.lstrip("# ") for cell in self.text[index])
        return is_sentence(list(filter(None, words)))

    def is_metadata_row_above_header(self, index: int) -> bool:
        """Return whether row `index` has values, such as a logger's serial number, above a row of names."""
        has_names_below = (
            self.has_unique_name_for_each_column(index + 1) and self.is_text[index + 1, self.is_used].all()
        )
        return bool(self.is_value[index].any() and has_names_below and self.is_used.sum() > 2)

    def list_row_text_cells_in_numeric_columns(self, index: int) -> list[str]:
        return [self.text[index][column] for column in np.flatnonzero(self.is_text[index] & self.is_numeric)]

    def has_unique_name_for_each_column(self, index: int) -> bool:
        """Return whether row `index` has distinct names for all columns. The first may be blank."""
        names = [self.text[index][column] for column in np.flatnonzero(self.is_used)]
        return all(names[1:]) and len(set(names)) == len(names)


def is_blank_or_horizontal_rule(row: Row) -> bool:
    """Return whether `row` is empty or a horizontal rule."""
    cells = (cell.strip() for cell in row.cells)
    return all(not cell or (cell[0] in "-=:+_" and _HORIZONTAL_RULE.fullmatch(cell)) for cell in cells)

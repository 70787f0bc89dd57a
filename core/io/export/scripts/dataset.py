"""The file that a script reads: the rows in use, after edits, and the columns that the model needs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from core.data.table import Column, ColumnKind
from core.io.delimited_text import escape_spreadsheet_formulas, iter_csv_chunks
from core.io.export.markup import add_suffixes_to_duplicate_names
from core.model.design import Design
from core.util.arrays import Index, Progress, ignore_progress

_R_RESERVED_PATTERN = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_\w+_)?"
)


@dataclass(frozen=True, eq=False)
class ScriptDataset:
    """A script's data file. Names and levels are unique, and escaped against spreadsheet formulas."""

    design: Design
    # Whether names are ASCII identifiers, which an R formula accepts in any locale.
    has_identifier_names: bool
    # The order in which the design's rows are written; None for their own.
    row_permutation: Index | None = None

    @cached_property
    def exported_names_by_table_column(self) -> dict[str, str]:
        """A mapping from each table column's name to its name in the file."""
        model = self.design.model
        source_names = [
            name
            for name in model.required_column_names
            if name in replace(model, removed=()).required_column_names
        ]
        escaped_names = (
            [_to_r_identifier(name) for name in source_names]
            if self.has_identifier_names
            else _escape_names_for_spreadsheet(source_names)
        )
        return dict(zip(source_names, add_suffixes_to_duplicate_names(escaped_names, "_"), strict=True))

    @cached_property
    def cluster_column_name(self) -> str | None:
        """The name in the file of the column that numbers the clusters, if the errors are clustered."""
        if self.design.cluster_column is None:
            return None
        return add_suffixes_to_duplicate_names(
            [*self.exported_names_by_table_column.values(), "cluster"], "_"
        )[-1]

    @property
    def file_column_names(self) -> list[str]:
        """The names of the file's columns after the row number."""
        return [*self.exported_names_by_table_column.values(), *filter(None, [self.cluster_column_name])]

    @property
    def exported_text_column_names(self) -> list[str]:
        """The exported names of the non-numeric columns."""
        return [
            self.exported_names_by_table_column[name]
            for name in self.exported_names_by_table_column
            if not self.design.columns[name].is_numeric
        ]

    def get_exported_level_name_or_number(self, name: str, value: float) -> str | float:
        """Return `value` of the table column `name` as it is written to the file."""
        return (
            self._exported_level_names_by_column[name][value]
            if name in self._exported_level_names_by_column
            else value
        )

    def iter_csv(self, progress: Progress = ignore_progress) -> Iterator[str]:
        """Return CSV chunks whose first column is the table row number.

        Dates are day counts, for precision.
        """

        def build_csv_columns_for_rows(block: slice) -> list[Column]:
            rows = (
                np.arange(block.start, block.stop)
                if self.row_permutation is None
                else self.row_permutation[block]
            )
            columns = [Column("", self.design.to_table_row_indices(rows) + 1.0)]
            for name in self.exported_names_by_table_column:
                values, levels = (
                    self.design.columns[name].values[rows],
                    self._exported_level_names_by_column.get(name),
                )
                if levels:
                    codes = np.searchsorted(list(levels), values).astype(float)
                    columns.append(Column("", codes, ColumnKind.CATEGORY, tuple(levels.values())))
                else:
                    columns.append(Column("", values))
            if self.cluster_column_name:
                columns.append(Column("", self.design.cluster_index_per_row[rows] + 1.0))
            return columns

        *names, row_name = add_suffixes_to_duplicate_names([*self.file_column_names, "row"], "_")
        return iter_csv_chunks(
            [row_name, *names], self.design.row_count, build_csv_columns_for_rows, progress
        )

    @cached_property
    def _exported_level_names_by_column(self) -> dict[str, dict[float, str]]:
        return {
            name: dict(
                zip(
                    levels.values.tolist(),
                    add_suffixes_to_duplicate_names(_escape_names_for_spreadsheet(levels.names)),
                    strict=True,
                )
            )
            for name, levels in self.design.indicator_bases_by_column.items()
            if not self.design.columns[name].is_numeric
        }


def _escape_names_for_spreadsheet(texts: Sequence[str]) -> list[str]:
    return [text or "blank" for text in escape_spreadsheet_formulas(pl.Series(texts, dtype=pl.String))]


def _to_r_identifier(name: str) -> str:
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    identifier = "_".join(re.findall(r"[A-Za-z0-9_.]+", ascii_name))[:100]
    return (
        identifier
        if identifier[:1].isalpha() and not _R_RESERVED_PATTERN.fullmatch(identifier)
        else f"x_{identifier}".rstrip("_")
    )

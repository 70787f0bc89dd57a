"""Builds date columns, and infers whether the day or the month comes first."""

from dataclasses import replace

import numpy as np
import polars as pl

from core.data.readers import dates
from core.data.readers.cells import (
    DATE,
    MISSING,
    PLAIN,
    build_regex_match_mask,
    build_type_flag_mask,
)
from core.data.readers.findings import ColumnCells, ImportFindings
from core.data.readers.options import Answer, Notation
from core.data.table import Column, ColumnKind
from core.util.arrays import Vector


class DateColumnParser:
    def __init__(
        self, forced_order: str | None, findings: ImportFindings, notations: dict[str, Notation]
    ) -> None:
        """`notations` receives the notation of each column that is not written as full dates."""
        self._forced_order = self.date_order = forced_order
        self._findings, self._notations = findings, notations

    def parse_column(self, cells: ColumnCells) -> Column | None:
        """Return the date column for `cells`, or None if at most half of them are valid dates."""
        text = cells.text
        day_first, month_first = _parse_repeated_dates_as_dmy_and_mdy(
            text, dates.get_latest_year_for_two_digits(cells.name)
        )
        if cells.forced_kind and cells.type_flags & PLAIN:
            is_compact = build_type_flag_mask(cells.cell_types, PLAIN)
            day_first[is_compact] = month_first[is_compact] = dates.parse_yyyymmdd_numbers(
                cells.values[is_compact]
            )
        dmy_count, mdy_count = (np.count_nonzero(~np.isnan(days)) for days in (day_first, month_first))
        if not cells.forced_kind and 2 * max(dmy_count, mdy_count) <= cells.count_cells_of_type(DATE):
            return None
        inferred_order = None if dmy_count == mdy_count else "dmy" if dmy_count > mdy_count else "mdy"
        order = self._forced_order or inferred_order
        self.date_order = self.date_order or inferred_order
        column = Column(cells.name, month_first if order == "mdy" else day_first, ColumnKind.DATE)
        if (is_short_year := build_regex_match_mask(text, dates.SHORT_YEAR) & ~np.isnan(column.values)).any():
            first, last = (
                column.format_value(bound(column.values[is_short_year]))[:4] for bound in (np.min, np.max)
            )
            span = first if first == last else f"{first} to {last}"
            self._findings.notes.append(
                f"{self._findings.describe_first_cell_in_mask(cells, is_short_year)}; "
                f"years of two digits were read as {span}."
            )
            self._notations[cells.name] = Notation.TWO_DIGIT_YEAR
        if order is None and (is_ambiguous := np.abs(day_first - month_first) > 0).any():
            return self._findings.add_question_and_set_parse_error(
                column,
                f"{self._findings.describe_first_cell_in_mask(cells, is_ambiguous)}, "
                "and nothing shows whether day or month comes first.",
                "Use --date-order dmy or --date-order mdy.",
                Answer("Day first", replace(self._findings.requested, date_order="dmy")),
                Answer("Month first", replace(self._findings.requested, date_order="mdy")),
            )
        return self._findings.clear_and_report_invalid_cells(
            cells, column, np.isnan(column.values) & (cells.cell_types > MISSING), "date"
        )

    def parse_yyyymmdd_column(self, cells: ColumnCells) -> Column:
        column = Column(cells.name, dates.parse_yyyymmdd_numbers(cells.values), ColumnKind.DATE)
        is_date = ~np.isnan(column.values)
        date = column.format_value(column.values[is_date.argmax()])
        self._findings.add_note_suggesting_column_type(
            f"{self._findings.describe_first_cell_in_mask(cells, is_date)}, read as the date {date}",
            cells,
            ColumnKind.NUMBER,
        )
        self._notations[cells.name] = Notation.COMPACT_DATE
        return self._findings.clear_and_report_invalid_cells(
            cells, column, ~is_date & (cells.cell_types > MISSING), "date"
        )


def _parse_repeated_dates_as_dmy_and_mdy(text: pl.Series, max_short_year: int) -> tuple[Vector, Vector]:
    """Return the day-first and month-first values of `text`, parsing each repeated date only once."""
    sample = text.head(10_000)
    if len(sample) == len(text) or sample.n_unique() > 0.9 * len(sample):
        return dates.parse_dates_as_both_dmy_and_mdy(text, max_short_year)
    distinct = text.unique()
    indices = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
    day_first, month_first = dates.parse_dates_as_both_dmy_and_mdy(distinct, max_short_year)
    return day_first[indices], month_first[indices]

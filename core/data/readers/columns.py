"""Infers each column's kind, and detects its invalid cells."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from core.data.readers import notations
from core.data.readers.categories import build_category_or_label_column, find_missing_marker_used_as_level
from core.data.readers.cells import (
    AFFIXED,
    ALWAYS_MISSING,
    DATE,
    MISSING,
    NUMBER,
    PLAIN,
    PUNCTUATION,
    TEXT,
    VALUE,
    ZERO_PADDED,
    build_regex_match_mask,
    build_type_flag_mask,
    parse_cell_values_and_types,
)
from core.data.readers.date_columns import DateColumnParser
from core.data.readers.findings import ColumnCells, ImportFindings
from core.data.readers.grid import CellGrid
from core.data.readers.missing import MissingCodes, format_cli_option_with_codes
from core.data.readers.missing_code_filter import MissingCodeFilter
from core.data.readers.naming import is_id_column_name
from core.data.readers.number_columns import NumberColumnParser
from core.data.readers.options import Answer, Notation, OptionHint, ReadOptions
from core.data.readers.phrases import format_cli_type_option, quote_and_truncate
from core.data.readers.table_body import TOTAL_PATTERN
from core.data.table import Column, ColumnKind
from core.util.arrays import Index, Progress, ignore_progress
from core.util.text import format_count_with_noun

_NOTATION_SAMPLE_SIZE = 50
# Fewer levels that look like numbers get a note instead of a question.
_MIN_UNPARSED_LEVELS = 4


class ColumnReader:
    def __init__(
        self,
        grid: CellGrid,
        rows: Index,
        requested: ReadOptions,
        resolved: ReadOptions,
        remarks: Sequence[str],
    ) -> None:
        """Prepare to read `rows` of `grid`.

        `remarks` is the surrounding text, which may define status flags.
        """
        self._remarks = remarks
        self._grid, self._rows = grid, rows
        self._resolved = resolved
        self._separator = resolved.separator
        # Without gaps the columns are views of the grid.
        self._row_selector = slice(len(rows)) if rows[-1] == len(rows) - 1 else rows
        self.column_flags: list[int] = [
            int(np.bitwise_or.reduce(cell_types[self._row_selector])) for cell_types in grid.cell_types
        ]
        self.notations: dict[str, Notation] = {}
        self.findings = ImportFindings(grid, rows, requested)
        self.date_parser = DateColumnParser(resolved.date_order, self.findings, self.notations)

    def read_columns(
        self,
        names: dict[int, str],
        forced_kinds: dict[str, ColumnKind],
        codes: MissingCodes,
        progress: Progress,
    ) -> list[Column]:
        """Return a typed column for each of `names`, adding notes and questions to `findings`."""
        self._code_filter = MissingCodeFilter(codes, self.findings)
        self.number_parser = NumberColumnParser(
            self._grid,
            self._row_selector,
            self.column_flags,
            self._resolved,
            self.findings,
            self._code_filter,
        )
        needs_text = TEXT | DATE | AFFIXED | ZERO_PADDED
        text_indices = [
            index
            for index, name in names.items()
            if name in forced_kinds
            or self.column_flags[index] & needs_text
            or self.column_flags[index] == MISSING
        ]
        texts = self._grid.read_columns_as_text(text_indices, lambda fraction: progress(fraction / 2))
        no_text = pl.Series(dtype=pl.String)
        columns = []
        for done_count, (index, name) in enumerate(names.items()):
            progress(0.5 + done_count / len(names) / 2)
            text = no_text
            if index in texts:
                raw_text = texts.pop(index)[self._row_selector].fill_null("")
                self._add_notes_on_totals_and_bad_quotes(name, raw_text)
                text = raw_text.str.strip_chars()
            values = self._grid.values[index, : len(self._rows)]
            if not isinstance(self._row_selector, slice):
                values[:] = self._grid.values[index, self._row_selector]
            cell_types = self._grid.cell_types[index, self._row_selector]
            cells = ColumnCells(
                name,
                index,
                values,
                cell_types,
                self.column_flags[index],
                forced_kinds.get(name),
                text,
                codes.resolve_codes_for_column(name),
            )
            column = self._infer_kind_and_build_column(self._code_filter.mark_code_cells_missing(cells))
            columns.append(replace(column, missing_codes=codes.list_numeric_codes_of_column(cells.name)))
        self.findings.notes += codes.build_import_notes()
        self._code_filter.add_missing_in_all_columns_answer()
        return columns

    def _infer_kind_and_build_column(self, cells: ColumnCells) -> Column:
        if cells.forced_kind in (ColumnKind.CATEGORY, ColumnKind.LABEL):
            return self._build_text_column(cells)
        # Distinct punctuation marks in a column without numbers are levels, such as * and **.
        if cells.type_flags == MISSING and not cells.forced_kind and _has_punctuation_levels(cells.text):
            return self._build_text_column(cells)
        if cells.forced_kind is not ColumnKind.DATE and _may_have_numbers_in_text_cells(cells):
            cells = self._strip_status_flag_suffixes(cells)
            if column := self._parse_magnitude_suffix_column(cells) or self._parse_duration_column(cells):
                return column
        # The text is kept, in case the column turns out to be a category.
        if cells.type_flags & TEXT and cells.type_flags & VALUE:
            is_mark = build_regex_match_mask(cells.text, PUNCTUATION)
            cells = cells.with_values_and_types(
                cells.values, np.where(is_mark, np.uint16(MISSING), cells.cell_types)
            )
        number_count, date_count, text_count = (
            cells.count_cells_of_type(NUMBER),
            cells.count_cells_of_type(DATE),
            cells.count_cells_of_type(TEXT),
        )
        if cells.forced_kind is ColumnKind.DATE or (
            not cells.forced_kind and date_count > number_count and date_count >= text_count
        ):
            date_column = self.date_parser.parse_column(cells)
            return date_column or self._add_note_or_question_if_number_like(
                cells, self._build_text_column(cells)
            )
        if text_count > number_count and (
            unit_column := self.number_parser.parse_column_with_unit_suffix(cells)
        ):
            return unit_column
        if cells.forced_kind or number_count >= text_count + date_count:
            if not cells.forced_kind and cells.has_yyyymmdd_dates:
                return self.date_parser.parse_yyyymmdd_column(cells)
            if cells.forced_kind or not _has_zero_padded_codes(cells):
                return self.number_parser.build_numeric_column(cells)
            self._add_note_suggesting_number_type(cells, "has zeros in front, so it was read as codes")
            return self._build_text_column(cells)
        return self._add_note_or_question_if_number_like(cells, self._build_text_column(cells))

    def _add_note_or_question_if_number_like(self, cells: ColumnCells, column: Column) -> Column:
        """Return `column`, with a note or question if its levels resemble unparsed numbers.

        Such numbers would enter a model as one level per value.
        """
        unparsed = notations.find_levels_resembling_numbers(column.levels)
        number_count = cells.count_cells_of_type(NUMBER)
        has_many_numbers = 4 * number_count >= cells.count_cells_of_type(TEXT | DATE)
        if column.parse_error or is_id_column_name(cells.name):
            return column
        if len(unparsed) < _MIN_UNPARSED_LEVELS:
            if has_many_numbers:
                self._add_note_suggesting_number_type(
                    cells,
                    f"has {format_count_with_noun(number_count, 'number')} but more text, "
                    f"so it was read as text",
                )
            elif unparsed:
                self.findings.notes.append(
                    f"Column {quote_and_truncate(cells.name)} was read as text, "
                    f"such as {quote_and_truncate(unparsed[0])}."
                )
            return column
        is_unparsed = (
            build_type_flag_mask(cells.cell_types, TEXT | DATE) & cells.text.is_in(unparsed).to_numpy()
        )
        location = self.findings.describe_first_cell_in_mask(
            cells, is_unparsed if is_unparsed.any() else cells.cell_types > MISSING
        )
        finding = f"{location}, which was not understood as a number. As text, each value is a level."
        as_text = Answer(
            "Keep it as text", self.findings.build_options_with_column_type(cells.name, column.kind)
        )
        remedy = f"use {format_cli_type_option(cells.name, column.kind)} to keep it as text."
        if notations.parse_durations(pl.Series(unparsed), cells.name, is_forced=True):
            label = "Read 1:30 as 1.5"
        elif number_count:
            label = "Treat the text as missing"
        else:
            return self.findings.add_question_and_set_parse_error(
                column, finding, f"Write plain numbers, or {remedy}", as_text
            )
        remedy = (
            f"Use {format_cli_type_option(cells.name, ColumnKind.NUMBER)} to {label.lower()}, or {remedy}"
        )
        return self.findings.add_question_and_set_parse_error(
            column,
            finding,
            remedy,
            Answer(label, self.findings.build_options_with_column_type(cells.name, ColumnKind.NUMBER)),
            as_text,
        )

    def _strip_status_flag_suffixes(self, cells: ColumnCells) -> ColumnCells:
        is_text = build_type_flag_mask(cells.cell_types, TEXT)
        if not (flags := notations.find_status_flag_suffixes(cells.text.filter(is_text), self._remarks)):
            return cells
        text = notations.strip_status_flag_suffixes(cells.text, flags)
        # Only the flagged cells are parsed again: the others may be a workbook's stored numbers.
        is_flagged = (text != cells.text).to_numpy()
        values, cell_types = cells.values.copy(), cells.cell_types.copy()
        values[is_flagged], cell_types[is_flagged] = parse_cell_values_and_types(text.filter(is_flagged))
        stripped = replace(cells.with_values_and_types(values, cell_types), text=text)
        # Among amounts of money, p is pence.
        is_money = " p" in flags and build_regex_match_mask(text, "£").any()
        if is_money or stripped.count_cells_of_type(NUMBER) < max(1, stripped.count_cells_of_type(TEXT)):
            return cells
        self.findings.notes.append(
            f"In {quote_and_truncate(cells.name)}, "
            f"{format_count_with_noun(int(is_flagged.sum()), 'cell')} had a status flag "
            f"({', '.join(flag.strip() for flag in flags[:5])}). The numbers were kept without it."
        )
        return stripped

    def _parse_magnitude_suffix_column(self, cells: ColumnCells) -> Column | None:
        if not cells.type_flags & TEXT or not (
            split := notations.split_into_mantissas_and_exponents(cells.text)
        ):
            return None
        text, exponents = split
        mantissas = cells.with_values_and_types(*parse_cell_values_and_types(text))
        if mantissas.count_cells_of_type(TEXT) > np.count_nonzero(exponents) / 4:
            return None
        if not notations.has_consistent_magnitude_suffixes(mantissas.values, exponents):
            return None
        column = self.number_parser.build_numeric_column(mantissas, exponents)
        self.notations[cells.name] = Notation.MIXED_MAGNITUDES
        is_suffixed = exponents > 0
        value = column.values[is_suffixed.argmax()]
        self.findings.add_note_suggesting_column_type(
            f"{self.findings.describe_first_cell_in_mask(cells, is_suffixed)}, read as {value:.15g}",
            cells,
            ColumnKind.CATEGORY,
        )
        return column

    def _parse_duration_column(self, cells: ColumnCells) -> Column | None:
        if cells.count_cells_of_type(TEXT) <= cells.count_cells_of_type(VALUE):
            return None
        if not (durations := notations.parse_durations(cells.text, cells.name, bool(cells.forced_kind))):
            return None
        values, unit = durations
        is_duration = ~np.isnan(values)
        is_invalid = ~is_duration & (cells.cell_types > MISSING)
        if is_invalid.sum() > is_duration.sum():
            return None
        value = f"{values[is_duration.argmax()]:.4g}{' hours' * bool(unit)}"
        self.findings.add_note_suggesting_column_type(
            f"{self.findings.describe_first_cell_in_mask(cells, is_duration)}, read as {value}",
            cells,
            ColumnKind.CATEGORY,
        )
        return self.findings.clear_and_report_invalid_cells(
            cells, Column(cells.name, values, unit=unit), is_invalid, "duration"
        )

    def _add_note_suggesting_number_type(self, cells: ColumnCells, finding: str) -> None:
        option = format_cli_type_option(cells.name, ColumnKind.NUMBER)
        finding = f"Column {quote_and_truncate(cells.name)} {finding}; for numbers, "
        self.findings.notes.append(OptionHint(finding, f"use {option}.", "set its type to Number."))

    def _build_text_column(self, cells: ColumnCells) -> Column:
        level = find_missing_marker_used_as_level(cells.text)
        column = build_category_or_label_column(
            cells.name,
            cells.text,
            cells.forced_kind,
            self.findings.notes,
            [*cells.codes.not_missing, *[level] * bool(level)],
        )
        if not level or level in cells.codes.not_missing:
            return column
        if level == "NA" and column.kind is ColumnKind.CATEGORY and self._has_literal_na_in_numeric_columns:
            location = self.findings.describe_first_cell_in_mask(cells, (cells.text == level).to_numpy())
            finding = f"{location}, among other upper-case codes."
            return self._code_filter.add_missing_code_question(column, finding, (level,))
        finding = (
            f"In {quote_and_truncate(cells.name)}, “{level}” was taken as a category like the others, "
            f"not as missing"
        )
        option = format_cli_option_with_codes("--missing", cells.name, [level])
        self.findings.notes.append(OptionHint(finding, f"; if it is missing, use {option}."))
        return column

    @cached_property
    def _has_literal_na_in_numeric_columns(self) -> bool:
        """Whether the file writes NA for missing values, as R does."""
        indices = [
            index
            for index, type_flags in enumerate(self.column_flags)
            if type_flags & MISSING and not type_flags & TEXT
        ]
        texts = self._grid.read_columns_as_text(indices[:_NOTATION_SAMPLE_SIZE], ignore_progress).values()
        return any((text[self._row_selector].str.strip_chars() == "NA").any() for text in texts)

    def _add_notes_on_totals_and_bad_quotes(self, name: str, text: pl.Series) -> None:
        """Add a note for retained rows whose `text` suggests a total or a quoting error."""
        remarks = {rf"(?i)^\s*(?:{TOTAL_PATTERN})\s*$": "is labelled like a total, but was kept as data"}
        if self._separator and self._grid.width > 1:
            embedded_rows = rf"\n(?:[^\n]*?\x{ord(self._separator):02x}){{{min(self._grid.width - 1, 20)}}}"
            remarks[embedded_rows] = "runs over lines that look like rows; check its quotes"
        for pattern, remark in remarks.items():
            if (is_match := build_regex_match_mask(text, pattern)).any():
                rows = self.findings.format_selected_row_numbers(is_match)
                self.findings.notes.append(
                    f"{quote_and_truncate(text[int(is_match.argmax())])} in {quote_and_truncate(name)} "
                    f"({rows}) {remark}."
                )


def _may_have_numbers_in_text_cells(cells: ColumnCells) -> bool:
    """Return whether the first text cells may be numbers. Other columns skip the notation patterns."""
    if not cells.type_flags & TEXT:
        return False
    rows = np.flatnonzero(build_type_flag_mask(cells.cell_types, TEXT))[:_NOTATION_SAMPLE_SIZE]
    return any(re.match(r"(?:\W*|PT?|[A-Z]{1,3}\W+)\d|: ", cell) for cell in cells.text.gather(rows))


def _has_punctuation_levels(text: pl.Series) -> bool:
    distinct = text.unique()
    return (
        int(
            (
                build_regex_match_mask(distinct, PUNCTUATION)
                & ~build_regex_match_mask(distinct, f"^(?:{ALWAYS_MISSING})$")
            ).sum()
        )
        > 1
    )


def _has_zero_padded_codes(cells: ColumnCells) -> bool:
    """Return whether `cells` hold only digits, some with leading zeros, as postcodes do."""
    if not cells.type_flags & ZERO_PADDED or cells.type_flags & ~(PLAIN | ZERO_PADDED | MISSING):
        return False
    return bool(
        build_regex_match_mask(
            cells.text.filter(build_type_flag_mask(cells.cell_types, PLAIN)), "^[0-9]+$"
        ).all()
    )

"""Removes the known missing-value codes from a column, and asks about the suspected ones."""

from dataclasses import replace

import numpy as np

from core.data.readers.cells import (
    AMBIGUOUS_COMMA,
    AMBIGUOUS_POINT,
    DATE,
    NUMBER,
    TEXT,
    VALUE,
    build_type_flag_mask,
)
from core.data.readers.findings import ColumnCells, ImportFindings
from core.data.readers.missing import (
    MissingCodes,
    exclude_codes,
    format_cli_option_with_codes,
    format_numeric_code,
    parse_code_as_float,
)
from core.data.readers.naming import is_row_identifier_column
from core.data.readers.options import Answer
from core.data.readers.sentinels import find_suspected_missing_codes
from core.data.table import Column, ColumnKind
from core.util.arrays import Vector
from core.util.text import format_count_with_noun, join_with_conjunction

# A declared code nearer to zero than this may also be a real value of some columns.
_MIN_UNAMBIGUOUS_CODE = 100


class MissingCodeFilter:
    def __init__(self, codes: MissingCodes, findings: ImportFindings) -> None:
        self._codes, self.findings = codes, findings

    def mark_code_cells_missing(self, cells: ColumnCells) -> ColumnCells:
        """Return `cells` with the known codes marked missing, before the column's kind is inferred.

        Declared numeric codes in a numeric column are deferred to `set_codes_to_nan_and_ask_if_suspected`.
        """
        if not (cells.codes.missing or cells.codes.declared):
            return cells
        is_numeric = cells.count_cells_of_type(NUMBER) > cells.count_cells_of_type(
            TEXT | DATE
        ) and cells.forced_kind in (
            None,
            ColumnKind.NUMBER,
        )
        is_numeric = is_numeric and not cells.has_yyyymmdd_dates
        for code in (*cells.codes.missing, *cells.codes.declared):
            value, is_declared = parse_code_as_float(code), code in cells.codes.declared
            # “M = missing” applies to numeric columns, and not to a column of M and F.
            if is_declared and (not cells.type_flags & VALUE if np.isnan(value) else is_numeric):
                continue
            is_code = (cells.values == value) & ~build_type_flag_mask(
                cells.cell_types, AMBIGUOUS_POINT | AMBIGUOUS_COMMA
            )
            if len(cells.text):
                is_code |= (cells.text == code).to_numpy()
            self._codes.record_matched_cell_count(cells.name, code, int(is_code.sum()), is_declared)
            cells = cells.with_cells_marked_missing(is_code)
        return cells

    def set_codes_to_nan_and_ask_if_suspected(self, cells: ColumnCells, column: Column) -> Column:
        """Remove the known codes from the values of `column`, and add a question about suspected ones."""
        values, suspected_codes = column.values, []
        if is_row_identifier_column(cells.name, values):
            return column
        for code in (*cells.codes.missing, *cells.codes.declared):
            value, is_declared = parse_code_as_float(code), code in cells.codes.declared
            # The tolerance allows for a code that was stored as a float32.
            is_code = values == value if value.is_integer() else np.isclose(values, value, 1e-7, 0)
            if not is_code.any():
                continue
            if (
                is_declared
                and abs(value) < _MIN_UNAMBIGUOUS_CODE
                and _is_code_within_data_range(values, value, cells)
            ):
                suspected_codes.append(value)
                continue
            self._codes.record_matched_cell_count(cells.name, code, int(is_code.sum()), is_declared)
            values[is_code] = np.nan
        if column.parse_error:
            return column
        codes = exclude_codes(
            map(format_numeric_code, suspected_codes + find_suspected_missing_codes(values)),
            cells.codes.not_missing,
        )
        if not codes:
            return column
        is_code = np.isin(values, [parse_code_as_float(code) for code in codes])
        others = values[~is_code & np.isfinite(values)]
        finding = (
            f"Column “{cells.name}” has {join_with_conjunction(codes)} in "
            f"{format_count_with_noun(int(is_code.sum()), 'row')} "
            f"({self.findings.format_selected_row_numbers(is_code)}), and its other values run from "
            f"{others.min():g} to {others.max():g}."
        )
        return self.add_missing_code_question(column, finding, codes)

    def add_missing_code_question(self, column: Column, finding: str, codes: tuple[str, ...]) -> Column:
        entries = [f"{column.name}={code}" for code in codes]
        is_single = len(codes) == 1
        return self.findings.add_question_and_set_parse_error(
            column,
            f"{finding} {'Is it a missing-value code' if is_single else 'Are they missing-value codes'}?",
            f"If so, use {format_cli_option_with_codes('--missing', column.name, codes)}; "
            f"if not, {format_cli_option_with_codes('--not-missing', column.name, codes)}.",
            Answer(
                "Treat as missing",
                replace(self.findings.requested, missing=(*self.findings.requested.missing, *entries)),
            ),
            Answer(
                "It is a real value" if is_single else "They are real values",
                replace(
                    self.findings.requested, not_missing=(*self.findings.requested.not_missing, *entries)
                ),
            ),
            codes=codes,
        )

    def add_missing_in_all_columns_answer(self) -> None:
        """Add an answer that applies to all columns with the same suspected codes, as surveys have."""
        indices_by_codes: dict[tuple[str, ...], list[int]] = {}
        for index, question in enumerate(self.findings.questions):
            indices_by_codes.setdefault(question.codes, []).append(index)
        for codes, indices in indices_by_codes.items():
            if codes and len(indices) > 1:
                entries = [
                    f"{self.findings.questions[index].column}={code}" for index in indices for code in codes
                ]
                options = replace(
                    self.findings.requested, missing=(*self.findings.requested.missing, *entries)
                )
                answer = Answer(f"Missing in all {len(indices):,} such columns", options)
                for index in indices:
                    question = self.findings.questions[index]
                    self.findings.questions[index] = replace(question, answers=(*question.answers, answer))


def _is_code_within_data_range(values: Vector, code: float, cells: ColumnCells) -> bool:
    """Return whether `code` lies inside the range of the `values` that are not declared codes."""
    others = values[~np.isin(values, [parse_code_as_float(declared) for declared in cells.codes.declared])]
    return bool((others < code).any() and (others > code).any())

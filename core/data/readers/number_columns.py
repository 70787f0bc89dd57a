"""Builds numeric columns: their decimal mark, thousands separators, units and currency signs."""

from dataclasses import replace

import numpy as np

from core.data.readers.cells import (
    AFFIX,
    AFFIXED,
    AMBIGUOUS_COMMA,
    AMBIGUOUS_POINT,
    COMMA,
    DATE,
    MISSING,
    NUMBER,
    PLAIN,
    POINT,
    TEXT,
    CellTypes,
    build_type_flag_mask,
    parse_cell_values_and_types,
)
from core.data.readers.findings import ColumnCells, ImportFindings
from core.data.readers.grid import CellGrid
from core.data.readers.missing_code_filter import MissingCodeFilter
from core.data.readers.options import Answer, ReadOptions
from core.data.readers.phrases import quote_and_truncate
from core.data.readers.units import is_measurement_unit
from core.data.table import Column
from core.util.arrays import Index, Mask, Vector

_NUMBER_WITH_UNIT = r"^(.*[0-9])( ?[^0-9\s.,][^.,]*)$"


class NumberColumnParser:
    def __init__(
        self,
        grid: CellGrid,
        rows: slice | Index,
        column_flags: list[int],
        resolved: ReadOptions,
        findings: ImportFindings,
        code_filter: MissingCodeFilter,
    ) -> None:
        """Infer the file's decimal mark from `rows` of every column of `grid`."""
        self._forced_decimal, self._separator = resolved.decimal, resolved.separator
        self._findings, self._code_filter = findings, code_filter
        # Only purely numeric columns are evidence of the file's decimal mark.
        observed_marks = {
            type_flags & (POINT | COMMA) for type_flags in column_flags if not type_flags & (TEXT | DATE)
        } - {0}
        self._has_commas = bool(observed_marks - {POINT})
        self.decimal = resolved.decimal or (
            "." if observed_marks == {POINT} else "," if observed_marks == {COMMA} else None
        )
        # One column with points as thousands separators makes the points of every other column ambiguous.
        self._has_thousands_points = self.decimal is None and any(
            _may_use_dot_for_thousands(grid.values[index, rows], grid.cell_types[index, rows])
            for index, type_flags in enumerate(column_flags)
            if type_flags & AMBIGUOUS_POINT and type_flags & PLAIN
        )

    def build_numeric_column(self, cells: ColumnCells, exponents: Vector | None = None) -> Column:
        """Return the numeric column for `cells`, each multiplied by 10 to the power in `exponents`."""
        column = Column(cells.name, cells.values)
        mark = self._infer_decimal_mark(cells)
        conflicting, grouped_type = (POINT, AMBIGUOUS_POINT) if mark == "," else (COMMA, AMBIGUOUS_COMMA)
        if mark is None:
            column = self._add_decimal_mark_question(cells, column)
        elif cells.type_flags & grouped_type:
            is_grouped = build_type_flag_mask(cells.cell_types, grouped_type)
            if not self._forced_decimal:
                self._findings.notes.append(
                    f"{self._findings.describe_first_cell_in_mask(cells, is_grouped)}, "
                    f"read as {cells.values[is_grouped.argmax()] * 1000:.0f} "
                    f"since other numbers have a decimal {'comma' if mark == ',' else 'point'}."
                )
            cells.values[is_grouped] = np.round(cells.values[is_grouped] * 1000)
        if exponents is not None:
            cells.values[:] = np.round(cells.values * 10**exponents, 6)
        if not cells.type_flags & (TEXT | DATE | conflicting | AFFIXED):
            return self._code_filter.set_codes_to_nan_and_ask_if_suspected(cells, column)
        is_invalid = build_type_flag_mask(cells.cell_types, TEXT | DATE | conflicting)
        if cells.type_flags & AFFIXED:
            unit, has_other_unit = _find_unit_sign_and_mismatch_mask(cells)
            column, is_invalid = replace(column, unit=unit), is_invalid | has_other_unit
        return self._code_filter.set_codes_to_nan_and_ask_if_suspected(
            cells,
            self._findings.clear_and_report_invalid_cells(
                cells, column, is_invalid, "number like the others"
            ),
        )

    def parse_column_with_unit_suffix(self, cells: ColumnCells) -> Column | None:
        """Return a numeric column if the numbers share one unit suffix, as in 12.5 kg, else None."""
        first = cells.text.slice(int(build_type_flag_mask(cells.cell_types, TEXT).argmax()), 1)
        suffix = first.str.extract(_NUMBER_WITH_UNIT, 2).item()
        if not suffix:
            return None
        unit = suffix.strip()
        is_magnitude = unit in ("k", "K", "M", "B", "bn")
        # An upper-case letter directly after a number indicates a code, such as seat 12A.
        if not is_magnitude and (not is_measurement_unit(unit) or (len(suffix) == 1 and suffix.isupper())):
            return None
        # 950 beside 1.2K is not in the same unit, and 12K beside 14C is a code.
        if is_magnitude and unit == suffix and not _has_suffix_on_all_nonzero_cells(cells, unit):
            return None
        values, cell_types = parse_cell_values_and_types(cells.text.str.strip_suffix(unit))
        if 2 * np.count_nonzero(cell_types & TEXT) > cells.count_cells_of_type(TEXT):
            return None
        self._findings.notes.append(f"Column {quote_and_truncate(cells.name)} was read as numbers in {unit}.")
        column = self.build_numeric_column(cells.with_values_and_types(values, cell_types))
        return replace(column, unit=column.unit + unit if is_magnitude else unit)

    def _infer_decimal_mark(self, cells: ColumnCells) -> str | None:
        """Return the decimal mark of `cells`, or None if it is ambiguous."""
        if self._forced_decimal:
            return self._forced_decimal
        if cells.type_flags & (POINT | COMMA):
            return (
                ","
                if cells.type_flags & COMMA
                and cells.count_cells_of_type(COMMA) > cells.count_cells_of_type(POINT)
                else "."
            )
        is_mixed = self.decimal != "," and cells.type_flags & AMBIGUOUS_POINT and cells.type_flags & PLAIN
        if is_mixed and _may_use_dot_for_thousands(cells.values, cells.cell_types, self.decimal == "."):
            return None
        if self.decimal or not cells.type_flags & (AMBIGUOUS_POINT | AMBIGUOUS_COMMA):
            return self.decimal or "."
        # Three decimals are common, so 1.234 is ambiguous only if the decimal mark may be a comma.
        may_use_commas = self._has_commas or self._has_thousands_points or self._separator == ";"
        return None if cells.type_flags & AMBIGUOUS_COMMA or may_use_commas else "."

    def _add_decimal_mark_question(self, cells: ColumnCells, column: Column) -> Column:
        is_ambiguous = build_type_flag_mask(cells.cell_types, AMBIGUOUS_POINT | AMBIGUOUS_COMMA)
        value = cells.values[is_ambiguous.argmax()]
        candidates = [f"{value * 1000:.0f}", f"{value:.3f}"]
        point, comma = (
            candidates if cells.cell_types[is_ambiguous.argmax()] & AMBIGUOUS_COMMA else candidates[::-1]
        )
        return self._findings.add_question_and_set_parse_error(
            column,
            f"{self._findings.describe_first_cell_in_mask(cells, is_ambiguous)}, "
            f"which may be {point} or {comma}, and nothing shows which.",
            f"Use --decimal point for {point} or --decimal comma for {comma}.",
            Answer(f"{point} (decimal point)", replace(self._findings.requested, decimal=".")),
            Answer(f"{comma} (decimal comma)", replace(self._findings.requested, decimal=",")),
        )


def _may_use_dot_for_thousands(values: Vector, cell_types: CellTypes, is_contradicted: bool = False) -> bool:
    """Return whether points may separate thousands, as in 1.020 beside 620.

    `is_contradicted` means that another column has decimal points.
    """
    integers = np.abs(values[build_type_flag_mask(cell_types, PLAIN)])
    integers = integers[integers > 0]
    if not len(integers) or integers.max() >= 1000 or (integers % 1).any():
        return False
    ambiguous = np.abs(values[build_type_flag_mask(cell_types, AMBIGUOUS_POINT)])
    # A program that writes the trailing zero of the decimal 1.020 would also write 620.000.
    has_trailing_zero = bool((np.round(ambiguous * 1000) % 10 == 0).any())
    is_out_of_scale = bool(integers.max() >= 100 and np.median(integers) > 10 * ambiguous.min())
    return has_trailing_zero and is_out_of_scale if is_contradicted else has_trailing_zero or is_out_of_scale


def _has_suffix_on_all_nonzero_cells(cells: ColumnCells, suffix: str) -> bool:
    return cells.text.filter((cells.cell_types > MISSING) & (cells.values != 0)).str.ends_with(suffix).all()


def _find_unit_sign_and_mismatch_mask(cells: ColumnCells) -> tuple[str, Mask]:
    """Return the column's currency or percent sign, and a mask of the numbers in other units."""
    is_number = build_type_flag_mask(cells.cell_types, NUMBER)
    affixes = cells.text.str.replace("％", "%").str.extract(AFFIX, 0).fill_null("")
    affix = str(affixes.filter(build_type_flag_mask(cells.cell_types, AFFIXED)).mode().min())
    has_affix, has_none = (affixes == affix).to_numpy(), (affixes == "").to_numpy()
    others = is_number & ~has_affix & ~has_none
    if affix not in ("%", "‰"):
        return affix, others
    # 0.12 beside 12% may mean 12% or 0.12%, so the less frequent notation is invalid.
    unsigned, signed = is_number & has_none & (cells.values != 0), is_number & has_affix
    return (affix, others | unsigned) if unsigned.sum() <= signed.sum() else ("", others | signed)

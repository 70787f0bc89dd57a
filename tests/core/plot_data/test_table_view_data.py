import csv
import datetime
import io
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.overlay import Overlay, RowSet
from core.data.readers.categories import LazyStrings
from core.data.table import Column, ColumnKind, Table
from core.io import delimited_text
from core.plot_data.table.cell_parsing import parse_cell
from core.plot_data.table.cell_text import choose_decimal_count, format_cells, format_with_full_precision
from core.plot_data.table.conditions import Operator, RowCondition
from core.plot_data.table.fields import (
    DerivedField,
    compute_fitted_and_residuals,
    list_omission_reason_per_row,
)
from core.plot_data.table.order import RowMapping, SortOrder
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.initial_state import ModelOptions
from core.workspace.snapshot import UnfittedSnapshot, build_snapshot
from core.workspace.state import DataOrigin, DataSource, Parameters, State

X = Column("x", np.array([3, 1, np.nan, 2.5, 1, 1234567.123456789]))
Y = Column("y", np.array([2.0, -1, 4, 0, 5, 7]))
DAY = Column("day", np.array([0, 1.5, 20000, np.nan, -1, 3]), ColumnKind.DATE)
GROUP = Column("group", np.array([0, 1, 2, np.nan, 3, 0]), ColumnKind.CATEGORY, ("b", "10", "9", "Apple"))
NAMES = ["=cmd()", "same", "same", "a\tb\n=c", '"=q', " @x"]
NAME = Column("+name", np.arange(6.0), ColumnKind.LABEL, LazyStrings(pl.Series(NAMES)))
TABLE = Table("small", (X, Y, DAY, GROUP, NAME))
STATE = State(DataSource(TABLE, DataOrigin.PASTED, "small"), ModelOptions("y", ("x",)).build_model(TABLE))
ALL_ROWS = np.arange(6)
finite_floats = st.floats(-1e200, 1e200)
row_sets = st.sets(st.integers(0, 70))


def list_rows(rows):
    return np.flatnonzero(rows.to_mask(100)).tolist()


@given(finite_floats)
def test_the_text_in_the_editor_reads_back_exactly(value):
    assert parse_cell(X, format_with_full_precision(X, value)) == value


@given(st.integers(-(10**7), 10**7), st.text("0123456789", min_size=1, max_size=5))
def test_a_comma_is_decimal_unless_it_could_mark_thousands(integer_part, fraction):
    if 0 < abs(integer_part) < 1000 and len(fraction) == 3:
        with pytest.raises(
            InputError, match=f"could mean {integer_part}{fraction} or {integer_part}.{fraction}"
        ):
            parse_cell(X, f"{integer_part},{fraction}")
    else:
        assert parse_cell(X, f"{integer_part},{fraction}") == float(f"{integer_part}.{fraction}")


@given(st.text() | st.text("0123456789.,-+e/: "), st.sampled_from([X, DAY]))
def test_any_entry_gives_a_finite_value_or_a_message(text, column):
    try:
        value = parse_cell(column, text)
    except InputError as error:
        assert text.strip()[:40] in str(error)
    else:
        assert math.isfinite(value) == bool(text.strip())


@given(st.dates(datetime.date(1000, 1, 1)))
def test_dates_read_back(date):
    assert parse_cell(DAY, date.isoformat()) == (date - datetime.date(1970, 1, 1)).days


@pytest.mark.parametrize("text", ["12kg", "1,234,567", "1.234,5", "inf", "nan", "1e300", "1_0", "2+2"])
def test_invalid_numbers_are_rejected(text):
    with pytest.raises(InputError):
        parse_cell(X, text)


def test_ambiguous_or_invalid_dates_are_rejected():
    assert parse_cell(DAY, "13/01/1970 12:00") == 12.5
    with pytest.raises(InputError, match="day or the month"):
        parse_cell(DAY, "03/04/2026")
    with pytest.raises(InputError, match="not a date"):
        parse_cell(DAY, "2026-02-30")


def test_a_level_is_found_in_any_case_or_else_is_new():
    assert [parse_cell(GROUP, text) for text in (" apple", "Pear")] == ["Apple", "Pear"]


def test_editing_a_label_leaves_the_others_even_where_two_are_alike():
    column = Overlay().with_cell_edits([(0, "+name", "new")]).apply_edits_to_table(TABLE).get_column("+name")
    assert [column.format_value(value) for value in column.values] == ["new", *NAMES[1:]]


@given(row_sets, row_sets)
def test_row_sets_behave_as_sets(first, second):
    a, b = RowSet().with_rows_added_or_removed(list(first)), RowSet().with_rows_added_or_removed(list(second))
    for actual, expected in ((a | b, first | second), (a & b, first & second), (a - b, first - second)):
        assert actual == RowSet().with_rows_added_or_removed(list(expected))
        assert actual.row_count == len(expected)
        assert {row for row in range(90) if row in actual} == expected


def test_predictions_use_current_parameters_and_skip_excluded_rows():
    state = replace(changes.with_rows_excluded(STATE, [5]), guess=Parameters({"x": Fraction(2)}, 1.0))
    snapshot, expected = build_snapshot(state), np.array([6, 2, np.nan, 5, 2, np.nan])
    for rows in (None, np.array([5, 3, 2, 0]), np.array([2]), ALL_ROWS[:0]):
        fitted, residuals = compute_fitted_and_residuals(snapshot, rows)
        selected = ALL_ROWS if rows is None else rows
        np.testing.assert_allclose(fitted, expected[selected])
        np.testing.assert_allclose(residuals, (Y.values - expected)[selected])
    assert list_omission_reason_per_row(snapshot, ALL_ROWS) == ["", "", "missing x", "", "", "excluded"]


def test_reasons_are_given_without_a_fit():
    snapshot = build_snapshot(changes.with_rows_excluded(STATE, [0, 1, 3, 4, 5]))
    assert isinstance(snapshot, UnfittedSnapshot)
    assert list_omission_reason_per_row(snapshot, ALL_ROWS[1:3]) == ["excluded", "missing x"]


@given(finite_floats)
def test_cell_shows_its_value_or_leading_digits_and_an_ellipsis(value):
    table = Table("one", (Column("v", np.array([value])),))
    [text] = format_cells(UnfittedSnapshot(STATE, table, ""), "v", ALL_ROWS[:1], 3)
    parsed = float(text.replace("−", "-").replace("…", ""))
    assert parsed == pytest.approx(value, rel=1e-3 if "…" in text else 1e-14, abs=0)


def test_cell_formatting_of_truncated_numbers_and_dates():
    snapshot = build_snapshot(STATE)
    assert format_cells(snapshot, "x", ALL_ROWS[2:], 1) == ["", "2.5", "1.0", "1234567.123456…"]
    assert format_cells(snapshot, "y", ALL_ROWS[:2], choose_decimal_count(snapshot, "y")) == ["2", "−1"]
    assert format_cells(snapshot, "day", ALL_ROWS[:2]) == ["1970-01-01", "1970-01-02 12:00:00"]


@pytest.mark.parametrize(
    ("field", "descending", "expected"),
    [
        ("x", False, [1, 4, 3, 0, 5, 2]),
        ("x", True, [5, 0, 3, 1, 4, 2]),
        ("group", False, [2, 1, 4, 0, 5, 3]),
        (DerivedField.RESIDUAL, False, [1, 3, 5, 0, 4, 2]),
        (DerivedField.ROW, True, [5, 4, 3, 2, 1, 0]),
    ],
)
def test_sorting_is_stable_with_missing_values_last(field, descending, expected):
    assert SortOrder.from_field(build_snapshot(STATE), field, descending).rows.tolist() == expected


def test_row_mapping_drops_deleted_rows_and_puts_new_ones_last():
    mapping = RowMapping(
        8, RowSet().with_rows_added_or_removed([3]), SortOrder.from_field(build_snapshot(STATE), "x", False)
    )
    assert mapping.get_table_rows_in_view_range(0, 99).tolist() == [1, 4, 0, 5, 2, 6, 7]
    assert list_rows(mapping.get_row_set_between_view_indices(2, 1)) == [0, 4]
    assert mapping.sort_rows_in_view_order(RowSet().with_rows_added_or_removed([0, 1, 3])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("field", "operator", "text", "expected"),
    [
        ("x", Operator.ABOVE, "2,5", [0, 5]),
        ("x", Operator.AT_LEAST, "2.5", [0, 3, 5]),
        ("x", Operator.IS_NOT, "1", [0, 3, 5]),
        ("x", Operator.MISSING, "", [2]),
        ("day", Operator.BELOW, "1970-01-02", [0, 4]),
        ("group", Operator.IS, "B", [0, 5]),
        ("group", Operator.IS_NOT, "b", [1, 2, 4]),
        ("+name", Operator.CONTAINS, "CMD(", [0]),
        (DerivedField.RESIDUAL, Operator.BEYOND, "2", [1, 4]),
        (DerivedField.ROW, Operator.AT_MOST, "2", [0, 1]),
    ],
)
def test_conditions(field, operator, text, expected):
    assert (
        list_rows(RowCondition(field, operator, text).find_matching_rows(build_snapshot(STATE))) == expected
    )


def test_copied_text_escapes_formulas_and_keeps_precision():
    text = delimited_text.format_table_rows_as_tsv(build_snapshot(STATE), ALL_ROWS)
    header, *lines = csv.reader(io.StringIO(text), delimiter="\t")
    assert header == ["Row", "x", "y", "day", "group", "'+name", "Fitted (best fit)", "Residual (best fit)"]
    assert [line[5] for line in lines] == ["'=cmd()", "same", "same", "a b =c", "'\"=q", "' @x"]
    assert lines[1][:5] == ["2", "1", "-1", "1970-01-02 12:00:00", "10"]
    assert (lines[2][1], lines[3][3], float(lines[5][1])) == ("", "", X.values[5])


def test_copying_too_many_rows_is_rejected():
    with pytest.raises(InputError, match="at most 625,000 rows"):
        delimited_text.format_table_rows_as_tsv(build_snapshot(STATE), np.zeros(700_000, np.intp))

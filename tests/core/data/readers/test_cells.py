"""Parsing the cells of one column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text
from core.data.table import ColumnKind
from core.util.errors import InputError
from tests.core.data.readers.support import count_days, read_cells, read_column

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "+2.5", ".5", "3.", "1e3", "-1.5E-2"], [1, 2.5, 0.5, 3, 1000, -0.015]),
        (["1,5", "-0,125", "2,5e3", "1,234"], [1.5, -0.125, 2500, 1.234]),
        (["1,234.5", "1,234", "12,345,678"], [1234.5, 1234, 12345678]),
        (["1.234,5", "1.200", "12.345.678"], [1234.5, 1200, 12345678]),
        (["1.234", "2.500", "3.141"], [1.234, 2.5, 3.141]),
        (["1 234,5", "12\u00a0345", "1\u202f000,125"], [1234.5, 12345, 1000.125]),
        (["1'234", "12’345.5", "7"], [1234, 12345.5, 7]),
        (["12,34,567", "1,00,000.5", "1,234"], [1234567, 100000.5, 1234]),
        (["(123)", "(1,234.5)", "45-", "−6", "– 7"], [-123, -1234.5, -45, -6, -7]),
        (["$1,234", "-$5", "$-6", "($7)", "$ (8)", "9"], [1234, -5, -6, -7, -8, 9]),
        (["1.234,50 €", "-3,2€", "7 €"], [1234.5, -3.2, 7]),
        (["12%", "-0.5 %", "0"], [12, -0.5, 0]),
        (["1D+03", "2.5d-1", "1.0D3"], [1000, 0.25, 1000]),
        (["１２．５", "３", " 4 "], [12.5, 3, 4]),
        (["12 kg", "3.5 kg", "NA", "4 kg"], [12, 3.5, NAN, 4]),
        (["inf", "-Inf", "1"], [np.inf, -np.inf, 1]),
        (["01", "02", "12"], [1, 2, 12]),
        (
            ["1", "", "NA", "n/a", "#DIV/0!", "#VALUE!", "null", "None", "?", ".", "--", "NaN"],
            [1] + [NAN] * 11,
        ),
    ],
)
def test_number_formats(cells, numbers):
    column = read_column(cells)
    assert (column.kind, column.parse_error) == (ColumnKind.NUMBER, "")
    assert_array_equal(column.values, numbers)


@pytest.mark.parametrize(
    "invalid_cell", ["12.5kg", "<0.1", "1,5", "1.2.3", "1 2", "10²", "5%", "2026-01-02", "1)", "--5", "oops"]
)
@pytest.mark.parametrize("index", [1, 4])
def test_an_invalid_cell_is_reported_and_can_be_resolved(invalid_cell, index):
    cells = ["1.5", "2.5", "3.5", "4.5"]
    cells.insert(index, invalid_cell)
    result = read_cells(cells)
    column, other = result.table.columns
    assert column.kind is ColumnKind.NUMBER
    assert all(
        fragment in column.parse_error
        for fragment in ("“x”", invalid_cell, f"row {index + 2}", "--type x=number")
    )
    assert not other.parse_error
    assert not result.has_no_import_issues

    as_missing, as_categories = (read_cells(cells, answer.options) for answer in result.questions[0].answers)
    assert_array_equal(as_missing.table.columns[0].values, np.insert([1.5, 2.5, 3.5, 4.5], index, NAN))
    assert invalid_cell in as_missing.table.notes[0]
    assert sorted(as_categories.table.columns[0].levels) == sorted(cells)
    assert not as_missing.questions
    assert not as_categories.questions


def test_a_second_currency_is_invalid():
    assert "€3" in read_column(["$1", "$2", "€3", "$4"]).parse_error


def test_a_comma_that_may_be_either_mark_is_asked_about():
    cells = ["1,234", "12,500", "870"]
    result = read_cells(cells)
    assert "--decimal" in result.table.columns[0].parse_error
    point, comma = (read_column(cells, answer.options) for answer in result.questions[0].answers)
    assert (point.values.tolist(), point.parse_error) == ([1234, 12500, 870], "")
    assert (comma.values.tolist(), comma.parse_error) == ([1.234, 12.5, 870], "")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("x;y\n1,234;0,5\n2,500;1,25\n", [1.234, 2.5]),
        ("x;y\n1.234;0,5\n2.500;1,25\n", [1234, 2500]),
        ("x;y\n1,234;0.5\n2,500;1.25\n", [1234, 2500]),
    ],
)
def test_other_columns_show_the_decimal_mark(text, numbers):
    column = read_table_from_pasted_text(text, "paste").table.columns[0]
    assert (column.values.tolist(), column.parse_error) == (numbers, "")


def test_a_point_between_semicolons_may_mark_thousands():
    assert (
        "--decimal"
        in read_table_from_pasted_text("x;y\n1.234;5\n2.500;1\n", "paste").table.columns[0].parse_error
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-04", "2026-12-25"],
        ["2026/3/4", "2026/12/25"],
        ["04/03/2026", "25/12/2026"],
        ["3/4/2026", "12/25/2026"],
        ["04.03.2026", "25.12.2026"],
        ["4 Mar 2026", "25 December 2026"],
        ["04-Mar-26", "25-DEC-26"],
        ["March 4, 2026", "Dec 25th, 2026"],
        ["2026-03-04T00:00:00Z", "2026-12-25T05:30:00+05:30"],
        ["3/4/2026 12:00 AM", "12/25/2026 0:00"],
    ],
)
def test_date_formats(cells):
    column = read_column(cells)
    assert (column.kind, column.parse_error) == (ColumnKind.DATE, "")
    assert column.values.tolist() == [count_days(2026, 3, 4), count_days(2026, 12, 25)]


def test_times_are_fractions_of_a_day():
    column = read_column(["1970-01-02 06:00", "1970-01-01 6:00:00.5 PM", "1969-12-31T12:00:00", "NA"])
    assert_allclose(column.values, [1.25, 0.75 + 0.5 / 86400, -0.5, NAN], rtol=1e-14)


def test_a_date_that_may_be_either_order_is_asked_about():
    cells = ["03/04/2026", "05/06/2026"]
    result = read_cells(cells)
    assert "--date-order" in result.table.columns[0].parse_error
    first_values = [read_column(cells, answer.options).values[0] for answer in result.questions[0].answers]
    assert first_values == [count_days(2026, 4, 3), count_days(2026, 3, 4)]


def test_a_nonexistent_date_is_invalid():
    assert "2026-02-30" in read_column(["2026-02-27", "2026-02-28", "2026-02-30"]).parse_error


def test_eight_digits_are_a_date_on_request():
    options = ReadOptions(types=((" X ", ColumnKind.DATE),))
    assert read_column(["20260304", "20260305"], options).values[0] == count_days(2026, 3, 4)


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["b", "C", "a", "b", "NA", ""], ("a", "b", "C"), [1, 2, 0, 1, NAN, NAN]),
        (["None", "Low", "None", "Low"], ("Low", "None"), [1, 0, 1, 0]),
        (["EU", "NA", "AS", "EU", "NA"], ("AS", "EU", "NA"), [1, 2, 0, 1, 2]),
        (["é", "e\u0301", "a", "a"], ("a", "é"), [1, 1, 0, 0]),
        (["+", "-", "+", "-"], ("+", "-"), [0, 1, 0, 1]),
        (["TRUE", "false", "True", "FALSE"], ("false", "true"), [1, 0, 1, 0]),
        (["02134", "10001", "02134", "10001"], ("02134", "10001"), [0, 1, 0, 1]),
        (["1A", "2A", "1A", "2A"], ("1A", "2A"), [0, 1, 0, 1]),
    ],
)
def test_categories(cells, levels, codes):
    column = read_column(cells)
    assert (column.kind, column.levels) == (ColumnKind.CATEGORY, levels)
    assert_array_equal(column.values, codes)


def test_text_that_does_not_recur_labels_the_rows():
    table = read_cells(["Oslo", "Lima", "", "Rome"]).table
    assert table.columns[0].kind is ColumnKind.LABEL
    assert [table.get_row_label(row) for row in range(4)] == ["Oslo", "Lima", "Row 3", "Rome"]


def test_numbers_outnumbered_by_text_get_a_note():
    assert "--type x=number" in read_cells(["<1", "<1", "<1", "2.5", "3.5"]).table.notes[0]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("", [0, 1, 2, 3], True),
        ("Unnamed: 0", [7, 1, 4, 3], True),
        ("ID", [104, 101, 230, 17], True),
        ("subject_id", [1, 1, 2, 2], True),
        ("No.", [1, 2, 3, 4], True),
        ("index", [101, 104, 109, 120], False),
        ("id", [1.5, 2.5, 1.1, 0.7], False),
        ("x", [1, 2, 3, 4], False),
        ("year", [2001, 2002, 2003, 2004], False),
        ("acid", [1, 2, 3, 4], False),
    ],
)
def test_identifiers(name, cells, expected):
    assert read_column(cells, name=name).is_identifier is expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (ReadOptions(separator="ab"), "--separator"),
        (ReadOptions(decimal=";"), "--decimal"),
        (ReadOptions(date_order="ymd"), "--date-order"),
        (ReadOptions(header_row=-1), "--header-row"),
        (ReadOptions(header_row=99), "--header-row"),
        (ReadOptions(types=(("z", ColumnKind.NUMBER),)), "no column “z”"),
        (ReadOptions(types=(("x", "colour"),)), "colour"),
    ],
)
def test_bad_options_are_named(options, expected):
    with pytest.raises(InputError, match=expected):
        read_cells(["1", "2"], options)

"""Numbers and dates in notations that only the whole column identifies."""

from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text
from core.data.table import ColumnKind
from tests.core.data.readers.support import count_days, read_cells, read_column

NAN = np.nan
AS_NUMBER = ReadOptions(types=(("x", ColumnKind.NUMBER),))


@pytest.mark.parametrize("cells", [["845", "1.315", "990", "2.478"], ["12", "1.200", "3.450"]])
def test_points_beside_integers_may_mark_thousands(cells):
    result = read_cells(cells)
    assert "--decimal" in result.table.columns[0].parse_error
    point, comma = (read_column(cells, answer.options) for answer in result.questions[0].answers)
    assert (point.values.tolist(), point.parse_error) == ([float(cell) for cell in cells], "")
    assert (comma.values.tolist(), comma.parse_error) == ([int(cell.replace(".", "")) for cell in cells], "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n845,1.100\n1.310,2.250\n990,1.375\n", ["a", "b"]),
        ("a\tb\n845 kg\t1\n1.310 kg\t2\n990 kg\t4\n", ["a"]),
        ("a\tb\n845\t1.5\n1.310\t2.5\n990\t4.5\n", ["a"]),
        ("a,b\n2,1\n1.315,2\n3.142,4\n", []),
        ("a,b\n0,1\n1.310,2\n3.140,4\n", []),
        ("a,b\n1845,1\n1.310,2\n990,4\n", []),
    ],
)
def test_which_columns_have_an_ambiguous_point(text, expected):
    assert [question.column for question in read_table_from_pasted_text(text, "paste").questions] == expected


@given(st.lists(st.dates(date(1900, 1, 1), date(2099, 12, 31)), min_size=4, max_size=9, unique=True))
def test_eight_digit_dates(days):
    column = read_column([f"{day:%Y%m%d}" for day in days])
    assert (column.kind, column.parse_error) == (ColumnKind.DATE, "")
    assert column.values.tolist() == [count_days(day.year, day.month, day.day) for day in days]


@pytest.mark.parametrize(
    ("name", "cells", "first_day"),
    [
        ("month", [201911, 201912, 202001], count_days(2019, 11, 1)),
        ("x", [*range(201907, 201913), 202001, 202002], count_days(2019, 7, 1)),
        ("TIMESTAMP", [201912311800, 202001010000], count_days(2019, 12, 31) + 0.75),
        ("x", [201907, 201908, 201909, 201910], None),
        ("order_id", [20190101, 20190102, 20190103, 20190104], None),
        ("population", [19_870_412, 20_104_455, 20_331_207, 20_559_981], None),
        ("time", [1_700_000_000, 1_700_003_600, 1_700_007_200], None),
    ],
)
def test_which_integers_are_dates(name, cells, first_day):
    column = read_column(cells, name=name)
    assert (column.kind, column.values[0]) == (
        (ColumnKind.DATE, first_day) if first_day else (ColumnKind.NUMBER, cells[0])
    )


def test_eight_digit_dates_have_a_note_and_an_override():
    cells = [20191230, 20191231, 20200101, 20200102]
    assert "--type x=number" in read_cells(cells).table.notes[0]
    assert read_column(cells, AS_NUMBER).values.tolist() == cells
    assert "20200231" in read_column([*cells, 20200231], name="date").parse_error


@pytest.mark.parametrize(
    "cells",
    [
        ["2019Q4", "2020q1"],
        ["2019-Q4", "2020 Q1"],
        ["Q4 2019", "Q1-2020"],
        ["4Q19", "Q1 '20"],
        ["2019M10", "2020m1"],
        ["2019-M10", "2020 Jan"],
        ["10/2019", "01/2020"],
    ],
)
def test_a_quarter_or_a_month_is_its_first_day(cells):
    column = read_column(cells)
    assert (column.kind, column.parse_error) == (ColumnKind.DATE, "")
    assert column.values.tolist() == [count_days(2019, 10, 1), count_days(2020, 1, 1)]


@pytest.mark.parametrize(
    "cell",
    [
        "2024/06/30 9:15:00 PM GMT+3",
        "2024/06/30 11:45:00 p.m. GMT+5:30",
        "2024/06/30 11:45:00 p.\u00a0m. GMT+530",
        "2024/06/30 8:15:00\u202fAM GMT-10",
        "2024/06/30 2:15:00 PM EDT",
        "June 30, 2024 at 8:15 PM CEST",
        "2024-06-30T20:15:00+0200",
        "2024-06-30 20:15:00+02",
    ],
)
def test_timestamps_with_a_zone(cell):
    expected = datetime(2024, 6, 30, 18, 15, tzinfo=UTC).timestamp() / 86_400
    assert_allclose(read_column([cell, cell]).values, expected, rtol=1e-13)


@pytest.mark.parametrize(
    "years",
    [[1938, 1967, 1971, 1996], [1952, 1988, 2004], [1998, 2003], [2021, 2026], [1945, 1972, 1999, 2010]],
)
def test_two_digit_years_take_the_shortest_span(years):
    result = read_cells([f"23.04.{year % 100:02}" for year in years])
    assert result.table.columns[0].values.tolist() == [count_days(year, 4, 23) for year in years]
    assert f"{years[0]} to {years[-1]}" in result.table.notes[0]


def test_full_years_anchor_two_digit_years():
    assert read_column(["23/04/1931", "23/04/35"]).values[1] == count_days(1935, 4, 23)


def test_repeated_dates_in_a_long_column():
    cells = ["2020-01-31", "", "2019Q2"] * 4000
    assert_array_equal(
        read_column(cells).values, [count_days(2020, 1, 31), NAN, count_days(2019, 4, 1)] * 4000
    )


@pytest.mark.parametrize(
    ("name", "cells", "minutes"),
    [
        ("x", ["2:30:00", "0:45:30", "2:30:00"], [150, 45.5, 150]),
        ("x", ["1:02:00", "58:30", "NA"], [62, 58.5, NAN]),
        ("x", ["26:00:00", "12:30:00"], [1560, 750]),
        ("duration", ["08:00:00", "11:30:00"], [480, 690]),
        ("x", ["1 days 02:00:00", "0 days 00:30:00"], [1560, 30]),
        ("x", ["1h 30m", "45m", "2h"], [90, 45, 120]),
        ("x", ["PT1H5M", "PT30S"], [65, 0.5]),
    ],
)
def test_durations_are_hours(name, cells, minutes):
    result = read_cells(cells, name=name)
    column = result.table.columns[0]
    assert (column.kind, column.unit, column.parse_error) == (ColumnKind.NUMBER, "h", "")
    assert_allclose(column.values * 60, minutes)
    assert f"“{name}”" in result.table.notes[0]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4:30", "5:15", "3:45", "6:00"], [4.5, 5.25, 3.75, 6]),
        (["23:00:00", "23:30:00", "0:00:00", "0:30:00"], [23, 23.5, 0, 0.5]),
    ],
)
def test_ambiguous_times_are_asked_about(cells, numbers):
    (question,) = read_cells(cells).questions
    as_number, as_text = (read_column(cells, answer.options) for answer in question.answers)
    assert_allclose(as_number.values, numbers)
    assert not (as_text.is_numeric or as_text.parse_error or as_number.parse_error)


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["640K", "1.11M", "2.5B", "-"], [640e3, 1.11e6, 2.5e9, NAN], ""),
        (["950", "1.2k", "15k", "80"], [950, 1200, 15_000, 80], ""),
        (["$850k", "$1.2m", "($40k)"], [850e3, 1.2e6, -40e3], "$"),
        (["1,5 M", "820 K"], [1.5e6, 820e3], ""),
        (["1.5M", "2.25M", "12M"], [1.5, 2.25, 12], "M"),
        (["295K", "301K", "77K"], [295, 301, 77], "K"),
        (["$55k", "$72k"], [55, 72], "$k"),
    ],
)
def test_magnitude_suffixes(cells, numbers, unit):
    column = read_column(cells)
    assert (column.kind, column.unit, column.parse_error) == (ColumnKind.NUMBER, unit, "")
    assert_array_equal(column.values, numbers)


def test_a_single_suffix_among_similar_numbers_is_invalid():
    assert "295K" in read_column(["301", "295K", "288", "310"]).parse_error


@pytest.mark.parametrize(
    ("cells", "below"),
    [
        (["1.5 p", "2.5", "3.5 be", "4.5 s", ": c"], ""),
        (["1.5*", "2.5†", "3.5 (r)", "4.5[e]", ":"], ""),
        (["1.5", "2.5E", "3.5", "4.5 x", ""], "\nSymbols: E = use with caution; x: revised"),
    ],
)
def test_status_flags_are_dropped(cells, below):
    result = read_cells(cells, below=below)
    assert not result.questions
    assert_array_equal(result.table.columns[0].values, [1.5, 2.5, 3.5, 4.5, NAN])
    assert "status flag" in result.table.notes[-1]


@pytest.mark.parametrize(
    ("invalid_cell", "below"),
    [("3 d", ""), ("3 g", "\nNote: g = grams"), ("3 k", "\nNote: k = thousand"), ("3e", "")],
)
def test_a_unit_is_no_status_flag(invalid_cell, below):
    assert invalid_cell in read_column(["1.5", invalid_cell, "2.5", "4.5"], below=below).parse_error


@pytest.mark.parametrize(
    "cells",
    [
        ["5'11\"", "6'1\"", "5'4\"", "5'9\""],
        ["120/80", "135/85", "110/70", "140/95"],
        ["3 kg", "450 g", "2 lb", "12 oz"],
        ["1.5x", "2.5x", "3x", "10x"],
        ["<1", "<2", "<5", "2.5", "3.5"],
        ["RM 12.50", "RM 8.00", "RM 3.20", "RM 9.90"],
    ],
)
@pytest.mark.parametrize("repeat_count", [1, 3])
def test_numbers_that_were_not_understood_are_asked_about(cells, repeat_count):
    (question,) = read_cells(cells * repeat_count).questions
    assert "“x”" in question.text
    column = read_column(cells * repeat_count, question.answers[-1].options)
    assert (set(column.levels), column.parse_error) == (set(cells), "")


def test_a_few_levels_that_look_like_numbers_get_a_note():
    result = read_cells(["1:10", "1:20"] * 3)
    assert not result.questions
    assert "read as text" in result.table.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["18-24", "25-34", "35-44", "45-64", "65+"],
        ["1 Poor", "2 Fair", "3 Good", "4 Excellent"],
        ["4th", "5th", "6th", "7th"],
        ["12A", "14K", "3B", "21C"],
        ["555-0101", "555-0102", "555-0103", "555-0104"],
        ["S1", "S2", "S3", "S4"],
        ["12 High St", "4 Mill Lane", "9 Park Rd", "31 The Green"],
    ],
)
def test_codes_that_start_with_a_digit_are_plain_text(cells):
    result = read_cells(cells * 2)
    assert result.has_no_import_issues
    assert set(result.table.columns[0].levels) == set(cells)


@pytest.mark.parametrize(
    ("name", "century"), [("DOB", 1900), ("birth_date", 1900), ("maturity", 2000), ("Adobe release", 2000)]
)
def test_two_digit_birth_years_are_not_in_the_future(name, century):
    column = read_table_from_pasted_text(f"{name},y\n23/04/55,1\n23/04/60,2\n", "data").table.columns[0]
    assert column.values.tolist() == [count_days(century + year, 4, 23) for year in (55, 60)]

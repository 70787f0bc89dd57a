"""Random tables round-trip, and random bytes yield a table or an InputError."""

import csv
import io
from contextlib import suppress

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table
from core.util.errors import InputError

deterministic_settings = settings(max_examples=150, derandomize=True, database=None, deadline=None)

NAMES = ["mass", "größe", "body length", "rate, net", 'the "best"', "x1", "p;q"]
LABELS = ["red", "dark blue", "a,b", 'say "hi"', "two\nlines", "é;è"]
FRAGMENTS = [
    *',,,;;\t\t  |\n\n\n\n\r""#.-%$()é',
    *["1", "0", "2.5", "1,234", "007", "1e999", "-inf", "2021", "NA", "x", "kg", "Total", "Max", "sep="],
    *["03/04/2026", "2026-13-01", "---", "Note:", "1,2,3\n", "4,5\n", "a,b\n", "6  7\n"],
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("random") / "table.csv"


@deterministic_settings
@given(data=st.data())
def test_random_tables_in_random_dialects_round_trip(path, data):
    def draw_choice(*choices):
        return data.draw(st.sampled_from(choices))

    names = data.draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True))
    random = np.random.default_rng(data.draw(st.integers(0, 10_000)))
    row_count, decimal_count = draw_choice(4, 9, 30), draw_choice(1, 2, 4)
    numbers = (random.normal(size=(row_count, len(names))) * draw_choice(1, 1e3, 1e7)).round(decimal_count)
    numbers[random.integers(row_count), random.integers(len(names))] = np.nan
    separator, decimal = draw_choice(",", ";", "\t", "|", " "), draw_choice(".", ",")
    translation = str.maketrans(
        {".": decimal, ",": draw_choice("", "", "'", "\u00a0", "," if decimal == "." else ".")}
    )
    missing = draw_choice("NA", "n/a", "#N/A", "?", "NaN" if separator == " " else "")
    template = draw_choice("{}", "{}", "${}", "{}%")

    def format_cell(number):
        return (
            missing
            if np.isnan(number)
            else template.format(f"{number:,.{decimal_count}f}".translate(translation))
        )

    table = [names, *([format_cell(number) for number in row] for row in numbers)]
    if draw_choice(True, False):
        allowed_labels = [label for label in LABELS if separator != " " or "\n" not in label]
        labels = ["colour", *random.choice(allowed_labels, row_count)]
        table = [[label, *row] for label, row in zip(labels, table, strict=True)]
    if draw_choice(True, False):
        table.append(["Total", *map(format_cell, np.nansum(numbers, axis=0))])
    if draw_choice(True, False):
        table = [["Results"], [], *table]
    text = io.StringIO()
    quoting, line_end = draw_choice(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), draw_choice("\n", "\r\n", "\r")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(table)
    encoding = draw_choice("utf-8", "utf-8-sig", "utf-16", "cp1252")
    path.write_bytes(text.getvalue().replace("\n", line_end).encode(encoding))

    result = read_table(path)
    assert not result.questions
    assert_array_equal(np.column_stack([result.table.get_column(name).values for name in names]), numbers)


def check_table_or_message(path, contents, options):
    path.write_bytes(contents)
    with suppress(InputError):
        table = read_table(path, options).table
        assert table.row_count > 0
        assert all(column.values.shape == (table.row_count,) for column in table.columns)
        assert len({column.name for column in table.columns}) == len(table.columns)
        assert all(table.get_row_label(row) for row in range(table.row_count))


@settings(deterministic_settings, max_examples=400)
@given(
    contents=st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join).map(str.encode) | st.binary(),
    options=st.builds(
        ReadOptions,
        header_row=st.none() | st.integers(0, 3),
        separator=st.none() | st.sampled_from(", ;"),
        decimal=st.none() | st.sampled_from(".,"),
    ),
)
def test_any_text_gives_a_table_or_a_message(path, contents, options):
    check_table_or_message(path, contents, options)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_damaged_files_give_a_table_or_a_message(path, kind):
    original = io.BytesIO()
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in (["x", "y"], [1, 2], [3, 5]):
            book.active.append(row)
        book.save(original)
    else:
        pl.DataFrame({"x": [1.5, 3], "y": ["a", "b"]}).write_parquet(original)
    random = np.random.default_rng(0)
    for _ in range(60):
        damaged = np.frombuffer(original.getvalue(), np.uint8).copy()
        damaged[random.integers(4, len(damaged), 3)] = random.integers(0, 256, 3)
        check_table_or_message(path, damaged.tobytes(), ReadOptions())

"""Multi-row headers, prose above a table, several tables in one file, and rows named Total."""

import csv
import io
from itertools import zip_longest

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table, read_table_from_pasted_text
from core.model.spec import build_model_with_defaults

DATA = [[1.5, 20, 7], [2.5, 10, 9], [4, 40, 8], [3, 35, 2], [6.5, 15, 4], [5, 25, 6]]
X, Y, Z = map(list, zip(*DATA, strict=True))
TABLE = [["x", "y", "z"], *DATA]
COLUMNS = {"x": X, "y": Y, "z": Z}


@pytest.fixture(params=["csv", "xlsx"])
def read_rows(request, tmp_path):
    def write_and_read(rows, **options):
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([None if cell == "" else cell for cell in row])
            book.save(path)
        return read_table(path, ReadOptions(**options))

    return write_and_read


def get_numbers(result):
    assert not result.questions
    return {column.name: column.values.tolist() for column in result.table.columns if column.is_numeric}


def get_notes(result):
    return " ".join(result.table.notes)


@pytest.mark.parametrize("has_import_ids", [True, False])
@pytest.mark.parametrize("header_row", [None, 1])
def test_qualtrics_header(read_rows, has_import_ids, header_row):
    names = ["Status", "RecipientEmail", "x", "y", "z"]
    questions = ["Response Type", "Recipient Email", "1. How far is it?", "Your age,\nin years", "Rate us"]
    import_ids = [[f'{{"ImportId":"{name}"}}' for name in names]] * has_import_ids
    rows = [names, questions, *import_ids, *(["IP Address", "", *row] for row in DATA)]
    result = read_rows(rows, header_row=header_row)
    assert COLUMNS.items() <= get_numbers(result).items()
    assert not any(column.unit for column in result.table.columns)
    assert "descriptions of the columns" in get_notes(result)


@pytest.mark.parametrize(
    ("upper", "lower", "expected"),
    [
        (["Age?", "Rate", ""], ["Open-Ended Response", "Price", "Speed"], ["Age?", "Price", "Speed"]),
        (["Age?", "Pets?", "Cars?"], ["Response"] * 3, ["Age?", "Pets?", "Cars?"]),
        (["Age?", "Pets?", "Cars?"], ["", "", "Open-Ended Response"], ["Age?", "Pets?", "Cars?"]),
        (["Age?", "Rate", ""], ["", "Price", "Speed"], ["Age?", "Price", "Speed"]),
    ],
)
@pytest.mark.parametrize("id_count", [1, 5])
def test_surveymonkey_header(read_rows, upper, lower, expected, id_count):
    id_names = [f"ID {number}" for number in range(id_count)]
    rows = [[*id_names, *upper], [""] * id_count + lower]
    rows += [[900 + index] * id_count + row for index, row in enumerate(DATA)]
    columns = get_numbers(read_rows(rows))
    assert list(columns) == [*id_names, *expected]
    assert [columns[name] for name in expected] == [X, Y, Z]


def make_logger_rows(extra_count):
    extra = range(extra_count)
    return [
        ["TOA5", "Weir", "CR300", "4417", "CR300.Std.10", "CPU:weir.CR300", "30215", "Daily"],
        ["TIMESTAMP", "x", "y", "z", *(f"T({index})" for index in extra)],
        ["TS", "m", "mV", "Volts", *("degC" for _ in extra)],
        ["", "Avg", "Avg", "Min", *("Smp" for _ in extra)],
        *([f"2026-04-0{day} 00:00:00", *row, *extra] for day, row in enumerate(DATA, start=1)),
    ]


@pytest.mark.parametrize("extra_count", [0, 3, 4, 6, 20])
@pytest.mark.parametrize("header_row", [None, 2])
def test_logger_header(read_rows, extra_count, header_row):
    result = read_rows(make_logger_rows(extra_count), header_row=header_row)
    columns = get_numbers(result)
    assert [columns[name] for name in "xyz"] == [X, Y, Z]
    assert len(columns) == 4 + extra_count
    assert result.table.get_column("y").unit == "mV"
    assert [row.role for row in result.preview[:5]] == ["title", "header", "units", "description", "data"]


def test_concatenated_logger_files_are_one_table(read_rows):
    assert get_numbers(read_rows(make_logger_rows(1) * 2))["x"] == X * 2


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([["Open", "High", "Low"], ["QQ"] * 3], ["Open", "High", "Low"]),
        ([["Open", "Open", "Low"], ["A", "B", "A"]], ["Open A", "Open B", "Low A"]),
        ([["mass", "mass", "age"], ["mean", "std", "mean"]], ["mass mean", "mass std", "age mean"]),
        ([["a", "a", "b"], ["u", "v", "v"], ["p", "q", "p"]], ["a u p", "a v q", "b v p"]),
        ([["cost"] * 3, [2024, 2025, 2026]], ["2024", "2025", "2026"]),
    ],
)
@pytest.mark.parametrize("has_level_names", [True, False])
@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2026-01-01", periods=6, name="day"),
        pd.Index([*"abcdef"], name="site"),
        pd.MultiIndex.from_product([["p", "q"], [1, 2, 3]], names=["site", "visit"]),
    ],
    ids=["dates", "labels", "two levels"],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_pandas_column_levels(tmp_path, levels, expected, has_level_names, index, suffix):
    names = ["field", "group", "part"][: len(levels)] if has_level_names else None
    frame = pd.DataFrame(DATA, index, pd.MultiIndex.from_arrays(levels, names=names))
    path = tmp_path / f"frame.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path)
    result = read_table(path)
    assert [column.name for column in result.table.columns] == [*index.names, *expected]
    assert [get_numbers(result)[name] for name in expected] == [X, Y, Z]


def test_section_heading_is_not_an_index_name(read_rows):
    section = [["a", 1, 5], ["b", 2, 7], ["c", 4, 6]]
    rows = [["", "Left", "Right"], ["site", "x", "x"], ["North"], *section, ["South"], *section]
    assert [column.name for column in read_rows(rows).table.columns] == ["site", "Left x", "Right x"]


def test_qualtrics_header_over_text_answers(read_rows):
    header = [["Q1", "Q2"], ["Do you cycle?", "Your age"], ['{"ImportId":"QID1"}', '{"ImportId":"QID2"}']]
    assert get_numbers(read_rows([*header, *(["Yes", y] for y in Y)])) == {"Q2": Y}


def test_block_of_settings_is_not_the_first_table(read_rows):
    assert get_numbers(read_rows([["Run", 1, 2], ["Gain", 2, 3], ["Span", 3, 4], [], *TABLE])) == COLUMNS


def test_three_rows_of_group_names(read_rows):
    header = [
        ["", "Left", "", "", "", "Right", "", "", ""],
        ["", *["hand", "", "foot", ""] * 2],
        ["id", *"wl" * 4],
    ]
    columns = get_numbers(read_rows([*header, *(row * 3 for row in DATA)]))
    assert list(columns)[:6] == [
        "id",
        "Left hand w",
        "Left hand l",
        "Left foot w",
        "Left foot l",
        "Right hand w",
    ]


def test_first_observation_under_units_is_not_a_header_row(read_rows):
    header = [["site", "x", "y"], ["", "kg", "m"]]
    rows = [["c", 1, 2], ["d", 3, 5], ["e", 4, 4], ["f", 6, 1]]
    assert_equal(get_numbers(read_rows([*header, ["b", "", ""], *rows]))["x"], [np.nan, 1, 3, 4, 6])
    assert "“<0.1”" in read_rows([*header, ["b", "<0.1", "<0.2"], *rows]).table.get_column("x").parse_error


ALIGNED = "".join(f"{x:6}{y:6}{z:6}\n" for x, y, z in DATA)
PROSE = [
    "Cite the source\n",
    "Values are provisional.\n",
    "Upper weir\nThe sensor was replaced after a flood in the spring.\nGaps are marked with a star.\n",
    "Location: 4509E 2072N, Lat 51.76 Lon -1.26, 63 metres\nSite opened in 1950\nAll values are means.\n",
    "Estimated values carry a star.  Missing values carry dashes.\nUpper weir daily record sheet\n",
]


@pytest.mark.parametrize("prose", PROSE)
@pytest.mark.parametrize("units", ["", "          kg    mm\n"])
def test_prose_above_aligned_columns(prose, units):
    assert (
        get_numbers(read_table_from_pasted_text(f"{prose}     x     y     z\n{units}{ALIGNED}", "t"))
        == COLUMNS
    )


@pytest.mark.parametrize(
    "prose",
    [
        "# Cite the source\n",
        "# Upper weir record\n# collected by volunteers since last year\n",
        "# Values remain provisional.\n",
        "Values are provisional.\n",
    ],
)
def test_prose_above_headerless_columns_gives_no_names(prose):
    assert get_numbers(read_table_from_pasted_text(prose + ALIGNED, "t")) == {"V1": X, "V2": Y, "V3": Z}


def test_comment_between_aligned_rows_is_skipped():
    assert (
        get_numbers(read_table_from_pasted_text(f"x y z\n{ALIGNED}# gain now 5\n# 2 of 3\n{ALIGNED}", "t"))[
            "x"
        ]
        == X * 2
    )


@pytest.mark.parametrize("comment", ["Cite the source", "m kg mm"])
def test_commented_header_above_another_comment(comment):
    assert get_numbers(read_table_from_pasted_text(f"# x y z\n# {comment}\n{ALIGNED}", "t")) == COLUMNS


@pytest.mark.parametrize(
    ("separator", "names"),
    [
        ([[], ["Second season"]], ["x", "y", "z"]),
        ([["Second season"]], ["x", "y", "z"]),
        ([[], [2027], []], ["x", "y", "z"]),
        ([[]], ["p", "q", "r"]),
        ([[]], ["p", "q"]),
        ([[], [], ["Costs"]], ["p", "q", "r", "s"]),
        ([["Total", 145, 36], [], ["Costs"]], ["p", "q", "r", "s", "t"]),
    ],
)
@pytest.mark.parametrize(("first_count", "second_count"), [(1, 1), (1, 3), (90, 1)])
def test_second_table_is_read_only_by_its_header_row(read_rows, separator, names, first_count, second_count):
    first = [TABLE[0], *DATA * first_count]
    if separator[0][:1] == ["Total"]:
        separator = [["Total", 145 * first_count, 36 * first_count], *separator[1:]]
    second = [[100 + row + column for column in range(len(names))] for row in range(4 * second_count)]
    rows, header_row = [*first, *separator, names, *second], len(first) + len(separator) + 1
    result = read_rows(rows)
    assert get_numbers(result) == {name: values * first_count for name, values in COLUMNS.items()}
    assert f"--header-row {header_row}." in get_notes(result)
    assert (header_row, "other table") in [(row.line, row.role) for row in result.preview]
    expected = dict(zip(names, np.transpose(second).tolist(), strict=True))
    assert get_numbers(read_rows(rows, header_row=header_row)) == expected


def test_second_table_between_spaces():
    text = f"x y z\n{ALIGNED}\nSecond run of the day\np q\n10 20\n30 50\n"
    assert get_numbers(read_table_from_pasted_text(text, "t")) == COLUMNS
    assert "--header-row 10." in get_notes(read_table_from_pasted_text(text, "t"))
    assert get_numbers(read_table_from_pasted_text(text, "t", ReadOptions(header_row=10))) == {
        "p": [10, 30],
        "q": [20, 50],
    }


@pytest.mark.parametrize(("names", "row_count"), [(["x", "y"], 6), (["cost", "tax"], 3)])
def test_table_beside_the_first_is_not_in_the_default_model(read_rows, names, row_count):
    right = [names, *([100 + y, z * z] for _, y, z in DATA[:row_count])]
    result = read_rows([[*left, "", *cells] for left, cells in zip_longest(TABLE, right, fillvalue=["", ""])])
    model = build_model_with_defaults(result.table)
    assert set(model.required_column_names) == {column.name for column in result.table.columns[:3]}
    assert "another table" in get_notes(result)
    assert "hidden" not in get_notes(result)


def test_empty_column_within_a_table_does_not_split_it(read_rows):
    result = read_rows([[x, y, "", z, f"{x}"] if x != "x" else [x, y, "", z, "w"] for x, y, z in TABLE])
    assert not any(column.is_hidden for column in result.table.columns)


def test_middle_table_of_three(read_rows):
    rows = [*TABLE, [], ["B"], ["x", "y", "z"], *DATA[:3], [], ["C"], *TABLE]
    assert "rows 10, 16" in get_notes(read_rows(rows))
    assert get_numbers(read_rows(rows, header_row=10))["x"] == X[:3]


@pytest.mark.parametrize("years", [[2025, 2026], [2015, 2016]])
def test_second_table_with_years_as_names(read_rows, years):
    data = [[site, x, y] for site, x, y in zip("abcdef", X, Y, strict=True)]
    rows = [["site", 2025, 2026], *data, [], ["Exports"], ["site", *years], *data]
    assert get_numbers(read_rows(rows)) == {"2025": X, "2026": Y}


@pytest.mark.parametrize("heading", [["period", "y"], ["Annual"]])
def test_annual_table_with_no_title_or_no_header_under_a_monthly_one(read_rows, heading):
    monthly = [[202601 + index, y] for index, y in enumerate(Y)]
    rows = [["period", "y"], *monthly, [], heading, [2025, 300], [2026, 145]]
    assert get_numbers(read_rows(rows))["y"] == Y


@pytest.mark.parametrize("separator", [[], [[]], [[], ["Weir log"]], [[], ["Weir log, page 2"], []]])
def test_pages_of_one_table_are_joined(read_rows, separator):
    assert get_numbers(read_rows([["Weir log"], *TABLE, *separator, *TABLE]))["x"] == X * 2


@pytest.mark.parametrize(
    "row", [["b", "lost", "lost"], ["b", "<1", "<2"], ["b", "lost", 3], ["a", "lost", "late"]]
)
def test_text_in_an_observation_after_a_blank_row_starts_no_table(read_rows, row):
    data = [["a", x, y] for x, y in zip(X, Y, strict=True)]
    assert read_rows([["site", "x", "y"], *data, [], row, *data]).table.row_count == 13


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([[], ["x", "y", "z"], ["# paused"], *DATA]), max_size=25))
def test_blank_rows_and_repeats_drop_no_observation_silently(rows):
    text = io.StringIO()
    csv.writer(text).writerows([*TABLE, *rows])
    result = read_table_from_pasted_text(text.getvalue(), "t")
    if get_numbers(result)["x"] != X + [row[0] for row in rows if row in DATA]:
        assert "header-row" in get_notes(result)
        assert ["# paused"] in rows


COMPANIES = [
    ["firm", "staff", "sites"],
    ["Aral", 120, 14],
    ["Esso", 340, 31],
    ["Avia", 95, 9],
    ["Jet", 210, 26],
]


@pytest.mark.parametrize("values", [[260, 17], [355, 17], [95, 31]])
def test_row_named_total_among_the_other_values_is_data(read_rows, values):
    result = read_rows([*COMPANIES, ["Total", *values]])
    assert get_numbers(result)["staff"] == [120, 340, 95, 210, values[0]]
    assert "kept as data" in get_notes(result)


@pytest.mark.parametrize(
    "row",
    [["Total", 765, 80], ["Total", 765, 20], ["Total", 900, 99], ["Total", 191.25, 20], ["Mean", 190, 20]],
)
def test_summary_row_is_skipped(read_rows, row):
    assert get_numbers(read_rows([*COMPANIES, row]))["staff"] == [120, 340, 95, 210]


def test_total_above_the_rows_that_it_sums_is_skipped(read_rows):
    rows = [COMPANIES[0], ["Total", 765, 80], *COMPANIES[1:]]
    assert get_numbers(read_rows(rows))["staff"] == [120, 340, 95, 210]

"""Missing-value codes: declared, suspected, and named by options."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import resources
from core.data.readers.missing import parse_missing_codes_declared_in_prose
from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table, read_table_from_pasted_text
from core.data.readers.sentinels import find_suspected_missing_codes
from core.data.table import ColumnKind
from core.util.errors import InputError
from main import main
from tests.core.data.readers.support import read_cells, read_column

NAN = np.nan
SCALE = [1, 4, 2, 5, 3, 3, 2, 4, 1, 5, 4]
AGES = [18, 22, 25, 29, 31, 34, 38, 41, 45, 47, 52, 55, 59, 63, 66, 70, 74]
LEVELS = [2.6, 0.4, 11.9, 1.2, 3.3, 5.8, 7.1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# missing_value: -9999", ["-9999"]),
        ("NODATA_value -32768", ["-32768"]),
        ("_FillValue = 1e+20", ["1e+20"]),
        ("Missing data are indicated by -99.99 or -999.", ["-99.99", "-999"]),
        ("The value for missing data that is outside of the available range: -999", ["-999"]),
        ("Latitude -33.9, missing = 999.9", ["999.9"]),
        ("-8 = don't know, -9 = refused", ["-8", "-9"]),
        ("0 means not measured", ["0"]),
        ("Missing readings are coded as 0", ["0"]),
        ("M = missing", ["M"]),
        ("Missing values: 3", []),
        ("Missing values: 0", []),
        ("99 missing values were removed", []),
        ("Data are missing for 1999", []),
        ("Missing from 2020-03 to 2020-09", []),
        ("No values are missing. The minimum is -40", []),
        ("Stations below -5 m are missing", []),
    ],
)
def test_declarations(text, expected):
    assert parse_missing_codes_declared_in_prose(text) == expected


@pytest.mark.parametrize(
    "context",
    [
        {"above": "# fill value: -77"},
        {"above": "Gauge 12\nMissing readings are shown as -77"},
        {"below": "\nNote: -77 = no data"},
        {"name": "depth (-77 = missing)"},
    ],
)
def test_a_declared_code_is_missing(context):
    result = read_cells(["4.5", "-77.0", "6.25", "3.5", "-77"], **context)
    assert_array_equal(result.table.columns[0].values, [4.5, NAN, 6.25, 3.5, NAN])
    assert not result.questions
    assert any("as the file declares, in 2 cells" in note for note in result.table.notes)


def test_a_declaration_applies_to_the_column_that_it_names():
    table = read_table_from_pasted_text(
        "# glucose: 0 = missing\nglucose,births\n90,0\n0,2\n120,1\n85,0\n", "paste"
    ).table
    assert_array_equal(table.columns[0].values, [90, NAN, 120, 85])
    assert table.columns[1].values.tolist() == [0, 2, 1, 0]


def test_a_declared_code_among_real_values_is_asked_about():
    result = read_table_from_pasted_text("# 99 = missing\nscore,kg\n1,80\n99,99\n3,104\n2,71\n", "paste")
    assert_array_equal(result.table.columns[0].values, [1, NAN, 3, 2])
    assert [question.column for question in result.questions] == ["kg"]


def test_a_declared_letter_is_missing_among_numbers_only():
    table = read_table_from_pasted_text(
        "# M = missing\nrain,sex,y\n1.5,M,1\nM,F,2\n2.5,M,4\n3,F,3\n", "paste"
    ).table
    assert_array_equal(table.columns[0].values, [1.5, NAN, 2.5, 3])
    assert table.columns[1].levels == ("F", "M")


def test_a_declared_number_is_missing_among_text():
    assert read_column(["a", "b", "-9", "a", "b"], above="# missing: -9").levels == ("a", "b")


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (SCALE, [99]),
        (SCALE, [9, 9]),
        (SCALE, [77, 88, 99]),
        (SCALE, [98, 99, 99]),
        (SCALE, [-9, -9, -8, -8]),
        (SCALE, [-999, 999]),
        ([0, 1, 1, 0, 1], [9, 9]),
        (AGES, [99, 99, 99]),
        (AGES, [-1, -1]),
        (AGES, [999]),
        (LEVELS, [-200, -200]),
        (LEVELS, [999.9]),
        (LEVELS, [32767]),
        ([-1.9, 4, 13.6, 25, 44.6], [-200, -200]),
        ([-12.5, 3, 8.5, -4], [-99.9]),
        ([2, 40, 166, 103, 131, 172, 89, 62, 1479], [-200, -200]),
        ([0, 12_000, 54_000, 31_000, 900_000], [-99]),
    ],
)
def test_an_undeclared_code_is_asked_about(values, codes):
    cells = [*values[:2], *codes, *values[2:]]
    result = read_cells(cells)
    (question,) = result.questions
    assert sorted(map(float, question.codes)) == sorted(set(codes))
    assert all(
        text in result.table.columns[0].parse_error for text in ("“x”", "--missing x=", "--not-missing x=")
    )
    as_missing, as_real = (read_cells(cells, answer.options) for answer in question.answers)
    assert not (as_missing.questions or as_real.questions)
    assert_array_equal(as_missing.table.columns[0].values, [NAN if c in codes else c for c in cells])
    assert as_real.table.columns[0].values.tolist() == cells


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99],
        [55, 60, 62, 70, 75, 78, 85, 99, 99],
        [1, 3, 9] * 4,
        [0, 1, 10, 100, 1000] * 3,
        [-1, 0, 1, 1, -1, 0, 1],
        [-1, 1, 1, -1, 1],
        [-1, -1, 3, 5, 8, 12, 15],
        [-1000, -100, -10, -1, 0, 1] * 2,
        [9, 19, 19, 29, 99, 99],
        [4.99, 9.99, 4.99, 99.99, 14.99],
        [1, 2, 3, 4, 9],
        [*LEVELS, -200],
        [99, 99, 99],
        [1, 5, 25, 50, 75, 95, 99],
    ],
)
def test_ordinary_values_raise_no_question(values):
    assert read_cells(values).has_no_import_issues


def test_random_columns_rarely_raise_a_question():
    random = np.random.default_rng(5)
    columns = [
        column.astype(float)
        for size in (8, 20, 60, 400)
        for _ in range(100)
        for column in (
            random.integers(0, 100, size),
            random.poisson(3, size),
            random.normal(5, 8, size).round(),
            random.normal(75, 12, size).round().clip(0, 99),
            random.lognormal(2, 1, size).round(),
            random.standard_t(3, size).round(),
        )
    ]
    assert sum(bool(find_suspected_missing_codes(column)) for column in columns) <= len(columns) / 500


def test_a_rare_code_is_found_in_a_long_column():
    values = np.random.default_rng(1).integers(1, 8, 100_000).astype(float)
    values[12_345] = 99
    assert find_suspected_missing_codes(values) == [99]


def test_the_examples_raise_no_question():
    paths = sorted((resources.RESOURCE_DIRECTORY / "data").glob("*.csv"))
    assert paths
    assert [question.text for path in paths for question in read_table(path).questions] == []


def test_the_reference_tables_raise_no_question(shared_directory):
    paths = sorted((shared_directory / "reference" / "data").glob("*.csv"))
    assert paths
    assert [question.text for path in paths for question in read_table(path).questions] == []


def test_one_answer_resolves_every_column_with_the_same_code():
    text = "q1,q2,kg\n1,99,80\n99,2,99\n3,1,104\n2,4,71\n5,3,90\n"
    result = read_table_from_pasted_text(
        text, "paste", read_table_from_pasted_text(text, "paste").questions[0].answers[2].options
    )
    assert not result.questions
    assert [int(np.isnan(column.values).sum()) for column in result.table.columns] == [1, 1, 0]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["5", "0", "7"], {"missing": (" X = 0",)}, [5, NAN, 7]),
        (["5", "0", "7"], {"missing": ("y=0",)}, [5, 0, 7]),
        (["5", "0", "7"], {"missing": ("0",), "not_missing": ("x=0",)}, [5, 0, 7]),
        (["5", "BDL", "BDL", "BDL", "7"], {"missing": ("BDL",)}, [5, NAN, NAN, NAN, 7]),
        (["5,5", "-9,9", "7,5"], {"missing": ("-9,9",)}, [5.5, NAN, 7.5]),
        (["1,200.5", "9,999", "7.5"], {"missing": ("9999",)}, [1200.5, NAN, 7.5]),
        (["a", "b", "other", "a", "b"], {"missing": ("other",)}, [0, 1, NAN, 0, 1]),
        (["1970-01-02", "1900-01-01", "1970-01-03"], {"missing": ("1900-01-01",)}, [1, NAN, 2]),
        (["a", "NA", "a", "NA"], {"not_missing": ("NA",)}, [0, 1, 0, 1]),
    ],
)
def test_options_name_codes(cells, options, expected):
    column = read_column(cells, ReadOptions(**options))
    assert not column.parse_error
    assert_array_equal(column.values, expected)


def test_an_option_overrides_a_declaration():
    column = read_column([3, -9, 4], ReadOptions(not_missing=("-9.0",)), above="# missing: -9")
    assert column.values.tolist() == [3, -9, 4]


def test_a_code_that_matches_nothing_gets_a_note():
    assert "“-99” matches no value" in read_cells(SCALE, ReadOptions(missing=("-99",))).table.notes[0]


@pytest.mark.parametrize(
    ("entry", "message"), [("z=9", "no column “z”"), ("x=", "COLUMN=VALUE"), (" ", "VALUE")]
)
def test_invalid_entries_are_rejected(entry, message):
    with pytest.raises(InputError, match=message):
        read_cells(SCALE, ReadOptions(missing=(entry,)))


def test_only_a_model_that_uses_the_column_is_blocked(tmp_path, capsys):
    path = tmp_path / "air.csv"
    path.write_text("co,t,y\n2,1,5\n-200,2,1\n1,4,3\n4,3,9\n-200,7,2\n3,5,7\n5,9,11\n")

    def run_fit(*arguments):
        status = main(["fit", str(path), "--json", *arguments])
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)["n"]

    assert "--missing co=-200" in run_fit()
    assert run_fit("--predictors", "t") == 7
    assert run_fit("--missing", "-999", "-200") == run_fit("--missing", "co=-200") == 5
    assert run_fit("--not-missing", "-200") == 7


@pytest.mark.parametrize(
    ("others", "is_level"),
    [
        (["EMEA", "APJ", "LATAM"], True),
        (["NO", "SE", "DK"], True),
        (["YES", "NO"], False),
        (["MALE", "FEMALE"], False),
        (["TRUE", "FALSE"], False),
        (["LOW", "HIGH"], False),
        (["M", "F"], False),
        (["Asia", "Europe"], False),
    ],
)
def test_na_is_a_level_only_among_upper_case_codes(others, is_level):
    assert ("NA" in read_column([*others, "NA"] * 3).levels) is is_level


def test_na_among_codes_is_asked_about_if_the_numbers_have_na_too():
    text = "state,y\nTX,1\nNA,2\nCA,NA\nTX,4\nCA,3\nNA,5\n"
    (question,) = read_table_from_pasted_text(text, "paste").questions
    results = [read_table_from_pasted_text(text, "paste", answer.options) for answer in question.answers]
    assert [result.table.columns[0].levels for result in results] == [("CA", "TX"), ("CA", "NA", "TX")]
    assert not any(result.questions for result in results)


@pytest.mark.parametrize("mark", [":", "*", "***", "…", "_", "/", "//", "-.-", "(-)", "!", ". ."])
@pytest.mark.parametrize("index", [0, 2, 4])
def test_punctuation_among_numbers_is_missing(mark, index):
    cells = ["1.5", "2.5", "3.5", "4.5"]
    cells.insert(index, mark)
    text = "y\tx\n" + "".join(f"{row * 3 % 5}\t{cell}\n" for row, cell in enumerate(cells))
    column = read_table_from_pasted_text(text, "paste").table.get_column("x")
    assert not column.parse_error
    assert_array_equal(column.values, np.insert([1.5, 2.5, 3.5, 4.5], index, NAN))


def test_punctuation_without_numbers_is_a_category():
    column = read_column(["*", "**", "*", "**", "***"])
    assert (column.kind, column.levels) == (ColumnKind.CATEGORY, ("*", "**", "***"))


@pytest.mark.parametrize(
    ("cells", "unit"), [(["£12.50", " £ -   ", "£(3.00)"], "£"), (["12,50 €", "- €", "-3,00 €"], "€")]
)
def test_a_dash_beside_a_currency_sign_is_zero(cells, unit):
    column = read_column(cells)
    assert (column.values.tolist(), column.unit, column.parse_error) == ([12.5, 0, -3], unit, "")

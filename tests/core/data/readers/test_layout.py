"""Locating the table in a text file."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from core.data.readers import delimited
from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text
from core.data.table import ColumnKind

ROWS = "1.5,20,7\n2.5,10,9\n4,40,8\n3,35,2\n"
X, Y, Z = [1.5, 2.5, 4, 3], [20, 10, 40, 35], [7, 9, 8, 2]
TABLE = {"x": X, "y": Y, "z": Z}
NAN = np.nan


def read_paste(text, **options):
    return read_table_from_pasted_text(text, "paste", ReadOptions(**options))


def get_contents(result):
    assert not result.questions
    return {
        column.name: column.values.tolist()
        if column.is_numeric
        else [None if np.isnan(code) else column.levels[int(code)] for code in column.values]
        for column in result.table.columns
    }


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n" + ROWS,
        "x,y,z\n" + ROWS.rstrip(),
        "\ufeffx,y,z\n" + ROWS + "\n\n,,\n",
        ("x,y,z\n" + ROWS).replace("\n", "\r"),
        ("x,y,z\n" + ROWS).replace(",", " , "),
        ("x,y,z\n" + ROWS).replace(",", ";").replace(".", ","),
        ("x,y,z\n" + ROWS).replace(",", "|"),
        ("x,y,z\n" + ROWS).replace(",", "   "),
        "sep=:\n" + ("x,y,z\n" + ROWS).replace(",", ":"),
        '"x", "y", "z"\n' + ROWS,
        "# x y z\n" + ROWS.replace(",", " "),
    ],
)
def test_a_clean_table_has_no_notes(text):
    result = read_paste(text)
    assert get_contents(result) == TABLE
    assert result.has_no_import_issues


@pytest.mark.parametrize(
    ("text", "expected_note"),
    [
        ("Survey\n\nx,y,z\n" + ROWS, "row 1"),
        ("Survey, north pier, May\nx,y,z\n" + ROWS, "row 1"),
        ('The "big survey\nx,y,z\n' + ROWS, "row 1"),
        ("Operator,Jo\nRun,17\nDate,2026-01-02\n\nx,y,z\n" + ROWS, "rows 1, 2, 3"),
        ("Run,17\nGain,2.5\nx,y,z\n" + ROWS, "rows 1, 2"),
        ("# one, two, three\n# 4,5,6\nx,y,z\n" + ROWS, "rows 1, 2"),
        ("Harbour water survey\n\nx y z\n" + ROWS.replace(",", " "), "row 1"),
        ("x,y,z\n(m),kg,\n" + ROWS, "units"),
        ("x,y,z\n-,,-\n" + ROWS, "units"),
        ("x,y,z\npupils,rooms,floors\n" + ROWS, "units"),
        ("x,y,z\n" + ROWS.replace("\n4", "\n\n,,\n4"), "2 blank rows"),
        ("x,y,z\n" + ROWS.replace("\n4", "\n# cleaned, then 2, 3\n4"), "comment (row 4)"),
        ("x,y,z\n" + ROWS.replace("\n4", "\nx,y,z\n4"), "header (row 4)"),
        ("x,y,z\n" + ROWS.replace("\n4", "\n1,5,2,3\n4"), "more cells than the table has columns (row 4)"),
        ("x y z\n" + ROWS.replace("\n4", "\n1,5\n4").replace(",", " "), "too few cells"),
        ("x,y,z\n" + ROWS + "Total,105,26\n", "“Total”"),
        ("x,y,z\n" + ROWS + "11,105,26\n", "sums"),
        ("x,y,z\n" + ROWS + ",105,26\n", "sums"),
        ("x,y,z\n" + ROWS + "\nMean,26.25,6.5\nMax,40,9\n", "“Max”"),
        ("x,y,z\n" + ROWS + "Source: the port, 2026\nProvisional\n", "rows 6, 7"),
        ("x,y,z,\n" + ROWS.replace("\n", ",\n"), "empty column"),
        ("|x|y|z|\n|---|--:|---|\n" + "".join(f"|{r}|\n" for r in ROWS.replace(",", "|").split()), "empty"),
    ],
)
def test_what_is_skipped_is_noted(text, expected_note):
    result = read_paste(text)
    assert get_contents(result) == TABLE
    assert expected_note in " ".join(result.table.notes)
    assert not result.has_no_import_issues


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ROWS, {"V1": X, "V2": Y, "V3": Z}),
        ("Survey\n" + ROWS, {"V1": X, "V2": Y, "V3": Z}),
        ("a,1\nb,2\nc,4\n", {"V1": ["a", "b", "c"], "V2": [1, 2, 4]}),
        ("0,1,2\n0.5,1.5,2.5\n", {"0": [0.5], "1": [1.5], "2": [2.5]}),
        ("2021,2022,2023\n" + ROWS, {"2021": X, "2022": Y, "2023": Z}),
        ("octane,900,902\n" + ROWS, {"octane": X, "900": Y, "902": Z}),
        ("x,a,a\n" + ROWS, {"x": X, "a (1)": Y, "a (2)": Z}),
        ("a (1),a,a\n" + ROWS, {"a (1)": X, "a (2)": Y, "a (3)": Z}),
        (",Left,Right\nx,size,size\n" + ROWS, {"x": X, "Left size": Y, "Right size": Z}),
        (",y\n0,5\n1,7\n", {"V1": [0, 1], "y": [5, 7]}),
        ('"y"\n"a" 5\n"b" 7\n', {"V1": ["a", "b"], "y": [5, 7]}),
        ("a,b\nu,low\nv,3\nw,low\nz,low\n", {"a": [*"uvwz"], "b": ["low", "3", "low", "low"]}),
        ("x,y\n1,2\n3,4,ok\n5,6\n", {"x": [1, 5], "y": [2, 6]}),
        ('a,y\n"say \\"hi, you\\"",1\nb,2\n', {"a": ['say "hi, you"', "b"], "y": [1, 2]}),
        ("Results\nx y\n1 2\n3 5\n", {"x": [1, 3], "y": [2, 5]}),
        ("x\n1\n2.5\n", {"x": [1, 2.5]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1 234\n2 500\n", {"x": [1234, 2500]}),
        ("body mass\n1\n2\n", {"body mass": [1, 2]}),
        ("city\nNew York\nLa Paz\n", {"city": ["New York", "La Paz"]}),
        ("1,5;2,5\n3,5;4,5\n", {"V1": [1.5, 3.5], "V2": [2.5, 4.5]}),
        ("x y\n1,5 2,5\n3,5 4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("x^2,y\n1,2\n3,5\n", {"x^2": [1, 3], "y": [2, 5]}),
        ("tags,y\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "y": [1, 2]}),
        ("a,b\ty\nu,v\t1 \nw,z\t2 \n", {"a,b": ["u,v", "w,z"], "y": [1, 2]}),
        (
            "at;y\nElm, 4, rear;1\nOak, 7;2\nAsh, 9;4\n",
            {"at": ["Elm, 4, rear", "Oak, 7", "Ash, 9"], "y": [1, 2, 4]},
        ),
        ("x,y\n5 kg,3 m\n6 kg,2 m\n", {"x": [5, 6], "y": [3, 2]}),
        ("# a; b\n# c; 1\n# d; 2\n# e; 3\nx y\n1 2\n3 5\n", {"x": [1, 3], "y": [2, 5]}),
        ("Dry, warm\nLow, slow\nOld, new\nx\ty\n1\t2\n", {"x": [1], "y": [2]}),
        ("who;y\nLee, A;1\nKim, B;2\n", {"who": ["Lee, A", "Kim, B"], "y": [1, 2]}),
        ('a,y\n"two\nlines, ""so""",1\nb,2\n', {"a": ['two\nlines, "so"', "b"], "y": [1, 2]}),
        ('a,y\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "y": [1, 2]}),
        ('a,y\n"open,1\nb,2\nc,3\n', {"a": ['"open', "b", "c"], "y": [1, 2, 3]}),
        ("a,y\n#1,5\n#ff0000,7\n# of cars,9\n", {"a": ["#1", "#ff0000", "# of cars"], "y": [5, 7, 9]}),
        ("a,y\nb,5\nTotal,7\nc,9\n", {"a": ["b", "Total", "c"], "y": [5, 7, 9]}),
        ("a,y\nJo,5\nAl,9\nMax,7.5\n", {"a": ["Jo", "Al", "Max"], "y": [5, 9, 7.5]}),
        ("a,y\nAverage,5\nGood,9\nAverage,7\n", {"a": ["Average", "Good", "Average"], "y": [5, 9, 7]}),
        ("a,y\nUp,5\nHer,9\nTotal Recall,8\n", {"a": ["Up", "Her", "Total Recall"], "y": [5, 9, 8]}),
        ("a,y\nb,5\nc,9\nd,\n", {"a": ["b", "c", "d"], "y": [5, 9, NAN]}),
        ("x,y\nNA,NA\n1,2\n3,4\n", {"x": [NAN, 1, 3], "y": [NAN, 2, 4]}),
        ("a,x,y\nb,,\nc,1,2\nd,3,4\n", {"a": ["b", "c", "d"], "x": [NAN, 1, 3], "y": [NAN, 2, 4]}),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", {"x": [1, 4, 6], "y": [2, 5, 7], "z": [3, NAN, 8]}),
        ("x,y,z\n1,2,\n4,5,\n", {"x": [1, 4], "y": [2, 5], "z": [NAN, NAN]}),
        (
            "  x    y    z\n1.0    2    3\n4.0         6\n7.0    8    9\n      11   12\n",
            {"x": [1, 4, 7, NAN], "y": [2, NAN, 8, 11], "z": [3, 6, 9, 12]},
        ),
        (
            "car         fuel use\nMazda RX4       21.0\nValiant         18.1\nFiat 128        32.4\n",
            {"car": ["Mazda RX4", "Valiant", "Fiat 128"], "fuel use": [21, 18.1, 32.4]},
        ),
    ],
)
def test_headers_and_rows(text, expected):
    assert_equal(get_contents(read_paste(text)), expected)


@pytest.mark.parametrize(
    ("text", "expected_note"),
    [
        ("a,y\nb,5\nTotal,7\nc,9\n", "(row 3) is labelled like a total"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "short row (row 3)"),
        ('y,a\n1,b\n2,"\n3,"\n4,c\n', "check its quotes"),
        ("a,y\naa,1\nAa,2\nAA,4\naa,3\nAa,5\n", "different categories"),
        ("a,y\naabb,1\nAabb,2\nAABB,4\naabb,3\nAabb,5\n", "different categories"),
        ("a,y\nAaa,1\nAAA,2\nAaa,4\nAAA,3\n", "different categories"),
    ],
)
def test_suspicious_rows_are_kept_and_noted(text, expected_note):
    assert expected_note in " ".join(read_paste(text).table.notes)


def test_decimal_commas_between_commas_are_a_parse_error():
    result = read_paste("x,y\n1,5,2,5\n3,5,4,5\n")
    assert all("2 names" in column.parse_error for column in result.table.columns)


def test_an_invalid_cell_does_not_make_the_first_row_a_header():
    assert "1.5kg" in read_paste("x,y,z\n" + ROWS.replace("1.5", "1.5kg")).table.columns[0].parse_error
    assert "1.5kg" in read_paste("a,x\nb,1.5kg\nc,2\nd,3\ne,4\n").table.columns[1].parse_error


def test_text_in_the_first_and_last_data_rows_is_invalid():
    x = read_paste("a,x\nb,lost\nc,late\nd,1\ne,2\nf,3\nNew York City,pending\n").table.get_column("x")
    assert "“lost” in row 2" in x.parse_error
    assert "3 such cells" in x.parse_error


def test_a_second_table_is_not_merged_silently():
    result = read_paste("x,y,z\n" + ROWS + "\np,q,r\n" + ROWS * 2)
    assert get_contents(result) == TABLE
    assert "--header-row 7" in result.table.notes[0]
    without_blank_row = read_paste("x,y,z\n" + ROWS + "p,q,r\n" + ROWS * 2)
    assert all("row 6" in column.parse_error for column in without_blank_row.table.columns)


def test_options_override_detection():
    assert list(get_contents(read_paste("1,2,3\n" + ROWS, header_row=1))) == ["1", "2", "3"]
    assert get_contents(read_paste("2021,2022,2023\n" + ROWS, header_row=0))["V1"] == [2021, *X]
    assert get_contents(read_paste("x!y\n1,5!2\n", separator="!", decimal="comma")) == {"x": [1.5], "y": [2]}


def test_the_preview_gives_each_row_its_line_and_role():
    result = read_paste('Survey\n\nx,"y\nall"\nm,kg\n' + "1.5,2\n" * 100 + "Total,200\nNote: none\n")
    rows = [(row.line, row.role) for row in result.preview]
    assert rows[:5] == [(1, "title"), (2, "blank"), (3, "header"), (5, "units"), (6, "data")]
    assert rows[-3:] == [(105, "data"), (106, "total"), (107, "note")]
    assert len(rows) == 48
    assert result.preview[-2].cells == ("Total", "200")
    assert [column.unit for column in result.table.columns] == ["m", "kg"]
    resolved = result.resolved_options
    assert (resolved.header_row, resolved.separator, resolved.decimal) == (3, ",", ".")


def test_irregular_cells_in_later_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    rows = [f'{row};{row % 7};"a\n{row % 3}"' for row in range(4000)]
    rows[2500] = "1.000;NA;b"
    rows[3000] = "2,5;12kg;b"
    rows[3500] = '7;7;5" nail'
    x, y, label = read_paste("x;y;label\n" + "\n".join(rows)).table.columns
    assert x.values[[2499, 2500, 3000, 3500, 3999]].tolist() == [2499, 1000, 2.5, 7, 3999]
    assert "“12kg” in row 6001" in y.parse_error
    assert set(label.levels) == {"a\n0", "a\n1", "a\n2", "b", '5" nail'}


@pytest.mark.parametrize("variant", ["Male", "MALE", "male."])
def test_spelling_variants_of_a_level_are_merged(variant):
    text = "a,y\nmale,1\n{},2\nfemale,4\nmale,3\nfemale,5\n"
    assert_equal(
        get_contents(read_paste(text.format(variant))), get_contents(read_paste(text.format("male")))
    )
    assert f"“{variant}” was taken as “male”" in read_paste(text.format(variant)).table.notes[0]
    unmerged = read_table_from_pasted_text(
        text.format(variant), "t", ReadOptions(types=(("a", ColumnKind.CATEGORY),))
    )
    assert len(unmerged.table.get_column("a").levels) == 3


@pytest.mark.parametrize("labels", [("Subtotal",) * 3, ("North total", "South total", "West total")])
def test_subtotals_are_skipped(labels):
    groups = ["North,2020,1,10\nNorth,2020,2,25\n", "South,2020,4,7\nSouth,2020,8,9\n", "West,2020,5,3\n"]
    sums = ["2020,3,35", ",12,16", ",5,3"]
    head = "region,year,x,y\n"
    report = head + "".join(
        f"{rows}{label},{cells}\n" for rows, label, cells in zip(groups, labels, sums, strict=True)
    )
    for ending in ("", "Grand total,,20,54\n"):
        assert_equal(
            get_contents(read_paste(report + ending)), get_contents(read_paste(head + "".join(groups)))
        )


def test_subtotals_are_skipped_in_a_long_report():
    table = read_paste(
        "region,x,y\n" + ("North,1,2\n" * 9 + "Subtotal,9,18\n") * 11_000 + "South,3,4\n"
    ).table
    assert (table.row_count, table.get_column("x").values.max()) == (99_001, 3)


def test_a_rating_that_adds_up_by_chance_is_data():
    rng = np.random.default_rng(0)
    rows = (f"{rng.choice(['Good', 'Average', 'Poor'])},{x},{y}\n" for x, y in rng.integers(1, 6, (300, 2)))
    assert read_paste("rating,x,y\n" + "".join(rows)).table.row_count == 300


def test_commas_in_labels_and_thousands_do_not_outweigh_spaces():
    text = "site x y\na,b -196.2 398.6\na,b 1,139.7 -1,083.3\nc 930.5 273.1\na,b 5.5 7.5\n"
    assert read_table_from_pasted_text(text, "paste").table.get_column("y").values.tolist() == [
        398.6,
        -1083.3,
        273.1,
        7.5,
    ]

"""Formats, encodings, limits and failures."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from numpy.testing import assert_array_equal

from core.data.readers import delimited, limits
from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table
from core.data.table import ColumnKind
from core.util.errors import Cancelled, InputError

SHEETS = {
    "About": [["A trial"], ["See the next sheet."]],
    "Plots": [
        [None, None, None, None],
        [None, "Trial of 2026", None, None],
        [None, "dose", "crop", "wet"],
        [None, 1.234, "2,5", True],
        [None, 2.125, 3.5, False],
        [None, 3.375, "4,25", True],
        [None, "Total", 10.25, None],
    ],
    "Other": [["a", "b"], [1, 2], [3, 5]],
}


def write_xlsx(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_xls(path, sheets):
    book = xlwt.Workbook()
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        for (row, column), cell in np.ndenumerate(np.array(rows, dtype=object)):
            sheet.write(row, column, cell)
    book.save(str(path))


def write_ods(path, sheets):
    with pd.ExcelWriter(path, engine="odf") as book:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)


@pytest.mark.parametrize(("suffix", "write"), [("xlsx", write_xlsx), ("xls", write_xls), ("ods", write_ods)])
def test_workbooks(tmp_path, suffix, write):
    path = tmp_path / f"trial.{suffix}"
    write(path, SHEETS)
    result = read_table(path)
    dose, crop, wet = result.table.columns
    assert dose.values.tolist() == [1.234, 2.125, 3.375]
    assert crop.values.tolist() == [2.5, 3.5, 4.25]
    assert (wet.levels, wet.values.tolist()) == (("false", "true"), [1, 0, 1])
    assert result.sheets == ("About", "Plots", "Other")
    assert (result.resolved_options.sheet, result.resolved_options.header_row) == ("Plots", 3)
    assert "“Plots”" in result.table.notes[0]
    assert read_table(path, ReadOptions(sheet="other")).table.get_column("b").values.tolist() == [2, 5]
    with pytest.raises(InputError, match="About, Plots, Other"):
        read_table(path, ReadOptions(sheet="Nope"))


def test_dates_and_errors_in_a_sheet(tmp_path):
    rows = [["when", "y"], [date(1970, 1, 3), 1], [datetime(1970, 1, 4, 12), "#DIV/0!"], [None, 1e-7]]
    write_xlsx(tmp_path / "log.xlsx", {"Log": rows})
    result = read_table(tmp_path / "log.xlsx")
    when, y = result.table.columns
    assert when.kind is ColumnKind.DATE
    assert_array_equal(when.values, [2, 3.5, np.nan])
    assert_array_equal(y.values, [1, np.nan, 1e-7])
    assert result.has_no_import_issues


def test_parquet(tmp_path):
    pl.DataFrame(
        {
            "2026": [1, None, 3],
            "price": [Decimal("1.234"), Decimal("2.500"), None],
            "when": [datetime(1970, 1, day, 6, tzinfo=UTC) for day in (1, 2, 3)],
            "kind": pl.Series(["Total", "a", "Total"], dtype=pl.Categorical),
            "nested": [[1], [2], [3]],
        }
    ).write_parquet(tmp_path / "d[1].parquet")
    table = read_table(tmp_path / "d[1].parquet").table
    expected = [[1, np.nan, 3], [1.234, 2.5, np.nan], [0.25, 1.25, 2.25], [1, 0, 1]]
    assert_array_equal([column.values for column in table.columns], expected)
    assert [column.kind for column in table.columns] == ["number", "number", "date", "category"]
    assert "“nested”" in table.notes[0]


@pytest.mark.parametrize(
    ("encoding", "name", "requested"),
    [
        ("utf-8", "größe µm", None),
        ("utf-8-sig", "größe µm", None),
        ("utf-16", "größe µm", None),
        ("cp1252", "größe €", None),
        ("cp1251", "размер", "cp1251"),
        ("utf-16-le", "size", "utf-16-le"),
    ],
)
def test_encodings(tmp_path, encoding, name, requested):
    (tmp_path / "t.csv").write_bytes(f"{name},y\r\n1,2\r\n3,5\r\n".encode(encoding))
    table = read_table(tmp_path / "t.csv", ReadOptions(encoding=requested)).table
    assert (table.name, table.get_column(name).values.tolist()) == ("t.csv", [1, 3])


@pytest.mark.parametrize(
    ("contents", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b" \n,,\n", {}, "is empty"),
        (b"x,y\n", {}, "no rows"),
        (bytes(range(256)), {}, "not text"),
        (b'[{"x": 1}]', {}, "JSON"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0 cut short", {}, "damaged"),
        (b"PAR1\x15 cut short", {}, "damaged"),
        (b"x\n\xe9\n", {"encoding": "utf-8"}, "not utf-8"),
        (b"x\n1\n", {"encoding": "klingon"}, "unknown"),
        (b"x\n1\n", {"sheet": "One"}, "not a workbook"),
    ],
)
def test_failures_name_their_cause(tmp_path, contents, options, cause):
    (tmp_path / "t.csv").write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.csv", ReadOptions(**options))


def test_paths_that_cannot_be_read(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path)

    def raise_permission_error(path):
        raise PermissionError

    (tmp_path / "t.csv").touch()
    monkeypatch.setattr(Path, "read_bytes", raise_permission_error)
    with pytest.raises(InputError, match="permission"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("limit", "file"),
    [(limit, "t.csv") for limit in ("MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS")]
    + [("MAX_UNPACKED_BYTES", "t.xlsx"), ("MAX_SHEET_CELLS", "t.xlsx"), ("MAX_ROWS", "t.parquet")],
)
def test_limits(tmp_path, monkeypatch, limit, file):
    frame = pl.DataFrame({"x": [1, 2, 3], "y": [2, 5, 4], "z": [0, 1, 0]})
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    write_xlsx(tmp_path / "t.xlsx", {"One": [frame.columns, *frame.rows()]})
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="the limit is 2"):
        read_table(tmp_path / file)


def test_progress_increases_and_can_cancel(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 10_000)
    (tmp_path / "t.csv").write_text("x,y\n" + "1.5,a\n" * 20_000)
    fractions = []
    assert read_table(tmp_path / "t.csv", progress=fractions.append).table.row_count == 20_000
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(set(fractions)) > 12

    def cancel_midway(fraction):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        read_table(tmp_path / "t.csv", progress=cancel_midway)

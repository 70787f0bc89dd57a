"""The rows that the preview shows: their numbers and their cells."""

import openpyxl
import polars as pl
from PySide6.QtCore import Qt

from tests.gui.documents.importing.user import CLEAN_CSV

STORED_FLOATS = [740.5563199999999, -1 / 3, 2.5, 1.1e-7]
EXPECTED_TEXTS = ["740.55632", "-0.333333…", "2.5", "1.1e-07"]


def get_row_headers(user):
    rows = user.preview.raw_rows.model()
    return [rows.headerData(index, Qt.Orientation.Vertical) for index in range(rows.rowCount())]


def get_column_cells(user, column, role=Qt.ItemDataRole.DisplayRole):
    rows = user.preview.raw_rows.model()
    return [rows.index(index, column).data(role) for index in range(rows.rowCount())]


def test_a_row_has_its_number_in_the_file_and_in_the_table(user):
    lines = [f"{i * i % 11},{i}.5\n" + "\n" * (i in (2, 60)) for i in range(1, 101)]
    user.import_contents("Title\na,y\n" + "".join(lines))
    cell_by_header = dict(zip(get_row_headers(user), get_column_cells(user, 1), strict=True))
    assert [cell_by_header[header] for header in ("3  →  1", "6  →  3", "104  →  100")] == [
        "1.5",
        "3.5",
        "100.5",
    ]
    assert "…" in cell_by_header and user.preview.numbering_label.isVisible()
    user.click_button("Open")
    assert list(user.state.source.data.get_column("y").values[[0, 2, 99]]) == [1.5, 3.5, 100.5]


def test_a_cell_of_two_lines_is_no_gap(user):
    user.import_contents("Title\n" + CLEAN_CSV.replace("a,b", '"a\nin cm",b'))
    assert get_row_headers(user)[1:3] == ["2  header", "4  →  1"]


def test_a_workbooks_numbers_appear_as_in_the_table_and_stay_exact(user):
    workbook, versions = openpyxl.Workbook(), ["1.10", "1.2.3", "v2", "12345678901234567890"]
    for row in [["Title"], ["version", "a", "y"], *zip(versions, [1, 4, 2, 8], STORED_FLOATS, strict=True)]:
        workbook.active.append(row)
    workbook.save(user.directory / "book.xlsx")
    user.drop_file(user.directory / "book.xlsx")
    user.wait_for_import()
    assert (get_column_cells(user, 0)[2:], get_column_cells(user, 2)[2:]) == (versions, EXPECTED_TEXTS)
    assert list(user.preview.import_result.reading.table.get_column("y").values) == STORED_FLOATS


def test_parquet_has_no_row_0_and_its_numbers_appear_likewise(user):
    pl.DataFrame({"a": [1, 4, 2, 8], "y": STORED_FLOATS}).write_parquet(user.directory / "table.parquet")
    user.drop_file(user.directory / "table.parquet")
    user.wait_for_import()
    user.press_key(Qt.Key.Key_I)
    assert (get_row_headers(user)[:2], get_column_cells(user, 1)[1:4]) == (
        ["header", "1  →  1"],
        EXPECTED_TEXTS[:3],
    )


def test_text_appears_as_written_and_a_long_cell_has_a_tooltip(user):
    name = "the height of the plant <in cm> at the end of the season"
    user.import_contents("Title\n" + CLEAN_CSV.replace("3.5", "740.5563199999999").replace("y", name))
    assert get_column_cells(user, 2)[2] == "740.5563199999999"
    tooltips = get_column_cells(user, 2, Qt.ItemDataRole.ToolTipRole)
    assert "&lt;in cm&gt; at the end of the season" in tooltips[1] and tooltips[2] is None

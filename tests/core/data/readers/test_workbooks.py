"""Merged, hidden, uncalculated, outlying and percent cells, and unreadable sheets."""

import io
import re
import threading
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import openpyxl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from odf import table as odf_table
from odf.opendocument import OpenDocumentSpreadsheet
from odf.text import P

from core.data.readers import limits
from core.data.readers.options import ReadOptions, ReadOptionsError
from core.data.readers.read import read_table
from core.data.readers.workbooks import calamine, xlsx_scan
from core.data.readers.workbooks.ods import OdsReader
from core.data.readers.workbooks.sheet import is_percent_format
from core.data.readers.workbooks.xlsx import XlsxReader
from core.io.project.document import load_document, save_document
from core.plot_data.table.cell_parsing import parse_cell
from core.statistics.prediction.new_rows import match_columns_to_predictors, read_new_rows
from core.util.arrays import ignore_progress
from core.util.errors import Cancelled, InputError
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_state_from_table


class Percent(float):
    pass


@dataclass
class SheetSpec:
    """Indexes are zero-based. A merged range is (first row, last row, first column, last column)."""

    rows: list
    extra_cells: dict = field(default_factory=dict)
    merged: tuple = ()
    hidden_rows: tuple = ()
    hidden_columns: tuple = ()

    def get_cells(self):
        cells = {(i, j): value for i, row in enumerate(self.rows) for j, value in enumerate(row)}
        return {key: value for key, value in (cells | self.extra_cells).items() if value is not None}


def write_xlsx(path, *specs):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for index, spec in enumerate(specs):
        sheet = book.create_sheet(f"S{index + 1}")
        for (row, column), value in spec.get_cells().items():
            cell = sheet.cell(row + 1, column + 1, float(value) if isinstance(value, Percent) else value)
            if isinstance(value, Percent):
                cell.number_format = "0.0%"
        for top, bottom, left, right in spec.merged:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
        for row in spec.hidden_rows:
            sheet.row_dimensions[row + 1].hidden = True
        for column in spec.hidden_columns:
            sheet.column_dimensions[openpyxl.utils.get_column_letter(column + 1)].hidden = True
    book.save(path)


def write_xls(path, *specs):
    book = xlwt.Workbook()
    percent, general = xlwt.easyxf(num_format_str="0%"), xlwt.easyxf()
    for index, spec in enumerate(specs):
        sheet = book.add_sheet(f"S{index + 1}")
        for position, value in spec.get_cells().items():
            sheet.write(*position, value, percent if isinstance(value, Percent) else general)
        for bounds in spec.merged:
            sheet.merge(*bounds)
        for row in spec.hidden_rows:
            sheet.row(row).hidden = True
        for column in spec.hidden_columns:
            sheet.col(column).hidden = True
    book.save(str(path))


def create_ods_cell(value):
    if not isinstance(value, str):
        value_type = "percentage" if isinstance(value, Percent) else "float"
        return odf_table.TableCell(valuetype=value_type, value=value)
    if value.startswith("="):
        return odf_table.TableCell(formula=f"of:{value}")
    cell = odf_table.TableCell(valuetype="string")
    cell.addElement(P(text=value))
    return cell


def write_ods(path, *specs):
    book = OpenDocumentSpreadsheet()
    for index, spec in enumerate(specs):
        sheet = odf_table.Table(name=f"S{index + 1}")
        for column in range(max(spec.hidden_columns, default=0) + 1):
            visibility = "collapse" if column in spec.hidden_columns else "visible"
            sheet.addElement(odf_table.TableColumn(visibility=visibility))
        spans = {
            (top, left): (bottom - top + 1, right - left + 1) for top, bottom, left, right in spec.merged
        }
        last_row = last_column = -1
        for (row, column), value in sorted(spec.get_cells().items()):
            if row > last_row + 1:
                sheet.addElement(odf_table.TableRow(numberrowsrepeated=row - last_row - 1))
            if row > last_row:
                element = odf_table.TableRow(visibility="filter" if row in spec.hidden_rows else "visible")
                sheet.addElement(element)
                last_column = -1
            if column > last_column + 1:
                element.addElement(odf_table.TableCell(numbercolumnsrepeated=column - last_column - 1))
            cell = create_ods_cell(value)
            if (row, column) in spans:
                cell.setAttribute("numberrowsspanned", spans[row, column][0])
                cell.setAttribute("numbercolumnsspanned", spans[row, column][1])
            element.addElement(cell)
            last_row, last_column = row, column
        book.spreadsheet.addElement(sheet)
    book.save(path)


def rewrite_member(path, member_name, transform):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    transformed = transform(members[member_name])
    assert transformed != members[member_name]
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in (members | {member_name: transformed}).items():
            archive.writestr(name, contents)


def get_values(result):
    return {column.name: column.values.tolist() for column in result.table.columns}


def join_notes(result):
    return " ".join(result.table.notes)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book"


parametrize_formats = pytest.mark.parametrize("write", [write_xlsx, write_xls, write_ods])
FIRST_SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["load", "sag"], [2, 1.5], [3, 2.25], [5, 4.5], [8, 6.75], [9, 8.5]]
EXPECTED = {"load": [2, 3, 5, 8, 9], "sag": [1.5, 2.25, 4.5, 6.75, 8.5]}


@parametrize_formats
def test_merged_cells_fill_their_rows(path, write):
    rows = [
        ["Kiln trial"],
        ["clay", "heat", "before", "after"],
        ["red", 900, 4.5, 3.5],
        [None, None, 5.5, None],
        [None, 950, 6.5, 2.5],
        ["white", None, 7.5, 1.5],
        [None, None, 8.5, 0.5],
        ["Source: the kiln's own log"],
    ]
    merged = [
        (0, 0, 0, 3),
        (2, 4, 0, 0),
        (5, 6, 0, 0),
        (2, 3, 1, 1),
        (4, 5, 1, 1),
        (3, 3, 2, 3),
        (7, 7, 0, 3),
    ]
    write(path, SheetSpec(rows, merged=merged))
    result = read_table(path)
    values = get_values(result)
    assert values["clay"] == [0, 0, 0, 1, 1]
    assert_array_equal(values["heat"], [900, 900, 950, 950, np.nan])
    assert values["after"] == [3.5, 5.5, 2.5, 1.5, 0.5]
    assert "5 merged cells" in join_notes(result)
    assert result.preview[3].cells == ("red", "900", "5.5", "5.5")


@parametrize_formats
def test_record_merged_over_two_rows_is_read_once(path, write):
    rows = [ROWS[0], *(cells for row in ROWS[1:] for cells in (row, []))]
    merged = [(row, row + 1, column, column) for row in range(1, 10, 2) for column in (0, 1)]
    write(path, SheetSpec(rows, merged=merged))
    assert get_values(read_table(path)) == EXPECTED


@parametrize_formats
def test_hidden_columns_are_not_in_the_default_model(path, write):
    extras = [["check", "cost"], [7, 31], [1, 12], [8, 44], [2, 19], [4, 27]]
    rows = [[None, a, load, sag, b] for (load, sag), (a, b) in zip(ROWS, extras, strict=True)]
    write(path, SheetSpec(rows, hidden_rows=(2, 4), hidden_columns=(1, 4)))
    result = read_table(path)
    state = create_state_from_table(result, path)
    assert (state.model.response_name, state.model.predictor_names) == ("sag", ("load",))
    assert create_state_from_table(result, path, ModelOptions(formula="sag ~ .")).model.predictor_names == (
        "load",
    )
    assert create_state_from_table(result, path, ModelOptions("cost", ("check",))).model.predictor_names == (
        "check",
    )
    assert get_values(result)["load"] == EXPECTED["load"]
    assert "2 hidden columns (“check” and “cost”)" in join_notes(result)
    assert "2 rows hidden or filtered out in the sheet (rows 3, 5)" in join_notes(result)
    assert [column.is_hidden for column in reopen_state(state, path).source.data.columns] == [1, 0, 0, 1]


def reopen_state(state, path):
    save_document(state, path.with_suffix(".plumb"))
    return load_document(path.with_suffix(".plumb"))


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
@pytest.mark.parametrize("results", [["=A2*2"] * 5, [4, 7, "=A4*2", 15, "=A6*2"]])
def test_formulas_without_results_stop_only_their_models(path, write, results):
    write(path, SheetSpec([[*row, value] for row, value in zip(ROWS, ["twice", *results], strict=True)]))
    result = read_table(path)
    with pytest.raises(InputError, match="formulas with no calculated result"):
        compute_least_squares(create_state_from_table(result, path))
    assert compute_least_squares(create_state_from_table(result, path, ModelOptions("sag", ("load",)))).n == 5
    (question,) = result.questions
    answered = read_table(path, question.answers[0].options).table.get_column("twice")
    assert not answered.parse_error
    assert_array_equal(answered.values, [np.nan if isinstance(value, str) else value for value in results])


@pytest.mark.parametrize(
    ("results", "needs_calculation", "expected"),
    [
        (["0", "0"], True, None),
        (["0", "0"], False, [0, 0]),
        (["0", "7"], True, [0, 7]),
        (["", "7"], False, [np.nan, 7]),
    ],
)
def test_stored_zero_is_a_placeholder_only_before_calculation(path, results, needs_calculation, expected):
    write_xlsx(path, SheetSpec([*ROWS, [10, "=A7"], [11, "=A8"]]))
    cells = (f"{' t="str"' * (not result)}><f>A1</f><v>{result}</v>" for result in results)
    rewrite_member(path, FIRST_SHEET, lambda xml: re.sub(r"><f>A\d</f><v ?/>", lambda _: next(cells), xml))
    if not needs_calculation:
        rewrite_member(path, "xl/workbook.xml", lambda xml: xml.replace('fullCalcOnLoad="1"', ""))
    sag = read_table(path).table.get_column("sag")
    assert ("2 formulas with no calculated result (rows 7, 8)" in sag.parse_error) == (expected is None)
    assert_array_equal(sag.values[5:], expected or [np.nan, np.nan])


def test_uncalculated_total_does_not_stop_the_fit(path):
    rows = [[name, *row] for name, row in zip(["beam", *"abcde"], ROWS, strict=True)]
    write_xlsx(path, SheetSpec([*rows, ["Total", "=SUM(B2:B6)", "=SUM(C2:C6)"]]))
    assert compute_least_squares(create_state_from_table(read_table(path), path)).n == 5


@pytest.mark.parametrize(
    ("write", "position", "reference"),
    [
        (write_xlsx, (1_048_575, 94), "CQ1048576"),
        (write_xlsx, (1_048_575, 16_383), "XFD1048576"),
        (write_xlsx, (2, 16_383), "XFD3"),
        (write_ods, (1_048_575, 16_383), "XFD1048576"),
        (write_xls, (65_535, 25), "Z65536"),
    ],
)
@pytest.mark.parametrize("value", [17, "x"])
def test_outlying_cell_is_skipped_without_allocating_its_rectangle(
    path, monkeypatch, write, position, reference, value
):
    write(path, SheetSpec(ROWS, {position: value}))
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 100)
    result = read_table(path)
    assert get_values(result) == EXPECTED
    assert result.table.notes == (f"Skipped 1 stray cell far from the table ({reference}).",)


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_distant_table_keeps_its_row_numbers(path, write):
    cells = {(700_000 + i, 9_000 + j): value for i, row in enumerate(ROWS) for j, value in enumerate(row)}
    write(path, SheetSpec([], cells, hidden_rows=(700_002,)))
    result = read_table(path)
    assert (get_values(result), result.resolved_options.header_row) == (EXPECTED, 700_001)
    assert "(row 700003)" in join_notes(result)
    assert get_values(read_table(path, ReadOptions(header_row=700_001))) == EXPECTED


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(
    cells=st.dictionaries(
        st.tuples(st.integers(0, 5) | st.integers(0, 10**6), st.integers(0, 5) | st.integers(0, 16_000)),
        st.integers(-99, 99) | st.sampled_from(["a<b", 'r="B7"', "</row>", "é&", Percent(0.25)]),
        max_size=12,
    )
)
def test_random_cells_are_read_at_their_positions(cells):
    expected = {
        (*position, *((None, value) if isinstance(value, str) else (value, None)), isinstance(value, Percent))
        for position, value in cells.items()
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(xlsx_scan, "CHUNK_BYTES", 301)
        monkeypatch.setattr("core.data.readers.workbooks.xlsx._PACKED_WIDTH", 5)
        for write, reader_type in ((write_xlsx, XlsxReader), (write_ods, OdsReader)):
            write(output := io.BytesIO(), SheetSpec([], cells))
            sheet = reader_type(output.getvalue(), "book", ignore_progress).read_sheet(
                "S1", "sheet", ignore_progress
            )
            assert set(sheet.cells.rows()) == expected


@pytest.mark.parametrize(
    "transform",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: re.sub(r'<c (r="\w+")([^>]*)>', r"\n<c\2 \1>", xml).replace('"', "'"),
    ],
    ids=["no references", "namespace prefix", "attribute order and quotes"],
)
def test_xml_of_other_writers(path, transform):
    rows = [["rate", "y", "z"], *([Percent(a / 100), b, 1] for a, b in ROWS[1:]), [Percent(0.1), "=A1", 1]]
    write_xlsx(path, SheetSpec(rows, hidden_rows=(3,), hidden_columns=(2,)))
    rewrite_member(path, FIRST_SHEET, transform)
    result = read_table(path)
    rate, y, z = result.table.columns
    assert (rate.unit, "(row 7)" in y.parse_error, z.is_hidden) == ("fraction", True, True)
    assert "in the sheet (row 4)" in join_notes(result)


def test_damaged_sheet_does_not_block_another(path):
    write_xlsx(path, SheetSpec(ROWS), SheetSpec(ROWS))
    rewrite_member(path, FIRST_SHEET, lambda xml: xml[: xml.index("<v>5<") + 2])
    result = read_table(path)
    assert (result.resolved_options.sheet, get_values(result)) == ("S2", EXPECTED)
    assert "Sheet “S1” of book is damaged" in join_notes(result)
    with pytest.raises(ReadOptionsError, match="“S1” of book is damaged") as raised:
        read_table(path, ReadOptions(sheet="S1"))
    assert raised.value.sheets == ("S1", "S2")


@parametrize_formats
def test_oversized_sheet_does_not_block_another(path, monkeypatch, write):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 20)
    write(path, SheetSpec(ROWS * 5), SheetSpec(ROWS))
    assert get_values(read_table(path)) == EXPECTED
    write(path, SheetSpec([["A cover"]]), SheetSpec(ROWS * 5))
    with pytest.raises(InputError, match="“S2” of book has 60 cells"):
        read_table(path)


def test_cancellation_does_not_wait_for_calamine(path, monkeypatch):
    write_xlsx(path, SheetSpec(ROWS))
    started, released = threading.Event(), threading.Event()

    class BlockingWorkbook:
        @staticmethod
        def from_filelike(_):
            started.set()
            released.wait(60)

    def cancel_once_started(_):
        if started.is_set():
            raise Cancelled

    monkeypatch.setattr(calamine, "CalamineWorkbook", BlockingWorkbook)
    with pytest.raises(Cancelled):
        read_table(path, progress=cancel_once_started)
    released.set()


@parametrize_formats
def test_progress_increases_from_zero_to_one(path, write):
    write(path, SheetSpec([["A cover"]]), SheetSpec(ROWS))
    fractions = []
    read_table(path, progress=fractions.append)
    assert (fractions, fractions[0], fractions[-1]) == (sorted(fractions), 0, 1)


@pytest.mark.parametrize(
    ("code", "expected"),
    [("0.0%", True), ("[Red]-0%;0%", True), ('0"%"', False), (r"0\%", False), ("0_%", False)],
)
def test_percent_formats(code, expected):
    assert is_percent_format(code) is expected


RATES = [5, 8, 12, 20, 25]


def write_rates(path, write, format_rate):
    rows = [["rate", "sales"], *([format_rate(rate), 100 + 3 * rate] for rate in RATES)]
    write(path, SheetSpec(rows))
    return create_state_from_table(read_table(path), path)


def predict_rows(state, source):
    design = compute_least_squares(state).design
    slope, intercept = np.polyfit(*(column.values for column in state.source.data.columns), 1)
    return (
        intercept + slope * match_columns_to_predictors(read_new_rows(source, design), design).values["rate"]
    )


@parametrize_formats
@pytest.mark.parametrize(
    "format_rate", [lambda rate: Percent(rate / 100), "{}%".format], ids=["format", "text"]
)
def test_percentage_means_the_same_in_new_rows(path, tmp_path, write, format_rate):
    opened = write_rates(path, write, format_rate)
    write(tmp_path / "new", SheetSpec([["rate"], [Percent(0.1)], [Percent(0.07)]]))
    for state in (opened, reopen_state(opened, path)):
        for source in ("rate\n10%\n7%", "10%\n7%", "10\u00a0%\n7\u00a0%", tmp_path / "new"):
            assert_allclose(predict_rows(state, source), [130, 121])
        assert_allclose(predict_rows(state, "10%"), [130])
        rate = state.source.data.get_column("rate")
        assert (
            parse_cell(rate, "12%") == parse_cell(rate, rate.format_value(rate.values[2])) == rate.values[2]
        )


def test_percentages_beside_plain_numbers_must_agree_in_scale(path, tmp_path):
    write_xlsx(tmp_path / "new", SheetSpec([["rate"], [Percent(0.1)]]))
    fractions, points = (
        write_rates(path, write_xlsx, format_rate) for format_rate in (lambda rate: rate / 100, int)
    )
    assert_allclose(predict_rows(fractions, tmp_path / "new"), [130])
    assert_allclose(predict_rows(points, "rate\n10%"), [130])
    for state, source in ((fractions, "rate\n10%"), (points, tmp_path / "new")):
        with pytest.raises(InputError, match=r"10% could mean 10 or 0\.1"):
            predict_rows(state, source)
    with pytest.raises(InputError, match="not a number"):
        parse_cell(fractions.source.data.get_column("rate"), "10%")


def test_ods_cell_types_repeats_and_hidden_sheets(path):
    def create_row(*cells, attributes=""):
        xml = "".join(f"<table:table-cell {cell}</table:table-cell>" for cell in cells)
        return f"<table:table-row {attributes}>{xml}</table:table-row>"

    comment = "<office:annotation><text:p>a comment</text:p></office:annotation>"
    rows = create_row(
        f">{comment}<text:p>a<text:s/><text:span>b</text:span></text:p><text:p>c</text:p>",
        'office:date-value="2026-03-25T06:30:00">',
        'office:boolean-value="true">',
        'office:time-value="PT26H05M09S">',
        'table:formula="of:=1/0" office:value="0" calcext:value-type="error">',
        'table:formula="of:=T(1)"><text:p/>',
    ) + create_row(
        'office:value="7" table:number-columns-repeated="2">',
        'table:number-columns-repeated="16000">',
        attributes='table:number-rows-repeated="2"',
    )
    style = '<style:style style:name="h"><style:table-properties table:display="false"/></style:style>'
    sheet = f'<table:table table:name="S" table:style-name="h">{rows}</table:table>'
    write_ods(path, SheetSpec(ROWS))
    rewrite_member(
        path, "content.xml", lambda xml: xml.replace("<table:table ", f"{style}{sheet}<table:table ")
    )
    reader = OdsReader(path.read_bytes(), "book", ignore_progress)
    cells = reader.read_sheet("S", "sheet", ignore_progress).cells
    assert reader.visibility == {"S": False, "S1": True}
    assert cells["text"].drop_nulls().to_list() == [
        "a b\nc",
        "2026-03-25 06:30:00",
        "True",
        "26:05:09",
        "#N/A",
    ]
    assert cells.filter(number=7).select("row", "column").rows() == [(1, 0), (1, 1), (2, 0), (2, 1)]


@parametrize_formats
def test_damaged_workbook_gives_a_table_or_a_message(path, write):
    write(path, SheetSpec([*ROWS, [None, 3]], merged=[(5, 6, 0, 0)], hidden_columns=(1,)))
    original = path.read_bytes()
    random = np.random.default_rng(1)

    def replace_characters(xml):
        start = xml.index("load") - 250
        characters = list(xml)
        for index in random.integers(start, len(xml), 2):
            characters[index] = random.choice(list('09Z-"<'))
        return "".join(characters) + " "

    for _ in range(40):
        path.write_bytes(original)
        if write is write_xls:
            path.write_bytes(original[: random.integers(8, len(original))])
        else:
            rewrite_member(path, FIRST_SHEET if write is write_xlsx else "content.xml", replace_characters)
        with suppress(InputError):
            assert read_table(path).table.row_count > 0


@parametrize_formats
def test_empty_sheet(path, write):
    write(path, SheetSpec([]), SheetSpec(ROWS))
    assert get_values(read_table(path)) == EXPECTED
    with pytest.raises(ReadOptionsError, match="“S1” of book is empty"):
        read_table(path, ReadOptions(sheet="1"))

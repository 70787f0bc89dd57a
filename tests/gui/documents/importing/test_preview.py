"""The dialog that shows how a table was read."""

from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from PySide6.QtCore import Qt

from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.workspace.initial_state import ModelOptions
from core.workspace.state import DataOrigin
from tests.gui.documents.importing.user import CLEAN_CSV, STRAY_TEXT_CSV


def test_the_preview_shows_what_was_skipped_and_enter_opens(user):
    user.import_contents(f"My title\n\n{CLEAN_CSV}Total,29,60.1\n")
    rows = user.preview.raw_rows.model()
    roles = [rows.headerData(index, Qt.Orientation.Vertical) for index in range(rows.rowCount())]
    assert {"1  title, skipped", "3  header", "4  →  1", "10  total, skipped"} <= set(roles)
    assert rows.index(0, 0).data() == "My title"
    assert "Skipped row 10" in user.preview_text
    user.qtbot.keyClick(user.preview.raw_rows, Qt.Key.Key_Return)
    assert user.window.store.snapshot.least_squares.n == 6


def test_a_question_blocks_until_it_is_answered(user):
    user.import_contents(STRAY_TEXT_CSV)
    assert "“3kg” in row 3" in user.preview_text
    user.qtbot.keyClick(user.preview.raw_rows, Qt.Key.Key_Return)
    user.click_button("Open")
    assert user.state.source.origin is DataOrigin.GENERATED
    user.click_button("Treat it as missing")
    user.click_button("Open")
    assert (user.window.store.snapshot.least_squares.n, user.model) == (5, ("y", ("a", "b")))


def test_a_parse_error_in_an_unused_column_can_be_resolved_later(user):
    user.import_contents(STRAY_TEXT_CSV)
    user.select_column("b", toggle=True)
    user.click_button("Open")
    assert user.model == ("y", ("a",))
    full_model = ModelOptions("y", ("a", "b")).build_model(user.state.source.data)
    user.window.store.apply_edit(lambda state: replace(state, model=full_model), "Add b")
    assert "How the file was read…" in user.message and "--" not in user.message
    user.press_key(Qt.Key.Key_I)
    user.click_button("Treat it as missing")
    user.select_column("b", toggle=True)
    user.click_button("Apply")
    assert user.model == ("y", ("a", "b"))


def test_infinity_is_named_and_another_model_opens(user):
    user.import_contents(CLEAN_CSV.replace("18.1", "inf"))
    assert "“y” holds inf" in user.preview_text
    user.select_item(user.preview.column_panel.response_combo, "b")
    user.select_column("y", toggle=True)
    user.click_button("Open")
    assert user.model == ("b", ("a",))


def test_a_table_with_no_numbers_opens_once_a_column_is_given_the_type(user):
    user.import_contents("town,code\nAsh,02134\nElm,10115\nOak,02134\nYew,10115\nFir,02134\n")
    assert "no column of numbers" in user.preview_text
    user.select_column("code")
    user.select_item(user.preview.column_panel.kind_combo, "Number")
    user.click_button("Open")
    assert user.model == ("code", ())


@pytest.mark.parametrize(
    ("contents", "field", "label", "response", "last_value"),
    [
        ("a:y\n1:2\n2:5\n4:7\n", "separator", "Colon", "y", 7),
        ("a\ty\n1\t2,125\n2\t5,250\n4\t7,500\n", "decimal", "Comma", "y", 7.5),
        ("1,2\n3,4\n5,9\n8,7\n", "header_row", "Row 1", "2", 7),
        ("a,цена\n1,2\n2,5\n4,7\n".encode("cp1251"), "encoding", "Cyrillic", "цена", 7),
        ("a,y\n1,2\n2,5\n4,7\n".encode("utf-16le"), "encoding", "UTF-16 LE", "y", 7),
        ("d,y\n01/02/2026,2\n02/03/2026,5\n04/05/2026,7\n", "date_order", "Month first", "y", 7),
    ],
)
def test_an_override_reads_the_file_again(user, contents, field, label, response, last_value):
    user.import_contents(contents)
    if not user.preview:
        user.press_key(Qt.Key.Key_I)
    assert "--" not in user.preview_text
    user.select_item(user.preview.options_bar.combo_boxes[field], label)
    user.click_button(user.preview.confirm_button.label)
    assert user.state.source.data.get_column(response).values[-1] == last_value
    assert user.state.model.response_name == response
    assert (
        replace(user.state.source.options, **{field: None})
        == DEFAULT_READ_OPTIONS
        != user.state.source.options
    )


def test_an_unreadable_sheet_leaves_the_others_selectable(user):
    workbook = openpyxl.Workbook()
    for title, rows in {"First": [["a", "y"], [1, 2], [2, 5], [4, 7]], "Bare": [["p", "q"]]}.items():
        sheet = workbook.create_sheet(title)
        for cells in rows:
            sheet.append(cells)
    workbook.save(user.directory / "book.xlsx")
    user.drop_file(user.directory / "book.xlsx")
    user.wait_for_import()
    user.select_item(user.preview.options_bar.combo_boxes["sheet"], "Bare")
    assert not user.preview.confirm_button.isEnabled()
    user.select_item(user.preview.options_bar.combo_boxes["sheet"], "First")
    user.click_button("Open")
    assert (user.state.source.options.sheet, user.model) == ("First", ("y", ("a",)))


def test_five_thousand_ambiguous_columns_fit_the_window(user):
    cells = np.random.default_rng(0).integers(100, 999, (6, 5000))
    lines = [[f"<b>c{index}" for index in range(5000)], *([f"1,{cell}" for cell in row] for row in cells)]
    user.import_contents("\n".join(map("\t".join, lines)))
    assert user.preview.raw_rows.model().columnCount() == 5000
    assert user.preview.size().boundedTo(user.window.size()) == user.preview.size()
    user.click_button(f"1{cells[0, 0]} (decimal point)")
    user.select_item(user.preview.column_panel.response_combo, "<b>c0")
    user.click_button("Open")
    assert user.state.source.data.get_column("<b>c4999").values[0] == 1000 + cells[0, -1]

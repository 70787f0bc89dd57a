"""Saving over a file that changed on disk, and using saved work after it is reopened."""

import os
import shutil

import pytest
from PySide6.QtWidgets import QFileDialog

from core.io.export.formats import ExportContent
from core.io.project.document import load_document, save_document
from core.workspace import changes
from core.workspace.initial_state import create_example_state, create_state_from_table, read_table_file
from core.workspace.options import TIME_COLUMN
from core.workspace.snapshot import build_snapshot
from gui.export.numbers.dialog import NumericExportDialog
from gui.views.overview.series import SeriesPlot
from tests.gui.documents.test_saving import (
    answer_prompt,
    edit_first_cell,
    find_visible_dialog,
    read_autosaves,
    submit_file_dialog,
)


@pytest.fixture
def path(tmp_path):
    save_document(create_example_state("cars"), tmp_path / "work.plumb")
    return tmp_path / "work.plumb"


@pytest.fixture
def open_window(make_window, wait_until_idle, path):
    def open_and_edit(value):
        window = make_window()
        window.files.open_document_or_import_table(path)
        wait_until_idle(window)
        edit_first_cell(window, value)
        return window

    return open_and_edit


def trigger_save(window, settle):
    window.commands["save"].trigger()
    settle(window)


def read_edited_value(path):
    return load_document(path).overlay.cells[0][2]


@pytest.mark.parametrize("reply", ["Cancel", "Replace", "Save as…"])
def test_save_asks_after_a_second_window_saved(open_window, wait_until_idle, path, reply):
    first, second = open_window(1.0), open_window(2.0)
    trigger_save(first, wait_until_idle)
    trigger_save(second, wait_until_idle)
    assert "changed on disk" in find_visible_dialog(second).text() and read_edited_value(path) == 1
    answer_prompt(second, reply)
    if reply == "Save as…":
        assert not find_visible_dialog(second, QFileDialog).selectedFiles()[0].endswith("work.plumb")
        submit_file_dialog(second, path.with_name("other.plumb"))
    wait_until_idle(second)
    assert read_edited_value(path) == (2 if reply == "Replace" else 1)
    assert second.isWindowModified() == (reply == "Cancel")
    if reply == "Save as…":
        assert read_edited_value(path.with_name("other.plumb")) == 2


@pytest.mark.parametrize("reply", ["Cancel", "Replace"])
def test_quitting_waits_for_the_answer(open_window, wait_until_idle, path, reply):
    window = open_window(2.0)
    path.write_text("written by another program")
    window.prompt_to_save_and_quit()
    answer_prompt(window, "Save")
    wait_until_idle(window)
    answer_prompt(window, reply)
    wait_until_idle(window)
    assert window.isVisible() == (reply == "Cancel") == path.read_bytes().startswith(b"written")


@pytest.mark.parametrize(
    "change", [lambda path: os.utime(path, (1, 1)), os.unlink], ids=["touched", "deleted"]
)
def test_save_does_not_ask_when_nothing_would_be_lost(open_window, wait_until_idle, path, change):
    window = open_window(1.0)
    trigger_save(window, wait_until_idle)
    change(path)
    edit_first_cell(window, 2.0)
    trigger_save(window, wait_until_idle)
    assert not find_visible_dialog(window) and read_edited_value(path) == 2


def test_save_asks_when_a_recovered_autosave_is_older_than_the_file(
    open_window, make_window, qtbot, wait_until_idle, tmp_path, path
):
    crashed_window = open_window(1.0)
    crashed_window.files.documents.recovery.timer.setInterval(0)
    crashed_window.files.documents.recovery.enable_autosave(tmp_path / "recovery")
    edit_first_cell(crashed_window, 2.0)
    assert read_autosaves(crashed_window, qtbot, tmp_path)
    shutil.copytree(next((tmp_path / "recovery").glob("*/")), tmp_path / "recovery" / ("0" * 16))
    trigger_save(open_window(3.0), wait_until_idle)
    window = make_window()
    window.files.documents.recovery.enable_autosave(tmp_path / "recovery")
    window.files.documents.offer_autosave_recovery()
    answer_prompt(window, "Recover")
    wait_until_idle(window)
    trigger_save(window, wait_until_idle)
    assert "changed on disk" in find_visible_dialog(window).text() and read_edited_value(path) == 3


def test_the_export_dialog_does_not_replace_the_source_table(window, qtbot, wait_until_idle, tmp_path, path):
    table_path, text = tmp_path / "trial.csv", "x,y\n1,2\n2,3\n3,7\n"
    table_path.write_text(text)
    save_document(create_state_from_table(read_table_file(table_path), table_path), path)
    window.files.open_document_or_import_table(path)
    wait_until_idle(window)
    dialog = NumericExportDialog(window, window.store, ExportContent.DATA)
    qtbot.waitUntil(lambda: dialog.preview_runner.active_job is None, timeout=30_000)
    dialog.export_to_file(table_path)
    qtbot.waitUntil(lambda: dialog.export_runner.active_job is None, timeout=30_000)
    assert "came from" in dialog.message_label.text() and table_path.read_text() == text


def test_a_series_keeps_its_time_axis_after_a_row_is_deleted(path):
    save_document(
        changes.with_rows_deleted(create_example_state("mtcars").with_option(TIME_COLUMN, "qsec"), [3]), path
    )
    assert SeriesPlot().build_axes(build_snapshot(load_document(path)))[0].title == "qsec"


def test_predictions_do_not_replace_the_source_table(window, wait_until_idle, tmp_path, path):
    table_path, text = tmp_path / "trial.csv", "x,y\n1,2\n2,3\n3,7\n"
    table_path.write_text(text)
    save_document(
        create_state_from_table(read_table_file(table_path), table_path).with_display(layout="Predict"), path
    )
    window.files.open_document_or_import_table(path)
    wait_until_idle(window)
    view = window.view_grid.views["predictions"]
    view.load_rows_to_predict("x\n30\n45\n")
    wait_until_idle(window)
    for output_path in (tmp_path / "out.csv", tmp_path / "out.csv", table_path):
        assert not window.error_banner.isVisible()
        view.save_predictions_as_csv(output_path)
        wait_until_idle(window)
    assert "came from" in window.error_banner.message_label.text() and table_path.read_text() == text

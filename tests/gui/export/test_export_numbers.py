"""The numeric export dialog, opened from the menu."""

import runpy
import threading
from dataclasses import replace
from fractions import Fraction

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from core.io.export import rows
from core.workspace.initial_state import (
    ModelOptions,
    create_empty_point_drawing_state,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.state import Parameters
from gui.export.numbers.dialog import NumericExportDialog
from tests.gui.support import Key, click_widget, enter_file_path, select_item


@pytest.fixture
def wait_for_dialog(qtbot):
    def wait_until_ready(dialog):
        qtbot.waitUntil(
            lambda: not (dialog.preview_runner.active_job or dialog.export_runner.active_job), timeout=30_000
        )
        return dialog

    return wait_until_ready


@pytest.fixture
def open_export_dialog(wait_for_dialog):
    def open_dialog(window, content):
        window.commands[f"export {content}"].trigger()
        return wait_for_dialog(window.findChild(NumericExportDialog))

    return open_dialog


def make_mtcars_state():
    return create_example_state("mtcars", ModelOptions(formula="mpg ~ wt"))


def test_copy_gives_the_preview_for_the_fit_or_the_guess(make_window, open_export_dialog, wait_for_dialog):
    guess = Parameters({"(Intercept)": Fraction(30), "wt": Fraction(-4)}, 3.0)
    dialog = open_export_dialog(make_window(replace(make_mtcars_state(), guess=guess)), "table")
    select_item(dialog.format_combo, "Markdown")
    click_widget(wait_for_dialog(dialog).copy_button)
    assert wait_for_dialog(dialog).message_label.text() == "Copied."
    assert QApplication.clipboard().text() == dialog.preview.toPlainText()
    assert "-5.344 |" in dialog.preview.toPlainText()
    select_item(dialog.content_combo, "Equation")
    select_item(dialog.parameters_combo, "My guess")
    assert r"&= 30 - 4\,\text{wt}" in wait_for_dialog(dialog).preview.toPlainText()


def test_save_writes_a_script_that_runs(make_window, open_export_dialog, wait_for_dialog, tmp_path):
    (tmp_path / "cars-data.csv").write_text("mine")
    dialog = open_export_dialog(make_window(make_mtcars_state()), "script")
    assert not dialog.parameters_combo.isEnabled()
    click_widget(dialog.save_button)
    enter_file_path(dialog.findChild(QFileDialog), tmp_path / "cars")
    assert wait_for_dialog(dialog).message_label.text() == "Saved cars.py and cars-data-2.csv."
    assert runpy.run_path(str(tmp_path / "cars.py"))["fit"].params["wt"] == pytest.approx(-5.344472)
    assert (tmp_path / "cars-data.csv").read_text(encoding="utf-8") == "mine"


def test_a_table_that_was_open_earlier_is_not_replaced(
    make_window, open_export_dialog, wait_for_dialog, tmp_path
):
    input_path = tmp_path / "own.csv"
    input_path.write_text("x,y\n1,2\n2,3\n3,5\n")
    window = make_window(create_state_from_table(read_table_file(input_path), input_path))
    window.store.apply_edit(lambda _: make_mtcars_state(), "Open")
    dialog = open_export_dialog(window, "data")
    dialog.export_to_file(input_path)
    assert "one of your input files" in wait_for_dialog(dialog).message_label.text()
    assert input_path.read_text(encoding="utf-8") == "x,y\n1,2\n2,3\n3,5\n"


@pytest.mark.parametrize(
    "cancel_export",
    [
        lambda dialog: click_widget(dialog.cancel_button),
        lambda dialog: QTest.keyClick(dialog, Key.Key_Escape),
    ],
)
def test_a_slow_save_shows_progress_and_can_be_stopped(
    cancel_export, make_window, open_export_dialog, qtbot, monkeypatch, tmp_path
):
    dialog, resume_event, original_writer = (
        open_export_dialog(make_window(make_mtcars_state()), "data"),
        threading.Event(),
        rows.iter_fitted_csv,
    )

    def write_slowly(subject, row_indices, progress):
        progress(0.5)
        resume_event.wait(30)
        yield from original_writer(subject, row_indices, progress)

    monkeypatch.setattr(rows, "iter_fitted_csv", write_slowly)
    (output_directory := tmp_path / "out").mkdir()
    dialog.export_to_file(output_directory / "rows.csv")
    qtbot.waitUntil(lambda: dialog.cancel_button.isVisible() and dialog.progress_bar.value() == 500)
    assert not dialog.save_button.isEnabled()
    cancel_export(dialog)
    resume_event.set()
    dialog.export_runner.wait_and_deliver_result(30)
    assert dialog.isVisible()
    assert (dialog.message_label.text(), list(output_directory.iterdir())) == ("Stopped.", [])
    assert dialog.save_button.isEnabled()


def test_with_no_fit_there_is_nothing_to_export(make_window):
    assert not make_window(create_empty_point_drawing_state()).commands["export table"].isEnabled()

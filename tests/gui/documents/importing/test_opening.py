"""Loading of files and pasted text into the window, including failures."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from core.workspace.state import DataOrigin
from gui.store import recent_files
from tests.gui.documents.importing.user import CLEAN_CSV, STRAY_TEXT_CSV
from tests.gui.support import LEFT_BUTTON, enter_file_path


def test_a_clean_file_opens_with_no_dialog_and_can_be_undone(user):
    original_state = user.state
    user.import_contents(CLEAN_CSV)
    assert (user.preview, user.message, user.model) == (None, "", ("y", ("a", "b")))
    user.press_key(Qt.Key.Key_Z)
    assert user.state == original_state


def test_a_file_is_chosen_by_name(user):
    path = user.write_file(CLEAN_CSV)
    user.press_key(Qt.Key.Key_O)
    dialog = user.window.findChild(QFileDialog)
    user.qtbot.waitUntil(dialog.isActiveWindow)
    enter_file_path(dialog, path)
    user.wait_for_import()
    assert user.state.source.path == path


def test_columns_that_the_default_model_leaves_out_are_named(user):
    user.import_contents("id,a,y\n" + "".join(f"{i},{i * i % 7},{i % 4}.5\n" for i in range(1, 13)))
    assert user.message == "Not in the model: id (an index or ID)."


def test_failure_and_rejection_keep_the_work(user):
    original_history = user.window.store.history
    user.import_contents("<html><table></table></html>")
    assert "HTML" in user.message and user.preview is None
    user.import_contents(STRAY_TEXT_CSV)
    user.qtbot.keyClick(user.preview.raw_rows, Qt.Key.Key_Escape)
    assert (user.preview, user.window.store.history, recent_files.load_entries()) == (
        None,
        original_history,
        {},
    )


def test_cancel_keeps_the_work(user, read_release):
    original_history, status = user.window.store.history, user.window.status_bar
    user.drop_file(user.write_file(CLEAN_CSV))
    user.qtbot.waitUntil(lambda: status.cancel_button.isVisible() and status.progress_bar.value() > 0)
    assert "table.csv" in status.progress_label.text()
    user.qtbot.mouseClick(status.cancel_button, LEFT_BUTTON)
    read_release.set()
    user.window.store.jobs.load_runner.wait_and_deliver_result()
    assert user.window.store.history == original_history


def test_a_slow_load_does_not_replace_data_chosen_after_it(user, read_release):
    user.drop_file(user.write_file(CLEAN_CSV))
    user.press_key(Qt.Key.Key_N)
    read_release.set()
    user.window.store.jobs.load_runner.wait_and_deliver_result()
    assert user.state.source.origin is DataOrigin.DRAWN


def test_a_paste_takes_the_same_path_and_can_be_reviewed(user):
    QApplication.clipboard().setText(" ")
    user.press_key(Qt.Key.Key_V)
    assert "no table on the clipboard" in user.message
    QApplication.clipboard().setText(STRAY_TEXT_CSV.replace(",", "\t"))
    user.press_key(Qt.Key.Key_V)
    user.click_button("Treat it as missing")
    user.click_button("Open")
    assert (user.state.source.origin, user.window.store.snapshot.least_squares.n) == (DataOrigin.PASTED, 5)
    user.window.files.reopen_import_preview()
    user.wait_for_import()
    assert "Took 1 cell as missing" in user.preview_text

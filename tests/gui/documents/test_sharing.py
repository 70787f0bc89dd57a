"""File > Share a copy."""

import pytest

from core.io.project.document import load_document
from core.io.project.optional_content import OptionalContent
from core.workspace import changes
from gui.documents.saving.sharing import ShareDialog
from tests.gui.documents.test_saving import find_visible_dialog, submit_file_dialog
from tests.gui.support import click_widget


@pytest.fixture
def window(make_window, wait_until_idle, tmp_path):
    window = make_window("mtcars")
    window.store.apply_edit(lambda state: changes.with_rows_excluded(state, [0]), "Exclude")
    window.files.documents.save_controller.queue_save_to_path(tmp_path / "work.plumb")
    wait_until_idle(window)
    window.commands["share"].trigger()
    return window


def read_kept_text(dialog, qtbot):
    qtbot.waitUntil(lambda: dialog.worker.active_job is None, timeout=30_000)
    return dialog.summary.toPlainText().split("Left out:")[0]


def test_the_dialog_lists_and_saves_what_its_switches_keep(window, qtbot, wait_until_idle, tmp_path):
    dialog, original_state = find_visible_dialog(window, ShareDialog), window.store.state
    assert "mpg" in read_kept_text(dialog, qtbot) and "excluded" not in read_kept_text(dialog, qtbot)
    click_widget(dialog.switches[OptionalContent.EXCLUDED])
    assert "1 excluded row" in read_kept_text(dialog, qtbot)
    click_widget(dialog.save_button)
    submit_file_dialog(dialog, tmp_path / "copy.plumb")
    wait_until_idle(window)
    copy = load_document(tmp_path / "copy.plumb")
    assert {column.name for column in copy.source.data.columns} == set(
        original_state.model.required_column_names
    )
    assert copy.overlay == original_state.overlay and not find_visible_dialog(window, ShareDialog)
    assert (
        window.store.state is original_state
        and window.files.documents.save_controller.path.name == "work.plumb"
    )


@pytest.mark.parametrize(
    ("name", "message"), [("work.plumb", "input files"), ("table.csv", "must end in .plumb")]
)
def test_the_copy_replaces_neither_the_work_nor_a_table(window, wait_until_idle, tmp_path, name, message):
    (tmp_path / "table.csv").write_text("x,y\n")
    original_bytes = (tmp_path / name).read_bytes()
    find_visible_dialog(window, ShareDialog).save_copy(tmp_path / name)
    wait_until_idle(window)
    assert (
        message in window.error_banner.message_label.text()
        and (tmp_path / name).read_bytes() == original_bytes
    )

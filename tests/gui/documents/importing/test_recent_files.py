"""The recent files list."""

from PySide6.QtCore import QSettings, Qt

from gui.store import recent_files
from tests.gui.documents.importing.user import CLEAN_CSV, STRAY_TEXT_CSV


def test_a_recent_file_is_read_with_its_options_until_it_goes_missing(user):
    user.import_contents(STRAY_TEXT_CSV)
    user.click_button("Treat it as missing")
    user.click_button("Open")
    user.press_key(Qt.Key.Key_N)
    user.open_recent()
    user.click_button("Open")
    assert user.window.store.snapshot.least_squares.n == 5
    user.state.source.path.unlink()
    user.open_recent()
    assert "moved or deleted" in user.message
    assert recent_files.load_entries() == {}


def test_corrupt_settings_reset_only_the_recent_files(user):
    QSettings().setValue("recent files", '[["a.csv", 3]]')
    user.import_contents(CLEAN_CSV)
    assert list(recent_files.load_entries()) == [user.state.source.path]

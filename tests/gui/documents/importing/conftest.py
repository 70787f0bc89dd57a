import threading

import pytest

from core.workspace.initial_state import create_loading_placeholder_state, read_table_file
from gui.documents.importing import import_task
from tests.gui.documents.importing.user import ImportDriver


@pytest.fixture
def user(qtbot, window, wait_until_idle, tmp_path):
    return ImportDriver(qtbot, window, wait_until_idle, tmp_path)


@pytest.fixture
def startup_user(qtbot, make_window, wait_until_idle, tmp_path):
    return ImportDriver(
        qtbot, make_window(create_loading_placeholder_state("table.csv")), wait_until_idle, tmp_path
    )


@pytest.fixture
def read_release(monkeypatch):
    """An event that blocks each read at 50% progress until it is set."""
    release_event = threading.Event()

    def read_after_release(path, options, progress):
        while not release_event.wait(0.005):
            progress(0.5)
        return read_table_file(path, options, progress)

    monkeypatch.setattr(import_task, "read_table_file", read_after_release)
    yield release_event
    release_event.set()

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt

import resources
from core.workspace.analysis import is_analysis_within_frame_budget
from core.workspace.examples import EXAMPLES
from core.workspace.initial_state import create_example_state

# Without a display, Qt warns that it has no window manager to raise or size a dialog.

EXAMPLE_NAMES = list(EXAMPLES)


@pytest.fixture
def open_gallery(qtbot):
    def click_examples_button(window):
        qtbot.mouseClick(window.toolbar.buttons["examples"], Qt.MouseButton.LeftButton)
        qtbot.waitUntil(window.files.gallery.isActiveWindow)
        return window.files.gallery

    return click_examples_button


def get_tile_center(gallery, name):
    return gallery.tiles.visualItemRect(gallery.tiles.item(EXAMPLE_NAMES.index(name))).center()


def wait_for_thumbnails(qtbot, gallery):
    qtbot.waitUntil(lambda: len(gallery.tiles.thumbnails) == len(EXAMPLE_NAMES), timeout=60_000)


@pytest.mark.parametrize("name", ["boston", "anscombe2", "gasoline"])
def test_a_click_opens_the_example_with_its_model(qtbot, window, open_gallery, wait_until_idle, name):
    gallery = open_gallery(window)
    qtbot.mouseClick(gallery.tiles.viewport(), Qt.MouseButton.LeftButton, pos=get_tile_center(gallery, name))
    wait_until_idle(window)
    assert not gallery.isVisible()
    assert window.store.snapshot.state.source.title == EXAMPLES[name].title
    assert window.store.snapshot.state.model == create_example_state(name).model
    assert len(window.store.history.undo_stack) == 1


def test_the_keyboard_reaches_bostons_caveat_and_opens_it(qtbot, window, open_gallery, wait_until_idle):
    gallery = open_gallery(window)
    for _ in range(EXAMPLE_NAMES.index("boston")):
        qtbot.keyClick(gallery.focusWidget(), Qt.Key.Key_Right)
    assert gallery.caveat_label.text() == EXAMPLES["boston"].caveat
    assert EXAMPLES["boston"].credit in gallery.credit_label.text()
    qtbot.waitUntil(
        lambda: (
            gallery.caveat_label.heightForWidth(gallery.caveat_label.width()) <= gallery.caveat_label.height()
        )
    )
    qtbot.keyClick(gallery.focusWidget(), Qt.Key.Key_Return)
    wait_until_idle(window)
    assert window.store.state.source.title == EXAMPLES["boston"].title


def test_escape_keeps_the_work(qtbot, window, open_gallery, wait_until_idle):
    original_history, gallery = window.store.history, open_gallery(window)
    qtbot.keyClick(gallery.focusWidget(), Qt.Key.Key_Escape)
    wait_until_idle(window)
    assert not gallery.isVisible()
    assert window.store.history == original_history


def test_every_tile_is_visible_in_a_small_window(window, open_gallery):
    tiles = open_gallery(window).tiles
    assert all(
        tiles.viewport().rect().contains(tiles.visualItemRect(tiles.item(i)))
        for i in range(len(EXAMPLE_NAMES))
    )


def test_thumbnails_show_the_data_and_their_least_squares_line(qtbot, window, open_gallery):
    gallery = open_gallery(window)
    wait_for_thumbnails(qtbot, gallery)
    frame = QRectF(0, 0, 100, 100)
    marks_by_name = {
        name: {mark.role: mark for mark in gallery.tiles.build_thumbnail_marks(name, frame)}
        for name in EXAMPLE_NAMES
    }
    for marks in marks_by_name.values():
        assert 0 < marks["data"].points.min() < marks["data"].points.max() < 100
    points, line = marks_by_name["cars"]["data"].points, marks_by_name["cars"]["best"].points
    distances = create_example_state("cars").source.data.get_column("dist").values
    assert np.corrcoef(points[:, 1], distances)[0, 1] == pytest.approx(-1)
    assert np.polyval(np.polyfit(*points.T, 1), line[:, 0]) == pytest.approx(line[:, 1])


def test_thumbnails_leave_the_users_fit_in_the_cache(qtbot, make_window, open_gallery):
    window = make_window("gasoline")
    wait_for_thumbnails(qtbot, open_gallery(window))
    assert is_analysis_within_frame_budget(window.store.state)


def test_every_data_file_has_its_credit():
    data_directory = resources.RESOURCE_DIRECTORY / "data"
    credits = (data_directory / "CREDITS.md").read_text(encoding="utf-8")
    assert [path.name for path in data_directory.glob("*.csv") if f"| `{path.name}` |" not in credits] == []


def test_a_ready_made_talk_opens_from_the_gallery(qtbot, window, open_gallery, wait_until_idle):
    gallery = open_gallery(window)
    qtbot.mouseClick(gallery.talk_row["2-estimates"], Qt.MouseButton.LeftButton)
    wait_until_idle(window)
    assert not gallery.isVisible() and window.talk_controller.scene_list_container.isVisible()
    assert window.store.state.scenes[0].title == "The same fit, as a projection"

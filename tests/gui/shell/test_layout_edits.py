"""Dividers, the choice of a card's view and the folding side bar."""

from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, QSize
from PySide6.QtTest import QTest

from core.io.project.document import save_document
from core.util.errors import InputError
from core.workspace.initial_state import create_example_state
from core.workspace.state import LayoutOverride
from gui.documents.saving.validation import load_validated_document
from gui.presentation.slide import get_scene_view_rects
from gui.render import render_image
from gui.store.commands import switch_to_layout
from gui.store.layout_edits import with_divider_moved, with_side_bar_folded, with_view_replaced
from gui.store.layouts import LAYOUTS, get_view_rects
from gui.style import theme
from tests.gui.support import (
    CONTROL,
    LEFT_BUTTON,
    SHIFT,
    Key,
    click_widget,
    grab_pixels,
    press_key,
    select_item,
)


def get_card_geometries(window):
    return {card.name: card.geometry() for card in window.view_grid.visible_views}


def drag_divider(divider, offset):
    """Drag in window coordinates, because the divider moves with the pointer."""
    handle, start = divider.window().windowHandle(), divider.mapTo(divider.window(), QPoint(5, 5))
    QTest.mousePress(handle, LEFT_BUTTON, pos=start)
    for step in (0.5, 1):
        QTest.mouseMove(handle, start + offset * step)
    QTest.mouseRelease(handle, LEFT_BUTTON, pos=start + offset)


@given(
    st.sampled_from(list(LAYOUTS)),
    st.lists(st.tuples(st.booleans(), st.integers(0, 2), st.floats(-50, 150)), max_size=6),
)
def test_cards_tile_the_grid_after_any_divider_moves(layout, moves):
    state = create_example_state("textbook").with_display(layout=layout)
    for move in moves:
        state = with_divider_moved(state, *move)
    sizes = np.array(
        [(right - left, bottom - top) for left, top, right, bottom in get_view_rects(state).values()]
    )
    assert sizes.prod(axis=1).sum() == pytest.approx(100 * 100) and sizes.min() > 19.8


def test_dividers_move_by_mouse_and_keyboard_in_their_own_layout(window):
    grid, original = window.view_grid, get_card_geometries(window)
    drag_divider(grid.dividers[True, 0], QPoint(-120, 0))
    moved = get_card_geometries(window)
    assert moved["density"].width() == pytest.approx(original["density"].width() - 120, abs=1)
    assert moved["plane"].left() == moved["density"].right() + 11 == moved["residuals"].left()
    for key, modifier in [(Key.Key_F6, SHIFT)] * 2:
        press_key(window, key, modifier)
    press_key(window, Key.Key_PageUp)
    assert grid.views["plane"].height() == pytest.approx(original["plane"].height() - 56, abs=1)
    moved = get_card_geometries(window)
    switch_to_layout(window.store, "Geometry")
    assert get_view_rects(window.store.state) == LAYOUTS["Geometry"].view_rects
    switch_to_layout(window.store, "Overview")
    assert get_card_geometries(window) == moved
    window.commands["maximise plane"].trigger()
    assert not any(divider.isVisible() for divider in grid.dividers.values())


def test_title_chooses_the_view_and_one_command_resets_everything(window, wait_until_idle):
    original = get_card_geometries(window)
    assert not window.commands["reset layouts"].isEnabled()
    for old_view, title in (("residuals", "Normal Q–Q"), ("plane", "Conditional density")):
        card_title = window.view_grid.views[old_view].title
        click_widget(card_title.button)
        select_item(card_title.view_combo, title)
    assert get_card_geometries(window) == {
        "plane": original["density"],
        "density": original["plane"],
        "qq": original["residuals"],
    }
    press_key(window, Key.Key_B, CONTROL)
    wait_until_idle(window)
    assert not window.sidebar.isVisible() and window.view_grid.x() < 20
    window.commands["capture"].trigger()
    assert list(get_scene_view_rects(window.store.state.scenes[0])) == ["plane", "density", "qq"]
    window.commands["scenes"].trigger()
    window.commands["reset layouts"].trigger()
    wait_until_idle(window)
    assert window.sidebar.isVisible() and get_card_geometries(window) == original


def test_command_that_needs_the_side_bar_unfolds_it(window):
    click_widget(window.side_bar_handle)
    assert not window.sidebar.isVisible()
    press_key(window, Key.Key_M)
    assert window.sidebar.builder.isVisible()


def test_saved_arrangement_is_rendered(qapp, tmp_path):
    state = with_view_replaced(create_example_state("textbook"), "residuals", "qq")
    state = with_side_bar_folded(with_divider_moved(state, True, 0, 30), True)
    save_document(state, tmp_path / "work.plumb")
    loaded = load_validated_document(tmp_path / "work.plumb")
    assert get_view_rects(loaded) == {
        "density": (0, 0, 30, 100),
        "plane": (30, 0, 100, 59),
        "qq": (30, 59, 100, 100),
    }
    pixels = grab_pixels(render_image(loaded, "window", QSize(1280, 720)))
    background = theme.to_qcolor(theme.LIGHT.window).getRgb()[:3]
    is_gap = (pixels[200:440] == background).all(axis=(0, 2))
    # The grid spans x = 16 to 1268, and the gap ends at 30% of its width plus one gap.
    assert np.flatnonzero(is_gap[16:1268]).tolist() == list(range(369, 379))


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('"qq"', '"pie"', "has the view “pie”"),
        ('"qq"', '"plane"', "a view twice"),
        ("60.25", "20.25", "not increasing"),
    ],
)
def test_invalid_saved_arrangement_is_refused(old_text, new_text, message, tmp_path):
    override = LayoutOverride(("plane", "density", "qq"), (40.0, 60.25))
    state = create_example_state("textbook").with_display(layout_overrides={"Overview": override})
    save_document(state, tmp_path / "valid.plumb")
    with ZipFile(tmp_path / "valid.plumb") as source, ZipFile(tmp_path / "invalid.plumb", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old_text.encode(), new_text.encode()))
    with pytest.raises(InputError, match=message):
        load_validated_document(tmp_path / "invalid.plumb")

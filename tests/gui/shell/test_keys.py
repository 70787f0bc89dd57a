"""Keyboard equivalents of mouse actions in the views, and their screen reader announcements."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QAccessible, QContextMenuEvent
from PySide6.QtWidgets import QApplication, QToolTip

from core.estimators.methods.method import Method, MethodKind
from core.workspace.initial_state import ModelOptions, create_empty_point_drawing_state, create_example_state
from core.workspace.options import DERIVATION_LINE_COUNT
from gui.presentation.editor import OrderedListEditor
from gui.store.layouts import LAYOUTS
from gui.widgets.focus import list_tab_stops
from tests.core.support import generate_data, make_state
from tests.gui.support import (
    CONTROL,
    NO_MODIFIER,
    SHIFT,
    Key,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    grab_pixels,
    press_key,
    to_data_units,
)


@pytest.fixture
def announcements(monkeypatch):
    messages = []
    monkeypatch.setattr(QAccessible, "updateAccessibility", lambda event: messages.append(event.message()))
    return messages


@pytest.fixture
def open_focused_view(make_window, wait_until_idle):
    """Return a function that opens a window and focuses a view with F6."""

    def open_view(state, view):
        state = create_example_state(state) if isinstance(state, str) else state
        if view == "table":
            state = state.with_display(table=True)
        else:
            state = state.with_display(
                layout=next(name for name, layout in LAYOUTS.items() if view in layout.view_rects)
            )
        window = make_window(state)
        wait_until_idle(window)
        card = window.view_grid.views[view]
        for _ in range(len(window.view_grid.visible_views) + 1):
            press_key(window, Key.Key_F6)
            if card.isAncestorOf(window.focusWidget()):
                break
        assert card.isAncestorOf(window.focusWidget())

        def press_keys(*key_codes, modifier=NO_MODIFIER):
            for key in key_codes:
                press_key(window, key, modifier)
            wait_until_idle(window)

        return window, card, press_keys

    return open_view


def get_cursor_position(plot_canvas):
    return tuple(
        map(
            float,
            to_data_units(
                plot_canvas.viewport, find_marks(plot_canvas, "cursor")[0].endpoints.mean(axis=(0, 1))
            ),
        )
    )


def test_keys_draw_points_on_an_empty_canvas(open_focused_view, announcements):
    window, card, press_keys = open_focused_view(create_empty_point_drawing_state(), "plane")
    assert get_cursor_position(card.canvas) == pytest.approx((10, 0))
    press_keys(Key.Key_Return, *[Key.Key_Right] * 4, Key.Key_Up, Key.Key_Return)
    press_keys(*[Key.Key_Left] * 8, Key.Key_Insert)
    x, y = get_column_values(window, "x", "y")
    assert (x.tolist(), y.tolist()) == ([10, 12, 8], [0, 0.5, 0.5])
    assert sum(len(mark.points) for mark in find_marks(card.canvas, "data")) == 3
    assert announcements[-1] == "Added a point at x 8, y 0.5"
    assert get_label_texts(card.canvas, "cursor reading")[0].startswith("x 8, y 0.5")
    press_keys(Key.Key_Delete)
    assert window.store.snapshot.least_squares.n == 2 and announcements[-1] == "Deleted Row 3"
    press_keys(Key.Key_Delete)
    assert window.store.snapshot.least_squares.n == 2 and announcements[-1] == "No point is here"
    press_keys(*[Key.Key_Left] * 30)
    assert get_cursor_position(card.canvas) == pytest.approx((0, 0.5))


def test_keys_move_a_point_one_way_in_one_undo_step(open_focused_view):
    window, card, press_keys = open_focused_view("textbook", "plane")
    x, y = (column_values.copy() for column_values in get_column_values(window, "x", "y"))
    assert not find_marks(card.canvas, "cursor")
    press_keys(Key.Key_E, Key.Key_PageDown, Key.Key_PageDown)
    row_index = np.argsort(x)[1]
    assert get_cursor_position(card.canvas) == pytest.approx((x[row_index], y[row_index]))
    press_keys(*[Key.Key_Up] * 3, modifier=SHIFT)
    new_x, new_y = get_column_values(window, "x", "y")
    assert (
        np.array_equal(new_x, x)
        and np.flatnonzero(new_y != y).tolist() == [row_index]
        and new_y[row_index] > y[row_index]
    )
    assert get_cursor_position(card.canvas) == pytest.approx((x[row_index], new_y[row_index]), abs=0.01)
    press_keys(Key.Key_Z, modifier=CONTROL)
    assert np.array_equal(get_column_values(window, "y")[0], y)
    press_keys(Key.Key_F6)
    assert not find_marks(card.canvas, "cursor")


def test_without_editing_mode_no_key_changes_the_data(open_focused_view):
    window, _, press_keys = open_focused_view("textbook", "plane")
    press_keys(Key.Key_PageDown, Key.Key_Return, Key.Key_Delete)
    press_keys(Key.Key_Up, modifier=SHIFT)
    assert not window.store.history.undo_stack


@pytest.mark.parametrize(
    ("example", "formula"),
    [("mtcars", "log(mpg) ~ wt"), ("mtcars", "mpg ~ factor(cyl)"), ("cars", "dist ~ 1")],
)
def test_the_editing_keys_work_on_other_models(open_focused_view, example, formula):
    window, card, press_keys = open_focused_view(
        create_example_state(example, ModelOptions(formula=formula)).with_display(editing=True), "plane"
    )
    row_count = window.store.snapshot.least_squares.n
    press_keys(Key.Key_Right, Key.Key_Up, Key.Key_Return)
    assert window.store.snapshot.least_squares.n == row_count + 1
    press_keys(Key.Key_Up, Key.Key_Left, modifier=SHIFT)
    press_keys(Key.Key_Delete)
    assert window.store.snapshot.least_squares.n == row_count and find_marks(card.canvas, "cursor")


def test_a_row_is_announced_as_its_callout_and_shift_extends_the_selection(open_focused_view, announcements):
    window, card, press_keys = open_focused_view("cars", "plane")
    press_keys(Key.Key_PageDown)
    assert (
        announcements == [", ".join(get_label_texts(card.canvas, "callout"))]
        and "speed 4" in announcements[0]
    )
    press_keys(Key.Key_PageDown, Key.Key_PageDown, modifier=SHIFT)
    assert window.store.state.display.selection.row_count == 3 and announcements[-1].endswith(", selected")
    press_keys(Key.Key_Space)
    assert announcements[-1] == "Not selected"


def test_keys_point_and_zoom_in_the_correlations(open_focused_view, announcements):
    X, y = generate_data(0, 90, 60)
    _, card, press_keys = open_focused_view(make_state(X, y), "correlation")
    assert find_marks(card.heat_map, "focus") and "Arrow keys" in card.caption.text()
    press_keys(Key.Key_Right, Key.Key_Down)
    press_keys(Key.Key_Right, Key.Key_Right, modifier=SHIFT)
    expected_text = f"r = {np.corrcoef(X[:, 0], X[:, 19])[0, 1]:.3f} for x1 and x20".replace("-", "−")
    assert card.caption.text() == announcements[-1] == expected_text
    press_keys(*[Key.Key_Plus] * 8)
    assert len(get_label_texts(card.heat_map, "name")) == 6 and card.caption.text() == expected_text
    press_keys(*[Key.Key_Down] * 7, modifier=SHIFT)
    assert get_label_texts(card.heat_map, "name")[-1] == "x60"
    assert card.heat_map.matrix_rect.contains(
        *find_marks(card.heat_map, "pointed")[0].endpoints.mean(axis=(0, 1))
    )
    press_keys(Key.Key_Minus)
    assert len(get_label_texts(card.heat_map, "name")) > 6
    press_keys(Key.Key_Home)
    assert get_label_texts(card.heat_map, "name")[0] == "y"
    press_keys(Key.Key_F6)
    assert not find_marks(card.heat_map, "pointed")


def test_keys_point_at_each_symbol_of_the_derivation(open_focused_view, announcements):
    window, card, press_keys = open_focused_view("textbook", "derivation")
    subjects = {subject for subject, _ in card.page.iter_visible_symbol_rects()}
    press_keys(Key.Key_Right, modifier=SHIFT)
    assert (
        find_marks(card.page, "glow")
        and find_marks(get_canvas(window, "plane"), "veil")
        and card.revealed_count == 1
    )
    assert announcements == [card.description_label.text()] and announcements[0].startswith("The data")
    press_keys(*[Key.Key_Right] * len(subjects), modifier=SHIFT)
    assert len(set(announcements)) == len(subjects) > 2 and announcements[-1] == announcements[0]
    for release_key in (Key.Key_Escape, Key.Key_F6):
        press_keys(Key.Key_Left, modifier=SHIFT)
        assert find_marks(card.page, "glow")
        press_keys(release_key)
        assert not find_marks(card.page, "glow") and not find_marks(get_canvas(window, "plane"), "veil")


def test_keys_scroll_the_derivation_and_a_new_line_is_announced(open_focused_view, announcements):
    _, card, press_keys = open_focused_view(
        create_example_state("textbook").with_option(DERIVATION_LINE_COUNT, 8), "derivation"
    )
    press_keys(Key.Key_PageDown)
    assert announcements[-1].startswith("Line 9, ")
    before = card.page.scroll_bar.value()
    press_keys(Key.Key_Up)
    assert card.page.scroll_bar.value() < before and card.revealed_count == 9


def test_the_table_announces_its_cell_and_selects_nonadjacent_rows(open_focused_view, announcements, qtbot):
    window, _, press_keys = open_focused_view("cars", "table")
    qtbot.waitUntil(lambda: bool(announcements))
    assert announcements[-1].startswith("Row 1, speed 4, Fitted (")
    press_keys(Key.Key_Right)
    assert announcements[-1] == "dist 2"
    press_keys(Key.Key_Down)
    assert announcements[-1].startswith("Row 2, dist 10, ") and announcements[-1].endswith(", selected")
    press_keys(Key.Key_Down, Key.Key_Down, modifier=CONTROL)
    press_keys(Key.Key_Space, Key.Key_Delete)
    assert np.flatnonzero(window.store.state.overlay.excluded.to_mask(50)).tolist() == [1, 3]
    press_keys(Key.Key_Up, Key.Key_Down)
    assert announcements[-1] == "Row 4, dist 22, excluded, selected"
    press_keys(Key.Key_PageDown, modifier=CONTROL)
    assert window.store.state.display.layout != "Overview"


@pytest.mark.parametrize("by_menu_key", [False, True])
def test_the_table_sorts_from_the_keyboard(open_focused_view, qtbot, by_menu_key):
    window, card, press_keys = open_focused_view("cars", "table")
    press_keys(Key.Key_Right)
    if by_menu_key:
        QApplication.sendEvent(
            card.grid, QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
        )
    else:
        press_key(window, Key.Key_F10, SHIFT)
    menu = QApplication.activePopupWidget()
    entries = {action.text(): action for action in menu.actions()}
    assert any(text.startswith("Sort up by Residual") for text in entries)
    menu.setActiveAction(entries["Sort down by dist"])
    qtbot.keyClick(menu, Key.Key_Return)
    qtbot.waitUntil(
        lambda: card.grid.visible_table_row_indices[0] == np.argmax(get_column_values(window, "dist")[0])
    )


def test_enter_adopts_each_dot_of_the_error_curve(open_focused_view, announcements):
    window, card, press_keys = open_focused_view("mtcars", "penalty-error")
    kind, cross_validation = card.canvas.plot.paths.kind, card.canvas.plot.search_result
    press_keys(Key.Key_Return)
    assert window.store.state.method == Method(kind)
    press_keys(Key.Key_Return)
    assert window.store.state.method == Method(
        kind, cross_validation.hyperparameters[cross_validation.one_standard_error_index]
    )
    assert announcements == ["Least error", "One standard error"]


def test_keys_read_and_adopt_a_method(open_focused_view, announcements):
    window, card, press_keys = open_focused_view("cars", "methods")
    press_keys(Key.Key_PageDown, Key.Key_Right, Key.Key_Right)
    assert find_marks(card.table, "reached") and "RMSE" in announcements[-1] and "RMSE" in QToolTip.text()
    expected_kind = card.table.column_layout.comparison.scores[2].method.kind
    press_keys(Key.Key_Return)
    assert window.store.state.method.kind == expected_kind != MethodKind.OLS


def test_keys_read_a_compared_model_in_full(open_focused_view, announcements):
    _, card, press_keys = open_focused_view("cars", "comparison")
    press_keys(Key.Key_Down)
    assert find_marks(card.table, "reached") and "dist ~ speed" in announcements[-1]


def test_keys_scroll_the_profiler(open_focused_view):
    window, card, press_keys = open_focused_view(make_state(*generate_data(0, 90, 60)), "profiler")
    scroll_bar = card.slices.scroll_bar
    assert scroll_bar in list_tab_stops(window)
    scroll_bar.clearFocus()
    before = grab_pixels(scroll_bar)
    scroll_bar.setFocus()
    assert (grab_pixels(scroll_bar) != before).any()
    press_keys(Key.Key_End)
    assert card.slices.panels[-1].column.name == "x60"


def test_keys_read_the_readouts_of_the_equation_bar(window, announcements):
    assert window.equation_bar in list_tab_stops(window)
    window.equation_bar.setFocus()
    for _ in window.equation_bar.get_tooltip_regions():
        press_key(window, Key.Key_Right)
    assert any(
        message.startswith(f"NLL: {get_label_texts(window.equation_bar, 'NLL')[0]}, ")
        for message in announcements
    )
    assert announcements[-1].startswith("y = −2.00 + 0.250\u2005x + ε,   ε ∼ N(0, 1.50²)")


def test_keys_reorder_a_list_of_a_scene(qtbot, qapp):
    list_editor = OrderedListEditor("Steps", "", str, lambda menu: None, 5)
    qtbot.addWidget(list_editor)
    list_editor.add_items("a", "b", "c")
    list_editor.show()
    list_editor.list_widget.setFocus()
    list_editor.list_widget.setCurrentRow(0)
    for key, order in (
        (Key.Key_Up, "abc"),
        (Key.Key_Down, "bac"),
        (Key.Key_Down, "bca"),
        (Key.Key_Up, "bac"),
    ):
        press_key(list_editor, key, CONTROL)
        assert list_editor.item_names == tuple(order)


def test_a_key_shows_the_tooltip(window):
    window.sidebar.fit_button.setFocus()
    press_key(window, Key.Key_F1, SHIFT)
    assert QToolTip.text() == window.sidebar.fit_button.toolTip() != ""
    QToolTip.hideText()

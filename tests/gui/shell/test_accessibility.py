"""Accessibility: tooltips, names, disabled reasons, keyboard use, contrast and platform conventions."""

import html
from collections import Counter
from dataclasses import asdict
from functools import cache

import numpy as np
import pytest
from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtGui import QAction, QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
    QWidget,
)

from core.workspace.initial_state import ModelOptions, create_example_state, create_loading_placeholder_state
from gui import app
from gui.plotting.canvas import Canvas
from gui.plotting.marker_shapes import LEVEL_SHAPES
from gui.plotting.view import View
from gui.presentation.scene_list import SceneListPanel
from gui.rendering import text
from gui.shell.actions.registry import ACTIONS
from gui.store.action import NO_FIT_MESSAGE, is_fitted
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS
from gui.style import icons, theme
from gui.views.effects import heat_map
from gui.views.table.grid import DataGrid
from gui.widgets.buttons import Button
from gui.widgets.focus import list_tab_stops
from gui.widgets.inputs import Popover
from gui.widgets.number_box import NumberBox
from gui.widgets.tooltips import get_disabled_reason
from tests.gui.support import (
    CONTROL,
    SHIFT,
    Key,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    get_slider_row,
    grab_pixels,
    press_key,
)

CONTROL_TYPES = (QAbstractButton, QSlider, QComboBox, QLineEdit, QAbstractSpinBox, QPlainTextEdit)
DIALOG_ACTIONS = (
    "examples",
    "export picture",
    "export table",
    "export script",
    "search",
    "keys",
    "log",
    "about",
)
# The backgrounds on which each text colour is drawn.
BACKGROUNDS = {
    "text": ("window", "card", "well", "notice", "floor"),
    "muted": ("window", "card", "well", "notice", "floor"),
    "guess": ("window", "card", "floor"),
    "best": ("window", "card", "floor"),
    "above": ("card", "floor"),
    "card": ("best", "text", "above"),
}


def iter_self_and_ancestors(widget):
    while widget:
        yield widget
        widget = None if widget.isWindow() else widget.parentWidget()


def iter_accessibility_violations(root):
    get_tab_stops = cache(list_tab_stops)
    for widget in filter(QWidget.isVisible, root.findChildren(QWidget)):
        ancestors = list(iter_self_and_ancestors(widget))[1:]
        is_inner = any(isinstance(ancestor, (*CONTROL_TYPES, QAbstractItemView)) for ancestor in ancestors)
        if is_inner or isinstance(widget, QHeaderView):
            continue
        owner = next(
            (ancestor for ancestor in ancestors if type(ancestor).__module__.startswith("gui.")), root
        )
        name = f"{type(owner).__name__}: {widget.accessibleName() or type(widget).__name__}"
        if (
            isinstance(widget, (*CONTROL_TYPES, QAbstractItemView, Canvas, DataGrid))
            and not widget.accessibleName()
        ):
            yield f"{name} has no name"
        if isinstance(widget, Canvas | DataGrid) and not widget.accessibleDescription():
            yield f"{name} has no description"
        if isinstance(widget, CONTROL_TYPES):
            # For a widget without a tooltip, Qt shows that of its nearest ancestor.
            tooltip = html.unescape(
                next(filter(None, (ancestor.toolTip() for ancestor in iter_self_and_ancestors(widget))), "")
            )
            if not tooltip:
                yield f"{name} has no tooltip"
            if not widget.isEnabled() and not (
                get_disabled_reason(widget) and get_disabled_reason(widget) in tooltip
            ):
                yield f"{name} gives no reason"
            if widget.isEnabled() and widget not in get_tab_stops(widget.window()):
                yield f"{name} is out of the keyboard’s reach"


def visit_layouts(window, settle):
    """Yield once in every layout, and once with each of its option panels open."""
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        settle(window)
        yield
        for card in window.view_grid.visible_views:
            if isinstance(card, View) and card.options_button.isVisible():
                yield from visit_popup(window, card.options_button.click, settle)
    switch_to_layout(window.store, "Overview")


def visit_popup(window, open_popup, settle):
    open_popup()
    settle(window)
    yield
    for widget in (*window.findChildren(Popover), *window.findChildren(QDialog)):
        widget.close()


def visit_panels(window, settle):
    for button in (*window.sidebar.findChildren(Button), *window.view_grid.findChildren(Button)):
        if button.isVisible() and (button.trailing_icon == "down" or button.icon_name == "add"):
            yield from visit_popup(window, button.click, settle)
    for name in (*DIALOG_ACTIONS, "build", "pin", "table"):
        yield from visit_popup(window, window.commands[name].trigger, settle)
    yield from visit_popup(window, window.view_grid.views["table"].condition_button.click, settle)
    QApplication.clipboard().setText("a\tb\n1\t2\n2\t5\n3\t5\n4\t9\n")
    yield from visit_popup(window, window.commands["capture"].trigger, settle)
    yield from visit_popup(window, window.findChild(SceneListPanel)._open_selected_scene_editor, settle)
    for name in ("generate", "paste", "reading"):
        yield from visit_popup(window, window.commands[name].trigger, settle)


@pytest.mark.parametrize("example", ["textbook", "mtcars"])
def test_every_control_has_a_name_a_tooltip_a_reason_and_a_tab_stop(make_window, wait_until_idle, example):
    window, violations = make_window(example), set()
    for visit in (visit_layouts, visit_panels):
        for _ in visit(window, wait_until_idle):
            violations.update(iter_accessibility_violations(window))
    assert not violations, "\n".join(sorted(violations))


def test_a_disabled_command_says_why_in_its_menu_and_on_its_button(make_window):
    window = make_window(create_loading_placeholder_state("data.csv"))
    disabled = [action for action in ACTIONS if not window.commands[action.name].isEnabled()]
    assert len(disabled) > 15 and list(iter_accessibility_violations(window)) == []
    for action in disabled:
        assert action.disabled_reason in html.unescape(window.commands[action.name].toolTip())
        assert (action.disabled_reason == NO_FIT_MESSAGE) == (action.is_enabled is is_fitted), action.name
    assert NO_FIT_MESSAGE in window.sidebar.fit_button.toolTip()
    assert all(menu.toolTipsVisible() for path, menu in window.menus.by_path.items() if path)


def test_a_reason_goes_when_the_control_is_enabled(window):
    undo = window.toolbar.history_buttons[0]
    assert "nothing to undo" in undo.toolTip()
    press_key(window, Key.Key_Right)
    assert undo.isEnabled() and "nothing to undo" not in undo.toolTip()


def test_tab_goes_through_the_window_in_reading_order_and_shows_where_it_is(make_window, wait_until_idle):
    window = make_window("mtcars")
    for layout in ("Effects", "Overview"):
        switch_to_layout(window.store, layout)
        wait_until_idle(window)
        stops = list_tab_stops(window)
        stops[-1].setFocus()
        for stop in stops:
            before = grab_pixels(stop)
            press_key(window, Key.Key_Tab)
            assert window.focusWidget() is stop
            assert (grab_pixels(stop) != before).any(), stop.accessibleName()
        press_key(window, Key.Key_Backtab, SHIFT)
        assert window.focusWidget() is stops[-2]
        widgets = [window.toolbar, window.sidebar, *window.view_grid.visible_views]
        order = [i for stop in stops for i, widget in enumerate(widgets) if widget.isAncestorOf(stop)]
        assert order == sorted(order) and set(order) == set(range(len(widgets)))


def test_keys_open_the_menu_and_reach_every_page(window):
    press_key(window, Key.Key_F10)
    assert QApplication.activePopupWidget() is window.menus.root
    window.menus.root.close()
    visited_layouts = []
    for _ in LAYOUTS:
        visited_layouts.append(window.store.state.display.layout)
        press_key(window, Key.Key_PageDown, CONTROL)
    assert visited_layouts == list(LAYOUTS)
    press_key(window, Key.Key_PageUp, CONTROL)
    assert window.store.state.display.layout == visited_layouts[-1]


def test_keys_rotate_zoom_reset_and_maximize_a_3d_view(window):
    plot_canvas = get_canvas(window, "density")
    start = plot_canvas.camera
    for key in (Key.Key_F6, Key.Key_Left, Key.Key_Down, Key.Key_Plus):
        press_key(window, key)
    camera = plot_canvas.camera
    assert (camera.azimuth, camera.elevation) == pytest.approx(
        ((start.azimuth + 5) % 360, start.elevation + 5)
    )
    assert camera.zoom == pytest.approx(1.1 * start.zoom)
    press_key(window, Key.Key_Home)
    assert plot_canvas.camera == start
    while window.focusWidget() is not window.view_grid.views["density"].maximize_button:
        press_key(window, Key.Key_Backtab, SHIFT)
    press_key(window, Key.Key_Space)
    assert window.store.state.display.maximized_view == "density"


def test_keys_choose_and_exclude_a_row_in_a_plot(make_window, wait_until_idle):
    window = make_window("cars")
    for key in (Key.Key_F6, Key.Key_F6, Key.Key_PageUp, Key.Key_Space, Key.Key_X):
        press_key(window, key)
    wait_until_idle(window)
    excluded, speed = (
        window.store.state.overlay.excluded,
        window.store.snapshot.table.get_column("speed").values,
    )
    assert excluded.row_count == 1 and int(np.argmax(speed)) in excluded


def test_every_plot_handles_key_presses(make_window, wait_until_idle):
    window = make_window("mtcars")
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        wait_until_idle(window)
        for plot_canvas in filter(QWidget.isVisible, window.findChildren(Canvas)):
            plot_canvas.setFocus()
            for key in (Key.Key_Left, Key.Key_Plus, Key.Key_Home, Key.Key_PageDown, Key.Key_Space):
                press_key(window, key)
            assert find_marks(plot_canvas, "focus") and "internal error" not in " ".join(
                get_label_texts(plot_canvas, "sentence")
            )


def test_number_boxes_take_a_decimal_comma(window):
    box = get_slider_row(window, "x").findChild(NumberBox)
    enter_text(box, "-1,25")
    assert float(window.store.snapshot.guess.coefficients[1]) == -1.25


def compute_contrast_ratio(foreground, background):
    def compute_luminance(color):
        channels = np.array(QColor(color).getRgbF()[:3])
        linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    return max(
        compute_luminance(foreground) / compute_luminance(background),
        compute_luminance(background) / compute_luminance(foreground),
    )


@pytest.mark.parametrize("name", theme.THEMES)
def test_text_has_aa_contrast(make_window, wait_until_idle, monkeypatch, name):
    assert compute_contrast_ratio("#767676", "#FFFFFF") == pytest.approx(4.54, abs=0.01)
    theme_colors, text_by_color, original_draw = asdict(theme.THEMES[name]), {}, text.draw_text_line
    ratios = {
        (foreground, background): compute_contrast_ratio(theme_colors[foreground], theme_colors[background])
        for foreground in BACKGROUNDS
        for background in BACKGROUNDS[foreground]
    }

    def record_text_colors(painter, x, baseline, line):
        text_by_color.update({run.color: run.text for run in line if any(map(str.isalnum, run.text))})
        return original_draw(painter, x, baseline, line)

    monkeypatch.setattr(text, "draw_text_line", record_text_colors)
    for example in ("textbook", "mtcars"):
        window = make_window(example, theme=name)
        for _ in visit_layouts(window, wait_until_idle):
            window.grab()
    cells = heat_map._render_correlation_image(np.array([[-1.0, 1.0]]))
    ratios |= {
        ("text", f"cell {i}"): compute_contrast_ratio(theme_colors["text"], cells.pixelColor(i, 0))
        for i in range(2)
    }
    assert {pair: round(ratio, 2) for pair, ratio in ratios.items() if ratio < 4.5} == {}
    checked_colors = {theme_colors[foreground] for foreground in BACKGROUNDS}
    unchecked_colors = {
        foreground: sample for foreground, sample in text_by_color.items() if foreground not in checked_colors
    }
    assert len(text_by_color) >= 5
    assert {
        foreground: sample
        for foreground, sample in unchecked_colors.items()
        if compute_contrast_ratio(foreground, theme_colors["card"]) < 4.5
    } == {}


def test_each_level_of_a_category_has_its_own_shape(make_window):
    window = make_window(create_example_state("mtcars", ModelOptions(formula="mpg ~ wt + factor(cyl)")))
    scatter = get_canvas(window, "plane")
    # 11 cars have four cylinders, 7 have six and 14 have eight: circles, triangles and squares.
    shapes = [(len(mark.points), len(mark.style.corners)) for mark in find_marks(scatter, "data")]
    assert shapes == [(11, 0), (7, 3), (14, 4)]
    assert set(get_label_texts(scatter, "level")) == {"cyl 4", "cyl 6", "cyl 8"}
    assert len(set(LEVEL_SHAPES)) == len(theme.LIGHT.level_colors)


def test_no_two_commands_share_a_key(window, wait_until_idle):
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        keys = [sequence.toString() for command in window.actions() for sequence in command.shortcuts()]
        keys += [
            shortcut.key().toString()
            for shortcut in window.findChildren(QShortcut)
            if shortcut.parent().isVisible()
        ]
        assert [key for key, count in Counter(keys).items() if count > 1] == []
    # Shortcuts that macOS and Windows reserve.
    assert not set(keys) & {"Ctrl+H", "Ctrl+M", "Ctrl+Space", "Ctrl+Tab", "Ctrl+,", "Alt+F4"}
    for name in ("Open", "Save", "Undo", "Redo", "Paste"):
        standard = QKeySequence.keyBindings(QKeySequence.StandardKey[name])
        assert window.commands[name.lower()].shortcuts() == standard


def test_menus_are_short_groups_with_roles_for_macos(window):
    for menu in window.menus.by_path.values():
        groups = "".join("|" if action.isSeparator() else "." for action in menu.actions()).split("|")
        assert all(1 <= len(group) <= 7 for group in groups), menu.title()
    roles = {name: command.menuRole() for name, command in window.commands.items()}
    special = {name: role for name, role in roles.items() if role != QAction.MenuRole.NoRole}
    assert special == {"quit": QAction.MenuRole.QuitRole, "about": QAction.MenuRole.AboutRole}
    assert {window.commands["notation"], window.commands["unit sigma"]} <= set(
        window.menus.by_path["Model"].actions()
    )


def test_the_icon_is_drawn_at_every_size(qapp):
    icon = icons.create_application_icon()
    assert {16, 32, 256, 512} <= {size.width() for size in icon.availableSizes()}
    assert all(np.ptp(grab_pixels(icon.pixmap(size).toImage())) > 200 for size in icon.availableSizes())


def test_the_window_geometry_is_restored_on_a_connected_screen(make_window):
    first = make_window(size=(990, 640))
    first.move(30_000, 30_000)  # Simulates a screen that is disconnected before the next start.
    app.save_window_geometry(first)
    second = make_window()
    app.restore_window_geometry(second)
    assert second.screen().geometry().contains(second.geometry().topLeft())
    assert second.height() == 640
    for invalid_geometry in ("nonsense", QByteArray(b"nonsense")):
        QSettings().setValue("window", invalid_geometry)
        app.restore_window_geometry(second)
        assert second.height() == 720

"""Zooming, panning, typed limits and log scales, through the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QNativeGestureEvent, QPointingDevice
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from core.data.table import Column, Table
from core.model.formula import parse_formula
from core.workspace.changes import with_model
from core.workspace.state import AxisLimits, DataOrigin, DataSource, ResidualStyle, State
from gui.rendering.limit_clipping import compute_inside_rect_mask
from main import main
from tests.gui.support import (
    CONTROL,
    LEFT_BUTTON,
    NO_MODIFIER,
    RIGHT_BUTTON,
    Key,
    click_widget,
    drag_mouse,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    hover_mouse,
    press_key,
    release_mouse,
    solve_least_squares,
    to_data_units,
    turn_wheel,
)

RNG = np.random.default_rng(3)
X, Z = np.append(RNG.uniform(1, 10, 199), 500), RNG.uniform(0, 1, 200)
Y = 20 + 2 * X + RNG.normal(size=200)


def build_state(formula="y ~ x", **display):
    table = Table("far", (Column("x", X), Column("z", Z), Column("y", Y)))
    return State(DataSource(table, DataOrigin.FILE, "far"), parse_formula(formula, table)).with_display(
        **display
    )


def get_ranges(canvas):
    canvas._axes.animation.stop()
    return np.array([axis.bounds for axis in canvas.viewport.axes])


def get_data_at(canvas, position):
    canvas._axes.animation.stop()
    return np.array(to_data_units(canvas.viewport, np.asarray(position, float)))


def trigger_menu_action(canvas, label):
    click_widget(canvas, button=RIGHT_BUTTON)
    menu = QApplication.activePopupWidget()
    (action,) = (action for action in menu.actions() if action.text().startswith(label))
    menu.close()
    assert action.isEnabled()
    action.trigger()
    canvas._axes.animation.stop()


def pinch(canvas, value):
    center, device = QPointF(canvas.rect().center()), QPointingDevice.primaryPointingDevice()
    gesture = Qt.NativeGestureType.ZoomNativeGesture
    QApplication.sendEvent(
        canvas, QNativeGestureEvent(gesture, device, 2, center, center, center, value, QPointF())
    )


@pytest.fixture
def window(make_window):
    return make_window(build_state(maximized_view="plane"))


@pytest.fixture
def canvas(window):
    return get_canvas(window, "plane")


def test_wheel_pinch_and_drags_move_the_range_about_the_pointer(window, canvas):
    full, pointer = get_ranges(canvas), (300, 200)
    before = get_data_at(canvas, pointer)
    turn_wheel(canvas, pointer, 3)
    assert np.allclose(np.diff(get_ranges(canvas)) / np.diff(full), 1.0015**-360)
    assert np.allclose(get_data_at(canvas, pointer), before, rtol=0.03)

    zoomed = get_ranges(canvas)
    turn_wheel(canvas, (300, canvas.height() - 30), 1)
    assert np.diff(get_ranges(canvas)[0]) < np.diff(zoomed[0]) and (get_ranges(canvas)[1] == zoomed[1]).all()

    zoomed = get_ranges(canvas)
    pinch(canvas, 0.25)
    assert np.allclose(np.diff(zoomed) / np.diff(get_ranges(canvas)), 1.25)

    before = get_data_at(canvas, pointer)
    drag_mouse(canvas, pointer, (380, 150), button=RIGHT_BUTTON)
    assert np.allclose(get_data_at(canvas, (380, 150)), before) and QApplication.activePopupWidget() is None

    expected = get_data_at(canvas, [(200, 300), (400, 100)])
    trigger_menu_action(canvas, "Zoom to a rectangle")
    drag_mouse(canvas, (200, 300), (400, 100))
    assert np.allclose(get_ranges(canvas), expected)
    assert not window.store.state.display.selection and not window.store.history.undo_stack


def test_keys_zoom_pan_and_reset(window, canvas):
    full = get_ranges(canvas)
    canvas.setFocus()
    press_key(window, Key.Key_Plus)
    zoomed = get_ranges(canvas)
    assert np.allclose(np.diff(full) / np.diff(zoomed), 1.21)
    press_key(window, Key.Key_Right)
    assert np.allclose(get_ranges(canvas) - zoomed, [[0.1], [0]] * np.diff(zoomed))
    press_key(window, Key.Key_Home)
    assert (get_ranges(canvas) == full).all() and not window.store.state.display.axis_limits


def test_one_click_shows_the_bulk_and_marks_the_far_row(window, canvas):
    button = canvas.navigator.controls.shortcut_button
    assert button.isVisible() and button.label == "Zoom to the bulk"
    click_widget(button)
    get_ranges(canvas)
    (points,) = (mark.points for mark in find_marks(canvas, "data"))
    assert len(points) == 199 and np.ptp(points[:, 0]) > 0.85 * canvas.viewport.plot_rect.width()
    assert len(find_marks(canvas, "edge marker")) == 1
    assert get_label_texts(canvas, "rows outside") == ["1 row outside"]
    assert button.label == "Reset zoom"
    click_widget(button)
    assert get_ranges(canvas)[0, 1] >= 500 and not find_marks(canvas, "edge marker")


def test_ordinary_data_shows_no_button_until_the_pointer_enters(make_window):
    canvas = get_canvas(make_window(), "plane")
    controls = canvas.navigator.controls
    assert controls.shortcut_button is controls.menu_button is None
    hover_mouse(canvas, (100, 50))
    assert controls.menu_button.isVisible()


def test_rows_outside_the_limits_are_not_brushed_or_hovered(window, canvas):
    window.store.update_display(axis_limits={"plane": (AxisLimits("x", "x", (4, 6)),)})
    get_ranges(canvas)
    is_visible = (X >= 4) & (X <= 6)
    drag_mouse(canvas, (30, 1), (canvas.width() - 1, canvas.height() - 25))
    assert np.array_equal(window.store.state.display.selection.to_mask(200), is_visible)
    positions = canvas.plot.compute_point_pixel_positions(window.store.snapshot, canvas.viewport)
    hidden = positions[~compute_inside_rect_mask(positions, canvas.viewport.plot_rect.adjusted(-9, -9, 9, 9))]
    hover_mouse(canvas, hidden[(hidden[:, 0] > 0) & (hidden[:, 0] < 100)][0])
    assert window.store.hovered_row is None
    canvas.setFocus()
    press_key(window, Key.Key_PageDown)
    assert X[window.store.hovered_row] == X[is_visible].min()


def test_double_click_undoes_zoom_to_the_selection_and_keeps_the_selection(window, canvas):
    full, rows = get_ranges(canvas), [3, 4, 5]
    window.store.update_display(
        selection=window.store.state.display.selection.with_rows_added_or_removed(rows)
    )
    canvas.setFocus()
    press_key(window, Key.Key_Z)
    for bounds, values in zip(get_ranges(canvas), (X[rows], Y[rows]), strict=True):
        assert np.allclose(bounds, [values.min(), values.max()] + 0.06 * np.ptp(values) * np.array([-1, 1]))
    QTest.mouseDClick(window.windowHandle(), LEFT_BUTTON, NO_MODIFIER, canvas.mapTo(window, QPoint(400, 30)))
    assert (get_ranges(canvas) == full).all()
    assert np.flatnonzero(window.store.state.display.selection.to_mask(200)).tolist() == rows


def test_typed_limits_apply_or_name_their_error(canvas):
    trigger_menu_action(canvas, "Limits")
    popover = QApplication.activePopupWidget()
    (low_box, high_box), full = popover.boxes["x"], get_ranges(canvas)
    enter_text(low_box, "900")
    assert "less than" in popover.error_label.text() and (get_ranges(canvas) == full).all()
    enter_text(high_box, "1000,5")
    assert get_ranges(canvas)[0].tolist() == [900, 1000.5] and not popover.error_label.isVisible()
    popover.close()


def test_line_curves_on_log_axes_and_its_handle_follows_the_pointer(window, canvas):
    for name in "xy":
        trigger_menu_action(canvas, f"Log scale for {name}")
    assert {"1", "10", "100"} <= set(get_label_texts(canvas, "x tick"))
    (line,) = find_marks(canvas, "guess")
    intercept, slope = solve_least_squares(Y, X)
    x, y = get_data_at(canvas, line.points)
    assert np.allclose(y, intercept + slope * x) and np.abs(np.diff(line.points[:, 0])).max() < 8
    handle = np.rint(find_marks(canvas, "handles")[0].points[0])
    drag_mouse(canvas, handle, handle + np.array([0, -60]), release=False)
    assert np.allclose(find_marks(canvas, "guess")[0].points[0], handle + np.array([0, -60]), atol=1.5)
    release_mouse(canvas)


def test_deep_zoom_on_one_axis_keeps_the_slope_of_the_line(window, canvas):
    window.store.update_display(axis_limits={"plane": (AxisLimits("y", "y", (500, 501)),)})
    intercept, slope = solve_least_squares(Y, X)
    get_ranges(canvas)
    x, y = get_data_at(canvas, find_marks(canvas, "guess")[0].points)
    is_on_line = np.isclose(y, intercept + slope * x, rtol=0, atol=1e-6)
    assert y[is_on_line].min() < 500 and y[is_on_line].max() > 501


def test_limits_apply_in_3d_and_lapse_with_the_quantity(make_window):
    limits = {"plane": (AxisLimits("x", "x", (2, 5)),)}
    window = make_window(build_state("y ~ x + z", axis_limits=limits, plane_predictors=("x", "z")))
    canvas = get_canvas(window, "plane")
    assert get_ranges(canvas)[0].tolist() == [2, 5]
    points = np.vstack([mark.points for role in ("data", "behind") for mark in find_marks(canvas, role)])
    assert len(points) == np.count_nonzero((X >= 2) & (X <= 5)) and np.isfinite(points).all()
    pinch(canvas, 0.5)
    assert canvas.camera.zoom == 1.5
    window.store.update_display(plane_predictors=("z", "x"))
    assert not canvas.viewport.needs_clipping


def test_wheel_scrolls_stacked_views_and_zooms_with_ctrl(make_window):
    window = make_window(size=(960, 460))
    canvas = get_canvas(window, "plane")
    canvas.setFocus()
    turn_wheel(canvas, (200, 60), 1, CONTROL)
    limits, top = window.store.state.display.axis_limits, canvas.mapTo(window, QPoint()).y()
    turn_wheel(canvas, (200, 60), 1)
    assert limits and window.store.state.display.axis_limits == limits
    assert canvas.mapTo(window, QPoint()).y() > top


def test_profiler_zooms_one_predictor_and_the_shared_response(make_window, wait_until_idle):
    window = make_window(build_state("y ~ x + z", maximized_view="profiler"))
    wait_until_idle(window)
    grid = window.view_grid.views["profiler"].slices
    before = grid.panels
    turn_wheel(grid, before[1].plot_rect.center(), 4)
    first, second = grid.panels
    assert first.x == before[0].x and first.y == second.y
    for axis, full in ((second.x, before[1].x), (second.y, before[1].y)):
        assert np.diff(axis.bounds) / np.diff(full.bounds) == pytest.approx(1.0015**-480)
    curve = find_marks(grid, "best")[1].points
    assert curve[[0, -1], 0] == pytest.approx([second.axes_rect.left(), second.axes_rect.right()])
    click_widget(grid.navigator.controls.shortcut_button)
    assert grid.panels == before


def test_render_applies_ranges_to_every_view_of_the_quantity(qapp, tmp_path, capsys):
    arguments = ["render", "--example", "engel", "-o", str(tmp_path / "engel.svg")]
    assert main([*arguments, "--x-range", "711", "719", "--y-range", "-1e3", "900"]) == 0
    svg = (tmp_path / "engel.svg").read_text()
    assert svg.count('aria-label="714"') == 2 and "Reset" not in svg
    assert main([*arguments, "--x-range", "9", "1"]) == 2
    assert "--x-range: The lower limit must be less" in capsys.readouterr().err
    assert main([*arguments, "--view", "coefficients", "--y-range", "0", "1"]) == 2
    assert "this view has none" in capsys.readouterr().err


def test_scene_keeps_its_limits_and_its_slide_has_no_buttons(window, canvas, qtbot):
    trigger_menu_action(canvas, "Zoom to the bulk")
    expected = get_ranges(canvas)
    window.commands["capture"].trigger()
    canvas.navigator.editor.reset_bounds()
    window.commands["present"].trigger()
    presenter = window.talk_controller.presenter
    slide_canvas = presenter.view_grid.views["plane"].canvas
    qtbot.waitUntil(lambda: slide_canvas.plot is not None)
    assert (get_ranges(slide_canvas) == expected).all()
    assert slide_canvas.navigator.controls.shortcut_button is None
    presenter.close()


def test_another_response_keeps_only_the_limits_of_predictors(make_window):
    window = make_window(build_state())
    for name in ("plane", "residuals"):
        turn_wheel(get_canvas(window, name), (200, 60), 4)
    store, x_range = window.store, get_ranges(get_canvas(window, "plane"))[0]
    model = parse_formula("log(y) ~ x", store.snapshot.table)
    store.apply_edit(lambda state: with_model(state, store.snapshot, model), "Transform")
    assert get_ranges(get_canvas(window, "plane"))[0] == pytest.approx(x_range)
    assert not get_canvas(window, "residuals").navigator.controls.is_zoomed
    store.undo()
    assert get_canvas(window, "residuals").navigator.controls.is_zoomed


def test_residual_squares_become_segments_on_a_log_response_axis(make_window):
    limits = {"plane": (AxisLimits("y", "y", None, True),)}
    canvas = get_canvas(
        make_window(build_state(residuals=ResidualStyle.SQUARES, axis_limits=limits)), "plane"
    )
    (segments,) = find_marks(canvas, "above")
    assert not find_marks(canvas, "above squares") and not np.diff(segments.endpoints[..., 0]).any()


def test_a_numeric_category_has_no_log_scale(make_window):
    table = Table("doses", (Column("dose", np.resize([1.0, 10.0], 200)), Column("y", Y)))
    state = State(DataSource(table, DataOrigin.FILE, "doses"), parse_formula("y ~ factor(dose)", table))
    window = make_window(state.with_display(axis_limits={"plane": (AxisLimits("x", "dose", None, True),)}))
    assert sum(len(mark.points) for mark in find_marks(get_canvas(window, "plane"), "data")) == 200

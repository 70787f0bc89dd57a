"""Tests of the marks that the density, scatter and residual histogram views draw."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy.stats import norm

from core.data.generator import GeneratorParameters
from core.model.design import INTERCEPT, SIGMA
from core.plot_data.density_surface import compute_density_axis_max
from core.plot_data.residual_histograms import compute_histogram_half_width, get_bin_count
from core.workspace import changes
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_textbook_state_showing_truth,
)
from core.workspace.state import Camera
from gui.rendering.marks import Label, flatten_marks, parse_rgb
from gui.style import theme
from tests.gui.support import (
    LEFT_BUTTON,
    NO_MODIFIER,
    SHIFT,
    Key,
    click_widget,
    drag_mouse,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_slider_row,
    grab_pixels,
    hover_mouse,
    press_key,
    release_mouse,
    select_item,
    solve_least_squares,
    to_data_units,
    to_qpoint,
)


def sort_points(points):
    """Return the rows of `points` sorted lexicographically, first by x."""
    return points[np.lexsort(points.T[::-1])]


def test_residuals_run_from_each_point_to_the_line(window):
    scatter, (x, y) = get_canvas(window, "plane"), get_column_values(window, "x", "y")
    for role, mask in (("above", y > -2 + x / 4), ("below", y < -2 + x / 4)):
        plotted_x, plotted_y = to_data_units(scatter.viewport, find_marks(scatter, role)[0].endpoints)
        assert sort_points(np.c_[plotted_x[:, 0], plotted_y]) == pytest.approx(np.c_[x, -2 + x / 4, y][mask])


def test_squares_are_square_and_their_area_is_the_rss(window):
    press_key(window, Key.Key_S)
    scatter, (x, y) = get_canvas(window, "plane"), get_column_values(window, "x", "y")
    sides = np.ptp(
        np.vstack([find_marks(scatter, f"{role} squares")[0].corners for role in ("above", "below")]), axis=1
    )
    assert sides[:, 0] == pytest.approx(sides[:, 1])
    pixels_per_unit = scatter.viewport.plot_rect.height() / (scatter.viewport.y.high - scatter.viewport.y.low)
    assert sides.prod(axis=1).sum() / pixels_per_unit**2 == pytest.approx(np.sum((y + 2 - x / 4) ** 2))


def test_dragging_a_handle_moves_only_its_end_of_the_line(window):
    scatter = get_canvas(window, "plane")
    drag_mouse(
        scatter, find_marks(scatter, "handles")[0].points[1], scatter.viewport.project_to_pixels(20, -4)
    )
    assert window.store.snapshot.guess.coefficients == pytest.approx([-2, -0.1], abs=0.01)
    assert len(window.store.history.undo_stack) == 1


def test_the_histogram_counts_every_residual_under_the_density_curve_of_the_guess(window, wait_until_idle):
    enter_text(get_slider_row(window, "x").number_box, "0.7")
    histogram, (x, y) = get_canvas(window, "residuals"), get_column_values(window, "x", "y")
    wait_until_idle(window)
    residuals, frame = y + 2 - 0.7 * x, histogram.viewport
    counts, edges = np.histogram(residuals, get_bin_count(window.store.snapshot), (frame.x.low, frame.x.high))
    tops = np.vstack([find_marks(histogram, f"bar tops {side}")[0].endpoints for side in ("below", "above")])
    assert to_data_units(frame, tops)[1][:, 0] == pytest.approx(counts[counts > 0] / 40 / np.diff(edges)[0])
    assert get_label_texts(histogram, "out of range") == [f"← {(residuals < edges[0]).sum()} more"]
    plotted_x, plotted_y = to_data_units(frame, find_marks(histogram, "guess")[0].points)
    assert plotted_y == pytest.approx(norm.pdf(plotted_x, scale=1.5), abs=1e-9)


def test_bins_can_be_set(window):
    view = window.view_grid.views["residuals"]
    click_widget(view.options_button)
    enter_text(view.bins_slider.number_box, "4")
    view.options_popover.close()
    assert sum(len(find_marks(view.canvas, f"bars {side}")[0].corners) for side in ("below", "above")) == 4


def test_stems_rise_from_the_points_to_their_densities(window):
    density, (x, y) = get_canvas(window, "density"), get_column_values(window, "x", "y")
    stems = np.vstack([mark.endpoints for mark in find_marks(density, "stems")]).reshape(-1, 4)
    floor, top = (
        density.viewport.project_to_pixels(np.c_[x, y, z]) for z in (0 * x, norm.pdf(y, -2 + x / 4, 1.5))
    )
    assert sort_points(stems) == pytest.approx(sort_points(np.c_[floor, top]))


@pytest.mark.parametrize("sigma", ["0.002", "0.3", "40"])
def test_the_density_surface_is_unclipped_and_smooth_for_any_sigma(window, qtbot, sigma):
    enter_text(get_slider_row(window, SIGMA).number_box, sigma)
    density = get_canvas(window, "density")
    qtbot.waitUntil(
        lambda: density.viewport.z.high == pytest.approx(compute_density_axis_max(window.store.snapshot))
    )
    peak = norm.pdf(0, scale=float(sigma))
    assert 0.45 < peak / density.viewport.z.high <= 1
    assert find_marks(density, "guess")[0].points == pytest.approx(
        density.viewport.project_to_pixels(np.array([[0, -2, peak], [20, 3, peak]]))
    )
    assert len(find_marks(density, "ridge")[0].corners) > 90


def test_the_density_axis_rescales_only_on_mouse_release(window, qtbot):
    density, slider = get_canvas(window, "density"), get_slider_row(window, SIGMA).slider
    axis_max = density.viewport.z.high
    drag_slider(slider, 0.1, release=False)
    assert density.viewport.z.high == axis_max
    release_mouse(slider)
    qtbot.waitUntil(lambda: density.viewport.z.high >= norm.pdf(0, scale=window.store.snapshot.guess.sigma))


def test_the_slice_shows_one_density_curve_and_can_be_moved(window):
    view = window.view_grid.views["density"]
    click_widget(view.slice_switch)
    assert get_label_texts(view.canvas, "slice label") == ["At x = 10: mean 0.500, σ 1.50"]
    drag_mouse(
        view.canvas,
        find_marks(view.canvas, "slice grip")[0].points[0],
        view.canvas.viewport.project_unit_cube_to_pixels(np.array([0.8, 0, 0])),
    )
    assert window.store.state.display.slice_fraction == pytest.approx(0.8, abs=0.01)


def test_one_click_gives_the_textbook_figure(window, qtbot):
    view = window.view_grid.views["density"]
    click_widget(view.textbook_button)
    ranges = [(0, 20), (-10, 10), (0, 0.4)]
    qtbot.waitUntil(lambda: [(axis.low, axis.high) for axis in view.canvas.viewport.axes] == ranges)
    guess = window.store.snapshot.guess
    assert [*guess.coefficients, guess.sigma] == [-5, 0.5, 1]
    assert view.canvas.viewport.camera == Camera(50, 30)
    image = grab_pixels(view.canvas)
    assert all(
        (np.abs(image - parse_rgb(color)).max(axis=2) < 25).sum() > 200 for color in theme.COOLWARM[::4]
    )


def test_orbit_zoom_and_reset_make_no_undo_step(window, wait_until_idle):
    density = get_canvas(window, "density")
    default_camera = density.viewport.camera
    drag_mouse(density, (40, 300), (140, 330))
    assert density.viewport.camera == Camera(default_camera.azimuth - 40, default_camera.elevation + 12)
    wheel_event = QWheelEvent(
        QPointF(9, 9),
        QPointF(),
        QPoint(),
        QPoint(0, 240),
        Qt.MouseButton.NoButton,
        NO_MODIFIER,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(density, wheel_event)
    assert density.viewport.camera.zoom > 1.2
    QTest.mouseDClick(density, LEFT_BUTTON, NO_MODIFIER, QPoint(40, 300))
    assert density.viewport.camera == default_camera
    assert not window.store.history.undo_stack


@pytest.mark.parametrize("view", ["density", "plane"])
def test_3d_labels_stay_legible_from_every_angle(make_window, view):
    window = make_window("boston")
    QApplication.processEvents()
    canvas = get_canvas(window, view)
    for azimuth in range(0, 360, 20):
        for elevation in (0, 16, 45, 90):
            frame = replace(canvas.viewport, camera=Camera(azimuth, elevation))
            labels = [mark for mark in flatten_marks(frame.build_marks()) if isinstance(mark, Label)]
            assert all(canvas.rect().toRectF().contains(label.bounding_rect) for label in labels)
            assert not any(a.bounding_rect.intersects(b.bounding_rect) for a, b in combinations(labels, 2))
            roles = [label.role for label in labels]
            assert sum(f"{axis} title" in roles and f"{axis} tick" in roles for axis in "xyz") >= 2


def test_points_under_the_plane_are_hollow_and_none_is_hidden(make_window):
    window = make_window("mtcars")
    plane, (mpg, wt, hp) = get_canvas(window, "plane"), get_column_values(window, "mpg", "wt", "hp")
    fitted = np.c_[np.ones(32), wt, hp] @ solve_least_squares(mpg, wt, hp)
    points, fitted_points = (
        plane.viewport.project_to_pixels(np.c_[wt, hp, mpg]),
        plane.viewport.project_to_pixels(np.c_[wt, hp, fitted]),
    )
    assert sort_points(find_marks(plane, "behind")[0].points) == pytest.approx(
        sort_points(points[mpg < fitted])
    )
    assert sort_points(find_marks(plane, "data")[0].points) == pytest.approx(
        sort_points(points[mpg > fitted])
    )
    assert sort_points(find_marks(plane, "above")[0].endpoints[:, 0]) == pytest.approx(
        sort_points(fitted_points[mpg > fitted])
    )
    roles = [mark.role for mark in flatten_marks(plane.build_marks())]
    assert roles.index("behind") < roles.index("guess plane") < roles.index("data")


def test_boston_is_plotted_over_any_two_predictors_with_the_others_fixed(make_window, wait_until_idle):
    window = make_window("boston")
    view, names = window.view_grid.views["plane"], window.store.state.model.predictor_names
    select_item(view.predictor_selector.combo_boxes[1], "dis")
    click_widget(view.predictor_selector.fixed_values_button)
    enter_text(
        next(slider for slider in view.predictor_selector.sliders if slider.spec.label == "rm").number_box,
        "8",
    )
    view.predictor_selector.popover.close()
    medv, *columns = get_column_values(window, "medv", *names)
    beta, table = solve_least_squares(medv, *columns)[1:], dict(zip(names, columns, strict=True))
    fixed_values = {
        name: 8 if name == "rm" else table[name].mean() for name in names if name not in ("lstat", "dis")
    }
    adjusted = medv + sum(
        beta[names.index(name)] * (value - table[name]) for name, value in fixed_values.items()
    )
    wait_until_idle(window)
    plotted_points = np.vstack([find_marks(view.canvas, role)[0].points for role in ("data", "behind")])
    assert sort_points(plotted_points) == pytest.approx(
        sort_points(view.canvas.viewport.project_to_pixels(np.c_[table["lstat"], table["dis"], adjusted]))
    )
    assert "adjusted" in get_label_texts(view.canvas, "z title")[0]
    assert view.caption.text() == "Points adjusted for the other 11."


def test_a_category_gives_a_line_for_each_level(make_window):
    window = make_window(create_example_state("mtcars", ModelOptions(formula="mpg ~ wt*factor(cyl)")))
    scatter, (mpg, wt, cyl) = get_canvas(window, "plane"), get_column_values(window, "mpg", "wt", "cyl")
    for level, line in zip((4, 6, 8), find_marks(scatter, "guess"), strict=True):
        expected = np.polyfit(wt[cyl == level], mpg[cyl == level], 1)
        assert np.polyfit(*to_data_units(scatter.viewport, line.points), 1) == pytest.approx(expected)
    assert set(get_label_texts(scatter, "level")) == {"cyl 4", "cyl 6", "cyl 8"}


def test_hovering_a_point_labels_it_and_highlights_it_in_every_view(make_window):
    window = make_window("mtcars")
    plane = get_canvas(window, "plane")
    hover_mouse(plane, plane.viewport.project_to_pixels(np.array([5.345, 230, 14.7])))
    assert get_label_texts(plane, "callout")[:2] == ["Chrysler Imperial", "wt 5.345  ·  hp 230  ·  mpg 14.7"]
    assert window.status_bar.row_label.text() == "Chrysler Imperial  ·  mpg 14.7  ·  wt 5.345  ·  hp 230"
    assert all(find_marks(get_canvas(window, view), "hover") for view in ("plane", "density", "residuals"))


def test_brushed_points_are_highlighted_in_every_view_and_can_be_excluded(window):
    scatter, (x, y) = get_canvas(window, "plane"), get_column_values(window, "x", "y")
    drag_mouse(
        scatter,
        scatter.viewport.project_to_pixels(12.7, 5.9),
        scatter.viewport.project_to_pixels(19.99, -5.9),
    )
    for view in ("plane", "density", "residuals"):
        assert len(find_marks(get_canvas(window, view), "selection")[0].points) == (x > 12.7).sum()
    click_widget(window.status_bar.exclude_button)
    assert window.store.snapshot.least_squares.coefficients == pytest.approx(
        solve_least_squares(y[x < 12.7], x[x < 12.7])
    )
    drag_mouse(get_canvas(window, "density"), (1, 1), (550, 440), modifier=SHIFT)
    assert window.store.state.display.selection.row_count == (x < 12.7).sum()


@pytest.mark.parametrize(
    ("key", "view"), [(Key.Key_1, "density"), (Key.Key_2, "plane"), (Key.Key_3, "residuals")]
)
def test_any_view_can_be_maximized(window, key, view):
    press_key(window, key)
    assert [name for name, card in window.view_grid.views.items() if card.isVisible()] == [view]
    assert window.view_grid.views[view].size() == window.view_grid.size()
    click_widget(window.view_grid.views[view].maximize_button)
    assert all(card.isVisible() for card in window.view_grid.views.values())


def test_large_data_is_counted_and_selected_from_all_rows(make_window, wait_until_idle):
    window = make_window(
        changes.with_generator_parameters(
            create_textbook_state_showing_truth(), GeneratorParameters(row_count=150_000)
        )
    )
    x, y = get_column_values(window, "x", "y")
    histogram, slider = get_canvas(window, "residuals"), get_slider_row(window, INTERCEPT).slider
    assert "for 150 of 150,000 rows" in window.view_grid.views["plane"].caption.text()
    drag_slider(slider, 0.25, release=False)
    assert get_label_texts(histogram, "sample") and "≈" in get_label_texts(histogram, "out of range")[0]
    release_mouse(slider)
    wait_until_idle(window)
    intercept, slope = window.store.snapshot.guess.coefficients
    overflow_count = (y - intercept - slope * x >= compute_histogram_half_width(window.store.snapshot)).sum()
    assert get_label_texts(histogram, "out of range") == [f"{overflow_count:,} more →"]
    assert not get_label_texts(histogram, "sample")

    scatter = get_canvas(window, "plane")
    drag_mouse(
        scatter,
        (to_qpoint(scatter.viewport.project_to_pixels(15, 0)).x(), 0),
        (scatter.width() - 1, scatter.height() - 1),
    )
    wait_until_idle(window)
    edge = to_data_units(
        scatter.viewport, np.array([to_qpoint(scatter.viewport.project_to_pixels(15, 0)).x(), 0])
    )[0]
    assert window.store.state.display.selection.row_count == (x >= edge).sum()


def test_the_theme_follows_the_system_until_one_is_chosen(make_window):
    window = make_window(theme=None)
    hints = QApplication.styleHints()
    hints.colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert tuple(grab_pixels(get_canvas(window, "plane"))[2, -2]) == parse_rgb(theme.DARK.card)
    window.commands["theme light"].trigger()
    QApplication.processEvents()
    hints.colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert tuple(grab_pixels(get_canvas(window, "plane"))[2, -2]) == parse_rgb(theme.LIGHT.card)

"""The generator's controls, and manual editing of points."""

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from core.workspace.initial_state import ModelOptions, create_example_state
from tests.gui.support import (
    CONTROL,
    RIGHT_BUTTON,
    Key,
    click_widget,
    drag_mouse,
    drag_slider,
    drop_file,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    press_key,
    release_mouse,
    solve_least_squares,
    to_data_units,
)


@pytest.fixture
def generator(window):
    click_widget(window.toolbar.buttons["generate"])
    return window.sidebar.generator_panel


def get_best_fit_coefficients(window):
    scatter = get_canvas(window, "plane")
    line = find_marks(scatter, "guess" if window.store.snapshot.shows_best_fit_only else "best")[0]
    return np.polyfit(*to_data_units(scatter.viewport, line.points), 1)[::-1]


def test_a_slider_updates_the_sample_live_with_fixed_axes(window, generator):
    x, y = get_column_values(window, "x", "y")
    scatter, slope_slider = get_canvas(window, "plane"), generator.slope_sliders[0].slider
    axes = scatter.viewport.y
    drag_slider(slope_slider, 0.75, release=False)
    slope = window.store.state.generator_parameters.slopes[0]
    assert slope == pytest.approx(1, abs=0.03)
    assert get_column_values(window, "y")[0] == pytest.approx(y + (slope - 0.5) * x)
    assert to_data_units(scatter.viewport, find_marks(scatter, "truth")[0].points)[1] == pytest.approx(
        [-5, -5 + 20 * slope]
    )
    assert scatter.viewport.y == axes
    release_mouse(slope_slider)
    assert len(window.store.history.undo_stack) == 1


def test_resample_and_the_seed(window, generator):
    original_y, seed = get_column_values(window, "y")[0], window.store.state.generator_parameters.seed
    click_widget(generator.resample_button)
    assert not np.isin(get_column_values(window, "y")[0], original_y).any()
    enter_text(generator.sliders["Seed"].number_box, str(seed))
    assert (get_column_values(window, "y")[0] == original_y).all()


def test_rows_run_from_three_to_a_million(window, generator, wait_until_idle):
    for input_text, row_count in (("3", 3), ("1,000,000", 1_000_000), ("2", 1_000_000)):
        enter_text(generator.sliders["Rows"].number_box, input_text)
        wait_until_idle(window)
        assert window.store.snapshot.least_squares.n == row_count
    assert "from 3 to 1,000,000" in window.error_banner.message_label.text()
    assert get_best_fit_coefficients(window) == pytest.approx([-5, 0.5], abs=0.01)


def test_equal_predictors_and_too_many_are_explained(window, generator, wait_until_idle):
    enter_text(generator.sliders["Predictors"].number_box, "2")
    enter_text(generator.sliders["Correlated predictors"].number_box, "1")
    assert "“x2” is an exact multiple of “x1”" in window.warning_banner.message_label.text()
    enter_text(generator.sliders["Correlated predictors"].number_box, "0")
    assert not window.warning_banner.isVisible()
    enter_text(generator.sliders["Irrelevant predictors"].number_box, "60")
    wait_until_idle(window)
    assert window.warning_banner.message_label.text().startswith(
        "Too few observations: 40 rows for 63 coefficients."
    )


def test_data_that_is_too_large_is_refused_and_nothing_is_lost(window, generator, wait_until_idle):
    enter_text(generator.sliders["Rows"].number_box, "100000")
    wait_until_idle(window)
    before = window.store.state
    enter_text(generator.sliders["Predictors"].number_box, "4000")
    wait_until_idle(window)
    assert "at most" in window.error_banner.message_label.text()
    assert window.store.state == before


def test_points_are_dragged_added_and_deleted_and_the_file_is_never_written(
    window, wait_until_idle, tmp_path
):
    path, text = tmp_path / "few.csv", "x,y\n1,2\n2,1\n3,4\n4,3\n5,6\n6,5\n"
    path.write_text(text)
    drop_file(window, path)
    wait_until_idle(window)
    scatter = get_canvas(window, "plane")
    drag_mouse(scatter, scatter.viewport.project_to_pixels(2, 1), scatter.viewport.project_to_pixels(2, 5))
    assert not window.store.state.overlay.cells  # Editing is off.
    click_widget(window.view_grid.views["plane"].edit_button)

    drag_mouse(
        scatter,
        scatter.viewport.project_to_pixels(2, 1),
        scatter.viewport.project_to_pixels(2, 5),
        release=False,
    )
    assert get_best_fit_coefficients(window) == pytest.approx(
        solve_least_squares([2, 5, 4, 3, 6, 5], range(1, 7)), abs=0.03
    )
    release_mouse(scatter)
    wait_until_idle(window)
    click_widget(scatter, scatter.viewport.project_to_pixels(5.5, 3))
    wait_until_idle(window)
    click_widget(scatter, scatter.viewport.project_to_pixels(3, 4), RIGHT_BUTTON)
    assert get_best_fit_coefficients(window) == pytest.approx(
        solve_least_squares([2, 5, 3, 6, 5, 3], [1, 2, 4, 5, 6, 5.5]), abs=0.05
    )
    for _ in range(3):
        press_key(window, Key.Key_Z, CONTROL)
    assert get_best_fit_coefficients(window) == pytest.approx(
        solve_least_squares([2, 1, 4, 3, 6, 5], range(1, 7))
    )
    assert path.read_text(encoding="utf-8") == text


def test_a_cloud_is_painted_on_an_empty_canvas(window):
    press_key(window, Key.Key_N, CONTROL)
    scatter = get_canvas(window, "plane")
    assert "paint a cloud" in " ".join(get_label_texts(scatter, "sentence"))
    frame = scatter.viewport
    drag_mouse(scatter, frame.project_to_pixels(2, 6), frame.project_to_pixels(18, -6), step_count=12)
    assert scatter.viewport == frame
    assert window.store.snapshot.least_squares.n > 50
    assert get_best_fit_coefficients(window) == pytest.approx([7.5, -0.75], rel=0.1)
    press_key(window, Key.Key_Z, CONTROL)
    assert window.store.snapshot.table.row_count == 0


def test_a_point_dragged_on_a_log_scale_lands_under_the_pointer(make_window):
    window = make_window(create_example_state("cars", ModelOptions(formula="log(dist) ~ speed")))
    press_key(window, Key.Key_E)
    scatter = get_canvas(window, "plane")
    drag_mouse(
        scatter,
        scatter.viewport.project_to_pixels(4, np.log(2)),
        scatter.viewport.project_to_pixels(6, 4),
        release=False,
    )
    assert get_column_values(window, "dist")[0][0] == pytest.approx(np.exp(4), rel=0.02)
    release_mouse(scatter)


def test_quitting_asks_before_it_drops_points_made_by_hand(window):
    press_key(window, Key.Key_E)
    click_widget(get_canvas(window, "plane"), get_canvas(window, "plane").viewport.project_to_pixels(3, 4))
    window.commands["quit"].trigger()
    message_box = window.findChild(QMessageBox)
    assert window.isVisible() and "not saved" in message_box.text()
    click_widget(next(button for button in message_box.buttons() if button.text() == "Discard"))
    assert not window.isVisible()

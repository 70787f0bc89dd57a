"""The Measurements page: a line at chosen positions, and a hidden picture."""

from dataclasses import replace

import numpy as np
import pytest

from core.io.project.document import load_document, save_document
from core.statistics.measurement.line import LineExperiment
from core.statistics.measurement.picture import TRUE_PICTURE
from core.workspace.initial_state import create_empty_point_drawing_state, create_example_state
from core.workspace.state import Cue, Footer
from core.workspace.talk.scenes import with_cues
from tests.gui.presentation_support import click_keys, start_presenter
from tests.gui.support import (
    RIGHT_BUTTON,
    SHIFT,
    Key,
    click_widget,
    drag_mouse,
    drag_slider,
    enter_text,
    find_marks,
    get_label_texts,
    press_key,
    to_data_units,
)


@pytest.fixture
def page(make_window):
    return make_window(create_example_state("mtcars").with_display(layout="Measurements"))


def get_drawn_points(view, role):
    return np.column_stack(to_data_units(view.viewport, find_marks(view.canvas, role)[0].points))


def get_drawn_positions(view):
    return sorted(get_drawn_points(view, "positions")[:, 0].round(3))


def assert_covariance_is_drawn(likelihood_view, positions):
    design = np.column_stack([np.ones(len(positions)), positions])
    expected = 0.6**2 * np.linalg.inv(design.T @ design)
    entries = get_label_texts(likelihood_view.canvas, "covariance entry")
    assert [float(entry.replace("−", "-")) for entry in entries] == pytest.approx(expected.ravel(), abs=5e-4)
    offsets = get_drawn_points(likelihood_view, "ellipse") - [1, 0.8]
    np.testing.assert_allclose((offsets @ np.linalg.inv(expected) * offsets).sum(axis=1), 5.9915, rtol=1e-4)


def test_mouse_edits_the_positions_and_the_ellipse_follows_during_a_drag(page):
    positions, likelihood = page.view_grid.visible_views
    start_state = page.store.state
    assert not find_marks(positions.canvas, "measurements")
    click_widget(positions.canvas, positions.viewport.project_to_pixels(0.4, 2.0))
    handles = find_marks(positions.canvas, "positions")[0].points
    click_widget(positions.canvas, handles[1], RIGHT_BUTTON)
    drag_mouse(positions.canvas, handles[0], positions.viewport.project_to_pixels(0.8, 0.0), release=False)
    expected = [-0.2, 0.2, 0.4, 0.6, 0.8, 1]
    assert get_drawn_positions(positions) == expected
    assert_covariance_is_drawn(likelihood, expected)
    assert replace(page.store.state, display=start_state.display) == start_state


def test_keys_edit_the_positions(page):
    positions, likelihood = page.view_grid.visible_views
    press_key(page, Key.Key_F6)
    for key in (Key.Key_Delete, Key.Key_PageDown, Key.Key_Return, Key.Key_Left):
        press_key(page, key)
    press_key(page, Key.Key_Right, SHIFT)
    expected = [-0.6, -0.2, -0.02, 0.2, 0.6, 1]
    assert get_drawn_positions(positions) == expected
    assert_covariance_is_drawn(likelihood, expected)


def test_measure_draws_y_and_its_least_squares_estimate(page):
    (positions, likelihood), panel = page.view_grid.visible_views, page.sidebar.measurement_panel
    click_widget(panel.measure_button)
    slope, intercept = np.polyfit(*get_drawn_points(positions, "measurements").T, 1)
    np.testing.assert_allclose(get_drawn_points(likelihood, "estimate"), [[intercept, slope]])
    click_widget(panel.repeat_button)
    estimates = np.vstack([get_drawn_points(likelihood, role) for role in ("earlier estimates", "estimate")])
    squared_radii = ((estimates - [1, 0.8]) ** 2 @ [6, 2.8]) / 0.6**2
    assert likelihood.caption.text().startswith(f"{(squared_radii < 5.9915).sum()} of 101 estimates")
    click_widget(panel.preset_buttons["Both ends"])
    assert not find_marks(positions.canvas, "measurements")


def test_singular_and_empty_designs_are_explained_without_any_data(make_window):
    window = make_window(
        create_empty_point_drawing_state().with_display(layout="Measurements", editing=False)
    )
    (positions, likelihood), panel = window.view_grid.visible_views, window.sidebar.measurement_panel
    click_widget(panel.preset_buttons["All in one place"])
    click_widget(panel.measure_button)
    assert "singular" in likelihood.caption.text() and not find_marks(likelihood.canvas, "ellipse")
    heights = get_drawn_points(likelihood, "equally likely") @ [1, 0.5]
    np.testing.assert_allclose(heights, get_drawn_points(positions, "measurements")[:, 1].mean())
    assert get_label_texts(window.equation_bar, "Rank of B") == ["1 of 2"]
    drag_slider(panel.sliders["line-measurements"].slider, 0)
    assert "flat" in likelihood.caption.text() and not panel.measure_button.isEnabled()
    window.grab()


def test_picture_emerges_past_256_and_ridge_reduces_the_noise_there(page, tmp_path):
    panel = page.sidebar.measurement_panel
    click_widget(panel.picture_button)
    picture, error = page.view_grid.visible_views

    def compute_correlation_with_truth(count):
        enter_text(panel.sliders["picture-measurements"].number_box, str(count))
        brightness = find_marks(picture.canvas, "estimate")[0].rgba[:, 1]
        return np.corrcoef(brightness, TRUE_PICTURE)[0, 1]

    assert compute_correlation_with_truth(20) < 0.4 and compute_correlation_with_truth(450) > 0.97
    assert compute_correlation_with_truth(256) < 0.6
    curve = get_drawn_points(error, "error")
    assert curve[curve[:, 1].argmax(), 0] == pytest.approx(256)
    click_widget(panel.ridge_switch)
    assert compute_correlation_with_truth(256) > 0.9 and not find_marks(picture.canvas, "truth")
    click_widget(error.canvas, error.viewport.project_to_pixels(512, 1.0) + np.array([5, 0]))
    assert get_label_texts(page.equation_bar, "n") == ["512"]
    save_document(page.store.state, tmp_path / "work.plumb")
    assert load_document(tmp_path / "work.plumb").display == page.store.state.display


def test_captured_scenes_measure_on_cue_and_have_the_count_slider(page):
    page.commands["capture"].trigger()
    click_widget(page.sidebar.measurement_panel.picture_button)
    page.commands["capture"].trigger()
    scene, picture_scene = page.store.state.scenes
    assert (scene.footer, scene.title) == (Footer.NONE, "Measurements")
    page.store.apply_edit(
        lambda state: replace(state, scenes=(with_cues(scene, (Cue.MEASURE,)), picture_scene)), "Cue"
    )
    presenter = start_presenter(page)
    click_keys(presenter, Key.Key_Up, Key.Key_Right)
    assert len(get_drawn_points(presenter.view_grid.visible_views[0], "measurements")) == 7
    assert LineExperiment.from_state(page.store.state).repetition_count == 0
    click_keys(presenter, Key.Key_Right, Key.Key_Up)
    assert "Row 69 of B" in get_label_texts(presenter.view_grid.visible_views[0].canvas, "picture label")
    presenter.close()

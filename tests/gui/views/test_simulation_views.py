"""Simulated responses in the density and the scatter plot, and the line-up."""

from dataclasses import replace

import numpy as np
import pytest

from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.state import Cue, Scene
from gui.rendering.marks import Markers, flatten_marks
from tests.gui.presentation_support import click_keys, start_presenter
from tests.gui.support import (
    SHIFT,
    Key,
    click_widget,
    find_marks,
    get_column_values,
    get_label_texts,
    press_key,
    to_data_units,
)


def get_points(canvas, role):
    return np.vstack([mark.points for mark in find_marks(canvas, role)])


def test_simulated_values_fall_to_the_floor_at_the_observed_x_and_leave_the_data(make_window):
    window = make_window(create_example_state("engel", ModelOptions(weights="1/income^2")))
    density, scatter, _ = window.view_grid.visible_views
    start_state = window.store.state
    assert not find_marks(scatter.canvas, "simulated")
    press_key(window, Key.Key_V)
    density.simulation_overlay.setCurrentTime(500)
    assert len(get_points(density.canvas, "falling")) > 100
    for view in (density, scatter):
        view.skip_animation_to_end()
    x, y = to_data_units(scatter.canvas.viewport, get_points(scatter.canvas, "simulated"))
    income, food = get_column_values(window, "income", start_state.model.response_name)
    np.testing.assert_allclose(np.sort(x), np.sort(income))
    coefficients = np.polyfit(income, food, 1, w=1 / income)
    expected_sd = ((food - np.polyval(coefficients, income)) / income).std()
    assert ((y - np.polyval(coefficients, x)) / x).std() == pytest.approx(expected_sd, rel=0.15)
    viewport = density.canvas.viewport
    floor_points = np.column_stack([x, y, np.zeros(len(x))])[(y >= viewport.y.low) & (y <= viewport.y.high)]
    np.testing.assert_allclose(
        get_points(density.canvas, "simulated"), viewport.project_to_pixels(floor_points)
    )
    assert replace(window.store.state, display=start_state.display) == start_state
    assert "Simulated" in get_label_texts(scatter.legend, "key")
    press_key(window, Key.Key_V, SHIFT)
    assert not find_marks(scatter.canvas, "simulated") and not find_marks(density.canvas, "simulated")


def find_data_panel_number(view, response):
    """Return the number of the one panel whose heights are a linear function of `response`."""
    panels = find_marks(view.canvas, "panel points")
    (number,) = (
        number
        for number, panel in enumerate(panels, 1)
        if np.corrcoef(np.sort(-panel.points[:, 1]), np.sort(response))[0, 1] > 1 - 1e-9
    )
    return number


def test_lineup_treats_all_panels_alike_until_the_reveal(make_window):
    window = make_window("engel")
    window.commands["line-up"].trigger()
    (view,) = window.view_grid.visible_views
    (food,) = get_column_values(window, window.store.state.model.response_name)
    number, panels = find_data_panel_number(view, food), find_marks(view.canvas, "panel")
    markers = [mark for mark in flatten_marks(view.canvas.build_marks()) if isinstance(mark, Markers)]
    assert len(markers) == 9 and len({(mark.role, mark.style) for mark in markers}) == 1
    offsets = [mark.points[:, 0] - panel.rect.left() for mark, panel in zip(markers, panels, strict=True)]
    np.testing.assert_allclose(offsets, [offsets[0]] * 9)
    click_widget(view.canvas, panels[number % 9].rect.center())
    assert view.caption.text().startswith(f"You picked panel {number % 9 + 1}.")
    press_key(window, Key(Key.Key_0 + number))
    assert not find_marks(view.canvas, "answer")
    press_key(window, Key.Key_Return)
    assert view.caption.text().startswith(f"Yes, the data is panel {number}.")
    assert panels[number - 1].rect.contains(*find_marks(view.canvas, "answer")[0].points.mean(axis=0))
    numbers = set()
    for _ in range(5):
        click_widget(view.deal_button)
        numbers.add(find_data_panel_number(view, food))
    assert (
        len(numbers) > 1 and not find_marks(view.canvas, "answer") and not find_marks(view.canvas, "choice")
    )


def test_talk_simulates_and_reveals_on_cue_and_takes_a_digit_as_the_pick(make_window):
    state = create_example_state("engel")
    scenes = Scene(state, cues=(Cue.SIMULATE,)), Scene(state, views=("line-up",), cues=(Cue.IDENTIFY,))
    presenter = start_presenter(make_window(replace(state, scenes=scenes)))
    click_keys(presenter, Key.Key_Right)
    presenter.cue_player.finish_animations()
    assert len(get_points(presenter.view_grid.views["plane"].canvas, "simulated")) == 235
    click_keys(presenter, Key.Key_Right, Key.Key_4)
    view = presenter.view_grid.views["line-up"]
    assert view.caption.text() == "You picked panel 4." and not find_marks(view.canvas, "answer")
    click_keys(presenter, Key.Key_Right)
    assert get_label_texts(view.canvas, "answer") == ["The data"]
    click_keys(presenter, Key.Key_Left)
    assert not find_marks(view.canvas, "answer")
    presenter.close()

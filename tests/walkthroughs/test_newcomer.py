"""End-to-end test of a new user's first minute, by mouse and keyboard only."""

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QDialog

from tests.gui.support import (
    click_widget,
    drag_slider,
    drop_file,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_readout_value,
    get_slider_row,
    grab_pixels,
    release_mouse,
    select_item,
    solve_least_squares,
    to_data_units,
)

VIEW_NAMES = ("density", "plane", "residuals")


def get_drawn_coefficients(window):
    """Return the intercept and slope of the guess line that the scatter plot draws."""
    scatter = get_canvas(window, "plane")
    return np.polyfit(*to_data_units(scatter.viewport, find_marks(scatter, "guess")[0].points), 1)[::-1]


def test_the_first_minute(window, wait_until_idle, tmp_path):
    x, y = get_column_values(window, "x", "y")
    best = solve_least_squares(y, x)

    # 1. All three views are drawn, the line is visibly far from the best fit, and a hint gives the next step.
    assert not any(dialog.isVisible() for dialog in window.findChildren(QDialog))
    assert len(find_marks(get_canvas(window, "plane"), "data")[0].points) == 40
    assert len(find_marks(get_canvas(window, "density"), "ridge")[0].corners) > 50
    assert len(find_marks(get_canvas(window, "residuals"), "bars above")[0].corners) > 1
    assert abs(get_drawn_coefficients(window)[1] - best[1]) > 0.2
    assert window.status_bar.hint_label.text() == "Drag a slider, or press Fit."
    slope_slider = get_slider_row(window, "x").slider
    assert QApplication.focusWidget() is slope_slider

    # 2. Dragging the slope updates all three views but no axis, and the NLL falls, then rises.
    frames = [get_canvas(window, view_name).viewport for view_name in VIEW_NAMES]
    before, initial_nll = (
        [grab_pixels(get_canvas(window, view_name)) for view_name in VIEW_NAMES],
        get_readout_value(window, "NLL"),
    )
    drag_slider(slope_slider, slope_slider.marks.best, release=False)
    assert [get_canvas(window, view_name).viewport for view_name in VIEW_NAMES] == frames
    for view_name, image in zip(VIEW_NAMES, before, strict=True):
        assert (grab_pixels(get_canvas(window, view_name)) != image).any(axis=2).mean() > 0.02
    improved_nll = get_readout_value(window, "NLL")
    release_mouse(slope_slider)
    drag_slider(slope_slider, 0.1)
    assert improved_nll < initial_nll < get_readout_value(window, "NLL")

    # 3. Fit animates the parameters to the optimum, and the RSS never increases.
    rss_history = []
    window.store.changed.connect(lambda: rss_history.append(window.store.snapshot.guess.rss))
    click_widget(window.sidebar.fit_button)
    wait_until_idle(window)
    assert len(set(rss_history)) > 3
    assert rss_history == sorted(rss_history, reverse=True)
    assert get_drawn_coefficients(window) == pytest.approx(best)
    assert get_label_texts(window.equation_bar, "n") == ["40"]
    assert get_slider_row(window, "x").slider.marks.handle == pytest.approx(slope_slider.marks.best)
    assert float(get_slider_row(window, "(Noise)").number_box.text()) == pytest.approx(
        np.std(y - best[0] - best[1] * x), abs=1e-3
    )
    assert not get_label_texts(get_canvas(window, "residuals"), "out of range")

    # 4. A dropped file is fitted immediately, and refitted when the response changes.
    rng = np.random.default_rng(0)
    hours = rng.uniform(0, 9, 25).round(1)
    score = (40 + 5 * hours + rng.normal(0, 4, 25)).round()
    np.savetxt(tmp_path / "mine.csv", np.c_[score, hours], "%g", ",", header="score,hours", comments="")
    drop_file(window, tmp_path / "mine.csv")
    wait_until_idle(window)
    assert get_drawn_coefficients(window) == pytest.approx(solve_least_squares(hours, score))
    select_item(window.sidebar.model_panel.response_combo, "score")
    wait_until_idle(window)
    assert get_drawn_coefficients(window) == pytest.approx(solve_least_squares(score, hours))
    assert get_label_texts(get_canvas(window, "density"), "x title") == ["hours"]
    assert get_label_texts(window.equation_bar, "caption") == ["Best fit"]

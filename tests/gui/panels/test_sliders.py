from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QWidget
from scipy.stats import norm

from core.model.design import INTERCEPT, SIGMA
from core.model.spec import Model
from core.workspace import changes
from tests.gui.support import (
    CONTROL,
    Key,
    click_widget,
    drag_mouse,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_readout_value,
    get_slider_row,
    press_key,
    solve_least_squares,
)


def get_theta(window):
    guess = window.store.snapshot.guess
    return [*guess.coefficients, guess.sigma]


@pytest.mark.parametrize(
    ("key", "fraction"),
    [(Key.Key_Right, 0.01), (Key.Key_Down, -0.01), (Key.Key_PageUp, 0.1), (Key.Key_PageDown, -0.1)],
)
@pytest.mark.parametrize("term", [INTERCEPT, "x", SIGMA])
def test_keys_move_a_slider_by_a_fraction_of_its_range(window, term, key, fraction):
    slider_widget = get_slider_row(window, term).slider
    slider_widget.setFocus()
    start = slider_widget.marks.handle
    press_key(window, key)
    assert slider_widget.marks.handle == pytest.approx(start + fraction)


def test_the_equation_bar_shows_the_statistics_of_a_typed_guess(window):
    for term, input_text in ((INTERCEPT, "-4"), ("x", "0,25"), (SIGMA, "2")):
        enter_text(get_slider_row(window, term).number_box, input_text)
    x, y = get_column_values(window, "x", "y")
    residuals = y + 4 - 0.25 * x
    best_residuals = y - np.polyval(np.polyfit(x, y, 1), x)
    nll = -norm.logpdf(residuals, scale=2).sum()
    assert get_theta(window) == [-4, 0.25, 2]
    assert get_readout_value(window, "NLL") == pytest.approx(nll, abs=0.05)
    assert get_readout_value(window, "RSS") == pytest.approx(residuals @ residuals, abs=0.05)
    assert get_readout_value(window, "R²") == pytest.approx(1 - np.mean(residuals**2) / y.var(), abs=5e-4)
    assert get_readout_value(window, "NLL above best fit") == pytest.approx(
        nll + norm.logpdf(best_residuals, scale=best_residuals.std()).sum(), abs=0.05
    )
    assert "−4.00 + 0.250" in get_label_texts(window.equation_bar, "equation")[0]


@pytest.mark.parametrize(
    ("term", "input_text", "cause"),
    [
        ("x", "abc", "not a number"),
        ("x", "1,234", "1234 or 1.234"),
        (SIGMA, "0", "above 0"),
        ("x", "1e300", "too far"),
    ],
)
def test_a_bad_entry_is_refused_and_changes_nothing(window, term, input_text, cause):
    before, displayed_text = window.store.state, get_slider_row(window, term).number_box.text()
    enter_text(get_slider_row(window, term).number_box, input_text)
    assert cause in window.error_banner.message_label.text()
    assert (window.store.state, get_slider_row(window, term).number_box.text()) == (before, displayed_text)


def test_a_slope_pivots_about_the_mean_until_that_is_switched_off(window):
    mean = get_column_values(window, "x")[0].mean()
    intercept, slope, _ = get_theta(window)
    drag_slider(get_slider_row(window, "x").slider, 0.9)
    assert get_theta(window)[1] > slope
    assert get_theta(window)[0] + get_theta(window)[1] * mean == pytest.approx(intercept + slope * mean)
    assert find_marks(get_canvas(window, "plane"), "pivot")
    press_key(window, Key.Key_P)
    intercept = get_theta(window)[0]
    drag_slider(get_slider_row(window, "x").slider, 0.2)
    assert get_theta(window)[0] == intercept
    assert not find_marks(get_canvas(window, "plane"), "pivot")


def test_fit_maximises_given_the_locks(window, wait_until_idle):
    x, y = get_column_values(window, "x", "y")
    enter_text(get_slider_row(window, INTERCEPT).number_box, "-3")
    click_widget(get_slider_row(window, INTERCEPT).lock_button)
    assert not find_marks(get_canvas(window, "plane"), "pivot")
    press_key(window, Key.Key_F)
    wait_until_idle(window)
    slope = x @ (y + 3) / (x @ x)
    assert get_theta(window) == pytest.approx([-3, slope, np.sqrt(np.mean((y + 3 - slope * x) ** 2))])
    assert get_theta(window)[0] == -3


def test_a_drag_and_a_fit_are_one_undo_step_each(window, wait_until_idle):
    start = get_theta(window)
    drag_slider(get_slider_row(window, "x").slider, 0.9)
    dragged = get_theta(window)
    press_key(window, Key.Key_F)
    wait_until_idle(window)
    press_key(window, Key.Key_Z, CONTROL)
    assert get_theta(window) == dragged
    press_key(window, Key.Key_Z, CONTROL)
    assert get_theta(window) == start
    assert not window.commands["undo"].isEnabled()
    click_widget(window.toolbar.history_buttons[1])
    assert get_theta(window) == dragged


def test_a_slider_interrupts_the_fit_animation(window, wait_until_idle, qtbot):
    start = get_theta(window)
    press_key(window, Key.Key_F)
    qtbot.waitUntil(lambda: get_theta(window) != start)
    press_key(window, Key.Key_Home)
    wait_until_idle(window)
    assert get_slider_row(window, "x").slider.marks.handle == 0


def test_the_sliders_follow_the_best_fit_until_one_is_moved(make_window, wait_until_idle):
    window = make_window("mtcars")
    mpg, wt = get_column_values(window, "mpg", "wt")
    chip = window.sidebar.model_panel.term_chips.chips[-1]
    click_widget(chip, (chip.width() - 12, 13))
    assert get_theta(window)[:2] == pytest.approx(solve_least_squares(mpg, wt))
    assert QApplication.focusWidget() is get_slider_row(window, "wt").slider
    press_key(window, Key.Key_PageUp)
    wait_until_idle(window)
    guess_theta = get_theta(window)
    click_widget(window.sidebar.model_panel.term_chips.add_button)
    picker = window.sidebar.model_panel.picker
    click_widget(
        picker.column_list.viewport(),
        picker.column_list.visualItemRect(picker.column_list.item(0)).center().toPointF(),
    )
    picker.close()
    assert window.store.state.model.predictor_names == ("wt", "cyl")
    assert get_theta(window) == [*guess_theta[:2], 0, guess_theta[2]]
    assert get_label_texts(window.equation_bar, "caption") == ["Your model"]


def test_one_key_hides_the_best_fit_everywhere(window):
    def collect_visibility_flags():
        marks = [find_marks(get_canvas(window, view), "best") for view in ("density", "plane", "residuals")]
        ticks = [
            get_slider_row(window, term).slider.marks.best is not None for term in (INTERCEPT, "x", SIGMA)
        ]
        readout_flags = [
            "◆" in get_label_texts(window.equation_bar, f"{name} best")[0] for name in ("NLL", "RSS", "R²")
        ]
        return {
            *map(bool, marks),
            *ticks,
            *readout_flags,
            get_label_texts(window.equation_bar, "NLL above best fit") != ["?"],
        }

    assert collect_visibility_flags() == {True}
    press_key(window, Key.Key_H)
    assert collect_visibility_flags() == {False}
    press_key(window, Key.Key_H)
    assert collect_visibility_flags() == {True}


def test_the_active_slider_marks_its_own_optimum(make_window):
    window = make_window("mtcars")
    drag_slider(get_slider_row(window, "hp").slider, 0.9)
    slider_widget = get_slider_row(window, "wt").slider
    slider_widget.setFocus()
    assert abs(slider_widget.marks.conditional_best - slider_widget.marks.best) > 0.05
    conditional_best, rss = slider_widget.marks.conditional_best, []
    for fraction in (conditional_best - 0.03, conditional_best + 0.03, conditional_best):
        drag_slider(slider_widget, 0.02)
        drag_slider(slider_widget, fraction)
        rss.append(get_readout_value(window, "RSS"))
    assert rss[2] == min(rss)


def test_a_long_list_creates_only_visible_rows_and_can_be_searched(make_window, wait_until_idle):
    window = make_window("gasoline")
    parameters = window.sidebar.parameter_panel
    assert len(parameters.rows) < 15
    parameters.search_box.setFocus()
    enter_text(parameters.search_box, "nm16")
    assert [row.name for row in parameters.rows[:2]] == ["nm1600", "nm1602"]
    assert QApplication.focusWidget() is parameters.search_box


def test_near_the_origin_the_intercepts_handle_follows_its_number(window):
    slider_widget = get_slider_row(window, INTERCEPT).slider
    assert slider_widget.marks.handle > slider_widget.marks.best
    drag_slider(get_slider_row(window, "x").slider, 0.9)
    assert get_theta(window)[0] < -6 and slider_widget.marks.handle < slider_widget.marks.best
    before = slider_widget.marks
    click_widget(get_slider_row(window, INTERCEPT).lock_button)
    assert slider_widget.marks == before


def test_far_from_the_origin_a_step_of_the_intercept_is_still_small(make_window):
    window = make_window("galton")
    height = get_theta(window)[0]
    get_slider_row(window, INTERCEPT).slider.setFocus()
    press_key(window, Key.Key_Right)
    assert 0 < get_theta(window)[0] - height < 0.1 * get_column_values(window, "child")[0].std()
    assert get_slider_row(window, INTERCEPT).slider.marks.annotation == "height at the mean"


def test_a_fit_with_a_lock_goes_on_following_the_data(window, wait_until_idle):
    x, y = get_column_values(window, "x", "y")
    click_widget(get_slider_row(window, "x").lock_button)
    click_widget(window.sidebar.fit_button)
    wait_until_idle(window)
    window.store.apply_edit(lambda state: changes.with_rows_excluded(state, range(10)), "Exclude")
    partial_residuals = (y - x / 4)[10:]
    assert get_theta(window) == pytest.approx([partial_residuals.mean(), 0.25, partial_residuals.std()])
    assert get_label_texts(window.equation_bar, "caption") == ["Best fit given the locks"]


def test_closing_the_table_focuses_a_slider(window):
    press_key(window, Key.Key_T, CONTROL)
    children = window.view_grid.views["table"].findChildren(QWidget)
    next(
        child for child in children if child.isVisible() and child.focusPolicy() & Qt.FocusPolicy.ClickFocus
    ).setFocus()
    window.commands["table"].trigger()
    assert QApplication.focusWidget() is get_slider_row(window, "x").slider


def test_a_drag_ends_when_another_model_takes_its_slider_away(window, qtbot):
    drag_mouse(get_slider_row(window, "x").slider, (20, 10), (60, 10), release=False)
    store = window.store
    store.apply_gesture_edit(
        lambda state: replace(state, model=Model.from_columns("y", ())), store.gesture_name
    )
    qtbot.waitUntil(lambda: not store.is_in_gesture)

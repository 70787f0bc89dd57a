"""Building a model by clicking and by typing."""

import numpy as np
import pytest
from PySide6.QtTest import QTest

from core.workspace.initial_state import ModelOptions, create_example_state
from tests.gui.support import (
    CONTROL,
    Key,
    click_widget,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_slider_row,
    press_key,
    select_item,
    solve_least_squares,
    to_data_units,
)


def open_chip(window, label):
    panel = window.sidebar.builder.model if window.sidebar.currentIndex() else window.sidebar.model_panel
    click_widget(next(chip for chip in panel.term_chips.chips if chip.label == label), (12, 13))
    return window.sidebar.builder


def test_a_model_is_built_with_the_controls(make_window, wait_until_idle):
    window = make_window("mtcars")
    builder = open_chip(window, "hp")
    select_item(builder.term_editor.scale_combo, "Log")
    select_item(builder.term_editor.interaction_combo, "wt")
    select_item(builder.response_scale_combo, "Reciprocal")
    select_item(builder.weights_control.combo, "qsec")
    wait_until_idle(window)
    assert builder.formula_box.editor.toPlainText() == "I(1/mpg) ~ wt + log(hp) + wt:log(hp)"
    mpg, wt, hp, qsec = get_column_values(window, "mpg", "wt", "hp", "qsec")
    X = np.c_[np.ones(32), wt, np.log(hp), wt * np.log(hp)] * np.sqrt(qsec)[:, None]
    assert window.store.snapshot.least_squares.coefficients == pytest.approx(
        np.linalg.lstsq(X, np.sqrt(qsec) / mpg)[0]
    )


def test_the_degree_slider_fits_a_polynomial_in_one_undo_step(make_window, wait_until_idle):
    window = make_window("cars")
    speed, dist = get_column_values(window, "speed", "dist")
    drag_slider(open_chip(window, "speed").term_editor.degree_slider.slider, 3 / 14)
    wait_until_idle(window)
    scatter = get_canvas(window, "plane")
    x, y = to_data_units(scatter.viewport, find_marks(scatter, "guess")[0].points)
    assert y == pytest.approx(np.polyval(np.polyfit(speed, dist, 4), x))
    press_key(window, Key.Key_Z, CONTROL)
    assert window.store.state.model.formula == "dist ~ speed"


def test_a_category_with_a_chosen_baseline(make_window, wait_until_idle):
    window = make_window(create_example_state("mtcars", ModelOptions("mpg", ("cyl",))))
    builder = open_chip(window, "cyl")
    select_item(builder.term_editor.shape_combo, "Category")
    wait_until_idle(window)
    select_item(builder.term_editor.baseline_combo, "8")
    wait_until_idle(window)
    mpg, cyl = get_column_values(window, "mpg", "cyl")
    assert window.store.snapshot.least_squares.coefficients == pytest.approx(
        solve_least_squares(mpg, cyl == 4, cyl == 6)
    )


@pytest.mark.parametrize("shape", ["B-splines", "Gaussian bumps"])
def test_a_basis_has_as_many_functions_as_its_slider_says(make_window, wait_until_idle, shape):
    window = make_window(create_example_state("mcycle", ModelOptions(degree=1)))
    builder = open_chip(window, "times")
    select_item(builder.term_editor.shape_combo, shape)
    enter_text(builder.term_editor.basis_count_slider.number_box, "12")
    wait_until_idle(window)
    assert window.store.snapshot.least_squares.rank == 13
    assert window.store.snapshot.least_squares.r_squared > 0.75


def test_all_terms_up_to_a_degree(make_window, wait_until_idle):
    window = make_window("mtcars")
    press_key(window, Key.Key_M)
    click_widget(window.sidebar.builder.has_interactions)
    enter_text(window.sidebar.builder.degree_slider.number_box, "3")
    wait_until_idle(window)
    powers = {"wt", "wt^2", "wt^3", "hp", "hp^2", "hp^3", "wt:hp", "hp:wt^2", "wt:hp^2"}
    assert set(window.store.snapshot.least_squares.terms[1:]) == powers


def test_a_typed_formula_is_applied_and_its_error_is_selected(make_window, wait_until_idle):
    window = make_window("mtcars")
    press_key(window, Key.Key_M)
    box = window.sidebar.builder.formula_box
    enter_text(box.editor, "mpg ~ wt + log(qsex)")
    assert box.editor.textCursor().selectedText() == "qsex"
    assert "Did you mean “qsec”?" in box.message_label.text()
    QTest.keyClicks(box.editor, "qsec")
    QTest.keyClick(box.editor, Key.Key_Return)
    wait_until_idle(window)
    assert window.store.snapshot.least_squares.terms == ("(Intercept)", "wt", "log(qsec)")


def test_a_log_of_zero_is_refused_with_a_count(make_window, wait_until_idle):
    window = make_window(create_example_state("mtcars", ModelOptions("mpg", ("am",))))
    builder = open_chip(window, "am")
    select_item(builder.term_editor.scale_combo, "Log")
    wait_until_idle(window)
    assert (
        f"in {(get_column_values(window, 'am')[0] == 0).sum()} rows"
        in window.error_banner.message_label.text()
    )
    assert builder.term_editor.scale_combo.currentText() == "As it is"


def test_sliders_stay_usable_at_degree_15_on_raw_years(make_window, wait_until_idle, tmp_path):
    from core.workspace.initial_state import create_state_from_table, read_table_file

    years = np.arange(1900, 2021)
    level = np.sin(years / 9) + np.random.default_rng(0).normal(0, 0.2, len(years))
    np.savetxt(tmp_path / "years.csv", np.c_[years, level], "%g", ",", header="year,level", comments="")
    window = make_window(
        create_state_from_table(read_table_file(tmp_path / "years.csv"), None, ModelOptions(degree=15))
    )
    scatter, best_rss = get_canvas(window, "plane"), window.store.snapshot.guess.rss
    get_slider_row(window, "year^3").slider.setFocus()
    press_key(window, Key.Key_Right)
    assert best_rss < window.store.snapshot.guess.rss < 1.1 * best_rss
    x, y = to_data_units(scatter.viewport, find_marks(scatter, "guess")[0].points)
    assert y == pytest.approx(np.polynomial.Polynomial.fit(years, level, 15)(x), abs=0.15)
    press_key(window, Key.Key_Left)
    assert window.store.snapshot.guess.rss == best_rss

"""Interactions of edits with background fits, with undo and with each other."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PySide6.QtTest import QTest

from core.data.overlay import RowSet
from core.data.readers.options import ReadResult
from core.data.table import Column, Table
from core.model.formula import parse_formula
from core.workspace import analysis, changes
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_loading_placeholder_state,
    create_state_from_table,
)
from gui.store.commands import apply_model_edit, pin_current_fit_for_comparison, switch_to_layout
from gui.store.store import Store
from tests.gui.support import (
    CONTROL,
    LEFT_BUTTON,
    Key,
    click_widget,
    drag_mouse,
    enter_text,
    get_canvas,
    get_column_values,
    get_slider_row,
    press_key,
    release_mouse,
    solve_least_squares,
    to_data_units,
    to_qpoint,
)


def make_linear_state(row_count, name="table"):
    a, b, noise = np.random.default_rng(row_count).normal(size=(3, row_count))
    table = Table(name, (Column("a", a), Column("b", b + 1e6), Column("y", a + noise)))
    return create_state_from_table(ReadResult(table), None, ModelOptions("y", ("a",)))


@pytest.fixture
def large_window(make_window, wait_until_idle):
    window = make_window(make_linear_state(200_000))
    wait_until_idle(window)
    return window


@pytest.fixture
def fits_enabled(large_window, monkeypatch):
    """An event that blocks every fit until it is set."""
    event, original_fit = threading.Event(), analysis.fit_mean_and_scale
    monkeypatch.setattr(analysis, "fit_mean_and_scale", lambda *args: event.wait(30) and original_fit(*args))
    yield event
    event.set()


def set_formula(window, formula):
    apply_model_edit(window.store, lambda _: parse_formula(formula, window.store.snapshot.table), "Formula")


def test_a_rejected_model_rolls_back_only_its_own_edit(large_window, fits_enabled, wait_until_idle):
    large_window.store.apply_edit(partial(changes.with_rows_excluded, rows=[1, 2, 3]), "Exclude")
    set_formula(large_window, "y ~ factor(a)")
    switch_to_layout(large_window.store, "Effects")
    fits_enabled.set()
    wait_until_idle(large_window)
    assert "distinct values" in large_window.error_banner.message_label.text()
    assert (large_window.store.snapshot.least_squares.n, large_window.store.state.model.formula) == (
        199_997,
        "y ~ a",
    )
    assert [step.name for step in large_window.store.history.undo_stack] == ["Exclude"]
    assert large_window.store.state.display.layout == "Effects"


def test_cancel_keeps_the_displayed_state_and_redo_restores_the_edit(
    large_window, fits_enabled, wait_until_idle
):
    set_formula(large_window, "y ~ a + b")
    large_window.store.cancel_jobs_and_undo_unfitted_edits()
    fits_enabled.set()
    wait_until_idle(large_window)
    assert (
        large_window.store.state.model.formula == large_window.store.snapshot.state.model.formula == "y ~ a"
    )
    large_window.store.redo()
    wait_until_idle(large_window)
    assert large_window.store.snapshot.least_squares.terms == ("(Intercept)", "a", "b")


def test_during_a_fit_tabs_work_the_old_fit_makes_no_guess_and_a_pin_waits(
    large_window, fits_enabled, wait_until_idle
):
    set_formula(large_window, "b ~ a")
    get_slider_row(large_window, "a").slider.stepped.emit(1)
    pin_current_fit_for_comparison(large_window.store)
    large_window.store.update_display(maximized_view="residuals")
    assert (
        large_window.store.jobs.fit_runner.active_job
        and not large_window.view_grid.views["density"].isVisible()
    )
    fits_enabled.set()
    wait_until_idle(large_window)
    assert large_window.store.state.guess is None
    assert [pin.fit.design.model.formula for pin in large_window.store.state.pins] == ["b ~ a"]
    assert large_window.store.snapshot.guess.coefficients[0] == pytest.approx(1e6)


def test_excluding_waits_for_the_whole_selection(large_window, wait_until_idle):
    scatter_canvas = get_canvas(large_window, "plane")
    min_x = to_data_units(scatter_canvas.viewport, np.array([scatter_canvas.width() // 2, 0]))[0]
    drag_mouse(
        scatter_canvas,
        (scatter_canvas.width() // 2, 0),
        (scatter_canvas.width() - 1, scatter_canvas.height() - 1),
        release=False,
    )
    QTest.mouseRelease(scatter_canvas, LEFT_BUTTON, pos=scatter_canvas.rect().bottomRight())
    assert large_window.store.jobs.selection_runner.active_job
    large_window.commands["exclude"].trigger()
    wait_until_idle(large_window)
    assert (
        large_window.store.state.overlay.excluded.row_count
        == (get_column_values(large_window, "a")[0] >= min_x).sum()
    )
    assert not large_window.store.state.display.selection


def test_a_model_whose_column_is_gone_is_refused(make_window):
    window = make_window("cars")
    other_model = create_example_state("mtcars").model
    window.store.apply_edit(lambda state: replace(state, model=other_model), "Go back")
    assert "has no column" in window.error_banner.message_label.text()
    assert window.store.state == window.store.snapshot.state and not window.store.history.undo_stack


def test_a_lock_keeps_its_value_while_its_level_has_no_rows(make_window, wait_until_idle):
    window = make_window(create_example_state("mtcars", ModelOptions(formula="mpg ~ wt + factor(cyl)")))
    enter_text(get_slider_row(window, "cyl[8]").number_box, "-7")
    click_widget(get_slider_row(window, "cyl[8]").lock_button)
    window.store.apply_edit(
        partial(changes.with_rows_excluded, rows=np.flatnonzero(get_column_values(window, "cyl")[0] == 8)),
        "Exclude",
    )
    wait_until_idle(window)
    enter_text(get_slider_row(window, "wt").number_box, "-3")
    window.commands["restore"].trigger()
    wait_until_idle(window)
    assert window.store.snapshot.fixed_coefficients == {"cyl[8]": -7}


def test_undo_does_not_carry_a_selection_to_other_rows(make_window):
    window = make_window(make_linear_state(10))
    window.store.apply_edit(lambda _: make_linear_state(30), "Paste")
    window.store.update_display(selection=RowSet().with_rows_added_or_removed([3, 25]))
    window.store.undo()
    assert window.store.snapshot.least_squares.n == 10 and not window.store.state.display.selection


def test_undoing_the_textbook_figure_undoes_its_style(window):
    click_widget(window.view_grid.views["density"].textbook_button)
    press_key(window, Key.Key_Z, CONTROL)
    assert window.store.state == create_example_state("textbook")


def test_undo_ends_the_drag_of_a_point(window):
    press_key(window, Key.Key_E)
    scatter_canvas = get_canvas(window, "plane")
    position = scatter_canvas.viewport.project_to_pixels(3, 4)
    click_widget(scatter_canvas, position)
    drag_mouse(scatter_canvas, position, position, release=False, step_count=0)
    press_key(window, Key.Key_Z, CONTROL)
    QTest.mouseMove(scatter_canvas, to_qpoint(position + 20))
    release_mouse(scatter_canvas)
    assert not window.error_banner.isVisible() and window.store.snapshot.least_squares.n == 40


def test_reset_is_the_weighted_mean(make_window, wait_until_idle):
    window = make_window(create_example_state("engel", ModelOptions(weights="1/income^2")))
    click_widget(window.sidebar.reset_button)
    wait_until_idle(window)
    food, income = get_column_values(window, "foodexp", "income")
    assert window.store.snapshot.guess.coefficients == pytest.approx(
        [np.average(food, weights=income**-2.0), 0]
    )


def exclude_rows(store, rows):
    store.apply_edit(partial(changes.with_rows_excluded, rows=rows), "Exclude")


def list_undo_names(store):
    return [step.name for step in store.history.undo_stack]


def test_fit_and_pin_wait_for_the_refit_while_sliders_work(large_window, fits_enabled, wait_until_idle):
    store, (a, y) = large_window.store, get_column_values(large_window, "a", "y")
    exclude_rows(store, np.flatnonzero(y > 1))
    large_window.parameter_animation.animate_to_best_fit()
    pin_current_fit_for_comparison(store)
    assert store.up_to_date_snapshot is None and not store.state.pins
    enter_text(get_slider_row(large_window, "a").number_box, "3")
    assert store.jobs.fit_runner.active_job and store.snapshot.guess.coefficients[1] == 3
    fits_enabled.set()
    wait_until_idle(large_window)
    assert list_undo_names(store)[-2:] == ["Fit", "Pin"] and not large_window.error_banner.isVisible()
    assert [pin.fit.n for pin in store.state.pins] == [(y <= 1).sum()]
    assert store.snapshot.guess.coefficients == pytest.approx(solve_least_squares(y[y <= 1], a[y <= 1]))


@pytest.mark.parametrize("action", ["cancel", "undo", "edit"])
def test_a_deferred_pin_is_dropped_with_the_fit_that_it_awaited(
    large_window, fits_enabled, wait_until_idle, action
):
    store = large_window.store
    exclude_rows(store, [1])
    pin_current_fit_for_comparison(store)
    {
        "cancel": store.cancel_jobs_and_undo_unfitted_edits,
        "undo": store.undo,
        "edit": lambda: exclude_rows(store, [2]),
    }[action]()
    if action != "edit":
        store.redo()
    fits_enabled.set()
    wait_until_idle(large_window)
    assert not store.state.pins and large_window.error_banner.isVisible() == (action == "edit")


@pytest.mark.parametrize("edits_again", [False, True])
def test_cancel_after_an_undo_rewinds_no_other_edit(large_window, fits_enabled, wait_until_idle, edits_again):
    store = large_window.store
    fits_enabled.set()
    exclude_rows(store, [0])
    wait_until_idle(large_window)
    store.apply_edit(changes.with_excluded_rows_restored, "Restore")
    enter_text(get_slider_row(large_window, "a").number_box, "5")
    store.undo()
    expected_history = store.history
    analysis._analysis_cache._values.pop(
        analysis.build_analysis_cache_key(expected_history.undo_stack[-1].state)
    )
    fits_enabled.clear()
    store.undo()
    if edits_again:
        exclude_rows(store, [9])
    assert store.jobs.fit_runner.active_job
    store.cancel_jobs_and_undo_unfitted_edits()
    assert store.history == expected_history


def test_the_first_data_can_be_cancelled(qapp):
    store = Store(create_loading_placeholder_state("first"))
    store.apply_edit(lambda _: make_linear_state(200_001, "first"), "Open")
    store.clear_undo_history()
    store.cancel_jobs_and_undo_unfitted_edits()
    assert store.jobs.foreground_job is None and not store.history.undo_stack
    assert store.state == store.snapshot.state and not store.state.source.data.columns
    store.stop_timer_and_jobs()


def test_undo_takes_an_added_row_out_of_the_selection(make_window):
    store = make_window(make_linear_state(10)).store
    store.apply_edit(partial(changes.with_appended_rows, rows=[{"a": 1.0, "y": 2.0}]), "Add")
    store.update_display(selection=RowSet().with_rows_added_or_removed([3, 10]))
    store.undo()
    assert store.state.display.selection == RowSet().with_rows_added_or_removed([3])


def test_a_drag_that_ends_where_it_began_adds_no_undo_step_and_keeps_redo(window):
    store = window.store
    enter_text(get_slider_row(window, "x").number_box, "0.7")
    store.undo()
    expected_history = store.history
    for guess in (replace(expected_history.state.guess, sigma=9.0), expected_history.state.guess):
        store.apply_gesture_edit(partial(replace, guess=guess), "Move")
    store.end_gesture()
    assert store.history == expected_history and expected_history.redo_stack

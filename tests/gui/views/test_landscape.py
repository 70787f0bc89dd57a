"""Tests of lecture steps 7 and 8: the loss surface, descent, the normal equations and the σ optimum."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from core.data.readers.options import ReadResult
from core.estimators.fit.noise import Noise
from core.model.design import INTERCEPT, SIGMA
from core.model.formula import parse_formula
from core.workspace.initial_state import create_example_state, create_state_from_table
from core.workspace.options import LANDSCAPE_IS_3D, LANDSCAPE_REFITS, LANDSCAPE_Y_PARAMETER
from core.workspace.state import Cue
from gui.store.commands import switch_to_layout
from tests.core.support import assert_allclose, make_random_guess_snapshot, make_state
from tests.fuzz.checks import check_finite_values
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.store.test_store import (
    fits_enabled,  # noqa: F401
    large_window,  # noqa: F401
    set_formula,
)
from tests.gui.support import (
    click_widget,
    drag_mouse,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_slider_row,
    release_mouse,
    select_item,
    solve_least_squares,
    to_data_units,
)


@pytest.fixture
def open_page(make_window, wait_until_idle):
    def open_layout(layout, state="textbook"):
        state = create_example_state(state) if isinstance(state, str) else state
        window = make_window(state.with_display(layout=layout))
        wait_until_idle(window)
        return window

    return open_layout


def get_marker_position(canvas):
    return find_marks(canvas, "marker")[0].points[0]


def get_mark_center(canvas, role):
    return find_marks(canvas, role)[0].points.mean(axis=0)


def test_dragging_the_marker_moves_the_sliders_and_nothing_else(open_page, wait_until_idle):
    window = open_page("Landscape")
    store, canvas, initial_state = window.store, get_canvas(window, "landscape"), window.store.state
    frame, height_field = canvas.viewport, canvas.plot.scene.height_field
    x, y = get_column_values(window, "x", "y")
    assert_allclose(to_data_units(frame, get_mark_center(canvas, "best")), solve_least_squares(y, x), 6)
    arrow, to_best = (
        np.diff(find_marks(canvas, "downhill")[0].endpoints[0], axis=0)[0],
        get_mark_center(canvas, "best"),
    )
    to_best -= get_marker_position(canvas)
    assert arrow @ to_best / np.hypot(*arrow) / np.hypot(*to_best) < 0.9

    drag_mouse(canvas, get_marker_position(canvas), frame.project_to_pixels(-6.0, 0.7), release=False)
    assert (canvas.viewport, canvas.plot.scene.height_field) == (frame, height_field)
    assert_allclose(store.snapshot.guess.coefficients, [-6, 0.7], 2)
    assert_allclose(float(get_slider_row(window, "x").number_box.text()), 0.7, 2)
    release_mouse(canvas)
    wait_until_idle(window)
    assert canvas.viewport == frame and len(store.history.undo_stack) == 1
    assert len(find_marks(canvas, "trail stops")[0].points) == 2
    click_widget(window.view_grid.views["landscape"].clear_button)
    assert len(find_marks(canvas, "trail stops")[0].points) == 1
    store.undo()
    assert store.state.guess == initial_state.guess


def test_in_3d_dragging_the_marker_moves_it_and_dragging_elsewhere_orbits(open_page, wait_until_idle):
    window = open_page("Landscape")
    click_widget(window.view_grid.views["landscape"].surface_button)
    wait_until_idle(window)
    canvas, before = get_canvas(window, "landscape"), window.store.snapshot.guess
    target = get_mark_center(canvas, "best")
    drag_mouse(canvas, get_marker_position(canvas), target, release=False, step_count=12)
    assert np.hypot(*(get_marker_position(canvas) - target)) < 4
    assert window.store.snapshot.guess.rss < 0.5 * before.rss
    release_mouse(canvas)
    camera, guess = canvas.camera, window.store.state.guess
    drag_mouse(canvas, (30, 30), (90, 40))
    assert canvas.camera != camera and window.store.state.guess == guess


def test_refitted_terms_follow_a_drag_and_a_locked_one_stays(open_page, wait_until_idle):
    window = open_page("Landscape", "mtcars")
    click_widget(get_slider_row(window, "hp").lock_button)
    wait_until_idle(window)
    canvas, before = get_canvas(window, "landscape"), window.store.snapshot.guess
    drag_mouse(canvas, get_marker_position(canvas), get_marker_position(canvas) + np.array([60, 40]))
    after, (wt, hp, mpg) = window.store.snapshot.guess, get_column_values(window, "wt", "hp", "mpg")
    assert (
        after.exact_coefficients[2] == before.exact_coefficients[2]
        and after.exact_coefficients[1] > before.exact_coefficients[1]
    )
    residuals = mpg - after.coefficients @ [wt**0, wt, hp]
    assert_allclose([residuals.mean(), after.sigma], [0, residuals.std()], atol=1e-9)


def test_sigma_can_be_picked_as_an_axis(open_page, wait_until_idle):
    window = open_page("Landscape")
    view = window.view_grid.views["landscape"]
    click_widget(view.options_button)
    select_item(view.y_combo, "σ  noise")
    view.options_popover.close()
    wait_until_idle(window)
    assert "likelihood ratio" in view.legend.entries[0].label
    drag_mouse(
        view.canvas, get_marker_position(view.canvas), view.canvas.viewport.project_to_pixels(-3.0, 2.0)
    )
    assert_allclose(window.store.snapshot.guess.sigma, 2, 2)


def test_descent_oscillates_and_converges_slowly_and_the_normal_equations_solve_at_once(open_page):
    window = open_page("Descent")
    view, canvas = window.view_grid.views["descent"], get_canvas(window, "landscape")
    for _ in range(12):
        click_widget(view.step_button)
    y_steps = np.diff(find_marks(canvas, "path steps")[0].points[:, 1])
    assert len(y_steps) == 12 and (y_steps[1:] * y_steps[:-1] < 0).all()
    assert view.status_label.text().startswith("Slow after")
    click_widget(view.jump_button)
    x, y = get_column_values(window, "x", "y")
    assert_allclose(window.store.snapshot.guess.coefficients, solve_least_squares(y, x))
    assert find_marks(canvas, "leap") and not find_marks(canvas, "path")


def test_a_standardized_descent_is_straight_and_is_one_undo_step(open_page, wait_until_idle):
    window = open_page("Descent")
    view, canvas, initial_state = (
        window.view_grid.views["descent"],
        get_canvas(window, "landscape"),
        window.store.state,
    )
    click_widget(view.standardize_switch)
    enter_text(view.rate_slider.number_box, "0.8")
    click_widget(view.play_button)
    wait_until_idle(window)
    assert view.status_label.text().startswith("At the minimum") and view.play_button.label == "Play"
    path = find_marks(canvas, "path steps")[0].points
    assert len(path) > 3 and np.linalg.matrix_rank(path - path[0], 1e-6) == 1
    assert_allclose(get_marker_position(canvas), get_mark_center(canvas, "best"), atol=1)
    window.store.undo()
    assert window.store.state.guess == initial_state.guess and not window.store.history.undo_stack


def test_too_high_a_learning_rate_is_reported_as_divergence(open_page, wait_until_idle):
    window = open_page("Descent")
    view, before = window.view_grid.views["descent"], window.store.snapshot.guess.nll
    drag_slider(view.rate_slider.slider, 1.0)
    click_widget(view.play_button)
    wait_until_idle(window)
    assert view.status_label.text().startswith("It diverged") and window.store.snapshot.guess.nll > before
    click_widget(view.back_button)
    assert_allclose(window.store.snapshot.guess.nll, before)


@pytest.mark.parametrize("interruption", ["pause", "leave", "undo"])
def test_a_descent_stops_when_it_is_interrupted(open_page, qtbot, interruption):
    window = open_page("Descent")
    store, view = window.store, window.view_grid.views["descent"]
    click_widget(view.play_button)
    assert store.is_in_gesture
    {
        "pause": view.play_button.click,
        "leave": lambda: switch_to_layout(store, "Overview"),
        "undo": store.undo,
    }[interruption]()
    guess = store.state.guess
    qtbot.wait(250)
    assert store.state.guess == guess and not store.is_in_gesture


def test_the_nll_rises_when_sigma_is_too_small_or_too_large(open_page):
    window = open_page("Landscape", "mtcars")
    canvas, best = get_canvas(window, "profile"), window.store.snapshot.best_fit_evaluation
    assert get_label_texts(canvas, "sigma hat name")[0].endswith("2.47")
    assert get_label_texts(canvas, "s name")[0].endswith("2.59")
    view = window.view_grid.views["profile"]
    assert get_label_texts(view.legend, "key") == ["NLL, the sum", "RSS/2σ²", "N log σ + const"]
    assert "s² = RSS/(N − 3)" in view.caption.text()
    for role, sign in (("width term", 1), ("misfit term", -1)):
        assert (
            sign * np.diff(to_data_units(canvas.viewport, find_marks(canvas, role)[0].points)[1]) >= 0
        ).all()
    for sigma in (1.4, 6.0):
        drag_mouse(canvas, get_marker_position(canvas), canvas.viewport.project_to_pixels(sigma, 0.0))
        guess = window.store.snapshot.guess
        assert_allclose(guess.sigma, sigma, 1.7)
        assert guess.exact_coefficients == best.exact_coefficients and guess.nll > best.nll + 10
        assert_allclose(
            to_data_units(canvas.viewport, get_marker_position(canvas))[1], guess.nll - best.nll, 6
        )


def test_the_optimum_is_not_drawn_while_the_best_fit_is_hidden(open_page):
    window = open_page("Landscape", create_example_state("textbook").with_display(best_fit=False))
    for name in ("landscape", "profile"):
        assert "hidden" in get_canvas(window, name).message and not find_marks(
            get_canvas(window, name), "best"
        )


def test_unix_times_get_centered_axes(open_page):
    x = 1.7e9 + 60 * np.arange(50.0)
    window = open_page("Landscape", make_state(x, np.random.default_rng(0).normal(np.arange(50) / 9)))
    canvas = get_canvas(window, "landscape")
    assert canvas.viewport.x.title == "height at the mean"
    drag_mouse(canvas, get_marker_position(canvas), get_marker_position(canvas) + np.array([40, 40]))
    assert 0.1 < window.store.snapshot.guess.excess_nll_over_best_fit < 3


def test_laplace_noise_has_its_own_optimum_and_no_confidence_region(open_page):
    window = open_page("Landscape", replace(create_example_state("textbook"), noise=Noise("laplace")))
    canvas = get_canvas(window, "landscape")
    assert_allclose(
        to_data_units(canvas.viewport, get_mark_center(canvas, "best")),
        window.store.snapshot.best_fit_evaluation.coefficients,
        6,
    )
    assert (
        find_marks(canvas, "contour")
        and not find_marks(canvas, "region")
        and not find_marks(canvas, "lowest")
    )
    assert window.view_grid.views["landscape"].legend.entries[-1].label.startswith("No 95 % region")


def test_a_large_table_under_laplace_noise_is_plotted_from_a_labeled_sample(open_page):
    x, noise = np.random.default_rng(0).normal(size=(2, 21_000))
    window = open_page("Landscape", make_state(x, x + noise, noise=Noise("laplace")))
    for name in ("landscape", "profile"):
        assert (
            window.view_grid.views[name].caption.text().startswith("From a sample of 20,000 of 21,000 rows")
        )
    assert find_marks(get_canvas(window, "landscape"), "contour")


@pytest.mark.parametrize("name", FITTABLE_TABLES)
def test_edge_case_data_gives_a_plot_or_a_message(open_page, wait_until_idle, caplog, name):
    state = create_state_from_table(
        ReadResult(FITTABLE_TABLES[name]), None, parse_formula("y ~ a + b", FITTABLE_TABLES[name])
    )
    window = open_page("Descent", state)
    for options in (
        {},
        {LANDSCAPE_REFITS: False, LANDSCAPE_Y_PARAMETER: INTERCEPT},
        {LANDSCAPE_Y_PARAMETER: SIGMA, LANDSCAPE_IS_3D: True},
    ):
        window.store.update_display(options=options)
        canvas = get_canvas(window, "landscape")
        drag_mouse(
            canvas,
            get_marker_position(canvas),
            get_marker_position(canvas) + np.array([30, -20]),
            step_count=1,
        )
        click_widget(window.view_grid.views["descent"].step_button)
        check_finite_values(window)
    switch_to_layout(window.store, "Landscape")
    check_finite_values(window)
    assert not [record.exc_info for record in caplog.records if record.levelno >= logging.ERROR]


def test_a_talk_plays_and_finishes_the_descent_and_solves_the_normal_equations(open_page):
    window = open_page("Descent")
    store, view = window.store, window.view_grid.views["descent"]
    x, y = get_column_values(window, "x", "y")
    view.play_presentation_cue(Cue.DESCEND)
    view.play_presentation_cue(Cue.DESCEND)
    assert store.is_in_gesture
    view.skip_animation_to_end()
    assert not store.is_in_gesture and view.status_label.text().startswith("At the minimum")
    assert store.snapshot.guess.coefficients == pytest.approx(solve_least_squares(y, x), abs=0.02)
    view.play_presentation_cue(Cue.JUMP)
    assert_allclose(store.snapshot.guess.coefficients, solve_least_squares(y, x))
    state = store.state
    view.skip_animation_to_end()
    view.play_presentation_cue(Cue.LIFT)
    assert store.state is state


def test_a_slow_cued_descent_ends_at_its_deadline(open_page):
    window = open_page("Descent")
    view = window.view_grid.views["descent"]
    enter_text(view.rate_slider.number_box, "0.000001")
    view.play_presentation_cue(Cue.DESCEND)
    assert view._timeout_timer.isActive() and view._timeout_timer.interval() < 5_000
    view._timeout_timer.timeout.emit()
    assert not window.store.is_in_gesture and view.status_label.text().startswith("Slow: 5,000 steps")


@pytest.mark.parametrize(
    "control_name", ["landscape", "profile", "back_button", "step_button", "jump_button"]
)
def test_no_guess_of_the_old_model_is_applied_to_the_new_one(
    large_window,  # noqa: F811
    fits_enabled,  # noqa: F811
    wait_until_idle,
    control_name,
):
    store = large_window.store
    switch_to_layout(store, "Descent" if "button" in control_name else "Landscape")
    enter_text(get_slider_row(large_window, "a").number_box, "3")
    if "button" in control_name:
        click_widget(large_window.view_grid.views["descent"].step_button)
    set_formula(large_window, "b ~ a")
    if "button" in control_name:
        click_widget(getattr(large_window.view_grid.views["descent"], control_name))
    else:
        canvas = get_canvas(large_window, control_name)
        drag_mouse(canvas, get_marker_position(canvas), get_marker_position(canvas) + 20, release=False)
    assert store.state.guess is None
    fits_enabled.set()
    store.jobs.fit_runner.wait_and_deliver_result(30)
    if "button" not in control_name:
        drag_mouse(canvas, get_marker_position(canvas), get_marker_position(canvas) + 20)
    wait_until_idle(large_window)
    assert store.snapshot.guess.coefficients[0] == pytest.approx(1e6)


def test_too_high_a_learning_rate_under_laplace_noise_is_reported_as_oscillation(open_page):
    window = open_page("Descent", replace(create_example_state("textbook"), noise=Noise("laplace")))
    view = window.view_grid.views["descent"]
    enter_text(view.rate_slider.number_box, "1")
    click_widget(view.play_button)
    assert view.status_label.text().startswith("Oscillating")
    view.skip_animation_to_end()
    assert view.status_label.text().startswith("It oscillates") and view.status_label.text().endswith(
        "a lower rate."
    )


def make_prices_by_year_state():
    x = np.arange(1990.0, 2020)
    return make_state(x, np.random.default_rng(0).normal(7_000 * (x - 1950), 30_000))


@pytest.mark.parametrize("name", ["years", "mtcars", "textbook"])
def test_on_the_descent_page_the_arrow_points_along_the_next_step(open_page, wait_until_idle, name):
    state = make_prices_by_year_state() if name == "years" else create_example_state(name)
    window = open_page("Descent", make_random_guess_snapshot(state).state)
    canvas = get_canvas(window, "landscape")
    for _ in range(2):
        arrow = np.diff(find_marks(canvas, "downhill")[0].endpoints[0], axis=0)[0]
        frame, before = canvas.viewport, to_data_units(canvas.viewport, get_marker_position(canvas))
        click_widget(window.view_grid.views["descent"].step_button)
        wait_until_idle(window)
        step = frame.project_to_pixels(
            *to_data_units(canvas.viewport, get_marker_position(canvas))
        ) - frame.project_to_pixels(*before)
        assert arrow @ step / np.hypot(*arrow) / np.hypot(*step) > 0.999
    caption = window.view_grid.views["landscape"].caption.text()
    assert ("Descent runs on raw coefficients" in caption) == (name == "years")


def test_after_the_normal_equations_the_excess_nll_is_attributed_to_sigma(open_page):
    window = open_page("Descent")
    click_widget(window.view_grid.views["descent"].jump_button)
    x, y = get_column_values(window, "x", "y")
    ratio = np.std(y - np.polyval(np.polyfit(x, y, 1), x)) / 1.5
    excess_text = f"{len(y) * (ratio**2 / 2 - 0.5 - np.log(ratio)):.2f}"
    assert f"{excess_text} of NLL is due to σ" in window.view_grid.views["descent"].status_label.text()
    assert f"lowers the minimum by {excess_text}" in window.view_grid.views["landscape"].caption.text()


def test_the_misfit_curve_is_rss_over_two_sigma_squared_and_the_minimum_is_labeled(open_page):
    window = open_page("Landscape")
    canvas, (x, y) = get_canvas(window, "profile"), get_column_values(window, "x", "y")
    rss = ((y + 2 - x / 4) ** 2).sum()
    sigmas, heights = to_data_units(canvas.viewport, find_marks(canvas, "misfit term")[0].points[-20:])
    assert_allclose(heights, rss / 2 / sigmas**2, 6)
    assert get_label_texts(canvas, "lowest name")[0].endswith(f"{np.sqrt(rss / len(y)):.2f}")


def test_the_3d_button_stays_where_it_is_clicked(open_page, wait_until_idle):
    window = open_page("Landscape")
    button = window.view_grid.views["landscape"].surface_button
    before = button.mapTo(window, button.rect().center())
    click_widget(button)
    wait_until_idle(window)
    assert button.mapTo(window, button.rect().center()) == before


def test_large_contour_levels_and_coefficients_are_formatted_compactly(open_page, wait_until_idle):
    window = open_page("Landscape", make_prices_by_year_state())
    enter_text(get_slider_row(window, SIGMA).number_box, "1")
    wait_until_idle(window)
    levels = get_label_texts(get_canvas(window, "landscape"), "level")
    assert levels and all(len(level) <= 7 and float(level) > 1e9 for level in levels)
    enter_text(get_slider_row(window, INTERCEPT).number_box, "-7819546")
    assert get_slider_row(window, INTERCEPT).number_box.text() == "−7.82e6"

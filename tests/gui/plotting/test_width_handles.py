"""The handles that drag the mean and the width, in the scatter plot and on the density surface."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from core.model.design import SCALE_PREFIX, SIGMA
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.state import AxisLimits
from tests.gui.support import click_widget, drag_mouse, find_marks, get_canvas, get_slider_row, hover_mouse

LOG_INCOME = f"{SCALE_PREFIX}log(income)"
ENGEL_OPTIONS = ModelOptions(scale_formula="log(income)")


def get_handle_positions(canvas, role="width handles"):
    return find_marks(canvas, role)[0].points


def test_constant_sigma_has_handles_only_under_the_pointer(window):
    canvas, start = get_canvas(window, "plane"), window.store.snapshot.guess
    assert not find_marks(canvas, "width handles") and not find_marks(canvas, "guess sigma")
    hover_mouse(canvas, (100, 100))
    upper, lower = get_handle_positions(canvas)
    drag_mouse(canvas, upper, upper + (upper - lower) / 2)
    guess = window.store.snapshot.guess
    assert guess.sigma == pytest.approx(2 * start.sigma, rel=0.06)
    assert guess.coefficients == pytest.approx(start.coefficients)
    window.store.undo()
    assert window.store.snapshot.guess.sigma == start.sigma


@pytest.mark.parametrize("limits", ["none", "log", "zoomed"])
def test_a_handle_follows_the_pointer_and_the_other_end_stays(make_window, limits):
    window = make_window(create_example_state("engel", ENGEL_OPTIONS))
    canvas = get_canvas(window, "plane")
    x_title, y_title = (axis.title for axis in canvas.viewport.axes)
    axis_limits = {
        "none": (),
        "log": (AxisLimits("x", x_title, is_log=True), AxisLimits("y", y_title, is_log=True)),
        "zoomed": (AxisLimits("x", x_title, (600.0, 1500.0)), AxisLimits("y", y_title, (200.0, 1400.0))),
    }[limits]
    window.store.update_display(axis_limits={"plane": axis_limits})
    canvas._axes.animation.stop()
    assert canvas.viewport.needs_clipping == bool(axis_limits)
    start = get_handle_positions(canvas)
    drag_mouse(canvas, start[0], start[0] - [0, 25], release=False)
    assert get_handle_positions(canvas)[:2] == pytest.approx(start[:2] - [[0, 25], [0, 0]], abs=1)
    curve = find_marks(canvas, "guess sigma")[-2].points
    assert np.interp(start[0, 0], *curve.T) == pytest.approx(start[0, 1] - 25, abs=1)
    click_widget(canvas)


@pytest.mark.parametrize(
    ("example", "options", "role"),
    [
        ("mcycle-scale", ModelOptions(), "width handles"),
        ("engel", ModelOptions(scale_formula="bs(income, df = 4)"), "width handles"),
        ("engel", ModelOptions(formula="foodexp ~ bs(income, df = 6)"), "handles"),
    ],
)
def test_no_part_of_a_spline_moves_further_than_the_dragged_handle(make_window, example, options, role):
    window = make_window(create_example_state(example, options))
    canvas, model_slice = get_canvas(window, "plane"), window.store.snapshot.scatter_plot_model_slice
    x = np.linspace(*model_slice.axis_predictors[0].min_and_max, 601)[:, np.newaxis]

    def compute_curve():
        guess = window.store.snapshot.guess
        if role == "handles":
            return model_slice.compute_mean_response(guess.conditioned_coefficients, x)
        return np.log(model_slice.compute_noise_sigmas(guess.noise_scale, x))

    start, handle = compute_curve(), get_handle_positions(canvas, role)[-3]
    handle_x = canvas.viewport.unproject_to_data(QPointF(*handle))[0]
    drag_mouse(canvas, handle, handle - [0, 12])
    change = compute_curve() - start
    assert 0 < np.abs(change).max() < 1.05 * np.interp(handle_x, x[:, 0], change)


def test_handles_respect_the_locks(make_window):
    window = make_window(create_example_state("engel", ENGEL_OPTIONS))
    canvas, store = get_canvas(window, "plane"), window.store
    for locked, free in ((LOG_INCOME, SIGMA), (SIGMA, LOG_INCOME)):
        store.apply_edit(
            lambda state, locked=locked: replace(
                state, guess=store.snapshot.guess.parameters, locks=frozenset([locked])
            ),
            "Lock",
        )
        before = {name: get_slider_row(window, name).number_box.toolTip() for name in (locked, free)}
        start = get_handle_positions(canvas)[1]
        drag_mouse(canvas, start, start + np.array([0, 12]))
        assert get_handle_positions(canvas)[1] == pytest.approx(start + np.array([0, 12]), abs=1)
        assert get_slider_row(window, locked).number_box.toolTip() == before[locked]
        assert get_slider_row(window, free).number_box.toolTip() != before[free]
    click_widget(get_slider_row(window, LOG_INCOME).lock_button)
    assert not len(get_handle_positions(canvas))


def test_the_surface_s_handles_move_the_mean_and_the_width(make_window):
    window = make_window(create_example_state("engel", ENGEL_OPTIONS))
    canvas, start = get_canvas(window, "density"), window.store.snapshot.guess
    hover_mouse(canvas, (60, 60))
    x = window.store.snapshot.table.get_column("income").min_and_max[0]
    mean, sigma = start.coefficients @ [1, x], np.exp(start.varying_scale.coefficients @ [1, np.log(x)])
    wide_point = np.array([x, mean - 2 * sigma, np.exp(-0.5) / np.sqrt(2 * np.pi) / (2 * sigma)])
    drag_mouse(canvas, get_handle_positions(canvas)[0], canvas.viewport.project_to_pixels(wide_point))
    guess = window.store.snapshot.guess
    assert np.exp(guess.varying_scale.coefficients @ [1, np.log(x)]) == pytest.approx(2 * sigma, rel=0.06)
    assert guess.coefficients == pytest.approx(start.coefficients)

    canvas._axes.animation.stop()
    raised_point = np.array([x, mean + 600, 1 / np.sqrt(2 * np.pi) / (2 * sigma)])
    drag_mouse(
        canvas, get_handle_positions(canvas, "handles")[0], canvas.viewport.project_to_pixels(raised_point)
    )
    assert window.store.snapshot.guess.coefficients @ [1, x] == pytest.approx(mean + 600, abs=60)
    assert window.store.snapshot.guess.scale_slopes == guess.scale_slopes
    assert not window.store.state.display.cameras

"""End-to-end test of lecture steps 1 to 11 in one session, by mouse and keyboard only."""

import numpy as np
import pytest
from PySide6.QtCore import QTimer
from scipy.stats import norm

from core.model.design import SIGMA
from tests.gui.support import (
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
    hover_mouse,
    press_key,
    select_item,
    solve_least_squares,
    to_data_units,
)


def test_lecture_from_a_manual_fit_to_non_gaussian_noise(qtbot, window, wait_until_idle):
    store, views = window.store, window.view_grid.views
    x, y = get_column_values(window, "x", "y")
    best, scatter, density = (
        solve_least_squares(y, x),
        get_canvas(window, "plane"),
        get_canvas(window, "density"),
    )

    def open_page(name):
        click_widget(window.toolbar.tabs["Likelihood"])
        click_widget(window.view_grid.page_buttons[name])
        wait_until_idle(window)

    def compute_residuals():
        return y - np.polyval(store.snapshot.guess.coefficients[::-1], x)

    # 1, 2. Drag the line by its handles, with the best fit hidden. RSS is the area of the squares.
    press_key(window, Key.Key_H)
    for handle_index, target in enumerate([(0, -4), (20, 3.5)]):
        drag_mouse(
            scatter,
            find_marks(scatter, "handles")[0].points[handle_index],
            scatter.viewport.project_to_pixels(*target),
        )
    assert store.snapshot.guess.coefficients == pytest.approx([-4, 0.375], abs=0.05)
    press_key(window, Key.Key_S)
    assert sum(len(find_marks(scatter, f"{side} squares")[0].corners) for side in ("above", "below")) == 40
    assert get_readout_value(window, "RSS") == pytest.approx(
        compute_residuals() @ compute_residuals(), abs=0.05
    )
    press_key(window, Key.Key_S)
    press_key(window, Key.Key_H)

    # 3. The sideways density curves widen with σ.
    widths = []
    for sigma in ("0.6", "1.2"):
        enter_text(get_slider_row(window, SIGMA).number_box, sigma)
        widths.append(np.ptp(to_data_units(scatter.viewport, find_marks(scatter, "bell")[0].points)[1]))
    assert widths[1] == pytest.approx(2 * widths[0])

    # 4. The density curves lift continuously into the density surface, which is then orbited and sliced.
    press_key(window, Key.Key_L)
    assert density.viewport.box.lift_fraction == 0 and find_marks(density, "bell")
    lift_fractions = []
    poll_timer = QTimer(interval=10)
    poll_timer.timeout.connect(lambda: lift_fractions.append(density.viewport.box.lift_fraction))
    poll_timer.start()
    # `wait_until_idle` would skip the frames that are counted here.
    qtbot.waitUntil(lambda: density.viewport.box.lift_fraction == 1, timeout=30_000)
    wait_until_idle(window)
    poll_timer.stop()
    assert (
        len(set(lift_fractions)) > 5
        and lift_fractions == sorted(lift_fractions)
        and density.viewport.box.lift_fraction == 1
    )
    default_camera = density.viewport.camera
    drag_mouse(density, (30, 60), (80, 60))
    assert density.viewport.camera.azimuth != default_camera.azimuth
    click_widget(views["density"].options_button)
    click_widget(views["density"].slice_switch)
    views["density"].options_popover.close()
    assert find_marks(density, "slice")

    # 5. A point's stem is its density, and the NLL is minus the sum of their logs.
    hover_mouse(scatter, scatter.viewport.project_to_pixels(x[0], y[0]))
    row = store.hovered_row
    assert f"density {norm.pdf(compute_residuals()[row], scale=1.2):.3f}" in get_label_texts(
        scatter, "callout"
    )
    assert all(
        find_marks(get_canvas(window, view), "hover stem") for view in ("plane", "density", "residuals")
    )
    nll = -norm.logpdf(compute_residuals(), scale=1.2).sum()
    assert get_readout_value(window, "NLL") == pytest.approx(nll, abs=0.05)

    # 6. The derivation is revealed line by line, with the values of the current guess.
    click_widget(window.toolbar.tabs["Likelihood"])
    wait_until_idle(window)
    for _ in range(3):
        click_widget(views["derivation"].next_button)
    wait_until_idle(window)
    assert f"{nll:.1f}" in "".join(get_label_texts(views["derivation"].page, "line 4"))

    # 7. Drag on the loss surface, take gradient descent steps, then solve the normal equations.
    open_page("Descent")
    landscape = get_canvas(window, "landscape")
    drag_mouse(
        landscape, find_marks(landscape, "marker")[0].points[0], landscape.viewport.project_to_pixels(-3, 0.7)
    )
    assert store.snapshot.guess.coefficients == pytest.approx([-3, 0.7], abs=0.05)
    rss_history = [store.snapshot.guess.rss]
    for _ in range(3):
        click_widget(views["descent"].step_button)
        wait_until_idle(window)
        rss_history.append(store.snapshot.guess.rss)
    assert all(np.diff(rss_history) < 0) and rss_history[-1] > store.snapshot.least_squares.rss
    click_widget(views["descent"].jump_button)
    wait_until_idle(window)
    assert store.snapshot.guess.coefficients == pytest.approx(best)

    # 8. σ has its own optimum.
    open_page("Landscape")
    slider, losses = get_slider_row(window, SIGMA).slider, []
    for offset in (-0.15, 0.15, 0):
        drag_slider(slider, slider.marks.best + offset)
        losses.append(get_readout_value(window, "NLL"))
    assert losses[2] < min(losses[:2])

    # 9. Least squares as a projection: in Y = Bx + Z, the shortest Z is orthogonal to the column space.
    open_page("Geometry")
    press_key(window, Key.Key_Y)
    geometry = get_canvas(window, "geometry")
    assert (
        get_label_texts(window.equation_bar, "equation")[0].startswith("𝑌 = ")
        and "𝑍" in get_label_texts(window.equation_bar, "equation")[0]
    )
    assert find_marks(geometry, "right angle")
    drag_slider(get_slider_row(window, "x").slider, 0.2)
    assert not find_marks(geometry, "right angle")
    assert f"{np.linalg.norm(compute_residuals()):.2f}" in get_label_texts(geometry, "length")[0]
    press_key(window, Key.Key_Y)

    # 10. New samples from the same true model give the sampling distribution of the estimates.
    open_page("Samples")
    click_widget(views["samples"].draw_many_button)
    wait_until_idle(window)
    inside_count, outside_count = (
        len(find_marks(get_canvas(window, "estimates"), role)[0].points) for role in ("inside", "outside")
    )
    assert inside_count / (inside_count + outside_count) == pytest.approx(0.95, abs=0.02)

    # 11. An outlier shifts the slope much more under Gaussian noise than under Laplace or Student-t noise.
    click_widget(window.toolbar.tabs["Overview"])
    press_key(window, Key.Key_F)
    press_key(window, Key.Key_E)
    wait_until_idle(window)
    drag_mouse(
        scatter,
        scatter.viewport.project_to_pixels(x[-1], y[-1]),
        scatter.viewport.project_to_pixels(x[-1], -6),
    )
    slope_shifts = {}
    for noise in ("Gaussian", "Laplace", "Student-t"):
        click_widget(window.sidebar.parameter_panel.noise_button)
        select_item(window.sidebar.parameter_panel.noise_panel.distribution_combo, noise)
        window.sidebar.parameter_panel.noise_panel.close()
        wait_until_idle(window)
        slope_shifts[noise] = abs(
            np.polyfit(
                *to_data_units(
                    scatter.viewport, (find_marks(scatter, "best") or find_marks(scatter, "guess"))[0].points
                ),
                1,
            )[0]
            - best[1]
        )
    assert slope_shifts["Gaussian"] > 2 * max(slope_shifts["Laplace"], slope_shifts["Student-t"])
    assert find_marks(scatter, "least squares") and not get_label_texts(window.equation_bar, "R²")

"""Tests of what the landscape and the profile draw for L, log L and −log L, and when σ has terms."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from scipy import stats

from core.io.project.document import load_document, save_document
from core.model.design import SCALE_PREFIX
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.likelihood_height import HeightKind, get_height_kind, with_height_kind
from core.workspace.options import (
    LANDSCAPE_IS_3D,
    LANDSCAPE_X_PARAMETER,
    LANDSCAPE_Y_PARAMETER,
    PROFILE_PARAMETER,
)
from core.workspace.state import Cue, Scene
from gui.views.likelihood.landscape.height_scale import HeightAnimation
from tests.core.support import make_random_guess_snapshot
from tests.gui.support import (
    Key,
    click_widget,
    drag_mouse,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    to_data_units,
)
from tests.gui.views.test_landscape import get_mark_center, get_marker_position, open_page  # noqa: F401

GAMMA = SCALE_PREFIX + "log(income)"


def create_engel_state():
    state = create_example_state("engel", ModelOptions(scale_formula="~ log(income)"))
    return make_random_guess_snapshot(state).state


def get_curve_points(canvas):
    return np.array(
        [to_data_units(canvas.viewport, point) for point in find_marks(canvas, "guess")[0].points]
    )


def test_the_key_cycles_the_height_of_both_views(open_page, wait_until_idle, qtbot):  # noqa: F811
    window = open_page("Landscape", create_example_state("textbook").with_option(PROFILE_PARAMETER, "x"))
    landscape, profile = get_canvas(window, "landscape"), get_canvas(window, "profile")
    nll_labels, nll_curve = get_label_texts(landscape, "level"), get_curve_points(profile)
    assert window.view_grid.views["landscape"].height_button.isVisible()

    def press_height_key():
        qtbot.keyClick(window, Key.Key_L, Qt.KeyboardModifier.ShiftModifier)
        wait_until_idle(window)

    press_height_key()
    assert set(get_label_texts(landscape, "level")) <= {"0.9", "0.7", "0.5", "0.3", "0.1", "0.01"}
    x, y = get_column_values(window, "x", "y")
    guess = window.store.snapshot.guess

    def compute_log_likelihood(intercept, slope):
        return stats.norm.logpdf(y, intercept + slope * x, guess.sigma).sum()

    maximum = compute_log_likelihood(*np.polyfit(x, y, 1)[::-1])
    for contour, level in zip(find_marks(landscape, "contour"), (0.01, 0.1, 0.3, 0.5, 0.7, 0.9), strict=True):
        point = to_data_units(landscape.viewport, contour.points[5])
        assert np.exp(compute_log_likelihood(*point) - maximum) == pytest.approx(level, rel=0.02)
    slopes, heights = get_curve_points(profile).T
    mean = guess.coefficients @ [1, x.mean()]
    logs = np.array([compute_log_likelihood(mean - slope * x.mean(), slope) for slope in slopes])
    assert heights == pytest.approx(np.exp(logs - logs.max()), abs=0.01)
    assert profile.viewport.y.title == "L / max L"

    press_height_key()
    assert get_curve_points(profile) == pytest.approx(nll_curve * [1, -1], abs=1e-6)
    assert {label[1:] for label in get_label_texts(landscape, "level")} & set(nll_labels)
    press_height_key()
    assert get_label_texts(landscape, "level") == nll_labels


def test_the_hill_turns_into_the_bowl(open_page, wait_until_idle, tmp_path):  # noqa: F811
    state = create_example_state("boston").with_option(LANDSCAPE_IS_3D, True)
    window = open_page("Landscape", with_height_kind(state, HeightKind.LIKELIHOOD))
    view, canvas = window.view_grid.views["landscape"], get_canvas(window, "landscape")
    save_document(window.store.state, path := tmp_path / "hill.plumb")
    assert get_height_kind(load_document(path)) is HeightKind.LIKELIHOOD

    def measure_peak_above_rim():
        return get_mark_center(canvas, "rim")[1] - get_mark_center(canvas, "best")[1]

    heights = [measure_peak_above_rim()]
    window.store.apply_display_edit(lambda state: with_height_kind(state, HeightKind.NLL))
    animation = view.findChild(HeightAnimation)
    for fraction in (0.3, 0.7, 1):
        animation.setCurrentTime(round(fraction * animation.duration()))
        heights.append(measure_peak_above_rim())
    assert heights == sorted(heights, reverse=True) and heights[0] > 80 and heights[-1] < -80
    assert canvas.viewport.z.title == "NLL"


def test_beta_and_gamma_can_be_dragged_on_the_true_nll(open_page, wait_until_idle):  # noqa: F811
    state = create_engel_state().with_option(LANDSCAPE_X_PARAMETER, "income")
    window = open_page(
        "Landscape", state.with_option(LANDSCAPE_Y_PARAMETER, GAMMA).with_option(PROFILE_PARAMETER, GAMMA)
    )
    landscape, profile = get_canvas(window, "landscape"), get_canvas(window, "profile")
    x, y = get_column_values(window, "income", "foodexp")
    guess = window.store.snapshot.guess

    def compute_nll(slope, gamma):
        sigmas = guess.sigma * (x / stats.gmean(x)) ** gamma
        return -stats.norm.logpdf(y, guess.coefficients[0] + slope * x, sigmas).sum()

    assert landscape.viewport.y.title == "γ₁  log(income)"
    nlls = [
        compute_nll(*to_data_units(landscape.viewport, p))
        for p in find_marks(landscape, "contour")[-1].points[2:-2:9]
    ]
    assert nlls == pytest.approx([landscape.plot.scene.height_field.contour_levels[0]] * len(nlls), rel=2e-3)
    gammas, heights = get_curve_points(profile).T
    expected = [
        compute_nll(guess.coefficients[1], gamma) + window.store.snapshot.analysis.log_likelihood
        for gamma in gammas
    ]
    assert heights == pytest.approx(expected, rel=1e-4)
    target = landscape.viewport.plot_rect.center().toTuple() + np.array([30, 20])
    expected = to_data_units(landscape.viewport, target)
    drag_mouse(landscape, get_marker_position(landscape), target)
    moved = window.store.snapshot.guess
    assert [moved.coefficients[1], float(moved.scale_slopes[GAMMA])] == pytest.approx(expected, abs=0.02)


def test_the_normal_equations_keep_gamma(open_page, wait_until_idle):  # noqa: F811
    window = open_page("Descent", create_engel_state())
    view, gamma = window.view_grid.views["descent"], window.store.snapshot.guess.scale_slopes[GAMMA]
    click_widget(view.jump_button)
    wait_until_idle(window)
    x, y = get_column_values(window, "income", "foodexp")
    guess = window.store.snapshot.guess
    assert guess.scale_slopes[GAMMA] == gamma and "γ is held" in view.status_label.text()
    assert guess.coefficients == pytest.approx(np.polyfit(x, y, 1, w=x ** -float(gamma))[::-1])


def test_the_geometry_weights_the_rows_at_the_gamma_of_the_guess(open_page):  # noqa: F811
    window = open_page("Geometry", create_engel_state())
    x, y = get_column_values(window, "income", "foodexp")
    roots = (x / stats.gmean(x)) ** -float(window.store.snapshot.guess.scale_slopes[GAMMA])
    min_rss = np.polyfit(x, y, 1, w=roots, full=True)[1][0]
    (label,) = get_label_texts(get_canvas(window, "geometry"), "shortest length")
    assert float(label) == pytest.approx(np.sqrt(min_rss), rel=1e-3)


def test_a_cue_takes_a_slide_from_the_hill_to_the_bowl(make_window, wait_until_idle):
    state = with_height_kind(create_example_state("textbook"), HeightKind.LIKELIHOOD)
    state = state.with_display(layout="Landscape").with_option(LANDSCAPE_IS_3D, True)
    scene = Scene(state, "The hill", "", "", ("landscape",), (), (Cue.HEIGHT, Cue.HEIGHT))
    window = make_window(replace(state, scenes=(scene,)))
    window.talk_controller.start_presentation()
    presenter, titles = window.talk_controller.presenter, []
    for step in (
        None,
        presenter.go_to_next_cue_or_scene,
        presenter.go_to_next_cue_or_scene,
        presenter.go_to_previous_cue_or_scene,
    ):
        if step:
            step()
        wait_until_idle(presenter)
        titles.append(get_canvas(presenter, "landscape").viewport.z.title)
    presenter.close()
    assert titles == ["L / max L", "log L", "NLL", "log L"]

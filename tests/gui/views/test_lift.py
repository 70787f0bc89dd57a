"""Tests of the lift animation from the 2D scatter to the density surface, and of the shortest stem."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.stats import laplace, norm

from core.estimators.fit.noise import Noise
from core.model.design import SIGMA
from core.workspace.initial_state import create_example_state
from core.workspace.options import LIFT_FRACTION
from core.workspace.state import Camera, Cue
from gui.rendering.marks import Curve, Label, flatten_marks
from gui.store.commands import toggle_view_maximized
from gui.store.store import Store
from gui.views.overview.density import DensityView
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.rendering.test_renderers import (
    compute_image_difference,
    require_gl,  # noqa: F401
)
from tests.gui.support import (
    click_widget,
    drag_mouse,
    drag_slider,
    find_marks,
    get_column_values,
    get_label_texts,
    get_slider_row,
    grab_pixels,
    release_mouse,
)
from tests.gui.views.test_geometry import has_finite_marks, iter_edge_case_states


@pytest.fixture
def view(window):
    return window.view_grid.views["density"]


def test_the_first_click_lifts_and_the_button_label_names_the_next_action(window, view, wait_until_idle):
    for label, start, end in (("Lift", 0, 1), ("Flatten", 1, 0), ("Lift", 0, 1)):
        assert view.lift_button.label == label
        click_widget(view.lift_button)
        assert view.canvas.viewport.box.lift_fraction == pytest.approx(start, abs=0.2)
        assert view.lift_button.label == "Pause"
        view.skip_animation_to_end()
        wait_until_idle(window)
        assert view.canvas.viewport.box.lift_fraction == end


def test_the_animation_flattens_pauses_and_restores_the_frame(window, view, wait_until_idle, qtbot):
    initial_frame, size = view.canvas.viewport, view.canvas.size()
    assert not view.lift_slider.isVisible()
    view.lift_animation.stop_and_seek_to_fraction(1)
    click_widget(view.lift_button)
    qtbot.waitUntil(lambda: view.canvas.viewport.box.lift_fraction < 0.95)
    view.toggle_2d_to_3d_animation()
    paused_fraction = view.canvas.viewport.box.lift_fraction
    assert not view.lift_animation.is_playing and 0 < paused_fraction < 0.95
    view.toggle_2d_to_3d_animation()
    assert view.canvas.viewport.box.lift_fraction == pytest.approx(paused_fraction, abs=0.001)
    view.lift_animation.setCurrentTime(100)
    wait_until_idle(window)
    assert view.canvas.viewport.box.lift_fraction == 0 and view.canvas.size() == size
    view.toggle_2d_to_3d_animation()
    assert view.canvas.viewport.box.lift_fraction == 0
    drag_slider(get_slider_row(window, "x").slider, 0.7)
    assert view.lift_animation.is_playing
    view.lift_animation.setCurrentTime(view.lift_animation.duration() - 100)
    wait_until_idle(window)
    assert view.canvas.viewport == initial_frame
    assert len(window.store.history.undo_stack) == 1


@pytest.mark.parametrize(("kind", "distribution"), [("gaussian", norm), ("laplace", laplace)])
def test_at_lift_0_the_view_is_a_scatter_plot_with_sideways_density_curves(
    make_window, wait_until_idle, kind, distribution
):
    window = make_window(
        replace(create_example_state("textbook"), noise=Noise(kind)).with_option(LIFT_FRACTION, 0.0)
    )
    wait_until_idle(window)
    canvas, (x, y) = window.view_grid.views["density"].canvas, get_column_values(window, "x", "y")
    frame, points = canvas.viewport, find_marks(canvas, "data")[0].points
    corner, opposite = find_marks(canvas, "floor")[0].points[[0, 2]]

    def to_data_units(pixel_positions):
        fractions = (pixel_positions - corner) / (opposite - corner)
        return frame.x.fraction_to_value(fractions[:, 0]), frame.y.fraction_to_value(fractions[:, 1])

    plotted_x, plotted_y = to_data_units(points)
    assert np.c_[plotted_x, plotted_y][np.argsort(plotted_x)] == pytest.approx(np.c_[x, y][np.argsort(x)])
    plotted_x, plotted_y = to_data_units(
        next(mark for mark in find_marks(canvas, "bell") if isinstance(mark, Curve)).points[:-3]
    )
    assert (plotted_x - 2.5) / (0.11 * 20) * frame.z.high == pytest.approx(
        distribution.pdf(plotted_y, -2 + 2.5 / 4, 1.5)
    )
    assert get_label_texts(canvas, "x title") and get_label_texts(canvas, "y title")
    assert not any(find_marks(canvas, role) for role in ("ridge", "stems", "z title", "z tick"))


@pytest.mark.parametrize("camera", [None, Camera(230, 10, 1.2)])
def test_labels_move_and_fade_continuously(view, camera):
    view.store.apply_edit(view.canvas.make_camera_edit(camera), "")
    frame, labels_by_frame = view.canvas.viewport, []
    for fraction in np.linspace(0, 1, 201):
        marks = flatten_marks(replace(frame, box=replace(frame.box, lift_fraction=fraction)).build_marks())
        labels_by_frame.append(
            {(mark.role, mark.line[0].text): mark for mark in marks if isinstance(mark, Label)}
        )
    for before, after in pairwise(labels_by_frame):
        for key in before.keys() & after.keys():
            assert (
                before[key].bounding_rect.center() - after[key].bounding_rect.center()
            ).manhattanLength() < 16
        for key in before.keys() ^ after.keys():
            assert (before | after)[key].line[0].color > "#F8"


@pytest.mark.parametrize("example", ["textbook", "mcycle", "cars"])
def test_labels_do_not_overlap_during_the_lift(make_window, example):
    frame = make_window(example).view_grid.views["density"].canvas.viewport
    for fraction in np.linspace(0, 1, 21):
        marks = replace(frame, box=replace(frame.box, lift_fraction=fraction)).build_marks()
        legible = [mark for mark in marks if isinstance(mark, Label) and mark.line[0].color < "#D0"]
        assert not any(a.bounding_rect.intersects(b.bounding_rect) for a, b in combinations(legible, 2))


@pytest.mark.parametrize("example", ["textbook", "mcycle"])
def test_the_image_is_continuous_at_both_ends_of_the_lift(make_window, example):
    view = make_window(example).view_grid.views["density"]
    for end, near_end in ((0, 0.005), (1, 0.998)):
        view.lift_animation.stop_and_seek_to_fraction(near_end)
        before = grab_pixels(view.canvas)
        view.lift_animation.stop_and_seek_to_fraction(end)
        assert (compute_image_difference(before, grab_pixels(view.canvas)) > 40).mean() < 0.001


def test_both_renderers_draw_the_same_lift(require_gl, make_window):  # noqa: F811
    state = create_example_state("mcycle").with_option(LIFT_FRACTION, 0.68)
    raster_pixels, gl_pixels = (
        grab_pixels(make_window(state, use_gpu).view_grid.views["density"].canvas)
        for use_gpu in (False, True)
    )
    assert (compute_image_difference(raster_pixels, gl_pixels) > 40).mean() < 0.002


def test_the_lift_is_scrubbed_by_its_slider_or_by_dragging_and_textbook_resets_it(window, view):
    view.toggle_2d_to_3d_animation()
    drag_slider(view.lift_slider, 0.3)
    assert (
        view.canvas.viewport.box.lift_fraction == pytest.approx(0.3, abs=0.02)
        and not view.lift_animation.is_playing
    )
    drag_mouse(view.canvas, (10, 300), (10, 222))
    assert view.canvas.viewport.box.lift_fraction == pytest.approx(0.6, abs=0.02)
    click_widget(view.textbook_button)
    assert view.canvas.viewport.box.lift_fraction == 1 and not view.lift_slider.isVisible()


def test_the_animation_stops_when_the_view_is_hidden(window, view):
    view.toggle_2d_to_3d_animation()
    toggle_view_maximized(window.store, "plane")
    assert not view.lift_animation.is_playing and view.canvas.plot is None


def test_the_shortest_stem_is_labeled_while_sigma_moves_and_after_the_lift(window, view):
    (x, y), slider = get_column_values(window, "x", "y"), get_slider_row(window, SIGMA).slider
    assert not find_marks(view.canvas, "shortest stem")
    drag_slider(slider, slider.marks.handle + 0.1, release=False)
    densities = norm.pdf(y, -2 + x / 4, window.store.snapshot.guess.sigma)
    min_index = np.argmin(densities)
    assert get_label_texts(view.canvas, "shortest stem") == [f"Shortest stem: {densities[min_index]:.4f}"]
    ring_position = find_marks(view.canvas, "shortest point")[0].points[0]
    assert ring_position == pytest.approx(
        view.canvas.viewport.project_to_pixels(np.array([x[min_index], y[min_index], 0]))
    )
    release_mouse(slider)
    assert not find_marks(view.canvas, "shortest stem")
    view.lift_animation.stop_and_seek_to_fraction(0)
    view.lift_animation.stop_and_seek_to_fraction(1)
    assert get_label_texts(view.canvas, "shortest stem")


@pytest.mark.parametrize("name", FITTABLE_TABLES)
def test_edge_case_data_gives_finite_marks(qapp, qtbot, name):
    for state, fraction in zip(iter_edge_case_states(name), [0.95, 0.0, 0.7, 0.3] * 2, strict=True):
        view = DensityView(Store(state), False)
        qtbot.addWidget(view)
        view.show()
        view.lift_animation.stop_and_seek_to_fraction(fraction)
        assert find_marks(view.canvas, "data") and has_finite_marks(view.canvas)
        view.store.stop_timer_and_jobs()


def test_the_options_toggle_the_slice_and_the_shortest_stem(view):
    click_widget(view.options_button)
    for toggle in (view.slice_switch, view.shortest_stem_switch):
        assert toggle.isVisible()
        click_widget(toggle)
    view.options_popover.close()
    assert get_label_texts(view.canvas, "slice label") and get_label_texts(view.canvas, "shortest stem")


@pytest.mark.parametrize("fraction", [0.0, 0.4, 1.0])
def test_a_talk_cue_always_lifts_and_can_finish_immediately(window, view, fraction):
    view.lift_animation.stop_and_seek_to_fraction(fraction)
    view.play_presentation_cue(Cue.LIFT)
    assert view.lift_animation.is_playing and view.canvas.viewport.box.lift_fraction == pytest.approx(
        fraction % 1
    )
    view.skip_animation_to_end()
    assert not view.lift_animation.is_playing and view.canvas.viewport.box.lift_fraction == 1


@pytest.mark.parametrize("layout", ["Overview", "Diagnose"])
def test_a_running_lift_does_not_modify_a_newly_opened_state(window, view, wait_until_idle, layout):
    view.toggle_2d_to_3d_animation()
    view.lift_animation.setCurrentTime(200)
    new_state = create_example_state("cars").with_display(layout=layout)
    window.store.apply_edit(lambda _: new_state, "Open")
    wait_until_idle(window)
    assert window.store.state == new_state


@pytest.mark.parametrize("fraction", [0.8, 1.0])
@pytest.mark.parametrize("camera", [Camera(56, 30), Camera(0, 4), Camera(90, 90)])
def test_a_density_surface_taller_than_the_canvas_is_clipped_and_labeled(
    window, view, wait_until_idle, fraction, camera
):
    view.lift_animation.stop_and_seek_to_fraction(fraction)
    window.store.update_display(cameras={"density": camera})
    canvas, slider, frame = view.canvas, get_slider_row(window, SIGMA).slider, view.canvas.viewport
    drag_slider(slider, 0.0, release=False)
    assert canvas.viewport == frame
    for points in (
        find_marks(canvas, "guess")[0].points,
        *(mark.corners for mark in find_marks(canvas, "ridge")),
    ):
        assert (points >= 0).all() and (points <= [frame.width, frame.height]).all()
    peak = norm.pdf(0, scale=window.store.snapshot.guess.sigma)
    assert float(get_label_texts(canvas, "cut off")[0].split()[-1]) == pytest.approx(peak, rel=1e-3)
    release_mouse(slider)
    wait_until_idle(window)
    assert not find_marks(canvas, "cut off")

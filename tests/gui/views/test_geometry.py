"""Tests of the marks that the geometry view draws."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from core.workspace.state import Camera
from gui.rendering.marks import Label, flatten_marks
from gui.store.store import Store
from gui.views.likelihood.geometry.card import GeometryView
from tests.core.support import make_random_guess_snapshot
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.support import (
    Key,
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_slider_row,
    press_key,
    solve_least_squares,
)


@pytest.fixture
def open_geometry(make_window):
    def open_page(state):
        window = make_window(state.with_display(layout="Geometry"))
        return window, get_canvas(window, "geometry")

    return open_page


def iter_edge_case_states(table_name):
    """Yield states for four formulas on table `table_name`, each at the best fit and at a random guess."""
    for formula in ("y ~ 1", "y ~ a - 1", "y ~ a", "y ~ a + b"):
        state = create_state_from_table(
            ReadResult(FITTABLE_TABLES[table_name], DEFAULT_READ_OPTIONS), None, ModelOptions(formula=formula)
        )
        yield from (state, make_random_guess_snapshot(state).state)


def has_finite_marks(canvas):
    fields = ("points", "endpoints", "corners", "x", "y")
    marks = flatten_marks(canvas.build_marks())
    return all(np.isfinite(getattr(mark, field, 0)).all() for mark in marks for field in fields)


def get_arrow_vector(canvas, role):
    """Return the displacement in pixels from the tail to the tip of the arrow with `role`."""
    return find_marks(canvas, f"{role} head")[0].points[0] - find_marks(canvas, role)[0].points[0]


def test_two_projections_of_the_vectors_give_their_true_norms_and_angles(open_geometry):
    window, canvas = open_geometry(create_example_state("textbook"))
    drag_slider(get_slider_row(window, "x").slider, 0.7)
    (x, y), (intercept, slope) = get_column_values(window, "x", "y"), window.store.snapshot.guess.coefficients
    projections = []
    for elevation in (90, 0):
        window.store.apply_edit(canvas.make_camera_edit(Camera(90, elevation)), "")
        arrows = np.array([get_arrow_vector(canvas, role) for role in ("y", "guess", "residual")])
        projections.append(arrows / arrows[0, 0])
    arrows, expected = (
        np.c_[projections[0], projections[1][:, 1]],
        np.array([y, intercept + slope * x, y - intercept - slope * x]),
    )
    assert arrows @ arrows.T / (arrows[0] @ arrows[0]) == pytest.approx(expected @ expected.T / (y @ y))
    assert float(get_label_texts(canvas, "length")[0]) == pytest.approx(
        np.linalg.norm(expected[2]), abs=0.005
    )
    assert len(find_marks(canvas, "column head")) == 2
    assert not find_marks(canvas, "x tick")


def test_the_right_angle_marker_appears_at_the_best_fit(open_geometry, wait_until_idle):
    window, canvas = open_geometry(create_example_state("textbook"))
    x, y = get_column_values(window, "x", "y")
    min_norm = np.linalg.norm(y - np.c_[np.ones(40), x] @ solve_least_squares(y, x))
    angle = np.degrees(np.arcsin(min_norm / np.linalg.norm(y + 2 - x / 4)))
    assert get_label_texts(canvas, "angle value") == [f"{angle:.0f}°"]
    assert find_marks(canvas, "angle") and not find_marks(canvas, "right angle")
    press_key(window, Key.Key_F)
    wait_until_idle(window)
    assert find_marks(canvas, "right angle") and get_label_texts(canvas, "angle value") == ["90°"]
    assert get_label_texts(canvas, "shortest length") == [f"{min_norm:.3f}"]
    assert not find_marks(canvas, "length") and not find_marks(canvas, "best")
    press_key(window, Key.Key_Y)
    assert get_label_texts(canvas, "residual label") == ["𝑍"]
    assert "Z = Y − Bx is shortest" in window.view_grid.views["geometry"].caption.text()

    press_key(window, Key.Key_H)
    best_fit_roles = ("best", "best tip", "shortest", "miss", "right angle", "shortest length", "angle value")
    assert not any(find_marks(canvas, role) for role in best_fit_roles)
    assert get_label_texts(canvas, "guess label") == ["𝐵𝑥"]


def test_a_large_mean_is_subtracted_until_centering_is_disabled(open_geometry):
    window, canvas = open_geometry(create_example_state("boston"))
    view, before = window.view_grid.views["geometry"], get_label_texts(canvas, "shortest length")
    assert "Centred" in view.notes_label.text() and "14 dimensions" in view.notes_label.text()
    assert get_label_texts(canvas, "y label") == ["𝑦 − 𝑦\u0304"]
    click_widget(view.center_button)
    assert (get_label_texts(canvas, "y label"), get_label_texts(canvas, "shortest length")) == (["𝑦"], before)


@pytest.mark.parametrize("example", ["textbook", "galton", "boston"])
def test_labels_do_not_overlap_at_any_camera_angle(open_geometry, example):
    window, canvas = open_geometry(make_random_guess_snapshot(create_example_state(example)).state)
    roles = [mark.role for mark in canvas.build_marks() if isinstance(mark, Label)]
    for azimuth in range(0, 360, 30):
        for elevation in (0, 25, 90):
            frame = replace(canvas.viewport, camera=Camera(azimuth, elevation))
            marks = canvas.plot.build_marks(window.store.snapshot, frame)
            labels = [mark for mark in flatten_marks(marks) if isinstance(mark, Label)]
            assert [label.role for label in labels] == roles
            assert all(canvas.rect().toRectF().contains(label.bounding_rect) for label in labels)
            assert not any(a.bounding_rect.intersects(b.bounding_rect) for a, b in combinations(labels, 2))


@pytest.mark.parametrize("name", FITTABLE_TABLES)
def test_edge_case_data_gives_finite_marks(qapp, qtbot, name):
    for state in iter_edge_case_states(name):
        view = GeometryView(Store(state), False)
        qtbot.addWidget(view)
        view.resize(600, 500)
        view.show()
        assert not view.message.text()
        assert bool(get_label_texts(view.canvas, "shortest length")) == bool(
            view.store.snapshot.least_squares.rank
        )
        assert has_finite_marks(view.canvas)
        view.store.stop_timer_and_jobs()

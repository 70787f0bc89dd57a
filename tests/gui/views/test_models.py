"""Tests of the marks that the Models layout draws."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from PySide6.QtCore import QPoint, Qt
from scipy.spatial import ConvexHull

from core.model.formula import parse_formula
from core.workspace import changes, parameter_edits
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from gui.plotting import comparison_overlays, model_slices
from gui.rendering.marks import Label, flatten_marks
from tests.core.support import assert_allclose, build_raw_design, make_state

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def open_models(make_window, wait_until_idle):
    def open_page(state):
        window = make_window(state.with_display(layout="Models"))
        wait_until_idle(window)
        return window

    return open_page


def make_example_state(name, formula):
    return create_example_state(name, ModelOptions(formula=formula))


def set_formula(window, formula):
    model = parse_formula(formula, window.store.snapshot.table)
    window.store.apply_edit(lambda state: replace(state, model=model), "Type")


def find_marks(window, view_name, role):
    return [
        mark
        for mark in flatten_marks(window.view_grid.views[view_name].canvas.build_marks())
        if mark.role == role
    ]


def get_texts_by_role(marks):
    """Return the text of each label in `marks`, keyed by its role."""
    return {
        mark.role: "".join(run.text for run in mark.line)
        for mark in flatten_marks(marks)
        if isinstance(mark, Label)
    }


def test_basis_functions_add_up_and_follow_the_guess(open_models):
    window = open_models(make_example_state("cars", "dist ~ poly(speed, 2)"))
    before = find_marks(window, "basis", "guess")[0].points
    guess = parameter_edits.generate_random_guess(window.store.snapshot, np.random.default_rng(1))
    window.store.apply_gesture_edit(lambda state: replace(state, guess=guess), "Move")
    zero_y = window.view_grid.views["basis"].canvas.viewport.project_to_pixels(0.0, 0.0)[1]
    total = find_marks(window, "basis", "guess")[0].points
    contributions = [
        mark.points[-1, 1] - zero_y
        for role in ("part", "constant")
        for mark in find_marks(window, "basis", role)
    ]
    assert len(contributions) == 3 and not np.allclose(before, total)
    assert_allclose(sum(contributions), total[-1, 1] - zero_y)


def test_raw_years_are_shown_as_orthogonal_powers(open_models):
    years = np.arange(1950.0, 2020)
    window = open_models(make_state(years, np.sin(years / 9), degree=8))
    assert "orthogonal" in window.view_grid.views["basis"].caption.text()
    assert any(
        text.startswith("degree") for text in get_texts_by_role(find_marks(window, "basis", "name")).values()
    )


def test_a_click_applies_a_model_size_without_recomputing_the_curve(open_models, qtbot, wait_until_idle):
    window = open_models(make_example_state("mcycle", "accel ~ poly(times, 3)"))
    canvas = window.view_grid.views["complexity"].canvas
    curve, frame = canvas.plot.curve, canvas.viewport
    x, y = frame.project_to_pixels(curve.sizes.index(8), frame.y.fraction_to_value(0.5))
    qtbot.mouseClick(canvas, LEFT_BUTTON, pos=QPoint(round(x), round(y)))
    assert window.store.state.model.formula == "accel ~ poly(times, 8)"
    assert canvas.plot.curve is curve and canvas.viewport == frame
    assert_allclose(find_marks(window, "complexity", "present")[0].endpoints[0, 0, 0], x)
    window.store.undo()
    wait_until_idle(window)
    assert canvas.plot.curve is curve and canvas.plot.current_size == 3


def test_stepping_through_the_folds_marks_every_point_once(open_models, qtbot):
    window, held_out_x = open_models(make_example_state("cars", "dist ~ speed")), []
    pixel_positions = np.arange(100.0).reshape(50, 2)
    for _ in range(10):
        held_out_x += (
            comparison_overlays.build_held_out_point_rings(window.store.snapshot, pixel_positions)[0]
            .points[:, 0]
            .tolist()
        )
        qtbot.mouseClick(window.view_grid.views["complexity"].fold_button, LEFT_BUTTON)
    assert sorted(held_out_x) == pixel_positions[:, 0].tolist()
    window.store.update_display(layout="Overview")
    assert not comparison_overlays.build_held_out_point_rings(window.store.snapshot, pixel_positions)


def test_pin_compare_go_back_and_remove(open_models, qtbot, wait_until_idle):
    window = open_models(make_example_state("cars", "dist ~ speed"))
    card = window.view_grid.views["comparison"]
    qtbot.mouseClick(card.pin_button, LEFT_BUTTON)
    set_formula(window, "dist ~ poly(speed, 2)")
    wait_until_idle(window)
    cells = get_texts_by_role(card.table.build_marks())
    speed, dist = (window.store.snapshot.table.get_column(name).values for name in ("speed", "dist"))
    linear_fit, quadratic_fit = (sm.OLS(dist, build_raw_design(speed, degree)).fit() for degree in (1, 2))
    f, p, _ = quadratic_fit.compare_f_test(linear_fit)
    assert (cells["A AIC"], cells["A F (p)"]) == (f"{linear_fit.aic + 2:.2f}", f"{f:.2f} ({p:.3f})")
    [pinned_curve], frame = (
        find_marks(window, "plane", "pin A"),
        window.view_grid.views["plane"].canvas.viewport,
    )
    assert_allclose(
        pinned_curve.points[-1], frame.project_to_pixels(frame.x.high, linear_fit.params @ [1, frame.x.high])
    )
    snapshot = window.store.snapshot
    assert (
        model_slices.build_model_legend_entries(snapshot, snapshot.scatter_plot_model_slice)[-1].label
        == "Pin A"
    )
    assert get_texts_by_role(comparison_overlays.build_pinned_model_labels(snapshot, frame)) == {
        "pin name": "A"
    }
    qtbot.mouseClick(card.table.buttons["A"][0], LEFT_BUTTON)
    wait_until_idle(window)
    assert get_texts_by_role(card.table.build_marks())["A remark"] == "The same model"
    qtbot.mouseClick(card.table.buttons["A"][1], LEFT_BUTTON)
    assert not window.store.state.pins and not find_marks(window, "plane", "pin A")


def test_other_rows_are_explained_and_refitted_by_a_click(open_models, qtbot, wait_until_idle):
    window = open_models(make_example_state("cars", "dist ~ speed"))
    card = window.view_grid.views["comparison"]
    qtbot.keyClick(window, Qt.Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    set_formula(window, "log(dist) ~ speed")
    window.store.apply_edit(lambda state: changes.with_rows_excluded(state, [0, 1]), "Exclude")
    wait_until_idle(window)
    cells = get_texts_by_role(card.table.build_marks())
    assert "other rows" in cells["A remark"] and "A AIC" not in cells
    qtbot.mouseClick(card.shared_rows_button, LEFT_BUTTON)
    wait_until_idle(window)
    cells = get_texts_by_role(card.table.build_marks())
    assert cells["A Rows"] == "48" and "A AIC" in cells
    assert "48 rows" in card.caption.text() and "Jacobian" in card.caption.text()


EDGE_CASES = {
    "one row": lambda: make_state(np.array([1.0]), [2.0]),
    "two rows": lambda: make_state(np.array([1.0, 2]), [2.0, 5]),
    "three rows": lambda: make_state(np.array([1.0, 2, 4]), [2.0, 5, 1]),
    "perfect": lambda: make_state(np.arange(20.0), 1e9 + 2 * np.arange(20.0)),
    "constant": lambda: make_state(np.arange(20.0), np.zeros(20)),
    "wide": lambda: make_state(np.random.default_rng(0).normal(size=(4, 6)), [1.0, 3, 2, 5]),
    "intercept only": lambda: make_example_state("cars", "dist ~ 1"),
    "no intercept": lambda: make_example_state("cars", "dist ~ bumps(speed, 4) - 1"),
    "category": lambda: make_example_state("mtcars", "mpg ~ factor(cyl)"),
    "by level": lambda: make_example_state("mtcars", "I(1/mpg) ~ log(wt) * factor(cyl)"),
    "dependent": lambda: make_example_state("mtcars", "mpg ~ wt + I(2 * wt)"),
    "no way back": lambda: make_example_state("mtcars", "I(mpg/wt) ~ hp"),
}


def test_edge_case_models_give_values_or_a_message(open_models, wait_until_idle, caplog):
    window = open_models(create_example_state("cars"))
    views = window.view_grid.views
    for case, build_state in EDGE_CASES.items():
        state = build_state().with_display(layout="Models")
        window.store.apply_edit(
            partial(
                lambda new_state, _: new_state,
                changes.with_pinned_fit(state, build_snapshot(state).get_least_squares_fit_given_locks()),
            ),
            "Open",
        )
        wait_until_idle(window)
        marks = views["comparison"].table.build_marks()
        marks += [*views["basis"].canvas.build_marks(), *views["complexity"].canvas.build_marks()]
        for mark in flatten_marks(marks):
            assert np.isfinite(getattr(mark, "points", 0.0)).all(), case
            assert not any(run.text in ("nan", "inf") for run in getattr(mark, "line", ())), case
        assert get_texts_by_role(marks)["A formula"] == state.model.formula and not caplog.records, case


def test_a_pinned_curve_has_gaps_where_its_model_is_undefined(qapp):
    state = make_example_state("cars", "dist ~ bs(speed, df = 4)")
    state = changes.with_pinned_fit(state, build_snapshot(state).get_least_squares_fit_given_locks())
    snapshot = build_snapshot(replace(state, model=create_example_state("cars").model))
    x = np.array([[0.0], [10.0]])
    role, mean, *_ = model_slices.compute_reference_model_curves(
        snapshot, snapshot.scatter_plot_model_slice, x
    )[0]
    assert role == "pin A" and np.isnan(mean).tolist() == [True, False]


def test_a_pinned_surface_stays_inside_the_3d_axes(open_models, wait_until_idle):
    window = open_models(make_example_state("mtcars", "mpg ~ wt + hp"))
    window.commands["pin"].trigger()
    set_formula(window, "log(mpg) ~ wt + hp")
    wait_until_idle(window)
    frame = window.view_grid.views["plane"].canvas.viewport
    hull_equations = ConvexHull(
        frame.project_unit_cube_to_pixels(np.array(list(product([0.0, 1.0], repeat=3))))
    ).equations
    points = np.concatenate([curve.points for curve in find_marks(window, "plane", "pin A")])
    assert (points @ hull_equations[:, :2].T + hull_equations[:, 2]).max() < 0.5
    assert "The NLL above is of log(mpg)" in window.view_grid.views["comparison"].caption.text()


def test_error_by_size_follows_the_term_that_is_opened(open_models, wait_until_idle):
    window = open_models(make_example_state("mtcars", "mpg ~ wt + hp + qsec"))
    window.sidebar.show_model_builder_page(window.store.state.model.terms[2])
    wait_until_idle(window)
    assert window.view_grid.views["complexity"].canvas.viewport.x.title == "degree of qsec"


def test_a_long_formula_is_shown_from_its_start(open_models, wait_until_idle):
    window = open_models(make_example_state("mtcars", "mpg ~ (wt + hp + qsec + disp + drat)^2"))
    window.sidebar.show_model_builder_page()
    wait_until_idle(window)
    editor = window.sidebar.builder.formula_box.editor
    assert editor.verticalScrollBar().maximum() > 0 and editor.cursorForPosition(QPoint(0, 2)).position() == 0
    fifth_line = editor.document().firstBlock().layout().lineAt(4)
    assert editor.viewport().height() == pytest.approx(fifth_line.y(), abs=2)


def test_a_pin_with_a_long_formula_shows_the_difference_in_terms(open_models, wait_until_idle):
    window = open_models(create_example_state("boston"))
    window.commands["pin"].trigger()
    set_formula(window, window.store.state.model.formula.replace("+ age ", "+ rm:lstat "))
    wait_until_idle(window)
    cells = get_texts_by_role(window.view_grid.views["comparison"].table.build_marks())
    assert cells["A formula"] == "Now + age − rm:lstat" and cells["Now formula"].startswith("medv ~ crim")
    set_formula(window, window.store.state.model.formula.replace("medv", "log(medv)"))
    wait_until_idle(window)
    assert get_texts_by_role(window.view_grid.views["comparison"].table.build_marks())[
        "A formula"
    ].startswith("medv ~ crim")

"""Tests of the Subsets and Components pages."""

import numpy as np
import pytest

from core.estimators.methods.method import OLS, Method, MethodKind
from gui.rendering.marks import flatten_marks
from gui.store.commands import set_fitting_method, switch_to_layout
from tests.core.estimators.test_tuning import make_formula_state
from tests.core.support import assert_allclose, generate_data, make_state
from tests.fuzz.tables import TABLE_NAMES, make_table, make_table_state
from tests.gui.support import (
    click_widget,
    drag_mouse,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    select_item,
    solve_least_squares,
    to_data_units,
)

VIEW_NAMES_BY_PAGE = {
    "Subsets": ("subset-map", "subset-error"),
    "Components": ("component-error", "loadings"),
}


@pytest.fixture
def open_page(make_window, wait_until_idle):
    def open_layout(page, state="boston"):
        window = make_window(state)
        switch_to_layout(window.store, page)
        wait_until_idle(window)
        return window

    return open_layout


def get_subset_terms(canvas, size):
    """Return the names of the terms that `canvas` marks as included in the subset of `size` terms."""
    sizes, rows = np.rint(
        to_data_units(canvas.viewport, find_marks(canvas, "in")[0].corners.mean(axis=1))
    ).astype(int)
    return {canvas.viewport.y.levels[row] for row in rows[sizes == size]}


def test_a_click_applies_a_subset_size_and_the_button_keeps_its_terms(open_page, wait_until_idle):
    window = open_page("Subsets")
    canvas, card = get_canvas(window, "subset-map"), window.view_grid.views["subset-map"]
    assert get_subset_terms(canvas, 3) == {"lstat", "rm", "ptratio"}
    assert not card.keep_button.isEnabled()
    click_widget(canvas, canvas.viewport.project_to_pixels(3, 5))
    wait_until_idle(window)
    assert window.store.state.method == Method(MethodKind.SUBSET, 3)
    assert len(find_marks(canvas, "kept")[0].corners) == 3
    assert "p-values" in card.advice_label.text()
    click_widget(card.keep_button)
    wait_until_idle(window)
    assert window.store.state.method == OLS
    expected = solve_least_squares(*get_column_values(window, "medv", "rm", "ptratio", "lstat"))
    assert_allclose(window.store.snapshot.least_squares.coefficients, expected)
    window.store.update_display(layout="Effects")
    wait_until_idle(window)
    table = window.view_grid.views["coefficients"]
    for has_p_values in (False, True, False):
        assert any(mark.role == "p" for mark in flatten_marks(table.table.build_marks())) == has_p_values
        assert "The same data selected these terms" in table.warning_label.text()
        click_widget(table.inference_button)
        wait_until_idle(window)


def test_a_subset_that_would_be_reencoded_cannot_be_kept(open_page, wait_until_idle):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    g = np.arange(60) % 3
    window = open_page(
        "Subsets", make_formula_state("y ~ x * factor(g)", x=x, g=g, y=5 * x * (g == 1) + noise)
    )
    card = window.view_grid.views["subset-map"]
    set_fitting_method(window.store, Method(MethodKind.SUBSET, 1))
    wait_until_idle(window)
    assert not card.keep_button.isEnabled()
    assert "more columns" in card.advice_label.text()
    set_fitting_method(window.store, Method(MethodKind.SUBSET, 3))
    wait_until_idle(window)
    assert card.keep_button.isEnabled()


def test_forward_selection_differs_from_best_subset_at_9_and_a_drag_is_one_undo_step(
    open_page, wait_until_idle
):
    window = open_page("Subsets")
    canvas = get_canvas(window, "subset-map")
    best = get_subset_terms(canvas, 9)
    select_item(window.view_grid.views["subset-map"].strategy_combo, "Forward")
    wait_until_idle(window)
    assert get_subset_terms(canvas, 8) < get_subset_terms(canvas, 9) != best
    drag_mouse(canvas, canvas.viewport.project_to_pixels(2, 5), canvas.viewport.project_to_pixels(7, 5))
    wait_until_idle(window)
    assert window.store.state.method.hyperparameter == 7
    window.store.undo()
    assert window.store.state.method == OLS


def test_the_marked_minimum_is_what_cross_validation_fits(open_page, wait_until_idle):
    window = open_page("Subsets")
    card = window.view_grid.views["subset-error"]
    assert get_label_texts(card.second_canvas, "least") == [
        "◆ AIC least at 11: 3024",
        "◆ BIC least at 11: 3079",
    ]
    assert (
        max(label.y for label in find_marks(card.second_canvas, "least"))
        < card.second_canvas.viewport.plot_rect.top()
    )
    training_errors = to_data_units(card.canvas.viewport, find_marks(card.canvas, "Training")[0].points)[1]
    assert_allclose(training_errors[0], get_column_values(window, "medv")[0].std(), 6)
    marked_size = to_data_units(
        card.canvas.viewport, find_marks(card.canvas, "least Cross-validated")[0].points.mean(axis=0)
    )[0]
    set_fitting_method(window.store, Method(MethodKind.SUBSET))
    wait_until_idle(window)
    assert window.store.snapshot.analysis.result.method.hyperparameter == round(marked_size)


def test_a_click_applies_the_nearer_method_and_updates_the_loadings(open_page, wait_until_idle):
    window = open_page("Components")
    canvas, loadings = get_canvas(window, "component-error"), get_canvas(window, "loadings")
    for kind in (MethodKind.PLS, MethodKind.PCR):
        click_widget(canvas, find_marks(canvas, kind.upper())[0].points[2])
        wait_until_idle(window)
        assert window.store.state.method == Method(kind, 2)
    card = window.view_grid.views["loadings"]
    assert find_marks(card.second_canvas, "PCR with 2 components")
    window.resize(1280, 600)
    wait_until_idle(window)
    select_item(card.mode_combo, "Slopes")
    wait_until_idle(window)
    heights = to_data_units(
        loadings.viewport, find_marks(loadings, "PCR with 2 components")[0].corners[:, 2]
    )[1]
    assert_allclose(heights, window.store.snapshot.analysis.result.slopes, 6)


def test_many_columns_are_drawn_as_a_spectrum(open_page):
    loadings = get_canvas(open_page("Components", make_state(*generate_data(0, 15, 90))), "loadings")
    second_component = next(
        mark for mark in flatten_marks(loadings.build_marks()) if mark.role.startswith("Component 2")
    )
    weights = to_data_units(loadings.viewport, second_component.points)[1]
    assert len(weights) == 90
    assert_allclose(weights @ weights, 1, 6)


@pytest.mark.parametrize("name", [name for name in TABLE_NAMES if make_table(name).row_count])
def test_edge_case_data_gives_a_plot_or_a_message(open_page, wait_until_idle, name):
    window = open_page("Subsets", make_table_state(name))
    for page, view_names in VIEW_NAMES_BY_PAGE.items():
        switch_to_layout(window.store, page)
        wait_until_idle(window)
        for card in map(window.view_grid.views.get, view_names):
            assert card.message.text() == ""
            assert card.canvas.plot or card.canvas.message.startswith("No predictor varies")
            for canvas in (card.canvas, getattr(card, "second_canvas", card.canvas)):
                for mark in flatten_marks(canvas.build_marks()):
                    assert np.isfinite(getattr(mark, "points", getattr(mark, "corners", 0))).all()

"""Tests with more predictors than rows: the remedies, the default axes and the marks of an exact fit."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

from core.estimators.methods.method import Method, MethodKind
from core.workspace.initial_state import create_example_state
from gui.store.commands import switch_to_layout
from tests.core.support import generate_data, make_state
from tests.gui.support import find_marks, get_canvas, get_label_texts

RNG = np.random.default_rng(5)
X = RNG.normal(size=(40, 60)) * np.geomspace(0.01, 100, 60)
Y = (X / X.std(axis=0))[:, [49, 24, 36]] @ [9, -6, 3] + RNG.normal(size=40)


@pytest.fixture
def open_page(make_window, wait_until_idle):
    def open_layout(state, layout="Overview"):
        window = make_window(state.with_display(layout=layout))
        wait_until_idle(window)
        return window

    return open_layout


def make_method_edit(kind, hyperparameter):
    """Return a function that sets a state's method to `kind` with `hyperparameter`."""
    return lambda state: replace(state, method=Method(kind, hyperparameter))


def get_axis_predictors(window):
    """Return the names of the predictors on the axes of the plane view, then of the density view."""
    snapshot = window.store.snapshot
    return [
        column.name
        for column in (
            *snapshot.scatter_plot_model_slice.axis_predictors,
            *snapshot.ungrouped_density_model_slice.axis_predictors,
        )
    ]


def get_profiler_predictors(window):
    return [cell.column.name for cell in window.view_grid.views["profiler"].slices.panels]


@pytest.mark.parametrize("predictor_count", [9, 30])
def test_a_saturated_fit_is_offered_only_the_remedies(open_page, predictor_count):
    notice = open_page(
        make_state(*generate_data(row_count=10, predictor_count=predictor_count))
    ).warning_banner
    assert notice.remedies_page_button.isVisible() and not notice.remedy_button.isVisible()


def test_a_duplicate_term_can_still_be_removed(open_page):
    x, y = generate_data()
    notice = open_page(make_state(np.column_stack([x, x[:, 0]]), y)).warning_banner
    assert notice.remedies_page_button.isVisible() and notice.remedy_button.isVisible()


def test_every_slice_has_ticks_and_an_unclipped_value(open_page):
    slices = open_page(create_example_state("gasoline"), "Predict").view_grid.views["profiler"].slices
    for scroll_position in (0, 150, slices.scroll_bar.maximum()):
        slices.scroll_bar.setValue(scroll_position)
        for cell in slices.panels:
            assert sum(mark.role == "x tick" for mark in cell.build_axis_and_grid_marks(False)) >= 2
            box = slices.get_predictor_value_editor(cell.column.name).line_edit
            assert box.fontMetrics().horizontalAdvance(box.text()) <= box.width() - 16
            assert float(box.text().replace("−", "-")) == pytest.approx(cell.column.values.mean(), rel=5e-3)


@pytest.mark.parametrize(
    "set_method", [make_method_edit(MethodKind.LASSO, 20.0), make_method_edit(MethodKind.SUBSET, 3)]
)
def test_views_default_to_the_strongest_predictors(open_page, wait_until_idle, set_method):
    window = open_page(set_method(make_state(X, Y)), "Predict")
    assert get_profiler_predictors(window)[:3] == ["x50", "x25", "x37"] and get_axis_predictors(window) == [
        "x50",
        "x25",
        "x50",
    ]
    switch_to_layout(window.store, "Models")
    wait_until_idle(window)
    assert get_canvas(window, "basis").plot.basis.model_slice.axis_predictors[0].name == "x50"
    window.store.update_display(plane_predictors=("x1", "x2"), density_predictor="x3")
    assert get_axis_predictors(window) == ["x1", "x2", "x3"]


def test_the_plotted_predictors_do_not_change_until_the_penalty_drag_ends(qtbot, open_page, wait_until_idle):
    window = open_page(make_method_edit(MethodKind.LASSO, 20.0)(make_state(X, Y)), "Predict")
    before = get_profiler_predictors(window), get_axis_predictors(window)
    window.store.apply_gesture_edit(make_method_edit(MethodKind.LASSO, 300.0), "Move the penalty")
    qtbot.waitUntil(lambda: not window.store.jobs.is_busy, timeout=30_000)
    active_indices = np.flatnonzero(Lasso(300 / len(Y)).fit(StandardScaler().fit_transform(X), Y).coef_)
    assert list(active_indices) == [
        49
    ] and window.store.snapshot.analysis.result.retained_predictors_by_effect == ("x50",)
    assert (get_profiler_predictors(window), get_axis_predictors(window)) == before
    window.store.end_gesture()
    wait_until_idle(window)
    assert get_profiler_predictors(window)[:2] == get_axis_predictors(window)[:2] == ["x50", "x1"]


def test_gasoline_opens_on_wavelengths_that_the_lasso_keeps(open_page):
    window = open_page(make_method_edit(MethodKind.LASSO, 1.0)(create_example_state("gasoline")))
    assert not set(get_axis_predictors(window)) & window.store.snapshot.analysis.result.dropped_terms


def test_an_exact_fit_draws_no_rounding_error_and_labels_its_fallback_values(open_page, wait_until_idle):
    window = open_page(create_example_state("gasoline"))
    residuals = get_canvas(window, "residuals")
    assert get_label_texts(residuals, "spike") == ["All are 0"]
    assert not find_marks(residuals, "bars above") and not find_marks(residuals, "bars below")
    window.commands["maximise density"].trigger()
    assert "placeholder" in window.view_grid.views["density"].caption.text()
    switch_to_layout(window.store, "Models")
    wait_until_idle(window)
    views = window.view_grid.views
    assert "no error to compare" in get_canvas(window, "complexity").message
    assert views["basis"].caption.text().startswith("Centred")

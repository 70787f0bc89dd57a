"""Tests of the marks on the Shrinkage page against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.method import OLS, Method, MethodKind
from core.util.text import format_number
from core.workspace.initial_state import create_example_state
from tests.core.support import assert_allclose, generate_data, make_state
from tests.gui.support import (
    click_widget,
    drag_mouse,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    select_item,
    to_data_units,
)

RIDGE, LASSO = MethodKind.RIDGE, MethodKind.LASSO


@pytest.fixture
def open_shrinkage_page(make_window, wait_until_idle):
    def open_page(state, method=OLS):
        window = make_window(replace(state, method=method).with_display(layout="Shrinkage"))
        wait_until_idle(window)
        return window

    return open_page


def build_reference_estimator(kind, penalty, row_count):
    return Ridge(penalty) if kind is RIDGE else Lasso(penalty / row_count, tol=1e-13, max_iter=100_000)


def compute_reference_slopes(X, y, kind, penalty):
    """Return scikit-learn's ridge or lasso slopes for standardised `X` at `penalty`."""
    return build_reference_estimator(kind, penalty, len(y)).fit(scale(X), y).coef_


def get_mark_points(canvas, role):
    """Return the points of the last mark with `role`, in data units, as an (n, 2) array."""
    return np.column_stack(to_data_units(canvas.viewport, find_marks(canvas, role)[-1].points))


@pytest.mark.parametrize("kind", [RIDGE, LASSO])
def test_the_cursor_drags_the_penalty_along_the_paths_in_one_undo_step(
    open_shrinkage_page, wait_until_idle, kind
):
    X, y = generate_data(1, 30, 4)
    window = open_shrinkage_page(make_state(X, y), Method(kind, 1.0))
    paths = get_canvas(window, "paths")
    axes = paths.viewport.x, paths.viewport.y
    drag_mouse(paths, paths.viewport.project_to_pixels(0.0, 1.0), paths.viewport.project_to_pixels(1.5, 1.0))
    wait_until_idle(window)
    penalty = window.store.state.method.hyperparameter
    assert np.log10(penalty) == pytest.approx(1.5, abs=0.02)
    assert (paths.viewport.x, paths.viewport.y) == axes
    expected = compute_reference_slopes(X, y, kind, penalty)
    assert_allclose(np.sort(get_mark_points(paths, "slopes")[:, 1]), np.sort(expected), 6, 1e-9)
    log_penalty, _ = get_mark_points(paths, "path")[60]
    path_slopes = [to_data_units(paths.viewport, path.points[60])[1] for path in find_marks(paths, "path")]
    assert_allclose(
        np.sort(path_slopes), np.sort(compute_reference_slopes(X, y, kind, 10**log_penalty)), 6, 1e-9
    )
    Z = scale(X)
    hat_matrix = Z @ np.linalg.solve(Z.T @ Z + penalty * np.eye(4), Z.T)
    effective_df = f"{hat_matrix.trace():.2f}" if kind is RIDGE else np.count_nonzero(expected)
    assert get_label_texts(paths, "cursor") == [f"λ = {format_number(penalty)} · effective df {effective_df}"]
    assert window.sidebar.method_panel.slider.number_box.text() == format_number(penalty)
    window.store.undo()
    assert window.store.state.method.hyperparameter == 1.0


def test_the_error_curve_is_cross_validated_and_a_click_applies_either_penalty(
    open_shrinkage_page, wait_until_idle
):
    X, y = generate_data(2, 40, 6)
    y = y + 8 * np.random.default_rng(0).normal(size=40)
    window = open_shrinkage_page(make_state(X, y))
    canvas, fold_labels = get_canvas(window, "penalty-error"), FoldScheme().assign_folds_by_row_position(40)

    def compute_fold_mses(log_penalty):
        model = make_pipeline(StandardScaler(), Ridge(10**log_penalty))
        test_masks = (fold_labels == fold for fold in range(10))
        return [
            np.mean((model.fit(X[~mask], y[~mask]).predict(X[mask]) - y[mask]) ** 2) for mask in test_masks
        ]

    curve, (minimum,), (one_se,) = (
        get_mark_points(canvas, role) for role in ("error", "minimum", "one standard error")
    )
    for log_penalty, error in (minimum, one_se, curve[0], curve[-1]):
        assert_allclose(error**2, np.mean(compute_fold_mses(log_penalty)), 7)
    assert_allclose(minimum[1], curve[:, 1].min())
    threshold = np.sqrt(minimum[1] ** 2 + np.std(compute_fold_mses(minimum[0]), ddof=1) / np.sqrt(10))
    assert_allclose(one_se[0], curve[curve[:, 1] <= threshold, 0].max())
    assert get_label_texts(canvas, "key")[1] == f"One SE: λ = {format_number(10 ** one_se[0])}"
    for point, is_automatic in ((one_se, False), (minimum, True)):
        click_widget(canvas, canvas.viewport.project_to_pixels(*point))
        wait_until_idle(window)
        assert_allclose(window.store.snapshot.analysis.result.method.hyperparameter, 10 ** point[0])
        assert window.sidebar.method_panel.auto_button.isChecked() is is_automatic


@pytest.mark.parametrize(("kind", "norm_order"), [(RIDGE, 2), (LASSO, 1)])
def test_the_contour_is_tangent_to_the_constraint_region_at_the_fit(
    open_shrinkage_page, wait_until_idle, kind, norm_order
):
    X, y = generate_data(3, 30, 2)
    window = open_shrinkage_page(make_state(X, y), Method(kind, 25.0))
    canvas, fit = get_canvas(window, "constraint"), compute_reference_slopes(X, y, kind, 25.0)
    for size in ((1280, 720), (1500, 800)):
        window.resize(*size)
        wait_until_idle(window)
        wait_until_idle(window)
        width, height = np.ptp(find_marks(canvas, "region")[-1].points, axis=0)
        assert width == pytest.approx(height, rel=1e-6)
    order = np.argsort(canvas.plot.slope_indices)
    region, contour = (
        get_mark_points(canvas, "region")[:, order],
        get_mark_points(canvas, "touching")[:, order],
    )
    assert_allclose(get_mark_points(canvas, Method(kind).estimator_name)[0, order], fit, 6)
    assert_allclose(np.linalg.norm(region, norm_order, axis=1), np.linalg.norm(fit, norm_order), 6)

    def compute_rss(slopes):
        return np.sum((y - y.mean() - slopes @ scale(X).T) ** 2, axis=-1)

    assert_allclose(compute_rss(contour), compute_rss(fit), 6)
    assert compute_rss(region).min() >= compute_rss(fit) * (1 - 1e-6)


def test_one_slope_is_confined_to_an_interval(open_shrinkage_page, wait_until_idle):
    X, y = generate_data(0, 30, 1)
    window = open_shrinkage_page(make_state(X, y))
    canvas = get_canvas(window, "constraint")
    assert "Click to try it" in window.view_grid.views["constraint"].caption.text()
    click_widget(canvas)
    wait_until_idle(window)
    (slope,) = compute_reference_slopes(X, y, RIDGE, window.store.state.method.hyperparameter)
    assert_allclose(
        get_mark_points(canvas, "Ridge"), [[slope, np.sum((y - y.mean() - slope * scale(X)[:, 0]) ** 2)]], 7
    )
    assert_allclose(
        to_data_units(canvas.viewport, find_marks(canvas, "region")[-1].endpoints[:, 0])[0],
        [-slope, slope],
        7,
    )


def test_the_sidebar_and_the_page_stay_synchronized(open_shrinkage_page, wait_until_idle):
    window = open_shrinkage_page(create_example_state("penguins"))
    panel, paths = window.sidebar.method_panel, get_canvas(window, "paths")
    assert not find_marks(paths, "cursor")
    click_widget(window.view_grid.views["paths"].method_buttons[LASSO])
    wait_until_idle(window)
    assert panel.method_combo.currentText() == "Lasso"
    assert {"species[Chinstrap]", "flipper_length_mm"} <= set(get_label_texts(paths, "term"))
    drag_slider(panel.slider.slider, 1.0)
    wait_until_idle(window)
    assert get_label_texts(paths, "cursor")[0].endswith("df 0")
    assert "the region is a point" in window.view_grid.views["constraint"].caption.text()
    enter_text(panel.slider.number_box, "-1")
    assert window.store.state.method.hyperparameter > 0
    enter_text(panel.slider.number_box, "0")
    wait_until_idle(window)
    assert_allclose(
        window.store.snapshot.best_fit_evaluation.coefficients,
        window.store.snapshot.least_squares.coefficients,
    )
    assert panel.slider.slider.accessibleName() == "Penalty λ"
    select_item(panel.method_combo, "Partial least squares")
    wait_until_idle(window)
    assert panel.slider.slider.accessibleName() == panel.slider.number_box.accessibleName() == "Components"
    assert "components" in panel.slider.toolTip()


def test_more_predictors_than_rows(open_shrinkage_page):
    window = open_shrinkage_page(create_example_state("gasoline"), Method(LASSO))
    assert len(find_marks(get_canvas(window, "paths"), "path")) == 60
    assert window.view_grid.views["paths"].caption.text().startswith("The 60 strongest of 401 slopes")
    constraint = get_canvas(window, "constraint")
    assert find_marks(constraint, "touching")
    assert not find_marks(constraint, "Least squares")
    assert "other slopes held" in window.view_grid.views["constraint"].caption.text()


def test_of_many_paths_those_with_nonzero_lasso_slopes_are_labeled(open_shrinkage_page):
    window = open_shrinkage_page(create_example_state("gasoline"), Method(LASSO, 10.0))
    snapshot, paths = window.store.snapshot, get_canvas(window, "paths")
    active_indices = np.flatnonzero(snapshot.analysis.result.slopes)
    assert 1 < len(active_indices) < 8
    assert sorted(get_label_texts(paths, "term")) == sorted(
        snapshot.least_squares.terms[j + 1] for j in active_indices
    )
    assert np.count_nonzero(np.abs(get_mark_points(paths, "slopes")[:, 1]) > 1e-9) == len(active_indices)

"""Tests of the Collinearity page."""

import numpy as np
import pytest

from core.estimators.methods.method import OLS, MethodKind
from gui.rendering.marks import flatten_marks
from gui.store.commands import switch_to_layout
from tests.core.support import assert_allclose, generate_data, make_state
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.support import (
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_readout_value,
    select_item,
)

VIEW_NAMES = ("trough", "wobble", "spectrum")


@pytest.fixture
def open_collinearity_page(make_window, wait_until_idle):
    def open_page(state):
        window = make_window(state)
        switch_to_layout(window.store, "Collinearity")
        wait_until_idle(window)
        return window

    return open_page


def make_collinear_state():
    """Return a state with four predictors, where x4 = 3·x2."""
    X, y = generate_data(0, 30, 4)
    X[:, 3] = 3 * X[:, 1]
    return make_state(X, y)


def test_the_eigenvalues_and_condition_number_match_the_correlation_matrix(open_collinearity_page):
    window = open_collinearity_page("mtcars")
    card, r = window.view_grid.views["spectrum"], np.corrcoef(get_column_values(window, "wt", "hp"))[0, 1]
    assert_allclose(list(map(float, get_label_texts(card.canvas, "value"))), [1 + r, 1 - r], 2.5)
    assert_allclose(float(card.condition_label.text()), (1 + r) / (1 - r), 2.5)
    assert card.rank_label.text() == "3 of 3" and "correlation matrix" in card.scaling_label.text()
    assert (
        not card.drop_button.isEnabled()
        and not window.view_grid.views["trough"].sliders.null_space_slider.isVisible()
    )


def test_generating_two_predictors_can_be_undone(open_collinearity_page):
    window = open_collinearity_page("mtcars")
    sliders = window.view_grid.views["trough"].sliders
    click_widget(sliders.generate_button)
    assert window.store.state.model.predictor_names == ("x1", "x2") and sliders.correlation_slider.isVisible()
    window.store.undo()
    assert window.store.state.source.title == "mtcars" and sliders.generate_button.isVisible()


def test_the_views_select_the_collinear_terms_and_drop_removes_one(open_collinearity_page, wait_until_idle):
    window = open_collinearity_page(make_collinear_state())
    card = window.view_grid.views["trough"]
    assert [combo_box.currentText() for combo_box in card.slope_combos] == ["x2", "x4"]
    assert [axis.title for axis in get_canvas(window, "wobble").viewport.axes[:2]] == ["x2", "x4"]
    assert card.caption.text().startswith("A trough")
    select_item(card.slope_combos[0], "x4")
    assert [combo_box.currentText() for combo_box in card.slope_combos] == ["x4", "x2"]
    click_widget(window.view_grid.views["spectrum"].drop_button)
    wait_until_idle(window)
    assert window.store.state.model.predictor_names == ("x1", "x2", "x3")
    assert card.caption.text().startswith("A bowl")


@pytest.mark.parametrize(
    ("kind", "page"),
    {
        "ridge": "Shrinkage",
        "lasso": "Shrinkage",
        "subset": "Subsets",
        "pcr": "Components",
        "pls": "Components",
    }.items(),
)
def test_a_remedy_fits_and_opens_its_page(open_collinearity_page, wait_until_idle, kind, page):
    window = open_collinearity_page(make_collinear_state())
    click_widget(window.view_grid.views["spectrum"].remedy_buttons[MethodKind(kind)])
    wait_until_idle(window)
    assert window.store.snapshot.analysis.result.method.kind == kind
    assert window.view_grid.page_buttons[page].isChecked()


def test_a_refused_remedy_stays_on_the_page(open_collinearity_page):
    window = open_collinearity_page(make_collinear_state())
    click_widget(window.sidebar.parameter_panel.rows[1].lock_button)
    click_widget(window.view_grid.views["spectrum"].remedy_buttons[MethodKind.RIDGE])
    assert (window.store.state.method, window.store.state.display.layout) == (OLS, "Collinearity")
    assert window.error_banner.isVisible()


def test_the_gasoline_fit_stays_exact_along_the_null_space(open_collinearity_page, wait_until_idle):
    window = open_collinearity_page("gasoline")
    card, before = window.view_grid.views["spectrum"], window.store.snapshot.guess.coefficients
    assert (card.rank_label.text(), card.condition_label.text()) == ("60 of 402", "∞")
    assert len(find_marks(card.canvas, "eigenvalues")[0].points) == 59
    assert get_label_texts(card.canvas, "zero count") == ["342 are 0"]
    drag_slider(window.view_grid.views["trough"].sliders.null_space_slider.slider, 1)
    wait_until_idle(window)
    after = window.store.snapshot.guess.coefficients
    y, *columns = get_column_values(window, "octane", *window.store.state.model.predictor_names)
    assert_allclose(after[0] + after[1:] @ columns, y, 8)
    assert np.abs(after - before).max() > 0.1 * np.abs(before).max()
    # The tolerance covers the rounding error of slopes near 1e5.
    assert get_readout_value(window, "RSS") < 1e-18


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", FITTABLE_TABLES)
def test_edge_case_data_gives_a_plot_or_a_message(open_collinearity_page, caplog, name, intercept):
    X, y = (
        np.transpose([FITTABLE_TABLES[name].get_column(key).values for key in keys]) for keys in ("ab", "y")
    )
    window = open_collinearity_page(make_state(X, y[:, 0], intercept=intercept))
    for card in map(window.view_grid.views.get, VIEW_NAMES):
        assert card.canvas.plot or "too large or too small" in card.message.text()
        for mark in flatten_marks(card.canvas.build_marks()):
            assert np.isfinite(getattr(mark, "points", getattr(mark, "corners", 0))).all()
    assert not caplog.records

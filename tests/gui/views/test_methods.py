"""Tests of the marks that the Methods page draws."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from core.estimators.methods.method import Method, MethodKind
from core.util.text import format_number
from core.workspace.initial_state import ModelOptions, create_example_state
from gui.store.commands import set_fitting_method, switch_to_layout
from tests.core.support import assert_allclose, generate_data, make_state
from tests.gui.support import NO_MODIFIER, click_widget, find_marks, get_label_texts, select_item


@pytest.fixture
def open_methods_page(make_window, wait_until_idle):
    """Return a function that opens the page and returns the window, its card and the comparison chart."""

    def open_page(state):
        window = make_window(state.with_display(layout="Methods"))
        wait_until_idle(window)
        card = window.view_grid.views["methods"]
        return window, card, card.table

    return open_page


def test_bars_are_proportional_to_the_errors_under_either_validation_scheme(
    open_methods_page, wait_until_idle
):
    window, card, chart = open_methods_page(create_example_state("diabetes"))
    for scheme, expected_note in (
        ("Nested folds", "same 10 random folds"),
        ("The last fifth", "last 88 rows"),
    ):
        select_item(card.validation_combo, scheme)
        wait_until_idle(window)
        heights = np.array([np.ptp(bar.points[:, 1]) for bar in find_marks(chart, "bar")])
        errors = np.array([entry.rmse for entry in chart.column_layout.comparison.scores])
        assert_allclose(heights / heights[0], errors / errors[0])
        assert len(find_marks(chart, "margin")) == 7
        assert expected_note in card.notes_label.text()


def test_a_click_applies_the_displayed_fit_without_recomputing_the_comparison(
    open_methods_page, wait_until_idle
):
    window, card, chart = open_methods_page(create_example_state("diabetes"))
    comparison = chart.column_layout.comparison
    select_item(card.scale_combo, "Raw")
    displayed_texts = get_label_texts(chart, "Best subset")
    click_widget(chart, (chart.column_layout.get_column_center_x(4), 60))
    wait_until_idle(window)
    regularized_fit = window.store.snapshot.analysis.result
    assert regularized_fit.method.kind == MethodKind.SUBSET
    assert displayed_texts == [
        format_number(value) if value else "0"
        for value in regularized_fit.coefficients[: len(displayed_texts)]
    ]
    assert "0" in displayed_texts
    set_fitting_method(window.store, Method(MethodKind.SUBSET, 1))
    wait_until_idle(window)
    assert get_label_texts(chart, "adopted") == ["in use at 1"]
    assert chart.column_layout.comparison is comparison


def test_wide_data_scrolls_and_the_missing_least_squares_bar_is_explained(open_methods_page):
    _, _, chart = open_methods_page(make_state(*generate_data(0, 12, 90)))
    assert get_label_texts(chart, "obstacle") == ["Too few rows"]
    before, position, buttons = get_label_texts(chart, "term"), QPointF(300, 300), Qt.MouseButton.NoButton
    wheel_event = QWheelEvent(
        position,
        position,
        QPoint(),
        QPoint(0, -120),
        buttons,
        NO_MODIFIER,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(chart, wheel_event)
    assert get_label_texts(chart, "term")[0] == before[3]
    chart.scroll_bar.setValue(chart.scroll_bar.maximum())
    assert get_label_texts(chart, "term")[-1].endswith(
        str(chart.column_layout.comparison.term_display_order[-1])
    )
    assert len(get_label_texts(chart, "term")) < 15


def test_cancel_stops_the_comparison_and_a_click_restarts_it(make_window, wait_until_idle):
    window = make_window(create_example_state("mtcars"))
    switch_to_layout(window.store, "Methods")
    window.store.results.cancel_all_tasks()
    wait_until_idle(window)
    card = window.view_grid.views["methods"]
    assert card.message.text().startswith("Stopped")
    click_widget(card)
    wait_until_idle(window)
    assert len(get_label_texts(card.table, "name")) == 7


def test_many_terms_are_listed_by_magnitude_and_the_subset_search_is_named(open_methods_page):
    X = np.random.default_rng(0).normal(size=(14, 31))
    _, _, chart = open_methods_page(make_state(X[:, :30], 9 * X[:, 22] + X[:, 30]))
    assert get_label_texts(chart, "term")[0].endswith("23")
    assert get_label_texts(chart, "name")[4].startswith("Forward")
    assert get_label_texts(chart, "Lasso")[0] != "0"


def test_methods_that_give_the_same_model_tie_for_the_minimum_error(open_methods_page):
    _, _, chart = open_methods_page(
        create_example_state("penguins", ModelOptions(formula="body_mass_g ~ species + sex"))
    )
    assert get_label_texts(chart, "winner") == ["joint least"] * 4

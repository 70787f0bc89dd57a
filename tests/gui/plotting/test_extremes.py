"""Regression tests for bugs that the GUI fuzzer found."""

from itertools import pairwise

import pytest
from PySide6.QtWidgets import QWidgetItem
from shiboken6 import getAllValidWrappers

from core.estimators.methods.method import Method, MethodKind
from core.util.errors import InputError
from core.workspace.analysis import get_or_compute_analysis
from gui.rendering.axis import Axis
from gui.store.commands import set_fitting_method, toggle_view_maximized
from tests.fuzz.tables import make_table_state
from tests.gui.support import Key, drag_slider, get_slider_row, press_key


def test_a_coefficient_too_small_for_a_float_is_refused_and_not_shown_as_zero():
    with pytest.raises(InputError, match="too small"):
        get_or_compute_analysis(make_table_state("huge", "y ~ poly(a, 6)"))


def test_the_slider_of_a_power_that_overflows_moves_its_coefficient(make_window):
    window = make_window(make_table_state("huge", "y ~ poly(a, 3)"))
    cubic_term = window.store.snapshot.least_squares.terms[-1]
    drag_slider(get_slider_row(window, cubic_term).slider, 0.9)
    assert get_slider_row(window, cubic_term).slider.marks.handle == pytest.approx(0.9, abs=0.02)
    assert window.store.snapshot.guess.nll > window.store.snapshot.best_fit_evaluation.nll


def test_a_view_with_nothing_to_show_loses_the_title_of_what_it_showed(make_window, wait_until_idle):
    window = make_window(make_table_state("ordinary").with_display(layout="Samples"))
    wait_until_idle(window)
    title = window.view_grid.views["samples"].title
    assert title.text() == "Bootstrap"
    set_fitting_method(window.store, Method(MethodKind.RIDGE))
    wait_until_idle(window)
    assert title.text() == "New samples"


def test_no_learning_rate_is_shown_while_the_best_fit_is_hidden(make_window):
    window = make_window(make_table_state("ordinary").with_display(layout="Descent"))
    box = window.view_grid.views["descent"].rate_slider.number_box
    assert box.text()
    window.store.update_display(best_fit=False)
    assert not box.text()


def test_tab_leaves_no_layout_item_wrapper_that_pyside_could_reuse(window):
    def count_item_wrappers():
        return sum(type(wrapper) is QWidgetItem for wrapper in getAllValidWrappers())

    initial_count, initial_focus = count_item_wrappers(), window.focusWidget()
    press_key(window, Key.Key_Tab)
    assert window.focusWidget() is not initial_focus
    assert count_item_wrappers() <= initial_count


def test_restoring_a_single_view_page_leaves_space_for_the_page_buttons(make_window):
    window = make_window(
        make_table_state("ordinary").with_display(layout="Methods", maximized_view="methods")
    )
    view = window.view_grid.views["methods"]
    assert view.y() == 0
    toggle_view_maximized(window.store, "methods")
    assert view.y() >= window.view_grid.page_buttons["Methods"].height()


@pytest.mark.parametrize("layout", ["Bayes", "Shrinkage"])
def test_a_view_that_is_resized_as_the_fit_changes_does_not_draw_its_old_plot(
    make_window, wait_until_idle, layout
):
    window = make_window(make_table_state("ordinary", "y ~ a + b + c").with_display(layout=layout))
    wait_until_idle(window)
    window.store.apply_edit(lambda _: make_table_state("perfect", "y ~ 1"), "Open")
    wait_until_idle(window)
    assert window.view_grid.is_view_visible("density") and window.store.snapshot.least_squares.terms == (
        "(Intercept)",
    )


@pytest.mark.parametrize("pixel_length", [10, 25, 35, 60, 200])
def test_tick_labels_of_a_short_axis_do_not_overlap(qapp, pixel_length):
    values = [value for value, _ in Axis("y", -27, 47).compute_ticks(pixel_length, is_vertical=True)]
    assert 0 in values and all((high - low) / 74 * pixel_length >= 12 for low, high in pairwise(values))

"""A view that cannot draw shows the reason, and none of its previous content."""

from dataclasses import replace

from core.estimators.methods.method import Method, MethodKind
from core.model.expression import ColumnReference
from gui.store.commands import set_fitting_method, switch_to_layout
from tests.fuzz.actions import run_until_idle
from tests.fuzz.tables import make_table_state


def open_state(window, state, layout):
    window.store.apply_edit(lambda _: state.with_display(layout=layout), "Open")
    run_until_idle(window)


def test_the_constraint_offers_no_slopes_of_earlier_data(window):
    open_state(window, make_table_state("ordinary"), "Shrinkage")
    window.resize(1600, 720)  # Its header then has space for the combo boxes.
    run_until_idle(window)
    combo_box = window.view_grid.views["constraint"].x_combo
    assert combo_box.isVisible()
    open_state(window, make_table_state("constant response"), "Shrinkage")
    assert not combo_box.isVisible()


def test_the_derivation_opens_on_its_message_alone(window):
    set_fitting_method(window.store, Method(MethodKind.RIDGE, 1.0))
    switch_to_layout(window.store, "Derivation")
    run_until_idle(window)
    view = window.view_grid.views["derivation"]
    assert view.message.isVisible()
    assert not view.page.isVisible()


def test_an_rss_beyond_a_float_is_not_drawn(window):
    state = make_table_state("huge", "y ~ a")
    open_state(window, replace(state, model=replace(state.model, weights=ColumnReference("a"))), "Shrinkage")
    view = window.view_grid.views["constraint"]
    assert "too large or too small" in view.message.text()


def test_slopes_too_large_for_their_window_are_not_drawn(window):
    open_state(window, make_table_state("yes or no", "y ~ poly(day, 11)"), "Collinearity")
    assert "too large beside their effect" in window.view_grid.views["trough"].message.text()

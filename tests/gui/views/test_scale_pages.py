"""The analysis pages when σ has terms."""

from PySide6.QtCore import Qt

from core.workspace.initial_state import create_example_state
from gui.plotting.card import Card
from gui.store.commands import switch_to_layout
from gui.views.diagnose.checks import CheckRow
from tests.gui.support import click_widget, press_key


def get_card(window, name):
    return next(card for card in window.findChildren(Card) if card.name == name and card.isVisible())


def test_the_remedy_adds_gamma_to_the_table_and_a_constant_sigma_view_removes_it(
    make_window, wait_until_idle
):
    window = make_window(create_example_state("engel").with_display(layout="Diagnose"))
    wait_until_idle(window)
    row = next(row for row in window.findChildren(CheckRow) if row.heading.text() == "Constant variance")
    assert all(button.width() >= button.sizeHint().width() for button in row.buttons if button.isVisible())
    click_widget(row.buttons[0])
    wait_until_idle(window)
    switch_to_layout(window.store, "Effects")
    wait_until_idle(window)
    card = get_card(window, "coefficients")
    assert [entry.label for entry in card.table.entries][2:] == ["log σ(x)", "intercept", "log(income)"]
    assert "χ² = 185.52 on 1 df" in card.constraint_label.text()
    card.table.setFocus()
    press_key(window, Qt.Key.Key_End)
    assert card.explanation_label.text() == "σ is proportional to income to the power 1.19."
    switch_to_layout(window.store, "Bayes")
    wait_until_idle(window)
    card = get_card(window, "beliefs")
    assert "assumes constant σ" in card.message.text()
    click_widget(card.message)
    assert not window.store.state.model.scale_terms

"""Mutually exclusive methods and noise distributions, and the sidebar's row summary."""

from dataclasses import replace

from PySide6.QtWidgets import QLabel

from core.estimators.fit.noise import GAUSSIAN, Noise
from core.estimators.methods.method import Method, MethodKind
from core.workspace import changes
from core.workspace.initial_state import create_example_state
from gui.store.commands import switch_to_layout
from tests.gui.support import click_widget, select_item

LAPLACE, RIDGE = Noise("laplace"), Method(MethodKind.RIDGE)


def test_a_method_selects_gaussian_noise_in_one_undo_step(make_window, wait_until_idle):
    window = make_window(
        replace(create_example_state("mtcars"), noise=LAPLACE).with_display(layout="Collinearity")
    )
    store, method_combo = window.store, window.sidebar.method_panel.method_combo
    for name in ("Least squares", "Ridge"):
        assert method_combo.currentText() == "Laplace likelihood"
        select_item(method_combo, name)
        wait_until_idle(window)
        assert (store.snapshot.state.noise, method_combo.currentText()) == (GAUSSIAN, name)
        assert window.error_banner.isVisible() and "now Gaussian" in window.error_banner.message_label.text()
        store.undo()
        wait_until_idle(window)
        assert (
            store.state.noise == LAPLACE and store.state.method.is_ols and not window.error_banner.isVisible()
        )


def test_non_gaussian_noise_resets_the_method_in_one_undo_step(make_window, wait_until_idle):
    window = make_window(changes.with_method(create_example_state("mtcars"), RIDGE))
    wait_until_idle(window)
    click_widget(window.sidebar.parameter_panel.noise_button)
    select_item(window.sidebar.parameter_panel.noise_panel.distribution_combo, "Laplace")
    wait_until_idle(window)
    assert window.store.snapshot.state.noise == LAPLACE and window.store.state.method.is_ols
    assert "now by Laplace" in window.error_banner.message_label.text()
    window.store.undo()
    assert (window.store.state.noise, window.store.state.method) == (GAUSSIAN, RIDGE)


def test_the_error_banner_is_hidden_on_a_page_change(window):
    window.store.failed.emit("No.")
    window.store.update_display(stems=False)
    assert window.error_banner.isVisible()
    switch_to_layout(window.store, "Effects")
    assert not window.error_banner.isVisible()


def test_a_click_on_the_count_of_rows_says_why_some_are_left_out(make_window):
    sidebar = make_window(changes.with_rows_excluded(create_example_state("mtcars"), [0, 1])).sidebar
    assert sidebar.summary.text().endswith("30 rows  ·  2 excluded")
    click_widget(sidebar.summary)
    assert (
        sidebar.popover.isVisible()
        and "2 rows left out: 2 excluded" in sidebar.popover.findChild(QLabel).text()
    )

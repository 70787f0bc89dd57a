"""The plots' share of their cards, and the side bar of each layout."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QLabel

from core.data.table import Column, Table
from core.model.formula import parse_formula
from core.model.spec import Model
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.state import DataOrigin, DataSource, State
from gui.plotting.canvas import Canvas
from gui.plotting.caption import CardCaption
from gui.plotting.diagram import DiagramCanvas
from gui.rendering import text
from gui.rendering.axes3d import UNIT_CUBE_CORNERS
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS
from gui.style import theme
from tests.gui.support import click_widget, get_label_texts, select_item

TABLE_AND_TEXT_VIEWS = {"derivation", "coefficients", "predictions", "checks", "comparison", "methods"}
# The views whose plot is not on a canvas, with the attribute that holds it.
PLOT_ATTRIBUTES = {"correlation": "heat_map", "profiler": "slices"}
PENGUIN_INTERACTIONS = "body_mass_g ~ (flipper_length_mm + bill_length_mm + bill_depth_mm + sex) * species"


def compute_plot_fraction(card):
    plots = (
        [getattr(card, PLOT_ATTRIBUTES[card.name])]
        if card.name in PLOT_ATTRIBUTES
        else [*card.findChildren(Canvas), *card.findChildren(DiagramCanvas)]
    )
    return sum(plot.width() * plot.height() for plot in plots if plot.isVisible()) / (
        card.width() * card.height()
    )


@pytest.mark.parametrize("example", ["boston", "penguins"])
def test_each_plot_fills_70_percent_of_its_card_under_a_whole_title(example, make_window, wait_until_idle):
    window, problems = make_window(example), []
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        wait_until_idle(window)
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        cards = [card for card in window.view_grid.visible_views if card.name not in TABLE_AND_TEXT_VIEWS]
        for card in cards:
            caption_height = sum(
                label.height() for label in card.findChildren(CardCaption) if label.isVisible()
            )
            fraction, title = compute_plot_fraction(card), card.title.get_displayed_text()
            if fraction < 0.7 or caption_height > 20 or title != card.title.text():
                problems.append((layout, card.name, fraction, caption_height, title))
        if layout in ("Overview", "Derivation"):
            viewport = next(card for card in cards if card.name == "density").canvas.viewport
            assert np.ptp(viewport.project_unit_cube_to_pixels(UNIT_CUBE_CORNERS)[:, 1]) > 210
    assert problems == []


def test_header_shows_whole_predictor_names_if_there_is_space(make_window, wait_until_idle):
    formula = "body_mass_g ~ flipper_length_mm + bill_length_mm"
    state = create_example_state("penguins", ModelOptions(formula=formula))
    window = make_window(state.with_display(maximized_view="plane"))
    wait_until_idle(window)
    QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    for box in window.view_grid.views["plane"].predictor_selector.combo_boxes:
        assert box.width() - 30 >= text.measure_string_width(box.currentText(), theme.STRONG) > 90


def test_control_moves_to_the_options_of_a_narrow_card_and_still_works(make_window, wait_until_idle):
    window = make_window("boston")
    card = window.view_grid.views["plane"]
    selector = card.predictor_selector
    assert (
        selector.isVisible()
        and selector.mapTo(card, selector.rect().center()).y() < card.title.geometry().bottom()
    )
    switch_to_layout(window.store, "Components")
    wait_until_idle(window)
    assert not selector.isVisible()
    click_widget(card.options_button)
    assert selector.isVisible() and selector.window() is card.options_popover
    select_item(selector.combo_boxes[1], "dis")
    assert window.store.state.display.plane_predictors == ("lstat", "dis")
    card.options_popover.close()

    omitted_count = int(get_label_texts(card.legend, "omitted keys")[0])
    assert len(get_label_texts(card.legend, "key")) + omitted_count == len(card.legend.entries)
    card.set_caption("The first sentence fits. The second sentence is much too long for this card.")
    assert card.caption.get_displayed_text() == "The first sentence fits. …"
    click_widget(card.title.button)
    assert card.caption.text() in [label.text() for label in card.title.popover.findChildren(QLabel)]
    card.title.popover.close()
    switch_to_layout(window.store, "Overview")
    assert selector.isVisible() and selector.window() is window


@pytest.mark.parametrize(("example", "formula"), [("boston", None), ("penguins", PENGUIN_INTERACTIONS)])
def test_side_bar_shows_every_term_and_no_slider_on_pages_about_the_fit(
    example, formula, make_window, wait_until_idle
):
    window = make_window(create_example_state(example, ModelOptions(formula=formula)))
    sidebar = window.sidebar
    for layout in ("Effects", "Predict", "Diagnose"):
        switch_to_layout(window.store, layout)
        wait_until_idle(window)
        chips = sidebar.model_panel.term_chips.chips
        assert len(chips) == 1 + len(window.store.state.model.terms)
        assert all(chip.visibleRegion().boundingRect() == chip.rect() for chip in chips)
        assert not sidebar.parameter_panel.isVisible() and not sidebar.fit_button.isVisible()
        assert sidebar.model_details.noise_button.isVisible()
    window.view_grid.views["qq"].title.view_selected.emit("residuals")
    assert sidebar.parameter_panel.isVisible() and sidebar.fit_button.isVisible()


def make_long_names_state():
    names = [
        f"concentration_of_the_sample_{suffix}" for suffix in ("a_before", "a_after", "b_before", "b_after")
    ]
    rng = np.random.default_rng(0)
    table = Table("Long", tuple(Column(name, rng.normal(size=40)) for name in ("y", *names)))
    state = State(DataSource(table, DataOrigin.FILE, "Long"), Model.from_columns("y"))
    return replace(state, model=parse_formula(f"y ~ {names[0]} * ({' + '.join(names[1:])})", table))


@pytest.mark.parametrize(
    "make_state",
    [
        lambda: create_example_state("penguins", ModelOptions(formula=PENGUIN_INTERACTIONS)),
        make_long_names_state,
    ],
)
def test_no_two_sliders_show_the_same_label(make_state, make_window):
    window = make_window(make_state())
    panel = window.sidebar.parameter_panel
    panel._mean_list.scroll_area.verticalScrollBar().setValue(10_000)
    for row in panel.rows:
        row.term_label.grab()
    labels = ["".join(row.term_label.displayed_lines) for row in panel.rows]
    assert len(set(labels)) == len(window.store.snapshot.least_squares.terms)
    assert any("…" in label for label in labels)

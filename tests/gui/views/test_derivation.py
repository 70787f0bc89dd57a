"""Tests of the Derivation page, which send mouse and key events and inspect its marks."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QSize
from scipy import stats

from core.data.readers.options import ReadResult
from core.estimators.fit.noise import Noise
from core.model.formula import parse_formula
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from core.workspace.options import DERIVATION_LINE_COUNT
from core.workspace.state import Cue, ResidualStyle
from gui.plotting.highlight import Highlighter, HighlightTarget
from gui.render import render_image
from gui.rendering.marks import Label, flatten_marks
from gui.shell.actions.registry import ACTIONS
from gui.shell.help.search import SearchDialog
from tests.core.support import generate_data, make_random_guess_snapshot, make_state
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.support import (
    Key,
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_slider_row,
    grab_pixels,
    hover_mouse,
    press_key,
    release_mouse,
)

# A window size in pixels at which every derivation line is visible.
TALL_WINDOW_SIZE = (1280, 2600)


@pytest.fixture
def open_derivation(make_window, wait_until_idle):
    def open_page(state="textbook", line_count=None, size=(1280, 720)):
        state = (create_example_state(state) if isinstance(state, str) else state).with_display(
            layout="Derivation"
        )
        window = make_window(
            state.with_option(DERIVATION_LINE_COUNT, line_count) if line_count else state, size=size
        )
        wait_until_idle(window)
        return window, window.view_grid.views["derivation"]

    return open_page


def get_line_text(card, line_number):
    """Return the NFKC-normalised labels of line `line_number`, joined by spaces."""
    return unicodedata.normalize("NFKC", " ".join(get_label_texts(card.page, f"line {line_number}"))).replace(
        "−", "-"
    )


def parse_line_values(card, line_number):
    """Return the numeric values displayed in line `line_number`."""
    return [float(token) for token in re.findall(r"-?\d+\.?\d*", get_line_text(card, line_number))]


def get_explanation_text(card):
    return " ".join(get_label_texts(card.page, "sentence"))


def hover_symbol(card, subject):
    """Hover over the first symbol of `subject` and assert that `subject` is highlighted."""
    hover_mouse(
        card.page,
        next(
            rect
            for symbol_subject, rect in card.page.iter_visible_symbol_rects()
            if symbol_subject is subject
        ).center(),
    )
    assert Highlighter.get_or_create_for_store(card.store).target is subject


def test_lines_are_revealed_by_buttons_keys_and_titles(open_derivation, wait_until_idle):
    window, card = open_derivation()
    assert (
        get_line_text(card, 1)
        and not get_line_text(card, 2)
        and len(get_label_texts(card.page, "title")) == 9
    )
    click_widget(card.next_button)
    assert get_line_text(card, 2) and not get_line_text(card, 3)
    for key, expected_count in ((Key.Key_Period, 3), (Key.Key_Comma, 2), (Key.Key_A, 9), (Key.Key_A, 1)):
        press_key(window, key)
        assert card.revealed_count == expected_count
    wait_until_idle(window)
    click_widget(card.page, find_marks(card.page, "title")[3].bounding_rect.center())
    assert card.revealed_count == 4
    press_key(window, Key.Key_Right)
    click_widget(card.back_button)
    assert card.revealed_count == 4
    assert not window.store.history.undo_stack


def test_the_newest_line_scrolls_fully_into_view(open_derivation, wait_until_idle):
    window, card = open_derivation(line_count=5)
    for key in (Key.Key_Period, Key.Key_A, Key.Key_Comma):
        press_key(window, key)
        wait_until_idle(window)
        labels = [
            mark for mark in find_marks(card.page, f"line {card.revealed_count}") if isinstance(mark, Label)
        ]
        assert labels and all(card.page.rect().contains(label.bounding_rect.toRect()) for label in labels)


def test_the_numbers_follow_a_slider_and_the_gradient_vanishes_on_fit(open_derivation, wait_until_idle):
    window, card = open_derivation(line_count=9, size=TALL_WINDOW_SIZE)
    x, y = get_column_values(window, "x", "y")
    X, before = np.column_stack([np.ones(len(x)), x]), get_line_text(card, 4)
    drag_slider(get_slider_row(window, "x").slider, 0.8)
    guess = window.store.snapshot.guess
    r = y - X @ guess.coefficients
    nll = -stats.norm.logpdf(r, scale=guess.sigma).sum()
    assert get_line_text(card, 4) != before
    assert parse_line_values(card, 2)[-1] == np.floor(-nll / np.log(10))
    assert [parse_line_values(card, n)[-1] for n in (3, 4)] == pytest.approx([-nll, nll], rel=5e-3)
    assert parse_line_values(card, 7)[-2:] == pytest.approx(X.T @ r, rel=5e-3)
    expected = [*(X.T @ X).ravel(), *guess.coefficients, *X.T @ (y - r), *X.T @ y]
    assert parse_line_values(card, 8)[1:] == pytest.approx(expected, rel=5e-3)
    assert "≠" in get_line_text(card, 8)
    press_key(window, Key.Key_F)
    wait_until_idle(window)
    assert parse_line_values(card, 7)[-2:] == [0, 0] and "≠" not in get_line_text(card, 8)


def test_nothing_reflows_during_a_drag(open_derivation):
    window, card = open_derivation(line_count=9, size=TALL_WINDOW_SIZE)
    title_positions = [label.y for label in find_marks(card.page, "title")]
    drag_slider(get_slider_row(window, "x").slider, 1.0, release=False)
    assert [label.y for label in find_marks(card.page, "title")] == title_positions
    release_mouse(get_slider_row(window, "x").slider)


@pytest.mark.parametrize(
    ("subject", "view", "role"),
    [
        (HighlightTarget.DATA, "plane", "data"),
        (HighlightTarget.LINE, "density", "guess"),
        (HighlightTarget.NOISE, "plane", "bell"),
        (HighlightTarget.RESIDUALS, "plane", "above"),
        (HighlightTarget.SQUARES, "plane", "below squares"),
        (HighlightTarget.DENSITY, "density", "stems"),
        (HighlightTarget.BEST, "plane", "best"),
    ],
)
def test_hovering_a_symbol_highlights_its_mark_even_if_the_mark_is_hidden(
    open_derivation, subject, view, role
):
    state = create_example_state("textbook").with_display(
        density_curves=False, stems=False, residuals=ResidualStyle.HIDDEN
    )
    window, card = open_derivation(state, 9, TALL_WINDOW_SIZE)
    state_before, view_canvas = window.store.state, get_canvas(window, view)
    hover_symbol(card, subject)
    roles = [mark.role for mark in flatten_marks(view_canvas.build_marks())]
    assert {role, "glow"} <= set(roles[roles.index("veil") :]) and find_marks(card.page, "glow")
    assert window.store.state is state_before
    hover_mouse(card.title, card.title.rect().center().toPointF())
    assert (
        not find_marks(view_canvas, "veil")
        and Highlighter.get_or_create_for_store(window.store).target is None
    )


def test_a_hidden_best_fit_stays_hidden(open_derivation):
    window, card = open_derivation(line_count=9, size=TALL_WINDOW_SIZE)
    assert "-4.90" in get_line_text(card, 9)
    press_key(window, Key.Key_H)
    hover_symbol(card, HighlightTarget.BEST)
    assert "-4.90" not in get_line_text(card, 9) and get_line_text(card, 9).count("?") == 3
    assert not find_marks(get_canvas(window, "plane"), "best")


def test_measurement_notation_with_unit_sigma(open_derivation):
    window, card = open_derivation(line_count=9, size=TALL_WINDOW_SIZE)
    press_key(window, Key.Key_U)
    press_key(window, Key.Key_Y)
    assert "const + ‖ Z ‖ 2 2" in get_line_text(card, 5) and "( B T B ) - 1 B T Y" in get_line_text(card, 9)
    assert not set("βεX") & set(
        get_explanation_text(card) + "".join(get_line_text(card, n) for n in range(1, 10))
    )


def test_laplace_noise_has_its_own_loss_and_no_normal_equations(open_derivation):
    window, card = open_derivation(
        replace(create_example_state("textbook"), noise=Noise("laplace")), 9, TALL_WINDOW_SIZE
    )
    x, y = get_column_values(window, "x", "y")
    intercept, slope = window.store.snapshot.guess.coefficients
    assert parse_line_values(card, 5)[-1] == pytest.approx(np.abs(y - intercept - slope * x).sum(), rel=5e-3)
    assert get_label_texts(card.page, "title")[5:] == ["There are no normal equations"]


def test_dependent_terms_and_a_perfect_fit_are_explained(open_derivation):
    x = generate_data()[0][:, 0]
    _, card = open_derivation(make_state(np.column_stack([x, 2 * x]), 3 * x + 1), 9, TALL_WINDOW_SIZE)
    assert "has no inverse" in get_explanation_text(card) and "This fit is perfect" in get_explanation_text(
        card
    )
    assert ") - 1" not in get_line_text(card, 9)


def test_edge_case_data_fits_within_the_page_width(open_derivation, wait_until_idle):
    window, card = open_derivation(line_count=9, size=TALL_WINDOW_SIZE)
    for table in FITTABLE_TABLES.values():
        for formula in ("y ~ 1", "y ~ a - 1", "y ~ ."):
            state = create_state_from_table(ReadResult(table), None, parse_formula(formula, table))
            state = replace(state, display=window.store.state.display)
            window.store.apply_edit(lambda _, state=state: state, "Open")
            wait_until_idle(window)
            assert card.message.isHidden() and get_line_text(card, 9), (
                table.name,
                formula,
                card.message.text(),
            )
            labels = [mark for mark in flatten_marks(card.page.build_marks()) if isinstance(mark, Label)]
            assert all(
                0 <= label.bounding_rect.left() <= label.bounding_rect.right() <= card.page.width()
                for label in labels
            )
            assert not set("–∞") & set("".join(get_line_text(card, n) for n in range(1, 10)))


def test_an_exported_image_has_every_line(qapp):
    state, size = create_example_state("boston"), QSize(628, 2400)
    all_lines, first_line = (
        grab_pixels(render_image(variant, "derivation", size))
        for variant in (state, state.with_option(DERIVATION_LINE_COUNT, 1))
    )
    assert np.ptp(all_lines[1500:1800]) > 100 and np.ptp(first_line[1500:1800]) == 0


def test_a_talk_reveals_the_next_line_and_can_skip_the_scrolling(open_derivation, wait_until_idle):
    window, view = open_derivation(line_count=7)
    view.play_presentation_cue(Cue.LINE)
    before = view.page.scroll_bar.value()
    view.skip_animation_to_end()
    after = view.page.scroll_bar.value()
    wait_until_idle(window)
    assert view.revealed_count == 8 and before < after == view.page.scroll_bar.value()


def test_the_nll_line_stays_visible_when_the_next_line_refers_to_it(open_derivation, wait_until_idle):
    window, view = open_derivation()
    for _ in range(4):
        click_widget(view.next_button)
        wait_until_idle(window)
    for line_number in (4, 5):
        rects = [
            mark.bounding_rect
            for mark in find_marks(view.page, f"line {line_number}")
            if isinstance(mark, Label)
        ]
        assert rects and all(rect.top() > -6 and rect.bottom() < view.page.height() for rect in rects)


def test_the_current_line_stays_fully_visible_when_the_noise_changes(open_derivation, wait_until_idle):
    window, view = open_derivation(replace(create_example_state("textbook"), noise=Noise("laplace")))
    click_widget(view.all_button)
    wait_until_idle(window)
    window.store.apply_edit(lambda state: replace(state, noise=Noise("student-t")), "Noise")
    wait_until_idle(window)
    rects = [
        mark.bounding_rect
        for mark in find_marks(view.page, f"line {view.revealed_count}")
        if isinstance(mark, Label)
    ]
    assert rects and all(rect.top() > 0 and rect.bottom() < view.page.height() for rect in rects)


def test_the_standard_terms_are_named_and_a_basis_is_written_in_phi(open_derivation):
    state = create_example_state("cars", ModelOptions(formula="dist ~ poly(speed, 2)"))
    _, card = open_derivation(state, 9, TALL_WINDOW_SIZE)
    assert "i.i.d." in get_line_text(card, 1) and "argmax" in get_line_text(card, 2)
    assert "φ ( x ) = ( 1 , speed , speed2 )" in get_line_text(card, 1)
    assert "φ ( x i )" in get_line_text(card, 5) and "argmin" in get_line_text(card, 5)
    assert "OLS" in get_line_text(card, 9) and "is positive definite" in get_explanation_text(card)


def test_a_singular_matrix_is_shown_with_its_null_vector(open_derivation):
    x, y = generate_data()[0][:, :2].T
    X = np.column_stack([np.ones(len(x)), x, 3 + 2 * x])
    _, card = open_derivation(make_state(X[:, 1:], y), 9, TALL_WINDOW_SIZE)
    dependence, _, eigenvalue = get_line_text(card, 9).partition("· x 1")
    assert dependence.split() == ["x", "2", "=", "3", "+", "2"]
    numbers = [float(token) for token in re.findall(r"-?\d+\.?\d*", eigenvalue)]
    assert numbers[:13] == pytest.approx([*(X.T @ X).ravel(), -3, -2, 1, 0], rel=5e-3)
    assert "zero eigenvalue" in get_explanation_text(card)


def test_scale_terms_lead_to_weighted_least_squares_given_gamma(open_derivation):
    state = create_example_state("engel", ModelOptions(scale_formula="~ log(income)"))
    window, card = open_derivation(make_random_guess_snapshot(state).state, 9, TALL_WINDOW_SIZE)
    x, y = get_column_values(window, "income", "foodexp")
    guess = window.store.snapshot.guess
    sigmas = guess.sigma * (x / stats.gmean(x)) ** float(*guess.scale_slopes.values())
    nll = -stats.norm.logpdf(y, guess.coefficients @ [np.ones(len(x)), x], sigmas).sum()
    assert "independent but not identically distributed" in get_explanation_text(card)
    assert "σ ( x i )" in get_line_text(card, 4) and "WLS" in get_line_text(card, 9)
    assert parse_line_values(card, 4)[-1] == pytest.approx(nll, rel=5e-3)
    assert parse_line_values(card, 9)[-4:-2] == pytest.approx(
        np.polyfit(x, y, 1, w=1 / sigmas)[::-1], rel=5e-3
    )


def test_the_search_goes_to_the_line_of_each_term(make_window, wait_until_idle):
    window = make_window()
    queries = {"positive definiteness": 9, "i.i.d.": 1, "argmin": 5, "β̂_OLS": 9, "iid": 1, "argmax": 2}
    for query, line_number in (queries | {"zero eigenvalue": 9, "φ(x)": 1}).items():
        dialog = SearchDialog(window, ACTIONS)
        dialog.search_box.setText(query)
        dialog.accept()
        wait_until_idle(window)
        card = window.view_grid.views["derivation"]
        labels = [mark for mark in find_marks(card.page, f"line {line_number}") if isinstance(mark, Label)]
        assert card.isVisible() and card.revealed_count == line_number, query
        assert labels and all(card.page.rect().contains(label.bounding_rect.toRect()) for label in labels)

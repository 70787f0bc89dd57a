"""Arithmetic in a term keeps its parentheses in the views."""

import numpy as np

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, Table
from core.workspace.initial_state import ModelOptions, create_state_from_table
from gui.rendering import text
from gui.rendering.marks import Label, flatten_marks
from gui.style.theme import CONTROL
from tests.gui.support import get_canvas, get_label_texts


def make_state(layout):
    rng = np.random.default_rng(0)
    columns = (Column(name, rng.uniform(8, 16, 30)) for name in ("education", "hours", "wage"))
    choices = ModelOptions(formula="wage ~ I(education - 12)", weights="hours", layout=layout)
    return create_state_from_table(
        ReadResult(Table("table", tuple(columns)), DEFAULT_READ_OPTIONS), None, choices
    )


def test_the_equation_bar_and_the_derivation_keep_parentheses(make_window, wait_until_idle):
    window = make_window(make_state("Derivation"))
    wait_until_idle(window)
    assert "(education - 12) + " in get_label_texts(window.equation_bar, "equation")[0]
    marks = flatten_marks(window.view_grid.views["derivation"].page.build_marks())
    assert "(education - 12)" in [text.to_plain_text(mark.line) for mark in marks if isinstance(mark, Label)]


def test_the_added_variable_axis_keeps_parentheses(make_window, wait_until_idle):
    window = make_window(make_state("Effects"))
    wait_until_idle(window)
    assert get_canvas(window, "added-variable").plot.plot_axes[0].title == "√w · (education - 12) | others"


def test_an_elided_term_keeps_its_closing_parenthesis_and_exponent(qapp):
    label = text.elide_to_width("(years of full-time education - 12)²", CONTROL, 100)
    assert label.startswith("(years") and label.endswith("…)²")
    assert text.measure_string_width(label, CONTROL) <= 100

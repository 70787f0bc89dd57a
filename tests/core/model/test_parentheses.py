"""Arithmetic in a term stays one operand in labels, sentences and exported equations."""

import numpy as np
import pytest

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, Table
from core.io.export.formats import ExportContent, ExportFormat
from core.io.export.writer import format_export_for_clipboard
from core.model.editing import format_term_label
from core.model.parentheses import parenthesize_if_ambiguous, truncate_label
from core.statistics.inference.interpretation import interpret_coefficient
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table


def make_state(formula):
    return create_example_state("mtcars", ModelOptions(formula=formula))


@pytest.mark.parametrize("label", ["x - 12", "-x", "1/wt", "2*x", "(a + b)/2 - c", "log(a) + log(b)"])
def test_an_ambiguous_label_is_parenthesized_once(label):
    assert (
        parenthesize_if_ambiguous(label)
        == parenthesize_if_ambiguous(parenthesize_if_ambiguous(label))
        == f"({label})"
    )


@pytest.mark.parametrize("label", ["x", "log(x + 1)", "(x - 1)²", "g[18 - 25]", "km/h", "pre-test", "2020"])
def test_an_unambiguous_label_is_unchanged(label):
    assert parenthesize_if_ambiguous(label) == label


def test_a_truncated_label_closes_its_brackets():
    assert truncate_label("(log(education) - 12)", 9) == "(log(edu…))"


@pytest.mark.parametrize(
    ("formula", "index", "expected"),
    [
        ("mpg ~ I(wt - 3)", 0, "Where (wt - 3) is 0,"),
        ("mpg ~ I(wt - 3)", 1, "Where (wt - 3) is 1 higher"),
        ("I(mpg - 20) ~ wt", 1, "(mpg - 20) is on average"),
        ("mpg ~ I(wt - 3) + I((wt - 3)^2)", 1, "against (wt - 3) is"),
        ("mpg ~ I(wt - 3)*I(hp - 100)", 3, "where (hp - 100) is 1 higher"),
        ("mpg ~ I(wt - 3) + log(wt)", 1, "times (wt - 3)."),
    ],
)
def test_sentences_keep_parentheses(formula, index, expected):
    assert expected in interpret_coefficient(compute_least_squares(make_state(formula)), index)


def test_products_and_powers_keep_parentheses():
    state = make_state("mpg ~ poly(wt - 3, 2) + hp:I(-qsec)")
    assert [format_term_label(term) for term in state.model.terms] == ["(wt - 3), degree 2", "hp × (-qsec)"]
    assert compute_least_squares(state).design.features[-1].label == "hp × (-qsec)"


def test_a_column_name_with_an_operator_is_one_operand():
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    table = Table("table", (Column("price - cost", x), Column("y", y)))
    state = create_state_from_table(ReadResult(table, DEFAULT_READ_OPTIONS), None, ModelOptions(degree=2))
    assert compute_least_squares(state).design.features[-1].label == "(price - cost)²"
    equation = format_export_for_clipboard(state, ExportContent.EQUATION, ExportFormat.LATEX, False)
    assert equation.count(r"\left(\text{price -{} cost}\right)") == 2


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(wt - 3)", r"\,\left(\text{wt} - 3\right)"),
        ("I(2*wt)", r" \cdot 2 \cdot \text{wt}"),
        ("I(1/wt)", r" \cdot \frac{1}{\text{wt}}"),
    ],
)
def test_a_latex_term_does_not_merge_with_its_coefficient(term, expected):
    assert expected in format_export_for_clipboard(
        make_state(f"mpg ~ {term}"), ExportContent.EQUATION, ExportFormat.LATEX, False
    )

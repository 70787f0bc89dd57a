"""Model edits, and the inversion of a transformed response."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest

import core
from core.data.table import Column, ColumnKind, Table
from core.model import editing
from core.model.editing import BasisKind, ColumnTransform
from core.model.expression import ColumnReference
from core.model.formula import parse_expression, parse_formula
from core.model.response_transform import ResponseTransform
from core.model.rows import build_design_from_usable_rows
from core.model.spec import Model
from core.model.terms import Factor, GaussianRbf, Polynomial, Spline, build_polynomial_term
from tests.core.support import assert_allclose

VALUES = np.linspace(1, 3, 12)
TABLE = Table(
    "table",
    (
        *(Column(name, VALUES) for name in "yxzu"),
        Column("gaps", np.append(VALUES[1:], np.nan)),
        Column("g", np.arange(12) % 2.0, ColumnKind.CATEGORY, ("p", "q")),
    ),
)
X = ColumnReference("x")


def parse_model(terms):
    return parse_formula(f"y ~ {terms}", TABLE)


def parse_variable(text):
    return parse_model(text).terms[0][0]


@pytest.mark.parametrize(
    ("transform", "text"),
    list(
        zip(
            editing.list_column_transforms(TABLE.get_column("x")),
            ["x", "log(x)", "sqrt(x)", "1/x", "lag(x)", "diff(x)", "diff(log(x))"],
            strict=True,
        )
    ),
)
def test_a_column_transform_is_recognized(transform, text):
    assert transform.build_expression("x") == parse_expression(text, TABLE)
    assert editing.identify_column_transform(transform.build_expression("x")) is transform


def test_other_arithmetic_is_not_a_column_transform():
    assert editing.identify_column_transform(parse_expression("2/x", TABLE)) is None


@pytest.mark.parametrize(("old", "new"), list(product(BasisKind, BasisKind)))
def test_any_basis_kind_converts_to_any_other(old, new):
    assert (
        editing.get_basis_kind(
            editing.with_basis_kind(editing.with_basis_kind(Polynomial(X), old), new), TABLE
        )
        is new
    )


def test_a_category_is_made_from_the_bare_column():
    assert editing.with_basis_kind(parse_variable("log(x)"), BasisKind.CATEGORY) == Factor(X)
    assert editing.get_basis_kind(parse_variable("g"), TABLE) is BasisKind.CATEGORY


def test_basis_sizes():
    resized = [
        editing.with_basis_size(original, 7)
        for original in (Polynomial(X), Spline(X, 4, 2), GaussianRbf(X, 3), Factor(X))
    ]
    assert resized == [Polynomial(X, 7), Spline(X, 7, 2), GaussianRbf(X, 7), Factor(X)]
    assert [*map(editing.get_basis_size, resized)] == [7, 7, 7, 1]


def test_terms_are_sorted_and_deduplicated():
    x, z = build_polynomial_term("x"), build_polynomial_term("z")
    assert editing.with_terms(parse_model("1"), [z + x, x, z, x + z, x]) == parse_model("x*z")


def test_cross_terms_follow_a_changed_variable():
    assert editing.with_variable_replaced(
        parse_model("x*z"), Polynomial(X), parse_variable("log(x)")
    ) == parse_model("log(x)*z")
    assert editing.with_variable_replaced(
        parse_model("x*z"), Polynomial(X), parse_variable("z")
    ) == parse_model("z")


def test_removing_a_term_keeps_interactions_and_removing_a_column_does_not():
    assert editing.without_term(parse_model("x*z"), build_polynomial_term("z")) == parse_model("x + x:z")
    assert editing.with_columns_added_or_removed(
        parse_model("log(x)*z + I(u/x)"), ["x"], is_used=False
    ) == parse_model("z")
    assert editing.with_columns_added_or_removed(
        parse_model("z - gaps"), ["gaps"], is_used=False
    ) == parse_model("z")


def test_a_column_is_added_once():
    assert editing.with_columns_added_or_removed(
        parse_model("log(x) - gaps"), ["x", "gaps", "gaps"], True
    ) == parse_model("log(x) + gaps")


def test_adding_an_interaction():
    assert editing.with_interaction(
        parse_model("x + z"), build_polynomial_term("z"), build_polynomial_term("x")
    ) == parse_model("x*z")
    assert editing.with_interaction(
        parse_model("x*z"),
        build_polynomial_term("x") + build_polynomial_term("z"),
        build_polynomial_term("x"),
    ) == parse_model("x*z")


def test_polynomial_bases_cross_terms_and_degree():
    mixed = parse_model("x + I(x^3) + log(z) + g + bs(u) + x:g")
    assert editing.list_distinct_polynomial_arguments(mixed, TABLE) == [
        X,
        ColumnTransform.LOG.build_expression("z"),
    ]
    assert not editing.has_cross_terms(mixed, TABLE)
    assert editing.has_cross_terms(parse_model("x*z"), TABLE)
    assert [
        editing.compute_max_total_degree(model)
        for model in (mixed, parse_model("1"), parse_model("poly(x, 2)*I(z^2)"))
    ] == [3, 1, 4]


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_all_terms_up_to_a_degree(degree):
    full = editing.with_full_polynomial(parse_model("x + z + u"), TABLE, degree, has_interactions=True)
    features = build_design_from_usable_rows(TABLE, full).features
    powers = sorted(
        tuple(dict(feature.powers).get(ColumnReference(name), 0) for name in "xzu") for feature in features
    )
    assert powers == [
        exponents for exponents in product(range(degree + 1), repeat=3) if sum(exponents) <= degree
    ]
    assert editing.compute_max_total_degree(full) == degree
    assert parse_formula(full.formula, TABLE) == full
    assert editing.with_full_polynomial(full, TABLE, 1, has_interactions=False) == parse_model("x + z + u")


def test_a_degree_does_not_change_other_basis_kinds():
    assert editing.with_full_polynomial(parse_model("x + g + bs(u)"), TABLE, 2, True) == parse_model(
        "poly(x, 2) + g + bs(u)"
    )


def test_a_category_keeps_its_own_curve_as_the_degree_changes():
    assert editing.with_full_polynomial(parse_model("x*g"), TABLE, 3, False) == parse_model("poly(x, 3)*g")
    assert editing.with_full_polynomial(parse_model("poly(x, 3)*g"), TABLE, 1, False) == parse_model("x*g")


def test_too_many_terms_are_rejected():
    names = [f"x{j}" for j in range(20)]
    table = Table("table", tuple(Column(name, VALUES) for name in names))
    with pytest.raises(core.InputError, match=f"{math.comb(25, 5):,}"):
        editing.with_full_polynomial(Model.from_columns("y", names), table, 5, has_interactions=True)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I(x^2):log(z)", "x² × log(z)"),
        ("I(x + 1):I((z/u)^2)", "(x + 1) × (z/u)²"),
        ("poly(x, 3)", "x, degree 3"),
        ("bs(x, 5)", "x, 5 splines"),
        ("bumps(x)", "x, 6 bumps"),
        ("factor(x)", "x, by level"),
    ],
)
def test_labels(text, label):
    assert editing.format_term_label(parse_model(text).terms[0]) == label


@pytest.mark.parametrize(
    ("text", "function", "low"),
    [
        ("y", lambda y: y, -2),
        ("log(y)", mpmath.log, 0.1),
        ("log2(y + 3)", lambda y: mpmath.log(y + 3, 2), -2),
        ("log10(2*y)", lambda y: mpmath.log10(2 * y), 0.1),
        ("log(y, 3)", lambda y: mpmath.log(y, 3), 0.1),
        ("log1p(y)", mpmath.log1p, -0.5),
        ("sqrt(5 - y)", lambda y: mpmath.sqrt(5 - y), -2),
        ("exp(-y/2)", lambda y: mpmath.exp(-y / 2), -2),
        ("1/y", lambda y: 1 / y, -2),
        ("(y^0.3 - 1)/0.3", lambda y: (y**0.3 - 1) / 0.3, 0.1),
        ("y^-2", lambda y: y**-2, 0.1),
        ("y^3", lambda y: y**3, -2),
        ("2^y", lambda y: 2**y, -2),
    ],
)
def test_a_transform_has_its_inverse_and_its_jacobian(text, function, low):
    y = np.linspace(low, 3, 8)
    transform = ResponseTransform.from_expression(parse_expression(text, TABLE), (low, 3))
    assert_allclose(transform.transform_response(y), [float(function(mpmath.mpf(value))) for value in y], 13)
    assert_allclose(transform.to_original_units(transform.transform_response(y)), y, 12)
    derivatives = [float(mpmath.diff(function, value)) for value in y]
    assert_allclose(
        transform.compute_total_log_jacobian(y), np.log(np.abs(derivatives)).sum(), 11, atol=1e-12
    )


@pytest.mark.parametrize("text", ["y^2", "abs(y)", "sin(y)", "y/x", "y*y", "0*y", "1^y", "y^0"])
def test_some_outcomes_are_not_invertible(text):
    assert ResponseTransform.from_expression(parse_expression(text, TABLE), (-2, 3)) is None

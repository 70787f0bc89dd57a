"""Expands terms into the raw columns of X, named and ordered as in R."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from core.data.table import Column
from core.model.basis import GaussianRbfBasis, IndicatorBasis, SplineBasis
from core.model.expression import (
    BASE_PRECEDENCE,
    FACTOR_PRECEDENCE,
    ColumnReference,
    Expression,
    format_expression,
    split_base_and_exponent,
)
from core.model.marginality import iter_fully_coded_factors_per_term
from core.model.parentheses import parenthesize_if_ambiguous, parenthesize_power_base
from core.model.spec import MAX_TERMS
from core.model.terms import Factor, GaussianRbf, Polynomial, Spline, Term, Variable
from core.util.arrays import Vector
from core.util.errors import InputError
from core.util.text import format_subscript, format_superscript

type BasisFamily = IndicatorBasis | SplineBasis | GaussianRbfBasis


@dataclass(frozen=True)
class BasisFunction:
    """One indicator, B-spline or Gaussian radial basis function."""

    expression: Expression
    family: BasisFamily
    index: int


@dataclass(frozen=True)
class Feature:
    """One column of X: a product of powers and basis functions."""

    # The machine-readable name, such as wt:hp^2, and the display label, such as wt × hp².
    name: str
    label: str
    powers: tuple[tuple[Expression, int], ...] = ()
    basis_functions: tuple[BasisFunction, ...] = ()

    def multiply_by_feature(self, other: Feature) -> Feature:
        powers = dict(self.powers)
        for base, power in other.powers:
            powers[base] = powers.get(base, 0) + power
        name, label = (
            f"{self.name}:{other.name}",
            f"{parenthesize_if_ambiguous(self.label)} × {parenthesize_if_ambiguous(other.label)}",
        )
        return Feature(name, label, tuple(powers.items()), self.basis_functions + other.basis_functions)


def expand_terms_to_features(
    terms: Sequence[Term],
    has_intercept: bool,
    columns: Mapping[str, Column],
    values: Mapping[Expression, Vector],
) -> Iterator[list[Feature]]:
    """Yield the features of each of `terms`. Spline knots are computed from `values`."""

    def is_category(variable: Variable) -> bool:
        return isinstance(variable.expression, ColumnReference) and is_categorical_variable(
            variable, columns[variable.expression.column]
        )

    families: dict[Variable, BasisFamily] = {}
    feature_count = 0
    for term, fully_coded in zip(
        terms, iter_fully_coded_factors_per_term(terms, has_intercept, is_category), strict=True
    ):
        factors = []
        for variable in term:
            if isinstance(variable, Polynomial) and not is_category(variable):
                factors.append(_build_power_features(variable, len(term) > 1))
                continue
            if variable not in families:
                families[variable] = _build_basis_family(variable, columns, values)
            family = families[variable]
            features = _build_feature_per_basis_function(variable, family)
            if isinstance(family, IndicatorBasis):
                # A single level keeps its column, so that the fit can report it as constant.
                keeps_baseline = variable in fully_coded or len(features) == 1
                features = [features[i] for i in family.order[0 if keeps_baseline else 1 :]]
            factors.append(features)
        if (feature_count := feature_count + math.prod(map(len, factors))) > MAX_TERMS:
            raise InputError(f"This model has more than {MAX_TERMS:,} coefficients, which is the limit.")
        # The first variable varies fastest.
        yield [
            reduce(Feature.multiply_by_feature, combination[::-1]) for combination in product(*factors[::-1])
        ]


def get_expression_without_power(variable: Variable) -> Expression:
    """Return the expression to evaluate for `variable`, without an integer power, which the basis applies."""
    return (
        split_base_and_exponent(variable.expression)[0]
        if isinstance(variable, Polynomial)
        else variable.expression
    )


def is_categorical_variable(variable: Variable, column: Column) -> bool:
    """Return whether `variable`, which is built from `column`, enters the model as a category."""
    return isinstance(variable, Factor) or (
        not column.is_numeric and variable == Polynomial(ColumnReference(column.name))
    )


def _build_power_features(variable: Polynomial, is_in_product: bool) -> list[Feature]:
    base, step = split_base_and_exponent(variable.expression)
    linear_name, base_name = (
        format_expression(base, outer_precedence=FACTOR_PRECEDENCE if is_in_product else 0),
        format_expression(base, outer_precedence=BASE_PRECEDENCE),
    )
    return [
        Feature(
            f"{base_name}^{power}",
            parenthesize_power_base(base_name) + format_superscript(power),
            ((base, power),),
        )
        if power > 1
        else Feature(linear_name, linear_name, ((base, 1),))
        for power in range(step, step * variable.degree + 1, step)
    ]


def _build_basis_family(
    variable: Variable, columns: Mapping[str, Column], values: Mapping[Expression, Vector]
) -> BasisFamily:
    if isinstance(variable, Spline | GaussianRbf):
        x = values[variable.expression]
        if x.min() == x.max():
            raise InputError(
                f"“{format_expression(variable.expression)}” is constant, so no curve can be built on it."
            )
        if isinstance(variable, GaussianRbf):
            return GaussianRbfBasis(np.linspace(x.min(), x.max(), variable.size))
        return SplineBasis.from_values(x, variable.size, variable.degree)
    assert isinstance(variable.expression, ColumnReference)
    return IndicatorBasis.from_column(
        columns[variable.expression.column], variable.reference if isinstance(variable, Factor) else None
    )


def _build_feature_per_basis_function(variable: Variable, family: BasisFamily) -> list[Feature]:
    argument = format_expression(variable.expression)
    if isinstance(variable, Spline | GaussianRbf):
        kind, letter = ("bs", "B") if isinstance(variable, Spline) else ("bumps", "G")
        numbers = range(1, variable.size + 1)
        names = [
            (f"{kind}({argument}, {variable.size})[{i}]", f"{letter}{format_subscript(i)}({argument})")
            for i in numbers
        ]
    else:
        assert isinstance(family, IndicatorBasis)
        names = [(f"{argument}[{level}]",) * 2 for level in family.names]
    return [
        Feature(*name, basis_functions=(BasisFunction(variable.expression, family, i),))
        for i, name in enumerate(names)
    ]

"""The variables that φ(x) is built from. A term is a product of variables, as in R."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from core.model.expression import (
    ColumnReference,
    Expression,
    FunctionCall,
    format_expression,
    iter_column_names,
    quote_string,
)

MAX_DEGREE = 20
MAX_BASIS_SIZE = 200


@dataclass(frozen=True)
class Polynomial:
    """The raw powers from 1 to `degree`. An untransformed text column is treated as a `Factor`."""

    expression: Expression
    degree: int = 1


@dataclass(frozen=True)
class Spline:
    """R's bs(x, df, degree): B-splines with knots at quantiles, omitting the first."""

    expression: Expression
    size: int
    degree: int = 3


@dataclass(frozen=True)
class GaussianRbf:
    """Gaussian radial basis functions evenly spaced over the range, with the spacing as standard
    deviation.
    """

    expression: Expression
    size: int


@dataclass(frozen=True)
class Factor:
    """A column's values as categories. Without a reference, the first level is the baseline."""

    expression: ColumnReference
    reference: str | None = None


type Variable = Polynomial | Spline | GaussianRbf | Factor
type Term = tuple[Variable, ...]


def build_polynomial_term(column: str, degree: int = 1) -> Term:
    """Return the term for a polynomial of `degree` in `column`."""
    return (Polynomial(ColumnReference(column), degree),)


def iter_term_column_names(terms: Iterable[Term]) -> Iterator[str]:
    return (
        column for term in terms for variable in term for column in iter_column_names(variable.expression)
    )


def deduplicate_and_sort_by_interaction_order(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Return the distinct `terms` in R's order, with main effects before interactions."""
    unique: dict[frozenset[Variable], Term] = {}
    for term in terms:
        unique.setdefault(frozenset(term), term)
    return tuple(sorted(unique.values(), key=len))


def format_term_in_formula_syntax(term: Term, raw: bool = False) -> str:
    """Return `term` in formula syntax. With `raw`, poly() calls have raw = TRUE."""
    return ":".join(_format_variable(variable, raw) for variable in term)


def format_formula_operand(expression: Expression, quote: bool = True) -> str:
    """Return `expression` in formula syntax. With `quote`, arithmetic is wrapped in I()."""
    is_bare = isinstance(expression, ColumnReference) or (
        isinstance(expression, FunctionCall) and expression.function != "-"
    )
    return (
        format_expression(expression, quote)
        if is_bare or not quote
        else f"I({format_expression(expression, quote)})"
    )


def _format_variable(variable: Variable, raw: bool) -> str:
    inner = format_expression(variable.expression, quote=True)
    match variable:
        case Polynomial(expression, 1):
            return format_formula_operand(expression)
        case Polynomial(_, degree):
            return f"poly({inner}, {degree}{', raw = TRUE' * raw})"
        case Spline(_, size, degree):
            return f"bs({inner}, df = {size}{f', degree = {degree}' * (degree != 3)})"
        case GaussianRbf(_, size):
            return f"bumps({inner}, {size})"
        case Factor(_, None):
            return f"factor({inner})"
        case Factor(_, reference):
            level = quote_string('"', reference or "")
            return f"relevel(factor({inner}), ref = {level})"

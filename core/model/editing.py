"""The model edits that the GUI's term controls perform."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from itertools import chain, combinations_with_replacement

from core.data.table import Column, ColumnKind, Table
from core.model.derived import (
    CALENDAR_LEVELS,
    SHIFT_FUNCTIONS,
    DerivedColumnName,
    build_derived_column_reference,
    is_numeric_column,
    list_source_column_names,
)
from core.model.expression import (
    BASE_PRECEDENCE,
    FACTOR_PRECEDENCE,
    BinaryOperation,
    ColumnReference,
    Constant,
    Expression,
    FunctionCall,
    format_expression,
    iter_column_names,
    split_base_and_exponent,
)
from core.model.parentheses import parenthesize_if_ambiguous, parenthesize_power_base
from core.model.spec import MAX_TERMS, Model
from core.model.terms import (
    Factor,
    GaussianRbf,
    Polynomial,
    Spline,
    Term,
    Variable,
    build_polynomial_term,
    deduplicate_and_sort_by_interaction_order,
    iter_term_column_names,
)
from core.util.errors import InputError
from core.util.text import format_superscript


class ColumnTransform(StrEnum):
    IDENTITY = "As it is"
    LOG = "Log"
    SQUARE_ROOT = "Square root"
    RECIPROCAL = "Reciprocal"
    LAG = "Lag"
    DIFFERENCE = "Difference"
    LOG_DIFFERENCE = "Difference of log"
    YEAR = "Year"
    QUARTER = "Quarter"
    MONTH = "Month"
    WEEKDAY = "Weekday"

    def build_expression(self, column: str, lag: int = 1) -> Expression:
        name = ColumnReference(column)
        expressions: dict[ColumnTransform, Expression] = {
            ColumnTransform.LOG: FunctionCall("log", name),
            ColumnTransform.SQUARE_ROOT: FunctionCall("sqrt", name),
            ColumnTransform.RECIPROCAL: BinaryOperation("/", Constant(1.0), name),
            ColumnTransform.LAG: build_derived_column_reference("lag", name, lag),
            ColumnTransform.DIFFERENCE: build_derived_column_reference("diff", name, lag),
            ColumnTransform.LOG_DIFFERENCE: build_derived_column_reference(
                "diff", FunctionCall("log", name), lag
            ),
        }
        if self.lower() in CALENDAR_LEVELS:
            return build_derived_column_reference(self.lower(), name)
        return expressions.get(self, name)


class BasisKind(StrEnum):
    POLYNOMIAL = "Powers"
    SPLINE = "B-splines"
    GAUSSIAN_RBF = "Gaussian bumps"
    CATEGORY = "Category"


def identify_column_transform(expression: Expression) -> ColumnTransform | None:
    """Return the `ColumnTransform` that produces `expression`, or None for any other arithmetic."""
    name, lag = get_source_column_name(expression), get_lag(expression) or 1
    return next((t for t in ColumnTransform if t.build_expression(name, lag) == expression), None)


def list_column_transforms(column: Column) -> list[ColumnTransform]:
    """Return the transforms that suit the kind of `column`."""
    calendar = [transform for transform in ColumnTransform if transform.lower() in CALENDAR_LEVELS]
    if column.kind is ColumnKind.NUMBER:
        return [transform for transform in ColumnTransform if transform not in calendar]
    return [ColumnTransform.IDENTITY, *calendar] if column.kind is ColumnKind.DATE else []


def with_column_transform(variable: Variable, transform: ColumnTransform, table: Table) -> Variable:
    """Return `variable` on `transform` of its source column. It keeps its basis if both are numbers."""
    expression = transform.build_expression(
        get_source_column_name(variable.expression), get_lag(variable.expression) or 1
    )
    is_category = get_basis_kind(Polynomial(expression), table) is BasisKind.CATEGORY
    if is_category or isinstance(variable, Factor):
        return Polynomial(expression)
    return replace(variable, expression=expression)


def get_source_column_name(expression: Expression) -> str:
    """Return the name of the first table column that `expression` is computed from."""
    return list_source_column_names(iter_column_names(expression))[0]


def get_lag(expression: Expression) -> int | None:
    """Return k if `expression` is lag(…, k) or diff(…, k), else None."""
    match expression:
        case ColumnReference(DerivedColumnName() as name) if name.function in SHIFT_FUNCTIONS:
            return name.lag
    return None


def with_lag(variable: Variable, lag: int) -> Variable:
    """Return `variable` with `lag` as its k, if it is on lag(…, k) or diff(…, k)."""
    match variable.expression:
        case ColumnReference(DerivedColumnName() as name) if name.function in SHIFT_FUNCTIONS:
            return replace(
                variable, expression=build_derived_column_reference(name.function, name.argument, lag)
            )
    return variable


def get_basis_kind(variable: Variable, table: Table) -> BasisKind:
    if isinstance(variable.expression, ColumnReference) and not is_numeric_column(
        table, variable.expression.column
    ):
        return BasisKind.CATEGORY
    return {
        Polynomial: BasisKind.POLYNOMIAL,
        Spline: BasisKind.SPLINE,
        GaussianRbf: BasisKind.GAUSSIAN_RBF,
        Factor: BasisKind.CATEGORY,
    }[type(variable)]


def with_basis_kind(variable: Variable, basis_kind: BasisKind) -> Variable:
    if basis_kind is BasisKind.CATEGORY:
        return Factor(ColumnReference(next(iter_column_names(variable.expression))))
    if basis_kind is BasisKind.POLYNOMIAL:
        return Polynomial(variable.expression)
    return (
        Spline(variable.expression, 6)
        if basis_kind is BasisKind.SPLINE
        else GaussianRbf(variable.expression, 6)
    )


def get_basis_size(variable: Variable) -> int:
    """Return the polynomial degree of `variable`, or its number of basis functions; 1 for a factor."""
    return variable.degree if isinstance(variable, Polynomial) else getattr(variable, "size", 1)


def with_basis_size(variable: Variable, size: int) -> Variable:
    if isinstance(variable, Factor):
        return variable
    return (
        replace(variable, degree=size) if isinstance(variable, Polynomial) else replace(variable, size=size)
    )


def with_terms(model: Model, terms: Iterable[Term]) -> Model:
    """Return `model` with `terms` in R's order, also within products, so that its formula round-trips."""
    terms = deduplicate_and_sort_by_interaction_order(terms)
    variable_indices = {variable: i for i, variable in enumerate(dict.fromkeys(chain.from_iterable(terms)))}
    used = set(iter_term_column_names(terms)) if model.removed else set()
    return replace(
        model,
        terms=tuple(tuple(sorted(term, key=variable_indices.__getitem__)) for term in terms),
        removed=tuple(name for name in model.removed if name not in used),
    )


def with_variable_replaced(model: Model, old: Variable, new: Variable) -> Model:
    """Return `model` with `old` replaced by `new` in every term, including interactions."""
    return with_terms(
        model, (tuple(dict.fromkeys(new if v == old else v for v in term)) for term in model.terms)
    )


def without_term(model: Model, term: Term) -> Model:
    return with_terms(model, (other for other in model.terms if other != term))


def with_columns_added_or_removed(model: Model, names: Iterable[str], is_used: bool) -> Model:
    """Return `model` with the columns `names` added or, unless `is_used`, with all their terms removed."""
    names = dict.fromkeys(names)
    if is_used:
        present = set(model.predictor_names)
        return with_terms(
            model, (*model.terms, *(build_polynomial_term(name) for name in names if name not in present))
        )
    model = replace(model, removed=tuple(name for name in model.removed if name not in names))
    return with_terms(
        model, (term for term in model.terms if names.keys().isdisjoint(iter_term_column_names([term])))
    )


def with_interaction(model: Model, term: Term, other: Term) -> Model:
    return with_terms(model, (*model.terms, tuple(dict.fromkeys(term + other))))


def list_distinct_polynomial_arguments(model: Model, table: Table) -> list[Expression]:
    """Return the distinct expressions whose powers are main effects of `model`."""
    powers = (
        term[0]
        for term in model.terms
        if len(term) == 1 and get_basis_kind(term[0], table) is BasisKind.POLYNOMIAL
    )
    return list(dict.fromkeys(split_base_and_exponent(variable.expression)[0] for variable in powers))


def compute_max_total_degree(model: Model) -> int:
    """Return the highest total degree of any term of `model`."""
    degrees = (
        sum(v.degree * split_base_and_exponent(v.expression)[1] for v in term if isinstance(v, Polynomial))
        for term in model.terms
    )
    return max([1, *degrees])


def has_cross_terms(model: Model, table: Table) -> bool:
    bases = set(list_distinct_polynomial_arguments(model, table))
    return any(len(term) > 1 and _is_product_of_base_powers(term, bases) for term in model.terms)


def has_cross_terms_if_full_polynomial(model: Model, table: Table) -> bool | None:
    """Return whether the full polynomial `model` has cross terms, or None if it is not a full polynomial."""
    has_interactions, degree = has_cross_terms(model, table), compute_max_total_degree(model)
    if (
        has_interactions
        and math.comb(len(list_distinct_polynomial_arguments(model, table)) + degree, degree)
        > degree * len(model.terms) + 1
    ):
        return None
    full_model = with_full_polynomial(model, table, degree, has_interactions)
    return (
        has_interactions
        if set(map(frozenset, full_model.terms)) == set(map(frozenset, model.terms))
        else None
    )


def with_full_polynomial(model: Model, table: Table, degree: int, has_interactions: bool) -> Model:
    """Return `model` with every power up to `degree` and, if `has_interactions`, their products."""
    bases = list_distinct_polynomial_arguments(model, table)
    if has_interactions and (count := math.comb(len(bases) + degree, degree)) > MAX_TERMS:
        raise InputError(f"All terms up to degree {degree} are {count:,}, and the limit is {MAX_TERMS:,}.")
    terms: list[Term] = []
    base_set = set(bases)
    replacements = {
        term[0]: Polynomial(term[0].expression, degree)
        for term in model.terms
        if len(term) == 1 and _is_product_of_base_powers(term, base_set) and term[0].expression in base_set
    }
    for term in model.terms:
        # An interaction with a category takes the new degree too.
        if not _is_product_of_base_powers(term, base_set):
            terms.append(tuple(dict.fromkeys(replacements.get(variable, variable) for variable in term)))
        elif len(term) == 1:
            terms.append((Polynomial(split_base_and_exponent(term[0].expression)[0], degree),))
    for total_degree in range(2, degree + 1 if has_interactions else 0):
        for factors in combinations_with_replacement(bases, total_degree):
            if len(powers := Counter(factors)) > 1:
                raised = (
                    BinaryOperation("^", base, Constant(float(p))) if p > 1 else base
                    for base, p in powers.items()
                )
                terms.append(tuple(map(Polynomial, raised)))
    return with_terms(model, terms)


def format_term_label(term: Term) -> str:
    """Return the display label of `term`, such as “x² × log(z)”."""
    return " × ".join(
        _format_variable_label(variable, FACTOR_PRECEDENCE if len(term) > 1 else 0) for variable in term
    )


def _format_variable_label(variable: Variable, precedence: int) -> str:
    base, power = split_base_and_exponent(variable.expression)
    name = (
        f"{parenthesize_power_base(format_expression(base, outer_precedence=BASE_PRECEDENCE))}"
        f"{format_superscript(power)}"
        if power > 1
        else format_expression(variable.expression, outer_precedence=precedence)
    )
    if not precedence and variable == Polynomial(variable.expression):
        return name
    name = parenthesize_if_ambiguous(name)
    match variable:
        case Polynomial(_, degree):
            return name if degree == 1 else f"{name}, degree {degree}"
        case Spline(_, size):
            return f"{name}, {size} splines"
        case GaussianRbf(_, size):
            return f"{name}, {size} bumps"
        case Factor():
            return f"{name}, by level"


def _is_product_of_base_powers(term: Term, bases: set[Expression]) -> bool:
    return all(
        isinstance(variable, Polynomial) and split_base_and_exponent(variable.expression)[0] in bases
        for variable in term
    )

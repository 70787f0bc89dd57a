"""Conversion of models and exact fractions to and from records."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

from core.io.project import records
from core.io.project.records import CorruptDocumentError
from core.model import terms
from core.model.derived import (
    CALENDAR_LEVELS,
    MAX_LAG,
    SHIFT_FUNCTIONS,
    DerivedColumnName,
    build_derived_column_reference,
)
from core.model.expression import (
    FUNCTIONS,
    BinaryOperation,
    ColumnReference,
    Constant,
    Expression,
    FunctionCall,
    iter_column_names,
)
from core.model.spec import Model


def format_fractions_as_strings(values: Mapping[str, Fraction]) -> dict[str, str]:
    """Return `values` as "n/d" strings. Decimal avoids Python's 4,300-digit limit on int conversion."""
    return {
        term: "/".join(str(Decimal(integer)) for integer in value.as_integer_ratio()).removesuffix("/1")
        for term, value in sorted(values.items())
    }


def parse_fraction_strings(texts: Mapping[str, str]) -> dict[str, Fraction]:
    return {
        term: Fraction(*(int(Decimal(integer)) for integer in text.split("/")))
        for term, text in texts.items()
    }


def pack_model(model: Model) -> records.Model:
    return records.Model(
        _pack_expression(model.outcome),
        tuple(tuple(map(_pack_variable, term)) for term in model.terms),
        model.intercept,
        None if model.weights is None else _pack_expression(model.weights),
        model.removed,
        tuple(tuple(map(_pack_variable, term)) for term in model.scale_terms),
    )


def unpack_model(record: records.Model) -> Model:
    return Model(
        _unpack_expression_requiring_column(record.outcome),
        tuple(tuple(map(_unpack_variable, term)) for term in record.terms),
        record.intercept,
        None if record.weights is None else _unpack_expression(record.weights),
        record.removed,
        tuple(tuple(map(_unpack_variable, term)) for term in record.scale_terms),
    )


def _pack_expression(expression: Expression) -> records.Expression:
    match expression:
        case ColumnReference(DerivedColumnName() as name):
            lag = (float(name.lag),) * (name.function in SHIFT_FUNCTIONS)
            return records.FunctionCall(name.function, (_pack_expression(name.argument), *lag))
        case ColumnReference(column):
            return column
        case Constant(value):
            return float(value)
        case FunctionCall(function, argument):
            return records.FunctionCall(function, (_pack_expression(argument),))
        case BinaryOperation(operator, left, right):
            return records.FunctionCall(operator, (_pack_expression(left), _pack_expression(right)))


def _unpack_expression(record: records.Expression) -> Expression:
    if not isinstance(record, records.FunctionCall):
        return ColumnReference(record) if isinstance(record, str) else Constant(record)
    match record.function, tuple(map(_unpack_expression, record.arguments)):
        case function, (argument,) if function in FUNCTIONS:
            return FunctionCall(function, argument)
        case function, (ColumnReference() as date,) if function in CALENDAR_LEVELS:
            return build_derived_column_reference(function, date)
        case function, (argument, Constant(lag)) if (
            any(iter_column_names(argument)) and function in SHIFT_FUNCTIONS
        ):
            if not (lag.is_integer() and 1 <= lag <= MAX_LAG):
                raise CorruptDocumentError(f"a lag of {lag:g} is not an integer from 1 to {MAX_LAG:,}")
            return build_derived_column_reference(function, argument, int(lag))
        case "+" | "-" | "*" | "/" | "^", (left, right):
            return BinaryOperation(record.function, left, right)
    raise CorruptDocumentError(
        f"a model applies “{record.function}”, which is not a function of {len(record.arguments)} arguments"
    )


def _unpack_expression_requiring_column(record: records.Expression) -> Expression:
    """Return the expression in `record`. Raise CorruptDocumentError if it refers to no column."""
    expression = _unpack_expression(record)
    if not list(iter_column_names(expression)):
        raise CorruptDocumentError("an expression in a model names no column")
    return expression


def _pack_variable(variable: terms.Variable) -> records.Variable:
    match variable:
        case terms.Polynomial(argument, degree):
            return records.Powers(_pack_expression(argument), degree)
        case terms.Spline(argument, size, degree):
            return records.Spline(_pack_expression(argument), size, degree)
        case terms.GaussianRbf(argument, size):
            return records.GaussianRbfBasis(_pack_expression(argument), size)
        case terms.Factor(argument, reference):
            return records.Levels(_pack_expression(argument), reference)


def _unpack_variable(record: records.Variable) -> terms.Variable:
    match record:
        case records.Powers(argument, degree):
            return terms.Polynomial(_unpack_expression_requiring_column(argument), degree)
        case records.Spline(argument, size, degree) if size >= degree:
            return terms.Spline(_unpack_expression_requiring_column(argument), size, degree)
        case records.GaussianRbfBasis(argument, size) if size > 1:
            return terms.GaussianRbf(_unpack_expression_requiring_column(argument), size)
        case records.Levels(argument, reference):
            if not isinstance(column := _unpack_expression(argument), ColumnReference):
                raise CorruptDocumentError("a category is not made from a column")
            return terms.Factor(column, reference)
    raise CorruptDocumentError("a term has too few basis functions")

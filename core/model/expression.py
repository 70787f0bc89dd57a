"""Expression trees for arithmetic on columns, such as log(price/area). No Python code is evaluated."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.data.table import DerivedName


@dataclass(frozen=True)
class ColumnReference:
    column: str


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class FunctionCall:
    function: str
    argument: Expression


@dataclass(frozen=True)
class BinaryOperation:
    operator: str
    left: Expression
    right: Expression


type Expression = ColumnReference | Constant | FunctionCall | BinaryOperation
type _Function = Callable[[Any], Any]

# Each function, its inverse if it has one, and its derivative.
FUNCTIONS: dict[str, tuple[_Function, _Function | None, _Function]] = {
    "log": (np.log, np.exp, lambda x: 1 / x),
    "log2": (np.log2, np.exp2, lambda x: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda z: np.power(10.0, z), lambda x: 1 / (x * math.log(10))),
    "log1p": (np.log1p, np.expm1, lambda x: 1 / (1 + x)),
    "sqrt": (np.sqrt, lambda z: np.square(np.maximum(z, 0)), lambda x: 0.5 / np.sqrt(x)),
    "exp": (np.exp, np.log, np.exp),
    "abs": (np.abs, None, np.sign),
    "sin": (np.sin, None, np.cos),
    "cos": (np.cos, None, lambda x: -np.sin(x)),
    "-": (np.negative, np.negative, lambda x: -1.0),
}
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 4}
_NEGATION_PRECEDENCE = 3
# For `format_expression`: the precedence of a factor in a product, and of the base of a power.
FACTOR_PRECEDENCE, BASE_PRECEDENCE = 2, 5
IDENTIFIER_PATTERN = r"(?:[^\W\d_]|\.(?=[^\W\d]))[\w.]*"


def iter_column_names(expression: Expression) -> Iterator[str]:
    match expression:
        case ColumnReference(column):
            yield column
        case FunctionCall(_, argument):
            yield from iter_column_names(argument)
        case BinaryOperation(_, left, right):
            yield from (*iter_column_names(left), *iter_column_names(right))


def evaluate_expression(expression: Expression, values: Mapping[str, Any]) -> Any:
    """Return `expression` evaluated at the column `values`: NaN or infinite outside its domain."""
    match expression:
        case ColumnReference(column):
            return values[column]
        case Constant(value):
            return np.float64(value)
        case FunctionCall(function, argument):
            with np.errstate(all="ignore"):
                return FUNCTIONS[function][0](evaluate_expression(argument, values))
        case BinaryOperation(operator, left, right):
            with np.errstate(all="ignore"):
                return _OPERATIONS[operator](
                    evaluate_expression(left, values), evaluate_expression(right, values)
                )


def format_expression(expression: Expression, quote: bool = False, outer_precedence: int = 0) -> str:
    """Return `expression` in R syntax, parenthesised if it binds less tightly than `outer_precedence`.

    With `quote`, names that are not identifiers are enclosed in backticks.
    """
    match expression:
        case ColumnReference(column):
            return quote_column_name(column) if quote else str(column)
        case Constant(value):
            return repr(value).removesuffix(".0")
        case FunctionCall("-", argument):
            precedence, text = (
                _NEGATION_PRECEDENCE,
                f"-{format_expression(argument, quote, _NEGATION_PRECEDENCE)}",
            )
        case FunctionCall(function, argument):
            return f"{function}({format_expression(argument, quote)})"
        case BinaryOperation(operator, left, right):
            precedence, is_power = _PRECEDENCE[operator], operator == "^"
            separator = f" {operator} " if precedence == 1 else operator
            text = separator.join(
                [
                    format_expression(left, quote, precedence + is_power),
                    format_expression(right, quote, precedence + (not is_power)),
                ]
            )
    return f"({text})" if precedence < outer_precedence else text


def quote_column_name(column: str) -> str:
    if isinstance(column, DerivedName):
        return column.formula_text
    return column if re.fullmatch(IDENTIFIER_PATTERN, column) else quote_string("`", column)


def quote_string(quote: str, text: str) -> str:
    """Return `text` enclosed in `quote`, with backslashes and quotes escaped."""
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def split_base_and_exponent(expression: Expression) -> tuple[Expression, int]:
    """Return the base and exponent of an integer power from 1 to 30, or else `expression` and 1."""
    match expression:
        case BinaryOperation("^", base, Constant(power)) if power in range(1, 31):
            return base, int(power)
    return expression, 1

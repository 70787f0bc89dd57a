"""The factor 1/√w by which weights multiply σ, as simplified text."""

from collections.abc import Mapping

from core.data.table import Column
from core.model.expression import (
    BASE_PRECEDENCE,
    BinaryOperation,
    ColumnReference,
    Constant,
    Expression,
    FunctionCall,
    format_expression,
)


def format_sigma_factor(weights: Expression, columns: Mapping[str, Column]) -> tuple[str, str]:
    """Return an operator and its operand: ("×", "x") for the weights 1/x^2, and ("/", "√n") for n."""
    base, power = _split_real_power(weights)
    is_nonnegative = power % 2 != 0 or (
        isinstance(base, ColumnReference) and columns[base.column].min_and_max[0] >= 0
    )
    operand = (
        format_expression(base, outer_precedence=BASE_PRECEDENCE)
        if is_nonnegative
        else f"|{format_expression(base)}|"
    )
    exponent = abs(power) / 2
    text = {1.0: operand, 0.5: f"√{operand}", 2.0: f"{operand}²"}.get(exponent, f"{operand}^{exponent:g}")
    return "×" if power < 0 else "/", text


def _split_real_power(expression: Expression) -> tuple[Expression, float]:
    match expression:
        case BinaryOperation("/", Constant(1.0), inner):
            exponent = -1.0
        case BinaryOperation("^", inner, Constant(value)):
            exponent = value
        case BinaryOperation("^", inner, FunctionCall("-", Constant(value))):
            exponent = -value
        case _:
            return expression, 1.0
    base, power = _split_real_power(inner)
    # The root of an even power is an absolute value, which a product of the exponents would lose.
    return (base, power * exponent) if exponent.is_integer() else (inner, exponent)

"""Parses arithmetic inside a formula, such as log(price/area), with R's operator precedence."""

import math
from collections.abc import Callable
from functools import cache

from core.data.table import Table
from core.model.derived import (
    DERIVED_FUNCTIONS,
    MAX_LAG,
    SHIFT_FUNCTIONS,
    build_derived_column_reference,
    check_source_column_kinds,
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
from core.model.tokens import Token, TokenStream
from core.util.errors import InputError
from core.util.text import join_with_conjunction

# The functions that create terms, each with the names of its arguments after the column.
TERM_FUNCTION_ARGUMENTS = {
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "bumps": ("size",),
    "factor": (),
    "as.factor": (),
    "relevel": ("ref",),
}
_SUPPORTED_FUNCTIONS_TEXT = join_with_conjunction(
    [
        *(
            name
            for name in (*TERM_FUNCTION_ARGUMENTS, *FUNCTIONS, *DERIVED_FUNCTIONS)
            if name not in ("-", "as.factor")
        ),
        "I",
    ],
    30,
)
_UNSUPPORTED_REASONS = {
    **dict.fromkeys(TERM_FUNCTION_ARGUMENTS, "cannot go inside arithmetic"),
    "offset": "is not supported. Subtract it from the response, as in I(y - z) ~ x",
    "scale": "is not supported. Write the mean and the sd out, as in I((x - 3.2)/0.98)",
    "ns": "is not supported. For a spline, use bs(x, df = 6)",
}
# These limits keep the parser and tree traversals well below Python's recursion limit.
_MAX_NESTING, _MAX_OPERANDS = 40, 100


class ExpressionParser:
    def __init__(self, text: str, table: Table) -> None:
        self.tokens, self._table = TokenStream(text), table
        self._depth = self._operand_count = 0
        self._resolve_cached = cache(self._resolve_column_or_pi)

    def parse_expression(self, allow_operators: bool = True) -> Expression:
        """Parse an expression that references a column.

        Stop at the first operator unless `allow_operators`.
        """
        start, self._operand_count = self.tokens.next_token, 0
        value = self._parse_sum() if allow_operators else self._parse_primary()
        if not any(iter_column_names(value)):
            raise self.tokens.create_error("This expression needs a column.", start)
        return value

    def parse_with_depth_limit[Parsed](self, parse: Callable[[], Parsed]) -> Parsed:
        """Return the result of `parse`, enforcing the limit on nesting depth."""
        self._depth += 1
        if self._depth > _MAX_NESTING:
            raise self.tokens.create_error(f"This is nested more than {_MAX_NESTING} deep.")
        parsed = parse()
        self._depth -= 1
        return parsed

    def _parse_sum(self) -> Expression:
        return self._parse_left_associative(
            ("+", "-"), lambda: self._parse_left_associative(("*", "/"), self._parse_unary)
        )

    def _parse_left_associative(
        self, operators: tuple[str, ...], parse_operand: Callable[[], Expression]
    ) -> Expression:
        value = parse_operand()
        while operator := self.tokens.consume_if_operator(*operators):
            value = BinaryOperation(operator, value, parse_operand())
        return value

    def _parse_unary(self) -> Expression:
        if operator := self.tokens.consume_if_operator("-", "+"):
            value = self.parse_with_depth_limit(self._parse_unary)
            return FunctionCall("-", value) if operator == "-" else value
        value = self._parse_primary()
        return (
            BinaryOperation("^", value, self.parse_with_depth_limit(self._parse_unary))
            if self.tokens.consume_if_operator("^", "**")
            else value
        )

    def _parse_primary(self) -> Expression:
        token = self.tokens.consume_token()
        if token.is_operator("(") or (token.kind == "name" and self.tokens.consume_if_operator("(")):
            return self._parse_call_or_parentheses(token)
        self._operand_count += 1
        if self._operand_count > _MAX_OPERANDS:
            raise self.tokens.create_error(f"An expression can have at most {_MAX_OPERANDS} operands.", token)
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise self.tokens.create_error("This number is too large.", token)
            return Constant(float(token.text))
        if token.kind not in ("name", "string"):
            raise self.tokens.create_error("A column's name is expected here.", token)
        try:
            return self._resolve_cached(token.text)
        except InputError as error:
            truncated = token.text[:80] + "…" * (len(token.text) > 80)
            raise self.tokens.create_error(str(error).replace(token.text, truncated), token) from None

    def _parse_call_or_parentheses(self, function: Token) -> Expression:
        name = function.text
        if name in DERIVED_FUNCTIONS:
            return self._parse_derived_column(function)
        if name not in ("(", "I", *FUNCTIONS):
            reason = _UNSUPPORTED_REASONS.get(name, f"is not one of {_SUPPORTED_FUNCTIONS_TEXT}")
            raise self.tokens.create_error(f"{name[:40]}() {reason}.", function)
        value = self.parse_with_depth_limit(self._parse_sum)
        if name == "log" and self.tokens.consume_if_operator(","):
            value = self._parse_base_and_build_log_expression(value)
        elif name in FUNCTIONS:
            value = FunctionCall(name, value)
        self.tokens.consume_required_operator(")")
        return value

    def _parse_derived_column(self, function: Token) -> Expression:
        start, lag = self.tokens.next_token, 1
        argument = self.parse_with_depth_limit(self._parse_sum)
        if not any(iter_column_names(argument)):
            raise self.tokens.create_error(f"{function.text}() needs a column.", start)
        if function.text in SHIFT_FUNCTIONS and self.tokens.consume_if_operator(","):
            self._skip_argument_name("k", "n", "lag")
            token = self.tokens.consume_token()
            if token.kind != "number" or not (
                float(token.text).is_integer() and 1 <= float(token.text) <= MAX_LAG
            ):
                raise self.tokens.create_error(f"The lag must be an integer from 1 to {MAX_LAG:,}.", token)
            lag = int(float(token.text))
        self.tokens.consume_required_operator(")")
        reference = build_derived_column_reference(function.text, argument, lag)
        try:
            check_source_column_kinds(self._table, reference.column)
        except InputError as error:
            raise self.tokens.create_error(str(error), function) from None
        return reference

    def _skip_argument_name(self, *names: str) -> None:
        if self.tokens.next_token.text in names and self.tokens.token_after_next.is_operator("="):
            self.tokens.consume_token()
            self.tokens.consume_token()

    def _parse_base_and_build_log_expression(self, value: Expression) -> Expression:
        self._skip_argument_name("base")
        base = self.parse_with_depth_limit(self._parse_sum)
        if isinstance(base, Constant) and base.value in (2, 10):
            return FunctionCall(f"log{base.value:.0f}", value)
        return BinaryOperation("/", FunctionCall("log", value), FunctionCall("log", base))

    def _resolve_column_or_pi(self, name: str) -> Expression:
        try:
            return ColumnReference(self._table.get_column(name).name)
        except InputError:
            if name == "pi":
                return Constant(math.pi)
            raise

"""Parses R model formulas without evaluating them. Errors give their position in the text."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from core.data.table import ColumnKind, Table
from core.model.arithmetic import TERM_FUNCTION_ARGUMENTS, ExpressionParser
from core.model.basis import IndicatorBasis
from core.model.derived import list_source_column_names
from core.model.expression import ColumnReference, Constant, Expression, iter_column_names
from core.model.features import is_categorical_variable
from core.model.marginality import find_centering_that_changes_fit, iter_fully_coded_factors_per_term
from core.model.spec import MAX_TERMS, Model
from core.model.terms import (
    MAX_BASIS_SIZE,
    MAX_DEGREE,
    Factor,
    GaussianRbf,
    Polynomial,
    Spline,
    Term,
    Variable,
    format_term_in_formula_syntax,
)
from core.model.tokens import Token
from core.util.errors import InputError
from core.util.text import join_with_conjunction

# An ordered set of terms. Variables are numbered as they first appear, which is R's order in a product.
type _Terms = dict[frozenset[int], None]
# Limits the expansion of short formulas such as .^2*a*a*a…, whose cost is unbounded.
_MAX_EXPANSION_STEPS = 1_000_000
_MAX_INTERACTION_ORDER = 40


def parse_formula(text: str, table: Table) -> Model:
    return _FormulaParser(text, table).parse_model()


def parse_scale_formula(text: str, table: Table, outcome: Expression) -> tuple[Term, ...]:
    """Return the terms of log σ in `text`, such as “~ log(x)”. The ~ is optional."""
    return _FormulaParser(text, table).parse_scale_terms(outcome)


def parse_expression(text: str, table: Table) -> Expression:
    """Parse `text` as a literal column name, or else as arithmetic on columns, such as 1/income^2."""
    try:
        return ColumnReference(table.get_column(text).name)
    except InputError:
        parser = ExpressionParser(text, table)
        value = parser.parse_expression()
        parser.tokens.consume_required_operator("")
        return value


class _FormulaParser:
    def __init__(self, text: str, table: Table) -> None:
        self._expression_parser, self._table = ExpressionParser(text, table), table
        self.tokens = self._expression_parser.tokens
        self._has_intercept, self._is_removing, self._step_count = True, False, 0
        self._outcome: Expression = Constant(0)
        # Each variable's index, and the function that it was written with.
        self._variables: dict[Variable, tuple[int, str]] = {}
        self._dot_terms: _Terms = {}
        # The token of each poly() call without raw = TRUE, whose powers R centres.
        self._centered: dict[Variable, Token] = {}

    def parse_model(self) -> Model:
        if self.tokens.next_token.is_operator("~"):
            raise self.tokens.create_error("The response goes before the ~, as in y ~ x.")
        self._outcome = self._expression_parser.parse_expression()
        self.tokens.consume_required_operator("~")
        return self._parse_right_side()

    def parse_scale_terms(self, outcome: Expression) -> tuple[Term, ...]:
        self._outcome = outcome
        self.tokens.consume_if_operator("~")
        model = self._parse_right_side()
        if not model.intercept:
            raise InputError("The formula of log σ always has an intercept. Remove its “- 1” or “0”.")
        return model.terms

    def _parse_right_side(self) -> Model:
        indexed_terms = sorted(self._parse_added_and_removed_terms(), key=len)
        self.tokens.consume_required_operator("")
        variables = list(self._variables)
        terms = tuple(tuple(variables[i] for i in sorted(term)) for term in indexed_terms)
        model = Model(self._outcome, terms, self._has_intercept)
        if self._centered:
            self._reject_poly_if_centering_changes_fit(model)
        used = set(model.required_column_names)
        named = list_source_column_names(
            name for v in variables for name in iter_column_names(v.expression) if name not in used
        )
        unused_columns = (self._table.get_column(name) for name in named if name not in used)
        removed = sorted(
            column.name
            for column in unused_columns
            if not (column.is_all_finite or column.is_all_missing or column.parse_error)
        )
        return replace(model, removed=tuple(removed))

    def _reject_poly_if_centering_changes_fit(self, model: Model) -> None:
        coding = (
            model.terms,
            model.intercept,
            {v for v in self._variables if self._is_category(v)}.__contains__,
        )
        if (
            sum(2 ** len(fully_coded) for fully_coded in iter_fully_coded_factors_per_term(*coding))
            > MAX_TERMS
        ):
            raise self.tokens.create_error(f"This makes more than {MAX_TERMS:,} coefficients.")
        if conflict := find_centering_that_changes_fit(*coding, self._centered):
            missing_term = (
                format_term_in_formula_syntax(tuple(v for v in self._variables if v in conflict[1]))
                or "an intercept"
            )
            raise self.tokens.create_error(
                f"Without {missing_term} in the model, raw powers fit differently from R's centred poly(). "
                "Add that, or ask for raw powers with raw = TRUE.",
                self._centered[conflict[0]],
            )

    def _is_category(self, variable: Variable) -> bool:
        return is_categorical_variable(
            variable, self._table.get_column(next(iter_column_names(variable.expression)))
        )

    # Terms, from the lowest operator precedence to the highest.

    def _parse_added_and_removed_terms(self) -> _Terms:
        terms: _Terms = {}
        operator = self.tokens.consume_if_operator("+", "-") or "+"
        while operator:
            self._is_removing ^= operator == "-"
            new_terms = self._expression_parser.parse_with_depth_limit(self._parse_crossing_or_nesting)
            self._is_removing ^= operator == "-"
            if operator == "+":
                self._add_terms_within_limits(terms, new_terms)
            else:
                for term in new_terms:
                    self._count_steps_and_enforce_limit()
                    terms.pop(term, None)
            operator = self.tokens.consume_if_operator("+", "-")
        return terms

    def _parse_crossing_or_nesting(self) -> _Terms:
        terms = self._parse_interaction()
        while (operator := self.tokens.next_token).is_operator("*", "/"):
            self.tokens.consume_token()
            new_terms = self._parse_interaction()
            if operator.text == "*" or not terms:
                terms = self._add_terms_within_limits(
                    {}, [*terms, *new_terms, *self._multiply_term_sets(terms, new_terms, operator)]
                )
            else:
                terms = self._add_terms_within_limits(
                    {},
                    [
                        *terms,
                        *self._multiply_term_sets({frozenset().union(*terms): None}, new_terms, operator),
                    ],
                )
        return terms

    def _parse_interaction(self) -> _Terms:
        terms = self._parse_interaction_power()
        while (operator := self.tokens.next_token).is_operator(":"):
            self.tokens.consume_token()
            terms = self._multiply_term_sets(terms, self._parse_interaction_power(), operator)
        return terms

    def _parse_interaction_power(self) -> _Terms:
        terms = base = self._parse_atom()
        if self.tokens.consume_if_operator("^", "**"):
            power = self.tokens.consume_token()
            for _ in range(
                min(self._parse_integer_in_range(power, "The power", 1, MAX_DEGREE), len(base)) - 1
            ):
                terms = self._multiply_term_sets(base, terms, power)
        return terms

    def _parse_atom(self) -> _Terms:
        token = self.tokens.next_token
        if self.tokens.consume_if_operator("("):
            terms = self._parse_added_and_removed_terms()
            self.tokens.consume_required_operator(")")
            return terms
        if self.tokens.consume_if_operator("."):
            if not self._dot_terms:
                self._count_steps_and_enforce_limit(len(self._table.columns))
                responses = set(list_source_column_names(iter_column_names(self._outcome)))
                others = (
                    column
                    for column in self._table.columns
                    if column.name not in responses
                    and column.kind is not ColumnKind.LABEL
                    and not (column.is_identifier or column.is_hidden)
                )
                self._dot_terms = {
                    self._register_variable(Polynomial(ColumnReference(column.name)), "", token): None
                    for column in others
                }
            return self._dot_terms
        if self.tokens.consume_if_operator("+"):
            return self._expression_parser.parse_with_depth_limit(self._parse_atom)
        if self.tokens.consume_if_operator("-"):  # As in "x + -1".
            self._is_removing ^= True
            terms = self._expression_parser.parse_with_depth_limit(self._parse_atom)
            self._is_removing ^= True
            if terms:
                raise self.tokens.create_error(
                    "To take a term out, write “- term” with no + before it.", token
                )
            return {}
        if token.kind == "number":
            if float(self.tokens.consume_token().text) not in (0, 1):
                raise self.tokens.create_error(
                    "Only 0 and 1 can be terms. Arithmetic goes inside I(), as in I(2*x).", token
                )
            self._has_intercept = (float(token.text) == 1) != self._is_removing
            return {}
        function = self._peek_function_name()
        variable = self._parse_column_or_basis_call()
        if variable == Polynomial(self._outcome) and not self._is_removing:
            raise self.tokens.create_error("This is the response, so it cannot be a predictor.", token)
        return {self._register_variable(variable, function, token): None}

    def _peek_function_name(self) -> str:
        """Return the function's name if the next tokens start a call, else an empty string."""
        is_call = self.tokens.next_token.kind == "name" and self.tokens.token_after_next.is_operator("(")
        return self.tokens.next_token.text if is_call else ""

    def _parse_column_or_basis_call(self) -> Variable:
        if self._peek_function_name() not in TERM_FUNCTION_ARGUMENTS:
            return Polynomial(self._expression_parser.parse_expression(allow_operators=False))
        token = self.tokens.consume_token()
        self.tokens.consume_required_operator("(")
        start = self.tokens.next_token
        if token.text == "relevel" and self._peek_function_name() in ("factor", "as.factor"):
            expression = self._parse_column_or_basis_call().expression
        else:
            expression = self._expression_parser.parse_expression()
        arguments = self._parse_term_function_arguments(token)
        if token.text == "poly":
            powers = Polynomial(
                expression,
                self._parse_integer_in_range(arguments.get("degree"), "The degree", 1, MAX_DEGREE, 1),
            )
            if "raw" not in arguments or arguments["raw"].text in ("FALSE", "F"):
                self._centered.setdefault(powers, token)
            return powers
        if token.text == "bumps":
            return GaussianRbf(
                expression,
                self._parse_integer_in_range(
                    arguments.get("size"), "The number of bumps", 2, MAX_BASIS_SIZE, 6
                ),
            )
        if token.text == "bs":
            degree = self._parse_integer_in_range(arguments.get("degree"), "The degree", 1, 5, 3)
            return Spline(
                expression,
                self._parse_integer_in_range(arguments.get("df"), "df", degree, MAX_BASIS_SIZE, degree),
                degree,
            )
        if not isinstance(expression, ColumnReference):
            raise self.tokens.create_error("A factor is made from one column, as it stands.", start)
        return (
            self._build_releveled_factor(expression, arguments.get("ref", token))
            if token.text == "relevel"
            else Factor(expression)
        )

    def _build_releveled_factor(self, expression: ColumnReference, reference: Token) -> Factor:
        if reference.kind != "string":
            raise self.tokens.create_error('Name the reference level in quotes, as in ref = "6".', reference)
        factor, column = Factor(expression, reference.text), self._table.get_column(expression.column)
        if factor not in self._variables:
            try:
                IndicatorBasis.from_column(
                    replace(column, values=column.values[~np.isnan(column.values)]), reference.text
                )
            except InputError as error:
                raise self.tokens.create_error(str(error), reference) from None
        return factor

    def _parse_term_function_arguments(self, function: Token) -> dict[str, Token]:
        names, arguments = TERM_FUNCTION_ARGUMENTS[function.text], {}
        while self.tokens.consume_if_operator(","):
            token = self.tokens.next_token
            if token.kind == "name" and self.tokens.token_after_next.is_operator("="):
                name = self.tokens.consume_token().text
                self.tokens.consume_token()
            else:
                name = next((name for name in names if name not in arguments), "")
            if name not in names or name in arguments:
                signature = f"a column and {join_with_conjunction(names)}" if names else "just a column"
                raise self.tokens.create_error(f"{function.text}() takes {signature}.", token)
            arguments[name] = self.tokens.consume_token()
            if name == "knots":
                raise self.tokens.create_error("Knots are placed at quantiles: give df.", token)
            if self.tokens.next_token.is_operator("("):
                raise self.tokens.create_error(
                    f"{name} must be a literal here, not an expression.", arguments[name]
                )
        if (raw := arguments.get("raw")) and raw.text not in ("TRUE", "FALSE", "T", "F"):
            raise self.tokens.create_error(
                "raw is TRUE or FALSE. poly() takes one column and one degree.", raw
            )
        self.tokens.consume_required_operator(")")
        return arguments

    def _register_variable(self, variable: Variable, function: str, token: Token) -> frozenset[int]:
        function = function.removeprefix("as.")
        index, first_function = self._variables.setdefault(variable, (len(self._variables), function))
        if function != first_function:  # R treats them as two variables, so that x:I(x) is a square.
            raise self.tokens.create_error(
                f"{format_term_in_formula_syntax((variable,))} is written in two ways. Keep to one.", token
            )
        return frozenset([index])

    def _multiply_term_sets(self, left: _Terms, right: _Terms, operator: Token) -> _Terms:
        if not left or not right:
            raise self.tokens.create_error(
                f"“{operator.text}” needs a term on each side, and 0 and 1 do not count.", operator
            )
        return self._add_terms_within_limits({}, (a | b for a, b in product(left, right)), operator)

    def _add_terms_within_limits(
        self, terms: _Terms, new_terms: Iterable[frozenset[int]], operator: Token | None = None
    ) -> _Terms:
        for term in new_terms:
            self._count_steps_and_enforce_limit()
            terms[term] = None
            if len(terms) > MAX_TERMS:
                raise self.tokens.create_error(f"This makes more than {MAX_TERMS:,} terms.", operator)
            if len(term) > _MAX_INTERACTION_ORDER:
                raise self.tokens.create_error(
                    f"A product can have {_MAX_INTERACTION_ORDER} variables.", operator
                )
        return terms

    def _count_steps_and_enforce_limit(self, step_count: int = 1) -> None:
        self._step_count += step_count
        if self._step_count > _MAX_EXPANSION_STEPS:
            raise self.tokens.create_error("This takes too many steps to expand. Simplify the formula.")

    def _parse_integer_in_range(
        self, token: Token | None, description: str, low: int, high: int, default: int = 0
    ) -> int:
        if token is None:
            return default
        if token.kind != "number" or float(token.text) not in range(low, high + 1):
            raise self.tokens.create_error(f"{description} must be an integer from {low} to {high}.", token)
        return int(float(token.text))

"""The model specification, and the default model for a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from core.data.table import Column, ColumnKind, Table
from core.model.derived import has_lag_or_diff_columns, list_source_column_names
from core.model.expression import ColumnReference, Expression, iter_column_names, quote_column_name
from core.model.marginality import needs_raw_polynomials
from core.model.terms import (
    MAX_DEGREE,
    Term,
    build_polynomial_term,
    format_formula_operand,
    format_term_in_formula_syntax,
    iter_term_column_names,
)
from core.util.errors import InputError
from core.util.text import join_with_conjunction

MAX_TERMS = 10_000
MAX_DEFAULT_PREDICTORS = 20
_MIN_YEAR, _MAX_YEAR = 1800, 2100
# A shorter sequence 1, 2, 3, … may be a measurement.
_MIN_COUNTER_LENGTH = 10


@dataclass(frozen=True)
class Model:
    # The response, or a transform of it.
    outcome: Expression
    terms: tuple[Term, ...]
    intercept: bool = True
    # As in R: the noise of row i has standard deviation σ/√wᵢ.
    weights: Expression | None = None
    # Incomplete columns that a formula names and then removes. As in R, their missing values still drop rows.
    removed: tuple[str, ...] = ()
    # The terms z of log σ(x) = γᵀz(x), which always has an intercept. With none, σ is constant.
    scale_terms: tuple[Term, ...] = ()

    @classmethod
    def from_columns(cls, response: str, predictors: Sequence[str] = (), degree: int = 1) -> Model:
        """Return the model of `response` on a polynomial of `degree` in each of `predictors`."""
        return cls(
            ColumnReference(response), tuple(build_polynomial_term(name, degree) for name in predictors)
        )

    @property
    def response_name(self) -> str:
        """The name of the column that `outcome` is computed from."""
        return next(iter_column_names(self.outcome))

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        """The names of the columns that `terms` are computed from."""
        return tuple(dict.fromkeys(iter_term_column_names(self.terms)))

    @cached_property
    def scale_model(self) -> Model:
        """`scale_terms` as the terms of a model, for the functions that edit and format those."""
        return Model(self.outcome, self.scale_terms)

    @cached_property
    def required_column_names(self) -> tuple[str, ...]:
        """The names of all columns in which a row needs a value in order to be used."""
        weights = iter_column_names(self.weights) if self.weights else ()
        names = [*iter_column_names(self.outcome), *self.predictor_names, *weights]
        return tuple(dict.fromkeys([*names, *iter_term_column_names(self.scale_terms), *self.removed]))

    @cached_property
    def source_column_names(self) -> tuple[str, ...]:
        """The names of the table's own columns that the model reads: x, where it requires lag(x)."""
        return tuple(list_source_column_names(self.required_column_names))

    @cached_property
    def has_lags_or_differences(self) -> bool:
        """Whether a row's values depend on other rows, through lag() or diff()."""
        return has_lag_or_diff_columns(self.required_column_names)

    @cached_property
    def formula(self) -> str:
        return f"{format_formula_operand(self.outcome)} ~ {self._formula_right_side}"

    @property
    def scale_formula(self) -> str:
        """The formula of log σ, such as “~ log(income)”."""
        return f"~ {self.scale_model._formula_right_side}"

    @property
    def _formula_right_side(self) -> str:
        raw = needs_raw_polynomials(self.terms, self.intercept)
        terms = " + ".join(format_term_in_formula_syntax(term, raw=raw) for term in self.terms) or "1"
        terms += "".join(
            f" - {quote_column_name(name)}" for name in self.removed if name not in self.predictor_names
        )
        return terms + " - 1" * (not self.intercept)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """The hash, cached because it is requested on every frame and there may be thousands of terms."""
        return hash((self.outcome, self.terms, self.intercept, self.weights, self.removed, self.scale_terms))


def build_model_with_defaults(
    table: Table,
    response: str | None = None,
    predictors: Sequence[str] | None = None,
    degree: int = 1,
    intercept: bool = True,
    weights: Expression | None = None,
    uses_all_predictors: bool = False,
) -> Model:
    """Return the specified model. By default, the last numeric column is regressed on the others.

    The number of default predictors is limited unless `uses_all_predictors`.
    """
    check_degree(degree)
    predictor_names = [table.get_column(name).name for name in predictors or ()]
    reserved = {*predictor_names, *(iter_column_names(weights) if weights else ())}
    candidates = [
        column
        for column in table.columns
        if _is_usable_numeric_column(column) and column.name not in reserved
    ]
    if response is not None:
        response = table.get_column(response).name
    elif numeric_columns := [column for column in candidates if column.kind is ColumnKind.NUMBER]:
        response = next(
            (column for column in reversed(numeric_columns) if not _is_counter_or_year(column)),
            numeric_columns[-1],
        ).name
    else:
        raise InputError(f"{table.name} has no column of numbers to use as the response.")
    if predictors is None:
        others = [column for column in candidates if column.name != response]
        # Dates are used only if there are no numbers, and some degrees of freedom must remain to estimate σ.
        others = [column for column in others if column.kind is ColumnKind.NUMBER] or others
        max_count = min(MAX_DEFAULT_PREDICTORS, max(1, (table.row_count - 2) // max(degree, 1)))
        predictor_names = [column.name for column in others[: None if uses_all_predictors else max_count]]
    if response in predictor_names:
        raise InputError(f"“{response}” cannot be both the response and a predictor.")
    if duplicates := [name for name, count in Counter(predictor_names).items() if count > 1]:
        raise InputError(f"“{duplicates[0]}” cannot be a predictor twice.")
    terms = tuple(
        build_polynomial_term(name, degree if table.get_column(name).is_numeric else 1)
        for name in predictor_names
    )
    return Model(ColumnReference(response), terms, intercept, weights)


def check_degree(degree: int) -> None:
    if not isinstance(degree, Integral):
        raise InputError(f"The degree must be an integer, not {degree!r}.")
    if degree not in range(1, MAX_DEGREE + 1):
        raise InputError(f"The degree must be from 1 to {MAX_DEGREE}, not {degree}.")


def format_unused_columns_note(table: Table, model: Model) -> str:
    """Return a note that lists the columns of `table` that `model` omits, or an empty string."""
    used = set(model.source_column_names)
    # Label columns are listed only if the model has no terms, when the user may have intended them.
    unused = [
        column.name
        for column in table.columns
        if column.name not in used and (column.kind is not ColumnKind.LABEL or not model.terms)
    ]
    return f"Not in the model: {join_with_conjunction(unused)}." if unused else ""


def _is_counter_or_year(column: Column) -> bool:
    """Return whether `column` numbers the rows or holds calendar years, and so is an unlikely response."""
    values = column.values[np.isfinite(column.values)]
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if low in (0, 1) and high - low + 1 == len(values) >= _MIN_COUNTER_LENGTH:
        return bool((np.diff(values) == 1).all())
    if not _MIN_YEAR <= low <= high <= _MAX_YEAR:
        return False
    years = np.unique(values)
    is_named = column.name.casefold() in ("year", "yr")
    return bool((years % 1 == 0).all() and (is_named or len(years) == high - low + 1 > 1))


def _is_usable_numeric_column(column: Column) -> bool:
    # A column with a parse error remains a candidate, since skipping it would silently fit another model.
    return column.is_numeric and not (column.is_identifier or column.is_hidden) and not column.is_all_missing

"""The model edits for a time series: first differences, and a seasonal term."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product

import numpy as np

from core.data.table import Column, ColumnKind, DerivedName, Table
from core.data.time_order import find_series_time_column_name, find_time_order
from core.model.derived import build_derived_column_reference, list_source_column_names
from core.model.editing import BasisKind, get_basis_kind, with_terms
from core.model.expression import BinaryOperation, ColumnReference, Constant, Expression
from core.model.spec import Model
from core.model.terms import Polynomial, Term, iter_term_column_names
from core.util.errors import InputError

# For a median step between dates, in days: its bounds, the calendar function, and the rows in a cycle.
_SEASONS_BY_STEP = ((1, 1, "weekday", 7), (7, 7, "month", 52), (28, 31, "month", 12), (89, 92, "quarter", 4))


@dataclass(frozen=True)
class Season:
    # Such as month(date).
    expression: ColumnReference
    # The number of rows in one cycle.
    period: int


def infer_seasonal_cycle_from_dates(table: Table) -> Season | None:
    """Return the calendar cycle that the spacing of the dates in `table` suggests, if any."""
    try:
        order = find_time_order(table)
    except InputError:
        return None
    if order.column is None or order.column.kind is not ColumnKind.DATE:
        return None
    dates = order.column.values[order.rows]
    dates = dates[~np.isnan(dates)]
    step = np.median(np.diff(dates))
    for min_step, max_step, function, period in _SEASONS_BY_STEP:
        if min_step <= step <= max_step:
            if function == "weekday":  # Business days have a cycle of 5.
                period = len(np.unique(np.floor(dates) % 7))
            return Season(
                build_derived_column_reference(function, ColumnReference(order.column.name)), period
            )
    return None


def is_evenly_spaced(column: Column) -> bool:
    """Return whether `column` is numeric, and changes by the same step from each row to the next."""
    steps = np.diff(column.values)
    return column.is_numeric and bool(steps[0] and np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def list_derived_predictor_candidates(model: Model, table: Table) -> list[str]:
    """Return the derived columns to offer as predictors: for a time series, the lagged response and the
    season; and any others that `model` has.
    """
    expressions = []
    if model.has_lags_or_differences or find_series_time_column_name(table):
        expressions.append(build_derived_column_reference("lag", model.outcome))
        if season := infer_seasonal_cycle_from_dates(table):
            expressions.append(season.expression)
    used_names = (name for name in model.predictor_names if isinstance(name, DerivedName))
    return list(dict.fromkeys([*(expression.column for expression in expressions), *used_names]))


def with_seasonal_term(model: Model, table: Table) -> Model | None:
    """Return `model` with a term for the dates' seasonal cycle, or None if there is none or it has one."""
    season = infer_seasonal_cycle_from_dates(table)
    if season is None or season.expression.column in model.predictor_names:
        return None
    return with_terms(model, (*model.terms, (Polynomial(season.expression),)))


def with_differences(model: Model, table: Table, lag: int = 1) -> Model | None:
    """Return `model` with its response and numeric terms differenced at `lag`, which preserves the slopes.

    A trend in time loses one degree, so a linear one becomes the intercept. Categories are kept.
    Return None if the rows have no time order, or a term is a spline or bumps in another predictor.
    """
    try:
        time_column = find_time_order(table).column
    except InputError:
        return None
    terms: list[Term] = []
    has_intercept = model.intercept
    for term in model.terms:
        categories = tuple(v for v in term if get_basis_kind(v, table) is BasisKind.CATEGORY)
        numeric = [v for v in term if v not in categories]
        sources = list_source_column_names(iter_term_column_names([term]))
        is_trend = time_column is not None and sources == [time_column.name]
        match term:
            case (Polynomial(ColumnReference(), degree) as trend,) if is_trend and numeric:
                has_intercept = True
                terms += [(replace(trend, degree=degree - 1),)] * (degree > 1)
            case _ if is_trend or not numeric:
                terms.append(term)
            case _ if all(isinstance(v, Polynomial) for v in numeric):
                for factors in product(
                    *(_list_power_expressions(v) for v in numeric if isinstance(v, Polynomial))
                ):
                    column = reduce(partial(BinaryOperation, "*"), factors)
                    terms.append(
                        (Polynomial(build_derived_column_reference("diff", column, lag)), *categories)
                    )
            case _:
                return None
    outcome = build_derived_column_reference("diff", model.outcome, lag)
    return with_terms(replace(model, outcome=outcome, intercept=has_intercept), terms)


def _list_power_expressions(variable: Polynomial) -> list[Expression]:
    base = variable.expression
    return [base, *(BinaryOperation("^", base, Constant(float(p))) for p in range(2, variable.degree + 1))]

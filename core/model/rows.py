"""Selects the rows of a table that a model can use, and records why the others are omitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.data.table import Column, Table
from core.data.time_order import select_time_columns
from core.model.derived import DerivedColumnName
from core.model.design import MAX_MAGNITUDE, Design
from core.model.expression import Expression, evaluate_expression, format_expression, iter_column_names
from core.model.spec import Model
from core.model.terms import Spline
from core.util.arrays import Index, Mask, Progress, Vector, ignore_progress
from core.util.errors import InputError, NoRowsError
from core.util.text import format_count_with_noun, join_with_conjunction


def build_design_from_usable_rows(
    table: Table,
    model: Model,
    exclusions: Sequence[tuple[str, Mask]] = (),
    progress: Progress = ignore_progress,
    cluster_name: str | None = None,
) -> Design:
    """Return the design of `model` over the usable rows of `table`, or raise InputError.

    `exclusions` holds a (cause, mask) pair for each set of rows to omit. Rows with no value in the
    column `cluster_name` are omitted too.
    """
    if not table.columns:
        raise NoRowsError("")
    used = {name: table.get_column(name) for name in model.required_column_names}
    clusters = None if cluster_name is None else table.get_column(cluster_name)
    required_columns = [*used.values(), *filter(None, [clusters])]
    for column in required_columns:
        if column.parse_error:
            raise InputError(column.parse_error)
    omitted_counts: list[tuple[str, int]] = []
    is_dropped = np.zeros(table.row_count, dtype=bool)

    def mark_rows_omitted_and_count_cause(cause: str, mask: Mask) -> None:
        if new_count := int(np.count_nonzero(mask & ~is_dropped)):
            omitted_counts.append((cause, new_count))
            np.logical_or(is_dropped, mask, out=is_dropped)

    for cause, mask in exclusions:
        mark_rows_omitted_and_count_cause(cause, mask)
    is_included = ~is_dropped
    for column in required_columns:
        if not column.is_all_finite:
            mark_rows_omitted_and_count_cause(f"with no {column.name}", np.isnan(column.values))
    if model.weights:
        if not all(used[name].is_numeric for name in iter_column_names(model.weights)):
            raise InputError(f"Weights must be numbers, and “{format_expression(model.weights)}” holds text.")
        weights = evaluate_expression(model.weights, {name: column.values for name, column in used.items()})
        if len(negative := np.flatnonzero((weights < 0) & ~is_dropped)):
            raise InputError(
                f"A weight cannot be negative, and “{format_expression(model.weights)}” is in "
                f"{format_count_with_noun(len(negative), 'row')}. The first is row {negative[0] + 1:,}."
            )
        mark_rows_omitted_and_count_cause("with a weight of 0", weights == 0)
    if is_dropped.all():
        causes = join_with_conjunction([f"{n:,} {cause}" for cause, n in omitted_counts])
        raise NoRowsError(f"No rows are left to fit: {causes}." if causes else f"{table.name} has no rows.")
    rows = np.flatnonzero(~is_dropped) if omitted_counts else None
    if rows is not None:
        used = {name: replace(column, values=column.values[rows]) for name, column in used.items()}
    for column in used.values():
        check_values_finite_and_bounded(column, rows)
    knot_values = _compute_values_for_knot_placement(table, model, is_included) if omitted_counts else None
    return replace(
        Design.from_columns(model, used, rows, knot_values, progress),
        omitted_counts=tuple(omitted_counts),
        cluster_column=clusters,
        time_table=select_time_columns(table),
    )


def _compute_values_for_knot_placement(table: Table, model: Model, rows: Mask) -> dict[Expression, Vector]:
    """Return the values of each spline's argument in `rows`.

    R places knots before it drops rows that have a missing value elsewhere, or a weight of 0.
    """
    knot_values = {}
    for expression in {
        variable.expression
        for term in (*model.terms, *model.scale_terms)
        for variable in term
        if isinstance(variable, Spline)
    }:
        values = evaluate_expression(
            expression, {name: table.get_column(name).values[rows] for name in iter_column_names(expression)}
        )
        knot_values[expression] = values[np.abs(values) <= MAX_MAGNITUDE]
    return knot_values


def check_values_finite_and_bounded(column: Column, table_rows: Index | None = None) -> None:
    """Raise InputError if `column` has a value that is not finite or exceeds `MAX_MAGNITUDE`."""
    if not -MAX_MAGNITUDE <= column.min_and_max[0] <= column.min_and_max[1] <= MAX_MAGNITUDE:
        row = int(np.argmin(np.abs(column.values) <= MAX_MAGNITUDE))
        row_number = (row if table_rows is None else table_rows[row]) + 1
        if isinstance(column.name, DerivedColumnName):
            raise InputError(
                f"{column.name} has no finite value in row {row_number:,}, because "
                f"{format_expression(column.name.argument)} has none there or in an earlier row. "
                "Exclude that row, or use another transform."
            )
        raise InputError(
            f"“{column.name}” holds {column.values[row]:g} in row {row_number:,}. "
            f"A fit needs finite numbers, within ±{MAX_MAGNITUDE:g}."
        )

"""The columns of the table view: the data columns, the row number, the fitted values and the residuals."""

from collections.abc import Hashable
from dataclasses import replace
from enum import Enum

import numpy as np

from core.data.table import Column
from core.estimators.fit.result import compute_weighted_residuals
from core.util.arrays import Index, Progress, Vector, ignore_progress
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.snapshot import Snapshot, UnfittedSnapshot


class DerivedField(Enum):
    ROW = "Row"
    FITTED = "Fitted"
    RESIDUAL = "Residual"


# A string names a column of the table, which may itself be called Residual.
type TableField = str | DerivedField
type DisplayedSnapshot = Snapshot | UnfittedSnapshot

PREDICTION_FIELDS = (DerivedField.FITTED, DerivedField.RESIDUAL)


def list_table_view_columns(snapshot: DisplayedSnapshot) -> list[TableField]:
    names = (column.name for column in snapshot.table.columns)
    return [DerivedField.ROW, *names, *(PREDICTION_FIELDS if isinstance(snapshot, Snapshot) else ())]


def get_guess_or_best_fit_label(snapshot: DisplayedSnapshot) -> str:
    """Return the label of the parameters from which the fitted values and residuals are computed."""
    return "best fit" if snapshot.state.guess is None else "your guess"


def format_field_title(snapshot: DisplayedSnapshot, field: TableField) -> str:
    if isinstance(field, str):
        return field
    return (
        f"{field.value} ({get_guess_or_best_fit_label(snapshot)})"
        if field in PREDICTION_FIELDS
        else field.value
    )


def compute_fitted_and_residuals(
    snapshot: Snapshot, rows: Index | None = None, progress: Progress = ignore_progress
) -> tuple[Vector, Vector]:
    """Return the fitted values and residuals of `snapshot.guess` at the table's `rows`, or at all rows if
    None.

    Rows that are not in the fit are NaN.
    """
    design, coefficients = snapshot.least_squares.design, snapshot.guess.conditioned_coefficients
    design_rows: Index | slice
    if rows is None:
        design_rows, row_residuals = slice(None), compute_weighted_residuals(design, coefficients, progress)
    else:
        design_rows = design.to_design_row_indices(rows)
        row_residuals = design.build_weighted_xy_block(design_rows) @ np.append(-coefficients, 1.0)
    row_residuals = row_residuals / design.compute_sqrt_weights(design_rows)
    stacked = np.stack([design.response.values[design_rows] - row_residuals, row_residuals])
    if design.table_rows is not None:
        table_rows = design.table_rows[design_rows]
        expanded = np.full((2, snapshot.table.row_count if rows is None else len(rows)), np.nan)
        expanded[:, table_rows if rows is None else np.isin(rows, table_rows, kind="sort")] = stacked
        stacked = expanded
    return stacked[0], stacked[1]


def build_field_column(
    snapshot: DisplayedSnapshot,
    field: TableField,
    rows: Index | None = None,
    progress: Progress = ignore_progress,
) -> Column:
    """Return the values of `field` at the table's `rows`, or at all rows if None."""
    if isinstance(field, str):
        column = snapshot.table.get_column(field)
        return column if rows is None else replace(column, values=column.values[rows])
    if field is DerivedField.ROW:
        return Column(
            field.value, (np.arange(snapshot.table.row_count) if rows is None else rows).astype(float) + 1
        )
    assert isinstance(snapshot, Snapshot)
    fitted, row_residuals = compute_fitted_and_residuals(snapshot, rows, progress)
    if field is DerivedField.FITTED:
        return Column(field.value, fitted, snapshot.least_squares.design.response.kind)
    return Column(field.value, row_residuals)


def build_field_version_key(snapshot: DisplayedSnapshot, field: TableField) -> Hashable:
    """Return a key that changes whenever the values of `field` may have changed."""
    state = snapshot.state
    if field in PREDICTION_FIELDS and isinstance(snapshot, Snapshot):
        return build_analysis_cache_key(state), snapshot.guess.conditioned_coefficients.tobytes()
    edits = tuple(cell for cell in state.overlay.cells if cell[1] == field)
    return state.source.data, state.overlay.added_count, edits


def list_omission_reason_per_row(snapshot: DisplayedSnapshot, rows: Index) -> list[str]:
    """Return why each of `rows` is omitted from the fit, or "" if it is included. Intended for a few rows."""
    state = snapshot.state
    reasons = ["excluded" * (row in state.overlay.excluded) for row in rows.tolist()]
    fitted_count = (
        len(snapshot.least_squares.design.to_design_row_indices(rows))
        if isinstance(snapshot, Snapshot)
        else 0
    )
    if fitted_count + reasons.count("excluded") == len(rows):
        return reasons
    for name in state.required_column_names:
        for index in np.flatnonzero(np.isnan(snapshot.table.get_column(name).values[rows])):
            reasons[index] = reasons[index] or f"missing {name}"
    return reasons

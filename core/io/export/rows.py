"""The table's rows as CSV, with fitted values, residuals and the reason for any row's omission."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.data.table import Column, ColumnKind
from core.io.delimited_text import iter_csv_chunks
from core.io.export.markup import add_suffixes_to_duplicate_names
from core.io.export.subject import ExportSubject
from core.plot_data.table.fields import DerivedField, build_field_column, compute_fitted_and_residuals
from core.util.arrays import Index, Mask, Progress, ignore_progress
from core.util.text import join_with_conjunction
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters

_MAX_DESIGN_CELLS = 2_000_000


def find_undeleted_row_indices(subject: ExportSubject) -> Index:
    """Return the indices of all rows that are not deleted, as in the table view."""
    return np.flatnonzero(~subject.state.overlay.deleted.to_mask(subject.snapshot.table.row_count))


def describe_unreadable_columns(subject: ExportSubject) -> str:
    """Return a warning that names the columns with parse errors, or "" if there are none."""
    names = [column.name for column in subject.snapshot.table.columns if column.parse_error]
    return f"Not written, since they could not be read: {join_with_conjunction(names)}." * bool(names)


def iter_fitted_csv(
    subject: ExportSubject, rows: Index, progress: Progress = ignore_progress
) -> Iterator[str]:
    """Return CSV chunks of `rows`, with fitted values, residuals and omission reasons appended."""
    design = subject.design
    parameters = Parameters(dict(zip(design.terms, subject.exact_coefficients, strict=True)), 1.0)
    snapshot = Snapshot(
        replace(subject.state, guess=parameters, locks=frozenset()), subject.snapshot.analysis
    )
    data_columns = [column for column in snapshot.table.columns if not column.parse_error]

    def build_csv_columns_for_rows(row_slice: slice) -> list[Column]:
        indices = rows[row_slice]
        blocks = np.array_split(indices, len(indices) * len(design.terms) // _MAX_DESIGN_CELLS + 1)
        fitted, residuals = np.hstack([compute_fitted_and_residuals(snapshot, block) for block in blocks])
        return [
            build_field_column(snapshot, DerivedField.ROW, indices),
            *(replace(column, values=column.values[indices]) for column in data_columns),
            Column("", fitted, design.response.kind),
            Column("", residuals),
            _build_omission_reason_column(snapshot, indices, is_excluded[indices], np.isnan(residuals)),
        ]

    is_excluded = snapshot.state.overlay.excluded.to_mask(snapshot.table.row_count)
    added_names = [
        "Row",
        f"Fitted {design.response.name} ({subject.guess_or_best_fit_label})",
        f"Residual ({subject.guess_or_best_fit_label})",
        "Left out",
    ]
    *names, row_name, fitted_name, residual_name, reason_name = add_suffixes_to_duplicate_names(
        [*(column.name for column in data_columns), *added_names]
    )
    return iter_csv_chunks(
        [row_name, *names, fitted_name, residual_name, reason_name],
        len(rows),
        build_csv_columns_for_rows,
        progress,
    )


def _build_omission_reason_column(
    snapshot: Snapshot, rows: Index, is_excluded: Mask, is_omitted: Mask
) -> Column:
    """Return a column with the first applicable reason for each omitted row.

    A row that is neither excluded nor incomplete can only be omitted for a weight of 0.
    """
    reasons = {"excluded": is_excluded}
    for name in snapshot.state.required_column_names:
        reasons[f"missing {name}"] = np.isnan(snapshot.table.get_column(name).values[rows])
    reasons["weight of 0"] = is_omitted
    codes = np.where(is_omitted, np.argmax(list(reasons.values()), axis=0), np.nan)
    return Column("", codes, ColumnKind.CATEGORY, tuple(reasons))

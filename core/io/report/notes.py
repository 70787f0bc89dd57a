"""Notes that the command line prints to stderr. An empty string means that there is no note."""

import numpy as np

from core.data.table import ColumnKind, Table
from core.data.time_order import describe_lag_order, describe_newey_west_order, find_time_permutation
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.result import Fit
from core.estimators.methods.method import list_regularized_methods
from core.model.spec import format_unused_columns_note
from core.util.text import join_with_conjunction
from core.workspace.analysis import get_edited_table
from core.workspace.state import State


def format_method_hint_if_fit_degenerate(state: State, fit: Fit) -> str:
    """Return a hint to use `--method` if least squares is underdetermined or saturated, else ""."""
    is_degenerate = state.method.is_ols and (bool(fit.dependent) or not fit.df_residual)
    can_switch = (
        fit.design.has_intercept
        and fit.n >= 3
        and state.noise.is_gaussian
        and not (fit.fixed_coefficients or state.model.scale_terms)
    )
    kinds = join_with_conjunction([method.kind for method in list_regularized_methods()], conjunction="or")
    return f"--method {kinds} can cope with this." * (is_degenerate and can_switch)


def list_import_notes(state: State, is_default_model: bool) -> tuple[str, ...]:
    """Return the reader's notes on a newly read file, and any columns that a default model omits."""
    if not isinstance(table := state.source.data, Table):
        return ()
    return (*table.notes, format_unused_columns_note(table, state.model) if is_default_model else "")


def describe_date_units_and_lag_order(state: State) -> str:
    """Return a note on the unit of the model's dates and the order of its lags, or ""."""
    if not isinstance(state.source.data, Table):
        return ""
    table = get_edited_table(state)
    dates = [
        name for name in state.model.required_column_names if table.get_column(name).kind is ColumnKind.DATE
    ]
    notes = [
        f"Dates count days from 1970-01-01: {join_with_conjunction(dates)}." * bool(dates),
        describe_lag_order(table) if state.model.has_lags_or_differences else "",
    ]
    is_newey_west = state.covariance_options.kind is CovarianceKind.NEWEY_WEST
    if is_newey_west and find_time_permutation(table, np.arange(table.row_count)) is not None:
        notes.append(describe_newey_west_order(table))
    return " ".join(filter(None, notes))

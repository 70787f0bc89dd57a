"""Transfer of the model, edits and settings to reloaded data, with messages about what is lost."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.data.overlay import RowSet
from core.data.table import Table
from core.estimators.fit.covariance import CovarianceOptions
from core.model.derived import has_calendar_levels, list_derived_column_names, list_source_column_names
from core.model.design import SIGMA
from core.model.editing import get_source_column_name, with_columns_added_or_removed
from core.model.expression import iter_column_names
from core.model.spec import Model
from core.model.terms import iter_term_column_names
from core.util.arrays import Progress
from core.util.errors import InputError
from core.util.text import join_with_conjunction
from core.workspace import changes
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.initial_state import ModelOptions
from core.workspace.locks import drop_locks_with_changed_baseline
from core.workspace.state import State
from core.workspace.term_selection import carry_over_term_selection


def adapt_model_to_reloaded_table(
    model: Model, choices: ModelOptions, table: Table
) -> tuple[Model | None, tuple[str, ...]]:
    """Return `model` with `choices` applied and without columns that `table` lacks, and loss messages.

    The model is None if the response is missing.
    """
    column_names = {column.name for column in table.columns}
    for name in list_derived_column_names(model.required_column_names):
        if column_names.issuperset(iter_column_names(name.argument)):
            column_names.add(name)
    if choices.response and table.get_column(choices.response).name != get_source_column_name(model.outcome):
        model = changes.with_response(model, table.get_column(choices.response).name)
    if not column_names.issuperset(iter_column_names(model.outcome)):
        return None, (f"The response “{model.response_name}” is gone, so the model starts afresh.",)
    if choices.predictors is not None:
        # The preview lists stored columns, so x stands for lag(x) too.
        chosen_names = list_source_column_names(choices.predictors)
        allowed_names = {*chosen_names, get_source_column_name(model.outcome)}
        unchosen_names = (
            n for n in model.predictor_names if not allowed_names.issuperset(list_source_column_names([n]))
        )
        model = with_columns_added_or_removed(model, unchosen_names, is_used=False)
        used_names = set(list_source_column_names(model.predictor_names))
        new_names = (name for name in chosen_names if name not in used_names)
        model = with_columns_added_or_removed(model, new_names, is_used=True)
    missing_names = [name for name in model.required_column_names if name not in column_names]
    if model.weights and not column_names.issuperset(iter_column_names(model.weights)):
        model = replace(model, weights=None)
    scale_terms = (
        term for term in model.scale_terms if column_names.issuperset(iter_term_column_names([term]))
    )
    model = replace(model, scale_terms=tuple(scale_terms))
    losses = (
        f"Gone from the table, and so from the model: "
        f"{join_with_conjunction([f'“{name}”' for name in missing_names])}.",
    )
    return with_columns_added_or_removed(model, missing_names, is_used=False), losses * bool(missing_names)


def adapt_covariance_options_to_table(
    options: CovarianceOptions, table: Table
) -> tuple[CovarianceOptions, tuple[str, ...]]:
    """Return `options`, or classical errors and a loss message if `table` lacks their cluster column."""
    if options.cluster_column is None:
        return options, ()
    with suppress(InputError):
        column = table.get_column(options.cluster_column)
        if not (column.parse_error or column.is_all_missing):
            return replace(options, cluster_column=column.name), ()
    loss = (
        f"The cluster column “{options.cluster_column}” is gone or unreadable, so the errors are classical."
    )
    return CovarianceOptions(), (loss,)


def transfer_row_edits(new_state: State, old_state: State, progress: Progress) -> tuple[State, str]:
    """Return `new_state` with the row edits of `old_state`, and a phrase that counts the lost ones."""
    if _have_identical_tables(new_state, old_state):
        return replace(new_state, overlay=old_state.overlay, display=old_state.display), ""
    from core.workspace.reloading.overlay_transfer import (
        transfer_edits_to_reloaded_table,  # Deferred: it imports polars.
    )

    assert isinstance(old_state.source.data, Table) and isinstance(new_state.source.data, Table)
    overlay, losses = transfer_edits_to_reloaded_table(
        old_state.overlay, old_state.source.data, new_state.source.data, progress
    )
    return replace(new_state, overlay=overlay), join_with_conjunction(losses)


def transfer_guess_locks_and_settings(new_state: State, old_state: State) -> State:
    """Return `new_state` with the guess, locks, display and other settings of `old_state`."""
    analysis, display = get_or_compute_analysis(new_state), old_state.display
    # Row indices and level codes may have changed meaning.
    if display.selection != new_state.display.selection:
        display = replace(display, selection=RowSet())
    columns = (*analysis.table.columns, *analysis.least_squares.design.predictor_columns)
    numeric_names = {c.name for c in columns if c.is_numeric or has_calendar_levels(c.name)}
    fixed_values = {
        name: value for name, value in display.fixed_predictor_values.items() if name in numeric_names
    }
    new_state = replace(
        new_state,
        display=replace(
            display, fixed_predictor_values={**new_state.display.fixed_predictor_values, **fixed_values}
        ),
        pivot=old_state.pivot,
    )
    new_state = replace(new_state, new_rows=old_state.new_rows)
    new_state = replace(
        new_state,
        covariance_options=adapt_covariance_options_to_table(old_state.covariance_options, analysis.table)[0],
        term_selection=carry_over_term_selection(old_state, new_state.model),
        noise=old_state.noise,
        method=old_state.method,
        pins=old_state.pins,
    )
    if old_state.guess is None or new_state.model.outcome != old_state.model.outcome:
        return new_state
    terms = {*analysis.least_squares.parameter_names, SIGMA}
    coefficients = {term: value for term, value in old_state.guess.coefficients.items() if term in terms}
    new_state = replace(
        new_state, guess=replace(old_state.guess, coefficients=coefficients), locks=old_state.locks & terms
    )
    return drop_locks_with_changed_baseline(old_state, new_state)


def _have_identical_tables(new_state: State, old_state: State) -> bool:
    first, second = new_state.source.data, old_state.source.data
    assert isinstance(first, Table) and isinstance(second, Table)
    return len(first.columns) == len(second.columns) and all(
        (a.name, a.kind) == (b.name, b.kind)
        and np.array_equal(a.values, b.values, equal_nan=True)
        and list(a.levels) == list(b.levels)
        for a, b in zip(first.columns, second.columns, strict=True)
    )

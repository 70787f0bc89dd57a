"""Checks that a locked coefficient keeps its meaning when a category's baseline level changes."""

from collections.abc import Set
from dataclasses import replace

from core.data.overlay import Overlay
from core.model.baselines import find_baseline_levels_by_coefficient
from core.model.design import SCALE_PREFIX, SIGMA, Design
from core.model.expression import ColumnReference
from core.model.features import is_categorical_variable
from core.util.errors import InputError, NoRowsError
from core.workspace.analysis import build_state_design, get_edited_table
from core.workspace.state import State


def with_row_edits_checking_locks(state: State, overlay: Overlay) -> State:
    """Return `state` with `overlay`, or raise `InputError` if that changes the baseline of a lock.

    Every edit, addition, deletion, exclusion and restoration of rows must go through this function.
    """
    edited = replace(state, overlay=overlay)
    if rebased := find_locks_with_changed_baseline(state, edited):
        term, category = min(rebased.items())
        name = f"“{term.removeprefix(SCALE_PREFIX)}”{' in σ(x)' * term.startswith(SCALE_PREFIX)}"
        raise InputError(
            f"That would change the baseline of “{category}”, and with it the meaning of {name}, which is "
            "locked. Unlock it first."
        )
    return edited


def drop_locks_with_changed_baseline(old: State, new: State) -> State:
    """Return `new` without the locks whose meaning differs from `old`, after a change of model or data."""
    return replace(new, locks=new.locks - find_locks_with_changed_baseline(old, new).keys())


def find_locks_with_changed_baseline(old: State, new: State) -> dict[str, str]:
    """Return each lock of `new` whose baseline differs from `old`, with the category responsible."""
    locks = new.locks - {SIGMA}
    if not locks or (old.source, old.overlay, old.model, old.required_column_names) == (
        new.source,
        new.overlay,
        new.model,
        new.required_column_names,
    ):
        return {}
    try:
        if not (old_design := _build_design_if_has_categories(old)):
            return {}
        new_design = _build_design_if_has_categories(new)
    except InputError:  # The fit will report the error.
        return {}
    if new_design is None and old.model != new.model:
        return {}
    scale_locks = {name for name in locks if name.startswith(SCALE_PREFIX)}
    rebased = _find_rebased_terms(locks - scale_locks, old_design, new_design)
    if old_design.scale_design and (new_design is None or new_design.scale_design):
        scale_terms = {name.removeprefix(SCALE_PREFIX) for name in scale_locks}
        rebased_scale = _find_rebased_terms(
            scale_terms, old_design.scale_design, new_design and new_design.scale_design
        )
        rebased |= {SCALE_PREFIX + term: category for term, category in rebased_scale.items()}
    return rebased


def _find_rebased_terms(locks: Set[str], old_design: Design, new_design: Design | None) -> dict[str, str]:
    old_baselines, new_baselines = (
        find_baseline_levels_by_coefficient(old_design),
        find_baseline_levels_by_coefficient(new_design) if new_design else {},
    )
    # With no rows left, the first rows to be restored would set the baseline.
    shared_categories = [
        name
        for name in old_design.indicator_bases_by_predictor
        if new_design is None or name in new_design.indicator_bases_by_predictor
    ]
    changed = {
        name
        for name in shared_categories
        if new_design is None
        or _get_baseline_level(old_design, name) != _get_baseline_level(new_design, name)
    }
    rebased = {}
    for term in locks:
        for name in shared_categories:
            if term in old_baselines and term in new_baselines:
                is_rebased = old_baselines[term].get(name) != new_baselines[term].get(name)
            elif term in old_baselines or term in new_baselines:
                is_rebased = name in changed and name in (
                    old_baselines.get(term) or new_baselines.get(term, {})
                )
            else:  # Its level has no rows at present, so only its name is known.
                is_rebased = name in changed and f":{name}[" in f":{term}"
            if is_rebased:
                rebased[term] = name
    return rebased


def _get_baseline_level(design: Design, category: str) -> str:
    levels = design.indicator_bases_by_predictor[category]
    return levels.names[levels.baseline_level_index]


def _build_design_if_has_categories(state: State) -> Design | None:
    """Return the design of `state`, or None if it has no rows or no categories.

    Most models have no categories, and so avoid the pass over the rows.
    """
    table, terms = get_edited_table(state), (*state.model.terms, *state.model.scale_terms)
    variables = (variable for term in terms for variable in term)
    if not any(
        isinstance(variable.expression, ColumnReference)
        and is_categorical_variable(variable, table.get_column(variable.expression.column))
        for variable in variables
    ):
        return None
    try:
        return build_state_design(state)
    except NoRowsError:
        return None

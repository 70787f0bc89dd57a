"""Tracks whether a model's terms were selected on its own data, which invalidates classical inference."""

from dataclasses import replace

from core.model.editing import get_source_column_name
from core.model.spec import Model
from core.model.terms import format_term_in_formula_syntax
from core.workspace.state import State, TermSelection


def create_term_selection(state: State, selected_model: Model) -> TermSelection | None:
    """Return the selection that reduces the model of `state` to `selected_model`, after any earlier one."""
    earlier_terms = state.term_selection.dropped_terms if state.term_selection else ()
    dropped_terms = [
        format_term_in_formula_syntax(term) for term in state.model.terms if term not in selected_model.terms
    ]
    if not dropped_terms:
        return state.term_selection
    return TermSelection(tuple(dict.fromkeys([*earlier_terms, *dropped_terms])))


def carry_over_term_selection(state: State, model: Model) -> TermSelection | None:
    """Return the selection of `state` if it still biases `model`, otherwise None.

    Other edits do not undo the bias, so it ends only with another response, with none of the predictors,
    or with every dropped term restored.
    """
    selection, old_model = state.term_selection, state.model
    if selection is None or model == old_model:
        return selection
    is_unrelated = get_source_column_name(model.outcome) != get_source_column_name(old_model.outcome) or set(
        model.predictor_names
    ).isdisjoint(old_model.predictor_names)
    is_restored = bool(selection.dropped_terms) and set(
        map(format_term_in_formula_syntax, model.terms)
    ).issuperset(selection.dropped_terms)
    return None if is_unrelated or is_restored else selection


def with_post_selection_inference(state: State, is_shown: bool) -> State:
    """Return `state` with the tests and intervals of its selected models, pins included, shown or not."""

    def with_inference_visibility(selection: TermSelection | None) -> TermSelection | None:
        return replace(selection, shows_inference=is_shown) if selection else None

    return replace(
        state,
        term_selection=with_inference_visibility(state.term_selection),
        pins=tuple(
            replace(pin, term_selection=with_inference_visibility(pin.term_selection)) for pin in state.pins
        ),
    )

"""Operations on pinned models."""

from dataclasses import replace

from core.estimators.fit.result import Fit
from core.model.design import INTERCEPT, SIGMA
from core.model.spec import Model
from core.model.terms import format_term_in_formula_syntax
from core.statistics.comparison.model_scores import CURRENT_MODEL_NAME
from core.workspace.state import Parameters, PinnedModel, State


def remove_pin(state: State, name: str) -> State:
    return replace(state, pins=tuple(pin for pin in state.pins if pin.name != name))


def restore_pinned_model(state: State, pin: PinnedModel) -> State:
    """Return `state` with the model and locked coefficients of `pin`, keeping the current data."""
    fit, guess = pin.fit, None
    if fit.fixed_parameters:
        guess = Parameters(fit.exact_parameters, fit.sigma_mle or 1.0)
    return replace(
        state,
        model=fit.design.model,
        guess=guess,
        locks=frozenset(fit.fixed_parameters),
        term_selection=pin.term_selection,
    )


def format_term_difference(pinned: Fit, current: Fit) -> str:
    """Return text such as “Now + age − poly(rm, 2)”, or "" if the fits differ in more than their terms."""
    old, new = pinned.design.model, current.design.model
    if (old.outcome, old.weights, pinned.fixed_parameters) != (
        new.outcome,
        new.weights,
        current.fixed_parameters,
    ):
        return ""
    pinned_labels, current_labels = _build_labels_by_term(old), _build_labels_by_term(new)
    added = (f"+ {label}" for term, label in pinned_labels.items() if term not in current_labels)
    dropped = (f"− {label}" for term, label in current_labels.items() if term not in pinned_labels)
    changes = [*added, *dropped]
    if len(changes) >= len(pinned_labels):
        return ""
    return " ".join([CURRENT_MODEL_NAME, *changes]) if changes else f"As {CURRENT_MODEL_NAME}"


def _build_labels_by_term(model: Model) -> dict[object, str]:
    """Return the label of each term, under a key that ignores the order of its factors."""
    terms: dict[object, str] = {frozenset(term): format_term_in_formula_syntax(term) for term in model.terms}
    terms |= {
        (SIGMA, frozenset(term)): f"{format_term_in_formula_syntax(term)} in σ" for term in model.scale_terms
    }
    return {INTERCEPT: "intercept"} | terms if model.intercept else terms

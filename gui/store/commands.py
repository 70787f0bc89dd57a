"""Commands that several parts of the window issue."""

from collections.abc import Callable, Sequence
from functools import partial

from core.estimators.fit.result import find_aliased_terms_to_remove
from core.estimators.methods.method import Method
from core.model import editing
from core.model.parentheses import parenthesize_if_ambiguous
from core.model.spec import Model
from core.model.terms import Term
from core.util.text import format_count_with_noun
from core.workspace import changes
from core.workspace.snapshot import Snapshot
from gui.store.store import Edit, Store


def switch_to_layout(store: Store, name: str) -> None:
    store.update_display(layout=name, maximized_view="", table=False, editing=False)


def toggle_view_maximized(store: Store, view_name: str) -> None:
    store.update_display(maximized_view="" if store.state.display.maximized_view == view_name else view_name)


def pin_current_fit_for_comparison(store: Store) -> None:
    store.compute_when_fitted(
        "Pinning",
        Snapshot.get_least_squares_fit_given_locks,
        lambda fit: store.apply_edit(partial(changes.with_pinned_fit, fit=fit), "Pin"),
    )


def make_state_edit_from_model_edit(store: Store, edit: Callable[[Model], Model]) -> Edit:
    return lambda state: changes.with_model(state, store.snapshot, edit(state.model))


def apply_model_edit(store: Store, edit: Callable[[Model], Model], name: str) -> None:
    store.apply_edit(make_state_edit_from_model_edit(store, edit), name)


def format_term_removal_label(terms: Sequence[Term]) -> str:
    label = (
        parenthesize_if_ambiguous(editing.format_term_label(terms[0]))
        if len(terms) == 1
        else format_count_with_noun(len(terms), "term")
    )
    return f"Take out {label}"


def remove_aliased_terms(store: Store) -> None:
    store.call_when_fitted(
        lambda snapshot: remove_terms(store, find_aliased_terms_to_remove(snapshot.least_squares))
    )


def remove_terms(store: Store, terms: Sequence[Term]) -> None:
    removed_terms = set(terms)
    apply_model_edit(
        store,
        lambda model: editing.with_terms(model, (term for term in model.terms if term not in removed_terms)),
        format_term_removal_label(terms),
    )


def set_fitting_method(store: Store, method: Method) -> None:
    noise = store.state.noise
    store.apply_edit(partial(changes.with_method, method=method), f"Fit by {method.estimator_name.lower()}")
    if store.state.noise != noise:
        store.notice_posted.emit(
            f"The noise is now Gaussian, as {method.estimator_name.lower()} assumes. "
            f"Undo goes back to {noise.distribution.title} noise."
        )

"""Edits of a `State` that must keep several of its fields consistent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from core.data.generator import RESPONSE_NAME, GeneratorParameters
from core.data.overlay import Overlay, RowSet
from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.noise import GAUSSIAN, NOISE_FAMILIES
from core.estimators.fit.result import Fit
from core.estimators.methods.method import OLS, Method
from core.model.design import SIGMA
from core.model.editing import with_terms
from core.model.expression import ColumnReference
from core.model.spec import Model
from core.model.terms import Polynomial, Term, build_polynomial_term, iter_term_column_names
from core.util.arrays import Index
from core.util.errors import InputError
from core.workspace.analysis import check_scale_terms_supported
from core.workspace.axis_limits import filter_axis_limits
from core.workspace.locks import drop_locks_with_changed_baseline, with_row_edits_checking_locks
from core.workspace.parameter_edits import build_guess_with_parameter_value
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import Parameters, PinnedModel, State
from core.workspace.term_selection import carry_over_term_selection, create_term_selection


def with_model(state: State, snapshot: Snapshot | UnfittedSnapshot, model: Model) -> State:
    """Return `state` with `model`, retaining the guess and locks for the terms that keep their meaning."""
    old_model = snapshot.state.model
    check_scale_terms_supported(replace(state, model=model))
    state = replace(state, term_selection=carry_over_term_selection(state, model))
    if (model.outcome, model.weights) != (state.model.outcome, state.model.weights):
        # Residuals, coefficients and the NLL keep their axis titles, but change their units.
        state = filter_axis_limits(state, lambda quantity: quantity in model.predictor_names)
    if (
        state.guess is None
        or isinstance(snapshot, UnfittedSnapshot)
        or old_model != state.model
        or (model.outcome, model.weights) != (old_model.outcome, old_model.weights)
    ):
        return replace(state, model=model, guess=None, locks=frozenset())
    design = snapshot.least_squares.design
    retained_indices = [0] if design.has_intercept and model.intercept else []
    degrees = {
        term[0].expression: term[0].degree
        for term in model.terms
        if len(term) == 1 and isinstance(term[0], Polynomial)
    }
    new_terms = set(model.terms)
    for term, term_indices in design.term_ranges.items():
        if term in new_terms:
            retained_indices += term_indices
        elif len(term) == 1 and isinstance(term[0], Polynomial):
            retained_indices += term_indices[: degrees.get(term[0].expression, 0)]
    if any(len(term) > 1 or not isinstance(term[0], Polynomial) for term in set(old_model.terms) - new_terms):
        # Other splines or levels share no coefficient with the removed ones.
        return replace(state, model=model, guess=None, locks=frozenset())
    # Dropping centred columns instead of raw ones leaves the rest of the fitted surface unchanged.
    dropped_indices = set(range(design.has_intercept, len(design.terms))) - set(retained_indices)
    gamma = [
        Fraction(0) if j in dropped_indices else value
        for j, value in enumerate(snapshot.guess.exact_conditioned_coefficients)
    ]
    raw = design.conditioned_to_raw_map.to_raw_coefficients(gamma)
    coefficients = {
        design.terms[j]: (snapshot.guess.exact_coefficients if design.terms[j] in state.locks else raw)[j]
        for j in retained_indices
    }
    if scale_fit := snapshot.analysis.scale_fit:
        slopes = list(snapshot.guess.scale_slopes.items())
        for term, term_indices in scale_fit.scale_basis.design.term_ranges.items():
            if term in model.scale_terms:
                coefficients.update(slopes[j - 1] for j in term_indices)
    locks = state.locks & {*coefficients, SIGMA}
    guess = Parameters(coefficients, snapshot.guess.sigma, state.guess.follows_best_fit)
    return drop_locks_with_changed_baseline(state, replace(state, model=model, guess=guess, locks=locks))


def with_scale_terms(state: State, snapshot: Snapshot | UnfittedSnapshot, terms: Sequence[Term]) -> State:
    """Return `state` with `terms` as the terms of log σ(x). With none, σ is constant."""
    return with_model(state, snapshot, replace(state.model, scale_terms=tuple(terms)))


def with_model_from_term_selection(state: State, snapshot: Snapshot, model: Model) -> State:
    """Return `state` with `model`, whose terms a search selected, fitted by least squares."""
    selection = create_term_selection(state, model)
    return replace(with_method(with_model(state, snapshot, model), OLS), term_selection=selection)


def with_covariance_options(state: State, options: CovarianceOptions) -> State:
    """Return `state` with `options`. Rows with no cluster are omitted, which can change a baseline."""
    return drop_locks_with_changed_baseline(state, replace(state, covariance_options=options))


def with_response(model: Model, response: str) -> Model:
    """Return `model` with `response` as its response, removed from the terms.

    If it was a term on its own, the previous response replaces it.
    """
    swapped = (
        build_polynomial_term(model.response_name) if term == build_polynomial_term(response) else term
        for term in model.terms
    )
    terms = [term for term in swapped if response not in iter_term_column_names([term])]
    scale_terms = tuple(term for term in model.scale_terms if response not in iter_term_column_names([term]))
    return with_terms(replace(model, outcome=ColumnReference(response), scale_terms=scale_terms), terms)


def with_method(state: State, method: Method) -> State:
    """Return `state` with `method` and Gaussian noise, which every method assumes.

    The sliders are set to follow the method's fit, so that its effect is visible.
    """
    check_scale_terms_supported(replace(state, method=method))
    if not method.is_ols and state.locks - {SIGMA}:
        raise InputError(f"{method.estimator_name} does not go with locked coefficients. Unlock them first.")
    guess = replace(state.guess, follows_best_fit=True) if state.guess and state.locks else None
    return replace(state, method=method, guess=guess, noise=replace(state.noise, kind=GAUSSIAN.kind))


def with_noise(state: State, kind: str) -> State:
    """Return `state` with the noise family `kind`. A non-Gaussian family resets the method to OLS."""
    if not NOISE_FAMILIES[kind].is_gaussian and not state.method.is_ols:
        state = with_method(state, OLS)
    return check_scale_terms_supported(replace(state, noise=replace(state.noise, kind=kind)))


def carry_over_locked_values(old: State, new: State) -> State:
    """Return `new` with the locked values that only `old` has, or with no locks if it has no guess.

    A locked term is missing from the guess while its level has no rows.
    """
    if not new.locks:
        return new
    if new.guess is None:
        return replace(new, locks=frozenset())
    old_coefficients = old.guess.coefficients if old.guess else {}
    missing = {
        term: old_coefficients[term]
        for term in new.locks - new.guess.coefficients.keys()
        if term in old_coefficients
    }
    return (
        replace(new, guess=replace(new.guess, coefficients={**new.guess.coefficients, **missing}))
        if missing
        else new
    )


def with_parameter_lock(state: State, snapshot: Snapshot, name: str, is_locked: bool) -> State:
    """Return `state` with the parameter `name` locked or unlocked, and the guess at its current value."""
    if not is_locked:
        return replace(state, guess=snapshot.guess.parameters, locks=state.locks - {name})
    if name != SIGMA and not state.method.is_ols:
        raise InputError(
            f"{state.method.estimator_name} does not go with locked coefficients. "
            f"Fit by least squares to lock one."
        )
    return replace(state, guess=snapshot.guess.parameters, locks=state.locks | {name})


def with_generator_parameters(state: State, generator: GeneratorParameters) -> State:
    """Return `state` with data from `generator`, resetting the edits and the model if they are invalid."""
    old_generator = state.generator_parameters
    state = replace(state, source=replace(state.source, data=generator))
    if old_generator is None or (old_generator.row_count, old_generator.seed) != (
        generator.row_count,
        generator.seed,
    ):
        # New rows are independent of any selection of terms.
        state = replace(state, overlay=Overlay(), term_selection=None).with_display(
            selection=RowSet()
        )  # The manual edits refer to rows that no longer exist.
    if old_generator is None or list(old_generator.true_slopes_by_predictor) != list(
        generator.true_slopes_by_predictor
    ):
        model = replace(
            Model.from_columns(RESPONSE_NAME, list(generator.true_slopes_by_predictor)),
            intercept=state.model.intercept,
        )
        state = replace(
            state, model=model, guess=None, locks=frozenset(), overlay=Overlay(), term_selection=None
        )
        if state.covariance_options.cluster_column is not None:
            state = replace(state, covariance_options=CovarianceOptions())
    return state


def with_next_seed(state: State) -> State:
    return (
        with_generator_parameters(
            state, replace(state.generator_parameters, seed=state.generator_parameters.seed + 1)
        )
        if state.generator_parameters
        else state
    )


def with_edited_cells(state: State, row: int, values: Mapping[str, float | str]) -> State:
    return with_row_edits_checking_locks(
        state, state.overlay.with_cell_edits((row, name, value) for name, value in values.items())
    )


def with_appended_rows(state: State, rows: Sequence[Mapping[str, float | str]]) -> State:
    row_count = state.source.data.row_count + state.overlay.added_count
    return with_row_edits_checking_locks(state, state.overlay.with_appended_rows(row_count, rows))


def with_rows_excluded(state: State, rows: Index | Sequence[int], is_excluded: bool = True) -> State:
    overlay = state.overlay
    return with_row_edits_checking_locks(
        state, replace(overlay, excluded=overlay.excluded.with_rows_added_or_removed(rows, is_excluded))
    )


def with_rows_deleted(state: State, rows: Index | Sequence[int]) -> State:
    return with_row_edits_checking_locks(
        state, replace(state.overlay, deleted=state.overlay.deleted.with_rows_added_or_removed(rows))
    )


def with_selection_excluded(state: State) -> State:
    row_count = state.source.data.row_count + state.overlay.added_count
    return with_rows_excluded(state, np.flatnonzero(state.display.selection.to_mask(row_count))).with_display(
        selection=RowSet()
    )


def with_excluded_rows_restored(state: State) -> State:
    return with_row_edits_checking_locks(state, replace(state.overlay, excluded=RowSet()))


CANNOT_PIN_MESSAGE = "Only least-squares fits, with Gaussian noise, can be pinned."


def can_pin_fit(state: State) -> bool:
    return state.noise.is_gaussian and state.method.is_ols


def with_pinned_fit(state: State, fit: Fit) -> State:
    """Return `state` with `fit` pinned under the first unused letter."""
    if any(pin.fit is fit for pin in state.pins):
        return state
    unused_names = [letter for letter in "ABCDEF" if letter not in {pin.name for pin in state.pins}]
    if not can_pin_fit(state):
        raise InputError(CANNOT_PIN_MESSAGE)
    if not unused_names:
        raise InputError(f"{len(state.pins)} models can be pinned. Unpin one first.")
    return replace(state, pins=(*state.pins, PinnedModel(unused_names[0], fit, state.term_selection)))


def is_sigma_locked_at_one(state: State) -> bool:
    return SIGMA in state.locks and state.guess is not None and state.guess.sigma == 1


def with_sigma_locked_at_one(state: State, snapshot: Snapshot, is_fixed: bool) -> State:
    """Return `state` with σ locked at 1 if `is_fixed`, otherwise unlocked.

    With σ = 1, maximising the likelihood is simply minimising the residual norm.
    """
    if not is_fixed:
        return with_parameter_lock(state, snapshot, SIGMA, is_locked=False)
    return replace(
        state, guess=build_guess_with_parameter_value(snapshot, SIGMA, 1.0), locks=state.locks | {SIGMA}
    )

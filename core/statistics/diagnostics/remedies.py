"""The state edits that a diagnostic check offers as remedies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from core.data.overlay import RowSet
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.result import Fit
from core.model import editing
from core.model.design import Design
from core.model.expression import BASE_PRECEDENCE, format_expression
from core.model.parentheses import parenthesize_if_ambiguous, parenthesize_power_base, truncate_label
from core.model.spec import Model
from core.model.terms import Polynomial, Term, iter_term_column_names
from core.statistics.diagnostics.cross_terms import build_interaction_term
from core.statistics.diagnostics.curvature import Curvature
from core.statistics.diagnostics.scale_terms import choose_scale_terms
from core.util.arrays import Index
from core.util.errors import InputError
from core.util.text import format_count_with_noun, format_superscript
from core.workspace import changes
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import State

ERROR_NAMES = {
    CovarianceKind.HC1: "HC1",
    CovarianceKind.HC3: "HC3",
    CovarianceKind.NEWEY_WEST: "Newey–West",
    CovarianceKind.CLUSTER: "clustered",
}
_BASIS_SIZE_INCREMENT = 4
_MAX_NAME_LENGTH = 26


@dataclass(frozen=True, eq=False)
class Remedy:
    # The text of the button and of the undo step.
    label: str
    edit: Callable[[State, Snapshot | UnfittedSnapshot], State]


def build_curvature_remedies(curvature: Curvature, design: Design) -> list[Remedy]:
    if curvature.interaction:
        first, second = build_interaction_term(curvature.interaction)
        names = (shorten_term_label(format_expression(v.expression)) for v in (first, second))
        return [
            _build_model_edit_remedy(
                f"Add {' × '.join(names)}", lambda model: editing.with_interaction(model, (first,), (second,))
            )
        ]
    if (old := curvature.variable) is None:
        return []
    if isinstance(old, Polynomial):
        name, new = (
            shorten_name(
                parenthesize_power_base(format_expression(old.expression, outer_precedence=BASE_PRECEDENCE))
            ),
            editing.with_basis_size(old, curvature.degree),
        )
        powers = (
            f"{name}{format_superscript(power)}" for power in range(old.degree + 1, curvature.degree + 1)
        )
        label = f"Add {' and '.join(powers)}"
    else:
        new = editing.with_basis_size(old, editing.get_basis_size(old) + _BASIS_SIZE_INCREMENT)
        label = f"Use {shorten_name(editing.format_term_label((new,)))}"

    def replace_in_term(term: Term) -> Term:
        # An interaction with categories takes the new basis too, or it would duplicate the main effect.
        other_names = iter_term_column_names([tuple(v for v in term if v != old)])
        if all(name in design.indicator_bases_by_predictor for name in other_names):
            return tuple(new if variable == old else variable for variable in term)
        return term

    def replace_with_larger_basis(model: Model) -> Model:
        return editing.with_terms(model, map(replace_in_term, model.terms))

    return [_build_model_edit_remedy(label, replace_with_larger_basis)]


def build_scale_remedies(fit: Fit, predictor_name: str) -> list[Remedy]:
    """Return the remedy that lets σ vary with `predictor_name`, or with any predictors if that is ""."""
    name, scale_names = (
        shorten_name(predictor_name) or "predictors",
        fit.design.model.scale_model.predictor_names,
    )
    label = f"Refine σ in {name}" if predictor_name in scale_names else f"Let σ vary with {name}"
    # The choice takes several fits, so it waits for the click unless it may find no improvement.
    choose_terms = cache(partial(choose_scale_terms, fit, predictor_name))
    if scale_names:
        try:
            choose_terms()
        except InputError:
            return []
    return [_build_model_edit_remedy(label, lambda model: replace(model, scale_terms=choose_terms()))]


def build_log_response_remedy(response: str) -> Remedy:
    outcome = editing.ColumnTransform.LOG.build_expression(response)
    return _build_model_edit_remedy(
        f"Log {shorten_name(response)}", lambda model: replace(model, outcome=outcome)
    )


def build_term_removal_remedy(term: Term) -> Remedy:
    label = f"Take out {shorten_term_label(editing.format_term_label(term))}"
    return _build_model_edit_remedy(label, lambda model: editing.without_term(model, term))


def build_robust_errors_remedy(kind: CovarianceKind) -> Remedy:
    label = f"Use {ERROR_NAMES[kind]} errors"
    return Remedy(
        label,
        lambda state, _: replace(state, covariance_options=replace(state.covariance_options, kind=kind)),
    )


def build_row_selection_remedy(table_rows: Index, noun: str) -> Remedy:
    selection = RowSet().with_rows_added_or_removed(table_rows)
    return Remedy(
        f"Select {format_count_with_noun(len(table_rows), noun)}",
        lambda state, _: state.with_display(selection=selection),
    )


def shorten_name(name: str) -> str:
    """Return `name` with its whitespace collapsed, truncated to `_MAX_NAME_LENGTH` characters."""
    return truncate_label(" ".join(name.split()), _MAX_NAME_LENGTH)


def shorten_term_label(label: str) -> str:
    """Return a term's `label` as one operand that fits in a sentence."""
    return shorten_name(parenthesize_if_ambiguous(label))


def _build_model_edit_remedy(label: str, edit_model: Callable[[Model], Model]) -> Remedy:
    return Remedy(label, lambda state, snapshot: changes.with_model(state, snapshot, edit_model(state.model)))

"""The state edits that the independence check offers as remedies."""

from dataclasses import replace

import numpy as np

from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceOptions
from core.model import editing
from core.model.derived import DerivedColumnName, has_lag_or_diff_columns, list_source_column_names
from core.model.design import Design
from core.model.expression import ColumnReference
from core.model.series_editing import is_evenly_spaced, with_differences
from core.model.spec import Model
from core.model.terms import Factor, Polynomial
from core.statistics.diagnostics.remedies import Remedy, shorten_name
from core.workspace import changes

_MIN_CHANGE_COUNT = 5


def build_errors_remedy(label: str, options: CovarianceOptions) -> Remedy:
    return Remedy(label, lambda state, _: replace(state, covariance_options=options))


def build_category_remedy(column: Column) -> Remedy:
    reference = ColumnReference(column.name)
    variable = Factor(reference) if column.is_numeric else Polynomial(reference)

    def add_category(model: Model) -> Model:
        # The category replaces a polynomial in the same column, which it spans.
        terms = [t for t in model.terms if not (len(t) == 1 and t[0].expression == reference)]
        return editing.with_terms(model, (*terms, (variable,)))

    return Remedy(
        f"Add {shorten_name(column.name)}",
        lambda state, snapshot: changes.with_model(state, snapshot, add_category(state.model)),
    )


def list_difference_remedies(design: Design, table: Table, lag: int = 1) -> list[Remedy]:
    model, name = design.model, design.model.response_name
    # A seasonal difference may be differenced once more, at lag 1.
    is_seasonal_difference = isinstance(name, DerivedColumnName) and name.function == "diff" and name.lag > 1
    if has_lag_or_diff_columns([name]) and not (is_seasonal_difference and lag == 1):
        return []
    if (differenced := with_differences(model, table, lag)) is None:
        return []
    if any(
        _has_uninformative_differences(column) and _is_differenced(column.name, differenced)
        for column in design.predictor_columns
    ):
        return []
    label = "Use first differences" if lag == 1 else f"Use differences at lag {lag}"
    return [Remedy(label, lambda state, snapshot: changes.with_model(state, snapshot, differenced))]


def _has_uninformative_differences(column: Column) -> bool:
    """Return whether the differences are constant, or are 0 in all but a few rows, as for a policy change."""
    return is_evenly_spaced(column) or int(np.count_nonzero(np.diff(column.values))) < _MIN_CHANGE_COUNT


def _is_differenced(name: str, model: Model) -> bool:
    return name not in model.predictor_names and name in list_source_column_names(model.predictor_names)

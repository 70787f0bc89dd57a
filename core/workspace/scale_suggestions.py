"""The terms of log σ that are offered for one click."""

from core.data.table import ColumnKind
from core.model.editing import ColumnTransform
from core.model.expression import ColumnReference
from core.model.terms import Factor, Polynomial, Spline, Term
from core.workspace.snapshot import Snapshot

MAX_SUGGESTION_COUNT = 3
_SPLINE_SIZE = 4


def suggest_scale_terms(snapshot: Snapshot) -> list[Term]:
    """Return the density view's predictor as a term, and its log and a spline where they are defined."""
    design, column = snapshot.least_squares.design, snapshot.ungrouped_density_model_slice.axis_predictors[0]
    if not design.predictor_columns:
        return []
    reference = ColumnReference(column.name)
    if column.name in design.indicator_bases_by_predictor:
        return [(Factor(reference) if column.is_numeric else Polynomial(reference),)]
    terms: list[Term] = [(Polynomial(reference),)]
    if column.kind is ColumnKind.NUMBER and column.min_and_max[0] > 0:
        terms.append((Polynomial(ColumnTransform.LOG.build_expression(column.name)),))
    return [*terms, (Spline(reference, _SPLINE_SIZE),)]

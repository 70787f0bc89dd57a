"""The choice of terms for log σ(x), as the remedy for non-constant variance."""

import math
from dataclasses import replace

import numpy as np

from core.data.table import Column, ColumnKind
from core.estimators.fit.location_scale import as_location_scale, fit_mean_and_scale, get_constant_sigma_fit
from core.estimators.fit.result import Fit
from core.model.design import Design
from core.model.editing import ColumnTransform
from core.model.expression import ColumnReference
from core.model.spec import Model
from core.model.terms import Factor, Polynomial, Spline, Term, Variable, iter_term_column_names
from core.statistics.diagnostics.influence import compute_influence
from core.util.arrays import Index, Vector
from core.util.errors import InputError

# These limits keep the choice within about a tenth of a second.
_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 3_000, 200_000
_MAX_RANKED_PREDICTORS, _MAX_COMPARED_PREDICTORS = 50, 3
_RESIDUAL, _FITTED = "(Residual)", "(Fitted)"
_SPLINE_SIZES = (4, 6)
_MIN_ROWS_PER_SPLINE_COLUMN = 10
# A row of higher leverage in Z has nearly a σ of its own, which can shrink to 0.
_MAX_SPLINE_LEVERAGE = 0.8


def choose_scale_terms(fit: Fit, predictor_name: str) -> tuple[Term, ...]:
    """Return the scale terms of `fit` with the addition that has the lowest BIC on its residuals.

    The addition is a term in `predictor_name` or, if that is "", in the predictors on which the size of the
    residuals depends most.

    Raise InputError if none can be fitted, or none improves on existing terms.
    """
    design = get_constant_sigma_fit(fit).design
    model, sample_size = design.model, min(_MAX_SAMPLE_ROWS, max(200, _MAX_SAMPLE_CELLS // len(fit.terms)))
    rows = np.sort(np.random.default_rng(0).choice(fit.n, min(fit.n, sample_size), replace=False))
    block = design.build_weighted_xy_block(rows)
    fitted = block[:, :-1] @ fit.conditioned_coefficients
    residuals = block[:, -1] - fitted
    names = [predictor_name] if predictor_name else _rank_predictors(design, rows, residuals / fit.sigma_mle)
    columns = {
        name: replace(design.columns[name], values=design.columns[name].values[rows])
        for name in (*names, *model.scale_model.predictor_names)
    } | {_RESIDUAL: Column(_RESIDUAL, residuals), _FITTED: Column(_FITTED, fitted)}

    def compute_bic(terms: tuple[Term, ...]) -> float:
        # The fitted values stand in for the mean's terms, so that reweighting can still tilt the mean.
        residual_model = replace(Model.from_columns(_RESIDUAL, [_FITTED]), scale_terms=terms)
        try:
            candidate = fit_mean_and_scale(Design.from_columns(residual_model, columns))
        except InputError:
            return math.inf
        has_splines = any(isinstance(variable, Spline) for term in terms for variable in term)
        if has_splines and (scale_fit := as_location_scale(candidate)):
            leverage = compute_influence(scale_fit.scale_basis).leverage
            if leverage.max() > _MAX_SPLINE_LEVERAGE:
                return math.inf
        return candidate.bic or math.inf

    # Constant σ is what the user asked to replace, so it does not compete.
    best_terms, best_bic = (
        model.scale_terms,
        compute_bic(model.scale_terms) if model.scale_terms else math.inf,
    )
    for name in names:
        other_terms = [term for term in best_terms if set(iter_term_column_names([term])) != {name}]
        for variable in _list_candidate_variables(design, name, has_splines=bool(predictor_name)):
            terms = (*other_terms, (variable,))
            if set(terms) != set(model.scale_terms) and (bic := compute_bic(terms)) < best_bic:
                best_terms, best_bic = terms, bic
    if best_terms == model.scale_terms:
        raise InputError("No term of σ(x) improves the fit to these rows.")
    return best_terms


def _rank_predictors(design: Design, rows: Index, residuals: Vector) -> list[str]:
    """Return the predictors whose ranks correlate most with the size of `residuals`."""
    deviations = np.sqrt(np.abs(residuals))
    deviations -= deviations.mean()

    def compute_correlation(name: str) -> float:
        values = design.columns[name].values[rows]
        ranks = np.searchsorted(np.sort(values), values)
        return abs(float(deviations @ ranks)) / (float(ranks.std()) or 1.0)

    names = design.model.predictor_names[:_MAX_RANKED_PREDICTORS]
    return sorted(names, key=compute_correlation, reverse=True)[:_MAX_COMPARED_PREDICTORS]


def _list_candidate_variables(design: Design, name: str, has_splines: bool) -> list[Variable]:
    column, reference = design.columns[name], ColumnReference(name)
    if name in design.indicator_bases_by_predictor:
        return [Factor(reference) if column.is_numeric else Polynomial(reference)]
    variables: list[Variable] = [Polynomial(reference)]
    if column.kind is ColumnKind.NUMBER and column.min_and_max[0] > 0:
        variables.append(Polynomial(ColumnTransform.LOG.build_expression(name)))
    max_size = design.row_count // _MIN_ROWS_PER_SPLINE_COLUMN * has_splines
    return variables + [Spline(reference, size) for size in _SPLINE_SIZES if size <= max_size]

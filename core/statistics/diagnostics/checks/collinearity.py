"""The collinearity check."""

from core.estimators.fit.result import Fit
from core.model.editing import format_term_label
from core.statistics.diagnostics import remedies
from core.statistics.diagnostics.checks.check import COLLINEARITY, AssumptionCheck
from core.statistics.diagnostics.remedies import shorten_term_label
from core.statistics.diagnostics.vif import find_max_vif
from core.statistics.diagnostics.violations import Verdict
from core.util.text import format_number, join_with_conjunction

_MAX_VIF = 10


def check_collinearity(fit: Fit) -> AssumptionCheck | None:
    """Return None if there are fewer than two predictors and no term is aliased."""
    if fit.dependent and fit.df_residual:
        term_by_column = {
            fit.terms[j]: term for term, indices in fit.design.term_ranges.items() for j in indices
        }
        name, others = next(iter(fit.dependent.items()))
        partners = join_with_conjunction(
            [shorten_term_label(other) for other in others if other in term_by_column], 3
        )
        predicate = f"repeats {partners} exactly" if partners else "never varies"
        message = f"{shorten_term_label(name)} {predicate}, so it has no coefficient."
        # Offer to remove the term only if all of its columns are aliased.
        term = term_by_column[name]
        is_fully_aliased = all(fit.terms[j] in fit.dependent for j in fit.design.term_ranges[term])
        return AssumptionCheck(
            COLLINEARITY,
            Verdict.FAILS,
            message,
            [remedies.build_term_removal_remedy(term)] * is_fully_aliased,
        )
    if len(fit.design.predictor_columns) < 2:
        return None
    if not fit.df_residual:
        return AssumptionCheck(
            COLLINEARITY, Verdict.INCONCLUSIVE, "Too few observations to tell the predictors apart."
        )
    max_vif = find_max_vif(fit)
    statistics_text = f"Largest VIF {format_number(max_vif.vif, 3, 1)}" if max_vif else ""
    if max_vif and len(fit.terms) > len(fit.design.predictor_columns) + fit.design.has_intercept:
        statistics_text += " (among main effects, per coefficient)"
    if max_vif is None or max_vif.vif < _MAX_VIF * max_vif.null_vif:
        return AssumptionCheck(
            COLLINEARITY,
            Verdict.HOLDS,
            "The predictors show little collinearity.",
            statistics_text=statistics_text,
        )
    name, partner = (
        shorten_term_label(format_term_label(term)) for term in (max_vif.term, max_vif.correlated_term)
    )
    partners_text = partner if len(fit.design.predictor_columns) == 2 else f"{partner} and others"
    factor_text = format_number(max_vif.vif**0.5, 2, 0)
    message = f"{name} is collinear with {partners_text}, which widens its interval {factor_text}-fold."
    return AssumptionCheck(
        COLLINEARITY,
        Verdict.FAILS,
        message,
        [remedies.build_term_removal_remedy(max_vif.term)],
        statistics_text,
    )

"""The check for influential observations."""

import numpy as np

from core.statistics.diagnostics.checks.check import INFLUENCE, SMALL_SAMPLE_DF, AssumptionCheck, CheckContext
from core.statistics.diagnostics.influence import Influence
from core.statistics.diagnostics.remedies import build_row_selection_remedy, shorten_name
from core.statistics.diagnostics.violations import (
    STRICT_ALPHA,
    Verdict,
    compute_bonferroni_critical_t,
    find_bonferroni_outlier_rows,
)
from core.util.arrays import Index
from core.util.text import (
    format_count_with_noun,
    format_number,
    format_one_based_row_label,
    join_with_conjunction,
)

_MAX_COOKS_DISTANCE = 0.5
# Above this, the other rows predict a row with 7 times its own noise, which is too vague to check it.
_MAX_CHECKABLE_LEVERAGE = 0.98
_MAX_LISTED_ROW_NUMBERS, _MAX_LISTED_ROW_LABELS = 6, 2


def check_influence(context: CheckContext) -> AssumptionCheck:
    verdict, rows, message = _decide_verdict_rows_and_message(context)
    table_rows = context.fit.design.to_table_row_indices(rows)
    remedies = [build_row_selection_remedy(table_rows, "row")] if len(rows) else []
    largest = np.nanmax(context.influence.cooks_distance)
    return AssumptionCheck(
        INFLUENCE, verdict, message, remedies, f"Largest Cook’s distance {format_number(largest, 2)}"
    )


def _decide_verdict_rows_and_message(context: CheckContext) -> tuple[Verdict, Index, str]:
    """Return the verdict, the design rows to offer for selection, and the message."""
    influence, fit = context.influence, context.fit
    cooks, leverage = influence.cooks_distance, influence.leverage
    if (group := context.results.outlier_group) and not _is_explained_by_noise_scale(context, group.rows):
        subject, shift = _format_row_names(context, group.rows), format_number(group.shift, 2, 0)
        message = f"{subject} lie far from the rest, and together move the fit by {shift} standard errors."
        return Verdict.FAILS, group.rows, message
    if len(rows := np.flatnonzero(leverage == 1)):
        subject = _format_row_names(context, rows[:1])
        return Verdict.FAILS, rows, f"{subject} alone determines a coefficient, so nothing checks it."
    large_rows = np.flatnonzero(cooks > _MAX_COOKS_DISTANCE)
    # |DFFITS| > 1 still detects an outlier when many coefficients reduce Cook's distance.
    outliers = find_bonferroni_outlier_rows(influence)
    t, h = np.abs(influence.externally_studentized_residuals[outliers]), leverage[outliers]
    rows = outliers[t > np.sqrt((1 - h) / (h + 1e-300))]
    if len(large_rows) and compute_max_cooks_distance_p_value(influence) < STRICT_ALPHA:
        rows = np.union1d(rows, large_rows)
    if len(rows) and _is_explained_by_noise_scale(context, rows):
        # No rows are offered for selection, because excluding them would make the intervals too narrow.
        clause = _describe_influential_rows(context, rows)
        return (
            Verdict.FAILS,
            rows[:0],
            f"{clause} because the noise is large there; σ(x) or weights would help.",
        )
    if len(rows):
        return Verdict.FAILS, rows, f"{_describe_influential_rows(context, rows)} far more than the rest."
    if len(rows := np.flatnonzero(leverage > _MAX_CHECKABLE_LEVERAGE)):
        subject = _format_row_names(context, rows[:1])
        return Verdict.INCONCLUSIVE, rows, f"{subject} has too much leverage for the other rows to check it."
    if len(large_rows):
        clause = _describe_influential_rows(context, large_rows)
        if fit.df_residual < SMALL_SAMPLE_DF:
            return Verdict.INCONCLUSIVE, large_rows, f"{clause}, as is common with so few observations."
        return Verdict.HOLDS, large_rows[:0], f"{clause}, but no more than leverage and chance explain."
    excluded_count = dict(fit.design.omitted_counts).get("excluded")
    prefix = f"With {format_count_with_noun(excluded_count, 'row')} excluded, no" if excluded_count else "No"
    return Verdict.HOLDS, rows, f"{prefix} observation moves the fit much."


def _is_explained_by_noise_scale(context: CheckContext, rows: Index) -> bool:
    """Return whether the variance has a trend under which none of `rows` is an outlier."""
    fit, results = context.fit, context.results
    if results.noise_scales is None or not results.heteroscedasticity.direction or results.curvature:
        return False
    t = context.influence.loo_residuals[rows] / fit.sigma_mle / results.noise_scales[rows]
    return bool(np.abs(t).max() < compute_bonferroni_critical_t(fit.df_residual - 1, fit.n))


def compute_max_cooks_distance_p_value(influence: Influence) -> float:
    """Return the Bonferroni bound on the chance of so large a Cook's distance, given the leverages.

    Under the model, a squared studentised residual over df follows Beta(1/2, (df − 1)/2).
    """
    from scipy.special import betaincc

    fit, leverage = influence.fit, influence.leverage
    h = leverage[(leverage > 0) & (leverage < 1)]
    fractions = np.nanmax(influence.cooks_distance) * fit.rank * (1 - h) / h / fit.df_residual
    # Beyond 10 standard deviations the probability is negligible.
    fractions = fractions[fractions < min(1, 100 / fit.df_residual)]
    return float(betaincc(0.5, (fit.df_residual - 1) / 2, fractions).sum())


def _describe_influential_rows(context: CheckContext, rows: Index) -> str:
    return (
        f"{_format_row_names(context, rows)} {'influences' if len(rows) == 1 else 'each influence'} the fit"
    )


def _format_row_names(context: CheckContext, rows: Index) -> str:
    """Return the labels or numbers of the design's `rows`, or of those with the largest Cook's distance."""
    order = np.argsort(-context.influence.cooks_distance[rows], kind="stable")
    listed = context.fit.design.to_table_row_indices(rows[order[:_MAX_LISTED_ROW_NUMBERS]]).tolist()
    names = [context.get_row_name(row) for row in listed]
    if len(rows) > 1 and names == [format_one_based_row_label(row) for row in listed]:
        prefix, names = "Rows ", [f"{row + 1}" for row in sorted(listed)]
    else:
        prefix, names = "", [shorten_name(name) for name in names[:_MAX_LISTED_ROW_LABELS]]
    if len(rows) > len(names):
        names.append(f"{len(rows) - len(names):,} more")
    return prefix + join_with_conjunction(names)

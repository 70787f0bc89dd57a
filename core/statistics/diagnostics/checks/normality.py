"""The normality check."""

from dataclasses import replace

from core.model.design import Design
from core.statistics.diagnostics.checks.check import (
    NORMALITY,
    AssumptionCheck,
    CheckContext,
    build_passed_or_inconclusive_check,
    build_violation_check,
    format_statistic_and_p_value,
    has_two_values,
)
from core.statistics.diagnostics.classical import compute_shapiro_wilk
from core.statistics.diagnostics.non_normality import NON_NORMALITY_ALPHA
from core.statistics.diagnostics.remedies import Remedy, build_row_selection_remedy, shorten_name
from core.statistics.diagnostics.violations import Verdict, find_bonferroni_outlier_rows

_MIN_BINARY_ROWS = 5


def build_failed_check_if_binary_response(design: Design) -> AssumptionCheck | None:
    """Return the failed normality check if the response has only two values, otherwise None."""
    if design.row_count < _MIN_BINARY_ROWS or not has_two_values(design.response):
        return None
    name = shorten_name(design.response.name)
    message = f"{name} takes only two values, so its noise cannot be normal: logistic regression suits it."
    return AssumptionCheck(NORMALITY, Verdict.FAILS, message)


def check_normality(context: CheckContext, log_remedies: list[Remedy]) -> AssumptionCheck:
    violation, test = context.results.non_normality, compute_shapiro_wilk(context.influence.residuals)
    if violation.verdict is Verdict.HOLDS:
        check = _build_passed_normality_check(context)
    else:
        shape = f"has {'heavier' if violation.excess_kurtosis > 0 else 'lighter'} tails than normal"
        # Heavy tails alone can give a large sample skewness, but not one that is large beside the kurtosis.
        if violation.skew**2 > max(0.16, violation.excess_kurtosis / 4):
            shape = f"is skewed to the {'right' if violation.skew > 0 else 'left'}"
        consequence = ", so prediction intervals may mislead" * (violation.verdict is Verdict.FAILS)
        outliers = context.fit.design.to_table_row_indices(find_bonferroni_outlier_rows(context.influence))
        outlier_remedies = [build_row_selection_remedy(outliers, "outlier")] if len(outliers) else []
        check = build_violation_check(
            NORMALITY, violation.verdict, f"The noise {shape}{consequence}", log_remedies + outlier_remedies
        )
    return replace(
        check, statistics_text=f"Shapiro–Wilk W = {format_statistic_and_p_value(test)}" if test else ""
    )


def _build_passed_normality_check(context: CheckContext) -> AssumptionCheck:
    results = context.results
    is_adjusted = bool(results.curvature) or results.heteroscedasticity.verdict is not Verdict.HOLDS
    text = (
        "the departure from normality is detectable but small"
        if results.non_normality.p < NON_NORMALITY_ALPHA
        else "the noise looks close to normal"
    )
    prefix = context.apart_from_outliers_prefix or "allowing for the violations above, " * is_adjusted
    return build_passed_or_inconclusive_check(NORMALITY, context.fit, prefix + text)

"""The constant-variance check."""

from dataclasses import replace

from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.location_scale import as_location_scale
from core.statistics.diagnostics.checks.check import (
    CONSTANT_VARIANCE,
    AssumptionCheck,
    CheckContext,
    build_passed_or_inconclusive_check,
    build_violation_check,
    format_statistic_and_p_value,
)
from core.statistics.diagnostics.classical import HypothesisTest, compute_koenker_and_breusch_pagan
from core.statistics.diagnostics.coverage import MIN_SMALL_SAMPLE_COVERAGE, estimate_scale_model_coverage
from core.statistics.diagnostics.diagnostic_results import DiagnosticResults
from core.statistics.diagnostics.heteroscedasticity import HETEROSCEDASTICITY_ALPHA
from core.statistics.diagnostics.remedies import (
    ERROR_NAMES,
    Remedy,
    build_robust_errors_remedy,
    build_scale_remedies,
    shorten_name,
    shorten_term_label,
)
from core.statistics.diagnostics.violations import STRICT_ALPHA, Verdict
from core.util.arrays import Progress

# A standard error that is too small by this factor makes a 95% interval cover 88%.
_MAX_ROBUST_SHORTFALL = 1.25
# Breusch–Pagan's p-value is too small at high leverage, so alone it counts only below this.
_BREUSCH_PAGAN_ALPHA = 1e-4
# This coefficient of variation of σ² gives a scale ratio of 1.5 between its top and bottom fifths.
_MIN_VARIANCE_CV = 0.275


def check_constant_variance(
    context: CheckContext, log_remedies: list[Remedy], progress: Progress
) -> AssumptionCheck:
    results, tests = context.results, compute_koenker_and_breusch_pagan(context.influence, progress)
    statistics_text = f"Breusch–Pagan {format_statistic_and_p_value(tests[0])}" if tests else ""
    # The unstudentised form assumes normal noise.
    if tests and results.non_normality.verdict is Verdict.HOLDS:
        statistics_text += f", unstudentised {format_statistic_and_p_value(tests[1])}"
    # Breusch–Pagan uses the unadjusted residuals, so it also responds to curvature and outliers.
    if results.curvature or results.excluded_count:
        tests = None
    verdict, message = _decide_variance_verdict_and_message(results, tests, context.fit.n)
    if context.fit.design.scale_design:
        message = f"after dividing by σ(x), {message[0].lower()}{message[1:]}"
    scale_remedies: list[Remedy] = []
    if verdict is Verdict.HOLDS:
        check = build_passed_or_inconclusive_check(
            CONSTANT_VARIANCE, context.fit, context.apart_from_outliers_prefix + message
        )
    else:
        check = build_violation_check(
            CONSTANT_VARIANCE, verdict, message[0].upper() + message[1:], log_remedies
        )
        violation, names = results.heteroscedasticity, context.fit.design.model.predictor_names
        name = names[0] if len(names) == 1 else violation.predictor * (violation.verdict is not Verdict.HOLDS)
        scale_remedies = build_scale_remedies(context.fit, name)
    check = _adjust_check_for_standard_error_kind(context, check, is_violated=verdict is not Verdict.HOLDS)
    return replace(
        check,
        # Robust errors leave the prediction intervals wrong, so σ(x) is offered even with them.
        remedies=[*scale_remedies, *check.remedies],
        statistics_text=statistics_text,
        affects_predictions=verdict is not Verdict.HOLDS,
    )


def _decide_variance_verdict_and_message(
    results: DiagnosticResults, tests: tuple[HypothesisTest, HypothesisTest] | None, row_count: int
) -> tuple[Verdict, str]:
    """Return the verdict for classical standard errors, and its message without a full stop."""
    violation, bias = results.heteroscedasticity, results.standard_error_bias
    if violation.verdict is not Verdict.HOLDS:
        verb = {1: "grows", -1: "shrinks", 0: "varies"}[violation.direction]
        ratio = f"{violation.scale_ratio:.1f}-fold" if violation.scale_ratio < 100 else "over 100-fold"
        return (
            Verdict.FAILS if bias.verdict is Verdict.FAILS else violation.verdict,
            f"The noise scale {verb} {ratio} with {shorten_name(violation.predictor) or 'the fitted values'}",
        )
    if bias.verdict is not Verdict.HOLDS:
        return bias.verdict, (
            f"The noise is larger in the rows that determine {shorten_term_label(bias.term)}, whose "
            f"classical standard error is {1 - 1 / bias.classical_ratio:.0%} too small"
        )
    is_detectable = violation.p < HETEROSCEDASTICITY_ALPHA
    if tests and (koenker := tests[0]).p is not None and koenker.p < STRICT_ALPHA:
        # The original statistic is N/2 times the variance of the fitted σ²/mean σ², of which df is chance.
        squared_cv = 2 * tests[1].statistic * (1 - (koenker.df or 0) / koenker.statistic) / row_count
        if squared_cv < _MIN_VARIANCE_CV**2:
            is_detectable = True
        elif koenker.p < _BREUSCH_PAGAN_ALPHA:
            return Verdict.INCONCLUSIVE, "The noise scale varies with the predictors together"
    return Verdict.HOLDS, (
        "the change in variance is detectable but small"
        if is_detectable
        else "the variance shows no clear change"
    )


def _adjust_check_for_standard_error_kind(
    context: CheckContext, check: AssumptionCheck, is_violated: bool
) -> AssumptionCheck:
    """Return `check` adjusted for whether the chosen standard errors remain accurate."""
    kind, bias = context.errors.kind, context.results.standard_error_bias
    has_hc3 = context.influence.leverage.max() < 1
    if kind is CovarianceKind.CLASSICAL or (kind is CovarianceKind.HC3 and not has_hc3):
        remedy = build_robust_errors_remedy(CovarianceKind.HC3 if has_hc3 else CovarianceKind.HC1)
        if is_violated:
            return replace(check, remedies=[*check.remedies, remedy])
        if joint_fit := as_location_scale(context.fit):
            term, estimate = estimate_scale_model_coverage(joint_fit)
            if estimate < MIN_SMALL_SAMPLE_COVERAGE:
                message = f"Few rows give σ(x) for {shorten_term_label(term)}, so its error may be too small."
                return replace(check, verdict=Verdict.INCONCLUSIVE, message=message, remedies=[remedy])
        return check
    name = ERROR_NAMES[kind]
    # Newey–West and clustered errors, like HC1, have no correction for leverage.
    shortfall = bias.hc3_shortfall if kind is CovarianceKind.HC3 else bias.hc1_shortfall
    if shortfall.ratio > _MAX_ROBUST_SHORTFALL:
        term = shorten_term_label(shortfall.term)
        message = f"The {name} error of {term} rests on a few high-leverage rows, and may be too small."
        offers_hc3 = kind is CovarianceKind.HC1 and has_hc3
        return replace(
            check,
            verdict=Verdict.INCONCLUSIVE,
            message=f"{check.message} {message}" if is_violated else message,
            remedies=[*check.remedies, *[build_robust_errors_remedy(CovarianceKind.HC3)] * int(offers_hc3)],
        )
    if not is_violated:
        return check
    message = f"The {name} errors allow for that in the coefficients only, not in prediction intervals."
    return replace(check, verdict=Verdict.HANDLED, message=f"{check.message} {message}", remedies=())

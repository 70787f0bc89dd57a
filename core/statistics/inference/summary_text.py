"""The explanatory text that accompanies the coefficient table."""

import math

from core.estimators.fit.fit_result import FitResult, explain_missing_inference
from core.estimators.fit.result import Fit
from core.estimators.methods.tuning import RegularizedFit
from core.model.editing import format_term_label
from core.model.parentheses import parenthesize_if_ambiguous
from core.statistics.inference.entries import CoefficientEntry
from core.statistics.inference.hypotheses import FTest, LikelihoodRatioTest
from core.statistics.inference.interpretation import interpret_coefficient, interpret_coefficient_value
from core.statistics.inference.scale_text import interpret_scale_coefficient
from core.statistics.inference.summary import InferenceSummary
from core.util.text import (
    format_count_with_noun,
    format_number,
    format_without_trailing_zeros,
    join_with_conjunction,
)

_MIN_DISPLAYED_P = 1e-4


def format_p_value(p: float) -> str:
    return f"<{_MIN_DISPLAYED_P}" if p < _MIN_DISPLAYED_P else format_number(p, digits=2)


def format_f_test(test: FTest) -> str:
    return f"F({test.df[0]:,}, {test.df[1]:,}) = {format_number(test.f)}"


def describe_coefficient_entry(summary: InferenceSummary, entry: CoefficientEntry) -> str:
    if summary.scale and entry.is_scale:
        if entry.scale_index is None:
            return (
                "The logarithm of the noise’s standard deviation has the coefficients γ under it. "
                + "Its p-value is that of the test against constant σ." * (not math.isnan(entry.p))
            ).strip()
        return _explain_aliased_or_fixed_entry(entry) or interpret_scale_coefficient(
            summary.scale.fit, entry.scale_index
        )
    if entry.column_index is None:
        return _describe_term_test(summary, entry)
    if not (reason := _explain_aliased_or_fixed_entry(entry)):
        return interpret_coefficient(summary.fit, entry.column_index)
    if entry.is_aliased or math.isnan(entry.low):
        return reason
    return (
        f"{reason} With nothing held it is "
        f"{format_number(summary.unconstrained_fit.coefficients[entry.column_index])}, and its 95% "
        f"likelihood-ratio interval runs from {format_number(entry.low)} to {format_number(entry.high)}."
    )


def interpret_entry_without_inference(estimate: FitResult, entry: CoefficientEntry) -> str:
    if entry.column_index is None:
        reason = explain_missing_inference(estimate, "Joint tests")
        return f"“{entry.label}” has the coefficients under it. {reason}"
    if entry.is_dropped:
        return f"The fit sets “{entry.label}” to 0. That does not show it to be unrelated to the response."
    if not estimate.is_maximum_likelihood:
        text = interpret_coefficient_value(estimate.least_squares.design, entry.column_index, entry.estimate)
        return f"{text} Shrinkage or selection can bias this value."
    is_median = not estimate.noise_distribution.is_gaussian
    return _explain_aliased_or_fixed_entry(entry) or interpret_coefficient(
        estimate.least_squares, entry.column_index, entry.estimate, is_median
    )


def format_fit_lines_without_inference(estimate: FitResult) -> list[str]:
    fit = estimate.least_squares
    parts = [f"n {fit.n:,}", f"σ {format_number(estimate.sigma_mle or None)}"]
    if isinstance(estimate, RegularizedFit):
        effective_df, slopes = estimate.effective_df, estimate.slopes
        parts += [
            f"R² {format_number(estimate.r_squared)}",
            f"effective df "
            f"{'not known' if math.isnan(effective_df) else format_without_trailing_zeros(effective_df, 3)}",
        ]
        parts += [f"{int((slopes != 0).sum()):,} of {len(slopes):,} slopes kept"] * (not slopes.all())
    elif estimate.log_likelihood is not None:
        parts.append(f"log-likelihood {format_number(estimate.log_likelihood, digits=6)}")
    return ["  ·  ".join(parts), explain_missing_inference(estimate, "Standard errors, intervals and tests")]


def format_goodness_of_fit_lines(summary: InferenceSummary) -> list[str]:
    fit, test = summary.fit, summary.overall_test
    least_squares_parts = [
        f"s {format_number(fit.sigma)}",
        f"R²{'' if fit.design.has_intercept else ' (uncentred)'} {format_number(fit.r_squared)}",
        f"adjusted {format_number(fit.adj_r_squared)}",
    ]
    fit_parts = [
        f"n {fit.n:,}",
        *([format_count_with_noun(count, "cluster")] if (count := summary.covariance.cluster_count) else []),
        *(
            [f"geometric mean of σ(x) {format_number(fit.sigma_mle)}"]
            if summary.scale
            else least_squares_parts
        ),
        *([f"{format_f_test(test)}, {_format_p_clause(test.p_value)}"] if test else []),
        *[f"no F test: {summary.overall_test_undefined_reason}"]
        * bool(summary.overall_test_undefined_reason),
    ]
    criteria = {"Log-likelihood": fit.log_likelihood, "AIC": fit.aic, "BIC": fit.bic}
    criteria_parts = [
        f"{name} {format_number(value, digits=6)}" for name, value in criteria.items() if value is not None
    ]
    if criteria_parts and fit.design.response.name != fit.design.model.response_name:
        criteria_parts.append(f"all of {parenthesize_if_ambiguous(fit.design.response.name)}")
    return ["  ·  ".join(parts) for parts in (fit_parts, criteria_parts) if parts]


def describe_likelihood_ratio_tests(summary: InferenceSummary) -> str:
    """Return the tests against constant σ and of the fixed coefficients, or "" if there is neither."""
    sentences = [describe_fixed_coefficient_test(summary)]
    if summary.scale and (test := summary.scale.constant_sigma_test):
        caveat = summary.likelihood_ratio_caveat * (summary.likelihood_ratio is None)
        sentences[:0] = [f"σ(x) against constant σ: {_format_likelihood_ratio(test)}.", caveat]
    return " ".join(filter(None, sentences))


def _format_likelihood_ratio(test: LikelihoodRatioTest) -> str:
    return (
        f"likelihood ratio χ² = {format_number(test.chi_squared)} on {test.df:,} df, "
        f"{_format_p_clause(test.p_value)}"
    )


def describe_fixed_coefficient_test(summary: InferenceSummary) -> str:
    fit, ratio = summary.fit, summary.likelihood_ratio
    if not fit.fixed_parameters or summary.covariance.is_withheld:
        return ""
    features = zip(fit.design.features, fit.terms, strict=True)
    labels = [
        parenthesize_if_ambiguous(feature.label)
        for feature, name in features
        if name in fit.fixed_coefficients
    ]
    if summary.scale:
        labels += [f"{term} in σ(x)" for term in summary.scale.fit.scale_basis.fixed_coefficients]
    names = (
        join_with_conjunction(labels)
        if len(join_with_conjunction(labels)) <= 30
        else format_count_with_noun(len(labels), "coefficient")
    )
    if ratio is None:
        reason = (
            "the free fit is perfect"
            if summary.unconstrained_fit.is_perfect
            else "other terms make up for it exactly"
        )
        return f"Holding {names} has no likelihood-ratio test: {reason}."
    return (
        f"Holding {names}, against the free fit: {_format_likelihood_ratio(ratio)}. "
        f"{summary.likelihood_ratio_caveat}"
    ).strip()


def describe_aliased_terms(fit: Fit) -> str:
    names = join_with_conjunction([f"“{name[:40]}{'…' * (len(name) > 40)}”" for name in fit.dependent], 3)
    return f"Left out, as adding nothing to the earlier terms: {names}." if names else ""


def _explain_aliased_or_fixed_entry(entry: CoefficientEntry) -> str:
    if entry.is_aliased:
        return f"“{entry.label}” adds nothing to the terms before it in these rows, so it has no estimate."
    return (
        f"“{entry.label}” is held at {format_without_trailing_zeros(entry.estimate, 6)}, not estimated."
        if entry.is_fixed
        else ""
    )


def _describe_term_test(summary: InferenceSummary, entry: CoefficientEntry) -> str:
    assert entry.term
    if summary.covariance.is_withheld:
        return f"“{entry.label}” has the coefficients under it."
    if (joint := summary.term_tests.get(entry.term)) is None:
        return f"Part of “{entry.label}” is held, so it has no joint test."
    if joint.test is None:
        reason = joint.undefined_reason or "it adds nothing to the others, or its errors are undefined"
        return f"“{entry.label}” has no joint test: {reason}."
    interactions = join_with_conjunction([format_term_label(term) for term in joint.containing_terms], 3)
    reference_text = f"the other terms, leaving aside {interactions}" if interactions else "the other terms"
    text = (
        f"Whether “{entry.label}” as a whole adds to {reference_text}: {format_f_test(joint.test)}, "
        f"{_format_p_clause(entry.p)}."
    )
    return f"{text} Its VIF is the generalised one." if joint.test.df[0] > 1 else text


def _format_p_clause(p: float) -> str:
    return f"p < {_MIN_DISPLAYED_P}" if p < _MIN_DISPLAYED_P else f"p = {format_p_value(p)}"

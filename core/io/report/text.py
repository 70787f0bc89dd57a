"""The human-readable report that `fit` prints."""

import math
import textwrap
from collections.abc import Iterable
from decimal import Decimal

from core.estimators.fit.fit_result import FitResult, explain_missing_inference
from core.estimators.fit.result import Fit
from core.estimators.fit.robust import RobustFit
from core.estimators.methods.tuning import RegularizedFit
from core.model.terms import format_term_in_formula_syntax
from core.statistics.inference.hypotheses import FTest, LikelihoodRatioTest
from core.statistics.inference.summary import InferenceSummary
from core.util.arrays import Vector
from core.util.text import compute_square_without_overflow, format_count_with_noun, join_with_conjunction

_DIGITS, _NOTE_WIDTH = 6, 90


def format_text_report(source: InferenceSummary | FitResult, title: str) -> str:
    if isinstance(source, InferenceSummary):
        return _format_least_squares_report(source, title)
    return (
        _format_regularized_report(source, title)
        if isinstance(source, RegularizedFit)
        else _format_robust_report(source, title)
    )


def _format_coefficient_table(
    title: str, fit: Fit, columns: Iterable[Vector], is_withheld: bool
) -> list[str]:
    """Return a line for each term of `fit`. `columns` are the estimate, its error, t, p and two bounds."""
    table = [[title, "estimate", "std. error", "t", "p", "95% from", "to"]]
    for term, estimate, error, t, p, low, high in zip(fit.terms, *columns, strict=True):
        cells = [
            _format_number_or_na(error),
            _format_number_or_na(t, 4),
            _format_p_value(p),
            _format_number_or_na(low),
            _format_number_or_na(high),
        ]
        table.append(
            [
                term,
                _format_number_or_na(estimate),
                *(["held", "", "", "", ""] if term in fit.fixed_coefficients else cells),
            ]
        )
    return _align_columns([row[:2] for row in table] if is_withheld else table)


def _format_least_squares_report(summary: InferenceSummary, title: str) -> str:
    fit = summary.fit
    covariance, error_description = summary.covariance, summary.standard_error_kind_name.replace("–", "-")
    if covariance.is_withheld:
        error_description += ": the same data selected these terms"
    elif covariance.cluster_count:
        error_description += (
            f", {format_count_with_noun(covariance.cluster_count, 'cluster')}; "
            f"t on {format_count_with_noun(covariance.test_degrees_of_freedom, 'degree')} of freedom"
        )
    centering_suffix = "" if fit.design.has_intercept else " (uncentred)"
    statistics = {
        "Residual standard error s": f"{_format_number_or_na(fit.sigma)} on "
        f"{format_count_with_noun(fit.df_residual, 'degree')} "
        f"of "
        f"freedom",
        "Maximum-likelihood sigma": _format_number_or_na(fit.sigma_mle),
        "RSS": _format_number_or_na(compute_square_without_overflow(fit.residual_norm)),
        f"R-squared{centering_suffix}": f"{_format_number_or_na(fit.r_squared)}, "
        f"adjusted {_format_number_or_na(fit.adj_r_squared)}",
        "F": _format_f_test(summary.overall_test, summary.overall_test_undefined_reason),
    }
    columns = fit.coefficients, covariance.standard_errors, summary.t, summary.p, *summary.intervals.T
    tables = [_format_coefficient_table("term", fit, columns, covariance.is_withheld)]
    if scale := summary.scale:
        columns = scale.fit.scale_coefficients, scale.standard_errors, scale.t, scale.p, *scale.intervals.T
        tables.append(
            _format_coefficient_table("log(sigma)", scale.fit.scale_basis, columns, covariance.is_withheld)
        )
        statistics = {"Geometric mean of sigma": _format_number_or_na(fit.sigma_mle)}
        if scale.constant_sigma_test:
            statistics["Against constant sigma"] = (
                f"likelihood ratio {_format_likelihood_ratio(scale.constant_sigma_test)}"
            )
    statistics = {
        "Standard errors": error_description,
        **statistics,
        "Log-likelihood": _format_number_or_na(fit.log_likelihood, 8),
        "AIC, BIC": f"{_format_number_or_na(fit.aic, 8)}, {_format_number_or_na(fit.bic, 8)}",
    }
    method = "maximum likelihood" if scale else "least squares"
    heading = f"{title}: {method} for {fit.design.response.name}, {format_count_with_noun(fit.n, 'row')}"
    paragraphs = [[heading], *tables, _format_labeled_lines(statistics)]
    if not covariance.is_withheld:
        paragraphs += map(
            _format_labeled_lines,
            (_format_term_f_tests_by_label(summary), _format_held_intervals_and_lr_test(summary)),
        )
    return _join_paragraphs(paragraphs)


def _format_robust_report(result: FitResult, title: str) -> str:
    ols_fit = result.least_squares
    robust = result if isinstance(result, RobustFit) else None
    table = [["term", "estimate", "least squares"]]
    for term, value, ols_value in zip(ols_fit.terms, result.coefficients, ols_fit.coefficients, strict=True):
        table.append(
            [
                term,
                _format_number_or_na(value),
                "held" if term in ols_fit.fixed_coefficients else _format_number_or_na(ols_value),
            ]
        )
    statistics = {
        "Scale, held"
        if robust and robust.is_sigma_fixed
        else "Maximum-likelihood scale": _format_number_or_na(result.sigma_mle),
        "Log-likelihood": _format_number_or_na(result.log_likelihood, 8),
        "AIC, BIC": ", ".join(_format_number_or_na(criterion, 8) for criterion in (result.aic, result.bic)),
    }
    if robust and robust.unconstrained:
        statistics["With nothing held"] = (
            f"log-likelihood {_format_number_or_na(robust.unconstrained.log_likelihood, 8)}"
        )
    heading = (
        f"{title}: {ols_fit.design.response.name} {result.fitting_method_phrase}, "
        f"{format_count_with_noun(ols_fit.n, 'row')}"
    )
    note = explain_missing_inference(result, "Standard errors, tests and R-squared")
    return _join_paragraphs([[heading], _align_columns(table), _format_labeled_lines(statistics), [note]])


def _format_regularized_report(result: RegularizedFit, title: str) -> str:
    ols_fit, method, effective_df = result.least_squares, result.method, result.effective_df
    rows = zip(
        ols_fit.terms,
        map(_format_number_or_na, result.coefficients),
        ["", *map(_format_number_or_na, result.slopes)],
        strict=True,
    )
    statistics = {
        method.hyperparameter_name.removesuffix(" λ"): _format_number_or_na(method.hyperparameter)
        + result.chosen_by_cross_validation_suffix
    }
    statistics |= method.path_estimator.build_algorithm_report_lines(result.problem)
    statistics |= {
        "Effective df": "not known"
        if math.isnan(effective_df)
        else f"{_format_number_or_na(effective_df)}, not counting the intercept",
        "Maximum-likelihood sigma": _format_number_or_na(result.sigma_mle),
        "RSS": _format_number_or_na(
            compute_square_without_overflow(result.residual_norm) if result.sigma_mle else 0.0
        ),
        "R-squared": _format_number_or_na(result.r_squared),
        "Log-likelihood": _format_number_or_na(result.log_likelihood, 8),
    }
    heading = (
        f"{title}: {method.estimator_name.lower()} for {ols_fit.design.response.name}, "
        f"{format_count_with_noun(ols_fit.n, 'row')}"
    )
    note = explain_missing_inference(
        result, "Standard errors, tests, intervals, s, adjusted R-squared, AIC and BIC"
    )
    table = [["term", "estimate", "standardised"], *map(list, rows)]
    return _join_paragraphs(
        [
            [heading],
            _align_columns(table),
            _format_labeled_lines(statistics),
            textwrap.wrap(note, _NOTE_WIDTH),
        ]
    )


def _align_columns(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in table
    ]


def _join_paragraphs(paragraphs: list[list[str]]) -> str:
    return "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in paragraphs if lines)


def _format_term_f_tests_by_label(summary: InferenceSummary) -> dict[str, str]:
    lines = {}
    for term, joint in summary.term_tests.items():
        exclusion_clause = (
            f", leaving aside "
            f"{join_with_conjunction([*map(format_term_in_formula_syntax, joint.containing_terms)])}"
            if joint.containing_terms
            else ""
        )
        lines[f"F for {format_term_in_formula_syntax(term)}"] = (
            _format_f_test(joint.test, joint.undefined_reason) + exclusion_clause
        )
    return lines


def _format_held_intervals_and_lr_test(summary: InferenceSummary) -> dict[str, str]:
    fit, ratio = summary.fit, summary.likelihood_ratio
    lines = {
        f"Held: {term}": f"95% likelihood-ratio interval from {_format_number_or_na(low)} to "
        f"{_format_number_or_na(high)}"
        for term, (low, high) in zip(fit.terms, summary.likelihood_intervals, strict=True)
        if term in fit.fixed_coefficients and not summary.scale
    }
    if ratio:
        lines["Likelihood-ratio test"] = _format_likelihood_ratio(ratio)
    elif lines:
        lines["Likelihood-ratio test"] = "n/a"
    return lines


def _format_likelihood_ratio(test: LikelihoodRatioTest) -> str:
    return (
        f"chi-squared {_format_number_or_na(test.chi_squared)} on "
        f"{format_count_with_noun(test.df, 'degree')} of freedom, p {_format_p_value(test.p_value)}"
    )


def _format_labeled_lines(statistics: dict[str, str]) -> list[str]:
    return [f"{name:<25}  {text}" for name, text in statistics.items()]


def _format_f_test(test: FTest | None, undefined_reason: str) -> str:
    if test is None:
        return f"n/a: {undefined_reason}" if undefined_reason else "n/a"
    return (
        f"{_format_number_or_na(test.f)} on {test.df[0]:,} and {test.df[1]:,} degrees of freedom, "
        f"p {_format_p_value(test.p_value)}"
    )


def _format_number_or_na(value: float | Decimal | None, digits: int = _DIGITS) -> str:
    if isinstance(value, Decimal):
        return f"{value:.{digits}g}"
    return "n/a" if value is None or not math.isfinite(value) else f"{value:.{digits}g}"


def _format_p_value(value: float | None) -> str:
    return "<1e-300" if value is not None and value < 1e-300 else _format_number_or_na(value, 3)

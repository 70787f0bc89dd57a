"""A fit's statistics, as `fit --json` prints them."""

import json
import math
from typing import Any

from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.noise import GAUSSIAN
from core.estimators.fit.result import Fit
from core.estimators.methods.method import OLS
from core.estimators.methods.tuning import as_regularized
from core.model.design import INTERCEPT
from core.model.terms import format_term_in_formula_syntax
from core.statistics.inference.hypotheses import FTest, LikelihoodRatioTest
from core.statistics.inference.scale_inference import ScaleInference
from core.statistics.inference.summary import InferenceSummary, get_least_squares_fit
from core.util.text import compute_square_without_overflow


def format_json_report(source: InferenceSummary | FitResult) -> str:
    return json.dumps(build_json_report_dict(source), indent=2)


def build_json_report_dict(source: InferenceSummary | FitResult) -> dict[str, Any]:
    """Return the statistics of `source`, with the same ordered keys for every fit and None if undefined."""
    specific = (
        _serialize_inference_summary(source)
        if isinstance(source, InferenceSummary)
        else _serialize_robust_or_regularized_fit(source)
    )
    statistics = (
        _build_report_dict_with_defaults(get_least_squares_fit(source))
        | specific
        | {"warnings": list(source.warnings)}
    )
    return {key: _replace_non_finite_with_none(value) for key, value in statistics.items()}


def compute_rss_if_representable(residual_norm: float) -> float | None:
    """Return `residual_norm` squared, or None if a float cannot represent it: 0 would mean a perfect fit."""
    square = compute_square_without_overflow(residual_norm)
    return square if isinstance(square, float) else None


def _serialize_inference_summary(summary: InferenceSummary) -> dict[str, Any]:
    fit, intervals, ratio = summary.fit, summary.intervals, summary.likelihood_ratio
    covariance = summary.covariance
    errors, overall = covariance.options, _serialize_f_test(summary.overall_test)
    return {
        "df_residual": fit.df_residual,
        "coefficients": fit.coefficients.tolist(),
        "errors": None if covariance.is_withheld else errors.kind.value,
        "lag": errors.compute_newey_west_lag(fit.n) if errors.kind is CovarianceKind.NEWEY_WEST else None,
        "cluster": errors.cluster_column,
        "cluster_count": covariance.cluster_count,
        "df_tests": None if covariance.is_withheld else covariance.test_degrees_of_freedom,
        "post_selection": covariance.is_post_selection,
        "standard_errors": covariance.standard_errors.tolist(),
        "t": summary.t.tolist(),
        "p": summary.p.tolist(),
        "ci95_lower": intervals[:, 0].tolist(),
        "ci95_upper": intervals[:, 1].tolist(),
        "sigma": fit.sigma,
        "sigma_mle": fit.sigma_mle,
        "rss": compute_rss_if_representable(fit.residual_norm),
        "log_likelihood": fit.log_likelihood,
        "r_squared": fit.r_squared,
        "r_squared_is_centred": fit.design.has_intercept,
        "adj_r_squared": fit.adj_r_squared,
        "f": overall["f"],
        "f_df": [fit.f_df[0], covariance.test_degrees_of_freedom],
        "f_p": overall["p"],
        "aic": fit.aic,
        "bic": fit.bic,
        "term_tests": [
            {
                "term": format_term_in_formula_syntax(term),
                **_serialize_f_test(joint.test),
                "within": [*map(format_term_in_formula_syntax, joint.containing_terms)],
            }
            for term, joint in summary.term_tests.items()
        ],
        "held": _serialize_fixed_coefficients(fit, summary.likelihood_intervals.tolist()),
        "likelihood_ratio": _serialize_likelihood_ratio(ratio),
    } | (_collect_scale_statistics(summary.scale) if summary.scale else {})


def _collect_scale_statistics(scale: ScaleInference) -> dict[str, Any]:
    return {
        # These describe least squares, and do not measure a fit whose σ varies.
        **dict.fromkeys(("sigma", "rss", "r_squared_is_centred", "f_df")),
        "scale_terms": list(scale.fit.scale_terms),
        "scale_coefficients": scale.fit.scale_coefficients.tolist(),
        "scale_standard_errors": scale.standard_errors.tolist(),
        "scale_likelihood_ratio": _serialize_likelihood_ratio(scale.constant_sigma_test),
    }


def _serialize_likelihood_ratio(test: LikelihoodRatioTest | None) -> dict[str, Any] | None:
    return {"chi_squared": test.chi_squared, "df": test.df, "p": test.p_value} if test else None


def _serialize_robust_or_regularized_fit(result: FitResult) -> dict[str, Any]:
    fit = result.least_squares
    common = {
        "coefficients": result.coefficients.tolist(),
        "sigma_mle": result.sigma_mle,
        "rss": 0.0 if result.is_perfect else compute_rss_if_representable(result.residual_norm),
        "log_likelihood": result.log_likelihood,
        "aic": result.aic,
        "bic": result.bic,
    }
    if regularized := as_regularized(result):
        method = regularized.method
        return dict(
            common,
            method=str(method.kind),
            penalty=method.hyperparameter if method.is_penalized else None,
            size=None if method.is_penalized else int(method.hyperparameter or 0),
            effective_df=regularized.effective_df,
            cross_validated=regularized.is_cross_validated,
            r_squared=regularized.r_squared,
            r_squared_is_centred=True,
        )
    return dict(
        common,
        df_residual=fit.df_residual,
        noise=result.noise_distribution.kind,
        noise_df=result.noise_distribution.df if result.noise_distribution.has_df else None,
        term_tests=[],
        held=_serialize_fixed_coefficients(fit, [[None, None]] * len(fit.terms)),
    )


def _build_report_dict_with_defaults(fit: Fit) -> dict[str, Any]:
    return {
        "response": fit.design.response.name,
        "n": fit.n,
        "rank": fit.rank,
        "df_residual": None,
        "terms": list(fit.terms),
        "coefficients": None,
        "method": str(OLS.kind),
        "penalty": None,
        "size": None,
        "effective_df": fit.rank - (fit.design.has_intercept and INTERCEPT not in fit.fixed_coefficients),
        "cross_validated": False,
        "noise": GAUSSIAN.kind,
        **dict.fromkeys(("noise_df", "errors", "lag", "cluster", "cluster_count", "df_tests")),
        "post_selection": False,
        **{key: [None] * len(fit.terms) for key in ("standard_errors", "t", "p", "ci95_lower", "ci95_upper")},
        **dict.fromkeys(("sigma", "sigma_mle", "rss", "log_likelihood", "r_squared", "r_squared_is_centred")),
        **dict.fromkeys(("adj_r_squared", "f", "f_df", "f_p", "aic", "bic", "term_tests")),
        "held": [],
        "likelihood_ratio": None,
        **dict.fromkeys(
            ("scale_terms", "scale_coefficients", "scale_standard_errors", "scale_likelihood_ratio")
        ),
        "rows_left_out": dict(fit.design.omitted_counts),
        "warnings": [],
    }


def _serialize_fixed_coefficients(fit: Fit, intervals: list[list[float | None]]) -> list[dict[str, Any]]:
    return [
        {"term": term, "value": float(fit.fixed_coefficients[term]), "lr_interval95": interval}
        for term, interval in zip(fit.terms, intervals, strict=True)
        if term in fit.fixed_coefficients
    ]


def _serialize_f_test(test: FTest | None) -> dict[str, Any]:
    return {"f": test and test.f, "df": test and list(test.df), "p": test and test.p_value}


def _replace_non_finite_with_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite_with_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_non_finite_with_none(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

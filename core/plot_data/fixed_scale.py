"""The weighted least-squares problem for β that remains when the slopes of γ are fixed."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import cast

from core.estimators.fit.result import Fit
from core.estimators.fit.solve import solve_least_squares
from core.util.cache import LruCache
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation


def refit_mean_at_fixed_scale(theta: Evaluation, fixed_coefficients: Mapping[str, Fraction]) -> Fit:
    """Return the fit of β at the γ of `theta`, from its R factor.

    The design keeps the weights at γ̂, so only results of the R factor are valid.
    """
    fit, r_factor = theta.analysis.least_squares, theta.r_factor
    fixed_values = fixed_coefficients or dict.fromkeys(fit.dependent, Fraction(0))
    solution = solve_least_squares(
        fit.design, r_factor, {fit.terms.index(term): value for term, value in fixed_values.items()}
    )
    return Fit(
        fit.design,
        r_factor,
        solution,
        fit.dependent,
        solution.residual_norm,
        fit.total_norm,
        fixed_coefficients,
    )


def get_analysis_at_fixed_scale(theta: Evaluation) -> Analysis:
    """Return an analysis whose best fit is that of β given the γ of `theta`.

    It is estimated from a sample while `theta.is_nll_approximate`.
    """
    analysis = theta.analysis
    if not theta.is_reweighted:
        return analysis
    # A nested cache, so that a drag of γ evicts no other result.
    cache = cast(
        "LruCache[Analysis]", analysis.result_cache.get_or_compute("fixed scale", lambda: LruCache(3))
    )
    return cache.get_or_compute(
        (theta.exact_scale_slopes, theta.is_nll_approximate),
        lambda: replace(analysis, result=refit_mean_at_fixed_scale(theta, {}), result_cache=LruCache(4)),
    )


def evaluate_at_fixed_scale(theta: Evaluation) -> Evaluation:
    """Return the β and σ of `theta` in `get_analysis_at_fixed_scale(theta)`."""
    if not theta.is_reweighted:
        return theta
    return replace(theta, analysis=get_analysis_at_fixed_scale(theta), exact_scale_slopes=None)

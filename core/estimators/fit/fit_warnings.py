"""Warnings for degenerate fits: too few rows, aliased terms, a perfect fit or an extreme scale."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from core.estimators.fit.r_factor import RFactor
from core.model.design import INTERCEPT, Design
from core.util.arrays import Vector
from core.util.text import format_count_with_noun, join_with_conjunction

_MAX_ALIASING_WARNINGS = 12
_RELATIVE_TOLERANCE = 1e-7


def find_terms_collinear_with(
    design: Design, r_factor: RFactor, term_index: int, weights: Vector
) -> tuple[str, ...]:
    """Return the earlier raw terms of which the term at `term_index` is a linear combination.

    `weights` expresses its conditioned column in terms of the earlier conditioned columns.
    """
    norms = r_factor.predictor_column_norms
    contributions = np.abs(weights) * norms[:term_index]
    threshold = _RELATIVE_TOLERANCE * max(norms[term_index], design.sqrt_total_weight)
    null_vector = {j: Fraction(-weights[j]) for j in np.flatnonzero(contributions > threshold).tolist()} | {
        term_index: Fraction(1)
    }
    # A raw term is involved unless its contributions from the conditioned columns cancel.
    rows = design.conditioned_to_raw_map.sparse_matrix_rows
    summands_by_term = {
        i: [w * null_vector[j] for j, w in rows[i].items() if j in null_vector] for i in range(term_index)
    }
    return tuple(
        design.terms[i]
        for i, summands in summands_by_term.items()
        if summands
        and abs(sum(summands, Fraction(0)))
        > Fraction(_RELATIVE_TOLERANCE) * max(max(summands), -min(summands))
    )


def build_degenerate_fit_warnings(
    design: Design, dependent: Mapping[str, tuple[str, ...]], is_perfect: bool, is_response_constant: bool
) -> tuple[str, ...]:
    """Return the warnings of a fit to `design`. `dependent` maps each aliased term to its dependencies."""
    row_count, term_count = design.row_count, len(design.terms)
    rank = term_count - len(dependent)
    if rank == row_count:
        aliased_note = (
            f" There is no estimate for {join_with_conjunction(list(dependent), 3)}." if dependent else ""
        )
        return (
            f"Too few observations: {format_count_with_noun(row_count, 'row')} for "
            f"{format_count_with_noun(term_count, 'coefficient')}. "
            f"The fit passes through "
            f"every point, so σ and the standard errors cannot be estimated.{aliased_note} "
            f"Use at least {term_count + 1} observations, or fewer terms.",
        )
    sentences = [
        _format_aliasing_warning(term, dependencies)
        for term, dependencies in list(dependent.items())[:_MAX_ALIASING_WARNINGS]
    ]
    if remaining_terms := list(dependent)[_MAX_ALIASING_WARNINGS:]:
        sentences.append(
            f"For such reasons, the fit also leaves out {join_with_conjunction(remaining_terms)}."
        )
    if is_response_constant:
        sentences.append(
            f"The response “{design.response.name}” is constant, so there is nothing to explain."
        )
    elif is_perfect:
        sentences.append(
            "A perfect fit: every residual is zero. The likelihood grows without limit as σ shrinks to 0, "
            "so there is no log-likelihood, AIC, BIC or test."
        )
    elif magnitude := _classify_response_overflow_risk(design):
        sentences.append(
            f"“{design.response.name}” is so {magnitude} that sums of its squares, such as the RSS, may be "
            "outside the 64-bit float range. Rescale it."
        )
    return tuple(sentences)


def _classify_response_overflow_risk(design: Design) -> str:
    """Return "large" or "small" if squares of the response may overflow or underflow, otherwise ""."""
    low, high = design.response.min_and_max
    # The residual norm is at most this, and one below 1e-16 of it is rounding error.
    norm_bound = (high - low if design.has_intercept else max(high, -low)) * design.sqrt_total_weight
    return "large" if norm_bound > 1e154 else "small" if norm_bound < 1e-138 else ""


def _format_aliasing_warning(term: str, dependencies: tuple[str, ...]) -> str:
    if set(dependencies) <= {INTERCEPT}:
        return f"“{term}” is constant, so its effect cannot be estimated. The fit leaves it out."
    names = [f"“{other}”" for other in dependencies if other != INTERCEPT]
    names += ["the intercept"] * (INTERCEPT in dependencies)
    return (
        f"“{term}” is an exact {'multiple' if len(names) == 1 else 'combination'} of "
        f"{join_with_conjunction(names)}, "
        "so their effects cannot be told apart. The fit leaves it out."
    )

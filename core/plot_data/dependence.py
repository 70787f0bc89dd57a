"""The linear dependence that makes XᵀX singular, for the derivation."""

from dataclasses import dataclass
from fractions import Fraction

from core.estimators.fit.result import Fit
from core.statistics.collinearity.null_space import choose_aliased_term_index, compute_null_vector


@dataclass(frozen=True)
class Dependence:
    # The term whose column is a linear combination of others.
    term_index: int
    # The nonzero entries of a v with Xv = 0, by term index. The entry of `term_index` is 1.
    null_vector: dict[int, Fraction]


def find_dependence(fit: Fit) -> Dependence:
    """Return one dependence among the raw columns of `fit`, which must have aliased terms."""
    term_index = choose_aliased_term_index(fit)
    coefficient_map = fit.design.conditioned_to_raw_map
    raw = coefficient_map.to_raw_coefficients(compute_null_vector(fit, term_index))
    raw[0] -= coefficient_map.offset
    # The other entries are rounding error. A saturated fit does not list the terms involved.
    involved = set(fit.terms if fit.rank == fit.n else fit.dependent[fit.terms[term_index]])
    entries = {j: value for j, value in enumerate(raw) if value and fit.terms[j] in involved}
    return Dependence(term_index, dict(sorted((entries | {term_index: Fraction(1)}).items())))

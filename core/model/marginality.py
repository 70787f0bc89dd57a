"""Marginality rules: how a term's categories are coded, and whether centring it changes the fit."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations

from core.model.terms import Polynomial, Term, Variable

_IsFactor = Callable[[Variable], bool]


def iter_fully_coded_factors_per_term(
    terms: Sequence[Term], has_intercept: bool, is_factor: _IsFactor
) -> Iterator[set[Variable]]:
    """Yield, for each of `terms`, the factors that keep their baseline's column.

    As in R, the baseline is dropped if an earlier term contains the rest of the term. Without an
    intercept, the model's first factor always keeps its baseline.
    """
    terms_by_variable: dict[Variable, set[int]] = defaultdict(set)
    is_first = True
    for term_index, term in enumerate(terms):
        fully_coded = set()
        for variable in filter(is_factor, term):
            index_sets = sorted((terms_by_variable[other] for other in term if other != variable), key=len)
            has_margin = not index_sets or any(
                all(j in others for others in index_sets) for j in index_sets[0]
            )
            if not has_margin or (is_first and not has_intercept):
                fully_coded.add(variable)
            is_first = False
        yield fully_coded
        for variable in term:
            terms_by_variable[variable].add(term_index)


def find_centering_that_changes_fit(
    terms: Sequence[Term], has_intercept: bool, is_factor: _IsFactor, centered: Collection[Variable]
) -> tuple[Variable, frozenset[Variable]] | None:
    """Return a variable in `centered` whose centring changes the fit, and the missing lower term, or None."""
    # A fully coded factor spans both the term with treatment contrasts and the term without the factor.
    spanned: dict[frozenset[Variable], None] = {frozenset(): None} if has_intercept else {}
    for term, fully_coded in zip(
        terms, iter_fully_coded_factors_per_term(terms, has_intercept, is_factor), strict=True
    ):
        for size in range(len(fully_coded) + 1):
            for dropped in combinations(sorted(fully_coded, key=term.index), size):
                spanned[frozenset(term).difference(dropped)] = None
    lower = (
        (variable, subterm - {variable})
        for subterm in spanned
        for variable in subterm
        if variable in centered
    )
    return next((pair for pair in lower if pair[1] not in spanned), None)


def needs_raw_polynomials(terms: Sequence[Term], has_intercept: bool) -> bool:
    """Return whether R's poly() might fit a different model unless it is called with raw = TRUE."""
    polynomial_terms = [
        term for term in terms if any(isinstance(v, Polynomial) and v.degree > 1 for v in term)
    ]
    if not has_intercept or all(len(term) == 1 for term in polynomial_terms):
        return not has_intercept
    present = {frozenset(), *map(frozenset, terms)}
    return any(term - {variable} not in present for term in present for variable in term)

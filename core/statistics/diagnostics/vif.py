"""The largest variance inflation factor among a model's main effects."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from core.estimators.fit.r_factor import compute_r_of_qr
from core.estimators.fit.result import Fit
from core.model.terms import Term, iter_term_column_names


@dataclass(frozen=True)
class MaxVif:
    term: Term
    # The term most correlated with `term`.
    correlated_term: Term
    # The variance inflation factor of `term`, per coefficient.
    vif: float
    # The VIF expected of independent predictors at this sample size.
    null_vif: float


def find_max_vif(fit: Fit) -> MaxVif | None:
    """Return the main effect with the largest VIF, or None if there are fewer than two.

    A column's own powers and interactions are not compared with it, because they are collinear by
    construction.
    """
    design = fit.design
    by_source: dict[frozenset[str], list[int]] = defaultdict(list)
    terms: dict[frozenset[str], Term] = {}
    for term, indices in design.term_ranges.items():
        free_indices = [
            j
            for j in indices
            if fit.terms[j] not in fit.fixed_coefficients and fit.terms[j] not in fit.dependent
        ]
        if len(term) == 1 and free_indices:
            source = frozenset(iter_term_column_names([term]))
            by_source[source] += free_indices
            terms.setdefault(source, term)
    if len(terms) < 2:
        return None
    centered = fit.r_factor.r_columns_of_predictors[design.has_intercept :]
    bases = [np.linalg.qr(centered[:, columns])[0] for columns in by_source.values()]
    group_indices = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
    r = compute_r_of_qr(np.hstack(bases))
    inverse = solve_triangular(r, np.eye(len(r)))
    # Fox and Monette's generalised VIF, to the power 1/df.
    vifs = np.array(
        [np.exp(2 * np.log(np.linalg.svdvals(inverse[group_indices == k])).mean()) for k in range(len(bases))]
    )
    # Break ties in favour of the later term, which was added to a model that had the earlier one.
    max_index = np.flatnonzero(vifs >= vifs.max() * (1 - 1e-9))[-1]
    correlations = np.abs(r[:, group_indices == max_index].T @ r).max(axis=0)
    correlated_index = group_indices[np.argmax(np.where(group_indices == max_index, -1, correlations))]
    term_list = list(terms.values())
    return MaxVif(
        term_list[max_index],
        term_list[correlated_index],
        float(vifs[max_index]),
        fit.n / max(fit.n - len(r), 1),
    )

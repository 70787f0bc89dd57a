"""The best subset of every size, by breadth-first branch and bound, vectorised over each level.

A node is the R factor of the undecided columns and the response, orthogonalised against the included
columns. Including the next column drops its first row. Excluding it takes a Givens rotation per other
row.
"""

import numpy as np

from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.stepwise import compute_collinearity_tolerances, compute_unit_norm_response
from core.util.arrays import Mask, Matrix, Progress, Vector

MAX_EXHAUSTIVE_TERMS = 22
# The limit on the number of entries that would be rotated without pruning.
_MAX_ROTATED_CELLS = 1e8


def is_exhaustive_search_feasible(problem: StandardizedProblem) -> bool:
    """Return whether an exhaustive search of `problem` is within the limits on terms and work."""
    widths = np.sort([len(group) for group in problem.column_ranges_by_term])[::-1]
    if len(widths) > MAX_EXHAUSTIVE_TERMS:
        return False
    remaining_columns = widths[::-1].cumsum()[::-1] + 1.0
    # A rotation has a fixed call overhead, however few the nodes.
    return bool(
        np.sum(widths * remaining_columns * (2.0 ** np.arange(len(widths)) * remaining_columns + 2_000))
        <= _MAX_ROTATED_CELLS
    )


def find_best_subsets(
    problem: StandardizedProblem, members: Mask, best_rss: Vector, progress: Progress
) -> Mask:
    """Return the best subset of each size as a mask [size, term].

    `members` is a known subset of each size, and `best_rss` its RSS as a fraction of the total.
    """
    groups, tolerances, members, best_rss = (
        problem.column_ranges_by_term,
        compute_collinearity_tolerances(problem),
        members.copy(),
        best_rss.copy(),
    )
    # Multi-column terms first, while there are few nodes, then strong terms, whose exclusion prunes most.
    order = np.lexsort((-members.sum(axis=0), [-len(group) for group in groups]))
    columns = [j for term in order for j in groups[term]]
    r = np.linalg.qr(np.column_stack([problem.z[:, columns], compute_unit_norm_response(problem)]), mode="r")
    nodes = np.zeros((len(columns) + 1, len(columns) + 1, 1))
    nodes[: len(r), :, 0] = r
    bitmasks, sizes = np.zeros(1, dtype=np.int64), np.zeros(1, dtype=np.intp)
    best_rss = np.append(best_rss, [-1.0, -1.0])  # Sentinels that prune all larger sizes.
    for level, term in enumerate(order):
        included = excluded = nodes
        for j in groups[term]:
            is_dependent = np.abs(included[0, 0]) <= tolerances[j]
            parents, included, excluded = (
                included,
                included[1:, 1:].copy(),
                _delete_first_column_of_r_factors(excluded),
            )
            if is_dependent.any():
                included[..., is_dependent] = _delete_first_column_of_r_factors(parents[..., is_dependent])
        rss = np.einsum("ij,ij->j", included[:, -1], included[:, -1])
        improved = np.flatnonzero(rss < best_rss[sizes + 1] * (1 - 1e-11) - 1e-26)
        for size in np.unique(sizes[improved]):
            candidates = improved[sizes[improved] == size]
            best_index = candidates[np.argmin(rss[candidates])]
            best_rss[size + 1] = rss[best_index]
            members[size + 1] = (bitmasks[best_index] | 1 << term) >> np.arange(len(groups)) & 1
        nodes = np.concatenate([included, excluded], axis=2)
        bitmasks, sizes = np.append(bitmasks | 1 << term, bitmasks), np.append(sizes + 1, sizes)
        # No descendant has a lower RSS than the one that includes every undecided column.
        rss_bounds = np.maximum.accumulate(best_rss[::-1])[::-1]
        is_viable = nodes[-1, -1] ** 2 < rss_bounds[sizes + 1]
        nodes, bitmasks, sizes = nodes.compress(is_viable, axis=2), bitmasks[is_viable], sizes[is_viable]
        progress((level + 1) / len(order))
    return members


def _delete_first_column_of_r_factors(nodes: Matrix) -> Matrix:
    """Return the R factors `nodes` [row, column, node] without their first column, retriangularised."""
    rotated, carried_row = np.zeros_like(nodes[1:, 1:]), nodes[0, 1:]
    for i in range(len(rotated)):
        next_row = nodes[i + 1, i + 1 :]
        norm = np.sqrt(carried_row[0] ** 2 + next_row[0] ** 2)
        is_zero = norm < 1e-100
        cosine, sine = (carried_row[0] + is_zero) / (norm + is_zero), next_row[0] / (norm + is_zero)
        rotated[i, i:] = cosine * carried_row + sine * next_row
        carried_row = cosine * next_row[1:] - sine * carried_row[1:]
    return rotated

"""Forward and backward selection: the order in which terms enter, and the nested fits in that order."""

from collections.abc import Sequence

import numpy as np

from core.estimators.methods.standardized_problem import StandardizedProblem
from core.util.arrays import Matrix, Progress, Vector

_MAX_PENDING_DIRECTIONS = 16


def compute_collinearity_tolerances(problem: StandardizedProblem) -> Vector:
    """Return, per column, the remainder norm up to which it depends on the included columns."""
    return 1e-11 * np.linalg.norm(problem.z, axis=0) + problem.column_rounding_errors


def compute_unit_norm_response(problem: StandardizedProblem) -> Vector:
    """Return the response of `problem` scaled to norm 1, so that no square overflows."""
    return problem.y / (np.hypot.reduce(problem.y, initial=0.0) or 1.0)


def order_terms_by_forward_selection(
    problem: StandardizedProblem, max_size: int, progress: Progress
) -> list[int]:
    """Return up to `max_size` term indices in order of entry, stopping when no term adds to the rank."""
    remainders = _OrthogonalRemainders(
        problem.z,
        compute_unit_norm_response(problem),
        compute_collinearity_tolerances(problem),
        problem.column_rounding_errors,
    )
    return _order_groups_by_rss_reduction(
        remainders, problem.column_ranges_by_term, min(max_size, len(problem.z)), 1, progress
    )


def order_terms_by_backward_elimination(problem: StandardizedProblem, progress: Progress) -> list[int]:
    """Return the term indices in reverse order of elimination. Dependent columns are dropped first."""
    all_terms = range(len(problem.column_ranges_by_term))
    _, counts, q, inverse = _compute_qr_in_term_order(problem, all_terms)
    terms = [term for term in all_terms if counts[term + 1] > counts[term]]
    groups = [range(counts[term], counts[term + 1]) for term in terms]
    # Dropping a term raises the RSS by the fit's squared projection onto that term's rows of R⁻¹.
    zeros = np.zeros(len(inverse))
    remainders = _OrthogonalRemainders(inverse.T, compute_unit_norm_response(problem) @ q, zeros, zeros)
    return [
        terms[i]
        for i in reversed(_order_groups_by_rss_reduction(remainders, groups, len(terms), -1, progress))
    ]


def compute_slopes_of_nested_models(problem: StandardizedProblem, order: Sequence[int]) -> Matrix:
    """Return a row of least-squares slopes for each prefix of the terms in `order`, from the empty one."""
    columns, counts, q, inverse = _compute_qr_in_term_order(problem, order)
    steps = np.vstack([np.zeros(len(columns)), (inverse * (problem.y @ q)).T])
    slopes = np.zeros((len(counts), problem.z.shape[1]))
    slopes[:, columns] = steps.cumsum(axis=0)[counts]
    return slopes


def _compute_qr_in_term_order(
    problem: StandardizedProblem, order: Sequence[int]
) -> tuple[list[int], list[int], Matrix, Matrix]:
    """Return the independent columns in `order`, their count for each prefix, and their Q and R⁻¹."""
    z, tolerances = problem.z, compute_collinearity_tolerances(problem)
    max_rank = min(len(z), sum(len(problem.column_ranges_by_term[term]) for term in order))
    q, inverse = np.zeros((max_rank, len(z))), np.zeros((max_rank, max_rank))
    columns, counts = list[int](), [0]
    for term in order:
        for j in problem.column_ranges_by_term[term]:
            k = len(columns)
            remainder, projections = orthogonalize(z[:, j], q[:k])
            weights, norm = inverse[:k, :k] @ projections, np.linalg.norm(remainder)
            if (
                k < max_rank
                and norm > tolerances[j] + np.abs(weights) @ problem.column_rounding_errors[columns]
            ):
                q[k], inverse[:k, k], inverse[k, k] = remainder / norm, weights / -norm, 1 / norm
                columns.append(j)
        counts.append(len(columns))
    return columns, counts, q[: counts[-1]].T, inverse[: counts[-1], : counts[-1]]


def orthogonalize(vector: Vector, basis: Matrix) -> tuple[Vector, Vector]:
    """Return the part of `vector` orthogonal to the rows of `basis`, and its projections onto them.

    A second Gram–Schmidt pass removes the rounding error of the first.
    """
    projections = basis @ vector
    remainder = vector - projections @ basis
    correction = basis @ remainder
    return remainder - correction @ basis, projections + correction


class _OrthogonalRemainders:
    """The columns and the target, orthogonalised against the selected directions.

    Updating every column at every step is slow, so pending directions are projected out in batches.
    """

    def __init__(self, columns: Matrix, target: Vector, tolerances: Vector, rounding_errors: Vector) -> None:
        self._rows, self._rounding_errors = np.array(columns.T, order="C"), rounding_errors
        self.target, self.tolerances = target, tolerances
        self._pending_directions, self._pending_projections = np.empty((0, len(columns))), list[Matrix]()
        self._apply_pending_projections()

    def _apply_pending_projections(self) -> None:
        if self._pending_projections:
            self._rows -= np.vstack(self._pending_projections).T @ self._pending_directions
        self._pending_directions, self._pending_projections = self._pending_directions[:0], []
        self.target_products: Vector = self._rows @ self.target
        self.squared_norms: Vector = np.einsum("ij,ij->i", self._rows, self._rows)
        # Below this, a downdated squared norm has lost more than two digits to cancellation.
        self._min_accurate_squares = np.where(
            self.squared_norms > self.tolerances**2, self.squared_norms / 100, -np.inf
        )
        self._min_accurate_target_square = self.target @ self.target / 1e4

    def compute_group_orthonormal_basis(self, group: range) -> tuple[Matrix, Vector]:
        """Return an orthonormal basis of the remainders of `group`, and its singular values."""
        rows = self._rows[group]
        _, d, vt = np.linalg.svd(
            rows - rows @ self._pending_directions.T @ self._pending_directions, full_matrices=False
        )
        is_significant = d > self.tolerances[group].max()
        return vt[is_significant], d[is_significant]

    def project_out_column_group(self, group: range) -> None:
        basis, singular_values = self.compute_group_orthonormal_basis(group)
        projections, target_projections = basis @ self._rows.T, basis @ self.target
        self._pending_directions, self._pending_projections = (
            np.vstack([self._pending_directions, basis]),
            [*self._pending_projections, projections],
        )
        self.target, self.target_products = (
            self.target - target_projections @ basis,
            self.target_products - target_projections @ projections,
        )
        # A column inherits the rounding error of the columns that are projected out of it.
        self.tolerances = self.tolerances + (self._rounding_errors[group].max() / singular_values) @ np.abs(
            projections
        )
        self.squared_norms -= np.sum(projections**2, axis=0)
        self._rows[group] = self.squared_norms[group] = self._min_accurate_squares[group] = 0
        for pending in self._pending_projections:
            pending[:, group] = 0
        is_stale = (
            self.squared_norms < self._min_accurate_squares
        ).any() or self.target @ self.target < self._min_accurate_target_square
        if len(self._pending_directions) >= _MAX_PENDING_DIRECTIONS or is_stale:
            self._apply_pending_projections()


def _order_groups_by_rss_reduction(
    remainders: _OrthogonalRemainders, groups: list[range], max_size: int, sign: int, progress: Progress
) -> list[int]:
    """Return the indices of `groups`, each reducing the target's RSS most (least if `sign` is −1)."""
    order = list[int]()
    first_columns = np.array([group.start for group in groups], dtype=np.intp)
    multicolumn_groups = [i for i, group in enumerate(groups) if len(group) > 1]
    is_candidate = np.ones(len(groups), dtype=bool)
    for step in range(max_size):
        is_independent = remainders.squared_norms > remainders.tolerances**2
        rss_reductions = (
            remainders.target_products**2 / np.where(is_independent, remainders.squared_norms, np.inf)
        )[first_columns]
        is_candidate &= (
            np.logical_or.reduceat(is_independent, first_columns) if multicolumn_groups else is_independent
        )
        if not is_candidate.any():
            break
        for i in multicolumn_groups:
            rss_reductions[i] = (
                np.sum((remainders.compute_group_orthonormal_basis(groups[i])[0] @ remainders.target) ** 2)
                if is_candidate[i]
                else 0
            )
        # Ties within rounding error go to the lowest index.
        scores = np.where(is_candidate, sign * rss_reductions, -np.inf)
        order.append(int(np.argmax(scores >= scores.max() - 1e-12 * abs(scores.max()))))
        remainders.project_out_column_group(groups[order[-1]])
        is_candidate[order[-1]] = False
        progress((step + 1) / max_size)
    return order

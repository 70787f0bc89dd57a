"""Least absolute deviations with many columns, by Mehrotra's interior-point method.

The simplex method needs thousands of iterations there and cannot be cancelled. This needs about twenty,
each a weighted least-squares solve.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from core.util.arrays import Matrix, Progress, Vector

_MAX_ITERATIONS = 60
# Tolerances for the duality gap, relative to Σ|r|, and for the dual infeasibility.
_GAP_TOLERANCE, _FEASIBILITY_TOLERANCE = 1e-12, 1e-7
_FRACTION_TO_BOUNDARY = 0.9995
# If the optimum is not unique, the system is singular along the optimal face.
_DAMPING = 1e-14


def solve_lad_by_interior_point(
    q: Matrix, y: Vector, linear_term: Vector, progress: Progress
) -> Vector | None:
    """Return the z that minimises Σ|y − qz| − `linear_term`ᵀz, or None if the dual proves no optimum."""
    z, y_scale = np.zeros(q.shape[1]), float(np.abs(y).mean())
    # Per row: the positive and negative parts of the residual, and the distances of the dual to 1 and −1.
    primal, slack = np.maximum([y, -y], 0) + y_scale, np.ones((2, len(y)))
    for _ in range(_MAX_ITERATIONS):
        progress(0.8)
        residuals, dual = y - q @ z, (slack[1] - slack[0]) / 2
        infeasibility, absolute_sum = dual @ q + linear_term, np.abs(residuals).sum()
        if absolute_sum - dual @ residuals <= _GAP_TOLERANCE * absolute_sum and np.abs(
            infeasibility
        ).max() <= _FEASIBILITY_TOLERANCE * np.sqrt(len(y)):
            return z
        if primal.max() > y_scale / _GAP_TOLERANCE**2:  # Unbounded: these rows cannot offset `linear_term`.
            return None
        try:
            system = _NewtonSystem.from_iterate(q, residuals, primal, slack, infeasibility)
        except np.linalg.LinAlgError:
            return None
        products = primal * slack
        _, primal_step, slack_step = system.solve_for_newton_direction(-products)
        affine_products = (primal + _compute_max_feasible_step_size(primal, primal_step) * primal_step) * (
            slack + _compute_max_feasible_step_size(slack, slack_step) * slack_step
        )
        target_product = products.mean() * (affine_products.sum() / products.sum()) ** 3
        z_step, primal_step, slack_step = system.solve_for_newton_direction(
            target_product - products - primal_step * slack_step
        )
        step_size = _compute_max_feasible_step_size(primal, primal_step)
        z, primal = z + step_size * z_step, primal + step_size * primal_step
        slack = slack + _compute_max_feasible_step_size(slack, slack_step) * slack_step
    return None


@dataclass(frozen=True, eq=False)
class _NewtonSystem:
    """The factorised Newton equations at one iterate."""

    q: Matrix
    residuals: Vector
    primal: Matrix
    slack: Matrix
    infeasibility: Vector
    weights: Vector
    cholesky_factor: Matrix

    @classmethod
    def from_iterate(
        cls, q: Matrix, residuals: Vector, primal: Matrix, slack: Matrix, infeasibility: Vector
    ) -> _NewtonSystem:
        weights = 1 / (primal / slack).sum(axis=0)
        gram = blas.dsyrk(1.0, q.T * np.sqrt(weights))
        gram[np.diag_indices_from(gram)] += _DAMPING * gram.diagonal().max()
        return cls(
            q, residuals, primal, slack, infeasibility, weights, np.asarray(cho_factor(gram)[0], dtype=float)
        )

    def solve_for_newton_direction(self, product_changes: Matrix) -> tuple[Vector, Matrix, Matrix]:
        """Return the steps in z, `primal` and `slack` that change `primal` × `slack` by `product_changes`."""
        target_primal = self.primal + product_changes / self.slack
        target = self.residuals - target_primal[0] + target_primal[1]
        right_hand_side = (self.weights * target) @ self.q + self.infeasibility
        z_step = np.asarray(cho_solve((self.cholesky_factor, False), right_hand_side), dtype=float)
        slack_step = np.outer([-1, 1], self.weights * (target - self.q @ z_step))
        return z_step, (product_changes - self.primal * slack_step) / self.slack, slack_step


def _compute_max_feasible_step_size(values: Matrix, steps: Matrix) -> float:
    """Return the fraction of `steps`, at most 1, that keeps all `values` positive."""
    return _FRACTION_TO_BOUNDARY / max(float((-steps / values).max()), _FRACTION_TO_BOUNDARY)

"""The search for the slopes of log σ(x).

Let ηᵢ = log σ(xᵢ) minus its mean over the rows. The NLL is N log σ + Σ rᵢ² exp(−2ηᵢ) / 2σ² plus a constant,
where σ is the geometric mean of σ(xᵢ). So β and η minimise that weighted RSS, whatever σ is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from core.estimators.fit.r_factor import compute_design_r_factor, compute_norm, compute_r_of_qr
from core.estimators.fit.result import Fit
from core.model.design import Design
from core.util.arrays import Matrix, Progress, Vector
from core.util.errors import InputError

_MAX_ITERATIONS, _MAX_HALVINGS = 300, 12
# The limit on the change of any ηᵢ in one step.
_MAX_STEP = 3.0
# Newton's method converges quadratically, so the error after a step this small is about its square.
_NEWTON_TOLERANCE, _FALLBACK_TOLERANCE = 1e-4, 1e-10


@dataclass(frozen=True, eq=False)
class WeightedResiduals:
    norm: float
    # The residuals divided by `norm`.
    unit_residuals: Vector
    # The projections on the weighted columns of X of `unit_residuals` times each column of Z.
    projections: Matrix | None = None

    @classmethod
    def from_fixed_residuals(cls, residuals: Vector, log_ratios: Vector) -> WeightedResiduals:
        weighted = residuals * np.exp(-log_ratios)
        norm = compute_norm(weighted)
        return cls(norm, weighted / (norm or 1.0))


def reweight_design(design: Design, log_ratios: Vector) -> Design:
    """Return `design` with the noise of row i multiplied by exp(`log_ratios`[i])."""
    weights = np.exp(-2 * log_ratios)
    return replace(design, weights=weights if design.weights is None else weights * design.weights)


def refit_weighted_residuals(
    fit: Fit, scale_columns: Matrix, log_ratios: Vector, progress: Progress
) -> WeightedResiduals:
    """Return the residuals of `fit` after its free coefficients are re-estimated at `log_ratios`."""
    design, directions = reweight_design(fit.design, log_ratios), fit.solution.directions
    r_factor, rank = compute_design_r_factor(design, progress), fit.rank
    r = compute_r_of_qr(
        np.column_stack(
            [
                r_factor.r_columns_of_predictors @ directions,
                r_factor.compute_rotated_residual(fit.conditioned_coefficients),
            ]
        )
    )
    step = directions @ solve_triangular(r[:rank, :rank], r[:rank, -1])
    combination, norm = np.append(-fit.conditioned_coefficients - step, 1.0), compute_norm(r[rank:, -1])
    residuals, products = np.empty(fit.n), np.zeros((len(fit.terms), scale_columns.shape[1]))
    for rows in design.iter_row_block_slices():
        block = design.build_weighted_xy_block(rows)
        residuals[rows] = block @ combination / (norm or 1.0)
        products += block[:, :-1].T @ (scale_columns[rows] * residuals[rows, np.newaxis])
        progress(1)
    projections = solve_triangular(r[:rank, :rank], directions.T @ products, trans="T")
    return WeightedResiduals(norm, residuals, np.asarray(projections, float))


def minimize_weighted_rss(
    scale_columns: Matrix,
    start: Vector,
    compute_residuals: Callable[[Vector], WeightedResiduals],
    check_iterate: Callable[[Vector, float], None] = lambda log_ratios, norm: None,
    tolerance: float = _NEWTON_TOLERANCE,
) -> Vector:
    """Return the step g that minimises the RSS at η = `start` + `scale_columns` g, by Newton's method.

    `check_iterate` receives each η and its residual norm, and may raise.
    """
    total_step, log_ratios = np.zeros(scale_columns.shape[1]), start
    if not len(total_step):
        return total_step
    current = compute_residuals(log_ratios)
    for _ in range(_MAX_ITERATIONS):
        check_iterate(log_ratios, current.norm)
        step, is_newton_step = _compute_descent_step(scale_columns, current)
        change = scale_columns @ step
        size = float(np.abs(change).max())
        if size < (tolerance if is_newton_step else _FALLBACK_TOLERANCE):
            return total_step + step
        length = min(1.0, _MAX_STEP / size)
        for _ in range(_MAX_HALVINGS):
            trial = compute_residuals(log_ratios + length * change)
            if trial.norm < current.norm:
                break
            length /= 2
        else:  # The decrease is below the rounding error of the RSS.
            return total_step
        total_step, log_ratios, current = total_step + length * step, log_ratios + length * change, trial
    raise InputError(f"The fit of σ(x) did not converge in {_MAX_ITERATIONS} iterations. Give σ fewer terms.")


def _compute_descent_step(scale_columns: Matrix, residuals: WeightedResiduals) -> tuple[Vector, bool]:
    """Return a step that lowers the RSS, and whether it is Newton's.

    Where the Hessian with β re-estimated is not positive definite, the one with β fixed replaces it.
    """
    products = scale_columns * residuals.unit_residuals[:, np.newaxis]
    negative_gradient, hessian = residuals.unit_residuals @ products, 2 * (products.T @ products)
    is_newton_step = True
    if residuals.projections is not None:
        profile_hessian = hessian - 4 * residuals.projections.T @ residuals.projections
        is_newton_step = bool(np.linalg.eigvalsh(profile_hessian)[0] > 0)
        hessian = profile_hessian if is_newton_step else hessian
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    floor = max(1e-14 * eigenvalues[-1], math.ulp(0.0))
    return eigenvectors @ (negative_gradient @ eigenvectors / np.maximum(eigenvalues, floor)), is_newton_step

"""Least absolute deviations, by linear programming."""

from typing import Any

import numpy as np

from core.estimators.fit.families.family import RESIDUAL_TOLERANCE
from core.estimators.fit.interior_point import solve_lad_by_interior_point
from core.estimators.fit.newton import compute_newton_step
from core.util.arrays import Matrix, Progress, Vector
from core.util.errors import InputError

# Up to this many rows, one linear program includes all of them.
_MAX_DIRECT_ROWS = 2_000
# Beyond this many columns, the simplex method is slow.
_MAX_SIMPLEX_RANK = 150


def minimize_absolute_residuals(q: Matrix, y: Vector, progress: Progress) -> Vector:
    """Return the exact z that minimises Σ|`y` − `q` z|.

    Rows far above or below the solution enter only through their sum (Portnoy and Koenker's
    preprocessing). The linear program is solved on the others until no residual changes sign.
    """
    row_count, rank = q.shape
    band_size = max(400, 30 * rank)
    if row_count <= (2 * band_size if rank > _MAX_SIMPLEX_RANK else _MAX_DIRECT_ROWS + 4 * rank):
        z = _solve_lad_linear_program(q, y, np.zeros(rank), progress)
        if z is None:
            raise InputError("The Laplace fit did not converge on this data.")
        return z
    z = _minimize_smoothed_loss(q, y, progress)
    residuals = y - q @ z
    # The same error in z changes the residual of a high-leverage row more.
    distances = np.abs(residuals) / np.maximum(np.sqrt(np.einsum("ij,ij->i", q, q)), 1e-9)
    is_in_band = np.zeros(row_count, dtype=bool)
    while True:
        progress(0.8)
        is_in_band[np.argpartition(distances, min(band_size, row_count - 1))[: band_size + 1]] = True
        signs = np.where(is_in_band, 0.0, np.sign(residuals))
        correction = _solve_lad_linear_program(q[is_in_band], residuals[is_in_band], signs @ q, progress)
        if correction is not None:
            has_changed_sign = signs * (residuals - q @ correction) < -RESIDUAL_TOLERANCE
            has_changed_sign |= (signs == 0) & ~is_in_band & (np.abs(q @ correction) > RESIDUAL_TOLERANCE)
            if not has_changed_sign.any():
                return z + correction
            is_in_band |= has_changed_sign & (has_changed_sign.sum() < band_size)
        elif is_in_band.all():
            raise InputError("The Laplace fit did not converge on this data.")
        band_size *= 2


def _solve_lad_linear_program(q: Matrix, y: Vector, linear_term: Vector, progress: Progress) -> Vector | None:
    """Return the z that minimises Σ|y − qz| − `linear_term`ᵀz.

    With a nonzero `linear_term` there may be no minimum. The result is then None, and the caller adds
    rows.
    """
    if q.shape[1] > _MAX_SIMPLEX_RANK and (
        (result := solve_lad_by_interior_point(q, y, linear_term, progress)) is not None or linear_term.any()
    ):
        return result
    return _solve_lad_by_simplex(q, y, linear_term)


def _solve_lad_by_simplex(q: Matrix, y: Vector, linear_term: Vector) -> Vector | None:
    """Return z as the multipliers of the dual: maximise yᵀd with |d| ≤ 1 and qᵀd = −`linear_term`."""
    from scipy.optimize import linprog  # Slow to import, and seldom needed.

    # Repeated rows, as in binned data, become one variable with a wider range.
    unique_rows, counts = np.unique(np.column_stack([q, y]), axis=0, return_counts=True)
    tolerances: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    y_scale = float(np.median(np.abs(y))) or 1.0
    solve: Any = linprog  # The type stubs do not allow per-variable bounds.
    result = solve(
        -unique_rows[:, -1] / y_scale,
        A_eq=unique_rows[:, :-1].T,
        b_eq=-linear_term,
        bounds=np.column_stack([-counts, counts]),
        options=tolerances,
    )
    return -y_scale * result.eqlin.marginals if result.success else None


def _minimize_smoothed_loss(q: Matrix, y: Vector, progress: Progress) -> Vector:
    """Return an approximate minimiser of Σ|y − qz|, by Newton's method on √(r² + s²) as s decreases."""
    z, residuals = np.zeros(q.shape[1]), y
    y_scale = max(float(np.median(np.abs(y[:: len(y) // 5_000 + 1]))), 1e-9)
    # `smoothing` decreases until it covers a few dozen residuals per coefficient.
    for stage, smoothing in enumerate(y_scale * np.geomspace(1, min(0.01, 15 * len(z) / len(y)), 10)):
        smoothed_losses = np.sqrt(residuals * residuals + smoothing * smoothing)
        newton_step = compute_newton_step(
            q, residuals / smoothed_losses, smoothing * smoothing / smoothed_losses**3
        )
        current_loss, fitted_change = smoothed_losses.sum(), q @ newton_step
        for step_size in 0.5 ** np.arange(30):
            if (
                np.sqrt((residuals - step_size * fitted_change) ** 2 + smoothing * smoothing).sum()
                <= current_loss
            ):
                z, residuals = z + step_size * newton_step, residuals - step_size * fitted_change
                break
        progress(0.1 + 0.06 * stage)
    return z

"""Recovery of a 16 × 16 picture x from the first n rows of Y = Bx + Z, for one seeded Gaussian B."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from core.estimators.fit.threads import limit_blas_threads
from core.util.arrays import Matrix, Vector
from core.workspace.options import (
    MAX_PICTURE_MEASUREMENTS,
    PICTURE_MEASUREMENT_COUNT,
    PICTURE_PENALTY,
    PICTURE_SIGMA,
    PICTURE_USES_RIDGE,
)
from core.workspace.state import State

PICTURE_SIDE = 16
PIXEL_COUNT = PICTURE_SIDE**2

# The peak of the error lies within a few measurements of 256 for most seeds, and exactly there for this one.
_SEED = 3
_PIXEL_VALUES = {".": -1.0, "-": -0.2, "+": 0.4, "#": 1.0}
_SAILING_BOAT = """
................
.......#.....++.
.......##...++++
.....+.###..++++
.....+.###...++.
....++.####.....
....++.#####....
...+++.#####....
..++++.######...
.+++++.#######..
.......#........
.##############.
..############..
...##########...
----------------
-..--..--..--..-
"""
TRUE_PICTURE = np.array([_PIXEL_VALUES[character] for character in "".join(_SAILING_BOAT.split())])


@dataclass(frozen=True)
class PictureExperiment:
    measurement_count: int
    sigma: float
    # λ in ‖Y − Bx‖² + λ‖x‖². At 0, the estimate is the least-squares solution of least norm.
    penalty: float = 0.0

    @classmethod
    def from_state(cls, state: State) -> PictureExperiment:
        get_option = state.display.get_option
        penalty = get_option(PICTURE_PENALTY) if get_option(PICTURE_USES_RIDGE) else 0.0
        return cls(get_option(PICTURE_MEASUREMENT_COUNT), get_option(PICTURE_SIGMA), penalty)

    @property
    def rank(self) -> int:
        return min(self.measurement_count, PIXEL_COUNT)

    @property
    def estimate(self) -> Vector:
        return _compute_estimates_and_errors(self.sigma, self.penalty)[0][self.measurement_count]

    @property
    def errors_by_count(self) -> Vector:
        """The root mean square of x̂ − x, for each measurement count from 0 to the maximum."""
        return _compute_estimates_and_errors(self.sigma, self.penalty)[1]

    @property
    def error(self) -> float:
        return float(self.errors_by_count[self.measurement_count])


@cache
def generate_matrix_and_unit_noise() -> tuple[Matrix, Vector]:
    """Return all rows of B, whose expected squared norm is 1, and Z/σ."""
    rng = np.random.default_rng(_SEED)
    matrix = rng.standard_normal((MAX_PICTURE_MEASUREMENTS, PIXEL_COUNT)) / PICTURE_SIDE
    return matrix, rng.standard_normal(MAX_PICTURE_MEASUREMENTS)


@lru_cache(maxsize=4)
def _compute_estimates_and_errors(sigma: float, penalty: float) -> tuple[Matrix, Vector]:
    """Return x̂ and its root mean square error for every n, so that a change of n is a lookup."""
    directions, steps = _compute_row_updates(penalty)
    updates = directions * (steps @ [1.0, sigma])[:, np.newaxis]
    estimates = np.cumsum(np.vstack([np.zeros(PIXEL_COUNT), updates]), axis=0)
    return estimates, np.sqrt(np.mean((estimates - TRUE_PICTURE) ** 2, axis=1))


@lru_cache(maxsize=3)
def _compute_row_updates(penalty: float) -> tuple[Matrix, Matrix]:
    """Return the direction in which each row moves x̂, and how far: for Y = Bx, and for Y = Z/σ."""
    matrix, unit_noise = generate_matrix_and_unit_noise()
    with limit_blas_threads():
        responses = np.column_stack([matrix @ TRUE_PICTURE, unit_noise])
        if penalty:
            return _compute_ridge_updates(matrix, responses, penalty)
        return _compute_least_squares_updates(matrix, responses)


def _compute_ridge_updates(matrix: Matrix, responses: Matrix, penalty: float) -> tuple[Matrix, Matrix]:
    """Return each row's direction and steps in x̂ = Bᵀ(BBᵀ + λI)⁻¹Y, for each column Y of `responses`.

    The Cholesky factor for the first n rows is the leading block of that for all rows, so one serves every n.
    """
    factor = cholesky(matrix @ matrix.T + penalty * np.eye(len(matrix)), lower=True)
    return solve_triangular(factor, matrix, lower=True), solve_triangular(factor, responses, lower=True)


def _compute_least_squares_updates(matrix: Matrix, responses: Matrix) -> tuple[Matrix, Matrix]:
    """Return each row's direction and steps in the least-squares solution of least norm.

    The first rows form a square B₁ and are fitted exactly. In u = B₁x − Y₁, the sum of squares of all rows
    is ‖u‖² + ‖Y₂ − AY₁ − Au‖² with A = B₂B₁⁻¹, which is a ridge problem with λ = 1.
    """
    (square, remaining), (first, second) = np.split(matrix, [PIXEL_COUNT]), np.split(responses, [PIXEL_COUNT])
    transformed = np.linalg.solve(square.T, remaining.T).T
    directions, steps = _compute_ridge_updates(square, first, 0.0)
    later_directions, later_steps = _compute_ridge_updates(transformed, second - transformed @ first, 1.0)
    return np.vstack([directions, np.linalg.solve(square, later_directions.T).T]), np.vstack(
        [steps, later_steps]
    )

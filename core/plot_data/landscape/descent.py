"""Gradient descent on the unlocked coefficients, with σ and the slopes of log σ fixed.

The loss is σ²·NLL/N. Under Gaussian noise that is RSS/2N plus a constant, for any σ.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from itertools import pairwise

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.model.coordinates import to_float_vector
from core.plot_data.landscape.parameterization import Parameterization
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.workspace.evaluation import Evaluation
from core.workspace.state import Parameters

MAX_STEPS = 5_000
# Descent has converged when the norm of the fitted difference from the optimum is within this many σ̂.
_CONVERGENCE_TOLERANCE = 0.03
# A diverging run stops at this multiple of its initial distance from the minimum.
_DIVERGENCE_RATIO = 4.0
# Non-Gaussian losses have bounded gradients, so divergence is defined as this NLL increase from the start.
_DIVERGENCE_NLL_INCREASE = 1.0
_SLOW_STEP_COUNT, _STALL_WINDOW = 200, 60
# Beyond this many steps, rounding error along the slowest eigenvector would invalidate the estimate.
MAX_ESTIMATED_STEPS = 10**20


class DescentStatus(Enum):
    DESCENDING = auto()
    CRAWLING = auto()
    DIVERGING = auto()
    HOPPING = auto()
    # The remaining members are terminal.
    DIVERGED = auto()
    ARRIVED = auto()
    STALLED = auto()
    EXHAUSTED = auto()

    @property
    def is_final(self) -> bool:
        return self.value >= DescentStatus.DIVERGED.value


@dataclass(frozen=True, eq=False)
class DescentProblem:
    """The quantities shared by all descent trajectories in one parameterisation."""

    parameterization: Parameterization
    # The least-squares solution subject to the locked coefficients.
    optimum: Fit
    free_indices: list[int]
    # For each free coordinate, a column with the change in γ when it increases by 1.
    unit_steps: Matrix
    # The eigenvalues of XᵀX/N in descending order, and the matching left singular vectors of X as columns.
    eigenvalues: Vector
    singular_vectors: Matrix

    @classmethod
    def from_parameterization(
        cls, parameterization: Parameterization, optimum: Fit, progress: Progress = ignore_progress
    ) -> DescentProblem:
        free_terms = [term for term in optimum.terms if term not in optimum.fixed_coefficients]
        if not free_terms:
            raise InputError("Every coefficient is locked, so gradient descent has no free parameter.")
        unit_steps = np.empty((len(optimum.terms), len(free_terms)))
        for j, term in enumerate(free_terms):
            unit_steps[:, j] = to_float_vector(parameterization.compute_conditioned_unit_step(term))
            progress(j / len(free_terms))
        with np.errstate(over="ignore", invalid="ignore"):
            scaled_columns = optimum.r_factor.r_columns_of_predictors @ unit_steps / math.sqrt(optimum.n)
        if not 1e-140 < np.abs(scaled_columns).max() < 1e140:
            raise InputError("No learning rate suits columns of this size. Standardise or rescale them.")
        singular_vectors, singular_values, _ = np.linalg.svd(scaled_columns, full_matrices=False)
        return cls(
            parameterization,
            optimum,
            [parameterization.term_indices[term] for term in free_terms],
            unit_steps,
            singular_values**2,
            singular_vectors,
        )

    @property
    def max_stable_learning_rate(self) -> float:
        """The learning rate above which descent diverges under Gaussian noise."""
        return 2 / float(self.eigenvalues[0])

    def build_optimal_parameters(self, theta: Evaluation) -> Parameters:
        """Return `theta` with the coefficients of `optimum`."""
        return self.parameterization.build_parameters(
            self.optimum.solution.conditioned_coefficients, theta.sigma, theta.scale_slopes
        )


class DescentTrajectory:
    """The gradient descent steps taken so far from the parameters `start`."""

    def __init__(self, problem: DescentProblem, start: Evaluation) -> None:
        self.problem, self.start = problem, start
        analysis = self._analysis = start.analysis
        if not analysis.result.has_quadratic_nll:
            self._columns, self._initial_residuals = (
                analysis.histogram_sample.block[:, :-1],
                start.compute_weighted_sample_residuals(analysis.histogram_sample),
            )
            self._row_count = len(self._initial_residuals)
        else:
            # Only the column-space component of the residual can be reduced, and the rest does not affect
            # Xᵀr.
            pairs = zip(
                problem.optimum.solution.conditioned_coefficients,
                start.exact_conditioned_coefficients,
                strict=True,
            )
            self._columns, self._row_count = (
                problem.optimum.r_factor.r_columns_of_predictors,
                analysis.least_squares.n,
            )
            self._initial_residuals = self._columns @ to_float_vector(
                best - initial for best, initial in pairs
            )
        self._residuals, self._displacement = self._initial_residuals, np.zeros(len(problem.free_indices))
        self._path = np.zeros((MAX_STEPS + 1, len(start.exact_coefficients)))
        self._residual_norms, self._initial_loss = (
            [compute_norm(self._initial_residuals)],
            self._compute_nll_up_to_constant(),
        )
        self.nlls, self._learning_rate = [start.nll], 0.0

    @property
    def step_count(self) -> int:
        return len(self.nlls) - 1

    @property
    def coefficient_change_from_start_by_step(self) -> Matrix:
        """The change in γ since the start, after each step."""
        return self._path[: self.step_count + 1]

    @property
    def matrix_entries_read_per_step(self) -> int:
        """The number of matrix entries that one step reads."""
        return self._columns.size

    @property
    def gradient(self) -> Vector:
        """The gradient of the loss with respect to the free coordinates."""
        sigma = self.start.sigma
        loss_derivatives = self._analysis.noise_distribution.compute_loss_derivative(
            self._residuals / sigma
        ) * (sigma / self._row_count)
        return np.asarray(-(loss_derivatives @ self._columns) @ self.problem.unit_steps)

    @property
    def descent_direction(self) -> Vector:
        """The change in γ that the next step would make at a learning rate of 1."""
        return -self.problem.unit_steps @ self.gradient

    @property
    def current_parameters(self) -> Parameters:
        parameterization = self.problem.parameterization
        values = list(parameterization.compute_coordinates(self.start))
        for j, distance in zip(self.problem.free_indices, self._displacement.tolist(), strict=True):
            values[j] += Fraction(distance)
        return parameterization.build_parameters(
            parameterization.coefficient_map.to_conditioned_coefficients(values),
            self.start.sigma,
            self.start.scale_slopes,
        )

    def take_steps(self, learning_rate: float, step_count: int = 1) -> None:
        for _ in range(step_count):
            if self.convergence_status.is_final:
                return
            self._displacement, self._learning_rate = (
                self._displacement - learning_rate * self.gradient,
                learning_rate,
            )
            change = self._path[self.step_count + 1] = self.problem.unit_steps @ self._displacement
            self._residuals = self._initial_residuals - self._columns @ change
            self._residual_norms.append(compute_norm(self._residuals))
            self.nlls.append(self.nlls[0] + self._compute_nll_up_to_constant() - self._initial_loss)

    @property
    def convergence_status(self) -> DescentStatus:
        if not self._analysis.result.has_quadratic_nll:
            recent = self.nlls[-_STALL_WINDOW:]
            # At a fixed learning rate, descent on a non-smooth loss oscillates about the minimum and never
            # converges.
            half = _STALL_WINDOW // 2
            is_stalled = self.step_count >= _STALL_WINDOW and min(recent[:half]) - min(recent[half:]) < 1e-4
            # The NLL may alternate between low and high values, so check the last two steps.
            if max(recent[-2:]) > self.nlls[0] + _DIVERGENCE_NLL_INCREASE and (
                is_stalled or self.step_count == MAX_STEPS
            ):
                return DescentStatus.DIVERGED
            if is_stalled:
                return DescentStatus.STALLED
            if self.step_count < MAX_STEPS and any(b > a + 1e-9 for a, b in pairwise(recent[-10:])):
                return DescentStatus.HOPPING
            is_slow = self.step_count > _SLOW_STEP_COUNT
        elif self._residual_norms[-1] <= self._convergence_tolerance:
            return DescentStatus.ARRIVED
        elif self.step_count and self._residual_norms[-1] > self._residual_norms[-2] * (1 + 1e-12):
            if (
                self._residual_norms[-1] > _DIVERGENCE_RATIO * self._residual_norms[0]
                or self.step_count == MAX_STEPS
            ):
                return DescentStatus.DIVERGED
            return DescentStatus.DIVERGING
        else:
            is_slow = self.step_count >= 10 and not self._can_converge_within_steps(
                self._learning_rate, _SLOW_STEP_COUNT
            )
        if self.step_count == MAX_STEPS:
            return DescentStatus.EXHAUSTED
        return DescentStatus.CRAWLING if is_slow else DescentStatus.DESCENDING

    def estimate_remaining_steps(self, learning_rate: float) -> float:
        """Return the steps to convergence under Gaussian noise, or infinity beyond `MAX_ESTIMATED_STEPS`."""
        low, high = -1, MAX_ESTIMATED_STEPS
        if not self._can_converge_within_steps(learning_rate, high):
            return math.inf
        while high - low > 1 + high // 10**6:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if self._can_converge_within_steps(learning_rate, middle) else (middle, high)
            )
        return high

    def _can_converge_within_steps(self, learning_rate: float, step_count: int) -> bool:
        """Return whether descent converges within `step_count` steps.

        Each step multiplies each eigencomponent of the residual by 1 − `learning_rate`·λ.
        """
        if learning_rate >= self.problem.max_stable_learning_rate:
            return False
        scaled_eigenvalues = learning_rate * self.problem.eigenvalues
        # Use log1p, because 1 − learning_rate·λ rounds to 1 for a tiny eigenvalue.
        log_decay_factors = np.log1p(
            -np.minimum(np.minimum(scaled_eigenvalues, 2 - scaled_eigenvalues), 1 - 1e-16)
        )
        return (
            compute_norm(
                self._residuals
                @ self.problem.singular_vectors
                * np.exp(log_decay_factors * float(step_count))
            )
            <= self._convergence_tolerance
        )

    @property
    def _convergence_tolerance(self) -> float:
        return _CONVERGENCE_TOLERANCE * self._analysis.mle_sigma_or_placeholder

    def _compute_nll_up_to_constant(self) -> float:
        """Return the NLL up to an additive constant."""
        losses = self._analysis.noise_distribution.compute_loss(self._residuals / self.start.sigma)
        return float(losses.sum()) * self._analysis.least_squares.n / self._row_count


def compute_excess_nll_due_to_sigma(theta: Evaluation) -> float:
    """Return the reduction in the NLL of `theta` from optimising σ, or 0 if it is not known exactly."""
    analysis = theta.analysis
    if not analysis.result.has_quadratic_nll or analysis.log_likelihood is None:
        return 0.0
    return theta.nll - analysis.least_squares.compute_nll(theta.residual_norm, theta.sigma_mle)

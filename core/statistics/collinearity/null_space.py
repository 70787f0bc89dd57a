"""A line through the set of least-squares solutions, when XᵀX is singular."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit.result import Fit
from core.estimators.fit.solve import add_step_along_basis
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import INTERCEPT
from core.statistics.collinearity.spectrum import Spectrum, compute_default_slope_extent
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.workspace.evaluation import Evaluation
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters


@dataclass(frozen=True, eq=False)
class NullSpaceLine:
    """A segment parameterised by a fraction in [0, 1].

    At 0.5 is the solution that omits the aliased terms.
    """

    # The fit subject to the locked coefficients.
    fit: Fit
    # The index of the aliased term whose coefficient varies along the line.
    term_index: int
    # The change in β and in γ from one endpoint to the other.
    step: ExactVector
    conditioned_step: Vector
    # The indices of the two slopes that change most.
    dominant_indices: tuple[int, ...]

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, progress: Progress = ignore_progress) -> NullSpaceLine | None:
        """Return the line, or None if the solution is unique given the locked coefficients."""
        if (
            not snapshot.least_squares.dependent
            or not (fit := snapshot.get_least_squares_fit_given_locks(progress)).dependent
        ):
            return None
        key = "walk", snapshot.constrained_fit_cache_key
        return snapshot.analysis.result_cache.get_or_compute(key, lambda: cls._from_fit(snapshot, fit))  # type: ignore[return-value]

    @classmethod
    def _from_fit(cls, snapshot: Snapshot, fit: Fit) -> NullSpaceLine:
        coordinates, first_slope_index = fit.design.conditioned_to_raw_map, int(fit.design.has_intercept)
        term_index = choose_aliased_term_index(fit)
        null_vector = compute_null_vector(fit, term_index)
        raw = coordinates.to_raw_coefficients(null_vector)
        raw[0] -= coordinates.offset
        slope_scales = Spectrum.from_snapshot(snapshot).slope_scales
        step_sizes, slopes = (
            np.abs(to_float_vector(vector[first_slope_index:]) / slope_scales)
            for vector in (raw, fit.exact_coefficients)
        )
        # The slope that changes most spans the default extent, or its own magnitude if that is larger.
        scale = Fraction(
            max(compute_default_slope_extent(snapshot), slopes[step_sizes.argmax()]) / step_sizes.max()
        )
        dominant_indices = tuple(
            sorted((first_slope_index + np.argsort(-step_sizes, kind="stable")[:2]).tolist())
        )
        return cls(
            fit,
            term_index,
            [scale * value for value in raw],
            to_float_vector(scale * v for v in null_vector),
            dominant_indices,
        )

    def compute_coefficients_at_fraction(self, fraction: float) -> ExactVector:
        """Return the exact β at `fraction` along the line."""
        distance, start = Fraction(fraction) - Fraction(1, 2), self.fit.exact_coefficients
        return [b + distance * change if change else b for b, change in zip(start, self.step, strict=True)]

    @cached_property
    def endpoints(self) -> Matrix:
        """β at fractions 0 and 1."""
        return to_float_vector(self.fit.exact_coefficients) + np.outer(
            [-0.5, 0.5], to_float_vector(self.step)
        )

    def compute_fraction_along_line(self, theta: Evaluation) -> float:
        """Return the fraction at which the coefficient at `term_index` equals `theta`'s.

        It may be outside [0, 1].
        """
        return float(theta.exact_coefficients[self.term_index] / self.step[self.term_index] + Fraction(1, 2))


def choose_aliased_term_index(fit: Fit) -> int:
    # A constant column is aliased only with the intercept, which is less informative, so prefer another.
    candidates = (term for term, others in fit.dependent.items() if set(others) - {INTERCEPT})
    return fit.terms.index(next(candidates, next(iter(fit.dependent))))


def compute_null_vector(fit: Fit, term_index: int) -> ExactVector:
    """Return the conditioned v with Xv = 0 whose raw entry for the aliased `term_index` is 1."""
    x = fit.r_factor.r_columns_of_predictors
    null_vector = fit.design.conditioned_to_raw_map.to_conditioned_step(
        [Fraction(j == term_index) for j in range(len(fit.terms))]
    )
    for _ in range(2):  # The second pass removes the rounding error of the first.
        row_space_component = (x @ fit.whitening_matrix).T @ (x @ to_float_vector(null_vector))
        null_vector = add_step_along_basis(
            null_vector, fit.solution.null_space_basis, -fit.solution.inverse @ row_space_component
        )
    return null_vector


def build_parameters_on_null_line(snapshot: Snapshot, fraction: float) -> Parameters:
    """Return the least-squares solution at `fraction` of the null-space line, with σ(x) and locks kept."""
    if (line := NullSpaceLine.from_snapshot(snapshot)) is None:
        raise InputError("There is only one best fit: X has no null space to move along.")
    coefficients = zip(
        snapshot.least_squares.terms, line.compute_coefficients_at_fraction(fraction), strict=True
    )
    return Parameters(dict(coefficients) | snapshot.guess.scale_slopes, snapshot.guess.sigma)

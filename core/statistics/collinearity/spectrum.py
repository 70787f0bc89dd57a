"""The eigenvalues of XᵀX, with the columns on a common scale."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import cast

import numpy as np

from core.estimators.fit.result import Fit
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.model.coordinates import to_float_vector
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.workspace.snapshot import Snapshot

# An eigenvalue below this fraction of the largest has fewer than three significant digits.
MIN_RELATIVE_EIGENVALUE = 1e-24


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The SVD of the slope columns, centred if there is an intercept, and scaled to a root mean square of
    1.
    """

    fit: Fit
    # The singular values and right singular vectors, truncated to the rank of the fit.
    singular_values: Vector
    singular_vectors: Matrix
    # The raw slope that corresponds to a standardised slope of 1. It is 1 for a constant column.
    slope_scales: Vector

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, progress: Progress = ignore_progress) -> Spectrum:
        return cast(
            Spectrum,
            snapshot.analysis.result_cache.get_or_compute(
                "spectrum", lambda: cls._from_fit(snapshot.least_squares, progress)
            ),
        )

    @classmethod
    def _from_fit(cls, fit: Fit, progress: Progress) -> Spectrum:
        design = fit.design
        if len(fit.terms) == design.has_intercept:
            raise InputError("The model has no predictor.")
        problem = StandardizedProblem.from_fit(fit, progress) if design.has_intercept else None
        z, column_scales = (problem.z, problem.scale_factors) if problem else _scale_uncentered_columns(fit)
        diagonal = to_float_vector(
            column[j] for j, column in enumerate(design.conditioned_to_raw_map.columns)
        )[design.has_intercept :]
        _, singular_values, singular_vectors = np.linalg.svd(z, full_matrices=False)
        rank = fit.rank - design.has_intercept
        singular_values = np.maximum(singular_values[:rank], 1e-17 * design.sqrt_total_weight)
        return cls(
            fit,
            singular_values,
            singular_vectors[:rank],
            np.where(column_scales > 0, column_scales * diagonal, 1.0),
        )

    @cached_property
    def eigenvalues(self) -> Vector:
        """The eigenvalues for unit-norm columns, in descending order. Those beyond the rank are exactly 0."""
        squares = (self.singular_values / self.fit.design.sqrt_total_weight) ** 2
        return np.pad(squares, (0, len(self.slope_scales) - len(squares)))

    @property
    def gram_matrix_condition_number(self) -> float:
        """The condition number of XᵀX, which is the square of that of X."""
        values = self.eigenvalues
        return float(values[0] / values[-1]) if values[-1] else math.inf


def _scale_uncentered_columns(fit: Fit) -> tuple[Matrix, Vector]:
    """Return the scaled columns and their scale factors, for a model with no intercept."""
    coordinates, z = fit.design.conditioned_to_raw_map, fit.r_factor.r_columns_of_predictors.copy()
    for j, column in enumerate(coordinates.columns):
        if len(column) > 1:
            step = [column[j] if i == j else Fraction(0) for i in range(len(fit.terms))]
            z[:, j] = fit.r_factor.r_columns_of_predictors @ to_float_vector(
                coordinates.to_conditioned_step(step)
            )
    norms = np.hypot.reduce(z, axis=0, initial=0.0)
    column_scales = fit.design.sqrt_total_weight / np.where(norms > 0, norms, np.inf)
    return z * column_scales, column_scales


def compute_default_slope_extent(snapshot: Snapshot) -> float:
    """Return the default plotting extent of a standardised slope.

    For generated data it is independent of the correlation.
    """
    generator, fit = snapshot.state.generator_parameters, snapshot.least_squares
    if generator and has_same_terms_as_generator(snapshot):
        slopes = sum(map(abs, generator.slopes[:2])) / Spectrum.from_snapshot(snapshot).slope_scales[0]
        return float(max(1.25 * slopes, 2 * generator.sigma))
    return 1.5 * snapshot.analysis.response_sd * math.sqrt(fit.n) / fit.design.sqrt_total_weight


def has_same_terms_as_generator(snapshot: Snapshot) -> bool:
    """Return whether the model's slopes are the generator's, so that its parameters can set the axis
    ranges.
    """
    generator, design = snapshot.state.generator_parameters, snapshot.least_squares.design
    is_plain = snapshot.has_known_true_model and design.weights is None
    return bool(
        generator
        and is_plain
        and design.terms[design.has_intercept :] == tuple(generator.true_slopes_by_predictor)
    )

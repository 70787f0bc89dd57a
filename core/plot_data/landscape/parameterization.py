"""Three parameterisations of the coefficients, each an exact map from the conditioned coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.model.coordinates import CoefficientMap, ExactVector, SparseVector, to_float_vector
from core.model.design import INTERCEPT, SIGMA
from core.util.arrays import Vector
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation
from core.workspace.sliders import can_pivot_slopes_about_mean
from core.workspace.state import Parameters


class CoefficientScale(StrEnum):
    RAW = "Raw"
    # The parameterisation of the sliders when slopes pivot about the means.
    CENTERED = "Centred"
    # The coefficients of columns with mean 0 and standard deviation 1.
    STANDARDIZED = "Standardised"


@dataclass(frozen=True, eq=False)
class Parameterization:
    analysis: Analysis
    scale: CoefficientScale
    # Whether the intercept's coordinate is the prediction at the predictor means.
    is_centered: bool

    @cached_property
    def term_indices(self) -> dict[str, int]:
        return {term: j for j, term in enumerate(self.analysis.least_squares.terms)}

    @cached_property
    def coefficient_map(self) -> CoefficientMap:
        fit = self.analysis.least_squares
        raw = fit.design.conditioned_to_raw_map
        if self.scale is CoefficientScale.RAW:
            return raw
        columns: list[SparseVector] = [{j: column[j]} for j, column in enumerate(raw.columns)]
        if self.scale is CoefficientScale.STANDARDIZED:
            sds = [self._compute_column_sd(j) for j in range(len(columns))]
            columns = [{i: weight * sds[i] for i, weight in column.items()} for column in raw.columns]
        if self.is_centered:
            means = (
                fit.r_factor.r_columns_of_predictors[0] / fit.r_factor.r_columns_of_predictors[0, 0]
            ).tolist()
            columns = [column | {0: Fraction(mean)} for column, mean in zip(columns, means, strict=True)]
        return CoefficientMap(tuple(columns), raw.offset)

    def compute_coordinates(self, theta: Evaluation) -> ExactVector:
        return (
            theta.exact_coefficients
            if self.scale is CoefficientScale.RAW
            else self.coefficient_map.to_raw_coefficients(theta.exact_conditioned_coefficients)
        )

    def get_coordinate(self, name: str, theta: Evaluation) -> Fraction:
        """Return the coordinate `name` of `theta`, which may be σ or a raw slope of log σ."""
        if name == SIGMA:
            return Fraction(theta.sigma)
        if name in theta.scale_slopes:
            return theta.scale_slopes[name]
        j = self.term_indices[name]
        if self.scale is CoefficientScale.RAW:
            return theta.exact_coefficients[j]
        cached = self._coordinate_cache.setdefault(theta, {})
        if j not in cached:
            start = Fraction(0) if j else self.coefficient_map.offset
            cached[j] = sum(
                (
                    w * theta.exact_conditioned_coefficients[i]
                    for i, w in self.coefficient_map.sparse_matrix_rows[j].items()
                ),
                start,
            )
        return cached[j]

    def compute_coordinate_gradient(self, name: str) -> Vector:
        """Return the vector whose dot product with a change in γ is the change in coordinate `name`."""
        weights = np.zeros(len(self.term_indices))
        if name in self.term_indices:
            row = self.coefficient_map.sparse_matrix_rows[self.term_indices[name]]
            weights[list(row)] = to_float_vector(row.values())
        return weights

    def compute_conditioned_unit_step(self, name: str) -> ExactVector:
        """Return the change in γ when coordinate `name` increases by 1."""
        return _compute_conditioned_unit_step(self.coefficient_map, self.term_indices[name])

    def build_parameters(
        self, conditioned_coefficients: ExactVector, sigma: float, scale_slopes: Mapping[str, Fraction]
    ) -> Parameters:
        raw = self.analysis.least_squares.design.conditioned_to_raw_map.to_raw_coefficients(
            conditioned_coefficients
        )
        return Parameters(dict(zip(self.term_indices, raw, strict=True)) | dict(scale_slopes), sigma)

    @cached_property
    def _coordinate_cache(self) -> WeakKeyDictionary[Evaluation, SparseVector]:
        """Cached coordinates, because a parameter trail requests the same ones in every frame."""
        return WeakKeyDictionary()

    def _compute_column_sd(self, j: int) -> Fraction:
        """Return the SD of raw column `j`, about 0 unless `is_centered`.

        A constant column is not rescaled.
        """
        fit = self.analysis.least_squares
        if j < fit.design.has_intercept:
            return Fraction(1)
        step = _compute_conditioned_unit_step(fit.design.conditioned_to_raw_map, j)
        nonzero_indices = [i for i in range(self.is_centered, j + 1) if step[i]]
        scale = max(abs(step[i]) for i in nonzero_indices)
        column = fit.r_factor.r_columns_of_predictors[self.is_centered :, nonzero_indices] @ to_float_vector(
            step[i] / scale for i in nonzero_indices
        )
        sd = compute_norm(column) / fit.design.sqrt_total_weight
        return scale * Fraction(sd if sd > 1e-12 else 1)


def get_parameterization(
    analysis: Analysis, scale: CoefficientScale, locks: frozenset[str]
) -> Parameterization:
    """Return the cached parameterisation for `scale`, uncentred if centring would change a locked
    coefficient.
    """
    if scale is CoefficientScale.CENTERED and not can_pivot_slopes_about_mean(analysis, locks):
        scale = CoefficientScale.RAW
    can_center = analysis.least_squares.design.has_intercept and INTERCEPT not in locks
    key = scale, scale is not CoefficientScale.RAW and can_center
    return cast(
        Parameterization,
        analysis.result_cache.get_or_compute(
            (Parameterization, key), lambda: Parameterization(analysis, *key)
        ),
    )


def _compute_conditioned_unit_step(coordinates: CoefficientMap, j: int) -> ExactVector:
    zero = [Fraction(0)]
    return coordinates.to_conditioned_step([*zero * j, Fraction(1)]) + zero * (
        len(coordinates.columns) - j - 1
    )

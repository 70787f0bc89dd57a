"""The sliders of γ's slopes. Each pivots about the mean of log σ(x), which the slider of σ sets."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from core.estimators.fit.location_scale import LocationScaleFit
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.scale import MAX_LOG_RATIO
from core.estimators.fit.scale_search import WeightedResiduals, minimize_weighted_rss
from core.model.coordinates import SparseVector, to_float_vector
from core.util.arrays import Vector
from core.util.errors import InputError
from core.workspace.evaluation import Evaluation
from core.workspace.state import Parameters

# The root-mean-square change of log σ(x) between a slider's best-fit mark and its nearer end.
_LOG_SIGMA_MARGIN = Fraction(3, 4)


@dataclass(frozen=True)
class ScaleSlider:
    fit: LocationScaleFit
    name: str
    # Whether a power moves the lower powers with it, so that its effect is orthogonal to theirs.
    is_pivoting: bool

    @property
    def is_coordinate_raw_value(self) -> bool:
        row = self.fit.scale_basis.design.conditioned_to_raw_map.sparse_matrix_rows[self._index]
        return not self.is_pivoting or len(row) == 1

    @property
    def unit_step(self) -> Fraction:
        """The step that changes log σ(x) by `_LOG_SIGMA_MARGIN`, in root mean square."""
        change, scale = self._compute_conditioned_change()
        # R's first row holds the column means, so the others give the centred norm.
        norm = compute_norm(self.fit.scale_basis.r_factor.r_columns_of_predictors[1:] @ change)
        return _LOG_SIGMA_MARGIN / (scale * Fraction(norm / math.sqrt(self.fit.n)) or 1)

    def compute_coordinate(self, theta: Evaluation) -> Fraction:
        raw, j = [Fraction(0), *theta.scale_slopes.values()], self._index
        if self.is_coordinate_raw_value:
            return raw[j]
        coefficient_map = self.fit.scale_basis.design.conditioned_to_raw_map
        return coefficient_map.to_conditioned_step(raw)[j] * coefficient_map.columns[j][j]

    def compute_parameters_at_coordinate(self, theta: Evaluation, coordinate: Fraction) -> Parameters:
        distance, parameters = coordinate - self.compute_coordinate(theta), theta.parameters
        coefficients = dict(parameters.coefficients)
        for j, weight in self._compute_direction().items():
            coefficients[self.fit.scale_parameter_names[j - 1]] += weight * distance
        return replace(parameters, coefficients=coefficients)

    def compute_conditional_optimum(self, theta: Evaluation) -> Fraction | None:
        """Return the best coordinate with the other parameters fixed, or None if there is no finite one."""
        change, scale = self._compute_conditioned_change()
        column = theta.analysis.sample_scale_columns @ change
        if self.fit.scale_terms[self._index] in self.fit.scale_basis.dependent or not column.any():
            return None
        try:
            step = minimize_weighted_rss(
                column[:, np.newaxis],
                np.zeros(len(column)),
                partial(WeightedResiduals.from_fixed_residuals, theta.reweighted_sample_residuals),
                _check_log_ratios_bounded,
            )
        except InputError:
            return None
        return self.compute_coordinate(theta) + Fraction(float(step[0])) / scale

    @property
    def _index(self) -> int:
        return self.fit.scale_parameter_names.index(self.name) + 1

    def _compute_direction(self) -> SparseVector:
        """Return the change in γ's slopes when the coordinate increases by 1."""
        j = self._index
        if not self.is_pivoting:
            return {j: Fraction(1)}
        column = self.fit.scale_basis.design.conditioned_to_raw_map.columns[j]
        return {i: weight / column[j] for i, weight in column.items() if i}

    def _compute_conditioned_change(self) -> tuple[Vector, Fraction]:
        """Return the conditioned change for a step of 1, as a vector and a scale that may be huge."""
        basis = self.fit.scale_basis
        change = basis.design.conditioned_to_raw_map.to_conditioned_sparse_step(self._compute_direction())
        scale = max(abs(weight) for j, weight in change.items() if j)
        return to_float_vector(
            change.get(j, Fraction(0)) / scale if j else Fraction(0) for j in range(len(basis.terms))
        ), scale


def _check_log_ratios_bounded(log_ratios: Vector, residual_norm: float) -> None:
    if not residual_norm or np.abs(log_ratios).max() > MAX_LOG_RATIO:
        raise InputError("The likelihood has no maximum along this slider.")

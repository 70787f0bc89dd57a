"""The range of each slider, and the effect of its position on θ.

While slopes pivot, the position of a power is a centred coordinate, which does not change the
contribution of the lower powers. So is the intercept's if the data is far from the origin: it is the
fitted value at the mean, because a range wide enough for the raw value would move the line out of the
plot at every step. The number boxes always show raw values.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.methods.estimator import PenalizedEstimator
from core.estimators.methods.tuning import as_regularized
from core.model.coordinates import SparseVector, to_float_vector
from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.util.arrays import Vector
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation
from core.workspace.scale_sliders import ScaleSlider
from core.workspace.state import Parameters

# In standard deviations, summed over the predictors.
_MAX_ORIGIN_DISTANCE = 8


@dataclass(frozen=True, eq=False)
class SliderMapping:
    """The mapping between slider coordinates and the parameters θ."""

    analysis: Analysis
    is_pivoting: bool
    is_scale_pivoting: bool = True

    @cached_property
    def term_indices(self) -> dict[str, int]:
        return {term: j for j, term in enumerate(self.analysis.least_squares.terms)}

    def compute_slider_range(
        self, name: str, best: Evaluation, current: Evaluation
    ) -> tuple[Fraction, Fraction]:
        """Return round bounds for the slider `name` that contain `current`, and `best` off centre.

        For σ, the bounds are those of log σ.
        """
        position = self.compute_slider_coordinate(name, current)
        if name == SIGMA:
            low, high = math.log(best.sigma / 8), math.log(max(4 * best.sigma, 2 * self.analysis.response_sd))
            return min(Fraction(low), position), max(Fraction(high), position)
        if scale_slider := self._find_scale_slider(name):
            unit_step = scale_slider.unit_step
        else:
            distance = self._intercept_shift_in_sds_if_small
            # Near the origin, the ranges are the same whether slopes pivot or not.
            unit_step = (
                self if distance is None else self._mapping_with_pivot_enabled
            )._compute_step_per_response_sd(name)
            unit_step *= 2 + Fraction(distance or 0) if name == INTERCEPT else 1
        target = self.compute_slider_coordinate(name, best)
        origin = Fraction(0) if abs(target) < 3 * unit_step and name != INTERCEPT else target
        start, stop = min(target, origin) - unit_step, max(target, origin) + unit_step
        step = _round_down_to_1_2_5_step((stop - start) / 10)
        return step * math.floor(min(start, position) / step), step * math.ceil(max(stop, position) / step)

    def is_coordinate_raw_value(self, name: str) -> bool:
        """Return whether the coordinate of the slider `name` is the raw value in its number box."""
        if scale_slider := self._find_scale_slider(name):
            return scale_slider.is_coordinate_raw_value
        if name == SIGMA or not self.is_pivoting:
            return True
        if name == INTERCEPT:
            return self._intercept_shift_in_sds_if_small is not None
        return (
            len(
                self.analysis.least_squares.design.conditioned_to_raw_map.sparse_matrix_rows[
                    self.term_indices[name]
                ]
            )
            == 1
        )

    def compute_slider_coordinate(self, name: str, theta: Evaluation) -> Fraction:
        """Return the coordinate of the slider `name` at `theta`. For σ it is log σ."""
        if name == SIGMA:
            return Fraction(math.log(theta.sigma))
        if scale_slider := self._find_scale_slider(name):
            return scale_slider.compute_coordinate(theta)
        j, design = self.term_indices[name], self.analysis.least_squares.design
        if self.is_coordinate_raw_value(name):
            return theta.exact_coefficients[j]
        if name == INTERCEPT:
            return design.conditioned_to_raw_map.offset + Fraction(
                float(self.analysis.least_squares.column_means @ theta.conditioned_coefficients)
            )
        return theta.exact_conditioned_coefficients[j] * design.conditioned_to_raw_map.columns[j][j]

    def compute_best_coordinate_given_others(self, name: str, theta: Evaluation) -> Fraction | None:
        """Return the optimal coordinate of the slider `name` with the others fixed, including any
        penalty.

        Return None if it has no closed form or is not finite.
        """
        if name == SIGMA:
            if not theta.excess_penalty_over_best_fit:
                return Fraction(math.log(theta.sigma_mle))
            ratio = theta.sigma_mle / theta.sigma
            variance_ratio = (
                ratio * ratio + 2 * theta.excess_penalty_over_best_fit / self.analysis.least_squares.n
            )
            return (
                Fraction(math.log(theta.sigma) + math.log(variance_ratio) / 2)
                if 0 < variance_ratio < math.inf
                else None
            )
        if scale_slider := self._find_scale_slider(name):
            return scale_slider.compute_conditional_optimum(theta)
        if not self.analysis.result.has_quadratic_nll:  # It has no closed form under other noise.
            return None
        if theta.is_reweighted:
            r_factor = theta.r_factor
            effect, scale = self._compute_effect_on_fitted_values(name, r_factor)
            difference = -r_factor.compute_rotated_residual(theta.conditioned_coefficients)
        else:
            effect, scale = self._get_effect_on_fitted_values(name)
            difference = theta.fitted_difference_from_ols
        if not (effect_norm := compute_norm(effect)):
            return self.compute_slider_coordinate(name, theta)
        # A step of `unit_step` changes the fitted values by a vector of norm 1.
        step, unit_step = (
            -float(effect / effect_norm @ difference),
            1 / (scale * Fraction(effect_norm)),
        )
        if (regularized := as_regularized(self.analysis.result)) and isinstance(
            estimator := regularized.method.estimator, PenalizedEstimator
        ):
            direction = self._compute_coefficient_direction(name)
            slope_indices, change = (
                [i - 1 for i in direction if i],
                [Fraction(0)] * len(theta.exact_coefficients),
            )
            for i, weight in direction.items():
                change[i] = weight * unit_step
            slopes, rates = (
                regularized.problem.to_standardized_slopes(raw, slope_indices)
                for raw in (theta.exact_coefficients, change)
            )
            penalty, is_moving = regularized.method.hyperparameter or 0.0, rates != 0
            with np.errstate(all="ignore"):
                step = estimator.find_penalized_line_minimum(
                    penalty, step, slopes[is_moving], rates[is_moving]
                )
        return (
            self.compute_slider_coordinate(name, theta) + Fraction(step) * unit_step
            if math.isfinite(step)
            else None
        )

    def compute_parameters_at_coordinate(
        self, name: str, theta: Evaluation, coordinate: Fraction
    ) -> Parameters:
        """Return the parameters of `theta` with the slider `name` moved to `coordinate`."""
        if name == SIGMA:
            return replace(theta.parameters, sigma=math.exp(coordinate))
        if scale_slider := self._find_scale_slider(name):
            return scale_slider.compute_parameters_at_coordinate(theta, coordinate)
        distance = coordinate - self.compute_slider_coordinate(name, theta)
        raw = list(theta.exact_coefficients)
        for i, weight in self._compute_coefficient_direction(name).items():
            raw[i] += weight * distance
        return Parameters(dict(zip(self.term_indices, raw, strict=True)) | theta.scale_slopes, theta.sigma)

    def _find_scale_slider(self, name: str) -> ScaleSlider | None:
        fit = self.analysis.scale_fit
        return (
            ScaleSlider(fit, name, self.is_scale_pivoting) if fit and name.startswith(SCALE_PREFIX) else None
        )

    def _compute_step_per_response_sd(self, name: str) -> Fraction:
        """Return the step of the slider `name` that changes the fitted values by about the response's sd."""
        effect, scale = self._get_effect_on_fitted_values(name)
        effect_rms = scale * Fraction(compute_norm(effect) / math.sqrt(self.analysis.least_squares.n))
        return Fraction(self.analysis.response_sd) / (effect_rms or 1)

    @cached_property
    def _mapping_with_pivot_enabled(self) -> SliderMapping:
        return replace(self, is_pivoting=True)

    @cached_property
    def _intercept_shift_in_sds_if_small(self) -> float | None:
        """The intercept's shift for a unit step of every slope, in sd of the response. None if too large."""
        design, centered = self.analysis.least_squares.design, self._mapping_with_pivot_enabled
        if not design.has_intercept or len(design.terms) > _MAX_ORIGIN_DISTANCE:
            return None
        shifts = (
            abs(centered._compute_coefficient_direction(term)[0])
            * centered._compute_step_per_response_sd(term)
            for term in design.terms[1:]
        )
        distance = sum(shifts, Fraction(0)) / Fraction(self.analysis.response_sd)
        has_only_linear_terms = all(
            len(row) == 1 for row in design.conditioned_to_raw_map.sparse_matrix_rows[1:]
        )
        return float(distance) if has_only_linear_terms and distance <= _MAX_ORIGIN_DISTANCE else None

    def _compute_coefficient_direction(self, name: str) -> SparseVector:
        """Return the change in β when the coordinate of the slider `name` increases by 1."""
        j = self.term_indices[name]
        if not self.is_pivoting or name == INTERCEPT:
            return {j: Fraction(1)}
        column = self.analysis.least_squares.design.conditioned_to_raw_map.columns[j]
        centered = column | {
            0: column.get(0, Fraction(0)) - Fraction(self.analysis.least_squares.column_means[j])
        }
        return {i: weight / column[j] for i, weight in centered.items()}

    def _get_effect_on_fitted_values(self, name: str) -> tuple[Vector, Fraction]:
        if name not in self._fitted_value_effect_cache:
            self._fitted_value_effect_cache[name] = self._compute_effect_on_fitted_values(
                name, self.analysis.least_squares.r_factor
            )
        return self._fitted_value_effect_cache[name]

    def _compute_effect_on_fitted_values(self, name: str, r_factor: RFactor) -> tuple[Vector, Fraction]:
        """Return R Δγ for a step of 1 as a vector and a separate scale, since that of x³ may overflow."""
        design, direction = self.analysis.least_squares.design, self._compute_coefficient_direction(name)
        change = design.conditioned_to_raw_map.to_conditioned_sparse_step(direction)
        changed_indices = sorted(change)  # A few of possibly thousands.
        scale = max(abs(change[j]) for j in changed_indices)
        steps = to_float_vector(change[j] / scale for j in changed_indices)
        return r_factor.r_columns_of_predictors[:, changed_indices] @ steps, scale

    @cached_property
    def _fitted_value_effect_cache(self) -> dict[str, tuple[Vector, Fraction]]:
        return {}


def can_pivot_slopes_about_mean(analysis: Analysis, locks: frozenset[str]) -> bool:
    """Return whether slopes can pivot: it moves the intercept and lower powers, so none may be locked."""
    design = analysis.least_squares.design
    affected_indices = (
        i for j, column in enumerate(design.conditioned_to_raw_map.columns) for i in column if i != j
    )
    return design.has_intercept and not (
        locks and any(design.terms[i] in locks for i in (0, *affected_indices))
    )


def _round_down_to_1_2_5_step(size: Fraction) -> Fraction:
    """Return the largest of 1, 2 or 5 times a power of ten that is at most `size`."""
    power = Fraction(10) ** math.floor(math.log10(size.numerator) - math.log10(size.denominator))
    return power * next((factor for factor in (5, 2) if factor * power <= size), 1)

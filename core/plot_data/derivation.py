"""The values in the derivation of the normal equations. None requires a pass over the rows.

Raw sums of squares overflow a float long before a fit does, so they are stored as fractions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.model.coordinates import ExactVector, SparseVector
from core.model.expression import evaluate_expression
from core.model.features import Feature
from core.plot_data.fixed_scale import evaluate_at_fixed_scale
from core.util.arrays import Matrix, Vector
from core.util.text import MINUS, format_number
from core.workspace.analysis import Analysis, RowSample
from core.workspace.evaluation import Evaluation

MAX_VISIBLE_ENTRIES = 3
# A sum below this fraction of its terms is rounding error.
_ROUNDING_TOLERANCE = 1e-13


def list_first_two_and_last_indices(count: int) -> list[int]:
    """Return the displayed indices among `count` rows or columns: the first two and the last."""
    return (
        list(range(count)) if count <= MAX_VISIBLE_ENTRIES else [*range(MAX_VISIBLE_ENTRIES - 1), count - 1]
    )


def format_to_three_digits(value: Fraction | float, is_fixed: bool = False) -> str:
    """Format `value` to about three digits at any magnitude, or an integer without decimals if `is_fixed`."""
    if isinstance(value, float) and not math.isfinite(value):
        return format_number(value)
    if not value:
        return "0"
    if 1e-3 <= value < 1e6 or -1e6 < value <= -1e-3:
        approximation = float(f"{float(value):.12g}")
        return (
            format_number(approximation, 1, 0)
            if is_fixed and approximation.is_integer()
            else format_number(approximation, 3, 1)
        )
    numerator, denominator = value.as_integer_ratio()
    return f"{Decimal(numerator) / denominator:.2e}".replace("+", "").replace("-", MINUS)


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The displayed entries of X, y, XᵀX and Xᵀy, for the raw columns. With weights, Xᵀ denotes XᵀW."""

    fit: Fit
    displayed_column_indices: list[int]

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> NormalEquations:
        fit = analysis.least_squares
        matrices = analysis.result_cache.get_or_compute(
            "derivation", lambda: cls(fit, list_first_two_and_last_indices(len(fit.terms)))
        )
        assert isinstance(matrices, cls)
        return matrices

    @cached_property
    def displayed_row_sample(self) -> RowSample:
        rows = np.array(list_first_two_and_last_indices(self.fit.n))
        return RowSample(rows, self.fit.design.build_weighted_xy_block(rows))

    @cached_property
    def displayed_x_columns(self) -> list[ExactVector]:
        """The displayed entries of X, as a list of columns."""
        design, rows = self.fit.design, self.displayed_row_sample.rows
        return [
            _compute_raw_column(design.features[j], design.get_predictor_values(rows), len(rows))
            for j in self.displayed_column_indices
        ]

    @property
    def displayed_y_values(self) -> Vector:
        return self.fit.design.response.values[self.displayed_row_sample.rows]

    @cached_property
    def displayed_gram_entries(self) -> list[ExactVector]:
        """XᵀX."""
        return [
            self.multiply_by_xt(self._unit_columns @ combination, scale)
            for combination, scale in self._raw_column_combinations
        ]

    @cached_property
    def displayed_xt_y_entries(self) -> ExactVector:
        """Xᵀy."""
        combination, scale = self._to_unit_column_coefficients(
            {0: self.fit.design.conditioned_to_raw_map.offset, len(self.fit.terms): Fraction(1)}
        )
        return self.multiply_by_xt(self._unit_columns @ combination, scale)

    def multiply_by_xt(self, vector: Vector, multiplier: Fraction) -> ExactVector:
        """Return `multiplier` · Xᵀv, where `vector` is v in the coordinates of the R factor."""
        norm = compute_norm(vector)
        cosines = self._unit_columns.T @ (vector / (norm or 1.0))
        cosines[np.abs(cosines) < _ROUNDING_TOLERANCE] = 0
        return [
            multiplier
            * scale
            * Fraction(norm)
            * Fraction(
                _zero_if_within_rounding_error(
                    float(combination @ cosines), np.abs(combination * cosines).sum()
                )
            )
            for combination, scale in self._raw_column_combinations
        ]

    @cached_property
    def _column_norms(self) -> Vector:
        return np.append(
            self.fit.r_factor.predictor_column_norms, compute_norm(self.fit.r_factor.r_column_of_response)
        )

    @cached_property
    def _unit_columns(self) -> Matrix:
        """The conditioned columns of [X y], each scaled to norm 1 unless it is 0."""
        return self.fit.r_factor.r / np.where(self._column_norms > 0, self._column_norms, 1.0)

    @cached_property
    def _raw_column_combinations(self) -> list[tuple[Vector, Fraction]]:
        indices, step = range(len(self.fit.terms)), self.fit.design.conditioned_to_raw_map.to_conditioned_step
        return [
            self._to_unit_column_coefficients(dict(enumerate(step([Fraction(i == j) for i in indices]))))
            for j in self.displayed_column_indices
        ]

    def _to_unit_column_coefficients(self, weights: SparseVector) -> tuple[Vector, Fraction]:
        """Return the combination `weights` as coefficients of `_unit_columns`, and their common scale
        factor.
        """
        contributions = {
            i: weight * Fraction(self._column_norms[i]) for i, weight in weights.items() if weight
        }
        scale, combination = (
            max(map(abs, contributions.values())) or Fraction(1),
            np.zeros(len(self._column_norms)),
        )
        combination[list(contributions)] = [
            float(contribution / scale) for contribution in contributions.values()
        ]
        return combination, scale


@dataclass(frozen=True, eq=False)
class DerivationValues:
    """The value of each line of the derivation for one parameter vector."""

    guess: Evaluation

    @cached_property
    def normal_equations(self) -> NormalEquations:
        """The equations for β. If σ has terms, they are weighted at the γ of `guess`."""
        return NormalEquations.from_analysis(self._weighted_guess.analysis)

    @property
    def displayed_weights(self) -> Vector:
        """The diagonal of W for the displayed rows: σ²/σᵢ²."""
        rows = self.normal_equations.displayed_row_sample.rows
        return np.full(len(rows), (self.guess.sigma / self.guess.noise_scale.compute_row_sigmas(rows)) ** 2)

    @property
    def displayed_exact_guess_coefficients(self) -> ExactVector:
        return [self.guess.exact_coefficients[j] for j in self.normal_equations.displayed_column_indices]

    @property
    def displayed_residuals(self) -> Vector:
        """y − ŷ for the displayed rows."""
        return self._weighted_residuals / self._sqrt_weights

    @property
    def displayed_row_log_densities(self) -> Vector:
        distribution = self.guess.analysis.noise_distribution
        sigmas = self.guess.noise_scale.compute_weighted_residual_sigmas(
            self.normal_equations.displayed_row_sample.rows
        )
        return np.log(self._sqrt_weights) - distribution.compute_nll_per_row(self._weighted_residuals, sigmas)

    @property
    def rss(self) -> Fraction:
        return Fraction(self.guess.residual_norm) ** 2

    @property
    def half_log_weight_sum(self) -> float:
        """½ Σ log w, which is subtracted from the NLL."""
        return -self.guess.analysis.least_squares.n * math.log(
            self.guess.analysis.sigma_factor_at_typical_weight
        )

    @property
    def nll_constant_term(self) -> float:
        """The part of the NLL that is independent of β."""
        analysis = self.guess.analysis
        return analysis.least_squares.n * (
            math.log(self.guess.noise_scale.typical_sigma) - analysis.noise_distribution.log_peak_density
        )

    @cached_property
    def nll_minus_constant_term(self) -> float:
        """The NLL minus `nll_constant_term`: the sum of the losses of the scaled residuals."""
        if not self.guess.analysis.result.has_quadratic_nll:
            return max(
                0.0,
                _zero_if_within_rounding_error(
                    self.guess.nll - self.nll_constant_term, abs(self.nll_constant_term)
                ),
            )
        ratio = self.guess.residual_norm / self.guess.sigma
        return ratio * ratio / 2

    @property
    def displayed_loss_sum(self) -> Fraction:
        """The value of the noise family's `NoiseDerivation.total_loss`."""
        factor = self.guess.analysis.noise_distribution.get_displayed_to_true_loss_ratio(self.guess.sigma)
        return Fraction(self.nll_minus_constant_term) * Fraction(factor)

    @cached_property
    def xt_residuals(self) -> ExactVector:
        """Xᵀr. It is computed from the difference to the best fit, so it is exactly 0 there."""
        # With σ(x), the fit at the guess's γ is computed separately, and differs from Fit's by rounding.
        factor = Fraction(0 if self.is_least_squares_solution else -1)
        return self.normal_equations.multiply_by_xt(self._weighted_guess.fitted_difference_from_ols, factor)

    @property
    def xt_x_beta(self) -> ExactVector:
        """XᵀXβ."""
        pairs = zip(self.normal_equations.displayed_xt_y_entries, self.xt_residuals, strict=True)
        return [
            (right - difference) * (abs(right - difference) > Fraction(_ROUNDING_TOLERANCE) * abs(right))
            for right, difference in pairs
        ]

    @property
    def is_least_squares_solution(self) -> bool:
        """Whether all normal equations hold, including those that are not displayed."""
        return self.guess.residual_norm * _ROUNDING_TOLERANCE >= compute_norm(
            self._weighted_guess.fitted_difference_from_ols
        )

    @cached_property
    def _weighted_guess(self) -> Evaluation:
        return evaluate_at_fixed_scale(self.guess)

    @property
    def _sqrt_weights(self) -> Vector | float:
        return self.guess.analysis.least_squares.design.compute_sqrt_weights(
            self.normal_equations.displayed_row_sample.rows
        )

    @cached_property
    def _weighted_residuals(self) -> Vector:
        block, weights = (
            self.normal_equations.displayed_row_sample.block,
            np.append(-self.guess.conditioned_coefficients, 1.0),
        )
        is_significant = np.abs(block @ weights) > _ROUNDING_TOLERANCE * (np.abs(block) @ np.abs(weights))
        return np.where(is_significant & bool(self.guess.residual_norm), block @ weights, 0.0)


def _zero_if_within_rounding_error(total: float, absolute_sum: float) -> float:
    return total if abs(total) > _ROUNDING_TOLERANCE * absolute_sum else 0.0


def _compute_raw_column(feature: Feature, values: Mapping[str, Vector], row_count: int) -> ExactVector:
    factors = [(evaluate_expression(base, values), power) for base, power in feature.powers]
    factors += [
        (m.family.evaluate(evaluate_expression(m.expression, values))[m.index], 1)
        for m in feature.basis_functions
    ]
    return [
        math.prod((Fraction(float(x[i])) ** power for x, power in factors), start=Fraction(1))
        for i in range(row_count)
    ]

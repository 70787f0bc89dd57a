"""The fits to a set of samples, and their comparison with the theoretical sampling distribution."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.fit.r_factor import compute_norm
from core.statistics.sampling.source import CONFIDENCE_LEVEL, SampleSource
from core.util.arrays import Index, Mask, Matrix, Vector

NORMAL_CRITICAL_VALUE = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2)
# The square root of the χ² quantile with two degrees of freedom.
_ELLIPSE_RADIUS = math.sqrt(-2 * math.log(1 - CONFIDENCE_LEVEL))
# Below this relative width, an ellipse is dominated by rounding error.
_MIN_ELLIPSE_WIDTH = 1e-11
# Below this relative width, an ellipse is rendered as a line.
_MIN_VISIBLE_WIDTH = 0.05


@dataclass(frozen=True)
class Coverage:
    """The empirical coverage of a region with nominal coverage 95%."""

    covered_count: int
    sample_count: int

    @classmethod
    def from_mask(cls, is_covered: Mask) -> Coverage:
        return cls(int(is_covered.sum()), len(is_covered))

    @property
    def covered_fraction(self) -> float:
        return self.covered_count / self.sample_count

    @property
    def monte_carlo_margin_of_error(self) -> float:
        """The 95% Monte Carlo margin of error of `covered_fraction` about the nominal coverage."""
        return NORMAL_CRITICAL_VALUE * math.sqrt(
            CONFIDENCE_LEVEL * (1 - CONFIDENCE_LEVEL) / self.sample_count
        )


@dataclass(frozen=True, eq=False)
class SampleIntervals:
    """The confidence intervals of one coefficient, for the samples in which they are defined."""

    # One-based.
    sample_numbers: Index
    # Rows of (lower bound, estimate, upper bound).
    bounds: Matrix
    covers_target: Mask


@dataclass(frozen=True, eq=False)
class SamplingEllipse:
    outline: Matrix
    is_inside: Mask
    # A rounded c such that plotting β₁ + c·β₂ against β₂ widens a thin ellipse. 0 if none is needed.
    shear: float


@dataclass(frozen=True, eq=False)
class VarianceEstimates:
    """σ̂² and s², in that order, for each sample."""

    # The variance that both estimate. If it would overflow it is 1, and the values are ratios to it.
    target: float
    is_ratio: bool
    values: tuple[Vector, ...]
    # Empty if there are no samples.
    means: tuple[float, ...]
    # The theoretical SD of s²/σ².
    relative_sd: float


@dataclass(frozen=True, eq=False)
class SampleFits:
    """The fits to a set of samples, with the arrays of `SampleBatch`.

    Statistics omit rank-deficient samples.
    """

    source: SampleSource
    shifts: Matrix
    rss: Vector
    errors: Matrix

    def __len__(self) -> int:
        return len(self.rss)

    @cached_property
    def full_rank_sample_indices(self) -> Index:
        return np.flatnonzero(~np.isnan(self.rss))

    @property
    def rank_deficient_sample_count(self) -> int:
        return len(self) - len(self.full_rank_sample_indices)

    def compute_one_coefficient_per_sample(self, column_index: int) -> Vector:
        return self.source.sampling_distribution_center[column_index] + self.source.classical_standard_errors[
            column_index
        ] * self._get_deviations_from_target_in_se(column_index)

    def get_theoretical_sd(self, column_index: int) -> float:
        """Return the theoretical standard deviation of the estimates of coefficient `column_index`."""
        return float(
            self.source.classical_standard_errors[column_index]
            * self.source.theoretical_se_ratios_and_directions[0][column_index]
        )

    def compute_z_scores(self, column_index: int) -> Vector:
        """Return each estimate's deviation from the target, in theoretical standard deviations."""
        return (
            self._get_deviations_from_target_in_se(column_index)
            / self.source.theoretical_se_ratios_and_directions[0][column_index]
        )

    def estimate_sd_with_margin(self, column_index: int) -> tuple[float, float]:
        """Return the SD of a coefficient's estimates, and its relative 95% Monte Carlo margin of error."""
        deviations = self._get_deviations_from_target_in_se(column_index)
        squares = (deviations - deviations.mean()) ** 2
        relative_sd = math.sqrt(squares.sum() / (len(squares) - 1))
        # The delta method, which allows for the kurtosis of the estimates.
        margin = (
            NORMAL_CRITICAL_VALUE * squares.std() / (2 * (squares.mean() or 1.0) * math.sqrt(len(squares)))
        )
        return float(self.source.classical_standard_errors[column_index] * relative_sd), float(margin)

    def compute_central_interval_mask(self, column_index: int) -> Mask:
        """Return whether each estimate lies in the theoretical central 95% interval."""
        return np.abs(self.compute_z_scores(column_index)) <= NORMAL_CRITICAL_VALUE

    def compute_expected_histogram_curve(self, column_index: int, bin_width: float) -> tuple[Vector, Vector]:
        """Return a grid of estimates, and the expected fraction of samples in a bin of `bin_width` at
        each.
        """
        scores, standard_error = np.linspace(-4.5, 4.5, 121), self.get_theoretical_sd(column_index)
        return self.source.sampling_distribution_center[
            column_index
        ] + standard_error * scores, bin_width / standard_error * NORMAL_DISTRIBUTION.compute_density(
            scores, 1
        )

    def compute_sampling_ellipse(self, x_index: int, y_index: int) -> SamplingEllipse | None:
        """Return the theoretical 95% ellipse of two coefficients, or None if they are perfectly
        correlated.
        """
        first, second = self.source.theoretical_se_ratios_and_directions[1][[x_index, y_index]]
        correlation = float(first @ second)
        if (relative_width := compute_norm(second - correlation * first)) < _MIN_ELLIPSE_WIDTH:
            return None
        x, y = self.compute_z_scores(x_index), self.compute_z_scores(y_index)
        angles = np.linspace(0, 2 * np.pi, 121)
        circle = _ELLIPSE_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
        outline = (
            circle
            @ np.array([[1, correlation], [0, relative_width]])
            * [self.get_theoretical_sd(x_index), self.get_theoretical_sd(y_index)]
        )
        is_inside = np.hypot(x, (y - correlation * x) / relative_width) <= _ELLIPSE_RADIUS
        ratio = self.get_theoretical_sd(x_index) / self.get_theoretical_sd(y_index)
        shear = round(-correlation * ratio, -math.floor(math.log10(relative_width * ratio / 5)))
        return SamplingEllipse(
            self.source.sampling_distribution_center[[x_index, y_index]] + outline,
            is_inside,
            shear * (relative_width < _MIN_VISIBLE_WIDTH),
        )

    def compute_confidence_interval_per_sample(self, column_index: int) -> SampleIntervals:
        """Return the confidence interval of coefficient `column_index` that each sample gives on its own."""
        half_widths = self.source.t_quantile * self.errors[self.full_rank_sample_indices, column_index]
        is_defined = ~np.isnan(half_widths)
        offsets = self.source.classical_standard_errors[column_index] * np.outer(half_widths, [-1, 0, 1])
        bounds = self.compute_one_coefficient_per_sample(column_index)[:, np.newaxis] + offsets
        covers_target = np.abs(self._get_deviations_from_target_in_se(column_index)) <= half_widths
        return SampleIntervals(
            self.full_rank_sample_indices[is_defined] + 1, bounds[is_defined], covers_target[is_defined]
        )

    @property
    def estimated_to_true_variance_ratios(self) -> tuple[Vector, Vector]:
        """σ̂² = RSS/N and s² = RSS/(N − k), each divided by the variance that it estimates."""
        fit, rss = self.source.fit, self.rss[self.full_rank_sample_indices] / self.source.variance
        return rss / fit.n, rss / fit.df_residual

    @property
    def noise_variance_estimates(self) -> VarianceEstimates:
        source = self.source
        is_ratio = not 1e-140 < source.noise_scale < 1e140
        target = 1.0 if is_ratio else source.variance * source.noise_scale**2
        values = tuple(target * vector for vector in self.estimated_to_true_variance_ratios)
        means = tuple(float(vector.mean()) for vector in values if len(vector))
        return VarianceEstimates(target, is_ratio, values, means, math.sqrt(2 / source.fit.df_residual))

    def _get_deviations_from_target_in_se(self, column_index: int) -> Vector:
        if column_index not in self._deviation_cache:
            self._deviation_cache[column_index] = np.vecdot(
                self.shifts, self.source.directions[column_index]
            )[self.full_rank_sample_indices]
        return self._deviation_cache[column_index]

    @cached_property
    def _deviation_cache(self) -> dict[int, Vector]:
        return {}

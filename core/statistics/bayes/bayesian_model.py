"""A fit's observations on the standardised scale, with the σ that is treated as known."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from core.estimators.fit.folds import FoldScheme, compute_r_factor_of_rows
from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.fit.result import Fit
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.ridge import compute_penalty_range
from core.estimators.methods.standardized_problem import (
    StandardizedProblem,
    get_raw_terms_in_conditioned_basis,
    make_column_dependencies_exact,
)
from core.estimators.methods.tuning import get_or_compute_validation_curve
from core.model.coordinates import to_float_vector
from core.statistics.bayes.posterior import Posterior, SufficientStatistics
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.cache import LruCache

DRAW_COUNT = 24
# The default prior is empirical Bayes only with strong evidence against τ = 0 (a Bayes factor of 20), and if
# no slope is shrunk by more than this many posterior SDs.
_MIN_LOG_BAYES_FACTOR, _MAX_SHRINKAGE_IN_SDS = 3.0, 0.5
# Within these limits, a subset of the rows is factorised within the frame budget.
_MAX_FRAME_OPERATIONS, _MAX_FRAME_TERMS = 2_000_000, 500


@dataclass(frozen=True, eq=False)
class BayesianModel:
    """A Bayesian linear model whose intercept is the centred response at the predictor means."""

    problem: StandardizedProblem
    sigma: float
    # A user-facing description of how `sigma` was estimated.
    sigma_source: str
    _statistics_cache: LruCache[SufficientStatistics] = field(default_factory=lambda: LruCache(4))
    _optimum_cache: LruCache[float] = field(default_factory=lambda: LruCache(4))

    @classmethod
    def from_fit(cls, fit: Fit, folds: FoldScheme, progress: Progress = ignore_progress) -> BayesianModel:
        """Build the model of `fit`. σ depends on neither the penalty nor the number of rows observed so
        far.
        """
        problem = StandardizedProblem.from_fit(fit, progress)
        if fit.sigma:
            model = cls(problem, fit.sigma, "least squares’ residual standard error")
        elif not fit.df_residual and fit.n >= 3 and fit.total_norm:
            error = float(
                get_or_compute_validation_curve(fit, Method(MethodKind.RIDGE), folds, progress).rmse.min()
            )
            error *= fit.design.sqrt_total_weight / math.sqrt(fit.n)
            model = cls(problem, error, "ridge’s least cross-validated error")
        else:
            response_sd = fit.total_norm / math.sqrt(fit.n) or abs(fit.design.response_center) / 10 or 1.0
            model = cls(problem, response_sd / 20, "a placeholder, as the fit is perfect")
        _ = model.default_posterior, model.standard_normal_draws
        return model

    @cached_property
    def full_data_statistics(self) -> SufficientStatistics:
        return self._build_statistics_from_r_factor(self.problem.r_factor.r, self.problem.row_count)

    @cached_property
    def default_posterior(self) -> Posterior:
        """The posterior given all rows, under the default prior.

        No control changes it, so it sets the axis ranges.
        """
        if self.is_default_empirical_bayes:
            assert self._empirical_bayes_posterior
            return self._empirical_bayes_posterior
        return self._weakly_informative_posterior

    @cached_property
    def is_default_empirical_bayes(self) -> bool:
        """Whether the default prior is at the marginal likelihood's peak, and not weakly informative.

        A peak that is barely above τ = 0, or too narrow for some slope, gives intervals that miss the truth.
        """
        peak, weak = self._empirical_bayes_posterior, self._weakly_informative_posterior
        if peak is None:
            return False
        if peak.penalty <= weak.penalty:
            return True
        statistics = self.full_data_statistics
        null_log_likelihood = statistics.compute_log_marginal_likelihood(self.sigma, 1e300)
        if peak.log_marginal_likelihood - null_log_likelihood < _MIN_LOG_BAYES_FACTOR:
            return False
        if len(statistics.singular_values) >= statistics.row_count - 1:
            return True  # The weak prior would interpolate the rows.
        return bool((np.abs(peak.mode - weak.mode)[1:] <= _MAX_SHRINKAGE_IN_SDS * peak.slope_sds).all())

    @cached_property
    def _empirical_bayes_posterior(self) -> Posterior | None:
        penalty = self.get_cached_empirical_bayes_penalty(self.full_data_statistics)
        return None if penalty is None else Posterior(self.full_data_statistics, self.sigma, penalty)

    @cached_property
    def _weakly_informative_posterior(self) -> Posterior:
        """The posterior whose τ is the SD of the response, or the noise of a row if that is larger."""
        statistics = self.full_data_statistics
        total_norm = math.hypot(statistics.residual_norm, compute_norm(statistics.projected_y))
        prior_sd = (
            max(total_norm, self.sigma * math.sqrt(statistics.row_count)) / statistics.sqrt_total_weight
        )
        return Posterior(statistics, self.sigma, self.convert_prior_sd_to_penalty(prior_sd))

    @cached_property
    def standard_normal_draws(self) -> Matrix:
        return np.random.default_rng(0).normal(size=(DRAW_COUNT, len(self.problem.scale_factors) + 1))

    @cached_property
    def penalty_bounds(self) -> tuple[float, float]:
        """The range of λ, from a negligible prior to a prior that dominates the data."""
        low, high = compute_penalty_range(self.full_data_statistics.singular_values)
        default = self.default_posterior.penalty
        optimum = self.get_cached_empirical_bayes_penalty(self.full_data_statistics) or default
        return min(max(low, 1e-14 * high), default / 10), max(high, 10 * optimum)

    @property
    def prior_sd_bounds(self) -> tuple[float, float]:
        """`penalty_bounds` expressed as τ, in ascending order."""
        max_sd, min_sd = (
            Posterior(self.full_data_statistics, self.sigma, penalty).prior_sd
            for penalty in self.penalty_bounds
        )
        return min_sd, max_sd

    def convert_prior_sd_to_penalty(self, prior_sd: float) -> float:
        """Return λ = σ²/τ², where τ is `prior_sd`."""
        return (self.sigma / prior_sd) ** 2

    def get_cached_empirical_bayes_penalty(self, statistics: SufficientStatistics) -> float | None:
        """Return the cached λ that maximises the marginal likelihood, or None if it has no maximum."""
        return (
            self._optimum_cache.get_or_compute(
                statistics, lambda: statistics.find_max_marginal_likelihood_penalty(self.sigma) or 0.0
            )
            or None
        )

    def is_within_frame_budget(self, row_count: int) -> bool:
        term_count = len(self.problem.scale_factors) + 1
        is_small = (
            term_count <= _MAX_FRAME_TERMS
            and row_count * term_count * min(row_count, term_count) <= _MAX_FRAME_OPERATIONS
        )
        return is_small or row_count in (0, self.problem.row_count)

    def get_sufficient_statistics_of_first_rows(
        self, row_count: int, progress: Progress = ignore_progress
    ) -> SufficientStatistics:
        """Return the sufficient statistics of the first `row_count` rows, standardised as the full data
        is.
        """
        if row_count == self.problem.row_count:
            return self.full_data_statistics
        design = self.problem.design

        def compute_sufficient_statistics() -> SufficientStatistics:
            r_factor = RFactor(compute_r_factor_of_rows(design, np.arange(row_count), progress))
            return self._build_statistics_from_r_factor(
                make_column_dependencies_exact(design, r_factor).r, row_count
            )

        return self._statistics_cache.get_or_compute(row_count, compute_sufficient_statistics)

    def standardize_columns(self, columns: Matrix) -> Matrix:
        """Convert `columns` from the design's conditioned basis to the standardised scale."""
        centered = columns - columns[:, :1] * self._column_means
        unmixed = centered.copy()
        for j, expansion in get_raw_terms_in_conditioned_basis(self.problem.design).items():
            unmixed[:, j] = centered[:, list(expansion)] @ to_float_vector(expansion.values())
        return np.column_stack([columns[:, 0], unmixed[:, 1:] * self.problem.scale_factors])

    def to_conditioned_coefficients(self, coefficients: Vector) -> Vector:
        """Convert standardised `coefficients` to the conditioned coefficients γ used for prediction."""
        conditioned = self.problem.to_conditioned_coefficients(coefficients[np.newaxis, 1:])[0]
        conditioned[0] = coefficients[0] - self._column_means[1:] @ conditioned[1:]
        return conditioned

    @cached_property
    def _column_means(self) -> Vector:
        first_row = self.problem.r_factor.r_columns_of_predictors[0]
        means: Vector = first_row / first_row[0]
        return means

    def _build_statistics_from_r_factor(self, r: Matrix, row_count: int) -> SufficientStatistics:
        weights = self.problem.design.weights
        log_sqrt_weight_sum = 0.0 if weights is None else float(np.log(weights[:row_count]).sum()) / 2
        return SufficientStatistics.from_augmented_matrix(
            np.column_stack([self.standardize_columns(r[:, :-1]), r[:, -1]]), row_count, log_sqrt_weight_sum
        )

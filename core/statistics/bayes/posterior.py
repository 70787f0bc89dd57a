"""The posterior under a flat prior on the intercept and N(0, σ²/λ) on each slope.

One singular value decomposition serves every λ. Coefficients have the intercept first.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import compute_norm, compute_r_of_qr
from core.util.arrays import Matrix, Vector
from core.util.cache import LruCache

_SQRT_TWO_PI = math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """Sufficient statistics of a set of observations, independent of the prior."""

    row_count: int
    # Given slopes b, the optimal intercept is y_mean − x_means · b, with SD σ / sqrt_total_weight.
    y_mean: float
    x_means: Vector
    sqrt_total_weight: float
    # The SVD of the centred columns, and the projection of y onto each left singular vector.
    singular_values: Vector
    vt: Matrix
    projected_y: Vector
    # The norm of the least-squares residual.
    residual_norm: float
    # Σ log √w.
    log_sqrt_weight_sum: float = 0.0

    @classmethod
    def from_augmented_matrix(
        cls, block: Matrix, row_count: int, log_sqrt_weight_sum: float = 0.0
    ) -> SufficientStatistics:
        """Build the statistics from `block`: rows of [1 X y], or any matrix with the same Gram matrix."""
        if not len(block):
            slope_count = block.shape[1] - 2
            return cls(
                0, 0.0, np.zeros(slope_count), 0.0, np.empty(0), np.empty((0, slope_count)), np.empty(0), 0.0
            )
        r = compute_r_of_qr(np.array(block, order="F"))
        u, d, vt = np.linalg.svd(r[1:, 1:-1], full_matrices=False)
        # The rank tolerance uses the uncentred scale, because centring identical rows leaves only rounding
        # error.
        scale = max(d.max(initial=0.0), np.abs(r[0, 1:-1]).max(initial=0.0))
        rank = int(np.count_nonzero(d > 1e-13 * math.sqrt(r.shape[1]) * scale))
        projected_y, means = r[1:, -1] @ u[:, :rank], r[0] / r[0, 0]
        residual_norm = compute_norm(r[1:, -1] - u[:, :rank] @ projected_y)
        return cls(
            row_count,
            means[-1],
            means[1:-1],
            abs(r[0, 0]),
            d[:rank],
            vt[:rank],
            projected_y,
            residual_norm,
            log_sqrt_weight_sum,
        )

    def split_into_row_and_null_space(self, slopes: Matrix) -> tuple[Matrix, Matrix]:
        """Return the row-space coordinates and the null-space component of each row of `slopes`.

        At full rank the null-space component has no columns. The result is cached, because it is
        independent of the prior and slow with thousands of slopes.
        """

        def compute_row_and_null_components() -> tuple[Matrix, Matrix]:
            projection = slopes @ self.vt.T
            return projection, slopes - projection @ self.vt if len(self.singular_values) < len(
                self.x_means
            ) else slopes[:, :0]

        return self._projection_cache.get_or_compute(slopes.tobytes(), compute_row_and_null_components)

    @cached_property
    def _projection_cache(self) -> LruCache[tuple[Matrix, Matrix]]:
        return LruCache(8)

    def compute_log_marginal_likelihood(self, sigma: float, penalty: float) -> float:
        """Return log ∫ p(y | β) p(β) dβ, with density 1 for the intercept's flat prior.

        Requires `row_count` > 0.
        """
        eigenvalues = self.singular_values * self.singular_values
        quadratic_form = (self.residual_norm / sigma) ** 2 + (self.projected_y / sigma) ** 2 @ (
            penalty / (eigenvalues + penalty)
        )
        constant = self.log_sqrt_weight_sum - (self.row_count - 1) * math.log(_SQRT_TWO_PI * sigma)
        return float(
            constant
            - math.log(self.sqrt_total_weight)
            - (np.log1p(eigenvalues / penalty).sum() + quadratic_form) / 2
        )

    def find_max_marginal_likelihood_penalty(self, sigma: float) -> float | None:
        """Return the λ that maximises the marginal likelihood, or None if the supremum is at τ = 0."""
        if not len(self.singular_values):
            return None
        eigenvalues, squared_z_scores = (
            self.singular_values * self.singular_values,
            (self.projected_y / sigma) ** 2,
        )

        def compute_twice_log_bayes_factors(log_penalties: Vector) -> Vector:
            """Return twice the log marginal likelihood ratio against the intercept-only model."""
            ratios = eigenvalues / np.exp(log_penalties)[:, np.newaxis]
            return (squared_z_scores * ratios / (1 + ratios) - np.log1p(ratios)).sum(axis=1)

        # There may be several local maxima, so a grid search finds the global one and finer grids refine it.
        low, high = (
            math.log(eigenvalues[-1] / (1 + squared_z_scores.max())) - 1,
            math.log(eigenvalues[0]) + 14,
        )
        for _ in range(4):
            log_penalties = np.linspace(low, high, 201)
            log_ratios = compute_twice_log_bayes_factors(log_penalties)
            best_index = int(np.argmax(log_ratios))
            low, high = log_penalties[max(best_index - 1, 0)], log_penalties[min(best_index + 1, 200)]
        return math.exp(log_penalties[best_index]) if log_ratios[best_index] > 0 else None


@dataclass(frozen=True, eq=False)
class Posterior:
    """The Gaussian posterior of β. With no observations the intercept is undefined, and has mean and SD 0."""

    statistics: SufficientStatistics
    sigma: float
    # At 0 the posterior is the likelihood, restricted to the row space of the data.
    penalty: float

    @property
    def prior_sd(self) -> float:
        """τ, the prior SD of each slope."""
        return self.sigma / math.sqrt(self.penalty) if self.penalty else math.inf

    @property
    def log_marginal_likelihood(self) -> float:
        return self.statistics.compute_log_marginal_likelihood(self.sigma, self.penalty)

    @cached_property
    def mode(self) -> Vector:
        statistics = self.statistics
        slopes = (
            statistics.singular_values
            / (statistics.singular_values * statistics.singular_values + self.penalty)
            * statistics.projected_y
        ) @ statistics.vt
        return np.append(statistics.y_mean - statistics.x_means @ slopes, slopes)

    @property
    def slope_sds(self) -> Vector:
        """The marginal posterior SD of each slope."""
        squared_loadings = self.statistics.vt**2
        null_space_fractions = np.maximum(1 - squared_loadings.sum(axis=0), 0)
        is_full_rank = len(squared_loadings) == len(null_space_fractions)
        relative_variances = (self._principal_axis_sds / self.sigma) ** 2 @ squared_loadings
        if not is_full_rank:
            relative_variances += null_space_fractions / self.penalty
        return np.asarray(self.sigma * np.sqrt(relative_variances))

    def split_covariance_by_null_space(self, x: Matrix) -> tuple[Matrix, Matrix]:
        """Return, for each row of `x`, the row-space covariance factor of xᵀβ and the null-space
        component of x.
        """
        projection, null_component = self.statistics.split_into_row_and_null_space(
            x[:, 1:] - x[:, :1] * self.statistics.x_means
        )
        return np.column_stack(
            [x[:, 0] * self._centered_intercept_sd, projection * self._principal_axis_sds]
        ), null_component

    def compute_covariance_factor(self, x: Matrix) -> Matrix:
        """Return L such that LLᵀ is the covariance of Xβ, where X is `x`."""
        covariance_factor, null_component = self.split_covariance_by_null_space(x)
        return np.hstack([covariance_factor, self.prior_sd * null_component])

    def compute_mean_response_sds(self, x: Matrix) -> Vector:
        """Return the posterior SD of xᵀβ for each row of `x`."""
        factor = self.compute_covariance_factor(x)
        scale = np.abs(factor).max(initial=0.0) or 1.0  # Scaling prevents overflow in the squares.
        sds: Vector = scale * np.linalg.norm(factor / scale, axis=1)
        return sds

    def compute_coefficient_draws(self, standard_normals: Matrix) -> Matrix:
        """Return one draw of β per row of `standard_normals`.

        The symmetric square root of the covariance makes the draws continuous in the parameters.
        """
        statistics = self.statistics
        projection, null_component = statistics.split_into_row_and_null_space(standard_normals[:, 1:])
        slope_offsets = (projection * self._principal_axis_sds) @ statistics.vt
        if null_component.size:
            slope_offsets += self.prior_sd * null_component
        return self.mode + np.column_stack(
            [
                standard_normals[:, 0] * self._centered_intercept_sd - slope_offsets @ statistics.x_means,
                slope_offsets,
            ]
        )

    @property
    def _principal_axis_sds(self) -> Vector:
        return self.sigma / np.sqrt(self.statistics.singular_values**2 + self.penalty)

    @property
    def _centered_intercept_sd(self) -> float:
        return self.sigma / self.statistics.sqrt_total_weight if self.statistics.row_count else 0.0

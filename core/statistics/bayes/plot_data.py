"""Bivariate marginals of the coefficients, and the predictive density along one predictor."""

import math
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.statistics.bayes.posterior import Posterior, SufficientStatistics
from core.util.arrays import Matrix, Vector

IndexPair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class BivariateGaussian:
    """A Gaussian over two coefficients, with the others marginalised out."""

    center: Vector
    # Principal axes, as rows, and the SD along each. An infinite SD means a flat density along that axis.
    directions: Matrix
    sds: Vector

    @classmethod
    def from_prior(cls, pair: IndexPair, prior_sd: float) -> BivariateGaussian:
        """Return the prior of the coefficients at `pair`: flat for the intercept, N(0, `prior_sd`²) for a
        slope.
        """
        return cls(np.zeros(2), np.eye(2), np.array([prior_sd if j else math.inf for j in pair]))

    @classmethod
    def from_posterior(cls, pair: IndexPair, posterior: Posterior) -> BivariateGaussian:
        if not posterior.statistics.row_count:
            return cls.from_prior(pair, posterior.prior_sd)
        return cls._from_covariance_factor(
            posterior.mode[list(pair)],
            posterior.compute_covariance_factor(_build_selection_matrix(pair, posterior)),
        )

    @classmethod
    def from_likelihood(
        cls, pair: IndexPair, statistics: SufficientStatistics, sigma: float
    ) -> BivariateGaussian:
        """Return the likelihood of the coefficients at `pair`, flat along unidentified directions."""
        if not statistics.row_count:
            return cls.from_prior(pair, math.inf)
        flat_prior_posterior = Posterior(statistics, sigma, 0.0)
        covariance_factor, null_component = flat_prior_posterior.split_covariance_by_null_space(
            _build_selection_matrix(pair, flat_prior_posterior)
        )
        center, null_gaussian = (
            flat_prior_posterior.mode[list(pair)],
            cls._from_covariance_factor(np.zeros(2), null_component),
        )
        is_flat = null_gaussian.sds > 1e-7
        if not is_flat.any():
            return cls._from_covariance_factor(center, covariance_factor)
        sds = np.hypot.reduce(null_gaussian.directions @ covariance_factor, axis=1)
        return cls(center, null_gaussian.directions, np.where(is_flat, math.inf, sds))

    @property
    def flat_direction_count(self) -> int:
        return int(np.isinf(self.sds).sum())

    @property
    def marginal_sds(self) -> Vector:
        """The SD of each coefficient, ignoring the flat directions."""
        marginal_sds: Vector = np.hypot(*(self.directions * np.nan_to_num(self.sds, posinf=0)[:, np.newaxis]))
        return marginal_sds

    def compute_contour(self, sd_multiple: float, max_radii: Vector | float) -> Matrix:
        """Return the closed contour at `sd_multiple` SDs, with its semi-axes limited to `max_radii`."""
        if self.flat_direction_count:
            unit_contour = np.array([[1.0, 1], [-1, 1], [-1, -1], [1, -1], [1, 1]])
        else:
            angles = np.linspace(0, 2 * np.pi, 73)
            unit_contour = np.column_stack([np.cos(angles), np.sin(angles)])
        return self.center + (unit_contour * np.minimum(sd_multiple * self.sds, max_radii)) @ self.directions

    @classmethod
    def _from_covariance_factor(cls, center: Vector, factor: Matrix) -> BivariateGaussian:
        u, sds, _ = np.linalg.svd(np.hstack([factor, np.zeros((2, 2))]), full_matrices=False)
        return cls(center, u.T, sds)


@dataclass(frozen=True, eq=False)
class PredictiveDistribution:
    """p(y | x, data): at each x, a normal density whose variance includes the noise and the uncertainty
    of β.
    """

    x: Vector
    means: Vector
    sds: Vector

    @classmethod
    def from_posterior(
        cls, posterior: Posterior, x: Vector, columns: Matrix, response_center: float, sigmas: Vector | float
    ) -> PredictiveDistribution:
        return cls(
            x,
            response_center + columns @ posterior.mode,
            np.hypot(posterior.compute_mean_response_sds(columns), sigmas),
        )

    def compute_density_surface(self, u: Vector, y_min: float, y_max: float) -> Matrix:
        """Return vertices indexed [x, u, xyz] at standardised residuals `u`, with y clipped to [`y_min`,
        `y_max`].
        """
        means, sds = self.means[:, np.newaxis], self.sds[:, np.newaxis]
        y = np.clip(means + sds * u, y_min, y_max)
        density = NORMAL_DISTRIBUTION.compute_density((y - means) / sds, 1.0) / sds
        return np.stack(np.broadcast_arrays(self.x[:, np.newaxis], y, density), axis=-1)


def _build_selection_matrix(pair: IndexPair, posterior: Posterior) -> Matrix:
    return np.equal.outer(pair, np.arange(len(posterior.mode))).astype(float)


def compute_mode_curve_and_sampled_curves(
    posterior: Posterior, standard_normals: Matrix, columns: Matrix, response_center: float
) -> tuple[Vector, Matrix]:
    """Return E[y | x] at each row of `columns`, for the mode and for one draw per row of
    `standard_normals`.
    """
    return response_center + columns @ posterior.mode, response_center + posterior.compute_coefficient_draws(
        standard_normals
    ) @ columns.T

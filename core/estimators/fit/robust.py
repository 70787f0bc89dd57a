"""Maximum likelihood under non-Gaussian noise.

The search starts from least squares and uses its orthonormal coordinates, which already account for
units, offsets, dependent columns and fixed coefficients.
"""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.families.family import NoiseFamily, zero_negligible_residuals
from core.estimators.fit.fit_result import MaximumLikelihoodDefaults
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.estimators.fit.solve import add_step_along_basis
from core.model.coordinates import ExactVector, to_float_vector
from core.util.arrays import Progress, Vector, ignore_progress


@dataclass(frozen=True, eq=False)
class RobustFit(MaximumLikelihoodDefaults):
    """The `FitResult` of a non-Gaussian noise family."""

    noise_distribution: NoiseFamily
    # The least-squares fit of the same model, with the same fixed coefficients.
    least_squares: Fit
    exact_conditioned_coefficients: ExactVector
    # σ̂. It is 0, and there is no likelihood, when enough rows are fitted exactly.
    sigma_mle: float
    log_likelihood: float | None
    # The fit with nothing fixed, if this one came from `refit_constrained`.
    unconstrained: RobustFit | None = None
    is_sigma_fixed: bool = False

    supports_inference = False
    has_quadratic_nll = False
    r_squared = None

    @property
    def fitting_method_phrase(self) -> str:
        return f"under {self.noise_distribution.display_name} noise"

    @cached_property
    def conditioned_coefficients(self) -> Vector:
        return to_float_vector(self.exact_conditioned_coefficients)

    @cached_property
    def exact_coefficients(self) -> ExactVector:
        return self.least_squares.design.conditioned_to_raw_map.to_raw_coefficients(
            self.exact_conditioned_coefficients
        )

    @cached_property
    def coefficients(self) -> Vector:
        return self.least_squares.set_aliased_to_nan(to_float_vector(self.exact_coefficients))

    @property
    def residual_norm(self) -> float:
        return compute_norm(
            self.least_squares.r_factor.compute_rotated_residual(
                to_float_vector(self.exact_conditioned_coefficients)
            )
        )

    @property
    def is_perfect(self) -> bool:
        return self.least_squares.is_perfect

    @property
    def aic(self) -> float | None:
        return self._compute_information_criterion(2)

    @property
    def bic(self) -> float | None:
        return self._compute_information_criterion(math.log(self.least_squares.n))

    @property
    def aliased_terms(self) -> Container[str]:
        return self.least_squares.dependent

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.sigma_mle or self.is_perfect:
            return self.least_squares.warnings
        return (*self.least_squares.warnings, self.noise_distribution.unbounded_likelihood_warning)

    def refit_with_fixed_parameters(
        self, least_squares: Fit, fixed_sigma: float | None, progress: Progress
    ) -> RobustFit:
        constrained = fit_under_non_gaussian_noise(
            least_squares, self.noise_distribution, fixed_sigma, progress
        )
        return replace(constrained, unconstrained=self, is_sigma_fixed=fixed_sigma is not None)

    def _compute_information_criterion(self, cost_per_parameter: float) -> float | None:
        """Return AIC or BIC. Both count σ as estimated, so they are None if it is fixed."""
        return (
            None
            if self.is_sigma_fixed
            else self.least_squares.compute_information_criterion(cost_per_parameter, self.log_likelihood)
        )


def fit_under_non_gaussian_noise(
    fit: Fit, noise: NoiseFamily, fixed_sigma: float | None = None, progress: Progress = ignore_progress
) -> RobustFit:
    """Return the maximum-likelihood fit under `noise`, at `fixed_sigma` if it is given.

    `fit` is the least-squares fit, with any fixed coefficients.
    """
    if fit.is_perfect:
        return RobustFit(noise, fit, fit.solution.conditioned_coefficients, fixed_sigma or 0.0, None)
    # The columns of q and the residuals have root mean square 1, so tolerances are dimensionless.
    q, residuals, residual_scale = np.empty((fit.n, fit.rank)), np.empty(fit.n), fit.sigma_mle
    for rows, block, block_residuals in iter_q_and_residual_blocks(
        fit, lambda fraction: progress(0.1 * fraction)
    ):
        q[rows], residuals[rows] = block * math.sqrt(fit.n), block_residuals / residual_scale
    scaled_sigma = None if fixed_sigma is None else fixed_sigma / residual_scale
    step = (
        noise.find_mle_step_from_least_squares(q, residuals, scaled_sigma, progress)
        if fit.rank
        else np.zeros(0)
    )
    final_residuals = zero_negligible_residuals(residuals - q @ step)
    nll = noise.compute_total_nll(final_residuals, scaled_sigma) + fit.n * math.log(
        residual_scale / math.sqrt(fit.design.geometric_mean_weight)
    )
    gamma = add_step_along_basis(
        fit.solution.conditioned_coefficients,
        fit.solution.null_space_basis,
        fit.solution.inverse @ step * (residual_scale * math.sqrt(fit.n)),
    )
    sigma = fixed_sigma or residual_scale * noise.estimate_sigma(final_residuals)
    return RobustFit(noise, fit, gamma, sigma, -nll if sigma else None)

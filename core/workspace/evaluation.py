"""The goodness of fit of one θ. Under Gaussian noise it costs O(k²), independent of the row count."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import RFactor, compute_design_r_factor, compute_norm, compute_r_of_qr
from core.estimators.fit.result import compute_weighted_residuals
from core.estimators.fit.scale import MAX_LOG_RATIO, NoiseScale, VaryingScale
from core.estimators.fit.scale_search import reweight_design
from core.estimators.fit.solve import solve_least_squares
from core.estimators.methods.tuning import as_regularized
from core.model.coordinates import ExactVector, subtract_exactly_to_floats, to_float_vector
from core.util.arrays import Index, Progress, Vector, ignore_progress
from core.workspace.analysis import Analysis, RowSample
from core.workspace.state import Parameters

_ZERO = Fraction(0)
# With more terms than this, exact differences would exceed the frame budget.
_MAX_EXACT_TERMS = 100


@dataclass(frozen=True, eq=False)
class Evaluation:
    analysis: Analysis
    exact_coefficients: ExactVector
    exact_conditioned_coefficients: ExactVector
    sigma: float
    # The raw slopes of γ, if σ has terms. None selects those of the best fit.
    exact_scale_slopes: tuple[Fraction, ...] | None = None

    @classmethod
    def from_parameters(cls, analysis: Analysis, parameters: Parameters) -> Evaluation:
        design = analysis.least_squares.design
        raw = [parameters.coefficients.get(term, _ZERO) for term in design.terms]
        names = analysis.scale_fit.scale_parameter_names if analysis.scale_fit else ()
        return cls(
            analysis,
            raw,
            design.conditioned_to_raw_map.to_conditioned_coefficients(raw),
            parameters.sigma,
            tuple(parameters.coefficients.get(name, _ZERO) for name in names) or None,
        )

    @classmethod
    def from_best_fit(cls, analysis: Analysis) -> Evaluation:
        return cls(
            analysis,
            analysis.result.exact_coefficients,
            analysis.result.exact_conditioned_coefficients,
            analysis.mle_sigma_or_placeholder,
        )

    @classmethod
    def from_constrained_fit(
        cls,
        analysis: Analysis,
        fixed_coefficients: tuple[tuple[int, Fraction], ...],
        fixed_sigma: float | None,
    ) -> Evaluation:
        """Return the least-squares fit given `fixed_coefficients` and `fixed_sigma`, from the R factor."""
        if not analysis.result.is_maximum_likelihood:  # Only σ can be fixed then.
            return replace(
                cls.from_best_fit(analysis), sigma=fixed_sigma or analysis.mle_sigma_or_placeholder
            )
        fit = analysis.least_squares
        gamma = (
            solve_least_squares(fit.design, fit.r_factor, dict(fixed_coefficients)).conditioned_coefficients
            if fixed_coefficients
            else fit.solution.conditioned_coefficients
        )
        evaluation = cls(analysis, fit.design.conditioned_to_raw_map.to_raw_coefficients(gamma), gamma, 1.0)
        return replace(evaluation, sigma=fixed_sigma or evaluation.sigma_mle)

    @property
    def parameters(self) -> Parameters:
        coefficients = dict(zip(self.analysis.least_squares.terms, self.exact_coefficients, strict=True))
        return Parameters(coefficients | self.scale_slopes, self.sigma)

    @cached_property
    def scale_slopes(self) -> dict[str, Fraction]:
        """The raw slopes of γ by parameter name. Empty if σ has no terms."""
        if not (fit := self.analysis.scale_fit):
            return {}
        slopes = self.exact_scale_slopes or fit.exact_scale_slopes
        return dict(zip(fit.scale_parameter_names, slopes, strict=True))

    @cached_property
    def varying_scale(self) -> VaryingScale | None:
        """`noise_scale` if σ has terms. Its `coefficients` are γ, with the intercept."""
        fit = self.analysis.scale_fit
        return fit.build_varying_scale(self.sigma, list(self.scale_slopes.values())) if fit else None

    @cached_property
    def is_reweighted(self) -> bool:
        """Whether γ's slopes differ from the best fit's, and so do the weights of the rows."""
        fit = self.analysis.scale_fit
        return fit is not None and self.exact_scale_slopes not in (None, fit.exact_scale_slopes)

    @property
    def r_factor(self) -> RFactor:
        """The R factor weighted at this γ. It is estimated from a sample if `is_nll_approximate`."""
        if not self.is_reweighted:
            return self.analysis.least_squares.r_factor
        cache = self.analysis.reweighted_r_factor_cache
        if not self.analysis.is_histogram_sampled:
            return cache.get_or_compute(self.exact_scale_slopes, lambda: self._sample_r_factor)
        return cache.get_cached(self.exact_scale_slopes) or self._sample_r_factor

    @cached_property
    def reweighted_sample_residuals(self) -> Vector:
        """The residuals of the histogram's sample, weighted at this γ. It requires scale terms."""
        return self._sample_residuals * self._sample_weight_factors

    @cached_property
    def coefficients(self) -> Vector:
        return to_float_vector(self.exact_coefficients)

    @cached_property
    def conditioned_coefficients(self) -> Vector:
        return to_float_vector(self.exact_conditioned_coefficients)

    @cached_property
    def fitted_difference_from_ols(self) -> Vector:
        """R(γ − γ̂), whose norm is the distance between these fitted values and those of least squares."""
        fit = self.analysis.least_squares
        if len(fit.terms) > _MAX_EXACT_TERMS:
            return fit.r_factor.r_columns_of_predictors @ (
                self.conditioned_coefficients - fit.conditioned_coefficients
            )
        return fit.r_factor.r_columns_of_predictors @ subtract_exactly_to_floats(
            self.exact_conditioned_coefficients, fit.solution.conditioned_coefficients
        )

    @property
    def residual_norm(self) -> float:
        """The norm of the residuals, weighted at this γ if σ has terms."""
        if not self.is_reweighted:
            return self._residual_norm_at_fitted_weights
        if not self.is_nll_approximate:
            return compute_norm(self.r_factor.compute_rotated_residual(self.conditioned_coefficients))
        # A sample estimates the effect of reweighting far more accurately than the norm itself.
        ratio = compute_norm(self.reweighted_sample_residuals) / (compute_norm(self._sample_residuals) or 1.0)
        return self._residual_norm_at_fitted_weights * ratio

    @cached_property
    def _residual_norm_at_fitted_weights(self) -> float:
        # By Pythagoras' theorem, so that rounding cannot make a guess better than the best fit.
        fit, distance = self.analysis.least_squares, compute_norm(self.fitted_difference_from_ols)
        # Between equivalent solutions for dependent columns, `distance` is only rounding error.
        if fit.dependent and distance <= 1e-15 * float(
            np.abs(self.conditioned_coefficients) @ fit.r_factor.predictor_column_norms
        ):
            return fit.residual_norm
        return math.hypot(fit.residual_norm, distance)

    @property
    def is_perfect_fit(self) -> bool:
        """Whether every residual is 0, up to rounding."""
        fit = self.analysis.least_squares
        return fit.is_perfect and self.residual_norm <= 1e-12 * fit.total_norm

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm

    @property
    def nll(self) -> float:
        """The negative log-likelihood: extrapolated from a sample if `is_nll_approximate`, else exact."""
        analysis = self.analysis
        if analysis.result.has_quadratic_nll:
            return analysis.least_squares.compute_nll(self.residual_norm, self.sigma)
        exact_nll = analysis.nll_cache.get_cached(self._nll_cache_key)
        if exact_nll is not None:
            return exact_nll
        if not self.is_nll_approximate or analysis.log_likelihood is None:
            return self._nll_extrapolated_from_sample
        # A sample estimates the difference from the best fit far more accurately than the NLL itself.
        return (
            self._nll_extrapolated_from_sample
            - Evaluation.from_best_fit(analysis)._nll_extrapolated_from_sample
            - analysis.log_likelihood
        )

    @property
    def is_nll_approximate(self) -> bool:
        analysis = self.analysis
        if not analysis.is_histogram_sampled:
            return False
        if self.is_reweighted:
            return analysis.reweighted_r_factor_cache.get_cached(self.exact_scale_slopes) is None
        return (
            not analysis.result.has_quadratic_nll
            and analysis.nll_cache.get_cached(self._nll_cache_key) is None
        )

    def cache_exact_nll(self, progress: Progress = ignore_progress) -> None:
        """Compute the NLL from all rows and cache it, so that `nll` is exact."""
        if not self.is_nll_approximate:
            return
        if scale := self.varying_scale:
            design = reweight_design(scale.design, scale.compute_row_log_ratios(slice(None)))
            self.analysis.reweighted_r_factor_cache.get_or_compute(
                self.exact_scale_slopes, lambda: compute_design_r_factor(design, progress)
            )
        else:
            self.analysis.nll_cache.get_or_compute(
                self._nll_cache_key,
                lambda: self._extrapolate_nll_to_all_rows(
                    compute_weighted_residuals(
                        self.analysis.least_squares.design, self.conditioned_coefficients, progress
                    ),
                    slice(None),
                ),
            )

    @property
    def r_squared(self) -> float | None:
        """R², which is negative if the guess is worse than the mean."""
        return self.analysis.least_squares.compute_r_squared(self.residual_norm)

    @property
    def excess_nll_over_best_fit(self) -> float | None:
        """The NLL minus the best fit's, including any penalty. None if the likelihood is unbounded."""
        max_log_likelihood, regularized = self.analysis.log_likelihood, as_regularized(self.analysis.result)
        if max_log_likelihood is None:
            return None
        if regularized and not regularized.method.is_penalized:
            # Negative values are possible for a guess with more terms or components.
            return self.nll + max_log_likelihood
        return max(0.0, self.nll + max_log_likelihood + self.excess_penalty_over_best_fit)

    @property
    def sigma_mle(self) -> float:
        """The maximum-likelihood σ given these coefficients."""
        if not self.analysis.result.has_quadratic_nll:
            return (
                self.analysis.noise_distribution.estimate_sigma(
                    self.compute_weighted_sample_residuals(self.analysis.histogram_sample)
                )
                or self.analysis.mle_sigma_or_placeholder
            )
        return (
            self.residual_norm / math.sqrt(self.analysis.least_squares.n)
            or self.analysis.mle_sigma_or_placeholder
        )

    @cached_property
    def noise_scale(self) -> NoiseScale:
        """The noise scale implied by this θ. `sigma` is only the value of its slider."""
        return self.varying_scale or self.analysis.least_squares.build_noise_scale(self.sigma)

    @cached_property
    def weighted_point_residuals(self) -> Vector:
        """√w (y − ŷ) of each plotted point. If σ has terms, w includes the best fit's (σ/σᵢ)²."""
        return self.compute_weighted_sample_residuals(self.analysis.points)

    @cached_property
    def unweighted_point_residuals(self) -> Vector:
        """y − ŷ of each plotted point."""
        return self.weighted_point_residuals / self.analysis.least_squares.design.compute_sqrt_weights(
            self.analysis.points.rows
        )

    @cached_property
    def noise_sigma_per_plotted_point(self) -> Vector:
        """σᵢ of each drawn point, in the units of y."""
        rows = self.analysis.points.rows
        return np.broadcast_to(self.noise_scale.compute_row_sigmas(rows), len(rows))

    @cached_property
    def likelihood_per_plotted_point(self) -> Vector:
        return self.analysis.noise_distribution.compute_density(
            self.unweighted_point_residuals, self.noise_sigma_per_plotted_point
        )

    @cached_property
    def point_nlls(self) -> Vector:
        """Each plotted point's contribution to the NLL. It stays finite where the density underflows."""
        return self.analysis.noise_distribution.compute_nll_per_row(
            self.unweighted_point_residuals, self.noise_sigma_per_plotted_point
        )

    def compute_weighted_sample_residuals(self, sample: RowSample) -> Vector:
        """Return the weighted residuals of the rows in `sample`."""
        if self.is_perfect_fit:  # Otherwise rounding error would give each residual a sign.
            return np.zeros(len(sample.rows))
        return sample.block @ np.append(-self.conditioned_coefficients, 1.0)

    @cached_property
    def excess_penalty_over_best_fit(self) -> float:
        """The penalty minus the best fit's, scaled by 1 / 2σ² like the RSS in the NLL."""
        return self.analysis.result.compute_penalty_minus_fit_penalty(self.exact_coefficients, self.sigma)

    @cached_property
    def _sample_residuals(self) -> Vector:
        return self.compute_weighted_sample_residuals(self.analysis.histogram_sample)

    @cached_property
    def _sample_weight_factors(self) -> Vector:
        """The factors that take the rows of the histogram's sample from the weights at γ̂ to those at γ."""
        fit, scale = self.analysis.scale_fit, self.varying_scale
        if not (fit and scale):
            raise ValueError("The model has no scale terms.")
        change = np.subtract(fit.noise_scale.centered_coefficients, scale.centered_coefficients)
        return np.exp(np.clip(self.analysis.sample_scale_columns @ change, -MAX_LOG_RATIO, MAX_LOG_RATIO))

    @cached_property
    def _sample_r_factor(self) -> RFactor:
        sample = self.analysis.histogram_sample
        factors = self._sample_weight_factors * math.sqrt(self.analysis.least_squares.n / len(sample.rows))
        return RFactor(compute_r_of_qr(sample.block * factors[:, np.newaxis]))

    @property
    def _nll_cache_key(self) -> tuple[bytes, float]:
        return self.conditioned_coefficients.tobytes(), self.sigma

    @cached_property
    def _nll_extrapolated_from_sample(self) -> float:
        return self._extrapolate_nll_to_all_rows(self._sample_residuals, self.analysis.histogram_sample.rows)

    def _extrapolate_nll_to_all_rows(self, residuals: Vector, rows: Index | slice) -> float:
        """Return the NLL of all rows, extrapolated from the weighted `residuals` of `rows`."""
        sigmas = self.noise_scale.compute_weighted_residual_sigmas(rows)
        mean_nll = float(self.analysis.noise_distribution.compute_nll_per_row(residuals, sigmas).mean())
        return self.analysis.least_squares.n * (
            mean_nll + math.log(self.analysis.sigma_factor_at_typical_weight)
        )

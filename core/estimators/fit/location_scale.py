"""The joint maximum-likelihood fit of the mean and of log σ(x) = γᵀz(x), under Gaussian noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from core.estimators.fit.ols import fit_design, refit_with_fixed_coefficients
from core.estimators.fit.result import Fit, compute_weighted_residuals
from core.estimators.fit.scale import MAX_LOG_RATIO, NoiseScale, VaryingScale
from core.estimators.fit.scale_search import (
    WeightedResiduals,
    minimize_weighted_rss,
    refit_weighted_residuals,
    reweight_design,
)
from core.estimators.fit.solve import add_step_along_basis
from core.estimators.fit.threads import limit_blas_threads
from core.estimators.fit.unbounded_scale import (
    check_no_group_is_fitted_exactly,
    check_sigma_has_not_collapsed,
    create_collapse_error,
)
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import SCALE_PREFIX, Design
from core.util.arrays import Matrix, Progress, Vector, build_step_progress_callback, ignore_progress
from core.util.errors import InputError
from core.util.text import join_with_conjunction

# Leaves an error small enough that, on large data, one step with β re-estimated usually suffices.
_START_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False, kw_only=True)
class LocationScaleFit(Fit):
    """The joint maximum, as the weighted least-squares fit at γ̂.

    `design.weights` is the model's weights times (σ/σ(xᵢ))², where σ is the geometric mean of σ(xᵢ) and
    equals `sigma_mle`. So the weighted residuals are σ rᵢ/σᵢ.
    """

    # The fit of the same mean, with the same fixed β, and the model's own weights.
    constant_sigma_fit: Fit
    # The least-squares fit of 0 on Z, given the fixed slopes of γ. It holds Z's design, R factor and rank.
    scale_basis: Fit
    # The slopes of γ̂, in the order of `scale_parameter_names`, with 0 for an aliased term.
    exact_scale_slopes: tuple[Fraction, ...]

    fitting_method_phrase = "by maximum likelihood"

    @property
    def sigma(self) -> float | None:
        """σ̂. The standard errors of a joint fit have no degrees-of-freedom correction."""
        return self.sigma_mle

    @property
    def parameter_count(self) -> int:
        return self.rank + self.scale_basis.rank

    @property
    def f(self) -> None:
        return None

    def compute_r_squared(self, residual_norm: float) -> None:
        """Return None: with weights that depend on γ, R² does not measure the fit."""

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        if not self.scale_basis.dependent:
            return self.constant_sigma_fit.warnings
        names = join_with_conjunction([f"“{term}”" for term in self.scale_basis.dependent])
        return (
            *self.constant_sigma_fit.warnings,
            f"σ(x) leaves out {names}: constant, or an exact combination of its other terms.",
        )

    @property
    def scale_terms(self) -> tuple[str, ...]:
        """The name of each entry of γ, with the intercept first."""
        return self.scale_basis.terms

    @cached_property
    def scale_parameter_names(self) -> tuple[str, ...]:
        """The keys of γ's slopes in `Parameters.coefficients` and in the locks."""
        return tuple(SCALE_PREFIX + term for term in self.scale_terms[1:])

    @property
    def fixed_scale_slopes(self) -> dict[str, Fraction]:
        """The slopes of γ that were fixed instead of estimated, by parameter name."""
        return {SCALE_PREFIX + term: value for term, value in self.scale_basis.fixed_coefficients.items()}

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return *self.terms, *self.scale_parameter_names

    @property
    def exact_parameters(self) -> dict[str, Fraction]:
        return dict(
            zip(self.parameter_names, [*self.exact_coefficients, *self.exact_scale_slopes], strict=True)
        )

    @property
    def fixed_parameters(self) -> dict[str, Fraction]:
        return {**self.fixed_coefficients, **self.fixed_scale_slopes}

    @cached_property
    def noise_scale(self) -> VaryingScale:
        return self.build_varying_scale(self.sigma_mle, self.exact_scale_slopes)

    def build_noise_scale(self, sigma: float) -> NoiseScale:
        return self.build_varying_scale(sigma, self.exact_scale_slopes)

    def build_varying_scale(self, sigma: float, slopes: ExactVector) -> VaryingScale:
        """Return the scale with the raw `slopes` of γ, and the geometric mean `sigma`."""
        return VaryingScale(
            sigma,
            self.constant_sigma_fit.design,
            self.design,
            tuple(_to_centered_coefficients(self.scale_basis, slopes).tolist()),
        )

    @cached_property
    def scale_coefficients(self) -> Vector:
        """γ̂, with NaN for an aliased term."""
        return self.scale_basis.set_aliased_to_nan(self.noise_scale.coefficients)

    @cached_property
    def scale_standard_errors(self) -> Vector:
        """The standard errors of γ̂, from Cov(γ) = (2ZᵀZ)⁻¹."""
        basis = self.scale_basis
        return basis.compute_se_from_covariance_root(basis.whitening_matrix / math.sqrt(2))


def as_location_scale(result: object) -> LocationScaleFit | None:
    return result if isinstance(result, LocationScaleFit) else None


def get_constant_sigma_fit(fit: Fit) -> Fit:
    """Return `fit` without any terms of σ, so that its design has only the model's own weights."""
    return fit.constant_sigma_fit if isinstance(fit, LocationScaleFit) else fit


def fit_mean_and_scale(design: Design, progress: Progress = ignore_progress) -> Fit:
    """Return the Gaussian maximum-likelihood fit of `design`: least squares, unless it has scale terms."""
    if design.scale_design is None:
        return fit_design(design, progress)
    return _maximize_joint_likelihood(
        fit_design(design, build_step_progress_callback(progress, 0, 4)),
        fit_design(design.scale_design, lambda _: progress(0.25)),
        progress,
    )


def refit_mean_and_scale(
    fit: Fit, fixed_values: Mapping[str, Fraction], progress: Progress = ignore_progress
) -> Fit:
    """Return the unconstrained `fit` refitted with `fixed_values`: entries of β, and slopes of γ."""
    if not (fixed_values and isinstance(fit, LocationScaleFit)):
        return refit_with_fixed_coefficients(fit, fixed_values, progress)
    terms_by_name = dict(zip(fit.scale_parameter_names, fit.scale_terms[1:], strict=True))
    coefficients = {name: value for name, value in fixed_values.items() if name not in terms_by_name}
    slopes = {terms_by_name[name]: value for name, value in fixed_values.items() if name in terms_by_name}
    return _maximize_joint_likelihood(
        refit_with_fixed_coefficients(fit.constant_sigma_fit, coefficients, lambda _: progress(0)),
        refit_with_fixed_coefficients(fit.scale_basis, slopes, lambda _: progress(0)),
        progress,
    )


def _maximize_joint_likelihood(constant_fit: Fit, basis: Fit, progress: Progress) -> LocationScaleFit:
    """Return the maximum that is reached from `constant_fit`, or raise InputError if σ collapses to 0."""
    if constant_fit.is_perfect:
        raise InputError(
            "The mean fits every row exactly, so the likelihood is unbounded and σ(x) cannot be estimated."
        )
    # The first whitened column is constant, so the others are centred.
    inverse = basis.solution.inverse[:, 1:] * math.sqrt(basis.n)
    with limit_blas_threads():
        columns = _evaluate_combinations(
            basis.design,
            np.column_stack([basis.solution.directions @ inverse, basis.conditioned_coefficients]),
        )
        free_columns, start = columns[:, :-1], columns[:, -1]
        if np.abs(start).max() > MAX_LOG_RATIO:
            raise InputError("The locked slopes of log σ are too large to compute with. Unlock them.")
        check_no_group_is_fitted_exactly(constant_fit, free_columns)

        def check_iterate(log_ratios: Vector, residual_norm: float) -> None:
            progress(0.3)
            check_sigma_has_not_collapsed(constant_fit, log_ratios, residual_norm)

        residuals = compute_weighted_residuals(
            constant_fit.design, constant_fit.conditioned_coefficients, lambda _: progress(0.25)
        )
        # With β fixed the problem is convex, and a step needs no factorisation of X.
        step = minimize_weighted_rss(
            free_columns,
            start,
            partial(WeightedResiduals.from_fixed_residuals, residuals),
            check_iterate,
            _START_TOLERANCE,
        )
        step += minimize_weighted_rss(
            free_columns,
            start + free_columns @ step,
            partial(refit_weighted_residuals, constant_fit, free_columns, progress=lambda _: progress(0.5)),
            check_iterate,
        )
        design = reweight_design(constant_fit.design, start + free_columns @ step)
    fit = refit_with_fixed_coefficients(
        fit_design(design, build_step_progress_callback(progress, 3, 4)),
        constant_fit.fixed_coefficients,
        lambda _: progress(1),
    )
    if fit.is_perfect or fit.rank < constant_fit.rank:
        raise create_collapse_error(constant_fit, start + free_columns @ step)
    conditioned = add_step_along_basis(
        basis.solution.conditioned_coefficients, basis.solution.null_space_basis, inverse @ step
    )
    return LocationScaleFit(
        *(getattr(fit, field.name) for field in fields(Fit)),
        constant_sigma_fit=constant_fit,
        scale_basis=basis,
        exact_scale_slopes=tuple(basis.design.conditioned_to_raw_map.to_raw_coefficients(conditioned)[1:]),
    )


def _evaluate_combinations(design: Design, combinations: Matrix) -> Matrix:
    """Return the conditioned columns of `design` times `combinations`, for every row."""
    values = np.empty((design.row_count, combinations.shape[1]), order="F")
    for rows in design.iter_row_block_slices():
        values[rows] = design.build_weighted_xy_block(rows)[:, :-1] @ combinations
    return values


def _to_centered_coefficients(basis: Fit, slopes: ExactVector) -> Vector:
    """Return the conditioned γ with the raw `slopes`, and the intercept that gives γᵀz a mean of 0."""
    conditioned = basis.design.conditioned_to_raw_map.to_conditioned_step([Fraction(0), *slopes])
    coefficients = to_float_vector([Fraction(0), *conditioned[1:]])
    coefficients[0] = -basis.column_means @ coefficients
    return coefficients

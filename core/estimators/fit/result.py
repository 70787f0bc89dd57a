"""A least-squares fit and its statistics."""

import math
import sys
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit import fit_warnings
from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.fit.fit_result import MaximumLikelihoodDefaults
from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.fit.scale import ConstantScale, NoiseScale
from core.estimators.fit.solve import LeastSquaresSolution
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import Design
from core.model.terms import Term
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError


@dataclass(frozen=True, eq=False)
class Fit(MaximumLikelihoodDefaults):
    """The β that minimises RSS = ‖y − Xβ‖².

    An undefined statistic is None, or NaN inside an array, and `warnings` gives the reason.
    """

    design: Design
    r_factor: RFactor
    solution: LeastSquaresSolution
    # Each aliased term, with the terms of which it is a linear combination.
    dependent: dict[str, tuple[str, ...]]
    residual_norm: float
    # The residual norm of the model with no predictors.
    total_norm: float
    # The coefficients that were fixed instead of estimated.
    fixed_coefficients: Mapping[str, Fraction] = field(default_factory=dict)

    supports_inference = True
    has_quadratic_nll = True
    noise_distribution = NORMAL_DISTRIBUTION
    fitting_method_phrase = "by least squares"

    @property
    def least_squares(self) -> Fit:
        return self

    @property
    def aliased_terms(self) -> Container[str]:
        return self.dependent

    @property
    def exact_conditioned_coefficients(self) -> ExactVector:
        return self.solution.conditioned_coefficients

    def refit_with_fixed_parameters(
        self, least_squares: Fit, fixed_sigma: float | None, progress: Progress
    ) -> Fit:
        return least_squares

    @property
    def terms(self) -> tuple[str, ...]:
        return self.design.terms

    @property
    def n(self) -> int:
        return self.design.row_count

    @property
    def rank(self) -> int:
        return len(self.solution.null_space_basis)

    @property
    def df_residual(self) -> int:
        return self.n - self.rank

    @property
    def parameter_count(self) -> int:
        """The number of estimated parameters. σ counts as one, as in R."""
        return self.rank + 1

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The names of the entries of β, and of the slopes of γ if σ has terms."""
        return self.terms

    @property
    def exact_parameters(self) -> dict[str, Fraction]:
        """The estimate of each of `parameter_names`."""
        return dict(zip(self.terms, self.exact_coefficients, strict=True))

    @property
    def fixed_parameters(self) -> Mapping[str, Fraction]:
        """The fixed entries of β, and of γ if σ has terms."""
        return self.fixed_coefficients

    @cached_property
    def column_means(self) -> Vector:
        """The weighted means of the conditioned columns, given an intercept. R's first row has their sums."""
        first_row = self.r_factor.r_columns_of_predictors[0]
        return first_row / first_row[0]

    def build_noise_scale(self, sigma: float) -> NoiseScale:
        """Return the scale that is `sigma` for the weighted residuals of this fit."""
        return ConstantScale(sigma, self.design)

    @property
    def is_perfect(self) -> bool:
        return self.residual_norm == 0

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return fit_warnings.build_degenerate_fit_warnings(
            self.design, self.dependent, self.is_perfect, self.total_norm == 0
        )

    @cached_property
    def exact_coefficients(self) -> ExactVector:
        """β, with 0 for an aliased term."""
        return self.design.conditioned_to_raw_map.to_raw_coefficients(self.solution.conditioned_coefficients)

    @cached_property
    def coefficients(self) -> Vector:
        if any(0 < abs(value) < sys.float_info.min for value in self.exact_coefficients):
            raise InputError("A coefficient is too small for a 64-bit float. Rescale the columns.")
        return self.set_aliased_to_nan(to_float_vector(self.exact_coefficients))

    @cached_property
    def conditioned_coefficients(self) -> Vector:
        """γ̂: the coefficients in the design's conditioned basis."""
        return to_float_vector(self.solution.conditioned_coefficients)

    @cached_property
    def whitening_matrix(self) -> Matrix:
        """The matrix that orthonormalises the conditioned columns: X · `whitening_matrix` = Q."""
        return self.solution.directions @ self.solution.inverse

    def build_q_rows(self, rows: slice | Index) -> Matrix:
        """Return `rows` of Q, the orthonormal basis of the weighted columns."""
        return self.design.build_weighted_xy_block(rows)[:, :-1] @ self.whitening_matrix

    @cached_property
    def standard_errors(self) -> Vector:
        """The classical standard errors of β."""
        return self.compute_se_from_covariance_root(
            self.whitening_matrix * (np.nan if self.sigma is None else self.sigma)
        )

    def compute_se_from_covariance_root(self, root: Matrix) -> Vector:
        """Return the standard errors of β, given a square `root` of the covariance of γ."""
        # The scale of `root` is multiplied into the exact weights, which could otherwise overflow.
        scale = float(np.nan_to_num(np.abs(root).max(initial=0.0))) or 1.0
        rows, exact_scale, root = (
            self.design.conditioned_to_raw_map.sparse_matrix_rows,
            Fraction(scale),
            root / scale,
        )
        standard_errors = np.array(
            [
                compute_norm(to_float_vector(exact_scale * w for w in row.values()) @ root[list(row)])
                for row in rows
            ]
        )
        is_undefined = [term in self.fixed_coefficients or self.sigma is None for term in self.terms]
        return np.where(is_undefined, np.nan, self.set_aliased_to_nan(standard_errors))

    @property
    def t_values(self) -> Vector:
        return self.compute_t_tests(self.standard_errors)[0]

    @property
    def p_values(self) -> Vector:
        return self.compute_t_tests(self.standard_errors)[1]

    def compute_t_tests(self, standard_errors: Vector, df: int | None = None) -> tuple[Vector, Vector]:
        """Return the t statistics and two-sided p-values of the coefficients, given `standard_errors`.

        `df`, here and in the methods for intervals, defaults to `df_residual`.
        """
        from scipy.special import stdtr  # Deferred, to keep scipy.special out of start-up.

        t = self.coefficients / np.where(standard_errors > 0, standard_errors, np.nan)
        return t, np.asarray(2 * stdtr(self.df_residual if df is None else df, -np.abs(t)))

    def confidence_intervals(
        self, level: float = 0.95, standard_errors: Vector | None = None, df: int | None = None
    ) -> Matrix:
        """Return the lower and upper bound at confidence `level`, with one row per term."""
        half_width = self.compute_critical_t(level, df) * (
            self.standard_errors if standard_errors is None else standard_errors
        )
        return np.column_stack([self.coefficients - half_width, self.coefficients + half_width])

    def compute_critical_t(self, level: float, df: int | None = None) -> float:
        """Return the half-width, in standard errors, of an interval at confidence `level`."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise InputError(f"A confidence level lies between 0 and 1, and {level} does not.")
        return float(stdtrit(self.df_residual if df is None else df, (1 + level) / 2))

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm

    @property
    def sigma(self) -> float | None:
        """s = √(RSS / (N − rank)), the residual standard error."""
        return self.residual_norm / math.sqrt(self.df_residual) if self.df_residual else None

    @property
    def sigma_mle(self) -> float:
        """σ̂ = √(RSS / N)."""
        return self.residual_norm / math.sqrt(self.n)

    @property
    def log_likelihood(self) -> float | None:
        return None if self.is_perfect else -self.compute_nll(self.residual_norm, self.sigma_mle)

    @property
    def aic(self) -> float | None:
        return self.compute_information_criterion(2, self.log_likelihood)

    @property
    def bic(self) -> float | None:
        return self.compute_information_criterion(math.log(self.n), self.log_likelihood)

    @property
    def r_squared(self) -> float | None:
        """Uncentred when the model has no intercept."""
        r_squared = self.compute_r_squared(self.residual_norm)
        return r_squared if r_squared is None or self.fixed_coefficients else max(0.0, r_squared)

    @property
    def adj_r_squared(self) -> float | None:
        if self.r_squared is None or not self.df_residual:
            return None
        return 1 - (1 - self.r_squared) * (self.n - self.design.has_intercept) / self.df_residual

    @property
    def f_df(self) -> tuple[int, int]:
        return self.rank - self.design.has_intercept, self.df_residual

    @property
    def f(self) -> float | None:
        """The F statistic against the model with no predictors."""
        if self.is_perfect or self.fixed_coefficients or not self.f_df[0]:
            return None
        explained = compute_norm(
            self.r_factor.r_columns_of_predictors[self.design.has_intercept :] @ self.conditioned_coefficients
        )
        ratio = explained / self.residual_norm
        return ratio * ratio * self.df_residual / self.f_df[0]

    @property
    def f_p(self) -> float | None:
        from scipy.special import fdtrc

        return None if self.f is None else float(fdtrc(*self.f_df, self.f))

    @property
    def residuals(self) -> Vector:
        """y − ŷ, unweighted."""
        return compute_weighted_residuals(
            self.design, self.conditioned_coefficients
        ) / self.design.compute_sqrt_weights(slice(None))

    @property
    def fitted_values(self) -> Vector:
        return self.design.response.values - self.residuals

    def compute_nll(self, residual_norm: float, sigma: float) -> float:
        """Return (N/2) log(2πσ²) + RSS/(2σ²) for any β whose weighted residual has `residual_norm`."""
        ratio, typical_sigma = residual_norm / sigma, sigma / math.sqrt(self.design.geometric_mean_weight)
        return self.n * (math.log(typical_sigma) - NORMAL_DISTRIBUTION.log_peak_density) + 0.5 * ratio * ratio

    def compute_r_squared(self, residual_norm: float) -> float | None:
        """Return R² for any β whose residual has `residual_norm`, or None if the response is constant."""
        if not self.total_norm:
            return None
        ratio = residual_norm / self.total_norm
        return 1 - ratio * ratio

    def compute_information_criterion(
        self, cost_per_parameter: float, log_likelihood: float | None
    ) -> float | None:
        """Return AIC or BIC, according to `cost_per_parameter`."""
        return (
            None if log_likelihood is None else cost_per_parameter * self.parameter_count - 2 * log_likelihood
        )

    def set_aliased_to_nan(self, values: Vector) -> Vector:
        """Return `values` with NaN for each aliased term."""
        return np.where([term in self.dependent for term in self.terms], np.nan, values)


def compute_weighted_residuals(design: Design, gamma: Vector, progress: Progress = ignore_progress) -> Vector:
    """Return √w (y − Xγ) for every row of `design`."""
    residuals, combination = np.empty(design.row_count), np.append(-gamma, 1.0)
    for rows in design.iter_row_block_slices():
        residuals[rows] = design.build_weighted_xy_block(rows) @ combination
        progress(rows.stop / design.row_count)
    return residuals


def is_aliased_or_saturated(fit: Fit) -> bool:
    """Return whether `fit` has aliased terms or no residual degrees of freedom."""
    return bool(fit.dependent) or (fit.rank == fit.n and fit.n > 2)  # Two rows cannot be cross-validated.


def find_aliased_terms_to_remove(fit: Fit) -> list[Term]:
    """Return the fully aliased terms, or else the first term that has an aliased column."""
    # Saturated: the aliased terms are merely the last, and the fit stays exact without them.
    if fit.rank == fit.n:
        return []
    aliased_flags = {
        term: [fit.terms[j] in fit.dependent for j in term_indices]
        for term, term_indices in fit.design.term_ranges.items()
    }
    terms = [t for t, flags in aliased_flags.items() if all(flags)] or [
        t for t in aliased_flags if any(aliased_flags[t])
    ][:1]
    return terms if fit.design.has_intercept or len(terms) < len(aliased_flags) else []

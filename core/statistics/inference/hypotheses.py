"""Joint tests of coefficients: Wald F tests, and the likelihood-ratio test of fixed coefficients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from core.estimators.fit.covariance import (
    MAX_SINGLE_CLUSTER_FRACTION,
    SINGULARITY_TOLERANCE,
    Covariance,
    CovarianceKind,
)
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.estimators.fit.solve import solve_least_squares
from core.model.coordinates import ExactVector, to_float_vector
from core.model.terms import Term
from core.util.arrays import Matrix, Progress, Vector, ignore_progress


@dataclass(frozen=True)
class FTest:
    f: float
    df: tuple[int, int]

    @property
    def p_value(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(*self.df, self.f))


@dataclass(frozen=True)
class TermTest:
    # None if the term is aliased or the standard errors are undefined.
    test: FTest | None
    # The interactions that contain the term, which are omitted from its test.
    containing_terms: tuple[Term, ...]
    # Why robust errors give no test, as a clause. Empty if there is a test, or no such reason.
    undefined_reason: str = ""


@dataclass(frozen=True)
class LikelihoodRatioTest:
    chi_squared: float
    df: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.chi_squared))


def compute_type_ii_joint_f_tests(
    covariance: Covariance, progress: Progress = ignore_progress
) -> dict[Term, TermTest]:
    """Return Type II tests of the categorical and multi-column terms that have no fixed coefficient."""
    fit, tests = covariance.fit, {}
    design = fit.design
    for term, indices in design.term_ranges.items():
        is_joint = len(indices) > 1 or any(design.features[j].basis_functions for j in indices)
        if not is_joint or any(fit.terms[j] in fit.fixed_coefficients for j in indices):
            continue
        containing_terms = tuple(
            other for other in design.term_ranges if len(other) > len(term) and set(term) < set(other)
        )
        interaction_columns = [
            j
            for other in containing_terms
            for j in design.term_ranges[other]
            if fit.terms[j] not in fit.fixed_coefficients
        ]
        test = _compute_f_test(covariance, indices, interaction_columns)
        tests[term] = (
            TermTest(test, containing_terms)
            if isinstance(test, FTest)
            else TermTest(None, containing_terms, test)
        )
        progress(indices.stop / len(fit.terms))
    return tests


def compute_overall_f_test(covariance: Covariance) -> FTest | str:
    """Return the F test against the null model, or a possibly empty clause on why it is undefined.

    With a fixed coefficient, the null model is not nested in the fit.
    """
    fit = covariance.fit
    if fit.f is None or covariance.undefined_reason:
        return ""
    if covariance.options.kind is CovarianceKind.CLASSICAL:
        return FTest(fit.f, fit.f_df)
    return _compute_f_test(covariance, range(fit.design.has_intercept, len(fit.terms)), [])


def compute_likelihood_ratio_test(unconstrained: Fit, constrained: Fit) -> LikelihoodRatioTest | None:
    """Return the test of `constrained` against `unconstrained`.

    Return None if their ranks are equal, or if the unconstrained likelihood is unbounded.
    """
    if unconstrained.design.scale_design:
        return compute_joint_likelihood_ratio_test(unconstrained, constrained)
    if unconstrained.is_perfect or unconstrained.rank == constrained.rank:
        return None
    ratio = (
        compute_norm(_compute_fitted_difference(unconstrained, constrained.solution.conditioned_coefficients))
        / unconstrained.residual_norm
    )
    return LikelihoodRatioTest(
        unconstrained.n * math.log1p(ratio * ratio), unconstrained.rank - constrained.rank
    )


def compute_joint_likelihood_ratio_test(large: Fit, small: Fit) -> LikelihoodRatioTest | None:
    """Return the test of `small`, nested in `large`, when σ may have terms. None if nothing is tested."""
    df = large.parameter_count - small.parameter_count
    if not df or large.log_likelihood is None or small.log_likelihood is None:
        return None
    return LikelihoodRatioTest(max(0.0, 2 * (large.log_likelihood - small.log_likelihood)), df)


def compute_likelihood_ratio_intervals(fit: Fit) -> Matrix:
    """Return each coefficient's 95% likelihood-ratio interval, as rows of (low, high).

    They are NaN if σ has terms, since the profile likelihood then has no closed form.
    """
    from scipy.special import chdtri

    multiplier = math.sqrt(fit.df_residual * math.expm1(chdtri(1, 0.05) / fit.n))
    half_widths = fit.standard_errors * (np.nan if fit.is_perfect or fit.design.scale_design else multiplier)
    return np.column_stack([fit.coefficients - half_widths, fit.coefficients + half_widths])


def compute_subspace_added_by_columns(
    fit: Fit, columns: Sequence[int], fixed: Mapping[str, Fraction]
) -> tuple[Matrix, Vector]:
    """Return an orthonormal basis of what the raw `columns` add to the others, and the fit's projection
    on it.

    Both are in the coordinates of the fit's Q. The `fixed` coefficients are not among the others.
    """
    design, indices = fit.design, set(columns)
    if not fit.dependent and all(
        design.conditioned_to_raw_map.sparse_matrix_rows[j].keys() <= indices for j in columns
    ):
        # These raw coefficients are 0 exactly when the conditioned ones are, so no refit is needed.
        basis, r = np.linalg.qr(fit.whitening_matrix[columns].T)
        return basis, np.asarray(np.linalg.solve(r.T, fit.conditioned_coefficients[columns]), float)
    values = {j: fixed[name] for j, name in enumerate(fit.terms) if name in fixed}
    reduced_solution = solve_least_squares(design, fit.r_factor, values | dict.fromkeys(columns, Fraction(0)))
    reduced_basis = to_q_coordinates(
        fit, fit.r_factor.r_columns_of_predictors @ reduced_solution.directions @ reduced_solution.inverse
    )
    basis = np.linalg.qr(reduced_basis, mode="complete").Q[:, reduced_basis.shape[1] :]
    return basis, basis.T @ to_q_coordinates(
        fit, _compute_fitted_difference(fit, reduced_solution.conditioned_coefficients)
    )


def to_q_coordinates(fit: Fit, vectors: Matrix) -> Matrix:
    """Convert `vectors` from the coordinates of the R factor to those of the fit's Q."""
    return (fit.r_factor.r_columns_of_predictors @ fit.whitening_matrix).T @ vectors


def _compute_fitted_difference(fit: Fit, coefficients: ExactVector) -> Vector:
    return fit.r_factor.r_columns_of_predictors @ to_float_vector(
        a - b for a, b in zip(fit.solution.conditioned_coefficients, coefficients, strict=True)
    )


def compute_wald_statistic(covariance: Covariance, basis: Matrix, projection: Vector) -> float | str:
    """Return the Wald statistic for the hypothesis that the fit's `projection` on `basis` is 0.

    `basis` has orthonormal columns in the coordinates of the fit's Q. If the statistic is undefined,
    return a possibly empty clause that says why.
    """
    fit, constraint_count = covariance.fit, len(projection)
    if not fit.sigma or covariance.undefined_reason:
        return ""
    projection = projection / fit.sigma
    if covariance.options.kind is not CovarianceKind.CLASSICAL and constraint_count:
        if covariance.cluster_count and constraint_count > covariance.test_degrees_of_freedom:
            return (
                f"it has {constraint_count:,} constraints, and {covariance.cluster_count:,} clusters allow "
                f"at most {covariance.test_degrees_of_freedom:,}"
            )
        if (single_cluster_basis := covariance.single_cluster_basis) is not None and (
            np.linalg.norm(basis.T @ single_cluster_basis, 2) > MAX_SINGLE_CLUSTER_FRACTION
        ):
            return covariance.single_cluster_explanation_text
        covariance_factor = (
            basis.T
            @ to_q_coordinates(fit, fit.r_factor.r_columns_of_predictors @ covariance.root)
            / fit.sigma
        )
        directions, singular_values, _ = np.linalg.svd(covariance_factor, full_matrices=False)
        if singular_values.min() < SINGULARITY_TOLERANCE:
            return "the robust covariance of its coefficients is singular"
        projection = directions.T @ projection / singular_values
    return compute_norm(projection) * compute_norm(projection)


def _compute_f_test(
    covariance: Covariance, columns: Sequence[int], interaction_columns: Sequence[int]
) -> FTest | str:
    """Return the test that the raw coefficients at `columns` are 0, or a clause on why it is undefined."""
    fit, difference, df = covariance.fit, 0.0, 0
    if not fit.sigma or covariance.undefined_reason:
        return ""
    for sign, tested_columns in ((1, [*columns, *interaction_columns]), (-1, interaction_columns)):
        if tested_columns:
            basis, projection = compute_subspace_added_by_columns(fit, tested_columns, fit.fixed_coefficients)
            if isinstance(statistic := compute_wald_statistic(covariance, basis, projection), str):
                return statistic
            difference, df = difference + sign * statistic, df + sign * len(projection)
    return FTest(max(difference, 0.0) / df, (df, covariance.test_degrees_of_freedom)) if df else ""

"""The language-independent plan of a script: which columns it fits, and how they are conditioned."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from core.estimators.fit.conditioning import (
    MAX_SOLVABLE_CONDITION,
    MAX_UNSCALED_CONDITION,
    compute_scaled_condition_number,
)
from core.estimators.fit.covariance import Covariance
from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.methods.tuning import as_regularized
from core.io.export.scripts.scale_plan import ScalePlan
from core.io.export.subject import ExportSubject
from core.model.basis import compute_rounded_mean
from core.model.coordinates import SparseVector, to_float_vector
from core.model.expression import Expression, evaluate_expression
from core.model.features import Feature
from core.statistics.inference.estimate import compute_reported_covariance
from core.statistics.inference.hypotheses import compute_overall_f_test
from core.util.arrays import Matrix, Progress, ignore_progress
from core.util.errors import InputError

# Condition numbers with columns scaled to unit norm. R's lm() starts to drop columns at 1e7.
_MAX_DIRECT_CONDITION = 1e6
# The limit for iterative solvers, which stop at a tolerance.
_MAX_ITERATIVE_CONDITION = 1e3
_MAX_EXPANSION_TERMS = 4_096
PRECISION_WARNING = (
    "These columns are so nearly dependent that ordinary floating point loses most of its digits on them. "
    "Plumbline uses extra precision, so the script's numbers may differ from its own."
)


@dataclass(frozen=True)
class ScriptPlan:
    subject: ExportSubject
    # The indices of the estimated coefficients, and the values of the fixed ones by index.
    free_indices: list[int]
    fixed_coefficients: dict[int, float]
    # Whether columns are centred, where that preserves the model, and then orthonormalised.
    is_rescaled: bool = False
    centers: dict[int, dict[Expression, float]] = field(default_factory=dict)
    # Each centred column as a linear combination of raw columns.
    expansions: dict[int, SparseVector] = field(default_factory=dict)
    warning: str = ""
    # Why standard errors are undefined, in cases where a library would print meaningless values.
    no_errors_reason: str = ""
    # Plumbline's own result, if the script prints standard errors.
    covariance: Covariance | None = None

    @classmethod
    def from_subject(
        cls, subject: ExportSubject, is_scale_sensitive: bool, progress: Progress = ignore_progress
    ) -> ScriptPlan:
        """Plan a script for `subject`. Raise InputError if the likelihood has no maximum.

        `is_scale_sensitive` means that the script's solver also needs well-conditioned unscaled columns.
        """
        plan = cls._plan_mean(subject, is_scale_sensitive, progress)
        return replace(plan, warning=PRECISION_WARNING) if plan.scale and plan.scale.loses_precision else plan

    @classmethod
    def _plan_mean(cls, subject: ExportSubject, is_scale_sensitive: bool, progress: Progress) -> ScriptPlan:
        fit, regularized, all_indices = (
            subject.least_squares_fit_given_locks,
            as_regularized(subject.result),
            range(len(subject.least_squares_fit_given_locks.terms)),
        )
        if subject.result.log_likelihood is None and not subject.result.is_perfect:
            reason = subject.result.noise_distribution.unbounded_likelihood_warning
            raise InputError(f"There is no best fit for a script to find. {reason}")
        if subject.is_guess:
            plan = cls(subject, [], dict(enumerate(subject.coefficients.tolist())))
            # No matrix is inverted, but large terms may cancel.
            magnitudes = np.hypot.reduce(
                plan._project_script_columns_onto_qr_basis(list(all_indices), progress), axis=0
            ) * np.abs(subject.coefficients)
            loses_precision = (
                magnitudes.max() > MAX_SOLVABLE_CONDITION * subject.snapshot.guess.residual_norm > 0
            )
            return replace(plan, warning=PRECISION_WARNING * bool(loses_precision))
        if regularized and not regularized.method.path_estimator.refits_selected_terms:
            plan = cls(subject, [0, *(np.flatnonzero(regularized.problem.scale_factors) + 1).tolist()], {})
            precision = regularized.method.path_estimator.assess_export_reproducibility(
                regularized.problem, regularized.method.hyperparameter or 0.0, regularized.slopes
            )
            return replace(
                plan, warning=PRECISION_WARNING if precision.is_ill_conditioned else precision.note
            )
        fixed_coefficients = {
            j: float(fit.fixed_coefficients[term])
            for j, term in enumerate(fit.terms)
            if term in fit.fixed_coefficients
        }
        free_indices = [
            j for j in all_indices if j not in fixed_coefficients and fit.terms[j] not in fit.dependent
        ]
        plan = cls(
            subject,
            [0, *(np.flatnonzero(regularized.slopes) + 1).tolist()] if regularized else free_indices,
            fixed_coefficients,
        )
        if not plan.free_indices:
            return plan
        if plan.supports_inference and not fit.df_residual:
            plan = replace(plan, no_errors_reason="No degree of freedom is left for standard errors.")
        elif plan.supports_inference:
            covariance = compute_reported_covariance(fit, subject.state, progress)
            plan = replace(plan, no_errors_reason=covariance.undefined_reason, covariance=covariance)
        r_factor = plan._project_script_columns_onto_qr_basis(plan.free_indices, progress)
        max_condition = (
            _MAX_DIRECT_CONDITION if plan.noise_distribution.is_gaussian else _MAX_ITERATIVE_CONDITION
        )
        if compute_scaled_condition_number(r_factor) < max_condition and not (
            is_scale_sensitive and np.linalg.cond(r_factor) > MAX_UNSCALED_CONDITION
        ):
            return plan
        plan = plan._with_centered_columns()
        return replace(
            plan,
            warning=PRECISION_WARNING
            * (
                compute_scaled_condition_number(
                    plan._project_script_columns_onto_qr_basis(plan.free_indices, progress)
                )
                > MAX_SOLVABLE_CONDITION
            ),
        )

    @cached_property
    def scale(self) -> ScalePlan | None:
        return ScalePlan.from_subject(self.subject)

    @property
    def has_shrinkage(self) -> bool:
        regularized = as_regularized(self.subject.result)
        return regularized is not None and not regularized.method.path_estimator.refits_selected_terms

    @property
    def noise_distribution(self) -> NoiseFamily:
        """The noise distribution to fit with: normal for a perfect fit, which is optimal under any noise."""
        result = self.subject.result
        return NORMAL_DISTRIBUTION if result.is_perfect else result.noise_distribution

    @property
    def supports_inference(self) -> bool:
        return self.subject.result.supports_inference

    @property
    def standard_error_caveats(self) -> tuple[str, ...]:
        return self.covariance.caveats if self.covariance else ()

    @property
    def is_overall_f_test_undefined(self) -> bool:
        """Whether robust errors give no F test of the whole model, though a library would print one."""
        test = compute_overall_f_test(self.covariance) if self.covariance else ""
        return isinstance(test, str) and bool(test)

    @property
    def omitted_terms(self) -> list[str]:
        included_indices = {*self.free_indices, *self.fixed_coefficients}
        return [
            term
            for j, term in enumerate(self.subject.least_squares_fit_given_locks.terms)
            if j not in included_indices
        ]

    @property
    def free_estimates_in_centered_basis(self) -> list[float]:
        """Plumbline's estimates of the free coefficients, in the script's centred basis."""
        values = {j: self.subject.exact_coefficients[j] for j in self.free_indices}
        for j in reversed(self.free_indices):
            for i, weight in self.expansions.get(j, {}).items():
                values[i] -= weight * values[j] * (i != j)
        return [float(value) for value in values.values()]

    @property
    def maximum_likelihood_sigma(self) -> float:
        """The maximum-likelihood σ. From a larger σ, the optimiser could reach another local optimum."""
        return self.subject.result.sigma_mle

    def _project_script_columns_onto_qr_basis(self, indices: list[int], progress: Progress) -> Matrix:
        """Return the script's columns at `indices`, expressed in the coordinates of the fit's R factor."""
        fit, columns = self.subject.least_squares_fit_given_locks, []
        for completed_count, j in enumerate(indices):
            expansion, zero = self.expansions.get(j, {j: Fraction(1)}), Fraction(0)
            raw_coefficients = [expansion.get(i, zero) for i in range(len(fit.terms))]
            columns.append(
                to_float_vector(fit.design.conditioned_to_raw_map.to_conditioned_step(raw_coefficients))
            )
            progress(completed_count / len(indices))
        return fit.r_factor.r_columns_of_predictors @ np.column_stack(columns)

    def _with_centered_columns(self) -> ScriptPlan:
        """Return a rescaled plan that centres a base if its expansion adds only earlier free terms."""
        design, index_by_key = self.subject.design, dict[object, int]()
        values, base_centers = design.get_predictor_values(slice(None)), dict[Expression, float]()
        centers: dict[int, dict[Expression, float]] = {}
        expansions = {}
        for j in self.free_indices:
            feature = design.features[j]
            index_by_key.setdefault(_build_monomial_key(feature, dict(feature.powers)), j)
            for base, _ in feature.powers:
                if base not in base_centers:
                    base_centers[base] = compute_rounded_mean(evaluate_expression(base, values))
                candidate_centers = centers.get(j, {}) | {base: base_centers[base]}
                if (
                    not base_centers[base]
                    or math.prod(p + 1 for b, p in feature.powers if b in candidate_centers)
                    > _MAX_EXPANSION_TERMS
                ):
                    continue
                expansion = dict(_iter_binomial_expansion_terms(feature, candidate_centers))
                if all(key in index_by_key for key in expansion):
                    centers[j], expansions[j] = (
                        candidate_centers,
                        {index_by_key[key]: weight for key, weight in expansion.items()},
                    )
        return replace(self, is_rescaled=True, centers=centers, expansions=expansions)


def _build_monomial_key(feature: Feature, powers: Mapping[Expression, int]) -> object:
    return frozenset((base, power) for base, power in powers.items() if power), frozenset(
        feature.basis_functions
    )


def _iter_binomial_expansion_terms(
    feature: Feature, centers: Mapping[Expression, float]
) -> Iterator[tuple[object, Fraction]]:
    """Yield the monomial key and weight of each term in the binomial expansion of the centred `feature`."""
    powers = dict(feature.powers)
    for exponents in product(*(range(powers[base] + 1) for base in centers)):
        reduced_powers = dict(zip(centers, exponents, strict=True))
        factors = (
            math.comb(powers[b], k) * Fraction(-centers[b]) ** (powers[b] - k)
            for b, k in reduced_powers.items()
        )
        yield _build_monomial_key(feature, powers | reduced_powers), math.prod(factors, start=Fraction(1))

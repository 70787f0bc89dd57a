"""Nonlinearity test: find the added column that most reduces the residual sum of squares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebval

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.result import Fit
from core.model.design import Design
from core.model.editing import get_basis_size
from core.model.expression import ColumnReference, evaluate_expression
from core.model.terms import MAX_DEGREE, Factor, Variable, iter_term_column_names
from core.statistics.diagnostics.cross_terms import CrossTerm, Interaction, list_cross_terms
from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.feasible_wls import compute_influence_of_reweighted_refit
from core.statistics.diagnostics.influence import Influence
from core.statistics.diagnostics.violations import MIN_COEFFICIENT_SHIFT, Verdict, decide_verdict
from core.util.arrays import Index, Matrix, Progress, Vector

# The false-alarm rates of all powers together, and of all interactions together.
_ALPHA, _INTERACTION_ALPHA = 0.025, 0.015
_MIN_PARTIAL_R_SQUARED = 0.02
# A column is confounding if it shifts a coefficient by this many standard errors per unit of its own t.
# Curvature that is too weak to be sure of can then bias that coefficient, so a higher alpha applies.
_MIN_CONFOUNDING_RATIO, _CONFOUNDING_ALPHA = 0.4, 0.125
# With fewer groups, the clustered sandwich is too variable to test with.
_MIN_SANDWICH_GROUP_COUNT = 10
# A column is aliased if less than this fraction of its squared norm is orthogonal to the model.
_ALIASING_TOLERANCE = 1e-8
_REWEIGHTING_ITERATIONS = 3
# Heteroscedasticity does not give the robust tests a p-value this small, so no reweighting is needed.
_CONCLUSIVE_P = 1e-10


@dataclass(frozen=True, eq=False)
class Curvature:
    # None denotes `interaction`, or else the fitted values.
    variable: Variable | None
    degree: int
    # The fraction of the residual sum of squares that the added column explains.
    partial_r_squared: float
    # The coefficient of another predictor that the column moves most, and by how many standard errors.
    shifted_term: str
    shift: float
    p: float
    # The p-value adjusted only for the number of confounding columns. Infinite if this is not one.
    confounding_p: float
    # The residuals after removing the curvature, in units of σ.
    detrended_residuals: Vector
    # The number of outliers excluded to detect it. `partial_r_squared` then refers to the other rows.
    excluded_count: int = 0
    interaction: Interaction | None = None

    @property
    def verdict(self) -> Verdict:
        verdict = decide_verdict(_is_large_effect(self.partial_r_squared, self.shift), self.p, _ALPHA)
        may_bias = self.shift >= MIN_COEFFICIENT_SHIFT and self.confounding_p < _CONFOUNDING_ALPHA
        return Verdict.INCONCLUSIVE if verdict is Verdict.HOLDS and may_bias else verdict

    @property
    def is_slight_but_biases_coefficient(self) -> bool:
        is_slight = self.partial_r_squared < _MIN_PARTIAL_R_SQUARED or self.p >= _ALPHA
        return is_slight and self.shift >= MIN_COEFFICIENT_SHIFT


@dataclass(frozen=True, eq=False)
class _CandidatePowerTerm:
    variable: Variable | None
    degree: int
    values: Vector
    low: float
    high: float

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.variable,) if self.variable else ()

    def compute_weighted_column(self, design: Design, rows: slice) -> Vector:
        """Return the power `degree` at `rows` as a Chebyshev polynomial, which avoids loss of precision."""
        x = self.values[rows]
        scaled_x = (x - self.low) / (self.high - self.low) * 2 - 1
        power = chebval(scaled_x, [0] * (self.degree - 1 + design.has_intercept) + [1])
        if not design.has_intercept:
            power = power * (x / max(-self.low, self.high))
        return np.asarray(power * design.compute_sqrt_weights(rows), dtype=float)


type _Candidate = _CandidatePowerTerm | CrossTerm


@dataclass(frozen=True, eq=False)
class _CandidateFit[C: _Candidate]:
    """The result of adding one candidate column to a fit."""

    influence: Influence
    candidate: C
    # The column's coordinates in the model's orthonormal basis.
    projection: Vector
    is_independent: bool
    partial_r_squared: float
    # The column's coefficient, in units of σ.
    coefficient: float

    @cached_property
    def most_shifted_term_and_shift_in_se(self) -> tuple[str, float]:
        """The other predictor’s coefficient that the column moves most, and by how many standard errors."""
        fit, variables = self.influence.fit, self.candidate.variables
        if not variables:
            return "", 0.0
        shifts = np.abs(
            self.influence.coefficient_unit_vectors_in_q_basis @ self.projection * self.coefficient
        )
        shifts[: fit.design.has_intercept] = 0
        for name in iter_term_column_names([variables]):
            shifts[fit.design.coefficient_indices_by_predictor[name]] = 0
        return fit.terms[int(np.argmax(shifts))], float(shifts.max())

    @property
    def is_large_effect(self) -> bool:
        return _is_large_effect(self.partial_r_squared, self.most_shifted_term_and_shift_in_se[1])

    @property
    def is_confounding(self) -> bool:
        return self.most_shifted_term_and_shift_in_se[1] > _MIN_CONFOUNDING_RATIO * math.sqrt(
            self._classical_f
        )

    @property
    def classical_p_value(self) -> float:
        return _compute_one_df_f_test_p_value(self._classical_f, self._residual_df_with_candidate)

    def compute_orthogonal_column(self, rows: slice, q: Matrix) -> Vector:
        """Return `rows` of the column minus its projection onto the model, whose basis there is `q`."""
        return self.candidate.compute_weighted_column(self.influence.fit.design, rows) - q @ self.projection

    def compute_p_and_detrended_residuals(
        self, groups: Index | None, progress: Progress
    ) -> tuple[float, Vector]:
        """Return the largest p-value of the classical and robust F tests, and the detrended residuals.

        The robust tests keep heteroscedasticity and dependence from being reported as curvature.
        """
        fit = self.influence.fit
        column, residuals = np.empty(fit.n), self.influence.residuals / fit.sigma_mle
        for rows, q, _ in iter_q_and_residual_blocks(fit, progress):
            column[rows] = self.compute_orthogonal_column(rows, q)
        column /= math.sqrt(column @ column)
        coefficient = float(column @ residuals)
        detrended = residuals - coefficient * column
        correlation = ResidualCorrelation.from_residuals(detrended, groups, fit.design.time_permutation)
        scores = column * detrended / np.maximum(1 - self.influence.leverage - column**2, 1e-10)
        hc3_variance = float(scores @ scores) * correlation.compute_serial_design_effect(column) + 1e-100
        p_values = [
            self.classical_p_value,
            _compute_one_df_f_test_p_value(coefficient**2 / hc3_variance, self._residual_df_with_candidate),
        ]
        if groups is not None:
            group_count = int(np.count_nonzero(np.bincount(groups)))
            # The intercept, the slope and the column each absorb part of the variance between groups.
            between_df = max(group_count - 3, 1)
            between = (correlation.compute_group_design_effect(column) - 1) * group_count / between_df
            satterthwaite_df = (1 + between) ** 2 / (
                between**2 / between_df + 1 / self._residual_df_with_candidate
            )
            p_values.append(
                _compute_one_df_f_test_p_value(self._classical_f / (1 + between), satterthwaite_df)
            )
            if group_count >= _MIN_SANDWICH_GROUP_COUNT:
                clustered_variance = float(np.sum(np.bincount(groups, scores) ** 2)) + 1e-100
                p_values.append(
                    _compute_one_df_f_test_p_value(coefficient**2 / clustered_variance, group_count - 1)
                )
        return max(p_values), detrended

    @property
    def _residual_df_with_candidate(self) -> int:
        return self.influence.fit.df_residual - 1

    @property
    def _classical_f(self) -> float:
        return self._residual_df_with_candidate * self.partial_r_squared / (1 - self.partial_r_squared)


def find_curvature(
    influence: Influence, fitted: Vector, groups: Index | None, progress: Progress
) -> Curvature | None:
    """Return the significant power or interaction with the worst verdict, or None. It holds if negligible."""
    findings = [
        _find_missing_power(influence, fitted, groups, lambda fraction: progress(fraction / 2)),
        _find_missing_interaction(influence, fitted, groups, lambda fraction: progress((1 + fraction) / 2)),
    ]
    return max(filter(None, findings), key=_rank_curvature, default=None)


def _rank_curvature(curvature: Curvature) -> tuple[bool, bool, float]:
    # The squared fitted values name no term to add, so they must explain twice as much.
    weight = 1.0 if curvature.variable or curvature.interaction else 0.5
    verdict = curvature.verdict
    return verdict is Verdict.FAILS, verdict is Verdict.INCONCLUSIVE, weight * curvature.partial_r_squared


def _find_missing_power(
    influence: Influence, fitted: Vector, groups: Index | None, progress: Progress
) -> Curvature | None:
    """Test each predictor's next power, then the power after that, then the square of the fitted values."""
    if not (candidates := _list_candidate_power_terms(influence.fit, fitted)):
        return None
    candidate_fits = _fit_each_candidate_term(influence, candidates, progress)
    is_independent = np.array([candidate_fit.is_independent for candidate_fit in candidate_fits])
    degree_increments = np.array(
        [c.degree - get_basis_size(c.variable) if c.variable else 0 for c in candidates]
    )
    # If the next power is already a separate term, raising the degree by 2 would duplicate it.
    is_independent[degree_increments == 2] &= is_independent[np.flatnonzero(degree_increments == 2) - 1]
    curvatures = []
    for increment, alpha_fraction in ((1, 0.7), (2, 0.2), (0, 0.1)):
        eligible = [
            candidate_fits[i] for i in np.flatnonzero((degree_increments == increment) & is_independent)
        ]
        bonferroni_factor = len(eligible) / alpha_fraction
        confounding = [fit for fit in eligible if increment == 1 and fit.is_confounding]
        # The unadjusted p-value below which each candidate is reported.
        thresholds = dict.fromkeys(eligible, _ALPHA / max(bonferroni_factor, 1))
        thresholds |= dict.fromkeys(confounding, _CONFOUNDING_ALPHA / max(len(confounding), 1))
        if not (significant := [fit for fit in eligible if fit.classical_p_value < thresholds[fit]]):
            continue
        best = max(significant, key=lambda fit: (fit.is_large_effect, fit.partial_r_squared))
        p, detrended = _run_robust_tests(best, thresholds[best], fitted, groups, progress)
        shifted_term, shift = best.most_shifted_term_and_shift_in_se
        curvature = Curvature(
            best.candidate.variable,
            best.candidate.degree,
            best.partial_r_squared,
            shifted_term,
            shift,
            bonferroni_factor * p,
            len(confounding) * p if best in confounding else math.inf,
            detrended,
        )
        if curvature.verdict is Verdict.FAILS:
            return curvature
        curvatures += [curvature] * (curvature.p < _ALPHA or curvature.verdict is Verdict.INCONCLUSIVE)
    return min(curvatures, key=lambda curvature: curvature.verdict is Verdict.HOLDS, default=None)


def _find_missing_interaction(
    influence: Influence, fitted: Vector, groups: Index | None, progress: Progress
) -> Curvature | None:
    """Test the strongest product of two predictors, with a Bonferroni correction for the number tried."""
    if not (cross_terms := list_cross_terms(influence.fit)):
        return None
    eligible = [f for f in _fit_each_candidate_term(influence, cross_terms, progress) if f.is_independent]
    if not eligible:
        return None
    bonferroni_factor = len(eligible) * _ALPHA / _INTERACTION_ALPHA
    best, threshold = max(eligible, key=lambda fit: fit.partial_r_squared), _ALPHA / bonferroni_factor
    if best.classical_p_value >= threshold:
        return None
    p, detrended = _run_robust_tests(best, threshold, fitted, groups, progress)
    if p >= threshold:
        return None
    interaction = best.candidate.interaction
    if len(level_fits := [fit for fit in eligible if fit.candidate.interaction == interaction]) > 1:
        detrended = _compute_residuals_with_candidates(level_fits, progress)
    return Curvature(
        None,
        2,
        1 - float(detrended @ detrended) / influence.fit.n,
        *best.most_shifted_term_and_shift_in_se,
        bonferroni_factor * p,
        math.inf,
        detrended,
        interaction=interaction,
    )


def _compute_residuals_with_candidates(
    candidate_fits: list[_CandidateFit[CrossTerm]], progress: Progress
) -> Vector:
    """Return the residuals after adding the columns of all `candidate_fits` together, in units of σ."""
    influence, count = candidate_fits[0].influence, len(candidate_fits)
    residuals = influence.residuals / influence.fit.sigma_mle

    def iter_orthogonal_blocks() -> Iterator[tuple[slice, Matrix]]:
        for rows, q, _ in iter_q_and_residual_blocks(influence.fit, progress):
            yield rows, np.array([fit.compute_orthogonal_column(rows, q) for fit in candidate_fits])

    gram, inner_products = np.zeros((count, count)), np.zeros(count)
    for rows, z in iter_orthogonal_blocks():
        gram += z @ z.T
        inner_products += z @ residuals[rows]
    # The slopes of all levels sum to the model's own slope, so `gram` can be singular.
    coefficients = np.linalg.lstsq(gram, inner_products, rcond=_ALIASING_TOLERANCE)[0]
    for rows, z in iter_orthogonal_blocks():
        residuals[rows] -= coefficients @ z
    return residuals


def _run_robust_tests[C: _Candidate](
    candidate_fit: _CandidateFit[C],
    threshold: float,
    fitted: Vector,
    groups: Index | None,
    progress: Progress,
) -> tuple[float, Vector]:
    """Return the largest p-value and the detrended residuals. Reweight only if p is below `threshold`."""
    p, detrended = candidate_fit.compute_p_and_detrended_residuals(groups, progress)
    if _CONCLUSIVE_P < p < threshold and candidate_fit.is_large_effect:
        p = max(p, _compute_feasible_wls_p_value(candidate_fit, fitted, detrended, groups, progress))
    return p, detrended


def _is_large_effect(partial_r_squared: float, shift: float) -> bool:
    return partial_r_squared >= _MIN_PARTIAL_R_SQUARED or shift >= MIN_COEFFICIENT_SHIFT


def _compute_one_df_f_test_p_value(f: float, df: float) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(1, df, f))


def _compute_feasible_wls_p_value[C: _Candidate](
    candidate_fit: _CandidateFit[C],
    fitted: Vector,
    detrended: Vector,
    groups: Index | None,
    progress: Progress,
) -> float:
    """Return the p-value under feasible weighted least squares.

    A few high-variance rows can mimic curvature, and HC3 estimates its variance from those same rows.
    """
    p = 0.0
    # Those rows also perturb the fit, inflating the residuals of low-variance rows, so the weights are
    # iterated.
    for _ in range(_REWEIGHTING_ITERATIONS):
        if not (
            weighted := compute_influence_of_reweighted_refit(
                candidate_fit.influence, fitted, detrended, progress
            )
        ):
            break
        if not (
            candidate_fit := _fit_each_candidate_term(weighted, [candidate_fit.candidate], progress)[0]
        ).is_independent:
            break
        p, detrended = candidate_fit.compute_p_and_detrended_residuals(groups, progress)
    return p


def _fit_each_candidate_term[C: _Candidate](
    influence: Influence, candidates: Sequence[C], progress: Progress
) -> list[_CandidateFit[C]]:
    fit = influence.fit
    residuals = influence.residuals / fit.sigma_mle
    projections, squared_norms, inner_products = (
        np.zeros((len(candidates), fit.rank)),
        *np.zeros((2, len(candidates))),
    )
    for rows, q, _ in iter_q_and_residual_blocks(fit, progress):
        z = np.array([candidate.compute_weighted_column(fit.design, rows) for candidate in candidates])
        projections += z @ q
        squared_norms += np.einsum("ij,ij->i", z, z)
        inner_products += z @ residuals[rows]
    orthogonal_squares = squared_norms - np.einsum("ij,ij->i", projections, projections)
    is_independent = orthogonal_squares > _ALIASING_TOLERANCE * squared_norms
    coefficients = inner_products / np.where(is_independent, orthogonal_squares, np.inf)
    partial_r_squared = np.minimum(coefficients * inner_products / fit.n, 1 - 1e-15)
    return [
        _CandidateFit(
            influence,
            candidate,
            projections[i],
            bool(is_independent[i]),
            float(partial_r_squared[i]),
            float(coefficients[i]),
        )
        for i, candidate in enumerate(candidates)
    ]


def _list_candidate_power_terms(fit: Fit, fitted: Vector) -> list[_CandidatePowerTerm]:
    design, candidates = fit.design, []
    for term, indices in design.term_ranges.items():
        if all(fit.terms[j] in fit.dependent for j in indices):
            continue  # The term is aliased, and the remedy is to remove it.
        variable, *others = term
        is_category = (
            isinstance(variable.expression, ColumnReference)
            and not design.columns[variable.expression.column].is_numeric
        )
        if not (others or is_category or isinstance(variable, Factor)):
            values, size = (
                evaluate_expression(variable.expression, design.get_predictor_values(slice(None))),
                get_basis_size(variable),
            )
            bounds = float(values.min()), float(values.max())
            candidates += [
                _CandidatePowerTerm(variable, d, values, *bounds)
                for d in (size + 1, size + 2)
                if d <= MAX_DEGREE
            ]
    if len(design.predictor_columns) > 1:
        candidates.append(_CandidatePowerTerm(None, 2, fitted, float(fitted.min()), float(fitted.max())))
    return [candidate for candidate in candidates if candidate.low < candidate.high]

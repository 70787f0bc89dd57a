"""The regression on standardized predictors, compressed to the rows of an R factor."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.fit.rank import find_dependent_columns_and_weights
from core.estimators.fit.result import Fit
from core.model.basis import RANK_TOLERANCE
from core.model.coordinates import ExactVector, SparseVector, to_float_vector
from core.model.design import Design
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError

# A column whose orthogonal remainder exceeds the rounding error by this factor is clearly independent.
_INDEPENDENCE_MARGIN = 1e5
# A Gram matrix up to this condition number keeps 12 digits in its eigenvalues.
_MAX_GRAM_CONDITION = 1e4
# Along a direction with a smaller relative singular value, cancellation makes predictions inaccurate.
_MIN_SINGULAR_VALUE_RATIO = 5e-14
_LOCK_POLL_SECONDS = 0.05
_problem_cache: WeakKeyDictionary[Fit, StandardizedProblem] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class StandardizedProblem:
    """For any slopes b, ‖y − zb‖² is the RSS of the data with the optimal intercept.

    The columns are the raw terms at mean 0 and population sd 1, weighted if the rows are. A constant
    column is 0. `z` has at most as many rows as the data, and at most one more than it has columns.
    """

    design: Design
    r_factor: RFactor
    z: Matrix
    y: Vector
    # The number of observations that it represents.
    row_count: int
    # A column of `z` is this multiple of its raw term's combination of conditioned columns.
    scale_factors: Vector
    # The results stored by `get_or_compute`.
    cache: dict[str, Any] = field(default_factory=dict)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    @classmethod
    def from_fit(cls, fit: Fit, progress: Progress = ignore_progress) -> StandardizedProblem:
        if fit not in _problem_cache:
            # Fills the cache cancellably: thousands of interactions take minutes.
            get_raw_terms_in_conditioned_basis(fit.design, progress)
            _problem_cache.setdefault(fit, cls.from_r_factor(fit.design, fit.r_factor, fit.n))
        return _problem_cache[fit]

    @classmethod
    def from_r_factor(cls, design: Design, r_factor: RFactor, row_count: int) -> StandardizedProblem:
        """Return the problem of `r_factor`, which may cover a subset of the rows of `design`.

        Only those `row_count` rows determine the means and standard deviations.
        """
        if not design.has_intercept or len(design.terms) < 2:
            raise InputError(
                "Shrinkage, subsets and components need an intercept and at least one predictor."
            )
        r_factor = make_column_dependencies_exact(design, r_factor)
        # With the intercept first, the rest of R is the R of the centred columns.
        z = np.array(r_factor.r_columns_of_predictors[1:, 1:], order="F")
        for j, expansion in get_raw_terms_in_conditioned_basis(design).items():
            z[:, j - 1] = r_factor.r_columns_of_predictors[1:, list(expansion)] @ to_float_vector(
                expansion.values()
            )
        root_weight = abs(r_factor.r_columns_of_predictors[0, 0])
        norms = np.hypot.reduce(z, axis=0, initial=0.0)
        is_constant = norms <= design.rounding_error_norms[1:] + 1e-13 * np.abs(
            r_factor.r_columns_of_predictors[0, 1:]
        )
        scale_factors = root_weight / np.where(is_constant, np.inf, norms)
        return cls(
            design, r_factor, z * scale_factors, r_factor.r_column_of_response[1:], row_count, scale_factors
        )

    def get_or_compute[Value](
        self, key: str, compute: Callable[[], Value], progress: Progress = ignore_progress
    ) -> Value:
        """Return the cached value for `key`, calling `compute` once if it is missing.

        A second thread waits for the first, and can be cancelled through `progress` meanwhile.
        """
        if key not in self.cache:
            lock = self._locks.setdefault(key, threading.Lock())
            while not lock.acquire(timeout=_LOCK_POLL_SECONDS):
                progress(0.0)
            try:
                if key not in self.cache:
                    self.cache[key] = compute()
            finally:
                lock.release()
        value: Value = self.cache[key]
        return value

    @cached_property
    def column_rounding_errors(self) -> Vector:
        """The norm of the rounding error that each column of `z` inherits from the stored data."""
        return self.design.rounding_error_norms[1:] * self.scale_factors

    @cached_property
    def column_ranges_by_term(self) -> list[range]:
        """The columns of z that make up each term of the model."""
        return [range(span.start - 1, span.stop - 1) for span in self.design.term_ranges.values()]

    @cached_property
    def truncated_svd(self) -> tuple[Matrix, Vector, Matrix]:
        """u, d and vᵀ of `z`, truncated to its numerical rank."""
        if 0 < 2 * len(self.z) < self.z.shape[1]:
            eigenvalues, u = np.linalg.eigh(self.z @ self.z.T)
            if eigenvalues[-1] < _MAX_GRAM_CONDITION * eigenvalues[0]:
                u, d = u[:, ::-1].copy(), np.sqrt(eigenvalues[::-1])
                return u, d, (u / d).T @ self.z
        v, d, ut = np.linalg.svd(self.z.T, full_matrices=False)  # LAPACK is quicker on a tall matrix.
        # Raw powers are far more collinear than the conditioned columns, which determine the true rank.
        has_full_rank = len(d) == self.z.shape[1] and _is_clearly_full_rank(self.design, self.r_factor)
        tolerance = _MIN_SINGULAR_VALUE_RATIO if has_full_rank else 1e-13 * math.sqrt(max(self.z.shape))
        rank = int(np.count_nonzero(d > tolerance * d.max(initial=0.0)))
        return ut[:rank].T, d[:rank], v[:, :rank].T

    def compute_residual_norms(self, slopes: Matrix) -> Vector:
        return np.array([compute_norm(row) for row in self.y - slopes @ self.z.T])

    def to_conditioned_coefficients(self, slopes: Matrix) -> Matrix:
        """Return a row of conditioned coefficients γ for each row of standardized `slopes`."""
        gamma = np.zeros((len(slopes), len(self.scale_factors) + 1))
        np.multiply(slopes, self.scale_factors, out=gamma[:, 1:])
        for j, expansion in get_raw_terms_in_conditioned_basis(self.design).items():
            lower_indices = [i for i in expansion if i != j]
            gamma[:, lower_indices] += np.outer(
                slopes[:, j - 1] * self.scale_factors[j - 1],
                to_float_vector(expansion[i] for i in lower_indices),
            )
        first_row = self.r_factor.r[0]
        gamma[:, 0] = (first_row[-1] - gamma[:, 1:] @ first_row[1:-1]) / first_row[0]
        return gamma

    def to_exact_conditioned_coefficients(self, slopes: Vector) -> ExactVector:
        """Return the exact γ for `slopes`, so that a slope of 0 gives a raw coefficient of 0."""
        scaled_slopes = list(map(Fraction, (slopes * self.scale_factors).tolist()))
        gamma = [Fraction(self.to_conditioned_coefficients(slopes[np.newaxis])[0, 0]), *scaled_slopes]
        for j, expansion in get_raw_terms_in_conditioned_basis(self.design).items():
            for i in expansion.keys() - {j}:
                gamma[i] += expansion[i] * scaled_slopes[j - 1]
        return gamma

    def to_standardized_slopes(self, raw: ExactVector, column_indices: list[int] | None = None) -> Vector:
        """Return the standardized slopes of the `raw` coefficients, for `column_indices` or all columns."""
        columns = self.design.conditioned_to_raw_map.columns
        indices = list(range(len(self.scale_factors))) if column_indices is None else column_indices
        scaled_slopes, scale_factors = (
            to_float_vector(raw[j + 1] / columns[j + 1][j + 1] for j in indices),
            self.scale_factors[indices],
        )
        return np.divide(
            scaled_slopes, scale_factors, out=np.zeros(len(scaled_slopes)), where=scale_factors > 0
        )


def _is_clearly_full_rank(design: Design, r_factor: RFactor) -> bool:
    x, row_count = r_factor.r_columns_of_predictors, len(r_factor.r)
    norms = np.hypot.reduce(x[:, :row_count], axis=0, initial=0.0)
    max_relative_error = np.max(
        design.rounding_error_norms[:row_count] / np.where(norms > 0, norms, np.inf), initial=0.0
    )
    return bool(
        (np.abs(x.diagonal()) > _INDEPENDENCE_MARGIN * (RANK_TOLERANCE + max_relative_error) * norms).all()
    )


def make_column_dependencies_exact(design: Design, r_factor: RFactor) -> RFactor:
    """Return `r_factor` with each dependent column replaced by its exact combination of earlier ones.

    The remainder is rounding error, which every estimator would otherwise fit.
    """
    x, row_count = r_factor.r_columns_of_predictors, len(r_factor.r)
    if _is_clearly_full_rank(design, r_factor):
        return r_factor
    dependent, r = find_dependent_columns_and_weights(design, x), r_factor.r.copy()
    for dependent_count, (j, weights) in enumerate(dependent.items()):
        if j - dependent_count < row_count:  # Otherwise the earlier columns already span the whole space.
            r[:, j] = x[:, :j] @ weights
    return RFactor(r)


_expansion_cache: WeakKeyDictionary[Design, dict[int, SparseVector]] = WeakKeyDictionary()


def get_raw_terms_in_conditioned_basis(
    design: Design, progress: Progress = ignore_progress
) -> dict[int, SparseVector]:
    """Return the weights of each raw term that combines several conditioned columns, by term index.

    The constant is omitted, and the term's own column has weight 1. The result is cached per `design`.
    """
    if design not in _expansion_cache:
        columns, expansions = design.conditioned_to_raw_map.columns, dict[int, SparseVector]()
        for j, column in enumerate(columns):
            progress(0)
            expansion = {j: Fraction(1)}
            for i in column.keys() - {0, j}:
                for k, weight in expansions.get(i, {i: Fraction(1)}).items():
                    expansion[k] = expansion.get(k, Fraction(0)) - column[i] / columns[i][i] * weight
            if len(expansion) > 1:
                expansions[j] = expansion
        _expansion_cache[design] = expansions
    return _expansion_cache[design]

"""Covariance of the coefficients: classical, or robust to heteroscedasticity or dependence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import compress

import numpy as np

from core.estimators.fit.result import Fit
from core.util.arrays import Index, Mask, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun, join_with_conjunction

# For each block of rows: its slice, its rows of Q and its residuals.
type _Blocks = Iterator[tuple[slice, Matrix, Vector]]

# A row with a higher leverage is fitted exactly, so its residual carries no information.
FULL_LEVERAGE = 1 - 1e-10
# With fewer clusters, clustered errors tend to be too small.
MIN_RELIABLE_CLUSTER_COUNT = 30
# A robust standard error below this fraction of the classical one is 0 up to rounding.
SINGULARITY_TOLERANCE = 1e-6
# An estimate has no robust error if this fraction of its classical one comes from `single_cluster_basis`.
MAX_SINGLE_CLUSTER_FRACTION = 0.1
POST_SELECTION_CAVEAT = (
    "The same data selected these terms, so p-values are too small and intervals too narrow."
)


class CovarianceKind(StrEnum):
    CLASSICAL = "classical"
    HC1 = "hc1"
    HC3 = "hc3"
    NEWEY_WEST = "newey-west"
    CLUSTER = "cluster"


@dataclass(frozen=True)
class CovarianceOptions:
    """The choice of estimator for the standard errors."""

    kind: CovarianceKind = CovarianceKind.CLASSICAL
    # For Newey–West. None selects the default lag, ⌊4 (N/100)^(2/9)⌋.
    lag: int | None = None
    # The column whose values identify the clusters. It is None unless `kind` is CLUSTER.
    cluster_column: str | None = None

    def __post_init__(self) -> None:
        if self.kind is not CovarianceKind.CLUSTER:
            # Rows with no cluster are omitted, so the column must not outlive a change of `kind`.
            object.__setattr__(self, "cluster_column", None)
        elif self.cluster_column is None:
            raise InputError("Clustered errors need a cluster column.")

    def compute_newey_west_lag(self, row_count: int) -> int:
        """Return the Newey–West lag for `row_count` rows, at most `row_count` − 1."""
        return min(int(4 * (row_count / 100) ** (2 / 9)) if self.lag is None else self.lag, row_count - 1)

    def format_estimator_name(self, row_count: int) -> str:
        match self.kind:
            case CovarianceKind.CLASSICAL:
                return "classical"
            case CovarianceKind.NEWEY_WEST:
                return f"Newey–West (lag {self.compute_newey_west_lag(row_count)})"
            case CovarianceKind.CLUSTER:
                return f"clustered (by {self.cluster_column})"
        return self.kind.upper()


@dataclass(frozen=True, eq=False)
class Covariance:
    """Cov(γ̂) = `root` · `root`ᵀ. If it is undefined, `root` is NaN and `undefined_reason` may say why."""

    fit: Fit
    options: CovarianceOptions
    root: Matrix
    undefined_reason: str = ""
    # G, the number of clusters among the used rows. None unless the errors are clustered.
    cluster_count: int | None = None
    # The fitted directions that one cluster (for HC1, one row) alone determines, as orthonormal columns in
    # the coordinates of Q. The residuals are orthogonal to them, so the sandwich omits their variance.
    single_cluster_basis: Matrix | None = None
    # Whether the model's terms were selected on the same data, and whether that is why it is undefined.
    is_post_selection: bool = False
    is_withheld: bool = False

    @property
    def test_degrees_of_freedom(self) -> int:
        """The degrees of freedom of t and F tests: G − 1 for clustered errors, otherwise N − rank."""
        return self.fit.df_residual if self.cluster_count is None else self.cluster_count - 1

    @cached_property
    def standard_errors(self) -> Vector:
        """The standard errors of the raw coefficients β."""
        errors = self.fit.compute_se_from_covariance_root(self.root)
        return np.where(self.single_cluster_coefficient_mask, np.nan, errors)

    @cached_property
    def single_cluster_coefficient_mask(self) -> Mask:
        """Whether each raw coefficient depends on `single_cluster_basis`, and so has no standard error."""
        fit = self.fit
        if self.single_cluster_basis is None:
            return np.zeros(len(fit.terms), dtype=bool)
        partial_errors = fit.compute_se_from_covariance_root(fit.whitening_matrix @ self.single_cluster_basis)
        total_errors = fit.compute_se_from_covariance_root(fit.whitening_matrix)
        return partial_errors > MAX_SINGLE_CLUSTER_FRACTION * total_errors

    def compute_single_cluster_dependence_mask(self, directions: Matrix) -> Mask:
        """Return whether each row of `directions`, in Q's coordinates, depends on `single_cluster_basis`."""
        if self.single_cluster_basis is None:
            return np.zeros(len(directions), dtype=bool)
        partial_norms = np.linalg.norm(directions @ self.single_cluster_basis, axis=1)
        return np.asarray(partial_norms > MAX_SINGLE_CLUSTER_FRACTION * np.linalg.norm(directions, axis=1))

    @property
    def has_few_clusters(self) -> bool:
        return self.cluster_count is not None and self.cluster_count < MIN_RELIABLE_CLUSTER_COUNT

    @property
    def single_cluster_explanation_text(self) -> str:
        return f"one {'cluster' if self.cluster_count else 'row'} alone determines part of the estimate"

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Sentences on why the standard errors are missing or may be too small."""
        if self.undefined_reason:
            return (self.undefined_reason,)
        caveats = [POST_SELECTION_CAVEAT] * self.is_post_selection
        if self.cluster_count and self.has_few_clusters:
            caveats.append(
                f"“{self.options.cluster_column}” has only "
                f"{format_count_with_noun(self.cluster_count, 'cluster')}. With fewer than "
                f"{MIN_RELIABLE_CLUSTER_COUNT}, clustered errors tend to be too small."
            )
        if terms := list(compress(self.fit.terms, self.single_cluster_coefficient_mask)):
            names = join_with_conjunction([f"“{term}”" for term in terms], 3)
            caveats.append(
                f"There is no valid standard error for {names}: {self.single_cluster_explanation_text}."
            )
        return tuple(caveats)

    def compute_critical_t(self, level: float) -> float:
        """Return the half-width, in standard errors, of an interval at confidence `level`."""
        return self.fit.compute_critical_t(level, self.test_degrees_of_freedom)

    def compute_t_tests(self) -> tuple[Vector, Vector]:
        """Return the t statistics and two-sided p-values of the coefficients."""
        return self.fit.compute_t_tests(self.standard_errors, self.test_degrees_of_freedom)

    def compute_confidence_intervals(self, level: float = 0.95) -> Matrix:
        """Return the lower and upper bound at confidence `level`, with one row per term."""
        return self.fit.confidence_intervals(level, self.standard_errors, self.test_degrees_of_freedom)

    def compute_combination_standard_errors(self, combinations: Matrix) -> Vector:
        """Return the standard error of cᵀγ̂ for each row c of `combinations`.

        For a row of the design matrix, this is the standard error of the predicted mean.
        """
        return np.hypot.reduce(combinations @ self.root, axis=1, initial=0.0)


class _UndefinedCovarianceError(Exception):
    """The estimator does not exist for this fit. The message is a sentence that says why."""


def compute_covariance(
    fit: Fit, options: CovarianceOptions, progress: Progress = ignore_progress
) -> Covariance:
    """Return the covariance of the coefficients of `fit`, by the estimator in `options`.

    It matches R's sandwich: vcovHC, vcovCL(type = "HC1"), and NeweyWest with no prewhitening or adjustment.
    Newey–West errors take the rows in time order.
    For clustered errors, the design of `fit` must have been built with `options.cluster_column`.
    """
    cluster_count = fit.design.cluster_count if options.kind is CovarianceKind.CLUSTER else None
    root, reason = fit.whitening_matrix * (np.nan if fit.sigma is None else fit.sigma), ""
    single_cluster_basis = None
    if options.kind is not CovarianceKind.CLASSICAL and fit.sigma and fit.rank:
        meat = np.zeros((fit.rank, fit.rank))
        try:
            for scores in _iter_score_blocks(fit, options, progress):
                meat += scores.T @ scores
        except _UndefinedCovarianceError as error:
            root, reason = root * np.nan, str(error)
        else:
            eigenvalues, eigenvectors = np.linalg.eigh(meat)
            root = root @ (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
            is_singular = eigenvalues[0] < 1e-10 * max(eigenvalues[-1], 1.0)
            if is_singular and options.kind in (CovarianceKind.HC1, CovarianceKind.CLUSTER):
                indices = fit.design.cluster_index_per_row if cluster_count else np.arange(fit.n)
                single_cluster_basis = _find_single_cluster_basis(fit, indices, progress)
    return Covariance(fit, options, root, reason, cluster_count, single_cluster_basis)


def compute_cluster_correction(fit: Fit) -> float:
    """Return G/(G − 1) · (N − 1)/(N − k), the small-sample factor of a clustered covariance."""
    cluster_count = fit.design.cluster_count
    return cluster_count / (cluster_count - 1) * (fit.n - 1) / fit.df_residual


def _find_single_cluster_basis(fit: Fit, cluster_indices: Index, progress: Progress) -> Matrix | None:
    """Return a basis of the directions d for which Qd is 0 outside one cluster, or None if there are none.

    Give each cluster a distinct label c. Such a d is an eigenvector of Qᵀ diag(c) Q, and c has variance 0
    under the weights (Qd)².
    """
    cluster_count = int(cluster_indices.max()) + 1
    labels = np.random.default_rng(0).permutation(cluster_count) / cluster_count
    first_moment, second_moment = np.zeros((2, fit.rank, fit.rank))
    for rows, q, _ in iter_q_and_residual_blocks(fit, progress):
        labeled_q = q * labels[cluster_indices[rows], np.newaxis]
        first_moment += q.T @ labeled_q
        second_moment += labeled_q.T @ labeled_q
    means, directions = np.linalg.eigh(first_moment)
    is_single = np.vecdot(directions, second_moment @ directions, axis=0) - means**2 < 1e-10
    return directions[:, is_single] if is_single.any() else None


def _iter_score_blocks(fit: Fit, options: CovarianceOptions, progress: Progress) -> Iterator[Matrix]:
    """Return blocks S whose SᵀS sum to the sandwich's meat, in the coordinates of Q and in units of s²."""
    sigma = fit.sigma
    assert sigma
    order = fit.design.time_permutation if options.kind is CovarianceKind.NEWEY_WEST else None
    blocks = (
        (rows, q, residuals / sigma)
        for rows, q, residuals in iter_q_and_residual_blocks(fit, progress, order)
    )
    match options.kind:
        case CovarianceKind.HC1:
            correction = math.sqrt(fit.n / fit.df_residual)
            return (q * (residuals * correction)[:, np.newaxis] for _, q, residuals in blocks)
        case CovarianceKind.HC3:
            return _iter_hc3_scores(fit, blocks)
        case CovarianceKind.CLUSTER:
            return _iter_cluster_scores(fit, blocks, options)
    return _iter_newey_west_scores(fit, blocks, options.compute_newey_west_lag(fit.n))


def _iter_hc3_scores(fit: Fit, blocks: _Blocks) -> Iterator[Matrix]:
    for rows, q, residuals in blocks:
        leverage = np.einsum("ij,ij->i", q, q)
        if len(exact_rows := np.flatnonzero(leverage > FULL_LEVERAGE)):
            row_number = fit.design.to_table_row_indices(rows.start + exact_rows)[0] + 1
            raise _UndefinedCovarianceError(
                f"There are no HC3 errors: row {row_number:,} alone determines a coefficient "
                "(its leverage is 1)."
            )
        yield q * (residuals / (1 - leverage))[:, np.newaxis]


def _iter_newey_west_scores(fit: Fit, blocks: _Blocks, lag: int) -> Iterator[Matrix]:
    previous_scores = np.zeros((lag, fit.rank))
    for rows, q, residuals in blocks:
        # Squaring the sums over each window of lag + 1 rows yields the Bartlett weights.
        padding = np.zeros((lag * (rows.stop == fit.n), fit.rank))
        scores = np.vstack([np.zeros((1, fit.rank)), previous_scores, q * residuals[:, np.newaxis], padding])
        previous_scores, sums = scores[len(scores) - lag :], np.cumsum(scores, axis=0)
        yield (sums[lag + 1 :] - sums[: len(sums) - lag - 1]) / math.sqrt(lag + 1)


def _iter_cluster_scores(fit: Fit, blocks: _Blocks, options: CovarianceOptions) -> Iterator[Matrix]:
    indices, cluster_count = fit.design.cluster_index_per_row, fit.design.cluster_count
    if cluster_count < 2:
        raise _UndefinedCovarianceError(
            f"There are no clustered errors: “{options.cluster_column}” has the same value in every row, "
            "and they need at least two clusters."
        )
    sums = np.zeros((fit.rank, cluster_count))
    for rows, q, residuals in blocks:
        for column_sums, column in zip(sums, q.T, strict=True):
            np.add.at(column_sums, indices[rows], column * residuals)
    sums *= math.sqrt(compute_cluster_correction(fit))
    yield sums.T


def iter_q_and_residual_blocks(
    fit: Fit, progress: Progress = ignore_progress, order: Index | None = None
) -> _Blocks:
    """Yield each block's row slice, its rows of Q and its weighted residuals. Leverage is ‖q‖².

    If `order` is given, the slices index that permutation of the rows.
    """
    combination = np.append(-fit.conditioned_coefficients, 1.0)
    for rows in fit.design.iter_row_block_slices():
        block = fit.design.build_weighted_xy_block(rows if order is None else order[rows])
        yield rows, block[:, :-1] @ fit.whitening_matrix, block @ combination
        progress(rows.stop / fit.n)

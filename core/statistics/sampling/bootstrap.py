"""The pairs bootstrap: rows, blocks of rows or clusters are resampled with replacement, with their weights.

Resamples are centred on the fit, so they estimate a standard error and cannot measure coverage.
"""

import math

import numpy as np

from core.estimators.fit.covariance import Covariance, CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.result import Fit
from core.statistics.sampling.source import (
    ROW_COST,
    SampleBatch,
    SamplePoints,
    SampleSource,
    compute_coefficient_directions,
)
from core.util.arrays import Index, Matrix, Progress, Vector
from core.util.errors import InputError

# A resample is rank-deficient if its information in any direction is below this fraction of the data's.
_MIN_RELATIVE_INFORMATION = 1e-10
# With more coefficients that one cluster determines, nearly every resample of clusters loses rank.
_MAX_SINGLE_CLUSTER_DIRECTIONS = 2
# Counting the draws holds the GIL, which blocks the GUI thread.
_CHUNK_SIZE = 100_000


class BootstrapSource(SampleSource):
    """Treats the data as the population, so the target is the fit and the variance is its σ̂²."""

    def __init__(self, fit: Fit, seed: int, errors: CovarianceOptions, progress: Progress) -> None:
        super().__init__(fit, seed)
        assert fit.sigma
        self.noise_scale, self.observed_shift, self.variance = (
            fit.sigma,
            np.zeros(fit.rank),
            fit.df_residual / fit.n,
        )
        covariance = compute_covariance(fit, errors, progress)
        if errors.kind is CovarianceKind.CLUSTER:
            _check_clusters_can_be_resampled(covariance)
        elif covariance.undefined_reason:
            covariance = compute_covariance(fit, CovarianceOptions())
        self.covariance, self.errors = covariance, covariance.options
        # Blocks of lag + 1 rows weight the autocovariances as Newey–West errors do.
        is_serial = errors.kind is CovarianceKind.NEWEY_WEST
        self._block_length = errors.compute_newey_west_lag(fit.n) + 1 if is_serial else 1
        term_count, pass_count = len(fit.terms), 1 + (not self._cached_blocks) / self.batch_size
        self.sample_cost = fit.n * (ROW_COST + pass_count * term_count**2) + 10 * term_count**3
        self._theory = super().theoretical_se_ratios_and_directions
        if self.errors.kind is not CovarianceKind.CLASSICAL:
            relative_errors = covariance.standard_errors / np.where(
                self.classical_standard_errors > 0, self.classical_standard_errors, np.nan
            )
            self._theory = (
                relative_errors,
                compute_coefficient_directions(fit, covariance.root / self.noise_scale),
            )
        self.formula_intervals = covariance.compute_confidence_intervals()

    @property
    def resampled_unit_count(self) -> int:
        """The number of rows, blocks or clusters in a resample."""
        return self.covariance.cluster_count or math.ceil(self.fit.n / self._block_length)

    @property
    def resampled_units_description(self) -> str:
        """What is resampled, as a noun phrase."""
        if self.covariance.cluster_count:
            return f"the {self.resampled_unit_count:,} clusters of {self.errors.cluster_column}"
        return "the rows" if self._block_length == 1 else f"blocks of {self._block_length:,} consecutive rows"

    @property
    def theoretical_se_ratios_and_directions(self) -> tuple[Vector, Matrix]:
        return self._theory

    def draw_and_fit_sample_batch(self, batch_index: int, progress: Progress) -> SampleBatch:
        draw_counts, rank = self._draw_row_multiplicities(batch_index), self.fit.rank
        # In the basis of Q and the residuals the Gram matrices are near the identity, so they are well
        # conditioned.
        products = np.zeros((self.batch_size, rank + 1, rank + 1))
        for rows, q, residuals in self.iter_orthonormal_row_blocks(progress):
            augmented = np.vstack([q.T, residuals / self.noise_scale])
            products += _compute_weighted_gram_matrices(draw_counts[:, rows], augmented).reshape(
                products.shape
            )
        information, eigenvectors = np.linalg.eigh(products[:, :-1, :-1])
        information[information[:, 0] < _MIN_RELATIVE_INFORMATION] = np.nan
        whitening = eigenvectors / np.sqrt(information)[:, np.newaxis]
        explained = np.einsum("si,sij->sj", products[:, -1, :-1], whitening)
        shifts = np.einsum("sij,sj->si", whitening, explained)
        rss = np.maximum(products[:, -1, -1] - np.vecdot(explained, explained), 0)
        # Clusters of unequal size give a resample more or fewer than N rows.
        rss *= self.fit.n / draw_counts.sum(axis=1)
        return SampleBatch(shifts, rss, np.full((self.batch_size, len(self.fit.terms)), np.nan))

    def generate_responses_and_multiplicities(
        self, sample_index: int, rows: Index, progress: Progress
    ) -> SamplePoints:
        batch_index, index_in_batch = divmod(sample_index, self.batch_size)
        return SamplePoints(
            self.fit.design.response.values[rows],
            self._draw_row_multiplicities(batch_index)[index_in_batch, rows].astype(np.intp),
        )

    def _draw_row_multiplicities(self, batch_index: int) -> Matrix:
        """Return how many times each resample of batch `batch_index` draws each row."""
        size, n, rng = self.batch_size, self.fit.n, self.create_rng(batch_index)
        if cluster_count := self.covariance.cluster_count:
            cluster_counts = _count_index_occurrences_per_resample(
                rng.integers(cluster_count, size=(size, cluster_count))
            )
            return cluster_counts[:, self.fit.design.cluster_index_per_row]
        rows = rng.integers(n, size=(size, self.resampled_unit_count))
        if self._block_length > 1:
            # Blocks wrap around the end, so that every row is equally likely.
            rows = (rows[..., np.newaxis] + np.arange(self._block_length)).reshape(size, -1)[:, :n] % n
            if (order := self.fit.design.time_permutation) is not None:
                rows = order[rows]
        return _count_index_occurrences_per_resample(rows)


def _count_index_occurrences_per_resample(draws: Index) -> Matrix:
    """Return how often each row of `draws` holds each index below its length. It overwrites `draws`."""
    draw_counts = np.zeros(draws.size)
    draws += draws.shape[1] * np.arange(len(draws))[:, np.newaxis]
    for chunk in np.array_split(draws.ravel(), draws.size // _CHUNK_SIZE + 1):
        np.add.at(draw_counts, chunk, 1.0)
    return draw_counts.reshape(draws.shape)


def _check_clusters_can_be_resampled(covariance: Covariance) -> None:
    name, basis = covariance.options.cluster_column, covariance.single_cluster_basis
    if covariance.undefined_reason:
        raise InputError(f"“{name}” has one cluster, so every resample would be the data itself.")
    if basis is not None and basis.shape[1] > min(
        _MAX_SINGLE_CLUSTER_DIRECTIONS, covariance.test_degrees_of_freedom
    ):
        raise InputError(
            f"The clusters of “{name}” cannot be resampled: some have coefficients of their own, which a "
            "resample without them cannot estimate."
        )


def _compute_weighted_gram_matrices(draw_counts: Matrix, columns: Matrix) -> Matrix:
    """Return Σ count · z zᵀ for each resample as one matrix product, broadcasting the smaller pair of
    factors.
    """
    if len(columns) < len(draw_counts):
        return draw_counts @ (columns[:, np.newaxis] * columns).reshape(-1, draw_counts.shape[1]).T
    return (draw_counts[:, np.newaxis] * columns).reshape(-1, draw_counts.shape[1]) @ columns.T

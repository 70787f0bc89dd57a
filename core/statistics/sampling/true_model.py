"""New responses from the data generator, at fixed x."""

import math

import numpy as np

from core.data.generator import GeneratorParameters, generate_standardized_noise
from core.data.table import Table
from core.estimators.fit.covariance import (
    CovarianceKind,
    CovarianceOptions,
    compute_cluster_correction,
    compute_covariance,
)
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.statistics.sampling.source import (
    CONFIDENCE_LEVEL,
    MAX_BATCH_SIZE,
    ROW_COST,
    SampleBatch,
    SamplePoints,
    SampleSource,
)
from core.util.arrays import Index, Matrix, Progress, Vector

# A lack of fit to the true mean below this many σ per row is rounding error.
_LACK_OF_FIT_TOLERANCE = 1e-6
# The overhead of processing one sample individually, in multiplications.
_SAMPLE_OVERHEAD = 200_000
_NOISE_STREAM, _STATISTICS_STREAM, _RESIDUAL_STREAM = range(3)


class TrueModelSource(SampleSource):
    """Draws from the generator.

    The target is the least-squares projection of the true mean onto the model.
    """

    def __init__(
        self,
        fit: Fit,
        generator: GeneratorParameters,
        table: Table,
        errors: CovarianceOptions,
        progress: Progress,
    ) -> None:
        super().__init__(fit, generator.seed)
        design, self.generator, self.variance = fit.design, generator, 1.0
        root_mean_weight = design.sqrt_total_weight / math.sqrt(fit.n)
        self.noise_scale = generator.sigma * root_mean_weight
        self._sqrt_weights = design.compute_sqrt_weights(slice(None)) / root_mean_weight
        self._table_rows = slice(None) if design.table_rows is None else design.table_rows
        values = {name: _impute_with_mean(table, name) for name in generator.true_slopes_by_predictor}
        self._first_predictor = next(iter(values.values()))
        self._true_mean = np.broadcast_to(generator.compute_true_mean_response(values), table.row_count)[
            self._table_rows
        ]
        self.observed_shift, self._bias = self._compute_observed_shift_and_lack_of_fit(progress)
        self._bias_norm = compute_norm(self._bias)
        self.is_well_specified = self._bias_norm < _LACK_OF_FIT_TOLERANCE * math.sqrt(fit.n)
        self.has_iid_normal_noise = generator.has_iid_gaussian_noise and design.weights is None
        # With i.i.d. normal noise, the sufficient statistics can be drawn without drawing each row.
        self.uses_sufficient_statistics = self.has_iid_normal_noise and fit.df_residual > 1
        self.errors = CovarianceOptions()
        if self.is_one_block and errors.kind is not CovarianceKind.CLASSICAL:
            covariance = compute_covariance(fit, errors, progress)
            if not covariance.undefined_reason and covariance.single_cluster_basis is None:
                self.errors, self.t_quantile = errors, covariance.compute_critical_t(CONFIDENCE_LEVEL)
        term_count, is_robust = len(fit.terms), self.errors.kind is not CovarianceKind.CLASSICAL
        self.sample_cost = table.row_count * (ROW_COST + term_count * (50 if is_robust else 1))
        if self.uses_sufficient_statistics:
            self.sample_cost = self.sample_cost + _SAMPLE_OVERHEAD if is_robust else ROW_COST * term_count
            self.batch_size = self.batch_size if self.is_one_block else MAX_BATCH_SIZE
        elif not self._cached_blocks:
            self.sample_cost += fit.n * term_count * (term_count + 20) / self.batch_size

    def draw_and_fit_sample_batch(self, batch_index: int, progress: Progress) -> SampleBatch:
        is_robust = self.errors.kind is not CovarianceKind.CLASSICAL
        if self.uses_sufficient_statistics:
            shifts, bias_component, remaining_rss = self._draw_sufficient_statistics(batch_index)
            rss = bias_component**2 + remaining_rss
            indices = range(self.batch_size * is_robust)
            noise = np.array(
                [
                    self._draw_noise_given_statistics(
                        batch_index, i, shifts[i], bias_component[i], remaining_rss[i], progress
                    )
                    for i in indices
                ]
            )
        else:
            noise = self._sqrt_weights * self._draw_noise(batch_index)
            shifts, rss = self._compute_shifts_and_rss(self._bias + noise, progress)
        if not is_robust:
            return SampleBatch(shifts, rss, self.compute_classical_se_ratios_from_rss(rss))
        [(_, q, _)] = self.iter_orthonormal_row_blocks(progress)
        return SampleBatch(
            shifts, rss, self._compute_robust_se_ratios_per_sample(q, self._bias + noise - shifts @ q.T)
        )

    def generate_responses_and_multiplicities(
        self, sample_index: int, rows: Index, progress: Progress
    ) -> SamplePoints:
        batch_index, index_in_batch = divmod(sample_index, self.batch_size)
        if self.uses_sufficient_statistics:
            shift, bias_component, remaining_rss = (
                statistic[index_in_batch] for statistic in self._draw_sufficient_statistics(batch_index)
            )
            noise = self._draw_noise_given_statistics(
                batch_index, index_in_batch, shift, bias_component, remaining_rss, progress
            )
        else:
            noise = self._draw_noise(batch_index)[index_in_batch]
        return SamplePoints(
            self._true_mean[rows] + self.generator.sigma * noise[rows], np.ones(len(rows), dtype=np.intp)
        )

    def _draw_noise(self, batch_index: int) -> Matrix:
        """Draw noise for the whole table, then select the design's rows, so that excluded rows count in
        the lags.
        """
        rng, shape = (
            self.create_rng(_NOISE_STREAM, batch_index),
            (self.batch_size, len(self._first_predictor)),
        )
        noise = generate_standardized_noise(
            self.generator, rng.standard_normal(shape), lambda _: rng.random(shape), self._first_predictor
        )
        return noise[:, self._table_rows]

    def _compute_shifts_and_rss(self, deviations: Matrix, progress: Progress) -> tuple[Matrix, Vector]:
        """Return the shift and the RSS of each row of `deviations` from the target."""
        shifts = np.zeros((len(deviations), self.fit.rank))
        for rows, q, _ in self.iter_orthonormal_row_blocks(progress):
            shifts += deviations[:, rows] @ q
        return shifts, np.maximum(np.vecdot(deviations, deviations) - np.vecdot(shifts, shifts), 0)

    def _draw_sufficient_statistics(self, batch_index: int) -> tuple[Matrix, Vector, Vector]:
        """Draw the independent components of Gaussian noise: along Q, along the bias, and a χ² remainder."""
        rng = self.create_rng(_STATISTICS_STREAM, batch_index)
        standard_normals = rng.standard_normal((self.batch_size, self.fit.rank + 1))
        bias_component = (
            np.zeros(self.batch_size) if self.is_well_specified else self._bias_norm + standard_normals[:, -1]
        )
        remaining_rss = rng.chisquare(self.fit.df_residual - (not self.is_well_specified), self.batch_size)
        return standard_normals[:, :-1], bias_component, remaining_rss

    def _draw_noise_given_statistics(
        self,
        batch_index: int,
        index_in_batch: int,
        shift: Vector,
        bias_component: float,
        remaining_rss: float,
        progress: Progress,
    ) -> Vector:
        """Draw noise for every row, conditional on `shift`, `bias_component` and `remaining_rss`."""
        residual_noise = self.create_rng(_RESIDUAL_STREAM, batch_index, index_in_batch).standard_normal(
            self.fit.n
        )
        self._remove_column_space_component(residual_noise, progress)
        noise = np.empty(self.fit.n)
        for rows, q, _ in self.iter_orthonormal_row_blocks(progress):
            noise[rows] = q @ shift
        if not self.is_well_specified:
            bias = self._bias / self._bias_norm
            residual_noise -= bias * (bias @ residual_noise)
            noise += bias * bias_component - self._bias
        return noise + residual_noise * (math.sqrt(remaining_rss) / compute_norm(residual_noise))

    def _compute_observed_shift_and_lack_of_fit(self, progress: Progress) -> tuple[Vector, Vector]:
        """Return the observed fit's shift from the target, and the part of the true mean orthogonal to
        the model.
        """
        design = self.fit.design
        bias = (
            design.compute_sqrt_weights(slice(None))
            * (self._true_mean - design.response.values)
            / self.noise_scale
        )
        for rows, _, residuals in self.iter_orthonormal_row_blocks(progress):
            bias[rows] += residuals / self.noise_scale
        return -self._remove_column_space_component(bias, progress), bias

    def _remove_column_space_component(self, vector: Vector, progress: Progress) -> Vector:
        """Remove the column-space component from `vector` in place, and return its coordinates Qᵀv."""
        projection = np.zeros(self.fit.rank)
        for rows, q, _ in self.iter_orthonormal_row_blocks(progress):
            projection += vector[rows] @ q
        for rows, q, _ in self.iter_orthonormal_row_blocks(progress):
            vector[rows] -= q @ projection
        return projection

    def _compute_robust_se_ratios_per_sample(self, q: Matrix, residuals: Matrix) -> Matrix:
        """Return each sample's standard errors from the diagonal of its sandwich estimator."""
        loadings = q @ self.directions.T
        if self.errors.kind is CovarianceKind.HC3:
            return np.sqrt((residuals / (1 - np.vecdot(q, q))) ** 2 @ loadings**2)
        fit = self.fit
        if self.errors.kind is CovarianceKind.HC1:
            return np.sqrt(residuals**2 @ loadings**2 * fit.n / fit.df_residual)
        scores = residuals[:, np.newaxis] * loadings.T
        if self.errors.kind is CovarianceKind.CLUSTER:
            order, cluster_count = np.argsort(fit.design.cluster_index_per_row), fit.design.cluster_count
            starts = np.searchsorted(fit.design.cluster_index_per_row[order], np.arange(cluster_count))
            sums = np.add.reduceat(scores[..., order], starts, axis=2)
            return np.sqrt(np.vecdot(sums, sums) * compute_cluster_correction(fit))
        if (time_order := fit.design.time_permutation) is not None:
            scores = scores[..., time_order]
        window = self.errors.compute_newey_west_lag(fit.n) + 1
        sums = np.cumsum(np.pad(scores, ((0, 0), (0, 0), (window, window - 1))), axis=2)
        windows = sums[..., window:] - sums[..., :-window]
        return np.sqrt(np.vecdot(windows, windows) / window)


def _impute_with_mean(table: Table, name: str) -> Vector:
    """Return column `name` with missing values set to its mean.

    A manually added row has no value for a predictor outside the model.
    """
    column = table.get_column(name)
    if column.is_all_finite:
        return column.values
    return np.nan_to_num(
        column.values, nan=0.0 if column.is_all_missing else float(np.nanmean(column.values))
    )

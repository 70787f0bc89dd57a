"""Tests of whether rows in a group share their noise, and of whether rows repeat more than by chance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from core.data.row_structure import Grouping, hash_rows
from core.model.design import Design
from core.util.arrays import Index, Vector

# Residuals are clipped at this many standard deviations, so that two outliers make no correlation.
_CLIP_LIMIT = 3.0
# If a smooth function of a measurement leaves less of its intraclass correlation, it is a predictor.
_MIN_ROUGH_FRACTION = 0.25
_MIN_DUPLICATE_FRACTION, _MIN_DUPLICATE_EXCESS = 0.1, 3.0
_MAX_DUPLICATE_SAMPLE_ROWS, _MAX_COMPARED_PREDICTORS = 10_000, 50


@dataclass(frozen=True)
class IntraclassTest:
    # The correlation between two residuals of one group.
    correlation: float = 0.0
    # The factor by which that correlation multiplies the variance of a mean.
    design_effect: float = 1.0
    # The standardised statistic, which ranks groupings whose `p` underflows.
    z: float = 0.0
    p: float = 1.0


def standardize_and_clip(residuals: Vector) -> Vector:
    """Return `residuals` clipped at `_CLIP_LIMIT` standard deviations, with mean 0 and variance 1 or 0."""
    scaled = residuals / (np.abs(residuals).max() or 1.0)
    scaled -= scaled.mean()
    scaled = np.clip(scaled, -_CLIP_LIMIT * scaled.std(), _CLIP_LIMIT * scaled.std())
    return np.asarray((scaled - scaled.mean()) / (scaled.std() or 1.0))


def run_intraclass_test(
    residuals: Vector, codes: Index, clusters: Index | None = None, trend_df: int = 0
) -> IntraclassTest:
    """Test whether the centred `residuals` with equal `codes` correlate positively.

    The statistic is the sum of their products. Its variance is that under random signs, so it allows for
    non-constant variance. Pairs within one of `clusters` are left out. `trend_df` counts the functions
    of the groups, besides the constant, that were removed from `residuals`.
    """
    from scipy.special import chdtrc

    row_count, variance = len(residuals), float(np.mean(residuals**2))
    sizes = np.bincount(codes).astype(float)
    pair_count = float(sizes @ sizes) - row_count
    if clusters is not None:
        cluster_count = clusters.max() + 1
        cells, cell_indices, cell_sizes = np.unique(
            codes * cluster_count + clusters, return_inverse=True, return_counts=True
        )
        residuals, codes = np.bincount(cell_indices, residuals), cells // cluster_count
        pair_count = float(sizes @ sizes - cell_sizes @ cell_sizes)
    squares = residuals**2
    sums, square_sums, fourth_power_sums = (np.bincount(codes, v) for v in (residuals, squares, squares**2))
    variances = 2 * np.maximum(square_sums**2 - fourth_power_sums, 0)
    if not pair_count or variances.sum() <= 1e-12 * fourth_power_sums.sum():
        return IntraclassTest()
    # Centring and detrending make the expected sum negative.
    expected = -variance * (pair_count / (row_count - 1) + trend_df * (row_count / len(sizes) - 1))
    excess = float(sums @ sums - squares.sum()) - expected
    z, df = excess / math.sqrt(variances.sum()), float(np.sqrt(variances).sum() ** 2 / variances.sum())
    correlation = min(excess / pair_count / variance, 1.0)
    p = float(chdtrc(df, max(df + z * math.sqrt(2 * df), 0.0)))
    return IntraclassTest(correlation, 1 + correlation * pair_count / row_count, z, p)


def run_detrended_intraclass_test(
    residuals: Vector, grouping: Grouping, clusters: Index | None = None
) -> IntraclassTest:
    """Return the intraclass test of `grouping`, discounting any smooth effect of a measured column.

    Such an effect is a missing predictor or a curve, and not dependence.
    """
    test = run_intraclass_test(residuals, grouping.codes, clusters)
    if grouping.is_nominal or test.p > 0.05:
        return test
    root_sizes = np.sqrt(grouping.group_sizes)
    scaled_means = np.bincount(grouping.codes, residuals) / root_sizes
    serial_correlation = scaled_means[1:] @ scaled_means[:-1] / (scaled_means @ scaled_means)
    reliability = 1 - np.mean(residuals**2) / np.mean(scaled_means**2)
    if serial_correlation > max(1.6 / math.sqrt(grouping.group_count), reliability / 2):
        return IntraclassTest()
    is_known = np.isfinite(grouping.values)
    if is_known.sum() < 2:
        return IntraclassTest()
    low, high = grouping.values[is_known][[0, -1]]
    positions = np.where(is_known, 2 * (grouping.values - low) / (high - low) - 1, 0.0)
    basis = np.vander(positions, 4 if grouping.group_count < 16 else 6)
    trend = basis @ np.linalg.lstsq(basis * root_sizes[:, np.newaxis], scaled_means)[0]
    rough = run_intraclass_test(
        residuals - trend[grouping.codes], grouping.codes, clusters, basis.shape[1] - 1
    )
    if rough.correlation < _MIN_ROUGH_FRACTION * test.correlation:
        return IntraclassTest()
    return replace(test, z=min(test.z, rough.z), p=max(test.p, rough.p))


def has_excess_duplicates(design: Design, relative_noise: float) -> bool:
    """Return whether many rows of `design` repeat another, far more often than rounding explains.

    `relative_noise` is the standard deviation of the noise divided by that of the response.
    """
    response = design.columns[design.model.response_name].values
    # Sampling by the response's value keeps a row's duplicates with it.
    step = design.row_count // _MAX_DUPLICATE_SAMPLE_ROWS + 1
    rows = np.flatnonzero(hash_rows([response]) % np.uint64(step) == 0)[: 2 * _MAX_DUPLICATE_SAMPLE_ROWS]
    response = response[rows]
    values, value_counts = np.unique_counts(response)
    if not design.predictor_columns or not 2 < len(values) <= (1 - _MIN_DUPLICATE_FRACTION) * len(rows):
        return False
    predictors = [column.values[rows] for column in design.predictor_columns[:_MAX_COMPARED_PREDICTORS]]
    row_counts = np.unique_counts(hash_rows([response, *predictors])).counts
    if len(row_counts) > (1 - _MIN_DUPLICATE_FRACTION) * len(rows):
        return False
    # Two normal draws that are rounded to a step h are equal with probability h / (2σ√π).
    noise = max(relative_noise * float(np.std(response / np.ptp(values))), 1e-12)
    tie_probability = max(
        step * float(np.diff(values).min() / np.ptp(values)) / (2 * math.sqrt(math.pi) * noise),
        _count_within_group_pairs(value_counts) / math.comb(len(rows), 2),
    )
    expected = tie_probability * _count_within_group_pairs(np.unique_counts(hash_rows(predictors)).counts)
    return _count_within_group_pairs(row_counts) > _MIN_DUPLICATE_EXCESS * expected + 3


def find_duplicate_rows(design: Design) -> Index:
    """Return the rows of `design` that repeat an earlier row in every column of the model."""
    hashes = hash_rows([column.values for column in design.columns.values()])
    return np.setdiff1d(
        np.arange(design.row_count), np.unique(hashes, return_index=True)[1], assume_unique=True
    )


def _count_within_group_pairs(counts: Index) -> float:
    return float(counts @ (counts - 1)) / 2

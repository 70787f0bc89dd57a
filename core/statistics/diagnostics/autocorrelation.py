"""The autocorrelation function (ACF) of a fit's residuals, in time order."""

import math
from dataclasses import dataclass

import numpy as np

from core.data.table import Table
from core.data.time_order import TimeOrder, find_time_order
from core.model.design import Design
from core.model.series_editing import infer_seasonal_cycle_from_dates
from core.util.arrays import Vector
from core.util.errors import InputError

# Enough for two years of months, or a day of hours, where no date tells the period.
_MIN_LAG_COUNT = 26
_NORMAL_QUANTILE_975 = 1.96


@dataclass(frozen=True, eq=False)
class ResidualAutocorrelation:
    # At lags 1, 2, …
    correlations: Vector
    # Independent noise stays within ± this at about 95% of the lags.
    band_half_width: float
    # The name of the column that orders the rows; empty for the table's order.
    time_column_name: str
    # The number of rows in a seasonal cycle; 0 if it is unknown.
    period: int


def compute_autocorrelations(series: Vector, max_lag: int) -> Vector:
    """Return the sample ACF of `series` at lags 1 to `max_lag`, by FFT. A NaN is a gap, in no pair."""
    from scipy import fft  # Imported lazily to keep it out of start-up.

    deviations = np.nan_to_num(series - np.nanmean(series))
    if not (scale := np.abs(deviations).max()):
        return np.zeros(max_lag)
    # The padding keeps the circular correlation from wrapping around.
    length = fft.next_fast_len(len(series) + max_lag + 1, real=True)
    covariances = fft.irfft(np.abs(fft.rfft(deviations / scale, length)) ** 2, length)
    return covariances[1 : max_lag + 1] / covariances[0]


def compute_autocorrelation_standard_errors(series: Vector, max_lag: int) -> Vector:
    """Return the standard errors of the ACF of `series`, which has no gaps, if it is uncorrelated.

    Each is 1/√N, or more where the variance of `series` is not constant.
    """
    scaled = series / (np.abs(series).max() or 1.0)
    squares = ((scaled - scaled.mean()) / (scaled.std() or 1.0)) ** 2
    inflation = 1 + squares.var() * np.maximum(compute_autocorrelations(squares, max_lag), 0.0)
    return np.asarray(np.sqrt(inflation / len(series)))


def compute_residual_autocorrelation(
    table: Table, design: Design, residuals: Vector
) -> ResidualAutocorrelation:
    """Return the ACF of `residuals`, which has one value for each row of `design`.

    An omitted row leaves a gap, so that lag 12 of a monthly series remains a year.
    """
    try:
        order = find_time_order(table)
    except InputError:
        order = TimeOrder(np.arange(table.row_count))
    series = np.full(table.row_count, np.nan)
    series[design.to_table_row_indices(np.arange(design.row_count))] = residuals
    series = series[order.rows]
    season, row_count = infer_seasonal_cycle_from_dates(table), int(np.isfinite(series).sum())
    if row_count < 4:
        raise InputError(f"An autocorrelation needs 4 observations in time order, and there are {row_count}.")
    period = season.period if season else 0
    max_lag = min(max(_MIN_LAG_COUNT, round(10 * math.log10(row_count)), 2 * period + 2), row_count // 2)
    return ResidualAutocorrelation(
        compute_autocorrelations(series, max_lag),
        _NORMAL_QUANTILE_975 / math.sqrt(row_count),
        order.column.name if order.column else "",
        period,
    )

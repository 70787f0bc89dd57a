"""The rows at the extremes of the data, which a plotted sample must include."""

import numpy as np

from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import compute_weighted_residuals
from core.util.arrays import Index, Progress, Vector

# Rows at each end. Many more would appear as spurious clusters beside the sample.
_RESIDUAL_TAIL_COUNT, _COLUMN_TAIL_COUNT = 50, 20
# The predictors share this many rows at each end, and at most this many predictors are searched.
_MAX_PREDICTOR_TAIL_COUNT = 100
_THRESHOLD_SAMPLE_SIZE = 20_000


def find_rows_with_extreme_values(result: FitResult, progress: Progress) -> Index:
    """Return the design rows with the most extreme residuals, responses and predictor values."""
    design = result.least_squares.design
    predictors = design.predictor_columns[:_MAX_PREDICTOR_TAIL_COUNT]
    tail_count = min(_COLUMN_TAIL_COUNT, _MAX_PREDICTOR_TAIL_COUNT // max(len(predictors), 1))
    tails = [find_tail_indices(design.response.values, _COLUMN_TAIL_COUNT)]
    if not result.is_perfect:
        residuals = compute_weighted_residuals(design, result.conditioned_coefficients, progress)
        tails.append(find_tail_indices(residuals, _RESIDUAL_TAIL_COUNT))
    for column in predictors:
        progress(1)
        is_category = column.name in design.indicator_bases_by_predictor
        tails.append(find_tail_indices(column.values, 1 if is_category else tail_count))
    return np.unique(np.concatenate(tails))


def find_tail_indices(values: Vector, count: int) -> Index:
    """Return the indices of the `count` smallest and the `count` largest `values`.

    Where many values tie at an end, as in a binary column, only one of them may be returned.
    """
    if len(values) <= 2 * count:
        return np.arange(len(values))
    # The order statistics of a subsample bound those of all values, so few values need sorting.
    subsample = np.sort(values[:: max(1, len(values) // _THRESHOLD_SAMPLE_SIZE)])
    low, high = subsample[count], subsample[-1 - count]
    candidates = np.flatnonzero((values < low) | (values > high))
    candidates = candidates[np.argsort(values[candidates], kind="stable")]
    smallest, largest = candidates[values[candidates] < low], candidates[values[candidates] > high]
    return np.concatenate(
        [
            smallest[:count] if len(smallest) else [values.argmin()],
            largest[-count:] if len(largest) else [values.argmax()],
        ]
    )

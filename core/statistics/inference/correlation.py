"""Pearson's correlations between the response and the numeric predictors."""

from dataclasses import dataclass

import numpy as np

from core.data.table import Column
from core.model.design import Design
from core.util.arrays import Matrix, Progress, ignore_progress

MAX_COLUMNS = 1_000


@dataclass(frozen=True, eq=False)
class CorrelationMatrix:
    names: tuple[str, ...]
    # NaN for a constant column.
    values: Matrix


def list_response_and_numeric_predictors(design: Design) -> list[Column]:
    """Return the response on the fitted scale, followed by the non-categorical predictors."""
    return [
        design.response,
        *(c for c in design.predictor_columns if c.name not in design.indicator_bases_by_predictor),
    ]


def compute_correlations(design: Design, progress: Progress = ignore_progress) -> CorrelationMatrix:
    """Return the weighted correlations of the first `MAX_COLUMNS` numeric columns of `design`."""
    columns = list_response_and_numeric_predictors(design)[:MAX_COLUMNS]
    weights = None if design.weights is None else design.weights / design.weights.max()
    minima = np.array([column.min_and_max[0] for column in columns])
    ranges = np.array([column.min_and_max[1] for column in columns]) - minima
    is_varying = ranges > 0

    def get_row_block_with_min_max_scaling(rows: slice) -> Matrix:
        # Scaling to [0, 1] prevents loss of precision from large offsets or units.
        return (np.column_stack([c.values[rows] for c in columns]) - minima) / np.where(
            is_varying, ranges, 1.0
        )

    sums, products = np.zeros(len(columns)), np.zeros((len(columns), len(columns)))
    for rows in design.iter_row_block_slices():
        sums += (
            get_row_block_with_min_max_scaling(rows).sum(axis=0)
            if weights is None
            else weights[rows] @ get_row_block_with_min_max_scaling(rows)
        )
        progress(rows.stop / design.row_count / 2)
    means = sums / (design.row_count if weights is None else weights.sum())
    for rows in design.iter_row_block_slices():
        centered = get_row_block_with_min_max_scaling(rows) - means
        products += centered.T @ (centered if weights is None else centered * weights[rows, np.newaxis])
        progress((1 + rows.stop / design.row_count) / 2)
    norms = np.where(is_varying, np.sqrt(products.diagonal()), np.nan)
    values = np.clip(products / np.outer(norms, norms), -1, 1)
    return CorrelationMatrix(tuple(column.name for column in columns), values)

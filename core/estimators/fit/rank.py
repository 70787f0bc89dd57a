"""Detection of linearly dependent columns, independent of their units and offsets."""

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.model.basis import RANK_TOLERANCE, subsample_values
from core.model.design import Design
from core.util.arrays import Matrix, Vector

# The factorisation's rounding error in a column, relative to the column's norm.
_QR_ROUNDING_ERROR = 2e-15
# The same for a column with an extreme outlier, whose other entries are added to a huge number.
_OUTLIER_ROUNDING_ERROR = 2e-13
# Above this ratio of a column's norm to its robust norm, a few outliers dominate the norm.
_OUTLIER_NORM_RATIO = 1e3


def find_dependent_columns_and_weights(
    design: Design, r: Matrix, directions: Matrix | None = None
) -> dict[int, Vector]:
    """Return the weights on earlier columns for each dependent column of X, or of X · `directions`."""
    columns = r if directions is None else r @ directions
    norms = _compute_column_norms(columns)
    rounding_errors = (
        design.rounding_error_norms
        if directions is None
        else design.rounding_error_norms @ np.abs(directions)
    )
    if design.row_count <= columns.shape[1]:
        return _find_dependencies_by_gram_schmidt(
            columns, rounding_errors + _QR_ROUNDING_ERROR * norms, norms
        )
    # Most designs have full rank even at the largest tolerance, and then no row has to be read.
    if not _find_dependencies_by_gram_schmidt(
        columns, rounding_errors + _OUTLIER_ROUNDING_ERROR * norms, norms
    ):
        return {}
    # Columns that share an outlier are nearly collinear, so their scale is taken from the other rows.
    sample = design.build_weighted_xy_block(
        subsample_values(np.arange(design.row_count, dtype=float)).astype(np.intp)
    )[:, :-1]
    sample = sample if directions is None else sample @ directions
    robust_norms = np.array([_compute_mad_of_unique_values(column) for column in sample.T]) * np.sqrt(
        design.row_count
    )
    has_outlier = (robust_norms > 0) & (robust_norms * _OUTLIER_NORM_RATIO < norms)
    rounding_errors = (
        rounding_errors + np.where(has_outlier, _OUTLIER_ROUNDING_ERROR, _QR_ROUNDING_ERROR) * norms
    )
    return _find_dependencies_by_gram_schmidt(
        columns, rounding_errors, np.where(has_outlier, robust_norms, norms)
    )


def _compute_column_norms(columns: Matrix) -> Vector:
    return np.array([compute_norm(column) for column in columns.T])


def _compute_mad_of_unique_values(values: Vector) -> float:
    """Return the median absolute deviation of the distinct `values`, so a sparse column has a scale."""
    unique_values = np.unique(values)
    return float(np.median(np.abs(unique_values - np.median(unique_values))))


def _find_dependencies_by_gram_schmidt(
    columns: Matrix, rounding_errors: Vector, scales: Vector
) -> dict[int, Vector]:
    """Return the weights on earlier columns for each dependent one of `columns`, by index.

    A column is dependent if its orthogonal remainder is within the propagated `rounding_errors` (one norm
    per column) plus `RANK_TOLERANCE` times its entry in `scales`.
    """
    row_count, column_count = columns.shape
    norms = _compute_column_norms(columns)
    max_rank = min(row_count, column_count)
    basis, inverse = np.zeros((max_rank, row_count)), np.zeros((max_rank, max_rank))
    independent: list[int] = []
    dependent: dict[int, Vector] = {}
    for j, column in enumerate(columns.T):
        rank = len(independent)
        remainder, projections = column, np.zeros(rank)
        for _ in range(2):  # Gram–Schmidt needs a second pass to stay orthogonal.
            projection = basis[:rank] @ remainder
            remainder, projections = remainder - projection @ basis[:rank], projections + projection
        weights = inverse[:rank, :rank] @ projections
        tolerance = (
            RANK_TOLERANCE * scales[j] + rounding_errors[j] + np.abs(weights) @ rounding_errors[independent]
        )
        if rank == max_rank or (remainder_norm := compute_norm(remainder)) <= tolerance:
            dependent[j] = np.zeros(j)
            dependent[j][independent] = weights
            if rank < max_rank:
                _zero_spurious_dependency_weights(
                    columns, norms, dependent[j], independent, inverse[:rank, :rank], tolerance
                )
        else:
            basis[rank] = remainder / remainder_norm
            inverse[:rank, rank], inverse[rank, rank] = -weights / remainder_norm, 1 / remainder_norm
            independent.append(j)
    return dependent


def _zero_spurious_dependency_weights(
    columns: Matrix, norms: Vector, weights: Vector, independent: list[int], inverse: Matrix, tolerance: float
) -> None:
    """Zero, in place, the `weights` that only rounding error assigns to nearly equal columns."""
    contributions = np.abs(weights[independent]) * norms[independent]
    candidates = [(i, independent[i]) for i in np.flatnonzero(contributions > tolerance).tolist()]
    required = [j for i, j in candidates if abs(weights[j]) > tolerance * compute_norm(inverse[i])]
    if 0 < len(required) < len(candidates):
        column = columns[:, len(weights)]
        reduced_weights = np.linalg.lstsq(columns[:, required], column, rcond=0)[0]
        if compute_norm(column - columns[:, required] @ reduced_weights) <= tolerance:
            weights[:] = 0
            weights[required] = reduced_weights

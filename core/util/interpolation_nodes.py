"""The choice of points at which interpolation in a basis is well conditioned (Fekete points)."""

import numpy as np

from core.util.arrays import Index, Matrix

_RANK_TOLERANCE = 1e-8
_MAX_CARDINAL_VALUE = 1.01


def select_interpolation_rows(columns: Matrix) -> Index:
    """Return the sorted indices of as many rows as `columns` has rank.

    The combination of `columns` that is 1 at one of those rows and 0 at the others is at most 1.01 in
    magnitude at every row.
    """
    vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    basis = vectors[:, singular_values > _RANK_TOLERANCE * singular_values[0]]
    rows, remainder = np.empty(basis.shape[1], dtype=np.intp), basis
    for j in range(len(rows)):
        rows[j] = np.argmax((remainder**2).sum(axis=1))
        pivot = remainder[rows[j]]
        remainder = remainder - np.outer(remainder @ pivot, pivot / (pivot @ pivot))
    # Each exchange multiplies |det basis[rows]| by over 1.01. It is at most 1, so the loop ends.
    while (cardinal_values := np.abs(basis @ np.linalg.inv(basis[rows]))).max() > _MAX_CARDINAL_VALUE:
        row, j = divmod(int(cardinal_values.argmax()), len(rows))
        rows[j] = row
    return np.sort(rows)

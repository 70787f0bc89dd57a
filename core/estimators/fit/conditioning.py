"""The condition numbers up to which exported scripts, in double precision, reproduce a fit."""

import math

import numpy as np

from core.util.arrays import Matrix, Vector

# With the columns scaled to norm 1.
MAX_SOLVABLE_CONDITION = 1e10
# For a solver that does not scale the columns.
MAX_UNSCALED_CONDITION = 1e8
# For a solver that factorizes the Gram matrix, as scikit-learn's lasso does.
MAX_GRAM_CONDITION = 1e4


def compute_scaled_condition_number(columns: Matrix) -> float:
    """Return the condition number of `columns` after scaling each to norm 1."""
    return float(np.linalg.cond(columns / np.hypot.reduce(columns, axis=0, initial=0.0)))


def is_ill_conditioned(singular_values: Vector, effective_rank: float) -> bool:
    """Return whether the ratio of the `effective_rank` largest `singular_values` exceeds the limit."""
    retained_values = singular_values[: math.ceil(effective_rank - 1e-3)]
    return bool(len(retained_values) and retained_values[0] > MAX_UNSCALED_CONDITION * retained_values[-1])

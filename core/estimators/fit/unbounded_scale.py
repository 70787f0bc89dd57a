"""Detection of rows that the mean can fit exactly while σ(x) shrinks to 0 on them."""

import math

import numpy as np

from core.estimators.fit.result import Fit
from core.estimators.fit.scale import MAX_LOG_RATIO
from core.model.design import Design
from core.util.arrays import Index, Matrix, Vector
from core.util.errors import InputError
from core.util.text import join_with_conjunction

# A σᵢ below these fractions of the constant σ̂, or of the largest |y|, has collapsed to 0.
_MIN_SIGMA_RATIO, _MIN_SIGMA_TO_RESPONSE_RATIO = 1e-10, 1e-14
# Above this log(σᵢ/σ), a small σᵢ is due to a small σ and not to a collapse.
_MAX_COLLAPSED_LOG_RATIO = -5
_LEVERAGE_TOLERANCE = 1e-9
_MAX_NAMED_ROWS, _MAX_TESTED_ROWS = 8, 10_000


def check_no_group_is_fitted_exactly(constant_fit: Fit, scale_columns: Matrix) -> None:
    """Raise InputError if the mean can fit every row of a group that has a σ of its own, such as a level.

    The search may miss such a group by stopping at a local maximum. `scale_columns` are orthogonal, with
    mean 0 and variance 1.
    """
    # A group of m equal rows of Z has its own σ if and only if their leverage is 1/m.
    leverages = (1 + np.einsum("ij,ij->i", scale_columns, scale_columns)) / constant_fit.n
    candidates = np.flatnonzero(leverages * constant_fit.rank > 1 - _LEVERAGE_TOLERANCE)
    if not (len(candidates) and scale_columns.size):
        return
    group_indices = np.unique(scale_columns[candidates].round(8), axis=0, return_inverse=True)[1].ravel()
    has_own_sigma = (
        leverages[candidates] * np.bincount(group_indices)[group_indices] > 1 - _LEVERAGE_TOLERANCE
    )
    exact_rows: list[int] = []
    for group_index in np.unique(group_indices[has_own_sigma]):
        rows = candidates[group_indices == group_index]
        q = constant_fit.build_q_rows(rows)
        if np.linalg.matrix_rank(q, rtol=1e-9) == len(rows):
            exact_rows += rows.tolist()
    if exact_rows:
        raise _create_unbounded_likelihood_error(constant_fit.design, np.sort(exact_rows))


def check_sigma_has_not_collapsed(constant_fit: Fit, log_ratios: Vector, residual_norm: float) -> None:
    """Raise InputError if a σᵢ is 0 up to rounding, given its log(σᵢ/σ) and the weighted `residual_norm`."""
    design = constant_fit.design
    response_norm_bound = max(map(abs, design.response.min_and_max)) * math.sqrt(
        design.row_count * design.geometric_mean_weight
    )
    min_norm = max(
        _MIN_SIGMA_RATIO * constant_fit.residual_norm, _MIN_SIGMA_TO_RESPONSE_RATIO * response_norm_bound
    )
    lowest = float(log_ratios.min())
    has_collapsed = lowest < _MAX_COLLAPSED_LOG_RATIO and residual_norm * math.exp(lowest) < min_norm
    if has_collapsed or log_ratios.max() > MAX_LOG_RATIO:
        raise create_collapse_error(constant_fit, log_ratios)


def create_collapse_error(constant_fit: Fit, log_ratios: Vector) -> InputError:
    """Return the error for `log_ratios` that are diverging, which names the rows with the smallest σ."""
    design, rows = constant_fit.design, np.flatnonzero(log_ratios <= log_ratios.min() / 2)
    block = design.build_weighted_xy_block(rows[:_MAX_TESTED_ROWS])
    q = block[:, :-1] @ constant_fit.whitening_matrix
    residuals = block @ np.append(-constant_fit.conditioned_coefficients, 1.0) / constant_fit.sigma_mle
    if np.abs(residuals - q @ np.linalg.lstsq(q, residuals)[0]).max() < _MIN_SIGMA_RATIO:
        return _create_unbounded_likelihood_error(design, rows)
    return InputError(
        "σ(x) would span too many orders of magnitude to be fitted, from nearly 0 at "
        f"{_format_rows(design, np.array([log_ratios.argmin()]))} to its largest at "
        f"{_format_rows(design, np.array([log_ratios.argmax()]))}. The likelihood may be unbounded. "
        "Give σ fewer terms, or take the logarithm of a skewed column."
    )


def _create_unbounded_likelihood_error(design: Design, rows: Index) -> InputError:
    return InputError(
        f"The likelihood is unbounded: the mean can fit {_format_rows(design, rows)} exactly, and σ(x) can "
        f"shrink to 0 there. Exclude {'it' if len(rows) == 1 else 'them'}, or give σ fewer terms."
    )


def _format_rows(design: Design, rows: Index) -> str:
    numbers = [f"{row + 1:,}" for row in design.to_table_row_indices(rows).tolist()]
    return f"row{'s' * (len(rows) > 1)} {join_with_conjunction(numbers, _MAX_NAMED_ROWS)}"

"""The user's cross-validation folds, and the displayed fold."""

import numpy as np
from numpy.typing import NDArray

from core.estimators.fit.folds import LEAVE_ONE_OUT, FoldScheme
from core.util.arrays import Vector
from core.workspace.options import DISPLAYED_FOLD, FOLD_COUNT
from core.workspace.snapshot import Snapshot

# With more rows, the fit without one fold overlaps the full fit. With more terms, it exceeds the frame
# budget.
_MAX_ROWS, _MAX_TERMS = 300, 30


def get_selected_fold_scheme(snapshot: Snapshot) -> FoldScheme:
    count = snapshot.state.display.get_option(FOLD_COUNT)
    return (
        FoldScheme(count)
        if count == LEAVE_ONE_OUT
        else snapshot.analysis.get_fold_scheme(snapshot.state, count)
    )


def get_displayed_fold_index(snapshot: Snapshot) -> int:
    return snapshot.state.display.get_option(DISPLAYED_FOLD) % max(
        get_selected_fold_scheme(snapshot).count, 1
    )


def compute_displayed_fold_point_mask(snapshot: Snapshot) -> NDArray[np.bool_]:
    """Return a mask of the plotted points in the displayed fold. It is all False for leave-one-out."""
    folds, rows = get_selected_fold_scheme(snapshot), snapshot.analysis.points.rows
    if folds.count < 2:
        return np.zeros(len(rows), dtype=bool)
    return folds.look_up_folds_in_full_split(snapshot.least_squares.design, rows) == get_displayed_fold_index(
        snapshot
    )


def fit_coefficients_without_displayed_fold(snapshot: Snapshot) -> Vector | None:
    """Return the conditioned coefficients fitted without the displayed fold.

    Return None unless the fit is small, unconstrained least squares and the training rows have full rank.
    """
    fit, design, folds = (
        snapshot.least_squares,
        snapshot.least_squares.design,
        get_selected_fold_scheme(snapshot),
    )
    is_small = fit.n <= _MAX_ROWS and len(fit.terms) <= _MAX_TERMS
    if (
        folds.count < 2
        or not is_small
        or snapshot.fixed_coefficients
        or snapshot.analysis.scale_fit
        or not snapshot.analysis.result.supports_inference
    ):
        return None
    rows = np.flatnonzero(
        folds.look_up_folds_in_full_split(design, np.arange(fit.n)) != get_displayed_fold_index(snapshot)
    )
    sqrt_weights = np.broadcast_to(design.compute_sqrt_weights(rows), len(rows))
    columns = (
        design.evaluate_conditioned_design_matrix(design.get_predictor_values(slice(0, fit.n)), fit.n)[rows]
        * sqrt_weights[:, np.newaxis]
    )
    coefficients, _, rank, _ = np.linalg.lstsq(
        columns, (design.response.values[rows] - design.response_center) * sqrt_weights
    )
    return coefficients if rank == len(fit.terms) else None

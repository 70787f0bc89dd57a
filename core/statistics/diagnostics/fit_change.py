"""The change in the best fit caused by excluding or restoring rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from core.data.overlay import RowSet
from core.model.parentheses import parenthesize_if_ambiguous, truncate_label
from core.util.arrays import Vector
from core.util.text import format_count_with_noun, format_number
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.snapshot import Snapshot

_MAX_LISTED_SLOPES, _MAX_NAME_LENGTH = 2, 20
# With more terms, computing the standard errors exceeds the frame budget.
_MAX_TERMS = 150


@dataclass(frozen=True, eq=False)
class FitSummary:
    """The values needed to compare a fit with a later one. It holds no reference to the table."""

    # A hash of all inputs of the fit except the excluded rows.
    input_hash: int
    excluded: RowSet
    row_count: int
    terms: tuple[str, ...]
    coefficients: Vector
    sigma: float

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> FitSummary:
        state, fit, best = snapshot.state, snapshot.least_squares, snapshot.best_fit_evaluation
        key: Hashable = build_analysis_cache_key(
            replace(state, overlay=replace(state.overlay, excluded=RowSet()))
        )
        return cls(hash(key), state.overlay.excluded, fit.n, fit.terms, best.coefficients, best.sigma)


def describe_row_exclusion_effect(previous: FitSummary, snapshot: Snapshot) -> str:
    """Describe the change since `previous` in σ and in the slopes that moved most in standard errors.

    Return "" if anything other than the excluded rows changed.
    """
    current, fit = FitSummary.from_snapshot(snapshot), snapshot.least_squares
    is_monotonic = not (current.excluded - previous.excluded and previous.excluded - current.excluded)
    if (
        (current.input_hash, current.terms) != (previous.input_hash, previous.terms)
        or current.row_count == previous.row_count
        or not is_monotonic
    ):
        return ""
    if snapshot.analysis.log_likelihood is None or fit.dependent:
        return ""
    changes = [("σ", previous.sigma, current.sigma)]
    if len(fit.terms) <= _MAX_TERMS:
        with np.errstate(all="ignore"):
            z_scores = np.nan_to_num(
                np.abs(current.coefficients - previous.coefficients) / fit.standard_errors
            )
        slope_indices = [j for j in np.argsort(-z_scores, kind="stable") if j >= fit.design.has_intercept][
            :_MAX_LISTED_SLOPES
        ]
        changes[:0] = [
            (_shorten_name(fit.design.features[j].label), previous.coefficients[j], current.coefficients[j])
            for j in slope_indices
        ]
    rows_text = format_count_with_noun(abs(current.row_count - previous.row_count), "row")
    changes_text = ",  ".join(
        f"{name} {format_number(old)} → {format_number(new)}" for name, old, new in changes
    )
    return (
        f"{'Excluding' if current.row_count < previous.row_count else 'Restoring'} {rows_text} moved the "
        f"best fit:  {changes_text}."
    )


def _shorten_name(name: str) -> str:
    return truncate_label(parenthesize_if_ambiguous(name), _MAX_NAME_LENGTH)

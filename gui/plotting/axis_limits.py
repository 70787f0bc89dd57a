"""The user's limits on a plot's axes: applying, parsing and validating them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_parsing import parse_cell
from core.util.errors import InputError
from core.workspace.axis_limits import is_same_axis
from core.workspace.state import AxisLimits
from gui.rendering.axis import Axis

type Bounds = tuple[float, float]

# Limits lie within this many default ranges of the default range, so that models do not overflow there.
_MAX_DISTANCE_IN_RANGES = 1e4
# The narrowest range, relative to the default range and to the magnitude of its values.
_MIN_RELATIVE_SPAN, _MIN_SPAN_PER_MAGNITUDE = 1e-12, 1e-12
_MIN_DATE_SPAN = 5 / 86_400
_MAX_EXPONENT = 160
# The margin around the data on a log axis, as a fraction of their range.
_LOG_MARGIN = 0.04


@dataclass(frozen=True)
class AdjustableAxis:
    # "x", "y" or "z".
    name: str
    # The axis as its plot builds it.
    default: Axis
    # The plotted values, if the plot can show them on a log scale.
    log_column: Column | None = None

    @property
    def value_range_if_all_positive(self) -> Bounds | None:
        """The range of `log_column`, or None unless all of its values are positive."""
        if self.log_column is None or self.log_column.kind is not ColumnKind.NUMBER:
            return None
        low, high = self.log_column.min_and_max
        if math.isnan(low):  # `fmin` and `fmax` skip missing values.
            low, high = (float(function.reduce(self.log_column.values)) for function in (np.fmin, np.fmax))
        return (low, high) if low > 10.0**-_MAX_EXPONENT else None

    def find_own_limits_or_empty(self, limits: Iterable[AxisLimits]) -> AxisLimits:
        """Return the item of `limits` for this axis and its quantity, or one that has no effect."""
        empty = AxisLimits(self.name, str(self.default.title))
        return next((item for item in limits if is_same_axis(item, empty)), empty)

    def build_unzoomed_axis(self, limits: Iterable[AxisLimits]) -> Axis:
        """Return the axis with the scale that `limits` choose, and its default range on that scale."""
        if not (
            self.find_own_limits_or_empty(limits).is_log and (value_range := self.value_range_if_all_positive)
        ):
            return self.default
        low, high = value_range
        factor = 10 ** max(_LOG_MARGIN * (math.log10(high) - math.log10(low)), 1e-3)
        return replace(self.default, low=low / factor, high=high * factor, is_log=True)

    def build_axis_with_user_limits(self, limits: Iterable[AxisLimits]) -> Axis:
        """Return the axis under `limits`. Bounds that the present data make invalid are ignored."""
        axis, bounds = self.build_unzoomed_axis(limits), self.find_own_limits_or_empty(limits).bounds
        return (
            axis.with_user_bounds(*bounds) if bounds and not describe_invalid_bounds(axis, bounds) else axis
        )

    def parse_bounds(self, limits: Iterable[AxisLimits], texts: Iterable[str | None]) -> Bounds:
        """Return the bounds that the two `texts` give, or raise `InputError`.

        A blank text is the default bound, and None is the visible one.
        """
        if self.default.levels:
            raise InputError(f"The {self.name} axis shows categories, so it takes no typed limits.")
        axis, column = (
            self.build_unzoomed_axis(limits),
            Column(self.default.title, np.empty(0), self.default.kind),
        )
        low, high = (
            visible if text is None else float(parse_cell(column, text)) if text.strip() else default
            for text, visible, default in zip(
                texts, self.build_axis_with_user_limits(limits).bounds, axis.bounds, strict=True
            )
        )
        if reason := describe_invalid_bounds(axis, (low, high)):
            raise InputError(reason)
        return low, high


def describe_invalid_bounds(full_axis: Axis, bounds: Bounds) -> str:
    """Return why `full_axis` cannot have `bounds`, or "" if it can."""
    if not bounds[0] < bounds[1]:
        return "The lower limit must be less than the upper limit."
    if full_axis.needs_positive_bounds and bounds[0] <= 0:
        return "A log scale needs limits above 0."
    (low, high), (full_low, full_high) = (
        full_axis.with_user_bounds(*bounds).range_in_scale_coordinates,
        full_axis.range_in_scale_coordinates,
    )
    if full_axis.needs_positive_bounds:
        is_too_far = max(-low, high) > _MAX_EXPONENT
    else:
        is_too_far = max(full_low - low, high - full_high) > _MAX_DISTANCE_IN_RANGES * (full_high - full_low)
    if is_too_far:
        return "These limits are too far from the data."
    return "These limits are too close together." if high - low < compute_min_span(full_axis) else ""


def compute_min_span(full_axis: Axis) -> float:
    """Return the narrowest range of `full_axis` that ticks can resolve, in its scaled coordinates."""
    low, high = full_axis.range_in_scale_coordinates
    return max(
        _MIN_RELATIVE_SPAN * (high - low),
        _MIN_SPAN_PER_MAGNITUDE * max(abs(low), abs(high)),
        1e-3 * full_axis.needs_positive_bounds,
        _MIN_DATE_SPAN * (full_axis.kind is ColumnKind.DATE),
        0.9 * bool(full_axis.levels),
    )


def format_bounds_as_text_pair(axis: Axis) -> tuple[str, ...]:
    """Return the bounds of `axis` as editable text, with enough digits to tell them apart."""
    if axis.kind is ColumnKind.DATE:
        column, is_long = Column(axis.title, np.empty(0), axis.kind), axis.high - axis.low > 60
        return tuple(column.format_value(round(bound) if is_long else bound) for bound in axis.bounds)
    low, high = axis.bounds
    digits = min(15, 4 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low)))))
    return tuple(f"{float(f'{bound:.{digits}g}'):.15g}" for bound in (low, high))

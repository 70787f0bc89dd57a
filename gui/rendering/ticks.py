"""Tick values and labels from pyqtgraph's `AxisItem` and `DateAxisItem`, for 2D and 3D axes alike."""

import math
from collections import OrderedDict
from functools import cache, lru_cache

from pyqtgraph import AxisItem, DateAxisItem
from pyqtgraph.graphicsItems.DateAxisItem import (
    DAY_SPACING,
    MINUTE_SPACING,
    MONTH_SPACING,
    SECOND_SPACING,
    YEAR_SPACING,
    TickSpec,
    ZoomLevel,
    makeMStepper,
    makeSStepper,
    makeYStepper,
    utcfromtimestamp,
)
from PySide6.QtGui import QFontMetrics

from core.util.text import MINUS, insert_thin_thousands_separators
from gui.style.theme import CAPTION, to_qfont

# (value, label) pairs in increasing order of value.
type Ticks = tuple[tuple[float, str], ...]

# At this length and a density of 1, an `AxisItem` makes at least `_MIN_INTERVAL_COUNT` intervals.
_REFERENCE_LENGTH, _MIN_INTERVAL_COUNT = 300, 2.25
# The largest ratio of consecutive spacings in the sequence 1, 2, 5, 10.
_MAX_SPACING_RATIO = 2.5
# As a fraction of the range. It keeps a tick that rounding would put just outside.
_RANGE_TOLERANCE = 1e-6
# `DateAxisItem` spaces ticks by the width of this text. The caller checks the real labels.
_DATE_SPACING_TEXT = "0000"


@lru_cache(maxsize=256)
def compute_linear_ticks(low: float, high: float, max_count: int, offset: float = 0.0) -> Ticks:
    """Return about `max_count` ticks at most, and at least two. `offset` is subtracted from the labels."""
    low, high = low - offset, high - offset
    ((spacing, values),) = _compute_tick_spacings_and_values(low, high, max_count, is_log=False)
    multiples = [round(value / spacing) for value in values]
    if len(multiples) > max(max_count + 2, 3):
        multiples = [multiple for multiple in multiples if multiple % 2 == 0]
    magnitude = max(abs(low), abs(high))
    return tuple(
        (offset + i * spacing, _format_tick_label(i * spacing, spacing, magnitude)) for i in multiples
    )


@lru_cache(maxsize=64)
def compute_log_ticks(low: float, high: float, max_count: int) -> Ticks:
    """Return ticks for a log axis from `low` to `high`, which are positive and in data units."""
    (spacing, exponents), *_ = _compute_tick_spacings_and_values(
        math.log10(low), math.log10(high), max_count, is_log=True
    )
    values = [float(f"{10.0**exponent:.0e}") for exponent in exponents]
    if spacing is None:  # These are the minor ticks: 1 to 9 times each power of ten.
        values = [value for value in values if f"{value:e}"[0] in "125"]
        if len(values) < 3:
            return compute_linear_ticks(low, high, min(max_count, 6))
        powers = [value for value in values if f"{value:e}"[0] == "1"]
        if len(powers) > 1 and len(values) > max_count:
            values = powers
    return tuple((value, _format_tick_label(value, value, value)) for value in values)


@lru_cache(maxsize=64)
def compute_date_ticks(low: float, high: float, max_count: int) -> Ticks:
    """Return at most `max_count` + 1 ticks from `low` to `high`, which are days since 1970."""
    item, tolerance = _get_date_axis_item(), _RANGE_TOLERANCE * (high - low)
    length = (max_count + 0.5) * (item.fontMetrics.boundingRect(_DATE_SPACING_TEXT).width() + 10)
    ((spacing, seconds),) = item.tickValues(
        (low - tolerance) * DAY_SPACING, (high + tolerance) * DAY_SPACING, length
    )
    labels = item.tickStrings(seconds, 1, spacing)
    return tuple((second / DAY_SPACING, label) for second, label in zip(seconds, labels, strict=True))


def _compute_tick_spacings_and_values(
    low: float, high: float, max_count: int, is_log: bool
) -> list[tuple[float, list[float]]]:
    item, tolerance = _get_axis_item(), _RANGE_TOLERANCE * (high - low)
    item.setLogMode(is_log)
    item.setTickDensity((max_count + 0.5) / _MAX_SPACING_RATIO / _MIN_INTERVAL_COUNT)
    return item.tickValues(low - tolerance, high + tolerance, _REFERENCE_LENGTH)


@cache
def _get_axis_item() -> AxisItem:
    item = AxisItem("bottom")
    item.setStyle(maxTickLevel=0)
    return item


@cache
def _get_date_axis_item() -> DateAxisItem:
    """Return an item whose labels are ISO dates. The default ones omit the year and depend on the locale."""
    item = DateAxisItem(utcOffset=0)
    item.fontMetrics = QFontMetrics(to_qfont(CAPTION))  # Otherwise set only when the item paints.
    minute_steps = [1, 5, 15, 30, 60, 180, 360, 720]
    specs = (
        TickSpec(YEAR_SPACING, makeYStepper(1), "%Y", [1, 2, 5]),
        TickSpec(MONTH_SPACING, _step_to_next_month_multiple, "%Y-%m", [1, 3, 6]),
        TickSpec(DAY_SPACING, makeSStepper(DAY_SPACING), "%Y-%m-%d", [1, 2, 7, 14]),
        TickSpec(MINUTE_SPACING, makeSStepper(MINUTE_SPACING), "%m-%d %H:%M", minute_steps),
        TickSpec(SECOND_SPACING, makeSStepper(SECOND_SPACING), "%m-%d %H:%M:%S", [1, 5, 15, 30]),
    )
    item.zoomLevels = OrderedDict(
        (spec.spacing * spec.autoSkip[-1] if index else math.inf, ZoomLevel([spec], _DATE_SPACING_TEXT))
        for index, spec in enumerate(specs)
    )
    return item


def _step_to_next_month_multiple(second: float, month_count: int, first: bool) -> float:
    """Step to the next multiple of `month_count` months after January, so that panning keeps the ticks."""
    return makeMStepper(1)(second, month_count - (utcfromtimestamp(second).month - 1) % month_count, first)


def _format_tick_label(value: float, step: float, magnitude: float) -> str:
    if not value:
        return "0"
    if magnitude >= 1e7 or magnitude < 1e-3:
        mantissa, exponent = f"{value:.6e}".split("e")
        label = f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    else:
        label = insert_thin_thousands_separators(f"{value:.{max(0, -math.floor(math.log10(step) + 1e-9))}f}")
    return label.replace("-", MINUS)

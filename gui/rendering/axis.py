"""An axis in data units: its range, its title and its ticks."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from core.data.table import Column, ColumnKind
from core.util.arrays import Vector
from core.util.text import MINUS, format_superscript, format_without_trailing_zeros
from gui.rendering import text
from gui.rendering.ticks import Ticks, compute_date_ticks, compute_linear_ticks, compute_log_ticks
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec

_LABEL_HEIGHT = 12
_TITLE_FONT = FontSpec(13, 500)
_MAX_LEVEL_TICK_COUNT = 60
_MIN_LOG_VALUE = 1e-307
# In days since 1970. Beyond it, years do not have four digits.
_MAX_DATE_MAGNITUDE = 7e5


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    unit: str = ""
    kind: ColumnKind = ColumnKind.NUMBER
    levels: tuple[str, ...] = ()
    # The title is a formula, not a column's name.
    is_formula: bool = False
    # The title is a plain word in the caption font.
    has_small_title: bool = False
    # The scale is logarithmic. `low` and `high` are still in data units, and positive.
    is_log: bool = False
    # The user chose `low` and `high`, so marks may lie outside them.
    is_limited: bool = False

    @classmethod
    def from_column(cls, column: Column, low: float, high: float, step_count: int = 12) -> Axis:
        """Return an axis for `column` that covers `low` to `high`, extended to round numbers."""
        if not column.is_numeric:
            levels = tuple(column.levels[i] for i in range(min(int(high) + 1, _MAX_LEVEL_TICK_COUNT)))
            return cls(column.name, low - 0.499, high + 0.499, kind=column.kind, levels=levels)
        if high - low <= 1e-14 * abs(high):
            margin = abs(high) / 10 or 1.0
            low, high = low - margin, high + margin
        step = round_up_to_1_2_5_step((high - low) / step_count)
        low, high = step * math.floor(low / step + 1e-9), step * math.ceil(high / step - 1e-9)
        return cls(column.name, low, high, column.unit, column.kind)

    @property
    def bounds(self) -> tuple[float, float]:
        """The range in the units of the tick labels, as limits are typed and saved."""
        return self.low, self.high

    @property
    def needs_positive_bounds(self) -> bool:
        return self.is_log

    def with_user_bounds(self, low: float, high: float) -> Self:
        return replace(self, low=low, high=high, is_limited=True)

    def fractions_to_bounds(self, low_fraction: float, high_fraction: float) -> tuple[float, float]:
        low, high = (float(self.fraction_to_value(fraction)) for fraction in (low_fraction, high_fraction))
        return replace(self, low=low, high=high).bounds

    def contains_range(self, low: float, high: float) -> bool:
        return self.low <= low and high <= self.high

    @property
    def range_in_scale_coordinates(self) -> tuple[float, float]:
        """`low` and `high` in the coordinates of `to_scale_coordinates`."""
        return (math.log10(self.low), math.log10(self.high)) if self.is_log else (self.low, self.high)

    def to_scale_coordinates(self, values: Any) -> Any:
        """Return `values` in coordinates that are linear on the screen: log₁₀ on a log axis.

        There, a value that is not positive lies far below `low`.
        """
        return np.log10(np.maximum(values, _MIN_LOG_VALUE)) if self.is_log else values

    def from_scale_coordinates(self, coordinates: Any) -> Any:
        return 10.0 ** np.clip(coordinates, -307, 307) if self.is_log else coordinates

    def value_to_fraction(self, values: Any) -> Any:
        """Map `values` along the axis's scale so that `low` becomes 0 and `high` becomes 1."""
        low, high = self.range_in_scale_coordinates
        return (self.to_scale_coordinates(values) - low) / (high - low)

    def fraction_to_value(self, fraction: Any) -> Any:
        low, high = self.range_in_scale_coordinates
        return self.from_scale_coordinates(low + fraction * (high - low))

    def build_screen_evenly_spaced_values(self, low: float, high: float, count: int) -> Vector:
        """Return `count` values from `low` to `high` that are evenly spaced on the screen."""
        if self.is_log:
            return np.geomspace(max(low, self.low), max(high, self.low), count)
        return np.linspace(low, high, count)

    def interpolate_range_towards(self, other: Axis, fraction: float) -> Axis:
        low, high = (
            float(other.from_scale_coordinates(start + fraction * (end - start)))
            for start, end in zip(
                self.range_in_scale_coordinates, other.range_in_scale_coordinates, strict=True
            )
        )
        return replace(other, low=low, high=high, is_limited=self.is_limited or other.is_limited)

    def typeset_title(self, available_width: float = 170) -> text.Line:
        color = theme.current.text
        suffix = (
            f" {MINUS if self._tick_label_offset > 0 else '+'} {abs(self._tick_label_offset):.15g}"
            if self._tick_label_offset
            else ""
        )
        if self.has_small_title:
            return typeset_tick_label(text.elide_to_width(self.title, CAPTION, available_width) + suffix)
        line = (
            (text.typeset_math_run(self.title, 16, color),)
            if self.is_formula
            else text.typeset_column_name(self.title, _TITLE_FONT, color, available_width)
        )
        notes = filter(
            None, [self.unit and text.elide_to_width(self.unit, CAPTION, 110), "log scale" * self.is_log]
        )
        suffix += f"  {note}" if (note := ", ".join(notes)) else ""
        return (*line, text.Run(suffix, CAPTION, theme.current.muted))

    def compute_ticks(self, pixel_length: float, is_vertical: bool = False) -> list[tuple[float, str]]:
        """Return as many (value, label) ticks as are legible in `pixel_length`.

        Vertical ones need less space.
        """
        if self.levels:
            indices = self.visible_level_indices
            max_width = 80 if is_vertical else max(40, pixel_length / max(len(indices), 1) - 8)
            stride = max(1, math.ceil(len(indices) * (18 if is_vertical else 48) / max(pixel_length, 1)))
            return [(i, text.elide_to_width(self.levels[i], CAPTION, max_width)) for i in indices[::stride]]
        for max_count in range(max(3, min(8, int(pixel_length / (30 if is_vertical else 56)))), 0, -1):
            ticks = self._compute_numeric_ticks(max_count)
            if self._are_ticks_legible(ticks, pixel_length, is_vertical):
                return list(ticks)
        # The axis is too short even for the sparsest ticks. The one at 0 is kept.
        zero_index = next((i for i, (value, _) in enumerate(ticks) if value == 0), 0)
        subsets = (ticks[zero_index % stride :: stride] for stride in range(2, len(ticks) + 1))
        return list(next(s for s in subsets if self._are_ticks_legible(s, pixel_length, is_vertical)))

    @property
    def visible_level_indices(self) -> range:
        return range(max(math.ceil(self.low), 0), min(math.floor(self.high) + 1, len(self.levels)))

    def _compute_numeric_ticks(self, max_count: int) -> Ticks:
        if self.is_log:
            return compute_log_ticks(self.low, self.high, max_count)
        if self.kind is ColumnKind.DATE and max(-self.low, self.high) < _MAX_DATE_MAGNITUDE:
            return compute_date_ticks(self.low, self.high, max_count)
        return compute_linear_ticks(self.low, self.high, max_count, self._tick_label_offset)

    def _are_ticks_legible(self, ticks: Ticks, pixel_length: float, is_vertical: bool) -> bool:
        if len(ticks) <= (1 if is_vertical else 2):
            return True
        gap = min(b - a for a, b in pairwise(self.value_to_fraction(value) for value, _ in ticks))
        if is_vertical:
            return gap * pixel_length >= _LABEL_HEIGHT
        return gap * pixel_length >= max(text.measure_string_width(label, CAPTION) for _, label in ticks) + 10

    @property
    def _tick_label_offset(self) -> float:
        """The value subtracted from the tick labels when they would differ only in their last digits."""
        span = self.high - self.low
        if self.kind is not ColumnKind.NUMBER or self.is_log or abs(self.low) < 1e4 * span:
            return 0.0
        power = 10.0 ** math.ceil(math.log10(span))
        return power * math.floor(self.low / power)


@dataclass(frozen=True)
class ExponentAxis(Axis):
    """A log axis whose plot gives `low`, `high` and all values as base-10 exponents."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The range in data units: 10 to the power of `low` and of `high`."""
        return 10.0 ** max(min(self.low, 300), -300), 10.0 ** max(min(self.high, 300), -300)

    @property
    def needs_positive_bounds(self) -> bool:
        return True

    def with_user_bounds(self, low: float, high: float) -> Self:
        """Return a copy limited to `low` and `high`, which are in data units, not exponents."""
        return super().with_user_bounds(math.log10(low), math.log10(high))

    @property
    def _tick_label_offset(self) -> float:
        return 0.0

    def _compute_numeric_ticks(self, max_count: int) -> Ticks:
        ticks = ((math.log10(value), label) for value, label in compute_log_ticks(*self.bounds, max_count))
        return tuple(
            (
                exponent,
                _format_power_of_ten(round(exponent)) if abs(exponent - round(exponent)) < 1e-9 else label,
            )
            for exponent, label in ticks
        )


def round_up_to_1_2_5_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step * (1 - 1e-9))


def typeset_tick_label(label: str) -> text.Line:
    return (text.Run(label, CAPTION, theme.current.muted),)


def _format_power_of_ten(exponent: int) -> str:
    return (
        format_without_trailing_zeros(10.0**exponent)
        if abs(exponent) < 4
        else f"10{format_superscript(exponent)}"
    )

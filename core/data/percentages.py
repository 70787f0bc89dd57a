"""Converts between the two scales on which a column can store percentages."""

import numpy as np

from core.data.table import Column
from core.util.arrays import Vector
from core.util.errors import InputError
from core.util.text import format_without_trailing_zeros, parse_number

# The unit of a workbook's percentages, which store 12% as 0.12. Text that reads 12% is 12, with the unit %.
FRACTION = "fraction"
# The stored value of 100%, by unit.
_SCALES = {FRACTION: 1, "%": 100, "‰": 1000}
# Percentages more than this many times the data's largest magnitude are probably on another scale.
_MAX_RATIO = 3


def parse_number_or_percentage(column: Column, text: str) -> float:
    """Parse `text` as a number, which may end in a percent sign if `column` holds percentages."""
    number = text.strip().removesuffix("%").removesuffix("％")
    if number == text.strip() or column.unit not in _SCALES:
        return parse_number(text)
    return parse_number(number) / (100 / _SCALES[column.unit])


def convert_percentages_to_training_scale(new: Column, fitted: Column) -> Vector:
    """Return the values of `new` on the scale of `fitted`. Raise InputError if that scale is ambiguous."""
    if new.unit not in _SCALES or new.unit == fitted.unit:
        return new.values
    if fitted.unit in _SCALES:
        return new.values / (_SCALES[new.unit] / _SCALES[fitted.unit])
    # The data does not state its scale, so its magnitudes must agree with the values as read.
    magnitudes = np.abs(fitted.values[np.isfinite(fitted.values)])
    example = float(new.values[np.nanargmax(np.abs(new.values))])
    if new.unit == FRACTION:
        is_consistent = magnitudes.max() <= 1
    else:
        is_consistent = np.median(magnitudes) > 1 and abs(example) <= _MAX_RATIO * magnitudes.max()
    if is_consistent:
        return new.values
    fraction = example / _SCALES[new.unit]
    raise InputError(
        f"“{new.name}” holds percentages in the new rows and plain numbers in the data, so "
        f"{format_without_trailing_zeros(100 * fraction, 6)}% could mean "
        f"{format_without_trailing_zeros(100 * fraction, 6)} or "
        f"{format_without_trailing_zeros(fraction, 6)}. "
        "Write the new values as plain numbers, on the data's scale."
    )

"""Detects values that are probably undeclared missing-value codes, such as 99 on a scale of 1 to 5."""

import re

import numpy as np

from core.util.arrays import Vector

_SAMPLE_SIZE = 10_000
_MAX_CODES = 5
_NINES = re.compile(r"9+[5-9]|99+\.9+|9")
# Surveys use these beside a code of nines, as in 77, 88 and 99.
_COMPANION = re.compile(r"([5-8])\1+|[78]")
_NEGATIVE_SURVEY_CODES = frozenset((-1, -7, -8, -9))
# Limits of integer types, and the fill values of netCDF and of raster formats.
_TYPE_LIMITS = (32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)
_FILL_VALUES = ("1e+20", "1e+30", "1e+36", "9.97e+36", "3.4e+38")


def find_suspected_missing_codes(values: Vector) -> list[float]:
    """Return the extreme `values` that resemble codes and are separated from the others by a gap."""
    low, high = float(values.min()), float(values.max())
    if np.isnan(low):
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not (_may_be_negative_missing_code(low) or _may_be_positive_missing_code(high)):
        return []
    # A sample rules out nearly every long column without sorting it.
    step = len(values) // _SAMPLE_SIZE
    if step > 1 and not _find_outlying_missing_codes(np.append(values[::step], [low, high] * 3)):
        return []
    return _find_outlying_missing_codes(values)


def _find_outlying_missing_codes(values: Vector) -> list[float]:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    # Equally frequent values are the levels of a designed experiment, such as 1, 3 and 9.
    is_balanced = len(set(counts[:100].tolist())) == 1 and bool(counts[0] > 1)
    max_count = min(_MAX_CODES, len(distinct) - 1)
    high_codes: list[float] = []
    for count in range(max_count, 0, -1):
        codes = distinct[-count:].tolist()
        others = distinct[:-count]
        others = others[
            ~np.isin(
                others, [value for value in others[:_MAX_CODES] if _is_negative_nines_or_fill_value(value)]
            )
        ]
        if (
            _may_be_positive_missing_code(codes[-1])
            and all(
                _may_be_positive_missing_code(code)
                or _COMPANION.fullmatch(_format_value_as_digit_string(code))
                for code in codes
            )
            and _is_code_far_above_other_values(
                codes[0], others, bool(counts[-count:].max() > 1) and not is_balanced
            )
        ):
            high_codes, distinct = codes, distinct[:-count]
            break
    for count in range(min(max_count, len(distinct) - 1), 0, -1):
        codes = distinct[:count].tolist()
        # Several survey codes together are as much evidence as one code that recurs.
        is_survey_group = count > 1 and set(codes) <= _NEGATIVE_SURVEY_CODES
        is_repeated = (is_survey_group or bool(counts[count - 1] > 1)) and not is_balanced
        if all(map(_may_be_negative_missing_code, codes)) and _is_code_far_below_other_values(
            codes, distinct[count:], is_repeated
        ):
            return codes + high_codes
    return high_codes


def _is_code_far_above_other_values(code: float, others: Vector, is_repeated: bool) -> bool:
    if len(others) < 2:
        return len(others) == 1 and code >= 999
    # Prices such as 19, 49 and 99, or 4.99 and 99.99.
    if 2 * sum(_format_value_as_digit_string(value).endswith("9") for value in others[-20:]) > len(
        others[-20:]
    ):
        return False
    gap, span, max_spacing = code - others[-1], others[-1] - others[0], np.diff(others).max()
    if code < 10:
        return bool(is_repeated and max_spacing == 1 and gap >= 2 + (code == 9) and others[-1] % 1 == 0)
    if is_repeated:
        return bool(gap > 3 * max_spacing and gap > span / 5) or bool(gap > span)
    return bool(gap > span and gap > 3 * max_spacing)


def _is_code_far_below_other_values(codes: list[float], others: Vector, is_repeated: bool) -> bool:
    code = codes[-1]
    gap, span = others[0] - code, others[-1] - others[0]
    if _is_negative_nines_or_fill_value(code):
        return bool(others[0] >= 0 or gap > span or (is_repeated and gap > span / 2))
    if len(others) < 2:
        return False
    if not is_repeated:
        return bool(code == -9 and others[0] >= 0 and gap > 2 * span)
    if len(others) >= 4 and gap > span:
        return True
    # The only negative values of a quantity that is otherwise positive.
    is_conventional = all(value in _NEGATIVE_SURVEY_CODES or value % 100 == 0 for value in codes)
    is_off_scale = gap > 4 * np.median(np.diff(others)) or np.median(others) > 50 * -code
    return bool(is_conventional and others[0] >= 0 and is_off_scale)


def _may_be_positive_missing_code(value: float) -> bool:
    return value > 0 and (
        bool(_NINES.fullmatch(_format_value_as_digit_string(value)))
        or value in _TYPE_LIMITS
        or f"{value:.3g}" in _FILL_VALUES
    )


def _is_negative_nines_or_fill_value(value: float) -> bool:
    return value < -9 and _may_be_positive_missing_code(-value)


def _may_be_negative_missing_code(value: float) -> bool:
    return value < 0 and (float(value).is_integer() or _may_be_positive_missing_code(-value))


def _format_value_as_digit_string(value: float) -> str:
    # Seven digits undo the rounding of a float32 such as 99.9.
    return f"{value:.0f}" if float(value).is_integer() else f"{value:.7g}"

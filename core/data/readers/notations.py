"""Numbers in a notation that only the whole column identifies: flags, K and M suffixes, and durations."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from core.data.readers.cells import build_regex_match_mask
from core.data.readers.units import is_measurement_unit
from core.util.arrays import Vector

_FLAG = r"(?: ?(?:[*†‡]+|[ᵃᵇᶜᵈᵉᵖʳ]+|\([A-Za-z]{1,3}\)|\[[A-Za-z]{1,3}\])| [A-Za-z]{1,3}|[A-Za-z])$"
_FLAGGED = rf"^[^A-Za-z]*?[0-9%:.]({_FLAG})"
# Statistical offices' flags. Some are units too, so those need an unambiguous flag in the same column.
_UNAMBIGUOUS_FLAG = re.compile(r"[*†‡ᵃᵇᶜᵈᵉᵖʳ]+|[bepru]{1,3}|[(\[][A-Za-z]+[)\]]")
_STANDARD_FLAG = re.compile(r"[bcdefinprsuz]{1,3}")

_MAGNITUDE = r"[0-9] ?(K|k|M|m|MM|mn|B|b|bn|Bn|G|T|tn)\)?$"
_EXPONENTS = {"k": 3, "m": 6, "b": 9, "g": 9, "t": 12}

_CLOCK = (
    r"^(?<sign>-)?(?:(?<days>[0-9]+) ?(?:days?|d),? )?(?:(?<hours>[0-9]+):)?(?<minutes>[0-9]+)"
    r":(?<seconds>[0-5][0-9](?:[.,][0-9]+)?)$"
)
_AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"
_COMPONENTS = (
    rf"(?i)^(?<sign>-)?P?(?:(?<days>{_AMOUNT}) ?d(?:ays?)?,? ?)?T?"
    rf"(?:(?<hours>{_AMOUNT}) ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:(?<minutes>{_AMOUNT}) ?m(?:ins?|inutes?)?,? ?)?(?:(?<seconds>{_AMOUNT}) ?s(?:ecs?|econds?)?)?$"
)
_THREE_FIELDS = r"[0-9]:[0-5][0-9]:[0-5][0-9]"
_DURATION_NAME = re.compile(r"(?i)duration|elapsed|dauer|dur[ée]e|duraci|\w[ _.]?time|split|sleep")
_CLOCK_NAME = re.compile(r"(?i)start|end|arriv|depart|local|clock|bed|wake|date|day|utc|gmt")
_MAX_EARLY_HOUR = 6

_NUMERIC_TEXT = re.compile(r"[<>≤≥~≈±]?=? ?[-+−(]?[$€£¥]? ?\.?\d|\D{1,5} \d+[.,]\d")
# Ranges, ordinals, seats, telephone numbers and serial numbers are text, though they start with a digit.
_CODE_TEXT = re.compile(r"\d+(?:\+|st|nd|rd|th|[A-JLN-Z]\d*)\b.*|\d+\+?|.*\d ?(?:[-–]|to) ?\D?\d.*|0\d+\D.*")
_MAX_SAMPLED_LEVELS = 100


def find_status_flag_suffixes(cells: pl.Series, remarks: Sequence[str]) -> list[str]:
    """Return the status flags that follow numbers in `cells`. `remarks` may define additional flags."""
    suffixes = cells.str.extract(_FLAGGED).drop_nulls().unique().sort().head(_MAX_SAMPLED_LEVELS).to_list()
    legend = "\n".join(remarks)

    def is_flag_defined_in_remarks(suffix: str) -> bool:
        flag = re.escape(suffix.strip(" ()[]"))
        return bool(re.search(rf"(?<![\w/])(?:{flag} ?[=:] ?|\({flag}\) )[^\W\d]{{3}}", legend))

    def is_unambiguous_status_flag(suffix: str) -> bool:
        is_attached_letter = suffix.isascii() and suffix.isalpha()
        is_flag = _UNAMBIGUOUS_FLAG.fullmatch(suffix.strip()) and not is_attached_letter
        return bool(is_flag) and not is_measurement_unit(suffix.strip(" ()[]"))

    # “k = thousand” defines a multiplier and “g = grams” a unit, and neither may be dropped.
    flags = [
        suffix
        for suffix in suffixes
        if is_unambiguous_status_flag(suffix)
        or (
            is_flag_defined_in_remarks(suffix)
            and not re.search(r"(?i)thousand|illion", legend)
            and not _is_multiplier_or_unit_suffix(suffix)
        )
    ]
    standard = [suffix for suffix in suffixes if suffix[0] == " " and _STANDARD_FLAG.fullmatch(suffix[1:])]
    return sorted({*flags, *standard}) if flags else []


def _is_multiplier_or_unit_suffix(suffix: str) -> bool:
    return suffix.strip() in ("k", "K", "M") or (
        is_measurement_unit(suffix.strip()) and suffix.strip() not in "sFCA"
    )


def strip_status_flag_suffixes(cells: pl.Series, flags: Sequence[str]) -> pl.Series:
    suffixes = cells.str.extract(_FLAGGED)
    return cells.str.strip_suffix(suffixes).zip_with(suffixes.is_in(flags).fill_null(False), cells)


def split_into_mantissas_and_exponents(cells: pl.Series) -> tuple[pl.Series, Vector] | None:
    """Return `cells` without suffixes such as K and M, and their powers of ten; None if there are none."""
    suffixes = cells.str.extract(_MAGNITUDE)
    distinct = set(suffixes.drop_nulls().unique())
    # On their own, m, b, G and T are more often metres, bytes, gauss and tesla.
    if not distinct & {"K", "k", "M", "bn", "Bn", "mn"}:
        return None
    exponents = suffixes.str.head(1).str.to_lowercase().replace_strict(_EXPONENTS, default=0)
    mantissas = cells.str.replace(r" ?[A-Za-z]{1,2}(\)?)$", "${1}").zip_with(suffixes.is_not_null(), cells)
    return mantissas, exponents.to_numpy().astype(np.float64)


def has_consistent_magnitude_suffixes(mantissas: Vector, exponents: Vector) -> bool:
    """Return whether the suffixes increase with the values, as in 950, 1.2K, 3.4M but not 295K, 301."""
    is_used = np.isfinite(mantissas) & (mantissas != 0)
    magnitudes, exponents = np.abs(mantissas[is_used]), exponents[is_used]
    distinct = np.unique(exponents)
    if len(distinct) < 2:
        return False
    if np.count_nonzero(distinct) > 1:
        return bool(np.diff(distinct[distinct > 0]).min() == 3)
    plain, suffixed = magnitudes[exponents == 0], magnitudes[exponents > 0]
    return bool(plain.max() >= 10 ** (distinct[1] - 1) and plain.max() > 3 * suffixed.min())


def parse_durations(cells: pl.Series, name: str, is_forced: bool) -> tuple[Vector, str] | None:
    """Return the durations in `cells` and their unit, or None.

    Times of day and h:mm or m:ss are converted only if `is_forced`.
    """
    is_clock = build_regex_match_mask(cells, _CLOCK)
    if is_clock.any() and not build_regex_match_mask(cells, _THREE_FIELDS).any():
        # In the unit of the first field, be that hours or minutes.
        return (60 * _parse_durations_as_hours(cells, _CLOCK), "") if is_forced else None
    hours = _parse_durations_as_hours(cells, _CLOCK)
    remaining = np.flatnonzero(~is_clock)
    hours[remaining] = _parse_durations_as_hours(cells.gather(remaining), _COMPONENTS)
    if np.isnan(hours).all():
        return None
    if is_clock.any():
        return (hours, "h") if is_forced or not _are_times_of_day(cells, hours, name) else None
    # A lone component, as in “30 m”, is a unit.
    is_compound = build_regex_match_mask(cells, r"^P|[A-Za-z],? ?[0-9]") & ~np.isnan(hours)
    return (hours, "h") if is_compound.any() else None


def _parse_durations_as_hours(cells: pl.Series, pattern: str) -> Vector:
    fields = cells.str.extract_groups(pattern).struct.unnest()
    seconds = [
        pl.col(field).str.replace(",", ".", literal=True).cast(pl.Float64) * factor
        for field, factor in (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
    ]
    hours = pl.sum_horizontal(seconds) / pl.when(pl.col("sign").is_null()).then(3600).otherwise(-3600)
    is_duration = pl.any_horizontal(field.is_not_null() for field in seconds)
    return fields.select(pl.when(is_duration).then(hours)).to_series().to_numpy(writable=True)


def _are_times_of_day(cells: pl.Series, hours: Vector, name: str) -> bool:
    hours = hours[~np.isnan(hours)]
    if hours.max() >= 24 or hours.min() < 0 or hours.max() < _MAX_EARLY_HOUR:
        return False
    # Values on both sides of midnight would be 24 hours apart as numbers.
    if np.ptp(hours) > 18 or _CLOCK_NAME.search(name):
        return True
    return not (_DURATION_NAME.search(name) or build_regex_match_mask(cells, "^[0-9]:").any())


def find_levels_resembling_numbers(levels: Sequence[str]) -> list[str]:
    """Return the `levels` that resemble numbers, if at least half do.

    Labels such as “1 Poor” are excluded.
    """
    sample = list(levels[:_MAX_SAMPLED_LEVELS])
    numeric = [level for level in sample if _NUMERIC_TEXT.match(level) and not _CODE_TEXT.fullmatch(level)]
    if len(numeric) < max(2, len(sample) / 2):
        return []
    remainders = (re.sub(r"[\d.,<>≤≥~≈=+−-]", "", level).strip() for level in numeric)
    notations = {"" if is_measurement_unit(remainder) else remainder for remainder in remainders}
    return numeric if 2 * len(notations) <= len(numeric) else []

"""Parses dates and date-times as days since 1970-01-01."""

import datetime
import re

import numpy as np
import polars as pl

from core.util.arrays import Vector

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = "(?<year>[0-9]{4})"
_ANY_YEAR = "(?<year>[0-9]{4}|[0-9]{2})"
_MONTH = "(?<month>[0-9]{1,2})"
_DAY = "(?<day>[0-9]{1,2})"
_NAMED_MONTH = rf"(?<month>{_MONTH_NAME})\.?"
# Hours ahead of UTC. CST is the North American zone; IST and BST each name several, and are not read.
_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"jst": 9, "aest": 10, "aedt": 11},
}
_SPACE = "[ \u00a0\u202f]?"
_TIME = (
    r"(?:(?:T|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    rf"{_SPACE}(?:(?<half>[ap])\.?{_SPACE}m\.?)? ?(?<zone>{'|'.join(_ZONES)})?"
    r"(?:(?<sign>[+-])(?<hours>[0-9]{1,2}?):?(?<minutes>[0-9]{2})?)?)?"
)
_FIELDS = (
    *("year", "month", "quarter", "day", "hour", "minute", "second"),
    *("half", "zone", "sign", "hours", "minutes"),
)
_QUARTER = "(?<quarter>[1-4])"
# The groups assume day first, but the same cell may be month first.
_EITHER_ORDER = f"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}{_TIME}"
_FORMATS = (
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    _EITHER_ORDER,
    rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}{_TIME}",
    rf"(?<day>[0-9]{{2}})\.(?<month>[0-9]{{2}})\.(?<year>[0-9]{{2}}){_TIME}",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_NAMED_MONTH},?[- /]?{_ANY_YEAR}{_TIME}",
    f"{_NAMED_MONTH}[- ]{_DAY}(?:st|nd|rd|th)?,?[- ]{_ANY_YEAR}{_TIME}",
    f"{_YEAR}[-/](?<month>[0-9]{{2}})",
    f"{_NAMED_MONTH}[- ]{_YEAR}",
    f"{_YEAR}[- :]?M{_MONTH}",
    f"{_YEAR}[- ]{_NAMED_MONTH}",
    "(?<month>0[1-9]|1[0-2])/(?<year>(?:19|20)[0-9]{2})",
    f"{_YEAR}[- :/]?Q{_QUARTER}",
    f"Q{_QUARTER}[- /]{_YEAR}",
    f"Q{_QUARTER} ?['’](?<year>[0-9]{{2}})",
    f"{_QUARTER}Q ?{_ANY_YEAR}",
)
# Matches any of the formats. Group names are removed, because they must be unique in a pattern.
PATTERN = "(?i)^(?:" + "|".join(_FORMATS) + ")$"
for _field in _FIELDS:
    PATTERN = PATTERN.replace(f"?<{_field}>", "?:")
SHORT_YEAR = (
    r"(?i)^(?:(?:[0-9]{1,2}[-/. ][0-9a-z]+|[a-z]+\.?[- ][0-9]{1,2},?)[-/. ]|[1-4]Q ?|Q[1-4] ?['’])"
    r"[0-9]{2}(?:$|[ T,])"
)
# As in POSIX, the latest two-digit year is 68.
_MAX_SHORT_YEAR = 2068
# YYYYMM, YYYYMMDD, and YYYYMMDD followed by hours, minutes and seconds.
_COMPACT_LENGTHS = (6, 8, 10, 12, 14)
_COMPACT_YEARS = (1800, 2100)
_DATE_NAME = re.compile(r"(?i)dat[eu]|day|month|period|time|fecha|yyyy|ymd|dob\b|born|birth|(?:^|_)dt\b")
_BIRTH_NAME = re.compile(r"(?i)birth|geburt|naissance|nacimiento|nascita|(?<![a-z])(?:dob|born)(?![a-z])")
_MIN_UNNAMED_DATES = 4
_SAMPLE_SIZE = 200


def get_latest_year_for_two_digits(column_name: str) -> int:
    """Return the latest year that two digits can mean in `column_name`. No birth is in the future."""
    return datetime.date.today().year if _BIRTH_NAME.search(column_name) else _MAX_SHORT_YEAR


def parse_dates_as_both_dmy_and_mdy(
    cells: pl.Series, max_short_year: int = _MAX_SHORT_YEAR
) -> tuple[Vector, Vector]:
    """Return `cells` parsed as day first and as month first, with NaN for invalid dates."""
    day_first = np.full(len(cells), np.nan)
    month_first = day_first.copy()
    remaining = np.arange(len(cells))
    groups = []
    for date_format in _FORMATS:
        if cells.is_empty():
            break
        pattern = f"(?i)^{date_format}$"
        is_match = cells.str.contains(pattern).fill_null(False)
        if not is_match.any():
            continue
        components = cells.filter(is_match).str.extract_groups(pattern).struct.unnest()
        components = components.with_columns(
            pl.lit(None, pl.String).alias(f) for f in _FIELDS if f not in components
        )
        groups.append((date_format, remaining[is_match.to_numpy()], components))
        cells, remaining = cells.filter(~is_match), remaining[~is_match.to_numpy()]
    first_year = _choose_century_window_start(
        {year for _, _, components in groups for year in components["year"].unique()}, max_short_year
    )
    for date_format, rows, components in groups:
        day_first[rows] = month_first[rows] = _convert_fields_to_epoch_days(components, first_year)
        if date_format is _EITHER_ORDER:
            month_first[rows] = _convert_fields_to_epoch_days(
                components.rename({"day": "month", "month": "day"}), first_year
            )
    return day_first, month_first


def _choose_century_window_start(years: set[str], max_short_year: int) -> int:
    """Return the start of the 100-year window for two-digit years that minimises the span of `years`."""
    short_years = [int(year) for year in years if len(year) == 2]
    full_years = [int(year) for year in years if len(year) == 4]

    def compute_year_span(first_year: int) -> int:
        expanded = [first_year + (year - first_year) % 100 for year in short_years] + full_years
        return max(expanded) - min(expanded)

    latest = max_short_year - 99
    # A tie goes to the latest century.
    return min(range(latest, latest - 100, -1), key=compute_year_span) if short_years else latest


def shift_to_nearest_century(values: Vector, reference: float) -> Vector:
    """Return `values` shifted by whole centuries to within 50 years of the day `reference`."""
    whole_days = np.floor(np.nan_to_num(values)).astype(np.int64).astype("datetime64[D]")
    months = whole_days.astype("datetime64[M]")
    centuries = np.round(np.nan_to_num(reference - values) / 36_524.25).astype(np.int64)
    shifted = months + (1200 * centuries).astype("timedelta64[M]")
    return values + (shifted.astype("datetime64[D]") - months.astype("datetime64[D]")).astype(np.int64)


def parse_yyyymmdd_numbers(numbers: Vector) -> Vector:
    """Return days since 1970 for `numbers` such as 202603, 20260325 and 202603251430, else NaN."""
    result = np.full(len(numbers), np.nan)
    for length in _COMPACT_LENGTHS:
        rows = np.flatnonzero((numbers >= 10 ** (length - 1)) & (numbers < 10**length))
        rows = rows[numbers[rows] == np.floor(numbers[rows])]
        # Long tables repeat their dates.
        distinct, inverse = np.unique(numbers[rows], return_inverse=True, sorted=False)
        digits = distinct.astype(np.int64) * 10 ** (14 - length) + (length == 6) * 10**6
        fields = (digits // 10**power % 100 for power in (8, 6, 4, 2, 0))
        result[rows] = _compute_epoch_days(digits // 10**10, *fields)[inverse]
    return result


def is_yyyymmdd_column(name: str, numbers: Vector) -> bool:
    """Return whether the integers `numbers` are dates. Few or short values need a date-like `name`."""
    sample = numbers[:: max(1, len(numbers) // _SAMPLE_SIZE)]
    if not np.fmax.reduce(sample) >= _COMPACT_YEARS[0] * 100:
        return False
    sample = np.unique(sample[np.isfinite(sample) & (sample > 0)])
    length = len(f"{np.median(sample):.0f}") if len(sample) else 0
    if length not in _COMPACT_LENGTHS:
        return False
    years = sample // 10 ** (length - 4)
    is_date = (
        ~np.isnan(parse_yyyymmdd_numbers(sample))
        & (years >= _COMPACT_YEARS[0])
        & (years <= _COMPACT_YEARS[1])
    )
    if _DATE_NAME.search(name):
        return bool(is_date.mean() >= (0.9 if length == 6 else 0.75))
    # Serial numbers such as 202401 to 202409 are months too, unless they roll over into another year.
    is_plausible = length > 6 or (np.ptp(years) > 0 and len(sample) >= 2 * _MIN_UNNAMED_DATES)
    return bool(is_date.mean() >= 0.9 and len(sample) >= _MIN_UNNAMED_DATES and is_plausible)


def _convert_fields_to_epoch_days(components: pl.DataFrame, first_year: int) -> Vector:
    def build_integer_cast_expression(field: str, default: int = 0) -> pl.Expr:
        return pl.col(field).cast(pl.Int64, strict=False).fill_null(default)

    short_year = first_year + (build_integer_cast_expression("year") - first_year) % 100
    month_name = pl.col("month").str.head(3).str.to_lowercase()
    month = month_name.replace_strict(_MONTHS, range(1, 13), default=build_integer_cast_expression("month"))
    afternoon = pl.col("half").str.to_lowercase() == "p"
    offset = (
        build_integer_cast_expression("hours") * 60 + build_integer_cast_expression("minutes")
    ) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    fields = components.select(
        year=pl.when(pl.col("year").str.len_bytes() == 2)
        .then(short_year)
        .otherwise(build_integer_cast_expression("year")),
        month=pl.when(pl.col("quarter").is_null())
        .then(month)
        .otherwise(3 * build_integer_cast_expression("quarter") - 2),
        day=build_integer_cast_expression("day", 1),
        hour=(build_integer_cast_expression("hour") % 12 + 12 * afternoon).fill_null(
            build_integer_cast_expression("hour")
        ),
        minute=build_integer_cast_expression("minute"),
        second=pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0),
        offset=offset + 60 * pl.col("zone").str.to_lowercase().replace_strict(_ZONES, default=0),
    )
    return _compute_epoch_days(*(field.to_numpy() for field in fields))


def _compute_epoch_days(*fields: np.ndarray) -> Vector:
    """Return days since 1970, or NaN for an invalid date.

    `fields` are the year, month, day, hour, minute, second and, optionally, the UTC offset in minutes.
    """
    year, month, day, hour, minute, second, *offset = fields
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    starts = (months, months + np.timedelta64(1, "M"))
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in starts)
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    is_valid &= (hour <= 24) & (minute < 60) & (second < 61)
    seconds = (hour * 60 + minute - sum(offset)) * 60 + second
    return np.where(is_valid, first + day - 1 + seconds / 86_400, np.nan)

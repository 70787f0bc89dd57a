"""Formats numbers and lists for display, and parses typed numbers."""

import contextlib
import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal

from core.util.errors import InputError

MINUS = "−"
_AMBIGUOUS_COMMA_NUMBER = re.compile(rf"[-+{MINUS}]?[1-9][0-9]{{0,2}},[0-9]{{3}}")
UNDEFINED = "–"
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def format_number(value: float | Decimal | None, digits: int = 3, decimals: int = 2) -> str:
    """Format `value` with at least `digits` significant digits and, below 1000, `decimals` decimals."""
    if isinstance(value, Decimal):
        return format_e_notation(value, digits)
    if value is None or math.isnan(value):
        return UNDEFINED
    if math.isinf(value):
        return "∞" if value > 0 else f"{MINUS}∞"
    exponent = math.floor(math.log10(abs(value))) if value else 0
    if not -5 < exponent < 9:
        return format_e_notation(value, digits)
    decimal_count = max(digits - 1 - exponent, decimals if exponent < 3 else 0)
    return f"{value + 0.0:.{decimal_count}f}".replace("-", MINUS)


def insert_thin_thousands_separators(text: str) -> str:
    """Return `text` with integer parts of five or more digits grouped in threes.

    The separator is a narrow space, since a comma may be a decimal mark.
    """
    return re.sub(r"(?<![.\d])\d{5,}", lambda match: f"{int(match[0]):,}".replace(",", "\u202f"), text)


def format_e_notation(value: float | Decimal, digits: int = 3) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}".replace("-", MINUS)


def compute_square_without_overflow(norm: float) -> float | Decimal:
    """Return `norm` squared, as a Decimal only if a float would overflow or underflow."""
    square = norm * norm
    is_representable = not 0 < norm < math.inf or sys.float_info.min <= square < math.inf
    return square if is_representable else Decimal(norm) ** 2


def format_exp_as_mantissa_times_power_of_ten(logarithm: float) -> str:
    """Format exp(`logarithm`) in scientific notation without underflow, such as 3.1 × 10⁻³⁰⁴²."""
    if not abs(logarithm) < 1e13:
        return f"10^({format_number(logarithm / math.log(10))})"
    exponent, remainder = divmod(logarithm / math.log(10), 1)
    mantissa = round(10**remainder, 1)
    exponent, mantissa = (exponent + 1, 1.0) if mantissa == 10 else (exponent, mantissa)
    return f"{mantissa:.1f} × 10{format_superscript(int(exponent))}"


def format_without_trailing_zeros(value: float, digits: int = 15) -> str:
    """Format `value` to `digits` significant digits without trailing zeros or rounding its integer part."""
    integer_digit_count = len(f"{abs(value):.0f}") if abs(value) < 1e15 else 0
    return f"{value + 0.0:.{max(digits, integer_digit_count)}g}".replace("-", MINUS)


def parse_number(text: str) -> float:
    """Parse `text` with a decimal point or comma. Raise InputError if it is invalid or ambiguous."""
    text = text.strip()
    quoted_text = f"“{text[:40]}{'…' * (len(text) > 40)}”"
    if _AMBIGUOUS_COMMA_NUMBER.fullmatch(text):
        raise InputError(
            f"{quoted_text} could mean {text.replace(',', '')} or {text.replace(',', '.')}. "
            f"Type one of those."
        )
    with contextlib.suppress(ValueError):
        if "_" not in text and math.isfinite(value := float(text.replace(MINUS, "-").replace(",", "."))):
            return value
    raise InputError(
        f"{quoted_text} is not a number. Type it like 1234.5 or 1234,5, without units or grouping."
    )


def format_superscript(power: int) -> str:
    return str(power).translate(_SUPERSCRIPTS)


def format_subscript(index: int) -> str:
    return str(index).translate(_SUBSCRIPTS)


def format_one_based_row_label(row: int) -> str:
    """Return the name of the row at zero-based index `row`."""
    return f"Row {row + 1:,}"


def format_count_with_noun(n: int, noun: str) -> str:
    """Return `n` followed by `noun`, pluralised unless `n` is 1."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def join_with_conjunction(names: Sequence[str], max_count: int = 8, conjunction: str = "and") -> str:
    """Join `names` as “a, b and c”, abbreviating a list of more than `max_count` names."""
    if len(names) > max_count:
        return f"{', '.join(names[: max_count - 1])} and {len(names) - max_count + 1:,} more"
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

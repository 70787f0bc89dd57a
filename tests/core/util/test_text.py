import math

import pytest

from core import InputError
from core.util import text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (-0.0, "0.00"),
        (-0.012345, "−0.0123"),
        (123.456, "123.46"),
        (123456.7, "123457"),
        (9.999e-7, "1.00e−6"),
        (-2.5e150, "−2.50e150"),
        (-math.inf, "−∞"),
        (math.nan, "–"),
        (None, "–"),
    ],
)
def test_format_number(value, expected):
    assert text.format_number(value) == expected


def test_format_compact_never_rounds_the_integer_part():
    assert text.format_without_trailing_zeros(1_700_000_001.25, digits=4) == "1700000001"


@pytest.mark.parametrize(("typed", "value"), [("−1,5", -1.5), (" 2e3 ", 2000), ("0,123", 0.123)])
def test_parse_number(typed, value):
    assert text.parse_number(typed) == value


@pytest.mark.parametrize("typed", ["", "nan", "1e999", "1,234", "1_0"])
def test_parse_number_rejects_invalid_text(typed):
    with pytest.raises(InputError, match=f"“{typed}”"):
        text.parse_number(typed)


def test_a_long_list_counts_what_it_omits():
    assert text.join_with_conjunction(["a", "b", "c"]) == "a, b and c"
    assert text.join_with_conjunction(list("abcde"), max_count=3) == "a, b and 3 more"


@pytest.mark.parametrize(
    ("formatted", "expected"),
    [
        ("2026", "2026"),
        ("−1234567.891011", "−1 234 567.891011"),
        ("0.0001234", "0.0001234"),
        ("1e10", "1e10"),
    ],
)
def test_long_integer_parts_are_grouped(formatted, expected):
    assert text.insert_thin_thousands_separators(formatted) == expected.replace(" ", "\u202f")

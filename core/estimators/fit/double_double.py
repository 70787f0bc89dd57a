"""Arrays with about 32 digits: a value plus its rounding error (Dekker's product, Knuth's sum)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True)
class DoubleDouble:
    high: Any
    low: Any = 0.0

    @classmethod
    def from_value(cls, value: Any) -> DoubleDouble:
        if isinstance(value, Fraction):
            return cls(float(value), float(value - Fraction(float(value))))
        return value if isinstance(value, cls) else cls(value)

    def __add__(self, other: Any) -> DoubleDouble:
        other = DoubleDouble.from_value(other)
        total, error = _compute_two_sum(self.high, other.high)
        return DoubleDouble(*_compute_two_sum(total, error + (self.low + other.low)))

    def __sub__(self, other: Any) -> DoubleDouble:
        other = DoubleDouble.from_value(other)
        return self + DoubleDouble(-other.high, -other.low)

    def __mul__(self, other: Any) -> DoubleDouble:
        other = DoubleDouble.from_value(other)
        product = self.high * other.high
        (a, b), (c, d) = _split_mantissa(self.high), _split_mantissa(other.high)
        error = ((a * c - product) + a * d + b * c) + b * d
        return DoubleDouble(product, error + (self.high * other.low + self.low * other.high))

    def sum_entries(self) -> DoubleDouble:
        """Return the sum of the entries."""
        # Entries rounded to a common coarse grid add exactly, and the remainders are small.
        grid = 2.0 ** np.ceil(np.log2(np.abs(self.high).max() * (len(self.high) + 2) + 1e-300))
        coarse = (self.high + grid) - grid
        return DoubleDouble(float(coarse.sum())) + float(((self.high - coarse) + self.low).sum())


def _compute_two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the rounded `a` + `b` and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    virtual_b = total - a
    return total, (a - (total - virtual_b)) + (b - virtual_b)


def _split_mantissa(value: Any) -> tuple[Any, Any]:
    """Return the high and low halves of `value`, whose products are exact (Veltkamp's splitting)."""
    scaled = _SPLITTER * value
    high = scaled - (scaled - value)
    return high, value - high

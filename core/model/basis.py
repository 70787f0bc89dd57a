"""Univariate basis functions, whose products are the columns of the design matrix.

Raw powers of a year are too ill-conditioned for float64. Powers therefore use a conditioned basis
(centred, scaled and orthogonalised) with an exact expansion in the raw powers that users see.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from core.data.table import Column
from core.model.collation import argsort_levels
from core.model.derived import has_calendar_levels
from core.util.arrays import Mask, Vector
from core.util.errors import InputError
from core.util.text import MINUS, join_with_conjunction

MAX_LEVELS = 500
# A column is linearly dependent if its orthogonal component is less than this fraction of it.
RANK_TOLERANCE = 1e-10
_SAMPLE_SIZE = 1024
_SAMPLE_FRACTIONS = np.sort(np.arange(_SAMPLE_SIZE) * (math.sqrt(5) - 1) / 2 % 1)
# (node, a, b, gain): the next power is (((x − node)·scale − a)·current − b·previous)·gain.
_RecurrenceStep = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class PolynomialBasis:
    """Polynomials of degree 1, 2, … that are orthogonal over a variable's values (Stieltjes' recurrence)."""

    center: float
    scale: float
    # The rounding error that an entry inherits from the stored data.
    rounding_error: float
    # Every polynomial has x as a factor, for a model without an intercept.
    through_origin: bool
    steps: tuple[_RecurrenceStep, ...] = ()

    @classmethod
    def from_values(cls, values: Vector, degree: int, has_intercept: bool) -> PolynomialBasis:
        # QR is insensitive to an approximate centre or scale, so a sample suffices for degree 1.
        x = values if degree > 1 else subsample_values(values)
        center = compute_mean(x)
        scale = _compute_scale_to_unit_rms(x - center if has_intercept else x)
        rounding_error = estimate_rounding_error(x) * scale
        if degree == 1:
            return cls(center, scale, rounding_error, not has_intercept)
        t = (x - center) * scale
        steps = _build_stieltjes_steps(t, center, t if has_intercept else x * scale, degree, has_intercept)
        if len(steps) < degree - 1:
            center = float(x[np.argmin(np.abs(t))])  # The first node must be one of the values too.
            steps = _build_newton_steps(
                x, scale, (x - center if has_intercept else x) * scale, degree, has_intercept
            )
        return cls(center, scale, rounding_error, not has_intercept, tuple(steps))

    def evaluate(self, x: Any) -> list[Any]:
        """Return each polynomial's value at `x`, which is an array or a `DoubleDouble`."""
        t = (x - self.center) * self.scale
        polynomials = [x * self.scale if self.through_origin else t]
        if self.steps:
            previous = t * 0.0 - (0.0 if self.through_origin else -1.0)
            for node, a, b, gain in self.steps:
                factor = (t if node == self.center else (x - node) * self.scale) - a
                polynomials.append((factor * polynomials[-1] - previous * b) * gain)
                previous = polynomials[-2]
        return polynomials

    def write_linear_column(self, x: Vector, out: Vector) -> None:
        """Write the degree-1 polynomial at `x` to `out`. A temporary array would cost 20% of an OLS fit."""
        np.subtract(x, 0.0 if self.through_origin else self.center, out=out)
        out *= self.scale

    @cached_property
    def monomial_coefficients_per_polynomial(self) -> list[list[Fraction]]:
        """Each polynomial's exact coefficients of 1, x, x², …"""
        if not self.steps:  # Fast path for the common case, at a fifth of the cost.
            scale = Fraction(self.scale)
            return [[Fraction(0) if self.through_origin else Fraction(-self.center) * scale, scale]]
        return [
            polynomial.coefficients for polynomial in self.evaluate(_Polynomial([Fraction(0), Fraction(1)]))
        ]


def build_monomial_basis(values: Vector, degree: int) -> PolynomialBasis:
    """Return scaled, uncentred monomials up to `degree`, for a model that omits the lower powers."""
    return PolynomialBasis(
        0.0,
        _compute_scale_to_unit_rms(subsample_values(values)),
        0.0,
        True,
        ((0.0, 0.0, 0.0, 1.0),) * (degree - 1),
    )


@dataclass(frozen=True, eq=False)
class IndicatorBasis:
    """One indicator for each observed level. A value between levels maps to the nearest."""

    # Ascending, as the column stores them.
    values: Vector
    names: tuple[str, ...]
    # The level indices in coefficient order, with the baseline first.
    order: tuple[int, ...]

    @property
    def baseline_level_index(self) -> int:
        return self.order[0]

    @classmethod
    def from_column(cls, column: Column, reference: str | None) -> IndicatorBasis:
        if column.is_numeric:
            values = np.unique(column.values)
        else:
            values = np.flatnonzero(np.bincount(column.values.astype(np.intp))).astype(float)
        if len(values) > MAX_LEVELS:
            raise InputError(
                f"“{column.name}” has {len(values):,} distinct values, and a category can have {MAX_LEVELS}."
            )
        names = tuple(column.format_value(value).replace(MINUS, "-") for value in values)
        if reference in ("TRUE", "FALSE") and reference not in names:
            reference = reference.lower()  # The reader converts logical values to lower case.
        if reference is not None and reference not in names:
            reference = unicodedata.normalize("NFC", reference).replace(MINUS, "-")
        if reference is not None and reference not in names:
            raise InputError(
                f"“{column.name}” has no level “{reference}” in use. It has {join_with_conjunction(names)}."
            )
        is_ordered = column.is_numeric or has_calendar_levels(column.name)
        order = range(len(names)) if is_ordered else argsort_levels(names)
        return cls(values, names, tuple(sorted(order, key=lambda i: names[i] != reference)))

    def find_nearest_level_indices(self, x: Any) -> Any:
        return np.searchsorted((self.values[:-1] + self.values[1:]) / 2, x)

    def evaluate(self, x: Any) -> Sequence[Any]:
        return np.equal.outer(np.arange(len(self.values)), self.find_nearest_level_indices(x)).astype(float)


@dataclass(frozen=True, eq=False)
class SplineBasis:
    knots: Vector
    degree: int

    @classmethod
    def from_values(cls, values: Vector, size: int, degree: int) -> SplineBasis:
        quantiles = np.quantile(values, np.linspace(0, 1, size - degree + 2))
        low, inner, high = quantiles[0], quantiles[1:-1], quantiles[-1]
        # Ties can put a knot on the boundary. As in R, it moves an eighth of the way to the next.
        inner[inner == low] += (inner[inner > low].min(initial=high) - low) / 8
        inner[inner == high] -= (high - inner[inner < high].max(initial=low)) / 8
        return cls(np.array([*[low] * (degree + 1), *inner, *[high] * (degree + 1)]), degree)

    def evaluate(self, x: Any) -> Sequence[Any]:
        return np.moveaxis(self._bspline(x), -1, 0)

    @cached_property
    def _bspline(self) -> Any:
        from scipy.interpolate import BSpline  # Slow to import, and seldom needed.

        return BSpline(self.knots, np.eye(len(self.knots) - self.degree - 1)[:, 1:], self.degree)


@dataclass(frozen=True, eq=False)
class GaussianRbfBasis:
    centers: Vector

    def evaluate(self, x: Any) -> Sequence[Any]:
        distances = np.subtract.outer(self.centers, x) / (self.centers[1] - self.centers[0])
        return np.exp(-0.5 * np.clip(distances, -40, 40) ** 2)


@dataclass(frozen=True)
class _Polynomial:
    """A polynomial with exact coefficients of 1, x, x², …, and the operators for
    `PolynomialBasis.evaluate`.
    """

    coefficients: list[Fraction]

    def __sub__(self, other: _Polynomial | float) -> _Polynomial:
        operand = other.coefficients if isinstance(other, _Polynomial) else [Fraction(other)]
        return _Polynomial([a - b for a, b in zip_longest(self.coefficients, operand, fillvalue=Fraction(0))])

    def __mul__(self, other: _Polynomial | float) -> _Polynomial:
        operand = other.coefficients if isinstance(other, _Polynomial) else [Fraction(other)]
        product = [Fraction(0)] * (len(self.coefficients) + len(operand) - 1)
        for i, a in enumerate(self.coefficients):
            for j, b in enumerate(operand):
                product[i + j] += a * b
        return _Polynomial(product)


def subsample_values(values: Vector) -> Vector:
    """Return a sample of `values` for estimating their scale. Golden-ratio spacing avoids aliasing."""
    if len(values) <= _SAMPLE_SIZE:
        return np.ascontiguousarray(values)
    return values[(_SAMPLE_FRACTIONS * len(values)).astype(np.intp)]


def compute_mean(values: Vector) -> float:
    """Return the mean of `values`, which is exact if they are constant."""
    return float(values[0] + (values - values[0]).sum() / len(values))


def compute_rounded_mean(values: Vector) -> float:
    """Return the mean of `values`, rounded at the second significant digit of their range."""
    value_range = float(np.ptp(values))
    return round(float(values.mean()), 1 - math.floor(math.log10(value_range))) if value_range else 0.0


def estimate_rounding_error(values: Vector) -> float:
    """Return the error that saving and parsing may have introduced in `values`. Integers are exact."""
    magnitudes = np.abs(values)
    if (values == np.rint(values)).all() and magnitudes.max() < 2**53:
        return 0.0
    return 4 * math.ulp(1.0) * float(magnitudes.sum()) / len(values)


def _build_stieltjes_steps(
    t: Vector, center: float, first: Vector, degree: int, has_intercept: bool
) -> list[_RecurrenceStep]:
    """Return the steps of Stieltjes' recurrence, or an empty list if it breaks down.

    It does so at an isolated value, or with too few distinct values.
    """
    steps = []
    previous, current = np.full_like(t, has_intercept), first
    for _ in range(degree - 1):
        product = t * current
        a, b = (
            _compute_projection_coefficient(product, current),
            _compute_projection_coefficient(product, previous),
        )
        residual = product - a * current - b * previous
        norm = np.linalg.norm(residual)
        is_degenerate = norm <= 1e-6 * np.linalg.norm(product)
        if is_degenerate or abs(residual @ first) > 1e-11 * norm * np.linalg.norm(first):
            return []
        steps.append((center, a, b, _compute_scale_to_unit_rms(residual)))
        previous, current = current, residual * steps[-1][-1]
    return steps


def _build_newton_steps(
    x: Vector, scale: float, first: Vector, degree: int, has_intercept: bool
) -> list[_RecurrenceStep]:
    """Return the steps of a Newton basis in Leja order, which uses only products and loses no precision.

    Each polynomial vanishes where the previous one was largest.
    """
    steps, current = [], first
    is_unused = ~_build_near_node_mask(x, float(x[np.argmin(np.abs(first))])) if has_intercept else x != 0
    for _ in range(degree - 1):
        node = float(x[np.argmax(np.abs(current))])
        product = (x - node) * scale * current
        is_unused &= ~_build_near_node_mask(x, node)
        # With too few distinct values only rounding error remains. It is not rescaled, so it stays
        # detectable.
        steps.append((node, 0.0, 0.0, _compute_scale_to_unit_rms(product) if is_unused.any() else 1.0))
        current = product * steps[-1][-1]
    return steps


def _build_near_node_mask(x: Vector, node: float) -> Mask:
    return np.abs(x - node) <= 4 * math.ulp(node)


def _compute_scale_to_unit_rms(values: Vector) -> float:
    """Return the power of two that scales the root mean square of `values` to about 1, without rounding."""
    peak = float(np.abs(values).max())
    if not 1e-300 < peak < math.inf:
        return 1.0
    return math.ldexp(1.0, -round(math.log2(peak * math.sqrt(((values / peak) ** 2).sum() / len(values)))))


def _compute_projection_coefficient(vector: Vector, direction: Vector) -> float:
    squared_norm = float(direction @ direction)
    return float(vector @ direction) / squared_norm if squared_norm else 0.0

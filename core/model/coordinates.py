"""The exact map between conditioned coefficients γ and the raw coefficients β that users see.

Both are stored as fractions. The conversion cancels dozens of digits for raw years, which is lossless in
exact arithmetic, so a typed or fixed value is preserved.
"""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.util.arrays import Vector
from core.util.errors import InputError

type ExactVector = Sequence[Fraction]
type SparseVector = dict[int, Fraction]
_ZERO = Fraction(0)


@dataclass(frozen=True)
class CoefficientMap:
    """The map β = Tγ + offset·e₀, where T is upper triangular and stored by columns."""

    columns: tuple[SparseVector, ...]
    offset: Fraction

    @cached_property
    def sparse_matrix_rows(self) -> list[SparseVector]:
        rows: list[SparseVector] = [{} for _ in self.columns]
        for j, column in enumerate(self.columns):
            for i, weight in column.items():
                rows[i][j] = weight
        return rows

    def to_raw_coefficients(self, conditioned: ExactVector) -> list[Fraction]:
        """Return β for the coefficients `conditioned` (γ).

        It is updated from the most similar cached γ, since a drag changes only a few of thousands of
        entries.
        """
        cached_raw, cached = max(
            self._cached_raw_conditioned_pairs,
            key=lambda pair: _count_entries_equal_by_identity(conditioned, pair[1]),
        )
        raw = list(cached_raw)
        for j, delta in _compute_sparse_difference(conditioned, cached).items():
            for i, weight in self.columns[j].items():
                raw[i] += weight * delta
        return raw

    def to_conditioned_coefficients(self, raw: ExactVector) -> list[Fraction]:
        """Return γ for the coefficients `raw` (β), mapping only the entries that differ from a cached β."""
        cached_raw, cached = max(
            self._cached_raw_conditioned_pairs,
            key=lambda pair: _count_entries_equal_by_identity(raw, pair[0]),
        )
        conditioned = list(cached)
        for j, delta in self.to_conditioned_sparse_step(_compute_sparse_difference(raw, cached_raw)).items():
            conditioned[j] += delta
        self._cached_raw_conditioned_pairs[0] = tuple(raw), tuple(conditioned)
        return conditioned

    def to_raw_and_cache(self, conditioned: ExactVector) -> list[Fraction]:
        """Return β for `conditioned`, and cache the pair so that a slider's first step from this fit is
        fast.
        """
        raw = self.to_raw_coefficients(conditioned)
        self._cached_raw_conditioned_pairs[1] = tuple(raw), tuple(conditioned)
        return raw

    @cached_property
    def _cached_raw_conditioned_pairs(self) -> list[tuple[ExactVector, ExactVector]]:
        """The (β, γ) pairs of recent conversions. They are replaced atomically, for thread safety."""
        zeros = [_ZERO] * len(self.columns)
        return [([self.offset, *zeros[1:]], zeros)] * 2

    def to_conditioned_step(self, raw_step: ExactVector) -> list[Fraction]:
        """Return T⁻¹ times `raw_step`, a change of β."""
        step = self.to_conditioned_sparse_step({j: delta for j, delta in enumerate(raw_step) if delta})
        return [step.get(j, _ZERO) for j in range(len(raw_step))]

    def to_conditioned_sparse_step(self, raw_step: SparseVector) -> SparseVector:
        """Return T⁻¹ times the sparse vector `raw_step`, by back substitution."""
        step = dict(raw_step)
        for j in range(max(step, default=-1), -1, -1):
            if step.get(j):
                step[j] /= self.columns[j][j]
                for i, weight in self.columns[j].items():
                    if i != j:
                        step[i] = step.get(i, _ZERO) - weight * step[j]
        return step


def subtract_exactly_to_floats(new: ExactVector, old: ExactVector) -> Vector:
    """Return `new` − `old`, computed exactly and then rounded to floats."""
    changes, difference = _compute_sparse_difference(new, old), np.zeros(len(new))
    difference[list(changes)] = to_float_vector(changes.values())
    return difference


def _count_entries_equal_by_identity(values: ExactVector, cached: ExactVector) -> int:
    return sum(map(operator.is_, values, cached, strict=True))


def _compute_sparse_difference(new: ExactVector, old: ExactVector) -> SparseVector:
    pairs = enumerate(zip(new, old, strict=True))
    return {j: delta for j, (a, b) in pairs if a is not b and (delta := a - b)}


def to_float_vector(values: Iterable[Fraction]) -> Vector:
    """Return `values` rounded to floats. Raise InputError on overflow."""
    try:
        # Equivalent to float(), at half the cost.
        return np.array([operator.truediv(*value.as_integer_ratio()) for value in values])
    except OverflowError:
        raise InputError(
            "A coefficient is too large for a 64-bit float. Rescale the columns or lower the degree."
        ) from None

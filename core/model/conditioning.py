"""Builds a numerically well-conditioned basis with the same span as a list of features.

A power is centred and orthogonalised if the lower powers that this introduces are earlier features. The
conditioned columns therefore span the same space as the raw ones, and the map between them is triangular.
"""

import math
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

from core.model.basis import PolynomialBasis, build_monomial_basis
from core.model.coordinates import SparseVector
from core.model.expression import ColumnReference, Expression, evaluate_expression
from core.model.features import BasisFamily, Feature
from core.util.arrays import Matrix, Progress, Vector, ignore_progress

# A product with more lower-order terms than this is left raw rather than searched.
_MAX_EXPANSION_TERMS = 4_096
_CENTERED, _THROUGH_ORIGIN, _RAW = range(3)


@dataclass(frozen=True, eq=False)
class ConditionedBasis:
    sources: tuple[tuple[Expression, PolynomialBasis | BasisFamily], ...]
    # The factors of each column, as indices of a source and of one of its basis functions.
    factors: tuple[tuple[tuple[int, int], ...], ...]
    # Each column as a linear combination of raw features.
    expansions: tuple[SparseVector, ...]

    @classmethod
    def from_features(
        cls,
        features: Sequence[Feature],
        values: Mapping[Expression, Vector],
        progress: Progress = ignore_progress,
    ) -> ConditionedBasis:
        """Build the basis. `progress` only permits cancellation, since thousands of cross terms take
        seconds.
        """
        feature_indices: dict[Hashable, int] = {}
        forms: list[dict[Expression, int]] = []
        degrees: dict[tuple[Expression, int], int] = {}
        for j, feature in enumerate(features):
            progress(0)
            feature_indices.setdefault(_build_feature_key(feature, dict(feature.powers)), j)
            forms.append(_choose_centering_per_power(feature, feature_indices))
            for base, power in feature.powers:
                degrees[base, forms[j][base]] = max(power, degrees.get((base, forms[j][base]), 0))
        polynomial_bases = {
            (base, form): build_monomial_basis(values[base], degree)
            if form == _RAW
            else PolynomialBasis.from_values(values[base], degree, form == _CENTERED)
            for (base, form), degree in degrees.items()
        }
        sources: dict[tuple[Expression, PolynomialBasis | BasisFamily], int] = {}
        factors, expansions = [], []
        for j, feature in enumerate(features):
            progress(0)
            power_factors = [
                (base, polynomial_bases[base, forms[j][base]], power - 1) for base, power in feature.powers
            ]
            all_factors = [
                *power_factors,
                *(
                    (function.expression, function.family, function.index)
                    for function in feature.basis_functions
                ),
            ]
            factors.append(
                tuple(
                    (sources.setdefault((expression, family), len(sources)), i)
                    for expression, family, i in all_factors
                )
            )
            expansions.append(
                _expand_column_in_raw_features(
                    feature,
                    j,
                    [basis.monomial_coefficients_per_polynomial[i] for _, basis, i in power_factors],
                    feature_indices,
                )
            )
        return cls(tuple(sources), tuple(factors), tuple(expansions))

    @cached_property
    def column_rounding_errors(self) -> list[float]:
        """For each column, the rounding error that an entry inherits from the stored data."""

        def compute_factor_rounding_error(source: int, index: int) -> float:
            family = self.sources[source][1]
            return family.rounding_error * (index + 1) ** 2 if isinstance(family, PolynomialBasis) else 0.0

        return [sum(compute_factor_rounding_error(*factor) for factor in factors) for factors in self.factors]

    def evaluate_columns_into(self, values: Mapping[str, Any], out: Matrix) -> None:
        """Write the basis at the predictor `values` to the first columns of `out`."""
        for j, (name, powers) in self._linear_columns_not_in_other_terms.items():
            powers.write_linear_column(values[name], out[:, j])
        remaining = (j for j in range(len(self.factors)) if j not in self._linear_columns_not_in_other_terms)
        for j, column in zip(
            remaining,
            self.iter_evaluated_columns(values, skip=self._linear_columns_not_in_other_terms),
            strict=True,
        ):
            out[:, j] = column

    def iter_evaluated_columns(
        self,
        values: Mapping[str, Any],
        to_extended: Callable[[Any], Any] | None = None,
        skip: Container[int] = (),
    ) -> Iterator[Any]:
        """Yield each column at the predictor `values`, except those in `skip`.

        `to_extended` converts an array to a higher-precision type.
        """
        evaluated: dict[int, Sequence[Any]] = {}
        use_counts = self._use_counts_by_source.copy()
        for j, factors in enumerate(self.factors):
            if j in skip:
                continue
            column = None
            for source, index in factors:
                if source not in evaluated:
                    expression, family = self.sources[source]
                    x = evaluate_expression(expression, values)
                    evaluated[source] = family.evaluate(
                        to_extended(x) if to_extended and isinstance(family, PolynomialBasis) else x
                    )
                factor = evaluated[source][index]
                column = (
                    (to_extended(factor) if to_extended else factor) if column is None else column * factor
                )
                use_counts[source] -= 1
                if not use_counts[source]:  # Releasing it keeps the working set in the CPU cache.
                    del evaluated[source]
            yield 1.0 if column is None else column

    @cached_property
    def _linear_columns_not_in_other_terms(self) -> dict[int, tuple[str, PolynomialBasis]]:
        """The columns that are linear in one untransformed predictor, and are a factor of no other column."""
        single_factors = {
            j: factors[0][0]
            for j, factors in enumerate(self.factors)
            if len(factors) == 1 and not factors[0][1]
        }
        sources = {
            j: self.sources[source]
            for j, source in single_factors.items()
            if self._use_counts_by_source[source] == 1
        }
        return {
            j: (expression.column, family)
            for j, (expression, family) in sources.items()
            if isinstance(expression, ColumnReference) and isinstance(family, PolynomialBasis)
        }

    @cached_property
    def _use_counts_by_source(self) -> list[int]:
        counts = Counter(source for factors in self.factors for source, _ in factors)
        return [counts[source] for source in range(len(self.sources))]


def _build_feature_key(feature: Feature, powers: Mapping[Expression, int]) -> Hashable:
    return frozenset(item for item in powers.items() if item[1]), frozenset(feature.basis_functions)


def _choose_centering_per_power(
    feature: Feature, feature_indices: Mapping[Hashable, int]
) -> dict[Expression, int]:
    """Return, for each power of `feature`, the best form whose lower-order terms are in `feature_indices`."""
    powers = dict(feature.powers)
    forms = dict.fromkeys(powers, _RAW)
    for base in powers:
        for form in (_CENTERED, _THROUGH_ORIGIN):
            trial = forms | {base: form}
            # A form's value is the lowest power that it introduces.
            spans = [
                [power] if trial[other] == _RAW else range(trial[other], power + 1)
                for other, power in powers.items()
            ]
            lower = (dict(zip(powers, combination, strict=True)) for combination in product(*spans))
            if math.prod(map(len, spans)) <= _MAX_EXPANSION_TERMS and all(
                _build_feature_key(feature, p) in feature_indices for p in lower
            ):
                forms = trial
                break
    return forms


def _expand_column_in_raw_features(
    feature: Feature,
    feature_index: int,
    weights: list[list[Fraction]],
    feature_indices: Mapping[Hashable, int],
) -> SparseVector:
    bases, max_powers = [base for base, _ in feature.powers], tuple(power for _, power in feature.powers)
    products: dict[tuple[int, ...], Fraction] = {(): Fraction(1)}
    for coefficients in weights:  # One factor at a time, so that no partial product is computed twice.
        products = {
            (*low, power): v * w for low, v in products.items() for power, w in enumerate(coefficients) if w
        }
    return {
        feature_index
        if powers == max_powers
        else feature_indices[_build_feature_key(feature, dict(zip(bases, powers, strict=True)))]: weight
        for powers, weight in products.items()
    }

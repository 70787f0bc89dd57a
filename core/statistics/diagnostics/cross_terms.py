"""The products of two predictors that the linearity check tries as missing interactions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from core.estimators.fit.result import Fit
from core.model.design import Design
from core.model.expression import (
    ColumnReference,
    evaluate_expression,
    iter_column_names,
    split_base_and_exponent,
)
from core.model.terms import GaussianRbf, Polynomial, Variable, iter_term_column_names
from core.util.arrays import Vector

# 12 numeric predictors have 66 products. A long table tries fewer, to stay within `_MAX_CELLS`.
_MAX_PREDICTORS, _MIN_COLUMNS, _MAX_COLUMNS, _MAX_CELLS = 12, 12, 66, 20_000_000
_MAX_LEVELS = 12
# In a smaller level, the robust variance of a separate slope is unreliable.
_MIN_LEVEL_ROWS = 8


@dataclass(frozen=True)
class Interaction:
    numeric: Variable
    # A second numeric predictor, or a category.
    moderator: Variable
    # The name of the baseline level of `moderator`. None if it is numeric.
    baseline_level: str | None


@dataclass(frozen=True, eq=False)
class _ProductFactor:
    """A numeric predictor scaled to its range, or the indicator of the level whose code is `level`."""

    values: Vector
    center: float = 0.0
    scale: float = 1.0
    level: float | None = None

    def compute_values(self, rows: slice) -> Vector:
        if self.level is None:
            return (self.values[rows] - self.center) / self.scale
        return np.asarray(self.values[rows] == self.level, dtype=float)


@dataclass(frozen=True, eq=False)
class CrossTerm:
    """One column of `interaction`. With a category, it is the separate slope of one level."""

    interaction: Interaction
    factors: tuple[_ProductFactor, _ProductFactor]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.interaction.numeric, self.interaction.moderator

    def compute_weighted_column(self, design: Design, rows: slice) -> Vector:
        first, second = self.factors
        return first.compute_values(rows) * second.compute_values(rows) * design.compute_sqrt_weights(rows)


@dataclass(frozen=True, eq=False)
class _MainEffect:
    variable: Variable
    factors: list[_ProductFactor]
    baseline_level: str | None = None


def list_cross_terms(fit: Fit) -> list[CrossTerm]:
    """Return the columns of the interactions that the model lacks, those of the strongest predictors first.

    Under normal noise the estimates are independent of the residuals, so that order does not bias the tests.
    """
    if len(fit.design.predictor_columns) < 2:
        return []
    max_count = min(max(_MAX_CELLS // fit.n, _MIN_COLUMNS), _MAX_COLUMNS)
    cross_terms: list[CrossTerm] = []
    for first, second in _iter_untried_pairs(fit):
        interaction = Interaction(first.variable, second.variable, second.baseline_level)
        if len(cross_terms) + len(second.factors) <= max_count:
            cross_terms += [CrossTerm(interaction, (first.factors[0], factor)) for factor in second.factors]
    return cross_terms


def _iter_untried_pairs(fit: Fit) -> Iterator[tuple[_MainEffect, _MainEffect]]:
    """Yield the main effects that share no column and no term of the model, with a numeric one first."""
    terms = fit.design.model.terms
    crossed_names = [set(iter_term_column_names([term])) for term in terms]
    effects = _list_strongest_main_effects(fit)
    for i, j in sorted(combinations(range(len(effects)), 2), key=max):
        first, second = sorted(
            (effects[i], effects[j]),
            key=lambda effect: (effect.baseline_level is not None, terms.index((effect.variable,))),
        )
        first_names, second_names = (set(iter_column_names(e.variable.expression)) for e in (first, second))
        if first.baseline_level is None and not any(
            names & first_names and names & second_names for names in crossed_names
        ):
            yield first, second


def _list_strongest_main_effects(fit: Fit) -> list[_MainEffect]:
    """Return up to `_MAX_PREDICTORS` main effects, in descending order of their largest |t|."""
    magnitudes = np.nan_to_num(np.abs(fit.t_values))
    strengths = {
        term[0]: float(magnitudes[indices].max())
        for term, indices in fit.design.term_ranges.items()
        if len(term) == 1 and not all(fit.terms[j] in fit.dependent for j in indices)
    }
    effects: list[_MainEffect] = []
    for variable in sorted(strengths, key=strengths.__getitem__, reverse=True):
        if len(effects) < _MAX_PREDICTORS and (effect := _build_main_effect(fit.design, variable)):
            effects.append(effect)
    return effects


def _build_main_effect(design: Design, variable: Variable) -> _MainEffect | None:
    """Return None for a higher power, a basis with no linear part, or a category with too many levels."""
    expression = variable.expression
    if isinstance(expression, ColumnReference) and (
        basis := design.indicator_bases_by_predictor.get(expression.column)
    ):
        if not 2 <= len(basis.values) <= _MAX_LEVELS:
            return None
        codes = design.columns[expression.column].values
        levels = [float(level) for level in basis.values if np.sum(codes == level) >= _MIN_LEVEL_ROWS]
        # The slopes of two levels differ by a single contrast.
        factors = [_ProductFactor(codes, level=level) for level in levels[len(basis.values) == 2 :]]
        return _MainEffect(variable, factors, basis.names[basis.baseline_level_index]) if factors else None
    if isinstance(variable, GaussianRbf) or split_base_and_exponent(expression)[1] > 1:
        return None
    values = evaluate_expression(expression, design.get_predictor_values(slice(None)))
    low, high = float(values.min()), float(values.max())
    if low == high:
        return None
    # Centring keeps precision. Without an intercept it would change the model.
    center = (low + high) / 2 * design.has_intercept
    return _MainEffect(variable, [_ProductFactor(values, center, max(high - center, center - low))])


def build_interaction_term(interaction: Interaction) -> tuple[Variable, Variable]:
    """Return the term that adds `interaction`. Each level of a category gets the whole basis."""
    if interaction.baseline_level is not None:
        return interaction.numeric, interaction.moderator
    return Polynomial(interaction.numeric.expression), Polynomial(interaction.moderator.expression)

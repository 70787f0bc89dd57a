"""A model applied to a table's rows: its terms, and its conditioned columns computed on demand."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.data.row_structure import unify_codes_of_equal_labels
from core.data.table import Column, ColumnKind, Table
from core.data.time_order import find_time_permutation
from core.model.basis import IndicatorBasis, compute_mean, subsample_values
from core.model.conditioning import ConditionedBasis
from core.model.coordinates import CoefficientMap
from core.model.expression import (
    ColumnReference,
    Expression,
    evaluate_expression,
    format_expression,
    iter_column_names,
)
from core.model.features import Feature, expand_terms_to_features, get_expression_without_power
from core.model.response_transform import ResponseTransform
from core.model.spec import Model
from core.model.terms import Factor, Polynomial, Term
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun, join_with_conjunction

INTERCEPT = "(Intercept)"
# The key under which σ is fixed or edited.
SIGMA = "(Noise)"
# Precedes the name of a term of log σ(x) in the key of its coefficient.
SCALE_PREFIX = f"{SIGMA}:"
MAX_MAGNITUDE = 1e200
BLOCK_CELLS = 200_000  # A block of this size fits in the CPU cache.


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix and the response. X is never stored: `build_weighted_xy_block` computes its rows."""

    model: Model
    # The table's columns that the model uses, restricted to the used rows.
    columns: Mapping[str, Column]
    # The transformed response, such as log(y).
    response: Column
    weights: Vector | None
    features: tuple[Feature, ...]
    # The coefficient indices of each of the model's terms.
    term_ranges: Mapping[Term, range]
    basis: ConditionedBasis
    # Subtracted from the response, so that a large offset loses no precision.
    response_center: float
    # The table indices of the used rows; None if no row was omitted.
    table_rows: Index | None = None
    # The number of omitted rows, by cause.
    omitted_counts: tuple[tuple[str, int], ...] = ()
    # The table's whole column that identifies the clusters, if the errors are clustered.
    cluster_column: Column | None = None
    # Z, the design of log σ(x) over the same rows, with a response of 0. None if σ is constant.
    scale_design: Design | None = None
    # The table's whole columns that determine its time order; None if it has no date or year.
    time_table: Table | None = None

    @classmethod
    def from_columns(
        cls,
        model: Model,
        columns: Mapping[str, Column],
        table_rows: Index | None = None,
        knot_values: Mapping[Expression, Vector] | None = None,
        progress: Progress = ignore_progress,
    ) -> Design:
        """Build the design from `columns` with no missing cells.

        `knot_values` overrides the data for spline knots.
        """
        if not model.terms and not model.intercept:
            raise InputError("A model needs an intercept or at least one predictor.")
        variables = dict.fromkeys(variable for term in model.terms for variable in term)
        for variable in variables:
            if not isinstance(variable, Factor) and variable != Polynomial(
                ColumnReference(next(iter_column_names(variable.expression)))
            ):
                _check_numeric_columns(variable.expression, columns)
        if not columns[model.response_name].is_numeric:
            raise InputError(f"The response must be numbers, and “{model.response_name}” holds text.")
        values = {
            base: _evaluate_and_require_finite(base, columns, table_rows)
            for base in map(get_expression_without_power, variables)
        }
        response = columns[model.response_name]
        if model.outcome != ColumnReference(response.name):
            response = Column(
                format_expression(model.outcome),
                _evaluate_and_require_finite(model.outcome, columns, table_rows),
            )
        weights = _evaluate_and_require_finite(model.weights, columns, table_rows) if model.weights else None
        features, term_ranges = [Feature(INTERCEPT, "intercept")] * model.intercept, {}
        expanded = expand_terms_to_features(
            model.terms, model.intercept, columns, {**values, **(knot_values or {})}
        )
        for term, term_features in zip(model.terms, expanded, strict=True):
            term_ranges[term] = range(len(features), len(features) + len(term_features))
            features += term_features
        response_center = compute_mean(subsample_values(response.values)) if model.intercept else 0.0
        basis = ConditionedBasis.from_features(features, values, progress)
        scale_design = None
        if model.scale_terms:
            if model.response_name in model.scale_model.predictor_names:
                raise InputError(f"σ cannot vary with the response, “{model.response_name}”.")
            scale_design = replace(
                cls.from_columns(model.scale_model, columns, table_rows, knot_values, progress),
                response=Column("log σ", np.zeros(len(response.values))),
                response_center=0.0,
            )
        return cls(
            model,
            columns,
            response,
            weights,
            tuple(features),
            term_ranges,
            basis,
            response_center,
            table_rows,
            scale_design=scale_design,
        )

    @property
    def row_count(self) -> int:
        return len(self.response.values)

    @property
    def has_intercept(self) -> bool:
        return self.model.intercept

    @cached_property
    def predictor_columns(self) -> tuple[Column, ...]:
        return tuple(self.columns[name] for name in self.model.predictor_names)

    @cached_property
    def has_time_terms(self) -> bool:
        """Whether the model has a lag, a difference, or a trend in a date or its year."""
        return self.model.has_lags_or_differences or any(
            column.is_numeric and source.kind is ColumnKind.DATE
            for column in self.predictor_columns
            for source in column.source_columns or (column,)
        )

    @cached_property
    def time_permutation(self) -> Index | None:
        """The used rows in time order; None if they already are in it or its reverse, or it is unknown."""
        if self.time_table is None:
            return None
        return find_time_permutation(self.time_table, self.to_table_row_indices(np.arange(self.row_count)))

    @cached_property
    def cluster_index_per_row(self) -> Index:
        """The cluster of each used row, from 0 to `cluster_count` − 1. It requires `cluster_column`."""
        if self.cluster_column is None:
            raise ValueError("The design was built without a cluster_column.")
        values = unify_codes_of_equal_labels(self.cluster_column).values
        return np.unique_inverse(
            values if self.table_rows is None else values[self.table_rows]
        ).inverse_indices

    @cached_property
    def cluster_count(self) -> int:
        return int(self.cluster_index_per_row.max()) + 1

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient.

        The names are unique, since they key parameters and fixed coefficients.
        """
        names: dict[str, None] = {SIGMA: None}
        for feature in self.features:
            name = feature.name
            while name in names:
                name += "′"
            names[name] = None
        return tuple(names)[1:]

    @cached_property
    def indicator_bases_by_predictor(self) -> dict[str, IndicatorBasis]:
        """The indicator basis of each predictor that enters as a category, whether text or numeric."""
        return {
            expression.column: family
            for expression, family in self.basis.sources
            if isinstance(family, IndicatorBasis) and isinstance(expression, ColumnReference)
        }

    @cached_property
    def indicator_bases_by_column(self) -> dict[str, IndicatorBasis]:
        """`indicator_bases_by_predictor`, with the categories of σ(x) too."""
        scale_bases = self.scale_design.indicator_bases_by_predictor if self.scale_design else {}
        return scale_bases | self.indicator_bases_by_predictor

    @cached_property
    def coefficient_indices_by_predictor(self) -> dict[str, list[int]]:
        """For each predictor, the indices of the coefficients whose columns depend on it."""
        indices: dict[str, list[int]] = {name: [] for name in self.model.predictor_names}
        for term, span in self.term_ranges.items():
            for name in {column for variable in term for column in iter_column_names(variable.expression)}:
                indices[name] += span
        return indices

    @cached_property
    def response_transform(self) -> ResponseTransform | None:
        """The map from the response's original units to the outcome, or None if it is not invertible."""
        return ResponseTransform.from_expression(
            self.model.outcome, self.columns[self.model.response_name].min_and_max
        )

    @cached_property
    def geometric_mean_weight(self) -> float:
        """The geometric mean w of the weights. The likelihood's normalising constant uses σ/√w."""
        return 1.0 if self.weights is None else math.exp(np.log(self.weights).mean())

    @cached_property
    def rounding_error_norms(self) -> Vector:
        """For each conditioned column, the norm of the rounding error inherited from the stored data."""
        return self.sqrt_total_weight * np.array(self.basis.column_rounding_errors)

    @cached_property
    def sqrt_total_weight(self) -> float:
        return math.sqrt(self.row_count if self.weights is None else self.weights.sum())

    @cached_property
    def conditioned_to_raw_map(self) -> CoefficientMap:
        return CoefficientMap(self.basis.expansions, Fraction(self.response_center))

    def get_default_value(self, name: str) -> float:
        """Return the value at which the column `name` is fixed by default: its mean, or baseline level."""
        if levels := self.indicator_bases_by_predictor.get(name):
            return float(levels.values[levels.baseline_level_index])
        return self.columns[name].mean

    def select_rows(self, rows: Index) -> Design:
        """Return the design of `rows`, in the same basis."""
        return replace(
            self,
            columns={
                name: replace(column, values=column.values[rows]) for name, column in self.columns.items()
            },
            response=replace(self.response, values=self.response.values[rows]),
            weights=None if self.weights is None else self.weights[rows],
            table_rows=self.to_table_row_indices(rows),
            scale_design=self.scale_design and self.scale_design.select_rows(rows),
        )

    def get_predictor_values(self, rows: slice | Index) -> dict[str, Vector]:
        return {column.name: column.values[rows] for column in self.predictor_columns}

    def compute_sqrt_weights(self, rows: slice | Index) -> Vector | float:
        return 1.0 if self.weights is None else np.sqrt(self.weights[rows])

    def build_weighted_xy_block(self, rows: slice | Index, out: Matrix | None = None) -> Matrix:
        """Return `rows` of [X y] in the conditioned basis, each multiplied by the square root of its
        weight.
        """
        y = self.response.values[rows]
        if out is None:
            out = np.empty((len(y), len(self.features) + 1), order="F")
        self.basis.evaluate_columns_into(self.get_predictor_values(rows), out)
        np.subtract(y, self.response_center, out=out[:, -1])
        if self.weights is not None:
            out *= np.sqrt(self.weights[rows, np.newaxis])
        return out

    def evaluate_conditioned_design_matrix(
        self, values: Mapping[str, Vector | float], point_count: int
    ) -> Matrix:
        """Return the conditioned columns at the predictor `values`.

        They are not finite outside a term's domain.
        """
        out = np.empty((point_count, len(self.features)), order="F")
        with np.errstate(all="ignore"):
            self.basis.evaluate_columns_into({name: np.asarray(x) for name, x in values.items()}, out)
        return out

    def iter_row_block_slices(self, start: int = 0, stop: int | None = None) -> Iterator[slice]:
        """Return an iterator of slices that cover rows `start` to `stop` in cache-sized blocks."""
        stop = self.row_count if stop is None else stop
        step = max(BLOCK_CELLS // (len(self.features) + 1), 4 * len(self.features))
        return (slice(first, min(first + step, stop)) for first in range(start, stop, step))

    def to_design_row_indices(self, table_rows: Index) -> Index:
        """Return the design indices of `table_rows`, skipping the rows that the design omits."""
        if self.table_rows is None:
            return table_rows
        indices = np.minimum(np.searchsorted(self.table_rows, table_rows), self.row_count - 1)
        return indices[self.table_rows[indices] == table_rows]

    def to_table_row_indices(self, rows: Index) -> Index:
        """Return the table indices of the design's `rows`."""
        return rows if self.table_rows is None else self.table_rows[rows]

    @property
    def omitted_rows_note(self) -> str:
        causes = [f"{row_count:,} {cause}" for cause, row_count in self.omitted_counts]
        total = sum(row_count for _, row_count in self.omitted_counts)
        return (
            f"{format_count_with_noun(total, 'row')} left out: {join_with_conjunction(causes)}."
            if causes
            else ""
        )


def _check_numeric_columns(expression: Expression, columns: Mapping[str, Column]) -> None:
    for name in iter_column_names(expression):
        if not columns[name].is_numeric:
            raise InputError(f"“{name}” holds text, so it can enter a model only as a category.")


def _evaluate_and_require_finite(
    expression: Expression, columns: Mapping[str, Column], table_rows: Index | None
) -> Vector:
    if isinstance(expression, ColumnReference):
        return columns[expression.column].values
    _check_numeric_columns(expression, columns)
    names = list(dict.fromkeys(iter_column_names(expression)))
    values = evaluate_expression(expression, {name: columns[name].values for name in names})
    if len(invalid_rows := np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))):
        first = invalid_rows[0]
        cells = join_with_conjunction([f"{name} is {columns[name].values[first]:g}" for name in names])
        raise InputError(
            f"{format_expression(expression)} has no finite value in "
            f"{format_count_with_noun(len(invalid_rows), 'row')}. The first is row "
            f"{(first if table_rows is None else table_rows[first]) + 1:,}, where {cells}. "
            "Exclude those rows, or use another transform."
        )
    return values

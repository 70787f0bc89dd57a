"""Chooses cross-validation folds that keep dependent rows together: groups, duplicates or periods of time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from core.data.row_structure import (
    Grouping,
    argsort_rows_by_time,
    find_time_column,
    is_monotonic,
    list_candidate_groupings,
    select_evenly_spaced_row_runs,
    unify_codes_of_equal_labels,
)
from core.data.table import Column, Table
from core.estimators.fit.fold_keys import MAX_LAYOUT_ROWS, FoldKey
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.intraclass import (
    has_excess_duplicates,
    run_detrended_intraclass_test,
    standardize_and_clip,
)
from core.model.design import Design
from core.util.arrays import Index, Matrix, Vector
from core.util.cache import LruCache

_GROUP_ALPHA = 0.02
# A category with fewer levels, such as a species, is a predictor and not a sample of groups.
_MIN_GROUP_COUNT = 5
_MIN_NOMINAL_CORRELATION, _MIN_MEASURED_CORRELATION = 0.02, 0.3
_MIN_TIME_COUNT, _MIN_SERIES_ROWS = 10, 15
# The least lag-1 autocorrelation for contiguous folds, by what is known of the order of the rows.
_MIN_TIME_CORRELATION, _MIN_SORTED_CORRELATION, _MIN_UNKNOWN_ORDER_CORRELATION = 0.1, 0.3, 0.6
_MAX_REFERENCE_COLUMNS, _MAX_KEY_PREDICTORS = 50, 8

_scheme_cache: WeakKeyDictionary[Table, LruCache[FoldScheme]] = WeakKeyDictionary()


@dataclass(frozen=True)
class FoldRequest:
    """What the user has said of the folds, directly or by the choice of standard errors."""

    # None if the user has not chosen between contiguous and random folds.
    contiguous: bool | None = None
    # A column whose groups are held out whole. It overrides `contiguous`.
    group_name: str = ""
    cluster_name: str | None = None
    is_time_series: bool = False


def choose_fold_scheme(design: Design, table: Table, request: FoldRequest, count: int = 10) -> FoldScheme:
    """Return at most `count` folds for `design`. The cost is that of a bounded sample, and is cached.

    The choice depends on the model's columns and not on its degrees, so models of any size share their folds.
    """
    chooser = _FoldChooser(design, table, select_evenly_spaced_row_runs(design.row_count, MAX_LAYOUT_ROWS))
    cache_key = (
        (request, count, design.model.outcome, design.has_time_terms, design.row_count),
        (frozenset(design.model.predictor_names), frozenset(design.indicator_bases_by_predictor)),
        chooser.sampled_table_row_indices.tobytes(),
    )
    return _scheme_cache.setdefault(table, LruCache(8)).get_or_compute(
        cache_key, lambda: chooser.choose_scheme(request, count)
    )


def list_grouping_column_names(design: Design, table: Table) -> list[str]:
    """Return the names of the columns by whose groups the rows of `design` could be held out."""
    chooser = _FoldChooser(design, table, select_evenly_spaced_row_runs(design.row_count, MAX_LAYOUT_ROWS))
    return [grouping.column.name for grouping in chooser.candidate_groupings]


@dataclass(frozen=True, eq=False)
class _FoldChooser:
    design: Design
    table: Table
    # The sampled rows of `design`.
    rows: Index

    @cached_property
    def sampled_table_row_indices(self) -> Index:
        return self.design.to_table_row_indices(self.rows)

    @cached_property
    def candidate_groupings(self) -> list[Grouping]:
        """The candidate groupings, without the model's categories, which a held-out row needs."""
        model = self.design.model
        return [
            grouping
            for grouping in list_candidate_groupings(
                self.table, self.sampled_table_row_indices, model.response_name, model.predictor_names
            )
            if grouping.column.name not in self.design.indicator_bases_by_predictor
        ]

    @cached_property
    def time_column(self) -> Column | None:
        column = find_time_column(self.table, self.sampled_table_row_indices)
        return column if column and self._count_distinct_sampled_values(column) >= _MIN_TIME_COUNT else None

    def choose_scheme(self, request: FoldRequest, count: int) -> FoldScheme:
        scheme = replace(
            self._choose_requested_or_inferred_scheme(request), count=count
        ).with_fold_count_capped(self.design)
        is_automatic = request.contiguous is None and not request.group_name
        fallback = FoldScheme(count).with_fold_count_capped(self.design) if is_automatic else None
        return self._with_levels_in_every_training_set(scheme, fallback)

    def _choose_requested_or_inferred_scheme(self, request: FoldRequest) -> FoldScheme:
        columns = {column.name: column for column in self.table.columns}
        if request.group_name and request.group_name in columns:
            return _build_grouped_scheme(columns[request.group_name])
        if request.contiguous is not None:
            return self._build_contiguous_scheme() if request.contiguous else FoldScheme()
        clusters = columns.get(request.cluster_name or "")
        if (
            clusters
            and clusters.name not in self.design.indicator_bases_by_predictor
            and self._count_distinct_sampled_values(clusters) >= _MIN_GROUP_COUNT
        ):
            return _build_grouped_scheme(clusters)
        if request.is_time_series or self.design.has_time_terms:
            return self._build_contiguous_scheme()
        return self._infer_scheme_from_row_dependence()

    def _infer_scheme_from_row_dependence(self) -> FoldScheme:
        residuals, relative_noise = self._reference_residuals_and_noise_ratio
        is_series = self.time_column and self._count_distinct_sampled_values(self.time_column) == len(
            self.rows
        )
        is_autocorrelated = self._is_autocorrelated_in_time(residuals)
        group = None if is_series and is_autocorrelated else self._find_correlated_grouping(residuals)
        if group and group.is_nominal:
            return _build_grouped_scheme(group.column)
        if is_autocorrelated:
            return self._build_contiguous_scheme()
        if has_excess_duplicates(self.design, relative_noise):
            model = self.design.model
            names = (model.response_name, *sorted(model.predictor_names)[:_MAX_KEY_PREDICTORS])
            return FoldScheme(
                key=FoldKey(" with duplicates together", tuple(map(self.table.get_column, names)))
            )
        if group:
            return _build_grouped_scheme(group.column)
        return FoldScheme(contiguous=self._is_autocorrelated_in_row_order(residuals))

    def _build_contiguous_scheme(self) -> FoldScheme:
        if (column := self.time_column) is None:
            return FoldScheme(contiguous=True)
        values = column.values[self.sampled_table_row_indices]
        if is_monotonic(values) and np.diff(values).all():
            return FoldScheme(contiguous=True)
        return FoldScheme(contiguous=True, key=FoldKey(f" by {column.name}", (column,)))

    @cached_property
    def _reference_design_matrix(self) -> Matrix | None:
        """Each predictor as a straight line or a category, or None if those are too many columns."""
        bases, columns = self.design.indicator_bases_by_predictor, self.design.predictor_columns
        count = sum(len(bases[c.name].values) if c.name in bases else 1 for c in columns)
        if count > min(_MAX_REFERENCE_COLUMNS, len(self.rows) / 2):
            return None
        blocks = [
            np.equal.outer(c.values[self.rows], bases[c.name].values)
            if c.name in bases
            else _scale_to_minus_one_to_one(c.values[self.rows])
            for c in columns
        ]
        return np.column_stack([np.ones(len(self.rows)), *blocks])

    @cached_property
    def _reference_residuals_and_noise_ratio(self) -> tuple[Vector, float]:
        """The standardised residuals of a linear fit, and their scale relative to that of the response.

        The model's own residuals would not do, because an overfitted model absorbs their dependence.
        """
        residuals = response = _scale_to_minus_one_to_one(self.design.response.values[self.rows])
        if (predictors := self._reference_design_matrix) is not None:
            residuals = _compute_least_squares_residuals(response, predictors)
        relative_noise = float(residuals.std() / (response.std() or 1.0))
        return standardize_and_clip(residuals * (relative_noise > 1e-6)), relative_noise

    def _find_correlated_grouping(self, residuals: Vector) -> Grouping | None:
        groupings = [
            grouping
            for grouping in self.candidate_groupings
            if grouping.group_count >= _MIN_GROUP_COUNT
            and not (grouping.has_seasonal_column_name and self.time_column)
        ]
        tests = {grouping: run_detrended_intraclass_test(residuals, grouping) for grouping in groupings}
        significant = [
            grouping
            for grouping, test in tests.items()
            if test.p * len(tests) < _GROUP_ALPHA
            and test.correlation
            >= (_MIN_NOMINAL_CORRELATION if grouping.is_nominal else _MIN_MEASURED_CORRELATION)
        ]
        # The grouping that explains the most variance, and not a coarser one that contains it.
        return max(significant, key=lambda g: (g.is_nominal, tests[g].correlation), default=None)

    def _is_autocorrelated_in_time(self, residuals: Vector) -> bool:
        if (column := self.time_column) is None:
            return False
        order = argsort_rows_by_time(self.table, self.sampled_table_row_indices, column)
        times = Grouping.from_column(column, self.sampled_table_row_indices[order]).codes.astype(float)
        return _is_autocorrelated_after_detrending(residuals[order], times, 3, _MIN_TIME_CORRELATION)

    def _is_autocorrelated_in_row_order(self, residuals: Vector) -> bool:
        """Return whether neighbouring rows correlate too much for a curve or a sort to be the cause."""
        if self._reference_design_matrix is None or is_monotonic(self.design.response.values[self.rows]):
            return False
        for column in self.design.predictor_columns:
            if is_monotonic(values := column.values[self.rows]):
                degree = min(10, len(values) // 8)
                return bool(np.diff(values).all()) and _is_autocorrelated_after_detrending(
                    residuals, values, degree, _MIN_SORTED_CORRELATION
                )
        return _is_autocorrelated_after_detrending(
            residuals, self.rows.astype(float), 0, _MIN_UNKNOWN_ORDER_CORRELATION
        )

    def _with_levels_in_every_training_set(
        self, scheme: FoldScheme, fallback: FoldScheme | None
    ) -> FoldScheme:
        """Return `scheme`, with every other row displaced from each level that lies within one fold.

        If most rows are in such levels, return `fallback` instead, unless it is None.
        """
        if not (scheme.contiguous or scheme.key):
            return scheme
        labels, displaced = scheme.look_up_folds_in_full_split(self.design, self.rows), set()
        is_confined = np.zeros(len(self.rows), bool)
        for column in self.design.predictor_columns:
            values = column.values[self.rows]
            is_category = column.name in self.design.indicator_bases_by_predictor
            if not (is_category or ((values == values.min()) | (values == values.max())).all()):
                continue
            levels, codes = np.unique(values, return_inverse=True)
            fold_counts = np.bincount(np.unique(codes * scheme.count + labels) // scheme.count)
            for level in np.flatnonzero(fold_counts == 1) if len(levels) > 1 else ():
                is_confined |= codes == level
                displaced.update(self.sampled_table_row_indices[codes == level][1::2].tolist())
        if fallback and is_confined.mean() > 0.5:
            return fallback
        if not displaced:
            return scheme
        key = replace(scheme.key or FoldKey(), displaced_rows=tuple(sorted(displaced)))
        return replace(scheme, key=key).with_fold_count_capped(self.design)

    def _count_distinct_sampled_values(self, column: Column) -> int:
        return Grouping.from_column(column, self.sampled_table_row_indices).group_count


def _build_grouped_scheme(column: Column) -> FoldScheme:
    return FoldScheme(key=FoldKey(f" by {column.name}", (unify_codes_of_equal_labels(column),)))


def _is_autocorrelated_after_detrending(
    series: Vector, positions: Vector, degree: int, min_correlation: float
) -> bool:
    """Return whether `series` has a significant lag-1 autocorrelation about a polynomial in `positions`."""
    if len(series) < _MIN_SERIES_ROWS or not series.any():
        return False
    detrended = _compute_least_squares_residuals(
        series, np.polynomial.legendre.legvander(_scale_to_minus_one_to_one(positions), degree)
    )
    # Detrending lowers the autocorrelation by about 1/N for each coefficient.
    correlation = detrended[1:] @ detrended[:-1] / (detrended @ detrended or 1.0) + (degree + 1) / len(series)
    return bool(correlation > max(min_correlation, 2 / math.sqrt(len(series))))


def _compute_least_squares_residuals(values: Vector, columns: Matrix) -> Vector:
    return np.asarray(values - columns @ np.linalg.lstsq(columns.T @ columns, columns.T @ values)[0])


def _scale_to_minus_one_to_one(values: Vector) -> Vector:
    """Return `values` mapped linearly onto [−1, 1], or −1 if they are constant."""
    return np.asarray(2 * ((values - values.min()) / (np.ptp(values) or 1.0)) - 1)

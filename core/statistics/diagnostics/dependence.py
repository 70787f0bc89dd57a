"""Finds how a fit's residuals depend on each other: by duplication, by group, by season or in sequence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from core.data.row_structure import (
    Grouping,
    argsort_rows_by_time,
    find_time_column,
    is_monotonic,
    list_candidate_groupings,
    select_evenly_spaced_row_runs,
)
from core.data.table import Column, Table
from core.estimators.fit.intraclass import (
    IntraclassTest,
    has_excess_duplicates,
    run_detrended_intraclass_test,
    run_intraclass_test,
    standardize_and_clip,
)
from core.estimators.fit.result import Fit
from core.model.series_editing import infer_seasonal_cycle_from_dates
from core.statistics.diagnostics.autocorrelation import (
    compute_autocorrelation_standard_errors,
    compute_autocorrelations,
)
from core.util.arrays import Index, Progress, Vector, ignore_progress

# The probability of any finding if the rows are independent, and each kind's fraction of it.
_ALPHA = 0.03
_GROUP_WEIGHT, _SERIAL_WEIGHT, _SEASON_WEIGHT = 0.4, 0.5, 0.1
_MAX_TESTED_ROWS = 50_000
# A smaller inflation of the variance leaves a 95 % interval with a coverage above 92 %.
MIN_DESIGN_EFFECT = 1.25
_MIN_AUTOCORRELATION, _MIN_SEASONAL_CORRELATION = 0.15, 0.03
MAX_TESTED_LAG = 52
_COMMON_PERIODS = (4, 7, 12, 24, 52)
_MIN_BLOCK_COUNT = 5


@dataclass(frozen=True, eq=False)
class GroupEffect:
    # Of `Dependence.sampled_rows`.
    grouping: Grouping
    test: IntraclassTest
    # Adjusted for all tests of dependence, as is every `p` in this module.
    p: float
    # The correlation is that of neighbours within a group, and not of any two members.
    is_serial: bool = False
    # If the correlation is that of a slope's scores, the slope, which then varies between the groups.
    varying_term: str = ""


@dataclass(frozen=True, eq=False)
class RowSequence:
    # The design's rows in this order, or the first `_MAX_TESTED_ROWS` of them.
    rows: Index
    # The column that gives the order, if any.
    time_column: Column | None = None
    # Whether it is the order of the table, or its reverse.
    is_table_order: bool = True
    # In a panel, the column that identifies each series.
    unit_column: Column | None = None


@dataclass(frozen=True, eq=False)
class SerialCorrelation:
    sequence: RowSequence
    # The lag with the clearest autocorrelation, and that autocorrelation.
    lag: int
    correlation: float
    p: float
    # If only a slow drift was found, the slope that is a trend.
    trend_term: str = ""


@dataclass(frozen=True, eq=False)
class SeasonalEffect:
    period: int
    # A stored or derived column of the seasons, if there is one.
    column: Column | None
    p: float
    # If it was found by its effect on a slope: that slope, and its shift in standard errors.
    shifted_term: str = ""
    shift: float = 0.0


@dataclass(frozen=True, eq=False)
class Dependence:
    # The design's rows on which groups are tested.
    sampled_rows: Index
    # The order of time, or else of the table.
    sequence: RowSequence
    # Every grouping that was tested.
    groupings: list[Grouping]
    has_duplicates: bool = False
    # The clearest first. Each later one remains when pairs within the first's groups are left out.
    groups: tuple[GroupEffect, ...] = ()
    season: SeasonalEffect | None = None
    # None if it is absent, or is confined to one of `groups`.
    serial: SerialCorrelation | None = None

    @property
    def is_found(self) -> bool:
        return bool(self.has_duplicates or self.groups or self.season or self.serial)


def find_dependence(
    fit: Fit, residuals: Vector, table: Table, progress: Progress = ignore_progress
) -> Dependence:
    """Return the dependence of `residuals`, one per row of `fit`, that is both significant and large."""
    design, residuals = fit.design, standardize_and_clip(residuals)
    table_rows = design.to_table_row_indices(np.arange(fit.n))
    sampled_rows = select_evenly_spaced_row_runs(fit.n, _MAX_TESTED_ROWS)
    groupings = list_candidate_groupings(
        table, table_rows[sampled_rows], design.model.response_name, design.model.predictor_names
    )
    progress(0.3)
    sequences = _list_row_orders_to_test(table, table_rows, sampled_rows, groupings)
    serials = [_detect_serial_correlation(residuals, s, fit.rank, len(sequences)) for s in sequences]
    serial = min(filter(None, serials), key=lambda s: (s.p, -abs(s.correlation)), default=None)
    progress(0.6)
    groups = _detect_group_effects(residuals[sampled_rows], groupings)
    season = None
    if not sequences[0].unit_column:
        season = _detect_season(residuals, sequences[0], table, table_rows, groupings)
    if season:
        groups = [group for group in groups if not group.grouping.has_seasonal_column_name]
    progress(0.9)
    if serial and not is_monotonic(design.response.values):
        if block := _find_group_containing_autocorrelation(residuals, serial, groups, groupings, table_rows):
            groups, serial = [block, *(g for g in groups if g.grouping is not block.grouping)], None
        else:
            # Any column that changes slowly along a persistent series has an intraclass correlation.
            innovations = np.zeros(fit.n)
            innovations[serial.sequence.rows] = _prewhiten(residuals[serial.sequence.rows])
            remaining = _detect_group_effects(innovations[sampled_rows], [g.grouping for g in groups])
            groups = [g for g in groups if any(g.grouping is other.grouping for other in remaining)]
    groups = _drop_explained_groups(residuals[sampled_rows], groups, len(groupings))
    if groups and season and not season.column:
        season = None  # Groups that alternate down the table look like a cycle.
    has_duplicates = has_excess_duplicates(design, fit.residual_norm / (fit.total_norm or 1.0))
    return Dependence(sampled_rows, sequences[0], groupings, has_duplicates, tuple(groups), season, serial)


def _list_row_orders_to_test(
    table: Table, table_rows: Index, sampled_rows: Index, groupings: list[Grouping]
) -> list[RowSequence]:
    """Return the order of time if the table has one, and the table's own order if that differs."""
    in_table_order = RowSequence(np.arange(min(len(table_rows), _MAX_TESTED_ROWS)))
    if (time_column := find_time_column(table, table_rows[sampled_rows])) is None:
        return [in_table_order]
    order = argsort_rows_by_time(table, table_rows, time_column)
    times = Grouping.from_column(time_column, table_rows[sampled_rows])
    units = [
        grouping
        for grouping in (groupings if times.group_count < len(sampled_rows) / 2 else [])
        if grouping.is_nominal
        and not grouping.has_seasonal_column_name
        and grouping.group_count <= len(sampled_rows) / 2
        and len(np.unique(grouping.codes * times.group_count + times.codes)) == len(sampled_rows)
    ]
    if units:
        unit = min(units, key=lambda grouping: grouping.group_count).column
        order = order[np.argsort(Grouping.from_column(unit, table_rows[order]).codes, kind="stable")]
        sequence = RowSequence(order[:_MAX_TESTED_ROWS], time_column, False, unit)
        is_sorted_by_unit = np.mean(np.abs(np.diff(order)) == 1) >= 0.5
        return [sequence] if is_sorted_by_unit else [sequence, in_table_order]
    values = time_column.values[table_rows]
    if is_monotonic(values[~np.isnan(values)]) and np.mean(np.abs(np.diff(order)) == 1) > 0.5:
        return [replace(in_table_order, time_column=time_column)]
    return [RowSequence(order[:_MAX_TESTED_ROWS], time_column, False), in_table_order]


def _detect_serial_correlation(
    residuals: Vector, sequence: RowSequence, coefficient_count: int, sequence_count: int
) -> SerialCorrelation | None:
    """Test lag 1 in both directions, each later lag, and a tapered sum that finds weak, long memory."""
    from scipy.special import chdtrc, ndtr

    series = residuals[sequence.rows]
    row_count, max_lag = len(series), max(2, min(MAX_TESTED_LAG, len(series) // 4))
    correlations = compute_autocorrelations(series, max_lag)
    errors = compute_autocorrelation_standard_errors(series, max_lag)
    # Fitting itself induces a negative autocorrelation of between about 1/N and p/N.
    z = (correlations + 1 / row_count) / errors
    negative_z = (-correlations[0] - coefficient_count / row_count) / errors[0]
    window = min(max_lag, math.isqrt(row_count))
    taper = 1 - np.arange(1, window + 1) / (window + 1)
    variance_ratio = 1 + 2 * float(taper @ (correlations[:window] + 1 / row_count))
    ratio_df = 1 / (2 * float(taper**2 @ errors[:window] ** 2))
    peak, is_large = 1 + int(np.argmax(z[1:])), np.abs(correlations) >= _MIN_AUTOCORRELATION
    # Each has its index in `correlations`, whether it is large, its p-value and its fraction of alpha.
    tests = [
        (0, is_large[0] or variance_ratio >= MIN_DESIGN_EFFECT, ndtr(-z[0]), 0.6),
        (0, is_large[0], ndtr(-negative_z), 0.1),
        (peak, is_large[peak], ndtr(-z[peak]) * (max_lag - 1), 0.1),
        (
            int(np.argmax(z[:window])),
            variance_ratio >= MIN_DESIGN_EFFECT,
            chdtrc(ratio_df, max(variance_ratio, 0.0) * ratio_df),
            0.2,
        ),
    ]
    findings = [
        SerialCorrelation(sequence, index + 1, float(correlations[index]), adjusted_p)
        for index, is_large_effect, p, weight in tests
        if is_large_effect and (adjusted_p := float(p) * sequence_count / (weight * _SERIAL_WEIGHT)) < _ALPHA
    ]
    # Lag 1 is the simplest description, so it is the one reported where it is significant.
    return replace(findings[0], p=min(finding.p for finding in findings)) if findings else None


def _detect_group_effects(residuals: Vector, groupings: list[Grouping]) -> list[GroupEffect]:
    effects = (_test_group_effect(residuals, grouping, len(groupings)) for grouping in groupings)
    return sorted(filter(None, effects), key=lambda effect: (not effect.grouping.is_nominal, -effect.test.z))


def _test_group_effect(
    residuals: Vector, grouping: Grouping, candidate_count: int, clusters: Index | None = None
) -> GroupEffect | None:
    test = run_detrended_intraclass_test(residuals, grouping, clusters)
    p = test.p * candidate_count / _GROUP_WEIGHT
    return GroupEffect(grouping, test, p) if p < _ALPHA and test.design_effect >= MIN_DESIGN_EFFECT else None


def _drop_explained_groups(
    residuals: Vector, groups: list[GroupEffect], candidate_count: int
) -> list[GroupEffect]:
    """Return one of `groups`, followed by those whose correlation it does not explain."""

    def list_group_effects_not_explained_by(by: GroupEffect) -> list[GroupEffect]:
        return [
            group
            for group in groups
            if group is not by
            and (
                (group.is_serial and not group.grouping.is_nested_in(by.grouping))
                or _test_group_effect(residuals, group.grouping, candidate_count, by.grouping.codes)
            )
        ]

    # Of nested groupings, such as pupils' classes and schools, the finest that explains the rest is first.
    finest_first = sorted(groups[:4], key=lambda g: (not g.grouping.is_nominal, -g.grouping.group_count))
    return min(
        ([group, *list_group_effects_not_explained_by(group)] for group in finest_first), key=len, default=[]
    )


def _find_group_containing_autocorrelation(
    residuals: Vector,
    serial: SerialCorrelation,
    groups: list[GroupEffect],
    groupings: list[Grouping],
    table_rows: Index,
) -> GroupEffect | None:
    """Return a grouping whose groups are runs of the sequence, and between which `serial` does not hold."""
    sequence, series = serial.sequence, residuals[serial.sequence.rows]
    effects = {group.grouping: group for group in groups}
    for grouping in (*effects, *(g for g in groupings if g.is_nominal and g not in effects)):
        effect = effects.get(grouping)
        serial_effect = effect or GroupEffect(grouping, IntraclassTest(serial.correlation), serial.p, True)
        if sequence.unit_column:
            if grouping.column is sequence.unit_column and grouping.group_count >= _MIN_BLOCK_COUNT:
                return serial_effect
            continue
        blocks = Grouping.from_column(grouping.column, table_rows[sequence.rows])
        starts = np.flatnonzero(np.diff(blocks.codes)) + 1
        if (
            grouping.has_seasonal_column_name
            or grouping.column is sequence.time_column
            or len(starts) > 1.5 * blocks.group_count
        ):
            continue
        within = series - (np.bincount(blocks.codes, series) / blocks.group_sizes)[blocks.codes]
        # Removing the means of G groups induces an autocorrelation of −G/N.
        excess = compute_autocorrelations(within, 1)[0] + blocks.group_count / len(series)
        if effect and excess < max(2 / math.sqrt(len(series)), serial.correlation / 10):
            return effect
        # The log-likelihood ratio of a series that restarts with each group to one that continues.
        rho = float(np.clip(compute_autocorrelations(series, 1)[0], -0.99, 0.99))
        first, previous = series[starts], series[starts - 1]
        log_ratio = ((first - rho * previous) ** 2 / (1 - rho**2) + math.log(1 - rho**2) - first**2).sum() / 2
        if blocks.group_count >= _MIN_BLOCK_COUNT and log_ratio > (2 if sequence.time_column else -1):
            return serial_effect
    return None


def _detect_season(
    residuals: Vector, sequence: RowSequence, table: Table, table_rows: Index, groupings: list[Grouping]
) -> SeasonalEffect | None:
    """Return the clearest cycle of the residuals that remains after their lag-1 autocorrelation."""
    innovations = _prewhiten(residuals[sequence.rows])
    candidates = [
        (column, codes, period)
        for column, codes, period in iter_seasons(table, table_rows[sequence.rows], groupings)
        if 1 < period <= len(innovations) / 3
    ]
    z_by_effect = {}
    for column, codes, period in candidates:
        test = run_intraclass_test(innovations, codes)
        # The known seasons share one half of the error rate, and the guessed periods the other.
        count = sum((other is None) == (column is None) for other, _, _ in candidates)
        p = test.p * 2 * count / _SEASON_WEIGHT
        if p < _ALPHA and test.correlation >= _MIN_SEASONAL_CORRELATION:
            z_by_effect[SeasonalEffect(period, column, p)] = test.z
    return max(z_by_effect, key=lambda effect: (effect.column is not None, z_by_effect[effect]), default=None)


def iter_seasons(
    table: Table, table_rows: Index, groupings: list[Grouping]
) -> Iterator[tuple[Column | None, Index, int]]:
    """Yield each possible cycle: its column if it has one, the season of each of `table_rows`, its period."""
    columns = (
        [table.get_column(season.expression.column)]
        if (season := infer_seasonal_cycle_from_dates(table))
        else []
    )
    for column in columns or [grouping.column for grouping in groupings if grouping.has_seasonal_column_name]:
        seasons = Grouping.from_column(column, table_rows)
        # A table that is sorted by month has runs of it, and no cycle.
        if np.count_nonzero(np.diff(seasons.codes)) >= 2 * seasons.group_count:
            yield column, seasons.codes, seasons.group_count
    for period in _COMMON_PERIODS:
        yield None, np.arange(len(table_rows)) % period, period


def _prewhiten(series: Vector) -> Vector:
    """Return the standardised innovations of an AR(1) model of `series`."""
    rho = float(compute_autocorrelations(series, 1)[0])
    return standardize_and_clip(np.append(series[0] * math.sqrt(1 - rho**2), series[1:] - rho * series[:-1]))

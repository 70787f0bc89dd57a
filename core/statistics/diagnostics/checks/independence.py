"""The independence check: a `Dependence` in words, its remedies, and whether the errors allow for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.data.row_structure import Grouping, is_monotonic
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.intraclass import find_duplicate_rows, run_intraclass_test, standardize_and_clip
from core.statistics.diagnostics import classical, coverage
from core.statistics.diagnostics.checks.check import INDEPENDENCE, AssumptionCheck, CheckContext
from core.statistics.diagnostics.dependence import (
    Dependence,
    GroupEffect,
    RowSequence,
    SeasonalEffect,
    SerialCorrelation,
    find_dependence,
)
from core.statistics.diagnostics.dependence_remedies import (
    build_category_remedy,
    build_errors_remedy,
    list_difference_remedies,
)
from core.statistics.diagnostics.remedies import Remedy, shorten_name, shorten_term_label
from core.statistics.diagnostics.violations import STRICT_ALPHA, Verdict
from core.statistics.diagnostics.weak_dependence import find_weak_dependence
from core.util.arrays import Progress, apply_permutation
from core.util.text import format_count_with_noun, format_number
from core.workspace import changes

# The estimated coverage of 95 % intervals that earns a tick, and the least at which errors are offered.
_MIN_COVERAGE, _MIN_OFFERED_COVERAGE = 0.9, 0.87
# Newey–West errors get no tick if a drift too weak to detect would lower their coverage by more.
_MAX_DRIFT_LOSS = 0.025
_NEAR_UNIT_ROOT, _MIN_PREFERRED_COVERAGE = 0.8, 0.915
_MIN_CLUSTER_COUNT, _MAX_ADDED_LEVELS = 10, 30
# A category with so few levels is a predictor, whose absence matters only if it is related to another.
_MAX_FIXED_LEVELS, _MAX_UNRELATED_DESIGN_EFFECT = 4, 2.0


def check_independence(context: CheckContext, progress: Progress) -> AssumptionCheck:
    fit, residuals = context.fit, context.influence.residuals
    dependence = find_dependence(fit, residuals, context.table, lambda fraction: progress(fraction / 2))
    if dependence.season and not dependence.season.column and context.results.curvature:
        # A curve along a predictor that cycles down the table looks like a season.
        detrended = find_dependence(
            fit, context.results.detrended_residuals, context.table, lambda _: progress(0.5)
        )
        dependence = detrended if detrended.groups else dependence
    clusters = None
    if context.errors.kind is CovarianceKind.CLUSTER and (column := fit.design.cluster_column):
        clusters = Grouping.from_column(column, fit.design.to_table_row_indices(dependence.sampled_rows))
    check = _build_check_for_dependence(context, dependence, clusters)
    # Curvature and outliers would mimic weak dependence.
    if (
        check.verdict in (Verdict.HOLDS, Verdict.HANDLED)
        and not (context.results.curvature or context.results.outlier_group)
        and (weak := find_weak_dependence(dependence, fit, residuals, context.table, clusters))
    ):
        dependence, check = weak, _build_check_for_dependence(context, weak, clusters)
    finding = next(
        (_describe_within_group_correlation(g) for g in dependence.groups if not g.grouping.is_nominal), ""
    )
    finding = _describe_serial_correlation(dependence.serial) if dependence.serial else finding
    if (
        check.verdict in (Verdict.FAILS, Verdict.INCONCLUSIVE)
        and finding
        and context.results.curvature
        and not find_dependence(
            fit, context.results.detrended_residuals, context.table, lambda _: progress(0.75)
        ).is_found
    ):
        cause = "interaction" if context.results.curvature.interaction else "curvature"
        check = _build_check(Verdict.INCONCLUSIVE, f"{finding}, but the {cause} explains it")
    durbin_watson = classical.compute_durbin_watson(apply_permutation(residuals, fit.design.time_permutation))
    return replace(
        check,
        statistics_text=f"Durbin–Watson {format_number(durbin_watson)}",
        is_visible_in_acf=bool(dependence.serial or dependence.season),
    )


def _build_check_for_dependence(
    context: CheckContext, dependence: Dependence, clusters: Grouping | None
) -> AssumptionCheck:
    groups = [
        group
        for group in dependence.groups
        if not _is_small_category_harmless_to_slopes(context, dependence, group)
    ]
    is_grouped = any(group.grouping.is_nominal for group in groups)
    if dependence.has_duplicates and not (is_grouped or clusters):
        return _build_check_for_duplicate_rows(context)
    if dependence.season and dependence.season.column:
        return _build_check_for_seasonal_effect(context, dependence.season, dependence.sequence)
    if unhandled := [g for g in groups if not (clusters and g.grouping.is_nested_in(clusters))]:
        return _build_check_for_group_correlation(
            context, unhandled, [g for g in groups if g not in unhandled]
        )
    if dependence.season:
        return _build_check_for_seasonal_effect(context, dependence.season, dependence.sequence)
    if dependence.serial and not (
        clusters and _do_clusters_outlast_autocorrelation(context, dependence.serial)
    ):
        return _build_check_for_serial_correlation(context, dependence.serial)
    if clusters:
        return _build_check_for_clustered_errors(context, dependence, clusters)
    if context.errors.kind is CovarianceKind.NEWEY_WEST and context.errors.lag is not None:
        lag = context.errors.compute_newey_west_lag(context.fit.n)
        if lag > context.fit.n / 8:
            message = f"No autocorrelation shows, and a lag of {lag:,} makes the Newey–West errors unreliable"
            default = CovarianceOptions(CovarianceKind.NEWEY_WEST)
            return _build_check(Verdict.FAILS, message, [build_errors_remedy("Use the default lag", default)])
    if dependence.groups:
        column = dependence.groups[0].grouping.column
        message = (
            f"Residuals differ by {shorten_name(column.name)}, but that does not mislead about the slopes"
        )
        return _build_check(Verdict.HOLDS, message, [build_category_remedy(column)])
    time_column = dependence.sequence.time_column
    order = f"in order of {shorten_name(time_column.name)}" if time_column else "in row order"
    grouping_text = ", or correlation within groups" * bool(dependence.groupings)
    return _build_check(Verdict.HOLDS, f"The residuals show no clear autocorrelation {order}{grouping_text}")


def _is_small_category_harmless_to_slopes(
    context: CheckContext, dependence: Dependence, group: GroupEffect
) -> bool:
    return (
        group.grouping.group_count <= _MAX_FIXED_LEVELS
        and coverage.compute_max_slope_design_effect(
            context.fit, dependence.sampled_rows, group.grouping.codes, group.test.correlation
        )
        < _MAX_UNRELATED_DESIGN_EFFECT
    )


def _build_check_for_duplicate_rows(context: CheckContext) -> AssumptionCheck:
    design = context.fit.design
    rows = design.to_table_row_indices(find_duplicate_rows(design))
    remedy = Remedy(
        f"Exclude {format_count_with_noun(len(rows), 'duplicate')}",
        lambda state, _: changes.with_rows_excluded(state, rows),
    )
    message = f"{len(rows):,} rows repeat an earlier row exactly, which makes the intervals too narrow"
    return _build_check(Verdict.FAILS, message, [remedy])


def _build_check_for_seasonal_effect(
    context: CheckContext, season: SeasonalEffect, sequence: RowSequence
) -> AssumptionCheck:
    if season.column is None:
        message = f"The residuals repeat a pattern every {season.period} rows"
        remedies = list_difference_remedies(context.fit.design, context.table, season.period)
        remedies *= _is_order_of_lags(context, sequence)
        message += "; add the season as a category" * (not remedies)
        return _build_check(_choose_fails_or_inconclusive(season.p), message, remedies)
    message = f"The residuals are seasonal: they differ by {shorten_name(season.column.name)}"
    if season.shifted_term:
        message = (
            f"Adding {shorten_name(season.column.name)} moves the coefficient of "
            f"{shorten_term_label(season.shifted_term)} by about {season.shift:.1f} standard errors"
        )
    return _build_check(
        _choose_fails_or_inconclusive(season.p), message, [build_category_remedy(season.column)]
    )


def _build_check_for_group_correlation(
    context: CheckContext, unhandled: list[GroupEffect], handled: list[GroupEffect]
) -> AssumptionCheck:
    """Judge the `unhandled` effects, which the errors ignore. Clustered errors allow for the `handled`."""
    all_groups = [*unhandled, *handled]
    # Clustering by the coarsest of nested groupings allows for all of them.
    outermost = next(
        (g for g in unhandled if all(other.grouping.is_nested_in(g.grouping) for other in all_groups)), None
    )
    group = outermost if outermost and outermost.grouping.group_count >= _MIN_CLUSTER_COUNT else unhandled[0]
    column, count = group.grouping.column, group.grouping.group_count
    message, remedies = _describe_within_group_correlation(group), []
    if count < _MIN_CLUSTER_COUNT:
        message = f"Residuals differ by {shorten_name(column.name)}, which may be a missing predictor"
    elif group is outermost or not handled:
        options = CovarianceOptions(CovarianceKind.CLUSTER, cluster_column=column.name)
        remedies.append(build_errors_remedy(f"Cluster by {shorten_name(column.name)}", options))
    is_term = column.name in context.fit.design.indicator_bases_by_predictor
    if count <= _MAX_ADDED_LEVELS and not (remedies or is_term):
        remedies.append(build_category_remedy(column))
    if count >= _MIN_CLUSTER_COUNT and (name := context.errors.cluster_column):
        message += f", which clustering by {shorten_name(name)} does not allow for"
    elif count >= _MIN_CLUSTER_COUNT and context.errors.kind is CovarianceKind.NEWEY_WEST:
        message += ", which Newey–West errors do not allow for"
    return _build_check(_choose_fails_or_inconclusive(group.p), message, remedies)


def _build_check_for_clustered_errors(
    context: CheckContext, dependence: Dependence, clusters: Grouping
) -> AssumptionCheck:
    """Judge whether `clusters`, which contain all the dependence that was found, are enough."""
    fit, name = context.fit, shorten_name(clusters.column.name)
    if clusters.group_count < 2:
        return _build_check(Verdict.FAILS, f"{name} has one value, so there are no clustered errors")
    residuals = standardize_and_clip(context.influence.residuals[dependence.sampled_rows])
    correlation = max(run_intraclass_test(residuals, clusters.codes).correlation, 0.0)
    # The residuals sum to 0 at each level of a term, so no clustered error of such a level means anything.
    own_indices = set()
    if clusters.column.name in fit.design.indicator_bases_by_predictor:
        own_indices = {0, *fit.design.coefficient_indices_by_predictor[clusters.column.name]}
    indices = [j for j in range(len(fit.terms)) if j not in own_indices]
    estimate = coverage.estimate_cluster_coverage(
        fit, dependence.sampled_rows, clusters.codes, correlation, indices, residuals
    )
    if clusters.group_count < _MIN_CLUSTER_COUNT or estimate < coverage.MIN_SMALL_SAMPLE_COVERAGE:
        message = f"The {clusters.group_count:,} clusters of {name} are too few for reliable errors"
        if clusters.group_count > _MAX_ADDED_LEVELS:
            message = f"A few clusters of {name} determine a coefficient, so its error is unreliable"
        is_doubtful = estimate >= _MIN_OFFERED_COVERAGE and clusters.group_count >= _MIN_CLUSTER_COUNT
        return _build_check(Verdict.INCONCLUSIVE if is_doubtful else Verdict.FAILS, message)
    exception = f", except in the coefficients of {name}" * bool(own_indices)
    if not dependence.is_found:
        return _build_check(
            Verdict.HOLDS, f"The clustered errors allow for correlation within {name}{exception}"
        )
    finding = (
        _describe_within_group_correlation(dependence.groups[0])
        if dependence.groups
        else f"Residuals correlate within {name}"
    )
    return _build_check(Verdict.HANDLED, f"{finding}; the clustered errors allow for that{exception}")


def _do_clusters_outlast_autocorrelation(context: CheckContext, serial: SerialCorrelation) -> bool:
    """Return whether the clusters are runs of the sequence that outlast its autocorrelation."""
    fit, rows = context.fit, serial.sequence.rows
    run_count = 1 + np.count_nonzero(np.diff(fit.design.cluster_index_per_row[rows]))
    persistence = coverage.ScorePersistence.from_fit(fit, context.influence.residuals, rows)
    # Sums over runs of length L weight the lags as Newey–West errors at lag L − 1 do.
    return persistence.estimate_newey_west_coverage(len(rows) // int(run_count) - 1) >= _MIN_COVERAGE


def _is_order_of_lags(context: CheckContext, sequence: RowSequence) -> bool:
    """Return whether most neighbours in `sequence` are neighbours for differences and Newey–West errors."""
    order = context.fit.design.time_permutation
    positions = sequence.rows if order is None else np.argsort(order)[sequence.rows]
    return bool(np.mean(np.abs(np.diff(positions)) == 1) >= 0.5)


def _build_check_for_serial_correlation(context: CheckContext, serial: SerialCorrelation) -> AssumptionCheck:
    fit, errors, sequence = context.fit, context.errors, serial.sequence
    design, message, verdict = (
        fit.design,
        _describe_serial_correlation(serial),
        _choose_fails_or_inconclusive(serial.p),
    )
    if sequence.is_table_order and is_monotonic(design.response.values) and not sequence.time_column:
        message += f", but sorting the rows by {shorten_name(design.model.response_name)} does that by itself"
        return _build_check(Verdict.INCONCLUSIVE, message)
    differences = list_difference_remedies(design, context.table) if serial.correlation > 0 else []
    if not _is_order_of_lags(context, sequence):
        if names := [shorten_name(c.name) for c in (sequence.unit_column, sequence.time_column) if c]:
            message += f"; differences and Newey–West errors need the file sorted by {' and '.join(names)}"
        else:
            message += " in row order, which is not time order, so a group or a predictor may be missing"
        return _build_check(verdict, message)
    persistence = coverage.ScorePersistence.from_fit(fit, context.influence.residuals, sequence.rows)
    default_lag = CovarianceOptions().compute_newey_west_lag(fit.n)
    best_lag, lag = (
        persistence.find_shortest_lag_with_good_coverage(default_lag),
        errors.compute_newey_west_lag(fit.n),
    )
    best_coverage, is_newey_west = (
        persistence.estimate_newey_west_coverage(best_lag),
        errors.kind is CovarianceKind.NEWEY_WEST,
    )
    if is_newey_west and persistence.estimate_newey_west_coverage(lag) >= _MIN_COVERAGE:
        if persistence.estimate_coverage_loss_from_drift(lag) > _MAX_DRIFT_LOSS:
            message += (
                f"; {fit.n:,} observations are too few for Newey–West errors to tell a trend from a drift"
            )
            return _build_check(Verdict.INCONCLUSIVE, message)
        return _build_check(Verdict.HANDLED, f"{message}; the Newey–West errors allow for that")
    remedies = [] if best_coverage >= _MIN_COVERAGE else differences
    if best_coverage >= (_MIN_COVERAGE if is_newey_west else _MIN_OFFERED_COVERAGE):
        options = CovarianceOptions(CovarianceKind.NEWEY_WEST, None if best_lag == default_lag else best_lag)
        label = f"Use lag {best_lag:,}" if is_newey_west else "Use Newey–West errors"
        remedies = [build_errors_remedy(label, options), *remedies]
        # Differences precede a lag that would not pass, or that barely would near a unit root.
        if best_coverage < (
            _MIN_PREFERRED_COVERAGE if serial.correlation > _NEAR_UNIT_ROOT else _MIN_COVERAGE
        ):
            remedies = [*differences, remedies[0]]
    sorted_name = next((c.name for c in design.predictor_columns if is_monotonic(c.values)), "")
    if is_newey_west and best_coverage >= _MIN_COVERAGE:
        verdict = Verdict.FAILS
        message += f", and a Newey–West lag of {lag:,} is too {'short' if lag < best_lag else 'long'}"
    elif is_newey_west or best_coverage < _MIN_OFFERED_COVERAGE:
        verdict = Verdict.FAILS
        message += f", too persistently for Newey–West errors on {fit.n:,} observations"
    elif sorted_name and not sequence.time_column and serial.correlation > 0 and verdict is Verdict.FAILS:
        message += f", unless that is curvature along {shorten_name(sorted_name)}, which orders the rows"
    elif not sequence.time_column and verdict is Verdict.FAILS:
        message += ", as if the rows were in order of time or of an unrecorded group"
    return _build_check(verdict, message, remedies)


def _describe_within_group_correlation(group: GroupEffect) -> str:
    name, value = shorten_name(group.grouping.column.name), format_number(group.test.correlation, 1)
    if group.varying_term:
        return f"The slope of {shorten_term_label(group.varying_term)} varies with {name}"
    if not group.grouping.is_nominal:
        return f"Residuals with the same {name} correlate (intraclass r = {value})"
    if group.is_serial:
        return f"Neighbouring residuals correlate within each {name} (r = {value})"
    return f"Residuals correlate within each {name} (intraclass r = {value})"


def _describe_serial_correlation(serial: SerialCorrelation) -> str:
    if serial.trend_term:
        return (
            f"The residuals drift slowly, which can mimic a trend in {shorten_term_label(serial.trend_term)}"
        )
    subject = "Neighbouring residuals" if serial.lag == 1 else f"Residuals {serial.lag} rows apart"
    return f"{subject} correlate (r = {format_number(serial.correlation, 1)})"


def _choose_fails_or_inconclusive(p: float) -> Verdict:
    return Verdict.FAILS if p < STRICT_ALPHA else Verdict.INCONCLUSIVE


def _build_check(verdict: Verdict, text: str, remedies: Sequence[Remedy] = ()) -> AssumptionCheck:
    is_by_chance = verdict is Verdict.INCONCLUSIVE and bool(remedies)
    return AssumptionCheck(INDEPENDENCE, verdict, f"{text}{', perhaps by chance' * is_by_chance}.", remedies)

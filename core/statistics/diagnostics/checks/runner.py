"""All assumption checks of a fit, in display order."""

from collections.abc import Callable

import numpy as np

from core.data.row_structure import Grouping
from core.data.table import Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.result import Fit
from core.statistics.diagnostics.checks.check import (
    CONSTANT_VARIANCE,
    INDEPENDENCE,
    INFLUENCE,
    LINEARITY,
    NORMALITY,
    AssumptionCheck,
    CheckContext,
)
from core.statistics.diagnostics.checks.collinearity import check_collinearity
from core.statistics.diagnostics.checks.constant_variance import check_constant_variance
from core.statistics.diagnostics.checks.independence import check_independence
from core.statistics.diagnostics.checks.influential_rows import check_influence
from core.statistics.diagnostics.checks.linearity import check_linearity, has_continuous_predictor
from core.statistics.diagnostics.checks.normality import (
    build_failed_check_if_binary_response,
    check_normality,
)
from core.statistics.diagnostics.dependence import find_dependence
from core.statistics.diagnostics.diagnostic_results import (
    DiagnosticResults,
    flag_violations_reduced_by_log,
    run_diagnostic_tests,
)
from core.statistics.diagnostics.influence import Influence, compute_influence
from core.statistics.diagnostics.remedies import build_log_response_remedy
from core.statistics.diagnostics.violations import Verdict
from core.util.arrays import Index, Progress, build_step_progress_callback, ignore_progress
from core.util.text import format_count_with_noun, format_one_based_row_label

# The minimum residual degrees of freedom.
_MIN_DF = 8


def run_assumption_checks(
    fit: Fit,
    table: Table,
    errors: CovarianceOptions,
    get_row_name: Callable[[int], str] = format_one_based_row_label,
    progress: Progress = ignore_progress,
) -> list[AssumptionCheck]:
    """Return the check of each assumption that applies to `fit`, for intervals that use `errors`."""
    design, binary_check = fit.design, build_failed_check_if_binary_response(fit.design)
    if fit.df_residual < _MIN_DF or fit.is_perfect:
        return [check for check in _list_inconclusive_checks(fit, binary_check) if check]
    steps = [build_step_progress_callback(progress, i, 5) for i in range(5)]
    influence = compute_influence(fit, steps[0])
    groups = design.cluster_index_per_row if errors.kind is CovarianceKind.CLUSTER else None
    results = run_diagnostic_tests(influence, groups, steps[1])
    # Correlation within groups can mimic any other violation.
    if groups is None and results.has_violation:
        groups = _find_correlated_group_index_per_row(influence, results, table, lambda _: steps[2](0))
        if groups is not None:
            results = run_diagnostic_tests(influence, groups, steps[2])
    log_remedy = build_log_response_remedy(design.model.response_name)
    linearity_remedies, variance_remedies, normality_remedies = (
        [log_remedy] * (is_helpful and not binary_check and not design.scale_design)
        for is_helpful in flag_violations_reduced_by_log(fit, results, groups, lambda _: steps[3](0))
    )
    context = CheckContext(influence, table, errors, get_row_name, results)
    checks = [
        check_linearity(context, linearity_remedies),
        check_constant_variance(context, variance_remedies, steps[3]) if design.predictor_columns else None,
        binary_check or check_normality(context, normality_remedies),
        check_independence(context, steps[4]),
        check_influence(context) if fit.rank else None,
        check_collinearity(fit),
    ]
    return [check for check in checks if check]


def _find_correlated_group_index_per_row(
    influence: Influence, results: DiagnosticResults, table: Table, progress: Progress
) -> Index | None:
    """Return each row's group in the clearest grouping within which the residuals correlate, or None."""
    fit = influence.fit
    effects = find_dependence(fit, results.detrended_residuals, table, progress).groups
    if results.curvature and not effects:
        # A spurious curve can absorb the effects of a few groups.
        raw_effects = find_dependence(fit, influence.residuals, table, progress).groups
        effects = tuple(effect for effect in raw_effects if effect.grouping.is_nominal)
    if not effects:
        return None
    table_rows = fit.design.to_table_row_indices(np.arange(fit.n))
    return Grouping.from_column(effects[0].grouping.column, table_rows).codes


def _list_inconclusive_checks(fit: Fit, binary_check: AssumptionCheck | None) -> list[AssumptionCheck | None]:
    reason = "The fit is perfect, so there is no noise to judge."
    if fit.df_residual < _MIN_DF:
        coefficients = format_count_with_noun(len(fit.terms), "coefficient")
        reason = f"Too few observations to tell: {fit.n:,} for {coefficients}."
    linearity, variance, normality, independence, influence = (
        AssumptionCheck(name, Verdict.INCONCLUSIVE, reason)
        for name in (LINEARITY, CONSTANT_VARIANCE, NORMALITY, INDEPENDENCE, INFLUENCE)
    )
    return [
        linearity if has_continuous_predictor(fit.design) else None,
        variance if fit.design.predictor_columns else None,
        binary_check or normality,
        independence,
        influence,
        check_collinearity(fit),
    ]

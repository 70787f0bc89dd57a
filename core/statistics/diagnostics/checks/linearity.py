"""The linearity check."""

from dataclasses import replace

from core.model.design import Design
from core.model.editing import compute_max_total_degree, get_basis_size
from core.model.expression import format_expression
from core.statistics.diagnostics.checks.check import (
    LINEARITY,
    AssumptionCheck,
    CheckContext,
    build_passed_or_inconclusive_check,
    build_violation_check,
    has_two_values,
)
from core.statistics.diagnostics.cross_terms import Interaction
from core.statistics.diagnostics.curvature import Curvature
from core.statistics.diagnostics.remedies import (
    Remedy,
    build_curvature_remedies,
    build_row_selection_remedy,
    shorten_name,
    shorten_term_label,
)
from core.statistics.diagnostics.violations import Verdict
from core.util.text import format_count_with_noun, format_number


def check_linearity(context: CheckContext, log_remedies: list[Remedy]) -> AssumptionCheck | None:
    """Return None for a model of categories alone, unless their effects are not additive."""
    design, curvature = context.fit.design, context.results.curvature
    if curvature and curvature.interaction:
        message = _describe_interaction(curvature, curvature.interaction)
    elif has_continuous_predictor(design):
        if curvature is None:
            return build_passed_or_inconclusive_check(
                LINEARITY,
                context.fit,
                context.apart_from_outliers_prefix + _describe_absent_or_small_curvature(context),
            )
        message = _describe_curvature(curvature)
        if curvature.verdict is Verdict.FAILS and not (curvature.variable or log_remedies):
            message += "; an interaction may be missing"
    elif curvature:
        message = "The effects are not additive, so an interaction may be missing"
    else:
        return None
    remedies = build_curvature_remedies(curvature, design) + log_remedies
    # A curve through a few distant rows would hide them, so they are inspected first.
    if group := context.results.outlier_group:
        message += f", unless {format_count_with_noun(len(group.rows), 'distant row')} are errors"
        remedies.insert(0, build_row_selection_remedy(design.to_table_row_indices(group.rows), "row"))
    check = build_violation_check(LINEARITY, curvature.verdict, message, remedies)
    if interaction := curvature.interaction:
        _, moderator = _format_interaction_names(interaction)
        level = "0" if interaction.baseline_level is None else shorten_name(interaction.baseline_level)
        note = f"With the interaction, its coefficient is the slope at {moderator} = {level}."
        return replace(check, message=f"{check.message} {note}")
    return check


def has_continuous_predictor(design: Design) -> bool:
    """Return whether some predictor is a number with more than two values, so that it can have curvature."""
    return any(
        column.name not in design.indicator_bases_by_predictor
        and column.min_and_max[0] < column.min_and_max[1]
        and not has_two_values(column)
        for column in design.predictor_columns
    )


def _describe_absent_or_small_curvature(context: CheckContext) -> str:
    if curvature := context.results.negligible_curvature:
        percentage = format_number(100 * curvature.partial_r_squared, 2)
        subject = f"curvature along {_format_curved_variable_name(curvature)}"
        if curvature.interaction:
            subject = f"the interaction {' × '.join(_format_interaction_names(curvature.interaction))}"
        return f"{subject} is detectable but small: {percentage}% of the residual variance"
    model = context.fit.design.model
    is_curved = compute_max_total_degree(model) > 1 or any(
        get_basis_size(variable) > 1 for term in model.terms for variable in term
    )
    return "the model leaves no curvature" if is_curved else "the residuals show no clear curvature"


def _describe_interaction(curvature: Curvature, interaction: Interaction) -> str:
    numeric, moderator = _format_interaction_names(interaction)
    finding = f"slope of {numeric} depends on {moderator}"
    if curvature.excluded_count:
        return f"Apart from {format_count_with_noun(curvature.excluded_count, 'outlier')}, the {finding}"
    if curvature.verdict is Verdict.FAILS:
        return f"The {finding} ({curvature.partial_r_squared:.0%} of the residual variance)"
    return f"The {finding}"


def _format_interaction_names(interaction: Interaction) -> list[str]:
    return [
        shorten_term_label(format_expression(variable.expression))
        for variable in (interaction.numeric, interaction.moderator)
    ]


def _describe_curvature(curvature: Curvature) -> str:
    label = _format_curved_variable_name(curvature)
    is_certain = curvature.verdict is Verdict.FAILS
    if curvature.excluded_count:
        outliers = format_count_with_noun(curvature.excluded_count, "outlier")
        return f"Apart from {outliers}, the residuals curve along {label}"
    if curvature.is_slight_but_biases_coefficient:
        return (
            f"Slight curvature along {label} {'biases' if is_certain else 'shifts'} the coefficient of "
            f"{shorten_term_label(curvature.shifted_term)} by {curvature.shift:.1f} standard errors"
        )
    if not is_certain:
        return f"The residuals seem to curve along {label}"
    fraction = curvature.partial_r_squared
    return f"The residuals curve along {label}, which makes up {fraction:.0%} of their variance"


def _format_curved_variable_name(curvature: Curvature) -> str:
    if curvature.variable is None:
        return "the fitted values"
    return shorten_term_label(format_expression(curvature.variable.expression))

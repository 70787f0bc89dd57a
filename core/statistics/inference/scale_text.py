"""The sentences that explain the coefficients of log σ(x)."""

import math

from core.estimators.fit.location_scale import LocationScaleFit
from core.model.basis import IndicatorBasis
from core.model.expression import FunctionCall, format_expression, iter_column_names
from core.model.parentheses import parenthesize_if_ambiguous
from core.model.terms import iter_term_column_names
from core.util.text import format_number

# exp() of a larger coefficient is not a readable factor.
_MAX_EXPONENT = 30


def interpret_scale_coefficient(fit: LocationScaleFit, index: int) -> str:
    """Return the meaning of the entry `index` of γ̂."""
    design, value = fit.scale_basis.design, float(fit.scale_coefficients[index])
    feature = design.features[index]
    if not index:
        return (
            f"log σ is {format_number(value)} where every term of σ(x) is 0. Over the observations, "
            f"the geometric mean of σ(x) is {format_number(fit.sigma_mle)}."
        )
    term = next(term for term, indices in design.term_ranges.items() if index in indices)
    other_names = set(iter_term_column_names(other for other in design.term_ranges if other != term))
    is_separate = len(term) == 1 and other_names.isdisjoint(iter_column_names(term[0].expression))
    others_clause = ", with the other terms of σ(x) fixed" * (len(design.term_ranges) > 1)
    if is_separate and abs(value) < _MAX_EXPONENT:
        factor = format_number(
            math.exp(value), 3 + min(9, max(0, -math.floor(math.log10(abs(value) or 1)) - 1))
        )
        if feature.basis_functions and isinstance(
            levels := feature.basis_functions[0].family, IndicatorBasis
        ):
            level, baseline = (
                levels.names[i] for i in (feature.basis_functions[0].index, levels.baseline_level_index)
            )
            return f"σ is {factor} times as large for {level} as for {baseline}{others_clause}."
        if feature.powers and len(design.term_ranges[term]) == 1:
            match term[0].expression:
                case FunctionCall("log", argument):
                    name = parenthesize_if_ambiguous(format_expression(argument))
                    return f"σ is proportional to {name} to the power {format_number(value)}{others_clause}."
            name = parenthesize_if_ambiguous(feature.label)
            return f"One unit more of {name} multiplies σ by {factor}{others_clause}."
    return (
        f"The weight of “{feature.label}” in log σ(x). Other columns move with it, "
        "so read their effect together from the picture."
    )

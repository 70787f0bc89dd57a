"""Non-causal interpretations of a coefficient, in the data's units.

A coefficient is a difference between predictions only if its column can vary while the others stay
constant or vanish. If that cannot be shown, the text says that it has no interpretation alone.
"""

import math
from dataclasses import replace

from core.data.table import ColumnKind
from core.estimators.fit.result import Fit
from core.model.basis import IndicatorBasis, SplineBasis
from core.model.design import Design
from core.model.expression import (
    ColumnReference,
    Expression,
    FunctionCall,
    format_expression,
    iter_column_names,
)
from core.model.features import BasisFamily, BasisFunction, Feature
from core.model.parentheses import parenthesize_if_ambiguous
from core.util.text import format_number, join_with_conjunction

# The natural log of each logarithm's base.
_LOG_BASES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
# A factor above e to this power is not expressed as a percentage.
_MAX_LOG_FACTOR = 20
# An expression, and the basis family through which it enters the model, if any.
type _Variable = tuple[Expression, BasisFamily | None]


def interpret_coefficient(
    fit: Fit, column_index: int, value: float | None = None, is_median: bool = False
) -> str:
    """Return a sentence that interprets the coefficient at `column_index`. `value` overrides the estimate."""
    name = fit.terms[column_index]
    if fit.dependent and not fit.df_residual:
        return (
            "With more coefficients than observations, many other values fit just as well, so this one says "
            "nothing."
        )
    if aliased := [f"“{term}”" for term, others in fit.dependent.items() if name in others]:
        return (
            f"This also stands in for {join_with_conjunction(aliased, 3)}, which the fit leaves out, "
            "so it has no meaning of its own."
        )
    return interpret_coefficient_value(
        fit.design, column_index, float(fit.coefficients[column_index]) if value is None else value, is_median
    )


def interpret_coefficient_value(
    design: Design, column_index: int, value: float, is_median: bool = False
) -> str:
    """Return a sentence on how the coefficient `value` affects predictions, regardless of the estimator."""
    interpreter = _CoefficientInterpreter(design, design.features[column_index], value, is_median)
    return (
        interpreter.describe_intercept()
        or interpreter.describe_slope_within_level()
        or interpreter.describe_polynomial_coefficient()
        or interpreter.describe_effect_or_interaction()
        or interpreter.describe_as_term_multiplier()
    )


class _CoefficientInterpreter:
    """Each public `describe_` method returns a sentence, or "" if its interpretation does not apply."""

    def __init__(self, design: Design, feature: Feature, value: float, is_median: bool) -> None:
        self.is_median = is_median
        # Unlike a mean, a median is preserved when a log is inverted.
        self.statistic_name, self.unlogged_statistic_name = (
            ("median", "median") if is_median else ("mean", "geometric mean")
        )
        self.design, self.feature, self.value = design, feature, value
        self.response_name, self.variables = (
            parenthesize_if_ambiguous(design.response.name),
            _get_feature_variables(feature),
        )
        self.columns = _get_feature_column_names(feature)
        self.related = [
            f for f in design.features if f is not feature and _get_feature_column_names(f) & self.columns
        ]
        self._feature_keys = {(frozenset(f.powers), frozenset(f.basis_functions)) for f in design.features}
        is_only_predictor = all(_get_feature_column_names(f) <= self.columns for f in design.features)
        self.ceteris_paribus = "" if is_only_predictor else ", other predictors being equal"

    def describe_intercept(self) -> str:
        """Describe the intercept, or a level of the category that replaces it."""
        members = self.feature.basis_functions
        if self.feature.powers or len(members) > 1:
            return ""
        if members and (
            self.design.has_intercept or self._has_omitted_reference_level(self.feature, members[0])
        ):
            return ""
        other_features = [f for f in self.design.features if _get_feature_variables(f) != self.variables]
        if (
            not _is_all_categorical(members)
            or (zero_conditions := self._describe_where_features_vanish(other_features)) is None
        ):
            return ""
        conditions = [*map(_format_level_condition, members), *zero_conditions]
        prefix = f"Where {join_with_conjunction(conditions, 4)}, the" if conditions else "The"
        if len(conditions) > 4:
            is_all_numeric = all(not f.basis_functions for f in self.design.features)
            prefix = f"Where every other term is 0{'' if is_all_numeric else ' or at its baseline'}, the"
        bases = {base for f in other_features for base, _ in f.powers if isinstance(base, ColumnReference)}
        extents = (self.design.columns[base.column].min_and_max for base in bases)
        extrapolation_note = " That is outside the data." * any(low > 0 or high < 0 for low, high in extents)
        if (log := _match_log_of_column(self.design.model.outcome)) and abs(
            self.value * log[1]
        ) < _MAX_LOG_FACTOR:
            amount_text = self._format_value_with_unit(math.exp(self.value * log[1]), log[0])
            return (
                f"{prefix} model puts the {self.unlogged_statistic_name} of {log[0].column} at "
                f"{amount_text}.{extrapolation_note}"
            )
        amount_text = self._format_value_with_unit(self.value, self.design.model.outcome)
        return (
            f"{prefix} model puts the {self.statistic_name} of {self.response_name} at "
            f"{amount_text}.{extrapolation_note}"
        )

    def describe_slope_within_level(self) -> str:
        """Describe a separate slope for each level, as in y ~ g + g:x."""
        powers, members = self.feature.powers, self.feature.basis_functions
        if (
            len(powers) != 1
            or len(members) != 1
            or not self._is_linear_in_each_variable
            or not _is_all_categorical(members)
        ):
            return ""
        columns = set(iter_column_names(powers[0][0]))
        overlapping = (f for f in self.related if _get_feature_column_names(f) & columns)
        if any(f.powers != powers or _get_feature_variables(f) != self.variables for f in overlapping):
            return ""
        return (
            f"Among observations where {_format_level_condition(members[0])}, "
            f"and {self._describe_effect_of_unit_increase(powers[0][0])}{self.ceteris_paribus}."
        )

    def describe_polynomial_coefficient(self) -> str:
        """Describe the first or second power of a polynomial that is in no interaction."""
        if (
            self.feature.basis_functions
            or len(self.variables) != 1
            or any(_get_feature_variables(f) != self.variables for f in self.related)
        ):
            return ""
        (base, power), max_power = (
            self.feature.powers[0],
            max((f.powers[0][1] for f in self.related), default=0),
        )
        x = _format_and_parenthesize_if_ambiguous(base)
        if power == 1 and max_power > 1:
            return (
                f"The slope of {self.response_name} against {x} is {format_number(self.value)} where {x} is "
                f"0{self.ceteris_paribus}. "
                "Elsewhere the higher powers change it."
            )
        if power == 2 and max_power < 2:
            return (
                f"The curve is {'concave' if self.value < 0 else 'convex'}: "
                f"the slope of {self.response_name} against {x} is "
                f"{_format_amount_higher_or_lower(2 * self.value)} where {x} is "
                f"{self._format_one_with_unit(base)} "
                f"higher{self.ceteris_paribus}."
            )
        return ""

    def describe_effect_or_interaction(self) -> str:
        """Describe a slope, a difference between levels, or a two-way interaction."""
        feature, members = self.feature, self.feature.basis_functions
        if not (
            0 < len(self.variables) <= 2 and self._is_linear_in_each_variable and _is_all_categorical(members)
        ):
            return ""
        if not all(self._has_omitted_reference_level(feature, member) for member in members):
            return ""
        for other in self.related:
            shared = {
                v for v in _get_feature_variables(other) if self.columns.intersection(iter_column_names(v[0]))
            }
            if not shared <= self.variables or any(
                p > 1 for base, p in other.powers if (base, None) in shared
            ):
                return ""
        zero_conditions = self._describe_where_features_vanish(
            [other for other in self.related if _get_feature_variables(other) > self.variables]
        )
        if zero_conditions is None:
            return ""
        bases = [base for base, _ in feature.powers]
        caveat = (
            f" Because of the cross terms, this is so only where {join_with_conjunction(zero_conditions, 4)}."
            if zero_conditions
            else ""
        )
        if len(self.variables) == 1:
            text = (
                self._describe_effect_of_unit_increase(bases[0])
                if bases
                else f"{_format_level_contrast(members[0])}, {self._describe_response_change(self.value)}"
            )
            return f"{text[0].upper()}{text[1:]}{self.ceteris_paribus}.{caveat}"
        if bases:
            subject = (
                f"slope of {self.response_name} against {_format_and_parenthesize_if_ambiguous(bases[0])}"
            )
        else:
            subject = (
                f"gap in {self.response_name} from {_get_reference_level_name(members[0])} to "
                f"{_get_level_name(members[0])}"
            )
        condition = (
            _format_level_contrast(members[-1])
            if members
            else f"where {_format_and_parenthesize_if_ambiguous(bases[1])} is "
            f"{self._format_one_with_unit(bases[1])} "
            f"higher"
        )
        return (
            f"The {subject} is {_format_amount_higher_or_lower(self.value)} "
            f"{condition}{self.ceteris_paribus}.{caveat}"
        )

    def describe_as_term_multiplier(self) -> str:
        label = parenthesize_if_ambiguous(self.feature.label)
        prefix = f"The prediction of {self.response_name} includes {format_number(self.value)} times {label}."
        if not self.variables:
            return (
                f"The constant in the prediction of {self.response_name}, to which the other terms are added."
            )
        if not self.related:
            return prefix
        return (
            f"{prefix} It cannot be read alone, "
            f"as other terms of {join_with_conjunction(sorted(self.columns), 4)} "
            "change with it. The Predict layout shows their sum."
        )

    @property
    def _is_linear_in_each_variable(self) -> bool:
        return all(power == 1 for _, power in self.feature.powers) and _has_disjoint_columns(self.variables)

    def _has_omitted_reference_level(self, feature: Feature, member: BasisFunction) -> bool:
        """Return whether the reference level of `member` has no column in the term of `feature`."""
        if not isinstance(member.family, IndicatorBasis):
            return False
        members = {*feature.basis_functions} - {member} | {
            replace(member, index=member.family.baseline_level_index)
        }
        return (frozenset(feature.powers), frozenset(members)) not in self._feature_keys

    def _describe_where_features_vanish(self, features: list[Feature]) -> list[str] | None:
        """Return conditions on other variables under which all `features` vanish, or None if there are
        none.
        """
        zero_conditions: dict[_Variable, str] = {}
        for feature in features:
            conditions: dict[_Variable, str] = {
                (base, None): _format_zero_condition(base) for base, _ in feature.powers
            }
            for member in feature.basis_functions:
                if isinstance(member.family, SplineBasis):
                    conditions[member.expression, member.family] = (
                        f"{_format_and_parenthesize_if_ambiguous(member.expression)} is at its lowest"
                    )
                elif self._has_omitted_reference_level(feature, member):
                    conditions[member.expression, member.family] = (
                        f"{_format_and_parenthesize_if_ambiguous(member.expression)} is "
                        f"{_get_reference_level_name(member)}"
                    )
            if not conditions.keys() - self.variables:
                return None
            zero_conditions |= {
                variable: text for variable, text in conditions.items() if variable not in self.variables
            }
        return (
            list(zero_conditions.values())
            if _has_disjoint_columns({*zero_conditions, *self.variables})
            else None
        )

    def _describe_effect_of_unit_increase(self, base: Expression) -> str:
        if log := _match_log_of_column(base):
            return (
                f"where {log[0].column} is 1% higher, "
                f"{self._describe_response_change(self.value * math.log(1.01) / log[1])}"
            )
        return (
            f"where {_format_and_parenthesize_if_ambiguous(base)} is {self._format_one_with_unit(base)} "
            f"higher, "
            f"{self._describe_response_change(self.value)}"
        )

    def _describe_response_change(self, delta: float) -> str:
        outcome = self.design.model.outcome
        if (log := _match_log_of_column(outcome)) and abs(delta * log[1]) < _MAX_LOG_FACTOR:
            amount_text = format_number(abs(100 * math.expm1(delta * log[1])), decimals=0)
            return (
                f"the {self.unlogged_statistic_name} of {log[0].column} is {amount_text}% "
                f"{_format_higher_or_lower(delta)}"
            )
        subject = (
            f"the median of {self.response_name} is"
            if self.is_median
            else f"{self.response_name} is on average"
        )
        return (
            f"{subject} {self._format_value_with_unit(abs(delta), outcome)} {_format_higher_or_lower(delta)}"
        )

    def _format_one_with_unit(self, base: Expression) -> str:
        return self._append_unit("1", base)

    def _format_value_with_unit(self, value: float, expression: Expression) -> str:
        return self._append_unit(format_number(value), expression)

    def _append_unit(self, number_text: str, expression: Expression) -> str:
        if not isinstance(expression, ColumnReference):
            return number_text
        column = self.design.columns[expression.column]
        if column.kind is ColumnKind.DATE:
            return f"{number_text} day{'s' * (number_text != '1')}"
        # A unit such as “1000 lb” would merge with the number, and “%” would read as a ratio.
        if column.unit == "%":
            return f"{number_text} percentage point{'s' * (number_text != '1')}"
        if column.unit[:1].isdigit():
            return column.unit if number_text == "1" else f"{number_text} × {column.unit}"
        return f"{number_text} ({column.unit})" if column.unit else number_text


def _format_and_parenthesize_if_ambiguous(expression: Expression) -> str:
    return parenthesize_if_ambiguous(format_expression(expression))


def _get_feature_variables(feature: Feature) -> set[_Variable]:
    return {
        *((base, None) for base, _ in feature.powers),
        *((m.expression, m.family) for m in feature.basis_functions),
    }


def _get_feature_column_names(feature: Feature) -> set[str]:
    return {
        name for expression, _ in _get_feature_variables(feature) for name in iter_column_names(expression)
    }


def _has_disjoint_columns(variables: set[_Variable]) -> bool:
    """Return whether no two `variables` share a column, so that each can vary independently."""
    names = [name for expression, _ in variables for name in set(iter_column_names(expression))]
    return len(names) == len(set(names))


def _is_all_categorical(members: tuple[BasisFunction, ...]) -> bool:
    return all(isinstance(member.family, IndicatorBasis) for member in members)


def _match_log_of_column(expression: Expression) -> tuple[ColumnReference, float] | None:
    match expression:
        case FunctionCall(function, ColumnReference() as name) if function in _LOG_BASES:
            return name, _LOG_BASES[function]
    return None


def _format_zero_condition(base: Expression) -> str:
    return (
        f"{log[0].column} is 1"
        if (log := _match_log_of_column(base))
        else f"{_format_and_parenthesize_if_ambiguous(base)} is 0"
    )


def _get_level_name(member: BasisFunction) -> str:
    assert isinstance(member.family, IndicatorBasis)
    return member.family.names[member.index]


def _get_reference_level_name(member: BasisFunction) -> str:
    assert isinstance(member.family, IndicatorBasis)
    return member.family.names[member.family.baseline_level_index]


def _format_level_condition(member: BasisFunction) -> str:
    return f"{_format_and_parenthesize_if_ambiguous(member.expression)} is {_get_level_name(member)}"


def _format_level_contrast(member: BasisFunction) -> str:
    return f"where {_format_level_condition(member)} rather than {_get_reference_level_name(member)}"


def _format_higher_or_lower(value: float) -> str:
    return "lower" if value < 0 else "higher"


def _format_amount_higher_or_lower(value: float) -> str:
    return f"{format_number(abs(value))} {_format_higher_or_lower(value)}"

"""The fitted equation as LaTeX."""

import math
import re
from decimal import Context, Decimal
from fractions import Fraction

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.io.export.markup import build_unicode_latex_engine_note, escape_latex, format_comment_lines
from core.io.export.subject import ExportSubject
from core.model.basis import GaussianRbfBasis, IndicatorBasis, SplineBasis
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import Design
from core.model.expression import (
    BASE_PRECEDENCE,
    FACTOR_PRECEDENCE,
    BinaryOperation,
    ColumnReference,
    Constant,
    Expression,
    FunctionCall,
    format_expression,
)
from core.model.features import BasisFunction, Feature
from core.model.parentheses import parenthesize_if_ambiguous, parenthesize_power_base
from core.util.text import format_without_trailing_zeros

_MIN_DIGITS, _MAX_DIGITS = 4, 200
# Maximum change in the fitted values due to rounding, as a fraction of the response's standard deviation.
_ROUNDING_TOLERANCE = 1e-3
# In characters. Both fit one column of a two-column page.
_MAX_DISPLAY_LENGTH, _MAX_UNBROKEN_LENGTH = 44, 24
_FUNCTION_TEMPLATES = {
    "log2": r"\log_2({})",
    "log10": r"\log_{{10}}({})",
    "log1p": r"\log(1 + {})",
    "sqrt": r"\sqrt{{{}}}",
    "abs": r"\lvert {} \rvert",
}


def format_equation_latex(subject: ExportSubject) -> str:
    """Return the equation of the mean, and that of log σ if it has terms."""
    design, fit = subject.design, subject.least_squares_fit_given_locks
    outcome = _format_latex_expression(design.model.outcome)
    # An accent's argument cannot break across lines.
    is_long_outcome = len(design.response.name) > _MAX_UNBROKEN_LENGTH
    lines = _format_linear_equation(
        rf"\widehat{{{'y' if is_long_outcome else outcome}}}",
        design,
        _round_coefficients_preserving_fit(
            fit, subject.exact_coefficients, subject.snapshot.analysis.response_sd
        ),
        rf",\par where $y = {outcome}$." * is_long_outcome,
    )
    if subject.scale_fit and subject.varying_scale:
        basis, gamma = subject.scale_fit.scale_basis, subject.varying_scale.exact_coefficients
        lines += _format_linear_equation(
            r"\log\widehat{\sigma}", basis.design, _round_coefficients_preserving_fit(basis, gamma, 1.0)
        )
    equation = "\n".join([*lines, ""])
    notes = [
        subject.heading,
        *subject.data_preparation_notes,
        *_describe_basis_symbols(subject),
        "Needs the amsmath package.",
    ]
    return "\n".join(
        [*format_comment_lines("%", notes), *build_unicode_latex_engine_note(equation), equation]
    )


def _format_linear_equation(
    left_side: str, design: Design, coefficients: list[Decimal], suffix: str = ""
) -> list[str]:
    """Return a display if the equation fits on one line, else a paragraph that TeX breaks to fit."""
    terms, character_count = list[str](), len(design.response.name)
    for feature, value in zip(design.features, coefficients, strict=True):
        if value:
            sign = "- " if value < 0 else "+ " * bool(terms)
            terms.append(
                f"{sign}{_format_decimal_as_latex(value.copy_abs())}{_format_feature_as_latex(feature)}"
            )
            character_count += len(str(value)) + _estimate_feature_text_length(feature) + 3
    terms = terms or ["0"]
    if character_count <= _MAX_DISPLAY_LENGTH:
        return [r"\begin{align*}", f"  {left_side} &= {' '.join(terms)}", r"\end{align*}"]
    return [
        r"\begin{flushleft}",
        r"  \leftskip=4em \lineskiplimit=3pt \lineskip=3pt",
        r"  \binoppenalty=50 \relpenalty=200",
        rf"  \hspace*{{-2em}}$\displaystyle {left_side} = {terms[0]}",
        *(rf"    \allowbreak {term}" for term in terms[1:]),
        f"  ${suffix}",
        r"\end{flushleft}",
    ]


def _estimate_feature_text_length(feature: Feature) -> int:
    """Return the approximate number of characters that `feature` takes after its coefficient."""
    return (
        len(feature.label) + 3 * len(feature.basis_functions)
        if feature.powers or feature.basis_functions
        else 0
    )


def _format_name_as_latex_text(name: str) -> str:
    """Return `name` as upright text. A long one may break after a space or an underscore."""
    if len(name) <= _MAX_UNBROKEN_LENGTH:
        return rf"\text{{{escape_latex(name)}}}"
    words = re.findall(rf"[^ _]{{1,{_MAX_UNBROKEN_LENGTH}}}[ _]?|[ _]", name)
    return r"\penalty100".join(rf"\text{{{escape_latex(word)}}}" for word in words)


def _round_coefficients_preserving_fit(fit: Fit, exact: ExactVector, response_sd: float) -> list[Decimal]:
    """Round the `exact` coefficients of `fit`'s design to the fewest digits that preserve the fitted values.

    Terms that cancel, such as powers of a year, need many digits.
    """
    max_error_norm = _ROUNDING_TOLERANCE * response_sd * math.sqrt(fit.n)
    for digit_count in range(_MIN_DIGITS, _MAX_DIGITS):
        decimals = [Context(digit_count).divide(value.numerator, value.denominator) for value in exact]
        errors = [
            Fraction(approximation) - value for approximation, value in zip(decimals, exact, strict=True)
        ]
        if (
            compute_norm(
                fit.r_factor.r_columns_of_predictors
                @ to_float_vector(fit.design.conditioned_to_raw_map.to_conditioned_step(errors))
            )
            <= max_error_norm
        ):
            break
    return decimals


def _format_decimal_as_latex(value: Decimal) -> str:
    if -5 < value.adjusted() < 7:
        return f"{value:f}"
    mantissa, exponent = f"{value:e}".split("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}"


def _format_feature_as_latex(feature: Feature) -> str:
    factors = [
        f"{_format_latex_expression(base, BASE_PRECEDENCE)}^{{{power}}}"
        if power > 1
        else _format_latex_expression(base, FACTOR_PRECEDENCE)
        for base, power in feature.powers
    ]
    factors += map(_format_basis_function_as_latex, feature.basis_functions)
    product = r" \cdot ".join(factors)
    # Without a dot, a leading number or fraction would read as part of the coefficient.
    separator = r" \cdot " if product[:1].isdigit() or product.startswith(r"\frac") else r"\,"
    return product and separator + product


def _format_basis_function_as_latex(member: BasisFunction) -> str:
    if isinstance(member.family, IndicatorBasis):
        return (
            rf"[{_format_latex_expression(member.expression)} = "
            rf"{_format_name_as_latex_text(member.family.names[member.index])}]"
        )
    return (
        f"{'B' if isinstance(member.family, SplineBasis) else 'G'}_{{{member.index + 1}"
        f"}}({_format_latex_expression(member.expression)})"
    )


def _format_latex_expression(expression: Expression, outer_precedence: int = 0) -> str:
    """Return `expression` as LaTeX, parenthesised if its precedence is below `outer_precedence`."""
    # Fractions, roots and \left…\right cannot break across lines.
    is_long = len(format_expression(expression)) > _MAX_UNBROKEN_LENGTH
    match expression:
        case ColumnReference(column):
            is_ambiguous = (
                parenthesize_power_base if outer_precedence == BASE_PRECEDENCE else parenthesize_if_ambiguous
            )(column) != column
            precedence, text = 1 if is_ambiguous else BASE_PRECEDENCE, _format_name_as_latex_text(column)
        case Constant(math.pi):
            return r"\pi"
        case Constant(value):
            text = _format_decimal_as_latex(Decimal(format_expression(expression)))
            precedence = 1 if value < 0 or "times" in text else BASE_PRECEDENCE
        case FunctionCall("-", argument):
            precedence, text = 1, f"-{_format_latex_expression(argument, FACTOR_PRECEDENCE)}"
        case FunctionCall("sqrt", argument) if is_long:
            precedence, text = BASE_PRECEDENCE - 1, f"({_format_latex_expression(argument)})^{{1/2}}"
        case BinaryOperation("/", left, right) if is_long:
            precedence, text = (
                FACTOR_PRECEDENCE,
                f"{_format_latex_expression(left, FACTOR_PRECEDENCE)} / "
                f"{_format_latex_expression(right, FACTOR_PRECEDENCE + 1)}",
            )
        case FunctionCall(function, argument):
            precedence, text = (
                BASE_PRECEDENCE - 1,
                _FUNCTION_TEMPLATES.get(function, f"\\{function}({{}})").format(
                    _format_latex_expression(argument)
                ),
            )
        case BinaryOperation("/", left, right):
            precedence, text = (
                FACTOR_PRECEDENCE,
                rf"\frac{{{_format_latex_expression(left)}}}{{{_format_latex_expression(right)}}}",
            )
        case BinaryOperation("^", left, right):
            precedence, text = (
                BASE_PRECEDENCE - 1,
                f"{_format_latex_expression(left, BASE_PRECEDENCE)}^{{{_format_latex_expression(right)}}}",
            )
        case BinaryOperation("*", left, right):
            precedence, text = (
                FACTOR_PRECEDENCE,
                rf"{_format_latex_expression(left, FACTOR_PRECEDENCE)} \cdot "
                rf"{_format_latex_expression(right, FACTOR_PRECEDENCE)}",
            )
        case BinaryOperation(sign, left, right):
            precedence, text = (
                1,
                f"{_format_latex_expression(left)} {sign} "
                f"{_format_latex_expression(right, FACTOR_PRECEDENCE)}",
            )
    if precedence >= outer_precedence:
        return text
    return rf"\bigl({text}\bigr)" if is_long else rf"\left({text}\right)"


def _describe_basis_symbols(subject: ExportSubject) -> list[str]:
    """Return sentences that define the indicator brackets and the basis symbols B and G."""
    sentences, design = [], subject.design
    scale_sources = design.scale_design.basis.sources if design.scale_design else ()
    for index, (argument, family) in enumerate((*design.basis.sources, *scale_sources)):
        scope = " in log σ" * (index >= len(design.basis.sources))
        if isinstance(family, IndicatorBasis):
            sentences.append("A bracket is 1 where it is true, and 0 elsewhere.")
        elif isinstance(family, SplineBasis):
            knots = ", ".join(
                format_without_trailing_zeros(knot, 8)
                for knot in family.knots[family.degree : -family.degree]
            )
            sentences.append(
                f"B({format_expression(argument)}){scope}: B-splines of degree {family.degree}, "
                f"less the first, with knots at {knots}."
            )
        elif isinstance(family, GaussianRbfBasis):
            first, last = (format_without_trailing_zeros(center, 8) for center in family.centers[[0, -1]])
            sentences.append(
                f"G({format_expression(argument)}){scope}: "
                f"Gaussian bumps of height 1 at even steps from {first} to {last}, "
                "each with the step as its standard deviation."
            )
    return list(dict.fromkeys(sentences))

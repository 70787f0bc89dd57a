"""Typesets formulas from TeX-like source, and numbers in the same style."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from fractions import Fraction

from core.estimators.fit.families.notation import (
    Formula,
    FormulaTemplate,
    Parenthesized,
    Quotient,
    RowSum,
    SquareRoot,
)
from core.model.design import INTERCEPT
from core.model.features import Feature
from core.plot_data.derivation import MAX_VISIBLE_ENTRIES, DerivationValues, format_to_three_digits
from core.util.text import format_exp_as_mantissa_times_power_of_ten
from gui.plotting.highlight import HighlightTarget
from gui.rendering import text
from gui.style import theme
from gui.views.likelihood.derivation import boxes
from gui.views.likelihood.derivation.boxes import Box, build_text_box, hstack_boxes

_TOKEN_PATTERN = re.compile(r"[_^](?:\{[^}]*\}|.)|[A-Z][A-Z]+|[A-Za-z][a-z][a-z]+|[0-9]+|.\u0302?")
_NAME_FONT = theme.FontSpec(20, is_math=True)
MATRIX_SCALE = 0.82
_HAT = "\u0302"
_SPACE_WIDTHS = {" ": 0.0, "~": 0.17, ";": 1.3}
_OPERATOR_PADDING = dict.fromkeys("=≈≠∼⟺>", 0.28) | dict.fromkeys("+−×", 0.2) | dict.fromkeys("·|", 0.12)
_GLYPH_OVERRIDES = {"π": "𝜋", "γ": "𝛾", "ν": "𝜈", "φ": "𝜑", "T": "𝖳", "¦": "|"}
_SUBJECTS = {
    **dict.fromkeys("yxX", HighlightTarget.DATA),
    **dict.fromkeys("βθ", HighlightTarget.LINE),
    **dict.fromkeys("σε𝒩γ", HighlightTarget.NOISE),
    **dict.fromkeys(("p", "L", "NLL"), HighlightTarget.DENSITY),
    "r": HighlightTarget.RESIDUALS,
    "RSS": HighlightTarget.SQUARES,
}
# The range of log densities that is shown in decimal rather than scientific notation.
_DECIMAL_LOG_RANGE = (-6.9, 13.0)


def typeset_tex(source: str, *inserts: Box) -> Box:
    """Return the box for `source`, substituting the next of `inserts` for each `#`.

    `_` and `^` take one character or a {group}. `~` and `;` insert space; a blank only separates tokens.
    Symbols are written as in y = βᵀx + ε and rendered in the active notation.
    """
    remaining_inserts, output_boxes, previous = iter(inserts), list[Box](), ""
    scripts: dict[str, Box] = {}
    for token in (*_TOKEN_PATTERN.findall(source), " "):
        if token[0] in "_^":
            scripts[token[0]] = typeset_tex(token[1:].strip("{}"))
            continue
        if scripts:
            output_boxes[-1], scripts = (
                boxes.add_subscript_and_superscript(output_boxes[-1], scripts.get("_"), scripts.get("^")),
                {},
            )
        is_unary_minus = token == "−" and previous in ("", "(", *"=≈")
        if token in _SPACE_WIDTHS:
            output_boxes += [Box(_SPACE_WIDTHS[token])] * (token != " ")
        elif token in _OPERATOR_PADDING and not is_unary_minus:
            output_boxes += [
                Box(_OPERATOR_PADDING[token]),
                build_text_box(token, theme.current.text),
                Box(_OPERATOR_PADDING[token]),
            ]
        else:
            output_boxes.append(next(remaining_inserts) if token == "#" else _typeset_symbol(token))
            output_boxes += [Box(0.17)] * (token == ",")
        previous = token.strip() or previous
    return output_boxes[0] if len(output_boxes) == 1 else hstack_boxes(*output_boxes)


def typeset_formula(formula: Formula) -> Box:
    match formula:
        case str():
            return typeset_tex(formula)
        case FormulaTemplate():
            return typeset_tex(formula.source, *map(typeset_formula, formula.arguments))
        case Quotient(numerator, denominator):
            return typeset_fraction(typeset_formula(numerator), typeset_formula(denominator))
        case Parenthesized(content):
            return boxes.add_parentheses(typeset_formula(content))
        case SquareRoot(radicand):
            return boxes.build_square_root(typeset_formula(radicand))
        case RowSum():
            return typeset_sum_or_product_sign("∑")


def typeset_fraction(numerator: str | Box, denominator: str | Box) -> Box:
    return boxes.build_fraction(
        *(
            typeset_tex(operand) if isinstance(operand, str) else operand
            for operand in (numerator, denominator)
        )
    )


def typeset_sum_or_product_sign(operator: str) -> Box:
    """Return `operator` (∑ or ∏) with the limits i = 1 to N."""
    return boxes.build_large_operator(
        operator, hstack_boxes(typeset_tex("i"), build_text_box("=1", theme.current.text)), typeset_tex("N")
    )


def typeset_dynamic_number(value: Fraction | float) -> Box:
    """Return `value` in the colour of numbers that depend on the current parameters."""
    return _typeset_number(format_to_three_digits(value), theme.current.guess)


def typeset_static_number(value: Fraction | float, color: str = "") -> Box:
    return _typeset_number(format_to_three_digits(value, is_fixed=True), color or theme.current.text)


def typeset_squared_number(value: float, is_bracketed: bool = False) -> Box:
    box = typeset_dynamic_number(value)
    return typeset_tex("(#)^2" if is_bracketed or box.children else "#^2", box)


def typeset_exp_of_log_value(logarithm: float) -> Box:
    """Return a box for exp(`logarithm`), even if that value would underflow."""
    if _DECIMAL_LOG_RANGE[0] < logarithm < _DECIMAL_LOG_RANGE[1]:
        return typeset_dynamic_number(math.exp(logarithm))
    mantissa, exponent = re.split(
        r"(?<=10)(?=\^|[⁰¹²³⁴-⁹⁻])", format_exp_as_mantissa_times_power_of_ten(logarithm)
    )
    exponent = unicodedata.normalize("NFKC", exponent.strip("^()"))
    return _typeset_base_and_exponent(mantissa.replace(" ", "\u2009"), exponent, theme.current.guess)


def typeset_terms_with_ellipsis(terms: Iterable[Box], operator: str, term_count: int) -> Box:
    """Join the visible `terms` with `operator`, with an ellipsis if `term_count` is larger."""
    first, *rest = insert_ellipsis_if_truncated(list(terms), term_count, "⋯")
    return hstack_boxes(first, *(typeset_tex(f"#{operator}#", Box(0), term) for term in rest))


def typeset_matrix(
    columns: Sequence[Iterable[Box]], row_count: int, column_count: int = 1, min_column_width: float = 0.0
) -> Box:
    """Return a `row_count` × `column_count` matrix from its visible `columns`, with ellipses."""
    cells = [insert_ellipsis_if_truncated(list(column), row_count, "⋮") for column in columns]
    if column_count > MAX_VISIBLE_ENTRIES:
        cells.insert(
            -1,
            insert_ellipsis_if_truncated(
                [typeset_tex("⋯")] * min(row_count, MAX_VISIBLE_ENTRIES), row_count, "⋱"
            ),
        )
    return boxes.build_bracketed_matrix(cells, min_column_width).with_scale(MATRIX_SCALE)


def insert_ellipsis_if_truncated(visible_boxes: list[Box], total_count: int, ellipsis: str) -> list[Box]:
    """Return `visible_boxes`, with `ellipsis` before the last if entries are omitted."""
    return [
        *visible_boxes[:-1],
        *[typeset_tex(ellipsis)] * (total_count > MAX_VISIBLE_ENTRIES),
        visible_boxes[-1],
    ]


def typeset_column_name(name: str) -> Box:
    """Return a box for the column `name`, which is never parsed as TeX source."""
    color = theme.current.text
    letter, *scripts = (
        run.text for run in text.typeset_term_label(name, _NAME_FONT, color, 6.5 * _NAME_FONT.size)
    )
    scripts = [unicodedata.normalize("NFKC", script) for script in scripts]
    return boxes.add_subscript_and_superscript(
        build_text_box(letter, color),
        *(build_text_box(script, color) if script else None for script in scripts),
    )


def typeset_feature(feature: Feature) -> Box:
    """Return a box for one column of a design matrix, which is 1 for the intercept."""
    name = typeset_tex("1") if feature.name == INTERCEPT else typeset_column_name(feature.label)
    return name.with_highlight_target(HighlightTarget.DATA)


def typeset_upright_text(characters: str) -> Box:
    return build_text_box(characters, theme.current.text)


def choose_equals_or_approx_sign(values: DerivationValues) -> str:
    return "≈" if values.guess.is_nll_approximate else "="


def _typeset_symbol(token: str) -> Box:
    palette, letter = theme.current, token.removesuffix(_HAT)
    is_variable = len(letter) == 1 and letter not in _GLYPH_OVERRIDES
    characters = (
        text.typeset_math_run(letter, 1, "").text if is_variable else _GLYPH_OVERRIDES.get(letter, letter)
    )
    if letter != token:
        is_tall = letter == "θ" or (letter == "β" and not palette.is_measurement)
        return boxes.add_hat_accent(build_text_box(characters, palette.best, HighlightTarget.BEST), is_tall)
    return build_text_box(
        characters, palette.guess if letter in ("β", "σ", "θ", "γ") else palette.text, _SUBJECTS.get(letter)
    )


def _typeset_number(number_text: str, color: str) -> Box:
    mantissa, _, exponent = number_text.partition("e")
    return (
        _typeset_base_and_exponent(f"{mantissa}×10", exponent, color)
        if exponent
        else build_text_box(mantissa, color)
    )


def _typeset_base_and_exponent(base: str, exponent: str, color: str) -> Box:
    return boxes.add_subscript_and_superscript(
        build_text_box(base, color), superscript=_typeset_number(exponent, color)
    )

"""Lines of text in mixed fonts. They are never parsed as markup, so user-supplied names stay literal."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from core.model.parentheses import get_missing_closing_brackets, parenthesize_if_ambiguous
from gui.style import notation
from gui.style.theme import FontSpec, to_qcolor, to_qfont

_ITALIC = str.maketrans(
    {chr(ord("a") + i): chr(0x1D44E + i) for i in range(26)}
    | {chr(ord("A") + i): chr(0x1D434 + i) for i in range(26)}
    | {"h": "ℎ", "ŷ": "𝑦\u0302", "β": "𝛽", "σ": "𝜎", "ε": "𝜀", "θ": "𝜃", "γ": "𝛾"}
)
_ARITHMETIC_WIDTH_RATIO = 2
_MATH_LETTERS = frozenset("".join(_ITALIC.values()) + "𝒩")


@dataclass(frozen=True)
class Run:
    text: str
    style: FontSpec
    color: str
    # Downwards, in pixels.
    baseline_offset: float = 0.0


type Line = tuple[Run, ...]


def typeset_math_run(text: str, size: int, color: str) -> Run:
    """Return the formula `text` with italic letters, converted from y = βᵀx + ε to the current notation."""
    return Run(
        notation.translate_to_current_notation(text).translate(_ITALIC), FontSpec(size, is_math=True), color
    )


def typeset_subscripted_symbol(letter: str, index: str, size: int, color: str) -> Line:
    return typeset_math_run(letter, size, color), Run(
        index, FontSpec(round(0.68 * size), is_math=True), color, 0.2 * size
    )


def typeset_column_name(text: str, style: FontSpec, color: str, max_width: float = 180) -> Line:
    """Return the runs of the column name `text`. A name like x or x2 is typeset as a variable."""
    if match := re.fullmatch(r"([A-Za-z])([0-9]{0,4})([⁰¹²³⁴⁵⁶⁷⁸⁹]*)", text):
        size = round(1.3 * style.size)
        letter = Run(
            notation.translate_name_if_model_symbol(match[1] + match[2])[0].translate(_ITALIC),
            FontSpec(size, is_math=True),
            color,
        )
        return (
            letter,
            typeset_subscripted_symbol("", match[2], size, color)[1],
            typeset_math_run(match[3], size, color),
        )
    return (Run(elide_to_width(text, style, max_width), style, color),)


def typeset_term_label(label: str, style: FontSpec, color: str, max_width: float) -> Line:
    """Return the runs of a term's `label` after a coefficient. Parenthesized arithmetic gets more width."""
    label = parenthesize_if_ambiguous(label)
    is_arithmetic = label.startswith("(") or " × (" in label
    return typeset_column_name(
        label, style, color, max_width * (_ARITHMETIC_WIDTH_RATIO if is_arithmetic else 1)
    )


def elide_to_width(text: str, style: FontSpec, max_width: float) -> str:
    text = " ".join(text[:400].splitlines())
    if measure_string_width(text, style) <= max_width:
        return text
    # Keep a term's exponent or index, which distinguishes it from its neighbours.
    stem = text.rstrip("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉")
    suffix = text[len(stem) :]
    brackets = ""
    while True:
        available_width = max_width - measure_string_width(brackets + suffix, style)
        truncated = _get_font_metrics(style).elidedText(stem, Qt.TextElideMode.ElideRight, available_width)
        # Brackets left open by the truncation are closed, and need width of their own.
        reserved_count, brackets = len(brackets), get_missing_closing_brackets(truncated)
        if len(brackets) <= reserved_count:
            return truncated and truncated + brackets + suffix


@lru_cache(maxsize=4096)
def measure_string_width(text: str, style: FontSpec) -> float:
    """Return the horizontal advance of `text` in `style`, in pixels."""
    return _get_font_metrics(style).horizontalAdvance(text)


def measure_line_width(line: Line) -> float:
    return sum(measure_string_width(run.text, run.style) for run in line)


def to_plain_text(line: Line) -> str:
    """Return the text of `line` with ordinary letters for the italic ones, which screen readers skip."""
    letters = "".join(run.text for run in line)
    return "".join(
        unicodedata.normalize("NFKC", character) if character in _MATH_LETTERS else character
        for character in letters
    )


def get_max_font_size_in_line(line: Line) -> float:
    return max((run.style.size for run in line), default=0)


def draw_text_line(painter: QPainter, x: float, baseline: float, line: Line) -> float:
    """Draw `line` from `x` on `baseline`, and return the x at which it ends."""
    for run in line:
        if run.text:
            painter.setFont(to_qfont(run.style))
            painter.setPen(to_qcolor(run.color))
            painter.drawText(QPointF(x, baseline + run.baseline_offset), run.text)
            x += measure_string_width(run.text, run.style)
    return x


@cache
def _get_font_metrics(style: FontSpec) -> QFontMetricsF:
    return QFontMetricsF(to_qfont(style))

"""Escaping of user text for Markdown, LaTeX and source-code comments."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

_MARKDOWN_SPECIAL_PATTERN = re.compile(r"[\\`*_\[\]<>|&~$#^{}@]|:(?=\S)|(?<=www)\.")
# Commands of LaTeX's kernel, so that pdfLaTeX needs no package for them.
_GREEK_COMMANDS = dict(
    zip(
        "αβγδεζηθικλμµνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu mu nu xi pi rho sigma tau "
            "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_LATEX_ESCAPES = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    # After \\ these would be read as its arguments.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    # Two consecutive ones would form a ligature.
    **{symbol: f"{symbol}{{}}" for symbol in "-'"},
    **{letter: rf"\ensuremath{{\{name}}}" for letter, name in _GREEK_COMMANDS.items()},
    **{digit: rf"\textsuperscript{{{i}}}" for i, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{digit: rf"\textsubscript{{{i}}}" for i, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "×": r"\ensuremath{\times}",
    "−": r"\ensuremath{-}",
    "′": r"\ensuremath{'}",
    "∞": r"\ensuremath{\infty}",
    "–": r"\textendash{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
}
_LATEX_TRANSLATION = str.maketrans(_LATEX_ESCAPES)


def replace_control_characters(text: str) -> str:
    """Return `text` with a space for each line break or other control character."""
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char for char in text)


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", replace_control_characters(text))


def escape_latex(text: str) -> str:
    return replace_control_characters(text).translate(_LATEX_TRANSLATION)


def build_unicode_latex_engine_note(source: str) -> list[str]:
    """Return a comment line recommending XeLaTeX or LuaLaTeX, or no lines if `source` is ASCII."""
    note = "% Some names need XeLaTeX or LuaLaTeX, with a font that has their letters."
    return [] if source.isascii() else [note]


def format_comment_lines(prefix: str, sentences: Iterable[str]) -> list[str]:
    """Return `sentences` wrapped into lines that start with `prefix`.

    Non-printable characters, which could reorder or terminate a comment, become spaces.
    """
    printable = ("".join(char if char.isprintable() else " " for char in sentence) for sentence in sentences)
    return [
        f"{prefix} {line}"
        for sentence in printable
        for line in textwrap.wrap(sentence, 94, break_on_hyphens=False)
    ]


def add_suffixes_to_duplicate_names(names: Iterable[str], separator: str = " ") -> list[str]:
    """Return `names` with `separator` and a number appended to each duplicate."""
    unique_names: dict[str, None] = {}
    for name in names:
        unique, number = name, 1
        while unique in unique_names:
            unique = f"{name}{separator}{(number := number + 1)}"
        unique_names[unique] = None
    return list(unique_names)

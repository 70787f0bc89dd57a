"""Two notations for one model: y = βᵀx + ε in statistics, and Y = Bx + Z in measurement."""

import re

from gui.style import theme

EQUATIONS = ("y = βᵀx + ε", "Y = Bx + Z")
# B is the whole matrix, so a row or a column of it is b.
_MEASUREMENT_TRANSLATION = str.maketrans(
    {"y": "Y", "ŷ": "Bx", "β": "x", "x": "b", "X": "B", "ε": "Z", "r": "Z"}
)
# Matches a model symbol that stands alone, not a letter in a word.
_SYMBOL_PATTERN = re.compile(r"(?<![A-Za-z_.])[yŷxXr]+(?![A-Za-z_])|[βε]")


def translate_to_current_notation(formula: str) -> str:
    """Return `formula`, which is written in the statistics notation, in the current notation."""
    if not theme.current.is_measurement:
        return formula
    return _SYMBOL_PATTERN.sub(lambda match: match[0].translate(_MEASUREMENT_TRANSLATION), formula)


def translate_name_if_model_symbol(name: str) -> str:
    """Return `name` in the current notation if it is a model symbol such as y, x or x2, else unchanged."""
    return translate_to_current_notation(name) if re.fullmatch(r"(y|x[0-9]*)[⁰¹²³⁴⁵⁶⁷⁸⁹]*", name) else name

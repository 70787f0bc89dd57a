"""Distinguishes a sentence from a row of column names."""

import re

# Words that are also common column names, such as “from”, “to”, “in” and “no”, are excluded.
_FUNCTION_WORD = re.compile(
    r"[Tt]h(?:e|is|ese)|[Pp]lease|is|are|was|were|be|been|has|have|will|not|we|you|our|und|ist|les"
)


def is_sentence(words: list[str]) -> bool:
    """Return whether `words` include a function word, or are capitalized and punctuated as a sentence."""
    if len(words) < 2:
        return False
    is_punctuated = words[0].istitle() and re.fullmatch(r"[^\W\d_]{3,}[.!:]", words[-1])
    return bool(is_punctuated and " ".join(words[1:]).islower()) or any(map(_FUNCTION_WORD.fullmatch, words))

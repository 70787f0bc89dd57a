"""Sorts a category's levels as R does in an English locale."""

import unicodedata
from collections.abc import Sequence

# Unicode's default collation order. These precede digits, which precede letters.
_PUNCTUATION_ORDER = "\t\n _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+<=>|~$£€"
_BASE_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l"})


def argsort_levels(names: Sequence[str]) -> list[int]:
    """Return the indices that sort `names`: by value if all are numbers, as in R, else alphabetically."""
    try:
        return sorted(range(len(names)), key=lambda i: float(names[i]))
    except ValueError:
        return sorted(range(len(names)), key=lambda i: _build_collation_key(names[i]))


def _build_collation_key(name: str) -> tuple[list[int], str, str]:
    """Return a key that compares letters, then accents, then case with lower case first."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    letters = [c for c in folded.translate(_BASE_LETTERS) if not unicodedata.combining(c)]
    return (
        [
            _PUNCTUATION_ORDER.index(c) - len(_PUNCTUATION_ORDER) if c in _PUNCTUATION_ORDER else ord(c)
            for c in letters
        ],
        folded,
        name.swapcase(),
    )

"""Assigns unique column names, and detects row-identifier columns."""

import re
import unicodedata
from collections import Counter

import numpy as np

from core.data.readers.phrases import quote_and_truncate
from core.util.arrays import Vector

_ID = re.compile(r"(?i:(?:.*[\s_.-])?(?:id|uid|identifier)|id[\s_.-].*)|.*[a-z]I[Dd]")
_UNNAMED = re.compile(r"(?i)|unnamed: ?\d+|__index_level_\d+__|row[\s_.]?names?|\.\.\.1")
_COUNTER = re.compile(
    r"(?i)(?:index|idx|row|obs|observation|case|record|serial|s)?[\s_./]*(?:no|nr|num|number|#|№)\.?|index|idx|row|obs|observation|case|record"
)


def build_unique_column_names(names: dict[int, str], notes: list[str]) -> dict[int, str]:
    """Return a unique name for each column index in `names`. Blank names become V1, V2, … in order."""
    unique = {
        index: unicodedata.normalize("NFC", name) or f"V{number}"
        for number, (index, name) in enumerate(names.items(), start=1)
    }
    counts = Counter(unique.values())
    used = set(unique.values())
    suffixes: Counter[str] = Counter()
    for column_index, name in unique.items():
        while counts[name] > 1 and unique[column_index] in used:
            suffixes[name] += 1
            unique[column_index] = f"{name} ({suffixes[name]})"
        used.add(unique[column_index])
    notes.extend(
        f"{count} columns are named {quote_and_truncate(name)}; "
        f"they are told apart as {quote_and_truncate(f'{name} (1)')} and so on."
        for name, count in counts.items()
        if count > 1
    )
    return unique


def is_id_column_name(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def is_row_identifier_column(name: str, values: Vector) -> bool:
    """Return whether both `name` and `values` indicate a row identifier.

    Neither a price index nor x = 1, 2, 3 is one.
    """
    is_id, is_unnamed = is_id_column_name(name), _UNNAMED.fullmatch(name)
    if not (is_id or is_unnamed or _COUNTER.fullmatch(name)):
        return False
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.round(values)).any():
        return False
    if is_id:
        return True
    is_increasing = bool((values[1:] > values[:-1]).all())
    if is_unnamed:
        return is_increasing or len(np.unique(values)) == len(values)
    return is_increasing and bool(values[-1] <= 2 * len(values))

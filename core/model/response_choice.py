"""Whether the response of a table is evident enough to fit it without asking."""

import re

from core.data.table import ColumnKind, Table

# With fewer numeric columns, the last one is usually the response, and a wrong choice is easy to see.
_MIN_AMBIGUOUS_COLUMN_COUNT = 6
_RESPONSE_NAMES = frozenset({"y", "response", "target", "outcome", "dependent"})
_NUMBERED_NAME = re.compile(r"(\D+)\d+")


def list_response_candidates_if_many(table: Table) -> list[str]:
    """Return the columns that could be the response, or an empty list if `table` has only a few."""
    names = [
        column.name
        for column in table.columns
        if column.kind is ColumnKind.NUMBER
        and not (column.is_identifier or column.is_hidden or column.is_all_missing)
    ]
    return names if len(names) >= _MIN_AMBIGUOUS_COLUMN_COUNT else []


def infer_response_from_column_names(names: list[str]) -> str | None:
    """Return the only one of `names` that is called like a response, or that is not in a series x1, x2, …"""
    if len(named := [name for name in names if name.casefold() in _RESPONSE_NAMES]) == 1:
        return named[0]
    matches = {name: _NUMBERED_NAME.fullmatch(name) for name in names}
    unnumbered = [name for name, match in matches.items() if not match]
    stems = {match[1] for match in matches.values() if match}
    return unnumbered[0] if len(unnumbered) == len(stems) == 1 else None

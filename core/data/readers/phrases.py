"""Formatting helpers for the reader's messages."""

import shlex
from collections.abc import Sequence

from core.data.table import ColumnKind
from core.util.arrays import Index

MAX_QUOTE_LENGTH = 40
MAX_LIST_LENGTH = 5


def quote_and_truncate(cell: str) -> str:
    line = " ".join(cell.split())
    return f"“{line[:MAX_QUOTE_LENGTH]}{'…' if len(line) > MAX_QUOTE_LENGTH else ''}”"


def format_noun_with_number_list(noun: str, numbers: Sequence[int] | Index) -> str:
    """Return `noun` followed by `numbers`, such as “line 4” or “lines 4, 9, 12”."""
    joined = ", ".join(str(number) for number in numbers[:MAX_LIST_LENGTH])
    return (
        f"{noun}{'' if len(numbers) == 1 else 's'} {joined}{', …' if len(numbers) > MAX_LIST_LENGTH else ''}"
    )


def format_cli_type_option(column: str, kind: ColumnKind) -> str:
    return f"--type {shlex.quote(f'{column}={kind}')}"

"""Parenthesises a term's label so that it stays one operand beside a coefficient, exponent or text.

The decision uses the label's text, because a column name such as “price - cost” needs parentheses too.
"""

import re

# A sum, a difference, a sign, or a leading number that would run into a coefficient, as in 1/wt.
_AMBIGUOUS_FACTOR = re.compile(r" [-+−] |^[-+−]|^[\d.]+(e[-+]?\d+)?[*/^]")
_AMBIGUOUS_BASE = re.compile(r" [-+−×] |^[-+−]|[*/^]")
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_INNERMOST_GROUP = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")


def parenthesize_if_ambiguous(label: str) -> str:
    """Return `label`, in parentheses if it would be misread as a factor or inside a sentence."""
    return f"({label})" if _AMBIGUOUS_FACTOR.search(_mask_bracketed_groups(label)) else label


def parenthesize_power_base(label: str) -> str:
    """Return `label`, in parentheses if an exponent would seem to apply to only its last part."""
    return f"({label})" if _AMBIGUOUS_BASE.search(_mask_bracketed_groups(label)) else label


def get_missing_closing_brackets(prefix: str) -> str:
    """Return the brackets that close those left open in `prefix`, the start of a truncated label."""
    return "".join(
        _CLOSING_BRACKETS.get(character, "") for character in reversed(_mask_bracketed_groups(prefix))
    )


def truncate_label(label: str, max_length: int) -> str:
    """Return `label` cut to `max_length` characters, followed by any brackets that the cut left open."""
    if len(label) <= max_length:
        return label
    prefix = label[: max_length - 1]
    return f"{prefix}…{get_missing_closing_brackets(prefix)}"


def _mask_bracketed_groups(label: str) -> str:
    """Return `label` with each balanced bracket group replaced by an underscore."""
    group_count = 1
    while group_count:
        label, group_count = _INNERMOST_GROUP.subn("_", label)
    return label

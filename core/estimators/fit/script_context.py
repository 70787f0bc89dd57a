"""What a noise family or an estimator is given to write its part of an exported script."""

from collections.abc import Callable
from dataclasses import dataclass

type Paragraph = list[str]


@dataclass(frozen=True)
class ScriptContext:
    # Wraps each of its arguments into comment lines.
    format_comment: Callable[..., list[str]]
    # Writes a literal with full precision.
    format_number: Callable[[float], str]
    is_weighted: bool
    is_response_constant: bool


@dataclass(frozen=True)
class ScriptOptimum:
    """The optimum that Plumbline found, as a starting point for a script's local search."""

    # Source code for the vector of coefficients of the script's X.
    coefficients_source: str
    sigma: float
    fixed_sigma: float | None

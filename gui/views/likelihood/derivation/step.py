"""One line of the derivation."""

from collections.abc import Callable
from dataclasses import dataclass

from core.plot_data.derivation import DerivationValues
from gui.views.likelihood.derivation.boxes import Box

# A callable segment depends on the current parameters, and is typeset again when they change.
type EquationSegment = Box | Callable[[DerivationValues], Box]
# Rows may break between any two segments. Later rows align with the end of the first segment.
type Equation = list[EquationSegment]


@dataclass(frozen=True)
class DerivationStep:
    title: str
    # Uses the symbols of y = βᵀx + ε, and contains no column names.
    sentence: str
    equations: list[Equation]


def typeset_segment(segment: EquationSegment, values: DerivationValues) -> Box:
    """Return the box of `segment`, evaluating it with `values` if it is callable."""
    return segment if isinstance(segment, Box) else segment(values)

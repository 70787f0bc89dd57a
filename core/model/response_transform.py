"""Inverts a transformed response to its original units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.model.expression import (
    FUNCTIONS,
    BinaryOperation,
    ColumnReference,
    Expression,
    FunctionCall,
    evaluate_expression,
    iter_column_names,
)
from core.util.arrays import Vector


@dataclass(frozen=True)
class _TransformStep:
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    derivative: Callable[[Any], Any]


@dataclass(frozen=True)
class ResponseTransform:
    """A one-to-one function g of a single column y. With no steps, it is the identity."""

    column: str
    steps: tuple[_TransformStep, ...]

    @classmethod
    def from_expression(cls, outcome: Expression, extent: tuple[float, float]) -> ResponseTransform | None:
        """Return the transform, or None if `outcome` combines columns or is not invertible over `extent`."""
        steps: list[_TransformStep] = []
        while not isinstance(outcome, ColumnReference):
            if (outermost := _split_outermost_transform_step(outcome)) is None:
                return None
            outcome = outermost[1]
            steps.insert(0, outermost[0])
        transform, bounds = cls(outcome.column, tuple(steps)), np.array(extent)
        is_one_to_one = np.allclose(
            transform.to_original_units(transform.transform_response(bounds)),
            bounds,
            1e-6,
            1e-9 * np.ptp(bounds),
        )
        return transform if is_one_to_one else None

    def transform_response(self, y: Vector) -> Vector:
        with np.errstate(all="ignore"):
            for step in self.steps:
                y = step.forward(y)
        return y

    def to_original_units(self, z: Vector) -> Vector:
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                z = step.inverse(z)
        return z

    def compute_total_log_jacobian(self, y: Vector) -> float:
        """Return Σ log |g′(y)|, which converts the log-likelihood of g(y) to that of `y`.

        It may be infinite.
        """
        total = 0.0
        with np.errstate(all="ignore"):
            for step in self.steps:
                total += float(np.sum(np.log(np.abs(np.broadcast_to(step.derivative(y), y.shape)))))
                y = step.forward(y)
        return total


def _split_outermost_transform_step(outcome: Expression) -> tuple[_TransformStep, Expression] | None:
    """Return the outermost step of `outcome` and its operand, or None if that step is not invertible."""
    if isinstance(outcome, FunctionCall):
        forward, inverse, derivative = FUNCTIONS[outcome.function]
        return (_TransformStep(forward, inverse, derivative), outcome.argument) if inverse else None
    if not isinstance(outcome, BinaryOperation):
        return None
    is_left = any(iter_column_names(outcome.left))
    inner, other = (outcome.left, outcome.right) if is_left else (outcome.right, outcome.left)
    if any(iter_column_names(other)):
        return None
    c = evaluate_expression(other, {})
    steps = {
        "+": _TransformStep(lambda y: y + c, lambda z: z - c, lambda y: 1.0),
        "*": _TransformStep(lambda y: y * c, lambda z: z / c, lambda y: c),
    }
    if is_left:
        steps["-"] = _TransformStep(lambda y: y - c, lambda z: z + c, lambda y: 1.0)
        steps["/"] = _TransformStep(lambda y: y / c, lambda z: z * c, lambda y: 1 / c)
        steps["^"] = _TransformStep(
            lambda y: y**c, lambda z: _compute_signed_nth_root(z, c), lambda y: c * y ** (c - 1)
        )
    else:
        steps["-"] = _TransformStep(lambda y: c - y, lambda z: c - z, lambda y: 1.0)
        steps["/"] = _TransformStep(lambda y: c / y, lambda z: c / z, lambda y: c / y**2)
        steps["^"] = _TransformStep(
            lambda y: c**y, lambda z: np.log(z) / np.log(c), lambda y: c**y * np.log(c)
        )
    return steps[outcome.operator], inner


def _compute_signed_nth_root(z: Any, power: float) -> Any:
    """Return the inverse of `power` at `z`. An odd power preserves the sign, so `z` may then be negative."""
    return np.copysign(np.abs(z) ** (1 / power), z) if power % 2 == 1 else z ** (1 / power)

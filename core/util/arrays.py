"""Type aliases for arrays and progress callbacks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]
type Matrix = NDArray[np.float64]
type Index = NDArray[np.intp]
type Mask = NDArray[np.bool_]

# Called with the completed fraction of a long-running job. It may raise `Cancelled`.
type Progress = Callable[[float], None]


def ignore_progress(fraction: float) -> None:
    """Discard `fraction`. This is the default `Progress` callback."""


def build_step_progress_callback(progress: Progress, step_index: int, step_count: int) -> Progress:
    """Return a callback that reports to `progress` as step `step_index` of `step_count` equal steps."""
    return lambda fraction: progress((step_index + fraction) / step_count)


def apply_permutation(values: Vector, permutation: Index | None) -> Vector:
    """Return `values` in the order of `permutation`. None is the identity."""
    return values if permutation is None else values[permutation]

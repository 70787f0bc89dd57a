"""Measurements Yᵢ = x₁ + x₂ tᵢ + Zᵢ of a line, at positions tᵢ that are chosen before Y is drawn."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.util.arrays import Matrix, Vector
from core.workspace.options import (
    LINE_POSITIONS,
    LINE_REPETITION_COUNT,
    LINE_SIGMA,
    MAX_LINE_REPETITIONS,
    MAX_POSITION_COUNT,
)
from core.workspace.state import State

TRUE_SIGNAL = np.array([1.0, 0.8])
# The Mahalanobis radius that holds 95% of a bivariate normal distribution.
RADIUS_95 = math.sqrt(-2 * math.log(0.05))
# Each takes the number of measurements.
POSITION_PRESETS: dict[str, Callable[[int], Iterable[float]]] = {
    "Evenly spaced": lambda count: np.linspace(-1, 1, count),
    "Both ends": lambda count: np.resize([-1.0, 1.0], count),
    "To one side": lambda count: np.linspace(0, 1, count),
    "All in one place": lambda count: np.full(count, 0.5),
}

_NOISE_SEED = 11
_POSITION_DECIMALS = 3
_CONTOUR_POINT_COUNT = 60
# A contour is cut at this distance from `TRUE_SIGNAL`, since that of a singular B has no end.
_MAX_CONTOUR_EXTENT = 12.0


@dataclass(frozen=True)
class LineExperiment:
    positions: tuple[float, ...]
    sigma: float
    # How many times the whole vector Y has been drawn.
    repetition_count: int = 0

    @classmethod
    def from_state(cls, state: State) -> LineExperiment:
        get_option = state.display.get_option
        return cls(
            parse_positions(get_option(LINE_POSITIONS)),
            get_option(LINE_SIGMA),
            get_option(LINE_REPETITION_COUNT),
        )

    @cached_property
    def measurement_matrix(self) -> Matrix:
        """B, with the row (1, tᵢ) for each position."""
        return build_measurement_matrix(np.array(self.positions))

    @property
    def rank(self) -> int:
        return min(len(set(self.positions)), 2)

    @cached_property
    def covariance(self) -> Matrix | None:
        """σ²(BᵀB)⁻¹, or None if BᵀB is singular."""
        if self.rank < 2:
            return None
        directions, sds = self._principal_axes
        return (directions.T * sds**2) @ directions

    @cached_property
    def measurements(self) -> Matrix:
        """Y, indexed [repetition, position]. A further repetition does not change the earlier ones."""
        noise = np.random.default_rng(_NOISE_SEED).standard_normal(
            (self.repetition_count if self.positions else 0, MAX_POSITION_COUNT)
        )
        return self.measurement_matrix @ TRUE_SIGNAL + self.sigma * noise[:, : len(self.positions)]

    @cached_property
    def estimates(self) -> Matrix:
        """x̂ of each repetition. If B is singular, it is the maximum-likelihood estimate of least norm."""
        if not len(self.measurements):
            return np.empty((0, 2))
        return np.linalg.lstsq(self.measurement_matrix, self.measurements.T, rcond=1e-9)[0].T

    @property
    def inside_count(self) -> int:
        """The number of estimates within `RADIUS_95` of the true signal."""
        errors = (self.estimates - TRUE_SIGNAL) @ self.measurement_matrix.T
        return int((np.linalg.norm(errors, axis=1) <= RADIUS_95 * self.sigma).sum())

    def compute_fitted_line_sds(self, t: Vector) -> Vector:
        """Return the standard deviation of x̂₁ + x̂₂ `t`. B must have rank 2."""
        directions, sds = self._principal_axes
        return np.linalg.norm(build_measurement_matrix(t) @ directions.T * sds, axis=1)

    def compute_likelihood_contour(self, center: Vector, radius: float) -> Matrix:
        """Return the polygon on which ‖B(x − `center`)‖ = `radius` σ: an ellipse, or a strip at rank 1."""
        (minor_direction, major_direction), sds = self._principal_axes
        minor_radius, major_radius = radius * sds
        offset = (TRUE_SIGNAL - center) @ major_direction
        low, high = np.clip(offset + _MAX_CONTOUR_EXTENT * np.array([-1, 1]), -major_radius, major_radius)
        major = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, _CONTOUR_POINT_COUNT))) / 2
        minor = minor_radius * np.sqrt(np.maximum(1 - (major / major_radius) ** 2, 0))
        return (
            center
            + np.outer([*major, *major[::-1]], major_direction)
            + np.outer([*minor, *-minor[::-1]], minor_direction)
        )

    def compute_equally_likely_signals(self, slopes: Vector) -> Matrix:
        """Return the signals with `slopes` that fit the last Y best. B must have rank 1."""
        height = self.measurements[-1].mean()
        return np.column_stack([height - slopes * self.positions[0], slopes])

    @cached_property
    def _principal_axes(self) -> tuple[Matrix, Vector]:
        """B's right singular vectors as rows, and x̂'s standard deviation along each, which may be inf."""
        _, singular_values, directions = np.linalg.svd(self.measurement_matrix)
        sds = np.full(2, np.inf)
        sds[: self.rank] = self.sigma / singular_values[: self.rank]
        return directions, sds


def build_measurement_matrix(t: Vector) -> Matrix:
    return np.column_stack([np.ones(len(t)), t])


def parse_positions(text: str) -> tuple[float, ...]:
    """Return the positions in `text`, which has matched the pattern of `LINE_POSITIONS`."""
    return tuple(map(float, text.split()))


def with_positions(state: State, positions: Iterable[float]) -> State:
    """Return `state` with `positions`, clamped to ±1. A change discards Y, which belongs to the old B."""
    values = [round(min(max(float(t), -1.0), 1.0), _POSITION_DECIMALS) + 0.0 for t in positions]
    if tuple(values) == LineExperiment.from_state(state).positions:
        return state
    text = " ".join(f"{value:g}" for value in values[:MAX_POSITION_COUNT])
    return state.with_option(LINE_POSITIONS, text).without_option(LINE_REPETITION_COUNT)


def find_matching_preset_name(positions: tuple[float, ...]) -> str | None:
    for name, build_positions in POSITION_PRESETS.items():
        preset = sorted(build_positions(len(positions)))
        if np.allclose(preset, sorted(positions), rtol=0, atol=10.0**-_POSITION_DECIMALS):
            return name
    return None


def with_position_count(state: State, count: int) -> State:
    """Return `state` with `count` positions: in the same preset, or else truncated or repeated."""
    positions = LineExperiment.from_state(state).positions
    name = find_matching_preset_name(positions)
    return with_positions(state, POSITION_PRESETS[name](count) if name else np.resize(positions, count))


def with_more_repetitions(state: State, count: int = 1) -> State:
    experiment = LineExperiment.from_state(state)
    total = min(experiment.repetition_count + count, MAX_LINE_REPETITIONS)
    return state.with_option(LINE_REPETITION_COUNT, total) if experiment.positions else state


def explain_why_cannot_measure(state: State) -> str:
    """Return why `with_more_repetitions` would have no effect, or ""."""
    experiment = LineExperiment.from_state(state)
    if experiment.repetition_count >= MAX_LINE_REPETITIONS:
        return f"The experiment can be repeated {MAX_LINE_REPETITIONS:,} times."
    return "" if experiment.positions else "Place a measurement first."


def with_preset_positions(state: State, name: str) -> State:
    """Return `state` with its positions, or else the default number of them, in the preset `name`."""
    positions = LineExperiment.from_state(state).positions or parse_positions(LINE_POSITIONS.default)
    return with_positions(state, POSITION_PRESETS[name](len(positions)))

"""The guess that follows from dragging σ(x) at one x, by a handle on a plot."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from core.model.design import SIGMA
from core.util.arrays import Vector
from core.workspace.evaluation import Evaluation
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters

MAX_HANDLE_COUNT = 7
# Parameters move in steps of this fraction of their sliders' ranges, which makes them comparable.
_STEP_FRACTION, _MAX_STEP_COUNT = Fraction(1, 10), 60
# The weight of the dragged handle, relative to the stationary ones, and the ridge penalty on the steps.
_DRAGGED_WEIGHT, _STEP_PENALTY = 1e4, 0.01


def count_width_handles(snapshot: Snapshot, model_slice: ModelSlice) -> int:
    """Return one handle for each parameter of σ along the axis of `model_slice`, or 0 if all are locked."""
    names = _list_parameter_names(snapshot, model_slice)
    is_one_curve = not (model_slice.group_by or model_slice.has_category_axis)
    if not is_one_curve or snapshot.is_sigma_undefined or snapshot.state.locks.issuperset(names):
        return 0
    return min(len(names), MAX_HANDLE_COUNT)


@dataclass(frozen=True)
class WidthDrag:
    """The line in parameter space along which one handle moves, and the others stay if the locks allow."""

    start: Parameters
    start_log_sigma: float
    # The changes in log `Parameters.sigma` and in γ's slopes when log σ at the handle increases by 1.
    log_sigma_rate: float
    slope_rates: dict[str, Fraction]
    max_log_change: float

    @classmethod
    def from_handles(
        cls, snapshot: Snapshot, model_slice: ModelSlice, handles: Vector, handle_index: int
    ) -> WidthDrag:
        guess, mapping, start = snapshot.guess, snapshot.slider_mapping, snapshot.guess.parameters

        def compute_log_sigmas(parameters: Parameters) -> Vector:
            scale = Evaluation.from_parameters(snapshot.analysis, parameters).noise_scale
            return np.log(model_slice.compute_noise_sigmas(scale, handles[:, np.newaxis]))

        def take_step(name: str) -> Parameters:
            low, high = snapshot.get_slider_range(name)
            coordinate = mapping.compute_slider_coordinate(name, guess) + _STEP_FRACTION * (high - low)
            return mapping.compute_parameters_at_coordinate(name, guess, coordinate)

        names = _list_parameter_names(snapshot, model_slice)
        stepped = [take_step(name) for name in names if name not in snapshot.state.locks]
        start_logs = compute_log_sigmas(start)
        effects = np.column_stack([compute_log_sigmas(parameters) - start_logs for parameters in stepped])
        is_dragged = np.arange(len(handles)) == handle_index
        weights = np.where(is_dragged, _DRAGGED_WEIGHT, 1.0)
        step_counts = np.linalg.lstsq(
            np.vstack([effects * weights[:, np.newaxis], _STEP_PENALTY * np.eye(len(stepped))]),
            np.append(is_dragged * weights, np.zeros(len(stepped))),
        )[0]
        steps = list(zip(step_counts.tolist(), stepped, strict=True))
        return cls(
            start,
            float(start_logs[handle_index]),
            sum(count * math.log(end.sigma / start.sigma) for count, end in steps),
            {
                name: sum(
                    (Fraction(count) * (end.coefficients[name] - value) for count, end in steps), Fraction(0)
                )
                for name, value in guess.scale_slopes.items()
            },
            _MAX_STEP_COUNT / max(float(np.abs(step_counts).max()), 1.0),
        )

    def compute_guess_with_sigma(self, sigma: float) -> Parameters:
        """Return the guess whose σ at the dragged handle is `sigma`."""
        change = min(max(math.log(sigma) - self.start_log_sigma, -self.max_log_change), self.max_log_change)
        coefficients = dict(self.start.coefficients)
        for name, rate in self.slope_rates.items():
            coefficients[name] += Fraction(change) * rate
        return Parameters(coefficients, self.start.sigma * math.exp(change * self.log_sigma_rate))


def _list_parameter_names(snapshot: Snapshot, model_slice: ModelSlice) -> list[str]:
    """Return σ and the estimable slopes of γ whose terms depend on the axis of `model_slice`."""
    if not (fit := snapshot.analysis.scale_fit):
        return [SIGMA]
    basis = fit.scale_basis
    indices = basis.design.coefficient_indices_by_predictor.get(model_slice.axis_predictors[0].name, ())
    slopes = (
        fit.scale_parameter_names[j - 1] for j in sorted(indices) if basis.terms[j] not in basis.dependent
    )
    return [SIGMA, *slopes]

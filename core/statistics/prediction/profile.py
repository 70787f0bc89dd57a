"""The prediction at the fixed predictor values, and its profile along each predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from core.data.table import Column
from core.model.design import Design
from core.statistics.prediction.extrapolation import DataDomain, predict_with_warnings
from core.statistics.prediction.intervals import Predictor
from core.util.arrays import Matrix, Vector
from core.util.errors import InputError
from core.workspace.model_slice import get_default_predictor_value
from core.workspace.snapshot import Snapshot

_default_values_cache: WeakKeyDictionary[Design, dict[str, float]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PredictionsAlongPredictor:
    column: Column
    # The predictor's values: a grid, or each level.
    x: Vector
    predictions: Matrix


def get_fixed_predictor_values(snapshot: Snapshot) -> dict[str, float]:
    """Return each predictor's value: the user's, or else its default.

    The defaults are cached, because this runs on every frame and there may be thousands of predictors.
    """
    design = snapshot.least_squares.design
    defaults = _default_values_cache.get(design) or _default_values_cache.setdefault(
        design, {n: get_default_predictor_value(design, n) for n in design.coefficient_indices_by_predictor}
    )
    return defaults | {
        n: snapshot.get_fixed_predictor_value(design.columns[n])
        for n in snapshot.state.display.fixed_predictor_values
        if n in defaults
    }


def predict_point_with_warning(
    predictor: Predictor, domain: DataDomain, fixed_values: Mapping[str, float]
) -> tuple[Vector, str]:
    """Return the prediction at `fixed_values`, and a message if it is undefined or an extrapolation."""
    predictions, failures, extrapolations = predict_with_warnings(predictor, domain, fixed_values, 1)
    notes = [*((f"No prediction: {reason}", mask) for reason, mask in failures), *extrapolations]
    return predictions[0], next((message for message, mask in notes if np.any(mask)), "")


def validate_predictor_value_in_domain(
    design: Design, fixed_values: Mapping[str, float], name: str, value: float
) -> None:
    """Raise InputError if `value` of `name` is outside a term's domain, because other views also draw at
    it.
    """
    if not np.isfinite(
        design.evaluate_conditioned_design_matrix({**fixed_values, name: value}, 1)[
            :, design.coefficient_indices_by_predictor[name]
        ]
    ).all():
        raise InputError(
            f"The model has no value where {name} is {design.columns[name].format_value(value)}."
        )


def compute_x_range_including_fixed_value(column: Column, fixed_value: float) -> tuple[float, float]:
    """Return the range of `column`, extended to include `fixed_value`."""
    low, high = min(column.min_and_max[0], fixed_value), max(column.min_and_max[1], fixed_value)
    margin = 0.0 if high - low > 1e-14 * abs(high) else abs(high) / 10 or 1.0
    return low - margin, high + margin


def compute_predictions_along_predictors(
    predictor: Predictor,
    fixed_values: Mapping[str, float],
    ranges: Mapping[str, tuple[float, float]],
    point_count: int,
) -> list[PredictionsAlongPredictor]:
    """Return a profile for each predictor in `ranges`, computed in one batch because a drag changes them
    all.
    """
    design = predictor.design
    grids = {
        name: design.indicator_bases_by_predictor[name].values
        if name in design.indicator_bases_by_predictor
        else np.linspace(*bounds, point_count)
        for name, bounds in ranges.items()
    }
    offsets = np.cumsum([0, *map(len, grids.values())])
    slices = dict(zip(grids, map(slice, offsets[:-1], offsets[1:], strict=True), strict=True))
    values: dict[str, Vector | float] = dict(fixed_values)
    for name, grid in grids.items():
        values[name] = varied = np.full(offsets[-1], fixed_values[name], dtype=float)
        varied[slices[name]] = grid
    predictions = predictor.to_response_units(predictor.predict_on_fitted_scale(values, int(offsets[-1])))
    return [
        PredictionsAlongPredictor(design.columns[name], grid, predictions[slices[name]])
        for name, grid in grids.items()
    ]


def expand_range_to_predictions(
    low: float, high: float, predictions: Sequence[Matrix]
) -> tuple[float, float]:
    """Expand [`low`, `high`] to include `predictions`, by at most 60% of its width on each side."""
    values, max_margin = np.append(_collect_finite_values(predictions), [low, high]), 0.6 * (high - low)
    return float(max(values.min(), low - max_margin)), float(min(values.max(), high + max_margin))


def compute_response_axis_range(
    response: Column, current: Vector, predictions: Sequence[Matrix]
) -> tuple[float, float]:
    """Return a range that covers `response` and the bands, or only the bands if the profiles would look
    flat.
    """
    required = np.append(_collect_finite_values([current[:1]]), response.min_and_max)
    low, high = expand_range_to_predictions(
        float(required.min()), float(required.max()), [current, *predictions]
    )
    values = _collect_finite_values([current, *predictions])
    if len(values) and 0 < (span := np.ptp(values)) < (high - low) / 5:
        return float(values.min() - span / 4), float(values.max() + span / 4)
    return low, high


def _collect_finite_values(predictions: Sequence[Matrix]) -> Vector:
    return np.concatenate([array[np.isfinite(array)] for array in predictions])

"""The curves of pinned models, in the current model's slice and on its scale."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.fit.scale import NoiseScale
from core.model.design import Design
from core.util.arrays import Matrix, Vector
from core.util.cache import LruCache
from core.workspace.model_slice import ModelSlice, can_extrapolate, get_default_predictor_value
from core.workspace.state import PinnedModel


@dataclass(frozen=True, eq=False)
class PinnedModelCurve:
    pin: PinnedModel
    current_design: Design
    # The slice's fixed values, plus defaults for the pin's other predictors.
    fixed_predictor_values: dict[str, float]
    axis_predictors: tuple[str, ...]
    grouping_predictor: str
    # Whether the curve is linear on the pin's own scale.
    _is_linear: bool
    _mean_cache: LruCache[Vector] = field(default_factory=lambda: LruCache(32))

    @property
    def has_same_response_transform(self) -> bool:
        return self.pin.fit.design.model.outcome == self.current_design.model.outcome

    @property
    def is_linear(self) -> bool:
        return self._is_linear and self.has_same_response_transform

    @property
    def noise_scale(self) -> NoiseScale | None:
        """The noise scale. None for a perfect fit, or under another transform of y, where it is not
        Gaussian.
        """
        fit = self.pin.fit
        return (
            fit.build_noise_scale(fit.sigma_mle)
            if self.has_same_response_transform and fit.sigma_mle
            else None
        )

    def predict_response(self, x: Matrix, level: float | None = None) -> Vector:
        """Return the mean at each row of `x`, or the median on another scale.

        NaN outside the pin's domain.
        """
        return self._mean_cache.get_or_compute(
            (x.tobytes(), level), lambda: self._predict_response_uncached(x, level)
        )

    def _predict_response_uncached(self, x: Matrix, level: float | None) -> Vector:
        fit, design = self.pin.fit, self.pin.fit.design
        values: dict[str, Vector | float] = {
            **self.fixed_predictor_values,
            **dict(zip(self.axis_predictors, x.T, strict=True)),
        }
        if self.grouping_predictor:
            values[self.grouping_predictor] = (
                get_default_predictor_value(self.current_design, self.grouping_predictor)
                if level is None
                else level
            )
        is_defined = np.ones(len(x), dtype=bool)
        for column in design.predictor_columns:
            value, (low, high) = values[column.name], column.min_and_max
            if levels := design.indicator_bases_by_predictor.get(column.name):
                # Levels on an axis are drawn as steps, so the pin must have the nearest level.
                axis_levels = self.current_design.indicator_bases_by_predictor.get(
                    column.name, levels if column.name in self.axis_predictors else None
                )
                is_defined &= np.isin(
                    axis_levels.values[axis_levels.find_nearest_level_indices(value)]
                    if axis_levels
                    else value,
                    levels.values,
                )
            elif not can_extrapolate(design, column.name):
                is_defined &= (low <= value) & (value <= high)
        with np.errstate(all="ignore"):
            mean = (
                design.response_center
                + design.evaluate_conditioned_design_matrix(values, len(x)) @ fit.conditioned_coefficients
            )
            if (
                not self.has_same_response_transform
                and design.response_transform
                and self.current_design.response_transform
            ):
                original = design.response_transform.to_original_units(mean)
                # Reject values outside the range of the transform, such as a negative square root.
                tolerance = 1e-9 * np.ptp(design.response.min_and_max)
                is_defined &= np.isclose(
                    design.response_transform.transform_response(original), mean, 1e-6, tolerance
                )
                mean = self.current_design.response_transform.transform_response(original)
        return np.where(is_defined & np.isfinite(mean), mean, np.nan)


_curve_cache: WeakKeyDictionary[ModelSlice, LruCache[list[PinnedModelCurve]]] = WeakKeyDictionary()


def get_pinned_curves(model_slice: ModelSlice, pins: tuple[PinnedModel, ...]) -> list[PinnedModelCurve]:
    """Return the curves of those `pins` that are defined somewhere in `model_slice`."""
    if not pins:
        return []
    cache = _curve_cache.setdefault(model_slice, LruCache(2))
    return cache.get_or_compute(
        pins, lambda: [curve for pin in pins if (curve := _build_pinned_curve(model_slice, pin))]
    )


def _build_pinned_curve(model_slice: ModelSlice, pin: PinnedModel) -> PinnedModelCurve | None:
    current_design, design = model_slice.design, pin.fit.design
    if current_design.model.outcome != design.model.outcome and not (
        current_design.model.response_name == design.model.response_name
        and current_design.response_transform
        and design.response_transform
    ):
        return None
    for column in design.predictor_columns:
        # A reloaded file may have different level codes.
        current_column = current_design.columns.get(column.name, column)
        if current_column.kind is not column.kind or any(
            a != b for a, b in zip(current_column.levels, column.levels, strict=False)
        ):
            return None
    defaults = {name: get_default_predictor_value(design, name) for name in design.model.predictor_names}
    axis_predictors = tuple(
        column.name if column.name in current_design.columns else "" for column in model_slice.axis_predictors
    )
    curve = PinnedModelCurve(
        pin,
        current_design,
        {**defaults, **model_slice.fixed_predictor_values},
        axis_predictors,
        model_slice.group_by,
        replace(model_slice, design=design).is_linear_in_axis_predictors,
    )
    is_visible = any(
        np.isfinite(curve.predict_response(model_slice.plotted_predictor_values[:200], group.level)).any()
        for group in model_slice.groups
    )
    return curve if is_visible else None

"""How σ varies within a slice of the model, for the choice of axes and meshes."""

from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.fit.scale import NoiseScale
from core.util.arrays import Vector
from core.util.cache import LruCache
from core.workspace.model_slice import ModelSlice

# The least reference σ, as a fraction of a wide σ. Below it, the wide densities would look flat: those of a
# whole surface, and those of a few separate curves, which have less space.
_MIN_SURFACE_SIGMA_RATIO, _MIN_CURVE_SIGMA_RATIO = 1 / 12, 1 / 4
_WIDE_SIGMA_QUANTILE, _SAMPLE_SIZE = 0.9, 256

_reference_sigma_caches: WeakKeyDictionary[ModelSlice, LruCache[float]] = WeakKeyDictionary()


def does_sigma_vary_in_slice(model_slice: ModelSlice, scale: NoiseScale) -> bool:
    """Return whether `scale` depends on the first axis predictor of `model_slice`, or on its groups."""
    names = scale.varying_column_names
    return model_slice.axis_predictors[0].name in names or model_slice.group_by in names


def does_sigma_vary_along_curve(model_slice: ModelSlice, scale: NoiseScale) -> bool:
    """Return whether `scale` depends on a first axis predictor that is numeric."""
    return model_slice.axis_predictors[0].name in scale.varying_column_names and (
        not model_slice.has_category_axis
    )


def compute_reference_sigma(model_slice: ModelSlice, scale: NoiseScale, x: Vector | None = None) -> float:
    """Return the σ whose density should fill a density axis: the least in the slice, unless it is extreme.

    `model_slice` has one axis. `x` is where densities are drawn, and defaults to the range of the data.
    """
    if not scale.varying_column_names:
        return scale.typical_sigma

    def compute_from_sample() -> float:
        column = model_slice.axis_predictors[0]
        stride = len(column.values) // _SAMPLE_SIZE + 1
        points = (np.append(column.values[::stride], column.min_and_max) if x is None else x)[:, np.newaxis]
        levels = {group.level for group in model_slice.groups}
        sigmas = np.concatenate([model_slice.compute_noise_sigmas(scale, points, level) for level in levels])
        min_ratio = _MIN_SURFACE_SIGMA_RATIO if x is None else _MIN_CURVE_SIGMA_RATIO
        return float(max(sigmas.min(), min_ratio * np.quantile(sigmas, _WIDE_SIGMA_QUANTILE)))

    cache = _reference_sigma_caches.setdefault(model_slice, LruCache(6))
    return cache.get_or_compute((scale, None if x is None else x.tobytes()), compute_from_sample)


def space_knots_by_sigma(model_slice: ModelSlice, scale: NoiseScale, grid: Vector, count: int) -> Vector:
    """Return `count` values over the range of the fine `grid`, closer where log σ changes quickly.

    The height is 1/σ, so a mesh with equal steps would lie far above it where σ is small.
    """
    log_steps = np.abs(np.diff(np.log(model_slice.compute_noise_sigmas(scale, grid[:, np.newaxis]))))
    distances = np.append(0, np.cumsum(1 / len(log_steps) + log_steps / max(log_steps.sum(), 2)))
    return np.interp(np.linspace(0, distances[-1], count), distances, grid)

"""Automatic motion for talks and animations. A phase runs from 0 to 1 and then repeats."""

import math
from dataclasses import replace

from core.data.generator import GeneratorParameters
from core.workspace.state import Camera

_INTERPOLATED_FIELDS = (
    "intercept",
    "sigma",
    "curvature",
    "heteroscedasticity",
    "tails",
    "skew",
    "outliers",
    "autocorrelation",
    "correlation",
)


def compute_slider_sweep_fraction(start: float, phase: float, amplitude: float = 0.3) -> float:
    """Return the slider fraction at `phase` of one sinusoidal sweep about `start`, upwards first."""
    wave = math.sin(2 * math.pi * phase)
    return start + wave * min(1 - start if wave > 0 else start, amplitude)


def interpolate_generator_parameters(
    start: GeneratorParameters, end: GeneratorParameters, fraction: float
) -> GeneratorParameters | None:
    """Interpolate from `start` to `end` by `fraction`. Return None if they are different samples."""
    if replace(start, **{name: getattr(end, name) for name in _INTERPOLATED_FIELDS}) != end:
        return None
    endpoints = {name: (getattr(start, name), getattr(end, name)) for name in _INTERPOLATED_FIELDS}
    return replace(
        end, **{name: last + (1 - fraction) * (first - last) for name, (first, last) in endpoints.items()}
    )


def interpolate_camera(start: Camera, end: Camera, fraction: float) -> Camera:
    """Interpolate from `start` to `end` by `fraction`, with the azimuth along the shorter arc."""
    azimuth_change = (end.azimuth - start.azimuth + 180) % 360 - 180
    return Camera(
        (start.azimuth + fraction * azimuth_change) % 360,
        start.elevation + fraction * (end.elevation - start.elevation),
        start.zoom * (end.zoom / start.zoom) ** fraction,
    )


def rotate_camera_azimuth(camera: Camera, phase: float) -> Camera:
    return replace(camera, azimuth=(camera.azimuth + 360 * phase) % 360)

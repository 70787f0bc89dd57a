"""Interpolation between colours."""

from functools import lru_cache

import numpy as np

from core.util.arrays import Matrix
from gui.rendering.marks import parse_rgb


@lru_cache(maxsize=256)
def mix_colors(start: str, end: str, fraction: float) -> str:
    """Return the colour at `fraction` of the way from `start` to `end`."""
    pairs = zip(parse_rgb(start), parse_rgb(end), strict=True)
    return "#" + bytes(round(low + fraction * (high - low)) for low, high in pairs).hex().upper()


@lru_cache(maxsize=64)
def interpolate_rgb_color_ramp(stops: tuple[str, ...], count: int = 256) -> Matrix:
    """Return `count` colours at equal steps through `stops`, as [colour, rgb] from 0 to 255."""
    positions = np.linspace(0, len(stops) - 1, count)
    channels = np.array([parse_rgb(stop) for stop in stops]).T
    return np.column_stack([np.interp(positions, range(len(stops)), channel) for channel in channels])


def interpolate_hex_color_ramp(stops: tuple[str, ...], count: int) -> list[str]:
    return [
        f"#{bytes(rgb).hex().upper()}"
        for rgb in np.rint(interpolate_rgb_color_ramp(stops, count)).astype(np.uint8)
    ]

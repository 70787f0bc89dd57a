"""Marker shapes for the best fit and for each level, so that colour is not the only cue."""

import numpy as np

# Corner offsets for a radius of one pixel.
DIAMOND = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])

type Corners = tuple[tuple[float, float], ...]


def _build_polygon_corners(radii: list[float], repeat_count: int, start_degrees: float = 0) -> Corners:
    """Return corners at equal angles clockwise from the top, with `radii` repeated `repeat_count` times."""
    distances = np.tile(radii, repeat_count)
    angles = np.radians(start_degrees + np.linspace(0, 360, len(distances), endpoint=False))
    return tuple(
        zip((distances * np.sin(angles)).tolist(), (-distances * np.cos(angles)).tolist(), strict=True)
    )


# Of about equal area: circle, triangle, square, diamond, inverted triangle, two crosses and a star.
LEVEL_SHAPES: tuple[Corners, ...] = (
    (),
    _build_polygon_corners([1.5], 3),
    _build_polygon_corners([1.25], 4, 45),
    _build_polygon_corners([1.3], 4),
    _build_polygon_corners([1.5], 3, 60),
    _build_polygon_corners([1.35, 1.35, 0.55], 4, 30),
    _build_polygon_corners([1.35, 1.35, 0.55], 4, -15),
    _build_polygon_corners([1.55, 0.7], 5),
)

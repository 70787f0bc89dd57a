"""Clipping of a density surface that exceeds the canvas, since the z axis is fixed while σ is dragged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from core.plot_data.density_surface import DensitySurface
from core.util.arrays import Matrix
from core.util.text import format_number
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Panel
from gui.rendering.viewport3d import Viewport3D
from gui.style import theme
from gui.style.theme import CAPTION

# In multiples of the bounding box's height.
_CANDIDATE_MAX_HEIGHTS = np.linspace(1, 3, 41)
# Margins in pixels. The top margin leaves space for the clipping note.
_SIDE_MARGIN, _TOP_MARGIN = 8, 26


@dataclass(frozen=True)
class _ClippedViewport(Viewport3D):
    max_height: float

    def project_unit_cube_to_pixels(self, normalized_points: Matrix) -> Matrix:
        """Project `normalized_points` after clamping their height to `max_height`."""
        return super().project_unit_cube_to_pixels(
            np.minimum(normalized_points, [np.inf, np.inf, self.max_height])
        )


def clamp_viewport_surface_height(surfaces: list[DensitySurface], viewport: Viewport3D) -> Viewport3D:
    """Return `viewport`, or a copy that clamps heights if a peak of `surfaces` would leave the canvas."""
    peak = viewport.z.value_to_fraction(max((surface.peak_density for surface in surfaces), default=0))
    if peak <= 1:
        return viewport
    mode_lines = (surface.compute_constant_residual_segments(np.zeros(1)) for surface in surfaces)
    points = np.concatenate([line[is_in_domain] for line, is_in_domain in mode_lines])
    peak_points = np.repeat(
        viewport.normalize_to_unit_cube(points.reshape(1, -1, 3)),
        len(_CANDIDATE_MAX_HEIGHTS),
        axis=0,
    )
    peak_points[..., 2] = _CANDIDATE_MAX_HEIGHTS[:, np.newaxis]
    pixels = viewport.project_unit_cube_to_pixels(peak_points)
    is_visible = (pixels >= [_SIDE_MARGIN, _TOP_MARGIN]) & (
        pixels <= [viewport.width - _SIDE_MARGIN, viewport.height]
    )
    max_height = float(
        _CANDIDATE_MAX_HEIGHTS[np.logical_and.accumulate(is_visible.all(axis=(1, 2)))].max(initial=1)
    )
    return viewport if peak <= max_height else _get_clipped_viewport(viewport, max_height)


def build_clipped_peak_note_marks(surfaces: list[DensitySurface], viewport: Viewport3D) -> Iterator[Mark]:
    if isinstance(viewport, _ClippedViewport):
        message = f"Cut off. The peak is {format_number(max(surface.peak_density for surface in surfaces))}"
        line = (text.Run(message, replace(CAPTION, is_tabular=True), theme.current.text),)
        label = Label("cut off", 8, 11, line, (0, 0.5))
        yield from (Panel("cut off", label.bounding_rect.adjusted(-7, -5, 7, 5), theme.current.well), label)


@lru_cache(maxsize=2)
def _get_clipped_viewport(viewport: Viewport3D, max_height: float) -> Viewport3D:
    """Return a copy of `viewport` clamped to `max_height`, cached so that its layout is computed once."""
    return _ClippedViewport(
        *viewport.axes, viewport.width, viewport.height, viewport.box, viewport.camera, max_height
    )

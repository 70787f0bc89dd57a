"""Marks of a model over two predictors: a plane or a shaded curved sheet, clipped to the box."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.util.arrays import Matrix, Vector
from core.workspace.model_slice import ModelSlice
from core.workspace.slice_groups import SliceGroup
from gui.plotting import model_slices
from gui.plotting.group_styles import ModelStyle
from gui.rendering.box_clipping import (
    clip_polyline_to_unit_z_range,
    clip_quads_to_unit_z_range,
    clip_segments_to_unit_z_range,
)
from gui.rendering.color_ramps import interpolate_rgb_color_ramp, mix_colors
from gui.rendering.marks import Curve, Mark, Mesh, Pen, Segments, build_single_color_mesh
from gui.rendering.viewport3d import Viewport3D
from gui.style import theme

_GRID_DIVISION_COUNT = 8
# Cells along each axis of a curved sheet, at rest and during a gesture.
_FINE_CELL_COUNT, _COARSE_CELL_COUNT = 40, 16
_MAX_STRIP_CELL_COUNT = 600
_SHADE_COUNT = 48
# In box heights. It keeps the interpolation to the box's faces accurate.
_MAX_HEIGHT = 1e6


@dataclass(frozen=True, eq=False)
class SheetGrid:
    """The points of the floor at which one group's model is evaluated."""

    viewport: Viewport3D
    # Predictor values, as [piece, x index, y index, xy].
    floor_points: Matrix
    is_planar: bool

    @classmethod
    def from_group(
        cls, model_slice: ModelSlice, group: SliceGroup, viewport: Viewport3D, is_moving: bool
    ) -> SheetGrid:
        bounds = model_slices.compute_visible_group_bounds(model_slice, group, viewport.axes[:2])
        is_planar = model_slice.is_linear_in_axis_predictors
        cell_count = _COARSE_CELL_COUNT if is_moving else _FINE_CELL_COUNT
        if is_planar or (is_moving and len(model_slice.groups) > 2):
            cell_count = _GRID_DIVISION_COUNT
        cell_count = max(1, min(cell_count, _MAX_STRIP_CELL_COUNT // max(len(bounds), 1)))
        x, y = (
            np.linspace(
                bounds[:, axis, 0],
                bounds[:, axis, 1],
                2 if axis in model_slice.group_layout.categorical_axis_indices else cell_count + 1,
                axis=1,
            )
            for axis in (0, 1)
        )
        return cls(viewport, np.stack(np.broadcast_arrays(x[:, :, None], y[:, None, :]), axis=-1), is_planar)

    @property
    def predictor_values(self) -> Matrix:
        return self.floor_points.reshape(-1, 2)

    def build_surface_marks(self, means: Vector, style: ModelStyle, is_alone: bool) -> Iterator[Mark]:
        """Yield the fill, grid and outline of the sheet with the heights `means` at `predictor_values`."""
        grid, project = self._normalize_points(means), self.viewport.project_unit_cube_to_pixels
        quads = self._build_quads(grid)
        clipped, sources, cut_edges = clip_quads_to_unit_z_range(quads)
        if self.is_planar:
            yield build_single_color_mesh(
                "guess plane", project(clipped), style.ramp[3], 0.26 if is_alone else 0.2
            )
        else:
            rgba = self._compute_shaded_quad_colors(quads, style, 0.6 if is_alone else 0.4)[sources]
            order = np.argsort(
                -(clipped.mean(axis=1) * self.viewport.box.sides) @ self.viewport.camera_basis[2]
            )
            yield Mesh("guess plane", project(clipped[order]), rgba[order])
        grid_lines = [np.empty((0, 2, 3))]
        for lines in (grid, grid.swapaxes(1, 2)):
            stride = max(1, (lines.shape[1] - 1) // _GRID_DIVISION_COUNT) * (1 if is_alone else 2)
            grid_lines.append(
                _split_into_segments(
                    lines[:, stride:-1:stride][:, :, [0, -1] if self.is_planar else slice(None)]
                )
            )
        yield Segments(
            "guess mesh",
            self._clip_and_project_segments(np.concatenate(grid_lines)),
            Pen(style.color, 0.8, 0.3),
        )
        outline = np.concatenate([_split_into_segments(self._extract_boundary_polylines(grid)), cut_edges])
        yield Segments(
            "guess", self._clip_and_project_segments(outline), Pen(style.color, 2 if is_alone else 1.5)
        )

    def build_outline_marks(self, role: str, means: Vector, pen: Pen) -> Iterator[Mark]:
        """Yield the boundary of the sheet with the heights `means`, which may contain NaN."""
        grid = self._normalize_points(means)
        boundaries = self._extract_boundary_polylines(grid, keeps_every_point=True)
        if len(grid) != 1:
            yield Segments(role, self._clip_and_project_segments(_split_into_segments(boundaries)), pen)
            return
        # Continuous polylines, so that dash patterns do not restart.
        for polyline in clip_polyline_to_unit_z_range(boundaries[0]):
            yield Curve(role, self.viewport.project_unit_cube_to_pixels(polyline), pen)

    def _normalize_points(self, means: Vector) -> Matrix:
        heights = means.reshape(*self.floor_points.shape[:3], 1)
        points = self.viewport.normalize_to_unit_cube(np.concatenate([self.floor_points, heights], axis=-1))
        return np.clip(points, -_MAX_HEIGHT, _MAX_HEIGHT)

    def _build_quads(self, grid: Matrix) -> Matrix:
        grid = _select_grid_corners(grid) if self.is_planar else grid
        corners = grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, 1:, 1:], grid[:, :-1, 1:]
        return np.stack(corners, axis=3).reshape(-1, 4, 3)

    def _extract_boundary_polylines(self, grid: Matrix, keeps_every_point: bool = False) -> Matrix:
        grid = _select_grid_corners(grid) if self.is_planar and not keeps_every_point else grid
        return np.concatenate([grid[:, 0], grid[:, 1:, -1], grid[:, -1, -2::-1], grid[:, -2::-1, 0]], axis=1)

    def _clip_and_project_segments(self, segments: Matrix) -> Matrix:
        clipped, is_kept = clip_segments_to_unit_z_range(segments)
        return self.viewport.project_unit_cube_to_pixels(clipped[is_kept])

    def _compute_shaded_quad_colors(
        self, quads: Matrix, style: ModelStyle, alpha: float
    ) -> NDArray[np.uint8]:
        """Return the RGBA of each of `quads`, from its lighting relative to the rest of the sheet."""
        light = self.viewport.compute_light_cosines(self.viewport.compute_quad_normals(quads))
        # A gentle curvature changes the lighting little, so its contrast is raised.
        brightness = (
            np.clip(0.55 + (light - light.mean()) / max(4 * light.std(), 0.3), 0, 1) if len(light) else light
        )
        is_dark = theme.current.is_dark
        stops = (
            (style.ramp[0], style.ramp[2], mix_colors(style.color, "#FFFFFF", 0.15))
            if is_dark
            else style.ramp[::-1]
        )
        rgba = np.full((len(quads), 4), round(255 * alpha), dtype=np.uint8)
        rgba[:, :3] = interpolate_rgb_color_ramp(stops, _SHADE_COUNT)[
            np.rint((_SHADE_COUNT - 1) * brightness).astype(int)
        ]
        return rgba


def _select_grid_corners(grid: Matrix) -> Matrix:
    return grid[:, [0, -1]][:, :, [0, -1]]


def _split_into_segments(polylines: Matrix) -> Matrix:
    """Return the segments of `polylines`, which are indexed [..., point, xyz]."""
    return np.stack([polylines[..., :-1, :], polylines[..., 1:, :]], axis=-2).reshape(-1, 2, 3)

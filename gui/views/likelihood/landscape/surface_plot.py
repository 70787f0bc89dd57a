"""The loss landscape as a 3D surface: a bowl or a dome cut off at one level, or the hill of L."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent

from core.util.arrays import Matrix, Vector
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import parameter_plots, pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler, Plot3D, PlotWithoutRows
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.axis import Axis
from gui.rendering.color_ramps import interpolate_rgb_color_ramp
from gui.rendering.marks import Area, CachedLayer, Mark, Markers, MarkerStyle, Mesh, Pen, Segments
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.runtime.message import MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.landscape.height_scale import HeightScale
from gui.views.likelihood.landscape.landscape_frame import LandscapeFrame, build_contour_curves_within_bounds

# Pixel penalty for moving across the whole window, so the marker does not jump to the opposite side.
_JUMP_PENALTY = 60.0
# The contours, as fractions of the height from the minimum to the rim.
_CONTOUR_HEIGHTS = np.linspace(0, 1, 6)[1:] ** 1.5
_RELATIVE_LIKELIHOOD_CONTOURS = np.array([0.9, 0.7, 0.5, 0.3, 0.1])


class LossSurfacePlot(PlotWithoutRows[Viewport3D], Plot3D):
    box = BoundingBox((1.0, 1.0, 0.6), 5.0)
    camera_presets: ClassVar = {"From above": Camera(90, 90), "From the side": Camera(90, 6)}

    def __init__(self, scene: LandscapeFrame) -> None:
        self.scene = scene

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        """Return a camera that looks across the major axis, so that the rim is wide and the wall shows."""
        x_extent, y_extent = (
            self.scene.height_field.surface.standard_error_ellipse_matrix
            / self.scene.height_field.bounds.size[:, np.newaxis]
        )
        return Camera(66 if x_extent @ y_extent < 1e-9 else 114, 39)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.scene.axes

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return self.scene.build_legend_entries()

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        return self.scene.caption

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        scene, palette, color, project = (
            self.scene,
            theme.current,
            pens.get_guess_or_best_fit_color(snapshot),
            partial(self._project_surface_points_to_pixels, viewport),
        )
        is_rotating = snapshot.gesture_start_snapshot.state.display.cameras != snapshot.state.display.cameras
        is_moving = is_rotating or scene.is_surface_changing or scene.height_scale.start is not None
        key = scene.height_field, scene.height_scale, viewport, palette, is_moving
        yield CachedLayer(
            "bowl",
            key,
            lambda: self._build_surface_mesh_and_contour_marks(viewport, is_moving),
            supersampled=not is_moving,
        )
        yield from scene.build_trail_and_descent_marks(project)
        handles = self._compute_surface_and_floor_handle_pixels(viewport)
        yield Segments("plumb line", handles[np.newaxis], Pen(color, 1.2, 0.8, (3, 2)))
        yield Markers("foot", handles[1:], MarkerStyle(2.6, palette.card, color, 1.6))
        yield from scene.build_markers_and_downhill_arrow(
            project, QRectF(0, 0, viewport.width, viewport.height)
        )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport3D, position: QPointF) -> bool:
        """Return whether `position` is on the guess's marker or on its projection onto the floor."""
        return (
            find_nearest_point_index(
                self._compute_surface_and_floor_handle_pixels(viewport), position, parameter_plots.HIT_RADIUS
            )
            is not None
        )

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport3D, event: QMouseEvent
    ) -> DragHandler | None:
        """Start dragging the marker over the surface, or its projection over the base plane."""
        handle_index = find_nearest_point_index(
            self._compute_surface_and_floor_handle_pixels(viewport),
            event.position(),
            parameter_plots.HIT_RADIUS,
        )
        if handle_index is None or event.button() != Qt.MouseButton.LeftButton:
            return None
        project = partial(
            self._project_floor_points_to_pixels if handle_index else self._project_surface_points_to_pixels,
            viewport,
        )
        grab_offset, current = (
            self._compute_surface_and_floor_handle_pixels(viewport)[handle_index]
            - event.position().toTuple(),
            self.scene.normalized_guess_position,
        )
        search_offsets = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2), axis=-1).reshape(-1, 2)

        def drag_guess_to_pointer(position: QPointF) -> None:
            nonlocal current
            for size in 0.3 * 0.4 ** np.arange(6):
                candidates = np.clip(current + size * search_offsets, 0, 1)
                distances = np.hypot(*(project(candidates) - grab_offset - position.toTuple()).T)
                current = candidates[
                    np.hypot(distances, _JUMP_PENALTY * np.hypot(*(candidates - current).T)).argmin()
                ]
            self.scene.move_guess_to_normalized_position(store, current)

        return drag_guess_to_pointer

    def _compute_surface_and_floor_handle_pixels(self, viewport: Viewport3D) -> Matrix:
        marker = self.scene.normalized_guess_position[np.newaxis]
        return np.vstack(
            [
                self._project_surface_points_to_pixels(viewport, marker),
                self._project_floor_points_to_pixels(viewport, marker),
            ]
        )

    def _project_floor_points_to_pixels(self, viewport: Viewport3D, normalized: Matrix) -> Matrix:
        return viewport.project_unit_cube_to_pixels(
            self._to_normalized_3d_coordinates(viewport, normalized, None)
        )

    def _project_surface_points_to_pixels(self, viewport: Viewport3D, normalized: Matrix) -> Matrix:
        height_field, normalized = self.scene.height_field, np.clip(normalized, 0, 1)
        if len(normalized) * height_field.surface.terms_per_point > 200_000:
            heights = height_field.estimate_heights_at_points(normalized)
        else:
            heights = height_field.surface.compute_nll_or_rss(
                height_field.bounds.from_unit_square(normalized)
            )
        return viewport.project_unit_cube_to_pixels(
            self._to_normalized_3d_coordinates(viewport, normalized, heights)
        )

    def _to_normalized_3d_coordinates(
        self, viewport: Viewport3D, normalized: Matrix, losses: Matrix | None
    ) -> Matrix:
        """Return normalised 3D coordinates at `losses`, clipped to the z axis, or else on the floor."""
        x, y, z = self.scene.axes
        heights = viewport.z.low if losses is None else self.scene.height_scale.to_heights(losses)
        values = (
            x.fraction_to_value(normalized[..., 0]),
            y.fraction_to_value(normalized[..., 1]),
            np.clip(heights, viewport.z.low, z.high),
        )
        return viewport.normalize_to_unit_cube(np.stack(np.broadcast_arrays(*values), axis=-1))

    def _find_contour_and_rim_radii(self, scale: HeightScale) -> Matrix:
        """Return the fraction of each ray at each contour, and last at the rim, as [contour, ray]."""
        field = self.scene.height_field
        levels: Vector
        if scale.kind is HeightKind.LIKELIHOOD:
            levels = np.append(field.min_height - np.log(_RELATIVE_LIKELIHOOD_CONTOURS), field.heights.max())
        else:
            top = scale.axis.high if scale.kind is HeightKind.NLL else -scale.axis.low
            levels = np.append(field.min_height + _CONTOUR_HEIGHTS * (top - field.min_height), top)
        return np.array([field.find_ray_fractions_at_level(level) for level in levels])

    def _build_surface_mesh_and_contour_marks(self, viewport: Viewport3D, is_coarse: bool) -> Iterator[Mark]:
        palette, height_field, scale = theme.current, self.scene.height_field, self.scene.height_scale
        end_radii, start_radii = (self._find_contour_and_rim_radii(s) for s in (scale, scale.start or scale))
        *contour_list, rim_radii = start_radii + scale.fraction * (end_radii - start_radii)
        contour_radii = np.array(contour_list)
        # The hill of L has a curved skirt, which needs more steps than a bowl.
        step_count = (7 if is_coarse else 17) + 16 * bool(scale.get_kind_weight(HeightKind.LIKELIHOOD))
        for radii in () if is_coarse else contour_radii:
            yield from build_contour_curves_within_bounds(
                "floor contour",
                self._project_floor_points_to_pixels(viewport, height_field.compute_points_along_rays(radii)),
                radii,
                Pen(palette.axis, 1.0, 0.45),
            )
        mesh_radii = np.linspace(0, 1, step_count)[:, np.newaxis] * rim_radii
        grid = self._to_normalized_3d_coordinates(
            viewport,
            height_field.compute_points_along_rays(mesh_radii),
            height_field.interpolate_heights_along_rays(mesh_radii),
        )
        yield _build_shaded_surface_mesh(
            viewport, grid[:, :: 3 if is_coarse else 1], 1 - scale.get_kind_weight(HeightKind.NLL)
        )
        line_color = palette.loss_colors[-1 if palette.is_dark else 0]
        boundary = viewport.project_unit_cube_to_pixels(grid[-1])
        yield from build_contour_curves_within_bounds(
            "rim", boundary, np.zeros(len(boundary)), Pen(line_color, 1.8)
        )
        contours = viewport.project_unit_cube_to_pixels(
            self._to_normalized_3d_coordinates(
                viewport,
                height_field.compute_points_along_rays(contour_radii),
                height_field.interpolate_heights_along_rays(contour_radii),
            )
        )
        for points, radii in zip(contours, contour_radii, strict=True):
            yield from build_contour_curves_within_bounds("contour", points, radii, Pen(line_color, 1.0, 0.6))
        if height_field.confidence_boundary_ray_fractions is not None:
            points = self._project_surface_points_to_pixels(
                viewport,
                height_field.compute_points_along_rays(height_field.confidence_boundary_ray_fractions),
            )
            if not scale.get_kind_weight(HeightKind.LIKELIHOOD):  # A flat disc would cut through the hill.
                yield Area("region", points, palette.best, 0.2)
            yield from build_contour_curves_within_bounds(
                "region edge",
                points,
                height_field.confidence_boundary_ray_fractions,
                pens.make_best_fit_pen(1.6),
            )


def _build_shaded_surface_mesh(viewport: Viewport3D, grid: Matrix, hill_weight: float) -> Mesh:
    """Return a shaded, depth-sorted mesh from `grid`: normalised coordinates as [step, ray, xyz].

    `hill_weight` runs from 0 for a bowl to 1 for a hill.
    """
    next_ray = np.roll(grid, -1, axis=1)
    quads = np.stack([grid[:-1], grid[1:], next_ray[1:], next_ray[:-1]], axis=2).reshape(-1, 4, 3)
    normals, centroids = viewport.compute_quad_normals(quads), quads.mean(axis=1)
    sight_lines = (centroids - viewport.normalize_to_unit_cube(viewport.camera_position)) * viewport.box.sides
    is_inner_side = (normals * sight_lines).sum(axis=1) < 0
    light = viewport.compute_light_cosines(normals) * np.where(is_inner_side, 1, -1)
    bottom = grid[..., 2].min()
    heights = (centroids[:, 2] - bottom) / max(1 - bottom, 1e-9)
    if not theme.current.is_dark:  # A pale peak would vanish against the card.
        heights += hill_weight * (1 - 2 * heights)
    ramp = interpolate_rgb_color_ramp(theme.current.loss_colors)
    rgba = np.empty((len(quads), 4), dtype=np.uint8)
    rgba[:, :3] = ramp[np.rint(255 * np.clip(heights, 0, 1) ** 0.8).astype(int)] * (
        0.84 + 0.16 * light[:, np.newaxis]
    )
    # The near wall is translucent, so that the minimum is visible from any side.
    rgba[:, 3] = np.where(is_inner_side, 235, 130)
    order = np.argsort(-sight_lines @ viewport.camera_basis[2])
    return Mesh("bowl", viewport.project_unit_cube_to_pixels(quads[order]), rgba[order])

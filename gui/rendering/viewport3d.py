"""A 3D viewport: three axes in a box, seen through a camera. Both renderers use its projection."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QRectF

from core.util.arrays import Matrix, Vector
from core.workspace.state import Camera
from gui.rendering import text
from gui.rendering.axes3d import UNIT_CUBE_CORNERS, Axes3D
from gui.rendering.axis import Axis, typeset_tick_label
from gui.rendering.fading import smoothstep
from gui.rendering.marks import Mark

# The largest horizontal and vertical stretch that the box may have, to fill its view.
_MAX_STRETCH = np.array([1.8, 1.35])
# The same when seen from above as a 2D plot.
_MAX_2D_STRETCH = np.array([2.6, 1.5])
# How far a corner may extend into a margin: a fraction of its height beyond the next corner, and in pixels.
_CORNER_OVERHANG_FRACTION, _MAX_OVERHANG = 0.45, 18
# A finite substitute for an orthographic camera's distance, large enough to give the same depth order.
_MAX_EYE_DISTANCE = 1e6
# From the upper left, in camera coordinates (right, up, forward).
_LIGHT_DIRECTION = np.array([-0.55, 0.7, -0.45])


@dataclass(frozen=True)
class BoundingBox:
    sides: tuple[float, float, float]
    # From the camera to the box's centre, in the units of `sides`. Infinity gives an orthographic projection.
    distance: float
    # A unit has the same length on every axis and on the screen: the sides are the axes' ranges, nothing is
    # stretched, and neither walls nor ticks are drawn.
    is_true_to_scale: bool = False
    # Progress of the 2D-to-3D transition: 0 shows the floor as a 2D plot, and 1 uses the camera.
    lift_fraction: float = 1.0
    # If the contents lie between the floor and one point, that point. The box's top corners then need no
    # space.
    apex: tuple[float, ...] = ()


TRUE_TO_SCALE_BOX = BoundingBox((1.0, 1.0, 1.0), math.inf, is_true_to_scale=True)


@dataclass(frozen=True)
class Viewport3D:
    """Projects data to pixels. Normalised coordinates run from 0 to 1 along each axis of the box."""

    x: Axis
    y: Axis
    z: Axis
    width: int
    height: int
    box: BoundingBox
    camera: Camera

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.x, self.y, self.z

    @cached_property
    def camera_basis(self) -> Matrix:
        """The camera's right, up and forward vectors, as rows."""
        azimuth, elevation = (
            math.radians(self.transition_adjusted_camera.azimuth),
            math.radians(self.transition_adjusted_camera.elevation),
        )
        forward = np.array([math.cos(azimuth), math.sin(azimuth), 0.0])
        world_up = np.array([0.0, 0.0, 1.0])
        right = np.array([forward[1], -forward[0], 0.0])
        return np.array(
            [
                right,
                forward * math.sin(elevation) + world_up * math.cos(elevation),
                forward * math.cos(elevation) - world_up * math.sin(elevation),
            ]
        )

    @cached_property
    def camera_position(self) -> Vector:
        """The camera's position, in data units."""
        normalized_points = (
            0.5
            - self.camera_basis[2] * min(self._camera_distance, _MAX_EYE_DISTANCE) / self._box_side_lengths
        )
        return np.array(
            [
                axis.fraction_to_value(fraction)
                for axis, fraction in zip(self.axes, normalized_points, strict=True)
            ]
        )

    def normalize_to_unit_cube(self, points: Matrix) -> Matrix:
        lows, spans = self._axis_lows_and_spans
        return (points - lows) / spans

    def project_to_pixels(self, points: Matrix) -> Matrix:
        """Map `points` from [..., xyz] in data units to [..., xy] in pixels."""
        return self.project_unit_cube_to_pixels(self.normalize_to_unit_cube(points))

    @cached_property
    def needs_clipping(self) -> bool:
        """Whether the user's limits may leave rows outside the box."""
        return any(axis.is_limited for axis in self.axes)

    def project_to_pixels_nan_outside_limits(self, points: Matrix) -> Matrix:
        """Like `project_to_pixels`, but NaN for `points` outside the limits, which the canvas omits."""
        pixel_positions = self.project_to_pixels(points)
        for index, axis in enumerate(self.axes):
            if axis.is_limited:
                pixel_positions[(points[..., index] < axis.low) | (points[..., index] > axis.high)] = np.nan
        return pixel_positions

    def project_unit_cube_to_pixels(self, normalized_points: Matrix) -> Matrix:
        scale, origin = self._pixel_scale_and_origin
        return self.apply_perspective(normalized_points) * scale + origin

    def compute_light_cosines(self, normals: Matrix) -> Matrix:
        """Return the cosine between each of `normals` ([..., xyz]) and the light direction."""
        norms = np.maximum(np.linalg.norm(normals, axis=-1), 1e-30)
        return np.asarray(normals @ (_LIGHT_DIRECTION @ self.camera_basis) / norms)

    def compute_quad_normals(self, quads: Matrix) -> Matrix:
        """Return the normals of `quads` (normalised, [quad, corner, xyz]) in the box's proportions."""
        scaled = quads * self._box_side_lengths
        return np.cross(scaled[:, 2] - scaled[:, 0], scaled[:, 3] - scaled[:, 1])

    @cached_property
    def floor_foreshortening_ratio(self) -> float:
        """The height of a disc on the floor divided by its width, rounded so that markers are reused."""
        return round(max(abs(math.sin(math.radians(self.transition_adjusted_camera.elevation))), 0.4), 1)

    def build_marks(self) -> Iterator[Mark]:
        """Return the marks of the floor, the grid, the ticks and the axis titles."""
        return Axes3D(self).build_marks()

    @cached_property
    def transition_rotation_fraction(self) -> float:
        return smoothstep(self.box.lift_fraction, 0.05, 1.0)

    @cached_property
    def transition_adjusted_camera(self) -> Camera:
        """The camera, interpolated from the top view during the 2D-to-3D transition."""
        camera, tilt_fraction = self.camera, smoothstep(self.box.lift_fraction, 0.0, 0.8)
        if self.box.lift_fraction == 1:
            return camera
        azimuth_change = (camera.azimuth + 90) % 360 - 180
        return Camera(
            90 + self.transition_rotation_fraction * azimuth_change,
            90 + tilt_fraction * (camera.elevation - 90),
            camera.zoom**self.transition_rotation_fraction,
        )

    @cached_property
    def _camera_distance(self) -> float:
        return (
            self.box.distance / self.transition_rotation_fraction
            if self.transition_rotation_fraction
            else math.inf
        )

    @cached_property
    def _box_side_lengths(self) -> Vector:
        return self._axis_lows_and_spans[1] if self.box.is_true_to_scale else np.array(self.box.sides)

    @cached_property
    def _axis_lows_and_spans(self) -> tuple[Vector, Vector]:
        return np.array([axis.low for axis in self.axes]), np.array(
            [axis.high - axis.low for axis in self.axes]
        )

    @cached_property
    def _unit_cube_to_camera_matrix(self) -> Matrix:
        return (self.camera_basis * self._box_side_lengths).T

    def apply_perspective(self, normalized_points: Matrix) -> Matrix:
        """Return the 2D perspective projection of `normalized_points`, before scaling to pixels."""
        camera_points = (normalized_points.clip(-30, 30) - 0.5) @ self._unit_cube_to_camera_matrix
        # Clamp the depth, so that points behind the camera stay in front of it.
        depth = np.maximum(1 + camera_points[..., 2:] / self._camera_distance, 0.25)
        return camera_points[..., :2] / depth

    @cached_property
    def _pixel_scale_and_origin(self) -> tuple[Vector, Vector]:
        """The scale and origin that leave space for the labels at every camera angle."""
        apex = self.box.apex
        extreme_points = (
            np.vstack([UNIT_CUBE_CORNERS[::2], self.normalize_to_unit_cube(np.array(apex))])
            if apex
            else UNIT_CUBE_CORNERS
        )
        outline = self.apply_perspective(extreme_points)
        low, high = outline.min(axis=0), outline.max(axis=0)
        available_rect = self._rect_inside_label_margins
        spans = np.maximum(high - low, 1e-9)  # A flat scene may be seen edge on.
        if not self.box.is_true_to_scale:
            # Titles lie beside the highest and the lowest corner, so those may extend into their margins.
            heights = np.sort(outline[:, 1]) * min(available_rect.height(), available_rect.width()) / spans[1]
            top = 0 if apex else min(_CORNER_OVERHANG_FRACTION * (heights[-1] - heights[-2]), _MAX_OVERHANG)
            bottom = min(_CORNER_OVERHANG_FRACTION * (heights[1] - heights[0]), _MAX_OVERHANG)
            weight = smoothstep(self.box.lift_fraction, 0.5, 1.0)  # The box moves fastest before this range.
            available_rect.adjust(0, -weight * top, 0, weight * bottom)
        scales = np.array([available_rect.width(), available_rect.height()]) / spans
        stretch = (
            _MAX_2D_STRETCH ** (1 - self.transition_rotation_fraction)
            * _MAX_STRETCH**self.transition_rotation_fraction
        )
        max_scales = scales.min() * (1 if self.box.is_true_to_scale else stretch)
        signed_scales = self.transition_adjusted_camera.zoom * np.minimum(scales, max_scales) * [1, -1]
        return signed_scales, np.array(available_rect.center().toTuple()) - signed_scales * (low + high) / 2

    @property
    def _rect_inside_label_margins(self) -> QRectF:
        # There are no ticks, but there are values above and a label at each end.
        if self.box.is_true_to_scale:
            return QRectF(8, 82, max(self.width - 16, 20), max(self.height - 104, 20))
        x_margin, y_margin, z_margin = map(_compute_tick_label_margin, self.axes)
        floor_margin = max(x_margin, y_margin)
        left_margin = max(floor_margin, z_margin) + 20
        # The x axis alone is on the right at the azimuths where this weight is 1.
        x_weight = min(max(1.5 * math.sin(math.radians(2 * self.transition_adjusted_camera.azimuth)), 0), 1)
        right_margin = floor_margin + x_weight * (x_margin - floor_margin) + 8
        # In the top view, the x title lies directly below its ticks.
        bottom_margin = 42 + 10 * (1 - self.transition_rotation_fraction)
        return QRectF(
            left_margin,
            26,
            max(self.width - left_margin - right_margin, 20),
            max(self.height - 26 - bottom_margin, 20),
        )


def _compute_tick_label_margin(axis: Axis) -> int:
    """Return the width of the tick labels of `axis`, quantised so that the box seldom shifts."""
    labels = (label for _, label in axis.compute_ticks(160, is_vertical=True))
    width = max((text.measure_line_width(typeset_tick_label(label)) for label in labels), default=0)
    return 12 * math.ceil(min(max(width, 24), 72) / 12)

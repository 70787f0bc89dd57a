"""The floor, grid, ticks and titles around a 3D plot."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPolygonF

from core.util.arrays import Matrix, Vector
from gui.rendering import text
from gui.rendering.axis import typeset_tick_label
from gui.rendering.fading import scale_opacity_of_marks, smoothstep
from gui.rendering.label_placement import clamp_label_to_bounds, shift_title_to_free_position
from gui.rendering.marks import Area, Label, Mark, Pen, Segments, stack_segment_endpoints
from gui.style import theme

if TYPE_CHECKING:
    from gui.rendering.viewport3d import Viewport3D

UNIT_CUBE_CORNERS = np.array(list(product((0.0, 1.0), repeat=3)))
_FACE_CORNER_INDICES = np.array(
    [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]]
)
# In pixels. An axis that is seen nearly end-on has no space for ticks.
_MIN_AXIS_LENGTH = 26


@dataclass(frozen=True, eq=False)
class _AnchoredLabel:
    """A label and the point of its axis that it belongs to, in normalised coordinates."""

    label: Label
    axis_point: Vector


@dataclass(frozen=True)
class Axes3D:
    viewport: Viewport3D

    def build_marks(self) -> Iterator[Mark]:
        """Yield the floor, the far walls and the axes."""
        if self.viewport.box.is_true_to_scale:
            return
        if self.viewport.box.lift_fraction < 1:
            yield from self._build_2d_to_3d_transition_marks()
            return
        yield self._floor_polygon
        yield from self._build_grid_marks(self)
        yield Segments(
            "axes",
            self.viewport.project_unit_cube_to_pixels(np.array(self._axis_line_endpoints)),
            Pen(theme.current.axis),
        )
        for i, edge in enumerate(self._axis_line_endpoints):
            yield self._build_tick_line_segments(i, edge, self._ticks_per_axis[i])
        yield from self.tick_and_title_labels

    @property
    def tick_and_title_labels(self) -> list[Label]:
        """The tick labels and titles at the end of the 2D-to-3D transition."""
        return [
            anchored.label
            for anchored in _get_cached_label_layout(
                self._with_2d_to_3d_fraction(1.0), theme.current
            ).values()
        ]

    def _with_2d_to_3d_fraction(self, lift_fraction: float) -> Axes3D:
        return Axes3D(replace(self.viewport, box=replace(self.viewport.box, lift_fraction=lift_fraction)))

    @property
    def _floor_polygon(self) -> Area:
        return Area(
            "floor",
            self.viewport.project_unit_cube_to_pixels(UNIT_CUBE_CORNERS[[0, 2, 6, 4]]),
            theme.current.floor,
        )

    def _build_grid_marks(self, reference: Axes3D) -> Iterator[Mark]:
        """Yield the grid, with the walls and ticks of `reference`."""
        far = [float(reference.viewport.camera_basis[2, i] > 0) for i in (0, 1)]
        lines = []
        for i in (0, 1):
            for fraction in {
                0.0,
                1.0,
                *(
                    self.viewport.axes[i].value_to_fraction(value)
                    for value, _ in reference._ticks_per_axis[i]
                ),
            }:
                lines.append(
                    [_make_xyz_along_axis(i, fraction, 0, 0), _make_xyz_along_axis(i, fraction, 1, 0)]
                )
            for height in {
                1.0,
                *(self.viewport.z.value_to_fraction(value) for value, _ in reference._ticks_per_axis[2]),
            }:
                lines.append(
                    [
                        _make_xyz_along_axis(i, 0, far[1 - i], height),
                        _make_xyz_along_axis(i, 1, far[1 - i], height),
                    ]
                )
            lines += [
                [_make_xyz_along_axis(i, end, far[1 - i], 0), _make_xyz_along_axis(i, end, far[1 - i], 1)]
                for end in (0, 1)
            ]
        yield Segments(
            "grid", self.viewport.project_unit_cube_to_pixels(np.array(lines)), Pen(theme.current.grid)
        )

    def _build_2d_to_3d_transition_marks(self) -> Iterator[Mark]:
        """Yield marks interpolated between the 2D and 3D layouts, so that no label switches sides midway."""
        axes_2d, axes_3d = self._with_2d_to_3d_fraction(0.0), self._with_2d_to_3d_fraction(1.0)
        fraction, fade_in = (
            self.viewport.transition_rotation_fraction,
            smoothstep(self.viewport.box.lift_fraction, 0.55, 0.9),
        )
        fade_out = 1 - smoothstep(self.viewport.box.lift_fraction, 0.15, 0.5)
        yield self._floor_polygon
        yield from scale_opacity_of_marks(self._build_grid_marks(axes_2d), 1 - fraction)
        yield from scale_opacity_of_marks(self._build_grid_marks(axes_3d), min(1, 2 * fraction))
        edges = [
            (1 - fraction) * start + fraction * end
            for start, end in zip(
                axes_2d._axis_line_endpoints[:2], axes_3d._axis_line_endpoints, strict=False
            )
        ] + axes_3d._axis_line_endpoints[2:]
        yield Segments(
            "axes", self.viewport.project_unit_cube_to_pixels(np.array(edges)), Pen(theme.current.axis)
        )
        for i, edge in enumerate(edges):
            ticks_2d, ticks_3d = set(axes_2d._ticks_per_axis[i]), set(axes_3d._ticks_per_axis[i])
            for ticks, opacity in (
                (ticks_2d & ticks_3d, 1.0),
                (ticks_2d - ticks_3d, fade_out),
                (ticks_3d - ticks_2d, fade_in),
            ):
                yield from scale_opacity_of_marks(
                    [self._build_tick_line_segments(i, edge, sorted(ticks))], opacity
                )
        labels_2d, labels_3d = (
            _get_cached_label_layout(axes_2d, theme.current),
            _get_cached_label_layout(axes_3d, theme.current),
        )
        for key, anchored in (labels_2d | labels_3d).items():
            (first, start), (last, end) = (
                (axes_2d, labels_2d[key]) if key in labels_2d else (axes_3d, anchored),
                (axes_3d, labels_3d[key]) if key in labels_3d else (axes_2d, anchored),
            )
            offsets = [
                np.array(endpoint.label.bounding_rect.topLeft().toTuple())
                - axes.viewport.project_unit_cube_to_pixels(endpoint.axis_point)
                for axes, endpoint in ((first, start), (last, end))
            ]
            point = self.viewport.project_unit_cube_to_pixels(
                (1 - fraction) * start.axis_point + fraction * end.axis_point
            )
            x, y = point + (1 - fraction) * offsets[0] + fraction * offsets[1]
            opacity = 1.0 if first is not last else fade_in if key in labels_3d else fade_out
            yield from scale_opacity_of_marks(
                [Label(anchored.label.role, x, y, anchored.label.line, (0, 0))], opacity
            )

    @cached_property
    def _axis_line_endpoints(self) -> list[Matrix]:
        """The endpoints of each axis: the two near edges of the floor, and the leftmost vertical edge."""
        near = [
            float(self.viewport.camera_basis[2, i] <= 0 and self.viewport.box.lift_fraction > 0)
            for i in (0, 1)
        ]
        floor = [np.array([_make_xyz_along_axis(i, end, near[1 - i], 0) for end in (0, 1)]) for i in (0, 1)]
        floor_corners = UNIT_CUBE_CORNERS[::2]
        floor_corner = floor_corners[np.argmin(self.viewport.apply_perspective(floor_corners)[:, 0])]
        return [*floor, np.array([floor_corner, floor_corner + np.array([0, 0, 1])])]

    @cached_property
    def _ticks_per_axis(self) -> list[list[tuple[float, str]]]:
        ticks = []
        for i, (axis, edge) in enumerate(zip(self.viewport.axes, self._axis_line_endpoints, strict=True)):
            dx, dy = np.abs(np.diff(self.viewport.project_unit_cube_to_pixels(edge), axis=0)[0])
            length = math.hypot(dx, dy)
            is_visible = length > _MIN_AXIS_LENGTH and (
                i < 2 or self.viewport.transition_adjusted_camera.elevation < 78
            )
            is_vertical = bool(dy > 0.45 * dx)
            ticks.append(
                axis.compute_ticks(min(length, 200 if is_vertical else 330), is_vertical)
                if is_visible
                else []
            )
        return ticks

    def _compute_outward_tick_direction(self, i: int, edge: Matrix) -> Vector:
        """Return the screen direction in which the ticks of axis `i` point."""
        if i == 2:
            return np.array([-1.0, 0.0])
        start, end = self.viewport.project_unit_cube_to_pixels(edge)
        outward: Vector = (end - start)[::-1] * [1, -1] / max(math.dist(start, end), 1e-9)
        return (
            outward
            if outward @ (start - self.viewport.project_unit_cube_to_pixels(np.full(3, 0.5))) >= 0
            else -outward
        )

    def _build_tick_line_segments(self, i: int, edge: Matrix, ticks: list[tuple[float, str]]) -> Segments:
        fractions = self.viewport.axes[i].value_to_fraction(np.array([value for value, _ in ticks]))
        positions = self.viewport.project_unit_cube_to_pixels(
            edge[0] + np.outer(fractions, edge[1] - edge[0])
        )
        return Segments(
            "axes",
            stack_segment_endpoints(positions, positions + 4 * self._compute_outward_tick_direction(i, edge)),
            Pen(theme.current.axis),
        )

    def _lay_out_labels(self) -> dict[Hashable, _AnchoredLabel]:
        """Return unrotated labels outside the box, keyed by axis and position.

        Overlapping ticks are dropped.
        """
        bounds = QRectF(0, 0, self.viewport.width, self.viewport.height)
        corners = self.viewport.project_unit_cube_to_pixels(UNIT_CUBE_CORNERS)
        faces = [
            QPolygonF([QPointF(x, y) for x, y in face]) for face in corners[_FACE_CORNER_INDICES].tolist()
        ]
        ticks: dict[Hashable, _AnchoredLabel] = {}
        placed: dict[Hashable, _AnchoredLabel] = {}
        for i, (axis, edge) in enumerate(zip(self.viewport.axes, self._axis_line_endpoints, strict=True)):
            if not self._ticks_per_axis[i]:
                continue
            (start, end), outward = (
                self.viewport.project_unit_cube_to_pixels(edge),
                self._compute_outward_tick_direction(i, edge),
            )
            anchor = tuple(0.5 - 0.5 * np.clip(1.6 * outward, -1, 1))
            tick_labels = []
            for value, label in self._ticks_per_axis[i]:
                point = edge[0] + axis.value_to_fraction(value) * (edge[1] - edge[0])
                x, y = self.viewport.project_unit_cube_to_pixels(point) + 8 * outward
                tick_labels.append(Label(f"{'xyz'[i]} tick", x, y, typeset_tick_label(label), anchor))
                ticks[i, value] = _AnchoredLabel(tick_labels[-1], point)
            line = axis.typeset_title(min(170, self.viewport.width / 3))
            point = edge.mean(axis=0)
            # In a 2D plot, a long title of the vertical axis fits only above it.
            is_above = i == 2 or (
                i == 1 and not self.viewport.box.lift_fraction and text.measure_line_width(line) > 18
            )
            if is_above:
                title, point = Label(f"{'xyz'[i]} title", end[0], end[1] - 10, line, (0.5, 1)), edge[1]
            else:
                tick_extent = max(
                    abs(outward) @ [tick.bounding_rect.width(), tick.bounding_rect.height()]
                    for tick in tick_labels
                )
                x, y = (start + end) / 2 + (tick_extent + 14) * outward
                title = Label(f"{'xy'[i]} title", x, y, line, anchor)
            others = [*tick_labels, *(anchored.label for anchored in placed.values())]
            placed[i, "above" if is_above else "beside"] = _AnchoredLabel(
                shift_title_to_free_position(clamp_label_to_bounds(title, bounds), others, faces, bounds),
                point,
            )
        for key, tick in ticks.items():
            rect = tick.label.bounding_rect
            # Close ticks of two axes would read as one number.
            padded, wider = rect.adjusted(-3, -1, 3, 1), rect.adjusted(-10, -1, 10, 1)
            if bounds.contains(rect) and not any(
                (wider if other_key in ticks and other.label.role != tick.label.role else padded).intersects(
                    other.label.bounding_rect
                )
                for other_key, other in placed.items()
            ):
                placed[key] = tick
        return placed


@lru_cache(maxsize=8)
def _get_cached_label_layout(axes: Axes3D, colors: theme.Theme) -> dict[Hashable, _AnchoredLabel]:
    """Return the label layout of `axes`, cached because every frame of a transition or drag needs it."""
    return axes._lay_out_labels()


def _make_xyz_along_axis(
    axis_index: int, axis_coordinate: float, cross_coordinate: float, height: float
) -> list[float]:
    return (
        [axis_coordinate, cross_coordinate, height]
        if axis_index == 0
        else [cross_coordinate, axis_coordinate, height]
    )

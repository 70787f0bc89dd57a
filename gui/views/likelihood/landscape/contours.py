"""The loss landscape as a filled contour plot."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.util.arrays import Matrix
from core.util.text import format_e_notation, format_without_trailing_zeros
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots, pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler, PlotWithoutRows
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.axis import Axis, typeset_tick_label
from gui.rendering.marks import Area, CachedLayer, ClippedGroup, Mark, Pen, build_single_color_mesh
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.landscape.landscape_frame import (
    LandscapeFrame,
    build_contour_curves_within_bounds,
    compute_contour_band_color,
)

_RELATIVE_LIKELIHOOD_LEVELS = np.array([0.9, 0.7, 0.5, 0.3, 0.1, 0.01])


class ContourPlot(PlotWithoutRows[Viewport2D]):
    def __init__(self, scene: LandscapeFrame) -> None:
        self.scene = scene

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.scene.axes[:2]

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return self.scene.build_legend_entries()

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        return self.scene.caption

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        scene, project = self.scene, partial(self._project_normalized_to_pixels, viewport)
        # The layer is opaque and includes the axes, because opaque layers are the fastest to blit.
        yield CachedLayer(
            "map",
            (scene.height_field, scene.height_scale, viewport, theme.current),
            lambda: [
                *viewport.build_marks(),
                ClippedGroup(
                    viewport.plot_rect, list(self._build_contour_and_confidence_region_marks(viewport))
                ),
            ],
            theme.current.card,
        )
        yield ClippedGroup(viewport.plot_rect, list(scene.build_trail_and_descent_marks(project)))
        yield ClippedGroup(
            viewport.plot_rect.adjusted(-13, -13, 13, 13),
            list(scene.build_markers_and_downhill_arrow(project, viewport.plot_rect)),
        )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        """Return whether `position` is on the guess's marker."""
        return (
            find_nearest_point_index(
                self._project_normalized_to_pixels(
                    viewport, self.scene.normalized_guess_position[np.newaxis]
                ),
                position,
                parameter_plots.HIT_RADIUS,
            )
            is not None
        )

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        """Start dragging the marker. A press elsewhere in the plot first moves the marker there."""
        is_on_marker = self.has_drag_handle_at(snapshot, viewport, event.position())
        if event.button() != Qt.MouseButton.LeftButton or not (
            is_on_marker or viewport.plot_rect.contains(event.position())
        ):
            return None
        corner, opposite = self._project_normalized_to_pixels(viewport, np.array([[0.0, 0.0], [1.0, 1.0]]))
        grab_offset = (
            self._project_normalized_to_pixels(viewport, self.scene.normalized_guess_position)
            - event.position().toTuple()
        ) * is_on_marker

        def drag_guess_to_pointer(position: QPointF) -> None:
            self.scene.move_guess_to_normalized_position(
                store, (grab_offset + position.toTuple() - corner) / (opposite - corner)
            )

        if not is_on_marker:
            drag_guess_to_pointer(event.position())
        return drag_guess_to_pointer

    def _project_normalized_to_pixels(self, viewport: Viewport2D, normalized: Matrix) -> Matrix:
        """Map `normalized` through the scene's axes, which differ from the viewport's while animating."""
        x, y = self.scene.axes[:2]
        return viewport.project_to_pixels(
            x.fraction_to_value(normalized[..., 0]), y.fraction_to_value(normalized[..., 1])
        )

    def _compute_contour_levels(self) -> list[float]:
        """Return the NLL of each contour, in ascending order."""
        field = self.scene.height_field
        weight = self.scene.height_scale.get_kind_weight(HeightKind.LIKELIHOOD)
        if not (weight and field.contour_levels):
            return list(field.contour_levels)
        excess = -np.log(_RELATIVE_LIKELIHOOD_LEVELS)
        nll_levels = np.quantile(field.contour_levels, np.linspace(0, 1, len(excess)))
        return list(field.min_height + excess**weight * np.abs(nll_levels - field.min_height) ** (1 - weight))

    def _build_contour_and_confidence_region_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        palette, height_field, project = (
            theme.current,
            self.scene.height_field,
            partial(self._project_normalized_to_pixels, viewport),
        )
        yield Area(
            "band", project(np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)), compute_contour_band_color(0)
        )
        contours, scale, levels = [], self.scene.height_scale, self._compute_contour_levels()
        # While the sign changes, the surface passes through a plane.
        contrast = abs(1 - 2 * scale.get_kind_weight(HeightKind.NLL))
        for i, level in enumerate(reversed(levels), 1):
            # Extend past the edge, so that a contour crosses it smoothly.
            radii, color = (
                height_field.find_ray_fractions_at_level(level, max_fraction=2.0),
                compute_contour_band_color(contrast * i / len(levels)),
            )
            points = project(height_field.compute_points_along_rays(radii))
            yield Area("band", points, color)
            yield build_single_color_mesh(
                "hollow", project(height_field.find_secondary_basin_cells(level)), color, 1
            )
            yield from build_contour_curves_within_bounds(
                "contour", points, radii, Pen(palette.axis, 1.0, 0.45)
            )
            # The 95 % region contains most contours of L, so only for L are those inside it labelled.
            inner_radii = (
                None
                if scale.kind is HeightKind.LIKELIHOOD
                else height_field.confidence_boundary_ray_fractions
            )
            can_label = (radii < 1) & (radii > (0 if inner_radii is None else inner_radii))
            contours.append((level, points[can_label], color))
        labels, minimum = parameter_plots.LabelPlacer(viewport.plot_rect), project(height_field.origin)
        labels.add_point_obstacle(minimum, 34)
        if height_field.confidence_boundary_ray_fractions is not None:
            points = project(
                height_field.compute_points_along_rays(height_field.confidence_boundary_ray_fractions)
            )
            yield Area("region", points, palette.best, 0.2)
            yield from build_contour_curves_within_bounds(
                "region edge",
                points,
                height_field.confidence_boundary_ray_fractions,
                pens.make_best_fit_pen(1.6),
            )
            for point in points[::4]:
                labels.add_point_obstacle(point, 2)
        for level, points, color in () if scale.start else contours:
            height = float(scale.to_heights(level))
            if scale.kind is HeightKind.LIKELIHOOD:
                height = round(height, 2)
            # Prefer the lower left, so that the labels line up.
            offsets = points - minimum
            order = np.argsort(offsets @ [0.8, -0.6] / np.maximum(np.hypot(*offsets.T), 1e-9))
            yield from labels.place_label_at_first_free_position(
                "level", typeset_tick_label(_format_contour_level(height)), points[order[:40:2]], color
            )


def _format_contour_level(level: float) -> str:
    """Format `level`, using only its significant digits in scientific notation from 1e7."""
    digits = len(f"{abs(level):.11e}".split("e")[0].replace(".", "").rstrip("0"))
    return format_e_notation(level, digits) if abs(level) >= 1e7 else format_without_trailing_zeros(level, 12)

"""The model as a translucent plane or sheet over two predictors, with a residual segment for each point."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from core.plot_data.point_coloring import PointColoring, choose_point_coloring
from core.util.arrays import Mask, Matrix, Vector
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera, ResidualStyle
from gui.plotting import comparison_overlays, group_styles, model_slices, pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot3D
from gui.plotting.sheet_marks import SheetGrid
from gui.rendering.axis import Axis
from gui.rendering.box_clipping import clip_segments_to_unit_z_range, compute_inside_unit_cube_mask
from gui.rendering.marks import (
    CachedLayer,
    Mark,
    Markers,
    MarkerStyle,
    Mesh,
    Pen,
    Segments,
    stack_segment_endpoints,
)
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.style import theme

_MAX_RESIDUAL_COUNT = 520
_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
_ELEVATION = 16
# In order of preference.
_AZIMUTHS = (119, 61, 151, 29, 241, 299, 209, 331)


class PlanePlot(Plot3D):
    title = "Data and planes"
    hint = "Each vertical segment is a residual. Drag to turn the box."
    adjustable_axes = "xyz"
    box = BoundingBox((1.12, 1.0, 0.92), 6.0)
    camera_presets: ClassVar = {
        "From above": Camera(90, 90),
        "Along the first predictor": Camera(90, 0),
        "Along the second predictor": Camera(180, 0),
    }

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        """Return the first candidate camera that sees the best fit's upper face rather than its edge."""
        x, y, z = self.build_axes(snapshot)
        heights = z.value_to_fraction(
            snapshot.scatter_plot_model_slice.compute_mean_response(
                snapshot.best_fit_evaluation.conditioned_coefficients,
                map_unit_square_to_predictors(snapshot.scatter_plot_model_slice, x, y, _CORNERS),
            )
        )
        gradient = (
            _compute_mean_slopes_from_corner_heights(heights)
            * self.box.sides[2]
            / np.array(self.box.sides[:2])
        )
        for azimuth in _AZIMUTHS:
            view_direction = np.array([math.cos(math.radians(azimuth)), math.sin(math.radians(azimuth))])
            if math.degrees(math.atan(gradient @ view_direction)) + _ELEVATION > 9:
                break
        return Camera(azimuth, _ELEVATION)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        model_slice, response_sd = snapshot.scatter_plot_model_slice, snapshot.analysis.response_sd
        x, y = (model_slices.build_predictor_axis(snapshot, column) for column in model_slice.axis_predictors)
        points = model_slice.compute_response_adjusted_to_slice(
            snapshot.best_fit_evaluation.conditioned_coefficients
        )
        corners = model_slice.compute_mean_response(
            snapshot.best_fit_evaluation.conditioned_coefficients,
            map_unit_square_to_predictors(model_slice, x, y, _CORNERS),
        )
        corners = np.clip(corners, points.min() - np.ptp(points) / 2, points.max() + np.ptp(points) / 2)
        return x, y, model_slices.build_response_axis(snapshot, model_slice, 0.1 * response_sd, corners)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        colors = theme.current
        residual_entries = [
            LegendEntry("Above", (Pen(colors.above, 2.4),), True),
            LegendEntry("Below", (Pen(colors.below, 2.4),), True),
        ]
        has_residuals = snapshot.state.display.residuals is not ResidualStyle.HIDDEN
        coloring = choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
        point_entries = [
            LegendEntry("Behind the plane", (_make_hollow_marker_style(1),)),
            *residual_entries * has_residuals,
        ]
        return [
            *group_styles.build_coloring_legend_entries(coloring),
            *comparison_overlays.build_held_out_legend_entries(snapshot),
            *model_slices.build_model_legend_entries(snapshot, snapshot.scatter_plot_model_slice),
            *point_entries * (coloring is None),
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        has_residuals = snapshot.state.display.residuals is not ResidualStyle.HIDDEN
        return model_slices.format_adjustment_and_subsampling_note(
            snapshot, snapshot.scatter_plot_model_slice, "residuals" * has_residuals, _MAX_RESIDUAL_COUNT
        )

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, snapshot.scatter_plot_model_slice, point_index
            ),
            *super().format_point_tooltip_lines(snapshot, point_index),
        ]

    def compute_point_xyz_in_data_units(self, snapshot: Snapshot) -> Matrix:
        model_slice = snapshot.scatter_plot_model_slice
        response = model_slice.compute_response_adjusted_to_slice(snapshot.guess.conditioned_coefficients)
        return np.column_stack([model_slice.compute_dodged_predictor_positions(is_jittered=False), response])

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport3D) -> Matrix:
        return viewport.project_to_pixels_nan_outside_limits(self.compute_point_xyz_in_data_units(snapshot))

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        model_slice, residuals = snapshot.scatter_plot_model_slice, snapshot.guess.unweighted_point_residuals
        points, coloring = (
            self.compute_point_xyz_in_data_units(snapshot),
            choose_point_coloring(snapshot, model_slice),
        )

        def build_shadow_marks() -> list[Mark]:
            style = MarkerStyle(2.6 if len(points) < 120 else 1.6, theme.current.axis, alpha=0.22)
            shadows = viewport.project_to_pixels_nan_outside_limits(
                np.column_stack([points[:, :2], np.full(len(points), viewport.z.low)])
            )
            return [Markers("shadows", shadows, pens.foreshorten_marker_style_onto_floor(style, viewport))]

        yield CachedLayer("shadows", (model_slice, viewport, theme.current), build_shadow_marks)
        corners = viewport.z.value_to_fraction(
            model_slice.compute_mean_response(
                snapshot.guess.conditioned_coefficients,
                map_unit_square_to_predictors(model_slice, viewport.x, viewport.y, _CORNERS),
            )
        )
        eye = viewport.normalize_to_unit_cube(viewport.camera_position)
        is_seen_from_above = eye[2] > corners.mean() + _compute_mean_slopes_from_corner_heights(corners) @ (
            eye[:2] - 0.5
        )
        # The sheet covers what lies behind it, which shows the side that each point is on.
        is_behind = (residuals < 0) == is_seen_from_above
        yield from _build_point_and_residual_marks(snapshot, viewport, points, coloring, is_behind, "behind")
        yield from _build_model_sheet_and_outline_marks(snapshot, viewport)
        yield from _build_point_and_residual_marks(snapshot, viewport, points, coloring, ~is_behind, "data")
        yield from comparison_overlays.build_held_out_point_rings(
            snapshot, viewport.project_to_pixels_nan_outside_limits(points)
        )


def _build_model_sheet_and_outline_marks(snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
    """Yield each group's sheet under the sliders, and the outlines of the reference models."""
    model_slice, gamma = snapshot.scatter_plot_model_slice, snapshot.guess.conditioned_coefficients
    is_moving, is_alone = snapshot.gesture_start is not None, len(model_slice.groups) == 1
    sheets = [
        (group, grid, group_styles.get_group_model_style(snapshot, model_slice, group))
        for group in model_slice.groups
        if len((grid := SheetGrid.from_group(model_slice, group, viewport, is_moving)).floor_points)
    ]
    marks: list[Mark] = []
    for group, grid, style in sheets:
        x = grid.predictor_values
        marks += grid.build_surface_marks(
            model_slice.compute_mean_response(gamma, x, group.level), style, is_alone
        )
    if is_moving or model_slice.is_linear_in_axis_predictors:
        yield from marks
    else:
        key = model_slice, gamma.tobytes(), viewport, theme.current, tuple(style for _, _, style in sheets)
        fills: list[Mark] = [mark for mark in marks if isinstance(mark, Mesh)]
        yield CachedLayer("guess plane", key, lambda: fills, supersampled=True)
        yield from (mark for mark in marks if not isinstance(mark, Mesh))
    for group, grid, style in sheets:
        for role, mean, _, pen in model_slices.compute_reference_model_curves(
            snapshot, model_slice, grid.predictor_values, group.level, style.best_fit_color
        ):
            yield from grid.build_outline_marks(
                role, mean, pen if is_alone else replace(pen, width=0.7 * pen.width)
            )


def _build_point_and_residual_marks(
    snapshot: Snapshot,
    viewport: Viewport3D,
    points: Matrix,
    coloring: PointColoring | None,
    is_selected: Mask,
    role: str,
) -> Iterator[Mark]:
    """Yield the residuals and markers of the `points` that `is_selected` marks and that are in the box."""
    residuals, normalized = snapshot.guess.unweighted_point_residuals, viewport.normalize_to_unit_cube(points)
    if snapshot.state.display.residuals is not ResidualStyle.HIDDEN:
        drawn = np.flatnonzero(compute_inside_unit_cube_mask(normalized[:, :2]))[:_MAX_RESIDUAL_COUNT]
        drawn = drawn[is_selected[drawn]]
        fitted = viewport.normalize_to_unit_cube(points[drawn] - np.outer(residuals[drawn], [0, 0, 1]))
        segments, is_kept = clip_segments_to_unit_z_range(stack_segment_endpoints(fitted, normalized[drawn]))
        side_pens = group_styles.make_positive_and_negative_residual_pens(
            coloring is not None, *((2.4, 1.0) if len(points) <= 120 else (1.0, 0.7))
        )
        for side, pen, is_on_side in zip(
            ("above", "below"), side_pens, (residuals >= 0, residuals < 0), strict=True
        ):
            if (is_drawn := is_kept & is_on_side[drawn]).any():
                yield Segments(side, viewport.project_unit_cube_to_pixels(segments[is_drawn]), pen)
    is_drawn = is_selected & compute_inside_unit_cube_mask(normalized)
    effective_count = pens.scale_point_count_by_view_area(len(points), viewport)
    is_hollow = role == "behind" and coloring is None
    style = (_make_hollow_marker_style if is_hollow else pens.make_data_marker_style)(effective_count)
    yield from group_styles.build_colored_point_marks(
        role,
        viewport.project_unit_cube_to_pixels(normalized[is_drawn]),
        style,
        coloring,
        snapshot.analysis.plotted_point_table_rows[is_drawn],
    )


def map_unit_square_to_predictors(
    model_slice: ModelSlice, x: Axis, y: Axis, normalized_points: Matrix
) -> Matrix:
    """Map `normalized_points` in [0, 1]² to the part of the x–y plane where the model is defined."""
    bounds = np.array(
        [
            model_slice.clip_range_unless_extrapolable(0, x.low, x.high),
            model_slice.clip_range_unless_extrapolable(1, y.low, y.high),
        ]
    )
    return bounds[:, 0] + normalized_points * (bounds[:, 1] - bounds[:, 0])


def _compute_mean_slopes_from_corner_heights(corner_heights: Vector) -> Vector:
    """Return the mean slope along each horizontal axis, from the heights at `_CORNERS`."""
    return corner_heights @ (_CORNERS - 0.5)


def _make_hollow_marker_style(point_count: int) -> MarkerStyle:
    if point_count > 700:
        return MarkerStyle(0.9, theme.current.card, theme.current.data, 0.8, 0.6)
    return (
        MarkerStyle(2.3, theme.current.card, theme.current.data, 1.3)
        if point_count <= 120
        else MarkerStyle(1.4, theme.current.card, theme.current.data)
    )

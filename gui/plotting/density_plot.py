"""The conditional density p(y | x, θ) as a shaded surface, with the data on the x–y plane below it."""

from collections.abc import Hashable, Iterable, Iterator
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.plot_data.density_surface import compute_density_axis_max
from core.plot_data.point_coloring import choose_point_coloring
from core.plot_data.row_sources import create_adjusted_response_point_source
from core.util.arrays import Matrix
from core.workspace.options import SHOW_SHORTEST_STEM
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import density_marks as parts
from gui.plotting import group_styles, model_slices, pens
from gui.plotting.group_densities import GroupDensity, build_group_densities, format_omitted_levels_note
from gui.plotting.height_clipping import build_clipped_peak_note_marks, clamp_viewport_surface_height
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler, Plot3D
from gui.plotting.point_editing import find_nearest_point_index
from gui.plotting.row_layer import build_sample_marks_or_all_rows_layer
from gui.plotting.surface_handles import SurfaceHandles
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    CachedLayer,
    Mark,
    Markers,
    MarkerStyle,
    Pen,
    Segments,
    build_single_color_mesh,
    stack_segment_endpoints,
)
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.store.store import Store
from gui.style import theme

# Elevation 30° and azimuth 50° with both floor axes reversed, in matplotlib's terms.
_TEXTBOOK_CAMERA = Camera(50, 30)
# Every point has a stem up to the first count. More stems would hide the surface, so a sample has them.
_MAX_STEM_COUNT, _SAMPLED_STEM_COUNT = 80, 40


class DensitySurfacePlot(Plot3D):
    hint = "The taller the stems, the likelier the data under the model."
    adjustable_axes = "xy"
    box = BoundingBox((1.0, 1.0, 0.4), 4.2)
    camera_presets: ClassVar = {
        "From above": Camera(90, 90),
        "From the side, as densities": Camera(0, 4),
        "From the front": Camera(90, 12),
    }

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        if snapshot.state.display.textbook_style:
            return _TEXTBOOK_CAMERA
        # Densities side by side are seen more nearly face on.
        return Camera(46, 26) if snapshot.grouped_density_model_slice.has_category_axis else Camera(56, 30)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        model_slice, analysis = snapshot.grouped_density_model_slice, snapshot.analysis
        margin = max(
            min(
                3
                * analysis.noise_distribution.plot_width_relative_to_gaussian
                * snapshot.best_fit_evaluation.noise_scale.weighted_residual_sigma,
                analysis.response_sd,
            ),
            0.3 * analysis.response_sd,
        )
        if snapshot.state.display.textbook_style:
            response_axis = model_slices.build_response_axis(snapshot, model_slice, margin, step_count=4)
        else:
            # The tails need space beside the mean curve, but not beside an outlying point.
            tail_range = model_slices.compute_padded_fitted_value_range(
                snapshot, model_slice, 1.4 * margin * analysis.sigma_factor_at_typical_weight, 2.5
            )
            response_axis = model_slices.build_response_axis(
                snapshot, model_slice, 0.15 * analysis.response_sd, tail_range
            )
        return (
            model_slices.build_predictor_axis(snapshot, model_slice.axis_predictors[0]),
            response_axis,
            Axis("p(y | x, θ)", 0.0, compute_density_axis_max(snapshot), is_formula=True),
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        display = snapshot.state.display
        if display.textbook_style:
            return []
        stem_entries = [
            LegendEntry("Density at a point", (Pen(theme.current.data, 1.1),), is_vertical=True)
        ] * display.stems
        model_slice = snapshot.grouped_density_model_slice
        color_entries = group_styles.build_coloring_legend_entries(
            choose_point_coloring(snapshot, model_slice)
        )
        return [
            *color_entries,
            *model_slices.build_model_legend_entries(snapshot, model_slice),
            *[LegendEntry("Data", (pens.make_data_marker_style(1),))] * (not color_entries),
            *stem_entries,
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        if snapshot.gesture_start_snapshot.is_sigma_undefined:
            return "σ has no best value, so this width is a placeholder."
        if snapshot.state.display.textbook_style:
            return "The surface alone, as textbooks draw it. Each slice along y integrates to 1."
        return (
            model_slices.format_fixed_sigma_note(snapshot, snapshot.grouped_density_model_slice)
            + format_omitted_levels_note(snapshot.grouped_density_model_slice)
            + model_slices.format_subsampling_note(
                snapshot,
                "stems" * snapshot.state.display.stems,
                _get_max_drawn_stem_count(snapshot),
                draws_all_rows=True,
            )
        )

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, snapshot.grouped_density_model_slice, point_index
            )
        ]

    def compute_point_xyz_in_data_units(self, snapshot: Snapshot) -> Matrix:
        return parts.compute_data_points_on_xy_plane(snapshot)

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport3D) -> Matrix:
        if snapshot.state.display.textbook_style:
            return np.full((len(snapshot.grouped_density_model_slice.plotted_predictor_values), 2), -1e3)
        return viewport.project_to_pixels_nan_outside_limits(self.compute_point_xyz_in_data_units(snapshot))

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        display, is_moving = snapshot.state.display, snapshot.gesture_start is not None
        densities = build_group_densities(snapshot, viewport, is_moving)
        surfaces = [density.surface for density in densities]
        viewport = clamp_viewport_surface_height(surfaces, viewport)
        is_textbook = display.textbook_style and not snapshot.grouped_density_model_slice.has_category_axis

        def build_surface_marks() -> Iterator[Mark]:
            if is_textbook:
                floor = viewport.project_unit_cube_to_pixels(
                    np.array([[[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]], float)
                )
                yield build_single_color_mesh("ground", floor, theme.COOLWARM[0], 1)
            for density in densities:
                if is_textbook:
                    yield parts.build_surface_mesh(
                        density.surface, viewport, density.strip_count, theme.COOLWARM, None
                    )
                else:
                    yield from parts.build_density_fill_marks(density, viewport)

        covered_marks: list[Mark] = []
        uncovered_marks: list[Mark] = []
        if not display.textbook_style:
            yield from parts.build_xy_plane_mean_curve_marks(densities, viewport)
            yield from self.build_floor_point_marks(snapshot, viewport)
            covered_marks, uncovered_marks = self.build_covered_and_uncovered_stem_marks(
                snapshot, densities, viewport
            )
        yield from covered_marks
        if is_moving or snapshot.grouped_density_model_slice.has_category_axis:
            yield from build_surface_marks()
        else:
            yield CachedLayer(
                "ridge",
                build_surface_cache_key(snapshot, densities, viewport),
                build_surface_marks,
                supersampled=True,
            )
        for density in () if is_textbook else densities:
            yield from parts.build_density_outline_marks(density, viewport)
        if not display.textbook_style:
            yield from parts.build_reference_model_marks(snapshot, densities, viewport)
            yield from uncovered_marks
            yield from self.build_min_density_callout_if_shown(snapshot, viewport)
        if display.slice_fraction is not None:
            yield from parts.build_cross_section_marks(snapshot, densities, viewport, display.slice_fraction)
        yield from build_clipped_peak_note_marks(surfaces, viewport)

    def build_pointer_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterable[Mark]:
        return SurfaceHandles.from_snapshot(snapshot, viewport).build_markers()

    def build_hover_marks(self, snapshot: Snapshot, viewport: Viewport3D, point_index: int) -> Iterator[Mark]:
        """Yield the hovered point's stem, from the floor up to its density."""
        floor_point = parts.compute_data_points_on_xy_plane(snapshot)[[point_index]]
        top = viewport.project_to_pixels(
            floor_point + np.array([0, 0, snapshot.guess.likelihood_per_plotted_point[point_index]])
        )
        yield Segments(
            "hover stem",
            stack_segment_endpoints(viewport.project_to_pixels(floor_point), top),
            Pen(theme.current.data, 2),
        )
        yield Markers("hover stem", top, MarkerStyle(2.6, theme.current.card, theme.current.data, 1.4))

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport3D, position: QPointF) -> bool:
        """Return whether `position` is on the handle of the cross-section."""
        return (
            self._has_slice_handle_at(snapshot, viewport, position)
            or SurfaceHandles.from_snapshot(snapshot, viewport).find_index_at(position) is not None
        )

    def _has_slice_handle_at(self, snapshot: Snapshot, viewport: Viewport3D, position: QPointF) -> bool:
        slice_fraction = snapshot.state.display.slice_fraction
        return (
            slice_fraction is not None
            and find_nearest_point_index(
                parts.compute_slice_handle_positions(viewport, np.array([slice_fraction])), position, 12
            )
            is not None
        )

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport3D, event: QMouseEvent
    ) -> DragHandler | None:
        """Start dragging the cross-section if the press is on its handle."""
        if event.button() != Qt.MouseButton.LeftButton:
            return None
        if not self._has_slice_handle_at(snapshot, viewport, event.position()):
            handles = SurfaceHandles.from_snapshot(snapshot, viewport)
            index = handles.find_index_at(event.position())
            return None if index is None else handles.create_drag_handler(store, index, event.position())
        fractions = np.linspace(0, 1, 401)

        def drag_cross_section(position: QPointF) -> None:
            slice_fraction = float(
                fractions[
                    find_nearest_point_index(
                        parts.compute_slice_handle_positions(viewport, fractions), position, np.inf
                    )
                    or 0
                ]
            )
            store.apply_gesture_edit(
                lambda state: state.with_display(slice_fraction=slice_fraction), "Move the slice"
            )

        return drag_cross_section

    def build_min_density_callout_if_shown(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        """Yield the shortest stem's callout if enabled, or while only σ is dragged in a wide viewport."""
        display, guess, start_guess = (
            snapshot.state.display,
            snapshot.guess,
            snapshot.gesture_start_snapshot.guess,
        )
        is_moving_sigma = guess.sigma != start_guess.sigma and np.array_equal(
            guess.conditioned_coefficients, start_guess.conditioned_coefficients
        )
        if display.stems and (
            display.get_option(SHOW_SHORTEST_STEM)
            or (is_moving_sigma and viewport.width > parts.MAX_COMPACT_WIDTH)
        ):
            yield from parts.build_lowest_density_callout(snapshot, viewport)

    def build_floor_point_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        """Yield the data as discs that lie flat. The surface covers them, so they appear beneath it."""
        model_slice = snapshot.grouped_density_model_slice
        coloring = choose_point_coloring(snapshot, model_slice)

        def build_disc_marks() -> Iterator[Mark]:
            positions = viewport.project_to_pixels_nan_outside_limits(
                parts.compute_data_points_on_xy_plane(snapshot)
            )
            style = pens.make_data_marker_style(
                len(positions) * (1 if viewport.width > parts.MAX_COMPACT_WIDTH else 4)
            )
            return group_styles.build_colored_point_marks(
                "data",
                positions,
                pens.foreshorten_marker_style_onto_floor(style, viewport),
                coloring,
                snapshot.analysis.plotted_point_table_rows,
            )

        layer = CachedLayer("data", (model_slice, viewport, theme.current, coloring), build_disc_marks)
        sample_marks = build_disc_marks() if model_slice.fixed_predictor_values else [layer]
        source = create_adjusted_response_point_source(snapshot, model_slice, is_jittered=False)
        yield from build_sample_marks_or_all_rows_layer(snapshot, viewport, sample_marks, source, coloring)

    def build_covered_and_uncovered_stem_marks(
        self,
        snapshot: Snapshot,
        densities: list[GroupDensity],
        viewport: Viewport3D,
        height_scale: float = 1.0,
    ) -> tuple[list[Mark], list[Mark]]:
        """Return the stems' marks that the surface covers, and those that lie on its near side."""
        if not (snapshot.state.display.stems and height_scale and densities):
            return [], []
        colors, guess, drawn = theme.current, snapshot.guess, slice(_get_max_drawn_stem_count(snapshot))
        floor = parts.compute_data_points_on_xy_plane(snapshot)[drawn]
        tops = floor + np.outer(height_scale * guess.likelihood_per_plotted_point[drawn], [0, 0, 1])
        stems = stack_segment_endpoints(
            viewport.project_to_pixels_nan_outside_limits(floor),
            viewport.project_to_pixels_nan_outside_limits(tops),
        )
        camera_residuals = parts.compute_scaled_residuals_of_camera(
            densities[-1].surface, viewport, floor[:, 0]
        )
        is_near = ((guess.weighted_point_residuals[drawn] > 0) == (camera_residuals > 0)) | densities[
            -1
        ].is_single_curve
        is_sparse = (
            len(guess.likelihood_per_plotted_point) <= _MAX_STEM_COUNT
            and viewport.width > parts.MAX_COMPACT_WIDTH
        )
        top_style = MarkerStyle(
            2.0 if is_sparse else 1.2,
            colors.card,
            colors.data,
            1.0 if is_sparse else 0.8,
            min(1, round(4 * height_scale, 1)),
        )
        return [
            Segments("stems", stems, Pen(colors.data, 1.0, 0.95 if is_sparse else 0.45)),
            Markers("stem tops", stems[~is_near, 1], top_style),
        ], [Markers("stem tops", stems[is_near, 1], top_style)]


def build_surface_cache_key(
    snapshot: Snapshot, densities: list[GroupDensity], viewport: Viewport3D
) -> Hashable:
    return (
        snapshot.grouped_density_model_slice,
        snapshot.guess.conditioned_coefficients.tobytes(),
        snapshot.guess.noise_scale,
        tuple(density.style for density in densities),
        viewport,
        theme.current,
        snapshot.state.display.textbook_style,
    )


def _get_max_drawn_stem_count(snapshot: Snapshot) -> int:
    return _MAX_STEM_COUNT if len(snapshot.analysis.points.rows) <= _MAX_STEM_COUNT else _SAMPLED_STEM_COUNT

"""The scatter plot along one predictor, with the guess as a draggable line."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.data.table import Column
from core.model.design import INTERCEPT
from core.plot_data.point_coloring import PointColoring, choose_point_coloring
from core.plot_data.row_sources import create_adjusted_response_point_source
from core.util.arrays import Index, Matrix, Vector
from core.workspace import parameter_edits
from core.workspace.options import POINTS_ONLY
from core.workspace.snapshot import Snapshot
from core.workspace.state import ResidualStyle, State
from gui.plotting import (
    comparison_overlays,
    group_styles,
    handles,
    line_marks,
    model_slices,
    pens,
    sigma_curves,
)
from gui.plotting.legend import LegendEntry, TriangleSymbol
from gui.plotting.plot import DragHandler, Plot
from gui.plotting.point_editing import find_nearest_point_index
from gui.plotting.row_layer import UnderlayBuilder, build_sample_marks_or_all_rows_layer
from gui.plotting.sigma_curves import SigmaCurveHandles
from gui.rendering.axis import Axis
from gui.rendering.limit_clipping import compute_inside_rect_mask
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Pen,
    Segments,
    stack_segment_endpoints,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import theme

_HIT_RADIUS = 11
# Offset from the pivot's tip, in pixels.
_PIVOT_CENTER_OFFSET = np.array([0, 6])


class LinePlot(Plot[Viewport2D]):
    hint = "Each vertical segment is a residual. Round handles, and the pivot ▲, can be dragged."

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        model_slice = snapshot.scatter_plot_model_slice
        margin = 0.25 * snapshot.analysis.response_sd
        return model_slices.build_predictor_axis(
            snapshot, model_slice.axis_predictors[0]
        ), model_slices.build_response_axis(
            snapshot,
            model_slice,
            margin,
            model_slices.compute_padded_fitted_value_range(snapshot, model_slice, 0, 1.0),
        )

    def get_log_scale_columns(self, snapshot: Snapshot) -> Mapping[str, Column]:
        model_slice = snapshot.scatter_plot_model_slice
        # An adjusted response can be negative although the response is not.
        response = {} if model_slice.fixed_predictor_values else {"y": snapshot.least_squares.design.response}
        # The points of a numeric category are jittered, possibly below 0.
        return (
            response if model_slice.has_category_axis else {"x": model_slice.axis_predictors[0], **response}
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        model_slice = snapshot.scatter_plot_model_slice
        coloring = choose_point_coloring(snapshot, model_slice)
        color_entries = group_styles.build_coloring_legend_entries(coloring)
        if _should_draw_points_only(snapshot):
            return color_entries or [LegendEntry("Data", (pens.make_data_marker_style(0),))]
        residual_pens = tuple(
            dict.fromkeys(group_styles.make_positive_and_negative_residual_pens(coloring is not None, 1.8))
        )
        # Labels name the groups, unless they stand side by side at each level of another category.
        is_labeled = group_styles.has_colored_groups(snapshot, model_slice) and not (
            model_slice.group_by and model_slice.has_category_axis
        )
        entries = color_entries * (not is_labeled) + comparison_overlays.build_held_out_legend_entries(
            snapshot
        )
        entries += model_slices.build_model_legend_entries(snapshot, model_slice)
        entries += sigma_curves.build_sigma_legend_entries(snapshot)
        entries += [LegendEntry("Excluded", (_make_excluded_point_style(1),))] * bool(
            len(snapshot.analysis.excluded_points)
        )
        entries += [LegendEntry("Residuals", residual_pens, is_vertical=True)] * (
            snapshot.state.display.residuals in line_marks.MAX_RESIDUAL_COUNTS
        )
        return entries + [
            LegendEntry("Pivot", (TriangleSymbol(pens.get_guess_or_best_fit_color(snapshot)),))
        ] * _should_show_line_pivot(snapshot)

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        style = snapshot.state.display.residuals
        residual_noun = {ResidualStyle.SEGMENTS: "residuals", ResidualStyle.SQUARES: "squares"}.get(style, "")
        caption = model_slices.format_adjustment_and_subsampling_note(
            snapshot,
            snapshot.scatter_plot_model_slice,
            residual_noun,
            line_marks.get_max_residual_count(snapshot),
            draws_all_rows=not snapshot.state.display.editing,
        )
        if snapshot.state.model.scale_terms:
            note = model_slices.format_fixed_sigma_note(snapshot, snapshot.scatter_plot_model_slice)
            caption = f"{note}{caption}".strip()
        if snapshot.state.display.editing:
            return Message(hint="Drag a point, click or paint to add, right-click to delete.", suffix=caption)
        return caption

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, snapshot.scatter_plot_model_slice, point_index
            ),
            *super().format_point_tooltip_lines(snapshot, point_index),
        ]

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        model_slice = snapshot.scatter_plot_model_slice
        return viewport.project_to_pixels(
            _compute_point_x_values(snapshot),
            model_slice.compute_response_adjusted_to_slice(snapshot.guess.conditioned_coefficients),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        model_slice = snapshot.scatter_plot_model_slice
        pixel_positions = self.compute_point_pixel_positions(snapshot, viewport)
        coloring = choose_point_coloring(snapshot, model_slice)
        if _should_draw_points_only(snapshot):
            yield from _build_data_marks(snapshot, viewport, pixel_positions, coloring, None)
            return
        build_underlay = partial(
            self._build_unsampled_residual_marks, snapshot, viewport, pixel_positions, coloring is not None
        )
        data_marks = _build_data_marks(snapshot, viewport, pixel_positions, coloring, build_underlay)
        x = model_slices.build_x_grid(snapshot, model_slice, viewport.x, 160, viewport.has_log_axis)
        curves = list(line_marks.build_noise_density_curve_marks(snapshot, viewport))
        residuals = list(
            line_marks.build_residual_marks(snapshot, viewport, pixel_positions, coloring is not None)
        )
        lines = list(line_marks.build_model_curve_marks(snapshot, viewport, x))
        if has_sigma_curves := sigma_curves.has_permanent_sigma_curves(snapshot):
            lines = [*sigma_curves.build_sigma_curve_marks(snapshot, viewport), *lines]
        if len(pixel_positions) < snapshot.least_squares.n:  # A density image would hide the curves.
            curves, lines = [], curves + lines
        yield ClippedGroup(viewport.plot_rect, curves + residuals)
        yield from comparison_overlays.build_training_fold_fit_marks(snapshot, viewport, x, pixel_positions)
        excluded = snapshot.analysis.excluded_points
        # Draw many points under the lines and few points over them, so that neither is hidden.
        line_group = ClippedGroup(viewport.plot_rect, lines)
        points = [*_build_excluded_point_marks(snapshot, viewport), *data_marks]
        yield from (
            [line_group, *points] if len(pixel_positions) + len(excluded) <= 120 else [*points, line_group]
        )
        yield from comparison_overlays.build_held_out_point_rings(snapshot, pixel_positions)
        yield from comparison_overlays.build_pinned_model_labels(snapshot, viewport)
        if model_slice.group_by and not model_slice.has_category_axis:
            yield from line_marks.build_group_label_marks(snapshot, viewport, x)
        for x_mean, y_mean in self._compute_pivot_pixels_if_visible(snapshot, viewport):
            tip = np.array([[0, 1], [-6, 11], [6, 11]]) + np.array([x_mean, y_mean])
            yield Area("pivot", tip, pens.get_guess_or_best_fit_color(snapshot))
        if has_sigma_curves:
            yield SigmaCurveHandles.from_snapshot(snapshot, viewport).build_markers()
        yield Markers(
            "handles",
            self._compute_handle_xs_and_pixel_positions(snapshot, viewport)[1],
            handles.make_mean_handle_style(snapshot),
        )

    def build_pointer_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        if _should_draw_points_only(snapshot) or sigma_curves.has_permanent_sigma_curves(snapshot):
            return
        if len((width_handles := SigmaCurveHandles.from_snapshot(snapshot, viewport)).positions):
            yield ClippedGroup(
                viewport.plot_rect, list(sigma_curves.build_sigma_curve_marks(snapshot, viewport))
            )
            yield width_handles.build_markers()

    def _build_unsampled_residual_marks(
        self,
        snapshot: Snapshot,
        viewport: Viewport2D,
        sample_positions: Matrix,
        is_colored: bool,
        rows: Index,
    ) -> Iterator[Mark]:
        """Yield residuals for the `rows` that the plotted sample lacks, up to the limit for both together."""
        sampled_count = int(compute_inside_rect_mask(sample_positions, viewport.plot_rect).sum())
        rows = np.setdiff1d(rows, snapshot.analysis.points.rows)
        if (count := min(line_marks.get_max_residual_count(snapshot) - sampled_count, len(rows))) > 0:
            snapshot = snapshot.with_plotted_rows(rows[np.arange(count) * len(rows) // count])
            positions = self.compute_point_pixel_positions(snapshot, viewport)
            yield from line_marks.build_residual_marks(snapshot, viewport, positions, is_colored)

    def build_hover_marks(self, snapshot: Snapshot, viewport: Viewport2D, point_index: int) -> Iterator[Mark]:
        """Yield the row's density curve and the stem from the point to that curve."""
        model_slice, guess, distribution = (
            snapshot.scatter_plot_model_slice,
            snapshot.guess,
            snapshot.analysis.noise_distribution,
        )
        x, y = (
            _compute_point_x_values(snapshot)[point_index],
            model_slice.compute_response_adjusted_to_slice(guess.conditioned_coefficients)[point_index],
        )
        sigma = guess.noise_sigma_per_plotted_point[point_index]
        residuals = np.append(
            sigma * line_marks.build_scaled_residual_grid(snapshot),
            guess.unweighted_point_residuals[point_index],
        )
        density_curve = viewport.project_to_pixels(x, y - residuals[-1] + residuals)
        x_offsets = line_marks.convert_densities_to_pixel_x_offsets(
            snapshot, viewport, distribution.compute_density(residuals, sigma)
        )
        # Mirror the curve, because the plot's edge would clip it into two arcs.
        is_mirrored = density_curve[0, 0] + x_offsets.max() > viewport.plot_rect.right()
        density_curve[:, 0] += -x_offsets if is_mirrored else x_offsets
        stem = Segments(
            "hover stem",
            stack_segment_endpoints(viewport.project_to_pixels(x, y)[np.newaxis], density_curve[-1:]),
            Pen(theme.current.data, 2),
        )
        yield ClippedGroup(
            viewport.plot_rect,
            [Curve("hover bell", density_curve[:-1], pens.make_guess_or_best_fit_pen(snapshot, 1.4)), stem],
        )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        return (
            self._has_mean_handle_at(snapshot, viewport, position)
            or self._find_width_handle_index(snapshot, viewport, position) is not None
        )

    def _find_width_handle_index(
        self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF
    ) -> int | None:
        """Return the index of the width handle at `position`, unless one of the mean is as near."""
        width_handles = SigmaCurveHandles.from_snapshot(snapshot, viewport)
        if _should_draw_points_only(snapshot) or (index := width_handles.find_index_at(position)) is None:
            return None
        mean_positions = self._list_mean_handle_positions(snapshot, viewport)
        positions = np.vstack([mean_positions, width_handles.positions[index]])
        return index if find_nearest_point_index(positions, position, np.inf) == len(mean_positions) else None

    def _list_mean_handle_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        return np.vstack(
            [
                self._compute_handle_xs_and_pixel_positions(snapshot, viewport)[1],
                self._compute_pivot_pixels_if_visible(snapshot, viewport) + _PIVOT_CENTER_OFFSET,
            ]
        )

    def _has_mean_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        handle_positions = self._list_mean_handle_positions(snapshot, viewport)
        return (
            not snapshot.state.display.editing
            and find_nearest_point_index(handle_positions, position, _HIT_RADIUS) is not None
        )

    def get_tooltip_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> str:
        """Return the pivot's tooltip if `position` is on it, else an empty string."""
        if self._find_width_handle_index(snapshot, viewport, position) is not None:
            return "One σ from the mean. Drag it to change the width of the noise."
        pivot_center = self._compute_pivot_pixels_if_visible(snapshot, viewport) + _PIVOT_CENTER_OFFSET
        if (
            _should_draw_points_only(snapshot)
            or find_nearest_point_index(pivot_center, position, _HIT_RADIUS) is None
        ):
            return ""
        tooltip = (
            f"The pivot: the line turns about this point, "
            f"at the mean of {snapshot.scatter_plot_model_slice.axis_predictors[0].name}."
        )
        return tooltip + " Drag it to raise or lower the line." * (not snapshot.state.display.editing)

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        if event.button() != Qt.MouseButton.LeftButton or not self.has_drag_handle_at(
            snapshot, viewport, event.position()
        ):
            return None
        if (width_index := self._find_width_handle_index(snapshot, viewport, event.position())) is not None:
            width_handles = SigmaCurveHandles.from_snapshot(snapshot, viewport)
            return width_handles.create_drag_handler(store, width_index, event.position())
        x, pixel_positions = self._compute_handle_xs_and_pixel_positions(snapshot, viewport)
        handle_index = find_nearest_point_index(pixel_positions, event.position(), _HIT_RADIUS)
        grab_offset = event.position() - QPointF(
            *(
                self._compute_pivot_pixels_if_visible(snapshot, viewport)[0]
                if handle_index is None
                else pixel_positions[handle_index]
            )
        )
        start_y = viewport.unproject_to_data(event.position() - grab_offset)[1]

        def with_line_dragged_to(state: State, y: float) -> State:
            if handle_index is not None:
                return replace(
                    state,
                    guess=parameter_edits.compute_guess_through_dragged_handle(snapshot, x, handle_index, y),
                )
            height = snapshot.slider_mapping.compute_slider_coordinate(INTERCEPT, snapshot.guess) + Fraction(
                y - start_y
            )
            return replace(
                state,
                guess=snapshot.slider_mapping.compute_parameters_at_coordinate(
                    INTERCEPT, snapshot.guess, height
                ),
            )

        return lambda position: store.apply_gesture_edit(
            lambda state: with_line_dragged_to(state, viewport.unproject_to_data(position - grab_offset)[1]),
            handles.MEAN_GESTURE,
        )

    def _compute_handle_xs_and_pixel_positions(
        self, snapshot: Snapshot, viewport: Viewport2D
    ) -> tuple[Vector, Matrix]:
        """Return the x values and pixel positions of the handles, one per coefficient of the curve.

        A handle outside the plot is clamped to its edge.
        """
        x = handles.compute_mean_handle_x_values(snapshot.scatter_plot_model_slice, viewport.x)
        if not len(x) or snapshot.state.display.editing:
            return np.empty(0), np.empty((0, 2))
        y = snapshot.scatter_plot_model_slice.compute_mean_response(
            snapshot.guess.conditioned_coefficients, x[:, np.newaxis]
        )
        return x, viewport.project_to_pixels(x, np.clip(y, viewport.y.low, viewport.y.high))

    def _compute_pivot_pixels_if_visible(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        model_slice = snapshot.scatter_plot_model_slice
        if not _should_show_line_pivot(snapshot):
            return np.empty((0, 2))
        x = np.array([[model_slice.axis_predictors[0].mean]])
        y = model_slice.compute_mean_response(snapshot.guess.conditioned_coefficients, x)
        return viewport.project_to_pixels(x[:, 0], y)[: int(viewport.y.contains_range(y[0], y[0]))]


def _build_data_marks(
    snapshot: Snapshot,
    viewport: Viewport2D,
    pixel_positions: Matrix,
    coloring: PointColoring | None,
    build_underlay: UnderlayBuilder | None,
) -> list[Mark]:
    model_slice, is_editing = snapshot.scatter_plot_model_slice, snapshot.state.display.editing

    def build_sampled_point_marks() -> list[Mark]:
        style = pens.make_data_marker_style(
            pens.scale_point_count_by_view_area(len(pixel_positions), viewport)
        )
        table_rows = snapshot.analysis.plotted_point_table_rows
        points = group_styles.build_colored_point_marks("data", pixel_positions, style, coloring, table_rows)
        return [ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 5), list(points))]

    key = model_slice, viewport, theme.current, coloring, is_editing
    sample_marks: list[Mark] = (
        build_sampled_point_marks()
        if model_slice.fixed_predictor_values
        else [CachedLayer("data", key, build_sampled_point_marks)]
    )
    if is_editing:  # Only the sample's points can be moved or erased.
        return sample_marks
    source = create_adjusted_response_point_source(snapshot, model_slice, is_jittered=True)
    return build_sample_marks_or_all_rows_layer(
        snapshot, viewport, sample_marks, source, coloring, build_underlay=build_underlay
    )


def _build_excluded_point_marks(snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
    if len(excluded := snapshot.analysis.excluded_points):
        points = Markers(
            "excluded", viewport.project_to_pixels(*excluded.T), _make_excluded_point_style(len(excluded))
        )
        yield ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 5), [points])


def _compute_point_x_values(snapshot: Snapshot) -> Vector:
    """Return where the points are drawn. While they are edited, that is at their exact values."""
    model_slice = snapshot.scatter_plot_model_slice
    if snapshot.state.display.editing:
        return model_slice.plotted_predictor_values[:, 0]
    return model_slice.compute_dodged_predictor_positions(is_jittered=True)[:, 0]


def _should_show_line_pivot(snapshot: Snapshot) -> bool:
    is_one_line = (
        snapshot.scatter_plot_model_slice.is_linear_in_axis_predictors
        and not snapshot.scatter_plot_model_slice.group_by
    )
    return bool(
        snapshot.slider_mapping.is_pivoting
        and is_one_line
        and snapshot.least_squares.design.predictor_columns
    )


def _should_draw_points_only(snapshot: Snapshot) -> bool:
    return snapshot.state.display.get_option(POINTS_ONLY)


def _make_excluded_point_style(point_count: int) -> MarkerStyle:
    """Return the marker of excluded rows, smaller when many would distract from the fitted rows."""
    colors = theme.current
    return (
        MarkerStyle(2.4, colors.card, colors.axis)
        if point_count <= 200
        else MarkerStyle(1.4, colors.card, colors.axis, 0.7)
    )

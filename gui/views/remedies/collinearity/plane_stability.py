"""The fitted plane, with alternative planes that the data cannot distinguish from it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from core.statistics.collinearity.collinearity_analysis import CollinearityAnalysis
from core.statistics.collinearity.spectrum import has_same_terms_as_generator
from core.util.arrays import Matrix
from core.workspace.options import COLOR_COLUMN, NO_COLOR
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import model_slices
from gui.plotting.legend import LegendEntry
from gui.plotting.plane_plot import PlanePlot, map_unit_square_to_predictors
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, CachedLayer, Curve, Mark, Pen, split_points_into_runs_where_true
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.style import theme
from gui.views.remedies.collinearity.analysis_requests import request_analysis_and_slope_pair

# Normalised points around the perimeter of the base plane.
_PERIMETER = np.column_stack(
    [np.interp(np.linspace(0, 4, 65), range(5), side) for side in ([0, 1, 1, 0, 0], [0, 0, 1, 1, 0])]
)
# How far outside the box an alternative plane is drawn, as a fraction of the box's height.
_MAX_OVERSHOOT = 0.15


class PlaneStabilityPlot(PlanePlot):
    """A `PlanePlot` over its own `axis_predictors`, with the alternative planes."""

    title = ""
    box = BoundingBox((1.0, 1.0, 1.15), 6.0)

    def __init__(
        self,
        snapshot: Snapshot,
        collinearity: CollinearityAnalysis,
        axis_predictors: tuple[str, ...],
        axes: tuple[Axis, ...] = (),
    ) -> None:
        self.collinearity, self.axis_predictors = collinearity, axis_predictors
        self._get_view_snapshot = lru_cache(maxsize=2)(
            partial(_with_uncolored_plane_over_predictors, axis_predictors=axis_predictors)
        )
        self._axes = axes or self._build_axes_enclosing_planes(self._get_view_snapshot(snapshot))

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        """Return a camera nearly aligned with the line of points, about which the planes rotate."""
        design, rows = snapshot.least_squares.design, snapshot.analysis.points.rows
        x = np.column_stack([design.columns[name].values[rows] for name in self.axis_predictors])
        signs = np.sign(x - x.mean(axis=0))
        is_anticorrelated = not has_same_terms_as_generator(snapshot) and signs[:, 0] @ signs[:, 1] < 0
        return Camera(115 if is_anticorrelated else 65, 14)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self._axes

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        """Return the entry of the alternative planes, if any, followed by the model's entries."""
        name = "Equal RSS" if self.collinearity.null_space_line else "Refits"
        return [LegendEntry(name, (_create_alternative_plane_pen(),))] * bool(
            len(self.collinearity.alternative_fits)
        ) + model_slices.build_model_legend_entries(snapshot)

    def build_caption(self, snapshot: Snapshot) -> str:
        if self.collinearity.null_space_line:
            description = "Each thin plane has the least RSS."
        elif alternative_count := len(self.collinearity.alternative_fits):
            description = f"Least squares on {alternative_count} draws of new noise."
        else:
            description = "A perfect fit has no noise to draw."
        return f"{description} {super().build_caption(self._get_view_snapshot(snapshot))}".strip()

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return super().format_point_tooltip_lines(self._get_view_snapshot(snapshot), point_index)

    def compute_point_xyz_in_data_units(self, snapshot: Snapshot) -> Matrix:
        return super().compute_point_xyz_in_data_units(self._get_view_snapshot(snapshot))

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        view_snapshot = self._get_view_snapshot(snapshot)
        yield CachedLayer(
            "rivals",
            (self.collinearity, view_snapshot.scatter_plot_model_slice, viewport, theme.current),
            lambda: self._build_alternative_plane_marks(view_snapshot, viewport),
        )
        yield from super().build_marks(view_snapshot, viewport)

    def _build_axes_enclosing_planes(self, view_snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return axes tall enough for the alternative planes; for generated data, at any correlation."""
        (x, y, z), generator = super().build_axes(view_snapshot), view_snapshot.state.generator_parameters
        if generator and has_same_terms_as_generator(view_snapshot):
            z_values = float(
                generator.compute_true_mean_response({})
            ) + 2.2 * self.collinearity.slope_extent * np.array([-1, 1])
        else:
            span, heights = (
                z.high - z.low,
                self._compute_alternative_plane_outlines(view_snapshot, x, y)[..., 2],
            )
            # The top margin keeps the points away from the axis title.
            z_values = np.clip(np.append(heights, [z.low, z.high + span / 6]), z.low - span, z.high + span)
        return (
            x,
            y,
            model_slices.build_response_axis(
                view_snapshot, view_snapshot.scatter_plot_model_slice, 0, [z_values.min(), z_values.max()]
            ),
        )

    def _compute_alternative_plane_outlines(self, view_snapshot: Snapshot, x: Axis, y: Axis) -> Matrix:
        """Return the alternative planes' outlines, indexed as [plane, point, xyz]."""
        model_slice = view_snapshot.scatter_plot_model_slice
        base_points = map_unit_square_to_predictors(model_slice, x, y, _PERIMETER)
        outlines = [
            np.column_stack([base_points, model_slice.compute_mean_response(coefficients, base_points)])
            for coefficients in self.collinearity.alternative_fits
        ]
        return np.reshape(outlines, (-1, len(_PERIMETER), 3))

    def _build_alternative_plane_marks(self, view_snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        for outline in viewport.normalize_to_unit_cube(
            self._compute_alternative_plane_outlines(view_snapshot, viewport.x, viewport.y)
        ):
            points, is_in_range = (
                viewport.project_unit_cube_to_pixels(outline),
                np.abs(outline[:, 2] - 0.5) <= 0.5 + _MAX_OVERSHOOT,
            )
            if is_in_range.sum() > 2:
                yield Area("rival plane", points[is_in_range], theme.current.best, 0.025)
            yield from (
                Curve("rival", polyline, _create_alternative_plane_pen())
                for polyline in split_points_into_runs_where_true(points, is_in_range)
            )


class PlaneStabilityView(View):
    name = "wobble"
    heading = "How firm is the plane?"
    depends_on_guess = supports_any_method = is_3d = True

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        if not isinstance(result := request_analysis_and_slope_pair(self.store, snapshot), Ready):
            return result
        collinearity_and_pair = result.value
        (collinearity, pair), terms_by_predictor = (
            collinearity_and_pair,
            snapshot.least_squares.design.coefficient_indices_by_predictor,
        )
        names = [name for j in pair for name, terms in terms_by_predictor.items() if j in terms]
        axis_predictors = tuple(dict.fromkeys([*names, *terms_by_predictor]))[:2]
        if len(axis_predictors) < 2:
            return "A plane takes two predictors, and these terms are made from one."
        previous_plot = self.canvas.plot
        if (
            snapshot.gesture_start
            and isinstance(previous_plot, PlaneStabilityPlot)
            and set(previous_plot.axis_predictors) <= terms_by_predictor.keys()
        ):
            return PlaneStabilityPlot(
                snapshot, collinearity, previous_plot.axis_predictors, previous_plot.build_axes(snapshot)
            )
        return PlaneStabilityPlot(snapshot, collinearity, axis_predictors)


def _with_uncolored_plane_over_predictors(snapshot: Snapshot, axis_predictors: tuple[str, ...]) -> Snapshot:
    return replace(
        snapshot,
        state=snapshot.state.with_display(
            plane_predictors=axis_predictors, plane_is_line=False, editing=False
        ).with_option(COLOR_COLUMN, NO_COLOR),
    )


def _create_alternative_plane_pen() -> Pen:
    return Pen(theme.current.best, 1.0, 0.5)

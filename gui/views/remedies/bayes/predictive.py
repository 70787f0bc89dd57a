"""The predictive density p(y | x, data) as a surface, lower and wider far from the data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.fit.scale import ConstantScale
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import model_slices, pens
from gui.plotting.density_plot import DensitySurfacePlot
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot3D
from gui.plotting.predictor_selector import PredictorSelector
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import Curve, Mark, Mesh, Pen, parse_rgb, split_points_into_runs_where_true
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.remedies.bayes.posterior_context import (
    SEGMENT_COUNT,
    PosteriorContext,
    request_posterior_context,
)

_HALF_WIDTH_SD = 3.2
_Z_95 = 1.959964
_NO_ROWS_MESSAGE = "With no observations, every height is equally likely. Feed in a row."


@dataclass
class PredictivePlot(Plot3D):
    scene: PosteriorContext
    adjustable_axes = "xy"
    box = BoundingBox((1.7, 1.0, 0.5), 6.0)
    camera_presets = DensitySurfacePlot.camera_presets

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        return Camera(76, 26)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        top = 1.03 * NORMAL_DISTRIBUTION.compute_peak_density(
            ConstantScale(self.scene.model.sigma, snapshot.least_squares.design).typical_sigma
        )
        return *self.scene.build_predictor_and_response_axes(snapshot, 1.5), Axis(
            "density", 0.0, top, has_small_title=True
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [
            LegendEntry("Mean", (pens.make_best_fit_pen(),)),
            LegendEntry("95% of new rows", (_create_prediction_band_pen(),)),
            *self.scene.unobserved_legend_entries,
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        weight_note = "At the typical weight. " * bool(snapshot.state.model.weights)
        caption = weight_note + model_slices.format_adjustment_and_subsampling_note(
            snapshot, snapshot.ungrouped_density_model_slice, "", 0
        )
        return caption or "Each slice has area 1, and is wider far from the data."

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, snapshot.ungrouped_density_model_slice, point_index
            )
        ]

    def compute_point_xyz_in_data_units(self, snapshot: Snapshot) -> Matrix:
        """Return (x, adjusted response, 0) for each plotted row: its position on the floor."""
        model_slice = snapshot.ungrouped_density_model_slice
        response = model_slice.compute_response_adjusted_to_slice(self.scene.mode_in_conditioned_basis)
        return np.column_stack([model_slice.plotted_predictor_values, response, 0 * model_slice.rows])

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport3D) -> Matrix:
        return viewport.project_to_pixels_nan_outside_limits(self.compute_point_xyz_in_data_units(snapshot))

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        predictive, low, high = (
            self.scene.compute_predictive_distribution(snapshot, viewport.x),
            viewport.y.low,
            viewport.y.high,
        )
        is_moving = snapshot.gesture_start is not None
        points = predictive.compute_density_surface(
            np.linspace(-_HALF_WIDTH_SD, _HALF_WIDTH_SD, 17 if is_moving else 41), low, high
        )
        yield _build_density_surface_mesh(points[:: 2 if is_moving else 1], viewport)
        for i, density_curve in enumerate(
            predictive.compute_density_surface(np.linspace(-4, 4, 41), low, high)[:: SEGMENT_COUNT // 8]
        ):
            if density_curve[0, 1] < density_curve[-1, 1]:
                pen = Pen(theme.current.best, 1.6) if i in (0, 8) else Pen(theme.current.best, 0.9, 0.45)
                yield Curve("slice", viewport.project_to_pixels(density_curve), pen)
        lower, mean_line, upper = predictive.compute_density_surface(
            np.array([-_Z_95, 0, _Z_95]), low, high
        ).swapaxes(0, 1)
        for role, line, pen in (
            ("band", lower * [1, 1, 0], _create_prediction_band_pen()),
            ("band", upper * [1, 1, 0], _create_prediction_band_pen()),
            ("crest", mean_line, pens.make_best_fit_pen()),
        ):
            for polyline in split_points_into_runs_where_true(
                viewport.project_to_pixels(line), (low < line[:, 1]) & (line[:, 1] < high)
            ):
                yield Curve(role, polyline, pen)
        positions = self.compute_point_pixel_positions(snapshot, viewport)
        yield from self.scene.build_observed_and_unobserved_markers(
            snapshot.ungrouped_density_model_slice, positions, 4 * len(positions)
        )


class PredictiveView(View):
    name, heading = "predictive", "Predictive density"
    is_3d = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.predictor_selector = PredictorSelector(
            store, 1, lambda names: store.update_display(density_predictor=names[0])
        )
        self.add_header_control(self.predictor_selector, "Along")

    def build_plot(self, snapshot: Snapshot) -> PredictivePlot | MessageLike:
        result = request_posterior_context(self.store, snapshot)
        if not isinstance(result, Ready):
            return result
        scene = result.value
        return scene.degenerate_prior_message or (
            PredictivePlot(scene) if scene.observed_row_count else _NO_ROWS_MESSAGE
        )

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        self.predictor_selector.sync_controls_with_slice(snapshot, snapshot.ungrouped_density_model_slice)


def _create_prediction_band_pen() -> Pen:
    return Pen(theme.current.muted, 1.2)


def _build_density_surface_mesh(points: Matrix, viewport: Viewport3D) -> Mesh:
    """Return a mesh whose opacity increases with height. It has one colour, so needs no depth sort."""
    corners = np.stack([points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]], axis=2)
    corners = corners[np.ptp(corners[..., 1], axis=-1) > 0]
    heights = corners[..., 2].mean(axis=1)
    rgba = np.empty((len(corners), 4), dtype=np.uint8)
    rgba[:, :3] = parse_rgb(theme.current.best)
    rgba[:, 3] = 105 * (heights / (heights.max(initial=0.0) or 1.0)) ** 0.6
    return Mesh("predictive", viewport.project_to_pixels(corners), rgba)

"""The RSS surface over two slopes, which degenerates as the predictors become collinear."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from PySide6.QtGui import QHideEvent

from core.statistics.collinearity.profile_rss import ProfileRssSurface, SurfaceBounds, SurfaceMesher
from core.util.arrays import Matrix
from core.workspace.options import COLLINEARITY_TERMS
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import parameter_plots, pens
from gui.plotting.legend import LegendEntry, LegendRole
from gui.plotting.plot import Plot, Plot3D, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    CachedLayer,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Mesh,
    Pen,
    Segments,
    parse_rgb,
    split_points_into_runs_where_true,
)
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.remedies.collinearity.analysis_requests import request_analysis_and_slope_pair
from gui.views.remedies.collinearity.sliders import CollinearitySliders
from gui.widgets.box_layouts import make_hbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox

# Indexed by the rank of the RSS's Hessian.
_SHAPE_DESCRIPTIONS = (
    "Flat: any two values fit equally well",
    "A trough: its whole floor is best",
    "A bowl: one lowest point",
)


@dataclass(frozen=True)
class RssSurfacePlot(PlotWithoutRows[Viewport3D], Plot3D):
    surface: ProfileRssSurface
    window: SurfaceBounds
    names: tuple[str, ...]

    box = BoundingBox((1.0, 1.0, 0.5), 5.0)
    camera_presets: ClassVar = {"From above": Camera(90, 90), "Along the trough": Camera(135, 6)}

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        return Camera(116, 38)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        z_title = "RSS + penalty" if self.surface.penalty else "RSS"
        base_axes = map(Axis, self.names, self.window.low, self.window.high, strict=True)
        return *base_axes, Axis(z_title, 0, self.window.max_height)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        entries = [
            *[LegendEntry("Your guess", (MarkerStyle(4, theme.current.guess),), role=LegendRole.GUESS)]
            * (not snapshot.shows_best_fit_only),
            LegendEntry("Best fit", (MarkerStyle(3, theme.current.best),), role=LegendRole.BEST_FIT),
        ]
        return entries + [LegendEntry("Equal RSS", (pens.make_best_fit_pen(),))] * bool(
            len(self.surface.null_space_path)
        )

    def build_caption(self, snapshot: Snapshot) -> str:
        shape = (
            "Ridge’s bowl: one lowest point"
            if self.surface.penalty
            else _SHAPE_DESCRIPTIONS[len(self.surface.factor)]
        )
        has_other_slopes = len(self.surface.collinearity.spectrum.slope_scales) > 2
        return f"{shape}." + (
            " Locks are ignored."
            if snapshot.fixed_coefficients
            else " The rest are refitted." * has_other_slopes
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        surface, palette = self.surface, theme.current
        is_moving = snapshot.gesture_start is not None
        key = (
            viewport,
            palette,
            surface.factor.tobytes(),
            surface.center.tobytes(),
            surface.min_height,
            is_moving,
        )
        yield CachedLayer(
            "ground", key, partial(self._build_surface_marks, viewport), supersampled=not is_moving
        )
        if len(surface.null_space_path):
            line = viewport.normalize_to_unit_cube(surface.null_space_path)
            for polyline in split_points_into_runs_where_true(
                viewport.project_unit_cube_to_pixels(line), _compute_inside_unit_cube_mask(line)
            ):
                yield Curve("walk", polyline, pens.make_best_fit_pen())
        best, guess = viewport.normalize_to_unit_cube(
            np.array(
                [
                    surface.compute_slopes_and_objective(snapshot.best_fit_evaluation),
                    surface.compute_slopes_and_objective(snapshot.guess),
                ]
            )
        )
        # Clamp the current parameters to the box.
        endpoints = viewport.project_unit_cube_to_pixels(
            np.clip(guess, 0, 1) * np.array([[1, 1, 1], [1, 1, 0]])
        )
        yield Segments(
            "plumb line",
            endpoints[np.newaxis],
            Pen(pens.get_guess_or_best_fit_color(snapshot), 1.2, 0.8, (3, 2)),
        )
        yield Markers(
            "foot",
            endpoints[1:],
            MarkerStyle(2.2, palette.card, pens.get_guess_or_best_fit_color(snapshot), 1.4),
        )
        yield from parameter_plots.build_guess_drag_handle_marks(snapshot, endpoints[0])
        if _compute_inside_unit_cube_mask(best):
            yield from parameter_plots.build_optimum_diamond_marks(
                "best", viewport.project_unit_cube_to_pixels(best)
            )

    def _build_surface_marks(self, viewport: Viewport3D) -> Iterator[Mark]:
        """Yield the surface over the viewport's axes, which may still be animating towards `window`."""
        visible_window = SurfaceBounds(
            (viewport.x.low, viewport.y.low), (viewport.x.high, viewport.y.high), viewport.z.high
        )
        clipped_surface, palette = SurfaceMesher(self.surface, visible_window), theme.current
        if len(grid := clipped_surface.build_vertex_grid(30, 17)) < 2:
            return
        quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2).reshape(-1, 4, 3)
        quads = quads[np.argsort(-quads.mean(axis=1) @ viewport.camera_basis[2])]
        rgba = np.tile(np.array([*parse_rgb(palette.axis), 0], dtype=np.uint8), (len(quads), 1))
        rgba[:, 3] = 255 * (0.46 - 0.28 * np.clip(quads[..., 2].mean(axis=1), 0, 1))
        yield Mesh("ground", viewport.project_unit_cube_to_pixels(quads), rgba)
        for line in clipped_surface.iter_contours(5):
            for polyline in split_points_into_runs_where_true(line, np.isfinite(line[:, 0])):
                yield Curve(
                    "contour", viewport.project_unit_cube_to_pixels(polyline), Pen(palette.axis, 1.0, 0.8)
                )
        boundary = np.concatenate([grid[0], grid[:, -1], grid[-1, ::-1], grid[::-1, 0]])
        yield Curve("rim", viewport.project_unit_cube_to_pixels(boundary), Pen(palette.muted, 1.2))


class RssSurfaceView(View):
    name = "trough"
    heading = "RSS over two slopes"
    depends_on_guess = supports_any_method = is_3d = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._plot: RssSurfacePlot | None = None
        self.slope_combos = [
            ComboBox("A slope to look along", partial(self._store_selected_slope_pair, axis))
            for axis in (0, 1)
        ]
        self._slope_selector = wrap_layout_in_widget(make_hbox(*self.slope_combos, spacing=4))
        self.add_header_control(self._slope_selector, "Slopes")
        self.sliders = CollinearitySliders(store)
        self.auxiliary_widgets.append(self.sliders)
        self.body.addWidget(self.sliders)

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        previous_plot, self._plot = self._plot, None
        if not isinstance(result := request_analysis_and_slope_pair(self.store, snapshot), Ready):
            return result
        collinearity_and_pair = result.value
        collinearity, pair = collinearity_and_pair
        if (
            previous_plot
            and snapshot.gesture_start
            and previous_plot.surface.collinearity.spectrum.fit.terms == snapshot.least_squares.terms
        ):
            self._plot = RssSurfacePlot(
                ProfileRssSurface.from_snapshot(snapshot, collinearity, previous_plot.surface.slope_indices),
                previous_plot.window,
                previous_plot.names,
            )
        else:
            surface, names = (
                ProfileRssSurface.from_snapshot(snapshot, collinearity, pair),
                parameter_plots.format_parameter_labels(snapshot),
            )
            self._plot = RssSurfacePlot(
                surface, surface.compute_plot_bounds(snapshot), tuple(names[j] for j in pair)
            )
        return self._plot

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        first_slope_index = int(snapshot.least_squares.design.has_intercept)
        slopes = list(snapshot.least_squares.terms[first_slope_index:])
        self._slope_selector.setVisible(self._plot is not None and len(slopes) > 2)
        if self._plot:
            for combo, j in zip(self.slope_combos, self._plot.surface.slope_indices, strict=True):
                combo.set_items_and_current_index(slopes, j - first_slope_index)
        self.sliders.update_controls(
            snapshot, self._plot.surface.collinearity.null_space_line if self._plot else None
        )

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the plot."""
        super().hideEvent(event)
        self._plot = None  # A hidden view must not retain the table.

    def _store_selected_slope_pair(self, axis: int, _: int) -> None:
        assert self._plot
        selected_terms = [combo.currentText() for combo in self.slope_combos]
        if selected_terms[0] == selected_terms[1]:  # Picking the slope of the other axis swaps the two.
            selected_terms[1 - axis] = self._plot.surface.collinearity.spectrum.fit.terms[
                self._plot.surface.slope_indices[axis]
            ]
        self.store.set_display_options(dict(zip(COLLINEARITY_TERMS, selected_terms, strict=True)))


def _compute_inside_unit_cube_mask(normalized: Matrix) -> Any:
    return (np.abs(normalized - 0.5) <= 0.5 + 1e-9).all(axis=-1)

"""Responses simulated from the sliders' model, which fall into place beside the data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QVariantAnimation

from core.statistics.sampling.simulation import simulate_point_residuals, with_next_simulation
from core.util.arrays import Matrix, Vector
from core.workspace.model_slice import ModelSlice
from core.workspace.options import SHOW_SIMULATION, SIMULATION_NUMBER
from core.workspace.snapshot import Snapshot
from gui.plotting import pens
from gui.plotting.canvas import Canvas
from gui.plotting.density_plot import DensitySurfacePlot
from gui.plotting.legend import LegendEntry
from gui.plotting.line_plot import LinePlot
from gui.plotting.plot import Plot
from gui.rendering.marks import ClippedGroup, Mark, Markers, MarkerStyle
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D
from gui.store.store import Store
from gui.style import theme
from gui.widgets.buttons import Switch
from gui.widgets.tooltips import set_enabled_with_reason

_DURATION_MS = 1_600
# The time that one point takes to fall, as a fraction of the animation. The points start from left to right.
_FALL_DURATION_FRACTION = 0.4
# One arm of ×, turned through each quarter.
_CROSS_CORNERS = tuple(
    (corner.real, corner.imag)
    for quarter in range(4)
    for corner in (1j**quarter * point for point in (0.3, 1 + 0.7j, 0.7 + 1j))
)


class SimulationOverlay(QVariantAnimation):
    """Draws the simulated points in a canvas's plot, and animates them when a new set is drawn."""

    def __init__(self, store: Store, canvas: Canvas) -> None:
        super().__init__(canvas, startValue=0.0, endValue=1.0, duration=_DURATION_MS)
        self._store, self._canvas = store, canvas
        self._simulation_number = store.state.display.get_option(SIMULATION_NUMBER)
        canvas.overlay = self
        self.valueChanged.connect(canvas.schedule_repaint)
        store.changed.connect(self._start_if_newly_simulated)

    def skip_to_end(self) -> None:
        if self.state() == self.State.Running:
            self.setCurrentTime(self.duration())

    def build_legend(self, snapshot: Snapshot, plot: Plot[Any]) -> list[LegendEntry]:
        if not (_is_shown(snapshot) and _get_model_slice(snapshot, plot)):
            return []
        point_count = len(snapshot.analysis.points.rows)
        label = "Simulated" + f" ({point_count:,} rows)" * (point_count < snapshot.least_squares.n)
        return [LegendEntry(label, (_make_marker_style(snapshot, 0),))]

    def insert_marks(
        self, marks: list[Mark], snapshot: Snapshot, plot: Plot[Any], viewport: Viewport2D | Viewport3D
    ) -> list[Mark]:
        # Under the data, unless a surface or the density image of a large table would hide them.
        has_every_point = len(snapshot.analysis.points.rows) == snapshot.least_squares.n
        index = 1 if has_every_point and isinstance(viewport, Viewport2D) else len(marks)
        return [*marks[:index], *self._build_marks(snapshot, plot, viewport), *marks[index:]]

    def _build_marks(
        self, snapshot: Snapshot, plot: Plot[Any], viewport: Viewport2D | Viewport3D
    ) -> Iterator[Mark]:
        if not (_is_shown(snapshot) and (model_slice := _get_model_slice(snapshot, plot))):
            return
        guess, is_2d = snapshot.guess, isinstance(viewport, Viewport2D)
        x = model_slice.compute_dodged_predictor_positions(is_jittered=is_2d)[:, 0]
        means = (
            model_slice.compute_response_adjusted_to_slice(guess.conditioned_coefficients)
            - guess.unweighted_point_residuals
        )
        residuals = simulate_point_residuals(guess, snapshot.state.display.get_option(SIMULATION_NUMBER))
        progress = self._compute_fall_progress(viewport.x.value_to_fraction(x))
        if isinstance(viewport, Viewport2D):
            # Seen from above, a point slides from the mean down the side of the surface.
            points = viewport.project_to_pixels(x, means + residuals * (1 - (1 - progress) ** 2))
            style = _make_marker_style(snapshot, pens.scale_point_count_by_view_area(len(x), viewport))
            yield ClippedGroup(viewport.plot_rect, [Markers("simulated", points[progress > 0], style)])
            return
        densities = snapshot.analysis.noise_distribution.compute_density(
            residuals, guess.noise_sigma_per_plotted_point
        )
        heights = np.minimum(densities, viewport.z.high) * (1 - progress**2)
        coordinates = np.column_stack([x, means + residuals, heights])
        yield from _build_3d_marks(coordinates, progress, _make_marker_style(snapshot, len(x)), viewport)

    def _compute_fall_progress(self, x_fractions: Vector) -> Vector:
        """Return for each point 0 before it appears, and 1 once it has landed."""
        if self.state() != self.State.Running:
            return np.ones(len(x_fractions))
        start_times = np.clip(x_fractions, 0, 1) * (1 - _FALL_DURATION_FRACTION)
        return np.clip((self.currentValue() - start_times) / _FALL_DURATION_FRACTION, 0, 1)

    def _start_if_newly_simulated(self) -> None:
        previous_number, snapshot = self._simulation_number, self._store.snapshot
        self._simulation_number = snapshot.state.display.get_option(SIMULATION_NUMBER)
        if self._simulation_number != previous_number:
            self.stop()
        if self._simulation_number == previous_number + 1 and self._canvas.isVisible():
            self.start()


def create_simulation_switch(store: Store) -> Switch:
    def show_or_hide_simulation(is_on: bool) -> None:
        store.apply_display_edit(
            with_next_simulation if is_on else lambda state: state.without_option(SHOW_SIMULATION)
        )

    tooltip = "Draw a new y from the model at each observation’s x. The data does not change  (V)"
    return Switch("Simulate from the model", tooltip, show_or_hide_simulation)


def sync_simulation_switch(switch: Switch, snapshot: Snapshot, plot: Plot[Any] | None) -> None:
    switch.setChecked(_is_shown(snapshot))
    switch.setVisible(bool(plot and _get_model_slice(snapshot, plot)))
    set_enabled_with_reason(switch, not snapshot.is_sigma_undefined, "The fit is exact, so it has no noise.")


def _is_shown(snapshot: Snapshot) -> bool:
    return snapshot.state.display.get_option(SHOW_SIMULATION) and not snapshot.is_sigma_undefined


def _get_model_slice(snapshot: Snapshot, plot: Plot[Any]) -> ModelSlice | None:
    """Return the slice whose points `plot` draws, or None if it is no plot of y along one predictor."""
    if isinstance(plot, DensitySurfacePlot):
        return snapshot.grouped_density_model_slice
    return snapshot.scatter_plot_model_slice if isinstance(plot, LinePlot) else None


def _make_marker_style(snapshot: Snapshot, point_count: int) -> MarkerStyle:
    """Return a thin cross in the model's colour, through which the data stays visible."""
    radius = 1.3 * pens.make_data_marker_style(point_count).radius
    return MarkerStyle(radius, pens.get_guess_or_best_fit_color(snapshot), corners=_CROSS_CORNERS)


def _build_3d_marks(
    coordinates: Matrix, progress: Vector, style: MarkerStyle, viewport: Viewport3D
) -> Iterator[Mark]:
    # The edge separates a marker from the surface, which has the same colour.
    style = replace(style, edge_color=theme.current.card, edge_width=0.7)
    fractions = viewport.normalize_to_unit_cube(coordinates)[:, :2]
    is_visible = (np.abs(fractions - 0.5) <= 0.5 + 1e-9).all(axis=1) & (progress > 0)
    points, has_landed = viewport.project_to_pixels(coordinates[is_visible]), progress[is_visible] == 1
    yield Markers("simulated", points[has_landed], pens.foreshorten_marker_style_onto_floor(style, viewport))
    yield Markers("falling", points[~has_landed], style)

"""One frame of the loss landscape, and the marks common to the contour and surface plots."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QRectF

from core.estimators.fit.covariance import CovarianceKind
from core.plot_data.landscape.descent import DescentProblem, DescentTrajectory
from core.plot_data.landscape.height_field import MARGIN, ParameterBounds, RadialHeightField
from core.plot_data.landscape.loss_surface import LossSurface
from core.util.arrays import Matrix, Vector
from core.workspace.evaluation import Evaluation
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots, pens
from gui.plotting.legend import LegendEntry
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Pen,
    Segments,
    parse_rgb,
    split_points_into_runs_where_true,
    stack_segment_endpoints,
)
from gui.runtime.message import Message
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.landscape.height_scale import HeightScale
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail

# Maps normalised window coordinates to pixels.
Projection = Callable[[Matrix], Matrix]
_ARROW_LENGTH = 50
# A long trajectory is drawn with this many initial steps, plus as many sampled from the rest.
_DRAWN_STEP_COUNT = 80


@dataclass(frozen=True, eq=False)
class LandscapeFrame:
    snapshot: Snapshot
    height_field: RadialHeightField
    trail: ParameterTrail
    axes: tuple[Axis, ...]
    height_scale: HeightScale
    caption: Message
    # The surface and window used for dragging. `height_field` may be stale while a worker recomputes it.
    surface: LossSurface
    window: ParameterBounds
    # Whether the current gesture is changing the surface itself.
    is_surface_changing: bool
    # If set, the arrow shows the next descent step, in the descent's own coordinates.
    descent_problem: DescentProblem | None = None

    @property
    def is_optimum_lowest(self) -> bool:
        return self.height_scale.kind is HeightKind.NLL

    def map_parameters_to_unit_square(self, theta: Evaluation) -> Vector:
        """Return the position of `theta` in normalised window coordinates."""
        return self.height_field.bounds.to_unit_square(
            self.height_field.surface.to_offsets_from_surface_origin(theta)
        )

    @cached_property
    def normalized_guess_position(self) -> Vector:
        """The normalised position of the current parameters, clamped to the window."""
        return np.clip(self.map_parameters_to_unit_square(self.snapshot.guess), 0, 1)

    @property
    def descent_direction(self) -> Vector | None:
        """The negative gradient in normalised coordinates, or None at the minimum.

        It appears perpendicular to a contour only if the axes have equal scales.
        """
        surface, window = self.height_field.surface, self.height_field.bounds
        if np.abs(self.normalized_guess_position - self.height_field.origin).max() < 0.004:
            return None
        if self.descent_problem:
            direction = (
                surface.coordinate_gradients
                @ DescentTrajectory(self.descent_problem, self.snapshot.guess).descent_direction
                / window.size
            )
        else:
            direction = surface.compute_descent_direction(
                self.snapshot.guess, window.size, self.snapshot.state.locks
            )
        return (
            np.asarray(direction / np.abs(direction).max()) if 0 < np.abs(direction).max() < np.inf else None
        )

    def move_guess_to_normalized_position(self, store: Store, normalized: Vector) -> None:
        point = self.window.from_unit_square(np.clip(normalized, MARGIN, 1 - MARGIN))
        guess = self.surface.build_parameters_at_point(self.snapshot.guess, point, self.snapshot.state.locks)
        store.apply_gesture_edit(
            parameter_plots.make_set_guess_edit_if_same_model(store, self.snapshot, guess),
            "Move on the landscape",
        )

    def build_legend_entries(self) -> list[LegendEntry]:
        palette, trail, surface = theme.current, self.trail, self.height_field.surface
        region_method = "likelihood ratio" if surface.has_likelihood_ratio_region else "exact F"
        if surface.scale_slopes and surface.scale_slopes.keys().isdisjoint(surface.names):
            region_method = "if γ is known"
        gradient_label = "Downhill" if self.is_optimum_lowest else "Uphill"
        if self.snapshot.state.covariance_options.kind is not CovarianceKind.CLASSICAL:
            region_method = "if the noise is i.i.d."
        return [
            *[LegendEntry(f"95 % region ({region_method})", (pens.make_best_fit_pen(1.6),))]
            * (self.height_field.confidence_boundary_ray_fractions is not None),
            *[LegendEntry("Next step" if self.descent_problem else gradient_label, (Pen(palette.text, 1.6),))]
            * (not trail.comparison and not self.snapshot.shows_best_fit_only),
            *[LegendEntry("Descent", (Pen(palette.guess, 1.4), MarkerStyle(2, palette.guess)))]
            * bool(trail.visible_trajectory),
            *[LegendEntry("Normal equations", (Pen(palette.best, 1.8),))] * bool(trail.jump_start),
            *[LegendEntry("Earlier guesses", (MarkerStyle(2.6, palette.guess, alpha=0.6),))]
            * (len(trail.history) > 1),
            *[LegendEntry("No 95 % region under this noise", ())]
            * (not self.snapshot.analysis.result.has_quadratic_nll),
        ]

    def build_trail_and_descent_marks(self, project: Projection) -> Iterator[Mark]:
        """Yield the marks for the history, the descent trajectory and the normal-equations jump."""
        palette, trail, window = theme.current, self.trail, self.height_field.bounds
        if trail.history:
            history_points = [self.map_parameters_to_unit_square(theta) for theta in trail.history]
            points = project(
                np.array(
                    history_points
                    if trail.trajectory or trail.jump_start
                    else [*history_points, self.normalized_guess_position]
                )
            )
            yield Segments(
                "trail", stack_segment_endpoints(points[:-1], points[1:]), Pen(palette.guess, 1.0, 0.35)
            )
            yield Markers(
                "trail stops", points[: len(history_points)], MarkerStyle(2.6, palette.guess, alpha=0.6)
            )
        if trajectory := trail.visible_trajectory:
            points = project(
                window.to_unit_square(
                    project_trajectory_onto_surface_axes(self.height_field.surface, trajectory)
                )
            )
            yield Segments("path", stack_segment_endpoints(points[:-1], points[1:]), Pen(palette.guess, 1.0))
            yield Markers("path steps", points[:40], MarkerStyle(2, palette.guess))
        if trail.jump_start:
            endpoints = project(
                np.array(
                    [self.map_parameters_to_unit_square(trail.jump_start), self.normalized_guess_position]
                )
            )
            yield Segments("leap", endpoints[np.newaxis], Pen(palette.best, 1.8))

    def build_markers_and_downhill_arrow(self, project: Projection, bounds: QRectF) -> Iterator[Mark]:
        """Yield labelled markers for the true, optimal and current parameters, and the downhill arrow."""
        palette, snapshot, labels = theme.current, self.snapshot, parameter_plots.LabelPlacer(bounds)
        marker, minimum, best = project(
            np.array(
                [
                    self.normalized_guess_position,
                    self.height_field.origin,
                    self.map_parameters_to_unit_square(snapshot.best_fit_evaluation),
                ]
            )
        )
        label_specs = []
        if snapshot.true_parameter_evaluation_if_shown and is_in_unit_square(
            normalized := self.map_parameters_to_unit_square(snapshot.true_parameter_evaluation_if_shown)
        ):
            truth = project(normalized[np.newaxis])
            yield Markers("truth", truth, MarkerStyle(2.2, palette.card, palette.truth, 2.4))
            label_specs.append(("Truth", palette.text, truth[0]))
        is_apart = np.hypot(*(minimum - best)) > 9 and not self._is_minimum_offset_from_subsampling
        if is_apart and self.height_field.origin.min() > 0 and self.height_field.origin.max() < 1:
            yield from parameter_plots.build_optimum_diamond_marks("lowest", minimum, is_hollow=True)
            label_specs.insert(
                0, ("Lowest here" if self.is_optimum_lowest else "Highest here", palette.best, minimum)
            )
        if is_in_unit_square(self.map_parameters_to_unit_square(snapshot.best_fit_evaluation)):
            yield from parameter_plots.build_optimum_diamond_marks("best", best)
            label_specs.insert(0, ("Best fit", palette.best, best))
        if (direction := self.descent_direction) is not None:
            unit_vector = np.diff(
                project(
                    np.array(
                        [self.normalized_guess_position, self.normalized_guess_position + 1e-3 * direction]
                    )
                ),
                axis=0,
            )[0]
            unit_vector /= np.hypot(*unit_vector) or 1.0
            tip, side = marker + _ARROW_LENGTH * unit_vector, 4 * unit_vector[::-1] * [1, -1]
            yield Segments("downhill", np.array([[marker, tip - 8 * unit_vector]]), Pen(palette.text, 1.6))
            yield Area(
                "arrow",
                np.array([tip, tip - 10 * unit_vector + side, tip - 10 * unit_vector - side]),
                palette.text,
            )
            for fraction in (0.5, 0.85):
                labels.add_point_obstacle(marker + fraction * _ARROW_LENGTH * unit_vector, 6)
        yield from parameter_plots.build_guess_drag_handle_marks(snapshot, marker)
        if not snapshot.shows_best_fit_only:
            suffix = (
                ""
                if is_in_unit_square(self.map_parameters_to_unit_square(snapshot.guess))
                else ", off the map"
            )
            label_specs.insert(0, (f"Your guess{suffix}", palette.guess, marker))
        for _, _, position in label_specs:
            labels.add_point_obstacle(position)
        for label_text, color, position in label_specs:
            yield from labels.place_label_near_point("name", label_text, color, position)

    @property
    def _is_minimum_offset_from_subsampling(self) -> bool:
        """Whether the surface is subsampled and passes through the best fit.

        Any offset of its minimum from the best fit is then sampling error.
        """
        surface = self.height_field.surface
        is_sample = surface.evaluated_row_count < self.snapshot.least_squares.n
        return is_sample and list(surface.subspace.origin) == list(
            self.snapshot.best_fit_evaluation.exact_conditioned_coefficients
        )


def is_in_unit_square(normalized: Vector) -> bool:
    return bool(normalized.min() >= 0 and normalized.max() <= 1)


def project_trajectory_onto_surface_axes(surface: LossSurface, trajectory: DescentTrajectory) -> Matrix:
    """Return the surface coordinates of the first steps of `trajectory` and of a sample of the rest."""
    sampled_steps = np.linspace(
        min(_DRAWN_STEP_COUNT, trajectory.step_count), trajectory.step_count, _DRAWN_STEP_COUNT
    ).astype(int)
    displacements = trajectory.coefficient_change_from_start_by_step[
        np.union1d(np.arange(sampled_steps[0]), sampled_steps)
    ]
    return (
        surface.to_offsets_from_surface_origin(trajectory.start)
        + displacements @ surface.coordinate_gradients.T
    )


def build_contour_curves_within_bounds(role: str, points: Matrix, radii: Vector, pen: Pen) -> Iterator[Mark]:
    """Yield a closed curve through `points`, one per ray, omitting the parts on the window's edge."""
    is_drawn = radii < 1
    is_drawn = is_drawn | np.roll(is_drawn, 1) | np.roll(is_drawn, -1)
    for polyline in split_points_into_runs_where_true(
        np.vstack([points, points[:1]]), np.append(is_drawn, is_drawn[0])
    ):
        yield Curve(role, polyline, pen)


def compute_contour_band_color(depth: float) -> str:
    """Return a grey whose contrast with the card increases with `depth`, from 0 to 1."""
    palette = theme.current
    blend = 0.03 + (0.42 if palette.is_dark else 0.33) * depth
    mixed = (
        round(a + blend * (b - a))
        for a, b in zip(parse_rgb(palette.card), parse_rgb(palette.axis), strict=True)
    )
    return f"#{bytes(mixed).hex()}"

"""The plot of L, log L or the NLL along one parameter. Along σ, a logarithm has two opposing terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.model.design import SIGMA
from core.plot_data.landscape.mode_region import SliceMode
from core.plot_data.landscape.nll_slice import NllSlice
from core.util.arrays import Matrix, Vector
from core.util.text import format_number
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots, pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler, PlotWithoutRows
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike, join_messages
from gui.runtime.results import Failed, Pending
from gui.store.store import Store
from gui.style import notation, theme
from gui.views.likelihood.landscape.captions import format_likelihood_ratio
from gui.views.likelihood.landscape.descent_status import MIN_VISIBLE_NLL
from gui.views.likelihood.landscape.height_scale import HeightScale


@dataclass(frozen=True, eq=False)
class NllSlicePlot(PlotWithoutRows[Viewport2D]):
    profile: NllSlice
    curve: Matrix
    parameter_axis: Axis
    height_scale: HeightScale
    # Set if the height is L.
    mode: SliceMode | None
    # The number of explanatory sentences that fit.
    sentence_count: int
    # Set if `curve` is stale, to the state of the job that recomputes it.
    stale_reason: Pending | Failed | None = None

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.parameter_axis, self.height_scale.axis

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        """Return the legend for σ. The curves cross and move, so inline labels could overlap them."""
        if self.profile.name != SIGMA or self.mode:
            return []
        analysis = snapshot.analysis
        misfit = "Σ rᵢ²/2σᵢ²" if analysis.scale_fit else analysis.noise_distribution.misfit_label
        total, sign = ("NLL", "") if self.height_scale.kind is HeightKind.NLL else ("log L", "−")
        return [
            LegendEntry(f"{total}, the sum", (pens.make_guess_or_best_fit_pen(snapshot),)),
            LegendEntry(sign + notation.translate_to_current_notation(misfit), (_create_misfit_term_pen(),)),
            LegendEntry(f"{sign}N log σ + const", (_create_log_sigma_term_pen(),)),
        ]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        if self.stale_reason:
            return join_messages(
                parameter_plots.format_nll_subsampling_note(snapshot),
                self.stale_reason,
                "The curve is out of date.",
            )
        if self.mode and self.mode.excess_nll >= MIN_VISIBLE_NLL:
            message = f"This peak has {format_likelihood_ratio(-self.mode.excess_nll)} of the best fit’s L."
        elif self.profile.name != SIGMA:
            message = "The other sliders stay where they are."
        elif snapshot.analysis.log_likelihood is None:
            message = "The best fit has no best σ: the NLL falls as σ shrinks."
        else:
            message = " ".join(_get_sigma_explanations(snapshot)[: self.sentence_count])
        return join_messages(parameter_plots.format_nll_subsampling_note(snapshot), message)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette, (values, excess_nlls), name = theme.current, self.curve, self.profile.name
        labels, marker = (
            parameter_plots.LabelPlacer(viewport.plot_rect.adjusted(0, -4, 12, 0)),
            self._compute_guess_pixel_position(snapshot, viewport),
        )
        labels.add_point_obstacle(marker, 11)
        project = partial(self._project_nlls_to_pixels, viewport)
        total = project(values, excess_nlls)
        lines: list[Mark] = [Curve("guess", total, pens.make_guess_or_best_fit_pen(snapshot))]
        annotations: list[Mark] = []
        if name == SIGMA and not self.height_scale.get_kind_weight(HeightKind.LIKELIHOOD):
            log_sigma_term = self.profile.compute_excess_normalization_term(values)
            lines[:0] = [
                Curve(
                    "misfit term",
                    project(values, excess_nlls - log_sigma_term),
                    _create_misfit_term_pen(),
                ),
                Curve(
                    "width term",
                    project(values, log_sigma_term),
                    _create_log_sigma_term_pen(),
                ),
            ]
        if self.mode and self.mode.excess_nll >= MIN_VISIBLE_NLL:
            # The best fit is above this curve, so it has no position on a scale that ends at 1.
            peak = project(self.mode.value, self.mode.excess_nll)
            annotations += parameter_plots.build_optimum_diamond_marks("lowest", peak, True)
            labels.add_curve_obstacles(total)
            label = f"Mode: {format_number(self.mode.value)}"
            annotations += labels.place_label_near_point("lowest name", label, palette.best, peak)
        elif snapshot.analysis.log_likelihood is not None:
            best = project(
                float(
                    self.profile.surface.parameterization.get_coordinate(name, snapshot.best_fit_evaluation)
                ),
                0.0,
            )
            labels.add_point_obstacle(best, 7)
            annotations += (
                self._build_sigma_estimate_marks(snapshot, viewport, labels) if name == SIGMA else ()
            )
            if name == SIGMA:
                conditional_sigma = np.array([snapshot.guess.sigma_mle])
                minimum = project(conditional_sigma, self.profile.compute_excess_nll(conditional_sigma))[0]
                annotations += parameter_plots.build_optimum_diamond_marks("lowest", minimum, True)
                if np.hypot(*(minimum - best)) > 9:
                    labels.add_point_obstacle(minimum, 7)
                    extreme = "Lowest" if self.height_scale.kind is HeightKind.NLL else "Highest"
                    held = "β and γ" if snapshot.analysis.scale_fit else "β"
                    message = (
                        f"{extreme} for your {notation.translate_to_current_notation(held)}: "
                        f"{format_number(conditional_sigma[0])}"
                    )
                    annotations += labels.place_label_near_point(
                        "lowest name", message, palette.best, minimum
                    )
            annotations += parameter_plots.build_optimum_diamond_marks("best", best)
        if snapshot.true_parameter_evaluation_if_shown:
            truth = viewport.project_to_pixels(
                float(
                    self.profile.surface.parameterization.get_coordinate(
                        name, snapshot.true_parameter_evaluation_if_shown
                    )
                ),
                viewport.y.low,
            )
            vertical_line = np.array([[truth, [truth[0], viewport.plot_rect.top()]]])
            lines.insert(0, Segments("truth", vertical_line, pens.make_truth_pen()))
        yield ClippedGroup(viewport.plot_rect, lines)
        yield ClippedGroup(viewport.plot_rect.adjusted(-9, -9, 14, 9), annotations)
        yield from parameter_plots.build_guess_drag_handle_marks(snapshot, marker)

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        return (
            find_nearest_point_index(
                self._compute_guess_pixel_position(snapshot, viewport)[np.newaxis],
                position,
                parameter_plots.HIT_RADIUS,
            )
            is not None
        )

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        profile, is_on_marker = self.profile, self.has_drag_handle_at(snapshot, viewport, event.position())
        is_hit = is_on_marker or viewport.plot_rect.contains(event.position())
        if event.button() != Qt.MouseButton.LeftButton or not is_hit or profile.name in snapshot.state.locks:
            return None

        def drag_parameter_to_pointer(position: QPointF) -> None:
            value = max(viewport.unproject_to_data(position)[0], self.curve[0, 0])
            guess = profile.surface.build_parameters_at_point(
                snapshot.guess, profile.to_surface_points(np.array([value]))[0], frozenset()
            )
            store.apply_gesture_edit(
                parameter_plots.make_set_guess_edit_if_same_model(store, snapshot, guess),
                "Move along the profile",
            )

        if not is_on_marker:
            drag_parameter_to_pointer(event.position())
        return drag_parameter_to_pointer

    def _project_nlls_to_pixels(
        self, viewport: Viewport2D, values: Vector | float, excess_nlls: Vector | float
    ) -> Matrix:
        return viewport.project_to_pixels(values, self.height_scale.to_heights(excess_nlls))

    def _compute_guess_pixel_position(self, snapshot: Snapshot, viewport: Viewport2D) -> Vector:
        """Return the marker's pixel position, clamped to the plot area."""
        value = np.array(
            [float(self.profile.surface.parameterization.get_coordinate(self.profile.name, snapshot.guess))]
        )
        height = self.height_scale.to_heights(self.profile.compute_excess_nll(value))
        height = np.clip(height, viewport.y.low, viewport.y.high)
        return viewport.project_to_pixels(np.clip(value, viewport.x.low, viewport.x.high), height)[0]

    def _build_sigma_estimate_marks(
        self, snapshot: Snapshot, viewport: Viewport2D, labels: parameter_plots.LabelPlacer
    ) -> Iterator[Mark]:
        """Yield marks for σ̂, labelled on its left, and s, on its right: they are often a pixel apart."""
        palette, s = (
            theme.current,
            snapshot.least_squares.sigma if snapshot.analysis.has_closed_form_fit else None,
        )
        for role, letter, value, color, side in (
            ("sigma hat", "σ\u0302", snapshot.analysis.mle_sigma_or_placeholder, palette.best, -1),
            ("s", "s", s, palette.text, 1),
        ):
            if value is None or (viewport.x.is_limited and not viewport.x.contains_range(value, value)):
                continue
            endpoints = viewport.project_to_pixels(
                value, np.array([viewport.y.low, self.height_scale.to_heights(0.0)])
            )
            yield Segments(role, endpoints[np.newaxis], Pen(color, 1.2))
            labels.add_curve_obstacles(np.linspace(endpoints[0] - [0, 24], endpoints[1], 12))
            yield Markers(f"{role} foot", endpoints[:1], MarkerStyle(2, color))
            line = (
                text.typeset_math_run(letter, 15, color),
                text.Run(f" {format_number(value)}", parameter_plots.LABEL_FONT, color),
            )
            offset = text.measure_line_width(line) / 2 + 12  # Avoids the optimum marker in a short card.
            anchors = endpoints[0] + np.array(
                [[x, -11] for x in (side * offset, side * (offset + 8), offset, 3 * offset + 8)]
            )
            yield from labels.place_label_at_first_free_position(f"{role} name", line, anchors, palette.card)


def _get_sigma_explanations(snapshot: Snapshot) -> list[str]:
    """Return the sentences that explain the profile along σ, most important first."""
    fit, trade_off = snapshot.least_squares, "Too narrow, large residuals cost. Too wide, all do."
    if snapshot.analysis.scale_fit:
        return ["This σ scales every σ(x) alike.", trade_off]
    if not snapshot.analysis.result.has_quadratic_nll or fit.sigma is None:
        return [trade_off]
    return [f"MLE: σ\u0302² = RSS/N. Unbiased: s² = RSS/(N − {fit.n - fit.df_residual:,}).", trade_off]


def _create_log_sigma_term_pen() -> Pen:
    return Pen(theme.current.muted, 1.3)


def _create_misfit_term_pen() -> Pen:
    return Pen(theme.current.muted, 1.3, dash=(4.0, 2.5))

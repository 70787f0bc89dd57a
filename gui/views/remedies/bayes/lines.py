"""Regression lines sampled from the posterior as observations are added."""

from collections.abc import Iterator
from dataclasses import dataclass

from core.statistics.bayes.bayesian_model import DRAW_COUNT
from core.statistics.bayes.plot_data import compute_mode_curve_and_sampled_curves
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from gui.plotting import model_slices, pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Mark, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.remedies.bayes.posterior_context import PosteriorContext, request_posterior_context
from gui.views.remedies.bayes.row_count_control import ObservedRowCountControl


@dataclass
class PosteriorLinesPlot(Plot[Viewport2D]):
    scene: PosteriorContext

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.scene.build_predictor_and_response_axes(snapshot, 0.15)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [
            LegendEntry("Posterior mode", (pens.make_best_fit_pen(),)),
            LegendEntry(f"{DRAW_COUNT} draws", (_create_sampled_line_pen(),)),
            *self.scene.unobserved_legend_entries,
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        if not self.scene.observed_row_count:
            return "The prior’s slopes, at one height: any other is as likely."
        caption = model_slices.format_adjustment_and_subsampling_note(
            snapshot, snapshot.ungrouped_density_model_slice, "", 0
        )
        return caption or "Each line is plausible given the observations seen."

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, snapshot.ungrouped_density_model_slice, point_index
            )
        ]

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        return viewport.project_to_pixels(
            snapshot.ungrouped_density_model_slice.plotted_predictor_values[:, 0],
            snapshot.ungrouped_density_model_slice.compute_response_adjusted_to_slice(
                self.scene.mode_in_conditioned_basis
            ),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        scene, center = self.scene, snapshot.least_squares.design.response_center
        x, columns = scene.get_x_grid_and_design_rows(snapshot, viewport.x)
        if snapshot.ungrouped_density_model_slice.is_linear_in_axis_predictors:
            x, columns = x[[0, -1]], columns[[0, -1]]
        means = compute_mode_curve_and_sampled_curves(
            scene.posterior, scene.model.standard_normal_draws, columns, center
        )
        mode, draws = (viewport.project_to_pixels(x, heights) for heights in means)
        positions = self.compute_point_pixel_positions(snapshot, viewport)
        dots: list[Mark] = [
            *scene.build_observed_and_unobserved_markers(
                snapshot.ungrouped_density_model_slice,
                positions,
                pens.scale_point_count_by_view_area(len(positions), viewport),
            )
        ]
        lines: list[Mark] = [Curve("draw", line, _create_sampled_line_pen()) for line in draws]
        lines.append(Curve("mode", mode, pens.make_best_fit_pen(2.6)))
        layers = [
            ClippedGroup(viewport.plot_rect, lines),
            ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 5), dots),
        ]
        yield from layers if len(positions) <= 120 else layers[::-1]


class PosteriorLinesView(View):
    name, heading = "posterior-lines", "Lines from the posterior"
    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.row_count_control = ObservedRowCountControl(store)
        self.row_count_control.slider.setFixedWidth(84)
        self.add_header_control(self.row_count_control)

    def build_plot(self, snapshot: Snapshot) -> PosteriorLinesPlot | MessageLike:
        """Return the plot of posterior lines or a message, and update the row count control."""
        result = request_posterior_context(self.store, snapshot)
        self.row_count_control.update_controls(
            snapshot, result.value.observed_row_count if isinstance(result, Ready) else None
        )
        return (
            (result.value.degenerate_prior_message or PosteriorLinesPlot(result.value))
            if isinstance(result, Ready)
            else result
        )


def _create_sampled_line_pen() -> Pen:
    return Pen(theme.current.best, 1.0, 0.28)

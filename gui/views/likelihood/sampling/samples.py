"""The fit to each new sample, drawn over the data, and the buttons that request samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtWidgets import QLayout, QWidget

from core.statistics.sampling.bootstrap import BootstrapSource
from core.statistics.sampling.sampler import can_sample_from_true_model
from core.statistics.sampling.samples import SampleFits
from core.statistics.sampling.source import SamplePoints
from core.statistics.sampling.true_model import TrueModelSource
from core.util.arrays import Matrix
from core.util.text import format_count_with_noun
from core.workspace.model_slice import ModelSlice, choose_axis_predictors
from core.workspace.options import IS_SINGLE_SAMPLE, SAMPLE_COUNT, USE_BOOTSTRAP
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue
from gui.plotting import model_slices, pens
from gui.plotting.legend import LegendEntry, LegendRole
from gui.plotting.plot import Plot
from gui.plotting.predictor_selector import PredictorSelector
from gui.rendering.axis import Axis
from gui.rendering.marks import CachedLayer, ClippedGroup, Curve, Mark, Markers, MarkerStyle, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike, join_messages
from gui.runtime.results import Failed, Pending, Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.sampling import shared
from gui.views.likelihood.sampling.shared import SamplingView
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.tooltips import set_enabled_with_reason

_MAX_SAMPLE_FITS, _LARGE_SAMPLE_COUNT = 100, 10_000


@dataclass(frozen=True, eq=False)
class SamplesPlot(Plot[Viewport2D]):
    samples: SampleFits
    # The points of the last sample, if it was drawn singly.
    last_points: SamplePoints | None
    status: Pending | Failed | None

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        model_slice, generator = (
            _get_single_predictor_model_slice(snapshot),
            snapshot.state.generator_parameters,
        )
        # New points range wider than the observed ones. The margin stops the axis from changing per sample.
        noise = (
            1.5 * generator.sigma / snapshot.analysis.sigma_factor_at_typical_weight
            if generator and snapshot.has_known_true_model
            else 0.0
        )
        margin = max(0.25 * snapshot.analysis.response_sd, noise)
        y = model_slices.build_response_axis(snapshot, model_slice, margin, shows_guess=False)
        return model_slices.build_predictor_axis(snapshot, model_slice.axis_predictors[0]), y

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        model_slice = _get_single_predictor_model_slice(snapshot)
        return viewport.project_to_pixels(
            model_slice.plotted_predictor_values[:, 0],
            model_slice.compute_response_adjusted_to_slice(self.samples.source.fit.conditioned_coefficients),
        )

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [
            model_slices.format_point_names_and_values(
                snapshot, _get_single_predictor_model_slice(snapshot), point_index
            )
        ]

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        yield CachedLayer(
            "samples",
            (self, viewport, theme.current),
            lambda: [self._build_fit_curves_and_points(snapshot, viewport)],
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        source, fitted_count = self.samples.source, len(self.samples.full_rank_sample_indices)
        entries = [LegendEntry("Truth", (pens.make_truth_pen(),))] * isinstance(source, TrueModelSource)
        entries += [LegendEntry("Target", (shared.create_estimand_pen(source),))] * (
            shared.get_reference_label(source) == "target"
        )
        role = None if source.fit.fixed_coefficients else LegendRole.BEST_FIT
        entries += [
            LegendEntry(
                "Fit given the locks" if source.fit.fixed_coefficients else "Best fit",
                (pens.make_best_fit_pen(),),
                role=role,
            )
        ]
        fits_label = (
            f"Last {_MAX_SAMPLE_FITS} fits" if fitted_count > _MAX_SAMPLE_FITS else "Each sample's fit"
        )
        entries += [LegendEntry(fits_label, (Pen(theme.current.muted, 1.0, 0.6),))] * bool(fitted_count)
        if self.last_points:
            entries += [
                LegendEntry(
                    f"Sample {len(self.samples):,}",
                    (pens.make_data_marker_style(1), _create_last_sample_fit_pen()),
                )
            ]
        return (
            [*entries, LegendEntry("The data", (_create_faded_data_marker_style(1),))]
            if self.last_points
            else entries
        )

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        samples, source, model_slice = (
            self.samples,
            self.samples.source,
            _get_single_predictor_model_slice(snapshot),
        )
        if isinstance(source, TrueModelSource):
            sentences = [
                f"{format_count_with_noun(len(samples), 'sample')} from the truth: the same X, "
                f"with new noise."
            ]
            if not source.is_well_specified:
                sentences += ["The model cannot express the truth; its target is the nearest it can come."]
            elif source.fit.dependent:
                sentences += ["The targets take in the effects of the terms that were left out."]
        else:
            assert isinstance(source, BootstrapSource)
            sentences = [
                f"{format_count_with_noun(len(samples), 'resample')} of "
                f"{source.resampled_units_description}, "
                "centred on the fit, not the truth."
            ]
            if snapshot.state.generator_parameters and not can_sample_from_true_model(snapshot):
                sentences += ["The generator has no truth for this model."]
        if samples.rank_deficient_sample_count:
            sentences += [
                f"{samples.rank_deficient_sample_count:,} lost rank, "
                f"and no figure counts {'it' if samples.rank_deficient_sample_count == 1 else 'them'}."
            ]
        if self.last_points and (self.last_points.draw_counts > 1).any():
            sentences += ["Large dots: drawn repeatedly."]
        return join_messages(
            self.status or "",
            *sentences,
            model_slices.format_adjustment_and_subsampling_note(snapshot, model_slice, "", 0),
        )

    def _build_fit_curves_and_points(self, snapshot: Snapshot, viewport: Viewport2D) -> Mark:
        samples, source, model_slice = (
            self.samples,
            self.samples.source,
            _get_single_predictor_model_slice(snapshot),
        )
        x = model_slices.build_x_grid(snapshot, model_slice, viewport.x, 80)

        def build_fitted_mean_curve(role: str, coefficients: Matrix, pen: Pen) -> Curve:
            return Curve(
                role,
                viewport.project_to_pixels(x[:, 0], model_slice.compute_mean_response(coefficients, x)),
                pen,
            )

        sample_fits = source.to_conditioned_coefficients(
            samples.shifts[samples.full_rank_sample_indices[-_MAX_SAMPLE_FITS:]]
        )
        pen = Pen(theme.current.muted, 1.0, min(0.55, round(1.6 / math.sqrt(len(sample_fits) + 1), 2)))
        lines: list[Mark] = [
            build_fitted_mean_curve("ghost", coefficients, pen) for coefficients in sample_fits
        ]
        if shared.get_reference_label(source) == "target":
            lines.append(
                build_fitted_mean_curve(
                    "target",
                    source.to_conditioned_coefficients(0 * source.observed_shift),
                    shared.create_estimand_pen(source),
                )
            )
        if isinstance(source, TrueModelSource):
            mean = np.broadcast_to(
                source.generator.compute_true_mean_response(model_slice.build_predictor_values(x)), len(x)
            )
            lines.append(Curve("truth", viewport.project_to_pixels(x[:, 0], mean), pens.make_truth_pen()))
        lines.append(
            build_fitted_mean_curve("best", source.fit.conditioned_coefficients, pens.make_best_fit_pen())
        )
        crowding = pens.scale_point_count_by_view_area(len(model_slice.rows), viewport)
        marker = (
            _create_faded_data_marker_style(crowding)
            if self.last_points
            else pens.make_data_marker_style(crowding)
        )
        points: list[Mark] = [Markers("data", self.compute_point_pixel_positions(snapshot, viewport), marker)]
        if self.last_points:
            has_fit = not np.isnan(samples.rss[-1])
            lines += (
                [build_fitted_mean_curve("last fit", sample_fits[-1], _create_last_sample_fit_pen())]
                if has_fit
                else []
            )
            points += _build_last_sample_markers(
                self.last_points,
                model_slice,
                sample_fits[-1] if has_fit else source.fit.conditioned_coefficients,
                viewport,
            )
        layers = [*lines, *points] if len(model_slice.rows) <= 120 else [*points, *lines]
        return ClippedGroup(viewport.plot_rect.adjusted(-5, -5, 5, 0), layers)


class SamplesView(SamplingView):
    name = "samples"
    heading = "New samples"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.draw_one_button = Button(
            "Draw 1", tooltip="Draw one more sample, and show its points", button_style=ButtonStyle.CHIP
        )
        self.draw_hundred_button = Button(
            "+100", tooltip="Draw 100 more samples", button_style=ButtonStyle.CHIP
        )
        self.draw_many_button = Button(
            "10,000", tooltip="Draw samples until there are 10,000", button_style=ButtonStyle.CHIP
        )
        self.clear_button = Button(
            "Clear", tooltip="Start again from no samples", button_style=ButtonStyle.QUIET
        )
        self.draw_one_button.connect_click(partial(self.play_presentation_cue, Cue.SAMPLE))
        self.draw_hundred_button.connect_click(
            lambda: self._set_requested_sample_count(self._sample_count_including_pending + 100)
        )
        self.draw_many_button.connect_click(partial(self._set_requested_sample_count, _LARGE_SAMPLE_COUNT))
        self.clear_button.connect_click(partial(self._set_requested_sample_count, 0))
        for button in (
            self.draw_one_button,
            self.draw_hundred_button,
            self.draw_many_button,
            self.clear_button,
        ):
            self.add_header_control(button)

    def play_presentation_cue(self, cue: Cue) -> None:
        """Request one more sample on `Cue.SAMPLE`, or up to 10,000 in total on `Cue.SAMPLES`."""
        if cue is Cue.SAMPLE:
            self._set_requested_sample_count(self._sample_count_including_pending + 1, is_single=True)
        elif cue is Cue.SAMPLES:
            self._set_requested_sample_count(
                min(_LARGE_SAMPLE_COUNT, self.sampler.max_count) if self.sampler else _LARGE_SAMPLE_COUNT
            )

    def build_samples_plot(self, snapshot: Snapshot, samples: SampleFits) -> Plot[Any] | str:
        last_points = None
        if len(samples) and not self.status and snapshot.state.display.get_option(IS_SINGLE_SAMPLE):
            draw_points = partial(
                samples.source.generate_responses_and_multiplicities,
                len(samples) - 1,
                snapshot.analysis.points.rows,
            )
            key = shared.build_sampler_cache_key(snapshot), len(samples)
            result = self.store.results.get_or_start_computing("Drawing a sample", snapshot, key, draw_points)
            last_points = result.value if isinstance(result, Ready) else None
        return SamplesPlot(samples, last_points, self.status)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Enable the sampling buttons only while there is a sampler."""
        for button in (
            self.draw_one_button,
            self.draw_hundred_button,
            self.draw_many_button,
            self.clear_button,
        ):
            set_enabled_with_reason(button, self.sampler is not None, "No sample can be drawn yet.")

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        """Also set the title to "Bootstrap" if the rows are resampled."""
        message = super().update_content_from_snapshot(snapshot)
        self.title.setText("Bootstrap" if shared.is_bootstrap(snapshot) else self.heading)
        return message

    def create_option_controls(self) -> list[QWidget | QLayout]:
        tooltip = "Resample the observations, as one must when the truth is unknown"
        self.bootstrap_switch = Switch(
            "Bootstrap the rows", tooltip, partial(self.store.set_display_option, USE_BOOTSTRAP)
        )
        self.predictor_selector = PredictorSelector(self.store, 1, self._set_x_axis_predictor)
        return [self.bootstrap_switch, self.predictor_selector]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        self.bootstrap_switch.setChecked(shared.is_bootstrap(snapshot))
        set_enabled_with_reason(
            self.bootstrap_switch,
            can_sample_from_true_model(snapshot),
            "With no truth to draw from, samples are always bootstrapped.",
        )
        self.predictor_selector.sync_controls_with_slice(
            snapshot, _get_single_predictor_model_slice(snapshot)
        )

    @property
    def _sample_count_including_pending(self) -> int:
        """The number of samples, including pending ones, so that a quick second click is not lost."""
        if self.sampler and isinstance(self.status, Pending):
            return shared.get_requested_sample_count(self.store.state, self.sampler)
        return len(self.samples or ())

    def _set_x_axis_predictor(self, names: list[str]) -> None:
        self.store.update_display(
            plane_predictors=tuple(dict.fromkeys([*names, *self.store.state.display.plane_predictors]))[:2]
        )

    def _set_requested_sample_count(self, sample_count: int, is_single: bool = False) -> None:
        if self.sampler and (refusal := self.sampler.explain_exceeded_sample_limit(sample_count)):
            self.store.failed.emit(refusal)
            return
        queue = self.store.results.runners.get(shared.JOB_LABEL)
        if queue and self.sampler and sample_count <= self.sampler.drawn_count:
            queue.cancel_running_and_queued_jobs()  # The pending samples are no longer needed.
        self.store.apply_display_edit(
            lambda state: state.with_option(SAMPLE_COUNT, sample_count).with_option(
                IS_SINGLE_SAMPLE, is_single
            )
        )
        self.store.results.allow_failed_tasks_to_retry()


def _get_single_predictor_model_slice(snapshot: Snapshot) -> ModelSlice:
    return snapshot.get_model_slice(
        choose_axis_predictors(snapshot.least_squares.design, snapshot.state.display.plane_predictors, 1)
    )


def _build_last_sample_markers(
    points: SamplePoints, model_slice: ModelSlice, coefficients: Matrix, viewport: Viewport2D
) -> Iterator[Mark]:
    """Yield a sample's `points`, adjusted by its own fit. Marker area is proportional to multiplicity."""
    adjustment = (
        model_slice.compute_response_adjusted_to_slice(coefficients)
        - model_slice.design.response.values[model_slice.rows]
    )
    positions = viewport.project_to_pixels(model_slice.plotted_predictor_values[:, 0], points.y + adjustment)
    marker = pens.make_data_marker_style(pens.scale_point_count_by_view_area(len(positions), viewport))
    for multiplicity in np.unique(points.draw_counts[points.draw_counts > 0]).tolist():
        scaled_marker = MarkerStyle(
            marker.radius * math.sqrt(multiplicity),
            marker.fill,
            marker.edge_color,
            marker.edge_width,
            marker.alpha,
        )
        yield Markers("last sample", positions[points.draw_counts == multiplicity], scaled_marker)


def _create_last_sample_fit_pen() -> Pen:
    return Pen(theme.current.text, 1.8)


def _create_faded_data_marker_style(point_count: int) -> MarkerStyle:
    return MarkerStyle(
        0.7 * pens.make_data_marker_style(point_count).radius, theme.current.card, theme.current.axis, 0.9
    )

"""The histogram of the residuals, with the noise density implied by the current parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PySide6.QtWidgets import QLayout, QWidget

from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.plot_data.residual_histograms import (
    compute_histogram_half_width,
    compute_histogram_point_residuals,
    compute_true_histogram_sigmas,
    get_bin_count,
    get_full_or_sample_histogram,
    get_histogram_sigma,
    get_sample_histogram,
)
from core.util.arrays import Matrix, Vector
from core.workspace.histogram import MAX_BINS, MIN_BINS, Histogram
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.plotting import model_slices, pens
from gui.plotting.legend import LegendEntry, build_legend_marks
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Panel,
    Pen,
    Segments,
    build_rectangle_corners,
    build_single_color_mesh,
    stack_segment_endpoints,
)
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme
from gui.style.theme import FontSpec

_MAX_RUG_ROWS = 200


class HistogramPlot(Plot[Viewport2D]):
    hint = "If the model is right, the bars settle under its density."

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        half_width, best_peak, current_peak = (
            compute_histogram_half_width(snapshot),
            *(
                0.0 if theta.is_perfect_fit else get_sample_histogram(snapshot, theta).bin_densities.max()
                for theta in (snapshot.best_fit_evaluation, snapshot.guess)
            ),
        )
        top = max(
            snapshot.analysis.noise_distribution.compute_peak_density(
                min(
                    get_histogram_sigma(snapshot.guess),
                    get_histogram_sigma(snapshot.best_fit_evaluation),
                )
            ),
            best_peak,
        )
        top = 1.2 * top if current_peak <= 1.2 * top else 1.1 * current_peak
        model = snapshot.state.model
        title = "√w (y − ŷ)" if model.weights else "(y − ŷ)" if model.scale_terms else "y − ŷ"
        return Axis(
            title + " / σ(x)" * bool(model.scale_terms),
            -half_width,
            half_width,
            is_formula=True,
        ), Axis("density", 0.0, float(top), has_small_title=True)

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        """Return the pixel position of each plotted residual along the bottom of the plot."""
        residuals = compute_histogram_point_residuals(snapshot.guess)
        if not viewport.x.is_limited:
            residuals = np.clip(residuals, viewport.x.low, viewport.x.high)
        return viewport.project_to_pixels(residuals, viewport.y.low) - np.array([0, 4])

    def build_hover_marks(self, snapshot: Snapshot, viewport: Viewport2D, point_index: int) -> Iterator[Mark]:
        """Yield a stem from the hovered point's residual up to the noise density."""
        residual = compute_histogram_point_residuals(snapshot.guess)[point_index]
        stem = viewport.project_to_pixels(
            residual,
            np.array(
                [
                    0,
                    snapshot.analysis.noise_distribution.compute_density(
                        residual, get_histogram_sigma(snapshot.guess)
                    ),
                ]
            ),
        )
        yield ClippedGroup(
            viewport.plot_rect, [Segments("hover stem", stem[np.newaxis], Pen(theme.current.data, 2))]
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette = theme.current
        histogram = get_full_or_sample_histogram(snapshot, snapshot.guess)
        marks: list[Mark] = []
        # Residuals that are all 0 have no density, and are neither positive nor negative.
        spike = viewport.project_to_pixels(0.0, np.array([0.0, viewport.y.high]))
        if snapshot.shows_guess_and_best_fit and snapshot.best_fit_evaluation.is_perfect_fit:
            marks.append(Curve("best", spike, pens.make_best_fit_pen(1.4)))
        elif snapshot.shows_guess_and_best_fit:
            best = get_full_or_sample_histogram(snapshot, snapshot.best_fit_evaluation)
            outline = viewport.project_to_pixels(
                np.repeat(best.bin_edges, 2), np.pad(np.repeat(best.bin_densities, 2), 1)
            )
            marks.append(Curve("best", outline, pens.make_best_fit_pen(1.4)))
        if snapshot.guess.is_perfect_fit:
            spike_text = (text.Run("All are 0", FontSpec(12, 500), palette.text),)
            marks.insert(0, Curve("spike", spike, Pen(palette.axis, 4)))
            marks.append(
                Label(
                    "spike",
                    viewport.plot_rect.right() - 5,
                    viewport.plot_rect.top() + 6,
                    spike_text,
                    (1, 0.5),
                )
            )
        else:
            marks += _build_histogram_bar_marks(histogram, viewport)
        if snapshot.least_squares.n <= _MAX_RUG_ROWS:
            rug_positions = viewport.project_to_pixels(compute_histogram_point_residuals(snapshot.guess), 0.0)
            marks.append(
                Segments(
                    "rug",
                    stack_segment_endpoints(rug_positions, rug_positions - np.array([0, 6])),
                    Pen(palette.data, 1.0, 0.6),
                )
            )
        if (true_sigmas := compute_true_histogram_sigmas(snapshot)) is not None:
            marks.append(
                Curve("truth", _project_normal_mixture(true_sigmas, viewport), pens.make_truth_pen())
            )
        marks.append(
            Curve(
                "guess",
                _project_density_curve(
                    snapshot.analysis.noise_distribution,
                    get_histogram_sigma(snapshot.guess),
                    viewport,
                ),
                pens.make_guess_or_best_fit_pen(snapshot),
            )
        )
        yield ClippedGroup(viewport.plot_rect.adjusted(0, -8, 0, 2), marks)
        if not viewport.x.is_limited:  # The counts are of the rows beyond the bins.
            yield from _build_out_of_range_count_labels(histogram, snapshot.least_squares.n, viewport)
        guess_entry, *other_entries = model_slices.build_model_legend_entries(snapshot)
        distribution_notation = snapshot.analysis.noise_distribution.distribution_notation
        density_label = (
            "Placeholder density"
            if snapshot.is_sigma_undefined
            else "N(0, 1)"
            if snapshot.guess.varying_scale
            else f"{'Fitted' if snapshot.shows_best_fit_only else 'Your'} {distribution_notation}"
        )
        yield from build_legend_marks(
            [LegendEntry(density_label, guess_entry.symbols), *other_entries],
            84 if len(other_entries) < 2 else 62,
            viewport.width,
            8,
        )
        if histogram.row_count < snapshot.least_squares.n:
            sample_text = (text.Run(f"sample of {histogram.row_count:,}", FontSpec(11), palette.muted),)
            yield Label("sample", viewport.width - 2, viewport.height - 11, sample_text, (1, 0.5))


class HistogramView(View):
    name = "residuals"
    heading = "Histogram of residuals"
    depends_on_guess = supports_any_noise = supports_any_method = True
    _plot = HistogramPlot()

    def build_plot(self, snapshot: Snapshot) -> Plot[Any]:
        return self._plot

    def create_option_controls(self) -> list[QWidget | QLayout]:
        """Return the slider for the number of bins."""

        def get_current_bin_count(state: State) -> float:
            return (
                get_bin_count(snapshot) if isinstance(snapshot := self.store.snapshot, Snapshot) else MIN_BINS
            )

        def with_bin_count(state: State, bin_count: float) -> State:
            return state.with_display(bin_count=int(bin_count))

        spec = SliderSpec(
            "Bins",
            "How many bars span the axis",
            MIN_BINS,
            MAX_BINS,
            get_current_bin_count,
            with_bin_count,
            is_integer=True,
        )
        self.bins_slider = LabeledSlider(self.store, spec)
        return [self.bins_slider]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        """Update the slider for the number of bins."""
        self.bins_slider.sync_value_with_state()


def _build_histogram_bar_marks(histogram: Histogram, viewport: Viewport2D) -> Iterator[Mark]:
    edges, heights = histogram.bin_edges, histogram.bin_densities
    gap = np.array([min(0.75, viewport.plot_rect.width() / len(heights) / 12), 0])
    bars = build_rectangle_corners(
        viewport.project_to_pixels(edges[:-1], heights) + gap,
        viewport.project_to_pixels(edges[1:], 0.0) - gap,
    )
    side = np.sign(np.arange(len(heights)) - (len(heights) - 1) / 2)
    for role, color, sign in (
        ("below", theme.current.below, -1),
        ("astride", theme.current.axis, 0),
        ("above", theme.current.above, 1),
    ):
        visible_bars = bars[(side == sign) & (heights > 0)]
        yield build_single_color_mesh(f"bars {role}", visible_bars, color, 0.28)
        yield Segments(f"bar tops {role}", visible_bars[:, :2], Pen(color, 1.8))


def _project_density_curve(distribution: NoiseFamily, sigma: float, viewport: Viewport2D) -> Matrix:
    cutoff = 1.2 * distribution.tail_cutoff
    low, high = np.clip([viewport.x.low / sigma, viewport.x.high / sigma], -cutoff, cutoff)
    grid = sigma * distribution.build_scaled_residual_grid(low, high, 61)
    x = np.clip([viewport.x.low, *grid, viewport.x.high], viewport.x.low, viewport.x.high)
    return viewport.project_to_pixels(x, distribution.compute_density(x, sigma))


def _project_normal_mixture(sigmas: Vector, viewport: Viewport2D) -> Matrix:
    if len(sigmas) == 1:
        return _project_density_curve(NORMAL_DISTRIBUTION, float(sigmas[0]), viewport)
    x = np.linspace(viewport.x.low, viewport.x.high, 121)
    densities = NORMAL_DISTRIBUTION.compute_density(x[:, np.newaxis], sigmas)
    return viewport.project_to_pixels(x, densities.mean(axis=1))


def _build_out_of_range_count_labels(
    histogram: Histogram, row_count: int, viewport: Viewport2D
) -> Iterator[Mark]:
    prefix = "≈" * (histogram.row_count < row_count)
    for count, template, side in ((histogram.counts[0], "← {}", 0), (histogram.counts[-1], "{} →", 1)):
        if count:
            count_text = f"{prefix}{round(count * row_count / histogram.row_count):,}"
            line = (
                text.Run(
                    template.format(f"{count_text} more"),
                    FontSpec(12, 500, is_tabular=True),
                    theme.current.text,
                ),
            )
            x = viewport.plot_rect.right() - 5 if side else viewport.plot_rect.left() + 5
            label = Label("out of range", x, viewport.plot_rect.top() + 12, line, (side, 0.5))
            yield Panel("out of range", label.bounding_rect.adjusted(-5, -4, 5, 4), theme.current.well, 0.9)
            yield label

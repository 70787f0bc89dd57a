"""The sampling distributions of σ̂² and s², with the variance that both estimate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from core.statistics.sampling.samples import SampleFits
from core.statistics.sampling.true_model import TrueModelSource
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, ClippedGroup, Curve, Mark, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.style import theme
from gui.views.likelihood.sampling import shared
from gui.views.likelihood.sampling.shared import SampleSummaryPlot, SamplingView

# A bias below this fraction of σ² is not visible against the histograms' width.
_MIN_VISIBLE_BIAS = 0.1


class VariancePlot(SampleSummaryPlot):
    def __init__(self, samples: SampleFits) -> None:
        self.samples, variances = samples, samples.noise_variance_estimates
        self.variance, self.values, self.means = variances.target, variances.values, variances.means
        ratios, min_range = samples.estimated_to_true_variance_ratios, 3.5 * variances.relative_sd
        lower_range, upper_range = (
            shared.compute_quantized_axis_half_range(1 - ratios[0], min_range),
            shared.compute_quantized_axis_half_range(ratios[1] - 1, min_range),
        )
        title = "estimate of σ²" + " / σ²" * variances.is_ratio
        axis = Axis(
            title,
            self.variance * max(1 - lower_range, 0),
            self.variance * (1 + upper_range),
            has_small_title=True,
        )
        self.outlines = [shared.compute_histogram_outline(estimates, axis) for estimates in self.values]
        self.plot_axes = (
            axis,
            shared.build_relative_frequency_axis(max(outline[:, 1].max() for outline in self.outlines)),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the histograms of σ̂² and s², with vertical lines at their means and at the target."""
        mle_outline, unbiased_outline = (viewport.project_to_pixels(*outline.T) for outline in self.outlines)
        marks: list[Mark] = [
            Area("σ̂²", mle_outline, theme.current.best, 0.25),
            Curve("s²", unbiased_outline, Pen(theme.current.text, 1.1, 0.8)),
        ]
        for (name, pen), mean in zip(_get_estimator_labels_and_pens(), self.means, strict=False):
            marks.append(shared.build_vertical_line(f"mean {name}", viewport, mean, pen))
        yield ClippedGroup(
            viewport.plot_rect,
            [
                *marks,
                shared.build_vertical_line("target", viewport, self.variance, self._target_variance_pen),
            ],
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        digits = 3 + min(len(str(self.samples.source.fit.n)) // 3, 2)
        means = [
            LegendEntry(f"Mean {name} {format_number(mean, digits)}", (pen,))
            for (name, pen), mean in zip(_get_estimator_labels_and_pens(), self.means, strict=False)
        ]
        return [
            LegendEntry(
                f"{self._target_variance_label} {format_number(self.variance, digits)}",
                (self._target_variance_pen,),
            ),
            *means,
        ]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        source, fit = self.samples.source, self.samples.source.fit
        caption, hint = f"σ̂²/s² = (N − k)/N = {fit.df_residual:,}/{fit.n:,}.", ""
        if isinstance(source, TrueModelSource) and not source.is_well_specified:
            caption += " Lack of fit inflates both."
        elif isinstance(source, TrueModelSource) and source.generator.outliers:
            caption += " Outliers inflate both."
        elif isinstance(source, TrueModelSource) and source.generator.autocorrelation:
            caption += " Autocorrelation biases both."
        elif fit.rank / fit.n < _MIN_VISIBLE_BIAS:
            if isinstance(source, TrueModelSource):
                hint = f"Try N = {2 * fit.rank + 2:,} to see the bias."
            else:
                caption += " Try a smaller N to see the bias."
        else:
            caption += " So σ̂² runs low."
        return Message(
            caption,
            hint,
            shared.format_off_plot_count_note(self.values[1][:, np.newaxis], self.plot_axes[0]).lstrip(),
        )

    @property
    def _target_variance_pen(self) -> Pen:
        is_true = isinstance(self.samples.source, TrueModelSource)
        return pens.make_truth_pen() if is_true else replace(pens.make_truth_pen(), color=theme.current.muted)

    @property
    def _target_variance_label(self) -> str:
        source = self.samples.source
        if not isinstance(source, TrueModelSource):
            return "Data's σ̂²"
        return "True σ²" if source.fit.design.weights is None else "σ² × mean weight"


class VarianceView(SamplingView):
    name = "variance"
    heading = "Two estimates of σ²"

    def build_samples_plot(self, snapshot: Snapshot, samples: SampleFits) -> Plot[Any] | str:
        return VariancePlot(samples)


def _get_estimator_labels_and_pens() -> tuple[tuple[str, Pen], ...]:
    return ("σ̂²", pens.make_best_fit_pen()), ("s²", Pen(theme.current.text, 1.6))

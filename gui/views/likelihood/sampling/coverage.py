"""Each sample's 95% confidence interval, and the fraction that cover the target."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from core.statistics.sampling.bootstrap import BootstrapSource
from core.statistics.sampling.samples import Coverage, SampleFits
from core.util.text import format_number
from core.workspace.options import COVERAGE_TERM
from core.workspace.snapshot import Snapshot
from gui.plotting.check_request import request_assumption_checks
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot
from gui.rendering.marks import ClippedGroup, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.sampling import shared
from gui.views.likelihood.sampling.bootstrap_spread import BootstrapSpreadPlot
from gui.views.likelihood.sampling.shared import CoefficientComboBox, SampleSummaryPlot, SamplingView


class CoveragePlot(SampleSummaryPlot):
    def __init__(self, samples: SampleFits, column_index: int) -> None:
        self.samples, self.intervals = samples, samples.compute_confidence_interval_per_sample(column_index)
        source = samples.source
        self.target, scale = (
            float(source.sampling_distribution_center[column_index]),
            float(source.classical_standard_errors[column_index]),
        )
        sample_axis = shared.build_recent_sample_number_axis("sample", len(samples))
        self.visible_mask = self.intervals.sample_numbers > sample_axis.low
        half_range = shared.compute_quantized_axis_half_range(
            np.abs(self.intervals.bounds - self.target).ravel() / scale, 5
        )
        self.plot_axes = (
            sample_axis,
            shared.build_coefficient_axis(source, column_index, half_range * scale, is_named=False),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        intervals = self.intervals
        positions = viewport.project_to_pixels(
            intervals.sample_numbers[self.visible_mask, np.newaxis], intervals.bounds[self.visible_mask]
        )
        covers = intervals.covers_target[self.visible_mask]
        target_line = viewport.project_to_pixels(np.array([[viewport.x.low, viewport.x.high]]), self.target)
        marks: list[Mark] = []
        for role, mask, (pen, marker) in (
            ("covers", covers, _get_covering_interval_style()),
            ("misses", ~covers, _get_noncovering_interval_style()),
        ):
            marks += [
                Segments(role, positions[mask, ::2], pen),
                Markers(f"{role} estimates", positions[mask, 1], marker),
            ]
        yield ClippedGroup(
            viewport.plot_rect,
            [*marks, Segments("target", target_line, shared.create_estimand_pen(self.samples.source))],
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        source = self.samples.source
        return [
            LegendEntry(
                f"{shared.get_reference_label(source).capitalize()} {format_number(self.target)}",
                (shared.create_estimand_pen(source),),
            ),
            LegendEntry("Covers", _get_covering_interval_style(), is_vertical=True),
            LegendEntry("Misses", _get_noncovering_interval_style(), is_vertical=True),
            LegendEntry(f"Errors: {source.errors.format_estimator_name(source.fit.n)}", ()),
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        """Return a sentence on the fraction of the intervals that cover the target."""
        source, covers = self.samples.source, self.intervals.covers_target
        if not len(covers):
            return shared.NO_SAMPLES_MESSAGE
        caption = shared.format_coverage_sentence(
            Coverage.from_mask(covers), f"cover the {shared.get_reference_label(source)}"
        )
        if (requested := snapshot.state.covariance_options).kind is not source.errors.kind:
            caption += (
                f" Classical, as {requested.format_estimator_name(source.fit.n)} errors cannot be had here."
            )
        return caption


class CoverageView(SamplingView):
    name = "coverage"
    heading = "95% intervals"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.term_combo = CoefficientComboBox(
            store, COVERAGE_TERM, "The coefficient whose intervals are shown", 1
        )
        self.term_combo.setMinimumWidth(140)
        self.add_header_control(self.term_combo, "Coefficient")

    def build_samples_plot(self, snapshot: Snapshot, samples: SampleFits) -> Plot[Any] | str:
        """Return a `CoveragePlot`, or a `BootstrapSpreadPlot` for bootstrap resamples."""
        column_index = self.term_combo.sync_items_and_get_column_index(snapshot, samples.source)
        if isinstance(samples.source, BootstrapSource):
            checks = request_assumption_checks(self.store, snapshot)
            return BootstrapSpreadPlot(samples, samples.source, column_index, checks)
        return CoveragePlot(samples, column_index)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Show the coefficient selector only while there are samples."""
        self.term_combo.setVisible(self.samples is not None)


def _get_covering_interval_style() -> tuple[Pen, MarkerStyle]:
    return Pen(theme.current.axis, 1.1), MarkerStyle(1.3, theme.current.muted)


def _get_noncovering_interval_style() -> tuple[Pen, MarkerStyle]:
    """Return a thick pen and a hollow marker, so that colour is not the only cue."""
    return Pen(theme.current.above, 2.4), MarkerStyle(2.2, theme.current.card, theme.current.above, 1.6)

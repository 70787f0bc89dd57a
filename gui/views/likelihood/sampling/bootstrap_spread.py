"""The spread of one coefficient over bootstrap resamples, beside the interval that the formula gives."""

from collections.abc import Iterator

import numpy as np

from core.statistics.diagnostics.checks.check import INDEPENDENCE, AssumptionCheck
from core.statistics.diagnostics.violations import Verdict
from core.statistics.sampling.bootstrap import BootstrapSource
from core.statistics.sampling.samples import SampleFits
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.rendering.marks import Area, ClippedGroup, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.results import Ready, Result
from gui.style import theme
from gui.views.likelihood.sampling import shared
from gui.views.likelihood.sampling.shared import SampleSummaryPlot

_MIN_RESAMPLE_COUNT = 50
# The formula's own error is a better estimate than a bootstrap of fewer rows, blocks or clusters.
_MIN_UNIT_COUNT = 10
_BAND_ALPHA = 0.16


class BootstrapSpreadPlot(SampleSummaryPlot):
    """It reports no coverage: resamples are centred on the fit, whatever its distance from the truth."""

    title = "Standard error"

    def __init__(
        self,
        samples: SampleFits,
        source: BootstrapSource,
        column_index: int,
        checks: Result[list[AssumptionCheck]],
    ) -> None:
        self.samples, self.source, self.column_index, self._checks = samples, source, column_index, checks
        self.target = float(source.sampling_distribution_center[column_index])
        self.interval = source.formula_intervals[column_index]
        self.estimates = samples.compute_one_coefficient_per_sample(column_index)
        scale = float(source.classical_standard_errors[column_index])
        half_range = shared.compute_quantized_axis_half_range(
            np.abs(self.estimates - self.target) / scale,
            float(np.fmax(4, 1.6 * (self.interval[1] - self.target) / scale)),
        )
        self.plot_axes = (
            shared.build_recent_sample_number_axis("resample", len(samples)),
            shared.build_coefficient_axis(source, column_index, half_range * scale, is_named=False),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        left, right, numbers = viewport.x.low, viewport.x.high, self.samples.full_rank_sample_indices + 1
        is_visible, marks = numbers > left, list[Mark]()
        if self._should_show_formula_interval:
            corners = viewport.project_to_pixels(
                np.array([left, right, right, left]), self.interval.repeat(2)
            )
            marks.append(Area("interval", corners, theme.current.best, _BAND_ALPHA))
        target_line = viewport.project_to_pixels(np.array([[left, right]]), self.target)
        points = viewport.project_to_pixels(numbers[is_visible], self.estimates[is_visible])
        marks += [
            Segments("target", target_line, shared.create_estimand_pen(self.source)),
            Markers("estimates", points, _create_estimate_marker_style()),
        ]
        yield ClippedGroup(viewport.plot_rect, marks)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [
            LegendEntry(f"Fit {format_number(self.target)}", (shared.create_estimand_pen(self.source),)),
            *[LegendEntry("Its 95% interval", (Pen(theme.current.best, 8, 1.5 * _BAND_ALPHA),))]
            * self._should_show_formula_interval,
            LegendEntry("Resample", (_create_estimate_marker_style(),)),
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        """Return the bootstrap and formula standard errors as text, or why there is none."""
        source = self.source
        if not len(self.samples):
            return shared.NO_SAMPLES_MESSAGE
        if reason := self._explain_missing_standard_error():
            return reason
        sd, margin = self.samples.estimate_sd_with_margin(self.column_index)
        formula_error = source.covariance.standard_errors[self.column_index]
        return (
            f"Bootstrap standard error {format_number(sd)} ± {margin:.0%}; "
            f"{source.errors.format_estimator_name(source.fit.n)} {format_number(formula_error)}."
        )

    @property
    def _should_show_formula_interval(self) -> bool:
        # Under dependence, the resamples would seem to confirm an interval that is too narrow.
        return bool(np.isfinite(self.interval).all()) and not self._independence_check_if_failed

    @property
    def _independence_check_if_failed(self) -> AssumptionCheck | None:
        checks = self._checks.value if isinstance(self._checks, Ready) else []
        return next((c for c in checks if c.assumption == INDEPENDENCE and c.verdict is Verdict.FAILS), None)

    def _explain_missing_standard_error(self) -> str:
        source, prefix = self.source, "No bootstrap standard error"
        if not isinstance(self._checks, Ready):
            return str(self._checks)
        if check := self._independence_check_if_failed:
            return f"{prefix}: the independence check fails. {check.message}"
        if source.resampled_unit_count < _MIN_UNIT_COUNT:
            return (
                f"{prefix}: {source.resampled_unit_count} rows, blocks or clusters are too few to resample."
            )
        if not self._should_show_formula_interval:
            return f"{prefix}: {source.covariance.single_cluster_explanation_text}."
        if len(self.estimates) < _MIN_RESAMPLE_COUNT:
            return f"A bootstrap standard error needs {_MIN_RESAMPLE_COUNT} resamples of full rank."
        return ""


def _create_estimate_marker_style() -> MarkerStyle:
    return MarkerStyle(2.2, theme.current.muted)

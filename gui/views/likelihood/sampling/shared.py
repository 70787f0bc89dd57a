"""Base classes and helpers shared by the four sampling views."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtGui import QHideEvent

from core.data.table import Column
from core.statistics.inference.estimate import build_covariance_cache_key
from core.statistics.sampling.sampler import Sampler, can_sample_from_true_model, create_sampler
from core.statistics.sampling.samples import Coverage, SampleFits
from core.statistics.sampling.source import CONFIDENCE_LEVEL, SampleSource
from core.statistics.sampling.true_model import TrueModelSource
from core.util.arrays import Matrix, Vector
from core.util.text import format_subscript
from core.workspace.options import SAMPLE_COUNT, USE_BOOTSTRAP, Option
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting import pens
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.runtime.results import Failed, Pending, Ready
from gui.store.store import Store
from gui.style import notation, theme
from gui.widgets.inputs import ComboBox

JOB_LABEL = "Drawing samples"
NO_SAMPLES_MESSAGE = "No samples yet."
# Up to this many multiplications take about one frame, so they run on the GUI thread.
MAX_INLINE_OPERATIONS = 6e7
_MIN_AXIS_SAMPLES, _MAX_AXIS_SAMPLES = 20, 100


class SamplingView(View):
    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.sampler: Sampler | None = None
        self.samples: SampleFits | None = None
        # Set while fewer samples are shown than were requested.
        self.status: Pending | Failed | None = None

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the sampler and its samples."""
        super().hideEvent(event)
        self.sampler = self.samples = None

    def build_samples_plot(self, snapshot: Snapshot, samples: SampleFits) -> Plot[Any] | str:
        raise NotImplementedError

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Draw the requested samples and return their plot, or a message while there are none."""
        self.sampler, self.samples, self.status = None, None, None
        results, key = self.store.results, build_sampler_cache_key(snapshot)
        sampler_result = results.get_or_start_computing(
            JOB_LABEL, snapshot, key, partial(create_sampler, snapshot, is_bootstrap(snapshot)), 2
        )
        if not isinstance(sampler_result, Ready):
            return sampler_result
        sampler = sampler_result.value
        self.sampler, requested_count = sampler, get_requested_sample_count(snapshot.state, sampler)
        operation_count = sampler.estimate_remaining_draw_cost(requested_count)
        samples_result = (
            Ready(sampler.get_or_draw_sample_fits(requested_count))
            if operation_count <= MAX_INLINE_OPERATIONS
            else results.get_or_start_computing(
                JOB_LABEL,
                snapshot,
                (key, requested_count),
                partial(sampler.get_or_draw_sample_fits, requested_count),
                math.inf,
            )
        )
        if isinstance(samples_result, Ready):
            samples = samples_result.value
        else:
            self.status = samples_result
            if not sampler.drawn_count:
                return samples_result
            # Keep showing the completed samples while the rest are pending, or after Cancel.
            samples = sampler.get_or_draw_sample_fits(min(requested_count, sampler.drawn_count))
        self.samples = samples
        return self.build_samples_plot(snapshot, samples)


class SampleSummaryPlot(PlotWithoutRows[Viewport2D]):
    """A plot that summarises the samples on precomputed axes."""

    plot_axes: tuple[Axis, Axis]

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return self.plot_axes


class CoefficientComboBox(ComboBox):
    """Selects one of the free coefficients, initially the one at `default_index`."""

    def __init__(self, store: Store, option: Option[str], tooltip: str, default_index: int) -> None:
        super().__init__(tooltip, lambda index: store.set_display_option(option, self._terms[index]))
        self._option, self._default_index = option, default_index
        self._terms: list[str] = []

    def sync_items_and_get_column_index(self, snapshot: Snapshot, source: SampleSource) -> int:
        """Update the items from `source`, and return the selected coefficient's column index."""
        fit, name = source.fit, snapshot.state.display.get_option(self._option)
        self._terms = [fit.terms[j] for j in source.free_coefficient_indices]
        index = (
            self._terms.index(name) if name in self._terms else min(self._default_index, len(self._terms) - 1)
        )
        self.set_items_and_current_index(
            [fit.design.features[j].label for j in source.free_coefficient_indices], index
        )
        return source.free_coefficient_indices[index]


def is_bootstrap(snapshot: Snapshot) -> bool:
    return not can_sample_from_true_model(snapshot) or snapshot.state.display.get_option(USE_BOOTSTRAP)


def build_sampler_cache_key(snapshot: Snapshot) -> Hashable:
    return build_covariance_cache_key(snapshot), is_bootstrap(snapshot)


def get_requested_sample_count(state: State, sampler: Sampler) -> int:
    """Return the requested sample count, limited to the maximum of `sampler`."""
    return min(state.display.get_option(SAMPLE_COUNT, sampler.default_count), sampler.max_count)


def get_reference_label(source: SampleSource) -> str:
    """Return what the estimates are centred on: "fit", "truth" or "target".

    An omitted term biases the others, so their target then differs from the truth.
    """
    if not isinstance(source, TrueModelSource):
        return "fit"
    return "truth" if source.is_well_specified and not source.fit.dependent else "target"


def create_estimand_pen(source: SampleSource) -> Pen:
    by_name = {
        "fit": pens.make_best_fit_pen(),
        "truth": pens.make_truth_pen(),
        "target": Pen(theme.current.truth, 1.6),
    }
    return by_name[get_reference_label(source)]


def format_coverage_sentence(coverage: Coverage, predicate: str) -> str:
    """Describe the `coverage` of samples from the true model. A bootstrap has none."""
    if coverage.sample_count < 20:
        return (
            f"{coverage.covered_count} of {coverage.sample_count} {predicate}; "
            f"in the long run {CONFIDENCE_LEVEL:.0%} should."
        )
    # Use two decimals for a narrow margin, or rounding could move the value across its boundary.
    format_spec = ".2%" if coverage.monte_carlo_margin_of_error < 0.01 else ".1%"
    expected = (
        f"{100 * CONFIDENCE_LEVEL:.0f} ± {coverage.monte_carlo_margin_of_error:{format_spec}} in 19 runs of "
        f"20"
    )
    return (
        f"{coverage.covered_fraction:{format_spec}} of {coverage.sample_count:,} {predicate}; "
        f"theory expects {expected}."
    )


def format_coefficient_symbol(source: SampleSource, column_index: int) -> str:
    return f"β{format_subscript(column_index + (not source.fit.design.has_intercept))}"


def build_coefficient_axis(
    source: SampleSource, column_index: int, half_range: float, is_named: bool = True
) -> Axis:
    """Return an axis that spans at least `half_range` on each side of the coefficient's target."""
    design, target = source.fit.design, float(source.sampling_distribution_center[column_index])
    span = Axis.from_column(Column("", np.empty(0)), target - half_range, target + half_range, 40)
    label = f"({notation.translate_name_if_model_symbol(design.features[column_index].label)})" * is_named
    return Axis(format_coefficient_symbol(source, column_index), span.low, span.high, label, is_formula=True)


def build_recent_sample_number_axis(title: str, sample_count: int) -> Axis:
    """Return an axis over the numbers of the most recent samples."""
    low, high = max(sample_count - _MAX_AXIS_SAMPLES, 0), max(sample_count, _MIN_AXIS_SAMPLES) + 1
    return Axis(title, low, high, has_small_title=True)


def compute_quantized_axis_half_range(magnitudes: Vector, min_range: float) -> float:
    """Return a range that covers 99.5 % of `magnitudes`, and is at least `min_range`.

    It grows in steps of 25 %, so that one more sample rarely changes an axis.
    """
    required_range = float(np.quantile(magnitudes, 0.995, method="higher")) if len(magnitudes) else 0.0
    return min_range * 1.25 ** math.ceil(math.log(max(required_range / min_range, 1), 1.25))


def format_off_plot_count_note(values: Matrix, *axes: Axis) -> str:
    low, high = np.array([(axis.low, axis.high) for axis in axes]).T
    outside_count = int(((values < low) | (values > high)).any(axis=1).sum())
    return f" Off the plot: {outside_count:,}." * bool(outside_count)


def build_vertical_line(role: str, viewport: Viewport2D, x: float, pen: Pen) -> Segments:
    return Segments(role, viewport.project_to_pixels(x, np.array([[viewport.y.low, viewport.y.high]])), pen)


def compute_histogram_outline(values: Vector, axis: Axis) -> Matrix:
    """Return the outline of a histogram over `axis`, with heights as fractions of all `values`."""
    bin_count = int(np.clip(5 * math.cbrt(len(values)), 16, 60))
    counts, edges = np.histogram(axis.value_to_fraction(values), bin_count, (0, 1))
    heights = np.pad(np.repeat(counts / max(len(values), 1), 2), 1)
    return np.column_stack([axis.fraction_to_value(np.repeat(edges, 2)), heights])


def build_relative_frequency_axis(top: float) -> Axis:
    return Axis("share of samples", 0.0, 1.15 * top or 1.0, has_small_title=True)

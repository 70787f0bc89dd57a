"""The sample estimates: a scatter with the theoretical ellipse, or a histogram with the normal density."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from core.statistics.sampling.samples import Coverage, SampleFits, SamplingEllipse
from core.statistics.sampling.true_model import TrueModelSource
from core.util.arrays import Mask, Matrix, Vector
from core.util.text import MINUS
from core.workspace.options import ESTIMATES_X_TERM, ESTIMATES_Y_TERM
from core.workspace.snapshot import Snapshot
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.plotting.marker_shapes import DIAMOND
from gui.plotting.plot import Plot
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
)
from gui.rendering.viewport2d import Viewport2D
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import FontSpec
from gui.views.likelihood.sampling import shared
from gui.views.likelihood.sampling.shared import CoefficientComboBox, SampleSummaryPlot, SamplingView

_MAX_SPARSE_COUNT = 30


class JointEstimatesPlot(SampleSummaryPlot):
    def __init__(self, samples: SampleFits, columns: list[int], ellipse: SamplingEllipse) -> None:
        self.samples, self.columns, self.ellipse = samples, columns, ellipse
        self.estimates = self._shear_coefficient_pairs(
            np.column_stack([samples.compute_one_coefficient_per_sample(column) for column in columns])
        )
        x_axis = (
            self._build_sheared_axis()
            if ellipse.shear
            else _build_coefficient_estimate_axis(samples, columns[0])
        )
        self.plot_axes = x_axis, _build_coefficient_estimate_axis(samples, columns[1])

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        yield CachedLayer(
            "cloud",
            (self, viewport, theme.current),
            lambda: [ClippedGroup(viewport.plot_rect, [*self._build_estimate_and_ellipse_marks(viewport)])],
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        source = self.samples.source
        entries = [LegendEntry("95% ellipse", (_create_theoretical_curve_pen(),))]
        if isinstance(source, TrueModelSource):
            entries.append(
                LegendEntry(
                    shared.get_reference_label(source).capitalize(),
                    (shared.create_estimand_pen(source),),
                )
            )
        return [*entries, LegendEntry("Outside", (self._get_inside_or_outside_marker_style(False),))]

    def build_caption(self, snapshot: Snapshot) -> str:
        caption = _format_coverage_note(self.samples, self.ellipse.is_inside, "fall inside")
        shear_note = " Sheared, as the raw ellipse is a line." * bool(self.ellipse.shear)
        return caption + shear_note + shared.format_off_plot_count_note(self.estimates, *self.plot_axes)

    def _shear_coefficient_pairs(self, pairs: Matrix) -> Matrix:
        return pairs @ np.array([[1, 0], [self.ellipse.shear, 1]])

    def _build_sheared_axis(self) -> Axis:
        source, shear = self.samples.source, self.ellipse.shear
        target, observed = self._shear_coefficient_pairs(
            np.array([source.sampling_distribution_center, source.fit.coefficients])[:, self.columns]
        )[:, 0]
        half_width = self._shear_coefficient_pairs(self.ellipse.outline)[:, 0].max() - target
        half_range = half_width * shared.compute_quantized_axis_half_range(
            np.abs(self.estimates[:, 0] - target) / half_width, 1.6
        )
        half_range = max(half_range, 1.1 * abs(observed - target))
        first, second = (shared.format_coefficient_symbol(source, column) for column in self.columns)
        amount = np.format_float_positional(abs(shear), trim="-")
        title = f"{first} {'+' if shear > 0 else MINUS} {amount} {second}"
        return Axis(title, target - half_range, target + half_range, is_formula=True)

    def _build_estimate_and_ellipse_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        source, palette = self.samples.source, theme.current
        outline, positions = (
            viewport.project_to_pixels(*self._shear_coefficient_pairs(self.ellipse.outline).T),
            viewport.project_to_pixels(*self.estimates.T),
        )
        yield Area("ellipse fill", outline, palette.axis, 0.12)
        dots = [
            Markers(
                "inside", positions[self.ellipse.is_inside], self._get_inside_or_outside_marker_style(True)
            ),
            Markers(
                "outside", positions[~self.ellipse.is_inside], self._get_inside_or_outside_marker_style(False)
            ),
        ]
        # Many points would hide the markers, and a marker would hide one of a few points.
        is_sparse = len(positions) <= _MAX_SPARSE_COUNT
        yield from dots * (not is_sparse)
        yield Curve("ellipse", outline, _create_theoretical_curve_pen())
        if isinstance(source, TrueModelSource):
            cross = 14 * DIAMOND[[[0, 2], [1, 3]]] + viewport.project_to_pixels(
                *self._shear_coefficient_pairs(source.sampling_distribution_center[self.columns])
            )
            yield Segments("halo", cross, Pen(palette.card, 5, 0.85))
            yield Segments("target", cross, shared.create_estimand_pen(source))
        observed = viewport.project_to_pixels(
            *self._shear_coefficient_pairs(source.fit.coefficients[self.columns])
        )
        yield Area("halo", observed + 8.5 * DIAMOND, palette.card)
        yield Area("present", observed + 6.5 * DIAMOND, palette.best)
        yield from self._build_observed_fit_label(observed, viewport)
        yield from dots * is_sparse

    def _build_observed_fit_label(self, observed: Vector, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the observed fit's label, with a leader line, in the top corner away from the points."""
        first, second = self.samples.source.theoretical_se_ratios_and_directions[1][self.columns]
        is_right = bool(first @ second <= 0)
        x = viewport.plot_rect.right() - 6 if is_right else viewport.plot_rect.left() + 6
        line = (text.Run("This data's fit", FontSpec(12, 500), theme.current.best),)
        label = Label("present", x, viewport.plot_rect.top() + 11, line, (is_right, 0.5))
        start = [label.bounding_rect.left() - 4 if is_right else label.bounding_rect.right() + 4, label.y]
        yield Segments("leader", np.array([[start, observed]]), Pen(theme.current.best, 1.0, 0.6))
        yield from (
            Panel("present", label.bounding_rect.adjusted(-4, -3, 4, 3), theme.current.card, 0.9),
            label,
        )

    def _get_inside_or_outside_marker_style(self, is_inside: bool) -> MarkerStyle:
        if len(self.estimates) <= _MAX_SPARSE_COUNT:
            palette = theme.current
            return (
                MarkerStyle(4.5, palette.data, palette.card)
                if is_inside
                else MarkerStyle(3.4, palette.card, palette.above, 2.2)
            )
        radius, alpha = (2.4, 0.75) if len(self.estimates) <= 700 else (1.2, 0.25)
        if is_inside:
            return MarkerStyle(radius, theme.current.muted, alpha=alpha)
        return MarkerStyle(0.75 * radius, theme.current.card, theme.current.above, 0.55 * radius)


class MarginalEstimatesPlot(SampleSummaryPlot):
    def __init__(self, samples: SampleFits, column_index: int, reason: str = "") -> None:
        self.samples, self.column_index, self.reason = samples, column_index, reason
        axis = _build_coefficient_estimate_axis(samples, column_index)
        self.histogram_outline = shared.compute_histogram_outline(
            samples.compute_one_coefficient_per_sample(column_index), axis
        )
        self.density_curve = samples.compute_expected_histogram_curve(
            column_index, (axis.high - axis.low) / (len(self.histogram_outline) // 2 - 1)
        )
        self.plot_axes = (
            axis,
            shared.build_relative_frequency_axis(
                max(self.histogram_outline[:, 1].max(), self.density_curve[1].max())
            ),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        source = self.samples.source
        marks: list[Mark] = [
            Area("bars", viewport.project_to_pixels(*self.histogram_outline.T), theme.current.muted, 0.3),
            Curve("bell", viewport.project_to_pixels(*self.density_curve), _create_theoretical_curve_pen()),
            shared.build_vertical_line(
                "target",
                viewport,
                source.sampling_distribution_center[self.column_index],
                shared.create_estimand_pen(source),
            ),
        ]
        if isinstance(source, TrueModelSource):
            marks.append(
                shared.build_vertical_line(
                    "present", viewport, source.fit.coefficients[self.column_index], pens.make_best_fit_pen()
                )
            )
        yield ClippedGroup(viewport.plot_rect, marks)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        source = self.samples.source
        entries = [LegendEntry("Theory", (_create_theoretical_curve_pen(),))]
        if isinstance(source, TrueModelSource):
            entries.append(
                LegendEntry(
                    shared.get_reference_label(source).capitalize(),
                    (shared.create_estimand_pen(source),),
                )
            )
        return [*entries, LegendEntry("This data's fit", (pens.make_best_fit_pen(),))]

    def build_caption(self, snapshot: Snapshot) -> str:
        inside = self.samples.compute_central_interval_mask(self.column_index)
        outside_note = shared.format_off_plot_count_note(
            self.samples.compute_one_coefficient_per_sample(self.column_index)[:, np.newaxis],
            self.plot_axes[0],
        )
        return (
            self.reason
            + _format_coverage_note(self.samples, inside, "lie within 1.96 standard errors")
            + outside_note
        )


class EstimatesView(SamplingView):
    name = "estimates"
    heading = "Estimates"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.x_combo = CoefficientComboBox(store, ESTIMATES_X_TERM, "The coefficient that runs across", 0)
        self.y_combo = CoefficientComboBox(
            store, ESTIMATES_Y_TERM, "The one that runs up. The same twice gives a histogram.", 1
        )
        self.add_header_control(self.x_combo, "Across")
        self.add_header_control(self.y_combo, "Up")

    def build_samples_plot(self, snapshot: Snapshot, samples: SampleFits) -> Plot[Any] | str:
        """Return the scatter of two coefficients' estimates, the histogram of one, or a message."""
        x_column = self.x_combo.sync_items_and_get_column_index(snapshot, samples.source)
        y_column = self.y_combo.sync_items_and_get_column_index(snapshot, samples.source)
        if not (samples.get_theoretical_sd(x_column) > 0 and samples.get_theoretical_sd(y_column) > 0):
            return "One of these coefficients has no standard error, so there is nothing to compare with."
        if x_column == y_column:
            return MarginalEstimatesPlot(samples, x_column)
        if ellipse := samples.compute_sampling_ellipse(x_column, y_column):
            return JointEstimatesPlot(samples, [x_column, y_column], ellipse)
        return MarginalEstimatesPlot(samples, x_column, "These two are fully correlated, so one is shown. ")

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Show the coefficient selectors only if there are samples and several free coefficients."""
        for combo in (self.x_combo, self.y_combo):
            combo.setVisible(
                self.samples is not None and len(self.samples.source.free_coefficient_indices) > 1
            )


def _build_coefficient_estimate_axis(samples: SampleFits, column: int) -> Axis:
    source, standard_error = samples.source, samples.get_theoretical_sd(column)
    observed_score = (
        abs(source.fit.coefficients[column] - source.sampling_distribution_center[column]) / standard_error
    )
    half_range = max(
        shared.compute_quantized_axis_half_range(np.abs(samples.compute_z_scores(column)), 4),
        1.1 * observed_score,
    )
    return shared.build_coefficient_axis(source, column, half_range * standard_error)


def _format_coverage_note(samples: SampleFits, inside: Mask, predicate: str) -> str:
    if not len(inside):
        return "Every resample lost rank." if len(samples) else shared.NO_SAMPLES_MESSAGE
    source = samples.source
    if not isinstance(source, TrueModelSource):
        return f"Theory uses {source.errors.format_estimator_name(source.fit.n)} errors."
    violates_assumptions = not source.has_iid_normal_noise
    return (
        shared.format_coverage_sentence(Coverage.from_mask(inside), predicate)
        + " The noise is not what theory assumes." * violates_assumptions
    )


def _create_theoretical_curve_pen() -> Pen:
    return Pen(theme.current.text, 1.5)

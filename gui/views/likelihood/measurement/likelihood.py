"""The likelihood of a line's two unknowns, whose shape depends on the measurement positions alone."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF

from core.statistics.measurement.line import RADIUS_95, TRUE_SIGNAL, LineExperiment
from core.util.arrays import Matrix
from core.util.text import MINUS, format_number
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.plotting.marker_shapes import DIAMOND
from gui.rendering.axis import Axis
from gui.rendering.color_ramps import interpolate_hex_color_ramp, mix_colors
from gui.rendering.marks import (
    Area,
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
from gui.rendering.text import Run
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme
from gui.style.theme import FontSpec
from gui.views.likelihood.measurement.experiment_view import ExperimentView

_HALF_RANGE = 2.0
_AXES = tuple(
    Axis(title, center - _HALF_RANGE, center + _HALF_RANGE)
    for title, center in zip(("intercept, x₁", "slope, x₂"), TRUE_SIGNAL.tolist(), strict=True)
)
# The radius of each filled contour, from the outermost. The likelihood there is exp(−r²/2) of its maximum.
_CONTOUR_RADII = np.linspace(3.0, 0.3, 10)
_MATRIX_FONT = FontSpec(13, 500, is_tabular=True)
_MATRIX_ROW_HEIGHT, _MATRIX_COLUMN_WIDTH = 18, 62


class MeasurementLikelihoodView(ExperimentView):
    name = "measurement-likelihood"
    heading = "Likelihood of the signal"

    @property
    def viewport(self) -> Viewport2D:
        return Viewport2D(_AXES[0], _AXES[1], self.canvas.width(), self.canvas.height())

    def build_caption(self) -> str:
        experiment = LineExperiment.from_state(self.state)
        if experiment.rank == 0:
            return "With no measurement, the likelihood is flat: every x is equally likely."
        if experiment.rank == 1:
            return "BᵀB is singular: one position gives a height, but no slope."
        if (count := experiment.repetition_count) == 0:
            return "B alone fixes the shape. Y will only move the peak."
        if count == 1:
            return "Y moved the peak to the estimate. The shape is the same."
        inside_count = experiment.inside_count
        return f"{inside_count:,} of {count:,} estimates ({inside_count / count:.0%}) lie in the 95% ellipse."

    def build_legend(self) -> list[LegendEntry]:
        experiment, colors = LineExperiment.from_state(self.state), theme.current
        is_unique, count = experiment.rank == 2, len(experiment.estimates)
        best_symbol = _make_estimate_style(4.5) if is_unique else pens.make_best_fit_pen()
        return [
            LegendEntry("Likelihood", (MarkerStyle(4.5, colors.density_colors[3]),)),
            LegendEntry("Truth", (pens.make_truth_pen(),)),
            *[LegendEntry("95% ellipse", (_make_ellipse_pen(),))] * is_unique,
            *[LegendEntry("Estimate" if is_unique else "Equally likely", (best_symbol,))] * bool(count),
        ]

    def build_diagram_marks(self) -> Iterator[Mark]:
        experiment, viewport = LineExperiment.from_state(self.state), self.viewport
        yield from viewport.build_marks()
        marks = [*_build_likelihood_marks(experiment, viewport), *_build_estimate_marks(experiment, viewport)]
        yield ClippedGroup(viewport.plot_rect, marks)
        yield from _build_covariance_marks(experiment.covariance, viewport)


def _make_ellipse_pen() -> Pen:
    return Pen(theme.current.text, 1.5)


def _make_estimate_style(radius: float) -> MarkerStyle:
    corners = tuple((x, y) for x, y in DIAMOND.tolist())
    return MarkerStyle(radius, theme.current.best, theme.current.card, radius / 4, corners=corners)


def _build_likelihood_marks(experiment: LineExperiment, viewport: Viewport2D) -> Iterator[Mark]:
    """Yield the likelihood of the last Y, or before any, that of Y = Bx with no noise."""
    colors = theme.current
    if experiment.rank == 0:
        corners = viewport.project_to_pixels(
            np.repeat(viewport.x.bounds, 2), np.take(viewport.y.bounds, [0, 1, 1, 0])
        )
        yield Area("likelihood", corners, colors.density_colors[1], 0.3)
        return
    peak = experiment.estimates[-1] if len(experiment.estimates) else TRUE_SIGNAL
    ramp = interpolate_hex_color_ramp(colors.density_colors, len(_CONTOUR_RADII))
    for index, (radius, color) in enumerate(zip(_CONTOUR_RADII, ramp, strict=True)):
        contour = viewport.project_to_pixels(*experiment.compute_likelihood_contour(peak, radius).T)
        yield Area("likelihood", contour, mix_colors(colors.card, color, min(0.3 + 0.14 * index, 0.9)))


def _build_estimate_marks(experiment: LineExperiment, viewport: Viewport2D) -> Iterator[Mark]:
    colors, estimates = theme.current, viewport.project_to_pixels(*experiment.estimates.T)
    if experiment.rank == 2:
        ellipse = experiment.compute_likelihood_contour(TRUE_SIGNAL, RADIUS_95)
        yield Curve("ellipse", viewport.project_to_pixels(*ellipse.T), _make_ellipse_pen())
        radius, alpha = (2.6, 0.9) if len(estimates) <= 150 else (1.6, 0.6)
        yield Markers("earlier estimates", estimates[:-1], MarkerStyle(radius, colors.best, alpha=alpha))
    cross = 12 * DIAMOND[[[0, 2], [1, 3]]] + viewport.project_to_pixels(*TRUE_SIGNAL)
    yield Segments("halo", cross, Pen(colors.card, 5, 0.85))
    yield Segments("truth", cross, pens.make_truth_pen())
    if experiment.rank == 2:
        yield Markers("estimate", estimates[-1:], _make_estimate_style(7))
    elif len(estimates):
        signals = experiment.compute_equally_likely_signals(np.array(viewport.y.bounds))
        yield Curve("equally likely", viewport.project_to_pixels(*signals.T), pens.make_best_fit_pen())


def _build_covariance_marks(covariance: Matrix | None, viewport: Viewport2D) -> Iterator[Mark]:
    """Yield σ²(BᵀB)⁻¹ as a bracketed matrix in the plot's upper right corner."""
    colors, right, top = theme.current, viewport.plot_rect.right() - 6, 4.0
    matrix = QRectF(right - 2 * _MATRIX_COLUMN_WIDTH, top, 2 * _MATRIX_COLUMN_WIDTH, 2 * _MATRIX_ROW_HEIGHT)
    font = FontSpec(15, is_math=True)
    symbol = Run("𝜎²(𝐵ᵀ𝐵)⁻¹" + " =" * (covariance is not None), font, colors.text)
    if covariance is None:
        line = symbol, Run("  does not exist", _MATRIX_FONT, colors.text)
        label = Label("covariance", right, top + _MATRIX_ROW_HEIGHT / 2, line, (1, 0.5))
        yield from (Panel("covariance", label.bounding_rect.adjusted(-8, -6, 6, 6), colors.card, 0.9), label)
        return
    label = Label("covariance", matrix.left() - 6, matrix.center().y(), (symbol,), (1, 0.5))
    yield Panel("covariance", (matrix | label.bounding_rect).adjusted(-8, -4, 6, 4), colors.card, 0.9)
    yield label
    for x, tip in ((matrix.left(), 4), (matrix.right(), -4)):
        points = np.column_stack([x + tip * np.array([1, 0, 0, 1]), np.repeat([top, matrix.bottom()], 2)])
        yield Curve("bracket", points, Pen(colors.text, 1.1))
    for (row, column), value in np.ndenumerate(covariance):
        x, y = matrix.left() + (column + 1) * _MATRIX_COLUMN_WIDTH - 7, top + (row + 0.5) * _MATRIX_ROW_HEIGHT
        entry = Run(_format_covariance_entry(value), _MATRIX_FONT, colors.guess)
        yield Label("covariance entry", x, y, (entry,), (1, 0.5))


def _format_covariance_entry(value: float) -> str:
    if abs(value) >= 1:
        return format_number(value, 2, 0 if abs(value) >= 10 else 2)
    return f"{value:z.3f}".replace("-", MINUS)

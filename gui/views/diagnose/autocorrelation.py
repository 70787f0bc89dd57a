"""The correlogram: the autocorrelation of the residuals at each lag."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF

from core.statistics.diagnostics.autocorrelation import (
    ResidualAutocorrelation,
    compute_residual_autocorrelation,
)
from core.statistics.inference.estimate import build_best_fit_cache_key
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry, build_legend_marks
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.shared_requests import is_pending_during_hyperparameter_drag
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, ClippedGroup, Mark, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.style import theme
from gui.views.diagnose.scatter import (
    NO_RESIDUALS_MESSAGE,
    build_zero_line,
    request_residual_plot_data,
)

_BAND_ALPHA = 0.16


class AutocorrelationPlot(PlotWithoutRows[Viewport2D]):
    hint = "Independent noise keeps 19 of 20 bars inside the band."

    def __init__(self, acf: ResidualAutocorrelation) -> None:
        self.acf = acf

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        acf = self.acf
        low, high = (
            min(acf.correlations.min(), -1.5 * acf.band_half_width),
            max(acf.correlations.max(), 1.5 * acf.band_half_width),
        )
        return (
            Axis("Lag", 0, len(acf.correlations) + 0.9, unit="rows"),
            Axis("Correlation", max(1.1 * low, -1.0), min(1.1 * high, 1.0)),
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the ±1.96/√n band, the zero line, one bar per lag and the band's legend."""
        correlations, half_width = self.acf.correlations, self.acf.band_half_width
        lags, colors = np.arange(1.0, len(correlations) + 1), theme.current
        corners = viewport.project_to_pixels(
            np.array([viewport.x.low, viewport.x.high])[[0, 1, 1, 0]], half_width * np.array([1, 1, -1, -1])
        )
        bars = np.stack(
            [viewport.project_to_pixels(lags, 0.0), viewport.project_to_pixels(lags, correlations)], axis=1
        )
        width = float(np.clip(0.45 * viewport.plot_rect.width() / (viewport.x.high - viewport.x.low), 1, 5))
        is_outside = np.abs(correlations) > half_width
        yield ClippedGroup(
            viewport.plot_rect,
            [
                Area("band", corners, colors.best, _BAND_ALPHA),
                build_zero_line(viewport),
                Segments("inside band", bars[~is_outside], Pen(colors.muted, width)),
                Segments("outside band", bars[is_outside], Pen(colors.above, width)),
            ],
        )
        entry = LegendEntry("±1.96/√n", (Pen(colors.best, 8, _BAND_ALPHA),))
        yield from build_legend_marks([entry], viewport.plot_rect.left() + 48, viewport.width, 8)

    def get_tooltip_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> str:
        lag = round(viewport.unproject_to_data(position)[0])
        if not (viewport.plot_rect.contains(position) and 1 <= lag <= len(self.acf.correlations)):
            return ""
        season = " (one seasonal cycle)" * (lag == self.acf.period)
        order = self.acf.time_column_name or "the rows"
        correlation = format_number(self.acf.correlations[lag - 1])
        return f"Lag {lag}{season}, in order of {order}: autocorrelation {correlation}"


class AutocorrelationView(View):
    name = "autocorrelation"
    heading = "Autocorrelation"
    supports_any_noise = supports_any_method = True

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the correlogram or a message. During a gesture, the previous plot may be kept."""
        plot, previous_plot = self._build_plot_or_message(snapshot), self.canvas.plot
        if (
            previous_plot
            and not isinstance(plot, Plot)
            and is_pending_during_hyperparameter_drag(snapshot, plot)
        ):
            return previous_plot
        return plot

    def _build_plot_or_message(self, snapshot: Snapshot) -> AutocorrelationPlot | MessageLike:
        if not isinstance(diagnostics := request_residual_plot_data(self.store, snapshot), Ready):
            return diagnostics
        scatter = diagnostics.value.residuals_vs_fitted
        if not scatter.bounds[:, 1].any():
            return NO_RESIDUALS_MESSAGE
        result = self.store.results.get_or_start_computing(
            "Autocorrelation",
            snapshot,
            build_best_fit_cache_key(snapshot),
            lambda _: compute_residual_autocorrelation(
                snapshot.table, snapshot.least_squares.design, scatter.y.values
            ),
        )
        return AutocorrelationPlot(result.value) if isinstance(result, Ready) else result

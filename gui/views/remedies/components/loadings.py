"""The components' loadings, and the slopes that they produce."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from core.data.table import Column
from core.estimators.methods.method import MethodKind
from core.util.arrays import Vector
from core.util.text import format_count_with_noun
from core.workspace.options import LOADINGS_MODE
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.plotting.pair_view import TwoPlotView
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.term_axis import TermAxis
from gui.rendering.axis import Axis
from gui.rendering.marks import Curve, Mark, Pen, Segments, build_rectangle_corners, build_single_color_mesh
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.remedies.components.curve_requests import request_pcr_and_pls_curves
from gui.views.remedies.subsets.sizes import get_fitted_term_or_component_count
from gui.widgets.inputs import ComboBox

_MAX_BARS = 30
# From this view height, the slopes are shown below the components.
_MIN_TWO_PLOT_HEIGHT = 440
_HALF_PIXEL = np.array([0.5, -0.5])


@dataclass(frozen=True, eq=False)
class ValuePerDesignColumnPlot(PlotWithoutRows[Viewport2D]):
    """One value per design column: bars for up to `_MAX_BARS` columns, otherwise a curve."""

    quantity: str
    # (name, pen, values) for each series. The last is the emphasised one.
    series: list[tuple[str, Pen, Vector]]
    caption_text: str = ""

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        names = snapshot.least_squares.terms[1:]
        values = np.concatenate([[0.0], *(values for _, _, values in self.series)])
        y_axis = Axis.from_column(
            Column(self.quantity, np.empty(0)), float(values.min()), float(values.max()), 6
        )
        return TermAxis("Predictor", -0.5, len(names) - 0.5, levels=tuple(names)), y_axis

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        if len(self.series[0][2]) > _MAX_BARS:
            return [LegendEntry(name, (pen,)) for name, pen, _ in self.series]
        return [LegendEntry(name, (Pen(pen.color, 4, pen.alpha),), True) for name, pen, _ in self.series]

    def build_caption(self, snapshot: Snapshot) -> str:
        return self.caption_text

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        zero = viewport.project_to_pixels(np.array([viewport.x.low, viewport.x.high]), 0.0)
        yield Segments("zero", zero[np.newaxis], Pen(theme.current.axis))
        width = 0.72 / len(self.series)
        for i, (name, pen, values) in enumerate(self.series):
            indices = np.arange(len(values))
            if len(values) <= _MAX_BARS:
                left = indices - 0.36 + i * width
                bars = build_rectangle_corners(
                    viewport.project_to_pixels(left, 0.0),
                    viewport.project_to_pixels(left + 0.9 * width, values),
                )
                yield build_single_color_mesh(name, bars, pen.color, pen.alpha)
            elif len(values) <= viewport.plot_rect.width() * 4:
                yield Curve(name, viewport.project_to_pixels(indices, values), pen)
            else:  # Several columns per pixel: draw only their minimum and maximum.
                starts = np.linspace(
                    0, len(values), round(viewport.plot_rect.width()), endpoint=False
                ).astype(int)
                low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
                # Overlap the previous bar to avoid gaps.
                previous_values = values[np.maximum(starts - 1, 0)]
                low, high = np.minimum(low, previous_values), np.maximum(high, previous_values)
                bars = build_rectangle_corners(
                    viewport.project_to_pixels(starts, low) - _HALF_PIXEL,
                    viewport.project_to_pixels(starts, high) + _HALF_PIXEL,
                )
                yield build_single_color_mesh(name, bars, pen.color, pen.alpha)


class LoadingsView(TwoPlotView):
    name = "loadings"
    heading = "Inside the components"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.mode_combo = ComboBox(
            "Show the components, or the slopes that they give",
            partial(store.set_display_option, LOADINGS_MODE),
        )
        self.mode_combo.setMinimumContentsLength(9)
        self.add_header_control(self.mode_combo, "Show")

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the plot of the loadings or the slopes. A tall view shows both, using `second_plot`."""
        if not isinstance(result := request_pcr_and_pls_curves(self.store, snapshot), Ready):
            return result
        reductions = result.value
        palette, is_pcr = (
            theme.current,
            get_fitted_term_or_component_count(snapshot, MethodKind.PCR) is not None,
        )
        kind = MethodKind.PCR if is_pcr else MethodKind.PLS
        components, active_size = (
            reductions[kind].components,
            get_fitted_term_or_component_count(snapshot, kind),
        )
        size = min(2, len(components.variance_fractions)) if active_size is None else active_size
        description = f"{kind.upper()} with {format_count_with_noun(size, 'component')}"
        slopes_caption = f"A preview of {description}." if active_size is None else f"{description}."
        emphasis_pen, pens = Pen(palette.best, 1.8), [Pen(palette.muted, 1.1, 0.6), Pen(palette.best, 1.8)]
        component_indices = range(max(size - 2, 0), max(size, 1))
        series = [
            (f"Component {i + 1}", pen, components.directions[i])
            for i, pen in zip(component_indices, pens[-len(component_indices) :], strict=True)
        ]
        variance_text = " and ".join(f"{components.variance_fractions[i]:.1%}" for i in component_indices)
        loadings_caption = f"{kind.upper()}{' preview' * (active_size is None)}: {variance_text} of variance."
        loadings_plot = ValuePerDesignColumnPlot("Loading" if is_pcr else "Weight", series, loadings_caption)
        series = [(description, emphasis_pen, components.slopes[size])]
        if len(components.variance_fractions) == len(snapshot.least_squares.terms) - 1 <= _MAX_BARS:
            series.insert(0, ("Least squares", pens[0], components.slopes[-1]))
        slopes_plot = ValuePerDesignColumnPlot("Slope per sd", series, slopes_caption)
        if self.height() >= _MIN_TWO_PLOT_HEIGHT:
            self.second_plot = slopes_plot
            return loadings_plot
        return slopes_plot if snapshot.state.display.get_option(LOADINGS_MODE) else loadings_plot

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        self.mode_combo.setVisible(self.height() < _MIN_TWO_PLOT_HEIGHT)
        self.mode_combo.set_items_and_current_index(
            ["Components", "Slopes"], snapshot.state.display.get_option(LOADINGS_MODE)
        )

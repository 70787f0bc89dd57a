"""The constraint on a single slope: an interval, with the fit at the end that has the lower RSS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.data.table import Column
from core.estimators.methods.constraint import compute_rss_curve_for_single_slope
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, ClippedGroup, Curve, Mark, Markers, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.style import theme
from gui.views.remedies.shrinkage.region import ConstraintRegionPlot


@dataclass(frozen=True)
class ConstraintIntervalPlot(ConstraintRegionPlot):
    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        unconstrained_slope = self.paths.slopes[-1, 0]
        low, high = sorted([-1.2 * unconstrained_slope, 2.2 * unconstrained_slope])
        top = compute_rss_curve_for_single_slope(self.paths.problem, np.array([-0.5 * unconstrained_slope]))[
            0
        ]
        x_axis = Axis(self.paths.slope_term_names[0], float(low), float(high), "standardised slope")
        return x_axis, Axis.from_column(Column("RSS", np.empty(0)), 0.0, float(top))

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [
            LegendEntry(name, (marker,))
            for name, _, marker in self.iter_estimate_names_slopes_and_styles(snapshot)
        ][::-1]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        return (
            self.build_preview_caption_if_fit_inactive(snapshot)
            or "The fit is the lowest point within the shaded interval."
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette, size = theme.current, abs(self.displayed_fit.slopes[0])
        corners = viewport.project_to_pixels(
            np.array([-size, -size, size, size]), viewport.y.fraction_to_value(np.array([0, 1, 1, 0]))
        )
        slopes = np.linspace(viewport.x.low, viewport.x.high, 81)[:, np.newaxis]
        marks: list[Mark] = [
            Area("region", corners, palette.guess, 0.13),
            Segments("region", corners.reshape(2, 2, 2), Pen(palette.guess, 2)),
            Curve("rss", self.project_slopes_to_pixels(viewport, slopes), Pen(palette.best, 1.8)),
        ]
        for name, point, marker in self.iter_estimate_names_slopes_and_styles(snapshot):
            marks.append(Markers(name, self.project_slopes_to_pixels(viewport, point[np.newaxis]), marker))
        yield ClippedGroup(viewport.plot_rect, marks)

    def project_slopes_to_pixels(self, viewport: Viewport2D, slopes: Matrix) -> Matrix:
        """Return the pixel position on the RSS curve of each row of `slopes`."""
        return viewport.project_to_pixels(
            slopes[:, 0], compute_rss_curve_for_single_slope(self.paths.problem, slopes[:, 0])
        )

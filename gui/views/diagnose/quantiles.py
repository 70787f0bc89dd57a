"""The Q–Q plot of the residuals against the assumed noise distribution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.statistics.diagnostics.diagnosis import OlsDiagnostics, ResidualPlots, get_distribution_name
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.rendering.marks import Area, Mark, MarkerStyle, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme
from gui.views.diagnose.scatter import ScatterPlot, ScatterView, build_identity_line, symmetrize_y_bounds

_ENVELOPE_OPACITY = 0.18


class QqPlot(ScatterPlot):
    hint = "The assumed noise keeps the points near the line."
    color_batch_count = 12

    def compute_axis_bounds(self) -> Matrix:
        """Return bounds that enclose the points and are symmetric about zero on both axes."""
        return symmetrize_y_bounds(np.abs(self.scatter.bounds).max(axis=0) * [[-1], [1]])

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{get_distribution_name(self.diagnostics.noise_distribution)} Q–Q"

    def get_marker_style(self, point_count: int) -> MarkerStyle:
        """Return a marker style without an edge, which would hide the overlapping neighbours."""
        return replace(super().get_marker_style(point_count), edge_color="")

    def build_reference_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        yield build_identity_line(viewport)


class QqEnvelopePlot(QqPlot):
    hint = "Normal noise keeps nearly all points inside the envelope."
    diagnostics: OlsDiagnostics

    def compute_axis_bounds(self) -> Matrix:
        return symmetrize_y_bounds(
            np.maximum(np.abs(self.scatter.bounds), [0, self.diagnostics.qq_envelope.max()]) * [[-1], [1]]
        )

    def build_reference_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the 95% envelope and the identity line."""
        x, lower, upper = self.diagnostics.qq_envelope.T
        outline = np.vstack(
            [viewport.project_to_pixels(x, lower), viewport.project_to_pixels(x, upper)[::-1]]
        )
        yield Area("envelope", outline, theme.current.best, _ENVELOPE_OPACITY)
        yield build_identity_line(viewport)

    def build_reference_legend_entries(self) -> list[LegendEntry]:
        return [
            LegendEntry(
                "95% envelope", (Pen(theme.current.best, 7, _ENVELOPE_OPACITY * 1.5),), is_vertical=True
            )
        ]


class QqView(ScatterView):
    name = "qq"
    heading = "Normal Q–Q"

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot:
        plot_class = QqEnvelopePlot if isinstance(diagnostics, OlsDiagnostics) else QqPlot
        return plot_class(diagnostics, diagnostics.qq)

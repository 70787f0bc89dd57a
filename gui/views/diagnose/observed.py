"""The plot of observed against fitted values."""

from collections.abc import Iterable

import numpy as np

from core.statistics.diagnostics.diagnosis import ResidualPlots
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.rendering.marks import Mark
from gui.rendering.viewport2d import Viewport2D
from gui.views.diagnose.scatter import ScatterPlot, ScatterView, build_identity_line


class ObservedVsFittedPlot(ScatterPlot):
    hint = "The nearer the diagonal, the better the prediction."

    def compute_axis_bounds(self) -> Matrix:
        """Return the same range for both axes, enclosing the observed and fitted values."""
        low, high = self.scatter.bounds.min(), self.scatter.bounds.max()
        return np.array([[low, low], [high, high]])

    def build_reference_marks(self, viewport: Viewport2D) -> Iterable[Mark]:
        return [build_identity_line(viewport)]

    def build_reference_legend_entries(self) -> list[LegendEntry]:
        return [LegendEntry("Equal", (pens.make_best_fit_pen(1.5),))]


class ObservedVsFittedView(ScatterView):
    name = "observed"
    heading = "Observed against fitted"
    needs_noise = False

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot:
        return ObservedVsFittedPlot(diagnostics, diagnostics.observed_vs_fitted)

"""The scale–location plot: residual magnitude against fitted values."""

import numpy as np

from core.statistics.diagnostics.diagnosis import ResidualPlots
from core.util.arrays import Matrix
from core.workspace.snapshot import Snapshot
from gui.views.diagnose.scatter import ScatterPlot, ScatterView


class ScaleLocationPlot(ScatterPlot):
    hint = "If the variance is constant, the trend is level."

    def compute_axis_bounds(self) -> Matrix:
        """Return the points' bounds, with y from 0 to 4 % above its maximum."""
        return self.scatter.bounds * np.array([[1, 0], [1, 1.04]])


class ScaleLocationView(ScatterView):
    name = "scale-location"
    heading = "Scale–location"

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot:
        return ScaleLocationPlot(diagnostics, diagnostics.scale_location)

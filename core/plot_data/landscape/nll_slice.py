"""The NLL as a function of one parameter, with the others fixed."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.model.design import SIGMA
from core.plot_data.landscape.loss_surface import AffineSubspace, LossSurface
from core.plot_data.landscape.parameterization import Parameterization
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation

_POINT_COUNT = 61


@dataclass(frozen=True, eq=False)
class NllSlice:
    """The NLL along the parameter `name`, relative to the NLL of the best fit."""

    # A surface through the current parameters, with σ on its second axis.
    surface: LossSurface
    name: str
    sigma: float

    @classmethod
    def from_evaluation(
        cls,
        parameterization: Parameterization,
        name: str,
        theta: Evaluation,
        weighted_analysis: Analysis | None = None,
    ) -> NllSlice:
        """Return the slice along σ or an entry of β. See `LossSurface` for `weighted_analysis`."""
        term = parameterization.analysis.least_squares.terms[0] if name == SIGMA else name
        subspace = AffineSubspace(
            theta.exact_conditioned_coefficients, (parameterization.compute_conditioned_unit_step(term),), 1
        )
        surface = LossSurface(
            parameterization,
            (term, SIGMA),
            subspace,
            None,
            scale_slopes=theta.scale_slopes,
            weighted_analysis=weighted_analysis,
        )
        return cls(surface, name, theta.sigma)

    def to_surface_points(self, values: Vector) -> Matrix:
        if self.name == SIGMA:
            return np.column_stack([np.zeros(len(values)), values])
        return np.column_stack(
            [values - float(self.surface.origin_coordinates[0]), np.full(len(values), self.sigma)]
        )

    def compute_excess_nll(self, values: Vector, progress: Progress = ignore_progress) -> Vector:
        return self.surface.compute_nll(self.to_surface_points(values), progress) - self._best_nll

    def compute_excess_normalization_term(self, sigmas: Vector) -> Vector:
        """Return N log σ plus all constants for `sigmas`, so that the remaining excess NLL is the
        residual loss.
        """
        analysis = self.surface.analysis
        per_row = (
            np.log(sigmas)
            + math.log(analysis.sigma_factor_at_typical_weight)
            - analysis.noise_distribution.log_peak_density
        )
        return np.asarray(analysis.least_squares.n * per_row - self._best_nll)

    def compute_excess_nll_curve(
        self, low: float, high: float, progress: Progress = ignore_progress
    ) -> Matrix:
        """Return two rows: parameter values up to `high`, and their excess NLL."""
        if self.name == SIGMA:
            values = np.geomspace(
                max(low, min(high / 60, self.surface.analysis.mle_sigma_or_placeholder / 4)),
                high,
                _POINT_COUNT,
            )
        else:
            values = np.linspace(low, high, _POINT_COUNT)
        return np.array([values, self.compute_excess_nll(values, progress)])

    @cached_property
    def _best_nll(self) -> float:
        analysis = self.surface.parameterization.analysis
        return (
            Evaluation.from_best_fit(analysis).nll
            if analysis.log_likelihood is None
            else -analysis.log_likelihood
        )

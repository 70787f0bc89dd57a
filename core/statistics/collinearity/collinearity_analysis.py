"""Results shared by the collinearity views, including fits that are indistinguishable from the optimum."""

from dataclasses import dataclass

import numpy as np

from core.estimators.fit.result import Fit
from core.statistics.collinearity.null_space import NullSpaceLine
from core.statistics.collinearity.spectrum import Spectrum, compute_default_slope_extent
from core.util.arrays import Matrix, Progress, ignore_progress
from core.workspace.model_slice import choose_axis_predictors
from core.workspace.snapshot import Snapshot

_DRAW_COUNT, _LINE_SAMPLE_COUNT = 12, 7


@dataclass(frozen=True, eq=False)
class CollinearityAnalysis:
    spectrum: Spectrum
    null_space_line: NullSpaceLine | None
    slope_extent: float
    # One γ per row: points on `null_space_line` or, without one, draws from the sampling distribution.
    alternative_fits: Matrix

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, progress: Progress = ignore_progress) -> CollinearityAnalysis:
        spectrum, line = (
            Spectrum.from_snapshot(snapshot, progress),
            NullSpaceLine.from_snapshot(snapshot, progress),
        )
        if line:
            alternative_fits = line.fit.conditioned_coefficients + np.outer(
                np.linspace(-0.5, 0.5, _LINE_SAMPLE_COUNT), line.conditioned_step
            )
        else:
            alternative_fits = draw_from_sampling_distribution(
                snapshot.get_least_squares_fit_given_locks(progress), _DRAW_COUNT
            )
        return cls(spectrum, line, compute_default_slope_extent(snapshot), alternative_fits)

    def choose_slope_pair(self, snapshot: Snapshot, requested_terms: tuple[str, ...] = ()) -> tuple[int, int]:
        """Return the indices of two slopes.

        The order of preference is `requested_terms`, the slopes that vary most along `null_space_line`,
        then the predictors of the plotted plane.
        """
        design = snapshot.least_squares.design
        slope_indices = range(design.has_intercept, len(design.terms))
        indices = [
            design.terms.index(term)
            for term in requested_terms
            if term in design.terms[design.has_intercept :]
        ]
        indices += self.null_space_line.dominant_indices if self.null_space_line else ()
        axis_predictors = choose_axis_predictors(design, snapshot.state.display.plane_predictors, 2)
        indices += [design.coefficient_indices_by_predictor[column.name][0] for column in axis_predictors]
        first, second, *_ = dict.fromkeys([*indices, *slope_indices[:2]])
        return first, second


def draw_from_sampling_distribution(fit: Fit, draw_count: int) -> Matrix:
    """Return `draw_count` draws of γ from N(γ̂, s²(XᵀX)⁻¹), or no rows if s is undefined or 0."""
    if not fit.sigma:
        return np.empty((0, len(fit.terms)))
    # A fixed seed and sign convention keep the drawn planes continuous as the data changes.
    standard_normals = np.random.default_rng(0).standard_normal((fit.rank, draw_count))
    covariance_factor = fit.whitening_matrix * np.sign(np.diag(fit.solution.inverse))
    return np.asarray(fit.conditioned_coefficients + fit.sigma * (covariance_factor @ standard_normals).T)

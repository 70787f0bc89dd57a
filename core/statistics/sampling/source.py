"""Sources of new samples. A source fits a batch at once, in the fit's orthonormal coordinates.

With X · whitening = Q, a sample's estimate is γ = target + noise_scale · whitening · shift. Under the
model's assumptions a shift is standard normal, so nothing here depends on the data's units or offsets.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.fit.covariance import CovarianceOptions, iter_q_and_residual_blocks
from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.model.coordinates import to_float_vector
from core.util.arrays import Index, Matrix, Progress, Vector

type OrthonormalBlock = tuple[slice, Matrix, Vector]
CONFIDENCE_LEVEL = 0.95
# The cost of drawing one row's random number, in multiplications.
ROW_COST = 100
MAX_BATCH_SIZE, _MAX_BATCH_CELLS = 250, 2_000_000
_MAX_CACHED_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class SampleBatch:
    """One row per sample. The row of a rank-deficient sample is all NaN."""

    shifts: Matrix
    # In units of `SampleSource.noise_scale` squared.
    rss: Vector
    # Each sample's estimated standard errors, divided by `SampleSource.classical_standard_errors`.
    # NaN for a bootstrap resample.
    errors: Matrix


@dataclass(frozen=True, eq=False)
class SamplePoints:
    """A subset of the rows of one sample."""

    y: Vector
    # How many times each row was drawn.
    draw_counts: Index


class SampleSource(ABC):
    """The base class of sample sources. A subclass sets the attributes declared here."""

    # The noise SD of a row of weight 1.
    noise_scale: float
    # The shift of the fit to the observed data.
    observed_shift: Vector
    # The variance that σ̂² and s² estimate, in units of `noise_scale` squared.
    variance: float
    # The standard errors of each sample's intervals or, in a bootstrap, of the fit that it is compared with.
    errors: CovarianceOptions
    # The cost of one sample, in multiplications.
    sample_cost: float

    def __init__(self, fit: Fit, seed: int) -> None:
        self.fit, self._seed = fit, seed
        block_row_count = next(fit.design.iter_row_block_slices()).stop
        self.is_one_block = block_row_count == fit.n
        # The batch size is independent of the requested sample count, so the samples are too.
        cell_count = max(fit.n, block_row_count * (len(fit.terms) + 1))
        self.batch_size = min(max(_MAX_BATCH_CELLS // cell_count, 1), MAX_BATCH_SIZE)
        self.directions = compute_coefficient_directions(fit, fit.whitening_matrix)
        self.t_quantile = fit.compute_critical_t(CONFIDENCE_LEVEL)
        self._cached_blocks = (
            list(iter_q_and_residual_blocks(fit)) if fit.n * len(fit.terms) <= _MAX_CACHED_CELLS else None
        )

    @abstractmethod
    def draw_and_fit_sample_batch(self, batch_index: int, progress: Progress) -> SampleBatch: ...

    @abstractmethod
    def generate_responses_and_multiplicities(
        self, sample_index: int, rows: Index, progress: Progress
    ) -> SamplePoints:
        """Return the design's `rows` as they are in sample `sample_index`."""

    @property
    def theoretical_se_ratios_and_directions(self) -> tuple[Vector, Matrix]:
        """The theoretical standard errors divided by `classical_standard_errors`, and their directions from
        `compute_coefficient_directions`.
        """
        return np.ones(len(self.fit.terms)), self.directions

    @cached_property
    def classical_standard_errors(self) -> Vector:
        """Each coefficient's classical standard error at σ = `noise_scale`. NaN if it is not estimated."""
        return self.fit.compute_se_from_covariance_root(self.fit.whitening_matrix * self.noise_scale)

    @cached_property
    def free_coefficient_indices(self) -> list[int]:
        """The indices of the coefficients that vary between samples."""
        return np.flatnonzero(self.classical_standard_errors > 0).tolist()

    @cached_property
    def sampling_distribution_center(self) -> Vector:
        """The raw coefficients at the centre of the sampling distribution."""
        targets = self.fit.coefficients - np.nan_to_num(self.classical_standard_errors) * (
            self.directions @ self.observed_shift
        )
        return np.where(np.abs(targets) < 1e-9 * self.classical_standard_errors, 0.0, targets)

    def to_conditioned_coefficients(self, shifts: Matrix) -> Matrix:
        """Return γ for each row of `shifts`."""
        return (
            self.fit.conditioned_coefficients
            + self.noise_scale * (shifts - self.observed_shift) @ self.fit.whitening_matrix.T
        )

    def iter_orthonormal_row_blocks(self, progress: Progress) -> Iterable[OrthonormalBlock]:
        return self._cached_blocks or iter_q_and_residual_blocks(self.fit, progress)

    def create_rng(self, *spawn_key: int) -> np.random.Generator:
        """Return the generator for `spawn_key`, independent of the streams that generated the data."""
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=spawn_key))

    def compute_classical_se_ratios_from_rss(self, rss: Vector) -> Matrix:
        return np.repeat(np.sqrt(rss / self.fit.df_residual)[:, np.newaxis], len(self.fit.terms), axis=1)


def compute_coefficient_directions(fit: Fit, factor: Matrix) -> Matrix:
    """For γ = `factor` · shift, return the unit vector along which a shift changes each raw coefficient."""
    directions = np.zeros((len(fit.terms), factor.shape[1]))
    for j, row in enumerate(fit.design.conditioned_to_raw_map.sparse_matrix_rows):
        # The exact weights may overflow a float unless they are scaled.
        largest = max(map(abs, row.values()))
        direction = to_float_vector(weight / largest for weight in row.values()) @ factor[list(row)]
        directions[j] = direction / (compute_norm(direction) or 1.0)
    return directions

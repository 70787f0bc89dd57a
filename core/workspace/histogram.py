"""A histogram of residuals, with underflow and overflow counts."""

import math
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.scale import NoiseScale
from core.model.design import Design
from core.util.arrays import Index, Progress, Vector, ignore_progress

MIN_BINS, MAX_BINS = 4, 100


@dataclass(frozen=True, eq=False)
class Histogram:
    """Equal bins from −`half_width` to +`half_width`."""

    half_width: float
    # The underflow count, the count of each bin, and the overflow count.
    counts: Index

    @classmethod
    def from_residuals(cls, residuals: Vector, half_width: float, bin_count: int) -> Histogram:
        bin_positions = np.clip(residuals, -2 * half_width, 2 * half_width) / half_width * (bin_count / 2) + (
            bin_count / 2 + 1
        )
        return cls(
            half_width,
            np.bincount(np.clip(bin_positions, 0, bin_count + 1).astype(np.intp), minlength=bin_count + 2),
        )

    @classmethod
    def from_residuals_of_all_rows(
        cls,
        design: Design,
        gamma: Vector,
        half_width: float,
        bin_count: int,
        progress: Progress = ignore_progress,
        scale: NoiseScale | None = None,
    ) -> Histogram:
        """Return the histogram of the weighted residuals, or with `scale`, of the standardised ones."""
        counts, combination = np.zeros(bin_count + 2, dtype=np.intp), np.append(-gamma, 1.0)
        for rows in design.iter_row_block_slices():
            residuals = design.build_weighted_xy_block(rows) @ combination
            if scale:
                residuals /= scale.compute_weighted_residual_sigmas(rows)
            counts += cls.from_residuals(residuals, half_width, bin_count).counts
            progress(rows.stop / design.row_count)
        return cls(half_width, counts)

    @property
    def row_count(self) -> int:
        return int(self.counts.sum())

    @property
    def bin_edges(self) -> Vector:
        return np.linspace(-self.half_width, self.half_width, len(self.counts) - 1)

    @property
    def bin_densities(self) -> Vector:
        """The bar heights. Their areas and the fraction of rows out of range sum to 1."""
        return self.counts[1:-1] / self.row_count * ((len(self.counts) - 2) / (2 * self.half_width))


def compute_default_bin_count(row_count: int) -> int:
    """Return an even bin count, so that 0 is an edge and each bar has residuals of one sign."""
    return min(60, 2 * max(4, round(1.9 * math.cbrt(row_count))))

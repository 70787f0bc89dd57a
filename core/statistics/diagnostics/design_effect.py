"""Design effects, which keep dependence between rows from being reported as another violation."""

from dataclasses import dataclass

import numpy as np

from core.statistics.diagnostics.violations import compute_lag1_autocorrelation
from core.util.arrays import Index, Vector, apply_permutation


@dataclass(frozen=True, eq=False)
class ResidualCorrelation:
    """A working model of the noise: AR(1) in time order, and equicorrelation within `groups`."""

    autocorrelation: float
    # The group index of each row, or None if the rows are not grouped.
    groups: Index | None
    intraclass_correlation: float
    # `Design.time_permutation`.
    time_permutation: Index | None = None

    @classmethod
    def from_residuals(
        cls, residuals: Vector, groups: Index | None, time_permutation: Index | None
    ) -> ResidualCorrelation:
        intraclass_correlation = 0.0
        if groups is not None and (pair_count := _sum_products_within_groups(np.ones(len(groups)), groups)):
            covariance = _sum_products_within_groups(residuals, groups) / pair_count
            intraclass_correlation = float(np.clip(covariance / (np.mean(residuals**2) or 1.0), 0, 1))
        autocorrelation = compute_lag1_autocorrelation(apply_permutation(residuals, time_permutation))
        return cls(autocorrelation, groups, intraclass_correlation, time_permutation)

    def compute_serial_design_effect(self, contrast: Vector, power: int = 1) -> float:
        """Return the factor by which autocorrelation inflates the variance of Σ `contrast` · r^`power`."""
        contrast = apply_permutation(contrast, self.time_permutation)
        product = max(compute_lag1_autocorrelation(contrast) * self.autocorrelation**power, 0.0)
        return (1 + product) / (1 - product)

    def compute_group_design_effect(self, contrast: Vector, power: int = 1) -> float:
        """Return the factor by which the groups inflate the variance of Σ `contrast` · r^`power`."""
        if self.groups is None:
            return 1.0
        return compute_moulton_factor(contrast, self.groups, self.intraclass_correlation**power)

    def compute_max_serial_or_group_design_effect(self, contrast: Vector, power: int) -> float:
        """Return the larger design effect. Rows that are sorted by group would count twice in a product."""
        return max(
            self.compute_serial_design_effect(contrast, power),
            self.compute_group_design_effect(contrast, power),
        )


def compute_moulton_factor(contrast: Vector, groups: Index, correlation: float) -> float:
    """Return how many times a `correlation` within `groups` inflates the variance of Σ `contrast` · r."""
    overlap = _sum_products_within_groups(contrast, groups) / float(contrast @ contrast or 1.0)
    return 1 + max(overlap, 0.0) * correlation


def _sum_products_within_groups(values: Vector, groups: Index) -> float:
    """Return Σ vᵢvⱼ over the ordered pairs i ≠ j that share a group."""
    sums = np.bincount(groups, values)
    return float(sums @ sums - values @ values)

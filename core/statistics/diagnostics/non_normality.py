"""The test for noise that is not normal."""

import math
from dataclasses import dataclass

import numpy as np

from core.statistics.diagnostics.classical import compute_shapiro_wilk
from core.statistics.diagnostics.violations import Verdict, decide_verdict
from core.util.arrays import Vector

NON_NORMALITY_ALPHA = 0.01
_MIN_W_DEFICIT = 0.02


@dataclass(frozen=True)
class NonNormality:
    # 1 − W, where W is the Shapiro–Wilk statistic.
    w_deficit: float
    skew: float
    excess_kurtosis: float
    p: float

    @property
    def verdict(self) -> Verdict:
        return decide_verdict(self.w_deficit >= _MIN_W_DEFICIT, self.p, NON_NORMALITY_ALPHA)


def detect_non_normality(residuals: Vector, design_effect: float) -> NonNormality:
    """Test `residuals`, where dependence inflates the variance of the skewness by `design_effect`."""
    if (test := compute_shapiro_wilk(residuals)) is None:
        return NonNormality(0.0, 0.0, 0.0, 1.0)
    z = (residuals - residuals.mean()) / residuals.std()
    squares = z * z
    skew, excess_kurtosis = float(np.mean(squares * z)), float(np.mean(squares**2)) - 3
    # With too many rows for Shapiro–Wilk's p-value, that of Jarque–Bera is accurate.
    p = math.exp(-len(z) * (skew**2 + excess_kurtosis**2 / 4) / 12) if test.p is None else test.p
    # −2 log p is χ² on 2 degrees of freedom, and is divided by the design effect.
    return NonNormality(1 - test.statistic, skew, excess_kurtosis, p ** (1 / design_effect))

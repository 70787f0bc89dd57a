"""The verdict on an assumption, and the statistics that several tests share."""

from enum import StrEnum

import numpy as np

from core.statistics.diagnostics.influence import Influence
from core.util.arrays import Index, Vector

STRICT_ALPHA = 0.01
# A bias of this many standard errors makes a 95% interval cover 91%.
MIN_COEFFICIENT_SHIFT = 0.6


class Verdict(StrEnum):
    HOLDS = "Holds"
    INCONCLUSIVE = "Cannot tell"
    FAILS = "Does not hold"
    HANDLED = "Allowed for"


def decide_verdict(is_large_effect: bool, p: float, alpha: float) -> Verdict:
    """Return the verdict for p-value `p`. A violation must be both large and statistically significant.

    `alpha` is the test's false-alarm rate. The verdict is FAILS below half of it, and `STRICT_ALPHA`.
    """
    if not is_large_effect or p >= alpha:
        return Verdict.HOLDS
    return Verdict.FAILS if p < min(alpha / 2, STRICT_ALPHA) else Verdict.INCONCLUSIVE


def compute_bonferroni_critical_t(df: int, test_count: int, alpha: float = STRICT_ALPHA) -> float:
    """Return the |t| that any of `test_count` statistics exceeds with probability at most `alpha`."""
    from scipy.special import stdtrit

    return -float(stdtrit(df, alpha / test_count / 2))


def find_bonferroni_outlier_rows(influence: Influence) -> Index:
    """Return the rows whose externally studentised residuals exceed the Bonferroni critical value."""
    critical_t = compute_bonferroni_critical_t(influence.fit.df_residual - 1, influence.fit.n)
    return np.flatnonzero(np.abs(influence.externally_studentized_residuals) > critical_t)


def compute_lag1_autocorrelation(values: Vector) -> float:
    return float(values[1:] @ values[:-1] / (values @ values or 1.0))

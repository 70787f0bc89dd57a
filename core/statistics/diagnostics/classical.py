"""Classical residual tests, matching R and its lmtest package."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from core.data.table import Column
from core.estimators.fit.ols import fit_design
from core.estimators.fit.r_factor import compute_norm
from core.model.design import Design
from core.statistics.diagnostics.influence import Influence
from core.util.arrays import Progress, Vector, ignore_progress

# Royston's approximation of the p-value is valid up to this sample size.
_MAX_SHAPIRO_ROWS = 5_000


@dataclass(frozen=True)
class HypothesisTest:
    statistic: float
    p: float | None
    df: int | None = None


def compute_koenker_and_breusch_pagan(
    influence: Influence, progress: Progress = ignore_progress
) -> tuple[HypothesisTest, HypothesisTest] | None:
    """Return Koenker's studentised test and the original test, or None if they are undefined.

    Both regress the squared residuals on a constant and X.
    """
    from scipy.special import chdtrc

    fit, design = influence.fit, influence.fit.design
    if fit.is_perfect:
        return None
    squares = Column("squares", (influence.residuals / fit.sigma_mle) ** 2)
    if not design.has_intercept:
        design = Design.from_columns(replace(design.model, intercept=True), design.columns, design.table_rows)
    auxiliary_fit = fit_design(replace(design, response=squares, weights=None, response_center=1.0), progress)
    if not (df := auxiliary_fit.rank - 1):
        return None
    r_squared = auxiliary_fit.r_squared or 0.0
    koenker, original = fit.n * r_squared, r_squared * auxiliary_fit.total_norm**2 / 2
    return (
        HypothesisTest(koenker, float(chdtrc(df, koenker)), df),
        HypothesisTest(original, float(chdtrc(df, original)), df),
    )


def compute_durbin_watson(residuals: Vector) -> float | None:
    norm = compute_norm(residuals)
    return (compute_norm(np.diff(residuals)) / norm) ** 2 if norm else None


def compute_shapiro_wilk(residuals: Vector) -> HypothesisTest | None:
    from scipy.stats import shapiro  # Slow to import.

    if len(residuals) < 3 or not (residual_range := np.ptp(residuals)):
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*N > 5000")
        w, p = shapiro(residuals / residual_range)
    return HypothesisTest(float(w), float(p) if len(residuals) <= _MAX_SHAPIRO_ROWS else None)

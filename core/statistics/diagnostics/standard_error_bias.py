"""The effect of non-constant variance on each coefficient's standard error.

A coefficient is Σ aᵢyᵢ, so its variance is Σ aᵢ²σᵢ². With the weights wᵢ = aᵢ²/Σ a², each estimator of
that variance is a weighted mean over the rows, up to a common factor.
"""

from dataclasses import dataclass

import numpy as np

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.statistics.diagnostics.design_effect import ResidualCorrelation
from core.statistics.diagnostics.influence import Influence
from core.statistics.diagnostics.violations import Verdict, decide_verdict
from core.util.arrays import Progress, Vector

# The false-alarm rate is this much for each effective row of a coefficient, 1/Σ w², within the limits.
# With few effective rows, the test has little power to gain from a higher rate.
_ALPHA_PER_EFFECTIVE_ROW, _MIN_ALPHA, _MAX_ALPHA = 0.004, 0.01, 0.04
# A standard error that is too small by this factor makes a 95% interval cover 92.5%.
_MIN_MATERIAL_RATIO = 1.1
# With this many effective rows, 1/Σ w², the sandwich is more accurate than the fitted noise scales.
_MIN_EFFECTIVE_ROWS = 12
# The gamma approximation needs a positive skewness. At this value it is close to the normal one.
_MIN_SKEWNESS = 0.05


@dataclass(frozen=True)
class Shortfall:
    """The coefficient whose robust standard error is furthest below a reference, and by what factor."""

    term: str = ""
    ratio: float = 1.0


@dataclass(frozen=True)
class StandardErrorBias:
    # The coefficient whose classical standard error is most clearly too small.
    term: str
    # Its heteroscedasticity-consistent (HC2) standard error over the classical one.
    classical_ratio: float
    # The p-value of White's test in that coefficient's direction, allowing for the number of coefficients.
    p: float
    alpha: float
    # The reference is the larger of the HC3 error and the one that the fitted noise scales imply.
    hc1_shortfall: Shortfall
    hc3_shortfall: Shortfall

    @property
    def verdict(self) -> Verdict:
        return decide_verdict(self.classical_ratio >= _MIN_MATERIAL_RATIO, self.p, self.alpha)


UNBIASED = StandardErrorBias("", 1.0, 1.0, _MIN_ALPHA, Shortfall(), Shortfall())


def estimate_standard_error_bias(
    influence: Influence,
    standardized: Vector,
    noise_scales: Vector | None,
    correlation: ResidualCorrelation,
    progress: Progress,
) -> StandardErrorBias:
    """Compare the variance estimators, given the residuals over √(1 − leverage) and their fitted scales."""
    fit, directions = influence.fit, influence.coefficient_unit_vectors_in_q_basis
    indices, mean_square = np.flatnonzero(directions.any(axis=1)), float(np.mean(standardized**2))
    if not len(indices) or not mean_square:
        return UNBIASED
    squares = standardized**2 / mean_square
    one_minus_leverage = np.where(influence.leverage < 1, 1 - influence.leverage, 1.0)
    row_variances = np.array(
        [
            squares * one_minus_leverage * fit.n / fit.df_residual,
            squares,
            squares / one_minus_leverage,
            np.zeros(fit.n) if noise_scales is None else noise_scales**2 / mean_square,
        ]
    )
    variances, squared_sums, cubed_sums = np.zeros((4, len(indices))), *np.zeros((2, len(indices)))
    directions = directions[indices].T
    for rows, q, _ in iter_q_and_residual_blocks(fit, progress):
        weights = (q @ directions) ** 2
        variances += row_variances[:, rows] @ weights
        weights -= 1 / fit.n
        squared_weights = weights * weights
        squared_sums += squared_weights.sum(axis=0)
        cubed_sums += np.einsum("ij,ij->j", squared_weights, weights)
    hc1, hc2, hc3, modeled = np.maximum(variances, 1e-100)
    design_effect = correlation.compute_max_serial_or_group_design_effect(
        influence.leverage - fit.rank / fit.n, power=2
    )
    p = _compute_white_p_values((hc2 - 1) / design_effect**0.5, squares - 1, squared_sums, cubed_sums)
    effective_row_counts = 1 / (squared_sums + 1 / fit.n)
    alphas = np.clip(_ALPHA_PER_EFFECTIVE_ROW * effective_row_counts, _MIN_ALPHA, _MAX_ALPHA)
    # The intercept is named only if no slope is about as biased.
    is_intercept = (indices == 0) & fit.design.has_intercept
    p *= max(len(indices) - int(is_intercept.sum()), 1) * np.where(is_intercept, 10, 1)
    worst = np.lexsort([p / alphas, hc2 < _MIN_MATERIAL_RATIO**2])[0]
    reference = np.maximum(hc3, modeled * (effective_row_counts < _MIN_EFFECTIVE_ROWS))
    hc1_shortfall, hc3_shortfall = (
        Shortfall(fit.terms[indices[np.argmax(ratios)]], float(np.sqrt(ratios.max())))
        for ratios in (reference / hc1, reference / hc3)
    )
    return StandardErrorBias(
        fit.terms[indices[worst]],
        float(np.sqrt(hc2[worst])),
        float(p[worst]),
        float(alphas[worst]),
        hc1_shortfall,
        hc3_shortfall,
    )


def _compute_white_p_values(
    statistics: Vector, deviations: Vector, squared_sums: Vector, cubed_sums: Vector
) -> Vector:
    """Return P(Σ cᵢdᵢ ≥ `statistics`) if the `deviations` dᵢ are exchangeable, given Σ c² and Σ c³.

    A gamma distribution matches three moments. A normal one gives false alarms at high leverage.
    """
    from scipy.special import gammaincc

    squares = deviations * deviations
    # The floor applies in a balanced design, where every cᵢ is 0 up to rounding.
    sds = np.sqrt(np.maximum(squared_sums * squares.mean(), 1e-16))
    skewness = cubed_sums * (squares @ deviations) / len(deviations) / sds**3
    shapes = 4 / np.maximum(skewness, _MIN_SKEWNESS) ** 2
    return np.asarray(gammaincc(shapes, np.maximum(shapes + statistics / sds * np.sqrt(shapes), 0)))

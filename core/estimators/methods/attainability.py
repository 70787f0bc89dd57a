"""Detection of fits that an estimator cannot attain because raw powers are numerically collinear."""

import math

import numpy as np

from core.estimators.fit.result import Fit
from core.estimators.methods.method import Method
from core.estimators.methods.standardized_problem import (
    StandardizedProblem,
    get_raw_terms_in_conditioned_basis,
)
from core.model.basis import compute_rounded_mean
from core.model.expression import evaluate_expression, format_expression
from core.util.errors import InputError

# Above this condition number, a solver or a fold may lose rank.
_MAX_SAFE_CONDITION = 1e11
_SIGNIFICANCE_LEVEL = 1e-3


class UnattainableFitError(InputError):
    """The estimator cannot attain a curve that least squares fits."""


def raise_if_collinear_powers_degrade_fit(fit: Fit, method: Method, residual_norm: float) -> None:
    """Raise `UnattainableFitError` if ill-conditioning makes `residual_norm` significantly too large.

    `residual_norm` belongs to the cross-validated fit of `method`, and is compared with that of `fit`.
    """
    if not (fit.df_residual and get_raw_terms_in_conditioned_basis(fit.design)):
        return
    singular_values, slope_count = StandardizedProblem.from_fit(fit).truncated_svd[1], fit.rank - 1
    if not slope_count or (
        len(singular_values) >= slope_count
        and singular_values[0] < _MAX_SAFE_CONDITION * singular_values[slope_count - 1]
    ):
        return
    from scipy.special import fdtri

    critical_ratio = math.sqrt(
        1 + fdtri(slope_count, fit.df_residual, 1 - _SIGNIFICANCE_LEVEL) * slope_count / fit.df_residual
    )
    if residual_norm <= max(critical_ratio * fit.residual_norm, 1e-3 * fit.total_norm):
        return
    name, center = _suggest_predictor_and_center_value(fit)
    raise UnattainableFitError(
        f"{method.estimator_name} cannot find the curve that least squares finds: "
        f"the powers of “{name}” are nearly "
        f"collinear so far from 0. Centre it, with I({name} {'-' if center > 0 else '+'} "
        f"{abs(center):.12g}) in its place in the formula, or lower the degree."
    )


def _suggest_predictor_and_center_value(fit: Fit) -> tuple[str, float]:
    """Return the name and a round central value of the power base with the largest |mean|/range."""
    design = fit.design
    values = design.get_predictor_values(slice(None))
    bases = {
        base: None
        for j in get_raw_terms_in_conditioned_basis(design)
        for base, _ in design.features[j].powers
    }
    columns = {base: evaluate_expression(base, values) for base in bases}
    base = max(
        columns,
        key=lambda candidate: abs(columns[candidate].mean()) / (np.ptp(columns[candidate]) or math.inf),
    )
    return format_expression(base, quote=True), compute_rounded_mean(columns[base])

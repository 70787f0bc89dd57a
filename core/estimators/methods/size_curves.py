"""Error curves by model size, for the views of subset selection and component regression."""

from dataclasses import dataclass

import numpy as np

from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.result import Fit
from core.estimators.methods.components import ComponentPath, Pcr, Pls
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import (
    Subset,
    SubsetPath,
    SubsetStrategy,
    get_or_compute_subset_path,
    list_feasible_strategies,
)
from core.estimators.methods.tuning import (
    ValidationCurve,
    cross_validate,
    get_or_compute_cv_splits,
    get_or_compute_validation_curve,
)
from core.util.arrays import Progress, Vector, build_step_progress_callback


@dataclass(frozen=True, eq=False)
class SubsetCurves:
    subsets: SubsetPath
    # The feasible strategies. Fits use the first.
    strategies: list[SubsetStrategy]
    training_rmse: Vector
    aic: Vector
    bic: Vector

    @classmethod
    def from_fit(cls, fit: Fit, strategy_name: str, progress: Progress) -> SubsetCurves:
        """Return the curves by the strategy `strategy_name` if it is feasible, otherwise by the default."""
        problem = StandardizedProblem.from_fit(fit, progress)
        feasible = list_feasible_strategies(problem)
        subsets = get_or_compute_subset_path(
            problem, next((s for s in feasible if s == strategy_name), None), progress
        )
        return cls(
            subsets,
            feasible,
            _convert_residual_norms_to_rmse(fit, subsets.residual_norms),
            *subsets.compute_aic_and_bic_per_size(fit),
        )

    @property
    def is_default_strategy(self) -> bool:
        return self.subsets.strategy is self.strategies[0]

    def cross_validate_subset_sizes(self, fit: Fit, folds: FoldScheme, progress: Progress) -> ValidationCurve:
        if self.is_default_strategy:
            return get_or_compute_validation_curve(fit, Method(MethodKind.SUBSET), folds, progress)
        estimator = Subset(self.subsets.strategy)
        splits = get_or_compute_cv_splits(fit, folds, build_step_progress_callback(progress, 0, 4))
        return cross_validate(splits, estimator, np.arange(len(self.training_rmse), dtype=float), progress)


@dataclass(frozen=True, eq=False)
class ComponentCurves:
    components: ComponentPath
    training_rmse: Vector
    # The cumulative percentage of the predictors' variance, for each number of components from 0.
    explained_percent: Vector


def compute_pcr_and_pls_training_curves(fit: Fit, progress: Progress) -> dict[MethodKind, ComponentCurves]:
    curves = {}
    for kind, estimator in ((MethodKind.PLS, Pls()), (MethodKind.PCR, Pcr())):
        components = estimator.get_or_compute_component_path(
            StandardizedProblem.from_fit(fit, progress), progress
        )
        explained_percent = 100 * np.append(0, components.variance_fractions.cumsum())
        curves[kind] = ComponentCurves(
            components, _convert_residual_norms_to_rmse(fit, components.residual_norms), explained_percent
        )
    return curves


def format_ols_not_reached_note(fit: Fit, training_rmse: Vector) -> str:
    """Return a note if the largest size has a higher RMSE than `fit`, as with high powers of a year."""
    ols_rmse = _convert_residual_norms_to_rmse(fit, np.array([fit.sigma_mle or 0.0]) * np.sqrt(fit.n))[0]
    if training_rmse[-1] <= ols_rmse + 1e-6 * training_rmse[0]:
        return ""
    return "Some columns are too collinear or too many to reach least squares."


def _convert_residual_norms_to_rmse(fit: Fit, residual_norms: Vector) -> Vector:
    """Return the RMSE for `residual_norms`, weighted as in cross-validation. |R₀₀| is √Σw."""
    return residual_norms / abs(float(fit.r_factor.r_columns_of_predictors[0, 0]))

"""Regression on a few linear combinations of the standardized predictors: PCR and PLS."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from core.estimators.fit.conditioning import is_ill_conditioned
from core.estimators.fit.script_context import Paragraph, ScriptContext
from core.estimators.methods.estimator import PathEstimator, ScriptPrecision
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.stepwise import compute_unit_norm_response, orthogonalize
from core.estimators.methods.subset import clip_to_max_model_size
from core.util.arrays import Matrix, Progress, Vector, ignore_progress

_NO_COMPONENT_COMMENT = "There is no component to regress on."
_R_PCR = """\
components <- {setting}
loadings <- svd(Z)$v[, seq_len(components), drop = FALSE]
slopes <- drop(loadings %*% lm.fit(Z %*% loadings, target, tol = 0)$coefficients)"""

_R_PLS = """\
# Each direction follows what the earlier ones leave of y.
components <- {setting}
directions <- NULL
left <- target
for (k in seq_len(components)) {{
  directions <- qr.Q(qr(cbind(directions, crossprod(Z, left)), tol = 0))
  fit <- lm.fit(Z %*% directions, target, tol = 0)
  left <- fit$residuals
}}
slopes <- drop(directions %*% fit$coefficients)"""


@dataclass(frozen=True, eq=False)
class ComponentPath:
    # One unit row per component: PCR's loadings or PLS's weights. Its score correlates positively with y.
    directions: Matrix
    # The fraction of the predictors' variance that each component explains.
    variance_fractions: Vector
    # A row for each number of components, from 0.
    slopes: Matrix
    residual_norms: Vector


class ComponentEstimator(PathEstimator):
    hyperparameter_name = "Components"
    hyperparameter_tooltip = "How many components to regress on"
    _r_routine: ClassVar[str]

    def build_hyperparameter_grid(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> Vector:
        return np.arange(len(problem.truncated_svd[1]) + 1.0)

    def compute_slopes_per_hyperparameter(
        self, problem: StandardizedProblem, hyperparameters: Vector, progress: Progress
    ) -> Matrix:
        slopes = self.get_or_compute_component_path(problem, progress).slopes
        return slopes[clip_to_max_model_size(hyperparameters, len(slopes) - 1)]

    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        return float(min(hyperparameter, len(problem.truncated_svd[1])))

    def assess_export_reproducibility(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> ScriptPrecision:
        return ScriptPrecision(is_ill_conditioned(problem.truncated_svd[1], hyperparameter))

    def generate_python_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        if not hyperparameter or context.is_response_constant:
            return [*context.format_comment(_NO_COMPONENT_COMMENT), "slopes = np.zeros(Z.shape[1])"]
        return self._generate_python_regression_code(context, int(hyperparameter))

    def generate_r_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        if not hyperparameter:
            return [*context.format_comment(_NO_COMPONENT_COMMENT), "slopes <- rep(0, ncol(Z))"]
        return [self._r_routine.format(setting=context.format_number(hyperparameter))]

    def get_or_compute_component_path(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> ComponentPath:
        """Return the components of `problem` and the fit for each number of them. Cached on `problem`."""

        def compute_component_path() -> ComponentPath:
            u, d, vt = problem.truncated_svd
            directions, scores, slope_steps = self._compute_directions_scores_and_slopes(
                d, compute_unit_norm_response(problem) @ u, progress
            )
            score_coefficients = scores @ (problem.y @ u)
            slopes = (
                np.vstack([np.zeros(len(d)), slope_steps * score_coefficients[:, np.newaxis]]).cumsum(axis=0)
                @ vt
            )
            variance_fractions = np.sum((scores * d) ** 2, axis=1) / (d @ d)
            return ComponentPath(
                directions @ vt, variance_fractions, slopes, problem.compute_residual_norms(slopes)
            )

        return problem.get_or_compute(f"components {type(self).__name__}", compute_component_path, progress)

    @abstractmethod
    def _generate_python_regression_code(self, context: ScriptContext, component_count: int) -> Paragraph:
        """Return the code of `generate_python_slopes_code` for a positive `component_count`."""

    @abstractmethod
    def _compute_directions_scores_and_slopes(
        self, d: Vector, y: Vector, progress: Progress
    ) -> tuple[Matrix, Matrix, Matrix]:
        """Return the directions, their unit-norm scores and the slopes that give those, for z = diag(`d`)."""


class Pcr(ComponentEstimator):
    kind = "pcr"
    name = "Principal components"
    abbreviation = "PCR"
    _r_routine = _R_PCR

    def _generate_python_regression_code(self, context: ScriptContext, component_count: int) -> Paragraph:
        return [
            f"components = {component_count}",
            "loadings = np.linalg.svd(Z, full_matrices=False).Vh[:components].T",
            "slopes = loadings @ np.linalg.lstsq(Z @ loadings, target)[0]",
        ]

    def _compute_directions_scores_and_slopes(
        self, d: Vector, y: Vector, progress: Progress
    ) -> tuple[Matrix, Matrix, Matrix]:
        signs = np.diag(np.where(y < 0, -1.0, 1.0))
        return signs, signs, signs / d


class Pls(ComponentEstimator):
    kind = "pls"
    name = "Partial least squares"
    abbreviation = "PLS"
    has_known_df = False
    _r_routine = _R_PLS

    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        """Return NaN between the mean and least squares, because the components depend on y."""
        component_count = super().compute_effective_df(problem, hyperparameter, slopes)
        return math.nan if 0 < component_count < len(problem.truncated_svd[1]) else component_count

    def _generate_python_regression_code(self, context: ScriptContext, component_count: int) -> Paragraph:
        reflection_lines = [
            *context.format_comment(
                "PLSRegression centres without weights. With each row's mirror image, that changes nothing."
            ),
            "Z, target = np.vstack([Z, -Z]), np.concatenate([target, -target])",
        ]
        return [
            *reflection_lines * context.is_weighted,
            f"pls = PLSRegression(n_components={component_count}, scale=False).fit(Z, target / target.std())",
            "slopes = pls.coef_.ravel() * target.std()",
        ]

    def _compute_directions_scores_and_slopes(
        self, d: Vector, y: Vector, progress: Progress
    ) -> tuple[Matrix, Matrix, Matrix]:
        weights, scores, slope_steps = np.zeros((3, len(d), len(d)))
        for k in range(len(d)):
            covariances = d * orthogonalize(y, scores[:k])[0]
            weight = orthogonalize(covariances, weights[:k])[0]
            if np.linalg.norm(weight) <= 1e-8 * np.linalg.norm(covariances) + 1e-100:
                # The residual of `y` is 0, so any orthogonal direction is valid.
                unit_vector = np.arange(len(d)) == np.argmin(np.sum(weights**2, axis=0))
                weight = orthogonalize(unit_vector.astype(float), weights[:k])[0]
            weights[k] = weight / np.linalg.norm(weight)
            score, projections = orthogonalize(d * weights[k], scores[:k])
            score_norm = np.linalg.norm(score)
            scores[k], slope_steps[k] = (
                score / score_norm,
                (weights[k] - projections @ slope_steps[:k]) / score_norm,
            )
            progress((k + 1) / len(d))
        return weights, scores, slope_steps

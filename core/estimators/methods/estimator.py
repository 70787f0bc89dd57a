"""The interface of an estimator: a rule that chooses the coefficients under Gaussian noise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from core.estimators.fit.script_context import Paragraph, ScriptContext
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.util.errors import InputError


class Estimator:
    # The value of `--method`, and the name in JSON and in saved files.
    kind: ClassVar[str]
    name: ClassVar[str]
    # Replaces `name` in a narrow column.
    abbreviation: ClassVar[str] = ""
    # Whether every fit has known effective degrees of freedom.
    has_known_df: ClassVar[bool] = True


class LeastSquares(Estimator):
    """`core.estimators.fit.ols` computes its fit, which every other estimator starts from."""

    kind = "ols"
    name = "Least squares"
    abbreviation = "OLS"


@dataclass(frozen=True)
class ScriptPrecision:
    """Why an exported script may not reproduce a fit."""

    is_ill_conditioned: bool = False
    note: str = ""


class PathEstimator(Estimator, ABC):
    """An estimator with one hyperparameter: a whole-number size, or the λ of a `PenalizedEstimator`."""

    # A plural noun, if the hyperparameter is a size.
    hyperparameter_name: ClassVar[str]
    hyperparameter_tooltip: ClassVar[str]
    # Whether it sets slopes to exactly 0.
    selects_terms: ClassVar[bool] = False
    # Whether its fit is least squares on the terms that it selects. Scripts then need no code from it.
    refits_selected_terms: ClassVar[bool] = False

    @abstractmethod
    def build_hyperparameter_grid(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> Vector:
        """Return the values to cross-validate, from the simplest fit to the most flexible."""

    @abstractmethod
    def compute_slopes_per_hyperparameter(
        self, problem: StandardizedProblem, hyperparameters: Vector, progress: Progress
    ) -> Matrix:
        """Return a row of standardized slopes for each of `hyperparameters`, clipping excessive sizes."""

    @abstractmethod
    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        """Return the effective degrees of freedom of `slopes`, without the intercept. NaN if unknown."""

    def with_algorithm_fixed_for_folds(self, problem: StandardizedProblem) -> PathEstimator:
        """Return an estimator that runs on every fold the algorithm that this one runs on `problem`."""
        return self

    def build_algorithm_report_lines(self, problem: StandardizedProblem) -> dict[str, str]:
        """Return additional labeled lines for the text report of a fit to `problem`."""
        return {}

    def assess_export_reproducibility(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> ScriptPrecision:
        """Return whether a script in double precision can reproduce `slopes`."""
        return ScriptPrecision()

    def generate_python_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        """Return Python code that assigns `slopes` from the standardized `Z` and the centered `target`."""
        raise InputError(f"A fit by {self.name.lower()} cannot be exported as a Python script.")

    def generate_r_slopes_code(
        self, context: ScriptContext, problem: StandardizedProblem, hyperparameter: float
    ) -> Paragraph:
        """Return R code that assigns `slopes` from the standardized `Z` and the centered `target`."""
        raise InputError(f"A fit by {self.name.lower()} cannot be exported as an R script.")


class PenalizedEstimator(PathEstimator):
    """Minimizes RSS/2 + λ P(b) over the standardized slopes b."""

    hyperparameter_name = "Penalty λ"

    @abstractmethod
    def compute_penalty_minus_optimum(
        self, penalty: float, slopes: Vector, optimum: Vector, sigma: float
    ) -> float:
        """Return `penalty` × (P(`slopes`) − P(`optimum`)) / `sigma`², which is in units of the NLL."""

    @abstractmethod
    def find_penalized_line_minimum(
        self, penalty: float, free_step: float, slopes: Vector, rates: Vector
    ) -> float:
        """Return the t that minimizes (t − `free_step`)²/2 + `penalty` × P(`slopes` + t × `rates`).

        No entry of `rates` is 0.
        """

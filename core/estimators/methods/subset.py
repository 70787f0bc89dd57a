"""Subset selection. The size counts terms, so the columns of a category enter and leave together."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from core.estimators.fit.result import Fit
from core.estimators.methods import exhaustive, stepwise
from core.estimators.methods.estimator import PathEstimator
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.model.editing import with_terms
from core.model.expression import ColumnReference
from core.model.features import is_categorical_variable
from core.model.marginality import iter_fully_coded_factors_per_term
from core.model.spec import Model
from core.model.terms import Term, Variable
from core.util.arrays import Index, Mask, Matrix, Progress, Vector, ignore_progress

_MAX_BACKWARD_COLUMNS = 1_000
# Each forward step reads the whole problem. This limits the total number of cells read.
_MAX_FORWARD_CELLS = 1e9


class SubsetStrategy(StrEnum):
    BEST = "Best subset"
    STEPWISE = "Forward and backward"
    FORWARD = "Forward"
    BACKWARD = "Backward"


@dataclass(frozen=True, eq=False)
class SubsetPath:
    """The selected subsets, with one row for each size from 0."""

    strategy: SubsetStrategy
    # [size, term]
    members: Mask
    slopes: Matrix
    residual_norms: Vector

    def compute_aic_and_bic_per_size(self, fit: Fit) -> tuple[Vector, Vector]:
        """Return AIC and BIC for each size, counting the intercept and σ. NaN for a perfect fit."""
        norms = self.residual_norms
        nlls = [fit.compute_nll(n, n / math.sqrt(fit.n)) if n > 1e-9 * norms[0] else math.nan for n in norms]
        deviances, parameter_counts = 2 * np.array(nlls), np.count_nonzero(self.slopes, axis=1) + 2
        return deviances + 2 * parameter_counts, deviances + math.log(fit.n) * parameter_counts

    def build_model_of_size(self, problem: StandardizedProblem, size: int) -> Model:
        """Return the model of `problem` with only the terms selected at `size`."""
        terms = zip(problem.design.term_ranges, self.members[size], strict=True)
        return with_terms(problem.design.model, [term for term, is_selected in terms if is_selected])

    def find_terms_with_changed_coding(self, problem: StandardizedProblem, size: int) -> list[Term]:
        """Return the interactions whose coding, and so the fit, would change in `build_model_of_size`."""
        design = problem.design
        if not design.indicator_bases_by_predictor:
            return []

        def is_category(variable: Variable) -> bool:
            return isinstance(variable.expression, ColumnReference) and is_categorical_variable(
                variable, design.columns[variable.expression.column]
            )

        def find_fully_coded_factors_by_term(
            terms: tuple[Term, ...],
        ) -> dict[frozenset[Variable], set[Variable]]:
            pairs = zip(terms, iter_fully_coded_factors_per_term(terms, True, is_category), strict=True)
            return {frozenset(term): set(filter(is_category, fully_coded)) for term, fully_coded in pairs}

        selected_terms = self.build_model_of_size(problem, size).terms
        before, after = (
            find_fully_coded_factors_by_term(design.model.terms),
            find_fully_coded_factors_by_term(selected_terms),
        )
        return [term for term in selected_terms if before[frozenset(term)] != after[frozenset(term)]]


@dataclass(frozen=True)
class Subset(PathEstimator):
    kind = "subset"
    name = "Best subset"
    abbreviation = "Subset"
    hyperparameter_name = "Terms"
    hyperparameter_tooltip = "How many terms to keep"
    selects_terms = True
    refits_selected_terms = True

    # None selects the most thorough feasible strategy.
    strategy: SubsetStrategy | None = None

    def build_hyperparameter_grid(
        self, problem: StandardizedProblem, progress: Progress = ignore_progress
    ) -> Vector:
        return np.arange(
            len(get_or_compute_subset_path(problem, self.strategy, progress).slopes), dtype=float
        )

    def compute_slopes_per_hyperparameter(
        self, problem: StandardizedProblem, hyperparameters: Vector, progress: Progress
    ) -> Matrix:
        slopes = get_or_compute_subset_path(problem, self.strategy, progress).slopes
        return slopes[clip_to_max_model_size(hyperparameters, len(slopes) - 1)]

    def compute_effective_df(
        self, problem: StandardizedProblem, hyperparameter: float, slopes: Vector
    ) -> float:
        """Return the number of nonzero `slopes`. The search itself is not counted."""
        return float(np.count_nonzero(slopes))

    def with_algorithm_fixed_for_folds(self, problem: StandardizedProblem) -> PathEstimator:
        return Subset(self.strategy or list_feasible_strategies(problem)[0])

    def build_algorithm_report_lines(self, problem: StandardizedProblem) -> dict[str, str]:
        return {"Search": (self.strategy or list_feasible_strategies(problem)[0]).lower()}


def clip_to_max_model_size(hyperparameters: Vector, max_size: int) -> Index:
    return np.minimum(hyperparameters, max_size).astype(np.intp)


def list_feasible_strategies(problem: StandardizedProblem) -> list[SubsetStrategy]:
    """Return the strategies that are feasible for `problem`. Fits use the first."""
    is_backward_feasible = problem.z.shape[1] <= min(problem.row_count - 1, _MAX_BACKWARD_COLUMNS)
    preferred = (
        [SubsetStrategy.BEST]
        if exhaustive.is_exhaustive_search_feasible(problem)
        else [SubsetStrategy.STEPWISE] * is_backward_feasible
    )
    return [*preferred, SubsetStrategy.FORWARD, *[SubsetStrategy.BACKWARD] * is_backward_feasible]


def get_or_compute_subset_path(
    problem: StandardizedProblem, strategy: SubsetStrategy | None = None, progress: Progress = ignore_progress
) -> SubsetPath:
    """Return the subsets by `strategy`, or by the default one, computing and caching them on first use."""
    strategy = strategy or list_feasible_strategies(problem)[0]
    return problem.get_or_compute(
        f"subsets {strategy}", lambda: _compute_subset_path(problem, strategy, progress), progress
    )


def _compute_subset_path(
    problem: StandardizedProblem, strategy: SubsetStrategy, progress: Progress
) -> SubsetPath:
    if strategy is SubsetStrategy.FORWARD:
        max_size = max(10, int(_MAX_FORWARD_CELLS / max(problem.z.size, 1)))
        return _build_path_from_term_order(
            problem,
            strategy,
            stepwise.order_terms_by_forward_selection(
                problem, min(max_size, len(problem.column_ranges_by_term)), progress
            ),
        )
    if strategy is SubsetStrategy.BACKWARD:
        return _build_path_from_term_order(
            problem, strategy, stepwise.order_terms_by_backward_elimination(problem, progress)
        )
    forward = get_or_compute_subset_path(problem, SubsetStrategy.FORWARD, progress)
    members, slopes, norms = forward.members.copy(), forward.slopes.copy(), forward.residual_norms
    if strategy is SubsetStrategy.STEPWISE:
        backward = get_or_compute_subset_path(problem, SubsetStrategy.BACKWARD, progress)
        common_count = min(len(norms), len(backward.slopes))
        improved_sizes = np.flatnonzero(
            backward.residual_norms[:common_count] < norms[:common_count] * (1 - 1e-11)
        )
        members[improved_sizes], slopes[improved_sizes] = (
            backward.members[improved_sizes],
            backward.slopes[improved_sizes],
        )
    elif norms[0] and len(norms) > 1:
        members = exhaustive.find_best_subsets(problem, members, (norms / norms[0]) ** 2, progress)
        for size in np.flatnonzero((members != forward.members).any(axis=1)):
            slopes[size] = stepwise.compute_slopes_of_nested_models(
                problem, np.flatnonzero(members[size]).tolist()
            )[-1]
    return replace(
        forward,
        strategy=strategy,
        members=members,
        slopes=slopes,
        residual_norms=problem.compute_residual_norms(slopes),
    )


def _build_path_from_term_order(
    problem: StandardizedProblem, strategy: SubsetStrategy, order: list[int]
) -> SubsetPath:
    members = np.zeros((len(order) + 1, len(problem.column_ranges_by_term)), dtype=bool)
    members[:, order] = np.tri(len(order) + 1, len(order), -1, dtype=bool)
    slopes = stepwise.compute_slopes_of_nested_models(problem, order)
    return SubsetPath(strategy, members, slopes, problem.compute_residual_norms(slopes))

"""Error against model complexity: the same model at each degree or number of basis functions."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.data.table import Column, Table
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.r_factor import compute_design_r_factor
from core.model import editing
from core.model.basis import subsample_values
from core.model.design import Design
from core.model.expression import (
    evaluate_expression,
    format_expression,
    iter_column_names,
    split_base_and_exponent,
)
from core.model.features import expand_terms_to_features, get_expression_without_power
from core.model.parentheses import parenthesize_if_ambiguous
from core.model.spec import Model
from core.model.terms import MAX_DEGREE, Polynomial, Spline, Variable
from core.statistics.comparison.validation import RmseScorer, solve_column_subset
from core.util.arrays import Progress, Vector, build_step_progress_callback, ignore_progress

_DEFAULT_MAX_DEGREE = 12
_BASIS_SIZES = (*range(2, 21), 25, 30, 40, 50, 70, 100, 150, 200)
_DEFAULT_MAX_BASIS_SIZE = 20
# The limit on the coefficient count when the degree of all terms is raised together.
_MAX_TERMS = 600


@dataclass(frozen=True)
class ModelFamily:
    """Models indexed by a degree or basis size. Models that differ only in that size have equal families."""

    # The model at the minimum size. If `variable` is None, the size is the degree of all polynomial terms.
    model: Model
    variable: Variable | None
    has_interactions: bool = False

    def build_model_of_size(self, size: int, table: Table) -> Model:
        if self.variable is None:
            return editing.with_full_polynomial(self.model, table, size, self.has_interactions)
        return editing.with_variable_replaced(
            self.model, self.variable, editing.with_basis_size(self.variable, size)
        )

    @property
    def is_indexed_by_degree(self) -> bool:
        return self.variable is None or isinstance(self.variable, Polynomial)

    @property
    def title(self) -> str:
        if self.variable is None:
            return "degree of all terms" + ", with cross terms" * self.has_interactions
        kind = (
            "degree of"
            if self.is_indexed_by_degree
            else "splines in"
            if isinstance(self.variable, Spline)
            else "bumps in"
        )
        return f"{kind} {parenthesize_if_ambiguous(format_expression(self.variable.expression))}"

    def list_feasible_sizes(self, design: Design, table: Table, current_size: int) -> list[int]:
        """Return the default sizes that the data can identify, always including `current_size`."""
        if self.variable is None:
            base_count = len(editing.list_distinct_polynomial_arguments(self.model, table))
            term_counts = {
                d: math.comb(base_count + d, d) if self.has_interactions else base_count * d
                for d in range(1, MAX_DEGREE + 1)
            }
            feasible = [
                d for d, term_count in term_counts.items() if term_count < min(_MAX_TERMS, design.row_count)
            ]
        else:
            distinct_count = min(
                len(np.unique(subsample_values(design.columns[c].values)))
                for c in iter_column_names(self.variable.expression)
            )
            candidates = range(1, MAX_DEGREE + 1) if self.is_indexed_by_degree else _BASIS_SIZES
            feasible = [
                size for size in candidates if editing.get_basis_size(self.variable) <= size < distinct_count
            ]
        max_size = max(
            _DEFAULT_MAX_DEGREE if self.is_indexed_by_degree else _DEFAULT_MAX_BASIS_SIZE,
            current_size + current_size // 4,
        )
        return sorted({current_size, *(size for size in feasible if size <= max_size)})


def build_basis_size_family(model: Model, table: Table, predictor: str) -> tuple[ModelFamily, int] | None:
    """Return the family that varies the term in `predictor`, and its current size, or None for a category."""
    numeric_variables = [
        variable
        for term in model.terms
        for variable in term
        if predictor in iter_column_names(variable.expression)
        and editing.get_basis_kind(variable, table) is not editing.BasisKind.CATEGORY
    ]
    if not numeric_variables:
        return None
    variable = next(
        (
            candidate
            for candidate in numeric_variables
            if split_base_and_exponent(candidate.expression)[1] == 1
        ),
        numeric_variables[0],
    )
    min_size = (
        1 if isinstance(variable, Polynomial) else variable.degree if isinstance(variable, Spline) else 2
    )
    smallest = editing.with_basis_size(variable, min_size)
    return ModelFamily(
        editing.with_variable_replaced(model, variable, smallest), smallest
    ), editing.get_basis_size(variable)


def build_polynomial_family(
    model: Model, table: Table, has_interactions: bool
) -> tuple[ModelFamily, int | None]:
    """Return the family that varies all polynomial terms together, and the degree of `model` if it is a
    member.
    """
    family = ModelFamily(
        editing.with_full_polynomial(model, table, 1, has_interactions), None, has_interactions
    )
    degree, base_count = (
        editing.compute_max_total_degree(model),
        len(editing.list_distinct_polynomial_arguments(model, table)),
    )
    # Compare counts first, because enumerating all interactions of a high degree is intractable.
    if has_interactions and math.comb(base_count + degree, degree) - 1 > degree * len(model.terms):
        return family, None
    is_member = set(map(frozenset, family.build_model_of_size(degree, table).terms)) == set(
        map(frozenset, model.terms)
    )
    return family, degree if is_member else None


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    family: ModelFamily
    sizes: list[int]
    training_errors: Vector
    # NaN where a training fold is rank-deficient.
    validation_errors: Vector

    @property
    def min_validation_error_index(self) -> int | None:
        """The index of the smallest size whose validation error is minimal, up to rounding error."""
        if np.isnan(self.validation_errors).all():
            return None
        tolerance = 1e-9 * np.nan_to_num(self.training_errors[0])
        return int(np.argmax(self.validation_errors <= np.nanmin(self.validation_errors) + tolerance))

    def is_training_error_negligible(self, response: Column) -> bool:
        """Return whether the training error at the smallest size is only rounding error."""
        return bool(self.training_errors[0] <= 1e-9 * (np.ptp(response.min_and_max) or abs(response.mean)))


def compute_train_and_cv_error_by_size(
    design: Design,
    table: Table,
    family: ModelFamily,
    sizes: list[int],
    folds: FoldScheme,
    progress: Progress = ignore_progress,
) -> ErrorCurve:
    """Return the training and validation errors of `family` at `sizes`, on the rows of `design`.

    A model whose columns are a subset of a larger model's reuses its factorisation.
    """
    training, validation = np.empty(len(sizes)), np.empty(len(sizes))
    pending = {index: family.build_model_of_size(size, table) for index, size in enumerate(sizes)}
    while pending:
        largest = Design.from_columns(pending[max(pending)], design.columns, design.table_rows)
        column_indices = {
            index: _find_spanning_columns(largest, model)
            for index, model in pending.items()
            if family.is_indexed_by_degree
        }
        shared = {index: columns for index, columns in column_indices.items() if columns}
        shared[max(pending)] = list(range(len(largest.terms)))
        step_progress = partial(
            _report_stage_progress, progress, len(sizes) - len(pending), len(shared), len(sizes)
        )
        scorer, r_factor = (
            RmseScorer(largest),
            compute_design_r_factor(largest, build_step_progress_callback(step_progress, 0, 4)),
        )
        solvers = [partial(solve_column_subset, columns) for columns in shared.values()]
        training[list(shared)] = scorer.compute_training_rmse_per_solver(
            r_factor, solvers, build_step_progress_callback(step_progress, 1, 4)
        )
        validation[list(shared)] = scorer.compute_cv_rmse_per_solver(
            r_factor, solvers, folds, build_step_progress_callback(step_progress, 1, 2)
        )
        pending = {index: model for index, model in pending.items() if index not in shared}
    return ErrorCurve(family, sizes, np.where(np.isfinite(training), training, np.nan), validation)


def _report_stage_progress(
    progress: Progress, completed_count: int, stage_count: int, total_count: int, fraction: float
) -> None:
    progress((completed_count + stage_count * fraction) / total_count)


def _find_spanning_columns(largest: Design, model: Model) -> list[int]:
    """Return the conditioned columns of `largest` that span `model`, or [] if they depend on other
    columns.
    """
    column_values = {name: column.values for name, column in largest.columns.items()}
    values = {
        get_expression_without_power(v): evaluate_expression(get_expression_without_power(v), column_values)
        for term in model.terms
        for v in term
    }
    names = {
        f.name
        for features in expand_terms_to_features(model.terms, model.intercept, largest.columns, values)
        for f in features
    }
    indices = {
        j for j, feature in enumerate(largest.features) if feature.name in names or j < largest.has_intercept
    }
    has_all_features = names <= {feature.name for feature in largest.features}
    return (
        sorted(indices)
        if has_all_features and all(largest.basis.expansions[j].keys() <= indices for j in indices)
        else []
    )

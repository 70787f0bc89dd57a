"""Detection of undefined predictions and of extrapolation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.result import Fit
from core.model.expression import ColumnReference, evaluate_expression, format_expression
from core.model.parentheses import parenthesize_if_ambiguous
from core.statistics.prediction.intervals import POINT_ESTIMATE, Predictor, PredictorValues
from core.util.arrays import Mask, Matrix, Progress, ignore_progress
from core.util.text import join_with_conjunction

# Prevents rounding error from classifying a training row as an extrapolation.
_RELATIVE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class DataDomain:
    """The region that the data covers: each predictor's range, and the ellipsoid of maximum leverage."""

    fit: Fit
    # Computed at weight 1, so that it depends only on the predictor values.
    max_leverage: float

    @classmethod
    def from_fit(cls, fit: Fit, progress: Progress = ignore_progress) -> DataDomain:
        blocks = iter_q_and_residual_blocks(fit, progress)
        return cls(
            fit,
            max(
                (_compute_squared_row_norms(q) / fit.design.compute_sqrt_weights(r) ** 2).max()
                for r, q, _ in blocks
            ),
        )

    def iter_extrapolation_warnings(
        self, values: PredictorValues, columns: Matrix, is_regularized: bool = False
    ) -> Iterator[tuple[str, Mask]]:
        """Yield a message and a mask of the affected points for each kind of extrapolation, simplest
        first.
        """
        design = self.fit.design
        scale_columns = design.scale_design.predictor_columns if design.scale_design else ()
        for column in dict.fromkeys((*design.predictor_columns, *scale_columns)):
            if column.name in values and column.name not in design.indicator_bases_by_column:
                (low, high), x = column.min_and_max, values[column.name]
                tolerance = 1e-12 * max(abs(low), abs(high))
                is_outside = (x < low - tolerance) | (x > high + tolerance)
                # numpy is slow on Python scalars.
                if is_outside is not False and np.count_nonzero(is_outside):
                    range_text = f"{column.format_value(low, 6)} to {column.format_value(high, 6)}"
                    yield f"Extrapolation: {column.name} is outside {range_text}", np.asarray(is_outside)
        if is_regularized and not self.fit.df_residual:
            return  # In a saturated model, nearly every new row would fail the remaining checks.
        with np.errstate(all="ignore"):
            q = columns @ self.fit.whitening_matrix
            exceeds_leverage = _compute_squared_row_norms(q) > self.max_leverage * (1 + _RELATIVE_TOLERANCE)
            if self.fit.dependent:
                unexplained = _compute_squared_row_norms(columns - q @ self._column_reconstruction_matrix)
                violates_aliasing = unexplained > _RELATIVE_TOLERANCE**2 * (
                    1 + _compute_squared_row_norms(columns)
                )
        if self.fit.dependent:
            aliased_names = join_with_conjunction(list(self.fit.dependent), 3)
            yield (
                f"Extrapolation: in the data, other terms fix {aliased_names}, and here they do not",
                violates_aliasing,
            )
        yield "Hidden extrapolation: the data has no such combination", exceeds_leverage

    @cached_property
    def _column_reconstruction_matrix(self) -> Matrix:
        """QᵀX. It reconstructs a point's columns only if they satisfy the data's linear dependencies."""
        r = self.fit.r_factor.r_columns_of_predictors
        return (r @ self.fit.whitening_matrix).T @ r


def predict_with_warnings(
    predictor: Predictor, domain: DataDomain, values: PredictorValues, point_count: int
) -> tuple[Matrix, list[tuple[str, Mask]], list[tuple[str, Mask]]]:
    """Return the predictions in the response's units, the failures and the extrapolations.

    The last two are lists of (message, mask of points).
    """
    design = predictor.design
    columns = design.evaluate_conditioned_design_matrix(values, point_count)
    scaled = predictor.predict_from_design_columns(columns, values)
    predictions = predictor.to_response_units(scaled)
    failures = []
    if np.isnan(predictions[:, POINT_ESTIMATE]).any():
        bases = dict.fromkeys(
            expression
            for expression, _ in design.basis.sources
            if not isinstance(expression, ColumnReference)
        )
        failures = [
            (
                f"{parenthesize_if_ambiguous(format_expression(expression))} has no value here",
                ~np.isfinite(evaluate_expression(expression, values)),
            )
            for expression in bases
        ]
        outcome = parenthesize_if_ambiguous(design.response.name)
        range_message = f"the model gives a {outcome} that no {predictor.response_column.name} has"
        failures += [
            ("the values are too large", np.isnan(scaled[:, POINT_ESTIMATE])),
            (range_message, np.isnan(predictions[:, POINT_ESTIMATE])),
        ]
    is_regularized = bool(
        predictor.fit_without_intervals and not predictor.fit_without_intervals.is_maximum_likelihood
    )
    return predictions, failures, list(domain.iter_extrapolation_warnings(values, columns, is_regularized))


def _compute_squared_row_norms(rows: Matrix) -> Matrix:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))

"""Predictions with their 95% intervals, on the scale of the fit or in the response's own units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from core.data.table import Column, ColumnKind
from core.estimators.fit.covariance import Covariance, CovarianceKind
from core.estimators.fit.fit_result import FitResult, explain_missing_inference
from core.estimators.fit.result import Fit
from core.model.design import Design
from core.model.expression import evaluate_expression, format_expression, iter_column_names
from core.model.parentheses import parenthesize_if_ambiguous
from core.model.response_transform import ResponseTransform
from core.statistics.inference.summary import get_least_squares_fit
from core.util.arrays import Matrix, Vector
from core.util.text import (
    format_number,
    format_without_trailing_zeros,
    insert_thin_thousands_separators,
    join_with_conjunction,
)

CONFIDENCE_LEVEL = 0.95
# A prediction is a row of five values: the point estimate, then the bounds of each interval.
POINT_ESTIMATE, CONFIDENCE_BOUNDS, PREDICTION_BOUNDS = 0, slice(1, 3), slice(3, 5)
type PredictorValues = Mapping[str, Vector | float]


@dataclass(frozen=True)
class Predictor:
    # The covariance of a least-squares fit, or another estimator's result, which has no intervals.
    source: Covariance | FitResult

    @property
    def least_squares_fit(self) -> Fit:
        return get_least_squares_fit(self.source)

    @property
    def design(self) -> Design:
        return self.least_squares_fit.design

    @property
    def fit_without_intervals(self) -> FitResult | None:
        return None if isinstance(self.source, Covariance) else self.source

    @property
    def is_back_transformed_to_median(self) -> bool:
        """Whether predictions are medians: inverting a transform preserves quantiles, but not the mean."""
        return bool(self.design.response_transform and self.design.response_transform.steps)

    @property
    def response_column(self) -> Column:
        """The column in whose units `to_response_units` returns predictions."""
        design = self.design
        return design.columns[design.model.response_name] if design.response_transform else design.response

    @property
    def mean_or_median_label(self) -> str:
        return "median" if self.is_back_transformed_to_median else "mean"

    @property
    def prediction_title(self) -> str:
        return (
            f"Predicted "
            f"{'median ' * self.is_back_transformed_to_median}"
            f"{parenthesize_if_ambiguous(self.response_column.name)}"
        )

    @property
    def has_intervals(self) -> bool:
        source = self.source
        return isinstance(source, Covariance) and source.fit.sigma is not None and not source.undefined_reason

    def predict_on_fitted_scale(self, values: PredictorValues, point_count: int) -> Matrix:
        """Return a prediction on the fitted scale for each of `point_count` points.

        Values are NaN outside a term's domain, and for undefined intervals.
        """
        return self.predict_from_design_columns(
            self.design.evaluate_conditioned_design_matrix(values, point_count), values
        )

    def predict_from_design_columns(self, columns: Matrix, values: PredictorValues) -> Matrix:
        """Return the result of `predict_on_fitted_scale`, given the conditioned `columns` at `values`."""
        fit, out = self.least_squares_fit, np.full((len(columns), 5), np.nan)
        with np.errstate(all="ignore"):
            center = (
                self.design.response_center
                + columns @ (self.fit_without_intervals or fit).conditioned_coefficients
            )
            out[:, POINT_ESTIMATE] = center
            if isinstance(self.source, Covariance) and self.has_intervals:
                standard_errors, t = (
                    _compute_mean_response_standard_errors(self.source, columns),
                    self.source.compute_critical_t(CONFIDENCE_LEVEL),
                )
                if self.source.single_cluster_basis is not None:
                    directions = columns @ fit.whitening_matrix
                    standard_errors[self.source.compute_single_cluster_dependence_mask(directions)] = np.nan
                weights = np.nan_to_num(
                    self.compute_observation_weights(values), nan=self.design.geometric_mean_weight
                )
                scale = fit.build_noise_scale(fit.sigma or 0.0)
                prediction_sds = np.hypot(
                    standard_errors, scale.compute_sigmas_at_predictor_values(values, len(columns), weights)
                )
                out[:, CONFIDENCE_BOUNDS] = center[:, np.newaxis] + np.outer(standard_errors, [-t, t])
                out[:, PREDICTION_BOUNDS] = center[:, np.newaxis] + np.outer(prediction_sds, [-t, t])
        out[~np.isfinite(center)] = np.nan
        return out

    def to_response_units(self, predictions: Matrix) -> Matrix:
        transform = self.design.response_transform
        if transform is None or not transform.steps:
            return predictions
        return _back_transform(transform, self.response_column.min_and_max, predictions)

    def has_weight_columns(self, names: Mapping[str, object]) -> bool:
        weights = self.design.model.weights
        return weights is not None and all(name in names for name in iter_column_names(weights))

    def compute_observation_weights(self, values: PredictorValues) -> Vector:
        """Return the model's weights at `values`, with NaN where they are not positive and finite."""
        if not (self.design.model.weights and self.has_weight_columns(values)):
            return np.array(np.nan)
        weights = evaluate_expression(self.design.model.weights, values)
        return np.where((weights > 0) & np.isfinite(weights), weights, np.nan)

    def describe_interval_caveats(
        self, known_columns: Mapping[str, object], has_nonconstant_variance: bool = False
    ) -> str:
        """Return the caveats on the intervals, for points that have values for `known_columns`."""
        source, fit, weights = self.source, self.least_squares_fit, self.design.model.weights
        sentences = ["Given the locked coefficients."] * bool(fit.fixed_parameters)
        if not isinstance(source, Covariance):
            return " ".join(
                [
                    f"Fitted {source.fitting_method_phrase}.",
                    *sentences,
                    explain_missing_inference(source, "Intervals"),
                ]
            )
        if fit.sigma is None:
            return " ".join(
                [*sentences, "There are no intervals: no degrees of freedom are left to estimate the noise."]
            )
        if source.undefined_reason:
            return " ".join([*sentences, source.undefined_reason])
        if fit.is_perfect:
            return " ".join([*sentences, "The fit is perfect, so the intervals have no width."])
        if is_robust := source.options.kind is not CovarianceKind.CLASSICAL:
            errors = source.options.format_estimator_name(fit.n)
            sentences.append(f"{errors[0].upper()}{errors[1:]} errors.")
        if self.design.model.scale_terms:
            sentences.append(self._describe_varying_scale(known_columns, has_nonconstant_variance))
        elif has_nonconstant_variance:
            sentences.append("Prediction intervals assume constant variance, but Diagnose finds otherwise.")
        elif is_robust:
            sentences.append("Prediction intervals still assume constant variance.")
        sentences += source.caveats
        if weights and self.has_weight_columns(known_columns):
            sentences.append(f"Prediction intervals use each row's own weight, {format_expression(weights)}.")
        elif weights:
            weight_text = format_number(self.design.geometric_mean_weight, 3, 0)
            sentences.append(f"Prediction intervals assume the typical weight, {weight_text}.")
        return " ".join(sentences)

    def _describe_varying_scale(self, known_columns: Mapping[str, object], is_misspecified: bool) -> str:
        design = self.design.scale_design or self.design
        defaults = [
            f"{name} at {design.columns[name].format_value(design.get_default_value(name), 4)}"
            for name in design.model.predictor_names
            if name not in known_columns
        ]
        return (
            "Prediction intervals follow σ(x)"
            + f", with {join_with_conjunction(defaults, 3)}" * bool(defaults)
            + ", but Diagnose finds variance that it misses" * is_misspecified
            + "."
        )

    def format_estimate_and_both_intervals(self, prediction: Vector) -> tuple[str, str, str]:
        """Format the point estimate and both intervals, with enough digits to resolve the narrower
        interval.
        """
        with np.errstate(invalid="ignore"):
            half_width = float(np.abs(prediction[CONFIDENCE_BOUNDS] - prediction[POINT_ESTIMATE]).min())
        if self.fit_without_intervals:
            half_width = (self.response_column.min_and_max[1] - self.response_column.min_and_max[0]) / 100
        # Add a digit if the point estimate would otherwise have only two.
        half_width /= (
            10 if abs(prediction[POINT_ESTIMATE]) < 10 * 10 ** np.floor(np.log10(half_width or 1)) else 1
        )
        center, *bounds = (
            insert_thin_thousands_separators(self._format_to_interval_precision(value, half_width))
            for value in prediction.tolist()
        )
        if np.isnan(prediction[1:]).any():
            return center, format_number(None), format_number(None)
        return center, f"{bounds[0]} to {bounds[1]}", f"{bounds[2]} to {bounds[3]}"

    def _format_to_interval_precision(self, value: float, half_width: float) -> str:
        if not math.isfinite(value):
            return format_number(value)
        if self.response_column.kind is ColumnKind.DATE:
            return self.response_column.format_value(round(value) if half_width > 1 else value)
        if not value or not 0 < half_width < math.inf:
            return format_without_trailing_zeros(value, 7)
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(half_width)) + 2
        return format_number(value, min(max(digits, 3), 15), 0)


def _compute_mean_response_standard_errors(covariance: Covariance, columns: Matrix) -> Vector:
    """Return the standard error of the mean at each row of `columns`.

    Along a few slices of a wide model most columns are constant, so they are merged into one for speed.
    """
    is_varying, factor = np.asarray((columns != columns[0]).any(axis=0)), covariance.root
    if len(columns) == 1 or 4 * is_varying.sum() >= factor.shape[1]:
        return covariance.compute_combination_standard_errors(columns)
    merged = np.vstack([factor[is_varying], np.where(is_varying, 0.0, columns[0]) @ factor])
    reduced = replace(covariance, root=np.transpose(np.linalg.qr(merged.T, mode="r")))
    return reduced.compute_combination_standard_errors(
        np.column_stack([columns[:, is_varying], np.ones(len(columns))])
    )


def _back_transform(transform: ResponseTransform, extent: tuple[float, float], z: Matrix) -> Matrix:
    """Return the predictions `z` with `transform` inverted.

    A bound that crosses a pole or domain boundary is clamped to the limit there. A point estimate that
    does is NaN.
    """
    with np.errstate(all="ignore"):
        for depth, step in reversed(list(enumerate(transform.steps))):
            # Roots, powers, reciprocals and exp all have their pole or domain boundary at 0.
            differences = np.diff(step.inverse(np.array([-1.0, 0.0, 1.0])))
            if not (np.isfinite(differences).all() and abs(np.sign(differences).sum()) == 2):
                transformed_extent = ResponseTransform(
                    transform.column, transform.steps[: depth + 1]
                ).transform_response(np.array(extent))
                sign_sum = np.sign(transformed_extent).sum()
                sign = np.sign(sign_sum) if sign_sum else np.sign(z[:, :1])
                is_out_of_range = z * sign < 0
                z = np.where(is_out_of_range, sign * 0.0, z)
                z[is_out_of_range[:, POINT_ESTIMATE]] = np.nan
            z = step.inverse(z)
    z[~np.isfinite(z[:, POINT_ESTIMATE])] = np.nan
    return np.hstack([z[:, :1], np.sort(z[:, CONFIDENCE_BOUNDS]), np.sort(z[:, PREDICTION_BOUNDS])])

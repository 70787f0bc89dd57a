"""The data of all diagnostic plots, computed once from all rows."""

from dataclasses import dataclass, replace

import numpy as np

from core.data.table import Column
from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import Fit, compute_weighted_residuals
from core.estimators.fit.scale import ConstantScale
from core.model.parentheses import parenthesize_if_ambiguous
from core.statistics.diagnostics.influence import Influence, compute_influence
from core.statistics.diagnostics.trend import compute_smoothed_trend_line
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress

# Per criterion. Many more would appear as spurious clusters beside the plotted sample.
_MAX_EXTREME_ROWS = 12
_ENVELOPE_POINT_COUNT = 81
_ENVELOPE_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class ScatterData:
    """One point per row of the design. A point with a non-finite coordinate is not drawn."""

    x: Column
    y: Column
    # The minimum and maximum of x and y, indexed [min or max, xy].
    bounds: Matrix
    # The rows that attain those four bounds.
    boundary_rows: Index
    undefined_count: int
    trend: Matrix

    @classmethod
    def from_columns(cls, x: Column, y: Column, smoothed: bool = False) -> ScatterData:
        rows = np.flatnonzero(np.isfinite(x.values) & np.isfinite(y.values))
        selectors = (np.argmin, np.argmax) if len(rows) else ()
        boundary_rows = np.array(
            [rows[selector(c.values[rows])] for selector in selectors for c in (x, y)], dtype=np.intp
        )
        bounds = np.column_stack([x.values[boundary_rows[::2]], y.values[boundary_rows[1::2]]])
        line = (
            compute_smoothed_trend_line(x.values, y.values, not x.is_numeric)
            if smoothed
            else np.empty((0, 2))
        )
        return cls(x, y, bounds, boundary_rows, len(x.values) - len(rows), line)


@dataclass(frozen=True, eq=False)
class ResidualPlots:
    """The residual plots that exist for any estimator and noise distribution."""

    fit: Fit
    noise_distribution: NoiseFamily
    observed_vs_fitted: ScatterData
    residuals_vs_fitted: ScatterData
    qq: ScatterData
    scale_location: ScatterData
    # The rows that a plotted sample must include.
    extreme_rows: Index

    def build_residuals_vs_column_scatter(self, column: Column | None) -> ScatterData:
        """Return the residuals against the table's `column`, or against the row number if it is None."""
        rows = self.fit.design.to_table_row_indices(np.arange(self.fit.n))
        x = Column("Row number", (rows + 1).astype(float))
        if column:
            x = replace(column, values=column.values[rows])
        return ScatterData.from_columns(x, self.residuals_vs_fitted.y, smoothed=True)


@dataclass(frozen=True, eq=False)
class OlsDiagnostics(ResidualPlots):
    """The residual plots, plus the influence measures that only least squares has."""

    influence: Influence
    residuals_vs_leverage: ScatterData
    # Rows of (normal quantile, lower bound, upper bound) for the Q–Q plot.
    qq_envelope: Matrix
    # Row indices in descending order of Cook's distance.
    influential_rows: Index


def compute_ols_diagnostics(fit: Fit, progress: Progress = ignore_progress) -> OlsDiagnostics:
    influence = compute_influence(fit, lambda fraction: progress(0.3 * fraction))
    means = compute_fitted_values(fit, lambda fraction: progress(0.3 + 0.2 * fraction))
    studentized = Column("Studentised residual", influence.internally_studentized_residuals)
    plots = _build_residual_plots(fit, NORMAL_DISTRIBUTION, means, influence.residuals, studentized, progress)
    influential_rows = find_largest_indices(influence.cooks_distance, _MAX_EXTREME_ROWS)
    extreme_rows = np.unique(
        np.concatenate(
            [
                influential_rows,
                plots.extreme_rows,
                find_largest_indices(influence.leverage, _MAX_EXTREME_ROWS),
            ]
        )
    )
    return OlsDiagnostics(
        **vars(replace(plots, extreme_rows=extreme_rows)),
        influence=influence,
        residuals_vs_leverage=ScatterData.from_columns(Column("Leverage", influence.leverage), studentized),
        qq_envelope=compute_qq_envelope(fit.n - plots.qq.undefined_count),
        influential_rows=influential_rows,
    )


def compute_residual_plots(estimate: FitResult, progress: Progress = ignore_progress) -> ResidualPlots:
    """Return the residual plots of `estimate`. Without leverages, the residuals are scaled by σ alone."""
    fit, conditioned_coefficients = estimate.least_squares, estimate.conditioned_coefficients
    weighted_residuals = compute_weighted_residuals(
        fit.design, conditioned_coefficients, lambda fraction: progress(0.3 * fraction)
    ) * (not estimate.is_perfect)
    means = compute_fitted_values(
        fit, lambda fraction: progress(0.3 + 0.2 * fraction), conditioned_coefficients
    )
    scale = ConstantScale(estimate.sigma_mle or np.nan, fit.design)
    scaled = Column(
        "Scaled residual", weighted_residuals / scale.compute_weighted_residual_sigmas(slice(None))
    )
    return _build_residual_plots(
        fit, estimate.noise_distribution, means, weighted_residuals, scaled, progress
    )


def _build_residual_plots(
    fit: Fit,
    distribution: NoiseFamily,
    means: Vector,
    weighted_residuals: Vector,
    scaled: Column,
    progress: Progress,
) -> ResidualPlots:
    response = fit.design.response
    fitted = Column(
        f"Fitted {parenthesize_if_ambiguous(response.name)}", means, response.kind, unit=response.unit
    )
    order = np.argsort(scaled.values)[: np.isfinite(scaled.values).sum()]
    quantiles = np.full(fit.n, np.nan)
    quantiles[order] = _compute_theoretical_quantiles(np.arange(1, len(order) + 1), len(order), distribution)
    residuals = Column("Residual" if fit.design.weights is None else "√w × residual", weighted_residuals)
    if fit.design.scale_design:
        residuals = Column("Residual / σ(x)", weighted_residuals / fit.sigma_mle)
    scatters: list[ScatterData] = []
    for x, y, smoothed in (
        (fitted, replace(response, name=f"Observed {parenthesize_if_ambiguous(response.name)}"), False),
        (
            fitted,
            residuals,
            True,
        ),
        (Column(f"{get_distribution_name(distribution)} quantile", quantiles), scaled, False),
        (fitted, Column(f"√|{scaled.name.lower()}|", np.sqrt(np.abs(scaled.values))), True),
    ):
        progress(0.6 + 0.1 * len(scatters))
        scatters.append(ScatterData.from_columns(x, y, smoothed))
    observed, against_fitted, qq, scale_location = scatters
    extremes = np.union1d(order[:_MAX_EXTREME_ROWS], order[-_MAX_EXTREME_ROWS:])
    return ResidualPlots(fit, distribution, observed, against_fitted, qq, scale_location, extremes)


def get_distribution_name(distribution: NoiseFamily) -> str:
    return "Normal" if distribution.is_gaussian else distribution.title


def compute_fitted_values(
    fit: Fit, progress: Progress = ignore_progress, conditioned_coefficients: Vector | None = None
) -> Vector:
    """Return Xγ for each row, using the coefficients of `fit` by default.

    Computing y minus the residual would give rows with equal predictors different rounding errors.
    """
    design, out, conditioned_coefficients = (
        fit.design,
        np.empty(fit.n),
        fit.conditioned_coefficients if conditioned_coefficients is None else conditioned_coefficients,
    )
    for rows in design.iter_row_block_slices():
        out[rows] = (
            design.evaluate_conditioned_design_matrix(
                design.get_predictor_values(rows), rows.stop - rows.start
            )
            @ conditioned_coefficients
            + design.response_center
        )
        progress(rows.stop / fit.n)
    return out


def find_largest_indices(values: Vector, max_count: int) -> Index:
    """Return the indices of the `max_count` largest `values` in descending order, ignoring NaN."""
    rows = np.argpartition(-values, min(max_count, len(values)) - 1)[:max_count]
    rows = rows[~np.isnan(values[rows])]
    return rows[np.argsort(-values[rows], kind="stable")]


def compute_qq_envelope(row_count: int) -> Matrix:
    """Return the pointwise 95% band of the normal order statistics for N = `row_count`.

    Φ of the k-th order statistic follows Beta(k, N + 1 − k).
    """
    # Imported lazily to keep scipy.special out of start-up.
    from scipy.special import betaincinv, ndtr, ndtri

    if not row_count:
        return np.empty((0, 3))
    probabilities = ndtr(
        np.linspace(-1, 1, _ENVELOPE_POINT_COUNT)
        * _compute_theoretical_quantiles(np.array([row_count]), row_count)
    )
    ranks = np.unique(np.clip(np.round(probabilities * row_count + 0.5), 1, row_count).astype(np.intp))
    bounds = (
        ndtri(betaincinv(ranks, row_count + 1 - ranks, (1 + side * _ENVELOPE_LEVEL) / 2)) for side in (-1, 1)
    )
    return np.column_stack([_compute_theoretical_quantiles(ranks, row_count), *bounds])


def compute_cooks_distance(studentized: float, coefficient_count: int, leverage: float) -> float:
    """Return Cook's distance for a `studentized` residual at `leverage`."""
    return studentized**2 * leverage / (1 - leverage) / coefficient_count


def compute_leverage_at_cooks_distance(distance: float, coefficient_count: int, studentized: float) -> float:
    """Return the leverage at which a `studentized` residual has Cook's distance `distance`."""
    return distance * coefficient_count / (distance * coefficient_count + studentized**2)


def compute_residuals_on_cooks_contour(distance: float, coefficient_count: int, leverage: Vector) -> Vector:
    """Return the studentised residual that has Cook's distance `distance` at each `leverage`."""
    return np.sqrt(distance * coefficient_count * (1 - leverage) / leverage)


def _compute_theoretical_quantiles(
    ranks: Index, row_count: int, distribution: NoiseFamily = NORMAL_DISTRIBUTION
) -> Vector:
    """Return the quantiles of `distribution` at the plotting positions of `ranks`, as R's ppoints defines
    them.
    """
    offset = 3 / 8 if row_count <= 10 else 1 / 2
    return distribution.compute_quantiles((ranks - offset) / (row_count + 1 - 2 * offset))

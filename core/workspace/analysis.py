"""The cached stages that read every row: table, design and fit. No slider invalidates them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import Overlay, RowSet
from core.data.table import Table
from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.fold_selection import choose_fold_scheme
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.location_scale import LocationScaleFit, as_location_scale, fit_mean_and_scale
from core.estimators.fit.noise import GAUSSIAN
from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.fit.result import Fit
from core.estimators.fit.robust import fit_under_non_gaussian_noise
from core.estimators.methods.method import OLS
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.tuning import fit_regularized
from core.model.derived import CALENDAR_LEVELS, DerivedColumnName
from core.model.design import Design
from core.model.expression import ColumnReference, evaluate_expression
from core.model.rows import build_design_from_usable_rows
from core.model.terms import GaussianRbf, Polynomial, Spline, Variable
from core.util.arrays import Index, Matrix, Progress, build_step_progress_callback, ignore_progress
from core.util.cache import LruCache
from core.util.errors import InputError, NoRowsError
from core.workspace.fold_choice import get_fold_request
from core.workspace.histogram import Histogram
from core.workspace.model_slice import ModelSlice
from core.workspace.outlying_rows import find_rows_with_extreme_values
from core.workspace.state import State

MAX_PLOTTED_POINTS = 2_000
# Limits on the sample that the histogram uses while the guess changes.
_MAX_HISTOGRAM_SAMPLE_ROWS, _MAX_HISTOGRAM_SAMPLE_CELLS = 20_000, 400_000
# Up to this much work (rows × terms²), a fit takes less than a frame.
_FRAME_BUDGET_WORK, _FRAME_BUDGET_TERMS = 400_000, 40


@dataclass(frozen=True, eq=False)
class RowSample:
    """Rows of the design in a fixed random order, so that every prefix is a random sample too."""

    rows: Index
    # Those rows of [X y], in the conditioned basis.
    block: Matrix


@dataclass(frozen=True, eq=False)
class Analysis:
    table: Table
    # The best fit by the State's estimator and noise family, with nothing fixed.
    result: FitResult
    # The rows that are drawn as points: all of them, or a sample and the outlying rows.
    points: RowSample
    histogram_sample: RowSample
    # The x and y of some excluded rows, where the model has one predictor.
    excluded_points: Matrix
    # Identifies this object in cache keys without keeping it alive.
    cache_token: object = field(default_factory=object)
    slice_cache: LruCache[ModelSlice] = field(default_factory=lambda: LruCache(6))
    constrained_fit_cache: LruCache[Fit] = field(default_factory=lambda: LruCache(4))
    # Other results that views have computed from this fit.
    result_cache: LruCache[object] = field(default_factory=lambda: LruCache(24))
    # The NLL of recent guesses, if computing it takes a pass over the rows.
    nll_cache: LruCache[float] = field(default_factory=lambda: LruCache(6))
    histogram_cache: LruCache[Histogram] = field(default_factory=lambda: LruCache(6))
    # The R factor of all rows, weighted at recent slopes of γ.
    reweighted_r_factor_cache: LruCache[RFactor] = field(default_factory=lambda: LruCache(6))

    def is_within_frame_budget(self, fit_count: float) -> bool:
        """Return whether work equivalent to `fit_count` fits finishes within about one frame."""
        term_count = len(self.least_squares.terms)
        return (
            term_count <= _FRAME_BUDGET_TERMS
            and fit_count * max(self.least_squares.n * term_count**2, _FRAME_BUDGET_WORK / 8)
            <= _FRAME_BUDGET_WORK
        )

    def get_fold_scheme(self, state: State, count: int = 10) -> FoldScheme:
        """Return at most `count` cross-validation folds, as `state` requests or as suit the rows."""
        return choose_fold_scheme(self.least_squares.design, self.table, get_fold_request(state), count)

    @property
    def least_squares(self) -> Fit:
        """The least-squares fit that `result` starts from, for its design and its R factor."""
        return self.result.least_squares

    @property
    def scale_fit(self) -> LocationScaleFit | None:
        """`result`, if σ has terms."""
        return as_location_scale(self.result)

    @property
    def has_closed_form_fit(self) -> bool:
        """Whether the best fit given any locks follows from the R factor, with no iteration."""
        return self.noise_distribution.is_gaussian and not self.scale_fit

    @property
    def is_histogram_sampled(self) -> bool:
        return len(self.histogram_sample.rows) < self.least_squares.n

    @cached_property
    def sample_scale_columns(self) -> Matrix:
        """The conditioned Z at the rows of `histogram_sample`, centred. It requires `scale_fit`.

        A sample is centred with the squared residuals as weights, as all rows are at the maximum. So its
        likelihood peaks at γ̂ too.
        """
        if not (fit := self.scale_fit):
            raise ValueError("The model has no scale terms.")
        columns = fit.scale_basis.design.build_weighted_xy_block(self.histogram_sample.rows)[:, :-1]
        if not self.is_histogram_sampled:
            return columns - fit.scale_basis.column_means
        residuals = self.histogram_sample.block @ np.append(-fit.conditioned_coefficients, 1.0)
        return np.asarray(columns - (residuals / (compute_norm(residuals) or 1.0)) ** 2 @ columns)

    @property
    def noise_distribution(self) -> NoiseFamily:
        return self.result.noise_distribution

    @property
    def warnings(self) -> tuple[str, ...]:
        # Regularization resolves the problems that least squares warns of.
        return self.result.warnings if self.result.is_maximum_likelihood else ()

    @property
    def log_likelihood(self) -> float | None:
        return self.result.log_likelihood

    @cached_property
    def plotted_point_table_rows(self) -> Index:
        """The table row index of each plotted point."""
        return self.least_squares.design.to_table_row_indices(self.points.rows)

    @cached_property
    def response_sd(self) -> float:
        """The standard deviation of the response, or a positive fallback if that is 0."""
        return (
            self.least_squares.total_norm / math.sqrt(self.least_squares.n)
            or abs(self.least_squares.design.response_center) / 10
            or 1.0
        )

    @cached_property
    def sigma_factor_at_typical_weight(self) -> float:
        """The factor that converts σ and `response_sd` from weight 1 to the typical weight."""
        return 1 / math.sqrt(self.least_squares.design.geometric_mean_weight)

    @cached_property
    def mle_sigma_or_placeholder(self) -> float:
        """The maximum-likelihood σ. A perfect fit has none, so a small placeholder is used."""
        return self.result.sigma_mle or self.response_sd / 20


_analysis_cache: LruCache[Analysis] = LruCache(3)
# Detecting that no row remains also takes a pass over the rows. With one entry, drawing the displayed state
# would evict the result that the worker has just stored.
_no_rows_cache: LruCache[NoRowsError] = LruCache(2)


_regularized_cache: LruCache[Analysis] = LruCache(3)


def build_analysis_cache_key(state: State) -> Hashable:
    """Return a cache key that is equal for states with the same `Analysis`."""
    noise = None if state.noise.is_gaussian else state.noise
    method = None if state.method.is_ols else (state.method, get_fold_request(state))
    return (
        state.source.data,
        state.overlay,
        state.model,
        noise,
        method,
        state.covariance_options.cluster_column,
    )


def explain_unsupported_scale_terms(state: State) -> str:
    """Return why σ cannot have terms under the noise and method of `state`, or "" if it can."""
    if not state.noise.is_gaussian:
        return (
            f"σ(x) needs Gaussian noise, and does not go with {state.noise.distribution.display_name} noise."
        )
    if not state.method.is_ols:
        return f"σ(x) needs an unpenalised fit, and does not go with {state.method.estimator_name.lower()}."
    return ""


def check_scale_terms_supported(state: State) -> State:
    """Return `state`, or raise InputError if its σ has terms that its noise or method does not support."""
    if state.model.scale_terms and (reason := explain_unsupported_scale_terms(state)):
        raise InputError(reason)
    return state


def get_or_compute_analysis(state: State, progress: Progress = ignore_progress) -> Analysis:
    """Return the `Analysis` of `state`, computing and caching it if necessary."""
    check_scale_terms_supported(state)
    if state.method.is_ols:
        return _get_or_compute_unregularized(state, progress)
    if not state.noise.is_gaussian:
        raise InputError(
            f"{state.method.estimator_name} assumes Gaussian noise, "
            f"and does not go with {state.noise.distribution.display_name} noise."
        )

    def compute_regularized_analysis() -> Analysis:
        unregularized = _get_or_compute_unregularized(
            replace(state, method=OLS), build_step_progress_callback(progress, 0, 4)
        )
        regularized = fit_regularized(
            unregularized.least_squares,
            state.method,
            unregularized.get_fold_scheme(state),
            progress,
        )
        _ = regularized.exact_coefficients, regularized.hyperparameter_range
        return replace(unregularized, result=regularized)  # It shares the caches of `unregularized`.

    return _regularized_cache.get_or_compute(build_analysis_cache_key(state), compute_regularized_analysis)


def _get_or_compute_unregularized(state: State, progress: Progress) -> Analysis:
    def compute_analysis() -> Analysis:
        fit = compute_least_squares(state, progress)
        for column in (fit.design.response, *fit.design.predictor_columns):
            _ = column.mean, column.min_and_max  # Fills the caches, so the GUI thread reads no rows.
        _ = fit.design.geometric_mean_weight
        if scale_fit := as_location_scale(fit):
            _ = scale_fit.noise_scale.typical_sigma
            for name in scale_fit.noise_scale.varying_column_names:
                _ = fit.design.columns[name].mean, fit.design.columns[name].min_and_max
        # Raises for a coefficient that underflows, which would be displayed as 0.
        _ = fit.coefficients
        table = get_edited_table(state)
        result: FitResult = (
            fit
            if state.noise.is_gaussian
            else fit_under_non_gaussian_noise(fit, state.noise.distribution, None, progress)
        )
        return Analysis(
            table,
            result,
            *_sample_plot_and_histogram_rows(result, state, lambda _: progress(1)),
            _compute_xy_of_excluded_rows(table, state),
        )

    if cached_error := _no_rows_cache.get_cached(build_analysis_cache_key(state)):
        raise cached_error
    try:
        return _analysis_cache.get_or_compute(build_analysis_cache_key(state), compute_analysis)
    except NoRowsError as error:
        raise _no_rows_cache.get_or_compute(
            build_analysis_cache_key(state), partial(NoRowsError, str(error))
        ) from None


def compute_least_squares(state: State, progress: Progress = ignore_progress) -> Fit:
    """Return the least-squares fit of `state`, cached if available, without the samples for plots."""
    if analysis := _analysis_cache.get_cached(build_analysis_cache_key(state)) or _analysis_cache.get_cached(
        build_analysis_cache_key(replace(state, noise=GAUSSIAN, method=OLS))
    ):
        return analysis.least_squares
    return fit_mean_and_scale(build_state_design(state, progress), progress)


def build_state_design(state: State, progress: Progress = ignore_progress) -> Design:
    """Return the design of `state` over its usable rows, or raise InputError."""
    table = get_edited_table(state)
    exclusions = state.overlay.build_deleted_and_excluded_masks(table.row_count)
    return build_design_from_usable_rows(
        table, state.model, exclusions, progress, state.covariance_options.cluster_column
    )


def is_analysis_within_frame_budget(state: State) -> bool:
    """Return whether `get_or_compute_analysis` returns for `state` within about one frame."""
    if _analysis_cache.get_cached(build_analysis_cache_key(state)) or _no_rows_cache.get_cached(
        build_analysis_cache_key(state)
    ):
        return True
    if not state.method.is_ols:
        return _is_regularization_within_frame_budget(state)
    data, model = state.source.data, state.model
    if len(model.terms) > _FRAME_BUDGET_TERMS or not state.noise.is_gaussian or model.scale_terms:
        return False
    term_count = 1 + sum(
        math.prod(_estimate_variable_column_count(variable, data) for variable in term)
        for term in model.terms
    )
    if isinstance(data, GeneratorParameters):
        term_count = max(term_count, len(data.true_slopes_by_predictor))
    return (
        term_count <= _FRAME_BUDGET_TERMS
        and (data.row_count + state.overlay.added_count) * term_count**2 <= _FRAME_BUDGET_WORK
    )


def _is_regularization_within_frame_budget(state: State) -> bool:
    """Return whether the fit is cached, or only its hyperparameter changes on a small, cached problem."""
    key = build_analysis_cache_key(replace(state, method=OLS))
    if _regularized_cache.get_cached(build_analysis_cache_key(state)) or _no_rows_cache.get_cached(key):
        return True
    unregularized = _analysis_cache.get_cached(key)
    if (
        unregularized is None
        or state.method.hyperparameter is None
        or len(unregularized.least_squares.terms) > _FRAME_BUDGET_TERMS
    ):
        return False
    return f"range {state.method.kind}" in StandardizedProblem.from_fit(unregularized.least_squares).cache


def _estimate_variable_column_count(variable: Variable, data: Table | GeneratorParameters) -> int:
    """Return an upper estimate of the number of columns of `variable`, without reading the rows."""
    if isinstance(variable, Spline | GaussianRbf):
        return variable.size
    if isinstance(variable.expression, ColumnReference) and isinstance(
        name := variable.expression.column, DerivedColumnName
    ):
        return len(CALENDAR_LEVELS.get(name.function, ())) or getattr(variable, "degree", 30)
    level_count = (
        len(data.get_column(variable.expression.column).levels)
        if isinstance(data, Table) and isinstance(variable.expression, ColumnReference)
        else 0
    )
    return level_count or (variable.degree if isinstance(variable, Polynomial) else min(data.row_count, 30))


def get_edited_table(state: State) -> Table:
    """Return the table of `state` with the user's cell edits and added rows."""
    table = _build_table_with_cell_edits(
        state.source.data, Overlay(state.overlay.cells, state.overlay.added_count)
    )
    return _mark_deleted_rows(table, state.overlay.deleted) if state.overlay.deleted else table


@lru_cache(maxsize=1)
def _mark_deleted_rows(table: Table, deleted: RowSet) -> Table:
    return Overlay(deleted=deleted).apply_edits_to_table(table)


_generate_cached = lru_cache(maxsize=1)(generate_table)


@lru_cache(maxsize=1)
def _build_table_with_cell_edits(data: Table | GeneratorParameters, overlay: Overlay) -> Table:
    return overlay.apply_edits_to_table(
        _generate_cached(data) if isinstance(data, GeneratorParameters) else data
    )


def _sample_plot_and_histogram_rows(
    result: FitResult, state: State, progress: Progress
) -> tuple[RowSample, RowSample]:
    """Return the plotted sample and the histogram sample.

    They are drawn from the source's rows, so that editing one row does not resample the others.
    """
    design = result.least_squares.design
    rng, source_row_count = np.random.default_rng(0), state.source.data.row_count
    if design.row_count <= MAX_PLOTTED_POINTS:
        rows = np.argsort(rng.random(design.row_count))
        full_sample = RowSample(rows, design.build_weighted_xy_block(rows))
        return full_sample, full_sample
    sample_size = min(
        design.row_count,
        max(
            MAX_PLOTTED_POINTS,
            min(_MAX_HISTOGRAM_SAMPLE_ROWS, _MAX_HISTOGRAM_SAMPLE_CELLS // len(design.terms)),
        ),
    )
    if sample_size < design.row_count and 0.9 < design.row_count / max(source_row_count, 1) < 1.1:
        rows = design.to_design_row_indices(
            rng.choice(source_row_count, min(sample_size, source_row_count), replace=False)
        )
    else:
        rows = rng.choice(design.row_count, sample_size, replace=False)
    # Outlying rows set the axis ranges and influence the fit, so they are always plotted, as are edited rows.
    edited_rows = design.to_design_row_indices(
        np.array([row for row, _, _ in state.overlay.cells[-MAX_PLOTTED_POINTS:]], dtype=np.intp)
    )
    required_rows = np.union1d(find_rows_with_extreme_values(result, progress), edited_rows)[
        : MAX_PLOTTED_POINTS // 2
    ]
    plotted_rows = np.append(
        rows[~np.isin(rows, required_rows)][: MAX_PLOTTED_POINTS - len(required_rows)], required_rows
    )
    return RowSample(plotted_rows, design.build_weighted_xy_block(plotted_rows)), RowSample(
        rows, design.build_weighted_xy_block(rows)
    )


def _compute_xy_of_excluded_rows(table: Table, state: State) -> Matrix:
    overlay, model = state.overlay, state.model
    if not overlay.excluded or len(model.predictor_names) != 1:
        return np.empty((0, 2))
    rows = np.flatnonzero(
        overlay.excluded.to_mask(table.row_count) & ~overlay.deleted.to_mask(table.row_count)
    )
    rows = rows[:: len(rows) // MAX_PLOTTED_POINTS + 1]
    values = {name: table.get_column(name).values[rows] for name in model.required_column_names}
    points = np.column_stack([values[model.predictor_names[0]], evaluate_expression(model.outcome, values)])
    return points[np.isfinite(points).all(axis=1)]

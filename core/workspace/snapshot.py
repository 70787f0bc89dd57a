"""The values that are derived from a `State`, computed lazily."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from core.data.generator import RESPONSE_NAME, GeneratorParameters
from core.data.table import Column, Table
from core.estimators.fit.location_scale import refit_mean_and_scale
from core.estimators.fit.result import Fit
from core.estimators.fit.scale import ConstantScale, GeneratorScale, NoiseScale
from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.model.expression import ColumnReference
from core.util.arrays import Index, Matrix, Progress, Vector, ignore_progress
from core.util.cache import LruCache
from core.util.errors import NoRowsError
from core.util.text import format_one_based_row_label
from core.workspace.analysis import Analysis, RowSample, get_edited_table, get_or_compute_analysis
from core.workspace.evaluation import Evaluation
from core.workspace.model_slice import (
    ModelSlice,
    can_extrapolate,
    choose_axis_predictors,
    choose_grouping_category,
    get_default_predictor_value,
)
from core.workspace.options import COLOR_COLUMN, COLUMN_PREFIX, NO_COLOR
from core.workspace.sliders import SliderMapping, can_pivot_slopes_about_mean
from core.workspace.state import Parameters, State


@dataclass(frozen=True, eq=False)
class UnfittedSnapshot:
    """A table with no rows to fit."""

    state: State
    table: Table
    reason: str
    shows_row_labels: bool = True


@dataclass(frozen=True, eq=False)
class Snapshot:
    state: State
    analysis: Analysis
    # The snapshot at the start of the current gesture, if there is one.
    gesture_start: Snapshot | None = None
    # False in exported pictures and talks by default, because row labels are often people's names.
    shows_row_labels: bool = True

    @property
    def gesture_start_snapshot(self) -> Snapshot:
        """`gesture_start`, or else this snapshot. Axis and slider ranges use it to be stable in a gesture."""
        return self.gesture_start or self

    @property
    def least_squares(self) -> Fit:
        return self.analysis.least_squares

    @property
    def table(self) -> Table:
        return self.analysis.table

    @cached_property
    def best_fit_evaluation(self) -> Evaluation:
        return _evaluate_best_fit(self.analysis)

    @cached_property
    def guess(self) -> Evaluation:
        guess = self.state.guess
        if guess is None:
            return self.best_fit_evaluation
        if not self.is_following_best_fit:
            return Evaluation.from_parameters(self.analysis, guess)
        fixed_values = (
            (j, guess.coefficients.get(term))
            for j, term in enumerate(self.least_squares.terms)
            if term in self.state.locks
        )
        sigma = guess.sigma if SIGMA in self.state.locks else None
        return _evaluate_constrained_fit(
            self.analysis, tuple((j, value or Fraction(0)) for j, value in fixed_values), sigma
        )

    @property
    def is_following_best_fit(self) -> bool:
        """Whether the sliders follow the best fit, given any locks."""
        guess = self.state.guess
        return guess is None or (guess.follows_best_fit and self.analysis.has_closed_form_fit)

    @property
    def shows_best_fit_only(self) -> bool:
        """Whether the sliders' model is the visible best fit, so that there is no separate guess."""
        return self.state.guess is None and self.state.display.best_fit

    @property
    def shows_guess_and_best_fit(self) -> bool:
        return self.state.guess is not None and self.state.display.best_fit

    @property
    def is_sigma_undefined(self) -> bool:
        """Whether σ has no estimate. Densities then use a placeholder, which must not be reported as one."""
        return self.state.guess is None and self.analysis.log_likelihood is None

    @cached_property
    def fixed_coefficients(self) -> dict[str, Fraction]:
        """The locked coefficients. During a gesture, their values at its start."""
        if self.gesture_start:
            return self.gesture_start.fixed_coefficients
        return {
            term: self.guess.exact_coefficients[j]
            for j, term in enumerate(self.least_squares.terms)
            if term in self.state.locks
        }

    @cached_property
    def fixed_scale_slopes(self) -> dict[str, Fraction]:
        """The locked slopes of γ. During a gesture, their values at its start."""
        if self.gesture_start:
            return self.gesture_start.fixed_scale_slopes
        return {name: value for name, value in self.guess.scale_slopes.items() if name in self.state.locks}

    @property
    def fixed_sigma(self) -> float | None:
        return self.gesture_start_snapshot.guess.sigma if SIGMA in self.state.locks else None

    @property
    def constrained_fit_cache_key(self) -> Hashable:
        """A cache key for the fit given the locks. Moving an unlocked slider does not change it."""
        return self.analysis.cache_token, tuple((self.fixed_coefficients | self.fixed_scale_slopes).items())

    @property
    def constrained_fit_pass_count(self) -> float:
        """The cost of the fit given the locks, as a multiple of one fit's. A fit with σ(x) iterates."""
        if self.analysis.scale_fit and (self.fixed_coefficients or self.fixed_scale_slopes):
            return math.inf
        return float(bool(self.fixed_coefficients))

    def get_least_squares_fit_given_locks(self, progress: Progress = ignore_progress) -> Fit:
        """Return the least-squares fit given the locks, for tables and diagnostics. It may read every row."""
        fixed_values = self.fixed_coefficients | self.fixed_scale_slopes
        return self.analysis.constrained_fit_cache.get_or_compute(
            tuple(fixed_values.items()),
            lambda: refit_mean_and_scale(self.least_squares, fixed_values, progress),
        )

    @property
    def has_known_true_model(self) -> bool:
        return self.state.generator_parameters is not None and self.state.model.outcome == ColumnReference(
            RESPONSE_NAME
        )

    @cached_property
    def true_parameter_evaluation_if_shown(self) -> Evaluation | None:
        """The true θ, when it is shown and the model can express it."""
        generator = self.state.generator_parameters
        return (
            _evaluate_true_parameters(self.analysis, generator)
            if generator and self.has_known_true_model and self.state.display.truth
            else None
        )

    def compute_true_mean_if_shown(self, model_slice: ModelSlice, x: Matrix) -> Vector | None:
        """Return the true E[y | x] at `x` on `model_slice`, or None if the truth is not shown."""
        if not (self.state.generator_parameters and self.has_known_true_model and self.state.display.truth):
            return None
        return np.broadcast_to(
            self.state.generator_parameters.compute_true_mean_response(model_slice.build_predictor_values(x)),
            len(x),
        )

    @property
    def true_noise_scale_if_shown(self) -> NoiseScale | None:
        """The generator's scale, when the truth is shown."""
        generator = self.state.generator_parameters
        if not (generator and self.has_known_true_model and self.state.display.truth):
            return None
        if not generator.heteroscedasticity:
            return ConstantScale(generator.sigma)
        return _build_generator_scale(self.analysis, generator)

    @cached_property
    def slider_mapping(self) -> SliderMapping:
        return _get_slider_mapping(
            self.analysis,
            self.state.pivot and can_pivot_slopes_about_mean(self.analysis, self.state.locks),
            not any(name.startswith(SCALE_PREFIX) for name in self.state.locks),
        )

    def get_slider_range(self, name: str) -> tuple[Fraction, Fraction]:
        """Return the bounds of the slider `name`, which stay constant during a gesture."""
        if (
            self.gesture_start
            and self.gesture_start.slider_mapping.is_pivoting == self.slider_mapping.is_pivoting
        ):
            return self.gesture_start.get_slider_range(name)
        if name not in self._slider_range_cache:
            self._slider_range_cache[name] = self.slider_mapping.compute_slider_range(
                name, self.best_fit_evaluation, self.guess
            )
        return self._slider_range_cache[name]

    @cached_property
    def scatter_plot_model_slice(self) -> ModelSlice:
        display = self.state.display
        axis_count = 1 if display.plane_is_line or display.editing else 2
        axis_predictors = self._choose_axis_predictors(display.plane_predictors, axis_count)
        return self._get_grouped_model_slice(axis_predictors)

    @cached_property
    def grouped_density_model_slice(self) -> ModelSlice:
        if self.state.display.textbook_style:
            return self.ungrouped_density_model_slice
        return self._get_grouped_model_slice(self._density_axis_predictors)

    @cached_property
    def ungrouped_density_model_slice(self) -> ModelSlice:
        """The slice along the density view's predictor, with every category fixed."""
        return self.get_model_slice(self._density_axis_predictors)

    def get_color_column_name(self, model_slice: ModelSlice) -> str:
        """Return the name of the column that colours the points of `model_slice`, or "" if none does."""
        if self.state.display.get_option(COLOR_COLUMN) == NO_COLOR:
            return ""
        return self._requested_color_column_name or model_slice.grouping_column_name

    @cached_property
    def _requested_color_column_name(self) -> str:
        """The user's choice, or "" if the table has no such column, as after other data is opened."""
        value = self.state.display.get_option(COLOR_COLUMN)
        names = (column.name for column in self.table.columns) if value else ()
        return next((name for name in names if COLUMN_PREFIX + name == value), "")

    @cached_property
    def _density_axis_predictors(self) -> tuple[Column, ...]:
        return self._choose_axis_predictors([self.state.display.density_predictor], 1)

    def _get_grouped_model_slice(self, axis_predictors: Sequence[Column]) -> ModelSlice:
        if self.state.display.get_option(COLOR_COLUMN) == NO_COLOR:
            return self.get_model_slice(axis_predictors)
        design, requested = self.least_squares.design, self._requested_color_column_name
        return self.get_model_slice(
            axis_predictors, choose_grouping_category(design, axis_predictors, requested)
        )

    def _choose_axis_predictors(self, requested: Sequence[str], count: int) -> tuple[Column, ...]:
        stable_result = (
            self.gesture_start_snapshot.analysis.result
        )  # Keeps the views' predictors constant while a penalty is dragged.
        return choose_axis_predictors(
            self.least_squares.design,
            requested,
            count,
            stable_result.aliased_terms,
            stable_result.retained_predictors_by_effect,
        )

    def get_model_slice(self, axis_predictors: Sequence[Column], group_by: str = "") -> ModelSlice:
        """Return the cached slice along `axis_predictors`, with a line for each level of `group_by`."""
        design = self.least_squares.design
        names = tuple(column.name for column in axis_predictors)
        # Only user-set values are examined in every frame, because there may be thousands of predictors.
        user_set_names = (
            name
            for name in self.state.display.fixed_predictor_values
            if name in design.coefficient_indices_by_predictor
        )
        values = {
            name: self.get_fixed_predictor_value(design.columns[name])
            for name in user_set_names
            if name not in (*names, group_by)
        }
        overrides = {
            name: value
            for name, value in values.items()
            if value != get_default_predictor_value(design, name)
        }

        def build_model_slice() -> ModelSlice:
            others = (
                column.name
                for column in design.predictor_columns
                if column not in axis_predictors and column.name != group_by
            )
            fixed_values = {name: get_default_predictor_value(design, name) for name in others} | overrides
            return ModelSlice(
                design, tuple(axis_predictors), fixed_values, self.analysis.points.rows, group_by
            )

        return self.analysis.slice_cache.get_or_compute(
            (names, group_by, frozenset(overrides.items())), build_model_slice
        )

    def with_plotted_rows(self, rows: Index) -> Snapshot:
        """Return a snapshot whose plotted points are `rows` of the design."""
        points = RowSample(rows, self.least_squares.design.build_weighted_xy_block(rows))
        state = replace(self.state, guess=self.guess.parameters)  # Avoids recomputing the best fit.
        return Snapshot(state, replace(self.analysis, points=points, slice_cache=LruCache(2)))

    def get_fixed_predictor_value(self, column: Column) -> float:
        """Return the user's value for `column` if the model is defined there, otherwise the default.

        The value may have been set under a different model.
        """
        design = self.least_squares.design
        value = self.state.display.fixed_predictor_values.get(column.name)
        if value is None:
            return get_default_predictor_value(design, column.name)
        if levels := design.indicator_bases_by_predictor.get(column.name):
            return float(levels.values[levels.find_nearest_level_indices(value)])
        if can_extrapolate(design, column.name) or column.min_and_max[0] <= value <= column.min_and_max[1]:
            return value
        point = {
            predictor.name: get_default_predictor_value(design, predictor.name)
            for predictor in design.predictor_columns
        } | {column.name: value}
        return (
            value
            if np.isfinite(design.evaluate_conditioned_design_matrix(point, 1)).all()
            else get_default_predictor_value(design, column.name)
        )

    @cached_property
    def _slider_range_cache(self) -> dict[str, tuple[Fraction, Fraction]]:
        return {}


def get_row_label_or_number(snapshot: Snapshot | UnfittedSnapshot, row: int) -> str:
    """Return the text that a view shows for `row`: its label if labels are shown, else its number."""
    return snapshot.table.get_row_label(row) if snapshot.shows_row_labels else format_one_based_row_label(row)


def build_snapshot(
    state: State, gesture_start: Snapshot | None = None, progress: Progress = ignore_progress
) -> Snapshot | UnfittedSnapshot:
    """Return the snapshot of `state`, or an `UnfittedSnapshot` if it has no rows to fit.

    `gesture_start` is the snapshot at the start of the gesture that produced `state`.
    """
    try:
        analysis = get_or_compute_analysis(state, progress)
    except NoRowsError as error:
        return UnfittedSnapshot(state, get_edited_table(state), str(error))
    is_comparable = (
        gesture_start
        and (gesture_start.state.model, gesture_start.state.noise.kind) == (state.model, state.noise.kind)
        and gesture_start.least_squares.terms == analysis.least_squares.terms
    )
    return Snapshot(
        state,
        analysis,
        _with_axis_predictors_from_state(gesture_start, state) if gesture_start and is_comparable else None,
    )


def _with_axis_predictors_from_state(gesture_start: Snapshot, state: State) -> Snapshot:
    """Return `gesture_start` with the axis predictors of `state`.

    Axis ranges are taken from it, and a key press can turn a plane into a line during an animation.
    """
    display = state.display
    aligned_state = gesture_start.state.with_display(
        plane_predictors=display.plane_predictors,
        plane_is_line=display.plane_is_line,
        editing=display.editing,
        density_predictor=display.density_predictor,
    )
    if aligned_state.display == gesture_start.state.display:
        return gesture_start
    return Snapshot(aligned_state, gesture_start.analysis)


@lru_cache(maxsize=1)
def _evaluate_true_parameters(analysis: Analysis, generator: GeneratorParameters) -> Evaluation | None:
    values, terms = (
        {INTERCEPT: generator.intercept, **generator.true_slopes_by_predictor},
        set(analysis.least_squares.terms),
    )
    if (
        generator.curvature
        or terms == {INTERCEPT}
        or any(value and term not in terms for term, value in values.items())
    ):
        return None
    sigma, slope_name = generator.sigma, SCALE_PREFIX + next(iter(generator.true_slopes_by_predictor))
    if (fit := analysis.scale_fit) and slope_name in fit.scale_parameter_names:
        values[slope_name] = generator.log_sigma_slope
        row_sigmas = _build_generator_scale(analysis, generator).compute_row_sigmas(slice(None))
        sigma = math.exp(np.log(row_sigmas).mean()) if sigma else sigma
    elif fit and generator.heteroscedasticity:
        return None  # No γ of these terms gives the true σ(x).
    return Evaluation.from_parameters(
        analysis, Parameters({term: Fraction(value) for term, value in values.items()}, sigma)
    )


def _build_generator_scale(analysis: Analysis, generator: GeneratorParameters) -> GeneratorScale:
    predictor = analysis.table.get_column(next(iter(generator.true_slopes_by_predictor)))
    return GeneratorScale(generator, analysis.least_squares.design, predictor)


_evaluate_best_fit = lru_cache(maxsize=2)(Evaluation.from_best_fit)
_evaluate_constrained_fit = lru_cache(maxsize=1)(Evaluation.from_constrained_fit)
_get_slider_mapping = lru_cache(maxsize=2)(SliderMapping)

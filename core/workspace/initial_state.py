"""Construction of a `State` from a file, an example or no data, for the GUI and the command line."""

import difflib
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

import resources
from core.data.generator import GeneratorParameters, generate_table
from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions, ReadResult
from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import GAUSSIAN, Noise
from core.estimators.methods.method import OLS, Method
from core.model.design import INTERCEPT
from core.model.formula import parse_expression, parse_formula, parse_scale_formula
from core.model.spec import Model, build_model_with_defaults
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.workspace.analysis import check_scale_terms_supported, get_edited_table, get_or_compute_analysis
from core.workspace.examples import EXAMPLES, TEXTBOOK
from core.workspace.fold_choice import with_named_folds
from core.workspace.state import DataOrigin, DataSource, Display, Parameters, State


@dataclass(frozen=True)
class ModelOptions:
    """The model settings that the user specified. The others default to values that suit the table."""

    response: str | None = None
    predictors: tuple[str, ...] | None = None
    degree: int | None = None
    intercept: bool = True
    formula: str | None = None
    weights: str | None = None
    covariance_options: CovarianceOptions | None = None
    # Coefficient names as the user typed them, each with the value to fix it at.
    fixed_values: tuple[tuple[str, float], ...] = ()
    noise: Noise = GAUSSIAN
    layout: str | None = None
    method: Method = OLS
    # “auto”, “random”, “contiguous” or the name of a column.
    folds: str | None = None
    # The terms of log σ, such as “~ log(x)”.
    scale_formula: str | None = None

    def apply_fit_options_to_state(self, state: State, progress: Progress = ignore_progress) -> State:
        """Return `state` with all options except the model. Fixed values or a method require a fit."""
        errors = self.covariance_options or state.covariance_options
        if errors.cluster_column is not None:
            # The saved name is the table's own, whatever case was typed.
            errors = replace(
                errors, cluster_column=get_edited_table(state).get_column(errors.cluster_column).name
            )
        state = check_scale_terms_supported(replace(state, covariance_options=errors, noise=self.noise))
        state = state.with_display(layout=self.layout or state.display.layout)
        if self.folds is not None:
            state = with_named_folds(state, get_edited_table(state), self.folds)
        if not self.method.is_ols:
            state = replace(state, method=self.method, guess=None)
            get_or_compute_analysis(state, progress)  # Validates the size, which depends on the data.
        if not self.fixed_values:
            return state
        # Deferred: a plain fit does not need the plotting modules.
        from core.workspace.fixed_coefficients import with_fixed_coefficients

        return with_fixed_coefficients(state, self.fixed_values, progress)

    def build_model(self, table: Table, default_model: Model | None = None) -> Model:
        """Return the model that these options specify for `table`. `default_model` is an example's own."""
        model = self._build_mean_model(table, default_model)
        if self.scale_formula is None:
            return model
        return replace(model, scale_terms=parse_scale_formula(self.scale_formula, table, model.outcome))

    def _build_mean_model(self, table: Table, default_model: Model | None) -> Model:
        weights = None if self.weights is None else parse_expression(self.weights, table)
        if self.formula is not None:
            if (self.response, self.predictors, self.degree) != (None, None, None):
                raise InputError(
                    "A formula is the whole model: give it without --response, --predictors or --degree."
                )
            model = parse_formula(self.formula, table)
            return replace(model, intercept=model.intercept and self.intercept, weights=weights)
        response, predictors = self.response, self.predictors
        if default_model and (
            response is None or table.get_column(response).name == default_model.response_name
        ):
            if predictors is None and self.degree is None:
                return replace(default_model, intercept=self.intercept, weights=weights)
            response, predictors = (
                default_model.response_name,
                default_model.predictor_names if predictors is None else predictors,
            )
        degree = 1 if self.degree is None else self.degree
        # Regularized methods accept many predictors.
        return build_model_with_defaults(
            table, response, predictors, degree, self.intercept, weights, not self.method.is_ols
        )


DEFAULT_MODEL_OPTIONS = ModelOptions()


def read_table_file(
    path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS, progress: Progress = ignore_progress
) -> ReadResult:
    from core.data.readers.read import read_table  # Deferred: polars is slow to import.

    return read_table(path, options, progress)


def create_state_from_table(
    read_result: ReadResult, path: Path | None, model: ModelOptions | Model = DEFAULT_MODEL_OPTIONS
) -> State:
    """Return the state for a file, or for pasted text if `path` is None, with sliders at the best fit."""
    table = read_result.table
    origin = DataOrigin.FILE if path else DataOrigin.PASTED
    description = "\n".join([*([str(path.resolve())] if path else []), *table.notes])
    source = DataSource(table, origin, table.name, description, path and path.resolve(), read_result.options)
    return (
        State(source, model)
        if isinstance(model, Model)
        else model.apply_fit_options_to_state(State(source, model.build_model(table)))
    )


def create_example_state(name: str, model_options: ModelOptions = DEFAULT_MODEL_OPTIONS) -> State:
    example = EXAMPLES.get(name.casefold())
    if example is None:
        nearest = difflib.get_close_matches(name.casefold(), EXAMPLES, n=1)
        hint = f"Did you mean “{nearest[0]}”?" if nearest else f"The examples are {', '.join(EXAMPLES)}."
        raise InputError(f"There is no example “{name}”. {hint}")
    if not example.file:
        initial_guess = Parameters({INTERCEPT: Fraction(-2), "x": Fraction(1, 4)}, 1.5)
        source = DataSource(
            GeneratorParameters(), DataOrigin.GENERATED, example.title, initial_guess=initial_guess
        )
        model = model_options.build_model(generate_table(GeneratorParameters()), example.model)
        return model_options.apply_fit_options_to_state(
            State(source, model, guess=initial_guess if model == example.model else None)
        )
    table = read_table_file(resources.RESOURCE_DIRECTORY / "data" / example.file).table
    columns = tuple(replace(column, unit=example.units.get(column.name, "")) for column in table.columns)
    table = Table(example.title, columns)
    state = State(
        DataSource(table, DataOrigin.EXAMPLE, example.title, example.description),
        model_options.build_model(table, example.model),
        covariance_options=CovarianceOptions(
            CovarianceKind.NEWEY_WEST if example.is_time_series else CovarianceKind.CLASSICAL
        ),
        display=Display(
            plane_predictors=example.axis_predictors,
            density_predictor=next(iter(example.axis_predictors), ""),
        ),
    )
    return model_options.apply_fit_options_to_state(state)


def create_textbook_state_showing_truth() -> State:
    return replace(create_example_state(TEXTBOOK), guess=None).with_display(truth=True)


def with_textbook_density_style(state: State) -> State:
    """Return `state` with the density in textbook style, and at the true θ for the textbook's data."""
    generator, default = state.generator_parameters, GeneratorParameters()
    if (
        generator
        and replace(generator, row_count=default.row_count, seed=default.seed) == default
        and not state.locks
    ):
        theta = Parameters(
            {INTERCEPT: Fraction(default.intercept), "x": Fraction(default.slopes[0])}, default.sigma
        )
        state = replace(state, guess=theta) if state.model == EXAMPLES[TEXTBOOK].model else state
    return state.with_display(textbook_style=True)


def create_empty_point_drawing_state() -> State:
    table = Table("Your drawing", (Column("x", np.empty(0)), Column("y", np.empty(0))))
    return State(
        DataSource(table, DataOrigin.DRAWN, table.name),
        Model.from_columns("y", ["x"]),
        display=Display(editing=True, density_curves=False),
    )


def create_loading_placeholder_state(title: str) -> State:
    """Return the state that the window displays while its first file is being read."""
    return State(DataSource(Table(title, ()), DataOrigin.FILE, title), Model.from_columns(""))

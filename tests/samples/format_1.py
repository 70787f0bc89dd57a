"""The State in format-1.plumb. That file is never regenerated: it represents users' existing files."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from core.data.generator import GeneratorParameters
from core.data.overlay import Overlay, RowSet
from core.data.readers.options import ReadOptions
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import Noise
from core.estimators.fit.ols import refit_with_fixed_coefficients
from core.estimators.methods.method import Method, MethodKind
from core.model.expression import BinaryOperation, ColumnReference, Constant, FunctionCall
from core.model.spec import Model
from core.model.terms import Factor, GaussianRbf, Polynomial, Spline
from core.workspace.analysis import compute_least_squares
from core.workspace.state import (
    Camera,
    Cue,
    DataOrigin,
    DataSource,
    Display,
    Footer,
    Parameters,
    PinnedModel,
    ResidualStyle,
    Scene,
    State,
)

ROW_COUNT = 24
DOSE = np.arange(1.0, ROW_COUNT + 1)
YIELD = 3 + DOSE / 2 + (DOSE * 7 % 5) / 4
CUES = "residuals squares reveal fit sweep resample lift line descend jump sample samples"


def build_row_set(*indices):
    return RowSet().with_rows_added_or_removed(indices)


def build_table():
    columns = (
        Column("dose", DOSE, unit="mg"),
        Column("yield", YIELD, unit="kg/m²"),
        Column("day", 20_000.5 + DOSE * 11 % 29, ColumnKind.DATE),
        Column("soil", DOSE % 3, ColumnKind.CATEGORY, ("clay", "<b>loam", "=sand()")),
        Column(
            "plot",
            DOSE - 1,
            ColumnKind.LABEL,
            tuple(f"Plot {n}" for n in range(ROW_COUNT)),
            is_identifier=True,
        ),
        Column("rain", np.where(DOSE > 22, np.nan, DOSE * 5 % 7)),
        Column(
            "odd", np.resize([np.inf, -np.inf, np.nan, -0.0, 5e-324], ROW_COUNT), parse_error="“odd” is odd."
        ),
    )
    return Table("plots.csv", columns, ("A title line was skipped.",))


def build_state():
    options = ReadOptions("Plots", 2, ";", ",", "cp1252", "dmy", (("soil", ColumnKind.CATEGORY),))
    initial_guess = Parameters({"(Intercept)": Fraction(1), "dose": Fraction(1, 3)}, 2.0)
    source = DataSource(
        build_table(), DataOrigin.FILE, "Field plots", "Made up.", None, options, initial_guess
    )
    linear_state = State(source, Model.from_columns("yield", ["dose"]))
    terms = (
        (Spline(ColumnReference("dose"), 4, 2),),
        (Factor(ColumnReference("soil"), "=sand()"),),
        (GaussianRbf(ColumnReference("day"), 3),),
        (
            Polynomial(BinaryOperation("/", ColumnReference("rain"), Constant(2.5)), 2),
            Polynomial(ColumnReference("dose")),
        ),
    )
    model = Model(
        FunctionCall("log", ColumnReference("yield")),
        terms,
        False,
        FunctionCall("sqrt", ColumnReference("dose")),
        ("plot",),
    )
    cells = (
        (0, "yield", 4.5),
        (1, "rain", np.nan),
        (2, "soil", "peat"),
        (ROW_COUNT, "dose", 30.0),
        (ROW_COUNT, "yield", 19.0),
    )
    curved_state = State(source, model, Overlay(cells, 1, build_row_set(5), build_row_set(6, 9)))
    pins = (
        PinnedModel("A", compute_least_squares(linear_state)),
        PinnedModel("B", compute_least_squares(curved_state)),
        PinnedModel(
            "C",
            refit_with_fixed_coefficients(
                compute_least_squares(replace(linear_state, overlay=Overlay(excluded=build_row_set(3)))),
                {"dose": Fraction(1, 3)},
            ),
        ),
    )
    display = Display(
        best_fit=False,
        truth=True,
        residuals=ResidualStyle.SQUARES,
        density_curves=False,
        stems=False,
        bin_count=12,
        plane_predictors=("dose", "rain"),
        plane_is_line=True,
        density_predictor="dose",
        fixed_predictor_values={"rain": 2.5},
        slice_fraction=0.25,
        textbook_style=True,
        cameras={"plane": Camera(123.5, 20, 1.25)},
        measurement=True,
        layout="Models",
        maximized_view="plane",
        options={"bands": True, "folds": 10, "lift": 0.5, "coefficient": "dose"},
        table=True,
        selection=build_row_set(2, 17),
        editing=True,
    )
    generator_parameters = GeneratorParameters(
        30, 1.5, (0.25, -2.0), 0.5, 7, 0.1, 0.2, 0.3, -0.4, 0.05, 0.6, 0.7, 1
    )
    generated_state = State(
        DataSource(generator_parameters, DataOrigin.GENERATED, "Made"), Model.from_columns("y", ["x1", "x2"])
    )
    scene_texts = "Dose and yield", "More of one, more of the other.", "Ask the room.\nThen wait."
    scenes = (
        Scene(
            linear_state,
            *scene_texts,
            ("plane", "residuals"),
            ("dose",),
            tuple(map(Cue, CUES.split())),
            Footer.RSS,
        ),
        Scene(
            replace(linear_state, pins=pins[:1], covariance_options=CovarianceOptions(CovarianceKind.HC3)),
            inherits_state=True,
            auto_rotates=True,
        ),
        Scene(replace(generated_state, method=Method(MethodKind.RIDGE, 0.125)), "A known truth"),
    )
    return replace(
        curved_state,
        guess=Parameters({"soil[clay]": Fraction(10**40 + 1, 3 * 10**40)}, 0.75, follows_best_fit=True),
        locks=frozenset({"soil[clay]", "(Noise)"}),
        pivot=False,
        covariance_options=CovarianceOptions(CovarianceKind.NEWEY_WEST, 3),
        noise=Noise("student-t", 5.0),
        pins=pins,
        display=display,
        new_rows=Table("New", (Column("dose", np.array([1.5, np.nan])),)),
        scenes=scenes,
    )

"""Edits of a state whose σ has terms."""

from dataclasses import replace
from fractions import Fraction

import pytest

from core.data.generator import GeneratorParameters
from core.estimators.methods.method import Method
from core.io.export.subject import ExportSubject
from core.io.export.table import CoefficientTable
from core.model.design import SCALE_PREFIX
from core.model.formula import parse_scale_formula
from core.statistics.collinearity.null_space import build_parameters_on_null_line
from core.statistics.inference.estimate import compute_reported_covariance
from core.statistics.prediction.intervals import Predictor
from core.workspace import changes
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Cue, Scene
from core.workspace.talk.playback import inherit_live_data_model_and_guess, reset_guess_before_fitting_cue
from tests.core.scale_support import create_state, generate_columns

X_SLOPE = SCALE_PREFIX + "x"


def with_x_slope(state, value):
    guess = build_snapshot(state).guess.parameters
    return replace(state, guess=replace(guess, coefficients={**guess.coefficients, X_SLOPE: Fraction(value)}))


def build_locked_snapshot(columns, formula="y ~ x"):
    state = with_x_slope(create_state(columns, formula), "1/10")
    return build_snapshot(replace(state, locks=frozenset({X_SLOPE})))


def test_moving_along_the_null_space_keeps_gamma():
    columns = generate_columns()
    snapshot = build_locked_snapshot(columns | {"w": 2 * columns["x"]}, "y ~ x + w")
    moved = build_snapshot(replace(snapshot.state, guess=build_parameters_on_null_line(snapshot, 0.9)))
    assert moved.guess.scale_slopes == snapshot.guess.scale_slopes


@pytest.mark.parametrize("kind", ["ridge", "laplace"])
def test_an_inheriting_scene_with_another_estimator_has_constant_sigma(kind):
    live = create_state(generate_columns())
    constant = replace(live, model=replace(live.model, scale_terms=()))
    scene_state = (
        changes.with_method(constant, Method(kind, 1.0))
        if kind == "ridge"
        else changes.with_noise(constant, kind)
    )
    inherited = build_snapshot(inherit_live_data_model_and_guess(live, scene_state)).state
    assert inherited == scene_state
    assert inherit_live_data_model_and_guess(inherited, live).model == live.model


def test_a_fit_cue_keeps_a_guess_that_differs_from_the_best_fit_only_in_gamma():
    state = create_state(generate_columns())
    live, scene = with_x_slope(state, 1), Scene(with_x_slope(state, -1), cues=(Cue.FIT,))
    assert reset_guess_before_fitting_cue(live, scene).guess == live.guess


def test_predictions_state_that_gamma_is_locked():
    snapshot = build_locked_snapshot(generate_columns())
    predictor = Predictor(
        compute_reported_covariance(snapshot.get_least_squares_fit_given_locks(), snapshot.state)
    )
    assert "Given the locked coefficients." in predictor.describe_interval_caveats({})


def test_an_exported_guess_marks_a_locked_gamma():
    subject = ExportSubject.from_state(build_locked_snapshot(generate_columns()).state, use_guess=True)
    assert ["log σ(x): x", 0.1, "held"] in CoefficientTable.from_subject(subject).rows


def test_a_fit_given_a_locked_gamma_exceeds_the_frame_budget():
    locked = build_locked_snapshot(generate_columns())
    unlocked = build_snapshot(replace(locked.state, locks=frozenset()))
    assert unlocked.constrained_fit_pass_count == 0
    assert not locked.analysis.is_within_frame_budget(locked.constrained_fit_pass_count)


@pytest.mark.parametrize(("scale_formula", "has_true_gamma"), [("~ x", True), ("~ bs(x, df = 4)", False)])
def test_the_true_gamma_is_marked_only_if_the_terms_can_express_it(scale_formula, has_true_gamma):
    state = changes.with_generator_parameters(
        create_textbook_state_showing_truth(), GeneratorParameters(heteroscedasticity=0.5)
    ).with_display(truth=True)
    snapshot = build_snapshot(state)
    terms = parse_scale_formula(scale_formula, snapshot.table, state.model.outcome)
    truth = build_snapshot(
        changes.with_scale_terms(state, snapshot, terms)
    ).true_parameter_evaluation_if_shown
    assert (truth is not None) == has_true_gamma

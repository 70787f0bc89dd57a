"""The joint fit of the mean and of log σ(x), and its parameters in the guess."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from core.data.generator import GeneratorParameters
from core.estimators.methods.method import Method
from core.io.project.document import load_document, save_document
from core.io.report.source import compute_inference_summary_or_fit
from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.util.errors import InputError
from core.workspace import changes, parameter_edits
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    create_textbook_state_showing_truth,
    read_table_file,
)
from core.workspace.snapshot import build_snapshot
from tests.core.scale_support import compute_nll, create_state, generate_columns
from tests.core.support import assert_allclose, with_guess

SLOPE_X, SLOPE_Z = SCALE_PREFIX + "x", SCALE_PREFIX + "z"


def to_theta(evaluation):
    return np.append(evaluation.coefficients, evaluation.varying_scale.coefficients)


def test_fits_match_the_reference(shared_directory):
    directory = shared_directory / "reference"
    for case in json.loads((directory / "expected/location-scale.json").read_text())["cases"]:
        options = ModelOptions(formula=case["formula"], scale_formula=case["scale_formula"])
        state = create_state_from_table(read_table_file(directory / case["file"]), None, options)
        fit = build_snapshot(state).analysis.scale_fit
        assert (fit.n, len(fit.scale_terms)) == (case["n"], len(case["scale_terms"]))
        test = compute_inference_summary_or_fit(state).scale.constant_sigma_test
        expected_test = case["likelihood_ratio"]
        for actual, expected in [
            (fit.coefficients, case["beta"]),
            (fit.scale_coefficients, case["gamma"]),
            (fit.standard_errors, case["beta_standard_errors"]),
            (fit.scale_standard_errors, case["gamma_standard_errors"]),
            ([fit.log_likelihood, fit.aic], [case["log_likelihood"], case["aic"]]),
            (
                [test.chi_squared, test.df, test.p_value],
                [expected_test[key] for key in ("chi_squared", "df", "p")],
            ),
        ]:
            assert_allclose(actual, expected, 7)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.booleans())
def test_the_fit_is_the_minimum_that_scipy_finds(seed, is_weighted):
    columns = generate_columns(seed)
    weights = columns["w"] if is_weighted else 1.0
    best = build_snapshot(create_state(columns, weights="w" if is_weighted else None)).guess
    expected = optimize.minimize(lambda theta: compute_nll(columns, theta, weights), [2, 1, 0, 0.2, -0.3])
    assert best.nll == pytest.approx(expected.fun, abs=1e-7)
    assert to_theta(best) == pytest.approx(expected.x, abs=1e-4)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(-40, 40), st.integers(0, 8))
def test_the_slopes_do_not_depend_on_units_or_offsets(unit_exponent, offset_exponent):
    columns, unit = generate_columns(), 10.0**unit_exponent
    expected = build_snapshot(create_state(columns)).analysis.scale_fit.scale_coefficients
    changed = columns | {"y": columns["y"] * unit, "x": columns["x"] + 10.0**offset_exponent}
    fit = build_snapshot(create_state(changed)).analysis.scale_fit
    assert fit.scale_coefficients[1:] == pytest.approx(expected[1:], rel=1e-6)


def test_a_guess_has_the_nll_and_sigmas_of_its_own_gamma():
    columns = generate_columns()
    snapshot = build_snapshot(create_state(columns, weights="w"))
    for name, value in [(SLOPE_X, 0.1), ("x", 1.3), (SIGMA, 2.0)]:
        snapshot = with_guess(
            snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, name, value)
        )
    theta, scale = to_theta(snapshot.guess), snapshot.guess.noise_scale
    sigmas = np.exp(theta[2] + theta[3] * columns["x"] + theta[4] * columns["z"])
    assert (theta[1], theta[3], stats.gmean(sigmas)) == pytest.approx((1.3, 0.1, 2))
    assert snapshot.guess.nll == pytest.approx(compute_nll(columns, theta, columns["w"]))
    assert snapshot.guess.point_nlls.sum() == pytest.approx(snapshot.guess.nll)
    assert scale.compute_row_sigmas(slice(None)) == pytest.approx(sigmas / np.sqrt(columns["w"]))
    assert scale.compute_sigmas_at_predictor_values({"x": 20.0, "w": 4.0}, 1) == pytest.approx(
        np.exp(theta[2] + 20 * theta[3] + theta[4] * columns["z"].mean()) / 2
    )


@pytest.mark.parametrize("name", ["x", SIGMA, SLOPE_X, SCALE_PREFIX + "x^2"])
def test_a_slider_marks_its_best_fit_and_its_conditional_optimum(name):
    snapshot = build_snapshot(create_state(generate_columns(), scale_formula="~ poly(x, 2)"))
    snapshot = with_guess(snapshot, parameter_edits.generate_random_guess(snapshot, np.random.default_rng(1)))
    mapping, (low, high) = snapshot.slider_mapping, snapshot.get_slider_range(name)
    assert low < mapping.compute_slider_coordinate(name, snapshot.best_fit_evaluation) < high

    def compute_nll_at(coordinate):
        guess = mapping.compute_parameters_at_coordinate(name, snapshot.guess, Fraction(coordinate))
        return with_guess(snapshot, guess).guess.nll

    expected = optimize.minimize_scalar(compute_nll_at, (float(low), float(high))).x
    assert float(mapping.compute_best_coordinate_given_others(name, snapshot.guess)) == pytest.approx(
        expected, rel=1e-4
    )


def test_fit_keeps_locked_entries_of_beta_and_gamma():
    columns = generate_columns()
    snapshot = build_snapshot(create_state(columns))
    for name, value in [(SLOPE_Z, -0.1), (INTERCEPT, 1.0)]:
        snapshot = with_guess(
            snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, name, value)
        )
        snapshot = build_snapshot(changes.with_parameter_lock(snapshot.state, snapshot, name, True))
    theta = to_theta(with_guess(snapshot, parameter_edits.fit_unlocked_parameters(snapshot)).guess)
    expected = optimize.minimize(lambda free: compute_nll(columns, [1, *free, -0.1]), [1, 0, 0]).x
    assert theta == pytest.approx([1, *expected, -0.1], abs=1e-5)
    assert snapshot.get_least_squares_fit_given_locks().parameter_count == 3


def test_on_large_data_a_sample_stands_in_until_the_rows_are_read():
    columns = generate_columns(row_count=50_000)
    snapshot = build_snapshot(create_state(columns))
    snapshot = with_guess(snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, SLOPE_X, 0.2))
    expected = compute_nll(columns, to_theta(snapshot.guess))
    assert snapshot.guess.is_nll_approximate
    assert snapshot.guess.excess_nll_over_best_fit == pytest.approx(
        expected - snapshot.best_fit_evaluation.nll, rel=0.05
    )
    snapshot.guess.cache_exact_nll()
    moved = with_guess(snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, "x", 1.1)).guess
    assert not moved.is_nll_approximate
    assert moved.nll == pytest.approx(compute_nll(columns, to_theta(moved)), rel=1e-12)


def test_rows_with_no_scale_variable_are_dropped():
    columns = generate_columns()
    columns["z"][3] = np.nan
    assert build_snapshot(create_state(columns)).least_squares.design.omitted_counts == (("with no z", 1),)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + factor(z)"])
def test_an_unbounded_likelihood_names_its_rows(formula):
    columns = generate_columns() | {"z": np.where(np.arange(120) == 16, 2, np.arange(120) % 2)}
    with pytest.raises(InputError, match="unbounded: the mean can fit row 17 exactly"):
        build_snapshot(create_state(columns, formula, "~ factor(z)"))


def test_sigma_collapses_on_a_level_whose_responses_are_equal():
    columns = generate_columns() | {"z": np.arange(120) < 5}
    columns["y"][:5] = 7
    with pytest.raises(InputError, match="can fit rows 1, 2, 3, 4 and 5 exactly"):
        build_snapshot(create_state(columns, "y ~ z", "~ z"))


def test_a_sigma_too_steep_to_compute_is_not_blamed_on_an_exact_fit():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 2000), 100)
    with pytest.raises(InputError, match=r"too many orders of magnitude.*largest at row 2,001"):
        build_snapshot(
            create_state({"x": x, "y": np.exp(4 * x.clip(0, 1)) * rng.normal(size=2001)}, "y ~ 1", "x")
        )


def test_an_aliased_scale_term_is_left_out():
    columns = generate_columns()
    fit = build_snapshot(create_state(columns | {"z": 2 * columns["x"]})).analysis.scale_fit
    expected = build_snapshot(create_state(columns, scale_formula="x")).analysis.scale_fit
    assert_allclose(fit.scale_coefficients, [*expected.scale_coefficients, np.nan])
    assert fit.aic == pytest.approx(expected.aic)
    assert "“z”" in fit.warnings[0]


def test_other_noise_and_penalties_are_refused():
    state = create_state(generate_columns())
    with pytest.raises(InputError, match="needs Gaussian noise"):
        changes.with_noise(state, "laplace")
    with pytest.raises(InputError, match="needs an unpenalised fit"):
        changes.with_method(state, Method("ridge"))


@pytest.mark.parametrize(("text", "message"), [("~ x - 1", "intercept"), ("~ y", "response")])
def test_an_invalid_scale_formula_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        create_state(generate_columns(), scale_formula=text)


def test_weights_give_sigma_as_a_function_of_x():
    snapshot = build_snapshot(create_example_state("engel", ModelOptions(weights="1/income^2")))
    sigmas = snapshot.ungrouped_density_model_slice.compute_noise_sigmas(
        snapshot.guess.noise_scale, np.array([[500.0], [4000.0]])
    )
    assert sigmas == pytest.approx([500 * 0.0872, 4000 * 0.0872], rel=1e-3)


def test_the_true_scale_standardizes_generated_noise():
    generator = GeneratorParameters(row_count=300, heteroscedasticity=0.8)
    state = changes.with_generator_parameters(create_textbook_state_showing_truth(), generator)
    snapshot = build_snapshot(replace(state, model=replace(state.model, scale_terms=state.model.terms)))
    x, y = (snapshot.table.get_column(name).values for name in "xy")
    sigmas = snapshot.true_noise_scale_if_shown.compute_sigmas_at_predictor_values({"x": x}, len(x))
    constant = build_snapshot(
        changes.with_generator_parameters(state, replace(generator, heteroscedasticity=0))
    )
    assert (y + 5 - x / 2) / sigmas == pytest.approx(constant.table.get_column("y").values + 5 - x / 2)
    assert snapshot.true_parameter_evaluation_if_shown.noise_scale.compute_row_sigmas(
        slice(None)
    ) == pytest.approx(sigmas)


def test_scale_terms_slopes_and_locks_are_saved(tmp_path):
    snapshot = build_snapshot(create_state(generate_columns(), scale_formula="~ z + bs(x, df = 4)"))
    state = changes.with_parameter_lock(snapshot.state, snapshot, SLOPE_Z, True)
    save_document(state, tmp_path / "work.plumb")
    loaded = load_document(tmp_path / "work.plumb")
    assert (loaded.model, loaded.guess, loaded.locks) == (state.model, state.guess, state.locks)

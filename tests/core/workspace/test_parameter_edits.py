"""Sliders, locks, typed values and handles."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import InputError
from core.model.design import INTERCEPT, SIGMA
from core.workspace import changes, parameter_edits
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    fit_exactly,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
    with_guess,
)

slider_fractions = st.fractions(0, 1, max_denominator=100)
# Two predictors with their squares, and the intercept.
term_indices = st.integers(0, 4)


def make_quadratic_case(seed, pivot=True):
    X, y = generate_data(seed, predictor_count=2)
    return (
        build_raw_design(X, 2),
        y,
        make_random_guess_snapshot(replace(make_state(X, y, degree=2), pivot=pivot), seed),
    )


def lock_parameters(snapshot, *names):
    for name in names:
        snapshot = build_snapshot(changes.with_parameter_lock(snapshot.state, snapshot, name, True))
    return snapshot


@given(seeds, st.sets(term_indices, min_size=1), st.booleans())
def test_fit_is_least_squares_on_the_residual_of_the_locked_terms(seed, locked, locks_sigma):
    design, y, start = make_quadratic_case(seed)
    fixed, free = sorted(locked), sorted(set(range(5)) - locked)
    start = lock_parameters(start, *(start.least_squares.terms[j] for j in fixed), *[SIGMA] * locks_sigma)
    expected = start.guess.coefficients.copy()
    expected[free] = np.linalg.lstsq(design[:, free], y - design[:, fixed] @ expected[fixed])[0]

    end = with_guess(start, parameter_edits.fit_unlocked_parameters(start)).guess

    assert [end.exact_coefficients[j] for j in fixed] == [start.guess.exact_coefficients[j] for j in fixed]
    assert_allclose(end.coefficients, expected, 8)
    assert_allclose(
        end.sigma, start.guess.sigma if locks_sigma else math.sqrt(np.mean((y - design @ expected) ** 2))
    )


@pytest.mark.parametrize(("term", "degree", "intercept"), [(0, 8, False), (8, 7, True)])
def test_locking_a_term_at_zero_drops_it_even_on_raw_years(term, degree, intercept):
    years = np.arange(1950.0, 2025.0)
    snapshot = build_snapshot(make_state(years, np.sin(years / 9), degree=8))
    name = snapshot.least_squares.terms[term]
    snapshot = lock_parameters(
        with_guess(snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, name, 0.0)), name
    )
    end = with_guess(snapshot, parameter_edits.fit_unlocked_parameters(snapshot)).guess
    assert_allclose(
        np.delete(end.coefficients, term),
        fit_exactly(years, np.sin(years / 9), degree, intercept).coefficients,
    )


@pytest.mark.parametrize("name", ["x1", "x2"])
def test_a_column_compensates_for_its_locked_duplicate(name):
    X, y = generate_data(predictor_count=1)
    snapshot = build_snapshot(make_state(np.hstack([X, X]), y))
    snapshot = lock_parameters(
        with_guess(snapshot, parameter_edits.build_guess_with_parameter_value(snapshot, name, 7.0)), name
    )
    end = with_guess(snapshot, parameter_edits.fit_unlocked_parameters(snapshot)).guess
    assert_allclose(
        [end.coefficients[1:].sum(), end.rss],
        [snapshot.least_squares.coefficients[1], snapshot.least_squares.rss],
    )


def test_fit_with_nothing_locked_follows_the_best_fit_again():
    snapshot = build_snapshot(create_example_state("textbook"))
    assert snapshot.guess.excess_nll_over_best_fit > 5
    assert (
        with_guess(snapshot, parameter_edits.fit_unlocked_parameters(snapshot)).guess.excess_nll_over_best_fit
        == 0
    )


@given(seeds, st.integers(1, 4), slider_fractions)
def test_a_pivoting_slope_keeps_the_mean_prediction(seed, term_index, fraction):
    design, _, start = make_quadratic_case(seed)
    end = with_guess(
        start,
        parameter_edits.compute_guess_at_slider_fraction(
            start, start.least_squares.terms[term_index], fraction
        ),
    )
    assert_allclose(
        np.mean(design @ end.guess.coefficients), np.mean(design @ start.guess.coefficients), atol=1e-9
    )


@given(seeds, term_indices, slider_fractions, st.booleans())
def test_setting_a_slider_moves_only_that_slider(seed, term_index, fraction, pivot):
    start = make_quadratic_case(seed, pivot)[2]
    name = start.least_squares.terms[term_index]
    end = build_snapshot(
        replace(start.state, guess=parameter_edits.compute_guess_at_slider_fraction(start, name, fraction)),
        gesture_start=start,
    )

    def get_slider_fractions(snapshot):
        return [
            parameter_edits.compute_slider_fraction(
                snapshot, n, snapshot.slider_mapping.compute_slider_coordinate(n, snapshot.guess)
            )
            for n in names
        ]

    names = (*start.least_squares.terms, SIGMA)
    expected = get_slider_fractions(start)
    expected[term_index] = float(fraction)
    assert_allclose(get_slider_fractions(end), expected, atol=1e-12)


@pytest.mark.parametrize(("pivot", "locks"), [(False, ()), (True, (INTERCEPT,))])
def test_without_pivoting_a_slope_moves_alone(pivot, locks):
    start = lock_parameters(make_quadratic_case(0, pivot)[2], *locks)
    end = with_guess(start, parameter_edits.compute_guess_after_slider_step(start, "x1", Fraction(1, 100)))
    assert np.flatnonzero(end.guess.coefficients != start.guess.coefficients).tolist() == [1]


@given(seeds, term_indices, st.booleans())
def test_the_conditional_optimum_makes_the_residual_orthogonal_to_the_step(seed, term_index, pivot):
    design, y, start = make_quadratic_case(seed, pivot)
    name, sliders = start.least_squares.terms[term_index], start.slider_mapping
    end = with_guess(
        start,
        sliders.compute_parameters_at_coordinate(
            name, start.guess, sliders.compute_best_coordinate_given_others(name, start.guess)
        ),
    ).guess
    fitted_change = design @ (end.coefficients - start.guess.coefficients)
    assert_allclose(
        (y - design @ end.coefficients) @ fitted_change / np.linalg.norm(fitted_change), 0, atol=1e-7
    )
    assert end.rss < start.guess.rss


def test_the_conditional_optimum_of_sigma_is_the_root_mean_square_residual():
    design, y, start = make_quadratic_case(0)
    residuals = y - design @ start.guess.coefficients
    assert_allclose(
        math.exp(start.slider_mapping.compute_best_coordinate_given_others(SIGMA, start.guess)),
        math.sqrt(np.mean(residuals**2)),
    )


@pytest.mark.parametrize("pivot", [True, False])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-150, 0), (1e150, 0), (1, 1.7e9)])
def test_every_slider_range_contains_the_best_fit_and_the_guess(unit, offset, pivot):
    X, y = generate_data()
    snapshot = make_random_guess_snapshot(replace(make_state(X * unit + offset, y), pivot=pivot))
    for name in (*snapshot.least_squares.terms, SIGMA):
        low, high = snapshot.get_slider_range(name)
        assert (
            low < snapshot.slider_mapping.compute_slider_coordinate(name, snapshot.best_fit_evaluation) < high
        )
        assert low <= snapshot.slider_mapping.compute_slider_coordinate(name, snapshot.guess) <= high


def test_a_step_is_clamped_to_the_slider_range():
    start = make_quadratic_case(0)[2]
    assert parameter_edits.compute_guess_after_slider_step(
        start, "x1", Fraction(2)
    ) == parameter_edits.compute_guess_at_slider_fraction(start, "x1", Fraction(1))


def test_a_typed_value_stays_as_typed_and_changes_no_other():
    start = make_quadratic_case(0)[2]
    guess = parameter_edits.build_guess_with_parameter_value(start, "x1", 0.1)
    assert guess.coefficients == {**start.guess.parameters.coefficients, "x1": Fraction(1, 10)}


@pytest.mark.parametrize(("name", "value"), [(SIGMA, 0.0), (SIGMA, -1.0), (SIGMA, 1e-300), ("x1", 1e300)])
def test_an_impossible_value_is_refused(name, value):
    with pytest.raises(InputError, match=r"above 0|too far"):
        parameter_edits.build_guess_with_parameter_value(make_quadratic_case(0)[2], name, value)


def test_reset_and_a_random_guess_respect_locks():
    start = lock_parameters(make_quadratic_case(0)[2], "x2", SIGMA)
    for guess in (
        parameter_edits.get_initial_guess(start),
        parameter_edits.generate_random_guess(start, np.random.default_rng(1)),
    ):
        assert (guess.coefficients["x2"], guess.sigma) == (
            start.guess.exact_coefficients[3],
            start.guess.sigma,
        )
        assert guess.coefficients["x1"] != start.guess.exact_coefficients[1]


def test_interpolation_is_exact_at_both_endpoints():
    snapshot = make_quadratic_case(0)[2]
    start, end = snapshot.guess.parameters, snapshot.best_fit_evaluation.parameters
    assert parameter_edits.interpolate_parameters(start, end, 0).coefficients == start.coefficients
    assert parameter_edits.interpolate_parameters(start, end, 1) == end


@pytest.mark.parametrize("degree", [1, 3])
def test_moving_a_handle_moves_the_line_and_no_other_handle(degree):
    start = build_snapshot(create_example_state("cars", ModelOptions(degree=degree)))
    handles = np.linspace(5, 25, degree + 1)
    expected = build_raw_design(handles, degree) @ start.guess.coefficients
    expected[-1] = 120
    end = with_guess(start, parameter_edits.compute_guess_through_dragged_handle(start, handles, degree, 120))
    assert_allclose(build_raw_design(handles, degree) @ end.guess.coefficients, expected, 8)


def test_a_handle_rotates_the_line_about_a_locked_intercept():
    start = lock_parameters(build_snapshot(create_example_state("cars")), INTERCEPT)
    end = with_guess(
        start, parameter_edits.compute_guess_through_dragged_handle(start, np.array([5.0, 25.0]), 1, 120)
    ).guess
    assert end.exact_coefficients[0] == start.guess.exact_coefficients[0]
    assert_allclose(end.coefficients @ [1, 25], 120, 7)


def test_a_guess_is_transferred_to_a_larger_or_smaller_model():
    start = make_random_guess_snapshot(create_example_state("mtcars"))

    def transfer_guess(*predictors):
        model = create_example_state("mtcars", ModelOptions(predictors=predictors)).model
        return build_snapshot(changes.with_model(start.state, start, model)).guess

    intercept, weight, power = start.guess.coefficients
    assert_allclose(transfer_guess("wt", "hp", "qsec").coefficients, [intercept, weight, power, 0])
    assert_allclose(
        transfer_guess("wt").coefficients, [intercept + power * start.table.get_column("hp").mean, weight]
    )

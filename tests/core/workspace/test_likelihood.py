"""The statistics of a guess, against scipy's densities summed over the rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.model.design import SIGMA
from core.workspace import parameter_edits
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
    with_guess,
)


def test_the_rss_term_is_added():
    assert NORMAL_DISTRIBUTION.compute_nll_per_row(np.array([1, -1, 0.5]), 1).sum() == pytest.approx(
        3.882, abs=5e-4
    )


@given(seeds, st.integers(1, 3), st.booleans())
def test_the_statistics_of_a_guess_match_row_by_row_computation(seed, degree, intercept):
    X, y = generate_data(seed)
    snapshot = make_random_guess_snapshot(make_state(X, y, degree=degree, intercept=intercept), seed)
    guess, rows = snapshot.guess, snapshot.analysis.plotted_point_table_rows
    residuals = y - build_raw_design(X, degree, intercept) @ guess.coefficients
    assert_allclose(guess.nll, -stats.norm.logpdf(residuals, scale=guess.sigma).sum())
    assert_allclose(guess.rss, residuals @ residuals)
    assert_allclose(1 - guess.r_squared, guess.rss / np.sum((y - intercept * y.mean()) ** 2))
    assert_allclose(guess.sigma_mle, stats.norm.fit(residuals, floc=0)[1])
    assert_allclose(guess.excess_nll_over_best_fit, guess.nll - snapshot.best_fit_evaluation.nll)
    assert_allclose(guess.weighted_point_residuals, residuals[rows], atol=1e-9)
    assert_allclose(
        guess.likelihood_per_plotted_point, stats.norm.pdf(residuals[rows], scale=guess.sigma), 7, atol=1e-300
    )


def test_the_nll_comes_from_every_row_where_the_likelihood_underflows():
    X, y = generate_data(row_count=50_000)
    guess = make_random_guess_snapshot(make_state(X, y)).guess
    assert_allclose(
        guess.nll, -stats.norm.logpdf(y, build_raw_design(X) @ guess.coefficients, guess.sigma).sum(), 11
    )


@given(seeds, st.sampled_from([1e-5, 1e-2, 1]))
def test_no_guess_is_more_likely_than_the_fit(seed, distance):
    X, y = generate_data(seed)
    far = make_random_guess_snapshot(make_state(X, y), seed)
    near = with_guess(
        far,
        parameter_edits.interpolate_parameters(
            far.best_fit_evaluation.parameters, far.guess.parameters, distance
        ),
    ).guess
    assert near.nll > far.best_fit_evaluation.nll
    assert (
        stats.norm.logpdf(y, build_raw_design(X) @ near.coefficients, near.sigma).sum()
        < far.least_squares.log_likelihood
    )


@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_the_fit_has_the_most_likely_sigma(factor):
    snapshot = build_snapshot(create_example_state("mtcars"))
    assert snapshot.best_fit_evaluation.sigma == snapshot.least_squares.sigma_mle
    assert (
        with_guess(
            snapshot,
            parameter_edits.build_guess_with_parameter_value(
                snapshot, SIGMA, factor * snapshot.best_fit_evaluation.sigma
            ),
        ).guess.excess_nll_over_best_fit
        > 0
    )


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_distance_from_the_fit_has_no_units(unit):
    X, y = generate_data()
    baseline, scaled = (make_random_guess_snapshot(make_state(X, y * factor)).guess for factor in (1, unit))
    assert_allclose(
        [scaled.excess_nll_over_best_fit, scaled.r_squared],
        [baseline.excess_nll_over_best_fit, baseline.r_squared],
    )


def test_a_guess_on_powers_of_raw_years_is_accurate():
    years = np.arange(1950.0, 2025.0)
    snapshot = make_random_guess_snapshot(make_state(years, np.sin(years), degree=15))
    powers = build_raw_design(years.astype(int).astype(object), 15)
    residuals = np.sin(years) - (powers @ np.array(snapshot.guess.exact_coefficients)).astype(float)
    assert_allclose(snapshot.guess.rss, residuals @ residuals, 12)

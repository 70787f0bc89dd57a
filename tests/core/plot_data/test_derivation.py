"""Tests of the derivation's values against sums over the rows and scipy's densities."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

from core.estimators.fit.noise import NOISE_FAMILIES, Noise
from core.model.expression import ColumnReference
from core.plot_data.derivation import (
    DerivationValues,
    format_to_three_digits,
    list_first_two_and_last_indices,
)
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Parameters
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
    with_guess,
)

to_fractions = np.vectorize(Fraction, otypes=[object])


def with_weights(state, name):
    return replace(state, model=replace(state.model, weights=ColumnReference(name)))


def assert_matrices(snapshot, X, y, weights=1):
    """Assert that the derivation's matrices equal exact sums over all rows."""
    derivation, rows, columns = (
        DerivationValues(snapshot.guess),
        list_first_two_and_last_indices(len(y)),
        list_first_two_and_last_indices(X.shape[1]),
    )
    r, weighted_xt = y - X @ np.array(snapshot.guess.exact_coefficients), (X.T * weights)[columns]
    assert_allclose(derivation.normal_equations.displayed_x_columns, X[np.ix_(rows, columns)].T)
    assert_allclose(derivation.normal_equations.displayed_y_values, y[rows])
    assert_allclose(derivation.displayed_residuals, r[rows], 7)
    assert_allclose(derivation.normal_equations.displayed_gram_entries, weighted_xt @ X[:, columns])
    assert_allclose(derivation.normal_equations.displayed_xt_y_entries, weighted_xt @ y, 8)
    assert_allclose(derivation.xt_residuals, weighted_xt @ r, 7)
    assert_allclose(derivation.xt_x_beta, weighted_xt @ (y - r), 7)
    assert_allclose(derivation.rss, (r * weights) @ r)


@settings(max_examples=15)
@given(seeds)
def test_the_matrices_are_those_of_the_raw_columns(seed):
    rng = np.random.default_rng(seed)
    intercept, is_weighted = rng.random(2) < 0.5
    X, y = generate_data(seed, int(rng.integers(8, 30)), int(rng.integers(1, 5)))
    X[:, 0] = np.abs(X[:, 0]) + 0.1
    state = make_state(X, y)
    state = replace(state, model=replace(state.model, intercept=bool(intercept)))
    snapshot = make_random_guess_snapshot(with_weights(state, "x1") if is_weighted else state, seed)
    design = build_raw_design(to_fractions(X), 1, bool(intercept))
    assert_matrices(snapshot, design, to_fractions(y), to_fractions(X[:, 0]) if is_weighted else 1)


def test_raw_years_at_a_high_degree_keep_precision():
    x = np.arange(1950.0, 2020)
    y = 3 + np.sin(x / 9) + np.random.default_rng(0).normal(size=70) / 5
    assert_matrices(
        make_random_guess_snapshot(make_state(x, y, degree=12)),
        build_raw_design(to_fractions(x), 12),
        to_fractions(y),
    )


def test_the_gradient_is_exactly_zero_at_the_best_fit_alone():
    state = make_state(*generate_data())
    best, other = (
        DerivationValues(build_snapshot(state).guess),
        DerivationValues(make_random_guess_snapshot(state).guess),
    )
    assert (
        best.xt_residuals == [0, 0, 0]
        and best.is_least_squares_solution
        and best.xt_x_beta == best.normal_equations.displayed_xt_y_entries
    )
    assert all(other.xt_residuals) and not other.is_least_squares_solution


def test_rounding_error_in_a_zero_sum_is_suppressed():
    snapshot = build_snapshot(make_state(np.array([-0.3, -0.1, 0.1, 0.3]), [1.1, 2.3, 2.9, 4.7]))
    derivation = DerivationValues(with_guess(snapshot, Parameters({}, 1.0)).guess)
    assert derivation.normal_equations.displayed_gram_entries[0][1] == 0 and derivation.xt_x_beta == [0, 0]


def test_sums_that_overflow_a_float_are_formatted():
    x = np.array([1.0, 2, 3, 5]) * 1e160
    assert (
        format_to_three_digits(
            DerivationValues(
                build_snapshot(make_state(x, [1, 3, 2, 5])).guess
            ).normal_equations.displayed_gram_entries[1][1]
        )
        == "3.90e321"
    )


def test_the_squares_add_to_the_nll():
    snapshot = build_snapshot(make_state(np.arange(3.0), [1, -1, 0.5]))
    derivation = DerivationValues(with_guess(snapshot, Parameters({}, 1.0)).guess)
    assert (
        derivation.nll_minus_constant_term,
        round(derivation.nll_constant_term + derivation.nll_minus_constant_term, 3),
    ) == (
        pytest.approx(1.125),
        3.882,
    )


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "distribution"), list(zip(NOISE_FAMILIES, (stats.norm, stats.laplace, stats.t(4)), strict=True))
)
def test_nll_components_match_scipy(kind, distribution, is_weighted):
    X, y = generate_data()
    X[:, 0] = np.abs(X[:, 0]) + 0.1
    state = replace(make_state(X, y), noise=Noise(kind))
    guess = make_random_guess_snapshot(with_weights(state, "x1") if is_weighted else state).guess
    derivation, scales = DerivationValues(guess), guess.sigma / np.sqrt(X[:, 0] ** is_weighted)
    log_densities = distribution.logpdf((y - build_raw_design(X) @ guess.coefficients) / scales) - np.log(
        scales
    )
    assert_allclose(derivation.displayed_row_log_densities, log_densities[[0, 1, -1]])
    assert_allclose(derivation.nll_constant_term, (np.log(scales) - distribution.logpdf(0)).sum())
    assert_allclose(derivation.nll_constant_term + derivation.nll_minus_constant_term, -log_densities.sum())
    assert_allclose(derivation.half_log_weight_sum, is_weighted * np.log(X[:, 0]).sum() / 2)


def test_format_value():
    assert [format_to_three_digits(v) for v in (0.0, -0.25, 30.0, 1234567.0, -1e-5)] == [
        "0",
        "−0.250",
        "30.0",
        "1.23e6",
        "−1.00e−5",
    ]
    assert format_to_three_digits(30.000000000000004, is_fixed=True) == "30"

"""Data on which float64 least squares is usually inaccurate, compared with 400-digit arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from tests.core.support import assert_allclose, assert_same_fit, fit_exactly, generate_data, seeds

exponents = st.sampled_from([-150, -40, -9, 0, 9, 40, 150])


def generate_noise(row_count, seed=0):
    return np.random.default_rng(seed).normal(size=row_count)


def assert_exact(X, y, digits=11, **model):
    assert_same_fit(core.ols(X, y, **model), fit_exactly(X, y, **model), digits)


@given(seeds, st.tuples(exponents, exponents, exponents), exponents, st.booleans())
def test_units_change_nothing_but_the_units(seed, x_exponents, y_exponent, intercept):
    X, y = generate_data(seed)
    x_units, y_unit = 10.0 ** np.array(x_exponents), 10.0**y_exponent
    baseline, scaled = (
        core.ols(X, y, intercept=intercept),
        core.ols(X * x_units, y * y_unit, intercept=intercept),
    )
    units = y_unit / np.append([1.0] * intercept, x_units)
    assert_allclose(scaled.coefficients / units, baseline.coefficients, 10)
    assert_allclose(scaled.standard_errors / units, baseline.standard_errors, 10)
    assert_allclose(
        [scaled.r_squared, scaled.f, *scaled.p_values], [baseline.r_squared, baseline.f, *baseline.p_values]
    )
    assert_allclose(scaled.log_likelihood + len(y) * math.log(y_unit), baseline.log_likelihood)


@given(seeds, st.sampled_from([2_000, 1.7e9, -1.7e12]), st.sampled_from([0, 1.7e9]), st.integers(1, 3))
def test_offsets_change_neither_the_rank_nor_the_residuals(seed, x_offset, y_offset, degree):
    X, y = (
        np.round(values * 16) / 16 for values in generate_data(seed)
    )  # So that adding the offset is exact.
    baseline, shifted = core.ols(X, y, degree=degree), core.ols(X + x_offset, y + y_offset, degree=degree)
    assert shifted.rank == baseline.rank
    assert_allclose(shifted.residuals, baseline.residuals, atol=1e-9)
    assert_allclose(
        [shifted.rss, shifted.r_squared, shifted.f], [baseline.rss, baseline.r_squared, baseline.f], 11
    )
    assert_allclose(shifted.t_values[degree::degree], baseline.t_values[degree::degree])


@pytest.mark.parametrize("degree", [2, 8, 15, 20])
def test_powers_of_raw_years(degree):
    years = np.arange(1950.0, 2025.0)
    assert_exact(years, np.sin(years / 9) + 0.1 * generate_noise(len(years)), 12, degree=degree)


@pytest.mark.parametrize("degree", [1, 4])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unit", [1, 1e3, 1e9], ids=["seconds", "milliseconds", "nanoseconds"])
def test_unix_times(unit, intercept, degree):
    seconds = np.arange(0, 900, 22.5)
    assert_exact(
        (1.7e9 + seconds) * unit, seconds / 100 + generate_noise(40), degree=degree, intercept=intercept
    )


@pytest.mark.parametrize("gap", [1e-4, 1e-8])
@pytest.mark.parametrize("row_count", [40, 8_000])
def test_nearly_equal_columns_are_both_estimated(gap, row_count):
    x = generate_noise(row_count)
    X, y = np.column_stack([x, x + gap * generate_noise(row_count, 1)]), x + generate_noise(row_count, 2)
    fit, exact = core.ols(X, y), fit_exactly(X, y)
    assert_allclose(fit.coefficients, exact.coefficients, 10)
    assert_allclose(fit.standard_errors, exact.standard_errors, 6)


@pytest.mark.parametrize(
    ("degree", "noise_scale"),
    [
        (1, 1e-11),
        (5, 1e-6),
        (2, 1e-11),
        (5, 1e-11),
    ],
)
def test_small_noise_is_not_reported_as_a_perfect_fit(degree, noise_scale):
    x = np.linspace(-1, 2, 40)
    assert_exact(x, np.polyval(np.ones(degree + 1), x) + noise_scale * generate_noise(40), degree=degree)


@pytest.mark.parametrize(("decades", "degree"), [(3, 4), (6, 4), (3, 10), (6, 8), (6, 20)])
def test_powers_of_a_predictor_that_spans_decades(decades, degree):
    x = np.logspace(0, decades, 50)
    assert_exact(x, np.log(x) + 0.1 * generate_noise(50), 8, degree=degree)


@pytest.mark.parametrize(
    ("outlier_x", "degree"),
    [
        (1e12, 1),
        (1e3, 3),
        (99_999, 3),
        (1e9, 2),
        (100, 8),
        (9_999, 5),
        (1e9, 3),
        (10, 20),
    ],
)
def test_one_extreme_x_does_not_reduce_accuracy(outlier_x, degree):
    x = np.append(np.linspace(0, 1, 30), outlier_x)
    assert_exact(x, np.append(np.sin(3 * x[:-1]), 0) + 0.1 * generate_noise(31), 7, degree=degree)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_a_large_column_that_is_zero_in_all_but_a_few_rows(scale):
    x, y = np.zeros(12_000), generate_noise(12_000)
    x[[5, 7, 4_001]] = np.array([1.5, -2.25, 0.7]) * scale
    assert_exact(x, y, 10)


def test_large_data_with_an_outlier_in_the_first_row():
    x, y = generate_noise(12_000), generate_noise(12_000, 1)
    x[0], y[0] = 1e11, 2e11
    assert_exact(x, y, 9)


def test_large_data_that_is_fitted_almost_exactly():
    x = generate_noise(12_000)
    assert_exact(x, 3 + 2 * x + 1e-10 * generate_noise(12_000, 1), 10)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_powers_that_overflow_while_their_coefficients_do_not(scale):
    X, y = generate_data(predictor_count=1)
    assert_exact(X * scale, y * scale, degree=3)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_coefficient_outside_the_float64_range_is_rejected(scale):
    X, y = generate_data(predictor_count=1)
    with pytest.raises(core.InputError, match="Rescale"):
        _ = core.ols(X * scale, y, degree=3).coefficients

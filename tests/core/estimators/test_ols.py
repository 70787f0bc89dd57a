"""`core.ols` on ordinary data, against statsmodels and the definition of least squares."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import core
from tests.core.support import assert_allclose, build_raw_design, generate_data, seeds


def assert_agrees_with_statsmodels(X, y, degree=1, intercept=True):
    fit = core.ols(X, y, degree=degree, intercept=intercept)
    reference = sm.OLS(y, build_raw_design(X, degree, intercept), hasconst=intercept).fit(method="qr")
    pairs = [
        (fit.coefficients, reference.params),
        (fit.standard_errors, reference.bse),
        (fit.t_values, reference.tvalues),
        (fit.confidence_intervals(0.9), reference.conf_int(0.1)),
        (fit.fitted_values, reference.fittedvalues),
        ([fit.rss, fit.sigma**2, fit.sigma_mle**2], [reference.ssr, reference.scale, reference.ssr / len(y)]),
        (
            [fit.r_squared, fit.adj_r_squared, fit.f],
            [reference.rsquared, reference.rsquared_adj, reference.fvalue],
        ),
        # statsmodels does not count σ as a parameter.
        (
            [fit.log_likelihood, fit.aic, fit.bic],
            [reference.llf, reference.aic + 2, reference.bic + math.log(len(y))],
        ),
    ]
    for actual, expected in pairs:
        assert_allclose(actual, expected, 8, atol=1e-10)
    assert_allclose([*fit.p_values, fit.f_p], [*reference.pvalues, reference.f_pvalue], 7, atol=1e-300)
    assert fit.warnings == ()


@given(seeds, st.integers(15, 60), st.integers(1, 4), st.integers(1, 2), st.booleans())
def test_every_statistic_agrees_with_statsmodels(seed, row_count, predictor_count, degree, intercept):
    assert_agrees_with_statsmodels(*generate_data(seed, row_count, predictor_count), degree, intercept)


@pytest.mark.parametrize(
    ("row_count", "predictor_count"), [(9_001, 3), (70_001, 3), (130_003, 8), (400, 150)]
)
def test_large_fits_agree_with_statsmodels(row_count, predictor_count):
    assert_agrees_with_statsmodels(*generate_data(1, row_count, predictor_count))


@pytest.mark.parametrize("degree", [1, 3])
def test_the_blocked_and_threaded_path_equals_the_small_one(degree):
    X, y = generate_data(2, row_count=101)
    copy_count = 2_503  # Repeating every row changes no estimate, and multiplies the RSS.
    small = core.ols(X, y, degree=degree)
    large = core.ols(np.repeat(X, copy_count, axis=0), np.repeat(y, copy_count), degree=degree)
    assert_allclose(large.coefficients, small.coefficients, 10)
    assert_allclose(large.rss, copy_count * small.rss, 11)
    assert_allclose(
        large.standard_errors / large.sigma * math.sqrt(copy_count), small.standard_errors / small.sigma, 10
    )


def test_the_digits_do_not_depend_on_the_number_of_cores(monkeypatch):
    X, y = generate_data(3, row_count=260_000)
    results = []
    for core_count in (1, 8):
        monkeypatch.setattr("os.process_cpu_count", lambda core_count=core_count: core_count)
        results.append(core.ols(X, y).coefficients.tolist())
    assert results[0] == results[1]


@given(seeds, st.integers(1, 3), st.booleans())
def test_the_residual_is_orthogonal_to_every_column(seed, degree, intercept):
    X, y = generate_data(seed)
    design = build_raw_design(X, degree, intercept)
    residuals = core.ols(X, y, degree=degree, intercept=intercept).residuals
    assert_allclose(residuals @ design / np.linalg.norm(design, axis=0), 0, atol=1e-10)


@given(seeds)
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    X, y = generate_data(seed)
    rows = np.random.default_rng(seed).permutation(len(y))
    assert_allclose(core.ols(X[rows, ::-1], y[rows]).coefficients[:0:-1], core.ols(X, y).coefficients[1:], 14)


def test_lists_integers_and_data_frames_are_accepted():
    fit = core.ols([0, 1, 2, 3], [[1], [3], [4], [8]])
    assert_allclose(fit.coefficients, [0.7, 2.2], 14)
    frame = pd.DataFrame({"dose": [0, 1, 2, 3], "treated": [True, False, False, True]})
    assert core.ols(frame, pd.Series([1, 3, 4, 8])).terms == ("(Intercept)", "dose", "treated")


def test_the_input_arrays_are_not_modified():
    X, y = generate_data()
    X = np.asfortranarray(X)
    originals = X.copy(), y.copy()
    core.ols(X, y, degree=2)
    assert np.array_equal(X, originals[0])
    assert np.array_equal(y, originals[1])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2], {}, "length N"),
        (np.ones((3, 2, 2)), [1, 2, 3], {}, "N × k"),
        (["a", "b", "c"], [1, 2, 3], {}, "real numbers"),
        ([1j, 2, 3], [1, 2, 3], {}, "complex"),
        ([1, 2, 3], [1, None, 3], {}, "“y” holds nan in row 2"),
        (np.ma.masked_equal([1, 2, 3], 3), [1, 2, 4], {}, "row 3"),
        (np.array([0, "NaT", 4], "m8[D]"), [1, 2, 4], {}, "real numbers"),
        ([1, 2, 3], [1, 2, 4], {"degree": 0}, "degree"),
        (np.empty((3, 0)), [1, 2, 4], {"intercept": False}, "intercept"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(X, y, options, message):
    with pytest.raises(core.InputError, match=message):
        core.ols(X, y, **options)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("row_count", [20, 260_000])
def test_one_bad_cell_is_named_however_large_the_data(value, row_count):
    X, y = generate_data(row_count=row_count)
    X[7, 1] = value
    with pytest.raises(core.InputError, match=r"“x2” holds .* in row 8\b"):
        core.ols(X, y)


@pytest.mark.parametrize("level", [0, 1, 95])
def test_a_confidence_level_must_be_between_0_and_1(level):
    with pytest.raises(core.InputError, match="between 0 and 1"):
        core.ols(*generate_data()).confidence_intervals(level)

"""Degenerate data yields the statistics that are defined, and a warning for the others."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import core
from core.estimators.fit.covariance import CovarianceOptions, compute_covariance
from core.io.report.fit_statistics import format_json_report
from core.io.report.text import format_text_report
from core.model import editing
from core.model.design import SIGMA
from core.model.rows import build_design_from_usable_rows
from core.plot_data.density_surface import compute_density_axis_max
from core.plot_data.residual_histograms import get_full_or_sample_histogram
from core.statistics.inference.summary import InferenceSummary
from core.util.errors import Cancelled
from core.workspace import parameter_edits
from core.workspace.initial_state import create_example_state
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    fit_exactly,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    run_cli,
    seeds,
    with_guess,
)

small_tables = arrays(
    float,
    st.tuples(st.integers(1, 7), st.integers(2, 5)),
    elements=st.sampled_from([0, 1, 2, -3, 0.5]),
    fill=st.nothing(),
)


def join_warnings(fit):
    return " ".join(fit.warnings)


def test_no_rows():
    with pytest.raises(core.InputError, match="no observations"):
        core.ols([], [])


@pytest.mark.parametrize(("row_count", "predictor_count"), [(1, 1), (2, 1), (3, 2), (3, 3), (5, 40)])
def test_too_few_rows_are_interpolated(row_count, predictor_count):
    X, y = generate_data(0, row_count, predictor_count)
    fit = core.ols(X, y)
    assert "Too few observations" in join_warnings(fit)
    assert (fit.rank, fit.rss, fit.sigma, fit.log_likelihood) == (row_count, 0, None, None)
    assert np.isnan(fit.standard_errors).all()
    assert_allclose(build_raw_design(X) @ np.nan_to_num(fit.coefficients), y)


def test_three_rows_are_enough_for_a_line():
    fit = core.ols([0, 1, 2], [0, 2, 1])
    assert_allclose([*fit.coefficients, fit.rss], [0.5, 0.5, 1.5], 14)
    assert fit.warnings == ()


@pytest.mark.parametrize("value", [0, 0.1, 1.7e9 + 0.1, 1e-150, 1e150])
@pytest.mark.parametrize("row_count", [30, 12_000])
def test_a_constant_column_is_reported_as_aliased(value, row_count):
    X, y = generate_data(row_count=row_count, predictor_count=2)
    fit = core.ols(np.insert(X, 1, value, axis=1), y)
    assert "“x2” is constant" in join_warnings(fit)
    assert_allclose(fit.coefficients, np.insert(core.ols(X, y).coefficients, 2, np.nan))


def test_a_column_of_ones_is_equivalent_to_the_intercept():
    X, y = generate_data()
    assert_allclose(
        core.ols(build_raw_design(X), y, intercept=False).coefficients, core.ols(X, y).coefficients, 13
    )


@pytest.mark.parametrize("value", [0, 0.1, -1e150])
def test_a_constant_response(value):
    fit = core.ols(generate_data()[0], np.full(30, value))
    assert "“y” is constant" in join_warnings(fit)
    assert fit.coefficients.tolist() == [value, 0, 0, 0]
    assert (fit.r_squared, fit.f, fit.log_likelihood) == (None, None, None)


@pytest.mark.parametrize("row_count", [10, 260_000])
@pytest.mark.parametrize(("offset", "degree"), [(0, 1), (1.7e9, 1), (0, 3)])
def test_a_perfect_fit_is_detected_despite_rounded_data(row_count, offset, degree):
    X = generate_data(row_count=row_count, predictor_count=2)[0]
    fit = core.ols(X + offset, 0.1 + 0.3 * X[:, 0] ** degree - 0.7 * X[:, 1], degree=degree)
    assert "perfect fit" in join_warnings(fit)
    assert (fit.rss, fit.sigma, fit.r_squared) == (0, 0, 1)
    assert (fit.log_likelihood, fit.aic, fit.bic, fit.f) == (None,) * 4


@given(seeds, st.sampled_from([1e-150, 1e-3, 1, 1e150]), st.sampled_from([0, 32, 1.7e9]))
def test_a_dependent_column_is_named_with_its_sources_in_any_units(seed, unit, offset):
    X, y = generate_data(seed)
    fit = core.ols(np.column_stack([X, (0.1 * X[:, 0] - 3 * X[:, 2] + offset) * unit]), y)
    assert list(fit.dependent) == ["x4"]
    assert set(fit.dependent["x4"]) == {"x1", "x3", *["(Intercept)"] * bool(offset)}
    assert "“x4” is an exact combination of “x1”" in join_warnings(fit)
    reduced = core.ols(X, y)
    assert_allclose(fit.coefficients, [*reduced.coefficients, np.nan])
    assert_allclose(fit.standard_errors, [*reduced.standard_errors, np.nan])
    assert_allclose([fit.aic, fit.f], [reduced.aic, reduced.f])


def test_a_duration_depends_on_its_two_unix_times():
    start, duration = 1.7e9 + 1e3 * generate_data()[0][:, 0], generate_data()[1]
    fit = core.ols(np.column_stack([start, start + duration, duration]), generate_data(1)[1])
    assert fit.dependent == {"x3": ("x1", "x2")}


def test_a_duplicate_column_is_a_multiple():
    X, y = generate_data(predictor_count=1)
    assert "“x2” is an exact multiple of “x1”" in join_warnings(core.ols(np.hstack([X, X]), y))


@pytest.mark.parametrize("values", [[0, 1], [0.1, 0.2, 0.7], [2001, 2002, 2010, 2024]])
@pytest.mark.parametrize("degree", [4, 12, 20])
def test_few_distinct_values_support_few_powers(values, degree):
    x, y = np.resize(values, 30), generate_data()[1]
    fit, exact = core.ols(x, y, degree=degree), fit_exactly(x, y, len(values) - 1)
    assert fit.rank == len(values)
    assert_allclose(fit.coefficients[: fit.rank], exact.coefficients)
    assert_allclose(fit.standard_errors[: fit.rank], exact.standard_errors)


def test_values_that_differ_only_by_rounding_count_as_one():
    y = generate_data()[1]
    assert core.ols(np.resize([0.3, 0.1 + 0.2], 30), y).rank == 1
    assert core.ols(np.resize([0.3, 0.1 + 0.2, 1], 30), y, degree=2).rank == 2


def test_a_shifted_copy_of_monthly_years_is_dependent():
    years = np.arange(12 * 1024) / 12
    assert core.ols(np.column_stack([years, years + 1e12]), generate_data(row_count=len(years))[1]).rank == 2


def test_a_square_that_is_also_a_column_is_aliased_once():
    x, y = np.arange(30.0), generate_data()[1]
    fit = core.ols(np.column_stack([x, x**2]), y, degree=2)
    assert fit.dependent == {"x2": ("x1^2",)}
    exact = fit_exactly(np.column_stack([x, x**2, x**4]), y)
    assert_allclose(np.delete(fit.coefficients, 3), exact.coefficients)
    assert_allclose(np.delete(fit.standard_errors, 3), exact.standard_errors)


@settings(max_examples=200)
@given(small_tables, st.integers(1, 3), st.booleans())
def test_any_small_table_has_numpys_rank_and_fitted_values(table, degree, intercept):
    X, y = table[:, :-1], table[:, -1]
    fit, design = core.ols(X, y, degree=degree, intercept=intercept), build_raw_design(X, degree, intercept)
    fitted = design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]
    assert fit.rank == np.linalg.matrix_rank(design)
    assert_allclose(design @ np.nan_to_num(fit.coefficients), fitted, atol=1e-9)
    assert_allclose(fit.rss, np.sum((y - fitted) ** 2), atol=1e-15)
    assert fit.is_perfect == np.allclose(y, fitted)
    summary = InferenceSummary.from_covariance(fit, compute_covariance(fit, CovarianceOptions()))
    assert "nan" not in format_text_report(summary, "table")
    report = json.loads(format_json_report(summary))
    assert fit.warnings or None not in [*report["standard_errors"], report["aic"], report["r_squared"]]


@given(small_tables, st.integers(1, 2), st.booleans())
def test_any_small_table_has_valid_sliders_and_plots(table, degree, intercept):
    snapshot = make_random_guess_snapshot(
        make_state(table[:, :-1], table[:, -1], degree=degree, intercept=intercept)
    )
    for name in (*snapshot.least_squares.terms, SIGMA):
        low, high = snapshot.get_slider_range(name)
        assert low < high
        updated = with_guess(snapshot, parameter_edits.compute_guess_at_slider_fraction(snapshot, name, 1))
        assert np.isfinite(
            [
                updated.guess.nll,
                compute_density_axis_max(updated),
                *updated.guess.likelihood_per_plotted_point,
            ]
        ).all()
        assert get_full_or_sample_histogram(updated, updated.guess).row_count == len(table)


@pytest.mark.parametrize("power", [-150, 150])
@pytest.mark.parametrize("method", [[], ["--method", "ridge", "--penalty", 0]])
def test_an_rss_beyond_any_float_is_printed_and_is_never_0(power, method, tmp_path):
    rows = [f"{x},{y}e{power},1e{power}" for x, y in enumerate([1, 3, 2, 4])]
    (path := tmp_path / "far.csv").write_text("\n".join(["x,y,w", *rows]))
    command = ("fit", path, "--formula", "y ~ x", "--weights", "w", *method)
    # The residuals are ±0.3 and ±0.9.
    assert f" 1.80000e{3 * power:+}\n" in run_cli(*command).stdout
    assert run_cli(*command, "--json").json_output["rss"] is None


def test_building_interaction_terms_can_be_cancelled():
    state = create_example_state("longley")
    model = editing.with_full_polynomial(state.model, state.source.data, 3, has_interactions=True)

    def cancel(_):
        raise Cancelled

    with pytest.raises(Cancelled):
        build_design_from_usable_rows(state.source.data, model, progress=cancel)

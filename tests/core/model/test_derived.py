"""Lags, differences and calendar terms, against pandas and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies

from core.data.overlay import Overlay, RowSet
from core.estimators.fit.ols import fit_design
from core.model.editing import BasisKind, ColumnTransform, get_basis_kind
from core.model.formula import parse_expression, parse_formula
from core.model.rows import build_design_from_usable_rows
from core.model.series_editing import infer_seasonal_cycle_from_dates, with_differences, with_seasonal_term
from core.model.terms import Polynomial
from core.util.errors import InputError
from tests.core.series_support import convert_to_table, generate_series
from tests.core.support import assert_allclose, seeds


def fit_formula(formula, frame, overlay=Overlay()):  # noqa: B008
    table = overlay.apply_edits_to_table(convert_to_table(frame))
    exclusions = overlay.build_deleted_and_excluded_masks(table.row_count)
    return fit_design(build_design_from_usable_rows(table, parse_formula(formula, table), exclusions))


def evaluate_column(text, frame):
    table = convert_to_table(frame)
    return table.get_column(parse_expression(text, table).column)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), np.arange(60) * 7 % 60])
def test_nested_lags_follow_the_date_in_any_row_order(rows):
    frame = generate_series()
    fit = fit_formula("diff(log(y)) ~ diff(x) + lag(diff(x), 2) + lag(y)", frame.iloc[rows])
    expected = smf.ols("np.log(y).diff() ~ x.diff() + x.diff().shift(2) + y.shift()", frame).fit()
    assert fit.terms == ("(Intercept)", "diff(x)", "lag(diff(x), 2)", "lag(y)")
    assert_allclose(fit.coefficients, expected.params)
    assert fit.design.omitted_rows_note == (
        "3 rows left out: 1 with no diff(log(y)) and 2 with no lag(diff(x), 2)."
    )


def test_lag_reads_excluded_and_incomplete_rows_but_skips_deleted_ones():
    frame = generate_series()
    frame.loc[5, "y"], frame.loc[30, "date"] = np.nan, pd.NaT
    overlay = Overlay(
        excluded=RowSet().with_rows_added_or_removed([10]), deleted=RowSet().with_rows_added_or_removed([20])
    )
    expected = frame.drop(20).assign(previous=lambda kept: kept.x.shift()).drop(10)
    assert_allclose(
        fit_formula("y ~ lag(x)", frame, overlay).coefficients, smf.ols("y ~ previous", expected).fit().params
    )


@pytest.mark.parametrize(
    "times",
    [
        {"Year": [2003, 2002, 2001, 2000]},
        {"year": [2001, 2001, 2000, 2000], "quarter": [2, 1, 4, 3]},
        {"period": [4, 3, 2, 1]},
    ],
)
def test_lag_follows_numeric_time_columns(times):
    frame = pd.DataFrame({**times, "x": [40, 30, 20, 10]})
    assert_allclose(evaluate_column("lag(x)", frame).values, [30, 20, 10, np.nan])


@settings(max_examples=20)
@given(seeds, strategies.integers(1, 70))
def test_shifts_and_calendar_parts_match_pandas(seed, lag):
    rng = np.random.default_rng(seed)
    hours = rng.choice(2_000_000, 60, replace=False) - 1_000_000
    frame = pd.DataFrame({"date": pd.to_datetime(hours, unit="h"), "x": rng.normal(size=60)})
    ordered, dates = frame.sort_values("date").x, frame.date.dt
    assert_allclose(evaluate_column(f"lag(x, {lag})", frame).values, ordered.shift(lag).sort_index())
    assert_allclose(evaluate_column(f"diff(x, lag = {lag})", frame).values, ordered.diff(lag).sort_index())
    expected = {
        "year": dates.year.astype(str),
        "quarter": "Q" + dates.quarter.astype(str),
        "month": dates.month_name().str[:3],
        "weekday": dates.day_name().str[:3],
    }
    for function, texts in expected.items():
        column = evaluate_column(f"{function}(date)", frame)
        assert list(map(column.format_value, column.values)) == list(texts)


def test_calendar_levels_are_in_calendar_order():
    frame = generate_series()
    fit = fit_formula("y ~ month(date) + factor(year(date))", frame)
    assert fit.terms[1:4] == ("month(date)[Feb]", "month(date)[Mar]", "month(date)[Apr]")
    assert fit.terms[12] == "year(date)[1968]"
    assert_allclose(fit.coefficients, smf.ols("y ~ C(date.dt.month) + C(date.dt.year)", frame).fit().params)


def test_columns_named_like_the_functions_keep_working():
    frame = generate_series().assign(month=np.arange(60) % 7, lag=np.arange(60) % 5, diff=np.arange(60) % 3)
    fit = fit_formula("y ~ month + lag + diff + lag(lag) + diff(month)", frame)
    assert fit.terms[1:] == ("month", "lag", "diff", "lag(lag)", "diff(month)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ month(x)", "needs a date"),
        ("y ~ lag(x, -1)", "integer from 1"),
        ("y ~ lag(x, 1.5)", "integer from 1"),
        ("y ~ lag(2)", "needs a column"),
        ("y ~ diff(month(date))", "holds text"),
        ("y ~ lag(x, 60)", "60 with no lag"),
        ("y ~ diff(log(x - 100))", "finite"),
        ("diff(y) ~ diff(y)", "This is the response"),
    ],
)
def test_invalid_formula_names_the_cause(formula, message):
    with pytest.raises(InputError, match=message):
        fit_formula(formula, generate_series())


@pytest.mark.parametrize(
    ("terms", "expected"), [("lag(x)", True), ("year(date)", True), ("month(date)", False)]
)
def test_lags_and_trends_are_time_terms(terms, expected):
    assert fit_formula(f"y ~ {terms}", generate_series()).design.has_time_terms == expected


def test_time_that_restarts_with_each_group_is_refused():
    panel = (
        generate_series()
        .drop(columns="date")
        .assign(Time=np.arange(60) % 20, chick=np.repeat(list("abc"), 20))
    )
    with pytest.raises(InputError, match="“Time” restarts with each “chick”"):
        fit_formula("y ~ lag(y)", panel)
    with pytest.raises(InputError, match=r"“age” restarts with each “seed”.* lagged within each “seed”"):
        fit_formula("y ~ lag(y)", panel[["y"]].assign(age=panel.Time, seed=np.repeat([3, 5, 9], 20)))


def test_repeated_dates_are_refused_for_lags_only():
    panel = pd.concat([generate_series()] * 2)
    with pytest.raises(InputError, match="“date” is 1967-03-01 in both row 1 and row 61, as in a panel"):
        fit_formula("y ~ lag(x)", panel)
    assert fit_formula("y ~ quarter(date)", panel).n == 120
    # The builder asks for this while the fit of a large table is still pending.
    variable = Polynomial(ColumnTransform.LAG.build_expression("x"))
    assert get_basis_kind(variable, convert_to_table(panel)) is BasisKind.POLYNOMIAL


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(y) ~ date + x + month(date)", "diff(log(y)) ~ diff(x) + month(date)"),
        ("y ~ poly(x, 2) + poly(date, 2)", "diff(y) ~ diff(x) + diff(x^2) + date"),
        ("y ~ x:lag(x) - 1", "diff(y) ~ diff(x*lag(x)) - 1"),
        ("y ~ bs(x, 4)", None),
    ],
)
def test_first_differences(formula, expected):
    table = convert_to_table(generate_series())
    model = with_differences(parse_formula(formula, table), table)
    assert (model and model.formula) == expected


@pytest.mark.parametrize(
    ("frequency", "function", "period"),
    [("MS", "month", 12), ("QS", "quarter", 4), ("D", "weekday", 7), ("B", "weekday", 5)],
)
def test_seasonal_term_suits_the_spacing_of_the_dates(frequency, function, period):
    table = convert_to_table(generate_series(frequency=frequency))
    model = with_seasonal_term(parse_formula("y ~ x", table), table)
    assert (model.formula, infer_seasonal_cycle_from_dates(table).period) == (
        f"y ~ x + {function}(date)",
        period,
    )
    assert with_seasonal_term(model, table) is None

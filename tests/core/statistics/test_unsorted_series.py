"""A dated series gives the same results in any row order."""

import calendar
import runpy

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from core.data.table import Column, ColumnKind
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.io.export.writer import write_export
from core.io.report.notes import describe_date_units_and_lag_order
from core.statistics.sampling.bootstrap import BootstrapSource
from core.util.arrays import ignore_progress
from core.workspace.analysis import compute_least_squares
from tests.core.dependent_data import generate_series, make_table_state
from tests.core.statistics.test_diagnostics import run_all_checks

ROW_COUNT, LAG = 300, 6
NEWEY_WEST = CovarianceOptions(CovarianceKind.NEWEY_WEST, LAG)
SERIES = generate_series(np.random.default_rng(0), ROW_COUNT, 0.7)
SERIES["x"][40] = np.nan
SORTED, SHUFFLED = np.arange(ROW_COUNT), np.random.default_rng(1).permutation(ROW_COUNT)


def make_dated_state(order, formula="y ~ x"):
    columns = {name: values[order] for name, values in SERIES.items()}
    return make_table_state(formula, NEWEY_WEST, date=Column("date", order * 1.0, ColumnKind.DATE), **columns)


def compute_expected_errors():
    model = sm.OLS(SERIES["y"], sm.add_constant(SERIES["x"]), missing="drop")
    return model.fit(cov_type="HAC", cov_kwds={"maxlags": LAG}).bse


@pytest.mark.parametrize("order", [SORTED[::-1], SHUFFLED])
def test_newey_west_errors_follow_the_date(order, monkeypatch):
    monkeypatch.setattr("core.model.design.BLOCK_CELLS", 100)
    covariance = compute_covariance(compute_least_squares(make_dated_state(order)), NEWEY_WEST)
    assert_allclose(covariance.standard_errors, compute_expected_errors(), 1e-10)


def test_newey_west_errors_follow_a_year_and_a_month_name():
    years, months = np.divmod(SHUFFLED, 12)
    names, codes = np.unique_inverse(np.array(calendar.month_name[1:])[months])
    month = Column("Month", codes * 1.0, ColumnKind.CATEGORY, tuple(names.tolist()))
    columns = {name: values[SHUFFLED] for name, values in SERIES.items()}
    fit = compute_least_squares(make_table_state(Year=1990 + years, Month=month, **columns))
    assert_allclose(compute_covariance(fit, NEWEY_WEST).standard_errors, compute_expected_errors(), 1e-10)


def test_the_order_is_reported_only_if_the_file_is_unsorted():
    assert "in order of date" in describe_date_units_and_lag_order(make_dated_state(SHUFFLED))
    assert not describe_date_units_and_lag_order(make_dated_state(SORTED))


def test_an_exported_script_follows_the_date(tmp_path):
    path = write_export(make_dated_state(SHUFFLED), tmp_path / "fit.py").paths[0]
    assert_allclose(runpy.run_path(str(path))["fit"].bse, compute_expected_errors(), 1e-8)


def test_bootstrap_blocks_follow_the_date():
    expected, actual = (
        BootstrapSource(compute_least_squares(make_dated_state(order)), 0, NEWEY_WEST, ignore_progress)
        .draw_and_fit_sample_batch(0, ignore_progress)
        .rss
        for order in (SORTED, SHUFFLED)
    )
    assert_allclose(actual, expected)


def test_the_checks_do_not_depend_on_the_row_order():
    expected, actual = (
        [(c.message, c.statistics_text) for c in run_all_checks(make_dated_state(order, "y ~ date")).values()]
        for order in (SORTED, SHUFFLED)
    )
    assert actual == expected

"""The residuals' autocorrelation function, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies
from statsmodels.tsa.stattools import acf

from core.statistics.diagnostics.autocorrelation import (
    compute_autocorrelations,
    compute_residual_autocorrelation,
)
from core.statistics.diagnostics.diagnosis import compute_ols_diagnostics
from core.workspace.snapshot import build_snapshot
from tests.core.series_support import generate_series, make_series_state
from tests.core.support import assert_allclose, seeds


def compute_state_autocorrelation(state):
    snapshot = build_snapshot(state)
    residuals = compute_ols_diagnostics(snapshot.least_squares).residuals_vs_fitted.y.values
    return compute_residual_autocorrelation(snapshot.table, snapshot.least_squares.design, residuals)


@settings(max_examples=25)
@given(seeds, strategies.integers(4, 300), strategies.sampled_from([1e-180, 1, 1e180]))
def test_autocorrelations_match_statsmodels_at_any_scale(seed, row_count, scale):
    series = np.random.default_rng(seed).normal(size=row_count).cumsum()
    expected = acf(series, nlags=row_count // 2, fft=False)[1:]
    assert_allclose(compute_autocorrelations(series * scale, row_count // 2), expected, atol=1e-12)


def test_residuals_follow_the_date_and_an_excluded_row_leaves_a_gap():
    frame = generate_series()
    shuffled = frame.iloc[np.arange(60) * 7 % 60]
    result = compute_state_autocorrelation(make_series_state("y ~ x", shuffled, excluded=[3]))
    residuals = smf.ols("y ~ x", frame.drop(21)).fit().resid.reindex(frame.index)
    assert_allclose(result.correlations, acf(residuals, nlags=26, missing="conservative")[1:], atol=1e-12)
    assert (result.time_column_name, result.period) == ("date", 12)
    assert result.band_half_width == pytest.approx(1.96 / 59**0.5)


def test_lags_cover_two_years_of_weeks():
    result = compute_state_autocorrelation(make_series_state("y ~ x", generate_series(300, "W")))
    assert len(result.correlations) >= 104


def test_a_panel_is_taken_in_table_order():
    panel = pd.concat([generate_series()] * 2, ignore_index=True)
    result = compute_state_autocorrelation(make_series_state("y ~ x", panel))
    assert_allclose(result.correlations, acf(smf.ols("y ~ x", panel).fit().resid, nlags=26)[1:], atol=1e-12)
    assert not result.time_column_name

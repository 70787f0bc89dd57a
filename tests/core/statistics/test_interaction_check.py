"""Tests of the linearity check's search for a missing interaction."""

import numpy as np
import pytest
import statsmodels.api as sm

from core.data.table import Column
from core.statistics.diagnostics.checks.check import COLLINEARITY, CONSTANT_VARIANCE, LINEARITY
from core.statistics.diagnostics.cross_terms import list_cross_terms
from core.statistics.diagnostics.curvature import find_curvature
from core.statistics.diagnostics.diagnosis import compute_fitted_values
from core.statistics.diagnostics.influence import compute_influence
from core.statistics.diagnostics.violations import Verdict
from core.util.arrays import ignore_progress
from core.workspace.analysis import get_or_compute_analysis
from tests.calibration.scenarios import TRUE_SLOPE, Scenario, make_category
from tests.core.statistics.test_diagnostics import apply_remedy, run_all_checks


def create_state(formula, x, y, *columns):
    scenario = Scenario("", "", lambda *_: (x, y - TRUE_SLOPE * x, *columns), formula)
    return scenario.create_state(None, len(x))


def get_fit(state):
    return get_or_compute_analysis(state).least_squares


def find_state_curvature(state):
    fit = get_fit(state)
    return find_curvature(compute_influence(fit), compute_fitted_values(fit), None, ignore_progress)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_numeric_interaction_matches_statsmodels(offset):
    x, z, noise = np.random.default_rng(1).normal(size=(3, 200))
    y = x + x * z + noise
    curvature = find_state_curvature(create_state("y ~ x + z", x + offset, y, Column("z", z - offset)))
    reduced, full = (sm.OLS(y, sm.add_constant(np.c_[x, z, x * z][:, :count])) for count in (2, 3))
    expected = full.fit()
    assert curvature.partial_r_squared == pytest.approx(1 - expected.ssr / reduced.fit().ssr)
    detrended = curvature.detrended_residuals * np.sqrt(reduced.fit().ssr / 200)
    np.testing.assert_allclose(detrended, expected.resid, atol=1e-7)
    # The reported p is scaled to the powers' alpha. Autocorrelation can only raise it.
    robust_p = max(expected.pvalues[3], full.fit(cov_type="HC3", use_t=True).pvalues[3])
    assert np.log(curvature.p * 0.015 / 0.025) == pytest.approx(np.log(robust_p), rel=0.05)


def test_interaction_is_named_and_removed_before_the_variance_is_judged():
    x, z, noise = np.random.default_rng(2).normal(size=(3, 300))
    state = create_state("y ~ x + z", x, x * z + noise, Column("z", z))
    checks = run_all_checks(state)
    assert checks[LINEARITY].verdict is Verdict.FAILS
    assert "slope of x depends on z" in checks[LINEARITY].message
    assert "slope at z = 0" in checks[LINEARITY].message
    assert checks[CONSTANT_VARIANCE].verdict is Verdict.HOLDS
    remedied = apply_remedy(state, LINEARITY, "Add x × z")
    assert get_fit(remedied).terms == ("(Intercept)", "x", "z", "x:z")
    assert run_all_checks(remedied)[LINEARITY].verdict is Verdict.HOLDS


def test_slopes_of_all_levels_are_removed_as_in_statsmodels():
    rng = np.random.default_rng(3)
    (x, noise), codes = rng.normal(size=(2, 300)), rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    y, indicators = x * np.array([0, 2, -2])[codes] + noise, np.eye(3)[codes]
    state = create_state("y ~ kind + x", x, y, make_category("kind", codes))
    reduced, full = (sm.OLS(y, np.c_[indicators, slopes]).fit() for slopes in (x, indicators * x[:, None]))
    assert find_state_curvature(state).partial_r_squared == pytest.approx(1 - full.ssr / reduced.ssr)
    assert "slope at kind = g0" in run_all_checks(state)[LINEARITY].message
    assert get_fit(apply_remedy(state, LINEARITY, "Add x × kind")).rss == pytest.approx(full.ssr)


def test_a_power_added_after_an_interaction_with_a_category_is_not_aliased():
    rng = np.random.default_rng(4)
    (x, noise), codes = rng.normal(size=(2, 200)), rng.integers(2, size=200)
    state = create_state("y ~ x * kind", x, x * codes + x**2 + noise, make_category("kind", codes))
    remedied = apply_remedy(state, LINEARITY, "Add x²")
    assert not get_fit(remedied).dependent
    assert run_all_checks(remedied)[COLLINEARITY].verdict is Verdict.HOLDS


def test_heteroscedasticity_is_not_reported_as_an_interaction():
    rng, false_alarm_count = np.random.default_rng(5), 0
    for _ in range(60):
        x, z = rng.lognormal(size=(2, 100))
        y = x + z + x * z * rng.normal(size=100)
        curvature = find_state_curvature(create_state("y ~ x + z", x, y, Column("z", z)))
        false_alarm_count += bool(curvature and curvature.interaction)
    assert false_alarm_count <= 4


def test_a_wide_model_tries_the_pairs_of_its_strongest_predictors():
    x, noise, *others = np.random.default_rng(6).normal(size=(42, 500))
    y = x + others[-1] + x * others[-1] + noise
    state = create_state("y ~ .", x, y, *(Column(f"z{j}", z) for j, z in enumerate(others)))
    assert len(list_cross_terms(get_fit(state))) == 66
    assert run_all_checks(state)[LINEARITY].remedies[0].label == "Add z39 × x"

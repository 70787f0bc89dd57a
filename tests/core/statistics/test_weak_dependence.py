"""Violations that are judged by their effect on a coefficient's interval, on seeded data."""

from dataclasses import replace

import numpy as np
import pytest

from core.statistics.diagnostics.checks.check import CONSTANT_VARIANCE, INDEPENDENCE, LINEARITY
from core.statistics.diagnostics.coverage import estimate_scale_model_coverage
from core.statistics.diagnostics.dependence import find_dependence
from core.statistics.diagnostics.influence import compute_influence
from core.statistics.diagnostics.violations import Verdict
from core.statistics.diagnostics.weak_dependence import find_weak_dependence
from core.workspace.analysis import compute_least_squares, get_edited_table
from tests.calibration.scenarios import SCENARIOS
from tests.core.dependent_data import generate_ar1, make_table_state
from tests.core.statistics.test_diagnostics import run_all_checks
from tests.core.statistics.test_independence import NEWEY_WEST


def generate_states(name_prefix, count):
    scenario = next(s for s in SCENARIOS if s.name.startswith(name_prefix))
    rng = np.random.default_rng(0)
    return (scenario.create_state(rng, 100) for _ in range(count))


def run_weak_tests(state):
    """Return the weak dependence of `state`, as if the strict tests had found none."""
    fit, table = compute_least_squares(state), get_edited_table(state)
    residuals = compute_influence(fit).residuals
    dependence = replace(find_dependence(fit, residuals, table), groups=(), season=None, serial=None)
    return find_weak_dependence(dependence, fit, residuals, table, None) or dependence


def test_the_reported_shift_is_that_of_adding_the_season():
    state = next(generate_states("A weekly cycle", 1))
    season, fit = run_weak_tests(state).season, compute_least_squares(state)
    x, y = (state.source.data.get_column(name).values for name in "xy")
    adjusted_slope = np.linalg.lstsq(np.column_stack([x, np.eye(7)[np.arange(100) % 7]]), y)[0][0]
    expected = abs(fit.coefficients[1] - adjusted_slope) * x.std() * 10 / fit.sigma_mle
    assert (season.column.name, season.shifted_term) == ("weekday(date)", "x")
    assert season.shift == pytest.approx(expected)


def test_a_drift_is_found_more_often_than_its_false_alarm_rate():
    false_alarm_count, detection_count = (
        sum(bool(run_weak_tests(state).serial) for state in generate_states(name, 60))
        for name in ("A trend in time with white noise", "A trend with hidden drift")
    )
    assert false_alarm_count <= 11 and detection_count >= 27


def test_a_drift_is_not_tested_without_a_trend():
    rng = np.random.default_rng(0)
    x = rng.permutation(100)
    state = make_table_state(x=x, y=generate_ar1(rng, 100, 0.9), year=1900 + np.arange(100))
    assert run_weak_tests(state).serial is None


def test_slopes_that_vary_between_groups_are_found_without_an_intraclass_correlation():
    rng = np.random.default_rng(0)
    x, schools = rng.normal(size=400), rng.permutation(400) % 40
    y = rng.normal(size=40)[schools] * x + rng.normal(size=400)
    (effect,) = run_weak_tests(make_table_state(x=x, y=y, school=schools)).groups
    assert (effect.grouping.column.name, effect.varying_term) == ("school", "x")


@pytest.mark.parametrize(("row_count", "is_passed"), [(100, False), (3000, True)])
def test_newey_west_errors_of_a_trend_pass_only_in_a_long_series(row_count, is_passed):
    y = generate_ar1(np.random.default_rng(0), row_count, 0.3)
    state = make_table_state(errors=NEWEY_WEST, x=np.arange(row_count), y=y)
    assert (run_all_checks(state)[INDEPENDENCE].verdict in (Verdict.HANDLED, Verdict.HOLDS)) == is_passed


def test_a_step_is_not_differenced_into_a_single_row():
    y = generate_ar1(np.random.default_rng(0), 100, 0.95)
    check = run_all_checks(make_table_state(x=np.arange(100) // 60, y=y))[INDEPENDENCE]
    assert check.verdict is Verdict.FAILS
    assert "Use first differences" not in [remedy.label for remedy in check.remedies]


def test_distant_rows_are_offered_before_the_curve_that_they_cause():
    checks = [run_all_checks(state)[LINEARITY] for state in generate_states("Misplaced", 12)]
    selection, curve = next(check.remedies for check in checks if check.remedies)[:2]
    assert selection.label == "Select 3 rows" and curve.label.startswith("Add x²")


def test_the_coverage_under_a_scale_model_matches_a_simulation():
    rng, x = np.random.default_rng(0), (np.arange(100) < 8).astype(float)
    state = make_table_state(x=x, y=(1 + x) * rng.normal(size=100))
    state = replace(state, model=replace(state.model, scale_terms=state.model.terms))
    minority, majority = 2 * rng.normal(size=(8, 4000)), rng.normal(size=(92, 4000))
    errors = np.sqrt(minority.var(axis=0) / 8 + majority.var(axis=0) / 92)
    expected = np.mean(np.abs(minority.mean(axis=0) - majority.mean(axis=0)) < 1.984 * errors)
    assert estimate_scale_model_coverage(compute_least_squares(state)) == (
        "x",
        pytest.approx(expected, abs=0.02),
    )
    check = run_all_checks(state)[CONSTANT_VARIANCE]
    assert check.verdict is Verdict.INCONCLUSIVE and check.remedies[0].label == "Use HC3 errors"

"""The independence check, on seeded data whose dependence is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.row_structure import find_time_column, list_candidate_groupings
from core.data.table import Column, ColumnKind
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.intraclass import run_intraclass_test
from core.statistics.diagnostics.checks.check import INDEPENDENCE
from core.statistics.diagnostics.coverage import estimate_cluster_coverage
from core.statistics.diagnostics.dependence import find_dependence
from core.statistics.diagnostics.influence import compute_influence
from core.statistics.diagnostics.violations import Verdict
from core.workspace.analysis import compute_least_squares, get_edited_table
from core.workspace.initial_state import ModelOptions, create_state_from_table, read_table_file
from core.workspace.snapshot import build_snapshot
from tests.core.dependent_data import (
    generate_ar1,
    generate_duplicates,
    generate_groups,
    generate_series,
    make_category,
    make_table_state,
)
from tests.core.statistics.test_diagnostics import run_all_checks

NEWEY_WEST = CovarianceOptions(CovarianceKind.NEWEY_WEST)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def run_check(state):
    return run_all_checks(state)[INDEPENDENCE]


def apply_first_remedy(state, expected_label):
    check = run_check(state)
    assert check.verdict is Verdict.FAILS and check.remedies[0].label.startswith(expected_label), check
    return check.remedies[0].edit(state, build_snapshot(state))


def find_state_dependence(state):
    fit = compute_least_squares(state)
    return find_dependence(fit, compute_influence(fit).residuals, get_edited_table(state))


def cluster_by(name):
    return CovarianceOptions(CovarianceKind.CLUSTER, cluster_column=name)


@given(st.integers(0, 1000), st.integers(2, 8))
def test_the_intraclass_correlation_is_that_of_all_pairs_in_a_group(seed, group_count):
    codes, residuals = np.arange(24) % group_count, np.random.default_rng(seed).normal(size=24)
    residuals = (residuals - residuals.mean()) / residuals.std()
    is_pair = np.equal.outer(codes, codes) & ~np.eye(24, dtype=bool)
    expected = min(np.outer(residuals, residuals)[is_pair].mean() + 1 / 23, 1)
    assert run_intraclass_test(residuals, codes).correlation == pytest.approx(expected)


def test_candidates_are_the_columns_whose_values_repeat(rng):
    labels = Column("family", np.arange(60.0), ColumnKind.LABEL, tuple(f"f{i % 40}" for i in range(60)))
    table = make_table_state(
        x=rng.normal(size=60),
        y=rng.integers(0, 10, 60),
        id=np.arange(60),
        site=np.arange(60) % 3,
        rating=np.arange(60) % 3,
        pen=np.arange(60) % 12,
        family=labels,
        time=rng.exponential(size=60),
        week=rng.permutation(60),
    ).source.data
    groupings = list_candidate_groupings(table, np.arange(60), "y", ["x"])
    assert {g.column.name: g.group_count for g in groupings} == {"site": 3, "family": 40, "pen": 12}
    assert find_time_column(table, np.arange(60)).name == "week"


def test_independent_rows_rarely_raise_an_alarm(rng):
    def generate_state():
        x = rng.poisson(12, 120)
        return make_table_state(
            x=x,
            y=x + rng.standard_t(5, 120) * x,
            pen=make_category("pen", rng.integers(0, 20, 120)),
            age=rng.integers(20, 60, 120),
            date=Column("date", rng.permutation(120) * 1.0, ColumnKind.DATE),
        )

    assert sum(find_state_dependence(generate_state()).is_found for _ in range(100)) <= 5


@pytest.mark.parametrize("is_text", [True, False])
@pytest.mark.parametrize("is_shuffled", [True, False])
def test_groups_are_found_and_cured_by_clustering(rng, is_shuffled, is_text):
    state = make_table_state(**generate_groups(rng, 30, is_shuffled=is_shuffled, is_text=is_text))
    assert run_check(replace(state, covariance_options=NEWEY_WEST)).verdict is Verdict.FAILS
    assert run_check(apply_first_remedy(state, "Cluster by pen")).verdict is Verdict.HANDLED


def test_clustered_errors_need_the_right_column_and_enough_clusters(rng):
    other = make_category("other", rng.integers(0, 40, 300))
    apply_first_remedy(
        make_table_state(errors=cluster_by("other"), other=other, **generate_groups(rng, 30)),
        "Cluster by pen",
    )
    check = run_check(make_table_state(errors=cluster_by("pen"), **generate_groups(rng, 6, 40)))
    assert check.verdict is Verdict.FAILS and "too few" in check.message


def test_the_coarser_of_nested_groupings_is_offered_if_it_has_its_own_effect(rng):
    columns = generate_groups(rng, 160, 5)
    farms = columns["pen"].values.astype(int) // 4
    apply_first_remedy(make_table_state(farm=make_category("farm", farms), **columns), "Cluster by pen")
    columns["y"] += rng.normal(size=40)[farms]
    apply_first_remedy(make_table_state(farm=make_category("farm", farms), **columns), "Cluster by farm")


def test_cluster_coverage_matches_a_simulation(rng):
    codes = np.repeat(np.arange(12), 8)
    x = rng.lognormal(size=12)[codes]
    fit = compute_least_squares(make_table_state(x=x, y=rng.normal(size=96)))
    noise, design = rng.normal(size=(12, 4000))[codes] + rng.normal(size=(96, 4000)), np.vander(x, 2)
    inverse = np.linalg.pinv(design)
    scores = (inverse[0, :, np.newaxis] * (noise - design @ inverse @ noise)).reshape(12, 8, -1).sum(axis=1)
    errors = np.sqrt((scores**2).sum(axis=0) * 12 / 11 * 95 / 94)
    expected = np.mean(np.abs(inverse[0] @ noise) < 2.201 * errors)
    assert expected < 0.9
    estimate = estimate_cluster_coverage(fit, np.arange(96), codes, 0.5, [1], np.zeros(96))
    assert estimate == pytest.approx(expected, abs=0.04)


def test_a_missing_measurement_or_a_curve_is_not_a_grouping(rng):
    x, age = rng.integers(0, 15, 400), rng.integers(20, 60, 400)
    for y in (x + 0.1 * age, 0.1 * x**2, 2 * np.sin(x / 1.5), 3.0 * (age > 40)):
        assert not find_state_dependence(make_table_state(x=x, age=age, y=y + rng.normal(size=400))).groups


def test_a_missing_category_fails_only_if_it_is_related_to_a_predictor(rng):
    codes, x = rng.integers(0, 3, 300), rng.normal(size=300)
    y, species = x + 3.0 * (codes == 1) + rng.normal(size=300), make_category("species", codes)
    assert run_check(make_table_state(x=x, y=y, species=species)).verdict is Verdict.HOLDS
    state = apply_first_remedy(make_table_state(x=x + codes, y=y, species=species), "Add species")
    assert state.model.formula == "y ~ x + species" and run_check(state).verdict is Verdict.HOLDS


def test_duplicates_are_found_unless_rounding_explains_them(rng):
    state = apply_first_remedy(make_table_state(**generate_duplicates(rng)), "Exclude 90 duplicates")
    assert compute_least_squares(state).n == 30 and run_check(state).verdict is Verdict.HOLDS
    x = rng.integers(0, 10, 300)
    assert not find_state_dependence(make_table_state(x=x, y=np.round(x + rng.normal(size=300)))).is_found


def test_newey_west_errors_pass_only_with_a_sufficient_lag(rng):
    state = make_table_state(errors=NEWEY_WEST, **generate_series(rng, 3000, 0.9))
    state = apply_first_remedy(state, "Use lag")
    assert state.covariance_options.lag > 30 and run_check(state).verdict is Verdict.HANDLED


@pytest.mark.parametrize("rho", [0.9, 1.0])
def test_a_short_persistent_series_is_differenced(rng, rho):
    state = make_table_state(errors=NEWEY_WEST, **generate_series(rng, 100, rho))
    state = apply_first_remedy(state, "Use first differences")
    assert state.model.formula == "diff(y) ~ diff(x)"
    assert run_check(state).verdict in (Verdict.HOLDS, Verdict.HANDLED)


def test_no_remedy_is_offered_in_a_time_order_that_lags_do_not_follow(rng):
    order = rng.permutation(200)
    columns = {name: values[order] for name, values in generate_series(rng, 200, 0.6).items()}
    check = run_check(make_table_state(errors=NEWEY_WEST, week=order, **columns))
    assert check.verdict is Verdict.FAILS and "sorted by week" in check.message and not check.remedies


def test_a_shuffled_panel_is_clustered_by_its_units(rng):
    units, years = np.divmod(order := rng.permutation(400), 10)
    x, noise = (np.concatenate([generate_ar1(rng, 10, 0.8) for _ in range(40)])[order] for _ in range(2))
    state = make_table_state("y ~ x + firm", x=x, y=x + noise, firm=make_category("firm", units), year=years)
    assert run_check(apply_first_remedy(state, "Cluster by firm")).verdict is Verdict.HANDLED


def test_a_season_is_found_with_or_without_a_date(rng):
    months, x = np.arange(120), rng.normal(size=120)
    y = x + np.sin(months * np.pi / 6) + rng.normal(size=120)
    date = Column(
        "date", months.astype("datetime64[M]").astype("datetime64[D]").astype(float), ColumnKind.DATE
    )
    state = apply_first_remedy(make_table_state(errors=NEWEY_WEST, x=x, y=y, date=date), "Add month(date)")
    assert run_check(state).verdict is Verdict.HOLDS
    state = apply_first_remedy(make_table_state(x=x, y=y), "Use differences at lag 12")
    assert state.model.formula == "diff(y, 12) ~ diff(x, 12)"


def test_chick_weights_are_clustered_by_chick(shared_directory):
    table = read_table_file(shared_directory / "reference" / "diagnostics" / "chickweight.csv")
    state = create_state_from_table(table, None, ModelOptions(formula="log(weight) ~ Time + Diet"))
    state = apply_first_remedy(state, "Cluster by Chick")
    _, p_values = compute_covariance(compute_least_squares(state), state.covariance_options).compute_t_tests()
    assert p_values[2] == pytest.approx(0.1214, abs=1e-4) and run_check(state).verdict is Verdict.HANDLED


def test_repeated_labels_are_one_cluster_and_a_model_of_rank_zero_is_checked(rng):
    labels = Column("family", np.arange(60.0), ColumnKind.LABEL, tuple(f"f{i % 40}" for i in range(60)))
    state = make_table_state(errors=cluster_by("family"), family=labels, **generate_series(rng, 60, 0))
    assert compute_least_squares(state).design.cluster_count == 40
    state = make_table_state("y ~ x - 1", x=np.zeros(100), y=generate_ar1(rng, 100, 0.9))
    assert run_check(state).verdict is Verdict.FAILS


def test_the_years_of_a_long_panel_remain_after_clustering_by_firm(rng):
    firms, years = np.divmod(np.arange(1000), 10)
    y = rng.normal(size=100)[firms] + rng.normal(size=10)[years] + rng.normal(size=1000)
    columns = {"x": rng.normal(size=1000), "y": y, "firm": firms, "year": 2010 + years}
    apply_first_remedy(make_table_state(errors=cluster_by("firm"), **columns), "Add year")


def test_a_drift_beneath_independent_noise_is_too_slow_for_a_short_lag(rng):
    y = 0.15 * generate_ar1(rng, 1000, 0.95) + rng.normal(size=1000)
    state = make_table_state(
        errors=CovarianceOptions(CovarianceKind.NEWEY_WEST, 15), x=np.arange(1000) / 7, y=y
    )
    check = run_check(state)
    assert check.verdict is Verdict.FAILS
    assert "Use first differences" not in [remedy.label for remedy in check.remedies]


def test_a_few_numbered_units_with_repeated_measurements_are_found(rng):
    trees, x = np.divmod(rng.permutation(35), 7)
    y = x + np.array([0, 3, -2, 1, -3])[trees] + rng.normal(size=35)
    state = apply_first_remedy(make_table_state(x=x, y=y, tree=trees + 1), "Add tree")
    assert run_check(state).verdict is Verdict.HOLDS


def test_curvature_along_a_cycling_predictor_is_not_a_season(rng):
    pens, x = np.divmod(np.arange(84), 6)
    y = x**2 + rng.normal(size=14)[pens] + 0.5 * rng.normal(size=84)
    apply_first_remedy(make_table_state(x=x, y=y, pen=make_category("pen", pens)), "Cluster by pen")

"""Tests of clustered and HC1 errors against R and statsmodels."""

import csv
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from scipy import stats

from core.data.cluster_candidates import rank_cluster_candidates
from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.folds import FoldScheme
from core.io.export.writer import write_export
from core.io.project.document import load_document, save_document
from core.io.project.sharing import build_shared_copy
from core.statistics.comparison.model_scores import compare_models
from core.statistics.inference.summary import InferenceSummary
from core.statistics.prediction.intervals import Predictor
from core.workspace.analysis import compute_least_squares
from core.workspace.changes import with_pinned_fit
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.state import DataOrigin, DataSource, State
from core.workspace.talk.playback import inherit_live_data_model_and_guess
from tests.core.support import assert_allclose, run_cli, seeds


def cluster_by(column_name):
    return CovarianceOptions(CovarianceKind.CLUSTER, cluster_column=column_name)


def compute_state_covariance(state):
    return compute_covariance(compute_least_squares(state), state.covariance_options)


@pytest.mark.parametrize("case_index", range(5))
def test_clustered_errors_match_r(shared_directory, case_index):
    reference = shared_directory / "reference"
    case = json.loads((reference / "expected/cluster.json").read_text(encoding="utf-8"))["cases"][case_index]
    options = ModelOptions(formula=case["formula"], covariance_options=cluster_by(case["cluster"]))
    covariance = compute_state_covariance(
        create_state_from_table(read_table_file(reference / case["file"]), None, options)
    )
    assert (covariance.fit.n, covariance.cluster_count, covariance.test_degrees_of_freedom) == (
        case["n"],
        case["cluster_count"],
        case["df"],
    )
    assert_allclose(covariance.standard_errors, case["standard_errors"])
    assert_allclose(covariance.compute_t_tests(), [case["t"], case["p"]])
    assert_allclose(covariance.compute_confidence_intervals().T, [case["ci95_lower"], case["ci95_upper"]])


def generate_panel(seed=0, cluster_count=12, row_count=90):
    """Return shuffled rows whose noise and x are correlated within each firm."""
    rng = np.random.default_rng(seed)
    firm = rng.permutation(np.arange(row_count) % cluster_count)
    x, z, noise = rng.normal(size=(3, row_count)) + rng.normal(size=(3, cluster_count))[:, firm]
    columns = {"firm": firm, "x": x, "z": z, "k": np.arange(row_count) % 3, "w": rng.uniform(1, 3, row_count)}
    return pd.DataFrame(columns | {"y": 1 + x + noise}, dtype=float)


def build_state(frame, formula, errors=None, **options):
    table = Table("panel", tuple(Column(name, frame[name].to_numpy()) for name in frame))
    choices = ModelOptions(formula=formula, covariance_options=errors or cluster_by("firm"), **options)
    state = State(DataSource(table, DataOrigin.PASTED, "panel"), choices.build_model(table))
    return choices.apply_fit_options_to_state(state)


def summarize_fit(state):
    covariance = compute_state_covariance(state)
    return InferenceSummary.from_covariance(covariance.fit, covariance)


def fit_with_statsmodels(frame, formula, kind=CovarianceKind.CLUSTER, weights=1.0):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame["firm"].astype(int)}}
    options = options if kind is CovarianceKind.CLUSTER else {"cov_type": kind.upper()}
    return smf.wls(formula, frame, weights=weights).fit(use_t=True, **options)


def run_fit_command(frame, directory, formula, *arguments):
    frame.to_csv(directory / "panel.csv", index=False)
    return run_cli("fit", directory / "panel.csv", "--formula", formula, *arguments)


@pytest.mark.parametrize("kind", [CovarianceKind.HC1, CovarianceKind.CLUSTER])
@settings(max_examples=5)
@given(seeds)
def test_weighted_tests_and_intervals_match_statsmodels(kind, seed):
    frame, errors = generate_panel(seed), CovarianceOptions(kind, cluster_column="firm")
    summary = summarize_fit(build_state(frame, "y ~ factor(k) + x + z", errors, weights="w"))
    expected = fit_with_statsmodels(frame, "y ~ C(k) + x + z", kind, frame["w"])
    assert_allclose(summary.covariance.standard_errors, expected.bse)
    assert_allclose(summary.p, expected.pvalues, 8)
    assert_allclose(summary.intervals, expected.conf_int(), 8)
    [joint] = summary.term_tests.values()
    for test, rows in ((summary.overall_test, slice(1, 5)), (joint.test, slice(1, 3))):
        expected_test = expected.f_test(np.eye(5)[rows])
        assert test.df == (expected_test.df_num, expected_test.df_denom)
        assert_allclose([test.f, test.p_value], [expected_test.fvalue, expected_test.pvalue], 8)


def test_clusters_that_span_blocks_of_rows_are_summed_whole():
    frame = generate_panel(cluster_count=40, row_count=120_000)
    covariance = compute_state_covariance(build_state(frame, "y ~ x"))
    assert len(list(covariance.fit.design.iter_row_block_slices())) > 1 and not covariance.caveats
    assert_allclose(covariance.standard_errors, fit_with_statsmodels(frame, "y ~ x").bse)


def test_prediction_intervals_use_t_on_the_cluster_degrees_of_freedom():
    frame, point = generate_panel(), np.array([1.0, 2.0])
    predictor = Predictor(compute_state_covariance(build_state(frame, "y ~ x")))
    expected = fit_with_statsmodels(frame, "y ~ x")
    variance = point @ expected.cov_params().to_numpy() @ point
    half_widths = stats.t(11).ppf(0.975) * np.sqrt([0, variance, variance, *[variance + expected.scale] * 2])
    assert_allclose(
        predictor.predict_on_fitted_scale({"x": 2.0}, 1)[0],
        point @ expected.params + half_widths * [0, -1, 1, -1, 1],
    )
    assert "only 12 clusters" in predictor.describe_interval_caveats({})


def test_cluster_fixed_effects_have_no_errors_and_the_slope_keeps_its_own():
    frame = generate_panel()
    summary = summarize_fit(build_state(frame, "y ~ x + factor(firm)"))
    errors = summary.covariance.standard_errors
    assert_allclose(errors[1], fit_with_statsmodels(frame, "y ~ x + C(firm)").bse["x"])
    assert np.isnan(np.delete(errors, 1)).all() and not any(
        joint.test for joint in summary.term_tests.values()
    )
    assert any("one cluster alone determines" in warning for warning in summary.warnings)
    prediction = Predictor(summary.covariance).predict_on_fitted_scale({"x": 0.0, "firm": 3.0}, 1)[0]
    assert np.isfinite(prediction).tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("errors", [cluster_by("firm"), CovarianceOptions(CovarianceKind.HC1)])
def test_a_coefficient_that_one_row_determines_has_no_error(errors):
    frame = generate_panel().assign(lone=(np.arange(90) == 5) * 1.0)
    standard_errors = compute_state_covariance(build_state(frame, "y ~ x + lone", errors)).standard_errors
    assert_allclose(
        standard_errors, [*fit_with_statsmodels(frame, "y ~ x + lone", errors.kind).bse[:2], np.nan]
    )


def test_the_command_line_omits_rows_with_no_cluster(tmp_path):
    frame = generate_panel()
    frame.loc[frame["firm"] == 4, "firm"] = np.nan
    result = run_fit_command(frame, tmp_path, "y ~ x", "--errors", "cluster", "--cluster", "FIRM", "--json")
    report = result.json_output
    assert "only 11 clusters" in result.stderr and report["rows_left_out"] == {"with no firm": 8}
    assert [report[key] for key in ("errors", "cluster", "cluster_count", "df_tests", "f_df")] == [
        "cluster",
        "firm",
        11,
        10,
        [1, 10],
    ]
    assert_allclose(report["p"], fit_with_statsmodels(frame.dropna(), "y ~ x").pvalues, 8)


@pytest.mark.parametrize(
    ("cluster_count", "has_errors", "reason"),
    [(1, False, "at least two clusters"), (2, True, "2 constraints, and 2 clusters allow at most 1")],
)
def test_too_few_clusters_give_a_reason_and_no_number(cluster_count, has_errors, reason, tmp_path):
    arguments = (
        generate_panel(cluster_count=cluster_count),
        tmp_path,
        "y ~ x + z",
        "--errors",
        "cluster",
        "--cluster",
        "firm",
    )
    report = run_fit_command(*arguments, "--json").json_output
    assert (report["f"], report["f_p"]) == (None, None) and reason in " ".join(report["warnings"])
    assert all((p is not None) == has_errors for p in report["p"])
    result = run_fit_command(*arguments)
    assert result.exit_code == 0 and reason in result.stderr and "nan" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--errors", "cluster"], "needs --cluster COL"),
        (["--cluster", "firm"], "goes with --errors cluster"),
        (["--errors", "hc1", "--cluster", "firm"], "goes with --errors cluster"),
        (["--errors", "cluster", "--cluster", "frim"], "Did you mean “firm”"),
        (["--errors", "cluster", "--cluster", ""], "has no column"),
        (["--errors", "cluster", "--cluster", "firm", "--method", "ridge"], "no standard errors"),
    ],
)
def test_misused_options_are_rejected(arguments, message, tmp_path):
    result = run_fit_command(generate_panel(), tmp_path, "y ~ x", *arguments)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


def test_clustering_by_chick_removes_the_significance_of_diet_2(shared_directory):
    path = shared_directory / "reference/diagnostics/chickweight.csv"
    arguments = (
        "--formula",
        "log(weight) ~ Time + Diet",
        "--errors",
        "cluster",
        "--cluster",
        "Chick",
        "--json",
    )
    report = run_cli("fit", path, *arguments).json_output
    assert report["cluster_count"] == 50
    assert_allclose(report["p"][2], 0.1213594, 6)  # From R, with the factor G/(G − 1) · (N − 1)/(N − k).


@pytest.mark.parametrize("is_pin_larger", [False, True])
@pytest.mark.parametrize("kind", [CovarianceKind.HC3, CovarianceKind.CLUSTER])
def test_nested_models_are_compared_by_a_wald_test_on_shared_rows(kind, is_pin_larger):
    frame, formulas = generate_panel(), ["y ~ x", "y ~ x + z + w"][:: 1 - 2 * is_pin_larger]
    if kind is CovarianceKind.CLUSTER:
        frame.loc[:4, "firm"] = np.nan
    pinned = build_state(frame, formulas[0], CovarianceOptions())
    pins = with_pinned_fit(pinned, compute_least_squares(pinned)).pins
    state = build_state(frame, formulas[1], CovarianceOptions(kind, cluster_column="firm"))
    comparison = compare_models(
        compute_least_squares(state),
        pins,
        state.source.data,
        FoldScheme(),
        True,
        errors=state.covariance_options,
    )
    test, expected = (
        comparison.scores[1].test,
        fit_with_statsmodels(frame.dropna(), "y ~ x + z + w", kind).f_test("z = 0, w = 0"),
    )
    assert (test.df, test.df_residual) == (expected.df_num, expected.df_denom) and np.isnan(test.lr_p)
    assert_allclose([test.f, test.f_p], [expected.fvalue, expected.pvalue], 8)


def test_a_shared_copy_keeps_the_cluster_column_only_while_it_is_used(tmp_path):
    frame, path = generate_panel(), tmp_path / "copy.plumb"
    frame.loc[:4, "firm"] = np.nan
    state = build_state(frame, "y ~ x")
    state = with_pinned_fit(state, compute_least_squares(state))
    save_document(build_shared_copy(state).state, path)
    copy = load_document(path)
    assert [column.name for column in copy.source.data.columns] == ["firm", "x", "y"]
    assert_allclose(
        compute_state_covariance(copy).standard_errors, fit_with_statsmodels(frame.dropna(), "y ~ x").bse
    )
    save_document(build_shared_copy(replace(state, covariance_options=CovarianceOptions())).state, path)
    with zipfile.ZipFile(path) as archive:
        assert b"firm" not in archive.read("document.json")


def test_a_scene_that_inherits_other_data_drops_its_cluster_column():
    state = inherit_live_data_model_and_guess(
        create_example_state("cars"), build_state(generate_panel(), "y ~ x")
    )
    assert state.covariance_options == CovarianceOptions()


@pytest.mark.parametrize("row_count", [200, 50_000])
def test_the_grouping_column_is_ranked_first(row_count):
    rng, rows = np.random.default_rng(0), np.arange(row_count)
    columns = {
        "row": rows,
        "constant": np.ones(row_count),
        "visit": rows % 10,
        "dose": rng.integers(0, 40, row_count) / 4,
        "arm": rows // (row_count // 2),
        "patient": rows // 10,
        "y": rows // 5,
    }
    table = Table("trial", tuple(Column(name, values * 1.0) for name, values in columns.items()))
    names = rank_cluster_candidates(table, "y", {"visit", "dose", "arm"})
    assert (names[0], names[-1]) == ("patient", "y") and set(names[-3:-1]) == {"row", "constant"}


def test_an_exported_table_has_the_clustered_errors_and_their_caveats(tmp_path):
    frame = generate_panel().assign(lone=(np.arange(90) == 5) * 1.0)
    write_export(build_state(frame, "y ~ x + lone"), tmp_path / "fit.csv")
    header, _, slope, lone = csv.reader((tmp_path / "fit.csv").read_text(encoding="utf-8-sig").splitlines())
    assert header[2] == "Standard error, clustered (by firm), few clusters: 12"
    assert_allclose(float(slope[6]), fit_with_statsmodels(frame, "y ~ x + lone").pvalues["x"], 8)
    assert lone[2] == "" and "one cluster alone" in lone[-1]

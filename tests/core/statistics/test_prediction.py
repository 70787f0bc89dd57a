"""Predictions and their intervals, against R, statsmodels and simulation."""

import io
import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given

from core.data.readers.read import read_table_from_pasted_text
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.ols import ols, refit_with_fixed_coefficients
from core.io.export.predictions import iter_prediction_csv
from core.statistics.prediction.batch import predict_rows
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import Predictor
from core.statistics.prediction.new_rows import read_new_rows
from core.statistics.prediction.profile import (
    compute_predictions_along_predictors,
    predict_point_with_warning,
)
from core.util.errors import InputError
from core.workspace.initial_state import ModelOptions, create_state_from_table
from core.workspace.snapshot import build_snapshot
from tests.core.support import assert_allclose, generate_data, seeds

SUMMARY_COLUMNS = ["mean", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, 40), "w": rng.uniform(0.5, 4, 40)})
    frame["z"], frame["g"] = frame.x + rng.normal(0, 0.3, 40), rng.choice(["ash", "elm", "oak"], 40)
    frame["y"] = np.exp(0.2 * frame.x + 0.4 * (frame.g == "oak") + rng.normal(0, 0.2, 40))
    return frame


NEW_ROWS = pd.DataFrame({"g": ["oak", "elm", "oak"], "x": [2.0, 5.0, 8.0], "w": [0.6, 1.0, 3.0]})


def fit_frame(frame, formula, weights=None):
    reading = read_table_from_pasted_text(frame.to_csv(index=False), "data")
    return build_snapshot(
        create_state_from_table(reading, None, ModelOptions(formula=formula, weights=weights))
    ).least_squares


def build_predictor(fit, kind=CovarianceKind.CLASSICAL):
    return Predictor(compute_covariance(fit, CovarianceOptions(kind)))


def predict_batch(fit, rows, kind=CovarianceKind.CLASSICAL):
    text = rows if isinstance(rows, str) else rows.to_csv(index=False)
    return predict_rows(read_new_rows(text, fit.design), build_predictor(fit, kind), DataDomain.from_fit(fit))


def get_row_notes(batch):
    return [batch.row_notes.format_value(code) for code in batch.row_notes.values]


@pytest.mark.parametrize("case_index", range(2))
def test_intervals_match_r(shared_directory, case_index):
    model = json.loads((shared_directory / "reference/expected/diagnostics.json").read_text("utf-8"))[
        "models"
    ][case_index]
    fit = fit_frame(pd.read_csv(shared_directory / "reference" / model["file"]), model["r_call"][3:-4])
    expected = model["intervals95"]
    names = ["fit", "confidence_lower", "confidence_upper", "prediction_lower", "prediction_upper"]
    assert_allclose(
        predict_batch(fit, pd.DataFrame(expected["points"])).predictions.T, [expected[n] for n in names], 8
    )


def test_weights_logs_and_categories_match_statsmodels(data):
    fit = fit_frame(data, "log(y) ~ log(x) * g", "w")
    expected = smf.wls("np.log(y) ~ np.log(x) * g", data, weights=data.w).fit()
    with_weights, without_weights = predict_batch(fit, NEW_ROWS), predict_batch(fit, NEW_ROWS[["g", "x"]])
    for batch, weights in ((with_weights, NEW_ROWS.w), (without_weights, np.exp(np.log(data.w).mean()))):
        assert_allclose(
            batch.predictions,
            np.exp(expected.get_prediction(NEW_ROWS, weights=weights).summary_frame()[SUMMARY_COLUMNS]),
        )
    assert "own weight" in with_weights.summary_text and "typical weight" in without_weights.summary_text
    assert with_weights.predictor.prediction_title == "Predicted median y"


def test_robust_errors_match_statsmodels(data):
    expected = smf.ols("y ~ x + g", data).fit(cov_type="HC3", use_t=True).get_prediction(NEW_ROWS)
    assert_allclose(
        predict_batch(fit_frame(data, "y ~ x + g"), NEW_ROWS, CovarianceKind.HC3).predictions,
        expected.summary_frame()[SUMMARY_COLUMNS],
    )


def test_a_locked_coefficient_is_an_offset(data):
    fit = refit_with_fixed_coefficients(fit_frame(data, "y ~ x + g"), {"x": Fraction(1, 2)})
    expected = (
        smf.ols("I(y - x / 2) ~ g", data).fit().get_prediction(NEW_ROWS).summary_frame()[SUMMARY_COLUMNS]
    )
    assert_allclose(predict_batch(fit, NEW_ROWS).predictions, expected.add(NEW_ROWS.x / 2, axis=0))


def test_decreasing_transform_swaps_bounds_and_is_unbounded_at_its_pole(data):
    new_rows = pd.DataFrame({"x": [3.0, 9.0, 40.0]})
    z = (
        smf.ols("I(1 / y) ~ x", data)
        .fit()
        .get_prediction(new_rows)
        .summary_frame()[SUMMARY_COLUMNS]
        .to_numpy()
    )
    assert z[1, 3] < 0 < z[1, 1] and z[2, 0] < 0
    batch = predict_batch(fit_frame(data, "I(1/y) ~ x"), new_rows)
    assert_allclose(batch.predictions[0], 1 / z[0, [0, 2, 1, 4, 3]])
    assert_allclose(batch.predictions[1], [*1 / z[1, [0, 2, 1, 4]], np.inf])
    assert np.isnan(batch.predictions[2]).all() and "that no y has" in get_row_notes(batch)[2]
    assert batch.predictor.format_estimate_and_both_intervals(batch.predictions[1])[2].endswith("to ∞")


@pytest.mark.parametrize("outcome", ["sqrt(y)", "I(y^0.5)"])
def test_interval_is_clamped_at_the_domain_boundary_of_a_root(data, outcome):
    new_rows = pd.DataFrame({"x": [-3.5]})
    z = (
        smf.ols("np.sqrt(y) ~ x", data)
        .fit()
        .get_prediction(new_rows)
        .summary_frame()[SUMMARY_COLUMNS]
        .to_numpy()
    )
    assert z[0, 3] < 0 < z[0, 0]
    assert_allclose(
        predict_batch(fit_frame(data, f"{outcome} ~ x"), new_rows).predictions, np.maximum(z, 0) ** 2
    )


def test_both_intervals_cover_at_their_nominal_rate():
    rng, x, trial_count = np.random.default_rng(1), np.linspace(0, 1, 6), 800
    weights, mean, covered_counts = np.linspace(1, 9, 6), 1 + 2 * 1.2, np.zeros(2)
    for _ in range(trial_count):
        fit = ols(x, 1 + 2 * x + rng.normal(size=6) / np.sqrt(weights), weights=weights)
        prediction = build_predictor(fit).predict_on_fitted_scale({"x1": 1.2, "(weights)": 0.25}, 1)[0]
        covered_counts += (
            prediction[1] < mean < prediction[2],
            prediction[3] < mean + 2 * rng.normal() < prediction[4],
        )
    assert np.abs(covered_counts / trial_count - 0.95).max() < 2.6 * np.sqrt(0.95 * 0.05 / trial_count)


@given(seeds)
def test_no_row_of_the_data_is_an_extrapolation(seed):
    X, y = generate_data(seed, row_count=12)
    fit = ols(X, y, degree=2, weights=np.random.default_rng(seed).uniform(0.1, 10, 12))
    values = fit.design.get_predictor_values(slice(None))
    assert not any(
        mask.any()
        for _, mask in DataDomain.from_fit(fit).iter_extrapolation_warnings(
            values, fit.design.evaluate_conditioned_design_matrix(values, 12)
        )
    )


def test_each_kind_of_extrapolation_is_distinguished(data):
    fit = fit_frame(data, "y ~ x + z")
    assert_allclose(
        DataDomain.from_fit(fit).max_leverage,
        smf.ols("y ~ x + z", data).fit().get_influence().hat_matrix_diag.max(),
    )
    inside, hidden, outside = get_row_notes(predict_batch(fit, "x,z\n5,5\n3,7\n12,5"))
    assert not inside and hidden.startswith("Hidden") and "x is outside" in outside
    consistent, inconsistent = get_row_notes(
        predict_batch(fit_frame(data.assign(z=2 * data.x), "y ~ x + z"), "x,z\n4,8\n4,9")
    )
    assert not consistent and "other terms fix z" in inconsistent


def test_profile_matches_pointwise_predictions(data):
    fit, fixed_values = fit_frame(data, "log(y) ~ poly(x, 2) * g"), {"x": 4.0, "g": 1.0}
    for profile in compute_predictions_along_predictors(
        build_predictor(fit), fixed_values, {"x": (1, 9), "g": (0, 2)}, 5
    ):
        pointwise = [
            predict_point_with_warning(
                build_predictor(fit), DataDomain.from_fit(fit), fixed_values | {profile.column.name: x}
            )[0]
            for x in profile.x
        ]
        assert_allclose(profile.predictions, pointwise)


def test_profile_of_a_wide_model_matches_statsmodels():
    X, y = generate_data(row_count=60, predictor_count=20)
    fixed_values = {f"x{j}": x for j, x in enumerate(X[0], 1)}
    (profile,) = compute_predictions_along_predictors(
        build_predictor(ols(X, y)), fixed_values, {"x3": (-9, 9)}, 4
    )
    expected = smf.ols(
        f"y ~ {' + '.join(fixed_values)}", pd.DataFrame(X, columns=list(fixed_values)).assign(y=y)
    ).fit()
    points = pd.DataFrame(fixed_values | {"x3": profile.x})
    assert_allclose(profile.predictions, expected.get_prediction(points).summary_frame()[SUMMARY_COLUMNS])


def test_rows_with_no_prediction_say_why(data):
    batch = predict_batch(fit_frame(data, "y ~ log(x) + g"), "G\tX\nOak\t2\nfir\t2\n\t2\nelm\t\nelm\t-1")
    assert [note.removeprefix("No prediction: ") for note in get_row_notes(batch)] == [
        *("", "the fit never saw this level of g", "g is missing", "x is missing", "log(x) has no value here")
    ]
    assert np.isnan(batch.predictions).all(axis=1).tolist() == [False, *[True] * 4]
    assert (batch.unpredicted_count, batch.extrapolated_count) == (4, 0)


def test_levels_that_look_like_numbers(data):
    coded = data.assign(g=data.g.map({"ash": 4, "elm": 6, "oak": 8}))
    expected = predict_batch(fit_frame(data, "y ~ g"), "g\noak\nelm").predictions
    numeric_fit = fit_frame(coded, "y ~ factor(g)")
    reading = read_table_from_pasted_text(coded.to_csv(index=False), "data")
    column = replace(fit_frame(data, "y ~ g").design.columns["g"], levels=("4b", "6", "8.0"))
    table = replace(reading.table, columns=(column, reading.table.get_column("y")))
    text_fit = build_snapshot(
        create_state_from_table(replace(reading, table=table), None, ModelOptions(formula="y ~ g"))
    ).least_squares
    for fit in (numeric_fit, text_fit):
        batch = predict_batch(fit, "g\n8\n6\n7")
        assert_allclose(batch.predictions[:2], expected)
        assert "never saw" in get_row_notes(batch)[2]


@pytest.mark.parametrize(
    ("formula", "rows"),
    [("y ~ x + z", "2\t3"), ("y ~ x", "2\n3"), ("y ~ x + g", "2\toak"), ("y ~ g", "oak\nelm")],
)
def test_rows_with_no_header_go_by_position(data, formula, rows):
    fit = fit_frame(data, formula)
    header = "\t".join(fit.design.model.predictor_names)
    assert_allclose(predict_batch(fit, rows).predictions, predict_batch(fit, f"{header}\n{rows}").predictions)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,q\n1,2", "lacks “z”"),
        ("1\t2\t3", "3 columns and no header"),
        ("x,z\n1,2\n2,3\n3,oops\n4,5", "oops"),
        ("x,z\n1,a\n2,b", "“z” holds text"),
    ],
)
def test_missing_or_invalid_column_is_an_error(data, rows, message):
    with pytest.raises(InputError, match=message):
        predict_batch(fit_frame(data, "y ~ x + z"), rows)


def test_saturated_fit_gives_a_prediction_without_intervals():
    batch = predict_batch(fit_frame(pd.DataFrame({"x": [1, 3], "y": [2, 8]}), "y ~ x"), "x\n2")
    assert_allclose(batch.predictions, [[5, *[np.nan] * 4]])
    assert "no intervals" in batch.summary_text


def test_saved_rows_keep_precision_and_escape_formulas(data):
    batch = predict_batch(fit_frame(data, "y ~ x"), 'x,=name\n2,"=cmd(1,2)"\n3,@a\n-4,b')
    saved = pd.read_csv(io.StringIO("".join(iter_prediction_csv(batch))), dtype=str)
    assert saved["'=name"].tolist() == ["'=cmd(1,2)", "'@a", "b"] and saved.x.tolist() == ["2", "3", "-4"]
    assert (saved.iloc[:, 2:7].map(float).to_numpy() == batch.predictions).all()

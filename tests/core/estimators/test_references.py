"""R's fits, NIST's certified values and real-world input files, from the shared reference directory."""

import json

import numpy as np
import pandas as pd
import pytest

import core
from tests.core.support import assert_allclose, fit_file

STATISTICS = ["n", "rank", "df_residual", "coefficients", "standard_errors", "sigma", "sigma_mle", "rss"]
STATISTICS += ["log_likelihood", "aic", "bic", "r_squared", "adj_r_squared", "f", "f_df", "f_p"]
INFERENCE_STATISTICS = ["t", "p", "ci95_lower", "ci95_upper"]
# R's terms that the data files have no column for.
DERIVED_TERMS = {"wt:hp": "wt * hp", "I(cyl + gear)": "cyl + gear"}
NIST_DATA_SETS = [
    "norris",
    "pontius",
    "noint1",
    "noint2",
    "filip",
    "longley",
    *(f"wampler{i}" for i in range(1, 6)),
]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def fit_with_python_api(path, response, predictors, degree, intercept):
    table = pd.read_csv(path)[[response, *predictors]].dropna()
    X = pd.get_dummies(table[predictors], drop_first=True, dtype=float)
    fit = core.ols(X, table[response], degree=degree, intercept=intercept)
    inference = zip(
        INFERENCE_STATISTICS, (fit.t_values, fit.p_values, *fit.confidence_intervals().T), strict=True
    )
    return {name: getattr(fit, name) for name in STATISTICS} | dict(inference)


def fit_with_command_line(*model):
    return fit_file(*model).json_output


for_both_interfaces = pytest.mark.parametrize(
    "compute_statistics", [fit_with_python_api, fit_with_command_line]
)


@for_both_interfaces
@pytest.mark.parametrize("model_index", range(11))
def test_unweighted_models_match_r_to_nine_digits(
    shared_directory, tmp_path, compute_statistics, model_index
):
    models = read_json(shared_directory / "reference/expected/ols.json")["models"]
    expected = [model for model in models if "weights" not in model["r_call"]][model_index]
    path, terms = shared_directory / "reference" / expected["file"], expected["terms"]
    table = pd.read_csv(path)
    if derived := {term: table.eval(DERIVED_TERMS[term]) for term in terms if term in DERIVED_TERMS}:
        table, path = table.assign(**derived), tmp_path / "derived.csv"
        table.to_csv(path, index=False)
    # R names a category's terms by its column and level, as in “sexmale”.
    sources = (max(filter(term.startswith, table.columns), key=len, default="") for term in terms)
    predictors = list(dict.fromkeys(filter(None, sources)))
    degree = 1 + any(term.endswith("^2)") for term in terms)

    statistics = compute_statistics(path, expected["response"], predictors, degree, "(Intercept)" in terms)

    for name in STATISTICS + INFERENCE_STATISTICS:
        assert_allclose(statistics[name], expected[name], 9)


def count_correct_digits(estimates, certified):
    errors = np.abs(np.subtract(estimates, certified)) / np.where(
        np.equal(certified, 0), 1, np.abs(certified)
    )
    return -np.log10(max(errors.max(), 1e-15))


@for_both_interfaces
@pytest.mark.parametrize("name", NIST_DATA_SETS)
def test_nist_sets_come_within_a_digit_of_what_is_attainable(shared_directory, compute_statistics, name):
    directory = shared_directory / "reference/nist"
    (case,) = (case for case in read_json(directory / "cases.json") if case["file"] == f"{name}.csv")
    model = (case[key] for key in ("response", "predictors", "degree", "intercept"))

    statistics = compute_statistics(directory / case["file"], *model)

    assert statistics["rank"] == len(case["coefficients"])
    assert (
        count_correct_digits(statistics["coefficients"], case["coefficients"])
        >= case["attainable_digits"] - 1
    )
    for statistic in ("standard_errors", "sigma", "r_squared"):
        assert count_correct_digits(statistics[statistic], case[statistic]) >= 12.8, statistic


def test_every_saved_file_gives_its_fit_or_its_message(shared_directory):
    cases = read_json(shared_directory / "inputs/cases.json")
    assert cases
    for case in cases:
        expected = case["expect"]
        result = fit_file(shared_directory / "inputs" / case["file"], case["response"], case["predictors"])
        if "message_names" in expected:
            assert result.exit_code in (0, 2), case["kind"]
            assert expected["message_names"] in result.stderr, case["kind"]
        else:
            assert result.json_output["n"] == expected["n"], case["kind"]
            coefficients = pytest.approx(expected["coefficients"], rel=1e-6, abs=1e-9)
            assert result.json_output["coefficients"] == coefficients, case["kind"]

"""Ridge and the lasso, and the cross-validation that chooses their penalty."""

import json

import numpy as np
import pytest
from hypothesis import given, strategies

from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.tuning import fit_regularized
from core.util.arrays import ignore_progress
from core.workspace.analysis import compute_least_squares
from tests.core.support import assert_allclose, generate_data, make_state, seeds

KINDS = [MethodKind.RIDGE, MethodKind.LASSO]


def fit_penalized(X, y, kind, penalty):
    return fit_regularized(compute_least_squares(make_state(X, y)), Method(kind, penalty), FoldScheme())


@pytest.mark.parametrize("kind", KINDS)
def test_the_reference_fits(shared_directory, kind):
    import pandas as pd

    for case in json.loads(
        (shared_directory / "reference/expected/shrinkage.json").read_text(encoding="utf-8")
    )[kind]:
        data = pd.read_csv(shared_directory / "reference" / case["file"])
        names = case["predictors"] if isinstance(case["predictors"], list) else None
        X = data[names] if names else data.drop(columns=case["response"])
        fit = compute_least_squares(make_state(X.to_numpy(), data[case["response"]]))
        for expected in case["fits"]:
            result = fit_regularized(fit, Method(kind, expected["penalty"]), FoldScheme())
            assert_allclose(result.coefficients, expected["coefficients"], 8)
            assert_allclose(
                [result.residual_norm**2, result.effective_df], [expected["rss"], expected["df"]], 8
            )
        if "penalty_max" in case:
            assert_allclose(result.hyperparameter_range[1], case["penalty_max"])


@pytest.mark.parametrize("kind", KINDS)
@given(seeds)
def test_a_vanishing_penalty_gives_least_squares(kind, seed):
    X, y = generate_data(seed)
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    assert_allclose(fit_penalized(X, y, kind, 1e-9).coefficients, expected, 6)
    assert_allclose(fit_penalized(X, y, kind, 0).coefficients, expected, 9)


@given(seeds, strategies.integers(2, 25), strategies.integers(1, 40), strategies.booleans())
def test_the_lasso_is_optimal_with_ties_duplicates_and_few_rows(seed, row_count, predictor_count, has_ties):
    X, y = generate_data(seed, row_count, predictor_count)
    if has_ties:
        X, y = (X.mean(axis=0) < X) * 1.0, np.round(y / y.std())
    X = np.column_stack([X, X[:, 0], 3 - 2 * X[:, -1], X[:, 0] + X[:, -1], np.ones(row_count)])
    problem, estimator = (
        StandardizedProblem.from_fit(compute_least_squares(make_state(X, y))),
        Method(MethodKind.LASSO).path_estimator,
    )
    penalties = np.append(estimator.build_hyperparameter_grid(problem), 0)
    slopes = estimator.compute_slopes_per_hyperparameter(problem, penalties, ignore_progress)
    Z = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    correlations, slack = (y - y.mean() - slopes @ Z.T) @ Z, 1e-9 * penalties[0]
    assert (np.abs(correlations) <= penalties[:, None] + slack).all()
    assert (np.abs(correlations - penalties[:, None] * np.sign(slopes))[slopes != 0] <= slack).all()


@pytest.mark.parametrize("kind", KINDS)
@given(seeds, strategies.sampled_from([1e-100, -1e-3, 7.0, 1e100]))
def test_rescaling_a_predictor_changes_no_prediction(kind, seed, factor):
    X, y = generate_data(seed)
    baseline, scaled = (
        fit_penalized(X * [multiplier, 1, 1], y, kind, 5).coefficients for multiplier in (1, factor)
    )
    assert_allclose(scaled * [1, factor, 1, 1], baseline, 8)

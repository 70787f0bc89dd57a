"""The comparison of estimators, against brute-force scikit-learn on the same folds."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge, lars_path
from sklearn.preprocessing import StandardScaler

from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.estimator_comparison import compare_estimators
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.tuning import cross_validate, get_or_compute_cv_splits
from core.util.errors import InputError
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_example_state
from tests.core.support import assert_allclose, generate_data, make_state

KINDS = ("ridge", "lasso", "subset", "pcr", "pls")


def predict_with_sklearn(kind, X, y, X_test, hyperparameters):
    """Return a row of predictions at `X_test` for each of `hyperparameters`."""
    scaler = StandardScaler().fit(X)
    Z, X_test, centered = scaler.transform(X), scaler.transform(X_test), y - y.mean()
    if kind == "ridge":
        return (
            Ridge(alpha=hyperparameters)
            .fit(Z, np.tile(y, (len(hyperparameters), 1)).T)
            .predict(X_test)
            .reshape(len(X_test), -1)
            .T
        )
    if kind == "lasso":
        alphas, _, path = lars_path(Z, centered, method="lasso")
        slopes = [np.interp(hyperparameters / len(y), alphas[::-1], slope_path[::-1]) for slope_path in path]
        return y.mean() + (X_test @ slopes).T

    def predict_at_size(size):
        if kind == "pls":
            return PLSRegression(size, scale=False).fit(Z, y).predict(X_test)
        if kind == "pcr":
            basis = PCA(size).fit(Z).components_.T
        else:
            bases = (np.eye(Z.shape[1])[:, columns] for columns in combinations(range(Z.shape[1]), size))
            basis = min(bases, key=lambda candidate: np.linalg.lstsq(Z @ candidate, centered)[1][0])
        return LinearRegression().fit(Z @ basis, y).predict(X_test @ basis)

    return np.array(
        [predict_at_size(int(size)) if size else np.full(len(X_test), y.mean()) for size in hyperparameters]
    )


def compute_nested_residuals(X, y, is_test, folds):
    """Return the residuals on the `is_test` rows of the mean, least squares and each tuned estimator."""
    X_test, y_test, X, y = X[is_test], y[is_test], X[~is_test], y[~is_test]
    predictions, fold_labels = (
        [np.full(len(X_test), y.mean()), LinearRegression().fit(X, y).predict(X_test)],
        folds.assign_folds_by_row_position(len(y)),
    )
    for kind in KINDS:
        # The grid is computed from a table of only the training rows.
        hyperparameters = Method(MethodKind(kind)).path_estimator.build_hyperparameter_grid(
            StandardizedProblem.from_fit(compute_least_squares(make_state(X, y)))
        )
        squares = sum(
            np.sum(
                (
                    predict_with_sklearn(kind, X[~in_fold], y[~in_fold], X[in_fold], hyperparameters)
                    - y[in_fold]
                )
                ** 2,
                axis=1,
            )
            for in_fold in (fold_labels == fold for fold in range(folds.count))
        )
        predictions.append(predict_with_sklearn(kind, X, y, X_test, hyperparameters[[np.argmin(squares)]])[0])
    return y_test - np.array(predictions)


def assert_scores(comparison, squares):
    """Assert the scores of `comparison`, given each estimator's MSE in folds or rows of equal size."""
    mean, standard_error = squares.mean(axis=1), squares.std(axis=1, ddof=1) / np.sqrt(squares.shape[1])
    assert_allclose([score.rmse for score in comparison.scores], np.sqrt(mean), 8)
    assert_allclose(
        [score.standard_error for score in comparison.scores],
        np.sqrt(mean + standard_error) - np.sqrt(mean),
        7,
    )


@pytest.fixture
def data():
    X, y = generate_data(3, 40, 4)
    return X, y + 6 * np.random.default_rng(1).normal(size=40)


@pytest.mark.parametrize("folds", [FoldScheme(5), FoldScheme(4, contiguous=True)])
def test_nested_errors_equal_brute_force(data, folds):
    residuals = [
        compute_nested_residuals(*data, folds.assign_folds_by_row_position(40) == fold, folds)
        for fold in range(folds.count)
    ]
    assert_scores(
        compare_estimators(compute_least_squares(make_state(*data)), folds),
        np.mean(np.square(residuals), axis=2).T,
    )


def test_the_last_fifth_is_predicted_from_the_rest(data):
    residuals = compute_nested_residuals(*data, np.arange(40) >= 32, FoldScheme())
    assert_scores(
        compare_estimators(compute_least_squares(make_state(*data)), FoldScheme(), use_holdout=True),
        residuals**2,
    )


def test_weights_apply_to_the_fits_and_the_errors():
    fit = compute_least_squares(
        create_example_state("cars", ModelOptions(formula="dist ~ speed", weights="1/speed"))
    )
    x, y = fit.design.predictor_columns[0].values[:, np.newaxis], fit.design.response.values
    w = 1 / x[:, 0]
    residuals = y[40:] - LinearRegression().fit(x[:40], y[:40], w[:40]).predict(x[40:])
    ols_score = compare_estimators(fit, FoldScheme(), use_holdout=True).scores[1]
    assert_allclose(ols_score.rmse, np.sqrt(np.average(residuals**2, weights=w[40:])))


def test_on_pure_noise_no_method_beats_the_mean():
    hyperparameters = {"ridge": [5.0, 50.0], "lasso": [2.0, 5.0]} | {kind: [1.0, 3.0] for kind in KINDS[2:]}
    excess = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        y, folds = rng.normal(size=20), FoldScheme(5)
        splits = get_or_compute_cv_splits(
            compute_least_squares(make_state(rng.normal(size=(20, 30)), y)), folds
        )
        fold_labels = folds.assign_folds_by_row_position(20)
        baseline_mse = np.mean(
            [(y[fold_labels == fold] - y[fold_labels != fold].mean()) ** 2 for fold in range(5)]
        )
        rmse = [
            cross_validate(splits, Method(k).path_estimator, np.array(s)).rmse
            for k, s in hyperparameters.items()
        ]
        excess.append(np.square(rmse) - baseline_mse)
    assert (np.mean(excess, axis=0) > 0).all()


def test_wide_data_reports_failures_and_substitutions():
    comparison = compare_estimators(
        compute_least_squares(make_state(*generate_data(0, 15, 30))), FoldScheme(3)
    )
    assert [score.failure_reason for score in comparison.scores if np.isnan(score.rmse)] == [
        "Too few rows: 10 training rows for 31 coefficients."
    ]
    assert "the selection is forward" in comparison.notes[-1]


def test_a_slow_subset_search_falls_back_to_forward_selection_with_a_note():
    fractions = []
    comparison = compare_estimators(
        compute_least_squares(make_state(*generate_data(0, 60, 17))), FoldScheme(3), progress=fractions.append
    )
    assert "forward selection" in comparison.notes[-1]
    assert 0 <= min(fractions) <= max(fractions) <= 1


def test_fewer_than_ten_rows_are_rejected():
    with pytest.raises(InputError, match="at least 10 observations"):
        compare_estimators(compute_least_squares(make_state(*generate_data(0, 9, 1))), FoldScheme())

"""Benchmark a 100-penalty, 10-fold search at 100,000 × 50, from arrays to the fit, against scikit-learn.

Run `python -m tests.benchmarks.shrinkage` from the project directory.
"""

import time

import numpy as np
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.preprocessing import scale

from core.data.table import Column, Table
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.ols import fit_design
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import fit_regularized, get_or_compute_validation_curve
from core.model.formula import parse_formula
from core.model.rows import build_design_from_usable_rows

ROW_COUNT, PREDICTOR_COUNT, REPEAT_COUNT = 100_000, 50, 3


def fit_least_squares(X, y):
    columns = [Column(f"x{j}", np.ascontiguousarray(x)) for j, x in enumerate(X.T)]
    table = Table("table", (*columns, Column("y", y)))
    model = parse_formula("y ~ " + " + ".join(column.name for column in columns), table)
    return fit_design(build_design_from_usable_rows(table, model))


def fit_with_plumbline(X, y, kind):
    return fit_regularized(fit_least_squares(X, y), Method(kind), FoldScheme()).coefficients


def fit_with_sklearn(X, y, kind, penalties):
    is_ridge = kind is MethodKind.RIDGE
    model = RidgeCV(alphas=penalties) if is_ridge else LassoCV(alphas=penalties / ROW_COUNT, cv=10)
    return model.fit(scale(X), y).coef_ / X.std(axis=0)


def time_call(function, *arguments):
    times = []
    for _ in range(REPEAT_COUNT):
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def main():
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(size=(ROW_COUNT, PREDICTOR_COUNT)) + rng.normal(size=(ROW_COUNT, 1)))
    y = X @ (rng.normal(size=PREDICTOR_COUNT) * (rng.random(PREDICTOR_COUNT) < 0.4)) + 3 * rng.normal(
        size=ROW_COUNT
    )
    baseline_seconds, fit = time_call(fit_least_squares, X, y)
    print(f"least squares, which each search includes: {baseline_seconds:.3f} s")
    for kind, goal in ((MethodKind.RIDGE, 10), (MethodKind.LASSO, 3)):
        plumbline_seconds, actual = time_call(fit_with_plumbline, X, y, kind)
        peer_seconds, expected = time_call(
            fit_with_sklearn,
            X,
            y,
            kind,
            get_or_compute_validation_curve(fit, Method(kind), FoldScheme()).hyperparameters,
        )
        print(
            f"{kind}: {plumbline_seconds:.3f} s against {peer_seconds:.3f} s, "
            f"{peer_seconds / plumbline_seconds:.1f}× (the goal is {goal}×); "
            f"slopes within {np.abs(actual[1:] - expected).max():.1e}"
        )


if __name__ == "__main__":
    main()

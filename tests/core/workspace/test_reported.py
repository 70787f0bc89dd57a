"""The window, `fit` and `export` report the same fit, and the sliders' optima agree with it."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from core.estimators.fit import folds
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import get_or_compute_cv_splits
from core.io.project.document import save_document
from core.model.design import SIGMA
from core.statistics.inference.estimate import compute_best_fit_given_locks
from core.statistics.inference.summary_text import format_fit_lines_without_inference
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from tests.core.estimators.test_tuning import make_formula_state
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    run_cli,
)


def test_every_report_uses_a_locked_sigma_under_student_t(tmp_path):
    state = replace(create_example_state("cars"), noise=Noise("student-t", 4))
    state = replace(
        state,
        guess=replace(build_snapshot(state).best_fit_evaluation.parameters, sigma=5.0),
        locks=frozenset({SIGMA}),
    )
    design = compute_least_squares(state).design
    x, y = design.predictor_columns[0].values, design.response.values
    optimum = optimize.minimize(
        lambda b: -stats.t.logpdf(y, 4, b[0] + b[1] * x, 5).sum(),
        [-15, 3.5],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    save_document(state, path := tmp_path / "work.plumb")
    report = run_cli("fit", path, "--json").json_output
    run_cli("export", path, "-o", table := tmp_path / "table.csv")
    _, *rows = csv.reader(table.read_text(encoding="utf-8-sig").splitlines())
    for coefficients in (
        report["coefficients"],
        [row[1] for row in rows],
        compute_best_fit_given_locks(build_snapshot(state)).coefficients,
    ):
        assert_allclose(coefficients, optimum.x, 5)
    assert_allclose([report[key] for key in ("sigma_mle", "log_likelihood", "aic")], [5, -optimum.fun, None])
    assert "Scale, held" in run_cli("fit", path).stdout


@pytest.mark.parametrize(("size", "expected"), [(0, 0), (2, None), (3, 3)])
def test_pls_has_known_degrees_of_freedom_only_at_the_mean_and_at_least_squares(size, expected, tmp_path):
    state = make_state(*generate_data(), method=Method(MethodKind.PLS, size))
    save_document(state, path := tmp_path / "work.plumb")
    assert run_cli("fit", path, "--json").json_output["effective_df"] == expected
    assert ("not known" in run_cli("fit", path).stdout) == (expected is None)
    assert (
        "not known"
        in format_fit_lines_without_inference(compute_best_fit_given_locks(build_snapshot(state)))[0]
    ) == (expected is None)


def test_a_regularized_fit_reports_the_statistics_of_its_own_residuals(tmp_path):
    X, y = generate_data()
    save_document(make_state(X, y, method=Method(MethodKind.RIDGE, 20)), path := tmp_path / "work.plumb")
    report = run_cli("fit", path, "--json").json_output
    residuals = y - build_raw_design(X) @ report["coefficients"]
    assert_allclose(report["r_squared"], 1 - residuals.var() / y.var())
    assert_allclose(report["log_likelihood"], stats.norm.logpdf(residuals, 0, residuals.std()).sum())


@pytest.mark.parametrize("kind", [MethodKind.RIDGE, MethodKind.LASSO])
@pytest.mark.parametrize("pivot", [False, True])
@pytest.mark.parametrize("penalty", [0.5, 40])
def test_the_conditional_optimum_minimizes_the_penalized_error_along_the_slider(kind, pivot, penalty):
    X, y = generate_data(1, 30, 2)
    start = make_random_guess_snapshot(
        replace(make_state(X, y, degree=3, method=Method(kind, penalty)), pivot=pivot)
    )
    columns, sliders = build_raw_design(X, 3), start.slider_mapping

    def compute_objective(beta):
        b = beta * columns.std(axis=0)
        penalty_term = b @ b if kind is MethodKind.RIDGE else 2 * np.abs(b).sum()
        return np.sum((y - columns @ beta) ** 2) + penalty * penalty_term

    def compute_beta(name, coordinate):
        return np.array(
            [*sliders.compute_parameters_at_coordinate(name, start.guess, coordinate).coefficients.values()],
            float,
        )

    for name in start.least_squares.terms:
        current = sliders.compute_slider_coordinate(name, start.guess)
        start_beta, end_beta = compute_beta(name, current), compute_beta(name, current + 1)
        optimum = optimize.minimize_scalar(
            lambda t, a=start_beta, b=end_beta: compute_objective(a + t * (b - a)), tol=1e-12
        )
        assert_allclose(
            float(sliders.compute_best_coordinate_given_others(name, start.guess) - current),
            optimum.x,
            5,
            1e-6,
        )
        assert_allclose(
            float(sliders.compute_best_coordinate_given_others(name, start.best_fit_evaluation)),
            float(sliders.compute_slider_coordinate(name, start.best_fit_evaluation)),
            7,
            1e-9,
        )
    best = start.best_fit_evaluation.coefficients
    squares = (
        compute_objective(start.guess.coefficients)
        - compute_objective(best)
        + np.sum((y - columns @ best) ** 2)
    )
    assert_allclose(
        math.exp(sliders.compute_best_coordinate_given_others(SIGMA, start.guess)),
        math.sqrt(squares / len(y)),
    )


@pytest.mark.parametrize("contiguous", [False, True])
def test_tuning_reuses_the_knots_of_many_rows_unless_the_folds_are_contiguous(contiguous, monkeypatch):
    monkeypatch.setattr(folds, "_MIN_ROWS_FOR_SHARED_KNOTS", 60)
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    fit = compute_least_squares(make_formula_state("y ~ bs(x, 5)", x=x, y=y))
    splits = get_or_compute_cv_splits(fit, folds.FoldScheme(contiguous=contiguous))
    assert [split.training.design is fit.design for split in splits] == [not contiguous] * 10

"""Reports, tests, predictions, checks and pins of a model whose σ has terms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.location_scale import fit_mean_and_scale
from core.io.project.document import load_document, save_document
from core.io.project.sharing import build_shared_copy
from core.io.report.source import compute_inference_summary_or_fit
from core.model.design import SCALE_PREFIX
from core.statistics.comparison.model_scores import NoTestReason, compare_models
from core.statistics.comparison.pins import restore_pinned_model
from core.statistics.diagnostics.checks.check import CONSTANT_VARIANCE
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.statistics.diagnostics.diagnosis import compute_ols_diagnostics
from core.statistics.diagnostics.remedies import build_scale_remedies
from core.statistics.inference.scale_text import interpret_scale_coefficient
from core.statistics.prediction.batch import predict_rows
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import PREDICTION_BOUNDS, Predictor
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.analysis import build_state_design, compute_least_squares
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.state import PinnedModel
from tests.core.scale_support import compute_nll, create_state, generate_columns
from tests.core.support import run_cli

CLASSICAL = CovarianceOptions()


def compute_sigmas(fit, columns):
    return np.exp(fit.scale_coefficients @ [np.ones(len(columns["x"])), columns["x"], columns["z"]])


def get_variance_check(snapshot):
    checks = run_assumption_checks(snapshot.least_squares, snapshot.table, CLASSICAL)
    return next(check for check in checks if check.assumption == CONSTANT_VARIANCE)


def test_the_command_line_reports_gamma_and_the_test_against_constant_sigma():
    arguments = "fit", "--example", "engel", "--scale-formula", "~ log(income)"
    report, text = run_cli(*arguments, "--json").json_output, run_cli(*arguments).stdout
    # From nlme::gls(foodexp ~ income, weights = varExp(form = ~ log(income)), method = "ML").
    assert report["scale_terms"] == ["(Intercept)", "log(income)"]
    assert report["scale_coefficients"] == pytest.approx([-3.715837, 1.186825])
    assert report["scale_standard_errors"] == pytest.approx([0.7144047, 0.1050540])
    assert report["scale_likelihood_ratio"]["chi_squared"] == pytest.approx(185.5188)
    assert report["aic"] == pytest.approx(2713.8318)
    assert [report[key] for key in ("r_squared", "rss", "sigma", "f")] == [None] * 4
    assert "1.18682" in text and "chi-squared 185.519 on 1 degree" in text and "R-squared" not in text


@pytest.mark.parametrize("arguments", [("--noise", "laplace"), ("--method", "ridge")])
def test_the_command_line_refuses_other_noise_and_penalties(arguments):
    result = run_cli("fit", "--example", "cars", "--scale-formula", "~ speed", *arguments)
    assert result.exit_code == 2 and "σ(x) needs" in result.stderr


def test_robust_errors_are_the_sandwich_of_each_score():
    columns = generate_columns()
    summary = compute_inference_summary_or_fit(
        create_state(columns, covariance_options=CovarianceOptions(CovarianceKind.HC1))
    )
    n, sigmas = summary.fit.n, compute_sigmas(summary.fit, columns)
    Z = np.column_stack([np.ones(n), columns["x"], columns["z"]])
    u, scaled_X = (columns["y"] - Z[:, :2] @ summary.fit.coefficients) / sigmas, Z[:, :2] / sigmas[:, None]
    for actual, scores, information in [
        (summary.covariance.standard_errors, scaled_X * u[:, None], scaled_X.T @ scaled_X),
        (summary.scale.standard_errors, Z * (u**2 - 1)[:, None], 2 * Z.T @ Z),
    ]:
        variances = (np.linalg.solve(information, scores.T) ** 2).sum(axis=1)
        assert actual == pytest.approx(np.sqrt(variances * n / (n - len(actual))))


def test_the_test_of_a_held_coefficient_re_estimates_gamma():
    columns = generate_columns()
    summary = compute_inference_summary_or_fit(create_state(columns, fixed_values=(("x", 0.8),)))
    held = optimize.minimize(lambda free: compute_nll(columns, [free[0], 0.8, *free[1:]]), [2, 0, 0, 0]).fun
    free = optimize.minimize(lambda theta: compute_nll(columns, theta), [2, 1, 0, 0, 0]).fun
    assert summary.likelihood_ratio.chi_squared == pytest.approx(2 * (held - free))
    assert summary.likelihood_ratio.df == 1


def test_coefficients_are_interpreted_as_powers_and_factors():
    fit = compute_least_squares(create_state(generate_columns(), scale_formula="~ log(x) + z"))
    _, power, slope = fit.scale_coefficients
    assert f"proportional to x to the power {power:.3}" in interpret_scale_coefficient(fit, 1)
    assert f"of z multiplies σ by {np.exp(slope):.3f}" in interpret_scale_coefficient(fit, 2)


def test_prediction_intervals_cover_every_fifth_of_x():
    rng, grid, coverages = np.random.default_rng(17), np.linspace(1, 10, 100), []
    for _ in range(200):
        x = rng.uniform(1, 10, 500)
        state = create_state({"x": x, "y": 2 + 3 * x + x * rng.normal(size=500)}, scale_formula="~ log(x)")
        predictor = Predictor(compute_covariance(fit_mean_and_scale(build_state_design(state)), CLASSICAL))
        bounds = predictor.predict_on_fitted_scale({"x": grid}, len(grid))[:, PREDICTION_BOUNDS]
        coverages.append(np.diff(stats.norm.cdf(bounds.T, 2 + 3 * grid, grid), axis=0))
    assert np.mean(coverages, axis=0).reshape(5, -1).mean(axis=1) == pytest.approx([0.95] * 5, abs=0.02)


def test_new_rows_supply_the_columns_of_the_scale():
    columns = generate_columns()
    fit = compute_least_squares(create_state(columns))
    new = {"x": np.array([2.0, 8.0, 5.0]), "z": np.array([4.0, 2.0, np.nan])}
    predictor, domain = Predictor(compute_covariance(fit, CLASSICAL)), DataDomain.from_fit(fit)
    batch = predict_rows(Table("new", tuple(Column(*item) for item in new.items())), predictor, domain)
    X = np.column_stack([np.ones(fit.n), columns["x"]]) / compute_sigmas(fit, columns)[:, None]
    rows = np.column_stack([np.ones(3), new["x"]])
    variances = np.diag(rows @ np.linalg.inv(X.T @ X) @ rows.T) + compute_sigmas(fit, new) ** 2
    expected = rows @ fit.coefficients + stats.t.ppf(0.975, fit.n - 2) * np.sqrt(variances)
    assert batch.predictions[:, -1] == pytest.approx(expected, nan_ok=True)
    assert batch.row_notes.levels == ("No prediction interval: σ(x) needs a known value of z",)
    assert "with z at" in predict_rows(Table("new", (Column("x", new["x"]),)), predictor, domain).summary_text


def test_diagnostic_plots_show_residuals_divided_by_their_sigma():
    columns = generate_columns()
    fit = compute_least_squares(create_state(columns))
    plotted = compute_ols_diagnostics(fit).residuals_vs_fitted.y
    assert plotted.values == pytest.approx(fit.residuals / compute_sigmas(fit, columns))


@pytest.mark.parametrize(("example", "expected"), [("engel", "~ log(income)"), ("mcycle", "~ bs(times")])
def test_the_first_remedy_for_non_constant_variance_gives_sigma_a_term(example, expected):
    snapshot = build_snapshot(create_example_state(example))
    remedy = get_variance_check(snapshot).remedies[0]
    remedied = build_snapshot(remedy.edit(snapshot.state, snapshot))
    assert remedy.label.startswith("Let σ vary with")
    assert remedied.state.model.scale_formula.startswith(expected)
    assert not get_variance_check(remedied).affects_predictions


def test_the_remedy_gives_no_far_row_a_sigma_of_its_own():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 1.2, 100)
        snapshot = build_snapshot(
            create_state({"x": x, "y": x + (1 + x**2) * rng.normal(size=100)}, "y ~ x", "1")
        )
        remedied = compute_least_squares(
            get_variance_check(snapshot).remedies[0].edit(snapshot.state, snapshot)
        )
        assert remedied.aic < snapshot.least_squares.aic


def test_no_remedy_is_offered_when_sigma_cannot_be_refined():
    columns = generate_columns() | {"z": np.arange(120) % 2}
    assert build_scale_remedies(compute_least_squares(create_state(columns, "y ~ x + z", "z")), "z") == []


def test_comparison_counts_gamma_and_tests_nested_scales():
    columns = generate_columns()
    state, folds = create_state(columns), FoldScheme(4, contiguous=True)
    formulas = {
        "A": ("y ~ x", "~ 1"),
        "B": ("y ~ 1", "~ z"),
        "C": ("y ~ x", "~ w"),
        "D": ("y ~ x + w", "~ 1"),
    }
    pins = [
        PinnedModel(name, compute_least_squares(create_state(columns, *pair)))
        for name, pair in formulas.items()
    ]
    now, constant, smaller, *others = compare_models(
        compute_least_squares(state), pins, state.source.data, folds
    ).scores
    assert (now.parameter_count, now.aic) == (5, pytest.approx(10 - 2 * now.log_likelihood))
    for score in (constant, smaller):
        statistic = 2 * (now.log_likelihood - score.log_likelihood)
        assert (score.test.df, score.test.lr_statistic) == (2, pytest.approx(statistic))
    assert [score.test for score in others] == [NoTestReason.NOT_NESTED] * 2
    errors = []
    for rows in np.split(np.arange(120), 4):
        training = {name: np.delete(values, rows) for name, values in columns.items()}
        theta = optimize.minimize(lambda theta, data=training: compute_nll(data, theta), [2, 1, 0, 0, 0]).x
        errors.append(columns["y"][rows] - theta[0] - theta[1] * columns["x"][rows])
    assert now.error == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-5)


def test_a_shared_copy_keeps_the_scale_of_the_model_and_of_a_pin(tmp_path):
    columns = generate_columns() | {"unused": np.arange(120.0) % 7}
    columns["z"][:9] = np.nan  # Knots are placed before these rows are dropped.
    snapshot = build_snapshot(create_state(columns, "y ~ bs(x, df = 4)", "~ z + bs(w, df = 5)"))
    locked = build_snapshot(changes.with_parameter_lock(snapshot.state, snapshot, SCALE_PREFIX + "z", True))
    fit = locked.get_least_squares_fit_given_locks()
    save_document(
        build_shared_copy(changes.with_pinned_fit(locked.state, fit)).state, tmp_path / "copy.plumb"
    )
    loaded = load_document(tmp_path / "copy.plumb")
    assert [column.name for column in loaded.source.data.columns] == ["x", "z", "w", "y"]
    assert loaded.pins[0].fit.scale_coefficients == pytest.approx(fit.scale_coefficients)
    assert loaded.pins[0].fit.aic == pytest.approx(fit.aic)
    restored = restore_pinned_model(replace(loaded, guess=None, locks=frozenset()), loaded.pins[0])
    assert (loaded.guess, restored.locks) == (locked.state.guess, locked.state.locks)


def test_a_locked_level_of_the_scale_keeps_its_baseline():
    snapshot = build_snapshot(
        create_state(generate_columns() | {"z": np.arange(120) % 3}, "y ~ x", "factor(z)")
    )
    name = snapshot.analysis.scale_fit.scale_parameter_names[-1]
    state = changes.with_parameter_lock(snapshot.state, snapshot, name, True)
    with pytest.raises(InputError, match=r"baseline of “z”.* in σ\(x\)"):
        changes.with_rows_excluded(state, np.arange(0, 120, 3))

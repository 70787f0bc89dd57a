"""Registering a noise family or an estimator makes it available in the CLI, files and the window."""

import math
import unicodedata

import numpy as np
import pytest
from scipy import optimize, special, stats

from core.estimators.fit.families.family import NoiseFamily
from core.estimators.fit.noise import NOISE_FAMILIES
from core.estimators.methods.estimator import PathEstimator
from core.estimators.methods.method import ESTIMATORS
from core.io.project.document import load_document, save_document
from core.workspace.initial_state import ModelOptions, create_example_state
from gui.store.layouts import LAYOUTS
from tests.core.support import run_cli
from tests.gui.support import click_widget, get_label_texts, select_item

FORMULA = "mpg ~ wt + hp + qsec"
MODEL_ARGUMENTS = ("--example", "mtcars", "--formula", FORMULA)
STATE = create_example_state("mtcars", ModelOptions(formula=FORMULA))
Y, *PREDICTORS = (STATE.source.data.get_column(name).values for name in ("mpg", "wt", "hp", "qsec"))
X = np.column_stack([np.ones(len(Y)), *PREDICTORS])


class Logistic(NoiseFamily):
    kind = "logistic"
    title = "Logistic"
    description = "Like the Gaussian near 0, and like the Laplace in the tails."
    log_peak_density = -math.log(4)
    tail_cutoff = 10.0

    def compute_loss(self, scaled_residuals):
        return 2 * (np.logaddexp(scaled_residuals / 2, -scaled_residuals / 2) - math.log(2))

    def compute_loss_derivative(self, scaled_residuals):
        return np.tanh(scaled_residuals / 2)

    def compute_quantiles(self, probabilities):
        return special.logit(probabilities)

    def estimate_sigma(self, residuals):
        def compute_score(sigma):
            return np.mean(residuals / sigma * self.compute_loss_derivative(residuals / sigma)) - 1

        upper_bound = np.abs(residuals).mean()
        return optimize.brentq(compute_score, upper_bound / 10, upper_bound)

    def find_mle_step_from_least_squares(self, q, y, fixed_sigma, progress):
        return optimize.minimize(
            lambda z: self.compute_total_nll(y - q @ z, fixed_sigma), np.zeros(q.shape[1])
        ).x


class LeadingColumns(PathEstimator):
    """Least squares on the first few columns."""

    kind = "leading"
    name = "Leading columns"
    hyperparameter_name = "Columns"
    hyperparameter_tooltip = "How many columns to keep"

    def build_hyperparameter_grid(self, problem, progress=None):
        return np.arange(problem.z.shape[1] + 1.0)

    def compute_slopes_per_hyperparameter(self, problem, hyperparameters, progress):
        path = np.zeros((len(hyperparameters), problem.z.shape[1]))
        for slopes, size in zip(path, map(int, hyperparameters), strict=True):
            slopes[:size] = np.linalg.lstsq(problem.z[:, :size], problem.y)[0]
        return path

    def compute_effective_df(self, problem, hyperparameter, slopes):
        return float(hyperparameter)


@pytest.fixture(autouse=True)
def register_extensions(monkeypatch):
    monkeypatch.setitem(NOISE_FAMILIES, Logistic.kind, Logistic)
    monkeypatch.setitem(ESTIMATORS, LeadingColumns.kind, LeadingColumns())


@pytest.fixture(scope="module")
def logistic_optimum():
    """SciPy's maximum-likelihood coefficients, σ and NLL."""
    q, r = np.linalg.qr(X)
    optimum = optimize.minimize(
        lambda theta: -stats.logistic.logpdf(Y, q @ theta[1:], np.exp(theta[0])).sum(),
        [0, *(Y @ q)],
        jac="3-point",
        tol=1e-9,
    )
    return np.linalg.solve(r, optimum.x[1:]), np.exp(optimum.x[0]), optimum.fun


def fit_leading_columns(size):
    return np.pad(np.linalg.lstsq(X[:, : size + 1], Y)[0], (0, len(PREDICTORS) - size))


def visit_every_layout(window, settle):
    for layout in LAYOUTS:
        window.store.apply_edit(lambda state, layout=layout: state.with_display(layout=layout), "Layout")
        settle(window)
        window.grab()
        assert [name for name, view in window.view_grid.views.items() if view._handler_error] == []


def test_a_registered_family_is_fitted_from_the_command_line(logistic_optimum):
    coefficients, sigma, nll = logistic_optimum
    report = run_cli("fit", *MODEL_ARGUMENTS, "--noise", "logistic", "--json").json_output
    assert (report["noise"], report["noise_df"]) == ("logistic", None)
    assert report["coefficients"] == pytest.approx(coefficients, rel=1e-3)
    assert [report["sigma_mle"], -report["log_likelihood"]] == pytest.approx([sigma, nll], rel=1e-5)
    assert "under Logistic noise" in run_cli("fit", *MODEL_ARGUMENTS, "--noise", "logistic").stdout


def test_a_registered_estimator_is_fitted_from_the_command_line():
    report = run_cli("fit", *MODEL_ARGUMENTS, "--method", "leading", "--size", "2", "--json").json_output
    assert (report["method"], report["size"], report["effective_df"]) == ("leading", 2, 2)
    assert report["coefficients"] == pytest.approx(fit_leading_columns(2))
    assert "subset, pcr, pls or leading" in run_cli("fit", *MODEL_ARGUMENTS, "--size", "2").stderr


@pytest.mark.parametrize(
    ("arguments", "description"),
    [(("--noise", "logistic"), "under Logistic noise"), (("--method", "leading"), "leading columns")],
)
def test_tables_are_exported_and_unsupported_scripts_are_refused(arguments, description, tmp_path):
    run_cli("export", *MODEL_ARGUMENTS, *arguments, "-o", tmp_path / "table.md")
    assert description in (tmp_path / "table.md").read_text(encoding="utf-8")
    for name in ("script.py", "script.R"):
        message = run_cli("export", *MODEL_ARGUMENTS, *arguments, "-o", tmp_path / name).stderr
        assert f"{description} cannot be exported" in message
    assert [path.name for path in tmp_path.glob("*.*")] == ["table.md"]


def test_a_registered_family_is_selected_drawn_and_saved(
    make_window, wait_until_idle, tmp_path, logistic_optimum
):
    coefficients, _, nll = logistic_optimum
    window = make_window(STATE)
    click_widget(window.sidebar.parameter_panel.noise_button)
    panel = window.sidebar.parameter_panel.noise_panel
    select_item(panel.distribution_combo, "Logistic")
    wait_until_idle(window)
    assert panel.description_label.text() == Logistic.description and not panel.df_slider.isVisible()
    panel.close()
    assert window.store.snapshot.guess.nll == pytest.approx(nll)
    visit_every_layout(window, wait_until_idle)

    save_document(window.store.state.with_display(layout="Derivation"), path := tmp_path / "work.plumb")
    reopened = make_window(load_document(path))
    wait_until_idle(reopened)
    assert reopened.store.snapshot.best_fit_evaluation.coefficients == pytest.approx(coefficients, rel=1e-3)
    model_line = " ".join(get_label_texts(reopened.view_grid.views["derivation"].page, "line 1"))
    assert "Logistic" in unicodedata.normalize("NFKC", model_line)
    assert run_cli("fit", path, "--json").json_output["noise"] == "logistic"


def test_a_registered_estimator_is_selected_drawn_and_saved(make_window, wait_until_idle, tmp_path):
    window = make_window(STATE.with_display(layout="Collinearity"))
    select_item(window.sidebar.method_panel.method_combo, "Leading columns")
    wait_until_idle(window)
    result = window.store.snapshot.analysis.result
    expected = fit_leading_columns(int(result.method.hyperparameter))
    assert result.is_cross_validated and result.coefficients == pytest.approx(expected)
    assert window.sidebar.method_panel.slider.spec.label == "Columns"
    visit_every_layout(window, wait_until_idle)

    save_document(window.store.state, path := tmp_path / "work.plumb")
    reopened = make_window(load_document(path))
    wait_until_idle(reopened)
    assert reopened.sidebar.method_panel.method_combo.currentText() == "Leading columns"
    assert reopened.store.snapshot.best_fit_evaluation.coefficients == pytest.approx(expected)
    assert run_cli("fit", path, "--json").json_output["method"] == "leading"

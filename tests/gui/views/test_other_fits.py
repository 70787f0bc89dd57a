"""Tests of the views under shrinkage, selection and non-Gaussian noise, against scikit-learn and scipy."""

import io
import itertools
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QApplication
from scipy import optimize, stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression, QuantileRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from core.data.readers.read import read_table_from_pasted_text
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method, MethodKind
from core.util.errors import InputError
from core.workspace import parameter_edits
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from core.workspace.snapshot import build_snapshot
from gui.store.commands import switch_to_layout
from tests.gui.support import (
    click_widget,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    get_readout_value,
    get_slider_row,
    release_mouse,
    to_data_units,
)
from tests.gui.views.test_diagnose import iter_edge_case_states

RNG = np.random.default_rng(3)
X = RNG.normal(size=(41, 4)) @ (np.eye(4) + 0.3) * [1, 10, 0.1, 3] + [5, 100, 0, -2]
Y = X @ [0, 0.3, 0, -1] + RNG.standard_t(3, 41)
X_NEW = X[:5] * 1.01
PREDICTOR_NAMES = ["a", "b", "c", "d"]
HYPERPARAMETERS = {"ridge": 9.0, "lasso": 12.0, "subset": 2, "pcr": 2, "pls": 2}
FIT_KINDS = [*HYPERPARAMETERS, "laplace", "student-t"]


def make_fit_state(kind, layout="Overview"):
    """Return a state for `X` and `Y` that uses the method or noise distribution named `kind`."""
    table = read_table_from_pasted_text(
        pd.DataFrame(X, columns=PREDICTOR_NAMES).assign(y=Y).to_csv(index=False), "data"
    )
    state = create_state_from_table(table, None, ModelOptions(formula="y ~ a + b + c + d")).with_display(
        layout=layout
    )
    if kind in HYPERPARAMETERS:
        return replace(state, method=Method(MethodKind(kind), HYPERPARAMETERS[kind]))
    return replace(state, noise=Noise(kind))


def compute_reference_coefficients(kind):
    """Return the intercept and slopes for `kind`, computed with numpy, scipy or scikit-learn."""
    design = np.column_stack([np.ones(len(Y)), X])
    if kind == "subset":
        subsets = ([0, *pair] for pair in itertools.combinations(range(1, 5), 2))
        best_subset, beta = (
            min(subsets, key=lambda subset: np.linalg.lstsq(design[:, subset], Y)[1][0]),
            np.zeros(5),
        )
        beta[best_subset] = np.linalg.lstsq(design[:, best_subset], Y)[0]
        return beta
    if kind == "student-t":

        def compute_score(theta):
            u = (Y - design @ theta[:-1]) / theta[-1]
            psi = 5 * u / (4 + u * u)
            return [*(psi @ design), psi @ u - len(Y)]

        return optimize.root(compute_score, [*np.linalg.lstsq(design, Y)[0], 1.0], tol=1e-12).x[:-1]
    steps = {
        "ridge": [Ridge(HYPERPARAMETERS["ridge"])],
        "lasso": [Lasso(HYPERPARAMETERS["lasso"] / len(Y), tol=1e-14, max_iter=100_000)],
        "pcr": [PCA(2), LinearRegression()],
        "pls": [PLSRegression(2)],
        "laplace": [QuantileRegressor(alpha=0)],
    }
    predictions = make_pipeline(StandardScaler(), *steps[kind]).fit(X, Y).predict(np.eye(5, 4, -1)).ravel()
    return np.append(predictions[0], predictions[1:] - predictions[0])


@pytest.fixture
def open_window(make_window, wait_until_idle):
    def open_state(state):
        wait_until_idle(window := make_window(state))
        return window

    return open_state


@pytest.mark.parametrize("kind", FIT_KINDS)
def test_predictions_are_shown_and_saved_with_no_intervals(open_window, wait_until_idle, tmp_path, kind):
    window, beta = open_window(make_fit_state(kind, "Predict")), compute_reference_coefficients(kind)
    profiler, predictions_card = window.view_grid.views["profiler"], window.view_grid.views["predictions"]
    assert float(get_label_texts(profiler.readout, "centre")[0]) == pytest.approx(
        beta @ [1, *X.mean(axis=0)], abs=0.05
    )
    assert len(find_marks(profiler.slices, "best")) == 4 and "Intervals" in profiler.caption.text()
    assert not find_marks(profiler.slices, "confidence band") and not get_label_texts(
        profiler.readout, "interval"
    )
    predictions_card.load_rows_to_predict(pd.DataFrame(X_NEW, columns=PREDICTOR_NAMES).to_csv(index=False))
    wait_until_idle(window)
    assert [predictions_card.table.isColumnHidden(column_index) for column_index in (1, 2, 3)] == [
        False,
        True,
        True,
    ]
    predictions_card.save_predictions_as_csv(tmp_path / "out.csv")
    wait_until_idle(window)
    saved = pd.read_csv(tmp_path / "out.csv")
    assert list(saved) == [*PREDICTOR_NAMES, "Predicted y", "Note"]
    np.testing.assert_allclose(saved["Predicted y"], beta[0] + X_NEW @ beta[1:], rtol=1e-6)


@pytest.mark.parametrize("kind", FIT_KINDS)
def test_residuals_are_drawn_and_leverage_is_not(open_window, kind):
    window, beta = open_window(make_fit_state(kind, "Diagnose")), compute_reference_coefficients(kind)
    fitted = beta[0] + X @ beta[1:]

    def get_plotted_points(view_name):
        return to_data_units(
            get_canvas(window, view_name).viewport,
            find_marks(get_canvas(window, view_name), "points")[0].points,
        )

    np.testing.assert_allclose(get_plotted_points("residual-plot"), [fitted, Y - fitted], atol=1e-5)
    distribution = {"laplace": stats.laplace, "student-t": stats.t(4)}.get(kind, stats.norm)
    np.testing.assert_allclose(
        np.sort(get_plotted_points("qq")[0]), distribution.ppf((np.arange(41) + 0.5) / 41), atol=1e-9
    )
    assert not find_marks(get_canvas(window, "qq"), "envelope")
    assert "Cook’s distance" in window.view_grid.views["leverage"].message.text()
    click_widget(window.view_grid.views["leverage"])
    assert window.store.state.method.is_ols and window.store.state.noise.is_gaussian


@pytest.mark.parametrize("kind", FIT_KINDS)
def test_the_table_has_coefficients_and_no_tests(open_window, qtbot, kind):
    window, beta = open_window(make_fit_state(kind, "Effects")), compute_reference_coefficients(kind)
    table = window.view_grid.views["coefficients"]
    estimate_texts = dict(
        zip(get_label_texts(table.table, "Term"), get_label_texts(table.table, "Estimate"), strict=True)
    )
    for name, value in zip(PREDICTOR_NAMES, beta[1:], strict=True):
        estimate = float(estimate_texts[name].replace("−", "-").replace("dropped", "0"))
        assert estimate == pytest.approx(value, rel=0.01, abs=1e-12)
    assert get_label_texts(table.table, "heading") == ["Term", "Estimate", "0", "Std. β"]
    QApplication.clipboard().clear()
    click_widget(table.copy_button)
    qtbot.waitUntil(lambda: bool(QApplication.clipboard().text()))
    copied = pd.read_csv(io.StringIO(QApplication.clipboard().text()), sep="\t")
    np.testing.assert_allclose(copied.iloc[:5, 1], beta, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", ["lasso", "pls", "student-t"])
def test_edge_case_fits_give_a_plot_or_a_message(open_window, wait_until_idle, caplog, kind):
    window, template, fitted_count = open_window(create_example_state("cars")), make_fit_state(kind), 0
    for state in iter_edge_case_states():
        state = replace(state, noise=template.noise, method=template.method)
        if state.locks and not state.method.is_ols:
            continue
        try:
            build_snapshot(state)
        except InputError:  # The method does not apply to this model.
            continue
        fitted_count += 1
        for layout in ("Predict", "Diagnose", "Effects"):
            new_state = state.with_display(layout=layout)
            window.store.apply_edit(lambda _, new_state=new_state: new_state, "Open")
            wait_until_idle(window)
            window.grab()
            assert not caplog.records, (state.model.formula, layout)
    assert fitted_count >= 5


def test_predictions_under_laplace_noise_respect_a_lock(open_window, wait_until_idle):
    window = open_window(make_fit_state("laplace", "Predict"))
    enter_text(get_slider_row(window, "a").number_box, "2")
    click_widget(get_slider_row(window, "a").lock_button)
    wait_until_idle(window)
    reference_fit = QuantileRegressor(alpha=0).fit(X[:, 1:], Y - 2 * X[:, 0])
    canvas = get_canvas(window, "observed")
    fitted, _ = to_data_units(canvas.viewport, find_marks(canvas, "points")[0].points)
    np.testing.assert_allclose(fitted, 2 * X[:, 0] + reference_fit.predict(X[:, 1:]), atol=1e-5)


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_the_excess_nll_includes_the_penalty(kind):
    best = build_snapshot(make_fit_state(kind))

    def compute_nll_and_penalty(beta, sigma):
        slopes = beta[1:] * X.std(axis=0)
        penalty = HYPERPARAMETERS[kind] * (slopes @ slopes if kind == "ridge" else 2 * np.abs(slopes).sum())
        return -stats.norm.logpdf(Y, beta[0] + X @ beta[1:], sigma).sum(), penalty

    best_nll, best_penalty = compute_nll_and_penalty(
        compute_reference_coefficients(kind), best.best_fit_evaluation.sigma
    )
    for seed in range(5):
        guess = build_snapshot(
            replace(
                best.state, guess=parameter_edits.generate_random_guess(best, np.random.default_rng(seed))
            )
        ).guess
        nll, penalty = compute_nll_and_penalty(guess.coefficients, guess.sigma)
        assert guess.excess_nll_over_best_fit == pytest.approx(
            nll - best_nll + (penalty - best_penalty) / (2 * guess.sigma**2)
        )


def test_a_guess_with_a_lower_nll_than_ridge_has_a_higher_penalized_nll(open_window):
    window = open_window(make_fit_state("ridge"))
    assert not find_marks(window.equation_bar, "Penalised NLL above best")
    nll = get_readout_value(window, "NLL")
    ols_parameters = build_snapshot(
        replace(window.store.state, method=Method(), guess=None)
    ).best_fit_evaluation.parameters
    window.store.apply_edit(lambda state: replace(state, guess=ols_parameters), "Guess")
    assert (
        get_readout_value(window, "NLL") < nll and get_readout_value(window, "Penalised NLL above best") > 0
    )


def get_equation_text(window):
    """Return the text of the equation bar, with mathematical italics normalised to plain letters."""
    return unicodedata.normalize("NFKC", get_label_texts(window.equation_bar, "equation")[0])


def get_slider_order(window):
    """Return the term names of the coefficient sliders from top to bottom, without the intercept."""
    return [row.name for row in window.sidebar.parameter_panel.rows][1:]


def test_zero_terms_are_omitted_from_the_equation_and_listed_last(open_window, wait_until_idle):
    window = open_window(make_fit_state("subset"))
    assert list(np.flatnonzero(compute_reference_coefficients("subset"))) == [0, 2, 4] and get_slider_order(
        window
    ) == ["b", "d", "a", "c"]

    def get_equation_terms():
        return [token for token in get_equation_text(window).split() if token in (*PREDICTOR_NAMES, "⋯")]

    assert get_equation_terms() == ["b", "d"]
    drag_slider(window.sidebar.method_panel.slider.slider, 1.0, release=False)
    assert window.store.state.method.hyperparameter == 4
    assert get_slider_order(window) == ["b", "d", "a", "c"] and [
        token for token in get_equation_terms() if token != "⋯"
    ] == ["b", "d"]
    release_mouse(window.sidebar.method_panel.slider.slider)
    wait_until_idle(window)
    assert get_slider_order(window) == PREDICTOR_NAMES


def test_a_dropped_term_reappears_when_it_is_given_a_value(open_window):
    window = open_window(make_fit_state("subset"))
    get_slider_row(window, "c").slider.setFocus()
    enter_text(get_slider_row(window, "c").number_box, "7")
    assert "7.00 c" in get_equation_text(window) and get_slider_order(window) == ["b", "d", "a", "c"]


def test_the_sliders_start_on_the_plotted_predictors(open_window):
    window = open_window(create_example_state("boston"))
    assert get_slider_order(window)[:3] == ["lstat", "rm", "crim"]
    assert QApplication.focusWidget() is get_slider_row(window, "lstat").slider


def test_the_too_few_rows_notice_opens_the_remedies_and_is_hidden_there(open_window, wait_until_idle):
    window = open_window(create_example_state("gasoline"))
    click_widget(window.warning_banner.remedies_page_button)
    wait_until_idle(window)
    spectrum = window.view_grid.views["spectrum"]
    click_widget(spectrum.remedies_button)
    assert spectrum.remedy_buttons[MethodKind.RIDGE].isVisible()
    spectrum.remedies_popover.close()
    assert not window.warning_banner.isVisible()
    switch_to_layout(window.store, "Overview")
    assert window.warning_banner.isVisible()


@pytest.mark.parametrize("kind", ["ridge", "laplace"])
def test_pin_is_offered_only_for_least_squares(kind, make_window, wait_until_idle):
    window = make_window(make_fit_state(kind, "Models"))
    wait_until_idle(window)
    assert not window.commands["pin"].isEnabled()
    assert not window.view_grid.views["comparison"].pin_button.isVisible()
    window.store.apply_edit(lambda state: replace(state, method=Method(), noise=Noise()), "Least squares")
    wait_until_idle(window)
    window.commands["pin"].trigger()
    wait_until_idle(window)
    assert len(window.store.state.pins) == 1

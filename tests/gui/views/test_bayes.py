"""Tests of the marks on the Bayes page against the closed-form posterior."""

from dataclasses import replace

import numpy as np
import pytest

from core.estimators.methods.method import Method, MethodKind
from core.model.spec import Model
from core.util.text import UNDEFINED, format_number
from core.workspace.initial_state import create_example_state
from gui.views.remedies.bayes.distributions import LIKELIHOOD_TITLE, POSTERIOR_TITLE, PRIOR_TITLE
from tests.core.statistics.test_bayes import build_standardized_design, compute_expected_posterior
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state
from tests.gui.support import (
    click_widget,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    select_item,
)
from tests.gui.views.test_shrinkage import get_mark_points


@pytest.fixture
def open_bayes_page(make_window, wait_until_idle):
    """Return a function that opens the page and returns the window, distributions card and row control."""

    def open_page(state):
        window = make_window(state.with_display(layout="Bayes"))
        wait_until_idle(window)
        return (
            window,
            window.view_grid.views["beliefs"],
            window.view_grid.views["posterior-lines"].row_count_control,
        )

    return open_page


def compute_residual_sd(X, y):
    """Return the residual standard error s of the least-squares fit of `y` on `X` with an intercept."""
    return np.sqrt(np.linalg.lstsq(build_raw_design(X), y)[1][0] / (len(y) - X.shape[1] - 1))


def test_the_prior_sd_sets_the_penalty_and_the_mode_is_the_ridge_fit(open_bayes_page, wait_until_idle):
    X, y = generate_data(0, 20, 3)
    window, card, _ = open_bayes_page(make_state(X, y))
    sigma, posterior_canvas = compute_residual_sd(X, y), card.canvases[POSTERIOR_TITLE]
    assert not find_marks(posterior_canvas, "ridge")
    enter_text(card.prior_panel.width_slider.number_box, "0.5")
    wait_until_idle(window)
    assert window.store.state.method.kind == MethodKind.RIDGE
    assert_allclose(window.store.state.method.hyperparameter, sigma**2 / 0.25)
    enter_text(window.sidebar.method_panel.slider.number_box, "9")
    wait_until_idle(window)
    assert card.prior_panel.width_slider.number_box.text() == format_number(sigma / 3)
    mean, covariance, log_marginal = compute_expected_posterior(build_standardized_design(X), y, sigma, 9)
    assert card.prior_panel.marginal_likelihood_label.text() == format_number(log_marginal)
    for role in ("mode", "ridge"):
        assert_allclose(get_mark_points(posterior_canvas, role), [mean[1:3]], 7)
    offsets = get_mark_points(posterior_canvas, "2 sd") - mean[1:3]
    assert_allclose(np.sum(offsets @ np.linalg.inv(covariance[1:3, 1:3]) * offsets, axis=1), 4, 6)
    assert_allclose(np.hypot(*get_mark_points(card.canvases[PRIOR_TITLE], "1 sd").T), sigma / 3, 7)
    width, height = np.ptp(find_marks(card.canvases[PRIOR_TITLE], "1 sd")[0].points, axis=0)
    assert width == pytest.approx(height, rel=1e-6)
    ols_coefficients = np.linalg.lstsq(build_standardized_design(X), y)[0]
    assert_allclose(
        get_mark_points(card.canvases[LIKELIHOOD_TITLE], "least squares"), [ols_coefficients[1:3]], 7
    )
    select_item(card.term_combos[0], "intercept")
    wait_until_idle(window)
    assert_allclose(get_mark_points(posterior_canvas, "mode"), [mean[[0, 2]]], 7)


def test_a_prior_far_wider_than_the_likelihood_has_its_own_axes(open_bayes_page):
    _, card, _ = open_bayes_page(create_example_state("boston"))
    prior, posterior = card.canvases[PRIOR_TITLE], card.canvases[POSTERIOR_TITLE]
    assert np.abs(get_mark_points(prior, "2 sd")).max() < prior.viewport.y.high
    outline = get_mark_points(prior, "shared range")
    assert_allclose(outline.max(axis=0), [posterior.viewport.x.high, posterior.viewport.y.high], 7)


def test_the_prior_keeps_its_width_beside_a_narrow_intercept_axis(open_bayes_page):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    _, card, _ = open_bayes_page(make_state(x, 30 * x + noise / 100))
    prior = card.canvases[PRIOR_TITLE]
    assert_allclose(np.abs(get_mark_points(prior, "1 sd")[:, 1]), prior.plot.scene.posterior.prior_sd, 7)


def test_the_empirical_bayes_prior_sd_maximizes_the_marginal_likelihood(open_bayes_page, wait_until_idle):
    X, y = generate_data(1, 15, 2)
    window, card, _ = open_bayes_page(make_state(X, y))
    drag_slider(card.prior_panel.width_slider.slider, 0.1)
    click_widget(card.prior_panel.maximize_button)
    wait_until_idle(window)
    penalty = window.store.state.method.hyperparameter
    below, at_optimum, above = (
        compute_expected_posterior(
            build_standardized_design(X), y, compute_residual_sd(X, y), penalty * factor
        )[2]
        for factor in (0.99, 1, 1.01)
    )
    assert below < at_optimum > above


def test_observations_are_added_one_at_a_time(open_bayes_page, wait_until_idle, qtbot):
    X, y = generate_data(2, 8, 1)
    window, card, row_control = open_bayes_page(make_state(X, y))
    enter_text(card.prior_panel.width_slider.number_box, "2")
    lines_canvas, sigma = get_canvas(window, "posterior-lines"), compute_residual_sd(X, y)
    click_widget(row_control.step_button)
    wait_until_idle(window)
    assert (row_control.count_label.text(), card.prior_panel.marginal_likelihood_label.text()) == (
        "0 of 8 rows",
        UNDEFINED,
    )
    assert get_label_texts(card.canvases[LIKELIHOOD_TITLE], "flat")
    assert "Feed in a row" in get_canvas(window, "predictive").message
    for row_count in (1, 2, 3):
        click_widget(row_control.step_button)
        mean, _, log_marginal = compute_expected_posterior(
            build_standardized_design(X)[:row_count], y[:row_count], sigma, sigma**2 / 4
        )
        x, predicted = get_mark_points(lines_canvas, "mode").T
        assert_allclose(predicted, mean[0] + mean[1] * (x - X.mean()) / X.std(), 7)
        assert_allclose(np.sort(get_mark_points(lines_canvas, "data")[:, 1]), np.sort(y[:row_count]))
        assert float(card.prior_panel.marginal_likelihood_label.text().replace("−", "-")) == pytest.approx(
            log_marginal, abs=0.005
        )
    assert len(find_marks(lines_canvas, "draw")) == 24
    row_control.timer.setInterval(1)
    click_widget(row_control.play_button)
    qtbot.waitUntil(lambda: not row_control.play_button.isChecked())
    assert row_control.count_label.text() == "8 of 8 rows"
    drag_slider(row_control.slider, 0.5)
    assert len(get_mark_points(lines_canvas, "unseen")) == 4


def test_the_peak_predictive_density_falls_away_from_the_data(open_bayes_page, wait_until_idle):
    X, y = generate_data(2, 8, 1)
    window, card, _ = open_bayes_page(make_state(X, y))
    enter_text(card.prior_panel.width_slider.number_box, "2")
    wait_until_idle(window)
    canvas, sigma = get_canvas(window, "predictive"), compute_residual_sd(X, y)
    mean, covariance, _ = compute_expected_posterior(build_standardized_design(X), y, sigma, sigma**2 / 4)
    x = np.linspace(canvas.viewport.x.low, canvas.viewport.x.high, 49)
    Z = build_raw_design((x - X.mean()) / X.std())
    peaks = 1 / np.sqrt(2 * np.pi * (sigma**2 + np.sum(Z @ covariance * Z, axis=1)))
    assert_allclose(
        find_marks(canvas, "crest")[0].points,
        canvas.viewport.project_to_pixels(np.column_stack([x, Z @ mean, peaks])),
        7,
    )
    assert max(peaks[0], peaks[-1]) < peaks.max() / 1.5


def test_with_more_predictors_than_rows_the_posterior_stays_within_the_axes(open_bayes_page, wait_until_idle):
    window, card, _ = open_bayes_page(create_example_state("gasoline"))
    assert get_label_texts(card.canvases[LIKELIHOOD_TITLE], "flat")
    assert "Least squares" not in [entry.label for entry in card.legend.entries]
    for fraction in (0.2, 1.0):
        drag_slider(card.prior_panel.width_slider.slider, fraction)
        wait_until_idle(window)
        canvas = card.canvases[POSTERIOR_TITLE]
        for axis, contour in zip(
            (canvas.viewport.x, canvas.viewport.y), get_mark_points(canvas, "2 sd").T, strict=True
        ):
            assert axis.contains_range(contour.min(), contour.max())


def test_a_penalty_of_0_reports_that_there_is_no_prior(open_bayes_page, wait_until_idle):
    window, card, _ = open_bayes_page(create_example_state("penguins"))
    click_widget(card.prior_panel.apply_button)
    wait_until_idle(window)
    enter_text(window.sidebar.method_panel.slider.number_box, "0")
    wait_until_idle(window)
    assert "no width" in get_canvas(window, "posterior-lines").message
    assert card.prior_panel.marginal_likelihood_label.text() == UNDEFINED
    drag_slider(card.prior_panel.width_slider.slider, 0.5)
    wait_until_idle(window)
    assert find_marks(card.canvases[POSTERIOR_TITLE], "mode")


def test_the_axes_are_centered_on_0_and_contain_the_mode_for_any_prior_sd(open_bayes_page, wait_until_idle):
    # The two plotted slopes are near 0 under least squares, but ridge shifts weight to them from the third.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)) + 0.2 * rng.normal(size=(200, 3))
    window, card, _ = open_bayes_page(make_state(X, 10 * X[:, 2] + 0.1 * rng.normal(size=200)))
    for fraction in np.linspace(0, 1, 9):
        drag_slider(card.prior_panel.width_slider.slider, fraction)
        wait_until_idle(window)
        canvas = card.canvases[POSTERIOR_TITLE]
        for axis, coordinate in zip(
            (canvas.viewport.x, canvas.viewport.y), get_mark_points(canvas, "mode")[0], strict=True
        ):
            assert axis.contains_range(coordinate, coordinate)
            assert_allclose(axis.low, -axis.high)


def test_without_a_peak_the_default_prior_is_weakly_informative(open_bayes_page):
    state = create_example_state("mtcars")
    _, card, _ = open_bayes_page(replace(state, model=Model.from_columns("qsec", ["drat"])))
    assert card.prior_panel.penalty_label.text().startswith("Weakly informative")
    assert not card.prior_panel.maximize_button.isEnabled()


def test_the_prior_is_not_called_the_penalty_under_the_lasso(open_bayes_page):
    _, card, _ = open_bayes_page(replace(create_example_state("mtcars"), method=Method(MethodKind.LASSO)))
    assert card.prior_panel.penalty_label.text().endswith("not in use")
    assert "λ" not in card.prior_panel.penalty_label.text()

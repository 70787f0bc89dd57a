"""Noise that depends on x, as the side bar sets it and as the views draw it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PySide6.QtTest import QTest
from scipy import optimize, stats

from core.data.generator import GeneratorParameters
from core.estimators.fit.noise import Noise
from core.model.design import SCALE_PREFIX
from core.workspace import changes
from core.workspace.initial_state import ModelOptions, create_example_state
from gui.rendering import text
from gui.widgets.tooltips import get_disabled_reason
from tests.gui.support import (
    Key,
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_readout_value,
    get_slider_row,
    press_key,
    select_item,
    to_data_units,
)

LOG_INCOME = f"{SCALE_PREFIX}log(income)"


def create_engel_state(**options):
    return create_example_state("engel", ModelOptions(**options))


def get_engel_columns(window):
    return get_column_values(window, "income", window.store.state.model.response_name)


def fit_engel_by_optimizer(window):
    """Return β₀, β₁, γ₀ and γ₁ for log σ = γ₀ + γ₁ log(income), and the NLL."""
    x, y = get_engel_columns(window)

    def compute_nll(p):
        return -stats.norm.logpdf(y, p[0] + p[1] * x, np.exp(p[2] + p[3] * np.log(x))).sum()

    options = {"xatol": 1e-7, "fatol": 1e-10, "maxiter": 5000, "maxfev": 5000}
    result = optimize.minimize(compute_nll, [66, 0.57, -2.4, 1], method="Nelder-Mead", options=options)
    return result.x, result.fun


def get_equation(window):
    return "".join(text.to_plain_text(mark.line) for mark in find_marks(window.equation_bar, "equation"))


def enter_formula(formula_box, formula):
    formula_box.editor.setPlainText(formula)
    QTest.keyClick(formula_box.editor, Key.Key_Return)


def unproject_cross_section(viewport, pixels, x):
    """Return the (y, density) of `pixels` on the plane at `x`, which the camera maps projectively."""
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], float)
    x_fractions = np.full(4, viewport.x.value_to_fraction(x))
    corner_pixels = viewport.project_unit_cube_to_pixels(np.column_stack([x_fractions, corners]))
    rows = [
        row
        for (a, b), (u, v) in zip(corner_pixels, corners, strict=True)
        for row in ([a, b, 1, 0, 0, 0, -u * a, -u * b], [0, 0, 0, a, b, 1, -v * a, -v * b])
    ]
    homography = np.append(np.linalg.solve(rows, corners.ravel()), 1).reshape(3, 3)
    u, v, w = homography @ np.column_stack([pixels, np.ones(len(pixels))]).T
    return viewport.y.fraction_to_value(u / w), viewport.z.fraction_to_value(v / w)


def test_sigma_gets_a_term_a_slider_and_a_joint_fit_by_clicks(make_window, wait_until_idle):
    window = make_window("engel")
    panel = window.sidebar.parameter_panel
    click_widget(panel.scale_button)
    buttons = {button.label: button for button in panel.scale_button.panel.choice_buttons}
    click_widget(buttons["log(income)"])
    wait_until_idle(window)
    expected, min_nll = fit_engel_by_optimizer(window)
    row = get_slider_row(window, LOG_INCOME)
    assert row.isVisible() and float(row.number_box.text()) == pytest.approx(expected[3], rel=5e-3)
    assert row.slider.marks.best == pytest.approx(row.slider.marks.handle)
    assert f"log σ = −{-expected[2]:.2f} + {expected[3]:.2f}" in get_equation(window)
    assert not find_marks(window.equation_bar, "RSS") and not find_marks(window.equation_bar, "R²")

    drag_slider(row.slider, 0.2)
    assert get_readout_value(window, "NLL") > min_nll + 10 and "log(income)" in get_equation(window)
    click_widget(row.lock_button)
    locked_text = row.number_box.text()
    for command in ("reset", "fit"):
        window.commands[command].trigger()
        wait_until_idle(window)
        assert row.number_box.text() == locked_text
    click_widget(row.lock_button)
    window.commands["fit"].trigger()
    wait_until_idle(window)
    assert get_readout_value(window, "NLL") == round(min_nll)
    row.slider.setFocus()
    press_key(window, Key.Key_PageUp)
    assert float(row.number_box.text()) > expected[3] + 0.1

    click_widget(panel.scale_button)
    click_widget(buttons["Nothing"])
    wait_until_idle(window)
    assert not panel.scale_rows and find_marks(window.equation_bar, "RSS")
    window.store.undo()
    wait_until_idle(window)
    assert [row.name for row in panel.scale_rows] == [LOG_INCOME]


def test_scale_terms_are_typed_and_shaped_without_changing_the_mean(make_window, wait_until_idle):
    window = make_window(create_example_state("mtcars").with_display(layout="Effects"))
    formula, button = window.store.state.model.formula, window.sidebar.model_details.scale_button
    click_widget(button)
    enter_formula(button.panel.formula_box, "~ nothing")
    assert "nothing" in button.panel.formula_box.message_label.text()
    enter_formula(button.panel.formula_box, "hp")
    wait_until_idle(window)
    select_item(button.panel.term_editor.scale_combo, "Log")
    wait_until_idle(window)
    model = window.store.snapshot.state.model
    assert (model.formula, model.scale_formula) == (formula, "~ log(hp)")
    assert button.label == "σ varies with log(hp)"
    button.panel.close()


def test_unsupported_combinations_are_disabled_with_a_reason(make_window, wait_until_idle):
    window = make_window(replace(create_engel_state(), noise=Noise("laplace")))
    panel = window.sidebar.parameter_panel
    assert "Gaussian" in get_disabled_reason(panel.scale_button)
    state = create_engel_state(scale_formula="income").with_display(layout="Collinearity")
    window.store.apply_edit(lambda _: state, "Open")
    wait_until_idle(window)
    assert "unpenalised" in get_disabled_reason(window.sidebar.method_panel.method_combo)
    click_widget(panel.noise_button)
    assert "Gaussian" in get_disabled_reason(panel.noise_panel.distribution_combo)
    panel.noise_panel.close()


def test_typed_weights_give_sigma_in_proportion_to_x(make_window, wait_until_idle):
    window = make_window("engel")
    window.commands["build"].trigger()
    control = window.sidebar.builder.weights_control
    select_item(control.combo, "Expression…")
    enter_formula(control.formula_box, "1/income²")
    wait_until_idle(window)
    assert "σ = 0.0872 × income" in get_equation(window)
    scatter = get_canvas(window, "plane")
    (x, upper), (_, lower) = (
        to_data_units(scatter.viewport, c.points) for c in find_marks(scatter, "guess sigma")
    )
    assert (upper - lower) / 2 == pytest.approx(0.0872 * x, rel=1e-3)


def test_every_drawn_slice_integrates_to_one(make_window, wait_until_idle):
    window = make_window(create_engel_state(scale_formula="log(income)"))
    canvas, (parameters, _) = get_canvas(window, "density"), fit_engel_by_optimizer(window)
    income = get_engel_columns(window)[0]
    x_values = np.interp(np.arange(9) / 8, [0, 1], [income.min(), income.max()])
    first, last = find_marks(canvas, "end bell")
    curves = [first, *find_marks(canvas, "mesh")[1:], last]
    for x, curve in zip(x_values, curves, strict=True):
        y, density = unproject_cross_section(canvas.viewport, curve.points, x)
        model = stats.norm(parameters[0] + parameters[1] * x, np.exp(parameters[2]) * x ** parameters[3])
        # The box may cut a tail off.
        assert np.trapezoid(density, y) + model.sf(y[-1]) + model.cdf(y[0]) == pytest.approx(1, abs=2e-3)
        assert density == pytest.approx(model.pdf(y), rel=0.02, abs=1e-3 * density.max())
    peak = unproject_cross_section(canvas.viewport, first.points, income.min())[1].max()
    assert 0.8 < peak / canvas.viewport.z.high <= 1 and not find_marks(canvas, "cut off")


def test_the_histogram_counts_standardized_residuals(make_window):
    window = make_window(create_engel_state(scale_formula="log(income)"))
    drag_slider(get_slider_row(window, LOG_INCOME).slider, 0.4)
    (x, y), guess, canvas = (
        get_engel_columns(window),
        window.store.snapshot.guess,
        get_canvas(window, "residuals"),
    )
    log_x = np.log(x)
    sigmas = guess.sigma * np.exp(float(guess.scale_slopes[LOG_INCOME]) * (log_x - log_x.mean()))
    standardized = (y - guess.coefficients @ [np.ones(len(x)), x]) / sigmas
    tops = np.concatenate(
        [find_marks(canvas, f"bar tops {side}")[0].endpoints for side in ("below", "above")]
    )
    counts = np.histogram(standardized, np.linspace(-4, 4, 25))[0]
    assert to_data_units(canvas.viewport, tops[:, 0])[1] == pytest.approx(counts[counts > 0] * 3 / len(x))
    u, density = to_data_units(canvas.viewport, find_marks(canvas, "guess")[0].points)
    assert density == pytest.approx(stats.norm.pdf(u), abs=1e-9)


def test_the_truth_widens_with_the_generator_s_noise(make_window):
    generator = GeneratorParameters(row_count=200, heteroscedasticity=0.5)
    state = changes.with_generator_parameters(create_example_state("textbook"), generator)
    window = make_window(state.with_display(truth=True))
    scatter, density = get_canvas(window, "plane"), get_canvas(window, "density")
    x, upper = to_data_units(scatter.viewport, find_marks(scatter, "truth sigma")[0].points)
    true_sigmas = np.exp(x / 10 - 1) / np.sqrt(np.sinh(2) / 2)
    assert upper == pytest.approx(-5 + 0.5 * x + true_sigmas)
    curves = find_marks(density, "truth bell")
    for index in (0, -1):
        peak = unproject_cross_section(density.viewport, curves[index].points, x[index])[1].max()
        assert peak == pytest.approx(stats.norm.pdf(0, 0, true_sigmas[index]), rel=0.01)


def test_a_talk_has_gamma_sliders_and_writes_sigma_out(make_window, wait_until_idle):
    window = make_window(create_engel_state(scale_formula="log(income)"))
    window.commands["capture"].trigger()
    window.commands["present here"].trigger()
    presenter = window.talk_controller.presenter
    wait_until_idle(presenter)
    row, footer = presenter.slide.slider_panel.rows[LOG_INCOME], presenter.slide.equation
    before = get_label_texts(footer, "equation")
    row.slider.stepped.emit(Fraction(1, 10))
    after = get_label_texts(footer, "equation")
    assert "log(income)" in after[-1] and after[-1] != before[-1]
    presenter.close()

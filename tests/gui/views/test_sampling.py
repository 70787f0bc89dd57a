"""Tests of the Samples page: simulated and bootstrap sampling distributions."""

import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication
from scipy import stats

from core.data.generator import GeneratorParameters
from core.data.readers.options import ReadResult
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.model.formula import parse_formula
from core.workspace.changes import with_generator_parameters
from core.workspace.initial_state import (
    create_example_state,
    create_state_from_table,
    create_textbook_state_showing_truth,
)
from core.workspace.state import Cue, Parameters
from gui.rendering.marks import Area, Curve, Markers, Segments, flatten_marks
from tests.core.support import assert_allclose, make_state
from tests.fuzz.tables import FITTABLE_TABLES
from tests.gui.support import (
    Key,
    click_widget,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    press_key,
    select_item,
    solve_least_squares,
    to_data_units,
)

VIEW_NAMES = ("samples", "estimates", "coverage", "variance")


@pytest.fixture
def open_samples_page(make_window, wait_until_idle):
    def open_page(state="textbook", **generator_options):
        state = (
            with_generator_parameters(
                create_textbook_state_showing_truth(), GeneratorParameters(**generator_options)
            )
            if generator_options
            else state
        )
        window = make_window(
            (create_example_state(state) if isinstance(state, str) else state).with_display(layout="Samples")
        )
        wait_until_idle(window)
        return window

    return open_page


def test_the_guess_does_not_affect_the_axes_of_the_samples(open_samples_page):
    state = create_example_state("mtcars")
    distant_state = replace(state, guess=Parameters({"hp": Fraction(5)}, 1.0))
    default_axis, distant_axis = (
        get_canvas(open_samples_page(variant), "samples").viewport.y for variant in (state, distant_state)
    )
    assert default_axis == distant_axis


def get_card(window, view_name="samples"):
    return window.view_grid.views[view_name]


def get_caption(window, view_name):
    return get_card(window, view_name).caption.text()


def get_mark_coordinates(window, view_name, role):
    """Return the x and y coordinates, in data units, of each geometric mark with `role`."""
    canvas = get_canvas(window, view_name)
    marks = [mark for mark in find_marks(canvas, role) if isinstance(mark, Area | Curve | Markers | Segments)]
    return [
        to_data_units(canvas.viewport, mark.endpoints if isinstance(mark, Segments) else mark.points)
        for mark in marks
    ]


def test_the_page_opens_with_100_samples(open_samples_page):
    window = open_samples_page()
    assert len(get_mark_coordinates(window, "samples", "ghost")) == 100
    [(x, y)] = get_mark_coordinates(window, "samples", "truth")
    assert_allclose(y, -5 + 0.5 * x)
    [(inside, _)], [(outside, _)] = (
        get_mark_coordinates(window, "estimates", role) for role in ("inside", "outside")
    )
    assert len(inside) + len(outside) == 100 and f"{len(inside)}.0% of 100" in get_caption(
        window, "estimates"
    )
    assert_allclose(
        np.mean(get_mark_coordinates(window, "estimates", "present")[0], axis=1),
        solve_least_squares(*get_column_values(window, "y", "x")),
    )
    [(_, covering)], [(_, non_covering)] = (
        get_mark_coordinates(window, "coverage", role) for role in ("covers", "misses")
    )
    assert ((covering[:, 0] < 0.5) & (covering[:, 1] > 0.5)).all()
    assert ((non_covering[:, 0] > 0.5) | (non_covering[:, 1] < 0.5)).all()
    assert f"{len(covering)}.0% of 100 cover the truth; theory expects 95 ± 4.3%" in get_caption(
        window, "coverage"
    )
    assert "Try N = 6" in get_caption(window, "variance")


def test_each_click_adds_one_sample_with_its_own_points_and_line(open_samples_page, wait_until_idle):
    window = open_samples_page()
    first_three = get_mark_coordinates(window, "samples", "ghost")[:3]
    click_widget(get_card(window).clear_button)
    assert (
        not get_mark_coordinates(window, "samples", "ghost")
        and get_caption(window, "coverage") == "No samples yet."
    )
    for click_count in (1, 2, 3):
        click_widget(get_card(window).draw_one_button)
        wait_until_idle(window)
        [(x, y)], [(line_x, line_y)] = (
            get_mark_coordinates(window, "samples", role) for role in ("last sample", "last fit")
        )
        assert_allclose(line_y, np.polyval(np.polyfit(x, y, 1), line_x))
        assert_allclose(np.sort(x), get_column_values(window, "x")[0])
        assert_allclose(
            get_mark_coordinates(window, "samples", "ghost"), first_three[:click_count], atol=1e-9
        )
    click_widget(get_card(window).draw_hundred_button)
    assert get_caption(window, "samples").startswith("103 samples") and not get_mark_coordinates(
        window, "samples", "last sample"
    )
    assert not window.store.history.undo_stack


def test_few_rows_show_the_bias(open_samples_page, wait_until_idle):
    window = open_samples_page(row_count=6)
    click_widget(get_card(window).draw_many_button)
    wait_until_idle(window)
    means = [
        get_mark_coordinates(window, "variance", role)[0][0][0, 0]
        for role in ("mean σ̂²", "mean s²", "target")
    ]
    assert_allclose(means, [4 / 6, 1, 1], atol=0.025)
    assert "of 10,000" in get_caption(window, "estimates") and "4/6" in get_caption(window, "variance")


def test_real_data_is_bootstrapped_and_labeled_as_such(open_samples_page, wait_until_idle):
    window = open_samples_page(
        replace(
            create_example_state("mtcars"), covariance_options=CovarianceOptions(CovarianceKind.NEWEY_WEST)
        )
    )
    assert get_card(window).title.text() == "Bootstrap" and "the fit, not the truth" in get_caption(
        window, "samples"
    )
    assert not get_mark_coordinates(
        window, "samples", "truth"
    ) and "blocks of 4 consecutive rows" in get_caption(window, "samples")
    select_item(get_card(window, "coverage").term_combo, "intercept")
    wait_until_idle(window)
    assert_allclose(
        get_mark_coordinates(window, "coverage", "target")[0][1],
        window.store.snapshot.least_squares.coefficients[0],
    )
    select_item(get_card(window, "estimates").y_combo, "intercept")
    assert get_mark_coordinates(window, "estimates", "bell") and not get_mark_coordinates(
        window, "estimates", "ellipse"
    )


def test_a_misspecified_model_distinguishes_the_target_from_the_truth(open_samples_page):
    window = open_samples_page(curvature=0.8)
    assert "cannot express" in get_caption(window, "samples") and "cover the target" in get_caption(
        window, "coverage"
    )
    assert get_mark_coordinates(window, "samples", "target") and "inflates" in get_caption(window, "variance")
    click_widget(get_card(window).options_button)
    click_widget(get_card(window).bootstrap_switch)
    assert not find_marks(get_canvas(window, "coverage"), "covers")


def test_the_notation_and_the_hidden_fit_apply_to_every_view(open_samples_page):
    window = open_samples_page()
    press_key(window, Key.Key_Y)
    assert get_label_texts(get_canvas(window, "estimates"), "y title") == ["𝑥₁  (b)"]
    press_key(window, Key.Key_Y)
    press_key(window, Key.Key_H)
    assert not any(get_canvas(window, view_name).isVisible() for view_name in VIEW_NAMES)


def test_a_long_simulation_can_be_canceled_and_one_over_the_limit_is_rejected(
    open_samples_page, wait_until_idle, qtbot
):
    window = open_samples_page(row_count=20_000, skew=0.5)
    click_widget(get_card(window).draw_many_button)
    assert (
        window.store.jobs.foreground_job.label == "Drawing samples"
        and len(get_mark_coordinates(window, "samples", "ghost")) == 100
    )
    window.store.cancel_jobs_and_undo_unfitted_edits()
    assert get_caption(window, "samples").startswith("Stopped") and not window.store.jobs.foreground_job
    click_widget(get_card(window).clear_button)
    window.store.apply_edit(
        lambda state: with_generator_parameters(state, GeneratorParameters(row_count=300_000, skew=0.5)),
        "More rows",
    )
    wait_until_idle(window)
    with qtbot.waitSignal(window.store.failed) as failure:
        click_widget(get_card(window).draw_many_button)
    assert (
        "With 300,000 observations and 2 coefficients the limit is" in failure.args[0]
        and not window.store.jobs.foreground_job
    )


@pytest.mark.parametrize("name", FITTABLE_TABLES)
def test_edge_case_data_gives_a_plot_or_a_message(open_samples_page, name, caplog):
    table = FITTABLE_TABLES[name]
    window = open_samples_page(create_state_from_table(ReadResult(table, None), None))
    window.store.results.is_blocking = True
    for formula, kind in (
        ("y ~ 1", "classical"),
        ("y ~ a*g + b", "hc3"),
        ("y ~ a - 1", "hc3"),
        ("y ~ a", "classical"),
    ):
        overrides = {
            "model": parse_formula(formula, table),
            "covariance_options": CovarianceOptions(CovarianceKind(kind)),
        }
        window.store.apply_edit(lambda state, overrides=overrides: replace(state, **overrides), "Model")
        window.store.jobs.fit_runner.wait_and_deliver_result()
        click_widget(get_card(window).draw_one_button)
        QApplication.processEvents()
        for view_name in VIEW_NAMES:
            marks = list(flatten_marks(get_canvas(window, view_name).build_marks()))
            assert marks and not re.search(r"\b(nan|inf|fault)\b", get_caption(window, view_name))
            for mark in marks:
                assert np.isfinite(getattr(mark, "points", getattr(mark, "endpoints", 0))).all()
    assert not caplog.records


def test_a_talk_draws_one_sample_and_then_many(open_samples_page, wait_until_idle):
    window = open_samples_page()
    click_widget(get_card(window).clear_button)
    get_card(window).play_presentation_cue(Cue.SAMPLE)
    assert get_caption(window, "samples").startswith("1 sample ") and find_marks(
        get_canvas(window, "samples"), "last sample"
    )
    get_card(window).play_presentation_cue(Cue.SAMPLES)
    get_card(window).skip_animation_to_end()
    wait_until_idle(window)
    assert get_caption(window, "samples").startswith("10,000 samples")


def test_on_years_the_ellipse_is_decorrelated(open_samples_page):
    x = np.arange(1990.0, 2020)
    y = np.random.default_rng(0).normal(7_000 * (x - 1950), 5_000) - 400_000 * (x == 2018)
    window = open_samples_page(make_state(x, y))
    title = get_canvas(window, "estimates").viewport.x.title
    shear = float(title.split()[2])
    assert title.startswith("β₀ + ") and shear == pytest.approx(x.mean(), abs=1)
    [(ellipse_x, ellipse_y)] = get_mark_coordinates(window, "estimates", "ellipse")
    (slope, intercept), covariance = np.polyfit(x, y, 1, cov=True)
    offsets = np.array([ellipse_y - slope, ellipse_x - shear * ellipse_y - intercept])
    assert_allclose(
        (offsets * np.linalg.solve(covariance, offsets)).sum(axis=0),
        np.full(len(ellipse_y), -2 * np.log(0.05)),
        5,
    )
    assert abs(np.corrcoef(ellipse_x, ellipse_y)[0, 1]) < 0.2


def test_the_bootstrap_reports_a_standard_error_and_no_coverage(open_samples_page):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    window = open_samples_page(make_state(x, x + noise))
    [(_, estimates)], [(_, interval)] = (
        get_mark_coordinates(window, "coverage", role) for role in ("estimates", "interval")
    )
    assert len(estimates) == 100
    assert get_caption(window, "coverage").startswith(
        f"Bootstrap standard error {estimates.std(ddof=1):.3f} ±"
    )
    assert_allclose(
        [interval.min(), interval.max()],
        stats.linregress(x, x + noise).slope
        + np.array(stats.t(58).interval(0.95)) * stats.linregress(x, x + noise).stderr,
        6,
    )
    assert not any(re.search("% of|expects|may lack", get_caption(window, name)) for name in VIEW_NAMES)


def test_the_bootstrap_of_dependent_rows_reports_no_standard_error(open_samples_page):
    x, y = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
    caption = get_caption(open_samples_page(make_state(x, y)), "coverage")
    assert caption.startswith("No bootstrap standard error: the independence check fails.")

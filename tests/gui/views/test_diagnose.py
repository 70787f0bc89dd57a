"""Tests of the Diagnose page against statsmodels."""

import re
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from PySide6.QtCore import QPoint, Qt

from core.data.generator import GeneratorParameters
from core.statistics.diagnostics.violations import Verdict
from core.workspace import changes
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_textbook_state_showing_truth,
)
from core.workspace.state import Parameters
from gui.plotting.view_registry import VIEWS
from gui.rendering.marks import flatten_marks
from gui.store.store import Store
from gui.widgets.buttons import Button
from tests.core.support import assert_allclose, generate_data, make_state

PLOT_NAMES = ("residual-plot", "qq", "scale-location", "leverage")
LEFT_BUTTON, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def open_diagnose_page(make_window, qtbot, wait_until_idle):
    def open_layout(state):
        window = make_window(state)
        qtbot.keyClick(window, Qt.Key.Key_5, CONTROL)
        wait_until_idle(window)
        return window

    return open_layout


@pytest.fixture
def open_standalone_view(make_window, qtbot):
    """Return a function that shows one view, without a window, and computes its results synchronously."""

    def show_view(name, state):
        view = VIEWS[name].import_view_class()(Store(state))
        view.store.results.is_blocking = True
        qtbot.addWidget(view)
        view.resize(330, 270)
        view.show()
        return view

    return show_view


def find_marks(view, role):
    return [mark for mark in flatten_marks(view.canvas.build_marks()) if mark.role == role]


def get_mark_coordinates(view, role="points"):
    """Return the x and y coordinates, in data units, of the first mark with `role`."""
    frame, (x, y) = view.canvas.viewport, find_marks(view, role)[0].points.T
    x_fraction, y_fraction = (
        (x - frame.plot_rect.left()) / frame.plot_rect.width(),
        (frame.plot_rect.bottom() - y) / frame.plot_rect.height(),
    )
    return frame.x.fraction_to_value(x_fraction), frame.y.fraction_to_value(y_fraction)


def get_label_text(label):
    return "".join(run.text for run in label.line)


def test_the_plots_match_statsmodels(open_standalone_view):
    X, y = generate_data()
    reference_fit = sm.OLS(y, sm.add_constant(X)).fit()
    r, h = (
        reference_fit.get_influence().resid_studentized_internal,
        reference_fit.get_influence().hat_matrix_diag,
    )
    quantiles = sm.ProbPlot(r, a=0.5).theoretical_quantiles[r.argsort().argsort()]
    for name, expected in {
        "observed": (reference_fit.fittedvalues, y),
        "residual-plot": (reference_fit.fittedvalues, reference_fit.resid),
        "qq": (quantiles, r),
        "scale-location": (reference_fit.fittedvalues, np.abs(r) ** 0.5),
        "leverage": (h, r),
    }.items():
        assert_allclose(get_mark_coordinates(open_standalone_view(name, make_state(X, y))), expected, 8)


def test_contours_and_labels_are_correct_and_do_not_overlap(open_standalone_view):
    view = open_standalone_view("leverage", create_example_state("mtcars"))
    h, r = get_mark_coordinates(view, "contour")
    assert_allclose(r**2 * h / (1 - h) / 3, 0.5, 8)
    labels = [
        mark for mark in find_marks(view, "name") + find_marks(view, "contour") if hasattr(mark, "line")
    ]
    assert [*map(get_label_text, labels)] == [
        "Chrysler Imperial",
        "Maserati Bora",
        "Toyota Corolla",
        "0.5",
        "1",
    ]
    assert not any(a.bounding_rect.intersects(b.bounding_rect) for a, b in combinations(labels, 2))


def test_residuals_are_plotted_against_row_order_or_a_column_outside_the_model(open_standalone_view, qtbot):
    view = open_standalone_view(
        "residual-plot", changes.with_rows_excluded(create_example_state("mtcars"), [0])
    )
    for key, expected in (
        ("r", np.arange(2, 33)),
        ("q", view.store.snapshot.table.get_column("qsec").values[1:]),
    ):
        view = open_standalone_view("residual-plot", view.store.state)
        qtbot.keyClick(view.axis_combo, key)
        qtbot.waitUntil(lambda view=view, x=expected: np.allclose(get_mark_coordinates(view)[0], x))
        assert find_marks(view, "trend")


def test_brushed_rows_are_highlighted_in_every_plot_and_x_excludes_them(
    open_diagnose_page, qtbot, wait_until_idle
):
    window = open_diagnose_page("engel")
    views, slope = window.view_grid.views, window.store.snapshot.least_squares.coefficients[1]
    canvas = views["leverage"].canvas
    start, end = QPoint(canvas.width() // 2, 2), QPoint(canvas.width() - 2, canvas.height() - 2)
    qtbot.mousePress(canvas, LEFT_BUTTON, pos=start)
    qtbot.mouseMove(canvas, end)
    qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=end)
    assert np.flatnonzero(window.store.state.display.selection.to_mask(235)).tolist() == [137]
    for name in PLOT_NAMES:
        assert_allclose(
            find_marks(views[name], "selection")[0].points, find_marks(views[name], "points")[0].points[[137]]
        )
    qtbot.keyClick(window, Qt.Key.Key_X)
    wait_until_idle(window)
    assert window.store.snapshot.least_squares.coefficients[1] > 1.1 * slope
    assert {len(find_marks(views[name], "points")[0].points) for name in PLOT_NAMES} == {234}


def test_a_sample_of_large_data_keeps_the_extremes_and_brushing_selects_from_all_rows(
    open_diagnose_page, qtbot, wait_until_idle
):
    window = open_diagnose_page(
        changes.with_generator_parameters(
            create_textbook_state_showing_truth(), GeneratorParameters(row_count=30_000, tails=0.5)
        )
    )
    snapshot, views = window.store.snapshot, window.view_grid.views
    x, y = (snapshot.table.get_column(name).values for name in "xy")
    reference_fit = sm.OLS(y, sm.add_constant(x)).fit()
    extreme_rows = {
        *reference_fit.get_influence().cooks_distance[0].argsort()[-10:],
        *np.abs(reference_fit.resid).argsort()[-10:],
    }
    for name in PLOT_NAMES:
        assert extreme_rows < set(views[name].canvas.plot.get_plotted_design_rows(snapshot))
        assert "sample" not in views[name].caption.text()  # It only stands in until all rows are binned.
    canvas = views["residual-plot"].canvas
    qtbot.waitUntil(lambda: canvas.viewport.y == canvas.plot.build_axes(snapshot)[1])
    end = QPoint(canvas.width() - 1, round(canvas.viewport.project_to_pixels(0, 1.0)[1]))
    qtbot.mousePress(canvas, LEFT_BUTTON, pos=QPoint(1, 1))
    qtbot.mouseMove(canvas, end)
    qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=end)
    wait_until_idle(window)
    is_above = reference_fit.resid > canvas.viewport.unproject_to_data(end)[1]
    assert (window.store.state.display.selection.to_mask(30_000) == is_above).all()


def test_a_remedy_is_one_click_and_one_undo(open_diagnose_page, qtbot, wait_until_idle):
    window = open_diagnose_page(
        changes.with_generator_parameters(
            create_textbook_state_showing_truth(), GeneratorParameters(row_count=200, curvature=0.5)
        )
    )
    line = window.view_grid.views["checks"].check_rows[0]
    assert (line.icon.verdict, line.buttons[0].label) == (Verdict.FAILS, "Add x²")
    qtbot.mouseClick(line.buttons[0], LEFT_BUTTON)
    wait_until_idle(window)
    assert len(window.store.snapshot.least_squares.terms) == 3
    assert line.icon.verdict is Verdict.HOLDS and not line.buttons[0].isVisible()
    qtbot.keyClick(window, Qt.Key.Key_Z, CONTROL)
    wait_until_idle(window)
    assert line.icon.verdict is Verdict.FAILS


def test_five_failed_checks_fit_the_card_and_robust_errors_are_judged_in_turn(
    open_diagnose_page, qtbot, wait_until_idle
):
    window = open_diagnose_page("boston")
    view = window.view_grid.views["checks"]
    assert sum(line.icon.verdict is Verdict.FAILS for line in view.check_rows) == 5
    assert view.scroll_area.verticalScrollBar().maximum() == 0
    qtbot.mouseClick(view.check_rows[1].buttons[1], LEFT_BUTTON)
    wait_until_idle(window)
    assert view.check_rows[1].summary_label.text().count("The HC3 error of crim rests on a few")


def iter_edge_case_states():
    """Yield states with few rows, degenerate columns, large offsets, locks, weights or factors."""
    X, y = generate_data()
    yield from (make_state(X[:row_count, 0], y[:row_count]) for row_count in (1, 2, 3))
    yield from (make_state(X[:3], y[:3]), make_state(X, X.sum(axis=1)), make_state(X, 0 * y))
    yield from (make_state(X + 1e12, y + 1e12), make_state(0 * X, y), make_state(X, y, intercept=False))
    locked = replace(make_state(X[:, 0], y), guess=Parameters({"x1": Fraction(1)}, 1.0))
    yield from (
        replace(locked, locks=frozenset(["x1", *extra_locks])) for extra_locks in ([], ["(Intercept)"])
    )
    for formula in ("mpg ~ 1", "log(mpg) ~ wt * factor(cyl)", "mpg ~ factor(carb)", "mpg ~ factor(cyl) - 1"):
        yield create_example_state("mtcars", ModelOptions(formula=formula, weights="hp"))
    yield create_example_state("anscombe4")


@pytest.mark.parametrize("name", [*PLOT_NAMES, "observed", "checks"])
def test_edge_case_fits_give_a_plot_or_a_message(open_standalone_view, name, monkeypatch):
    failures = []
    for module in ("gui.runtime.runner", "gui.plotting.card", "gui.plotting.canvas"):
        monkeypatch.setattr(
            f"{module}.log_and_describe_exception", lambda error: failures.append(error) or "failed"
        )
    for state in iter_edge_case_states():
        view = open_standalone_view(name, state)
        if name == "checks":
            texts = [
                line.summary_label.text() + line.statistics_label.text()
                for line in view.check_rows
                if line.check
            ]
            assert len(texts) >= 3 and all(texts) and not any("nan" in text or "∞" in text for text in texts)
        else:
            assert view.canvas.message or len(find_marks(view, "points")[0].points)
            assert all(
                np.isfinite(getattr(mark, "points", 0)).all()
                for mark in flatten_marks(view.canvas.build_marks())
            )
        assert not failures, state.model.formula
        view.close()


def test_the_status_line_reports_how_excluding_rows_changed_the_fit(open_diagnose_page, wait_until_idle):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 40))
    a[0], b[0], c[0], noise[0] = 0, 3, 6, 20
    x, y = sm.add_constant(np.column_stack([a, b, c])), a + b + c + noise
    window = open_diagnose_page(make_state(x[:, 1:], y))
    window.store.apply_edit(lambda state: changes.with_rows_excluded(state, np.array([0])), "Exclude rows")
    wait_until_idle(window)
    fits = sm.OLS(y, x).fit(), sm.OLS(y[1:], x[1:]).fit()
    expected = [fit.params[j] for j in (3, 2) for fit in fits] + [np.sqrt(fit.ssr / fit.nobs) for fit in fits]
    prefix, details = window.status_bar.hint_label.text().split(":")
    reported_changes = re.findall(r"(\S+) (\S+) → (-?[\d.]+\d)", details.replace("−", "-"))
    assert prefix == "Excluding 1 row moved the best fit" and [change[0] for change in reported_changes] == [
        "x3",
        "x2",
        "σ",
    ]
    assert [float(value) for change in reported_changes for value in change[1:]] == pytest.approx(
        expected, rel=5e-3
    )
    window.store.undo()
    assert window.status_bar.hint_label.text().startswith("Restoring 1 row")
    window.store.apply_edit(
        lambda state: replace(state, model=replace(state.model, intercept=False)), "Remodel"
    )
    assert "moved" not in window.status_bar.hint_label.text()


def test_no_remedy_uses_an_aliased_column(open_diagnose_page):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, 200)
    y = x**2 + rng.normal(size=200)
    for factor in (3, 10.76, 0.0929, 7):
        window = open_diagnose_page(make_state(np.column_stack([x, factor * x + 1e-14 * y]), y))
        labels = [button.label for button in window.view_grid.views["checks"].findChildren(Button)]
        assert "Add x1²" in labels and "Add x2²" not in labels


@pytest.mark.parametrize(("example", "expected"), [("engel", True), ("mtcars", False)])
def test_the_profiler_reports_nonconstant_variance(open_standalone_view, example, expected):
    view = open_standalone_view("profiler", create_example_state(example))
    assert ("assume constant variance, but Diagnose finds otherwise" in view.caption.text()) == expected

"""Tests of the Effects layout: its marks and its response to mouse and key events."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.util.errors import InputError
from core.util.text import format_number
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from gui.rendering import text
from gui.rendering.marks import Label, flatten_marks
from gui.style.theme import CONTROL
from gui.views.effects.coefficient_table import HEADER_HEIGHT, ROW_HEIGHT
from resources import RESOURCE_DIRECTORY
from tests.core.support import assert_allclose, generate_data, make_state
from tests.gui.support import select_item

LEFT_BUTTON, KEY = Qt.MouseButton.LeftButton, Qt.Key


@pytest.fixture
def open_effects_page(make_window, wait_until_idle):
    """Return a function that opens the layout and returns the window and its three views."""

    def open_page(state, **choices):
        state = create_example_state(state, ModelOptions(**choices)) if isinstance(state, str) else state
        window = make_window(state.with_display(layout="Effects"))
        wait_until_idle(window)
        return window, *(
            window.view_grid.views[name] for name in ("coefficients", "added-variable", "correlation")
        )

    return open_page


def filter_marks(marks, role):
    return [mark for mark in flatten_marks(marks) if mark.role == role]


def get_label_texts(marks, role):
    return ["".join(run.text for run in label.line) for label in filter_marks(marks, role)]


def compute_row_position(row_index):
    """Return a viewport position at the vertical centre of table row `row_index`."""
    return QPoint(30, HEADER_HEIGHT + row_index * ROW_HEIGHT + ROW_HEIGHT // 2)


def test_boston_shows_every_column_without_overlap(open_effects_page):
    window, table, _, correlation = open_effects_page("boston")
    marks, fit = list(table.table.build_marks()), window.store.snapshot.least_squares
    assert get_label_texts(marks, "heading") == [
        "Term",
        "Estimate",
        "Std. error",
        "95% interval",
        "0",
        "p",
        "Std. β",
        "VIF",
    ]
    assert get_label_texts(marks, "Estimate") == [format_number(value) for value in fit.coefficients]
    zero_x = filter_marks(marks, "zero")[0].endpoints[0, 0, 0]
    spans_zero = [
        bar.endpoints[0, 0, 0] < zero_x < bar.endpoints[0, 1, 0] for bar in filter_marks(marks, "interval")
    ]
    assert spans_zero == list(fit.p_values[1:] > 0.05)
    rects = [mark.bounding_rect for mark in flatten_marks(marks) if isinstance(mark, Label)]
    assert not any(a.intersects(b) for i, a in enumerate(rects) for b in rects[:i])
    assert get_label_texts(correlation.heat_map.build_marks(), "name") == ["medv", *fit.terms[1:]]


def test_a_narrow_interval_column_draws_significant_estimates_away_from_zero(open_effects_page, qtbot):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    window, table, *_ = open_effects_page(
        make_state(np.column_stack([a, b]), 1e5 * a + 2e3 * b + 1e3 * noise)
    )
    assert filter_marks(table.table.build_marks(), "scale") and "standardised" in table.caption.text()
    window.resize(1100, 720)
    qtbot.waitUntil(lambda: not filter_marks(table.table.build_marks(), "scale"))
    marks = list(table.table.build_marks())
    zero_x = filter_marks(marks, "zero")[0].endpoints[0, 0, 0]
    assert all(diamond.points[:, 0].min() > zero_x for diamond in filter_marks(marks, "estimate")[-2:])
    assert "each on its own scale" in table.caption.text()
    assert re.fullmatch("(99|100)\u202f[0-9]{3}", get_label_texts(marks, "Estimate")[1])


def test_the_standard_error_kind_and_the_lag_are_set_and_undone(open_effects_page, qtbot):
    window, table, *_ = open_effects_page("mtcars")
    before = get_label_texts(table.table.build_marks(), "Std. error")
    select_item(table.covariance_controls.kind_combo, "Newey–West errors")
    table.covariance_controls.lag_input.selectAll()
    qtbot.keyClicks(table.covariance_controls.lag_input, "7")
    qtbot.keyClick(table.covariance_controls.lag_input, KEY.Key_Return)
    expected = compute_covariance(
        window.store.snapshot.least_squares, CovarianceOptions(CovarianceKind.NEWEY_WEST, 7)
    ).standard_errors
    assert (
        get_label_texts(table.table.build_marks(), "Std. error") == [*map(format_number, expected)] != before
    )
    table.covariance_controls.lag_input.selectAll()
    qtbot.keyClicks(table.covariance_controls.lag_input, "32")
    with qtbot.waitSignal(window.store.failed):
        qtbot.keyClick(table.covariance_controls.lag_input, KEY.Key_Return)
    window.store.undo()
    window.store.undo()
    assert get_label_texts(table.table.build_marks(), "Std. error") == before


def test_clustered_errors_start_with_a_likely_column_and_follow_the_chosen_one(
    open_effects_page, wait_until_idle
):
    window, table, *_ = open_effects_page("mtcars", formula="mpg ~ wt")
    controls, cars = table.covariance_controls, pd.read_csv(RESOURCE_DIRECTORY / "data" / "mtcars.csv")
    assert not controls.cluster_combo.isVisible()
    select_item(controls.kind_combo, "Clustered errors")
    wait_until_idle(window)
    assert controls.cluster_combo.currentText() == "carb"
    select_item(controls.cluster_combo, "gear")
    wait_until_idle(window)
    expected = smf.ols("mpg ~ wt", cars).fit(cov_type="cluster", cov_kwds={"groups": cars["gear"]}).bse
    assert get_label_texts(table.table.build_marks(), "Std. error") == [*map(format_number, expected)]
    assert table.notice.isVisible() and "only 3 clusters" in table.warning_label.text()
    select_item(controls.kind_combo, "HC1 errors")
    wait_until_idle(window)
    assert window.store.state.covariance_options == CovarianceOptions(CovarianceKind.HC1)
    assert not (controls.cluster_combo.isVisible() or table.notice.isVisible())


def test_the_table_and_the_added_variable_plot_share_the_selected_term(open_effects_page, qtbot):
    window, table, added_variable, _ = open_effects_page("mtcars", formula="mpg ~ wt + factor(cyl) + hp")
    qtbot.mouseClick(table.table.viewport(), LEFT_BUTTON, pos=compute_row_position(2))
    assert "as a whole" in table.explanation_label.text()
    qtbot.keyClick(table.table, KEY.Key_Down)
    assert table.explanation_label.text().startswith("Where cyl is 6 rather than 4")
    qtbot.keyClick(added_variable, KEY.Key_Left)
    assert (added_variable.term_combo.currentText(), table.table.current_index) == ("wt", 1)
    slope = window.store.snapshot.least_squares.coefficients[1]
    for role in ("data", "best"):
        (mark,), frame = (
            filter_marks(added_variable.canvas.build_marks(), role),
            added_variable.canvas.viewport,
        )
        origin, unit = frame.project_to_pixels(0.0, 0.0), frame.project_to_pixels(1.0, 1.0)
        assert_allclose(np.polyfit(*((mark.points - origin) / (unit - origin)).T, 1)[0], slope)
    qtbot.mouseMove(table.table.viewport(), compute_row_position(5))
    qtbot.waitUntil(lambda: table.explanation_label.text().startswith("Where hp is"))


def test_one_click_removes_an_aliased_term(open_effects_page, qtbot):
    window, table, *_ = open_effects_page("mtcars", formula="mpg ~ cyl + gear + I(cyl + gear) + wt")
    assert "“cyl + gear”" in table.warning_label.text()
    assert "left out" in get_label_texts(table.table.build_marks(), "Std. error")
    qtbot.mouseClick(table.remove_button, LEFT_BUTTON)
    assert window.store.state.model.formula == "mpg ~ cyl + gear + wt"
    assert not table.notice.isVisible()


def test_a_file_opens_with_its_standard_error_kind_and_fixed_coefficients(
    open_effects_page, tmp_path, wait_until_idle
):
    window, *_ = open_effects_page("mtcars")
    path = tmp_path / "line.csv"
    path.write_text("x,y\n1.5,2\n2,4.5\n3,6.1\n5,9\n7,15\n")
    with pytest.raises(InputError, match="no coefficient “z”"):
        window.files.open_command_line_file(
            path, DEFAULT_READ_OPTIONS, ModelOptions(fixed_values=(("z", 2.0),)), 20
        )
    window.files.open_command_line_file(
        path,
        DEFAULT_READ_OPTIONS,
        ModelOptions(covariance_options=CovarianceOptions(CovarianceKind.HC3), fixed_values=(("X", 2.0),)),
        20,
    )
    window.store.update_display(layout="Effects")
    wait_until_idle(window)
    assert_allclose(window.store.snapshot.guess.coefficients, [-0.08, 2])
    table, added_variable = (window.view_grid.views[name] for name in ("coefficients", "added-variable"))
    assert table.covariance_controls.kind_combo.currentText() == "HC3 errors"
    assert get_label_texts(table.table.build_marks(), "Std. error")[1] == "held"
    assert get_label_texts(table.table.build_marks(), "95% interval")[1].startswith("LR ")
    assert "on 1 df" in table.constraint_label.text()
    assert filter_marks(added_variable.canvas.build_marks(), "held")


def test_copying_keeps_every_digit_and_names_stay_text(open_effects_page, qtbot, tmp_path):
    path = tmp_path / "names.csv"
    np.savetxt(
        path, np.column_stack(generate_data(0, 20, 2)), delimiter=",", header="=cmd(),<b>x,y", comments=""
    )
    window, table, *_ = open_effects_page(create_state_from_table(read_table_file(path), path))
    qtbot.keyClick(window, KEY.Key_C, Qt.KeyboardModifier.ControlModifier)
    qtbot.waitUntil(lambda: table.copy_button.label == "Copied")
    mime_data = QApplication.clipboard().mimeData()
    rows = list(csv.reader(io.StringIO(mime_data.text()), delimiter="\t"))
    assert [row[0] for row in rows[1:4]] == ["intercept", "'=cmd()", "<b>x"]
    assert [float(row[1]) for row in rows[1:4]] == window.store.snapshot.least_squares.coefficients.tolist()
    assert mime_data.html().count("<tr>") == len(rows)
    assert "&lt;b&gt;x" in mime_data.html()
    assert "<b>" not in mime_data.html()
    QApplication.clipboard().clear()


def test_400_terms_scroll_and_zoom(open_effects_page, qtbot):
    X, y = generate_data(0, 450, 400)
    _, table, added_variable, correlation = open_effects_page(make_state(X, y))
    qtbot.keyClick(table.table, KEY.Key_End)
    names = get_label_texts(table.table.build_marks(), "Term")
    assert (names[-1], added_variable.term_combo.currentText()) == ("x400", "x400")
    assert len(names) < 25
    heatmap = correlation.heat_map
    center = heatmap.matrix_rect.center()
    wheel_event = QWheelEvent(
        center, QPointF(), QPoint(), QPoint(0, 1800), Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False,
    )  # fmt: skip
    QApplication.sendEvent(heatmap, wheel_event)
    assert get_label_texts(heatmap.build_marks(), "name") == [
        f"x{heatmap.first_cell[1] + i}" for i in range(10)
    ]
    qtbot.mouseMove(heatmap, heatmap.matrix_rect.topRight().toPoint() + QPoint(-3, 3))
    column, row = heatmap.first_cell[0] + 9, heatmap.first_cell[1]
    r = np.corrcoef(X[:, row - 1], X[:, column - 1])[0, 1]
    qtbot.waitUntil(lambda: correlation.caption.text() == f"r = {r:.3f} for x{row} and x{column}")


@pytest.mark.parametrize("row_count", [1, 2, 3])
def test_a_few_rows_give_values_or_a_message(open_effects_page, row_count):
    _, table, added_variable, correlation = open_effects_page(make_state(*generate_data(0, row_count, 2)))
    assert get_label_texts(table.table.build_marks(), "Term") == ["intercept", "x1", "x2"]
    assert not get_label_texts(table.table.build_marks(), "95% interval")
    assert (
        bool(filter_marks(added_variable.canvas.build_marks(), "data"))
        == (row_count > 1)
        != ("adds nothing" in added_variable.canvas.message)
    )
    assert get_label_texts(correlation.heat_map.build_marks(), "value")[0] == (
        "1.00" if row_count > 1 else "n/a"
    )


def test_an_elided_name_keeps_its_exponent(qapp):
    elided = text.elide_to_width("Distance to the centre of town²", CONTROL, 100)
    assert (
        elided.startswith("Distance")
        and elided.endswith("…²")
        and text.measure_string_width(elided, CONTROL) <= 101
    )

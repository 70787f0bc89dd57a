"""Building and editing a time-series model in the window."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from PySide6.QtCore import QPointF
from statsmodels.tsa.stattools import acf

from core.workspace.initial_state import ModelOptions
from gui.documents.importing.reloading import adapt_model_to_reloaded_table
from gui.plotting.point_editing import PointEditor
from gui.store.layouts import get_view_rects
from gui.views.diagnose.checks import CheckRow
from tests.core.dependent_data import generate_series as generate_ar1_columns
from tests.core.dependent_data import make_table_state
from tests.core.series_support import convert_to_table, generate_series, make_series_state
from tests.core.support import assert_allclose
from tests.gui.support import click_widget, drag_slider, find_marks, get_canvas, select_item, to_data_units

FRAME = generate_series()


def test_lags_and_seasons_are_built_with_the_controls(make_window, wait_until_idle):
    window = make_window(make_series_state("y ~ date + x", FRAME))
    window.sidebar.model_panel.builder_requested.emit(window.store.state.model.terms[0])
    builder = window.sidebar.builder
    select_item(builder.term_editor.scale_combo, "Month")
    builder.select_term_for_editing(window.store.state.model.terms[1])
    assert not builder.term_editor.lag_slider.isVisible()
    select_item(builder.term_editor.scale_combo, "Lag")
    wait_until_idle(window)
    drag_slider(builder.term_editor.lag_slider.slider, 2 / 11)
    select_item(builder.response_scale_combo, "Difference of log")
    wait_until_idle(window)
    assert window.store.state.model.formula == "diff(log(y)) ~ month(date) + lag(x, 3)"
    expected = smf.ols("np.log(y).diff() ~ C(date.dt.month) + x.shift(3)", FRAME).fit()
    assert_allclose(window.store.snapshot.least_squares.coefficients, expected.params)


def test_the_column_picker_offers_the_lagged_response_and_the_season(make_window, wait_until_idle):
    window = make_window(make_series_state("diff(y) ~ x", FRAME))
    panel = window.sidebar.model_panel
    assert panel.response_combo.currentText() == "diff(y)"
    click_widget(panel.term_chips.add_button)
    column_list = panel.picker.column_list
    for row in (column_list.count() - 2, column_list.count() - 1):
        column_list.itemClicked.emit(column_list.item(row))
    wait_until_idle(window)
    assert window.store.state.model.formula == "diff(y) ~ x + lag(diff(y)) + month(date)"
    assert window.store.snapshot.least_squares.n == 58


def test_the_autocorrelation_view_draws_the_residual_acf(make_window, wait_until_idle):
    window = make_window(
        make_series_state("y ~ x", FRAME[::-1]).with_display(maximized_view="autocorrelation")
    )
    wait_until_idle(window)
    canvas = get_canvas(window, "autocorrelation")
    expected = acf(smf.ols("y ~ x", FRAME).fit().resid, nlags=26)
    for role, is_outside in (("outside band", True), ("inside band", False)):
        lags, heights = to_data_units(canvas.viewport, find_marks(canvas, role)[0].endpoints[:, 1])
        expected_lags = np.flatnonzero((np.abs(expected[1:]) > 1.96 / 60**0.5) == is_outside) + 1
        assert_allclose([lags, heights], [expected_lags, expected[expected_lags]], 6)
    assert_allclose(
        np.abs(to_data_units(canvas.viewport, find_marks(canvas, "band")[0].points)[1]), 1.96 / 60**0.5
    )


@pytest.mark.parametrize(
    ("formula", "frame", "expected"),
    [
        ("y ~ x", FRAME, "autocorrelation"),
        ("diff(y) ~ x", FRAME[["x", "y"]], "autocorrelation"),
        ("y ~ x", FRAME[["x", "y"]], "scale-location"),
        ("y ~ x", FRAME.iloc[[*range(60)] * 2], "scale-location"),
    ],
)
def test_the_diagnose_page_shows_the_acf_for_a_time_series_only(formula, frame, expected):
    views = get_view_rects(make_series_state(formula, frame).with_display(layout="Diagnose"))
    assert views.keys() & {"autocorrelation", "scale-location"} == {expected}


def test_the_residuals_of_a_dated_series_are_plotted_against_the_date(make_window, wait_until_idle):
    window = make_window(make_series_state("y ~ x", FRAME).with_display(layout="Diagnose"))
    wait_until_idle(window)
    canvas = get_canvas(window, "residual-plot")
    days = convert_to_table(FRAME).get_column("date").values
    points = to_data_units(canvas.viewport, find_marks(canvas, "points")[0].points)
    assert_allclose(points, [days, smf.ols("y ~ x", FRAME).fit().resid], 6)


def test_a_point_on_a_lag_axis_moves_only_vertically_and_none_is_added(make_window, qtbot):
    window = make_window(make_series_state("y ~ lag(x)", FRAME))
    editor = PointEditor(window.store, get_canvas(window, "plane").viewport)
    state = editor.make_move_point_edit(0, QPointF(100, 100))(window.store.state)
    assert [name for _, name, _ in state.overlay.cells] == ["y"]
    with qtbot.waitSignal(window.store.failed) as failure:
        assert not editor.check_points_editable_or_report_why(is_adding=True)
    assert "lag(x) is computed from other cells" in failure.args[0]


def test_reloading_keeps_derived_terms_whose_sources_remain():
    model = make_series_state("diff(y) ~ lag(diff(x)) + month(date)", FRAME).model
    assert adapt_model_to_reloaded_table(model, ModelOptions(), convert_to_table(FRAME)) == (model, ())
    checked = ModelOptions(response="y", predictors=("x",))
    assert (
        adapt_model_to_reloaded_table(model, checked, convert_to_table(FRAME))[0].formula
        == "diff(y) ~ lag(diff(x))"
    )
    reduced, losses = adapt_model_to_reloaded_table(
        model, ModelOptions(), convert_to_table(FRAME.drop(columns="x"))
    )
    assert reduced.formula == "diff(y) ~ month(date)"
    assert "“lag(diff(x))”" in losses[0]


def test_a_failed_check_of_an_undated_series_opens_the_acf(make_window, wait_until_idle):
    state = make_table_state(**generate_ar1_columns(np.random.default_rng(0), 100, 0.9))
    window = make_window(state.with_display(layout="Diagnose"))
    wait_until_idle(window)
    [button] = [row.acf_button for row in window.findChildren(CheckRow) if row.acf_button.isVisible()]
    click_widget(button)
    wait_until_idle(window)
    assert find_marks(get_canvas(window, "autocorrelation"), "band") and not button.isVisible()

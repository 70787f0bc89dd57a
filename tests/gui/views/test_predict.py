"""Tests of the profiler, predictions for new rows and the scatter plot's interval bands."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from core.data.readers.read import read_table, read_table_from_pasted_text
from core.model.formula import parse_formula
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from gui.rendering.marks import Label, flatten_marks
from tests.core.support import assert_allclose, generate_data, make_state
from tests.gui.support import to_data_units

LEFT_BUTTON, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier
DATA = pd.DataFrame(
    {
        "x": np.arange(1.0, 13),
        "day": pd.date_range("2024-01-01", periods=12, freq="7D")[[3, 1, 8, 0, 5, 11, 2, 9, 4, 10, 7, 6]],
        "g": ["ash", "elm", "oak"] * 4,
        "y": [2.1, 3.9, 6.4, 4.2, 6.6, 8.3, 7.5, 8.8, 12.1, 9.6, 12.3, 15.0],
    }
)


def make_formula_state(formula, data_frame=DATA):
    return create_state_from_table(
        read_table_from_pasted_text(data_frame.to_csv(index=False), "data"),
        None,
        ModelOptions(formula=formula),
    )


@pytest.fixture
def open_predict_page(make_window, wait_until_idle):
    """Return a function that opens the page and returns the window, profiler and predictions card."""

    def open_page(state):
        window = make_window(state.with_display(layout="Predict"))
        wait_until_idle(window)
        return window, window.view_grid.views["profiler"], window.view_grid.views["predictions"]

    return open_page


def find_marks(widget, role):
    return [mark for mark in flatten_marks(widget.build_marks()) if mark.role == role]


def enter_predictor_value(qtbot, profiler, name, text):
    box = profiler.slices.get_predictor_value_editor(name).line_edit
    box.setFocus()
    box.selectAll()
    qtbot.keyClicks(box, text)
    qtbot.keyClick(box, Qt.Key.Key_Return)


def paste_text(qtbot, card, text):
    QApplication.clipboard().setText(text)
    qtbot.mouseClick(card, LEFT_BUTTON, pos=QPoint(150, 20))
    qtbot.keyClick(card.window().windowHandle(), Qt.Key.Key_V, CONTROL)


def test_typed_and_picked_values_give_the_prediction(qtbot, open_predict_page):
    window, profiler, _ = open_predict_page(make_formula_state("log(y) ~ x + day + g"))
    enter_predictor_value(qtbot, profiler, "x", "6,5")
    enter_predictor_value(qtbot, profiler, "day", "2024-02-10")
    qtbot.keyClick(profiler.slices.get_predictor_value_editor("g").combo, Qt.Key.Key_Down)
    days = DATA.assign(day=(DATA.day - pd.Timestamp("2024-02-10")).dt.days)
    expected = (
        smf.ols("np.log(y) ~ x + day + g", days)
        .fit()
        .get_prediction(pd.DataFrame({"x": [6.5], "day": 0, "g": "elm"}))
    )
    displayed = [float(token) for text in profiler.readout.value_texts for token in text.split(" to ")]
    assert_allclose(displayed, np.exp(expected.summary_frame().to_numpy()[0, [0, 2, 3, 4, 5]]), 8, atol=0.005)
    assert profiler.readout.title == "Predicted median y"
    assert (
        profiler.slices.get_predictor_value_editor("day").line_edit.text() == "2024-02-10"
        and not window.store.history.undo_stack
    )


def test_extrapolation_is_flagged_and_a_value_outside_the_domain_is_rejected(qtbot, open_predict_page):
    window, profiler, _ = open_predict_page(make_formula_state("y ~ log(x)"))
    assert not find_marks(profiler.readout, "flag")
    enter_predictor_value(qtbot, profiler, "x", "30")
    assert "x is outside 1 to 12" in profiler.readout.warning and find_marks(profiler.readout, "flag")
    assert find_marks(profiler.slices, "beyond")
    enter_predictor_value(qtbot, profiler, "x", "-1")
    assert window.error_banner.isVisible() and window.store.state.display.fixed_predictor_values == {"x": 30}
    qtbot.mouseClick(profiler.reset_button, LEFT_BUTTON)
    assert profiler.slices.get_predictor_value_editor("x").line_edit.text() == "6.5"


def test_a_drag_moves_the_value_and_not_the_axes(qtbot, open_predict_page):
    window, profiler, _ = open_predict_page(create_example_state("boston"))
    slices = profiler.slices
    cells = list(slices.panels)
    label_rects = [
        mark.bounding_rect for mark in flatten_marks(slices.build_marks()) if isinstance(mark, Label)
    ]
    assert len(cells) == 13 and not any(
        a.intersects(b) for i, a in enumerate(label_rects) for b in label_rects[:i]
    )
    start = cells[5].plot_rect.center().toPoint()
    qtbot.mousePress(slices, LEFT_BUTTON, pos=start)
    qtbot.mouseMove(slices, start + QPoint(20, 0))
    assert slices.panels == cells
    assert_allclose(find_marks(slices, "handle")[5].points[0, 0], start.x() + 20, 8, atol=1)
    qtbot.mouseRelease(slices, LEFT_BUTTON, pos=start + QPoint(20, 0))
    assert window.store.state.display.fixed_predictor_values == {
        "rm": float(slices.get_predictor_value_editor("rm").line_edit.text())
    }
    assert not window.store.is_in_gesture


def test_only_the_visible_slices_are_drawn(open_predict_page):
    _, profiler, _ = open_predict_page(make_state(*generate_data(row_count=90, predictor_count=60)))
    slices = profiler.slices
    slices.scroll_bar.setValue(slices.scroll_bar.maximum())
    assert len(find_marks(slices, "handle")) == len(slices.editors) < 20
    assert slices.get_predictor_value_editor("x60").column.name == "x60"


@pytest.mark.parametrize(
    ("formula", "row_count", "expected_text"),
    [("y ~ 1", 12, "no predictors"), ("y ~ x", 2, "no intervals"), ("y ~ x + g", 1, "no intervals")],
)
def test_small_models_give_a_prediction_and_a_caption(open_predict_page, formula, row_count, expected_text):
    _, profiler, _ = open_predict_page(make_formula_state(formula, DATA[:row_count]))
    assert_allclose(float(profiler.readout.value_texts[0]), DATA.y[:row_count].mean(), 2)
    assert expected_text in profiler.caption.text() and not profiler.message.isVisible()
    assert all(
        np.isfinite(getattr(mark, "points", 0)).all() for mark in flatten_marks(profiler.slices.build_marks())
    )


def test_pasted_rows_are_predicted_and_follow_the_model(qtbot, open_predict_page, wait_until_idle):
    window, _, card = open_predict_page(make_formula_state("y ~ x"))
    source = window.store.state.source
    paste_text(qtbot, card, "G\tX\noak\t3\nfir\t5")
    wait_until_idle(window)
    assert window.store.state.source is source
    assert_allclose(
        card.batch.predictions[:, 0], smf.ols("y ~ x", DATA).fit().predict(pd.DataFrame({"x": [3, 5]}))
    )
    for formula in ("y ~ x + day", "y ~ x + g"):
        window.store.apply_edit(
            lambda state, formula=formula: replace(state, model=parse_formula(formula, source.data)), "Model"
        )
        assert (
            ("lacks “day”" in card.message.text()) is ("day" in formula) is not card.copy_button.isEnabled()
        )
    assert (
        "never saw" in card.table.table_model.format_cell(1, 4)
        and "1 with no prediction" in card.caption.text()
    )
    card.table.setFocus()
    qtbot.keyClick(window.windowHandle(), Qt.Key.Key_C, CONTROL)
    wait_until_idle(window)
    assert (
        float(QApplication.clipboard().text().splitlines()[1].split("\t")[2]) == card.batch.predictions[0, 0]
    )
    QApplication.clipboard().setText("4\telm")
    qtbot.keyClick(window.windowHandle(), Qt.Key.Key_V, CONTROL)
    wait_until_idle(window)
    assert card.rows_to_predict.row_count == 1 and window.store.state.source is source


def test_saving_never_overwrites_an_input_file(open_predict_page, wait_until_idle, tmp_path):
    data_path, new_rows_path, output_path = (tmp_path / f"{name}.csv" for name in ("data", "new", "out"))
    DATA.to_csv(data_path, index=False)
    new_rows_path.write_text("x\n3\n40\n")
    before = data_path.read_bytes(), new_rows_path.read_bytes()
    window, _, card = open_predict_page(
        create_state_from_table(read_table(data_path), data_path, ModelOptions(formula="y ~ x"))
    )
    card.load_rows_to_predict(new_rows_path)
    for path in (output_path, data_path, new_rows_path, tmp_path / "nowhere" / "out.csv"):
        wait_until_idle(window)
        window.error_banner.hide()
        card.save_predictions_as_csv(path)
        wait_until_idle(window)
        assert window.error_banner.isVisible() is (path != output_path)
    assert (data_path.read_bytes(), new_rows_path.read_bytes()) == before
    assert_allclose(
        pd.read_csv(output_path)["Predicted y"],
        smf.ols("y ~ x", DATA).fit().predict(pd.DataFrame({"x": [3, 40]})),
    )


def test_the_scatter_has_bands_for_each_level_once_they_are_enabled(qtbot, make_window):
    window = make_window(make_formula_state("y ~ x + g").with_display(maximized_view="plane"))
    view = window.view_grid.views["plane"]
    assert not find_marks(view.canvas, "confidence band")
    qtbot.mouseClick(view.options_button, LEFT_BUTTON)
    qtbot.mouseClick(view.bands_switch, LEFT_BUTTON)
    view.options_popover.close()
    plot, frame, fit = view.canvas.plot, view.canvas.viewport, smf.ols("y ~ x + g", DATA).fit()
    for role, bound_column in (("confidence band", "mean_ci_lower"), ("prediction band", "obs_ci_lower")):
        starts = np.array([band.points[0] for band in find_marks(view.canvas, role)])
        x = to_data_units(frame, starts)[0]
        assert (x <= DATA.groupby("g").x.min()).all()
        lower_bounds = fit.get_prediction(pd.DataFrame({"x": x, "g": ["ash", "elm", "oak"]})).summary_frame()[
            bound_column
        ]
        assert_allclose(starts, frame.project_to_pixels(x, lower_bounds), 8)
    assert [entry.label for entry in view.band_legend.entries] == ["95% confidence", "95% prediction"]
    window.store.apply_edit(
        lambda state: replace(
            state, guess=replace(window.store.snapshot.best_fit_evaluation.parameters, sigma=3.0)
        ),
        "σ",
    )
    assert view.canvas.plot is plot
    window.store.update_display(best_fit=False)
    assert not find_marks(view.canvas, "confidence band") and not view.band_legend.isVisible()


def test_closing_waits_for_the_predictions_to_be_saved(open_predict_page, wait_until_idle, qtbot, tmp_path):
    window, _, card = open_predict_page(make_formula_state("y ~ x"))
    card.load_rows_to_predict("x\n3\n40\n")
    wait_until_idle(window)
    window.files.documents.save_controller.record_saved_state_and_path(
        window.store.state, tmp_path / "work.plumb"
    )
    for name in ("first.csv", "second.csv"):
        card.save_predictions_as_csv(tmp_path / name)
    window.prompt_to_save_and_quit()
    assert window.isVisible()
    qtbot.waitUntil(window.isHidden)
    assert [len(pd.read_csv(tmp_path / name)) for name in ("first.csv", "second.csv")] == [2, 2]

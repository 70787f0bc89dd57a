"""Tests of the data table: sorting, editing, selecting, excluding and copying rows."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QMenu

from core.data.overlay import RowSet
from core.data.table import Column, Table
from core.plot_data.table.cell_text import format_cells
from core.plot_data.table.fields import DerivedField, get_guess_or_best_fit_label
from core.workspace import changes
from core.workspace.initial_state import ModelOptions, create_empty_point_drawing_state, create_example_state
from core.workspace.snapshot import UnfittedSnapshot
from core.workspace.state import DataOrigin, DataSource, State
from gui.views.table.card import TableCard
from gui.views.table.grid_renderer import ROW_HEIGHT

KEY, LEFT_BUTTON = Qt.Key, Qt.MouseButton.LeftButton
NO_MODIFIER, SHIFT, CONTROL = (
    getattr(Qt.KeyboardModifier, f"{name}Modifier") for name in ("No", "Shift", "Control")
)


class TableDriver:
    """A test driver that opens the table and sends it mouse and key events."""

    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.store = qtbot, window, window.store
        assert window.findChild(TableCard) is None
        qtbot.keyClick(window, KEY.Key_T, CONTROL)
        self.card = window.findChild(TableCard)
        self.grid, self.table_model = self.card.grid, self.card.table_model
        self.error_messages = []
        self.store.failed.connect(self.error_messages.append)
        self.wait_until_idle()

    def wait_until_idle(self):
        workers = (
            self.table_model.sort_runner,
            self.table_model.copy_runner,
            self.card.condition_panel.count_runner,
        )
        self.qtbot.waitUntil(
            lambda: not (self.store.jobs.is_busy or any(worker.active_job for worker in workers)),
            timeout=30_000,
        )
        self.qtbot.wait(1)

    def get_cell_center(self, row_index, field=DerivedField.ROW):
        return self.grid.get_cell_rect(row_index, field).center()

    def click_cell(self, row_index, field=DerivedField.ROW, modifier=NO_MODIFIER):
        self.qtbot.mouseClick(
            self.grid.viewport(), LEFT_BUTTON, modifier, self.get_cell_center(row_index, field)
        )
        self.wait_until_idle()

    def click_header(self, field):
        self.click_cell(self.grid.first_visible_row_position - 1, field)

    def press_key(self, key, modifier=NO_MODIFIER):
        self.qtbot.keyClick(QApplication.focusWidget(), key, modifier)
        self.wait_until_idle()

    def enter_cell_text(self, row_index, field, text):
        self.click_cell(row_index, field)
        for character in text:
            self.press_key(character)
        self.press_key(KEY.Key_Return)

    def get_column_values(self, name):
        return self.store.snapshot.table.get_column(name).values

    def parse_visible_cells(self, field):
        """Return the numbers displayed in the visible rows of `field`, with NaN for an empty cell."""
        texts = format_cells(self.table_model.snapshot, field, self.grid.visible_table_row_indices)
        return np.array([float(text.replace("−", "-") or "nan") for text in texts])

    def get_row_indices(self, row_set):
        return np.flatnonzero(row_set.to_mask(self.store.snapshot.table.row_count)).tolist()

    def get_selected_rows(self):
        return self.get_row_indices(self.store.state.display.selection)

    def get_excluded_rows(self):
        return self.get_row_indices(self.store.state.overlay.excluded)


@pytest.fixture
def open_table(qtbot, make_window):
    return lambda state: TableDriver(qtbot, make_window(state))


@pytest.fixture
def driver(open_table):
    return open_table(create_example_state("cars", ModelOptions("dist", ("speed",), 1)))


def compute_reference_residuals(driver, omitted_rows=()):
    """Return the residuals of numpy's line fit without `omitted_rows`, which are NaN in the result."""
    x, y = driver.get_column_values("speed"), driver.get_column_values("dist")
    coefficients = np.polyfit(np.delete(x, omitted_rows), np.delete(y, omitted_rows), 1)
    residuals = y - np.polyval(coefficients, x)
    residuals[list(omitted_rows)] = np.nan
    return residuals


def assert_table_matches_fit(driver, omitted_rows=()):
    rows, residuals = (
        driver.grid.visible_table_row_indices,
        compute_reference_residuals(driver, list(omitted_rows)),
    )
    assert len(rows) > 5
    np.testing.assert_allclose(driver.parse_visible_cells(DerivedField.RESIDUAL), residuals[rows], atol=0.006)
    np.testing.assert_allclose(
        driver.parse_visible_cells(DerivedField.FITTED),
        (driver.get_column_values("dist") - residuals)[rows],
        atol=0.006,
    )


def test_a_slider_changes_the_residuals_and_their_label_but_not_the_order(driver):
    slider = QApplication.focusWidget()
    assert get_guess_or_best_fit_label(driver.table_model.snapshot) == "best fit"
    driver.click_header(DerivedField.RESIDUAL)
    assert_table_matches_fit(driver)
    rows = driver.grid.visible_table_row_indices
    np.testing.assert_allclose(
        compute_reference_residuals(driver)[rows], np.sort(compute_reference_residuals(driver))[: len(rows)]
    )
    slider.setFocus()
    driver.press_key(KEY.Key_PageUp)
    intercept, slope = driver.store.snapshot.guess.coefficients
    np.testing.assert_allclose(
        driver.parse_visible_cells(DerivedField.FITTED),
        intercept + slope * driver.get_column_values("speed")[rows],
        atol=0.006,
    )
    assert get_guess_or_best_fit_label(driver.table_model.snapshot) == "your guess"
    assert driver.grid.visible_table_row_indices.tolist() == rows.tolist()
    assert "sort again" in driver.card.hint_label.text()


def test_header_clicks_cycle_through_ascending_descending_and_unsorted(driver):
    dist = driver.get_column_values("dist")
    for expected in (np.sort(dist), np.sort(dist)[::-1], dist):
        driver.click_header("dist")
        assert driver.parse_visible_cells("dist")[:10].tolist() == expected[:10].tolist()


def test_an_edit_refits_moves_no_row_and_is_undone(driver):
    driver.click_header("dist")
    driver.grid.verticalScrollBar().setValue(10)
    rows, before = driver.grid.visible_table_row_indices, driver.get_column_values("dist")
    driver.enter_cell_text(12, "dist", "210,5")
    assert driver.get_column_values("dist")[rows[2]] == 210.5
    assert driver.grid.visible_table_row_indices.tolist() == rows.tolist()
    assert not driver.store.state.display.maximized_view
    assert_table_matches_fit(driver)
    driver.press_key(KEY.Key_Z, CONTROL)
    assert driver.get_column_values("dist").tolist() == before.tolist()


def test_invalid_input_is_explained_and_changes_nothing(driver):
    driver.enter_cell_text(0, "dist", "1,234")
    assert driver.error_messages == [
        "Row 1 of “dist” was not changed. “1,234” could mean 1234 or 1.234. Type one of those."
    ]
    assert driver.grid.editor.isVisible()
    driver.press_key(KEY.Key_Escape)
    assert not driver.grid.editor.isVisible()
    assert not driver.store.history.undo_stack


def test_an_emptied_cell_omits_its_row_from_the_fit(driver):
    driver.qtbot.mouseDClick(
        driver.grid.viewport(), LEFT_BUTTON, NO_MODIFIER, driver.get_cell_center(3, "speed")
    )
    driver.press_key(KEY.Key_Backspace)
    driver.press_key(KEY.Key_Return)
    assert_table_matches_fit(driver, omitted_rows=[3])
    assert not driver.get_excluded_rows()


def test_a_category_is_typed_without_triggering_shortcuts(open_table):
    driver = open_table(create_example_state("penguins"))
    driver.enter_cell_text(0, "species", "Fresh")
    assert format_cells(driver.table_model.snapshot, "species", np.arange(2)) == ["Fresh", "Adelie"]
    assert len(driver.store.history.undo_stack) == 1


def test_rows_are_excluded_and_restored_by_key_button_and_menu(driver):
    driver.click_cell(1)
    driver.click_cell(3, modifier=SHIFT)
    driver.click_cell(6, modifier=CONTROL)
    driver.press_key(KEY.Key_Delete)
    assert driver.get_excluded_rows() == [1, 2, 3, 6]
    assert_table_matches_fit(driver, omitted_rows=[1, 2, 3, 6])
    driver.click_cell(2)
    driver.qtbot.mouseClick(driver.card.restore_button, LEFT_BUTTON)
    assert driver.get_excluded_rows() == [1, 3, 6]
    point, viewport = driver.get_cell_center(2), driver.grid.viewport()
    QApplication.sendEvent(
        viewport, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, viewport.mapToGlobal(point))
    )
    menu = driver.card.findChild(QMenu)
    action = next(action for action in menu.actions() if action.text() == "Restore all")
    driver.qtbot.mouseClick(menu, LEFT_BUTTON, NO_MODIFIER, menu.actionGeometry(action).center())
    assert not driver.get_excluded_rows()
    driver.store.undo()
    assert driver.get_excluded_rows() == [1, 3, 6]


def test_with_every_row_excluded_the_table_can_still_restore_them(driver):
    driver.click_cell(0)
    driver.press_key(KEY.Key_A, CONTROL)
    driver.press_key(KEY.Key_Delete)
    assert isinstance(driver.store.snapshot, UnfittedSnapshot)
    assert "No rows are left" in driver.card.hint_label.text()
    driver.press_key(KEY.Key_Delete)
    assert_table_matches_fit(driver)


def test_a_condition_shows_its_match_count_before_it_excludes(driver):
    expected = np.flatnonzero(np.abs(compute_reference_residuals(driver)) > 25).tolist()
    driver.qtbot.mouseClick(driver.card.condition_button, LEFT_BUTTON)
    panel = driver.card.condition_panel
    driver.qtbot.keyClicks(panel.value_edit, "25")
    driver.wait_until_idle()
    assert panel.result_label.text() == f"{len(expected)} of 50 rows match."
    assert not driver.get_excluded_rows()
    driver.qtbot.mouseClick(panel.exclude_button, LEFT_BUTTON)
    assert driver.get_excluded_rows() == expected


def test_selection_and_hover_are_synchronized_with_the_store(driver):
    viewport = driver.grid.viewport()
    driver.qtbot.mousePress(viewport, LEFT_BUTTON, NO_MODIFIER, driver.get_cell_center(2))
    driver.qtbot.mouseMove(viewport, driver.get_cell_center(4))
    driver.qtbot.mouseRelease(viewport, LEFT_BUTTON, NO_MODIFIER, driver.get_cell_center(4))
    assert (driver.get_selected_rows(), driver.store.hovered_row) == ([2, 3, 4], 4)
    driver.store.update_display(selection=RowSet().with_rows_added_or_removed([45]))
    assert 45 in driver.grid.visible_table_row_indices

    def get_row_color(row_index):
        return (
            viewport.grab()
            .toImage()
            .pixel(QPoint(5, driver.get_cell_center(row_index).y() - ROW_HEIGHT // 3))
        )

    assert get_row_color(45) != get_row_color(44) == get_row_color(43)
    driver.store.set_hovered_row(44)
    assert get_row_color(44) != get_row_color(43)


def test_copying_uses_the_displayed_order_and_deleted_rows_are_not_listed(driver):
    driver.store.apply_edit(lambda state: changes.with_rows_deleted(state, [49]), "Delete")
    driver.click_header(DerivedField.ROW)
    driver.click_cell(0)
    driver.press_key(KEY.Key_Down, SHIFT)
    driver.press_key(KEY.Key_C, CONTROL)
    lines = [line.split("\t") for line in QApplication.clipboard().text().splitlines()[1:]]
    assert [line[0] for line in lines] == ["49", "48"]
    np.testing.assert_allclose(
        [float(line[-1]) for line in lines], compute_reference_residuals(driver, [49])[[48, 47]]
    )


def test_an_empty_table_accepts_clicks_and_new_data_resets_the_sort(driver):
    driver.click_header("dist")
    driver.store.apply_edit(lambda state: create_empty_point_drawing_state().with_display(table=True), "New")
    driver.click_cell(0)
    driver.press_key(KEY.Key_Return)
    assert (driver.card.counts_label.text(), driver.table_model.requested_sort, driver.error_messages) == (
        "0 rows",
        None,
        [],
    )


def test_a_hidden_table_is_not_updated(driver):
    driver.store.update_display(table=False)
    displayed = driver.table_model.snapshot
    driver.store.apply_edit(lambda state: changes.with_rows_excluded(state, [0]), "Exclude")
    assert driver.table_model.snapshot is displayed
    driver.store.update_display(table=True)
    assert_table_matches_fit(driver, omitted_rows=[0])


def test_a_large_table_is_refitted_by_the_worker(open_table):
    x, noise = np.random.default_rng(0).normal(size=(2, 300_000))
    table = Table("large", (Column("speed", x), Column("dist", 3 * x + noise)))
    driver = open_table(
        State(
            DataSource(table, DataOrigin.PASTED, "large"), ModelOptions("dist", ("speed",)).build_model(table)
        )
    )
    driver.click_header("dist")
    driver.click_cell(0)
    driver.press_key(KEY.Key_End)
    driver.press_key(KEY.Key_Delete)
    assert driver.get_excluded_rows() == [np.argmax(3 * x + noise)]
    assert_table_matches_fit(driver, omitted_rows=driver.get_excluded_rows())


def test_the_response_stays_visible_in_a_wide_table_and_can_be_edited(qtbot, make_window):
    driver = TableDriver(
        qtbot, make_window(create_example_state("boston", ModelOptions(formula="log(medv) ~ rm")))
    )
    assert (
        driver.grid.get_cell_rect(0, "lstat").isEmpty() and not driver.grid.get_cell_rect(0, "crim").isEmpty()
    )
    assert (
        driver.grid.get_cell_rect(0, "medv").right() + 1
        == driver.grid.get_cell_rect(0, DerivedField.FITTED).left()
    )
    assert driver.card.counts_label.text().endswith("Fitted and Residual are of log(medv)")
    driver.enter_cell_text(0, "medv", "31")
    assert driver.store.snapshot.table.get_column("medv").values[0] == 31
    assert (
        driver.grid.get_cell_rect(0, "lstat").width()
        >= driver.grid.renderer.get_or_create_column_format("lstat").width
    )

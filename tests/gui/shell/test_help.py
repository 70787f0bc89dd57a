"""The Help menu and the views' descriptions."""

import logging
import re
from importlib.metadata import version
from itertools import pairwise

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QToolTip

from core.workspace.examples import EXAMPLES
from gui.documents.saving.prompt import CANCEL, show_prompt
from gui.export.pictures.control_hider import ControlHider
from gui.panels.model_panel import ColumnPicker
from gui.panels.term_list import TermList
from gui.plotting.view_registry import VIEWS
from gui.presentation.key_bindings import KEY_HELP
from gui.shell.actions.registry import ACTIONS
from gui.shell.help import log
from gui.shell.help.dialogs import AboutDialog, LogDialog, ShortcutsDialog
from gui.shell.help.search import SearchDialog
from gui.shell.help.synonyms import SYNONYMS
from gui.store.action import format_shortcut
from gui.store.layouts import LAYOUTS
from tests.gui.support import CONTROL, SHIFT, Key, click_widget, press_key


def list_label_texts(widget):
    return [label.text() for label in widget.findChildren(QLabel)]


def open_search(window, query):
    press_key(window, Key.Key_F, CONTROL)
    dialog = next(child for child in window.findChildren(SearchDialog) if child.isVisible())
    QTest.keyClicks(dialog.search_box, query)
    return dialog


def press_enter(dialog):
    QTest.keyClick(dialog.search_box, Key.Key_Return)


@pytest.fixture
def restart_logging(qapp, tmp_path, monkeypatch):
    """Return a function that restarts logging, as a new run would, and returns the logger."""
    monkeypatch.setattr(log, "get_app_data_directory", lambda: tmp_path / "data")
    logger, handlers = logging.getLogger("plumbline"), []

    def remove_handlers():
        for handler in handlers:
            logger.removeHandler(handler)
            handler.close()

    def restart_logger():
        remove_handlers()
        handlers.append(log.start_logging())
        return logger

    yield restart_logger
    remove_handlers()


def test_every_view_has_two_to_four_sentences_under_its_own_heading(qapp):
    for name, spec in VIEWS.items():
        assert spec.title.startswith(spec.import_view_class().heading)
        assert 2 <= len(re.findall(r"\.(?: |$)", spec.description)) <= 4, name


def test_a_click_on_the_title_explains_the_view_in_the_present_notation(window):
    title = window.view_grid.views["density"].title
    click_widget(title.button)
    assert title.popover.isVisible() and "p(y | x, θ)" in list_label_texts(title.popover)[1]
    title.popover.close()
    press_key(window, Key.Key_Y)
    click_widget(title.button)
    assert "p(Y | b, θ)" in list_label_texts(title.popover)[1]


def test_the_help_icon_is_hidden_in_narrow_cards_talks_and_exports(window):
    density, plane, residuals = window.view_grid.visible_views
    assert residuals.title.button.has_info_icon
    residuals.resize(220, 200)
    assert (
        not residuals.title.button.has_info_icon and residuals.title.button.width() == residuals.title.width()
    )
    density.enter_presentation_mode()
    ControlHider().hide_controls(plane)
    for card in (density, plane):
        card.title.setText("Another title")
        assert card.title.button.size().isEmpty()


def test_the_shortcuts_dialog_lists_every_window_and_talk_key(window):
    window.commands["keys"].trigger()
    label_texts = list_label_texts(window.findChild(ShortcutsDialog))
    pairs = set(pairwise(label_texts))
    assert {(format_shortcut(action), action.text) for action in ACTIONS if format_shortcut(action)} <= pairs
    assert set(KEY_HELP) <= pairs
    assert {"On a slider", "In a plot", "In the table"} <= set(label_texts)


def read_tooltip_via_shortcut(qtbot, control):
    QToolTip.hideText()
    qtbot.waitUntil(lambda: not QToolTip.isVisible())
    if control.window() is not QApplication.activePopupWidget():
        control.activateWindow()
    control.setFocus()
    qtbot.waitUntil(control.hasFocus)
    QTest.keyClick(control, Key.Key_F1, SHIFT)
    tooltip = QToolTip.text()
    QToolTip.hideText()
    return tooltip


def test_the_tooltip_key_works_in_a_dialog_and_afterwards_in_the_window(window, qtbot):
    window.commands["log"].trigger()
    dialog = window.findChild(LogDialog)
    assert "The errors of this run" in read_tooltip_via_shortcut(qtbot, dialog.log_view)
    dialog.reject()
    assert read_tooltip_via_shortcut(qtbot, window.sidebar.fit_button) == window.sidebar.fit_button.toolTip()


def test_the_tooltip_key_works_in_a_question(window, qtbot):
    show_prompt(window, "Go on?", "", CANCEL)
    box = window.findChild(QMessageBox)
    assert CANCEL.tooltip in read_tooltip_via_shortcut(qtbot, box.buttons()[0])
    box.close()


def test_the_tooltip_key_works_in_a_panel_and_names_a_control_that_has_no_tip(window, qtbot):
    picker = ColumnPicker(TermList(window.store), window)
    picker.sync_column_list_with_model()
    picker.open_below_button(window.sidebar.fit_button)
    assert read_tooltip_via_shortcut(qtbot, picker.all_button) == picker.all_button.toolTip() != ""
    assert "Predictors" in read_tooltip_via_shortcut(qtbot, picker.column_list)
    picker.close()


def test_the_search_lists_every_command_page_view_and_example(window):
    titles = {entry.title for entry in open_search(window, "").results}
    assert titles >= {action.text for action in ACTIONS if action.menu} | set(LAYOUTS)
    assert titles >= {spec.title for spec in (*VIEWS.values(), *EXAMPLES.values())}


def test_the_search_runs_what_is_chosen(window, wait_until_idle):
    press_enter(open_search(window, "sigma"))
    assert window.commands["unit sigma"].isChecked()
    press_enter(open_search(window, "notation"))
    assert window.store.state.display.measurement
    press_enter(open_search(window, "bayes"))
    assert window.store.state.display.layout == "Bayes"
    press_enter(open_search(window, "qq"))
    assert [card.name for card in window.view_grid.visible_views] == ["qq"]
    assert window.store.state.display.layout == "Diagnose"
    dialog = open_search(window, "an example")
    QTest.keyClick(dialog.search_box, Key.Key_Down)
    second = dialog.results[1]
    assert dialog.selected_entry is second
    dialog.search_box.setText("mtcars")
    press_enter(dialog)
    wait_until_idle(window)
    assert window.store.snapshot.least_squares.n == 32


def test_the_search_says_why_a_command_is_disabled_and_does_not_run_it(window):
    dialog = open_search(window, "restore excluded")
    press_enter(dialog)
    assert dialog.isVisible() and dialog.description_label.text() == "No row is excluded."
    dialog.search_box.setText("zzzz")
    press_enter(dialog)
    assert dialog.isVisible() and dialog.description_label.text().startswith("Nothing matches")


def test_the_log_keeps_an_earlier_run_and_can_be_copied(window, restart_logging):
    restart_logging().error("<b>först</b>")
    restart_logging().error("second")
    window.commands["log"].trigger()
    dialog = window.findChild(LogDialog)
    click_widget(dialog.copy_button)
    for log_text in (dialog.log_view.toPlainText(), QApplication.clipboard().text()):
        assert log_text.index("<b>först</b>") < log_text.index("second")


def test_the_log_is_bounded_and_keeps_the_newest(restart_logging):
    logger = restart_logging()
    for number in range(600):
        logger.error("fault %d %s", number, "." * 1000)
    assert sum(file.stat().st_size for file in log.get_log_path().parent.iterdir()) <= 2 * log.MAX_LOG_BYTES
    assert "fault 599 " in log.read_log() and "fault 520 " in log.read_log()


def test_about_gives_the_version_and_the_credits(window):
    window.commands["about"].trigger()
    dialog = window.findChild(AboutDialog)
    dialog_text = "\n".join(list_label_texts(dialog))
    assert f"Plumbline {version('plumbline')}" in dialog_text and "Open Font License" in dialog_text
    assert all(example.credit in dialog_text for example in EXAMPLES.values())
    assert all(label.textFormat() == Qt.TextFormat.PlainText for label in dialog.findChildren(QLabel))


@pytest.mark.parametrize(
    ("query", "expected_title"),
    [
        ("p-value", "Coefficients"),
        ("What is a P value?", "Coefficients"),
        ("confidence", "95% intervals"),
        ("standard errors", "Coefficients"),
        ("R squared", "Coefficients"),
        ("outlier", "Influence"),
        ("cooks distance", "Influence"),
        ("heterosked", "Scale–location"),
        ("overfitting", "Error by size"),
        ("interaction", "Build the model…"),
        ("multicollinearity", "Collinearity"),
    ],
)
def test_the_search_matches_textbook_terms(window, query, expected_title):
    assert open_search(window, query).results[0].title == expected_title


def test_every_term_belongs_to_something_that_can_be_found(window):
    assert set(SYNONYMS) <= {entry.name for entry in open_search(window, "").results}


def test_asking_what_is_on_the_screen_finds_its_views(window):
    results = open_search(window, "What am I looking at?").results
    assert {entry.name for entry in results[:3]} == {card.name for card in window.view_grid.visible_views}

"""1920 × 1080 at scale 2 leaves 960 × 460 logical pixels between the title bar and the task bar."""

from itertools import combinations

import pytest
from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QScrollBar

from gui.plotting.canvas import Canvas
from gui.presentation.editor import SceneEditor
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS
from tests.gui.support import Key, get_canvas, press_key

WIDTH, HEIGHT = 960, 460


@pytest.fixture
def window(make_window):
    window = make_window("mtcars", size=(WIDTH, HEIGHT))
    assert window.size().toTuple() == (WIDTH, HEIGHT)
    return window


def is_fully_visible(widget):
    rect, ancestor = widget.rect(), widget
    while not ancestor.isWindow():
        rect, ancestor = rect.translated(ancestor.pos()), ancestor.parentWidget()
        if not ancestor.rect().contains(rect):
            return False
    return widget.isVisible()


def get_window_rect(widget):
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def find_open_dialog(window, qtbot):
    qtbot.waitUntil(
        lambda: any(dialog.isVisible() for dialog in window.findChildren(QDialog)), timeout=30_000
    )
    qtbot.wait(20)
    return next(dialog for dialog in window.findChildren(QDialog) if dialog.isVisible())


def test_every_view_is_large_and_can_be_scrolled_into_view(window, qtbot):
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        qtbot.waitUntil(
            lambda: all(
                view.height() >= max(220, view.minimumSizeHint().height())
                for view in window.view_grid.visible_views
            )
        )
        for view in window.view_grid.visible_views:
            window.view_grid.scroll_to_view(view.name)
            assert view.width() >= 640 and is_fully_visible(view.title)
            rects = [get_window_rect(plot) for plot in view.findChildren(Canvas) if plot.isVisible()]
            assert not any(first.intersects(second) for first, second in combinations(rects, 2)), view.name


def test_keyboard_and_wheel_scroll_the_views(window):
    for view in window.view_grid.visible_views:
        press_key(window, Key.Key_F6)
        assert is_fully_visible(view)
    scroll_bar = window.view_grid.findChild(QScrollBar, options=Qt.FindChildOption.FindDirectChildrenOnly)
    position = QPointF(get_window_rect(get_canvas(window, "residuals")).center())
    QTest.wheelEvent(window.windowHandle(), position, QPoint(0, 120))
    assert scroll_bar.value() < scroll_bar.maximum()


def test_enlarged_window_tiles_the_views_again(window, qtbot):
    window.view_grid.scroll_to_view("residuals")
    window.resize(1280, 720)
    qtbot.waitUntil(lambda: all(map(is_fully_visible, window.view_grid.visible_views)))


def test_side_bar_scrolls_instead_of_overlapping(window, qtbot):
    switch_to_layout(window.store, "Shrinkage")
    qtbot.wait(50)
    sidebar = window.sidebar
    rows = [*sidebar.parameter_panel.rows, sidebar.parameter_panel.sigma_row]
    rects = [
        get_window_rect(widget)
        for widget in (sidebar.model_panel, sidebar.method_panel, *rows, sidebar.reset_button)
    ]
    assert len(rows) == 4 and not any(first.intersects(second) for first, second in combinations(rects, 2))
    for row in reversed(rows):
        row.slider.setFocus()
        assert is_fully_visible(row.slider) and is_fully_visible(sidebar.fit_button)


@pytest.mark.parametrize(
    "command", ["examples", "export picture", "export table", "search", "keys", "log", "about"]
)
def test_dialog_fits(window, qtbot, command):
    window.commands[command].trigger()
    dialog = find_open_dialog(window, qtbot)
    assert window.rect().contains(dialog.rect())
    dialog.reject()


def test_scene_editor_fits(window, qtbot):
    window.talk_controller.capture_window_as_new_scene()
    SceneEditor(window, window.store, window.store.state.scenes[0], 0, lambda _: None).open()
    editor = find_open_dialog(window, qtbot)
    editor.activateWindow()
    qtbot.waitUntil(editor.isActiveWindow)
    editor.cue_list.list_widget.setFocus()
    assert window.rect().contains(editor.rect())
    assert is_fully_visible(editor.button_box) and is_fully_visible(editor.cue_list.list_widget)
    editor.reject()


def test_preview_with_many_questions_fits(window, qtbot, tmp_path):
    rows = ["\t".join([f"{index},{100 + index * column}" for column in range(6)]) for index in range(1, 9)]
    (tmp_path / "table.tsv").write_text("\n".join(["a\tb\tc\td\te\tf", *rows]))
    window.files.open_document_or_import_table(tmp_path / "table.tsv")
    preview = find_open_dialog(window, qtbot)
    assert window.rect().contains(preview.rect()) and is_fully_visible(preview.confirm_button)
    preview.reject()

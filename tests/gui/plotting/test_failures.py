"""A view that raises shows the error itself, the other views keep working, and it is logged once."""

import importlib
import pkgutil
import sys
from dataclasses import replace

import pytest
from PySide6.QtCore import QEvent, QPointF, QSize, Qt, QTimer
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

import gui
from core.workspace.initial_state import create_example_state
from gui.plotting import view_errors
from gui.plotting.line_plot import LinePlot
from gui.plotting.view_registry import VIEWS
from gui.render import render_image
from gui.rendering.painter import MarkPainter
from gui.rendering.recording import RecordingPaintEngine
from gui.rendering.surface import PainterSurface
from gui.runtime import exceptions
from gui.runtime.tuning import PaintThrottle
from gui.views.overview.histogram import HistogramView
from gui.views.table.grid_renderer import GridRenderer
from gui.views.table.table_model import TableModel
from tests.gui.support import (
    LEFT_BUTTON,
    NO_MODIFIER,
    Key,
    drag_slider,
    find_marks,
    get_canvas,
    get_label_texts,
    get_slider_row,
    press_key,
)

pytestmark = pytest.mark.qt_no_exception_capture


def raise_error(*args):
    raise ZeroDivisionError("on purpose")


@pytest.fixture
def make_hooked_window(make_window, monkeypatch):
    """Return a factory of windows with the application's `sys.excepthook` installed."""
    monkeypatch.setattr(exceptions, "_logged_signatures", set())

    def create_window():
        window = make_window()
        PaintThrottle(window)
        monkeypatch.setattr(
            sys,
            "excepthook",
            lambda error_type, error, traceback: view_errors.show_event_handler_error(window.store, error),
        )
        return window

    return create_window


@pytest.fixture
def assert_only_view_failed(caplog, qtbot):
    def assert_failure(window, view, cause="on purpose", other_view="density", role="data"):
        def get_error_text():
            card = window.view_grid.views[view]
            if card.message.isVisible():
                return card.message.text()
            return " ".join(get_label_texts(card.canvas, "sentence")) if hasattr(card, "canvas") else ""

        qtbot.waitUntil(lambda: cause in get_error_text())
        for fraction in (0.2, 0.8):
            previous_guess = window.store.state.guess
            drag_slider(get_slider_row(window, "x").slider, fraction)
            assert window.store.state.guess != previous_guess and not window.store.is_in_gesture
            assert cause in get_error_text()
        assert find_marks(get_canvas(window, other_view), role) and not window.error_banner.isVisible()
        assert [cause in str(record.exc_info[1]) for record in caplog.records] == [True]

    return assert_failure


def test_a_view_that_cannot_be_imported(make_hooked_window, assert_only_view_failed, monkeypatch):
    monkeypatch.setitem(VIEWS, "residuals", replace(VIEWS["residuals"], import_path="gui.views.absent:View"))
    window = make_hooked_window()
    assert_only_view_failed(window, "residuals", "gui.views.absent")
    assert window.view_grid.views["residuals"].title.text() == HistogramView.heading


def test_a_view_that_cannot_be_constructed(make_hooked_window, assert_only_view_failed, monkeypatch):
    original_init = HistogramView.__init__
    monkeypatch.setattr(HistogramView, "__init__", lambda *args: (original_init(*args), raise_error()))
    assert_only_view_failed(make_hooked_window(), "residuals")


@pytest.mark.parametrize(("owner", "method"), [(LinePlot, "build_axes"), (LinePlot, "build_marks")])
def test_a_view_that_cannot_be_drawn(make_hooked_window, assert_only_view_failed, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, raise_error)
    assert_only_view_failed(make_hooked_window(), "plane")


def test_a_view_that_cannot_be_painted(make_hooked_window, assert_only_view_failed, monkeypatch):
    window = make_hooked_window()
    surface = window.view_grid.views["plane"].findChild(PainterSurface)
    monkeypatch.setattr(surface._painter, "paint", raise_error)
    surface.update()
    assert_only_view_failed(window, "plane")


def test_a_presentation_continues_past_a_view_that_cannot_be_painted(make_hooked_window, qtbot, monkeypatch):
    window = make_hooked_window()
    window.commands["capture"].trigger()
    window.store.update_display(layout="Landscape")
    window.commands["capture"].trigger()
    window.commands["present"].trigger()
    presenter = window.talk_controller.presenter
    qtbot.waitUntil(presenter.windowHandle().isExposed)
    card = presenter.view_grid.views["plane"]
    monkeypatch.setattr(card.findChild(PainterSurface)._painter, "paint", raise_error)
    presenter.viewport().grab()
    qtbot.waitUntil(lambda: "on purpose" in card.message.text())
    presenter.go_to_next_cue_or_scene()
    assert presenter.view_grid.views["landscape"].canvas.isVisible()
    presenter.close()


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (MarkPainter, "paint"),
        (RecordingPaintEngine, "_record_filled_path"),
        (PainterSurface, "setGeometry"),
        (LinePlot, "build_axes"),
    ],
)
def test_image_export_raises_if_a_widget_fails(qapp, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, raise_error)
    with pytest.raises(ZeroDivisionError, match="on purpose"):
        render_image(create_example_state("textbook"), "layout", QSize(900, 520))


def test_a_thumbnail_that_fails_blocks_no_other(make_hooked_window, qtbot, monkeypatch):
    window = make_hooked_window()
    window.store.update_display(maximized_view="plane")
    window.commands["capture"].trigger()
    window.store.update_display(maximized_view="residuals")
    monkeypatch.setattr(LinePlot, "build_axes", raise_error)
    window.commands["capture"].trigger()
    first, second = window.store.state.scenes
    qtbot.waitUntil(lambda: bool(window.talk_controller.scene_list.thumbnails.get_cached_thumbnail(second)))
    assert (
        not window.talk_controller.scene_list.thumbnails.get_cached_thumbnail(first)
        and not window.error_banner.isVisible()
    )


def test_every_show_hide_resize_and_paint_handler_catches_exceptions():
    modules = [importlib.import_module(info.name) for info in pkgutil.walk_packages(gui.__path__, "gui.")]
    handlers = {
        f"{owner.__qualname__}.{name}": handler
        for module in modules
        for owner in vars(module).values()
        if isinstance(owner, type) and owner.__module__ == module.__name__
        for name, handler in vars(owner).items()
        if name in ("paintEvent", "resizeEvent", "showEvent", "hideEvent")
    }
    wrapper_code = exceptions.catch_exceptions(raise_error).__code__
    assert "Card.resizeEvent" in handlers
    assert [name for name, handler in handlers.items() if handler.__code__ is not wrapper_code] == []


@pytest.mark.parametrize(
    ("owner", "method"), [(GridRenderer, "paint_visible_table"), (TableModel, "sync_with_store_snapshot")]
)
def test_a_table_that_fails(make_hooked_window, assert_only_view_failed, monkeypatch, owner, method):
    window = make_hooked_window()
    monkeypatch.setattr(owner, method, raise_error)
    window.commands["table"].trigger()
    assert_only_view_failed(window, "table", other_view="plane")


@pytest.mark.parametrize(
    ("method", "event_type"),
    [("create_drag_handler", QEvent.Type.MouseButtonPress), ("has_drag_handle_at", QEvent.Type.MouseMove)],
)
def test_a_mouse_handler_that_fails_and_is_tried_again(
    make_hooked_window, assert_only_view_failed, monkeypatch, method, event_type
):
    window = make_hooked_window()
    card = window.view_grid.views["plane"]
    with monkeypatch.context() as patch:
        patch.setattr(LinePlot, method, raise_error)
        # Posted through the event loop, like real input. QTest would raise the exception in this test.
        position, button = (
            QPointF(150, 60),
            LEFT_BUTTON if method == "create_drag_handler" else Qt.MouseButton.NoButton,
        )
        QApplication.postEvent(
            card.canvas, QMouseEvent(event_type, position, position, button, button, NO_MODIFIER)
        )
        assert_only_view_failed(window, "plane")
    card.focus_largest_focusable_child()
    press_key(window, Key.Key_Return)
    assert card.canvas.isVisible() and not card.message.isVisible()


def test_an_exception_outside_the_views_is_reported_by_the_window(
    make_hooked_window, monkeypatch, caplog, qtbot
):
    window = make_hooked_window()
    monkeypatch.setattr(window.parameter_animation, "animate_to_best_fit", raise_error)
    QTimer.singleShot(0, window.sidebar.fit_button.click)
    qtbot.waitUntil(window.error_banner.isVisible)
    assert "on purpose" in window.error_banner.message_label.text() and len(caplog.records) == 1
    assert not any(card.message.isVisible() for card in window.view_grid.visible_views)


def test_toggling_point_editing_during_a_gesture_on_a_plane_does_not_raise(make_window, caplog):
    window = make_window("mtcars")
    for editing in (True, False):
        window.store.apply_gesture_edit(lambda state: state, "Move")
        window.store.update_display(editing=editing)
        assert isinstance(window.view_grid.views["plane"].canvas.plot, LinePlot) is editing
        assert not caplog.records and window.view_grid.views["plane"].canvas.isVisible()
        window.store.end_gesture()

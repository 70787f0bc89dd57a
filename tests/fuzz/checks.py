"""Invariants that must hold after any user action."""

import logging
import re
import sys
import threading
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QSize, Qt, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel, QLineEdit, QScrollBar, QWidget

from core.util.cache import LruCache
from core.workspace import analysis
from gui.rendering import text
from gui.rendering.marks import Label, Panel, flatten_marks
from gui.runtime import exceptions as reporting
from gui.store.store import Store
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail
from gui.views.view_grid import ViewGrid
from tests.fuzz.actions import close_popups, run_until_idle
from tests.gui.support import grab_pixels

_NON_FINITE_PATTERN = re.compile(r"\b(nan|inf)\b", re.IGNORECASE)
# The warning that Qt's offscreen platform prints whenever a dialog or a menu opens.
_OFFSCREEN_WARNING = "This plugin does not support"
_SMOOTH_SCALING = Qt.TransformationMode.SmoothTransformation


@contextmanager
def capture_failures():
    """Yield a list that receives every exception, logged error, warning and painted NaN."""
    failures, original_draw = [], text.draw_text_line

    def record_exception(error):
        failures.append("".join(traceback.format_exception(error)))

    def record_warning(message, *details):
        failures.append("".join([*traceback.format_stack(limit=7)[:-2], f"Warning: {message}"]))

    def record_qt_message(message_type, context, message):
        if message_type != QtMsgType.QtDebugMsg and not message.startswith(_OFFSCREEN_WARNING):
            record_warning(message)

    def draw_checked_line(painter, x, baseline, line):
        if _NON_FINITE_PATTERN.search(line_text := " ".join(run.text for run in line)):
            failures.append(f"{type(painter.device()).__name__} shows “{line_text}”")
        return original_draw(painter, x, baseline, line)

    class FailureLogHandler(logging.Handler):
        def emit(self, record):
            failures.append(self.format(record))

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="always", category=RuntimeWarning))
        for owner, name, value in (
            (sys, "excepthook", lambda error_type, error, error_traceback: record_exception(error)),
            (threading, "excepthook", lambda details: record_exception(details.exc_value)),
            (warnings, "showwarning", record_warning),
            (logging.getLogger("plumbline"), "handlers", [FailureLogHandler()]),
            (reporting, "_logged_signatures", set()),
            (text, "draw_text_line", draw_checked_line),
        ):
            stack.enter_context(patch.object(owner, name, value))
        stack.callback(qInstallMessageHandler, qInstallMessageHandler(record_qt_message))
        yield failures


def check_finite_values(window):
    """Assert that no control shows NaN or infinity, and that every mark has finite coordinates."""
    for control_text in _get_control_texts(window):
        assert not _NON_FINITE_PATTERN.search(control_text), f"A control reads “{control_text}”"
    for widget in _find_mark_widgets(window):
        for mark in flatten_marks(widget.build_marks()):
            if isinstance(mark, Label):
                coordinates = mark.x, mark.y
            elif isinstance(mark, Panel):
                coordinates = mark.rect.getRect()
            else:
                coordinates = next(
                    vars(mark)[key] for key in ("endpoints", "corners", "points") if key in vars(mark)
                )
            assert np.isfinite(coordinates).all(), f"“{mark.role}” in {widget.accessibleName()} lies nowhere"


def check_up_to_date(window):
    close_popups()
    # The display server has not yet reported the area that a popup uncovered.
    QApplication.sync()
    window.setFocus()
    window.error_banner.hide()
    window.store.set_hovered_row(None)
    for widget in _find_mark_widgets(window):  # The pointer is over none of the reference views.
        QApplication.sendEvent(widget, QEvent(QEvent.Type.Leave))
    run_until_idle(window)
    assert window.store.snapshot.state == window.store.state, "The screen is behind the State"
    _check_repainted(window)
    _check_controls_updated(window)
    _check_matches_new_views(window)


def _check_repainted(window):
    """Assert that the screen matches a fresh paint, unless a tooltip covers it."""
    if [child for child in QApplication.topLevelWidgets() if child.isVisible()] == [window]:
        screen, repainted = window.screen().grabWindow(window.winId()).toImage(), window.grab().toImage()
        for widget in _find_mark_widgets(window):
            rect = widget.visibleRegion().boundingRect().translated(widget.mapTo(window, QPoint()))
            rect &= window.screen().geometry().translated(-window.geometry().topLeft())
            if not rect.isEmpty():
                name = widget.accessibleName() or type(widget).__name__
                # Blurred, because dash patterns shift when Qt paints only part of a widget.
                size = (rect.size() / 12).expandedTo(QSize(1, 1))
                blurred = (
                    image.copy(rect).scaled(size, mode=_SMOOTH_SCALING) for image in (screen, repainted)
                )
                assert _is_similar_image(*blurred, tolerance=18), f"{name} was not painted again"


def _check_controls_updated(window):
    """Assert that emitting `changed` again alters the text of no control."""
    texts = _get_control_texts(window)
    window.store.sync_notation_and_emit_changed()
    run_until_idle(window)
    _check_texts_equal("A control", texts, _get_control_texts(window))


def _check_matches_new_views(window):
    """Assert that the views match new ones built from the same `State` with empty caches."""
    store = window.store
    store.results.allow_failed_tasks_to_retry()
    ParameterTrail.get_or_create_for_store(
        store
    ).clear()  # The trail of earlier guesses is not part of the `State`.
    run_until_idle(window)
    displayed = {card.name: _capture_card(card) for card in window.view_grid.visible_views}
    with patch.multiple(
        analysis, _analysis_cache=LruCache(8), _regularized_cache=LruCache(8), _no_rows_cache=LruCache(8)
    ):
        board = ViewGrid(Store(store.state), use_gl=False)
        board.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        board.resize(window.view_grid.size())
        board.set_vertically_stacked(window.view_grid._is_stacked)
        try:
            board.store.sync_notation_and_emit_changed()
            board.show()
            run_until_idle(board)
            fresh = {card.name: _capture_card(card) for card in board.visible_views}
        finally:
            board.store.stop_timer_and_jobs()
            board.deleteLater()
            board.store.deleteLater()
    for name, (texts, images) in displayed.items():
        new_texts, new_images = fresh[name]
        _check_texts_equal(name, texts, new_texts)
        is_similar = len(images) == len(new_images) and all(
            map(_is_similar_image, images, new_images, strict=True)
        )
        assert is_similar, f"{name} is stale: its picture is not that of a new view"


def _check_texts_equal(name, texts, new_texts):
    stale_texts, fresh_texts = sorted(set(texts) - set(new_texts)), sorted(set(new_texts) - set(texts))
    assert not (stale_texts or fresh_texts), (
        f"{name} is stale: it reads {stale_texts}, and afresh {fresh_texts}"
    )


def _is_similar_image(image, other, tolerance=40):
    """Return whether the images are equal within `tolerance`, which allows for antialiasing."""
    return image.size() == other.size() and np.abs(grab_pixels(image) - grab_pixels(other)).max() < tolerance


def check_undo(window, initial_state):
    store = window.store
    run_until_idle(window)
    while store.history.undo_stack:
        store.undo()
    run_until_idle(window)
    assert replace(store.state, display=initial_state.display) == initial_state, (
        "Undoing everything left something"
    )


def _capture_card(card):
    for scroll_bar in card.findChildren(QScrollBar):  # The scroll position is not part of the `State`.
        scroll_bar.setValue(0)
    card.store.set_hovered_row(None)  # Scrolling may have moved a row under the pointer.
    widgets = [child for child in _find_mark_widgets(card) if child.width() and child.height()]
    return _get_control_texts(card), [widget.grab().toImage() for widget in widgets]


def _find_mark_widgets(parent):
    children = parent.findChildren(QWidget)
    return [child for child in children if hasattr(child, "build_marks") and child.isVisible()]


def _get_control_texts(parent):
    return [
        child.currentText() if isinstance(child, QComboBox) else child.text()
        for child in parent.findChildren(QWidget)
        if isinstance(child, QLabel | QAbstractButton | QLineEdit | QComboBox) and child.isVisible()
    ]

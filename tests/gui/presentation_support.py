"""Helpers that drive the presenter with the keyboard and mouse."""

from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.gui.support import LEFT_BUTTON, NO_MODIFIER, Key, press_key, to_qpoint


def start_presenter(window, key=Key.Key_F5, modifier=NO_MODIFIER, size=(1280, 720)):
    press_key(window, key, modifier)
    presenter = window.talk_controller.presenter
    if size:
        presenter.setFixedSize(*size)
    QTest.qWaitForWindowExposed(presenter)
    QTest.qWait(20)
    return presenter


def click_keys(presenter, *keys, modifier=NO_MODIFIER):
    for key in keys:
        QTest.keyClick(presenter, key, modifier)
        QApplication.processEvents()


def map_to_presenter(presenter, widget, position):
    """Map `position` in the slide's child `widget` to the coordinates of `presenter`."""
    return presenter.mapFromScene(QPointF(widget.mapTo(presenter.slide, to_qpoint(position))))


def drag_in_presenter(presenter, widget, start, end):
    start, end = (map_to_presenter(presenter, widget, position) for position in (start, end))
    handle = presenter.windowHandle()
    QTest.mouseMove(handle, start)
    QTest.mousePress(handle, LEFT_BUTTON, NO_MODIFIER, start)
    for step in range(1, 5):
        QTest.mouseMove(handle, start + (end - start) * (step / 4))
    QTest.mouseRelease(handle, LEFT_BUTTON, NO_MODIFIER, end)
    QApplication.processEvents()

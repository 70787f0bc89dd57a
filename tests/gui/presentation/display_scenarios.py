"""Talks on two screens. test_displays.py runs each `check_` function in a process of its own."""

import sys
import time

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from core.workspace.initial_state import create_example_state
from gui.app import get_or_create_application
from gui.presentation.notes import NotesWindow
from gui.shell.window import MainWindow


def get_screen_name(widget):
    return QGuiApplication.screenAt(widget.geometry().center()).name()


def are_notes_visible(controller):
    return controller.notes_window is not None and controller.notes_window.title_label.isVisible()


def wait_for_notes(controller):
    """Return the names of the presenter's and the notes' screens."""
    deadline = time.monotonic() + 30
    while not are_notes_visible(controller):
        assert time.monotonic() < deadline, "The notes did not appear."
        QTest.qWait(10)
    return get_screen_name(controller.presenter), get_screen_name(controller.notes_window)


def assert_notes_stay_hidden(controller):
    for _ in range(60):
        assert not are_notes_visible(controller)
        QTest.qWait(10)


def check_start_and_swap(controller):
    controller.start_presentation()
    for expected in (("projector", "laptop"), ("laptop", "projector"), ("projector", "laptop")):
        assert not are_notes_visible(controller)
        assert wait_for_notes(controller) == expected
        QTest.keyClick(controller.presenter, Qt.Key.Key_D)


def check_ignored_request(controller):
    controller.start_presentation()
    wait_for_notes(controller)
    laptop = controller.notes_window.screen()

    def show_on_laptop(notes):
        notes.setScreen(laptop)
        notes.setGeometry(laptop.geometry())
        notes.show()

    NotesWindow.showFullScreen = show_on_laptop
    QTest.keyClick(controller.presenter, Qt.Key.Key_D)
    assert_notes_stay_hidden(controller)
    del NotesWindow.showFullScreen
    assert wait_for_notes(controller) == ("laptop", "projector")


def check_displaced_window(controller):
    controller.start_presentation()
    wait_for_notes(controller)
    controller.notes_window.setGeometry(controller.presenter.geometry())
    assert_notes_stay_hidden(controller)


def check_unplugged_display(controller):
    controller.start_presentation()
    wait_for_notes(controller)
    laptop, projector = QGuiApplication.screens()
    QGuiApplication.screens = lambda: [projector]
    get_or_create_application().screenRemoved.emit(laptop)
    assert_notes_stay_hidden(controller)
    assert get_screen_name(controller.presenter) == "projector"
    QGuiApplication.screens = lambda: [laptop, projector]
    get_or_create_application().screenAdded.emit(laptop)
    assert not are_notes_visible(controller)
    assert wait_for_notes(controller) == ("projector", "laptop")


def check_mirrored_display(controller):
    controller.start_presentation()
    assert_notes_stay_hidden(controller)
    assert controller.presenter.isFullScreen()


if __name__ == "__main__":
    get_or_create_application()
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "settings")
    window = MainWindow(create_example_state("textbook"))
    window.show()
    try:
        globals()[f"check_{sys.argv[1]}"](window.talk_controller)
    finally:
        window.talk_controller.presenter.close()
        window.close()

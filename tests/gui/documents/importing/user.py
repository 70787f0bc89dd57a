"""A test driver that imports files through the GUI, and two small CSV tables."""

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from tests.gui.support import CONTROL, LEFT_BUTTON

CLEAN_CSV = "a,b,y\n1,7,3.5\n2,3,4.1\n4,8,9.2\n5,1,9.9\n7,4,15.3\n9,6,18.1\n"
STRAY_TEXT_CSV = CLEAN_CSV.replace("2,3,", "2,3kg,")


class ImportDriver:
    """Drives the window with mouse and keyboard events, and waits for the resulting jobs."""

    def __init__(self, qtbot, window, settle, directory):
        self.qtbot, self.window, self._wait_until_idle, self.directory = qtbot, window, settle, directory

    preview = property(lambda self: self.window.files.preview)
    state = property(lambda self: self.window.store.state)
    model = property(lambda self: (self.state.model.response_name, self.state.model.predictor_names))
    message = property(
        lambda self: self.window.error_banner.message_label.text() * self.window.error_banner.isVisible()
    )

    @property
    def preview_text(self):
        return " ".join(label.text() for label in self.preview.message_panel.widget().findChildren(QLabel))

    def wait_for_import(self):
        self._wait_until_idle(self.window)
        if self.preview:
            self.qtbot.waitUntil(self.preview.isVisible)

    def write_file(self, contents, name="table.csv"):
        path = self.directory / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    def drop_file(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path)])
        event_arguments = Qt.DropAction.CopyAction, data, LEFT_BUTTON, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(600, 300), *event_arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(600, 300), *event_arguments))

    def import_contents(self, contents):
        self.drop_file(self.write_file(contents))
        self.wait_for_import()

    def press_key(self, key, modifier=CONTROL):
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow)
        self.qtbot.keyClick(self.window, key, modifier)
        self.wait_for_import()

    def click_button(self, label):
        buttons = self.preview.findChildren(QAbstractButton)
        self.qtbot.mouseClick(
            next(button for button in buttons if button.isVisible() and button.accessibleName() == label),
            LEFT_BUTTON,
        )
        self.wait_for_import()

    def select_item(self, combo_box, label):
        assert combo_box.isVisible() and combo_box.findText(label) >= 0
        self.qtbot.mouseClick(combo_box, LEFT_BUTTON)
        self.qtbot.keyClick(combo_box.view(), Qt.Key.Key_Home)
        for _ in range(combo_box.findText(label)):
            self.qtbot.keyClick(combo_box.view(), Qt.Key.Key_Down)
        self.qtbot.keyClick(combo_box.view(), Qt.Key.Key_Return)
        self.wait_for_import()

    def select_column(self, name, toggle=False):
        columns = self.preview.column_panel.column_list
        rect = columns.visualItemRect(columns.findItems(name, Qt.MatchFlag.MatchExactly)[0])
        self.qtbot.mouseClick(
            columns.viewport(), LEFT_BUTTON, pos=QPoint(10 if toggle else 90, rect.center().y())
        )
        self.wait_for_import()

    def open_recent(self):
        menu = self.window.files.recent_menu
        menu.popup(self.window.pos())
        self.qtbot.mouseClick(menu, LEFT_BUTTON, pos=menu.actionGeometry(menu.actions()[0]).center())
        self.wait_for_import()

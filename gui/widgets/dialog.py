"""The base class of dialogs such as the import preview and the gallery."""

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QDialog, QWidget

_MARGIN = QSize(40, 50)


class Dialog(QDialog):
    """A dialog no larger than its window. Enter clicks the focused button, or else accepts."""

    def __init__(self, window: QWidget, title: str, size: QSize) -> None:
        super().__init__(window)
        self._window, self._preferred_size = window, size
        self.setWindowTitle(title)

    def open(self) -> None:
        """Open the dialog within the window's size, or once the window is first painted."""
        if self._window.isVisible():
            self.resize(self._preferred_size.boundedTo(self._window.size() - _MARGIN))
            super().open()
        else:
            self._window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Open the deferred dialog when the window is first painted."""
        # By its first paint the window is positioned on the screen, so the dialog can centre on it.
        if watched is self._window and event.type() == QEvent.Type.Paint:
            watched.removeEventFilter(self)
            QTimer.singleShot(0, self, self.open)
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """On Enter, click the focused button, or else accept the dialog."""
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif isinstance(button := self.focusWidget(), QAbstractButton):
            button.click()
        else:
            self.accept()

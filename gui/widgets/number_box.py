"""A line edit for a number."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
)
from PySide6.QtWidgets import QLineEdit, QWidget

from core.util.errors import InputError
from core.util.text import parse_number
from gui.style.theme import FontSpec, to_qfont

_KEY = Qt.Key
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class NumberBox(QLineEdit):
    """A numeric line edit. Enter or loss of focus commits the value; Escape restores the previous one."""

    value_entered = Signal(float)
    input_rejected = Signal(str)

    def __init__(self, name: str, next_focus_widget: QWidget | None = None, is_integer: bool = False) -> None:
        super().__init__()
        self._value_text, self._next_focus_widget, self._is_integer = "", next_focus_widget, is_integer
        self.setAccessibleName(name)
        self.setFont(to_qfont(FontSpec(13, 500, is_tabular=True)))
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setFixedSize(80, 26)
        self.setMaxLength(40)

    def set_value_text_unless_editing(self, value_text: str) -> None:
        if value_text != self._value_text:
            self._value_text = value_text
            if not (self.hasFocus() and self.isModified()):
                self.setText(value_text)
                # If the text is too long, its end is clipped rather than its start.
                self.setCursorPosition(0)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Select all the text, and start watching for clicks outside the box."""
        super().focusInEvent(event)
        if handle := self.window().windowHandle():
            handle.installEventFilter(self)
        QTimer.singleShot(0, self, self._select_all_if_unmodified)  # After the click has placed the cursor.

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Commit the entered value."""
        super().focusOutEvent(event)
        if handle := self.window().windowHandle():
            handle.removeEventFilter(self)
        self._parse_and_emit_entered_value()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Move the focus on a click outside. Most widgets take no focus, so it would otherwise stay here."""
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonPress:
            is_outside = not self.rect().contains(self.mapFromGlobal(event.globalPosition().toPoint()))
            if is_outside and self._next_focus_widget:
                self._next_focus_widget.setFocus()
        return False

    def event(self, event: QEvent) -> bool:
        """Claim Escape from the window's shortcuts, and leave Undo and Redo to it while unmodified."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_history = any(event.matches(sequence) for sequence in _HISTORY_KEYS)
            if event.key() == _KEY.Key_Escape or (is_history and not self.isModified()):
                event.setAccepted(not is_history)
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Commit the value on Enter or restore it on Escape, then pass the focus on."""
        if event.key() not in (_KEY.Key_Return, _KEY.Key_Enter, _KEY.Key_Escape):
            return super().keyPressEvent(event)
        if event.key() == _KEY.Key_Escape:
            self.setText(self._value_text)
        self._parse_and_emit_entered_value()
        if self._next_focus_widget:
            self._next_focus_widget.setFocus()
        return None

    def _select_all_if_unmodified(self) -> None:
        if self.hasFocus() and not self.isModified():
            self.selectAll()

    def _parse_and_emit_entered_value(self) -> None:
        input_text, is_modified = self.text().strip(), self.isModified()
        self.setText(self._value_text)
        if is_modified and input_text:
            # In an integer, a comma can only be a thousands separator.
            try:
                value = parse_number(
                    input_text.replace(",", "").replace(" ", "") if self._is_integer else input_text
                )
            except InputError as error:
                self.input_rejected.emit(str(error))
            else:
                self.value_entered.emit(value)

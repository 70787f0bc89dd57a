"""The preview's text field for missing-value codes."""

import re
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from gui.runtime.exceptions import catch_exceptions
from gui.widgets.tooltips import set_tooltip


class MissingCodesField(QLineEdit):
    """A line edit for missing-value codes that applies its text on Enter or on losing focus."""

    def __init__(self, on_changed: Callable[[tuple[str, ...]], object]) -> None:
        super().__init__(placeholderText="Auto", maxLength=10_000_000)
        self._on_changed = on_changed
        self._entries: tuple[str, ...] = ()
        self.setAccessibleName("Missing values")
        set_tooltip(self, "Codes to read as missing, such as -999; n.d. For one column, write age=99.")
        self.editingFinished.connect(self._submit_codes_if_edited)

    def show_missing_codes(self, entries: tuple[str, ...]) -> None:
        if entries != self._entries:
            self._entries = entries
            self.setText("; ".join(entries))
            self.setCursorPosition(0)

    @catch_exceptions
    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Handle the key, and stop an Enter that applies an edit from accepting the dialog."""
        is_edited = self.isModified()
        super().keyPressEvent(event)
        # The Enter that applies an edit must not accept the dialog too.
        if is_edited and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.accept()

    def _submit_codes_if_edited(self) -> None:
        if self.isModified():
            self.setModified(False)
            if (entries := _parse_missing_codes(self.text())) != self._entries:
                self._on_changed(entries)


def _parse_missing_codes(text: str) -> tuple[str, ...]:
    """Split `text` at semicolons. Codes for all columns are also split at “, ” and between numbers."""
    entries: list[str] = []
    for item in text.split(";"):
        entries += [item] if "=" in item else re.split(r",\s+|,(?=-)|(?<=\d)\s+(?=-?\d)", item)
    return tuple(entry.strip() for entry in entries if entry.strip())

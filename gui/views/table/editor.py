"""The line edit for a table cell."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QRect, QStringListModel, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QWidget

from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_text import format_with_full_precision
from gui.rendering import text
from gui.style.theme import to_qfont
from gui.views.table.grid_renderer import NUMBER_FONT

_KEY = Qt.Key
# The cursor's (row, column) offset after each key commits an edit.
_KEY_STEPS: dict[int, tuple[int, int]] = {
    _KEY.Key_Return: (1, 0),
    _KEY.Key_Enter: (1, 0),
    _KEY.Key_Tab: (0, 1),
    _KEY.Key_Backtab: (0, -1),
}
_MAX_SUGGESTIONS = 1000


class CompletingLineEdit(QLineEdit):
    """A line edit that completes the levels of a categorical column."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._levels = QStringListModel(self)
        completer = QCompleter(self._levels, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setCompleter(completer)
        if popup := completer.popup():
            # Without a border, a suggestion would look like the cell that it covers.
            popup.setStyleSheet("QListView { border: 1px solid palette(text); }")
        self.setFont(to_qfont(NUMBER_FONT))

    def set_completions_from_levels(self, column: Column) -> None:
        levels = column.levels[:_MAX_SUGGESTIONS] if column.kind is ColumnKind.CATEGORY else ()
        self._levels.setStringList(list(levels))


class CellEditor(CompletingLineEdit):
    cursor_step_requested = Signal(int, int)

    def __init__(self, grid: QWidget, viewport: QWidget, commit: Callable[[int, str, str], bool]) -> None:
        super().__init__(viewport)
        self._grid, self._commit = grid, commit
        # (row, column name, original text) of the cell being edited.
        self._cell: tuple[int, str, str] | None = None
        self.hide()

    def begin_edit(self, column: Column, row: int, cell_rect: QRect, initial_text: str = "") -> None:
        original_text = format_with_full_precision(column, column.values[row])
        self.set_completions_from_levels(column)
        self.setAccessibleName(f"{column.name}, row {row + 1:,}")
        self.setText(original_text)
        self._cell = row, column.name, self.text()
        self.selectAll()
        if initial_text:
            self.insert(initial_text)
        preferred_width = min(
            round(text.measure_string_width(original_text[:60], NUMBER_FONT)) + 24,
            self._grid.width() - cell_rect.left() - 12,
        )
        self.setGeometry(
            cell_rect.left(), cell_rect.top(), max(cell_rect.width(), preferred_width), cell_rect.height()
        )
        self.show()
        self.setFocus()

    def commit_or_cancel_edit(self, should_commit: bool = True, can_retry: bool = False) -> bool:
        """End the edit and return whether the editor closed. With `can_retry`, invalid text keeps it open."""
        cell, self._cell = self._cell, None
        is_changed = cell and should_commit and self.text() != cell[2]
        if cell and is_changed and not self._commit(cell[0], cell[1], self.text()) and can_retry:
            self._cell = cell
            return False
        if self.hasFocus():
            self._grid.setFocus()
        self.hide()
        return True

    def event(self, event: QEvent) -> bool:
        """Commit the edit and move the cursor on Enter or Tab, or cancel it on Escape."""
        if isinstance(event, QKeyEvent) and (event.key() in _KEY_STEPS or event.key() == _KEY.Key_Escape):
            # Accepting the ShortcutOverride stops Esc from triggering the window's shortcut.
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                step = _KEY_STEPS.get(event.key())
                if self.commit_or_cancel_edit(should_commit=step is not None, can_retry=True) and step:
                    self.cursor_step_requested.emit(*step)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Handle the key, and stop it from propagating to the grid."""
        super().keyPressEvent(event)
        event.accept()  # Otherwise the grid would handle the keys that the line edit ignores.

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Commit the edit, unless the focus moves to a popup or another window."""
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self.commit_or_cancel_edit()

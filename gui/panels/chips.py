"""The model's terms as chips. Clicking a chip opens its term; clicking its close icon removes it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from core.model import editing
from core.model.spec import Model
from core.model.terms import Term
from gui.panels.term_list import TermList
from gui.runtime.exceptions import catch_exceptions
from gui.style import notation, theme
from gui.widgets.buttons import Button, ButtonStyle

_LINE_HEIGHT, _GAP = 26, 6
_CLOSE_ICON_WIDTH = 26


class TermChip(Button):
    def __init__(self, label: str, on_open: Callable[[], object], on_remove: Callable[[], object]) -> None:
        super().__init__(
            label,
            tooltip=f"{label}: click to shape it, or on × to take it out",
            button_style=ButtonStyle.CHIP,
            trailing_icon="close",
        )
        self._on_remove = on_remove
        self.connect_click(on_open)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Remove the term if the press is on the close icon, else handle it as a button."""
        if event.position().x() >= self.width() - _CLOSE_ICON_WIDTH:
            self._on_remove()
        else:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore the event: the second click would hit the chip that replaced this one."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Remove the term on Delete or Backspace."""
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._on_remove()
        else:
            super().keyPressEvent(event)


class TermChipList(QWidget):
    """Shows the chips that fit on `max_lines` lines. The last button shows the number omitted."""

    # Emitted with the term, or None for the intercept.
    term_opened = Signal(object)

    def __init__(self, terms: TermList, max_lines: int) -> None:
        super().__init__()
        self._store, self._terms, self.max_lines = terms.store, terms, max_lines
        self._layout_key: object = None
        self._selected_term: Term | None = None
        self.chips: list[TermChip] = []
        self.add_button = Button(
            "Add", "add", "Choose the predictors, or add curves and cross terms", ButtonStyle.DASHED
        )
        self.add_button.setParent(self)

    def sync_chips_with_model(self, selected_term: Term | None = None) -> None:
        model, self._selected_term = self._terms.model, selected_term
        if (key := (model, self.width(), self.max_lines, selected_term, theme.current)) != self._layout_key:
            self._layout_key = key
            self._rebuild_chips(model)
        # A height change would move the slider that is being dragged.
        if not self._store.is_in_gesture:
            self.setFixedHeight(self.add_button.geometry().bottom() + 1)

    def _rebuild_chips(self, model: Model) -> None:
        for old_chip in self.chips:
            old_chip.hide()
            old_chip.deleteLater()
        # The intercept of log σ cannot be removed.
        has_intercept_chip = model.intercept and not self._terms.is_scale
        self.chips = [self._create_chip(None)] if has_intercept_chip else []
        self.chips += map(self._create_chip, model.terms[: 5 * self.max_lines])
        while True:
            omitted_count = has_intercept_chip + len(model.terms) - len(self.chips)
            self.add_button.set_label_and_icon(f"{omitted_count:,} more" if omitted_count else "Add", "add")
            if self._try_flow_layout([*self.chips, self.add_button]) or not self.chips:
                break
            self.chips.pop().deleteLater()
        for chip in self.chips:
            chip.show()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.sync_chips_with_model(self._selected_term)

    def _create_chip(self, term: Term | None) -> TermChip:
        label = (
            notation.translate_to_current_notation(editing.format_term_label(term)) if term else "intercept"
        )
        edit = partial(editing.without_term, term=term) if term else partial(replace, intercept=False)
        chip = TermChip(
            label,
            partial(self.term_opened.emit, term),
            partial(self._terms.apply_edit, edit, f"Remove {label}"),
        )
        chip.setParent(self)
        chip.is_outlined = term is not None and term == self._selected_term
        return chip

    def _try_flow_layout(self, buttons: list[Button]) -> bool:
        """Position `buttons` in a flow layout and return whether they fit within the line limit."""
        x = line_index = 0
        for button in buttons:
            width = min(button.sizeHint().width(), self.width())
            if x + width > self.width():
                x, line_index = 0, line_index + 1
            button.setGeometry(x, line_index * (_LINE_HEIGHT + _GAP), width, _LINE_HEIGHT)
            x += width + _GAP
        return line_index < self.max_lines

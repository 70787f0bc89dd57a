"""An editor for a part of the model as text: by default, the formula of the mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetricsF, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from core.data.table import Table
from core.model.formula import parse_formula
from core.model.spec import Model
from core.model.tokens import FormulaError
from core.util.errors import InputError
from gui.store.commands import apply_model_edit
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.widgets.box_layouts import make_vbox
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_tooltip

TERM_SYNTAX = (
    "As in R; Enter applies it.\n"
    "a*b  a:b  .  -1  poly(x, 3)  log(x)  sqrt(x)  I(x^2)  I(a/b)\n"
    "factor(g)  bs(x, df = 6)  bumps(x, 6)  `a name with spaces`"
)


@dataclass(frozen=True)
class FormulaSpec:
    name: str
    tooltip: str
    line_count: int
    format_model: Callable[[Model], str]
    # Returns the given model with its part replaced by the text, or raises InputError.
    parse_into_model: Callable[[str, Table, Model], Model]


def _parse_mean_formula(text: str, table: Table, model: Model) -> Model:
    return replace(parse_formula(text, table), weights=model.weights, scale_terms=model.scale_terms)


_MEAN_FORMULA = FormulaSpec("Formula", TERM_SYNTAX, 4, lambda model: model.formula, _parse_mean_formula)


class FormulaBox(QWidget):
    # Emitted when the message below the text may have appeared, gone or been wrapped differently.
    height_changed = Signal()

    def __init__(self, store: Store, spec: FormulaSpec = _MEAN_FORMULA) -> None:
        super().__init__()
        self._store, self._spec = store, spec
        self._displayed_formula: str | None = None
        self.editor = _FormulaEditor(self, spec.line_count)
        self.editor.setTabChangesFocus(True)
        self.editor.setAccessibleName(spec.name)
        set_tooltip(self.editor, spec.tooltip)
        self.message_label = TextLabel(style=CAPTION, wrap=True)
        self.message_label.hide()
        self.editor.textChanged.connect(self._update_press_enter_hint)
        self.setLayout(make_vbox(self.editor, self.message_label, spacing=4))

    def sync_text_with_model(self) -> None:
        if (formula := self._spec.format_model(self._store.state.model)) != self._displayed_formula:
            self._displayed_formula = formula
            self.editor.setPlainText(formula)
            self.editor.moveCursor(QTextCursor.MoveOperation.End)
            self.editor.verticalScrollBar().setValue(0)

    def parse_and_apply_formula(self) -> None:
        input_text = self.editor.toPlainText()
        try:
            model = self._spec.parse_into_model(
                input_text, self._store.snapshot.table, self._store.state.model
            )
        except InputError as error:
            self._show_parse_error(error, input_text)
            return
        apply_model_edit(self._store, lambda _: model, "Type a formula")
        if self._store.state.model == model:
            self._displayed_formula = None
            self.sync_text_with_model()
        else:  # The model was rejected: keep the input so that the user can correct it.
            self.editor.setPlainText(input_text)

    def _update_press_enter_hint(self) -> None:
        self.message_label.setText("Press Enter to use this formula.")
        self.message_label.setVisible(self.editor.toPlainText() != self._displayed_formula)
        self.height_changed.emit()

    def _show_parse_error(self, error: InputError, input_text: str) -> None:
        """Show the message of `error` and select the span of `input_text` that caused it."""
        self.message_label.setText(error.reason if isinstance(error, FormulaError) else str(error))
        self.message_label.show()
        self.height_changed.emit()
        if isinstance(error, FormulaError):
            cursor = self.editor.textCursor()
            # Qt cursor positions are in UTF-16 code units.
            start, end = (
                len(input_text[:offset].encode("utf-16-le")) // 2 for offset in (error.start, error.end)
            )
            cursor.setPosition(start)
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            self.editor.setTextCursor(cursor)


class _FormulaEditor(QPlainTextEdit):
    def __init__(self, formula_box: FormulaBox, line_count: int) -> None:
        super().__init__()
        self._formula_box = formula_box
        margin = 3 if line_count == 1 else 0
        self.document().setDocumentMargin(margin)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A whole number of lines, so that none is clipped. The theme's style sheet would override
        # `setFixedHeight`.
        height = line_count * math.ceil(QFontMetricsF(self.font()).height()) + 2 * margin + 1
        self.setStyleSheet(f"QPlainTextEdit {{ min-height: {height}px; max-height: {height}px; }}")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Apply the formula on Enter."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._formula_box.parse_and_apply_formula()
        else:
            super().keyPressEvent(event)

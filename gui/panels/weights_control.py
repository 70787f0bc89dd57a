"""The choice of weights: none, a column, or a typed expression."""

import re
import unicodedata
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.data.table import ColumnKind, Table
from core.model.expression import ColumnReference, format_expression
from core.model.formula import parse_expression
from core.model.spec import Model
from gui.panels.formula_box import FormulaBox, FormulaSpec
from gui.panels.term_editor import create_labeled_row
from gui.store.commands import apply_model_edit
from gui.store.store import Store
from gui.widgets.box_layouts import make_vbox
from gui.widgets.inputs import ComboBox

_SUPERSCRIPT_PATTERN = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")


def _parse_weights(text: str, table: Table, model: Model) -> Model:
    if not text.strip():
        return replace(model, weights=None)
    # A superscript is an exponent, unless it belongs to a name such as “m²”.
    if not any(_SUPERSCRIPT_PATTERN.search(column.name) and column.name in text for column in table.columns):
        text = _SUPERSCRIPT_PATTERN.sub(lambda match: f"^{unicodedata.normalize('NFKC', match[0])}", text)
    return replace(model, weights=parse_expression(text, table))


_WEIGHTS_FORMULA = FormulaSpec(
    "Expression of the weights",
    "Arithmetic on columns; Enter applies it. With 1/x^2, σ is in proportion to x.",
    1,
    lambda model: format_expression(model.weights, quote=True) if model.weights else "",
    _parse_weights,
)


class WeightsControl(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._choices: list[ColumnReference | None] = []
        # The model for which the user asked to type an expression.
        self._model_being_edited: Model | None = None
        self.combo = ComboBox("Weights: observation i has noise σ/√wᵢ", self._select_weights)
        self.formula_box = FormulaBox(store, _WEIGHTS_FORMULA)
        self.formula_box.editor.setPlaceholderText("1/x^2")
        self.setLayout(make_vbox(create_labeled_row("Weights", self.combo), self.formula_box))

    def sync_controls_with_state(self) -> None:
        model = self._store.state.model
        names = [
            column.name
            for column in self._store.snapshot.table.columns
            if column.kind is ColumnKind.NUMBER and column.name != model.response_name
        ]
        self._choices = [None, *map(ColumnReference, names)]
        index = next((i for i, choice in enumerate(self._choices) if choice == model.weights), None)
        if index is None or model is self._model_being_edited:
            index = len(self._choices)
        self.combo.set_items_and_current_index(["None", *names, "Expression…"], index)
        self.formula_box.setVisible(index == len(self._choices))
        self.formula_box.sync_text_with_model()

    def _select_weights(self, index: int) -> None:
        is_expression = index >= len(self._choices)
        self._model_being_edited = self._store.state.model if is_expression else None
        if not is_expression:
            weights = self._choices[index]
            apply_model_edit(self._store, lambda model: replace(model, weights=weights), "Change the weights")
        self.sync_controls_with_state()
        if is_expression:
            self.formula_box.editor.setFocus()
            self.formula_box.height_changed.emit()

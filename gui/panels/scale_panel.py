"""The editor of the terms of log σ(x): common choices, chips, a term editor and a formula."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from core.data.table import Table
from core.model import editing
from core.model.formula import parse_scale_formula
from core.model.spec import Model
from core.model.terms import Term
from core.workspace.scale_suggestions import MAX_SUGGESTION_COUNT, suggest_scale_terms
from core.workspace.snapshot import Snapshot
from gui.panels.chips import TermChipList
from gui.panels.formula_box import TERM_SYNTAX, FormulaBox, FormulaSpec
from gui.panels.model_panel import ColumnPicker
from gui.panels.term_editor import TermEditor
from gui.panels.term_list import TermList
from gui.store.store import Store
from gui.style import notation
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import Popover
from gui.widgets.labels import make_caption_label


def _parse_scale_terms(text: str, table: Table, model: Model) -> Model:
    is_blank = not text.replace("~", "").strip()
    return replace(model, scale_terms=() if is_blank else parse_scale_formula(text, table, model.outcome))


_SCALE_FORMULA = FormulaSpec(
    "Formula of log σ",
    f"The terms of log σ. “~ 1” makes σ constant. {TERM_SYNTAX}",
    2,
    lambda model: model.scale_formula,
    _parse_scale_terms,
)


class ScalePanel(Popover):
    def __init__(self, store: Store, button: QWidget) -> None:
        self._store, self._button, self._terms = store, button, TermList(store, is_scale=True)
        # The terms that each of `choice_buttons` selects. The first has none.
        self._choices: list[tuple[Term, ...]] = []
        self.choice_buttons = [
            Button(
                tooltip="Make log σ linear in this term alone" if index else "The same σ for every x",
                button_style=ButtonStyle.CHIP,
            ).connect_click(partial(self._apply_choice_and_close, index))
            for index in range(1 + MAX_SUGGESTION_COUNT)
        ]
        self.term_chips = TermChipList(self._terms, max_lines=3)
        self.term_editor = TermEditor(self._terms)
        self.formula_box = FormulaBox(store, _SCALE_FORMULA)
        self.picker: ColumnPicker | None = None
        constant_button, linear_button, *other_buttons = self.choice_buttons
        choice_rows = make_vbox(
            make_hbox(constant_button, linear_button, STRETCH), make_hbox(*other_buttons, STRETCH)
        )
        super().__init__(
            button,
            290,
            *(make_caption_label("σ varies with"), choice_rows, 4),
            *(make_caption_label("Terms of log σ"), self.term_chips, self.term_editor, self.formula_box),
        )
        self.term_chips.term_opened.connect(self._select_term_for_editing)
        self.term_chips.add_button.connect_click(self._open_column_picker)
        self.formula_box.height_changed.connect(self._resize_if_open)
        store.changed.connect(self._sync_controls_if_open)

    def open_with_current_terms(self) -> None:
        self._sync_controls_with_state()
        self.open_below_button(self._button)
        self._resize_if_open()  # The chips wrap only once they have their width.
        self.choice_buttons[min(1, len(self._choices) - 1)].setFocus()

    def _sync_controls_if_open(self) -> None:
        if self.isVisible():
            self._sync_controls_with_state()
            self._resize_if_open()

    def _resize_if_open(self) -> None:
        # Moving the panel would move the slider that is being dragged.
        if self.isVisible() and not self._store.is_in_gesture:
            self.open_below_button(self._button)

    def _sync_controls_with_state(self) -> None:
        snapshot, model = self._store.snapshot, self._store.state.model
        suggestions = suggest_scale_terms(snapshot) if isinstance(snapshot, Snapshot) else []
        self._choices = [(), *((term,) for term in suggestions)]
        for index, button in enumerate(self.choice_buttons):
            button.setVisible(index < len(self._choices))
        for button, terms in zip(self.choice_buttons, self._choices, strict=False):
            label = editing.format_term_label(terms[0]) if terms else "Nothing"
            button.set_label_and_icon(notation.translate_to_current_notation(label))
            button.is_outlined = terms == model.scale_terms
            button.update()
        self.formula_box.sync_text_with_model()
        # The model may refer to a table that is still loading.
        if set(model.source_column_names) <= {column.name for column in snapshot.table.columns}:
            self.term_editor.sync_controls_with_state()
            self.term_chips.sync_chips_with_model(self.term_editor.selected_term)

    def _apply_choice_and_close(self, index: int) -> None:
        terms = self._choices[index]
        self.close()
        self._terms.apply_edit(partial(editing.with_terms, terms=terms), "Choose the terms")

    def _select_term_for_editing(self, term: Term) -> None:
        terms = self._terms.model.terms
        self.term_editor.term_index = terms.index(term) if term in terms else 0
        self._sync_controls_if_open()

    def _open_column_picker(self) -> None:
        if self.picker is None:
            self.picker = ColumnPicker(self._terms, self)
            self.picker.builder_button.hide()
        self.picker.open_with_current_columns(self.term_chips.add_button)

"""Compact controls for the response and the terms. `ModelBuilder` has the full set."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from core.data.table import Column, ColumnKind, DerivedName, Table
from core.model import editing
from core.model.expression import format_expression
from core.model.series_editing import list_derived_predictor_candidates
from core.model.spec import Model
from core.model.terms import Term
from core.workspace import changes
from gui.panels.chips import TermChipList
from gui.panels.term_list import TermList
from gui.store.commands import apply_model_edit
from gui.store.store import Store
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.check_box_delegate import CheckBoxDelegate
from gui.widgets.inputs import ComboBox, Popover
from gui.widgets.labels import make_caption_label
from gui.widgets.tooltips import set_tooltip

_MAX_VISIBLE_ITEMS = 9


class ModelPanel(QWidget):
    # Emitted with the term to select in the model builder, or None.
    builder_requested = Signal(object)

    def __init__(self, store: Store, max_lines: int = 2, has_builder_button: bool = True) -> None:
        super().__init__()
        self._store, self._has_builder_button = store, has_builder_button
        self._response_names: list[str] = []
        self._refresh_key: tuple[Model, tuple[Column, ...]] | None = None
        self.response_combo = ComboBox("The response: the column to predict", self._set_response_column)
        self.term_chips = TermChipList(TermList(store), max_lines)
        self.term_chips.add_button.connect_click(self._open_column_picker)
        self.term_chips.term_opened.connect(self.builder_requested)
        self.picker: ColumnPicker | None = None
        header = make_hbox(
            make_caption_label("Predict"), self.response_combo, make_caption_label("from"), spacing=8
        )
        header.setStretch(1, 1)
        self.setLayout(make_vbox(header, self.term_chips, spacing=8))

    def sync_controls_with_state(self, selected_term: Term | None = None) -> None:
        model, table = self._store.state.model, self._store.snapshot.table
        self.term_chips.sync_chips_with_model(selected_term)
        if self._refresh_key != (model, table.columns):
            self._refresh_key = model, table.columns
            self._response_names = [
                table_column.name
                for table_column in table.columns
                if table_column.kind is ColumnKind.NUMBER or table_column.name == model.response_name
            ] + [model.response_name] * isinstance(model.response_name, DerivedName)
            if model.response_name in self._response_names:
                names = [
                    format_expression(model.outcome) if name == model.response_name else name
                    for name in self._response_names
                ]
                self.response_combo.set_items_and_current_index(
                    names, self._response_names.index(model.response_name)
                )
            if self.picker and self.picker.isVisible():
                self.picker.sync_column_list_with_model()

    def _set_response_column(self, index: int) -> None:
        if (name := self._response_names[index]) != self._store.state.model.response_name:
            apply_model_edit(
                self._store, lambda model: changes.with_response(model, name), "Change the response"
            )
        self._refresh_key = None
        self.sync_controls_with_state()

    def _open_column_picker(self) -> None:
        if self.picker is None:
            self.picker = ColumnPicker(TermList(self._store), self)
            self.picker.builder_button.setVisible(self._has_builder_button)
            self.picker.builder_button.connect_click(self.picker.close).connect_click(
                lambda: self.builder_requested.emit(None)
            )
        self.picker.open_with_current_columns(self.term_chips.add_button)


class ColumnPicker(Popover):
    def __init__(self, terms: TermList, parent: QWidget) -> None:
        self._store, self._terms = terms.store, terms
        self.search_box = QLineEdit(placeholderText="Find a column")
        self.search_box.setAccessibleName("Find a column")
        set_tooltip(self.search_box, "Type part of a column’s name")
        self.column_list = QListWidget()
        CheckBoxDelegate(self.column_list)
        self.column_list.setUniformItemSizes(True)
        self.column_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.column_list.setAccessibleName("Predictors")
        self.all_button = Button(
            "All", tooltip="Use every column in the list", button_style=ButtonStyle.QUIET
        )
        self.none_button = Button("None", tooltip="Use no column in the list", button_style=ButtonStyle.QUIET)
        self.intercept_switch = Switch(
            "Intercept", "Without it, the model passes through the origin", self._set_intercept_included
        )
        self.builder_button = Button(
            "Curves, cross terms, formula…",
            tooltip="Build the model term by term  (M)",
            button_style=ButtonStyle.CHIP,
        )
        header = make_hbox(
            make_caption_label("Predictors"), STRETCH, self.all_button, self.none_button, spacing=0
        )
        super().__init__(
            parent, 260, header, self.search_box, self.column_list, self.intercept_switch, self.builder_button
        )
        self.intercept_switch.setVisible(not terms.is_scale)
        self._entries: list[tuple[str, str]] = []
        self.search_box.textChanged.connect(self.sync_column_list_with_model)
        self.column_list.itemClicked.connect(self._toggle_column_in_model)
        self.column_list.installEventFilter(self)
        self.all_button.connect_click(
            lambda: self._set_columns_included([name for name, _ in self._entries], True, "Add predictors")
        )
        self.none_button.connect_click(
            lambda: self._set_columns_included(
                [name for name, _ in self._entries], False, "Remove predictors"
            )
        )

    def open_with_current_columns(self, button: QWidget) -> None:
        self.sync_column_list_with_model()
        self.open_below_button(button)
        (self.search_box if self.search_box.isVisible() else self.column_list).setFocus()

    def sync_column_list_with_model(self) -> None:
        model, table = self._terms.model, self._store.snapshot.table
        candidates, query = (
            _list_predictor_names_and_labels(table, model),
            self.search_box.text().strip().casefold(),
        )
        entries = [entry for entry in candidates if query in entry[0].casefold()]
        if entries != self._entries:
            self._entries = entries
            self.column_list.clear()
            for _, label in entries:
                item = QListWidgetItem(label, self.column_list)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
        predictors = set(model.predictor_names)
        for i, (name, _) in enumerate(entries):
            self.column_list.item(i).setCheckState(
                Qt.CheckState.Checked if name in predictors else Qt.CheckState.Unchecked
            )
        self.search_box.setVisible(len(candidates) > _MAX_VISIBLE_ITEMS)
        self.column_list.setFixedHeight(26 * min(max(len(candidates), 1), _MAX_VISIBLE_ITEMS) + 4)
        self.intercept_switch.setChecked(model.intercept)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Toggle the current column on Space or Enter."""
        is_toggle = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return)
        if is_toggle and event.type() == QEvent.Type.KeyPress and (item := self.column_list.currentItem()):
            self._toggle_column_in_model(item)
        return is_toggle

    def _toggle_column_in_model(self, item: QListWidgetItem) -> None:
        name = self._entries[self.column_list.row(item)][0]
        is_included = name not in self._terms.model.predictor_names
        self._set_columns_included([name], is_included, f"{'Add' if is_included else 'Remove'} {name}")

    def _set_columns_included(self, names: list[str], is_included: bool, undo_label: str) -> None:
        self._terms.apply_edit(
            partial(editing.with_columns_added_or_removed, names=names, is_used=is_included),
            undo_label,
        )
        self.sync_column_list_with_model()

    def _set_intercept_included(self, checked: bool) -> None:
        apply_model_edit(self._store, lambda model: replace(model, intercept=checked), "Change the intercept")
        self.sync_column_list_with_model()


def _list_predictor_names_and_labels(table: Table, model: Model) -> list[tuple[str, str]]:
    """Return the name and list label of each column that can be a predictor."""
    suffixes = {ColumnKind.CATEGORY: "  (category)", ColumnKind.DATE: "  (date, in days)"}
    return [
        (table_column.name, table_column.name + suffixes.get(table_column.kind, ""))
        for table_column in table.columns
        if table_column.name != model.response_name
        and (table_column.kind is not ColumnKind.LABEL or table_column.name in model.predictor_names)
    ] + [(name, str(name)) for name in list_derived_predictor_candidates(model, table)]

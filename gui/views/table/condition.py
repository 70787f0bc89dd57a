"""The panel that counts the rows matching a condition, and excludes or restores them."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from core.data.overlay import RowSet
from core.data.table import ColumnKind
from core.plot_data.table.conditions import Operator, RowCondition, list_applicable_operators
from core.plot_data.table.fields import (
    PREDICTION_FIELDS,
    DerivedField,
    TableField,
    build_field_column,
    build_field_version_key,
    format_field_title,
)
from core.util.text import format_count_with_noun
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner
from gui.style.theme import CAPTION, STRONG
from gui.views.table.editor import CompletingLineEdit
from gui.views.table.table_model import TableModel
from gui.widgets.box_layouts import STRETCH, make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import ComboBox, Popover
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip


class ConditionPanel(Popover):
    def __init__(self, table_model: TableModel, parent: QWidget) -> None:
        super().__init__(parent, 340)
        self._table_model = table_model
        self._field: TableField = DerivedField.RESIDUAL
        self._operator, self._operators = Operator.BEYOND, [Operator.BEYOND]
        self._matches, self._count_key = RowSet(), object()
        self.count_runner = JobRunner(self)
        self.field_combo = ComboBox("The column to test", self._set_condition_field)
        self.operator_combo = ComboBox("The test", self._set_condition_operator)
        self.value_edit = CompletingLineEdit()
        self.value_edit.setAccessibleName("The value to compare with")
        set_tooltip(self.value_edit, "A number, a date or a level, as the column holds")
        self.value_edit.textChanged.connect(self._update_controls_and_find_matches)
        self.result_label = TextLabel(style=CAPTION, muted=True, wrap=True)
        self.result_label.setFixedHeight(34)
        self.exclude_button = Button("Exclude", button_style=ButtonStyle.CHIP).connect_click(
            partial(self._exclude_or_restore_matching_rows, True)
        )
        self.restore_button = Button("Restore", button_style=ButtonStyle.CHIP).connect_click(
            partial(self._exclude_or_restore_matching_rows, False)
        )
        self.select_button = Button("Select", button_style=ButtonStyle.QUIET).connect_click(
            self._select_matching_rows
        )
        self.value_edit.returnPressed.connect(self.exclude_button.click)
        condition_row = make_hbox(self.operator_combo, self.value_edit)
        buttons = make_hbox(self.exclude_button, self.restore_button, STRETCH, self.select_button)
        layout = self.layout()
        assert layout
        for widget in (
            TextLabel("Rows where", STRONG),
            self.field_combo,
            wrap_layout_in_widget(condition_row),
            self.result_label,
            wrap_layout_in_widget(buttons),
        ):
            layout.addWidget(widget)
        table_model.changed.connect(self._update_matches_if_visible)

    def open_below_button(self, button: QWidget) -> None:
        """Start counting the matching rows, open the panel below `button` and focus the value."""
        self._update_controls_and_find_matches()
        super().open_below_button(button)
        self.value_edit.setFocus()
        self.value_edit.selectAll()

    def _update_matches_if_visible(self) -> None:
        if self.isVisible():
            self._update_controls_and_find_matches()

    def _set_condition_field(self, index: int) -> None:
        self._field = self._table_model.fields[index]
        self._update_controls_and_find_matches()

    def _set_condition_operator(self, index: int) -> None:
        self._operator = self._operators[index]
        self._update_controls_and_find_matches()

    def _update_controls_and_find_matches(self) -> None:
        snapshot, fields = self._table_model.snapshot, self._table_model.fields
        if self._field not in fields:
            self._field = fields[-1]
        column = build_field_column(snapshot, self._field, np.empty(0, np.intp))
        self._operators = list_applicable_operators(column)
        if self._operator not in self._operators:
            self._operator = self._operators[0]
        self.field_combo.set_items_and_current_index(
            [format_field_title(snapshot, field) for field in fields], fields.index(self._field)
        )
        self.operator_combo.set_items_and_current_index(
            [operator.value for operator in self._operators], self._operators.index(self._operator)
        )
        set_enabled_with_reason(
            self.value_edit, self._operator is not Operator.MISSING, "This test takes no value."
        )
        self.value_edit.setPlaceholderText("year-month-day" if column.kind is ColumnKind.DATE else "value")
        condition = RowCondition(self._field, self._operator, self.value_edit.text())
        key = condition, build_field_version_key(snapshot, self._field), snapshot.state.overlay
        if key != self._count_key:
            self._count_key = key
            self.value_edit.set_completions_from_levels(column)
            self._set_matching_rows_and_message(RowSet(), "Counting…")
            self.count_runner.cancel_running_and_queued_jobs()
            find_matches = partial(condition.find_matching_rows, snapshot)
            self.count_runner.submit_replacing_queued_job(
                Job(
                    key,
                    "Counting",
                    find_matches,
                    self._store_matches_and_show_count,
                    partial(self._set_matching_rows_and_message, RowSet()),
                )
            )

    def _store_matches_and_show_count(self, matches: RowSet) -> None:
        match_count, excluded_count = matches.row_count, (matches & self._table_model.excluded_rows).row_count
        message = (
            f"{match_count:,} of {format_count_with_noun(len(self._table_model.row_order), 'row')} "
            f"{'matches' if match_count == 1 else 'match'}."
        )
        if excluded_count:
            message += f" Already excluded: {excluded_count:,}."
        if self._field in PREDICTION_FIELDS and self._table_model.excluded_rows:
            message += " Excluded rows have no fitted value or residual."
        self._set_matching_rows_and_message(matches, message)

    def _set_matching_rows_and_message(self, matches: RowSet, message: str) -> None:
        self._matches = matches
        self.result_label.setText(message)
        set_enabled_with_reason(
            self.exclude_button,
            bool(matches - self._table_model.excluded_rows),
            "No matching row is left to exclude.",
        )
        set_enabled_with_reason(
            self.restore_button,
            bool(matches & self._table_model.excluded_rows),
            "No matching row is excluded.",
        )
        set_enabled_with_reason(self.select_button, bool(matches), "No row matches.")

    def _exclude_or_restore_matching_rows(self, excluded: bool) -> None:
        self.hide()
        self._table_model.set_rows_excluded(self._matches, excluded)

    def _select_matching_rows(self) -> None:
        self.hide()
        self._table_model.select_rows(self._matches)

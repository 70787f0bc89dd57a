"""The card around the table, with its row counts, buttons and menu. It does no work while hidden."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QMenu

from core.plot_data.table.fields import PREDICTION_FIELDS, DerivedField, TableField, format_field_title
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.views.table.condition import ConditionPanel
from gui.views.table.grid import DataGrid
from gui.views.table.table_model import TableModel
from gui.widgets.box_layouts import make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import MessageLabel, make_caption_label
from gui.widgets.menu_helpers import add_menu_action, elide_and_escape_menu_text
from gui.widgets.tooltips import get_disabled_reason, set_enabled_with_reason

_MIN_WIDTH_FOR_ALL_BUTTONS = 460


class TableCard(Card):
    name = "table"
    heading = "Table"
    depends_on_guess = supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.table_model = table_model = TableModel(store, self)
        self.grid, self.condition_panel = DataGrid(table_model), ConditionPanel(table_model, self)
        self.counts_label, self.hint_label = make_caption_label(), MessageLabel()
        create_button = partial(Button, button_style=ButtonStyle.QUIET)
        self.exclude_button = create_button(
            "Exclude", tooltip="Leave the selected rows out of the fit  (Delete)"
        )
        self.restore_button = create_button("Restore", tooltip="Put the selected rows back into the fit")
        self.restore_all_button = create_button(
            "Restore all", tooltip="Put every excluded row back into the fit"
        )
        self.condition_button = create_button(
            "By condition", tooltip="Exclude or restore the rows that pass a test", trailing_icon="down"
        )
        self.exclude_button.connect_click(lambda: table_model.set_rows_excluded(table_model.selected_rows))
        self.restore_button.connect_click(
            lambda: table_model.set_rows_excluded(table_model.selected_rows, excluded=False)
        )
        self.restore_all_button.connect_click(
            lambda: table_model.set_rows_excluded(table_model.excluded_rows, excluded=False)
        )
        self.condition_button.connect_click(
            lambda: self.condition_panel.open_below_button(self.condition_button)
        )
        for button in (
            self.exclude_button,
            self.restore_button,
            self.restore_all_button,
            self.condition_button,
        ):
            self.buttons.addWidget(button)
        self.body.addLayout(
            make_vbox(self.counts_label, 4, self.grid, 4, self.hint_label, spacing=2, margins=(0, 0, 0, 2))
        )
        self.grid.setAccessibleDescription(self.accessibleDescription())
        self.grid.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.grid.customContextMenuRequested.connect(self._show_context_menu_at_pointer)
        self.grid.menu_requested.connect(self._show_context_menu_at_current_cell)
        for signal in (
            table_model.changed,
            table_model.sort_runner.busy_changed,
            table_model.copy_runner.busy_changed,
        ):
            signal.connect(self._update_buttons_row_counts_and_hint)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> None:
        self.table_model.sync_with_store_snapshot()

    def update_content_without_fit(self, reason: str) -> None:
        self.table_model.sync_with_store_snapshot()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Show the Restore all button only if the card is wide enough."""
        self.restore_all_button.setVisible(
            self.width() >= _MIN_WIDTH_FOR_ALL_BUTTONS
        )  # It is in the menu too.

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Also close the condition panel."""
        super().hideEvent(event)
        self.condition_panel.hide()

    def _update_buttons_row_counts_and_hint(self) -> None:
        table_model = self.table_model
        selection, excluded = table_model.selected_rows, table_model.excluded_rows
        set_enabled_with_reason(
            self.exclude_button, bool(selection - excluded), "Select some rows that are not excluded first."
        )
        set_enabled_with_reason(
            self.restore_button, bool(selection & excluded), "Select some excluded rows first."
        )
        set_enabled_with_reason(self.restore_all_button, bool(excluded), "No row is excluded.")
        set_enabled_with_reason(self.condition_button, len(table_model.row_order) > 0, "There are no rows.")
        fitted_count = (
            table_model.snapshot.least_squares.n if isinstance(table_model.snapshot, Snapshot) else 0
        )
        fragments = [format_count_with_noun(len(table_model.row_order), "row")]
        fragments += [f"{fitted_count:,} in the fit"] * (fitted_count != len(table_model.row_order))
        fragments += [
            f"{rows.row_count:,} {status}"
            for status, rows in (("excluded", excluded), ("selected", selection))
            if rows
        ]
        if isinstance(table_model.snapshot, Snapshot):
            fitted_response, response = (
                table_model.snapshot.least_squares.design.response.name,
                table_model.snapshot.state.model.response_name,
            )
            fragments += [f"Fitted and Residual are of {fitted_response}"] * (fitted_response != response)
        self.counts_label.setText("  ·  ".join(fragments))
        self.hint_label.set_message(self._get_status_or_usage_hint())

    def _get_status_or_usage_hint(self) -> MessageLike:
        table_model, sort = self.table_model, self.table_model.row_order.sort_order
        if job := table_model.sort_runner.active_job or table_model.copy_runner.active_job:
            return f"{job.label}…"
        if not isinstance(table_model.snapshot, Snapshot):
            return table_model.snapshot.reason
        if sort and not sort.is_up_to_date(table_model.snapshot):
            return Message("The values have changed.", hint="Click the heading to sort again.")
        return Message(hint="Click a heading to sort. Double-click a cell to change it.")

    def _show_context_menu_at_pointer(self, point: QPoint) -> None:
        field = self.grid.find_column_field_at(point)
        is_on_cell = isinstance(field, str) and self.grid.find_table_row_index_at(point) is not None
        self._show_context_menu(point, is_on_cell, [] if field is None else [field])

    def _show_context_menu_at_current_cell(self, name: str, point: QPoint) -> None:
        """Show the menu with sort actions for the pinned columns too, which the cursor cannot enter."""
        pinned = [field for field in self.table_model.fields if field in PREDICTION_FIELDS]
        self._show_context_menu(point, True, [name, *pinned, DerivedField.ROW])

    def _show_context_menu(self, point: QPoint, can_edit: bool, sort_fields: list[TableField]) -> None:
        table_model = self.table_model
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if can_edit:
            menu.addAction("Edit the cell", lambda: self.grid.begin_editing_current_cell())
        add_menu_action(
            menu,
            "Copy the rows",
            table_model.copy_selected_rows_to_clipboard,
            "" if table_model.selected_rows else "No row is selected.",
        )
        menu.addSeparator()
        for button in (self.exclude_button, self.restore_button, self.restore_all_button):
            add_menu_action(menu, button.label, button.click, get_disabled_reason(button))
        for field in sort_fields:
            menu.addSeparator()
            for direction, descending in (("up", False), ("down", True)):
                action_text = elide_and_escape_menu_text(
                    f"Sort {direction} by {format_field_title(table_model.snapshot, field)}"
                )
                menu.addAction(action_text, partial(table_model.start_sorting_by_field, field, descending))
        menu.popup(self.grid.viewport().mapToGlobal(point))

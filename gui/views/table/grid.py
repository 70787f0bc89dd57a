"""The scrolling grid, with its mouse and keyboard handling.

QTableView stores state for every row and selects by ranges, which fragment when a million-row selection
is sorted. This widget stores nothing for rows that are not visible.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from core.data.overlay import RowSet
from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_text import format_with_full_precision
from core.plot_data.table.fields import TableField, build_field_column, format_field_title
from core.util.arrays import Index
from gui.runtime.exceptions import catch_exceptions
from gui.views.table.editor import CellEditor
from gui.views.table.grid_renderer import HEADER_HEIGHT, ROW_HEIGHT, GridRenderer
from gui.views.table.table_model import TableModel
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused
from gui.widgets.tooltips import set_tooltip

_KEY, _MODIFIER = Qt.Key, Qt.KeyboardModifier
_AUTOSCROLL_INTERVAL_MS = 40


class DataGrid(QAbstractScrollArea):
    # Emitted for a keyboard menu request, with the cursor's column name and cell position.
    menu_requested = Signal(str, QPoint)

    def __init__(self, table_model: TableModel) -> None:
        super().__init__()
        self.table_model, self.renderer = table_model, GridRenderer(table_model)
        self.editor = CellEditor(self, self.viewport(), table_model.parse_and_set_cell_value)
        # The cursor's position in the displayed row order, and its table column.
        self.cursor_position = self.cursor_column_index = 0
        # The selection is `_base_selection` plus the range from the anchor to the cursor.
        self._anchor, self._base_selection = 0, RowSet()
        self._known_selection = RowSet()
        self._drag_y: int | None = None
        self._autoscroll_timer = QTimer(self, interval=_AUTOSCROLL_INTERVAL_MS)
        self._autoscroll_timer.timeout.connect(self._extend_drag_selection)
        self.setAccessibleName("Rows of the data")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setStyleSheet("DataGrid { background: transparent; } DataGrid::corner { border: none; }")
        self.viewport().setMouseTracking(True)
        self.editor.cursor_step_requested.connect(self._move_cursor_by_and_update_selection)
        table_model.changed.connect(self._sync_with_table_model)
        table_model.reordered.connect(self._reset_cursor_and_scroll_position)
        table_model.store.hover_changed.connect(self.viewport().update)

    @property
    def first_visible_row_position(self) -> int:
        return self.verticalScrollBar().value()

    @property
    def fully_visible_row_count(self) -> int:
        """The number of fully visible rows."""
        return max(1, (self.viewport().height() - HEADER_HEIGHT) // ROW_HEIGHT)

    @property
    def visible_table_row_indices(self) -> Index:
        return self.table_model.row_order.get_table_rows_in_view_range(
            self.first_visible_row_position,
            self.first_visible_row_position + self.fully_visible_row_count + 1,
        )

    def get_cell_rect(self, position: int, field: TableField) -> QRect:
        """Return the cell's rectangle, which is empty if the column of `field` is not visible."""
        for span in self.renderer.compute_visible_column_spans(
            self.horizontalScrollBar().value(), self.viewport().width()
        ):
            if span.field == field:
                return QRect(
                    span.left,
                    HEADER_HEIGHT + (position - self.first_visible_row_position) * ROW_HEIGHT,
                    span.end - span.left,
                    ROW_HEIGHT,
                )
        return QRect()

    def find_column_field_at(self, point: QPoint) -> TableField | None:
        spans = self.renderer.compute_visible_column_spans(
            self.horizontalScrollBar().value(), self.viewport().width()
        )
        return next((span.field for span in spans if span.left <= point.x() < span.end), None)

    def find_table_row_index_at(self, point: QPoint) -> int | None:
        visible_index, rows = (point.y() - HEADER_HEIGHT) // ROW_HEIGHT, self.visible_table_row_indices
        return int(rows[visible_index]) if 0 <= visible_index < len(rows) else None

    def begin_editing_current_cell(self, initial_text: str = "") -> None:
        if (column := self._cursor_column) and not self._is_hidden_row_label_column(column):
            self._scroll_to_cursor_row()
            self._scroll_to_cursor_column()
            self.editor.begin_edit(
                column,
                self._cursor_table_row_index,
                self.get_cell_rect(self.cursor_position, column.name),
                initial_text,
            )

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        column = self._cursor_column
        has_cursor = column and self.hasFocus() and self.cursor_position >= self.first_visible_row_position
        cursor = self.get_cell_rect(self.cursor_position, column.name) if column and has_cursor else None
        with QPainter(self.viewport()) as painter:
            first_column = self.horizontalScrollBar().value()
            self.renderer.paint_visible_table(
                painter, self.visible_table_row_indices, first_column, self.viewport().width(), cursor
            )
        self._update_scroll_ranges()  # Painting may have widened a column.

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_ranges()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        """Commit any cell edit, update the hovered row and repaint."""
        self.editor.commit_or_cancel_edit()
        if self.viewport().underMouse():
            self.table_model.store.set_hovered_row(
                self.find_table_row_index_at(self.viewport().mapFromGlobal(self.cursor().pos()))
            )
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Sort by the clicked header, or move the cursor to the clicked cell and select rows."""
        point = event.position().toPoint()
        field, row = self.find_column_field_at(point), self.find_table_row_index_at(point)
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        self.editor.commit_or_cancel_edit()
        if point.y() < HEADER_HEIGHT:
            if field is not None and is_left_button:
                self.table_model.cycle_sort_direction(field)
        elif row is None:
            self._set_selected_rows(RowSet())
        else:
            if isinstance(field, str):
                self.cursor_column_index = self.table_model.fields.index(field) - 1
            position, selection = (
                self.first_visible_row_position + (point.y() - HEADER_HEIGHT) // ROW_HEIGHT,
                self.table_model.selected_rows,
            )
            is_additive = bool(event.modifiers() & _MODIFIER.ControlModifier)
            if row in selection and (is_additive or not is_left_button):
                self.cursor_position = self._anchor = position
                self._set_selected_rows(
                    selection.with_rows_added_or_removed([row], is_member=not is_left_button)
                )
            else:
                self._move_cursor_and_select_rows(
                    position, bool(event.modifiers() & _MODIFIER.ShiftModifier), is_additive
                )
                self._drag_y = point.y() if is_left_button else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Update the hovered row, and extend the selection during a drag."""
        point = event.position().toPoint()
        self.table_model.store.set_hovered_row(self.find_table_row_index_at(point))
        if self._drag_y is not None:
            self._drag_y = point.y()
            if HEADER_HEIGHT <= point.y() < HEADER_HEIGHT + self.fully_visible_row_count * ROW_HEIGHT:
                self._extend_drag_selection()
            elif not self._autoscroll_timer.isActive():
                self._autoscroll_timer.start()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag_y = None
        self._autoscroll_timer.stop()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        self.mousePressEvent(event)
        is_plain_click = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if (
            is_plain_click
            and self.find_table_row_index_at(point) is not None
            and isinstance(self.find_column_field_at(point), str)
        ):
            self.mouseReleaseEvent(event)
            self.begin_editing_current_cell()

    def viewportEvent(self, event: QEvent) -> bool:
        """Clear the hovered row when the pointer leaves, and show the tooltips."""
        if event.type() == QEvent.Type.Leave:
            self.table_model.store.set_hovered_row(None)
        elif event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            set_tooltip(self.viewport(), self._format_header_or_cell_tooltip(event.pos()))
            QToolTip.showText(event.globalPos(), self.viewport().toolTip(), self)
            return True
        return super().viewportEvent(event)

    def event(self, event: QEvent) -> bool:
        """Claim the grid's keys from the window's shortcuts, and handle a keyboard menu request."""
        is_shortcut_override = event.type() == QEvent.Type.ShortcutOverride
        if is_shortcut_override and isinstance(event, QKeyEvent) and self._find_handler_for_key(event):
            event.accept()  # Here a digit starts an edit instead of maximising a view.
            return True
        if isinstance(event, QContextMenuEvent) and event.reason() == event.Reason.Keyboard:
            self._request_context_menu_at_cursor()  # Qt would open it at the centre of the grid.
            return True
        return super().event(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Also announce the cursor's cell to a screen reader."""
        super().focusInEvent(event)
        # Deferred, or the screen reader would interrupt it to announce the grid's name.
        QTimer.singleShot(0, self, self._announce_cell_to_screen_reader)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if command := self._find_handler_for_key(event):
            command()
        else:
            event.ignore()

    @property
    def _cursor_column(self) -> Column | None:
        return (
            self.table_model.snapshot.table.columns[self.cursor_column_index]
            if len(self.table_model.row_order)
            else None
        )

    @property
    def _cursor_table_row_index(self) -> int:
        return int(
            self.table_model.row_order.get_table_rows_in_view_range(
                self.cursor_position, self.cursor_position + 1
            )[0]
        )

    def _find_handler_for_key(self, event: QKeyEvent) -> Callable[[], None] | None:
        table_model, key, column, row_count = (
            self.table_model,
            event.key(),
            self._cursor_column,
            len(self.table_model.row_order),
        )
        if column is None:
            return None
        steps: dict[int, tuple[int, int]] = {
            _KEY.Key_Up: (-1, 0),
            _KEY.Key_Down: (1, 0),
            _KEY.Key_Left: (0, -1),
            _KEY.Key_Right: (0, 1),
            _KEY.Key_PageUp: (-self.fully_visible_row_count, 0),
            _KEY.Key_PageDown: (self.fully_visible_row_count, 0),
            _KEY.Key_Home: (-row_count, 0),
            _KEY.Key_End: (row_count, 0),
        }
        shift, control = (
            bool(event.modifiers() & modifier)
            for modifier in (_MODIFIER.ShiftModifier, _MODIFIER.ControlModifier)
        )
        if control and key in (_KEY.Key_PageUp, _KEY.Key_PageDown):
            return None  # These keys switch the window's pages.
        if control and not shift and key in (_KEY.Key_Up, _KEY.Key_Down):
            return partial(self._move_cursor_keeping_selection, steps[key][0])
        if key in steps:
            return partial(self._move_cursor_by_and_update_selection, *steps[key], shift)
        if key == _KEY.Key_Space:
            return self._toggle_cursor_row_selection
        if shift and key == _KEY.Key_F10:
            return self._request_context_menu_at_cursor
        if event.matches(QKeySequence.StandardKey.SelectAll):
            return partial(self._set_selected_rows, table_model.row_order.undeleted_rows)
        if event.matches(QKeySequence.StandardKey.Copy):
            return table_model.copy_selected_rows_to_clipboard
        if key in (_KEY.Key_Delete, _KEY.Key_Backspace):
            return self._toggle_selected_rows_exclusion
        if key in (_KEY.Key_Return, _KEY.Key_Enter, _KEY.Key_F2):
            return self.begin_editing_current_cell
        if (
            key == _KEY.Key_Escape
            and table_model.selected_rows
            and not table_model.store.jobs.fit_runner.active_job
        ):
            return partial(self._set_selected_rows, RowSet())
        typed_text = event.text()
        is_entry = (
            typed_text.isdecimal()
            or typed_text in tuple("+-.,")
            or (typed_text.isalpha() and not column.is_numeric)
        )
        has_modifier = event.modifiers() & (_MODIFIER.ControlModifier | _MODIFIER.AltModifier)
        return partial(self.begin_editing_current_cell, typed_text) if is_entry and not has_modifier else None

    def _move_cursor_by_and_update_selection(
        self, row_step: int, column_step: int, extend_selection: bool = False
    ) -> None:
        if row_step:
            self._move_cursor_and_select_rows(self.cursor_position + row_step, extend_selection)
        else:
            self.cursor_column_index = min(
                max(self.cursor_column_index + column_step, 0),
                len(self.table_model.snapshot.table.columns) - 1,
            )
            self._scroll_to_cursor_column()
            self.viewport().update()
        self._announce_cell_to_screen_reader(with_row=bool(row_step))

    def _move_cursor_keeping_selection(self, row_step: int) -> None:
        """Move the cursor by `row_step` without changing the selection."""
        self.cursor_position = self._anchor = max(
            0, min(self.cursor_position + row_step, len(self.table_model.row_order) - 1)
        )
        self._base_selection = self.table_model.selected_rows
        self._scroll_to_cursor_row()
        self.viewport().update()
        self._announce_cell_to_screen_reader()

    def _toggle_cursor_row_selection(self) -> None:
        row, selection = self._cursor_table_row_index, self.table_model.selected_rows
        self._anchor, self._base_selection = (
            self.cursor_position,
            selection.with_rows_added_or_removed([row], row not in selection),
        )
        self._scroll_to_cursor_row()
        self._set_selected_rows(self._base_selection)
        announce_to_screen_reader_if_focused(self, "Not selected" if row in selection else "Selected")

    def _toggle_selected_rows_exclusion(self) -> None:
        if selection := self.table_model.selected_rows:
            should_exclude = bool(selection - self.table_model.excluded_rows)
            self.table_model.set_rows_excluded(selection, should_exclude)
            announce_to_screen_reader_if_focused(self, "Excluded" if should_exclude else "Restored")

    def _announce_cell_to_screen_reader(self, with_row: bool = True) -> None:
        if column := self._cursor_column:
            announce_to_screen_reader_if_focused(
                self,
                *self.table_model.describe_cell_for_screen_reader(
                    self.cursor_position, column.name, with_row
                ),
            )

    def _request_context_menu_at_cursor(self) -> None:
        if column := self._cursor_column:
            self._scroll_to_cursor_row()
            self._scroll_to_cursor_column()
            self.menu_requested.emit(
                column.name, self.get_cell_rect(self.cursor_position, column.name).bottomLeft()
            )

    def _move_cursor_and_select_rows(
        self, position: int, extend_selection: bool, is_additive: bool = False
    ) -> None:
        self.cursor_position = max(0, min(position, len(self.table_model.row_order) - 1))
        if not extend_selection:
            self._anchor, self._base_selection = (
                self.cursor_position,
                self.table_model.selected_rows if is_additive else RowSet(),
            )
        self._scroll_to_cursor_row()
        self._set_selected_rows(
            self._base_selection
            | self.table_model.row_order.get_row_set_between_view_indices(self._anchor, self.cursor_position)
        )

    def _extend_drag_selection(self) -> None:
        if self._drag_y is not None:
            position = self.first_visible_row_position + (self._drag_y - HEADER_HEIGHT) // ROW_HEIGHT
            if position != self.cursor_position:
                self._move_cursor_and_select_rows(position, extend_selection=True)

    def _set_selected_rows(self, rows: RowSet) -> None:
        self._known_selection = rows
        self.table_model.select_rows(rows)
        self.viewport().update()

    def _scroll_to_cursor_row(self) -> None:
        self.verticalScrollBar().setValue(
            min(
                max(self.first_visible_row_position, self.cursor_position - self.fully_visible_row_count + 1),
                self.cursor_position,
            )
        )

    def _scroll_to_cursor_column(self) -> None:
        scroll_bar, first_column = (
            self.horizontalScrollBar(),
            self.renderer.find_leftmost_column_that_reveals(
                self.cursor_column_index, self.viewport().width()
            ),
        )
        scroll_bar.setValue(min(max(scroll_bar.value(), first_column), self.cursor_column_index))

    def _sync_with_table_model(self) -> None:
        row_order, selection = self.table_model.row_order, self.table_model.store.state.display.selection
        self.cursor_position = max(0, min(self.cursor_position, len(row_order) - 1))
        self.cursor_column_index = max(
            0, min(self.cursor_column_index, len(self.table_model.snapshot.table.columns) - 1)
        )
        self._update_scroll_ranges()
        if selection != self._known_selection:  # The selection was changed in a plot.
            self._known_selection, self._base_selection = selection, RowSet()
            is_visible = any(
                row in selection
                for row in self.visible_table_row_indices[: self.fully_visible_row_count].tolist()
            )
            if not is_visible and len(positions := row_order.find_view_indices(selection)):
                self.cursor_position = self._anchor = int(positions[0])
                self._scroll_to_cursor_row()
        self.viewport().update()

    def _reset_cursor_and_scroll_position(self, is_new_data: bool) -> None:
        self.editor.commit_or_cancel_edit(should_commit=not is_new_data)
        self.cursor_position = self._anchor = 0
        self._base_selection = RowSet()
        self.verticalScrollBar().setValue(0)
        if is_new_data:
            self.renderer.formats.clear()
            self.cursor_column_index = 0
            self.horizontalScrollBar().setValue(0)

    def _update_scroll_ranges(self) -> None:
        last_column = len(self.table_model.snapshot.table.columns) - 1
        self.verticalScrollBar().setRange(
            0, max(0, len(self.table_model.row_order) - self.fully_visible_row_count)
        )
        self.verticalScrollBar().setPageStep(self.fully_visible_row_count)
        self.horizontalScrollBar().setRange(
            0, self.renderer.find_leftmost_column_that_reveals(last_column, self.viewport().width())
        )
        self.horizontalScrollBar().setPageStep(4)

    def _format_header_or_cell_tooltip(self, point: QPoint) -> str:
        snapshot, field, visible_index = (
            self.table_model.snapshot,
            self.find_column_field_at(point),
            (point.y() - HEADER_HEIGHT) // ROW_HEIGHT,
        )
        if field is None:
            return ""
        if visible_index < 0:
            return f"{format_field_title(snapshot, field)}. Click to sort."
        column = build_field_column(
            snapshot, field, self.visible_table_row_indices[visible_index : visible_index + 1]
        )
        if self._is_hidden_row_label_column(column):
            return ""
        return "".join(format_with_full_precision(column, value)[:400] for value in column.values)

    def _is_hidden_row_label_column(self, column: Column) -> bool:
        return column.kind is ColumnKind.LABEL and not self.table_model.snapshot.shows_row_labels

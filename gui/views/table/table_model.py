"""The table's rows and the operations on them. Operations that read every row run on a worker."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from core.data.generator import GeneratorParameters
from core.data.overlay import RowSet
from core.data.table import Table
from core.plot_data.table.cell_parsing import parse_cell
from core.plot_data.table.cell_text import format_cells
from core.plot_data.table.conditions import with_rows_excluded_or_included
from core.plot_data.table.fields import (
    PREDICTION_FIELDS,
    DerivedField,
    DisplayedSnapshot,
    TableField,
    format_field_title,
    list_omission_reason_per_row,
    list_table_view_columns,
)
from core.plot_data.table.order import RowMapping, SortOrder
from core.util.arrays import Progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun
from core.workspace import changes
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner
from gui.store.store import Edit, Store


class TableModel(QObject):
    changed = Signal()
    # Emitted when row positions are invalidated: True for new data, False for a new sort order.
    reordered = Signal(bool)

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self.store = store
        self.snapshot: DisplayedSnapshot = store.snapshot
        self.fields = list_table_view_columns(self.snapshot)
        self.row_order = RowMapping()
        self.sort_runner, self.copy_runner = JobRunner(self), JobRunner(self)
        # (field, is descending). `row_order` is stale until the worker finishes sorting.
        self.requested_sort: tuple[TableField, bool] | None = None

    @property
    def selected_rows(self) -> RowSet:
        return self.store.state.display.selection & self.row_order.undeleted_rows

    @property
    def excluded_rows(self) -> RowSet:
        return self.store.state.overlay.excluded & self.row_order.undeleted_rows

    def describe_cell_for_screen_reader(self, position: int, name: str, with_row: bool) -> list[str]:
        """Return screen-reader phrases for a cell.

        `with_row` adds the row number and the pinned columns, which the cursor cannot enter.
        """
        snapshot, rows = self.snapshot, self.row_order.get_table_rows_in_view_range(position, position + 1)

        def format_field_title_and_value(field: TableField) -> str:
            return (
                f"{format_field_title(snapshot, field)} "
                f"{format_cells(snapshot, field, rows)[0][:400] or 'missing'}"
            )

        if not with_row:
            return [format_field_title_and_value(name)]
        (omission_reason,) = list_omission_reason_per_row(snapshot, rows)
        pinned = (
            [omission_reason]
            if omission_reason
            else [format_field_title_and_value(field) for field in self.fields if field in PREDICTION_FIELDS]
        )
        return [
            format_field_title_and_value(DerivedField.ROW),
            format_field_title_and_value(name),
            *pinned,
            "selected" * (int(rows[0]) in self.selected_rows),
        ]

    def sync_with_store_snapshot(self) -> None:
        old_snapshot, new_snapshot = self.snapshot, self.store.snapshot
        self.snapshot, self.fields = new_snapshot, list_table_view_columns(new_snapshot)
        is_new_data = _get_data_identity_key(old_snapshot) != _get_data_identity_key(new_snapshot)
        sort = self.row_order.sort_order
        if is_new_data or (self.requested_sort and self.requested_sort[0] not in self.fields):
            self.sort_runner.cancel_running_and_queued_jobs()
            self.requested_sort = sort = None
        if is_new_data:
            self.row_order = RowMapping()
            self.reordered.emit(True)
        self._update_row_order(sort)

    def start_sorting_by_field(self, field: TableField, descending: bool) -> None:
        self.sort_runner.cancel_running_and_queued_jobs()
        if field is DerivedField.ROW and not descending:
            self.requested_sort = None
            self._apply_sort_order(None)
            return
        self.requested_sort = field, descending
        compute_sort = partial(SortOrder.from_field, self.snapshot, field, descending)
        self.sort_runner.submit_replacing_queued_job(
            Job(object(), "Sorting", compute_sort, self._apply_sort_order, self._revert_sort_and_report_error)
        )

    def cycle_sort_direction(self, field: TableField) -> None:
        """Cycle through ascending, descending and original order. A stale sort is refreshed first."""
        sort = self.row_order.sort_order
        if self.requested_sort is None or self.requested_sort[0] != field:
            self.start_sorting_by_field(field, field is DerivedField.ROW and self.requested_sort is None)
        elif sort and not self.sort_runner.active_job and not sort.is_up_to_date(self.snapshot):
            self.start_sorting_by_field(*self.requested_sort)
        elif self.requested_sort[1]:
            self.start_sorting_by_field(DerivedField.ROW, False)
        else:
            self.start_sorting_by_field(field, True)

    def select_rows(self, rows: RowSet) -> None:
        if rows != self.store.state.display.selection:
            self.store.update_display(selection=rows)

    def set_rows_excluded(self, rows: RowSet, excluded: bool = True) -> None:
        if rows := rows - self.excluded_rows if excluded else rows & self.excluded_rows:
            name = f"{'Exclude' if excluded else 'Restore'} {format_count_with_noun(rows.row_count, 'row')}"
            self._apply_edit_unless_data_is_stale(
                lambda state: with_rows_excluded_or_included(state, rows, excluded), name
            )

    def parse_and_set_cell_value(self, row: int, name: str, entered_text: str) -> bool:
        """Set a cell from `entered_text`, and return whether the text could be parsed."""
        try:
            value = parse_cell(self.snapshot.table.get_column(name), entered_text)
        except InputError as error:
            self.store.failed.emit(f"Row {row + 1:,} of “{name}” was not changed. {error}")
            return False
        self._apply_edit_unless_data_is_stale(
            lambda state: changes.with_edited_cells(state, row, {name: value}), "Edit a cell"
        )
        return True

    def copy_selected_rows_to_clipboard(self) -> None:
        snapshot, row_order, selection = self.snapshot, self.row_order, self.selected_rows

        def format_rows_as_tsv(progress: Progress) -> str:
            from core.io.delimited_text import format_table_rows_as_tsv

            return format_table_rows_as_tsv(snapshot, row_order.sort_rows_in_view_order(selection), progress)

        if selection:
            set_clipboard: Callable[[str], None] = QGuiApplication.clipboard().setText
            self.copy_runner.submit_replacing_queued_job(
                Job(object(), "Copying", format_rows_as_tsv, set_clipboard, self.store.failed.emit)
            )

    def _apply_edit_unless_data_is_stale(self, edit: Edit, name: str) -> None:
        if self.store.state.source.data == self.snapshot.state.source.data:
            self.store.apply_edit(edit, name)
        else:
            self.store.failed.emit("These rows are about to be replaced by new data, so nothing was changed.")

    def _update_row_order(self, sort: SortOrder | None) -> None:
        row_order = RowMapping(self.snapshot.table.row_count, self.snapshot.state.overlay.deleted, sort)
        if row_order != self.row_order:  # Keep an equal instance, whose rows are already cached.
            self.row_order = row_order
        self.changed.emit()

    def _apply_sort_order(self, sort: SortOrder | None) -> None:
        self._update_row_order(sort)
        self.reordered.emit(False)

    def _revert_sort_and_report_error(self, message: str) -> None:
        sort = self.row_order.sort_order
        self.requested_sort = (sort.field, sort.descending) if sort else None
        self.changed.emit()
        self.store.failed.emit(message)


def _get_data_identity_key(snapshot: DisplayedSnapshot) -> Table | tuple[int, int]:
    """Return a key for the data. Generated data keeps its key while its row count and seed are unchanged."""
    data = snapshot.state.source.data
    return (data.row_count, data.seed) if isinstance(data, GeneratorParameters) else data

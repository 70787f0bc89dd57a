"""Row selection by rectangle or click, in any view."""

from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent

from core.data.overlay import RowSet
from core.util.arrays import Index, Progress
from core.workspace.snapshot import Snapshot
from gui.plotting.plot import Plot
from gui.runtime.job import Job
from gui.store.store import Store

_EXTEND_SELECTION_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class SelectionBrush:
    """One selection gesture, from press to release. Ctrl or Shift extends the existing selection."""

    def __init__(
        self,
        store: Store,
        snapshot: Snapshot,
        plot: Plot[Any],
        viewport: Any,
        press_event: QMouseEvent,
        pressed_row: int | None,
    ) -> None:
        """`pressed_row` is the table row that a click toggles, if the press is on a point."""
        self._pressed_row = pressed_row
        self._store, self._snapshot, self._plot, self._viewport = store, snapshot, plot, viewport
        self._start_position = press_event.position()
        self._base_selection = (
            snapshot.state.display.selection
            if press_event.modifiers() & _EXTEND_SELECTION_MODIFIERS
            else RowSet()
        )
        self._sample_selection = self._base_selection
        self.rect = QRectF()

    def __call__(self, position: QPointF) -> None:
        """Extend the rectangle to `position`, and select the plotted rows inside it."""
        if (position - self._start_position).manhattanLength() > 4 or not self.rect.isNull():
            self.rect = QRectF(self._start_position, position).normalized()
            selection = self._sample_selection = self._base_selection.with_rows_added_or_removed(
                self._find_rows_in_rect(self._snapshot)
            )
            self._store.apply_gesture_edit(lambda state: state.with_display(selection=selection), "Select")

    def commit_selection(self) -> None:
        """Finish the gesture: select the clicked row, or every row in the rectangle on a worker."""
        snapshot = self._snapshot
        if self.rect.isNull():
            rows = np.array([] if self._pressed_row is None else [self._pressed_row], dtype=np.intp)
            self._store.update_display(
                selection=self._base_selection.with_rows_added_or_removed(
                    rows, not self._base_selection.to_mask(snapshot.table.row_count)[rows].any()
                )
            )
        elif len(snapshot.analysis.points.rows) < snapshot.least_squares.n:
            # The drag selected among the sample, but the rectangle selects every row inside it.
            job = Job(
                self,
                "Selecting",
                self._compute_selection_over_all_rows,
                self._apply_selection_if_current,
                self._store.failed.emit,
            )
            self._store.jobs.selection_runner.cancel_running_and_queued_jobs()
            self._store.jobs.selection_runner.submit_replacing_queued_job(job)

    def _apply_selection_if_current(self, selection: RowSet) -> None:
        store = self._store
        if (
            store.snapshot.table is self._snapshot.table
            and store.state.display.selection == self._sample_selection
        ):
            store.update_display(selection=selection)

    def _compute_selection_over_all_rows(self, progress: Progress) -> RowSet:
        row_blocks = []
        for rows in self._snapshot.least_squares.design.iter_row_block_slices():
            row_blocks.append(
                self._find_rows_in_rect(self._snapshot.with_plotted_rows(np.arange(rows.start, rows.stop)))
            )
            progress(rows.stop / self._snapshot.least_squares.n)
        return self._base_selection.with_rows_added_or_removed(np.concatenate(row_blocks))

    def _find_rows_in_rect(self, snapshot: Snapshot) -> Index:
        (x, y), rect = self._plot.compute_point_pixels_hiding_clipped(snapshot, self._viewport).T, self.rect
        is_inside = (x >= rect.left()) & (x <= rect.right()) & (y >= rect.top()) & (y <= rect.bottom())
        return self._plot.get_plotted_table_rows(snapshot)[is_inside]

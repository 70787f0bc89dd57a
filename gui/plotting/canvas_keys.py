"""Key handling in a canvas, with the corresponding screen reader announcements."""

from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeyEvent

from core.workspace.snapshot import Snapshot
from gui.plotting import annotations, navigation
from gui.plotting.plot import HIDDEN_COORDINATE, Plot
from gui.plotting.point_editor_keys import KeyboardPointEditor
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D
from gui.store.store import Store
from gui.widgets import keys
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused

if TYPE_CHECKING:
    from gui.plotting.canvas import Canvas


class CanvasKeyHandler:
    def __init__(self, store: Store) -> None:
        self._store, self.point_editor = store, KeyboardPointEditor(store)

    def handle_key_press(self, canvas: Canvas, event: QKeyEvent) -> bool:
        """Handle `event` for `canvas`, and return whether it was consumed."""
        snapshot, viewport, plot = self._store.snapshot, canvas.viewport, canvas.plot
        if isinstance(viewport, Viewport3D) and self._handle_camera_key(canvas, event.key()):
            return True
        if (editable_viewport := canvas.point_editing_viewport) and (
            outcome := self.point_editor.handle_key_press(event, editable_viewport)
        ) is not None:
            is_on_row = event.key() in keys.ARROW_DIRECTIONS and not keys.has_shift_modifier(event)
            announce_to_screen_reader_if_focused(
                canvas, outcome, *(self._describe_hovered_row(plot) if is_on_row else ())
            )
        elif plot is None or not isinstance(snapshot, Snapshot):
            return False
        elif event.key() in keys.PAGE_STEPS:
            self._hover_next_or_previous_point(
                canvas, plot, canvas.row_binner.with_visible_rows_as_plotted_points(snapshot), event
            )
            announce_to_screen_reader_if_focused(canvas, *self._describe_hovered_row(plot))
        elif event.key() == Qt.Key.Key_Space and (row := self._hovered_row) is not None:
            selection = self._store.state.display.selection
            self._store.update_display(
                selection=selection.with_rows_added_or_removed([row], row not in selection)
            )
            announce_to_screen_reader_if_focused(canvas, "Not selected" if row in selection else "Selected")
        elif event.key() in keys.ENTER_KEYS and (announcement := plot.cycle_option_on_enter_key(self._store)):
            announce_to_screen_reader_if_focused(canvas, announcement)
        else:
            return False
        return True

    @property
    def _hovered_row(self) -> int | None:
        """The hovered row, or None if there is none or an undo has removed it."""
        row = self._store.hovered_row
        return row if row is not None and row < self._store.snapshot.table.row_count else None

    def _handle_camera_key(self, canvas: Canvas, key: int) -> bool:
        if key in keys.ARROW_DIRECTIONS:
            dx, dy = (navigation.DEGREES_PER_KEY * direction for direction in keys.ARROW_DIRECTIONS[key])
            self._store.apply_debounced_edit(
                canvas.make_camera_edit(navigation.compute_rotated_camera(canvas.camera, dx, dy)), "Orbit"
            )
        elif key in keys.ZOOM_FACTORS:
            canvas.zoom_camera(keys.ZOOM_FACTORS[key])
        elif key == Qt.Key.Key_Home:
            self._store.apply_edit(canvas.make_camera_edit(None), "")
        else:
            return False
        return True

    def _hover_next_or_previous_point(
        self, canvas: Canvas, plot: Plot[Any], snapshot: Snapshot, event: QKeyEvent
    ) -> None:
        store, previous_row = self._store, self._store.hovered_row
        pixel_positions, rows = (
            plot.compute_point_pixels_hiding_clipped(snapshot, canvas.viewport),
            plot.get_plotted_table_rows(snapshot),
        )
        is_visible = pixel_positions[:, 0] != HIDDEN_COORDINATE
        pixel_positions, rows = pixel_positions[is_visible], rows[is_visible]
        row = navigation.find_next_row_by_x_position(
            pixel_positions, rows, previous_row, keys.PAGE_STEPS[event.key()]
        )
        store.set_hovered_row(row)
        if row is None:
            return
        if isinstance(viewport := canvas.viewport, Viewport2D):
            self.point_editor.set_cursor_position(viewport, QPointF(*pixel_positions[rows == row][0]))
        if keys.has_shift_modifier(event):
            visited_rows = rows[(rows == row) | (rows == previous_row)]
            store.update_display(
                selection=store.state.display.selection.with_rows_added_or_removed(visited_rows)
            )

    def _describe_hovered_row(self, plot: Plot[Any] | None) -> list[str]:
        snapshot, row = self._store.snapshot, self._store.hovered_row
        if plot and isinstance(snapshot, Snapshot) and row is not None:
            snapshot = annotations.with_table_row_among_plotted_points(snapshot, plot, row)
            for point_index in np.flatnonzero(plot.get_plotted_table_rows(snapshot) == row).tolist():
                is_selected = row in self._store.state.display.selection
                return [
                    *annotations.format_point_description_lines(snapshot, plot, point_index),
                    "selected" * is_selected,
                ]
        return []

"""Keyboard point editing: arrow keys move a cursor at which points are added, moved and deleted."""

import math
from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent

from core.data.table import Column
from core.workspace.snapshot import Snapshot, get_row_label_or_number
from gui.plotting.point_editing import PointEditor, find_nearest_point_index, round_to_pixel_precision
from gui.rendering import text
from gui.rendering.axis import Axis, round_up_to_1_2_5_step
from gui.rendering.marks import Label, Mark, Panel, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.store.store import Store
from gui.style import theme
from gui.widgets import keys

_KEY = Qt.Key
_ADD_KEYS, _DELETE_KEYS = (*keys.ENTER_KEYS, _KEY.Key_Insert), (_KEY.Key_Delete, _KEY.Key_Backspace)
_STEPS_PER_AXIS = 50
# In pixels. The crosshair leaves a gap for the point at its centre.
_HIT_RADIUS, _CROSSHAIR_GAP, _CROSSHAIR_RADIUS = 8, 4, 13
_NO_POINT_MESSAGE = "No point is here"


class KeyboardPointEditor:
    def __init__(self, store: Store) -> None:
        self._store = store
        # In data units, so that the cursor stays fixed relative to the points when the axes change.
        self._cursor = (math.inf, math.inf)

    def handle_key_press(self, event: QKeyEvent, viewport: Viewport2D) -> str | None:
        """Handle `event` and return a description of the result, or None if the key does not edit points."""
        key, editor = event.key(), PointEditor(self._store, viewport)
        if key in keys.ARROW_DIRECTIONS:
            dx, dy = keys.ARROW_DIRECTIONS[key]
            if keys.has_shift_modifier(event):
                return self._move_point(editor, viewport, dx, -dy)
            return self._move_cursor(editor, viewport, dx, -dy)
        if key in _ADD_KEYS:
            return self._add_point_at_cursor(editor, viewport)
        return self._delete_point_at_cursor(editor, viewport) if key in _DELETE_KEYS else None

    def set_cursor_position(self, viewport: Viewport2D, pixel_position: QPointF) -> None:
        self._cursor = viewport.unproject_to_data(pixel_position)

    def build_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the crosshair at the cursor, and a label with its coordinates and a key hint."""
        colors, directions = theme.current, np.array([*keys.ARROW_DIRECTIONS.values()])
        arms = viewport.project_to_pixels(*self._get_cursor_data_coordinates(viewport)) + np.stack(
            [_CROSSHAIR_GAP * directions, _CROSSHAIR_RADIUS * directions], axis=1
        )
        yield Segments("cursor casing", arms, Pen(colors.card, 4))
        yield Segments("cursor", arms, Pen(colors.text, 1.6))
        is_on_point = (
            self._find_hovered_or_cursor_point_index(PointEditor(self._store, viewport), viewport) is not None
        )
        hint = "Shift+arrows move, Delete removes" if is_on_point else "Enter adds a point"
        status_text = text.elide_to_width(
            f"{self._format_cursor_coordinates(viewport)}  ·  {hint}",
            theme.CAPTION,
            viewport.plot_rect.width(),
        )
        width, right = text.measure_string_width(status_text, theme.CAPTION) + 10, viewport.width - 3
        yield Panel("cursor reading", QRectF(right - width, 2, width, 18), colors.well)
        yield Label(
            "cursor reading", right - 5, 11, (text.Run(status_text, theme.CAPTION, colors.text),), (1, 0.5)
        )

    def _move_cursor(self, editor: PointEditor, viewport: Viewport2D, dx: int, dy: int) -> str:
        x, y = self._get_cursor_data_coordinates(viewport)
        self._cursor = (
            _compute_next_grid_value(viewport.x, x, dx),
            _compute_next_grid_value(viewport.y, y, dy),
        )
        point_index = find_nearest_point_index(
            editor.point_pixel_positions, self._compute_cursor_pixel_position(viewport), _HIT_RADIUS
        )
        self._store.set_hovered_row(
            None if point_index is None else editor.get_table_row_of_point(point_index)
        )
        return self._format_cursor_coordinates(viewport)

    def _move_point(self, editor: PointEditor, viewport: Viewport2D, dx: int, dy: int) -> str:
        if (point_index := self._find_hovered_or_cursor_point_index(editor, viewport)) is None:
            return _NO_POINT_MESSAGE
        if not editor.check_points_editable_or_report_why(is_adding=False):
            return ""
        if dx and not editor.can_move_horizontally:
            has_predictor = bool(self._store.state.model.predictor_names)
            return f"With {'a derived' if has_predictor else 'no'} predictor, a point moves only up and down"
        x, y = viewport.unproject_to_data(QPointF(*editor.point_pixel_positions[point_index]))
        self.set_cursor_position(
            viewport,
            QPointF(
                *viewport.project_to_pixels(
                    x + dx * _compute_arrow_key_step(viewport.x), y + dy * _compute_arrow_key_step(viewport.y)
                )
            ),
        )
        self._store.set_hovered_row(editor.get_table_row_of_point(point_index))
        edit = editor.make_move_point_edit(
            point_index, self._compute_cursor_pixel_position(viewport), moves_x=bool(dx), moves_y=bool(dy)
        )
        self._store.apply_debounced_edit(edit, "Move a point")
        return f"Moved to {self._format_cursor_coordinates(viewport)}"

    def _add_point_at_cursor(self, editor: PointEditor, viewport: Viewport2D) -> str:
        if not editor.check_points_editable_or_report_why(is_adding=True):
            return ""
        self._cursor = self._get_cursor_data_coordinates(viewport)
        state = self._store.state
        self._store.apply_edit(
            editor.make_add_points_edit([self._compute_cursor_pixel_position(viewport)]), "Add points"
        )
        self._store.set_hovered_row(state.source.data.row_count + state.overlay.added_count)
        return f"Added a point at {self._format_cursor_coordinates(viewport)}"

    def _delete_point_at_cursor(self, editor: PointEditor, viewport: Viewport2D) -> str:
        if (point_index := self._find_hovered_or_cursor_point_index(editor, viewport)) is None:
            return _NO_POINT_MESSAGE
        label = get_row_label_or_number(self._store.snapshot, editor.get_table_row_of_point(point_index))
        self._store.set_hovered_row(None)
        self._store.apply_edit(editor.make_delete_points_edit(np.array([point_index])), "Delete points")
        return f"Deleted {label}"

    def _find_hovered_or_cursor_point_index(self, editor: PointEditor, viewport: Viewport2D) -> int | None:
        """Return the index of the hovered point, or else of the point at the cursor, or None.

        Preferring the hovered point distinguishes coincident points.
        """
        snapshot = self._store.snapshot
        if isinstance(snapshot, Snapshot):
            for point_index in np.flatnonzero(
                snapshot.analysis.plotted_point_table_rows == self._store.hovered_row
            ):
                return int(point_index)
        return find_nearest_point_index(
            editor.point_pixel_positions, self._compute_cursor_pixel_position(viewport), _HIT_RADIUS
        )

    def _get_cursor_data_coordinates(self, viewport: Viewport2D) -> tuple[float, float]:
        return _recenter_if_outside_axis(viewport.x, self._cursor[0]), _recenter_if_outside_axis(
            viewport.y, self._cursor[1]
        )

    def _compute_cursor_pixel_position(self, viewport: Viewport2D) -> QPointF:
        return QPointF(*viewport.project_to_pixels(*self._get_cursor_data_coordinates(viewport)))

    def _format_cursor_coordinates(self, viewport: Viewport2D) -> str:
        return ", ".join(
            map(
                _format_axis_title_and_value,
                (viewport.x, viewport.y),
                self._get_cursor_data_coordinates(viewport),
                strict=True,
            )
        )


def _compute_arrow_key_step(axis: Axis) -> float:
    return 1.0 if axis.levels else round_up_to_1_2_5_step((axis.high - axis.low) / _STEPS_PER_AXIS)


def _compute_next_grid_value(axis: Axis, value: float, direction: int) -> float:
    """Return the next multiple of the step from `value` in `direction`, limited to the range of `axis`."""
    if not direction:
        return value
    step = _compute_arrow_key_step(axis)
    next_value = direction * (math.floor(direction * value / step + 1e-6) + 1) * step
    if axis.levels and not axis.contains_range(next_value, next_value):
        return value
    return min(max(next_value, axis.low), axis.high)


def _recenter_if_outside_axis(axis: Axis, value: float) -> float:
    """Return `value` if `axis` contains it, otherwise the grid value nearest the centre of `axis`."""
    tolerance = 1e-9 * (axis.high - axis.low)
    if axis.contains_range(value + tolerance, value - tolerance):
        return value
    return round(
        float(axis.fraction_to_value(0.5)) / _compute_arrow_key_step(axis)
    ) * _compute_arrow_key_step(axis)


def _format_axis_title_and_value(axis: Axis, value: float) -> str:
    if axis.levels:
        level = max(round(value), 0)
        return f"{axis.title[:30]} {axis.levels[level][:30] if level < len(axis.levels) else level + 1}"
    column = Column(axis.title, np.empty(0), kind=axis.kind)
    return f"{axis.title[:30]} {column.format_value(round_to_pixel_precision(value, axis))}"

"""Editing the data in the scatter plot: moving, adding, spraying and erasing points."""

import math

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.data.table import Column, DerivedName
from core.util.arrays import Index, Matrix
from core.workspace import changes
from core.workspace.model_slice import get_default_predictor_value
from core.workspace.snapshot import Snapshot
from gui.rendering.axis import Axis
from gui.rendering.viewport2d import Viewport2D
from gui.store.store import Edit, Store

# In pixels: the distance between sprayed points, and the standard deviation of their jitter.
_SPRAY_SPACING, _SPRAY_JITTER = 7.0, 11.0
_ERASER_RADIUS = 9.0
_rng = np.random.default_rng()


class PointEditor:
    """Converts pixel positions into edits of the data as it was when the editor was created."""

    def __init__(self, store: Store, viewport: Viewport2D) -> None:
        self._store, self._viewport, self._snapshot = store, viewport, store.snapshot

    @property
    def point_pixel_positions(self) -> Matrix:
        if not isinstance(snapshot := self._snapshot, Snapshot):
            return np.empty((0, 2))
        return self._viewport.project_to_pixels(
            snapshot.scatter_plot_model_slice.plotted_predictor_values[:, 0],
            snapshot.scatter_plot_model_slice.compute_response_adjusted_to_slice(
                snapshot.guess.conditioned_coefficients
            ),
        )

    def get_table_row_of_point(self, point_index: int) -> int:
        return int(self._fitted_snapshot.analysis.plotted_point_table_rows[point_index])

    @property
    def can_move_horizontally(self) -> bool:
        """Whether the x-axis shows a column that has cells to edit."""
        predictors = self._fitted_snapshot.scatter_plot_model_slice.axis_predictors
        return bool(self._snapshot.state.model.predictor_names) and not isinstance(
            predictors[0].name, DerivedName
        )

    def check_points_editable_or_report_why(self, is_adding: bool) -> bool:
        """Return whether points can be moved or added. If not, emit `store.failed` with the reason."""
        model = self._snapshot.state.model
        for name in (model.response_name, *model.predictor_names * is_adding):
            if isinstance(name, DerivedName):
                self._store.failed.emit(
                    f"Points cannot be {'added' if is_adding else 'moved'} here, as {name} is computed from "
                    "other cells. Edit the table instead."
                )
                return False
        if (
            isinstance(self._snapshot, Snapshot)
            and not self._snapshot.least_squares.design.response_transform
        ):
            self._store.failed.emit(
                "Points cannot be moved or added here, as this response cannot be back-transformed to one "
                "column."
            )
            return False
        return True

    def make_move_point_edit(
        self, point_index: int, position: QPointF, moves_x: bool = True, moves_y: bool = True
    ) -> Edit:
        """Return an edit that moves a point to `position`. A coordinate that is not moved is not rounded."""
        snapshot, row = self._fitted_snapshot, self.get_table_row_of_point(point_index)
        model_slice, response = snapshot.scatter_plot_model_slice, snapshot.state.model.response_name
        adjustment = (
            model_slice.compute_response_adjusted_to_slice(snapshot.guess.conditioned_coefficients)[
                point_index
            ]
            - snapshot.least_squares.design.response.values[model_slice.rows[point_index]]
        )
        moves_x = moves_x and self.can_move_horizontally
        all_cells = self._pixel_to_cell_values(position, adjustment)
        cells = {name: cell for name, cell in all_cells.items() if (moves_y if name == response else moves_x)}
        return lambda state: changes.with_edited_cells(state, row, cells)

    def make_add_points_edit(self, pixel_positions: list[QPointF]) -> Edit:
        fixed_values = (
            self._snapshot.scatter_plot_model_slice.fixed_predictor_values
            if isinstance(self._snapshot, Snapshot)
            else {}
        )
        if isinstance(self._snapshot, Snapshot) and (
            group_name := self._snapshot.scatter_plot_model_slice.group_by
        ):
            fixed_values = {
                **fixed_values,
                group_name: get_default_predictor_value(self._snapshot.least_squares.design, group_name),
            }
        fixed_cells = {
            name: _axis_value_to_cell_value(self._snapshot.table.get_column(name), value)
            for name, value in fixed_values.items()
        }
        rows = [
            fixed_cells | self._pixel_to_cell_values(pixel_position) for pixel_position in pixel_positions
        ]
        return lambda state: changes.with_appended_rows(state, rows)

    def make_delete_points_edit(self, point_indices: Index) -> Edit:
        rows = self._fitted_snapshot.analysis.plotted_point_table_rows[point_indices]
        return lambda state: changes.with_rows_deleted(state, rows)

    @property
    def _fitted_snapshot(self) -> Snapshot:
        assert isinstance(self._snapshot, Snapshot), "With no fit, no point is drawn."
        return self._snapshot

    def _pixel_to_cell_values(self, position: QPointF, adjustment: float = 0.0) -> dict[str, float | str]:
        snapshot, (x, y) = self._snapshot, self._viewport.unproject_to_data(position)
        model = snapshot.state.model
        y = round_to_pixel_precision(y - adjustment, self._viewport.y)
        if isinstance(snapshot, Snapshot) and snapshot.least_squares.design.response_transform:
            y = float(snapshot.least_squares.design.response_transform.to_original_units(np.array(y)))
        cells: dict[str, float | str] = {model.response_name: y}
        if model.predictor_names:
            column = (
                snapshot.scatter_plot_model_slice.axis_predictors[0]
                if isinstance(snapshot, Snapshot)
                else snapshot.table.get_column(model.predictor_names[0])
            )
            cells[column.name] = _axis_value_to_cell_value(
                column, round_to_pixel_precision(x, self._viewport.x)
            )
        return cells


class EditStroke:
    """One point-editing gesture, from the mouse press to the release."""

    def __init__(
        self, store: Store, viewport: Viewport2D, point_index: int | None, press_event: QMouseEvent
    ) -> None:
        self._store, self._viewport, self._editor = store, viewport, PointEditor(store, viewport)
        self._point_index, self._last_position = point_index, press_event.position()
        self._is_erasing = press_event.button() == Qt.MouseButton.RightButton
        self._can_write = not self._is_erasing and self._editor.check_points_editable_or_report_why(
            point_index is None
        )
        if self._is_erasing:
            self._erase_points_near(press_event.position())
        elif self._can_write and point_index is None:
            self._add_points([press_event.position()])

    def __call__(self, position: QPointF) -> None:
        """Erase, move or spray points at `position`, according to how the stroke began."""
        if self._is_erasing:
            self._erase_points_near(position)
        elif not self._can_write:
            return
        elif self._point_index is not None:
            self._store.apply_gesture_edit(
                self._editor.make_move_point_edit(self._point_index, position), "Move a point"
            )
        elif point_count := int(
            math.dist(position.toTuple(), self._last_position.toTuple()) // _SPRAY_SPACING
        ):
            path_positions = [
                self._last_position + (position - self._last_position) * ((i + 1) / point_count)
                for i in range(point_count)
            ]
            self._add_points(
                [
                    pixel_position + QPointF(*_rng.normal(0, _SPRAY_JITTER, 2))
                    for pixel_position in path_positions
                ]
            )
            self._last_position = position

    def _add_points(self, pixel_positions: list[QPointF]) -> None:
        self._store.apply_gesture_edit(self._editor.make_add_points_edit(pixel_positions), "Add points")

    def _erase_points_near(self, position: QPointF) -> None:
        if isinstance(self._store.snapshot, Snapshot):
            editor = PointEditor(self._store, self._viewport)  # Each deletion renumbers the points.
            point_indices = np.flatnonzero(
                _compute_pixel_distances(editor.point_pixel_positions, position) <= _ERASER_RADIUS
            )
            self._store.apply_gesture_edit(editor.make_delete_points_edit(point_indices), "Delete points")


def find_nearest_point_index(pixel_positions: Matrix, position: QPointF, max_distance: float) -> int | None:
    """Return the index of the pixel position nearest to `position`, or None beyond `max_distance`."""
    distances = _compute_pixel_distances(pixel_positions, position)
    return int(np.argmin(distances)) if len(pixel_positions) and distances.min() <= max_distance else None


def _compute_pixel_distances(pixel_positions: Matrix, position: QPointF) -> Matrix:
    return np.hypot(pixel_positions[:, 0] - position.x(), pixel_positions[:, 1] - position.y())


def round_to_pixel_precision(value: float, axis: Axis) -> float:
    """Return `value` rounded to the precision that the pointer can resolve on `axis`."""
    span = min(axis.high - axis.low, value if axis.is_log else math.inf)
    return round(float(value), 3 - math.floor(math.log10(span)))


def _axis_value_to_cell_value(column: Column, value: float) -> float | str:
    return value if column.is_numeric else column.levels[min(max(round(value), 0), len(column.levels) - 1)]

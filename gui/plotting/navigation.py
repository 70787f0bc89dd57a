"""Navigation in a plot: rotating and zooming a 3D view, and stepping through the rows."""

from dataclasses import replace

import numpy as np

from core.util.arrays import Index, Matrix
from core.workspace.state import Camera
from gui.widgets.keys import get_next_item_cyclically

_ZOOM_RANGE = (0.5, 6.0)
DEGREES_PER_KEY = 5


def compute_rotated_camera(camera: Camera, dx_degrees: float, dy_degrees: float) -> Camera:
    return Camera(
        (camera.azimuth - dx_degrees) % 360, min(max(camera.elevation + dy_degrees, 0), 90), camera.zoom
    )


def compute_zoomed_camera(camera: Camera, factor: float) -> Camera:
    return replace(camera, zoom=float(np.clip(camera.zoom * factor, *_ZOOM_RANGE)))


def find_next_row_by_x_position(
    pixel_positions: Matrix, rows: Index, current_row: int | None, step: int
) -> int | None:
    """Return the row after `current_row` from left to right (reversed if `step` is −1), wrapping around."""
    order: list[int] = rows[np.argsort(pixel_positions[:, 0], kind="stable")][::step].tolist()
    return get_next_item_cyclically(order, current_row)

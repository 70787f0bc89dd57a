"""The interface that every plot implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QMouseEvent

from core.data.table import Column
from core.util.arrays import Index, Matrix
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting.legend import LegendEntry
from gui.rendering.axis import Axis
from gui.rendering.limit_clipping import compute_inside_rect_mask
from gui.rendering.marks import Mark
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import BoundingBox, Viewport3D
from gui.runtime.message import MessageLike
from gui.store.store import Store

# Called with each pointer position until the button is released.
type DragHandler = Callable[[QPointF], None]
# Both coordinates of a point that lies outside the user's limits. No pointer reaches it.
HIDDEN_COORDINATE = -1e6


class Plot[Frame: (Viewport2D, Viewport3D)](ABC):
    """A plot as pure functions of a snapshot. The canvas handles axes, orbiting, hover and rendering."""

    # Replaces the view's heading if not empty.
    title: ClassVar[str] = ""
    # A reading aid, shown if the view is wide enough.
    hint: ClassVar[str] = ""
    # The names of the axes that take the user's limits.
    adjustable_axes: ClassVar[str] = "xy"

    @abstractmethod
    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return the axes. `snapshot` is that of the gesture's start, so they are fixed during a gesture."""

    @abstractmethod
    def build_marks(self, snapshot: Snapshot, viewport: Frame) -> Iterable[Mark]: ...

    @abstractmethod
    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Frame) -> Matrix:
        """Return the pixel position of each row of `get_plotted_design_rows`, for hovering and brushing."""

    def compute_point_pixels_hiding_clipped(self, snapshot: Snapshot, viewport: Frame) -> Matrix:
        """Return `compute_point_pixel_positions`, with `HIDDEN_COORDINATE` for points outside the limits."""
        positions = self.compute_point_pixel_positions(snapshot, viewport)
        if not viewport.needs_clipping:
            return positions
        if isinstance(viewport, Viewport3D):
            return np.nan_to_num(positions, nan=HIDDEN_COORDINATE)
        return np.where(
            compute_inside_rect_mask(positions, viewport.plot_rect)[:, np.newaxis],
            positions,
            HIDDEN_COORDINATE,
        )

    def get_log_scale_columns(self, snapshot: Snapshot) -> Mapping[str, Column]:
        """Return the plotted values by axis name, for each axis on which the marks can follow a log scale."""
        return {}

    def get_plotted_design_rows(self, snapshot: Snapshot) -> Index:
        """Return the indices of the design rows that are drawn as points."""
        return snapshot.analysis.points.rows

    def get_plotted_table_rows(self, snapshot: Snapshot) -> Index:
        return snapshot.least_squares.design.to_table_row_indices(self.get_plotted_design_rows(snapshot))

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return []

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        """Return the text needed to interpret the plot correctly. It is shown at any view size."""
        return ""

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        return [f"residual {format_number(snapshot.guess.unweighted_point_residuals[point_index])}"]

    def build_hover_marks(self, snapshot: Snapshot, viewport: Frame, point_index: int) -> Iterable[Mark]:
        """Return the marks to show for the hovered point, in addition to its ring."""
        return ()

    def build_pointer_marks(self, snapshot: Snapshot, viewport: Frame) -> Iterable[Mark]:
        """Return the marks to show only while the pointer is over the plot, such as secondary handles."""
        return ()

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Frame, event: QMouseEvent
    ) -> DragHandler | None:
        """Handle the mouse press `event`. Return a drag handler, or None to leave it to the canvas."""
        return None

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Frame, position: QPointF) -> bool:
        return False

    def get_tooltip_at(self, snapshot: Snapshot, viewport: Frame, position: QPointF) -> str:
        """Return the tooltip of a mark at `position` that is not a data point, or ""."""
        return ""

    def cycle_option_on_enter_key(self, store: Store) -> str:
        """Handle Enter in a plot with options that no control offers. Return the option's text, or ""."""
        return ""


class PlotOverlay(Protocol):
    """Marks that a canvas adds to whichever plot it shows."""

    def insert_marks(
        self, marks: list[Mark], snapshot: Snapshot, plot: Plot[Any], viewport: Viewport2D | Viewport3D
    ) -> list[Mark]:
        """Return the plot's `marks`, of which the first is the backdrop, with the overlay's among them."""

    def build_legend(self, snapshot: Snapshot, plot: Plot[Any]) -> list[LegendEntry]: ...


class PlotWithoutRows[Frame: (Viewport2D, Viewport3D)](Plot[Frame]):
    """A plot in which no mark represents a data row."""

    def get_plotted_design_rows(self, snapshot: Snapshot) -> Index:
        return np.empty(0, dtype=np.intp)

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Frame) -> Matrix:
        return np.empty((0, 2))


class Plot3D(Plot[Viewport3D]):
    box: BoundingBox
    camera_presets: ClassVar[Mapping[str, Camera]]
    adjustable_axes: ClassVar[str] = ""

    def compute_point_xyz_in_data_units(self, snapshot: Snapshot) -> Matrix:
        """Return the plotted rows as [point, xyz] in data units. Required with `adjustable_axes`."""
        return np.empty((0, 3))

    @abstractmethod
    def get_default_camera(self, snapshot: Snapshot) -> Camera: ...

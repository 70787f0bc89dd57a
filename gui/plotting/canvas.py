"""The widget that displays a plot: its axes, its renderer, and its mouse and key handling."""

import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QHideEvent, QKeyEvent, QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from core.util.cache import LruCache
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera, DataOrigin, State
from gui.plotting import annotations, navigation, rows_outside
from gui.plotting.axis_limits import AdjustableAxis
from gui.plotting.brush import SelectionBrush
from gui.plotting.canvas_axes import CanvasAxes
from gui.plotting.canvas_keys import CanvasKeyHandler
from gui.plotting.highlight import Highlighter
from gui.plotting.limit_editor import PAN_GESTURE, ZOOM_GESTURE, NavigationTarget
from gui.plotting.model_slices import DRAWING_AXES
from gui.plotting.navigator import Navigator
from gui.plotting.plot import HIDDEN_COORDINATE, DragHandler, Plot, Plot3D, PlotOverlay
from gui.plotting.point_editing import EditStroke, find_nearest_point_index
from gui.plotting.row_binning import RowBinner
from gui.plotting.view_registry import VIEWS
from gui.rendering.axis import Axis
from gui.rendering.limit_clipping import clip_marks_to_limits
from gui.rendering.marks import CachedLayer, Mark
from gui.rendering.surface import GLSurface, PainterSurface
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D
from gui.runtime.exceptions import catch_exceptions, log_and_describe_exception
from gui.store.store import Store
from gui.style import theme
from gui.widgets.focus import build_focus_ring_if_focused
from gui.widgets.tooltips import set_tooltip

_DEGREES_PER_PIXEL = 0.4
# A handle on the plot's edge can be pressed this many pixels outside it.
_HANDLE_MARGIN = 13


class Canvas(QWidget):
    def __init__(
        self, store: Store, view_name: str, use_gl: bool, is_editable: bool = False, key_suffix: str = ""
    ) -> None:
        """`key_suffix` separates the limits of this plot from those of the view's other plots."""
        super().__init__()
        self._store, self._view_name, self._is_editable = store, view_name, is_editable
        self.plot: Plot[Any] | None = None
        self.overlay: PlotOverlay | None = None
        # In presentation mode, a drag that misses its point must not add points.
        self.is_presentation_mode = False
        self.message, self._is_hovered, self._has_pointer = "", False, False
        self._axes = CanvasAxes(self)
        self._has_compressed_bulk = self._is_range_moving = False
        self._analysis_token: object = None
        self._drag: DragHandler | None = None
        self._brush: SelectionBrush | None = None
        self.row_binner = RowBinner(store, self)
        self.row_binner.changed.connect(self.schedule_repaint)
        self._default_camera_cache: LruCache[Camera] = LruCache(1)
        self._key_handler = CanvasKeyHandler(store)
        self._axes.animation.valueChanged.connect(self.schedule_repaint)
        self.surface_2d: PainterSurface = self._attach_rendering_surface(PainterSurface(self.build_marks))
        self.surface_3d: QWidget = self.surface_2d
        if use_gl:
            self.surface_3d = self._attach_rendering_surface(GLSurface(self.build_marks))
        self.navigator = Navigator(
            self, store, view_name + key_suffix, self.build_navigation_target, self.schedule_repaint
        )
        self.navigator.pinched_in_3d.connect(self._zoom_camera_if_3d)
        self.setAccessibleName(VIEWS[view_name].title)
        self.setAccessibleDescription(VIEWS[view_name].description)
        self.setMouseTracking(True)
        # A click must not take the keyboard focus from a slider.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(160, 90)
        store.hover_changed.connect(self.schedule_repaint)
        store.interrupted.connect(self._cancel_drag)
        self._highlight = Highlighter.get_or_create_for_store(store)
        self._highlight.changed.connect(self.schedule_repaint)

    def show_plot_or_message(self, content: Plot[Any] | str) -> None:
        """Display `content`, which is a plot or a placeholder message."""
        snapshot = self._store.snapshot
        plot, self.message = (None, content) if isinstance(content, str) else (content, "")
        if plot is not self.plot:
            self._default_camera_cache = LruCache(1)
        axes: tuple[Axis, ...] = ()
        self.plot, self._axes.default = plot, ()
        if plot and isinstance(snapshot, Snapshot):
            self._axes.default = plot.build_axes(snapshot.gesture_start_snapshot)
            axes = self._axes.build_axes_under_limits(
                plot, snapshot, self.navigator.editor.limits, AdjustableAxis.build_axis_with_user_limits
            )
        is_navigating = self._store.gesture_name in (ZOOM_GESTURE, PAN_GESTURE)
        self._is_range_moving = is_navigating and axes != self._axes.target and not isinstance(plot, Plot3D)
        self._axes.set_target_axes(axes, self.isVisible() and not is_navigating)
        if plot is None:
            self.row_binner.cancel_jobs_and_release_rows()
        token = snapshot.analysis.cache_token if isinstance(snapshot, Snapshot) else None
        self.surface_2d.is_cache_stale |= token is not self._analysis_token and not self._store.is_in_gesture
        self._analysis_token = token
        active_surface = self.surface_3d if isinstance(plot, Plot3D) else self.surface_2d
        for surface in {self.surface_2d, self.surface_3d}:
            surface.setVisible(surface is active_surface)
        active_surface.update()
        if plot is None or self._axes.has_user_limits:
            self._has_compressed_bulk = False
        elif not self._store.is_in_gesture:
            target = self.build_navigation_target()
            self._has_compressed_bulk = bool(target and target.find_bulk_bounds and target.find_bulk_bounds())
        self._update_navigation_buttons()

    def build_navigation_target(self, position: QPointF | None = None) -> NavigationTarget | None:
        """Return the axes and rectangle that zoom and pan act on, or None if there are none."""
        snapshot, plot, viewport = self._store.snapshot, self.plot, self.viewport
        if not (plot and plot.adjustable_axes and viewport and isinstance(snapshot, Snapshot)):
            return None
        has_rows = len(plot.get_plotted_design_rows(snapshot)) > 0
        full_viewport = self._build_viewport(
            self._axes.build_axes_under_limits(
                plot, snapshot, self.navigator.editor.limits, AdjustableAxis.build_unzoomed_axis
            )
        )
        return NavigationTarget(
            self._axes.list_adjustable_axes(plot, snapshot),
            viewport.plot_rect if isinstance(viewport, Viewport2D) else None,
            partial(rows_outside.find_selection_bounds, snapshot, plot, full_viewport) if has_rows else None,
            partial(rows_outside.find_bounds_excluding_far_rows, snapshot, plot, full_viewport)
            if has_rows
            else None,
            is_editing_points=self.point_editing_viewport is not None,
            pans_with_left_button=not has_rows and type(plot).create_drag_handler is Plot.create_drag_handler,
        )

    @property
    def is_showing_current_fit(self) -> bool:
        """Whether the plot belongs to the current fit.

        The view grid may resize a view before it is redrawn.
        """
        snapshot = self._store.snapshot
        return isinstance(snapshot, Snapshot) and snapshot.analysis.cache_token is self._analysis_token

    def schedule_repaint(self) -> None:
        self.surface_2d.update()
        self.surface_3d.update()

    @property
    def viewport(self) -> Viewport2D | Viewport3D | None:
        snapshot, size = self._store.snapshot, (self.width(), self.height())
        if not isinstance(snapshot, Snapshot):
            is_editing = self._is_editable and snapshot.state.display.editing
            return Viewport2D(*DRAWING_AXES, *size) if is_editing else None
        return self._build_viewport(self._axes.interpolate_current_axes()) if self.plot else None

    @property
    def point_editing_viewport(self) -> Viewport2D | None:
        """The 2D viewport while its points can be edited, otherwise None."""
        viewport = self.viewport if self._is_editable and self._store.state.display.editing else None
        return viewport if isinstance(viewport, Viewport2D) else None

    @property
    def camera(self) -> Camera:
        snapshot = self._store.snapshot
        assert isinstance(self.plot, Plot3D) and isinstance(snapshot, Snapshot)
        if camera := snapshot.state.display.cameras.get(self._view_name):
            return camera
        # Choosing it builds the axes, which every frame of a gesture would otherwise repeat.
        start_snapshot = snapshot.gesture_start_snapshot
        return self._default_camera_cache.get_or_compute(
            weakref.ref(start_snapshot), partial(self.plot.get_default_camera, start_snapshot)
        )

    def make_camera_edit(self, camera: Camera | None) -> Callable[[State], State]:
        """Return an edit that sets this view's camera. A `camera` of None restores the default."""

        def with_view_camera(state: State) -> State:
            other_cameras = {
                name: other_camera
                for name, other_camera in state.display.cameras.items()
                if name != self._view_name
            }
            return state.with_display(cameras=other_cameras | ({self._view_name: camera} if camera else {}))

        return with_view_camera

    def build_marks(self) -> list[Mark]:
        """Return the plot's marks, the keyboard editing cursor and the focus ring."""
        cursor_marks = (
            self._key_handler.point_editor.build_marks(editable_viewport)
            if self.hasFocus() and (editable_viewport := self.point_editing_viewport)
            else ()
        )
        return [
            *self._build_plot_selection_and_hover_marks(),
            *cursor_marks,
            *build_focus_ring_if_focused(self),
        ]

    def _build_plot_selection_and_hover_marks(self) -> list[Mark]:
        snapshot, viewport, colors = self._store.snapshot, self.viewport, theme.current
        backdrop = CachedLayer(
            "backdrop", (viewport, colors), viewport.build_marks if viewport else list, colors.card
        )
        if self.plot is None or viewport is None or not isinstance(snapshot, Snapshot):
            return [backdrop, *annotations.build_centered_message_marks(self.message, self.size())]
        try:
            free_width = self._get_x_title_span(viewport)[0] - 8
            plot_marks = self.plot.build_marks(
                self._highlight.with_target_display_options_enabled(snapshot), viewport
            )
            plot_marks = self.row_binner.replace_row_layer_with_all_row_marks(
                snapshot, plot_marks, free_width
            )
            marks = [backdrop, *clip_marks_to_limits(plot_marks, viewport)]
            if self._has_pointer:
                marks += clip_marks_to_limits(self.plot.build_pointer_marks(snapshot, viewport), viewport)
            if self.overlay:
                marks = self.overlay.insert_marks(marks, snapshot, self.plot, viewport)
            if self._is_range_moving:
                marks = [CachedLayer("backdrop", colors, list, colors.card), *_expand_cached_layers(marks)]
            if viewport.needs_clipping:
                marks += rows_outside.build_outside_row_marks(snapshot, self.plot, viewport, free_width)
            marks += list(self._highlight.build_dimming_and_halo_marks(marks, QRectF(self.rect())))
            rings = annotations.build_selected_point_marks(snapshot, self.plot, viewport)
            marks += self.row_binner.build_selection_marks_for_all_rows(
                snapshot, clip_marks_to_limits(rings, viewport)
            )
            marks += annotations.build_selection_rect_marks(self.navigator.zoom_rect)
            if self._brush:
                marks += annotations.build_selection_rect_marks(self._brush.rect)
            if (row := self._store.hovered_row) is not None:
                hover_snapshot = annotations.with_table_row_among_plotted_points(snapshot, self.plot, row)
                if not self._is_row_outside_axis_limits(hover_snapshot, viewport, row):
                    marks += annotations.build_hover_marks(
                        hover_snapshot, self.plot, viewport, row, self._is_hovered
                    )
            return marks
        except Exception as error:  # An exception in one view must not stop the others.
            return [
                CachedLayer("backdrop", colors, list, colors.card),
                *annotations.build_centered_message_marks(log_and_describe_exception(error), self.size()),
            ]

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        for surface in (self.surface_2d, self.surface_3d):
            surface.setGeometry(self.rect())
        self._update_navigation_buttons()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Start a handle drag, a point edit, a camera orbit or a row selection."""
        snapshot, viewport = self._store.snapshot, self.viewport
        if viewport is None or self._drag:
            self._store.results.allow_failed_tasks_to_retry()
            return
        if (
            self.plot
            and isinstance(snapshot, Snapshot)
            and _can_grab_drag_handles_at(viewport, event.position())
        ):
            self._drag = self.plot.create_drag_handler(self._store, snapshot, viewport, event)
        if self._drag is None and (editable_viewport := self.point_editing_viewport):
            is_move_only = self.is_presentation_mode and snapshot.state.source.origin is not DataOrigin.DRAWN
            point_index = self._find_point_index_near(event.position(), 20 if is_move_only else 8)
            if point_index is None and is_move_only:
                return
            self._drag = EditStroke(self._store, editable_viewport, point_index, event)
        if (
            self._drag is None
            and self.plot
            and isinstance(snapshot, Snapshot)
            and event.button() == Qt.MouseButton.LeftButton
        ):
            row = self._find_table_row_near(event.position())
            if isinstance(viewport, Viewport3D) and not event.modifiers():
                self._drag = self._make_camera_orbit_handler(viewport.camera, event.position())
                # A press on a point without a subsequent move is a click.
                self._brush = (
                    SelectionBrush(self._store, snapshot, self.plot, viewport, event, row)
                    if row is not None
                    else None
                )
            else:
                self._drag = self._brush = SelectionBrush(
                    self._store, snapshot, self.plot, viewport, event, row
                )
        self._store.set_hovered_row(None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Continue the drag, or else update the hovered row, the tooltip and the cursor."""
        snapshot, viewport = self._store.snapshot, self.viewport
        if self._drag:
            self.schedule_repaint()
            return self._drag(event.position())
        row, cursor_shape = (
            None,
            Qt.CursorShape.CrossCursor if self.point_editing_viewport else Qt.CursorShape.ArrowCursor,
        )
        if self.plot and viewport and isinstance(snapshot, Snapshot):
            set_tooltip(self, self.plot.get_tooltip_at(snapshot, viewport, event.position()))
            if _can_grab_drag_handles_at(viewport, event.position()) and self.plot.has_drag_handle_at(
                snapshot, viewport, event.position()
            ):
                cursor_shape = Qt.CursorShape.SizeAllCursor
            elif (row := self._find_table_row_near(event.position())) is None and isinstance(
                viewport, Viewport3D
            ):
                cursor_shape = Qt.CursorShape.OpenHandCursor
        self.setCursor(cursor_shape)
        self._is_hovered = True
        self._set_pointer_inside(True)
        return self._store.set_hovered_row(row)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """End the drag, committing any row selection."""
        if self._drag and not event.buttons():
            brush, self._brush = self._brush, None
            if brush and (brush is self._drag or not self._store.is_in_gesture):
                brush.commit_selection()
            self._drag = None
            self._store.end_gesture()
            self.schedule_repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Reset the camera in 3D. In 2D, treat the event as a press."""
        if isinstance(self.viewport, Viewport3D):
            self._store.apply_edit(self.make_camera_edit(None), "")
        else:
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom the camera in 3D. In 2D, propagate the event."""
        if isinstance(self.viewport, Viewport3D):
            self.zoom_camera(1.001 ** event.angleDelta().y())
        else:
            event.ignore()  # Lets the parent scroll stacked views.

    def _zoom_camera_if_3d(self, factor: float) -> None:
        if isinstance(self.viewport, Viewport3D):
            self.zoom_camera(factor)

    def zoom_camera(self, factor: float) -> None:
        self._store.apply_debounced_edit(
            self.make_camera_edit(navigation.compute_zoomed_camera(self.camera, factor)), ZOOM_GESTURE
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._key_handler.handle_key_press(self, event):
            self._is_hovered = True
            self.schedule_repaint()
        else:
            event.ignore()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.schedule_repaint()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.leaveEvent(event)
        self.schedule_repaint()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Cancel any drag or navigation gesture."""
        self._cancel_drag()
        self.navigator.cancel_gesture()

    def leaveEvent(self, event: QEvent) -> None:
        """Clear the hovered row."""
        self._is_hovered = False
        self._set_pointer_inside(False)
        self._store.set_hovered_row(None)

    def _set_pointer_inside(self, is_inside: bool) -> None:
        if is_inside != self._has_pointer:
            self._has_pointer = is_inside
            self.schedule_repaint()

    def _attach_rendering_surface[Surface: QWidget](self, surface: Surface) -> Surface:
        surface.setParent(self)
        surface.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        surface.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return surface

    def _build_viewport(self, axes: tuple[Axis, ...]) -> Viewport2D | Viewport3D:
        size = self.width(), self.height()
        if isinstance(self.plot, Plot3D):
            x, y, z = axes
            return _get_cached_equal_viewport(Viewport3D(x, y, z, *size, self.plot.box, self.camera))
        x, y = axes
        return _get_cached_equal_viewport(Viewport2D(x, y, *size))

    def _update_navigation_buttons(self) -> None:
        is_zoomed = self._axes.has_user_limits
        viewport = self.viewport if is_zoomed or self._has_compressed_bulk else None
        self.navigator.controls.update_buttons(
            is_zoomed,
            self._has_compressed_bulk,
            bool(self.plot and self.plot.adjustable_axes and not self.is_presentation_mode),
            self.width() - self._get_x_title_span(viewport)[1] - 6 if viewport else 0,
        )

    def _get_x_title_span(self, viewport: Viewport2D | Viewport3D) -> tuple[float, float]:
        """Return the pixels between which the bottom line is in use. In 3D, that is its central half."""
        return (
            viewport.x_title_span
            if isinstance(viewport, Viewport2D)
            else (0.25 * self.width(), 0.75 * self.width())
        )

    def _is_row_outside_axis_limits(
        self, snapshot: Snapshot, viewport: Viewport2D | Viewport3D, row: int
    ) -> bool:
        if self.plot is None or not viewport.needs_clipping:
            return False
        positions = self.plot.compute_point_pixels_hiding_clipped(snapshot, viewport)
        return bool((positions[self.plot.get_plotted_table_rows(snapshot) == row] == HIDDEN_COORDINATE).any())

    def _make_camera_orbit_handler(self, start_camera: Camera, start_position: QPointF) -> DragHandler:
        def rotate_camera(position: QPointF) -> None:
            angles = (position - start_position) * _DEGREES_PER_PIXEL
            self._store.apply_gesture_edit(
                self.make_camera_edit(
                    navigation.compute_rotated_camera(start_camera, angles.x(), angles.y())
                ),
                "Orbit",
            )

        return rotate_camera

    def _find_point_index_near(self, position: QPointF, max_distance: float = 8) -> int | None:
        snapshot = self._store.snapshot
        if self.plot is None or not isinstance(snapshot, Snapshot):
            return None
        return find_nearest_point_index(
            self.plot.compute_point_pixels_hiding_clipped(snapshot, self.viewport), position, max_distance
        )

    def _find_table_row_near(self, position: QPointF) -> int | None:
        snapshot = self._store.snapshot
        if self.plot is None or not isinstance(snapshot, Snapshot):
            return None
        if self.row_binner.is_showing_all_rows:
            return self.row_binner.find_table_row_near(position, 8)
        point_index = self._find_point_index_near(position)
        return None if point_index is None else int(self.plot.get_plotted_table_rows(snapshot)[point_index])

    def _cancel_drag(self) -> None:
        self._drag = self._brush = None


def _expand_cached_layers(marks: list[Mark]) -> Iterator[Mark]:
    """Yield `marks` with each layer's contents in its place. An image that is used once only adds time."""
    for mark in marks:
        yield from mark.build_marks() if isinstance(mark, CachedLayer) else [mark]


def _can_grab_drag_handles_at(viewport: Viewport2D | Viewport3D, position: QPointF) -> bool:
    """Return False beside a zoomed plot, where a handle would be clipped."""
    if isinstance(viewport, Viewport3D) or not viewport.needs_clipping:
        return True
    return viewport.plot_rect.adjusted(
        -_HANDLE_MARGIN, -_HANDLE_MARGIN, _HANDLE_MARGIN, _HANDLE_MARGIN
    ).contains(position)


@lru_cache(maxsize=16)
def _get_cached_equal_viewport(viewport: Any) -> Any:
    """Return a cached viewport equal to `viewport`, so that its computed layout is reused."""
    return viewport

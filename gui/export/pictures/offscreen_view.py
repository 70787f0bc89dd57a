"""Offscreen views with their own store, so that an export does not modify the window."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication, QEvent, QSize, Qt, QVariantAnimation
from PySide6.QtWidgets import QAbstractScrollArea, QWidget

from core.workspace.snapshot import Snapshot
from gui.export.pictures.axis_ranges import apply_axis_ranges
from gui.export.pictures.control_hider import ControlHider
from gui.export.pictures.export_request import LAYOUT, SCENE, WINDOW, ImageExportRequest
from gui.panels.equation_bar import EquationBar
from gui.plotting.view_registry import VIEWS
from gui.presentation.offscreen_slide import create_offscreen_slide_after_cues
from gui.presentation.slide import Slide
from gui.rendering.recording import Drawing, record_widget_painting
from gui.runtime.exceptions import reraise_first_caught_exception_on_exit
from gui.store.layouts import MIN_TILED_WINDOW_SIZE, get_view_rects
from gui.store.store import EXPORT_GESTURE, Edit, Store
from gui.style import theme
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail
from gui.views.view_grid import ViewContainer, ViewGrid
from gui.widgets.box_layouts import make_vbox, wrap_layout_in_widget

# (default, minimum) sizes. Text is scaled up above the default size and down below the minimum.
_VIEW_SIZES = QSize(800, 540), QSize(320, 240)
_LAYOUT_SIZES = QSize(1280, 720), QSize(900, 520)
# Each pass resolves one more level of nested layouts.
_LAYOUT_PASS_COUNT = 4


class OffscreenView:
    """The offscreen widget of an export request.

    `live_grid` is the window's view grid, which holds the displayed data that is not in `State`.
    """

    def __init__(self, request: ImageExportRequest, live_grid: ViewGrid | None = None) -> None:
        self._request, self._size, self._theme = request, QSize(*request.size), theme.current
        # They are applied once the plots exist, which may take a job.
        self._pending_axis_ranges = request.axis_ranges
        with self.use_export_theme():
            # A widget accepts a palette and a style sheet in the same way as the application.
            self._style_source = QWidget()
            theme.apply_theme(self._style_source, theme.THEMES[request.theme])
            self.widget, self.store = self._create_widget_and_store(live_grid)
            self._control_hider = ControlHider(self.widget)

    def show_offscreen(self) -> None:
        """Style, size and show the widget. Separate from construction, because each takes several frames."""
        with self.use_export_theme():
            self.widget.setPalette(self._style_source.palette())
            self.widget.setStyleSheet(self._style_source.styleSheet() + self.widget.styleSheet())
            self._scale = self._resize_widget_and_return_scale()
            self.widget.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
            self.widget.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
            # Avoids painting a widget that is not on screen.
            self.widget.setUpdatesEnabled(False)
            self.widget.show()

    @contextmanager
    def use_export_theme(self) -> Iterator[None]:
        """Activate the export's theme.

        The theme is global, so no event may reach the window in this block.
        """
        with theme.use_theme_temporarily(self._theme), reraise_first_caught_exception_on_exit():
            yield
            self._theme = theme.current

    def apply_animation_frame_edit(self, edit: Edit) -> None:
        """Apply `edit`. All frames belong to one gesture, so the axis limits stay fixed."""
        with self.use_export_theme():
            self.store.apply_gesture_edit(edit, EXPORT_GESTURE)

    def record_paint_commands_if_idle(self) -> Drawing | None:
        """Return a recording of the widget, or None while a background job is running."""
        with self.use_export_theme():
            self.store.sync_notation_and_emit_changed()
            self._hide_controls_and_flush_layout()
            if self.store.jobs.is_busy:
                return None
            if axis_ranges := self._pending_axis_ranges:
                self._pending_axis_ranges = ()
                apply_axis_ranges(self.widget, axis_ranges)
                return None
            is_view = self._request.subject not in (LAYOUT, WINDOW)
            background = theme.current.card if is_view else theme.current.window
            self.widget.setUpdatesEnabled(True)
            drawing = record_widget_painting(self.widget, self._size, self._scale, background)
            self.widget.setUpdatesEnabled(False)
            # A plot starts to bin its rows when it is painted, since only then is its resolution known.
            return None if self.store.jobs.is_busy else drawing

    def close(self) -> None:
        """Close the widget, stop the store's jobs, and schedule both for deletion."""
        with self.use_export_theme():
            self.widget.close()
            self.store.stop_timer_and_jobs()
        for qt_object in (self.widget, self.store, self._style_source):
            qt_object.deleteLater()

    def _create_widget_and_store(self, live_grid: ViewGrid | None) -> tuple[QWidget, Store]:
        request = self._request
        if request.subject == SCENE:
            scene = create_offscreen_slide_after_cues(request.state.scenes, request.scene_index or 0)
            return scene, scene.store
        if request.subject == WINDOW:
            assert request.window_factory
            return request.window_factory(request.state, request.use_gl, request.theme)
        store = Store(request.state)
        store.results.is_blocking = live_grid is None
        theme.set_measurement_notation(request.state.display.measurement)
        if request.subject == LAYOUT:
            tiles = ViewContainer(store, request.use_gl)
            tiles.arrange_views(get_view_rects(request.state))
            layout = make_vbox(EquationBar(store), tiles, spacing=10, margins=(10, 10, 10, 10))
            layout.setStretch(1, 1)
            widget = wrap_layout_in_widget(layout)
        else:
            widget = wrap_layout_in_widget(
                make_vbox(VIEWS[request.subject].import_view_class()(store, request.use_gl))
            )
        if live_grid:
            _copy_parameter_trail(live_grid, store)
        return widget, store

    def _resize_widget_and_return_scale(self) -> float:
        """Resize the widget for the requested image size and return the scale factor."""
        if self._request.subject == SCENE:
            assert isinstance(self.widget, Slide)
            return self.widget.lay_out_for_size_and_return_scale(self._size)
        default_size, min_size = _LAYOUT_SIZES if self._request.subject in (LAYOUT, WINDOW) else _VIEW_SIZES
        is_window = self._request.subject == WINDOW
        min_size = min_size.expandedTo(
            QSize(*MIN_TILED_WINDOW_SIZE) if is_window else self.widget.minimumSize()
        )
        scale = min(
            max(self._compute_scale_to_fit_image(default_size), 1), self._compute_scale_to_fit_image(min_size)
        )
        self.widget.setFixedSize(self._size / scale)
        return scale

    def _compute_scale_to_fit_image(self, size: QSize) -> float:
        """Return the largest factor by which `size` can be scaled and still fit in the image."""
        return min(self._size.width() / size.width(), self._size.height() / size.height())

    def _hide_controls_and_flush_layout(self) -> None:
        for _ in range(_LAYOUT_PASS_COUNT):
            if self._request.subject != WINDOW:
                for view in self.widget.findChildren(QWidget, "card"):
                    self._control_hider.hide_controls(view)
            for widget in (self.widget, *self.widget.findChildren(QWidget)):
                if widget.layout():
                    QCoreApplication.sendPostedEvents(widget, QEvent.Type.LayoutRequest)
                elif isinstance(widget, QAbstractScrollArea):
                    # It resizes its contents and shows or hides its scroll bars through posted events.
                    QCoreApplication.sendPostedEvents(widget.viewport(), QEvent.Type.LayoutRequest)
                    QCoreApplication.sendPostedEvents(widget, QEvent.Type.MetaCall)
                    QCoreApplication.sendPostedEvents(widget, QEvent.Type.LayoutRequest)
        for area in self.widget.findChildren(QAbstractScrollArea):
            for widget in (area, area.viewport()):  # Under a style sheet, a palette is not inherited.
                widget.setPalette(self._style_source.palette())
        for animation in self.widget.findChildren(QVariantAnimation):
            animation.stop()


def _copy_parameter_trail(live_grid: ViewGrid, store: Store) -> None:
    """Copy the guess's trail and descent trajectory from `live_grid` to `store`."""
    if isinstance(store.snapshot, Snapshot):
        source, target = (
            ParameterTrail.get_or_create_for_store(live_grid.store),
            ParameterTrail.get_or_create_for_store(store),
        )
        target.update_history_from_snapshot(store.snapshot)
        target.history = source.history.copy()
        target.record_descent_or_jump(
            store.state.guess, source.trajectory, source.jump_start, source.comparison
        )

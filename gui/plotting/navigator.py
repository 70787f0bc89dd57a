"""The mouse, touchpad and key gestures that zoom and pan a plot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar, QWidget

from core.workspace.history import UndoHistory
from gui.plotting.limit_editor import LimitEditor, NavigationTarget
from gui.plotting.navigation_controls import NavigationControls
from gui.store.store import Store
from gui.widgets import keys

_BUTTON, _KEY, _MODIFIER, _TYPE = Qt.MouseButton, Qt.Key, Qt.KeyboardModifier, QEvent.Type
# Per unit of `QWheelEvent.angleDelta`, of which a notch has 120.
_WHEEL_ZOOM_FACTOR, _WHEEL_PAN_PIXELS = 1.0015, 0.4
# An arrow key pans by this fraction of the plot.
_KEY_PAN_FRACTION = 0.1
# A press and a release that are no further apart, in pixels, are a click.
_MAX_CLICK_DISTANCE = 4


@dataclass
class _Drag:
    target: NavigationTarget
    start: QPointF
    previous: QPointF
    is_rectangle: bool
    has_moved: bool = False


class Navigator(QObject):
    """Filters the input events of `host`, and leaves to it those that do not navigate.

    `find_target` returns the plot at a position, or with None the one that the keyboard acts on.
    """

    # A pinch's magnification, where there is no 2D plot to apply it to.
    pinched_in_3d = Signal(float)

    def __init__(
        self,
        host: QWidget,
        store: Store,
        plot_key: str,
        find_target: Callable[[QPointF | None], NavigationTarget | None],
        schedule_repaint: Callable[[], None],
    ) -> None:
        super().__init__(host)
        self.host, self._store, self.find_target, self._schedule_repaint = (
            host,
            store,
            find_target,
            schedule_repaint,
        )
        self.editor = LimitEditor(store, plot_key)
        self.controls = NavigationControls(host, store, self.editor, find_target, self._arm_rectangle_zoom)
        # The rectangle that is being dragged, or a null one.
        self.zoom_rect = QRectF()
        # Whether the plain wheel is left to the host, which scrolls with it.
        self.is_host_scrollable = False
        self._is_rectangle_armed = False
        self._drag: _Drag | None = None
        # The position of the last press and the history before it, until a double click is too late.
        self._first_click: tuple[QPointF, UndoHistory] | None = None
        self._double_click_timer = QTimer(self, singleShot=True)
        self._double_click_timer.timeout.connect(self._forget_first_click)
        store.interrupted.connect(self.cancel_gesture)
        host.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        handler = _EVENT_HANDLERS.get(event.type())
        if handler is None or not handler(self, event):
            return False
        event.accept()
        return True

    def cancel_gesture(self) -> None:
        if self._drag or self._is_rectangle_armed:
            self._drag, self._is_rectangle_armed, self.zoom_rect = None, False, QRectF()
            self.host.unsetCursor()
            self._schedule_repaint()

    def _arm_rectangle_zoom(self) -> None:
        """Make the next drag with the left button zoom to its rectangle."""
        self._is_rectangle_armed = True
        self.host.setCursor(Qt.CursorShape.CrossCursor)

    def _zoom_or_pan_on_wheel(self, event: QWheelEvent) -> bool:
        target, delta = self.find_target(event.position()), event.angleDelta()
        if not (target and target.plot_rect) or event.buttons():
            return False
        if not event.modifiers() & _MODIFIER.ControlModifier and self._is_wheel_needed_to_scroll():
            return False
        if abs(delta.x()) > abs(delta.y()):
            if self.editor.is_zoomed(target.axes):
                self.editor.pan_by_pixels(target, QPointF(_WHEEL_PAN_PIXELS * delta.x(), 0))
        elif delta.y():
            self._zoom_at_pointer(target, _WHEEL_ZOOM_FACTOR ** delta.y(), event.position())
        return True

    def _handle_pinch(self, event: QNativeGestureEvent) -> bool:
        if event.gestureType() != Qt.NativeGestureType.ZoomNativeGesture:
            return False
        target, factor = self.find_target(event.position()), max(1 + event.value(), 0.1)
        if target and target.plot_rect:
            self._zoom_at_pointer(target, factor, event.position())
        else:
            self.pinched_in_3d.emit(factor)
        return True

    def _zoom_at_pointer(self, target: NavigationTarget, factor: float, position: QPointF) -> None:
        """Zoom both axes, or only the one whose labels are at `position`."""
        assert target.plot_rect
        is_on_x, is_on_y = position.y() > target.plot_rect.bottom(), position.x() < target.plot_rect.left()
        self.editor.zoom_about_position(
            target, factor, position, "x" if is_on_x else "y" if is_on_y else "xy"
        )

    def _is_wheel_needed_to_scroll(self) -> bool:
        ancestor = self.host.parentWidget()
        while ancestor is not None:
            bars = ancestor.findChildren(QScrollBar, options=Qt.FindChildOption.FindDirectChildrenOnly)
            if any(bar.isVisible() and bar.orientation() == Qt.Orientation.Vertical for bar in bars):
                return True
            ancestor = ancestor.parentWidget()
        return self.is_host_scrollable

    def _handle_press(self, event: QMouseEvent) -> bool:
        """Start a pan or a rectangle zoom, and return whether the press was consumed."""
        button, position = event.button(), event.position()
        if self._drag:
            return True
        if event.buttons() != button or (target := self.find_target(position)) is None:
            return False
        is_rectangle = False
        if button == _BUTTON.LeftButton:
            self._first_click = position, self._store.history
            self._double_click_timer.start(QApplication.doubleClickInterval())
            is_rectangle = bool(target.plot_rect) and (
                self._is_rectangle_armed or bool(event.modifiers() & _MODIFIER.AltModifier)
            )
            if not (is_rectangle or (target.pans_with_left_button and self.editor.is_zoomed(target.axes))):
                return False
        elif button == _BUTTON.RightButton and target.is_editing_points:
            return False
        self._drag = _Drag(target, position, position, is_rectangle)
        self._store.set_hovered_row(None)
        return True

    def _handle_move(self, event: QMouseEvent) -> bool:
        """Pan or extend the zoom rectangle, and return whether the move was consumed."""
        position, drag = event.position(), self._drag
        if (
            event.buttons()
            and self._first_click
            and not _is_within_click_distance(self._first_click[0], position)
        ):
            self._first_click = None
        if drag is None:
            self.controls.set_menu_button_shown_on_hover(self.host.rect().contains(position.toPoint()))
            return self._is_rectangle_armed
        drag.has_moved |= not _is_within_click_distance(drag.start, position)
        if drag.has_moved and (plot_rect := drag.target.plot_rect):
            if drag.is_rectangle:
                self.zoom_rect = QRectF(drag.start, position).normalized().intersected(plot_rect)
                self._schedule_repaint()
            else:
                self.host.setCursor(Qt.CursorShape.ClosedHandCursor)
                self.editor.pan_by_pixels(drag.target, position - drag.previous)
                drag.previous = position
        return True

    def _handle_release(self, event: QMouseEvent) -> bool:
        """Finish the pan or rectangle zoom, or open the menu after a right click."""
        drag, rect = self._drag, self.zoom_rect
        if drag is None or event.buttons():
            return drag is not None
        self.cancel_gesture()
        if min(rect.width(), rect.height()) > _MAX_CLICK_DISTANCE:
            self.editor.zoom_to_rect(drag.target, rect)
        elif drag.has_moved:
            self._store.end_gesture()
        elif event.button() == _BUTTON.RightButton:
            self.controls.open_zoom_menu(drag.target, event.globalPosition().toPoint())
        return True

    def _reset_zoom_on_double_click(self, event: QMouseEvent) -> bool:
        target, first_click = self.find_target(event.position()), self._first_click
        if event.button() != _BUTTON.LeftButton:
            return self._handle_press(event)
        if target is None or target.is_editing_points or not self.controls.is_zoomed:
            return False
        if first_click:  # It has cleared the selection, or moved a handle to the pointer.
            self._store.restore_history(first_click[1])
        self.editor.reset_bounds()
        return target.plot_rect is not None  # In 3D, the host resets the camera too.

    def _forget_first_click(self) -> None:
        self._first_click = None

    def _handle_key_press(self, event: QKeyEvent) -> bool:
        key, target = event.key(), self.find_target(None)
        if target is None or event.modifiers() & (_MODIFIER.ControlModifier | _MODIFIER.AltModifier):
            return False
        rect, is_zoomed = target.plot_rect, self.controls.is_zoomed
        if key == _KEY.Key_Menu or (key == _KEY.Key_F10 and keys.has_shift_modifier(event)):
            self.controls.open_zoom_menu(target, self.host.mapToGlobal(self.host.rect().center()))
        elif key == _KEY.Key_Z and target.find_selection_bounds:
            self.controls.zoom_to_selection_or_bulk(target)
        elif key == _KEY.Key_Home and is_zoomed:
            self.editor.reset_bounds()
            return rect is not None
        elif rect and key in keys.ZOOM_FACTORS:
            self.editor.zoom_about_position(target, keys.ZOOM_FACTORS[key] ** 2, rect.center())
        elif rect and key in keys.ARROW_DIRECTIONS and is_zoomed and not target.is_editing_points:
            dx, dy = (-_KEY_PAN_FRACTION * direction for direction in keys.ARROW_DIRECTIONS[key])
            self.editor.pan_by_pixels(target, QPointF(dx * rect.width(), dy * rect.height()))
        else:
            return False
        return True

    def _handle_context_menu(self, event: QContextMenuEvent) -> bool:
        """Open the menu for the keyboard only. The mouse's event may come before a drag that pans."""
        if (target := self.find_target(None)) and event.reason() == QContextMenuEvent.Reason.Keyboard:
            self.controls.open_zoom_menu(target, event.globalPos())
        return target is not None

    def _hide_menu_button_on_leave(self, event: QEvent) -> bool:
        self.controls.set_menu_button_shown_on_hover(False)
        return False


def _is_within_click_distance(start: QPointF, end: QPointF) -> bool:
    return (end - start).manhattanLength() <= _MAX_CLICK_DISTANCE


_EVENT_HANDLERS: dict[QEvent.Type, Callable[[Navigator, Any], bool]] = {
    _TYPE.Wheel: Navigator._zoom_or_pan_on_wheel,
    _TYPE.NativeGesture: Navigator._handle_pinch,
    _TYPE.MouseButtonPress: Navigator._handle_press,
    _TYPE.MouseMove: Navigator._handle_move,
    _TYPE.MouseButtonRelease: Navigator._handle_release,
    _TYPE.MouseButtonDblClick: Navigator._reset_zoom_on_double_click,
    _TYPE.KeyPress: Navigator._handle_key_press,
    _TYPE.ContextMenu: Navigator._handle_context_menu,
    _TYPE.Leave: Navigator._hide_menu_button_on_leave,
}

"""A view that lays out its own marks, because it has no single pair of axes over the rows."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QSizePolicy

from gui.plotting.card import Card
from gui.plotting.legend import Legend
from gui.plotting.plot import DragHandler
from gui.plotting.view_registry import VIEWS
from gui.rendering.marks import CachedLayer, Mark
from gui.rendering.surface import PainterSurface
from gui.store.store import Store
from gui.style import theme
from gui.widgets.box_layouts import make_vbox
from gui.widgets.focus import build_focus_ring_if_focused
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused

_COMMAND_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class DiagramView(Card):
    """A card with a `DiagramCanvas` and a legend. A subclass builds the marks and handles the input."""

    supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.canvas, self.legend = DiagramCanvas(self), Legend()
        self.body.addLayout(layout := make_vbox(self.canvas, self.legend, spacing=2))
        self._spaced_layouts.append(layout)

    def build_diagram_marks(self) -> Iterable[Mark]:
        raise NotImplementedError

    def handle_mouse_press(self, event: QMouseEvent) -> DragHandler | None:
        """Handle a press on the canvas, and return the handler of the drag that follows, if any."""
        return None

    def get_cursor_shape_at(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.ArrowCursor

    def handle_canvas_key(self, event: QKeyEvent) -> str:
        """Handle `event` and return the outcome for a screen reader, or return "" to ignore it."""
        return ""

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        """Return whether the focused canvas takes `event`, although it is a shortcut of the window."""
        return False


class DiagramCanvas(PainterSurface):
    def __init__(self, view: DiagramView) -> None:
        super().__init__(self.build_marks)
        self._view = view
        self._drag: DragHandler | None = None
        self._has_focus_ring = False
        self.setAccessibleName(VIEWS[view.name].title)
        self.setAccessibleDescription(VIEWS[view.name].description)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(160, 90)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        view.store.interrupted.connect(self._cancel_drag)

    def build_marks(self) -> list[Mark]:
        backdrop = CachedLayer("backdrop", theme.current, list, theme.current.card)
        return [
            backdrop,
            *self._view.build_diagram_marks(),
            *build_focus_ring_if_focused(self) * self._has_focus_ring,
        ]

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() not in (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason):
            self._has_focus_ring = event.reason() != Qt.FocusReason.MouseFocusReason
        super().focusInEvent(event)

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and not event.modifiers() & _COMMAND_MODIFIERS
            and self._view.overrides_shortcut(event)
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.modifiers() & _COMMAND_MODIFIERS and (outcome := self._view.handle_canvas_key(event)):
            announce_to_screen_reader_if_focused(self, outcome)
            self.update()
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag = self._drag or self._view.handle_mouse_press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag and event.buttons():
            self._drag(event.position())
        else:
            self._drag = None  # The release was missed, because the view was hidden during the drag.
            self.setCursor(self._view.get_cursor_shape_at(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag and not event.buttons():
            self._drag = None
            self._view.store.end_gesture()

    def _cancel_drag(self) -> None:
        self._drag = None

"""A container that scrolls only if its content cannot shrink to fit."""

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtWidgets import QApplication, QLayout, QScrollArea, QWidget

from gui.widgets.box_layouts import wrap_layout_in_widget


class OverflowArea(QScrollArea):
    """Shrinks `layout` to its minimum height before it scrolls, and keeps the keyboard focus in view.

    With `widgetResizable`, a layout that has wrapped text would scroll below its preferred height.
    """

    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self._content = wrap_layout_in_widget(layout)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(self._content)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._scroll_to_focused_widget)

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()

    def viewportEvent(self, event: QEvent) -> bool:
        """Resize the content to the viewport, but not below its minimum height."""
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            viewport, min_height = self.viewport(), self._content.minimumSizeHint().height()
            self._content.resize(viewport.width(), max(viewport.height(), min_height))
        return super().viewportEvent(event)

    def _scroll_to_focused_widget(self) -> None:
        if widget := get_focused_child_unless_mouse_is_down(self._content):
            self.ensureWidgetVisible(widget, 0, 8)


def get_focused_child_unless_mouse_is_down(container: QWidget) -> QWidget | None:
    """Return the focused descendant of `container`, or None during a click, which must not scroll."""
    widget = QApplication.focusWidget()
    return widget if widget and container.isAncestorOf(widget) and not QApplication.mouseButtons() else None

"""The widgets that display marks, through QPainter and through OpenGL."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from gui.rendering.marks import Mark
from gui.rendering.painter import MarkPainter
from gui.rendering.renderer import OpenGLError, RendererSelector
from gui.runtime.exceptions import catch_exceptions, log_and_describe_exception
from gui.runtime.tuning import should_defer_slow_paint
from gui.style import theme

# An interactive window resize grows by a smaller ratio per step, and must not flicker.
_MAX_INCREMENTAL_RESIZE_RATIO = 1.2


class PainterSurface(QWidget):
    """Displays the marks that `get_marks` returns. They must cover the whole widget."""

    def __init__(self, get_marks: Callable[[], list[Mark]]) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._get_marks = get_marks
        self._painter = MarkPainter()
        # `is_cache_stale` means that the next frame shares no cached layer with the last, and so is slow.
        self.is_cache_stale = self._is_blank = True

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the marks, or defer a slow frame to the next event-loop iteration."""
        should_defer = self.is_cache_stale and should_defer_slow_paint(self, self._is_blank)
        self.is_cache_stale = False
        with QPainter(self) as painter:
            if not should_defer:
                self._is_blank = False
                self._painter.paint(painter, self._get_marks(), self.size())
                return
            if self._is_blank:
                painter.fillRect(self.rect(), theme.to_qcolor(theme.current.card))
        self.update()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Mark the surface as blank, and its cache as stale after a large increase in width."""
        self._is_blank = True
        self.is_cache_stale |= event.size().width() > _MAX_INCREMENTAL_RESIZE_RATIO * event.oldSize().width()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the cached layers."""
        # Releases the cached layers, which every visited page would otherwise keep.
        self._painter = MarkPainter()
        self.is_cache_stale = self._is_blank = True


class GLSurface(QWidget):
    """Shows the marks from `get_marks` through OpenGL. If that raises, QPainter draws the same frame."""

    def __init__(self, get_marks: Callable[[], list[Mark]]) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._get_marks = get_marks
        self._mark_painter = MarkPainter()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        marks = self._get_marks()
        with QPainter(self) as painter:
            ratio = painter.deviceTransform().m11()
            try:
                from gui.rendering.gl import (
                    get_shared_gl_renderer,  # PyOpenGL imports slowly, and may have no driver.
                )

                image = get_shared_gl_renderer().render_image(marks, self._mark_painter, self.size(), ratio)
            except Exception as error:
                # First, so that an exception that both renderers raise is not attributed to OpenGL.
                self._mark_painter.paint(painter, marks, self.size())
                self._report_gl_failure(error)
            else:
                painter.drawImage(0, 0, image)

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the cached layers."""
        self._mark_painter = MarkPainter()  # Releases the cached layers.

    def _report_gl_failure(self, cause: Exception) -> None:
        error = OpenGLError(" ".join(f"{type(cause).__name__}: {cause}".split()))
        error.__cause__ = cause
        log_and_describe_exception(error)  # Logs it, and fails an export that is in progress.
        if selector := self.window().findChild(RendererSelector):
            selector.gl_failed.emit()

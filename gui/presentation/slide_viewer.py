"""The audience's display: a slide scaled to fill the window."""

from PySide6.QtCore import QRect, QRectF, Qt, QTimer, QVariantAnimation
from PySide6.QtGui import QMouseEvent, QPainter, QPixmap, QResizeEvent, QTransform
from PySide6.QtWidgets import QFrame, QGraphicsScene, QGraphicsView

from gui.presentation.slide import Slide
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import FontSpec, to_qcolor, to_qfont

_FADE_MS, _MESSAGE_TIMEOUT_MS, _CURSOR_TIMEOUT_MS = 220, 5_000, 3_000


class SlideViewer(QGraphicsView):
    """Shows a `Slide` at any scale without loss of sharpness. Its views remain interactive."""

    def __init__(self, slide: Slide) -> None:
        super().__init__()
        self.slide, self.zoom, self.is_blank, self.message = slide, 1.0, False, ""
        self.setScene(QGraphicsScene(self))
        self._proxy = self.scene().addWidget(slide)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.BoundingRectViewportUpdate)
        self.setMinimumSize(480, 270)
        self.setMouseTracking(True)
        self._previous_frame: QPixmap | None = None
        self._fade_animation = QVariantAnimation(self, startValue=0.85, endValue=0.0, duration=_FADE_MS)
        self._fade_animation.valueChanged.connect(self._request_viewport_repaint)
        self._fade_animation.finished.connect(self._discard_previous_frame)
        self._message_timer = QTimer(self, singleShot=True, interval=_MESSAGE_TIMEOUT_MS)
        self._message_timer.timeout.connect(lambda: self.show_message(""))
        self._cursor_timer = QTimer(self, singleShot=True, interval=_CURSOR_TIMEOUT_MS)
        self._cursor_timer.timeout.connect(self._hide_cursor)

    def scale_slide_to_window(self) -> None:
        scale = self.slide.lay_out_for_size_and_return_scale(self.size(), self.zoom)
        self.setSceneRect(QRectF(0, 0, (self.width() - 1) / scale, (self.height() - 1) / scale))
        self.setTransform(QTransform.fromScale(scale, scale))
        self._request_viewport_repaint()

    def fade_out_previous_frame(self, previous_frame: QPixmap) -> None:
        self._previous_frame = previous_frame
        self._fade_animation.stop()
        self._fade_animation.start()

    def set_screen_blanked(self, is_blank: bool) -> None:
        self.is_blank = is_blank
        self.setInteractive(not is_blank)
        self._request_viewport_repaint()

    def show_message(self, message: str, is_persistent: bool = False) -> None:
        """Overlay `message` in a corner. It is cleared after a timeout unless `is_persistent`."""
        self.message = message
        self._message_timer.stop()
        if message and not is_persistent:
            self._message_timer.start()
        self._request_viewport_repaint()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scale_slide_to_window()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Show the cursor again, and restart the timer that hides it."""
        if self.viewport().cursor().shape() == Qt.CursorShape.BlankCursor:
            self.viewport().setCursor(Qt.CursorShape.ArrowCursor)
        self._cursor_timer.start()
        super().mouseMoveEvent(event)

    @catch_exceptions
    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """Paint the blank screen or the fading previous frame, and the message."""
        if not (self.is_blank or self._previous_frame or self.message):
            return
        painter.save()
        painter.resetTransform()
        if self.is_blank:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
        elif self._previous_frame:
            painter.setOpacity(self._fade_animation.currentValue())
            painter.drawPixmap(0, 0, self._previous_frame)
        if self.message and not self.is_blank:
            self._draw_message(painter)
        painter.restore()

    def _draw_message(self, painter: QPainter) -> None:
        font_size = round(20 * min(self.width() / 1280, self.height() / 720))
        painter.setOpacity(1)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(to_qfont(FontSpec(font_size, 500)))
        available_rect = QRectF(self.rect()).adjusted(
            self.width() / 3, 2 * font_size, -2 * font_size, -1.5 * font_size
        )
        flags = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextWordWrap
        text_rect = painter.boundingRect(available_rect, flags, self.message[:700])
        text_rect.moveRight(available_rect.right())
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(to_qcolor(theme.current.well))
        painter.drawRoundedRect(
            text_rect.adjusted(-0.8 * font_size, -font_size / 2, 0.8 * font_size, font_size / 2), 10, 10
        )
        painter.setPen(to_qcolor(theme.current.text))
        painter.drawText(text_rect.adjusted(0, 0, 1, 0), flags, self.message[:700])

    def _hide_cursor(self) -> None:
        if not self.scene().mouseGrabberItem():
            self.slide.store.set_hovered_row(None)
            self.viewport().setCursor(Qt.CursorShape.BlankCursor)

    def _discard_previous_frame(self) -> None:
        self._previous_frame = None
        self._request_viewport_repaint()

    def _request_viewport_repaint(self) -> None:
        self.viewport().update()

"""A scaled preview of the exported image."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from gui.runtime.exceptions import catch_exceptions
from gui.style import theme


class ImagePreview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setAccessibleName("A preview of the picture")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def set_image(self, image: QImage | None) -> None:
        self.image = image
        self.update()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.to_qcolor(theme.current.well))
            if self.image:
                available_size = QSizeF(self.size()) - QSizeF(20, 20)
                rect = QRectF()
                rect.setSize(
                    QSizeF(self.image.size()).scaled(available_size, Qt.AspectRatioMode.KeepAspectRatio)
                )
                rect.moveCenter(QRectF(self.rect()).center())
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(rect, self.image)

"""Drawing of an `Image` mark, on a painter and for a vector file."""

import math

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainter, QPolygonF, QTransform

from core.util.arrays import Matrix
from gui.rendering.marks import Image

# Resampled at this multiple of the device resolution, an image in perspective stays sharp.
_PERSPECTIVE_OVERSAMPLING = 2
_MAX_RESAMPLED_SIDE = 4_096


def convert_rgba_to_qimage(rgba: NDArray[np.uint8]) -> QImage:
    """Return a copy of `rgba`, indexed [row, column, channel], in the format that QPainter blends fastest."""
    pixels = np.ascontiguousarray(rgba)
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def compute_unit_square_transform(corners: Matrix) -> QTransform | None:
    """Return the projective map from the unit square to `corners`, or None if they enclose no area."""
    transform = QTransform()
    is_valid = QTransform.squareToQuad(_to_polygon(corners), transform) and transform.isInvertible()
    return transform if is_valid else None


def draw_image_mark(painter: QPainter, mark: Image) -> None:
    if transform := compute_unit_square_transform(mark.corners):
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pixel_scale = QTransform.fromScale(1 / mark.image.width(), 1 / mark.image.height())
        painter.setTransform(pixel_scale * transform, combine=True)
        painter.drawImage(0, 0, mark.image)
        painter.restore()


def resample_to_axis_aligned_rect_and_rgba(
    mark: Image, pixel_ratio: float
) -> tuple[QRectF, NDArray[np.uint8]]:
    """Return the bounding rectangle of `mark` and its pixels, top row first and not premultiplied.

    SVG and PDF have no perspective transform, so an image that is not axis-aligned is resampled.
    """
    rect, (first, second, third, fourth) = _to_polygon(mark.corners).boundingRect(), mark.corners
    if (first[1], second[0], third[1], fourth[0]) == (second[1], third[0], fourth[1], first[0]):
        width, height = mark.image.width(), mark.image.height()
    else:
        scale = min(
            _PERSPECTIVE_OVERSAMPLING * pixel_ratio, _MAX_RESAMPLED_SIDE / max(rect.width(), rect.height())
        )
        width, height = math.ceil(scale * rect.width()), math.ceil(scale * rect.height())
    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    with QPainter(image) as painter:
        painter.scale(width / rect.width(), height / rect.height())
        painter.translate(-rect.topLeft())
        draw_image_mark(painter, mark)
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return rect, np.array(image.constBits()).reshape(height, width, 4)


def _to_polygon(corners: Matrix) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in corners.tolist()])

"""Rasterisation of a recorded drawing. It uses no widget, so it can run on any thread."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QPainter

from core.util.arrays import Progress, ignore_progress
from gui.rendering.marks import CachedLayer, Mesh
from gui.rendering.painter import HIGH_DPI_RATIO, MarkPainter
from gui.rendering.recording import Bitmap, Drawing, FilledPath
from gui.style.theme import to_qcolor


def rasterize_drawing(drawing: Drawing, progress: Progress = ignore_progress) -> QImage:
    image = QImage(drawing.size, QImage.Format.Format_RGB32)
    if image.isNull():
        raise MemoryError
    image.fill(to_qcolor(drawing.background))
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for group_index, (graphics_state, items) in enumerate(drawing.groups):
            painter.resetTransform()
            painter.setClipRect(graphics_state.clip.toRect())
            painter.setTransform(graphics_state.transform)
            painter.setOpacity(graphics_state.opacity)
            for item in items:
                progress(group_index / len(drawing.groups))
                if isinstance(item, FilledPath):
                    painter.fillPath(item.path, item.color)
                elif isinstance(item, Bitmap):
                    is_downscaled = graphics_state.transform.mapRect(item.rect).width() < item.image.width()
                    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_downscaled)
                    painter.drawImage(item.rect, item.image)
                elif (
                    isinstance(item, Mesh)
                    and graphics_state.transform.m11() < HIGH_DPI_RATIO
                    and _has_varying_face_colors(item)
                ):
                    corner = graphics_state.transform.inverted()[0].map(graphics_state.clip.bottomRight())
                    size = QSize(math.ceil(corner.x()), math.ceil(corner.y()))
                    layer = CachedLayer(item.role, item, partial(list, [item]), supersampled=True)
                    MarkPainter().paint(painter, [layer], size)
                else:
                    MarkPainter().paint(painter, [item], drawing.size)
    return image


def _has_varying_face_colors(mesh: Mesh) -> bool:
    return bool(np.any(mesh.rgba != mesh.rgba[:1]))

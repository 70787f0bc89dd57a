"""The software renderer, which draws marks with QPainter."""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QPolygonF
from shiboken6 import VoidPtr, wrapInstance

from core.util.arrays import Matrix
from gui.rendering import text
from gui.rendering.images import draw_image_mark
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    DeviceDependentGroup,
    Image,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Mesh,
    Panel,
    Pen,
    Segments,
)
from gui.rendering.recording import RecordingPaintEngine
from gui.style.theme import to_qcolor

# Each marker is pre-rendered at this many sub-pixel offsets per axis, so that it moves smoothly.
_SUBPIXEL_STEPS = 3
# From this device pixel ratio upwards, aliased edges need no supersampling.
HIGH_DPI_RATIO = 2
_ANTIALIASING = QPainter.RenderHint.Antialiasing


class MarkPainter:
    """Draws marks, and keeps the images of cached layers between frames."""

    def __init__(self) -> None:
        self._layer_cache: dict[str, tuple[Hashable, QPoint, QPixmap]] = {}

    def paint(self, painter: QPainter, marks: Iterable[Mark], size: QSize) -> None:
        painter.setRenderHint(_ANTIALIASING)
        recorder = engine if isinstance(engine := painter.paintEngine(), RecordingPaintEngine) else None
        for mark in marks:
            match mark:
                case Segments() | Curve() | Area() | Mesh() | Markers() | Image() if recorder:
                    recorder.record_item(mark)
                case CachedLayer() if recorder:
                    if mark.background:
                        painter.fillRect(0, 0, size.width(), size.height(), to_qcolor(mark.background))
                    self.paint(painter, mark.build_marks(), size)
                case Segments() if len(mark.endpoints):
                    self._draw_segments(painter, mark.endpoints, mark.pen)
                case Curve() if len(mark.points) > 1:
                    painter.setPen(_to_qpen(mark.pen))
                    painter.drawPolyline(_to_qpolygon(mark.points))
                case Area() if len(mark.points) > 2:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(to_qcolor(mark.color, mark.alpha))
                    painter.drawPolygon(_to_qpolygon(mark.points))
                case Mesh():
                    _draw_mesh(painter, mark)
                case Markers() if len(mark.points):
                    self._draw_markers(painter, mark)
                case Image():
                    draw_image_mark(painter, mark)
                case DeviceDependentGroup():
                    self.paint(painter, mark.build_marks(_get_pixel_ratio(painter)), size)
                case Label():
                    rect = mark.bounding_rect
                    text.draw_text_line(
                        painter, rect.left(), round(rect.bottom() - 0.15 * rect.height()), mark.line
                    )
                case Panel():
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(to_qcolor(mark.color, mark.alpha))
                    painter.drawRoundedRect(mark.rect, 6, 6)
                case ClippedGroup():
                    painter.save()
                    painter.setClipRect(mark.rect.toAlignedRect())
                    self.paint(painter, mark.marks, size)
                    painter.restore()
                case CachedLayer():
                    offset, image = self._get_or_render_layer_pixmap(mark, size, _get_pixel_ratio(painter))
                    with _use_device_pixel_coordinates(painter) as origin:
                        painter.drawPixmap(origin.toPoint() + offset, image)

    def _draw_segments(self, painter: QPainter, endpoints: Matrix, pen: Pen) -> None:
        painter.setPen(_to_qpen(pen))
        lines = np.ascontiguousarray(endpoints, dtype=float)
        painter.drawLines(_wrap_as_qt_array(lines, QLineF), len(lines))

    def _draw_markers(self, painter: QPainter, mark: Markers) -> None:
        ratio = _get_pixel_ratio(painter)
        sprite_sheet, cell_size = _build_marker_sprite_sheet(mark.style, ratio)
        with _use_device_pixel_coordinates(painter) as origin:
            positions = mark.points * ratio + origin.toTuple()
            whole_pixels, subpixel = np.divmod(np.rint(positions * _SUBPIXEL_STEPS), _SUBPIXEL_STEPS)
            fragments = np.empty((len(whole_pixels), 10))
            fragments[:, :2] = whole_pixels
            fragments[:, 2:4] = subpixel * cell_size
            fragments[:, 4:] = cell_size, cell_size, 1, 1, 0, 1
            painter.drawPixmapFragments(
                _wrap_as_qt_array(fragments, QPainter.PixmapFragment), len(fragments), sprite_sheet
            )

    def _get_or_render_layer_pixmap(
        self, layer: CachedLayer, size: QSize, ratio: float
    ) -> tuple[QPoint, QPixmap]:
        key = (layer.key, layer.background, size.width(), size.height(), ratio)
        if layer.role not in self._layer_cache or self._layer_cache[layer.role][0] != key:
            factor = 2 if layer.supersampled and ratio < HIGH_DPI_RATIO else 1
            image_format = (
                QImage.Format.Format_RGB32 if layer.background else QImage.Format.Format_ARGB32_Premultiplied
            )
            marks = list(layer.build_marks())
            pixel_rect = QRect(0, 0, math.ceil(size.width() * ratio), math.ceil(size.height() * ratio))
            if not layer.background:
                pixel_rect = _compute_mesh_bounds_or_full_rect(marks, ratio, pixel_rect)
            image = QImage(pixel_rect.size() * factor, image_format)
            image.setDevicePixelRatio(ratio * factor)
            image.fill(to_qcolor(layer.background) if layer.background else Qt.GlobalColor.transparent)
            with QPainter(image) as painter:
                painter.translate(-QPointF(pixel_rect.topLeft()) / ratio)
                self.paint(painter, marks, size)
            if factor > 1:
                image = image.scaled(pixel_rect.size(), mode=Qt.TransformationMode.SmoothTransformation)
            image.setDevicePixelRatio(1)
            self._layer_cache[layer.role] = key, pixel_rect.topLeft(), QPixmap.fromImage(image)
        return self._layer_cache[layer.role][1:]


def _compute_mesh_bounds_or_full_rect(marks: list[Mark], ratio: float, full_rect: QRect) -> QRect:
    """Return the part of `full_rect` that `marks` cover. Only meshes, the costliest marks, are measured."""
    meshes = [mark.corners.reshape(-1, 2) for mark in marks if isinstance(mark, Mesh) and len(mark.corners)]
    if not meshes or len(meshes) < len(marks):
        return full_rect
    corners = np.clip(np.nan_to_num(np.concatenate(meshes) * ratio), 0, full_rect.bottomRight().toTuple())
    low, high = corners.min(axis=0).astype(int).tolist(), corners.max(axis=0).astype(int).tolist()
    return QRect(QPoint(*low), QPoint(*high))


def _get_pixel_ratio(painter: QPainter) -> float:
    """Return device pixels per logical pixel, which a high-DPI screen, a presentation or an export raises."""
    return painter.deviceTransform().m11()


@contextmanager
def _use_device_pixel_coordinates(painter: QPainter) -> Iterator[QPointF]:
    """Paint in device pixels, so that images are not resampled. Yield the logical origin's position."""
    device = painter.deviceTransform()
    painter.save()
    painter.setRenderHint(_ANTIALIASING, False)
    painter.setWorldTransform(device.inverted()[0], combine=True)
    yield device.map(QPointF())
    painter.restore()


def _draw_mesh(painter: QPainter, mesh: Mesh) -> None:
    painter.setRenderHint(_ANTIALIASING, False)
    painter.setPen(Qt.PenStyle.NoPen)
    polygon = _to_qpolygon(np.zeros((4, 2)))
    vertices = _view_vertices_as_array(polygon)
    argb = np.ascontiguousarray(mesh.rgba[:, [2, 1, 0, 3]]).view("<u4")[:, 0]
    colors = {value: QColor.fromRgba(value) for value in set(argb.tolist())}
    for corners, value in zip(mesh.corners, argb.tolist(), strict=True):
        vertices[:] = corners
        painter.setBrush(colors[value])
        painter.drawPolygon(polygon)  # PySide takes four times as long to call drawConvexPolygon.
    painter.setRenderHint(_ANTIALIASING)


def _wrap_as_qt_array(rows: Matrix, qt_type: type) -> Any:
    """Wrap `rows` as a C array of `qt_type`. One Python object per row would cost more than the drawing."""
    return wrapInstance(rows.ctypes.data, qt_type)


def _to_qpolygon(points: Matrix) -> QPolygonF:
    polygon = QPolygonF()
    polygon.resize(len(points))
    _view_vertices_as_array(polygon)[:] = points
    return polygon


def _view_vertices_as_array(polygon: QPolygonF) -> Matrix:
    buffer: Any = VoidPtr(polygon.data(), 16 * polygon.size(), True)  # type: ignore[call-arg, arg-type]
    return np.frombuffer(buffer).reshape(-1, 2)


@lru_cache(maxsize=128)
def _to_qpen(pen: Pen) -> QPen:
    qt_pen = QPen(to_qcolor(pen.color, pen.alpha), pen.width)
    qt_pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if pen.dash:
        qt_pen.setDashPattern(list(pen.dash))
    return qt_pen


@lru_cache(maxsize=256)
def _build_marker_sprite_sheet(marker: MarkerStyle, ratio: float) -> tuple[QPixmap, int]:
    """Return a pixmap of `marker` at each sub-pixel offset, and the size of one cell."""
    outer_radius = (marker.radius + marker.edge_width * bool(marker.edge_color)) * ratio
    outline = marker.unit_outline
    cell_size = 2 * math.ceil(outer_radius * (1 if outline is None else np.abs(outline).max()) + 1)
    sprite_sheet = QPixmap(cell_size * _SUBPIXEL_STEPS, cell_size * _SUBPIXEL_STEPS)
    sprite_sheet.fill(Qt.GlobalColor.transparent)
    with QPainter(sprite_sheet) as painter:
        painter.setRenderHint(_ANTIALIASING)
        painter.setPen(Qt.PenStyle.NoPen)
        for i, j in np.ndindex(_SUBPIXEL_STEPS, _SUBPIXEL_STEPS):
            center = (
                QRectF(i * cell_size, j * cell_size, cell_size, cell_size).center()
                + QPointF(i, j) / _SUBPIXEL_STEPS
            )
            for color, radius in ((marker.edge_color, outer_radius), (marker.fill, marker.radius * ratio)):
                if color:
                    painter.setBrush(to_qcolor(color, marker.alpha))
                    if outline is None:
                        painter.drawEllipse(center, radius, radius)
                    else:
                        painter.drawPolygon(_to_qpolygon(radius * outline + center.toTuple()))
    return sprite_sheet, cell_size

"""A display list of what widgets paint, which another thread can render at any size and in any format."""

from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QPaintDevice,
    QPaintEngine,
    QPainter,
    QPainterPath,
    QPainterPathStroker,
    QPolygonF,
    QRegion,
    QTransform,
)
from PySide6.QtWidgets import QWidget

from gui.rendering.marks import Area, Curve, Image, Markers, Mesh, Segments
from gui.runtime.exceptions import catch_exceptions


@dataclass(frozen=True, eq=False)
class FilledPath:
    """A filled outline. Glyphs are stored this way too, so that they render without the bundled fonts."""

    path: QPainterPath
    color: QColor
    text: str = ""


@dataclass(frozen=True, eq=False)
class Bitmap:
    rect: QRectF
    image: QImage


type DrawingItem = FilledPath | Bitmap | Segments | Curve | Area | Mesh | Markers | Image


@dataclass(frozen=True)
class GraphicsState:
    transform: QTransform
    # In the drawing's pixel coordinates.
    clip: QRectF
    opacity: float

    @property
    def affine_coefficients(self) -> list[float]:
        """The transform's six coefficients, in the order of SVG and PDF."""
        transform = self.transform
        return [
            transform.m11(),
            transform.m12(),
            transform.m21(),
            transform.m22(),
            transform.dx(),
            transform.dy(),
        ]

    @property
    def clip_rect_xywh(self) -> list[float]:
        return [self.clip.x(), self.clip.y(), self.clip.width(), self.clip.height()]


@dataclass(eq=False)
class Drawing:
    size: QSize
    background: str
    groups: list[tuple[GraphicsState, list[DrawingItem]]] = field(default_factory=list)

    @property
    def drawn_strings(self) -> list[str]:
        return [
            item.text
            for _, items in self.groups
            for item in items
            if isinstance(item, FilledPath) and item.text
        ]

    def with_scale(self, factor: float) -> Drawing:
        scaling = QTransform.fromScale(factor, factor)
        groups = [
            (
                GraphicsState(
                    graphics_state.transform * scaling,
                    scaling.mapRect(graphics_state.clip),
                    graphics_state.opacity,
                ),
                items,
            )
            for graphics_state, items in self.groups
        ]
        return Drawing(self.size * factor, self.background, groups)


def record_widget_painting(widget: QWidget, size: QSize, scale: float, background: str) -> Drawing:
    """Return a recording of `widget`. `scale` converts the widget's pixels to the drawing's."""
    drawing = Drawing(size, background)
    device = _RecordingPaintDevice(widget, size, RecordingPaintEngine(drawing))
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        widget.render(painter, QPoint(), QRegion(), QWidget.RenderFlag.DrawChildren)
    return drawing


class RecordingPaintEngine(QPaintEngine):
    """A paint engine that appends to a `Drawing`. Qt converts primitives not overridden here to paths."""

    def __init__(self, drawing: Drawing) -> None:
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self._drawing, self._current_text = drawing, ""

    def record_item(self, item: DrawingItem, clip_rect: QRectF | None = None) -> None:
        painter, groups = self.painter(), self._drawing.groups
        transform, clip = painter.deviceTransform(), QRectF(self.systemClip().boundingRect())
        if painter.hasClipping():
            clip &= transform.mapRect(painter.clipBoundingRect())
        if clip_rect:
            clip &= transform.mapRect(clip_rect)
        if clip.isEmpty():
            return
        graphics_state = GraphicsState(transform, clip, painter.opacity())
        if not groups or groups[-1][0] != graphics_state:
            groups.append((graphics_state, []))
        groups[-1][1].append(item)

    def begin(self, device: QPaintDevice) -> bool:
        return True

    def end(self) -> bool:
        return True

    def type(self) -> QPaintEngine.Type:
        return QPaintEngine.Type.User

    def updateState(self, state: object) -> None:
        """Do nothing: the state is read from the painter when an item is drawn."""

    @catch_exceptions
    def drawPath(self, path: QPainterPath) -> None:
        if (brush := self.painter().brush()).style() != Qt.BrushStyle.NoBrush:
            self._record_filled_path(path, brush.color())
        self._record_stroke_as_filled_path(path)

    @catch_exceptions
    def drawPolygon(self, points: Any, *args: Any) -> None:
        path = QPainterPath()
        path.addPolygon(QPolygonF(points))
        if args[-1] == QPaintEngine.PolygonDrawMode.PolylineMode:
            self._record_stroke_as_filled_path(path)
        else:
            path.closeSubpath()
            self.drawPath(path)

    @catch_exceptions
    def drawTextItem(self, point: Any, item: Any) -> None:
        self._current_text = item.text()
        super().drawTextItem(point, item)
        self._current_text = ""

    @catch_exceptions
    def drawPixmap(self, rect: Any, pixmap: Any, source: Any) -> None:
        self.drawImage(rect, pixmap.toImage(), source)

    @catch_exceptions
    def drawImage(self, rect: Any, image: Any, source: Any, flags: object = None) -> None:
        source_rect = source.toAlignedRect()
        source_to_target = QTransform.fromTranslate(rect.x(), rect.y())
        source_to_target.scale(rect.width() / source.width(), rect.height() / source.height())
        source_to_target.translate(-source.x(), -source.y())
        self.record_item(Bitmap(source_to_target.mapRect(QRectF(source_rect)), image.copy(source_rect)), rect)

    def _record_stroke_as_filled_path(self, path: QPainterPath) -> None:
        if (pen := self.painter().pen()).style() != Qt.PenStyle.NoPen:
            self._record_filled_path(QPainterPathStroker(pen).createStroke(path), pen.color())

    def _record_filled_path(self, path: QPainterPath, color: QColor) -> None:
        if color.alpha() and not path.isEmpty():
            self.record_item(FilledPath(QPainterPath(path), QColor(color), self._current_text))


class _RecordingPaintDevice(QPaintDevice):
    def __init__(self, widget: QWidget, size: QSize, engine: RecordingPaintEngine) -> None:
        super().__init__()
        self._reference_widget, self._size, self._engine = widget, size, engine

    def paintEngine(self) -> QPaintEngine:
        return self._engine

    def metric(self, metric: QPaintDevice.PaintDeviceMetric) -> int:
        metrics = QPaintDevice.PaintDeviceMetric
        overrides = {
            metrics.PdmWidth: self._size.width(),
            metrics.PdmHeight: self._size.height(),
            metrics.PdmDevicePixelRatio: 1,
            metrics.PdmDevicePixelRatioScaled: round(self.devicePixelRatioFScale()),
        }
        return overrides.get(metric) or self._reference_widget.metric(metric)

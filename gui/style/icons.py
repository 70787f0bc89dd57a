"""Line icons on a 16 × 16 grid, drawn in any colour."""

from functools import lru_cache

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

import resources

_LOCK_BODY_PATH = "M4 7.5h7a1 1 0 0 1 1 1v4.5a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V8.5a1 1 0 0 1 1-1z"
_EYE_PATH = "M1.5 8Q4 3.5 8 3.5T14.5 8Q12 12.5 8 12.5T1.5 8zM6 8a2 2 0 1 0 4 0a2 2 0 1 0-4 0"
_STROKED_PATHS = {
    "open": "M2 12.5v-9h4l1.5 1.5H13v2M2 12.5L4 7h10.5l-2 5.5z",
    "examples": "M8 4Q5.5 2 2 3v9.5q3.5-1 6 1q2.5-2 6-1V3Q10.5 2 8 4v9.5",
    "generate": "M2.5 4.5a2 2 0 0 1 2-2h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2z"
    "M5.4 5.5h.2M7.9 8h.2M10.4 10.5h.2M10.4 5.5h.2M5.4 10.5h.2",
    "table": "M2 3h12v10H2zM2 6.5h12M2 9.8h12M6.5 3v10",
    "undo": "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6",
    "redo": "M10.5 3l3 3l-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h4",
    "shuffle": "M2 4.5h2.5l6 7H14M2 11.5h2.5l6-7H14M12 2.5l2 2l-2 2M12 9.5l2 2l-2 2",
    "menu": "M2.5 4h11M2.5 8h11M2.5 12h11",
    "maximise": "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
    "restore": "M6 2.5V6H2.5M13.5 6H10V2.5M10 13.5V10h3.5M2.5 10H6v3.5",
    "camera": "M8 1.8l5.5 3v6.4l-5.5 3l-5.5-3V4.8zM2.5 4.8L8 7.8l5.5-3M8 7.8v6.4",
    "options": "M2 5h2.5M8 5h6M2 11h6M11.5 11H14M4.5 5a1.75 1.75 0 1 0 3.5 0a1.75 1.75 0 1 0-3.5 0"
    "M8 11a1.75 1.75 0 1 0 3.5 0a1.75 1.75 0 1 0-3.5 0",
    "zoom": "M2.5 7a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M10.3 10.3L14 14",
    "slice": "M1.5 13C5.5 13 5.5 3 8 3s2.5 10 6.5 10",
    "pencil": "M2.5 13.5l.7-3L11 2.7L13.3 5l-7.8 7.8zM9.5 4.2l2.3 2.3",
    "locked": _LOCK_BODY_PATH + "M5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
    "unlocked": _LOCK_BODY_PATH + "M9.5 7.5v-3a2.5 2.5 0 0 1 5 0V6",
    "shown": _EYE_PATH,
    "hidden": _EYE_PATH + "M3 14L13 2",
    "close": "M4.5 4.5l7 7M11.5 4.5l-7 7",
    "add": "M8 3.5v9M3.5 8h9",
    "down": "M4.5 6.5L8 10l3.5-3.5",
    "back": "M10 3.5L5.5 8l4.5 4.5",
    "forward": "M6 3.5L10.5 8L6 12.5",
    "present": "M1.5 3h13M2.5 3v7.5h11V3M8 10.5v2M5.5 14.2L8 12.5l2.5 1.7",
    "delete": "M3 4.5h10M6.5 4.5v-2h3v2M4.2 4.5l.6 9h6.4l.6-9",
    "update": "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
    "about": "M1.8 8a6.2 6.2 0 1 0 12.4 0a6.2 6.2 0 1 0-12.4 0M8 7.5V11M8 5v.1",
    "warning": "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
}
_FILLED_PATHS = {
    "play": "M4 2.5L13 8l-9 5.5z",
    "diamond": "M8 4l4 4l-4 4l-4-4z",
    "plumb": "M4 0h8v1.2H8.6V5L12 9l-4 7l-4-7l3.4-4V1.2H4z",
}


def draw_icon(painter: QPainter, name: str, rect: QRectF, color: str) -> None:
    sprite = render_icon_pixmap(name, color, round(rect.width()), painter.deviceTransform().m11())
    painter.drawPixmap(rect.topLeft().toPoint(), sprite)


@lru_cache(maxsize=256)
def render_icon_pixmap(name: str, color: str, size: int, ratio: float = 1.0) -> QPixmap:
    stroke = f'fill="none" stroke="{color}" stroke-width="1.3" stroke-linecap="round" stroke-linejoin="round"'
    paint = f'fill="{color}"' if name in _FILLED_PATHS else stroke
    path = f'<path d="{(_STROKED_PATHS | _FILLED_PATHS)[name]}" {paint}/>'
    pixmap = QPixmap(round(size * ratio), round(size * ratio))
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">{path}</svg>'
        QSvgRenderer(svg.encode()).render(painter)
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


def create_application_icon() -> QIcon:
    """Return the icon for title bars, task bars and docks, rendered separately at each size."""
    icon, renderer = QIcon(), QSvgRenderer((resources.RESOURCE_DIRECTORY / "icon.svg").read_bytes())
    for size in (16, 24, 32, 48, 64, 128, 256, 512):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        icon.addPixmap(pixmap)
    return icon

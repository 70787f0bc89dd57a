"""Selects the renderer of the 3D views: "gl", "painter", or None for automatic selection."""

from functools import cache

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from core.util.errors import InputError

_SETTINGS_KEY = "renderer"
_GL_RENDERER = 0x1F01
_SOFTWARE_DRIVERS = (
    "llvmpipe",
    "softpipe",
    "swrast",
    "software",
    "swiftshader",
    "basic render",
    "gdi generic",
)


class OpenGLError(RuntimeError):
    """The OpenGL renderer could not draw a frame."""


class RendererSelector(QObject):
    """The renderer that one window uses. `GLSurface` finds it among its window's children."""

    changed = Signal(bool)
    message_posted = Signal(str)
    gl_failed = Signal()

    def __init__(self, parent: QObject, use_gl: bool) -> None:
        super().__init__(parent)
        self.use_gl = use_gl
        # Queued, because the switch deletes the surface that is painting.
        self.gl_failed.connect(self._fall_back_to_qpainter, Qt.ConnectionType.QueuedConnection)

    def switch_and_save_renderer(self, name: str) -> None:
        """Switch to the renderer `name`, and save it for the next start."""
        if name == "gl" and _query_gl_driver_name() is None:
            self.changed.emit(self.use_gl)  # Restores the menu's check marks.
            self.message_posted.emit("OpenGL is not available here. QPainter draws the same pictures.")
            return
        QSettings().setValue(_SETTINGS_KEY, name)
        self.use_gl = name == "gl"
        self.changed.emit(self.use_gl)

    def _fall_back_to_qpainter(self) -> None:
        if self.use_gl:
            self.use_gl = False
            self.changed.emit(False)
            self.message_posted.emit(
                "OpenGL failed, so QPainter now draws the 3D views. The details are under Help, Open the log."
            )


def should_use_gl(requested: str | None) -> bool:
    """Resolve `requested`, the value of --renderer. None means the saved choice, else OpenGL on a GPU."""
    name = requested or QSettings().value(_SETTINGS_KEY)
    if name == "painter":
        return False
    is_available = _query_gl_driver_name() is not None
    if requested == "gl" and not is_available:
        raise InputError(
            "OpenGL is not available here. Use --renderer painter, which draws the same pictures."
        )
    return is_available if name == "gl" else has_gpu()


def has_gpu() -> bool:
    name = _query_gl_driver_name()
    return name is not None and not any(driver in name.lower() for driver in _SOFTWARE_DRIVERS)


@cache
def _query_gl_driver_name() -> str | None:
    """Return GL_RENDERER, or None without OpenGL 2.1."""
    if QGuiApplication.platformName() in ("offscreen", "minimal"):
        return None
    context, surface = QOpenGLContext(), QOffscreenSurface()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        return None
    name = str(context.functions().glGetString(_GL_RENDERER))
    context.doneCurrent()
    return name if context.format().version() >= (2, 1) else None

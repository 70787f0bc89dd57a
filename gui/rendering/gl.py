"""The GPU renderer: meshes and lines as triangles, through pyqtgraph.opengl.

Lines are antialiased triangle strips, because a core profile ignores line width. Markers, text and cached
layers are textures, which QPainter's OpenGL engine already uploads.

Frames are drawn off screen and read back. A QOpenGLWidget would make Qt recreate the native window, and
would turn all of it black if OpenGL failed.
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from OpenGL import GL
from pyqtgraph.opengl import GLMeshItem, MeshData
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QMatrix4x4, QOffscreenSurface, QOpenGLContext, QPainter
from PySide6.QtOpenGL import QOpenGLFramebufferObject, QOpenGLFramebufferObjectFormat, QOpenGLPaintDevice

from core.util.arrays import Matrix
from gui.rendering.marks import (
    CachedLayer,
    Curve,
    Image,
    Mark,
    Mesh,
    Pen,
    Segments,
    parse_rgb,
    stack_segment_endpoints,
)
from gui.rendering.painter import MarkPainter
from gui.rendering.renderer import OpenGLError, has_gpu

_QUAD_FACES = np.array([[0, 1, 2], [0, 2, 3]])
# A line strip has four vertices across each end: transparent, opaque, opaque, transparent.
_LINE_STRIP_FACES = np.concatenate([np.array([[0, 1, 5], [0, 5, 4]]) + band_index for band_index in range(3)])
_MAX_DASH_COUNT = 2_000
_MAX_FRAMEBUFFER_COUNT = 3

_Triangles = tuple[Matrix, NDArray[np.uint8], NDArray[np.intp]]


class GLRenderer:
    """The OpenGL context and buffers that all 3D views share."""

    def __init__(self) -> None:
        self._context, self._surface = QOpenGLContext(), QOffscreenSurface()
        self._surface.create()
        self._context.create()
        self._format = QOpenGLFramebufferObjectFormat()
        self._format.setAttachment(QOpenGLFramebufferObject.Attachment.CombinedDepthStencil)
        self._format.setSamples(4 if has_gpu() else 0)  # In software, multisampling triples the cost.
        self._framebuffers: list[QOpenGLFramebufferObject] = []
        # Marks come sorted, so there is no depth test. The framebuffer stays opaque.
        options = {
            GL.GL_DEPTH_TEST: False,
            GL.GL_CULL_FACE: False,
            GL.GL_BLEND: True,
            "glBlendFuncSeparate": (GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA, GL.GL_ZERO, GL.GL_ONE),
        }
        self._mesh = _PixelMesh(computeNormals=False, glOptions=options)

    def render_image(self, marks: list[Mark], mark_painter: MarkPainter, size: QSize, ratio: float) -> QImage:
        """Draw `marks` at `size` logical pixels and `ratio` device pixels per logical pixel."""
        if not self._context.makeCurrent(self._surface):
            raise OpenGLError("The OpenGL context could not be made current.")
        pixel_size = size * ratio
        framebuffer = self._bind_framebuffer(pixel_size)
        device = QOpenGLPaintDevice(pixel_size)
        device.setDevicePixelRatio(ratio)
        device.setPaintFlipped(True)  # OpenGL's rows run upwards. This saves flipping the image.
        self._mesh.projection.setToIdentity()
        self._mesh.projection.ortho(0, pixel_size.width() / ratio, 0, pixel_size.height() / ratio, -1, 1)
        with QPainter(device) as painter:
            for is_geometry, run in groupby(
                _expand_supersampled_layers(marks), lambda mark: isinstance(mark, Mesh | Segments | Curve)
            ):
                if is_geometry:
                    painter.beginNativePainting()
                    self._draw_triangles(run, ratio)
                    painter.endNativePainting()
                else:
                    mark_painter.paint(painter, map(_wrap_in_cached_layer_if_image, run), size)
        image = framebuffer.toImage(False)
        if (error_code := self._context.functions().glGetError()) or image.isNull():
            raise OpenGLError(f"The frame is incomplete (glGetError returned {error_code:#x}).")
        image.setDevicePixelRatio(ratio)
        return image

    def _bind_framebuffer(self, pixel_size: QSize) -> QOpenGLFramebufferObject:
        framebuffer = next((cached for cached in self._framebuffers if cached.size() == pixel_size), None)
        if framebuffer is None:
            framebuffer = QOpenGLFramebufferObject(pixel_size, self._format)
            self._framebuffers = [framebuffer, *self._framebuffers][:_MAX_FRAMEBUFFER_COUNT]
        if not framebuffer.bind():
            raise OpenGLError(f"No {pixel_size.width()} × {pixel_size.height()} framebuffer is available.")
        return framebuffer

    def _draw_triangles(self, marks: Iterable[Mark], ratio: float) -> None:
        batches = [_triangulate_mark(mark, ratio) for mark in marks]
        starts = np.cumsum([0, *(len(points) for points, _, _ in batches)])
        if starts[-1]:
            vertices = np.zeros((starts[-1], 3), dtype=np.float32)
            vertices[:, :2] = np.concatenate([points for points, _, _ in batches])
            faces = np.concatenate([batch[2] + start for batch, start in zip(batches, starts, strict=False)])
            colors = np.concatenate([rgba for _, rgba, _ in batches]).astype(np.float32) / 255
            self._mesh.setMeshData(meshdata=MeshData(vertices, faces, vertexColors=colors))
            self._mesh.paint()  # Not through GLViewWidget.drawItemTree, which swallows exceptions.


class _PixelMesh(GLMeshItem):  # type: ignore[misc]
    """A mesh in logical pixels that belongs to no view."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.projection = QMatrix4x4()

    def mvpMatrix(self) -> QMatrix4x4:
        return self.projection


@cache
def get_shared_gl_renderer() -> GLRenderer:
    return GLRenderer()


def _expand_supersampled_layers(marks: Iterable[Mark]) -> Iterator[Mark]:
    """Yield `marks` with supersampled layers replaced by their contents, which the GPU antialiases."""
    for mark in marks:
        yield from mark.build_marks() if isinstance(mark, CachedLayer) and mark.supersampled else [mark]


def _wrap_in_cached_layer_if_image(mark: Mark) -> Mark:
    """Return an image as a cached layer. On a flipped device, Qt's OpenGL engine gets perspective wrong."""
    return CachedLayer(mark.role, mark, partial(list, [mark])) if isinstance(mark, Image) else mark


def _triangulate_mark(mark: Mark, ratio: float) -> _Triangles:
    if isinstance(mark, Mesh):
        faces = 4 * np.arange(len(mark.corners))[:, None, None] + _QUAD_FACES
        return mark.corners.reshape(-1, 2), np.repeat(mark.rgba, 4, axis=0), faces.reshape(-1, 3)
    assert isinstance(mark, Segments | Curve)
    endpoints = (
        mark.endpoints
        if isinstance(mark, Segments)
        else stack_segment_endpoints(mark.points[:-1], mark.points[1:])
    )
    return _triangulate_segments(
        _split_into_dashes(endpoints, mark.pen) if mark.pen.dash and len(endpoints) else endpoints,
        mark.pen,
        ratio,
    )


def _triangulate_segments(endpoints: Matrix, pen: Pen, ratio: float) -> _Triangles:
    directions = endpoints[:, 1] - endpoints[:, 0]
    normals = directions[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*directions.T), 1e-9)[:, np.newaxis]
    feather_width = 1 / ratio
    solid_half_width = max(pen.width - feather_width, 0) / 2
    offsets = np.array(
        [
            -solid_half_width - feather_width,
            -solid_half_width,
            solid_half_width,
            solid_half_width + feather_width,
        ]
    )
    points = endpoints[:, :, None, :] + offsets[:, None] * normals[:, None, None, :]
    rgba = np.array([[*parse_rgb(pen.color), 0]] * 4, dtype=np.uint8)
    rgba[1:3, 3] = 255 * pen.alpha * min(1, pen.width * ratio)
    faces = 8 * np.arange(len(endpoints))[:, None, None] + _LINE_STRIP_FACES
    return points.reshape(-1, 2), np.tile(rgba, (2 * len(endpoints), 1)), faces.reshape(-1, 3)


def _split_into_dashes(endpoints: Matrix, pen: Pen) -> Matrix:
    """Return the endpoints of the dashes, with the pattern continuing from one segment to the next."""
    arc_lengths = np.append(0, np.cumsum(np.hypot(*(endpoints[:, 1] - endpoints[:, 0]).T)))
    dash_length, period = pen.dash[0] * pen.width, sum(pen.dash) * pen.width
    dash_starts = np.arange(min(arc_lengths[-1] // period + 1, _MAX_DASH_COUNT)) * period
    cuts = np.unique(
        np.minimum(np.concatenate([arc_lengths, dash_starts, dash_starts + dash_length]), arc_lengths[-1])
    )
    intervals = np.column_stack([cuts[:-1], cuts[1:]])
    intervals = intervals[intervals.mean(axis=1) % period < dash_length]
    segment_indices = np.minimum(np.searchsorted(arc_lengths, intervals.mean(axis=1)) - 1, len(endpoints) - 1)
    fractions = (intervals - arc_lengths[segment_indices, None]) / np.maximum(
        np.diff(arc_lengths)[segment_indices, None], 1e-9
    )
    return endpoints[segment_indices, :1] + fractions[..., None] * (
        endpoints[segment_indices, 1:] - endpoints[segment_indices, :1]
    )

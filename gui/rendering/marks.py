"""Drawing primitives. Coordinates are in pixels, and later marks cover earlier ones.

A mark's `role` identifies what it represents, so that a plot can be inspected.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from core.util.arrays import Mask, Matrix
from gui.rendering import text


@dataclass(frozen=True)
class Pen:
    color: str
    width: float = 1.0
    alpha: float = 1.0
    # Alternating dash and gap lengths, in pen widths.
    dash: tuple[float, ...] = ()


@dataclass(frozen=True)
class MarkerStyle:
    radius: float
    fill: str
    edge_color: str = ""
    # The edge lies outside `radius`.
    edge_width: float = 1.0
    alpha: float = 1.0
    # The corners of a polygonal marker of radius 1. Empty for a circle.
    corners: tuple[tuple[float, float], ...] = ()
    # Height divided by width. Below 1, the marker appears to lie flat on the floor of a 3D plot.
    aspect_ratio: float = 1.0

    @property
    def unit_outline(self) -> Matrix | None:
        """The marker's polygon at radius 1, or None if it is a circle."""
        if not self.corners and self.aspect_ratio == 1:
            return None
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        corners = (
            np.array(self.corners) if self.corners else np.column_stack([np.cos(angles), np.sin(angles)])
        )
        return corners * [1, self.aspect_ratio]


@dataclass(frozen=True, eq=False)
class Segments:
    role: str
    endpoints: Matrix  # [segment, end, xy]
    pen: Pen


@dataclass(frozen=True, eq=False)
class Curve:
    role: str
    points: Matrix
    pen: Pen


@dataclass(frozen=True, eq=False)
class Area:
    """One filled polygon with antialiased edges."""

    role: str
    points: Matrix
    color: str
    alpha: float = 1.0


@dataclass(frozen=True, eq=False)
class Mesh:
    """Convex quadrilaterals, far to near. They are not antialiased, so that neighbours leave no seam."""

    role: str
    corners: Matrix  # [quad, corner, xy]
    rgba: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Markers:
    role: str
    points: Matrix
    style: MarkerStyle


@dataclass(frozen=True, eq=False)
class Image:
    """A bitmap mapped onto a convex quadrilateral, in perspective unless that is a parallelogram."""

    role: str
    image: QImage
    # [corner, xy]: the start and end of the first row of pixels, then the end and start of the last.
    corners: Matrix


@dataclass(frozen=True, eq=False)
class Label:
    role: str
    x: float
    y: float
    line: text.Line
    # The point of the text that lies at (x, y): (0, 0) is its top left, (1, 1) its bottom right.
    anchor: tuple[float, float] = (0.5, 0.5)

    @property
    def bounding_rect(self) -> QRectF:
        width, height = self._text_size
        return QRectF(self.x - self.anchor[0] * width, self.y - self.anchor[1] * height, width, height)

    @cached_property
    def _text_size(self) -> tuple[float, float]:
        return text.measure_line_width(self.line), text.get_max_font_size_in_line(self.line)


@dataclass(frozen=True, eq=False)
class Panel:
    """A rounded rectangle, used as a label background."""

    role: str
    rect: QRectF
    color: str
    alpha: float = 1.0


@dataclass(frozen=True, eq=False)
class ClippedGroup:
    rect: QRectF
    marks: list[Mark]


@dataclass(frozen=True, eq=False)
class CachedLayer:
    """Marks that are drawn once and cached as an image while `key` is unchanged."""

    role: str
    key: Hashable
    build_marks: Callable[[], Iterable[Mark]]
    # An opaque layer is the fastest to blit.
    background: str = ""
    # Drawn at twice the size and scaled down, which smooths a mesh's outline.
    supersampled: bool = False


@dataclass(frozen=True, eq=False)
class DeviceDependentGroup:
    """Marks that depend on the resolution of the device, which is known only while painting."""

    role: str
    # Takes the device pixels per logical pixel, or None for those of the last paint.
    build_marks: Callable[[float | None], Iterable[Mark]]


type PrimitiveMark = Segments | Curve | Area | Mesh | Markers | Image | Label | Panel
type Mark = PrimitiveMark | ClippedGroup | CachedLayer | DeviceDependentGroup


def flatten_marks(marks: Iterable[Mark]) -> Iterator[PrimitiveMark]:
    for mark in marks:
        if isinstance(mark, ClippedGroup):
            yield from flatten_marks(mark.marks)
        elif isinstance(mark, CachedLayer):
            yield from flatten_marks(mark.build_marks())
        elif isinstance(mark, DeviceDependentGroup):
            yield from flatten_marks(mark.build_marks(None))
        else:
            yield mark


def stack_segment_endpoints(starts: Matrix, ends: Matrix) -> Matrix:
    """Return the segments from each of `starts` to the matching row of `ends`, as [segment, end, xy]."""
    return np.stack([starts, ends], axis=1)


def split_points_into_runs_where_true(points: Matrix, mask: Mask) -> list[Matrix]:
    """Return the contiguous runs of `points` where `mask` is true."""
    if len(mask) and mask.all():
        return [points]
    if len(mask) and mask.all():  # The usual case, several times in every frame.
        return [points]
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [points[start:stop] for start, stop in bounds]


def build_rectangle_corners(corner: Matrix, opposite: Matrix) -> Matrix:
    """Return the mesh corners of the axis-aligned rectangles from `corner` to `opposite`."""
    points = np.stack([corner, corner, opposite, opposite], axis=1)
    points[:, 1, 0], points[:, 3, 0] = opposite[:, 0], corner[:, 0]
    return points


def build_quad_edges(corners: Matrix) -> Matrix:
    """Return the sides of the quadrilaterals `corners` as segments."""
    return np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2, 2)


def parse_rgb(hex_color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(hex_color[1:])
    return red, green, blue


def build_single_color_mesh(role: str, corners: Matrix, color: str, alpha: float) -> Mesh:
    """Return a mesh of the single colour `color`."""
    return Mesh(
        role, corners, np.tile(np.array([*parse_rgb(color), 255 * alpha], dtype=np.uint8), (len(corners), 1))
    )

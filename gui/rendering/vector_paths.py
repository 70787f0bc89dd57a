"""Conversion of a recorded drawing's items to plain paths, for the SVG and PDF writers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainterPath

from core.util.arrays import Matrix
from gui.rendering.images import compute_unit_square_transform, resample_to_axis_aligned_rect_and_rgba
from gui.rendering.marks import Area, Curve, Image, Markers, Mesh, Pen, Segments, build_rectangle_corners
from gui.rendering.recording import Bitmap, DrawingItem, FilledPath

# M moves, L draws a line, C a cubic curve, Z closes, and O is a circle's centre and radius.
type PathCommand = tuple[str, list[float]]
_MAX_BITMAP_SIDE = 400


@dataclass(frozen=True)
class VectorPath:
    commands: list[PathCommand]
    fill: str = ""
    alpha: float = 1.0
    pen: Pen | None = None
    is_even_odd: bool = False
    text: str = ""


@dataclass(frozen=True)
class TransparencyGroup:
    """Adjacent translucent faces. Drawn individually with antialiasing, they would show seams."""

    faces: list[VectorPath]


@dataclass(frozen=True, eq=False)
class EmbeddedImage:
    rect: QRectF
    # Indexed [row, column, channel], top row first, and not premultiplied.
    rgba: NDArray[np.uint8]


def iter_vector_paths(
    item: DrawingItem, pixel_ratio: float = 1.0
) -> Iterator[VectorPath | TransparencyGroup | EmbeddedImage]:
    match item:
        case FilledPath():
            is_even_odd = item.path.fillRule() == Qt.FillRule.OddEvenFill
            yield VectorPath(
                _painter_path_to_commands(item.path),
                item.color.name(),
                item.color.alphaF(),
                None,
                is_even_odd,
                item.text,
            )
        case Segments():
            lines = [_build_polyline_commands(endpoints) for endpoints in _select_finite_rows(item.endpoints)]
            # Translucent lines darken where they cross, which those of one path do not.
            paths = lines if item.pen.alpha < 1 else [[command for line in lines for command in line]]
            yield from (
                VectorPath(commands, alpha=item.pen.alpha, pen=item.pen) for commands in paths if commands
            )
        case Curve() if len(points := _select_finite_rows(item.points)) > 1:
            yield VectorPath(_build_polyline_commands(points), alpha=item.pen.alpha, pen=item.pen)
        case Area() if len(points := _select_finite_rows(item.points)) > 2:
            yield VectorPath(
                _build_polygon_commands(points[np.newaxis]), item.color, item.alpha, is_even_odd=True
            )
        case Markers():
            marker, outline = item.style, item.style.unit_outline
            for x, y in _select_finite_rows(item.points).tolist():
                for color, radius in (
                    (marker.edge_color, marker.radius + marker.edge_width),
                    (marker.fill, marker.radius),
                ):
                    if color and outline is None:
                        yield VectorPath([("O", [x, y, radius])], color, marker.alpha)
                    elif color and outline is not None:
                        polygon = radius * outline[np.newaxis] + [x, y]
                        yield VectorPath(_build_polygon_commands(polygon), color, marker.alpha)
        case Mesh():
            yield from _iter_mesh_paths(item)
        case Bitmap():
            yield from _iter_bitmap_pixels_as_paths(item)
        case Image() if compute_unit_square_transform(item.corners):
            yield EmbeddedImage(*resample_to_axis_aligned_rect_and_rgba(item, pixel_ratio))


def stroke_face_to_hide_seams(face: VectorPath) -> VectorPath:
    """Return `face` made opaque and stroked, so that it extends slightly under its neighbours."""
    return VectorPath(face.commands, face.fill, pen=Pen(face.fill, 1.0))


def format_space_separated_numbers(values: list[float], digits: int = 2) -> str:
    return " ".join(f"{value:.{digits}f}".rstrip("0").rstrip(".") for value in values)


def _iter_mesh_paths(mesh: Mesh) -> Iterator[VectorPath | TransparencyGroup]:
    is_finite = np.isfinite(mesh.corners).all(axis=(1, 2))
    corners, rgba = mesh.corners[is_finite], mesh.rgba[is_finite]
    points = corners.reshape(-1, 2)
    # Bars and squares share two corners at most, and with one neighbour each.
    is_joined = len(np.unique(points.round(3), axis=0)) < 0.7 * len(points)
    if not is_joined:
        yield from (
            _build_filled_quads_path(quad[np.newaxis], color)
            for quad, color in zip(corners, rgba.tolist(), strict=True)
        )
    elif (rgba[:, 3] == 255).all():
        yield from map(stroke_face_to_hide_seams, _merge_same_color_faces(corners, rgba))
    else:
        # Where a surface folds over, one side shows through the other, so each side is a layer, far to near.
        first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
        is_back_facing = first[:, 0] * second[:, 1] > first[:, 1] * second[:, 0]
        sides = [np.flatnonzero(side) for side in (is_back_facing, ~is_back_facing) if side.any()]
        for side in sorted(sides, key=lambda faces: faces.mean()):
            faces = _merge_same_color_faces(corners[side], rgba[side])
            yield faces[0] if len(faces) == 1 else TransparencyGroup(faces)


def _iter_bitmap_pixels_as_paths(bitmap: Bitmap) -> Iterator[VectorPath]:
    """Yield the pixels of `bitmap` as rectangles, since a heat map stores its cells as an image."""
    image, rect = bitmap.image, bitmap.rect
    if max(image.width(), image.height()) > _MAX_BITMAP_SIDE:
        image = image.scaled(
            min(image.width(), _MAX_BITMAP_SIDE),
            min(image.height(), _MAX_BITMAP_SIDE),
            mode=Qt.TransformationMode.SmoothTransformation,
        )
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    rgba = np.array(image.constBits()).reshape(-1, 4)
    cell_size = np.array([rect.width() / image.width(), rect.height() / image.height()])
    starts = np.indices((image.width(), image.height())).T.reshape(-1, 2) * cell_size + [rect.x(), rect.y()]
    # Each cell extends under the next, which prevents seams. The clip trims the last ones.
    quads = build_rectangle_corners(starts, starts + cell_size + (rgba[:, 3].min() == 255))
    yield from _merge_same_color_faces(quads[rgba[:, 3] > 0], rgba[rgba[:, 3] > 0])


def _merge_same_color_faces(corners: Matrix, rgba: NDArray[np.uint8]) -> list[VectorPath]:
    """Return one path per run of consecutive faces of equal colour, which has no internal seams."""
    runs = groupby(enumerate(rgba.tolist()), key=lambda face: face[1])
    return [_build_filled_quads_path(corners[[index for index, _ in faces]], color) for color, faces in runs]


def _build_filled_quads_path(quads: Matrix, rgba: list[int]) -> VectorPath:
    return VectorPath(_build_polygon_commands(quads), f"#{bytes(rgba[:3]).hex()}", rgba[3] / 255)


def _build_polygon_commands(polygons: Matrix) -> list[PathCommand]:
    return [command for points in polygons for command in (*_build_polyline_commands(points), ("Z", []))]


def _build_polyline_commands(points: Matrix) -> list[PathCommand]:
    return [("L" if index else "M", point) for index, point in enumerate(points.tolist())]


def _select_finite_rows(rows: Matrix) -> Matrix:
    return rows[np.isfinite(rows).all(axis=tuple(range(1, rows.ndim)))]


def _painter_path_to_commands(path: QPainterPath) -> list[PathCommand]:
    commands: list[PathCommand] = []
    for element in map(path.elementAt, range(path.elementCount())):
        point = [element.x, element.y]
        if element.isMoveTo() or element.isLineTo() or element.isCurveTo():
            commands.append(("M" if element.isMoveTo() else "L" if element.isLineTo() else "C", point))
        else:
            commands[-1][1].extend(point)
    return commands

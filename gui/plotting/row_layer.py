"""The data points of a plot: every row of a large table, as a density image and isolated points."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage

from core.plot_data.binning import BinAxis, BinGrid
from core.plot_data.point_coloring import PointColoring
from core.plot_data.row_density import MAX_POINT_COUNT, RowDensity
from core.plot_data.row_sources import RowSource, with_color_codes
from core.util.arrays import Index, Matrix, Vector
from core.workspace.snapshot import Snapshot
from gui.plotting import group_styles, pens
from gui.rendering.axis import Axis
from gui.rendering.images import compute_unit_square_transform
from gui.rendering.marks import ClippedGroup, Image, Mark, Markers
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D

type Viewport = Viewport2D | Viewport3D
# Takes the pixel positions of the visible points of a density, that density, and their indices in it.
type PointMarkBuilder = Callable[[Matrix, RowDensity, Index], Iterable[Mark]]
# Takes the design rows in view, if each is drawn as a point, and returns marks to draw beneath them.
type UnderlayBuilder = Callable[[Index], Iterable[Mark]]

# A marker on the edge of the plot is drawn whole.
_CLIP_MARGIN = 5
# The length of a side of the floor on the screen, as a fraction of the canvas's width and of its height.
_FLOOR_WIDTH_FRACTION, _FLOOR_HEIGHT_FRACTION = 0.7, 1.05
_MAX_FLOOR_BIN_COUNT = 2_048
# Perspective can put this many bins of the floor in one pixel.
_MAX_FORESHORTENING = 3


@dataclass(frozen=True, eq=False)
class RowLayer(ClippedGroup):
    """A placeholder that the canvas replaces with every row. Until they are binned, `marks` are drawn."""

    role: str
    source: RowSource
    viewport: Viewport
    coloring: PointColoring | None
    build_underlay: UnderlayBuilder | None


def build_sample_marks_or_all_rows_layer(
    snapshot: Snapshot,
    viewport: Viewport,
    sample_marks: Iterable[Mark],
    source: RowSource,
    coloring: PointColoring | None = None,
    role: str = "data",
    build_underlay: UnderlayBuilder | None = None,
) -> list[Mark]:
    """Return marks for every row of `source`, on the plot of a 2D `viewport` or on the floor of a 3D one.

    `sample_marks` draw `snapshot.analysis.points`, and are returned if those are all the rows. A plot must
    yield the result at the top level, outside any group or layer.
    """
    if len(snapshot.analysis.points.rows) == snapshot.least_squares.n:
        return list(sample_marks)
    rect = QRectF(0, 0, viewport.width, viewport.height)
    if isinstance(viewport, Viewport2D):
        rect = viewport.plot_rect.adjusted(-_CLIP_MARGIN, -_CLIP_MARGIN, _CLIP_MARGIN, _CLIP_MARGIN)
    if coloring:
        source = with_color_codes(source, snapshot.least_squares.design, coloring)
    return [RowLayer(rect, list(sample_marks), role, source, viewport, coloring, build_underlay)]


def create_bin_grid(viewport: Viewport, pixel_ratio: float) -> BinGrid:
    """Return a grid over the x and y axes with about one bin per device pixel, at any camera angle."""
    if isinstance(viewport, Viewport2D):
        sizes = viewport.plot_rect.width() * pixel_ratio, viewport.plot_rect.height() * pixel_ratio
    else:
        side = min(_FLOOR_WIDTH_FRACTION * viewport.width, _FLOOR_HEIGHT_FRACTION * viewport.height)
        # In steps of √2, so that few zoom levels need their own grid.
        zoom = 2 ** (round(2 * math.log2(viewport.camera.zoom)) / 2)
        sizes = (min(side * zoom * pixel_ratio, _MAX_FLOOR_BIN_COUNT),) * 2
    x, y = (
        BinAxis(float(axis.low), float(axis.high), max(1, round(size)), axis.is_log)
        for axis, size in zip((viewport.x, viewport.y), sizes, strict=True)
    )
    return BinGrid(x, y)


def build_density_image_and_point_marks(
    role: str,
    density: RowDensity,
    image: QImage | None,
    viewport: Viewport,
    build_point_marks: PointMarkBuilder,
) -> Iterator[Mark]:
    """Yield the part of `density` that is within the axes of `viewport`, which may differ from its grid."""
    grid, points = density.grid, density.points
    (left, right), (low, high) = (
        _find_visible_bin_range(grid.x, viewport.x),
        _find_visible_bin_range(grid.y, viewport.y),
    )
    if image is not None and left < right and low < high:
        is_whole = (right - left, high - low) == (image.width(), image.height())
        x = viewport.x.value_to_fraction(np.array([grid.x.compute_edge_value(i) for i in (left, right)]))
        y = viewport.y.value_to_fraction(np.array([grid.y.compute_edge_value(i) for i in (low, high)]))
        yield Image(
            f"{role} image",
            image if is_whole else image.copy(left, low, right - left, high - low),
            _project_fractions_to_pixels(viewport, x[[0, 1, 1, 0]], y[[0, 0, 1, 1]]),
        )
    x, y = viewport.x.value_to_fraction(points.x), viewport.y.value_to_fraction(points.y)
    indices = np.flatnonzero((np.abs(x - 0.5) <= 0.5 + 1e-9) & (np.abs(y - 0.5) <= 0.5 + 1e-9))
    yield from build_point_marks(
        _project_fractions_to_pixels(viewport, x[indices], y[indices]), density, indices
    )


def build_row_markers(
    layer: RowLayer, pixel_positions: Matrix, density: RowDensity, indices: Index
) -> Iterator[Mark]:
    """Yield markers for the points `indices` of `density`: small beside an image, else sized by count."""
    effective_count = (
        pens.scale_point_count_by_view_area(len(indices), layer.viewport)
        if density.rgba is None
        else MAX_POINT_COUNT
    )
    style = pens.make_data_marker_style(effective_count)
    if isinstance(layer.viewport, Viewport3D):
        style = pens.foreshorten_marker_style_onto_floor(style, layer.viewport)
    if layer.coloring is None or density.points.group_codes is None:
        yield Markers(layer.role, pixel_positions, style)
    else:
        yield from group_styles.build_point_marks_from_coloring_codes(
            layer.role, pixel_positions, style, layer.coloring, density.points.group_codes[indices]
        )


def find_row_in_nearest_occupied_bin(
    density: RowDensity, viewport: Viewport, position: QPointF, max_distance: float
) -> int | None:
    """Return a row in the non-empty bin nearest to `position`, or None if none is within `max_distance`.

    The grid of `density` must span the axes of `viewport`.
    """
    corners = _project_fractions_to_pixels(viewport, np.array([0.0, 1, 1, 0]), np.array([0.0, 0, 1, 1]))
    if (transform := compute_unit_square_transform(corners)) is None:
        return None
    fractions, (height, width) = transform.inverted()[0].map(position), density.representative_rows.shape
    bins_per_pixel = width / math.dist(corners[0], corners[1])
    radius = math.ceil(
        max_distance * bins_per_pixel * (1 if isinstance(viewport, Viewport2D) else _MAX_FORESHORTENING)
    )
    (left, right), (low, high) = (
        np.clip([center - radius, center + radius + 1], 0, size).astype(int)
        for center, size in ((fractions.x() * width, width), (fractions.y() * height, height))
    )
    rows = density.representative_rows[low:high, left:right]
    y_bins, x_bins = np.nonzero(rows >= 0)
    centers = _project_fractions_to_pixels(
        viewport, (left + x_bins + 0.5) / width, (low + y_bins + 0.5) / height
    )
    distances = np.hypot(*(centers - position.toTuple()).T)
    if not len(distances) or distances.min() > max_distance:
        return None
    return int(rows[y_bins, x_bins][distances.argmin()])


def _find_visible_bin_range(bin_axis: BinAxis, axis: Axis) -> tuple[int, int]:
    """Return the start and stop of the bins that overlap the range of `axis`."""
    first, last = bin_axis.compute_bin_indices(np.array([axis.low, axis.high], dtype=float))
    return max(int(first), 0), min(int(last) + 1, bin_axis.bin_count)


def _project_fractions_to_pixels(viewport: Viewport, x: Vector, y: Vector) -> Matrix:
    if isinstance(viewport, Viewport3D):
        return viewport.project_unit_cube_to_pixels(np.column_stack([x, y, np.zeros(len(x))]))
    rect = viewport.plot_rect
    return np.column_stack([rect.left() + rect.width() * x, rect.bottom() - rect.height() * y])

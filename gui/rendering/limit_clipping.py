"""Removal of the parts of marks that lie outside the user's axis limits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from core.util.arrays import Mask, Matrix
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    DeviceDependentGroup,
    Label,
    Mark,
    Markers,
    Mesh,
    Panel,
    Segments,
    split_points_into_runs_where_true,
)
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D

# Marks that the layout positions, not the data: axes, legends and notes.
_UNCLIPPED_ROLES = frozenset(
    {"grid", "x axis", "x tick", "y tick", "x title", "y title", "key", "sample", "least", "panel"}
)
# Geometry is cut this far outside the plot, where the clip rectangle hides the cut.
_GUARD_MARGIN = 200
# A point on the plot's edge is inside it, whatever the rounding.
_EDGE_TOLERANCE = 0.5
# Labels may lie this far above or to the right of the plot.
_LABEL_MARGIN = 16
# A higher panel is not the background of a label.
_MAX_LABEL_PANEL_HEIGHT = 30


def compute_inside_rect_mask(points: Matrix, rect: QRectF) -> Mask:
    low, high = _get_padded_min_and_max_corners(rect, _EDGE_TOLERANCE)
    return ((points >= low) & (points <= high)).all(axis=-1)


def clip_marks_to_limits(marks: Iterable[Mark], viewport: Viewport2D | Viewport3D) -> list[Mark]:
    """Return the parts of `marks` within the user's limits, if `viewport` has any."""
    if not viewport.needs_clipping:
        return list(marks)
    if isinstance(viewport, Viewport2D):
        return list(clip_marks_to_rect(marks, viewport.plot_rect))
    return list(drop_nan_points_from_marks(marks))


def clip_marks_to_rect(marks: Iterable[Mark], rect: QRectF) -> Iterator[Mark]:
    """Yield the parts of `marks` in the 2D plot at `rect`. Markers and labels are kept or dropped whole."""
    for mark in marks:
        match mark:
            case CachedLayer():
                yield _map_layer_marks(mark, partial(clip_marks_to_rect, rect=rect))
            case ClippedGroup():
                yield _clip_mark_geometry_near_rect(mark, rect)
            case DeviceDependentGroup():  # It clips its own marks.
                yield mark
            case _ if mark.role in _UNCLIPPED_ROLES:
                yield mark
            case Markers():
                yield _clip_mark_geometry_near_rect(mark, rect)
            case Label() | Panel() if (bounds := _get_text_bounds(mark)).height() <= _MAX_LABEL_PANEL_HEIGHT:
                if rect.adjusted(0, -_LABEL_MARGIN, _LABEL_MARGIN, 0).contains(bounds.center()):
                    yield mark
            case _:
                yield ClippedGroup(rect, [_clip_mark_geometry_near_rect(mark, rect)])


def drop_nan_points_from_marks(marks: Iterable[Mark]) -> Iterator[Mark]:
    """Yield `marks` without the points that are NaN, as `Viewport3D.project_rows_to_pixels` makes them."""
    for mark in marks:
        match mark:
            case CachedLayer():
                yield _map_layer_marks(mark, drop_nan_points_from_marks)
            case ClippedGroup():
                yield replace(mark, marks=list(drop_nan_points_from_marks(mark.marks)))
            case Markers():
                yield replace(mark, points=mark.points[~np.isnan(mark.points).any(axis=1)])
            case Segments():
                yield replace(mark, endpoints=mark.endpoints[~np.isnan(mark.endpoints).any(axis=(1, 2))])
            case Curve() | Area():
                runs = split_points_into_runs_where_true(mark.points, ~np.isnan(mark.points).any(axis=1))
                yield from (replace(mark, points=points) for points in runs)
            case _:
                yield mark


def _map_layer_marks(layer: CachedLayer, transform: Callable[[Iterable[Mark]], Iterable[Mark]]) -> Mark:
    return replace(layer, build_marks=lambda: transform(layer.build_marks()))


def _get_text_bounds(mark: Label | Panel) -> QRectF:
    return mark.bounding_rect if isinstance(mark, Label) else mark.rect


def _get_padded_min_and_max_corners(rect: QRectF, margin: float) -> Matrix:
    return np.array(rect.adjusted(-margin, -margin, margin, margin).getCoords()).reshape(2, 2)


def _clip_mark_geometry_near_rect(mark: Mark, rect: QRectF) -> Mark:
    """Return `mark` without distant coordinates, which overflow a rasteriser and make dashes slow."""
    low, high = _get_padded_min_and_max_corners(rect, _GUARD_MARGIN)
    match mark:
        case CachedLayer():
            return _map_layer_marks(
                mark, lambda marks: [_clip_mark_geometry_near_rect(child, rect) for child in marks]
            )
        case ClippedGroup():
            return replace(mark, marks=[_clip_mark_geometry_near_rect(child, rect) for child in mark.marks])
        case Markers():
            return replace(mark, points=mark.points[compute_inside_rect_mask(mark.points, rect)])
        case Curve():
            return replace(mark, points=_clip_polyline(mark.points, low, high))
        case Area():
            return replace(mark, points=_clip_polyline(mark.points, low, high, is_closed=True))
        case Segments():
            return replace(mark, endpoints=_clip_segments(mark.endpoints, low, high))
        case Mesh():
            is_visible = ((mark.corners.max(axis=1) > low) & (mark.corners.min(axis=1) < high)).all(axis=1)
            return replace(
                mark, corners=np.clip(mark.corners[is_visible], low, high), rgba=mark.rgba[is_visible]
            )
        case Panel():
            return replace(mark, rect=mark.rect.intersected(QRectF(*low, *(high - low))))
    return mark


def _clip_polyline(points: Matrix, low: Matrix, high: Matrix, is_closed: bool = False) -> Matrix:
    """Clip `points` to the box from `low` to `high` by Sutherland–Hodgman. Outer parts follow its sides."""
    if ((points >= low) & (points <= high)).all():
        return points
    for dimension, bound, sign in ((0, low[0], 1), (0, high[0], -1), (1, low[1], 1), (1, high[1], -1)):
        depths = sign * (points[:, dimension] - bound)
        is_inside = depths >= 0
        if is_inside.all():
            continue
        is_crossing = is_inside != np.roll(is_inside, -1)
        is_crossing[-1] &= is_closed
        fractions = depths / np.where(is_crossing, depths - np.roll(depths, -1), np.inf)
        crossings = points + fractions[:, np.newaxis] * (np.roll(points, -1, axis=0) - points)
        points = np.stack([points, crossings], axis=1)[np.column_stack([is_inside, is_crossing])]
    return points


def _clip_segments(endpoints: Matrix, low: Matrix, high: Matrix) -> Matrix:
    """Clip `endpoints` to the box from `low` to `high` by Liang–Barsky, and drop the segments outside it."""
    if ((endpoints >= low) & (endpoints <= high)).all():
        return endpoints
    starts, directions = endpoints[:, 0], endpoints[:, 1] - endpoints[:, 0]
    divisors = np.where(np.abs(directions) < 1e-12, 1e-12, directions)
    to_low, to_high = (low - starts) / divisors, (high - starts) / divisors
    entries = np.maximum(np.minimum(to_low, to_high).max(axis=1), 0)
    exits = np.minimum(np.maximum(to_low, to_high).min(axis=1), 1)
    is_visible = entries <= exits
    fractions = np.column_stack([entries, exits])[is_visible, :, np.newaxis]
    return starts[is_visible, np.newaxis] + fractions * directions[is_visible, np.newaxis]

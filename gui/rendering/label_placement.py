"""Placement of labels beside their points, avoiding each other and the lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPolygonF

from core.util.arrays import Matrix, Vector
from gui.rendering import text
from gui.rendering.marks import Label

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_DISTANCES = np.repeat([9.0, 22.0, 40.0, 64.0, 96.0, 140.0], len(_ANGLES))
_DIRECTIONS = np.resize(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_DISTANCES), 2))
_PADDING = np.array([5.0, 4.0])
# The total number of points at which the lines are sampled for overlap.
_LINE_SAMPLE_COUNT = 400


@dataclass(frozen=True, eq=False)
class LabelRequest:
    role: str
    line: text.Line
    position: Vector
    # From `position` towards the preferred side.
    preferred_direction: Vector


def place_labels_without_overlap(
    requests: Sequence[LabelRequest], lines: Matrix, bounds: QRectF, others: Sequence[Label] = ()
) -> Iterator[Label]:
    """Yield a label for each of `requests`, in priority order, omitting those with no free position."""
    low: Vector = np.array(bounds.topLeft().toTuple())
    high: Vector = np.array(bounds.bottomRight().toTuple())
    line_samples = np.linspace(lines[:, 0], lines[:, 1], max(2, _LINE_SAMPLE_COUNT // len(lines))).reshape(
        -1, 2
    )
    occupied = [
        (np.array(label.bounding_rect.center().toTuple()), _measure_text_half_size(label.line))
        for label in others
    ]
    for request in requests:
        half_size = _measure_text_half_size(request.line)
        # Without the annotation, numpy's overloads make mypy very slow here.
        ideal: Matrix = (
            np.clip(request.position, low, high)
            + _DIRECTIONS * _DISTANCES[:, None]
            + half_size * np.clip(1.5 * _DIRECTIONS, -1, 1)
        )
        centers = np.minimum(np.maximum(ideal, low + half_size), high - half_size)
        overlaps_x, overlaps_y = (
            np.abs(centers[:, [i]] - line_samples[:, i]) < half_size[i] + _PADDING[i] for i in (0, 1)
        )
        overlap_counts = (overlaps_x & overlaps_y).sum(axis=1)
        preference = (
            _DIRECTIONS @ request.preferred_direction / (np.hypot(*request.preferred_direction) or 1.0)
        )
        costs = (
            _DISTANCES
            + 30 * (overlap_counts > 0)
            + overlap_counts
            - 12 * preference
            + np.abs(centers - ideal).sum(axis=1) / 2
        )
        for center, other in occupied:
            costs[(np.abs(centers - center) < half_size + other + _PADDING).all(axis=1)] = np.inf
        if np.isfinite(costs.min()):
            x, y = center = centers[np.argmin(costs)]
            occupied.append((center, half_size))
            yield Label(request.role, x, y, request.line)


def _measure_text_half_size(line: text.Line) -> Vector:
    return np.array([text.measure_line_width(line), text.get_max_font_size_in_line(line)]) / 2


def clamp_label_to_bounds(label: Label, bounds: QRectF) -> Label:
    rect = label.bounding_rect
    x = max(2, min(rect.left(), bounds.width() - rect.width() - 2))
    y = max(2, min(rect.top(), bounds.height() - rect.height() - 4))
    return Label(label.role, x, y, label.line, (0, 0))


def shift_title_to_free_position(
    title: Label, others: list[Label], polygons: list[QPolygonF], bounds: QRectF
) -> Label:
    """Return `title` with the smallest vertical shift that avoids `others` and, if possible, `polygons`.

    It is returned unchanged if no shift avoids `others`.
    """
    fallback = None
    for shift in sorted(range(-180, 181, 6), key=lambda shift: abs(shift) * (1 if shift > 0 else 3)):
        rect = title.bounding_rect.translated(0, shift)
        padded = rect.adjusted(-4, -2, 4, 2)
        if bounds.contains(rect) and not any(padded.intersects(other.bounding_rect) for other in others):
            moved = Label(title.role, rect.left(), rect.top(), title.line, (0, 0))
            outline = QPolygonF(rect)
            if not any(polygon.intersects(outline) for polygon in polygons):
                return moved
            fallback = fallback or moved
    return fallback or title

"""Clipping of points, lines and surfaces to a 3D plot's box, in normalised coordinates."""

import numpy as np

from core.util.arrays import Index, Mask, Matrix
from gui.rendering.marks import stack_segment_endpoints

_TOLERANCE = 1e-9


def compute_inside_unit_cube_mask(points: Matrix) -> Mask:
    return np.asarray((np.abs(points - 0.5) <= 0.5 + _TOLERANCE).all(axis=-1))


def clip_segments_to_unit_z_range(segments: Matrix) -> tuple[Matrix, Mask]:
    """Return `segments` ([segment, end, xyz]) cut to 0 ≤ z ≤ 1, and a mask of those with a part left."""
    heights = segments[..., 2]
    is_kept = (heights.max(axis=1) >= 0) & (heights.min(axis=1) <= 1)
    rise = heights[:, 1:] - heights[:, :1]
    shifts = np.divide(
        np.clip(heights, 0, 1) - heights,
        rise,
        out=np.zeros_like(heights),
        where=is_kept[:, None] & (rise != 0),
    )
    return segments + shifts[..., None] * (segments[:, 1:] - segments[:, :1]), is_kept


def clip_polyline_to_unit_z_range(points: Matrix) -> list[Matrix]:
    """Return the continuous parts of the polyline `points` that lie in 0 ≤ z ≤ 1."""
    segments, is_kept = clip_segments_to_unit_z_range(stack_segment_endpoints(points[:-1], points[1:]))
    segments = segments[is_kept]
    gaps = np.flatnonzero((segments[1:, 0] != segments[:-1, 1]).any(axis=1)) + 1
    return [np.vstack([run[:, 0], run[-1:, 1]]) for run in np.split(segments, gaps) if len(run)]


def clip_quads_to_unit_z_range(quads: Matrix) -> tuple[Matrix, Index, Matrix]:
    """Return `quads` ([quad, corner, xyz]) cut to 0 ≤ z ≤ 1, the source index of each, and the cut edges."""
    sources, edges = np.arange(len(quads)), [np.empty((0, 2, 3))]
    for bound, sign in ((0.0, 1.0), (1.0, -1.0)):
        is_inside = sign * (quads[..., 2] - bound) >= 0
        is_whole = is_inside.all(axis=1)
        if is_whole.all():
            continue
        is_cut = is_inside.any(axis=1) & ~is_whole
        triangles = quads[is_cut][:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)
        parts, is_kept, cut_edges = _clip_triangles_at_z_plane(triangles, bound, sign)
        quads = np.concatenate([quads[is_whole], parts[is_kept]])
        sources = np.concatenate([sources[is_whole], np.repeat(sources[is_cut], 2)[is_kept]])
        edges.append(cut_edges)
    return quads, sources, np.concatenate(edges)


def _clip_triangles_at_z_plane(triangles: Matrix, bound: float, sign: float) -> tuple[Matrix, Mask, Matrix]:
    """Return the parts where `sign`·(z − `bound`) ≥ 0 as quads, a mask of non-empty ones, and the cuts."""
    is_inside = sign * (triangles[..., 2] - bound) >= 0
    inside_counts = is_inside.sum(axis=1)
    parts = triangles[:, [0, 1, 2, 2]]
    is_cut = (inside_counts == 1) | (inside_counts == 2)
    is_tip = inside_counts[is_cut] == 1
    # Rotate each triangle so that the vertex that is alone on its side comes first.
    first = (is_inside[is_cut] == is_tip[:, None]).argmax(axis=1)
    order = (first[:, None] + np.arange(3)) % 3
    rotated = np.take_along_axis(triangles[is_cut], order[..., None], axis=1)
    apex, others = rotated[:, :1], rotated[:, 1:]
    cuts = apex + (others - apex) * (bound - apex[..., 2:]) / (others[..., 2:] - apex[..., 2:])
    cuts[..., 2] = bound
    parts[is_cut] = np.where(
        is_tip[:, None, None],
        np.concatenate([apex, cuts, cuts[:, 1:]], axis=1),
        np.concatenate([cuts[:, :1], others, cuts[:, 1:]], axis=1),
    )
    return parts, inside_counts > 0, cuts

"""The 3D plot of y, the fitted vector Xβ in the column space, and the residual."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QRectF

from core.estimators.fit.r_factor import compute_norm
from core.model.design import INTERCEPT
from core.model.parentheses import parenthesize_if_ambiguous
from core.plot_data.geometry import ProjectionGeometry, compute_projection_geometry
from core.util.arrays import Matrix, Vector
from core.util.text import UNDEFINED, format_number
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera
from gui.plotting import pens
from gui.plotting.plot import Plot3D
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.label_placement import LabelRequest, place_labels_without_overlap
from gui.rendering.marks import Area, Curve, Label, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport3d import TRUE_TO_SCALE_BOX, Viewport3D
from gui.style import theme
from gui.style.notation import translate_to_current_notation
from gui.style.theme import CAPTION, STRONG, FontSpec

# The scene is in units of ‖y‖. The plane's extent is quantised to this step, so it rarely changes.
_EXTENT_STEP = 0.125
_COLUMN_LENGTH = 0.42
# The smallest angle, in degrees, that is displayed as 90°.
_MIN_RIGHT_ANGLE = 89.5
_READOUTS_HEIGHT = 46
_LABEL_FONT_SIZE = 21
_ORIGIN, _UP = np.zeros(3), np.array([0.0, 0.0, 1.0])


class VectorsPlot(Plot3D):
    camera_presets: ClassVar = {"From above": Camera(90, 90), "Along the plane": Camera(90, 0)}

    def __init__(self, snapshot: Snapshot, is_centered: bool) -> None:
        self._is_centered = is_centered
        self.box = replace(TRUE_TO_SCALE_BOX, apex=tuple(self._compute_geometry_scaled_by_y_norm(snapshot).y))

    def get_default_camera(self, snapshot: Snapshot) -> Camera:
        return Camera(118, 26)

    def build_caption(self, snapshot: Snapshot) -> str:
        subspace_text = "along the line" if snapshot.least_squares.rank == 1 else "in the plane"
        return translate_to_current_notation(
            f"The sliders move Xβ {subspace_text}. The residual r = y − Xβ is shortest at a right angle."
        )

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return three untitled axes that enclose the vectors, in units of ‖y‖."""
        geometry = self._compute_geometry_scaled_by_y_norm(snapshot)
        endpoints = [
            _ORIGIN,
            geometry.y,
            geometry.guess_fitted_vector,
            *(_COLUMN_LENGTH * direction for direction in geometry.columns.values()),
        ]
        padding = np.array([[-0.2, -0.24, 0], [0.2, 0.24, 0]]) * [1, 1 if geometry.rank > 1 else 0.3, 0]
        points = np.vstack(
            [
                np.array(endpoints) + 0.3 * padding[0],
                np.array(endpoints) + 0.3 * padding[1],
                geometry.y + padding,
            ]
        )
        lows, highs = np.floor(points.min(axis=0) / _EXTENT_STEP), np.ceil(points.max(axis=0) / _EXTENT_STEP)
        return tuple(
            Axis("", _EXTENT_STEP * float(low), _EXTENT_STEP * max(float(high), 1))
            for low, high in zip(lows, highs, strict=True)
        )

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport3D) -> Matrix:
        """Return off-screen positions, since each observation is a dimension here and not a point."""
        return np.full((len(self.get_plotted_design_rows(snapshot)), 2), -1e3)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        palette, geometry, shows_best = (
            theme.current,
            self._compute_geometry_scaled_by_y_norm(snapshot),
            snapshot.state.display.best_fit,
        )
        # Shorten a vector that ends far off screen, keeping its direction.
        guess = geometry.guess_fitted_vector / max(
            1, np.abs(viewport.normalize_to_unit_cube(geometry.guess_fitted_vector)).max() / 25
        )
        origin, y, best, tip = viewport.project_to_pixels(
            np.array([_ORIGIN, geometry.y, geometry.best, guess])
        )
        columns = {
            term: viewport.project_to_pixels(_COLUMN_LENGTH * direction)
            for term, direction in geometry.columns.items()
        }
        obstacles = [(origin, y), (origin, tip), (tip, y), *((origin, end) for end in columns.values())]

        boundary = _project_column_space_outline(viewport, geometry.rank)
        obstacles += [
            (boundary[i - 1], boundary[i])
            for i in np.argsort(-boundary[:, 1] - np.roll(boundary[:, 1], 1))[:2]
        ]

        yield from _build_column_space_marks(viewport, geometry.rank)
        for end in columns.values():
            yield from _build_arrow_marks("column", origin, end, Pen(palette.muted, 1.5))
        if snapshot.shows_best_fit_only:
            yield from _build_residual_angle_marks(geometry, guess, viewport)
        elif shows_best:
            obstacles += [(origin, best), (best, y), (tip, best)]
            yield Curve("best", np.array([origin, best]), pens.make_best_fit_pen(1.5))
            yield Curve("shortest", np.array([best, y]), pens.make_best_fit_pen())
            yield Curve("miss", np.array([tip, best]), Pen(palette.axis, 1.2, dash=(1.5, 2.5)))
            yield from _build_residual_angle_marks(geometry, guess, viewport)
            yield Area("best tip", best + np.array([[0, -6], [6, 0], [0, 6], [-6, 0]]), palette.best)
        yield from _build_arrow_marks("guess", origin, tip, pens.make_guess_or_best_fit_pen(snapshot))
        yield from _build_arrow_marks("y", origin, y, Pen(palette.data, 2.5))
        yield from _build_arrow_marks("residual", tip, y, Pen(palette.above, 2.5))
        yield Markers("origin", origin[np.newaxis], MarkerStyle(3, palette.data))

        mean_suffix = " − y\u0304" * geometry.is_centered
        is_at_optimum = shows_best and compute_norm(geometry.fitted_difference) < 1e-9
        fitted_label = _typeset_math_label(f"Xβ\u0302{mean_suffix}", palette.best)
        current_label = (
            fitted_label
            if snapshot.shows_best_fit_only
            else (
                *_typeset_math_label(f"Xβ{mean_suffix}", palette.guess),
                *(_typeset_math_label(" = ", palette.muted) + fitted_label) * is_at_optimum,
            )
        )
        down = np.array([0.0, 1.0])
        label_requests = [
            LabelRequest(
                "y label", _typeset_math_label(f"y{mean_suffix}", palette.data), y, y - origin - 200 * down
            ),
            LabelRequest("guess label", current_label, tip, tip - y),
            LabelRequest(
                "residual label",
                _typeset_math_label("r", palette.above),
                0.55 * tip + 0.45 * y,
                _compute_outward_normal(tip, y, origin),
            ),
            *[LabelRequest("best label", fitted_label, best, best - origin)]
            * (shows_best and not is_at_optimum),
            *(
                LabelRequest(
                    "column label",
                    _typeset_column_vector_label(term, geometry.is_centered),
                    end,
                    end - origin,
                )
                for term, end in columns.items()
            ),
            _build_column_space_label_request(viewport, geometry.rank),
        ]
        label_bounds = QRectF(2, _READOUTS_HEIGHT, viewport.width - 4, viewport.height - _READOUTS_HEIGHT - 4)
        yield from place_labels_without_overlap(label_requests, np.array(obstacles), label_bounds)
        yield from _build_residual_norm_and_angle_readouts(
            compute_projection_geometry(snapshot.guess, self._is_centered), snapshot
        )

    def _compute_geometry_scaled_by_y_norm(self, snapshot: Snapshot) -> ProjectionGeometry:
        geometry = compute_projection_geometry(snapshot.guess, self._is_centered)
        unit_length = compute_norm(geometry.y) or snapshot.analysis.response_sd * math.sqrt(
            snapshot.least_squares.n
        )
        return replace(
            geometry,
            y=geometry.y / unit_length,
            best=geometry.best / unit_length,
            fitted_difference=geometry.fitted_difference / unit_length,
        )


def _typeset_math_label(formula: str, color: str) -> text.Line:
    """Return `formula` as a text line, raising accents over tall letters.

    The font positions every accent at x-height.
    """
    line: list[text.Run] = []
    for token in re.split("([\u0302\u0304])", formula):
        is_raised = token in ("\u0302", "\u0304") and line[-1].text[-1] in "𝛽𝑌"
        line.append(
            replace(
                text.typeset_math_run(token, _LABEL_FONT_SIZE, color),
                baseline_offset=-0.24 * _LABEL_FONT_SIZE * is_raised,
            )
        )
    return tuple(line)


def _compute_outward_normal(start: Vector, end: Vector, away_from: Vector) -> Vector:
    """Return the normal of the segment from `start` to `end` that points away from `away_from`."""
    normal: Vector = (end - start)[::-1] * [1, -1]
    return normal if normal @ (start - away_from) > 0 else -normal


def _typeset_column_vector_label(term: str, is_centered: bool) -> text.Line:
    color = theme.current.muted
    if term == INTERCEPT:
        return (text.Run("ones", STRONG, color),)
    label = parenthesize_if_ambiguous(term) if is_centered else term
    return (
        *text.typeset_column_name(label, STRONG, color, 110),
        text.Run(" centred" * is_centered, CAPTION, color),
    )


def _project_column_space_outline(viewport: Viewport3D, rank: int) -> Matrix:
    """Return the pixel corners of the plane, or the endpoints of the line if `rank` is 1."""
    if rank == 1:
        return viewport.project_to_pixels(np.array([[viewport.x.low, 0, 0], [viewport.x.high, 0, 0]]))
    return viewport.project_unit_cube_to_pixels(np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]))


def _build_column_space_marks(viewport: Viewport3D, rank: int) -> Iterator[Mark]:
    palette, boundary = theme.current, _project_column_space_outline(viewport, rank)
    if rank == 1:
        yield Curve("column space", boundary, Pen(palette.axis, 7, 0.25))
        return
    yield Area("column space", boundary, palette.axis, 0.09)
    x, y = viewport.x, viewport.y
    step = _EXTENT_STEP * 2 ** max(
        0, math.ceil(math.log2(max(x.high - x.low, y.high - y.low) / _EXTENT_STEP / 18))
    )
    xs, ys = (step * np.arange(math.ceil(axis.low / step), axis.high / step) for axis in (x, y))
    grid = [[[offset, y.low, 0], [offset, y.high, 0]] for offset in xs] + [
        [[x.low, offset, 0], [x.high, offset, 0]] for offset in ys
    ]
    yield Segments("grid", viewport.project_to_pixels(np.array(grid)), Pen(palette.axis, 0.8, 0.16))
    yield Curve("column space", np.vstack([boundary, boundary[:1]]), Pen(palette.axis, 1, 0.55))


def _build_column_space_label_request(viewport: Viewport3D, rank: int) -> LabelRequest:
    boundary = _project_column_space_outline(viewport, rank)
    corner = boundary[np.argmax(boundary @ [0.3, 1])]
    prefix = "A plane in the column space of " if rank > 2 else "Column space of "
    line = (
        text.Run(prefix, CAPTION, theme.current.muted),
        text.typeset_math_run("X", 15, theme.current.muted),
    )
    return LabelRequest("space label", line, corner, np.array([-1.0, 1.0]))


def _build_arrow_marks(role: str, start: Vector, end: Vector, pen: Pen) -> Iterator[Mark]:
    """Yield an arrow from `start` to `end`. The head shrinks if the arrow is short on screen."""
    arrow_length = math.dist(start, end)
    if arrow_length > 0.5:
        back = (start - end) / arrow_length * min(5 + 3 * pen.width, arrow_length / 2)
        side = 0.38 * back[::-1] * [1, -1]
        yield Curve(role, np.array([start, end + 0.8 * back]), pen)
        yield Area(f"{role} head", np.array([end, end + back + side, end + back - side]), pen.color)


def _build_residual_angle_marks(
    geometry: ProjectionGeometry, guess: Vector, viewport: Viewport3D
) -> Iterator[Mark]:
    """Yield the arc between r and its projection, or a square at a right angle."""
    if not (geometry.residual_to_column_space_degrees and geometry.least_squares_residual_norm):
        return
    size = min(
        0.045 * (viewport.x.high - viewport.x.low) / viewport.camera.zoom,
        0.4 * geometry.least_squares_residual_norm,
    )
    if geometry.residual_to_column_space_degrees >= _MIN_RIGHT_ANGLE:
        back = np.array([-1.0, 0, 0])
        role, color, points = "right angle", theme.current.best, np.array([back, back + _UP, _UP])
    else:
        angles = np.radians(np.linspace(0, geometry.residual_to_column_space_degrees, 16))[:, np.newaxis]
        size = min(1.5 * size, compute_norm(geometry.fitted_difference))
        points = (
            np.cos(angles) * -geometry.fitted_difference / compute_norm(geometry.fitted_difference)
            + np.sin(angles) * _UP
        )
        role, color = "angle", theme.current.above
    outline = viewport.project_to_pixels(guess + size * np.vstack([points, _ORIGIN]))
    yield Area(role, outline, color, 0.16)
    yield Curve(role, outline[:-1], Pen(color, 1.4))


def _build_residual_norm_and_angle_readouts(
    geometry: ProjectionGeometry, snapshot: Snapshot
) -> Iterator[Mark]:
    """Yield the readouts. The angle reveals the minimum norm, so both need the best fit to be visible."""
    palette = theme.current
    angle = (
        UNDEFINED
        if geometry.residual_to_column_space_degrees is None
        else f"{math.floor(geometry.residual_to_column_space_degrees + 0.5)}°"
    )
    readouts = [
        ("length", "Your ", format_number(geometry.guess_residual_norm, 4), palette.guess),
        (
            "shortest length",
            "◆ Shortest ",
            format_number(geometry.least_squares_residual_norm, 4),
            palette.best,
        ),
        ("angle value", f"Angle to the {'line' if geometry.rank == 1 else 'plane'}", angle, palette.text),
    ]
    left = 0.0
    for role, title, value, color in readouts[
        int(snapshot.shows_best_fit_only) : 3 if snapshot.state.display.best_fit else 1
    ]:
        value_line = (text.Run(value, FontSpec(20, 600, is_tabular=True), color),)
        norm = text.typeset_math_run("‖r‖" * role.endswith("length"), 15, palette.muted)
        yield Label("readout", left, 4, (text.Run(title, CAPTION, palette.muted), norm), (0, 0))
        yield Label(role, left, 24, value_line, (0, 0))
        left += max(104, text.measure_line_width(value_line) + 14)

"""The picture that random measurements recover, beside the true one and the newest row of B."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF

from core.statistics.measurement.picture import (
    PICTURE_SIDE,
    PIXEL_COUNT,
    TRUE_PICTURE,
    PictureExperiment,
    generate_matrix_and_unit_noise,
)
from core.util.arrays import Vector
from core.workspace.options import SHOW_TRUE_PICTURE
from gui.rendering.color_ramps import interpolate_rgb_color_ramp
from gui.rendering.marks import Label, Mark, Mesh, Panel, build_rectangle_corners
from gui.rendering.text import Run
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec
from gui.views.likelihood.measurement.experiment_view import ExperimentView

# From −1 to 1. They are the same in both themes, since the picture is light on dark.
_PIXEL_COLORS = ("#0B1B3F", "#1F4FB8", "#7FB2FF", "#FFFFFF")
_WEIGHT_COLORS = ("#3A1A08", "#D2541A", "#FFDFBD")
# Maps 2.5 standard deviations of an entry of B to 1.
_WEIGHT_SCALE = PICTURE_SIDE / 2.5
_LABEL_HEIGHT, _GAP = 22, 12
# The side of a small picture, as a fraction of the estimate's.
_SMALL_SIDE_FRACTION = 0.3
# Least squares amplifies the noise at least twofold up to this many measurements.
_MAX_ILL_CONDITIONED_COUNT = 320


class HiddenPictureView(ExperimentView):
    name = "hidden-picture"
    heading = "The hidden picture"

    def build_caption(self) -> str:
        experiment = PictureExperiment.from_state(self.state)
        count = experiment.measurement_count
        # Each fits one line of a slide, so that the picture keeps its size while n changes.
        if count < PIXEL_COUNT:
            choice = "The penalty picks one" if experiment.penalty else "This one has the least norm"
            return f"At n = {count}, many pictures fit. {choice}."
        if count > _MAX_ILL_CONDITIONED_COUNT:
            return f"At n = {count}, the extra measurements average out the noise."
        if experiment.penalty:
            return f"At n = {count}, the penalty limits the noise."
        return f"At n = {count}, one picture fits best, with amplified noise."

    def build_diagram_marks(self) -> Iterator[Mark]:
        experiment, colors = PictureExperiment.from_state(self.state), theme.current
        count = experiment.measurement_count
        large, first, second = _compute_picture_rects(self.canvas.width(), self.canvas.height())
        yield _build_pixel_mesh("estimate", experiment.estimate, large, _PIXEL_COLORS)
        yield _build_picture_label(
            "Ridge estimate" if experiment.penalty else "Least-squares estimate", large
        )
        if self.state.display.get_option(SHOW_TRUE_PICTURE):
            yield _build_pixel_mesh("truth", TRUE_PICTURE, first, _PIXEL_COLORS)
        else:
            yield Panel("hidden truth", first, colors.well)
            question_mark = Run("?", FontSpec(max(round(0.4 * first.height()), 8), 600), colors.muted)
            yield Label("hidden truth", first.center().x(), first.center().y(), (question_mark,))
        yield _build_picture_label("Signal x", first)
        if count:
            weights = _WEIGHT_SCALE * generate_matrix_and_unit_noise()[0][count - 1]
            yield _build_pixel_mesh("row", weights, second, _WEIGHT_COLORS)
            yield _build_picture_label(f"Row {count} of B", second)


def _compute_picture_rects(width: int, height: int) -> tuple[QRectF, QRectF, QRectF]:
    """Return the estimate's square and two small ones, beside or below it, whichever makes it larger."""
    scale = 1 + _SMALL_SIDE_FRACTION
    side_if_beside = min((width - _GAP) / scale, height - _LABEL_HEIGHT - 4)
    side_if_below = min(width, (height - 2 * _LABEL_HEIGHT - 4) / scale)
    side = max(side_if_beside, side_if_below, PICTURE_SIDE)
    small = _SMALL_SIDE_FRACTION * side
    if side_if_beside >= side_if_below:
        large = QRectF((width - scale * side - _GAP) / 2, (height - side - _LABEL_HEIGHT) / 2 + 2, side, side)
        first = QRectF(large.right() + _GAP, large.top(), small, small)
        return large, first, first.translated(0, side - small)
    large = QRectF((width - side) / 2, (height - scale * side - 2 * _LABEL_HEIGHT) / 2 + 2, side, side)
    first = QRectF(large.left(), large.bottom() + _LABEL_HEIGHT, small, small)
    return large, first, first.translated(side - small, 0)


def _build_pixel_mesh(role: str, values: Vector, rect: QRectF, color_stops: tuple[str, ...]) -> Mesh:
    """Return a square for each of `values`, row by row. Values beyond ±1 take the ramp's end colours."""
    cells = np.column_stack(np.divmod(np.arange(PIXEL_COUNT), PICTURE_SIDE)[::-1])
    origin, size = np.array([rect.left(), rect.top()]), rect.width() / PICTURE_SIDE
    ramp = interpolate_rgb_color_ramp(color_stops)
    rgb = ramp[np.rint((np.clip(values, -1, 1) + 1) / 2 * (len(ramp) - 1)).astype(int)]
    rgba = np.column_stack([np.rint(rgb), np.full(PIXEL_COUNT, 255)]).astype(np.uint8)
    return Mesh(role, build_rectangle_corners(origin + size * cells, origin + size * (cells + 1)), rgba)


def _build_picture_label(label: str, rect: QRectF) -> Label:
    line = (Run(label, CAPTION, theme.current.muted),)
    return Label("picture label", rect.center().x(), rect.bottom() + _LABEL_HEIGHT / 2, line)

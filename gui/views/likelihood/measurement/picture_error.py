"""The error of the recovered picture against the number of measurements."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from core.statistics.measurement.picture import PIXEL_COUNT, PictureExperiment
from core.util.text import format_count_with_noun, format_number
from core.workspace.options import MAX_PICTURE_MEASUREMENTS, PICTURE_MEASUREMENT_COUNT
from gui.plotting import pens
from gui.plotting.labels import LABEL_FONT
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Label, Mark, Markers, Panel, Pen
from gui.rendering.text import Run
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.style import theme
from gui.views.likelihood.measurement.experiment_view import ExperimentView, make_handle_style
from gui.widgets import keys

_GESTURE = "Change the number of measurements"
_SHIFT_KEY_STEP = 16


class PictureErrorView(ExperimentView):
    name = "picture-error"
    heading = "Error by measurements"

    @property
    def viewport(self) -> Viewport2D:
        start = self.store.gesture_start_snapshot
        experiment = PictureExperiment.from_state(start.state if start else self.state)
        errors = replace(experiment, penalty=0.0).errors_by_count
        return Viewport2D(
            Axis("n", 0, MAX_PICTURE_MEASUREMENTS),
            Axis("RMS error", 0.55 * float(errors.min()), 1.8 * float(errors.max()), is_log=True),
            self.canvas.width(),
            self.canvas.height(),
        )

    def build_caption(self) -> MessageLike:
        if PictureExperiment.from_state(self.state).penalty:
            return "The penalty damps the directions that B barely measures."
        return Message(f"Near n = {PIXEL_COUNT}, B is almost singular.", hint="Drag to change n.")

    def build_legend(self) -> list[LegendEntry]:
        has_penalty = bool(PictureExperiment.from_state(self.state).penalty)
        return [
            *[LegendEntry("Ridge", (_make_error_pen(),))] * has_penalty,
            LegendEntry(
                "Least squares", (pens.make_least_squares_pen() if has_penalty else _make_error_pen(),)
            ),
            LegendEntry("Your n", (make_handle_style(3),)),
        ]

    def build_diagram_marks(self) -> Iterator[Mark]:
        experiment, viewport, colors = PictureExperiment.from_state(self.state), self.viewport, theme.current
        counts, y_bounds = np.arange(MAX_PICTURE_MEASUREMENTS + 1), np.array(viewport.y.bounds)
        yield from viewport.build_marks()
        threshold = viewport.project_to_pixels(PIXEL_COUNT, y_bounds)
        yield Curve("threshold", threshold, Pen(colors.axis, 1, dash=(2, 3)))
        marks: list[Mark] = []
        if experiment.penalty:
            unpenalized = viewport.project_to_pixels(counts, replace(experiment, penalty=0.0).errors_by_count)
            marks.append(Curve("least squares", unpenalized, pens.make_least_squares_pen()))
        points = viewport.project_to_pixels(counts, experiment.errors_by_count)
        guide = viewport.project_to_pixels(experiment.measurement_count, y_bounds)
        marks += [
            Curve("error", points, _make_error_pen()),
            Curve("count", guide, Pen(colors.guess, 1.2, 0.6)),
        ]
        marks.append(Markers("count", points[[experiment.measurement_count]], make_handle_style(4)))
        yield ClippedGroup(viewport.plot_rect.adjusted(-7, 0, 7, 0), marks)
        for name, side in (("many solutions", 1), ("one solution", 0)):
            x, line = threshold[0, 0] + 10 - 20 * side, (Run(name, LABEL_FONT, colors.muted),)
            label = Label("threshold", x, viewport.plot_rect.bottom() - 10, line, (side, 0.5))
            yield from (Panel("threshold", label.bounding_rect.adjusted(-2, -2, 2, 2), colors.card), label)

    def get_cursor_shape_at(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.SizeHorCursor

    def handle_mouse_press(self, event: QMouseEvent) -> DragHandler | None:
        def set_count_at(position: QPointF) -> None:
            count = round(self.viewport.unproject_to_data(position)[0])
            self.store.apply_gesture_edit(
                lambda state: state.with_option(PICTURE_MEASUREMENT_COUNT, count), _GESTURE
            )

        if event.button() != Qt.MouseButton.LeftButton:
            return None
        set_count_at(event.position())
        return set_count_at

    def handle_canvas_key(self, event: QKeyEvent) -> str:
        if not (direction := keys.ARROW_DIRECTIONS.get(event.key(), (0, 0))[0]):
            return ""
        step = direction * (_SHIFT_KEY_STEP if keys.has_shift_modifier(event) else 1)
        count = self.state.display.get_option(PICTURE_MEASUREMENT_COUNT) + step
        count = min(max(count, 0), MAX_PICTURE_MEASUREMENTS)
        self.store.set_display_option(PICTURE_MEASUREMENT_COUNT, count)
        error = PictureExperiment.from_state(self.state).error
        return f"{format_count_with_noun(count, 'measurement')}, error {format_number(error)}"


def _make_error_pen() -> Pen:
    return Pen(theme.current.best, 2.2)

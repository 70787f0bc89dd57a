"""The positions at which a line is measured, with the measurements and the lines that they recover."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from core.statistics.measurement import line
from core.statistics.measurement.line import TRUE_SIGNAL, LineExperiment
from core.util.arrays import Matrix
from core.util.text import format_count_with_noun, format_without_trailing_zeros
from core.workspace.options import MAX_POSITION_COUNT
from gui.plotting import pens
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    ClippedGroup,
    Mark,
    Markers,
    MarkerStyle,
    Pen,
    Segments,
    stack_segment_endpoints,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.measurement.experiment_view import ExperimentView, make_handle_style
from gui.widgets import keys

# The titles are in italic letters already, so that the notation setting does not translate them.
_AXES = Axis("𝑡", -1.12, 1.12, is_formula=True), Axis("𝑌", -2.0, 4.0, is_formula=True)
_GESTURE = "Move a measurement"
# A drag snaps to multiples of the first step, so that positions can coincide.
_DRAG_STEP, _KEY_STEP, _SHIFT_KEY_STEP = 0.02, 0.02, 0.2
_HIT_RADIUS, _HANDLE_SPACING = 11, 13
# The height of a stack of coincident handles, as a fraction of the plot's.
_MAX_STACK_FRACTION = 0.26
_MAX_EARLIER_LINES = 40
_BAND_ALPHA, _NORMAL_QUANTILE_975 = 0.16, 1.959964
_AMBIGUOUS_SLOPES = np.linspace(-3, 3, 7)
_ADD_KEYS, _REMOVE_KEYS = (*keys.ENTER_KEYS, Qt.Key.Key_Insert), (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)


class MeasurementPositionsView(ExperimentView):
    name = "measurement-positions"
    heading = "Where to measure"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        # The position that the keys act on. It may exceed the last index after a removal.
        self._active_index = 0

    @property
    def viewport(self) -> Viewport2D:
        return Viewport2D(*_AXES, self.canvas.width(), self.canvas.height())

    def build_caption(self) -> MessageLike:
        experiment = LineExperiment.from_state(self.state)
        if not experiment.positions:
            return Message("B has no rows.", hint="Click to place a measurement.")
        count = format_count_with_noun(len(experiment.positions), "position")
        if not experiment.repetition_count:
            return Message(
                f"{count}, and no Y yet.", hint="Click to add, drag to move, right-click to remove."
            )
        if experiment.rank < 2:
            return "Every line through the mean of Y fits equally well."
        if experiment.repetition_count == 1:
            return f"{count}, measured once."
        return f"{count}, measured {format_count_with_noun(experiment.repetition_count, 'time')}."

    def build_legend(self) -> list[LegendEntry]:
        experiment = LineExperiment.from_state(self.state)
        is_measured, is_unique = bool(len(experiment.estimates)), experiment.rank == 2
        return [
            LegendEntry("Position", (make_handle_style(3),)),
            LegendEntry("Truth", (pens.make_truth_pen(),)),
            *[LegendEntry("95% of fits", (Pen(theme.current.guess, 8, 1.5 * _BAND_ALPHA),))] * is_unique,
            *[LegendEntry("Y", (pens.make_data_marker_style(0),))] * is_measured,
            *[LegendEntry("Fit" if is_unique else "Fits", (pens.make_best_fit_pen(),))] * is_measured,
        ]

    def build_diagram_marks(self) -> Iterator[Mark]:
        experiment, viewport = LineExperiment.from_state(self.state), self.viewport
        yield from viewport.build_marks()
        yield ClippedGroup(viewport.plot_rect, list(_build_line_marks(experiment, viewport)))
        handles = self._compute_handle_positions()
        yield Markers("positions", handles, make_handle_style(4))
        if self.canvas.hasFocus() and len(handles):
            style = MarkerStyle(4, theme.current.guess, theme.current.text, 2)
            yield Markers("active position", handles[[min(self._active_index, len(handles) - 1)]], style)

    def get_cursor_shape_at(self, position: QPointF) -> Qt.CursorShape:
        if self._find_handle_index(position) is not None:
            return Qt.CursorShape.SizeHorCursor
        is_in_plot = self.viewport.plot_rect.contains(position)
        return Qt.CursorShape.CrossCursor if is_in_plot else Qt.CursorShape.ArrowCursor

    def handle_mouse_press(self, event: QMouseEvent) -> DragHandler | None:
        index, position = self._find_handle_index(event.position()), event.position()
        if event.button() == Qt.MouseButton.RightButton and index is not None:
            self._remove_position(index)
        if event.button() != Qt.MouseButton.LeftButton:
            return None
        if index is not None:
            self._active_index = index
        elif not (self.viewport.plot_rect.contains(position) and self._add_position(self._snap(position))):
            return None
        return lambda position: self._move_active_position(self._snap(position))

    def handle_canvas_key(self, event: QKeyEvent) -> str:
        key, positions = event.key(), self._positions
        index = self._active_index = max(min(self._active_index, len(positions) - 1), 0)
        if key in _ADD_KEYS:
            self._add_position(positions[index] if positions else 0.0)
        elif not positions:
            return ""
        elif key in _REMOVE_KEYS:
            self._remove_position(index)
            return f"Removed. {format_count_with_noun(len(positions) - 1, 'position')} left"
        elif key in keys.PAGE_STEPS:
            order = np.argsort(positions, kind="stable").tolist()
            self._active_index = order[(order.index(index) + keys.PAGE_STEPS[key]) % len(order)]
        elif direction := keys.ARROW_DIRECTIONS.get(key, (0, 0))[0]:
            step = _SHIFT_KEY_STEP if keys.has_shift_modifier(event) else _KEY_STEP
            self._move_active_position(_round_to_drag_step(positions[index] + direction * step))
            self.store.end_gesture()
        else:
            return ""
        return f"Measurement at t {format_without_trailing_zeros(self._positions[self._active_index])}"

    @property
    def _positions(self) -> tuple[float, ...]:
        return LineExperiment.from_state(self.state).positions

    def _snap(self, position: QPointF) -> float:
        return _round_to_drag_step(self.viewport.unproject_to_data(position)[0])

    def _compute_handle_positions(self) -> Matrix:
        """Return the handles' pixel positions above the t axis. Coincident ones are stacked."""
        viewport, counts, levels = self.viewport, Counter[float](), []
        for t in self._positions:
            levels.append(counts[t])
            counts[t] += 1
        max_height = _MAX_STACK_FRACTION * viewport.plot_rect.height()
        spacing = min(_HANDLE_SPACING, max_height / max(counts.values(), default=1))
        handles = viewport.project_to_pixels(np.array(self._positions), viewport.y.low)
        handles[:, 1] -= 9 + spacing * np.array(levels)
        return handles

    def _find_handle_index(self, position: QPointF) -> int | None:
        return find_nearest_point_index(self._compute_handle_positions(), position, _HIT_RADIUS)

    def _set_positions(self, positions: Iterable[float]) -> None:
        self.store.apply_display_edit(lambda state: line.with_positions(state, positions))

    def _add_position(self, t: float) -> bool:
        """Add a position at `t` and make it the active one. Return False if there are too many."""
        positions = self._positions
        if len(positions) >= MAX_POSITION_COUNT:
            self.store.failed.emit(f"A line can have {MAX_POSITION_COUNT} measurements.")
            return False
        self._active_index = len(positions)
        self._set_positions([*positions, t])
        return True

    def _remove_position(self, index: int) -> None:
        self._set_positions([t for i, t in enumerate(self._positions) if i != index])

    def _move_active_position(self, t: float) -> None:
        positions = [t if i == self._active_index else old for i, old in enumerate(self._positions)]
        self.store.apply_gesture_edit(lambda state: line.with_positions(state, positions), _GESTURE)


def _round_to_drag_step(t: float) -> float:
    return _DRAG_STEP * round(t / _DRAG_STEP)


def _build_line_marks(experiment: LineExperiment, viewport: Viewport2D) -> Iterator[Mark]:
    colors, positions, estimates = theme.current, np.array(experiment.positions), experiment.estimates
    t = np.linspace(viewport.x.low, viewport.x.high, 113)

    def project_lines(signals: Matrix) -> Matrix:
        ends = t[[0, -1]]
        return viewport.project_to_pixels(ends, signals @ line.build_measurement_matrix(ends).T)

    bottoms, tops = (viewport.project_to_pixels(np.unique(positions), y) for y in viewport.y.bounds)
    yield Segments("position guides", stack_segment_endpoints(bottoms, tops), Pen(colors.guess, 1, 0.3))
    if experiment.rank == 2:
        means = line.build_measurement_matrix(t) @ TRUE_SIGNAL
        half_widths = _NORMAL_QUANTILE_975 * experiment.compute_fitted_line_sds(t)
        upper, lower = (viewport.project_to_pixels(t, means + sign * half_widths) for sign in (1, -1))
        yield Area("band", np.vstack([upper, lower[::-1]]), colors.guess, _BAND_ALPHA)
        earlier = project_lines(estimates[-_MAX_EARLIER_LINES - 1 : -1])
        yield Segments("earlier fits", earlier, Pen(colors.best, 1, 0.22))
    yield Segments("truth", project_lines(TRUE_SIGNAL[np.newaxis]), pens.make_truth_pen())
    if not len(estimates):
        return
    if experiment.rank == 2:
        yield Segments("fit", project_lines(estimates[-1:]), pens.make_best_fit_pen(2.4))
    else:
        signals = experiment.compute_equally_likely_signals(_AMBIGUOUS_SLOPES)
        yield Segments("fit", project_lines(signals), pens.make_best_fit_pen(1.2))
    points = viewport.project_to_pixels(positions, experiment.measurements[-1])
    yield Markers("measurements", points, MarkerStyle(4, colors.data, colors.card))

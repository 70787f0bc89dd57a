"""A line-up: the data among eight panels that are simulated from the best fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QShowEvent

from core.statistics.sampling.simulation import PANEL_COUNT, Lineup, build_lineup, compute_lineup_seed
from core.util.arrays import Matrix
from core.workspace import options
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue
from gui.plotting import pens
from gui.plotting.diagram import DiagramView
from gui.plotting.plot import DragHandler
from gui.rendering import text
from gui.rendering.marks import CachedLayer, Curve, Label, Mark, Markers, Panel, Pen
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import CAPTION, STRONG
from gui.widgets import keys
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.tooltips import set_enabled_with_reason

_COLUMN_COUNT = 3
_GAP, _PADDING, _FOOTER_HEIGHT = 6, 9, 20
# The space at the left of a panel that holds its number.
_NUMBER_WIDTH = 14


@dataclass(frozen=True)
class _Answer:
    """The audience's response to one line-up."""

    # From 1 to 9, or 0 if no panel is chosen.
    chosen_number: int = 0
    is_revealed: bool = False


class LineupView(DiagramView):
    # It uses the best fit and not the guess: while a slider moved, the panel at rest would be the data.
    name = "line-up"
    heading = "Line-up"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self._lineup: Lineup | None = None
        self._seed, self._footer = 0, ""
        self.reveal_button = Button("Reveal", "", "Show which panel is the data  (Enter)", ButtonStyle.CHIP)
        self.deal_button = Button("Deal again", "", "Simulate new panels, in a new order", ButtonStyle.CHIP)
        self.residuals_switch = Switch(
            "Residuals",
            "Subtract the fitted values, which makes a departure easier to see",
            partial(store.set_display_option, options.LINEUP_SHOWS_RESIDUALS),
        )
        self.add_header_control(self.reveal_button.connect_click(self._reveal_data_panel))
        self.add_header_control(self.deal_button.connect_click(self._deal_new_lineup))
        self.add_options_popover_control(self.residuals_switch)
        self.legend.hide()

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        display = snapshot.state.display
        self._lineup = None
        if snapshot.analysis.log_likelihood is None:
            return "The fit is exact, so there is no noise to simulate."
        self._seed = compute_lineup_seed(snapshot, display.get_option(options.LINEUP_DEAL_NUMBER))
        self._lineup = lineup = build_lineup(snapshot, self._seed)
        shows_residuals = display.get_option(options.LINEUP_SHOWS_RESIDUALS)
        y_name = "Residuals" if shows_residuals else snapshot.least_squares.design.response.name
        x_name = lineup.predictor.name if lineup.predictor else "the fitted values"
        self._footer = f"{y_name} against {x_name}, on the same axes in every panel."
        if len(lineup.x) < snapshot.least_squares.n:
            self._footer += f" A random sample of {len(lineup.x):,} of {snapshot.least_squares.n:,} rows."
        self.residuals_switch.setChecked(shows_residuals)
        set_enabled_with_reason(self.reveal_button, not self._answer.is_revealed, "The data is revealed.")
        self.set_caption(self._build_caption())
        self.canvas.update()
        return None

    def build_diagram_marks(self) -> Iterator[Mark]:
        if (lineup := self._lineup) is None:
            return
        colors, answer, rects = theme.current, self._answer, self._compute_panel_rects()
        shows_residuals = self.store.state.display.get_option(options.LINEUP_SHOWS_RESIDUALS)
        key = lineup, shows_residuals, colors, self.canvas.size().toTuple()
        yield CachedLayer("panels", key, partial(_build_panel_marks, lineup, shows_residuals, rects))
        if answer.chosen_number:
            yield from _build_outline_marks(
                "choice", "Your pick", rects[answer.chosen_number - 1], colors.guess, 0
            )
        if answer.is_revealed:
            inset = 3 * (answer.chosen_number == lineup.observed_index + 1)
            rect = rects[lineup.observed_index].adjusted(inset, inset, -inset, -inset)
            yield from _build_outline_marks("answer", "The data", rect, colors.best, 1)
        footer = text.Run(
            text.elide_to_width(self._footer, CAPTION, self.canvas.width() - 4), CAPTION, colors.muted
        )
        yield Label("axes", 2, self.canvas.height() - _FOOTER_HEIGHT / 2 + 1, (footer,), (0, 0.5))

    def play_presentation_cue(self, cue: Cue) -> None:
        if cue is Cue.IDENTIFY:
            self._reveal_data_panel()

    def handle_presentation_digit(self, digit: int) -> bool:
        return digit > 0 and self._choose_panel(digit)

    def get_cursor_shape_at(self, position: QPointF) -> Qt.CursorShape:
        is_active = self._find_panel_number(position) and not self._answer.is_revealed
        return Qt.CursorShape.PointingHandCursor if is_active else Qt.CursorShape.ArrowCursor

    def handle_mouse_press(self, event: QMouseEvent) -> DragHandler | None:
        if event.button() == Qt.MouseButton.LeftButton and (
            number := self._find_panel_number(event.position())
        ):
            self._focus_canvas_unless_presenting()
            self._choose_panel(number)
        return None

    def overrides_shortcut(self, event: QKeyEvent) -> bool:
        return bool(_parse_panel_number(event))

    def handle_canvas_key(self, event: QKeyEvent) -> str:
        if number := _parse_panel_number(event):
            self._choose_panel(number)
        elif event.key() not in keys.ENTER_KEYS:
            return ""
        elif self._answer.is_revealed:
            self._deal_new_lineup()
        else:
            self._reveal_data_panel()
        return str(self._build_caption())

    @catch_exceptions
    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.store.state.display.maximized_view == self.name:
            self._focus_canvas_unless_presenting()

    @property
    def _answer(self) -> _Answer:
        """The stored answer, unless it is to another line-up."""
        get_option = self.store.state.display.get_option
        if get_option(options.LINEUP_ANSWERED_SEED) != self._seed:
            return _Answer()
        return _Answer(get_option(options.LINEUP_CHOICE), get_option(options.LINEUP_IS_REVEALED))

    def _focus_canvas_unless_presenting(self) -> None:
        """Take the focus, without which the digits are the window's shortcuts."""
        if not (
            self.is_presentation_mode or self.window().testAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        ):
            self.canvas.setFocus(Qt.FocusReason.MouseFocusReason)

    def _build_caption(self) -> MessageLike:
        answer = self._answer
        if not (answer.is_revealed and self._lineup):
            if answer.chosen_number:
                return Message(
                    f"You picked panel {answer.chosen_number}.", hint="Press Enter to reveal the data."
                )
            return Message(
                "One panel is the data, and eight are simulated from the best fit. Which is the data?",
                hint="Click it, or press 1–9.",
            )
        number = self._lineup.observed_index + 1
        if answer.chosen_number == number:
            return f"Yes, the data is panel {number}. By chance, that happens 1 time in {PANEL_COUNT}."
        if answer.chosen_number:
            return f"No, the data is panel {number}. It passed for a sample from the model."
        return f"The data is panel {number}. If it stands out, the model misses something."

    def _store_answer(self, answer: _Answer) -> None:
        self.store.apply_display_edit(
            lambda state: (
                state.with_option(options.LINEUP_ANSWERED_SEED, self._seed)
                .with_option(options.LINEUP_CHOICE, answer.chosen_number)
                .with_option(options.LINEUP_IS_REVEALED, answer.is_revealed)
            )
        )

    def _choose_panel(self, number: int) -> bool:
        """Choose the panel `number` and return True, unless the data is already revealed."""
        if self._lineup is None or self._answer.is_revealed:
            return False
        self._store_answer(_Answer(number))
        return True

    def _reveal_data_panel(self) -> None:
        self._store_answer(_Answer(self._answer.chosen_number, is_revealed=True))

    def _deal_new_lineup(self) -> None:
        number = self.store.state.display.get_option(options.LINEUP_DEAL_NUMBER)
        self.store.set_display_option(options.LINEUP_DEAL_NUMBER, (number + 1) % options.MAX_SEED)

    def _compute_panel_rects(self) -> list[QRectF]:
        width = (self.canvas.width() - 4 + _GAP) / _COLUMN_COUNT
        height = (self.canvas.height() - 2 - _FOOTER_HEIGHT + _GAP) / _COLUMN_COUNT
        cells = (divmod(index, _COLUMN_COUNT) for index in range(PANEL_COUNT))
        return [
            QRectF(2 + column * width, 2 + row * height, width - _GAP, height - _GAP) for row, column in cells
        ]

    def _find_panel_number(self, position: QPointF) -> int:
        rects = self._compute_panel_rects()
        return next((number for number, rect in enumerate(rects, 1) if rect.contains(position)), 0)


def _parse_panel_number(event: QKeyEvent) -> int:
    """Return the digit of `event` if it is from 1 to 9, or else 0."""
    return event.key() - Qt.Key.Key_0.value if Qt.Key.Key_1 <= event.key() <= Qt.Key.Key_9 else 0


def _scale_to_unit_range(values: Matrix) -> Matrix:
    span = np.ptp(values)
    return (values - values.min()) / span if span > 0 else np.full(values.shape, 0.5)


def _build_panel_marks(lineup: Lineup, shows_residuals: bool, rects: list[QRectF]) -> Iterator[Mark]:
    """Yield the panels in order and in one style, so that not even a vector file identifies the data."""
    colors = theme.current
    x = _scale_to_unit_range(lineup.x)
    ys = _scale_to_unit_range(lineup.residuals + (0.0 if shows_residuals else lineup.fitted_values))
    # A panel is small, so its points are drawn as a whole plot would draw twice as many.
    style = pens.make_data_marker_style(2 * len(x))
    for number, (rect, y) in enumerate(zip(rects, ys, strict=True), 1):
        inner = rect.adjusted(_PADDING + _NUMBER_WIDTH, _PADDING, -_PADDING, -_PADDING)
        yield Panel("panel", rect, colors.well, 0.45)
        points = np.column_stack([inner.left() + inner.width() * x, inner.bottom() - inner.height() * y])
        yield Markers("panel points", points, style)
        yield Label(
            "panel number",
            rect.left() + 12,
            rect.top() + 14,
            (text.Run(str(number), theme.TITLE, colors.muted),),
        )


def _build_outline_marks(role: str, label: str, rect: QRectF, color: str, corner: int) -> Iterator[Mark]:
    """Yield an outline of `rect`, with `label` at its top (`corner` 0) or its bottom right (1)."""
    x, y = np.array([rect.left(), rect.right()]), np.array([rect.top(), rect.bottom()])
    yield Curve(role, np.column_stack([x[[0, 1, 1, 0, 0, 1]], y[[0, 0, 1, 1, 0, 0]]]), Pen(color, 2.2))
    position = (rect.right() - 9, rect.bottom() - 13) if corner else (rect.left() + 27, rect.top() + 14)
    mark = Label(role, *position, (text.Run(label, STRONG, color),), (corner, 0.5))
    yield from (Panel(role, mark.bounding_rect.adjusted(-4, -3, 4, 3), theme.current.card, 0.85), mark)

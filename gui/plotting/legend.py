"""A single-line legend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QEnterEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui.rendering import text
from gui.rendering.marks import Area, Label, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec
from gui.widgets.box_layouts import make_vbox
from gui.widgets.inputs import Popover
from gui.widgets.tooltips import set_tooltip

_OMITTED_COUNT_WIDTH = 26


@dataclass(frozen=True)
class TriangleSymbol:
    fill: str
    alpha: float = 1.0


class LegendRole(Enum):
    """The meaning of a legend entry, for code that has to find the entry."""

    GUESS = auto()
    BEST_FIT = auto()
    TRUTH = auto()


@dataclass(frozen=True)
class LegendEntry:
    label: str
    symbols: tuple[Pen | MarkerStyle | TriangleSymbol, ...]
    # Draw pens as short vertical lines.
    is_vertical: bool = False
    role: LegendRole | None = None


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[LegendEntry] = []
        self.is_presentation_mode = False
        self._painter = MarkPainter()
        self.set_compact_height(False)

    def set_compact_height(self, is_compact: bool) -> None:
        self.setFixedHeight(18 if is_compact else 22)

    def set_entries(self, entries: list[LegendEntry]) -> None:
        self.setVisible(bool(entries))
        if entries != self.entries:
            self.entries = entries
            self.setAccessibleName(f"Legend: {', '.join(entry.label for entry in entries)}")
            self.update()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._painter.paint(painter, self.build_marks(), self.size())

    def build_marks(self) -> list[Mark]:
        """Return the marks. Presentation mode uses the text colour, and a larger font if no entry is lost."""
        build_layout = partial(build_legend_marks, self.entries, 0, self.width(), self.height() / 2)
        if not self.is_presentation_mode:
            return self._build_marks_with_omitted_count()
        return max((list(build_layout(style, theme.current.text)) for style in (CONTROL, CAPTION)), key=len)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Open a popover with one entry on each line, if some entries do not fit."""
        if self.is_presentation_mode or not self._count_omitted_entries(self.width()):
            event.ignore()
            return
        rows = [Legend() for _ in self.entries]
        popover = Popover(self, 300, make_vbox(*rows, spacing=0))
        popover.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for row, entry in zip(rows, self.entries, strict=True):
            row.set_entries([entry])
        popover.open_below_button(self)

    def enterEvent(self, event: QEnterEvent) -> None:
        """Set a tooltip that lists every entry, if some do not fit."""
        labels = "\n".join(entry.label for entry in self.entries)
        has_tooltip = self._count_omitted_entries(self.width()) and not self.is_presentation_mode
        set_tooltip(self, f"{labels}\nClick to see every symbol." if has_tooltip else "")

    def _count_omitted_entries(self, right: float) -> int:
        marks = build_legend_marks(self.entries, 0, right, 0)
        return len(self.entries) - sum(isinstance(mark, Label) for mark in marks)

    def _build_marks_with_omitted_count(self) -> list[Mark]:
        y = self.height() / 2
        marks = list(build_legend_marks(self.entries, 0, self.width(), y))
        if sum(isinstance(mark, Label) for mark in marks) == len(self.entries):
            return marks
        right = self.width() - _OMITTED_COUNT_WIDTH
        count_run = text.Run(f"+{self._count_omitted_entries(right)}", CAPTION, theme.current.muted)
        return [
            *build_legend_marks(self.entries, 0, right, y),
            Label("omitted keys", self.width() - 4, y, (count_run,), (1, 0.5)),
        ]


def build_legend_marks(
    entries: Sequence[LegendEntry],
    x: float,
    right: float,
    y: float,
    style: FontSpec = CAPTION,
    color: str = "",
) -> Iterator[Mark]:
    """Yield the marks of `entries` from `x` onwards, omitting those that would extend past `right`."""
    for entry in entries:
        symbols: list[Mark] = []
        for symbol in entry.symbols:
            if isinstance(symbol, MarkerStyle):
                symbols.append(Markers("key", np.array([[x + 4.5, y]]), symbol))
                x += 9
            elif isinstance(symbol, TriangleSymbol):
                corners = np.array([[x + 5, y - 4.5], [x, y + 4], [x + 10, y + 4]])
                symbols.append(Area("key", corners, symbol.fill, symbol.alpha))
                x += 10
            elif entry.is_vertical:
                symbols.append(Segments("key", np.array([[[x + 2, y - 6], [x + 2, y + 6]]]), symbol))
                x += 5
            else:
                symbols.append(Segments("key", np.array([[[x, y], [x + 18, y]]]), symbol))
                x += 18
        label = Label(
            "key", x + 5, y, (text.Run(entry.label, style, color or theme.current.muted),), (0, 0.5)
        )
        if label.bounding_rect.right() > right:
            return
        yield from (*symbols, label)
        x = label.bounding_rect.right() + 14

"""The coefficient table widget, which paints only the visible rows."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from core.statistics.inference.entries import CoefficientEntry
from core.statistics.inference.summary_text import format_f_test, format_p_value
from core.util.text import format_number, insert_thin_thousands_separators
from gui.plotting.marker_shapes import DIAMOND
from gui.rendering import text
from gui.rendering.label_elision import elide_labels_distinctly
from gui.rendering.marks import Area, ClippedGroup, Label, Mark, Markers, MarkerStyle, Panel, Pen, Segments
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec
from gui.widgets.focus import build_focus_ring_if_focused

ROW_HEIGHT, HEADER_HEIGHT = 24, 26
_GAP, _INDENT, _MIN_NAME_WIDTH, _MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 10, 12, 104, 56, 340
_INSET, _MARKER_RADIUS = 5, 3.6
_NUMBER_FONT, _ESTIMATE_FONT, _GROUP_FONT = (
    FontSpec(12, is_tabular=True),
    FontSpec(12, 600, is_tabular=True),
    FontSpec(13, 600),
)
# Larger standardised coefficients indicate collinearity, and would make the other bars too short.
_MAX_SHARED_LIMIT = 4
_KEY = Qt.Key
_NAME_COLUMN, _BAR_COLUMN, _INTERVAL_COLUMN = "Term", "", "95% interval"


def _get_numeric_column_font(title: str) -> FontSpec:
    return _ESTIMATE_FONT if title == "Estimate" else _NUMBER_FONT


def _get_term_name_font(entry: CoefficientEntry) -> FontSpec:
    return _GROUP_FONT if entry.is_header else CONTROL


def _format_number_or_blank(value: float) -> str:
    return "" if math.isnan(value) else insert_thin_thousands_separators(format_number(value))


def _format_standard_error_or_status(entry: CoefficientEntry) -> str:
    """Return the standard error as text, "held" if `entry` is fixed, or "left out" if aliased."""
    return (
        "held"
        if entry.is_fixed
        else "left out"
        if entry.is_aliased
        else _format_number_or_blank(entry.standard_error)
    )


def _format_confidence_interval(entry: CoefficientEntry) -> str:
    interval_text = (
        f"{'LR ' * entry.is_fixed}{_format_number_or_blank(entry.low)} to "
        f"{_format_number_or_blank(entry.high)}"
    )
    return "" if math.isnan(entry.low) else interval_text


_FORMATTERS: dict[str, Callable[[CoefficientEntry], str]] = {
    "Estimate": lambda entry: _format_number_or_blank(entry.estimate),
    "Std. error": _format_standard_error_or_status,
    _INTERVAL_COLUMN: _format_confidence_interval,
    _BAR_COLUMN: lambda entry: "",
    "p": lambda entry: "" if math.isnan(entry.p) else format_p_value(entry.p),
    "Std. β": lambda entry: (
        ""
        if math.isnan(entry.standardized_estimate)
        else format_number(entry.standardized_estimate, digits=2)
    ),
    "VIF": lambda entry: _format_number_or_blank(entry.vif),
}
# For a fit that has no standard errors.
_ESTIMATE_FORMATTERS: dict[str, Callable[[CoefficientEntry], str]] = {
    "Estimate": lambda entry: (
        "dropped"
        if entry.is_dropped
        else _FORMATTERS["Estimate"](entry) or _format_standard_error_or_status(entry)
    ),
    _BAR_COLUMN: _FORMATTERS[_BAR_COLUMN],
    "Std. β": lambda entry: "" if entry.is_dropped else _FORMATTERS["Std. β"](entry),
}
# Columns are hidden in this order when the table is too narrow.
_COLUMN_HIDE_ORDER = ("Std. β", "VIF", "Std. error", _BAR_COLUMN, _INTERVAL_COLUMN)


class CoefficientTable(QAbstractScrollArea):
    row_selected = Signal(int)
    hovered = Signal()
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[CoefficientEntry] = ()
        # Shown while there are no entries.
        self.placeholder = ""
        self.current_index = 0
        self.hovered_index: int | None = None
        self._shared_limit: float | None = None
        self._min_significant_effect = math.inf
        self._formatters = _FORMATTERS
        self._widths: dict[str, float] = {}
        self._painter = MarkPainter()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Coefficients")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.verticalScrollBar().setSingleStep(ROW_HEIGHT)

    def set_entries_and_update_layout(
        self,
        entries: Sequence[CoefficientEntry],
        placeholder_text: str = "",
        has_errors: bool = True,
        freeze_layout: bool = False,
    ) -> None:
        """Show `entries`. With `freeze_layout`, keep the current columns and bar scale."""
        if entries is not self.entries and entries and not (freeze_layout and self.entries):
            self._formatters = _FORMATTERS if has_errors else _ESTIMATE_FORMATTERS
            self._update_column_widths_and_bar_scale(entries)
            # Keeps the explanation adjacent.
            self.setMaximumHeight(HEADER_HEIGHT + ROW_HEIGHT * len(entries) + 2)
        self.entries, self.placeholder = entries, placeholder_text
        if self.hovered_index is not None and self.hovered_index >= len(entries):
            self.hovered_index = None
        self._update_scroll_range()
        self.viewport().update()

    def set_current_row_and_scroll_to_it(self, row_index: int) -> None:
        if row_index != self.current_index:
            self.current_index, scroll_bar = row_index, self.verticalScrollBar()
            scroll_bar.setValue(
                min(
                    max(scroll_bar.value(), (row_index + 1) * ROW_HEIGHT - scroll_bar.pageStep()),
                    row_index * ROW_HEIGHT,
                )
            )
            self.viewport().update()

    @property
    def shared_bar_axis_limit(self) -> float | None:
        """The standardised value at the ends of the bar column, or None if each bar has its own scale.

        It is None if the column is too narrow for scale labels and a significant effect would overlap
        zero.
        """
        if self._shared_limit is None:
            return None
        left, right = self._compute_column_x_ranges().get(_BAR_COLUMN, (0, 0))
        is_on_zero = (
            self._min_significant_effect / self._shared_limit * ((right - left) / 2 - _INSET) < _MARKER_RADIUS
        )
        return None if is_on_zero and right - left <= 2 * _MIN_BAR_WIDTH else self._shared_limit

    @property
    def is_bar_column_visible(self) -> bool:
        return bool(self.entries) and _BAR_COLUMN in self._compute_column_x_ranges()

    @property
    def hidden_column_titles(self) -> list[str]:
        """The titles of the numeric columns that do not fit."""
        return (
            [title for title in self._formatters if title and title not in self._compute_column_x_ranges()]
            if self.entries
            else []
        )

    def build_marks(self) -> Iterator[Mark]:
        palette, width, height = theme.current, self.viewport().width(), self.viewport().height()
        if not self.entries:
            placeholder = text.elide_to_width(self.placeholder, CONTROL, width)
            yield Label("sentence", width / 2, height / 2, (text.Run(placeholder, CONTROL, palette.muted),))
            return
        spans, scroll_offset = self._compute_column_x_ranges(), self.verticalScrollBar().value()
        for title, (left, right) in spans.items():
            alignment = 0 if title == _NAME_COLUMN else 0.5 if title == _BAR_COLUMN else 1
            line = (text.Run(title or "0", CAPTION, palette.muted),)
            yield Label(
                "heading", left + alignment * (right - left), HEADER_HEIGHT / 2, line, (alignment, 0.5)
            )
        if (
            self.shared_bar_axis_limit
            and _BAR_COLUMN in spans
            and spans[_BAR_COLUMN][1] - spans[_BAR_COLUMN][0] > 2 * _MIN_BAR_WIDTH
        ):
            for alignment, end in enumerate((-self.shared_bar_axis_limit, self.shared_bar_axis_limit)):
                line = (text.Run(format_number(end, digits=1, decimals=1), CAPTION, palette.muted),)
                yield Label("scale", spans[_BAR_COLUMN][alignment], HEADER_HEIGHT / 2, line, (alignment, 0.5))
        yield Segments(
            "rule", np.array([[[0, HEADER_HEIGHT - 0.5], [width, HEADER_HEIGHT - 0.5]]]), Pen(palette.grid)
        )
        body: list[Mark] = []
        row_indices = range(
            scroll_offset // ROW_HEIGHT,
            min(len(self.entries), (scroll_offset + height - HEADER_HEIGHT) // ROW_HEIGHT + 1),
        )
        left, right = spans[_NAME_COLUMN]
        nested_indices = [index for index in row_indices if self.entries[index].is_nested]
        nested_names = elide_labels_distinctly(
            [self.entries[index].label_with_baseline_level for index in nested_indices],
            CONTROL,
            right - left - _INDENT + 1,
        )
        names = dict(zip(nested_indices, nested_names, strict=True))
        for row_index in row_indices:
            top = HEADER_HEIGHT + row_index * ROW_HEIGHT - scroll_offset
            if row_index in (self.current_index, self.hovered_index):
                opacity = 0.8 if row_index == self.current_index else 0.4
                body.append(Panel("lit", QRectF(0, top + 1, width, ROW_HEIGHT - 1), palette.well, opacity))
            entry = self.entries[row_index]
            body += self._build_row_marks(
                entry, names.get(row_index, entry.label_with_baseline_level), spans, top + ROW_HEIGHT / 2
            )
        yield ClippedGroup(QRectF(0, HEADER_HEIGHT, width, height - HEADER_HEIGHT), body)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._painter.paint(
                painter, [*self.build_marks(), *build_focus_ring_if_focused(self)], self.viewport().size()
            )

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_range()
        self.resized.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (row_index := self._find_row_at(event)) is None:
            event.ignore()  # Propagate to the card, which restarts a cancelled job.
        else:
            self.row_selected.emit(row_index)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Update the hovered row."""
        self._set_hovered_row(self._find_row_at(event))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_row(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page_rows, last_index = (
            max(1, self.verticalScrollBar().pageStep() // ROW_HEIGHT),
            len(self.entries) - 1,
        )
        steps: dict[int, int] = {
            **{_KEY.Key_Up: -1, _KEY.Key_Down: 1, _KEY.Key_PageUp: -page_rows, _KEY.Key_PageDown: page_rows},
            **{_KEY.Key_Home: -last_index, _KEY.Key_End: last_index},
        }
        if event.key() in steps and self.entries:
            self._set_hovered_row(None)
            self.row_selected.emit(min(max(self.current_index + steps[event.key()], 0), last_index))
        else:
            event.ignore()

    def _set_hovered_row(self, row_index: int | None) -> None:
        if row_index != self.hovered_index:
            self.hovered_index = row_index
            self.viewport().update()
            self.hovered.emit()

    def _find_row_at(self, event: QMouseEvent) -> int | None:
        body_y = event.position().y() - HEADER_HEIGHT
        row_index = int(body_y + self.verticalScrollBar().value()) // ROW_HEIGHT
        return row_index if body_y >= 0 and row_index < len(self.entries) else None

    def _update_scroll_range(self) -> None:
        if self.entries:  # Preserves the scroll position while the errors are recomputed.
            body_height = self.viewport().height() - HEADER_HEIGHT
            self.verticalScrollBar().setRange(0, max(0, len(self.entries) * ROW_HEIGHT - body_height))
            self.verticalScrollBar().setPageStep(body_height)

    def _update_column_widths_and_bar_scale(self, entries: Sequence[CoefficientEntry]) -> None:
        sampled_entries = entries[:: len(entries) // 500 + 1]
        name_widths = (
            text.measure_string_width(entry.label_with_baseline_level[:80], _get_term_name_font(entry))
            + _INDENT * entry.is_nested
            for entry in sampled_entries
        )
        self._widths = {_NAME_COLUMN: max(text.measure_string_width(_NAME_COLUMN, CAPTION), *name_widths)}
        for title, formatter in self._formatters.items():
            longest = sorted(map(formatter, sampled_entries), key=len)[-8:]
            widths = (
                text.measure_string_width(cell_text, _get_numeric_column_font(title)) for cell_text in longest
            )
            self._widths[title] = max(text.measure_string_width(title, CAPTION), *widths)
        self._widths[_BAR_COLUMN] = _MIN_BAR_WIDTH
        magnitudes = [
            abs(end * entry.standardizing_factor)
            for entry in entries
            for end in (entry.low, entry.high, entry.estimate)
        ]
        limit = max(filter(math.isfinite, magnitudes), default=0.0)
        self._shared_limit = math.ceil(10 * limit) / 10 if 0 < limit <= _MAX_SHARED_LIMIT else None
        significant_effects = (
            abs(entry.estimate * entry.standardizing_factor)
            for entry in entries
            if entry.low > 0 or entry.high < 0
        )
        self._min_significant_effect = min(filter(math.isfinite, significant_effects), default=math.inf)

    def _compute_column_x_ranges(self) -> dict[str, tuple[float, float]]:
        """Return (left, right) in pixels by title, for only the columns that fit."""
        widths = self._widths | {_NAME_COLUMN: min(self._widths[_NAME_COLUMN], _MIN_NAME_WIDTH)}

        def compute_unused_width() -> float:
            return self.viewport().width() - sum(widths.values()) - _GAP * len(widths)

        for title in _COLUMN_HIDE_ORDER:
            if compute_unused_width() < 0:
                widths.pop(title, None)
        widths[_NAME_COLUMN] = min(self._widths[_NAME_COLUMN], widths[_NAME_COLUMN] + compute_unused_width())
        if _BAR_COLUMN in widths:
            widths[_BAR_COLUMN] = min(_MAX_BAR_WIDTH, _MIN_BAR_WIDTH + compute_unused_width())
        gap, left, spans = _GAP + compute_unused_width() / (len(widths) - 1), _GAP / 2, {}
        for title, width in widths.items():
            spans[title] = left, left + width
            left += width + gap
        return spans

    def _build_row_marks(
        self, entry: CoefficientEntry, name: str, spans: dict[str, tuple[float, float]], center_y: float
    ) -> Iterator[Mark]:
        palette, (left, right) = theme.current, spans[_NAME_COLUMN]
        left += _INDENT * entry.is_nested
        style = _get_term_name_font(entry)
        name = text.elide_to_width(name, style, right - left + 1)
        color = palette.muted if entry.is_aliased or entry.is_dropped else palette.text
        yield Label(_NAME_COLUMN, left, center_y, (text.Run(name, style, color),), (0, 0.5))
        if entry.test:
            start = spans["Estimate"][0]
            cell_text = text.elide_to_width(format_f_test(entry.test), _NUMBER_FONT, spans["p"][0] - start)
            yield Label("F", start, center_y, (text.Run(cell_text, _NUMBER_FONT, palette.muted),), (0, 0.5))
        for title, formatter in self._formatters.items():
            if title in spans and (cell_text := formatter(entry)):
                color = palette.guess if entry.is_fixed and title == "Estimate" else palette.text
                run = text.Run(
                    cell_text,
                    *(
                        (_NUMBER_FONT, palette.muted)
                        if entry.is_dropped
                        else (_get_numeric_column_font(title), color)
                    ),
                )
                yield Label(title, spans[title][1], center_y, (run,), (1, 0.5))
        if _BAR_COLUMN in spans and not entry.test:
            yield from self._build_interval_and_estimate_marks(entry, *spans[_BAR_COLUMN], center_y)

    def _build_interval_and_estimate_marks(
        self, entry: CoefficientEntry, left: float, right: float, center_y: float
    ) -> Iterator[Mark]:
        palette, zero_x = theme.current, round((left + right) / 2) + 0.5
        yield Segments(
            "zero",
            np.array([[[zero_x, center_y - ROW_HEIGHT / 2], [zero_x, center_y + ROW_HEIGHT / 2]]]),
            Pen(palette.axis),
        )
        values = np.array([entry.low, entry.high, entry.estimate])
        if limit := self.shared_bar_axis_limit:
            fractions = values * entry.standardizing_factor / limit
        else:
            fractions = values / (np.nan_to_num(np.abs(values)).max() or 1.0)
        low, high, estimate_x = zero_x + np.clip(fractions, -1, 1) * ((right - left) / 2 - _INSET)
        if math.isfinite(low):
            yield Segments(
                "interval", np.array([[[low, center_y], [high, center_y]]]), Pen(palette.best, 7, 0.4)
            )
        elif self._formatters is _ESTIMATE_FORMATTERS and math.isfinite(estimate_x):
            yield Segments(
                "stem", np.array([[[zero_x, center_y], [estimate_x, center_y]]]), Pen(palette.best, 1.4)
            )
        if math.isfinite(estimate_x) and entry.is_fixed:
            yield Markers(
                "held",
                np.array([[estimate_x, center_y]]),
                MarkerStyle(_MARKER_RADIUS, palette.guess, palette.card),
            )
        elif math.isfinite(estimate_x) and not entry.is_dropped:
            yield Area("estimate", _MARKER_RADIUS * DIAMOND + (estimate_x, center_y), palette.best)

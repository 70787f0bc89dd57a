"""One line with the prediction at the fixed predictor values, and its intervals as the bands' legend."""

import textwrap
from collections.abc import Iterator

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.statistics.prediction.intervals import Predictor
from core.util.arrays import Vector
from gui.plotting.bands import build_band_legend_entries
from gui.plotting.legend import LegendEntry, build_legend_marks
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Panel
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec
from gui.widgets.tooltips import set_tooltip

_LARGE_FONT, _MEDIUM_FONT = FontSpec(20, 600, is_tabular=True), FontSpec(14, 500, is_tabular=True)
_SMALL_FONT, _WARNING_FONT = FontSpec(12, 500, is_tabular=True), FontSpec(12, 500)
_HEIGHT, _GAP, _LEGEND_SYMBOL_WIDTH = 30, 18, 23
_MIN_WARNING_WIDTH = 230


class PredictionReadout(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = self.unit = self.center_name = self.warning = ""
        # The point prediction, then the confidence and prediction intervals if the fit has them.
        self.value_texts: tuple[str, ...] = ("", "", "")
        self._painter = MarkPainter()
        self.setFixedHeight(_HEIGHT)

    def set_prediction(self, predictor: Predictor, prediction: Vector, warning: str) -> None:
        self.title, self.unit = predictor.prediction_title, predictor.response_column.unit
        self.center_name, self.warning = predictor.mean_or_median_label, warning
        self.value_texts = predictor.format_estimate_and_both_intervals(prediction)[
            : 1 if predictor.fit_without_intervals else 3
        ]
        set_tooltip(self, warning)
        labeled_values = zip((f"{self.title}:", "Confidence", "Prediction"), self.value_texts, strict=False)
        self.setAccessibleName(" ".join(f"{name} {value_text}." for name, value_text in labeled_values))
        self.update()

    def build_marks(self) -> Iterator[Mark]:
        """Yield the most detailed line that leaves space for the warning."""
        full_labels = [entry.label for entry in build_band_legend_entries()]
        suffixes = f", for the {self.center_name}", ", for a new row"
        for labels, fonts in (
            ([a + b for a, b in zip(full_labels, suffixes, strict=True)], (_LARGE_FONT, _MEDIUM_FONT)),
            (full_labels, (_LARGE_FONT, _MEDIUM_FONT)),
            (full_labels, (_MEDIUM_FONT, _SMALL_FONT)),
            ([self.center_name, "new row"], (_MEDIUM_FONT, _SMALL_FONT)),
        ):
            marks, right = self._lay_out_values(labels, *fonts)
            if right - _GAP <= self.width() - _MIN_WARNING_WIDTH * bool(self.warning):
                break
        yield from marks
        if self.warning:
            yield from self._build_warning_marks(right - _GAP)

    def _lay_out_values(
        self, interval_labels: list[str], value_font: FontSpec, interval_font: FontSpec
    ) -> tuple[list[Mark], float]:
        """Return the marks of the prediction and its intervals, and the x at which a next column starts."""
        palette, y = theme.current, _HEIGHT / 2
        title = text.elide_to_width(self.title, CAPTION, self.width() / 4)
        unit = text.Run(f"  {text.elide_to_width(self.unit, CAPTION, 70)}", CAPTION, palette.muted)
        prediction_line = (text.Run(self.value_texts[0], value_font, palette.best), unit)
        x = text.measure_string_width(title, CAPTION) + 8
        marks: list[Mark] = [
            Label("title", 0, y, (text.Run(title, CAPTION, palette.muted),), (0, 0.5)),
            Label("centre", x, y, prediction_line, (0, 0.5)),
        ]
        x = _compute_next_readout_column_x(x, text.measure_line_width(prediction_line))
        for entry, label, value_text in zip(
            build_band_legend_entries(), interval_labels, self.value_texts[1:], strict=False
        ):
            marks += build_legend_marks([LegendEntry(label, entry.symbols)], x, self.width(), y)
            x += _LEGEND_SYMBOL_WIDTH + text.measure_string_width(label, CAPTION) + 8
            marks.append(
                Label("interval", x, y, (text.Run(value_text, interval_font, palette.text),), (0, 0.5))
            )
            x = _compute_next_readout_column_x(x, text.measure_string_width(value_text, interval_font))
        return marks, x

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._painter.paint(painter, self.build_marks(), self.size())

    def _build_warning_marks(self, left: float) -> Iterator[Mark]:
        available_width = max(90, min(self.width() - left - 26, 330))
        first, *rest = textwrap.wrap(self.warning, max(14, int(available_width / 6.4)))
        wrapped = [
            text.elide_to_width(line, _WARNING_FONT, available_width)
            for line in (first, " ".join(rest))
            if line
        ]
        width = max(text.measure_string_width(line, _WARNING_FONT) for line in wrapped) + 20
        panel = QRectF(self.width() - width - 6, 0, width, _HEIGHT)
        yield Panel("flag", panel, theme.current.notice)
        for i, line in enumerate(wrapped):
            y = panel.center().y() + 14 * (i - (len(wrapped) - 1) / 2)
            yield Label(
                "flag", panel.left() + 10, y, (text.Run(line, _WARNING_FONT, theme.current.text),), (0, 0.5)
            )


def _compute_next_readout_column_x(x: float, width: float) -> float:
    """Return the x after `width`, rounded up so changing values rarely shift the layout."""
    return x + 12 * -(-width // 12) + _GAP

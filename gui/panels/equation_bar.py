"""The bar that shows the model equation and the readouts."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent

from core.workspace.snapshot import Snapshot
from gui.panels.equation import (
    typeset_one_line_equation_to_fit,
    typeset_upright_math,
    typeset_wrapped_equation,
)
from gui.panels.readouts import build_best_fit_only_readouts, build_guess_vs_best_fit_readouts
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.painter import MarkPainter
from gui.rendering.text import Line, Run
from gui.runtime.exceptions import catch_exceptions
from gui.store.layouts import is_experiment_shown
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec, to_qcolor
from gui.widgets.tooltip_regions import TooltipRegionWidget

_PADDING, _GAP = 18, 24
_CAPTION_Y, _VALUE_Y = 21, 49
# The y of each line of a wrapped equation, by line count.
_EQUATION_LINE_YS = {1: (_VALUE_Y,), 2: (37, 58), 3: (16, 36, 56)}
_BEST_VALUE_FONT = FontSpec(12, 500, is_tabular=True)


class EquationBar(TooltipRegionWidget):
    def __init__(self, store: Store) -> None:
        super().__init__("The model and how well it fits")
        self._store = store
        self._painter = MarkPainter()
        self._active_term = ""
        self._tooltip_regions: list[tuple[QRect, str]] = []
        self.setFixedHeight(76)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def keep_term_visible(self, term: str) -> None:
        """Keep `term` visible when the equation is truncated."""
        self._active_term = term
        self.update()

    def build_marks(self) -> list[Mark]:
        """Return the marks of the equation and the readouts, and update the tooltip regions."""
        snapshot, current_theme, self._tooltip_regions = self._store.snapshot, theme.current, []
        if is_experiment_shown(snapshot.state):
            return self._build_experiment_marks()
        if not isinstance(snapshot, Snapshot):
            return [
                _build_caption_mark("Your model", _PADDING),
                _build_baseline_aligned_label("equation", _PADDING, _VALUE_Y, typeset_upright_math("–", 23)),
            ]
        marks: list[Mark] = []
        font_spec = FontSpec(24 if self.width() > 860 else 19, 600, is_tabular=True)
        x = float(self.width() - _PADDING)
        is_best_fit = snapshot.shows_best_fit_only
        if is_best_fit and not snapshot.gesture_start_snapshot.shows_best_fit_only:
            snapshot = replace(snapshot, gesture_start=None)  # The layout changes anyway when a Fit arrives.
        build_readouts = build_best_fit_only_readouts if is_best_fit else build_guess_vs_best_fit_readouts
        # Widths come from the gesture's start snapshot, plus a margin, so that the layout is stable during a
        # gesture.
        for readout, start_readout in reversed(
            list(
                zip(
                    build_readouts(snapshot),
                    build_readouts(snapshot.gesture_start_snapshot),
                    strict=True,
                )
            )
        ):
            is_gap = readout.is_gap
            best_runs = (
                Run("   ◆ ", FontSpec(8), current_theme.best, -1.2),
                Run(readout.best_value, _BEST_VALUE_FONT, current_theme.best),
            ) * bool(readout.best_value)
            heading_width = text.measure_string_width(readout.name, CAPTION) + text.measure_string_width(
                f" ◆ {start_readout.best_value}", _BEST_VALUE_FONT
            ) * (not is_gap and not is_best_fit)
            digit_count = max(
                len(start_readout.value), len(start_readout.best_value) + 1, 3 if is_best_fit else 5
            )
            width = max(heading_width, text.measure_string_width("0" * digit_count, font_spec) - 6)
            x -= width
            marks.append(
                _build_baseline_aligned_label(
                    f"{readout.name} best", x, _CAPTION_Y, (_build_muted_text_run(readout.name), *best_runs)
                )
            )
            value = _build_text_run_shrunk_to_width(
                readout.value,
                font_spec,
                current_theme.text if is_gap or is_best_fit else current_theme.guess,
                width + _GAP - 8,
            )
            marks.append(_build_baseline_aligned_label(readout.name, x, _VALUE_Y, (value,)))
            if (
                is_gap
                and snapshot.state.display.best_fit
                and snapshot.guess.excess_nll_over_best_fit is not None
            ):
                marks += _build_nll_gap_gauge_marks(
                    x, width, abs(snapshot.guess.excess_nll_over_best_fit) / snapshot.least_squares.n
                )
            rect = QRect(round(x) - _GAP // 2, 6, round(width) + _GAP, self.height() - 12)
            self._tooltip_regions.insert(0, (rect, f"{readout.name}: {readout.value}\n{readout.tooltip}"))
            x -= _GAP
        caption = _format_equation_caption(snapshot)
        prefix = (_build_muted_text_run(f"{caption}    "),)
        lines = typeset_wrapped_equation(snapshot, x - _PADDING, prefix) if is_best_fit else []
        lines = lines or typeset_one_line_equation_to_fit(snapshot, self._active_term, x - _PADDING)
        equation = "".join(map(text.to_plain_text, lines))
        self._tooltip_regions.append(
            (
                QRect(6, 6, round(x), self.height() - 12),
                f"{equation}\nIts coloured numbers are those of the sliders.",
            )
        )
        if lines[0][:1] != prefix:
            marks.append(_build_caption_mark(caption, _PADDING))
        return marks + [
            _build_baseline_aligned_label("equation", _PADDING, y, line)
            for y, line in zip(_EQUATION_LINE_YS[len(lines)], lines, strict=True)
        ]

    def _build_experiment_marks(self) -> list[Mark]:
        from gui.panels.measurement_equation import EQUATION, describe_experiment

        caption, readouts = describe_experiment(self._store.snapshot.state)
        equation = _build_baseline_aligned_label(
            "equation", _PADDING, _VALUE_Y, typeset_upright_math(EQUATION, 23)
        )
        marks: list[Mark] = [equation]
        font_spec, x = (
            FontSpec(24 if self.width() > 860 else 15, 600, is_tabular=True),
            self.width() - _PADDING,
        )
        for readout, widest_value in reversed(readouts):
            width = round(
                max(
                    text.measure_string_width(readout.name, CAPTION),
                    text.measure_string_width(widest_value, font_spec),
                )
            )
            x -= width
            value = _build_text_run_shrunk_to_width(
                readout.value, font_spec, theme.current.text, width + _GAP - 8
            )
            marks += [
                _build_caption_mark(readout.name, x),
                _build_baseline_aligned_label(readout.name, x, _VALUE_Y, (value,)),
            ]
            rect = QRect(x - _GAP // 2, 6, width + _GAP, self.height() - 12)
            self._tooltip_regions.insert(0, (rect, f"{readout.name}: {readout.value}\n{readout.tooltip}"))
            x -= _GAP
        return [_build_caption_mark(text.elide_to_width(caption, CAPTION, x - _PADDING), _PADDING), *marks]

    def get_tooltip_regions(self) -> list[tuple[QRect, str]]:
        return self._tooltip_regions

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), to_qcolor(theme.current.window))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(to_qcolor(theme.current.card))
            painter.drawRoundedRect(QRectF(self.rect()), 12, 12)
            self._painter.paint(
                painter, [*self.build_marks(), *self.build_focus_highlight_and_ring()], self.size()
            )


def _format_equation_caption(snapshot: Snapshot) -> str:
    if not (snapshot.is_following_best_fit and snapshot.state.display.best_fit):
        return "Your model"
    if not snapshot.analysis.result.is_maximum_likelihood:
        return f"Best fit {snapshot.analysis.result.fitting_method_phrase}"
    if snapshot.state.locks:
        return "Best fit given the locks"
    return "Best fit" + ", which is exact: σ has no best value" * snapshot.is_sigma_undefined


def _build_text_run_shrunk_to_width(
    value: str, font_spec: FontSpec, color: str, available_width: float
) -> Run:
    size = min(
        font_spec.size, int(font_spec.size * available_width / text.measure_string_width(value, font_spec))
    )
    return Run(value, FontSpec(size, font_spec.weight, is_tabular=True), color)


def _build_nll_gap_gauge_marks(x: float, width: float, excess_per_row: float) -> list[Mark]:
    """Return a gauge whose length increases with `excess_per_row`, the NLL gap to the best fit per row."""
    y, current_theme = 67.0, theme.current
    end_x = x + 3 + (width - 6) * (1 - 1 / (1 + excess_per_row**0.5))
    return [
        Segments("gauge", np.array([[[x, y], [x + width, y]]]), Pen(current_theme.well, 2)),
        Segments("gauge", np.array([[[x, y], [end_x, y]]]), Pen(current_theme.guess, 2, 0.6)),
        Markers("gauge", np.array([[end_x, y]]), MarkerStyle(3, current_theme.guess)),
        Label("gauge", x + 3, y - 0.5, (Run("◆", FontSpec(9), current_theme.best),)),
    ]


def _build_muted_text_run(content: str) -> Run:
    return Run(content, CAPTION, theme.current.muted)


def _build_caption_mark(content: str, x: float) -> Label:
    return _build_baseline_aligned_label("caption", x, _CAPTION_Y, (_build_muted_text_run(content),))


def _build_baseline_aligned_label(role: str, x: float, y: float, line: Line) -> Label:
    """Return a label on the baseline of the default font size, whatever the size of `line`."""
    baseline = y + (4 if y == _CAPTION_Y else 7)
    return Label(role, x, baseline, line, (0, 0.85))

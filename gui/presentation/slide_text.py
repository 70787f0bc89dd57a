"""The heading above a scene's views and the equation below. Their size is the same in every scene."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.plot_data.derivation import DerivationValues
from core.workspace.snapshot import Snapshot
from core.workspace.state import Footer
from gui.panels.equation import typeset_one_line_equation_to_fit
from gui.panels.readouts import build_guess_vs_best_fit_readouts
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Markers, MarkerStyle, Panel
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import FontSpec
from gui.views.likelihood.derivation.boxes import Box, iter_box_marks
from gui.views.likelihood.derivation.formula import typeset_fraction, typeset_sum_or_product_sign, typeset_tex
from gui.views.likelihood.derivation.likelihood import LikelihoodSteps

_MAX_TITLE_SIZE, _MIN_TITLE_SIZE, _CAPTION_FONT, _LINE_HEIGHT = 38, 24, FontSpec(22), 29
_MAX_PROGRESS_DOTS, _MAX_CAPTION_LINES = 16, 3
# The baseline of each line of the model's equation, by line count.
_MODEL_BASELINES = {1: (43,), 2: (24, 54)}
_MAX_EQUATION_SIZE, _RESULT_FONT = 36, FontSpec(50, 600, is_tabular=True)


class _ScaledTextWidget(QWidget):
    """Paints in the coordinates of a 1280 × 720 screen, independently of the views' scale."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = 1.0
        self._painter = MarkPainter()

    @property
    def available_width(self) -> float:
        return self.width() / self.scale

    def build_marks(self) -> list[Mark]:
        raise NotImplementedError

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.scale(self.scale, self.scale)
            self._painter.paint(painter, self.build_marks(), QSize())


class SlideHeading(_ScaledTextWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.caption, self.scene_index, self.scene_count = "", "", 0, 1

    def compute_height(self, available_width: float) -> float:
        return 52 * bool(self.title or self.scene_count > 1) + _LINE_HEIGHT * len(
            self._wrap_caption(available_width)
        )

    def build_marks(self) -> list[Mark]:
        current_theme, progress = theme.current, list(self._iter_scene_indicator_marks())
        available_width = self.available_width - (
            22 * self.scene_count + 40 if self.scene_count <= _MAX_PROGRESS_DOTS else 130
        ) * bool(progress)
        size = int(
            min(
                _MAX_TITLE_SIZE,
                _MAX_TITLE_SIZE
                * available_width
                / max(text.measure_string_width(self.title[:400], FontSpec(_MAX_TITLE_SIZE, 600)), 1),
            )
        )
        font_spec = FontSpec(max(size, _MIN_TITLE_SIZE), 600)
        title = text.Run(
            text.elide_to_width(self.title, font_spec, available_width + 1), font_spec, current_theme.text
        )
        first_baseline = (
            self.compute_height(self.available_width)
            - _LINE_HEIGHT * len(lines := self._wrap_caption(self.available_width))
            + 21
        )
        return [
            Label("title", 0, 37, (title,), (0, 0.85)),
            *(
                Label(
                    "caption",
                    0,
                    first_baseline + _LINE_HEIGHT * i,
                    (text.Run(line, _CAPTION_FONT, current_theme.text),),
                    (0, 0.85),
                )
                for i, line in enumerate(lines)
            ),
            *progress,
        ]

    def _wrap_caption(self, available_width: float) -> list[str]:
        lines: list[str] = []
        for word in self.caption[:1000].split():
            is_within_width = (
                lines and text.measure_string_width(f"{lines[-1]} {word}", _CAPTION_FONT) <= available_width
            )
            if is_within_width or len(lines) == _MAX_CAPTION_LINES:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return [text.elide_to_width(line, _CAPTION_FONT, available_width) for line in lines]

    def _iter_scene_indicator_marks(self) -> Iterator[Mark]:
        current_theme, right = theme.current, self.available_width
        if self.scene_count > _MAX_PROGRESS_DOTS:
            counter_run = text.Run(
                f"{self.scene_index + 1} / {self.scene_count}",
                FontSpec(20, is_tabular=True),
                current_theme.muted,
            )
            yield Label("progress", right, 24, (counter_run,), (1, 0.5))
        elif self.scene_count > 1:
            x = right - 22 * (self.scene_count - np.arange(self.scene_count)) + 14.0
            positions = np.column_stack(
                [x - 18 * (np.arange(self.scene_count) < self.scene_index), np.full(self.scene_count, 24)]
            )
            yield Markers("progress", positions[: self.scene_index], MarkerStyle(5, current_theme.muted))
            yield Panel("progress", QRectF(x[self.scene_index] - 23, 19, 28, 10), current_theme.text)
            yield Markers(
                "progress",
                positions[self.scene_index + 1 :],
                MarkerStyle(3.6, current_theme.card, current_theme.axis, 1.4),
            )


class SlideEquation(_ScaledTextWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self.footer = store, Footer.NONE
        self.setAccessibleName("The live equation")
        store.changed.connect(self.update)

    @property
    def preferred_height(self) -> float:
        return {Footer.NONE: 0, Footer.MODEL: 62}.get(self.footer, 112)

    def build_marks(self) -> list[Mark]:
        snapshot = self._store.snapshot
        if not isinstance(snapshot, Snapshot) or self.footer is Footer.NONE:
            return []
        if self.footer is Footer.MODEL:
            lines = typeset_one_line_equation_to_fit(snapshot, "", self.available_width, 1.6)
            return [
                Label("equation", 0, y, line, (0, 0.85))
                for y, line in zip(_MODEL_BASELINES[len(lines)], lines, strict=True)
            ]
        baseline = self.preferred_height / 2 + 6
        # Sized from the gesture's start snapshot, plus one digit, so that the layout is stable during a
        # gesture.
        start_box, result = self._typeset_rss_or_nll_formula_and_value(snapshot.gesture_start_snapshot)
        available_width = self.available_width - text.measure_string_width(f"{result}0", _RESULT_FONT)
        em = min(_MAX_EQUATION_SIZE, available_width / (start_box.width + 0.6))
        box, result = (
            self._typeset_rss_or_nll_formula_and_value(snapshot)
            if snapshot.gesture_start
            else (start_box, result)
        )
        result_run = text.Run(result, _RESULT_FONT, theme.current.guess)
        return [
            *iter_box_marks(box, "equation", 0, baseline, em),
            Label("result", em * box.width + 4, baseline + 5, (result_run,), (0, 0.85)),
        ]

    def _typeset_rss_or_nll_formula_and_value(self, snapshot: Snapshot) -> tuple[Box, str]:
        """Return the typeset formula for the RSS or NLL, and its formatted value."""
        values = {readout.name: readout.value for readout in build_guess_vs_best_fit_readouts(snapshot)}
        is_weighted = snapshot.least_squares.design.weights is not None
        if self.footer is Footer.RSS and "RSS" in values:
            terms = f"#{'w_i' * is_weighted}(y_i − β^T x_i)^2"
            return typeset_tex(f"RSS = {terms} =", typeset_sum_or_product_sign("∑")), values["RSS"]
        if not snapshot.analysis.noise_distribution.is_gaussian or is_weighted:
            return typeset_tex("NLL = −#~log~p(y_i | x_i,θ) =", typeset_sum_or_product_sign("∑")), values[
                "NLL"
            ]
        numbers = LikelihoodSteps(snapshot).typeset_numeric_gaussian_nll(DerivationValues(snapshot.guess))
        symbols = typeset_tex(
            "NLL = #~log(2πσ^2) + #", typeset_fraction("N", "2"), typeset_fraction("RSS", "2σ^2")
        )
        return typeset_tex("# # =", symbols, numbers), values["NLL"]

"""Lays out one column per method as marks: its RMSE bar, hyperparameter and coefficients."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QRectF

from core.estimators.methods.estimator_comparison import EstimatorComparison, EstimatorScore
from core.estimators.methods.method import Method
from core.util.arrays import Index
from core.util.text import format_count_with_noun, format_number, format_without_trailing_zeros
from gui.rendering import text
from gui.rendering.label_elision import elide_labels_distinctly
from gui.rendering.marks import Area, ClippedGroup, Label, Mark, Panel, Pen, Segments
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec

ROW_HEIGHT = 24
_TOP_MARGIN, _HEADER_HEIGHT = 44, 102
_NUMBER_FONT, _NAME_FONT = FontSpec(12, is_tabular=True), FontSpec(13, 600)

# Errors above this multiple of the mean-only model's are clipped, or they would flatten the other bars.
_MAX_ERROR_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class MethodColumnLayout:
    comparison: EstimatorComparison
    # What the bars measure, as lines of text.
    measure_lines: tuple[str, ...]
    active_method: Method
    is_raw: bool
    width: float
    height: float

    @property
    def coefficient_table_top_y(self) -> float:
        return self._bar_baseline_y + _HEADER_HEIGHT

    @cached_property
    def term_indices_in_row_order(self) -> Index:
        """The index of the term in each table row."""
        return (
            np.append(0, self.comparison.term_display_order)
            if self.is_raw
            else self.comparison.term_display_order
        )

    def get_column_center_x(self, column_index: int) -> float:
        return self._row_label_width + (column_index + 0.5) * self._column_width

    def get_column_rect(self, column_index: int) -> QRectF:
        return QRectF(
            self._row_label_width + column_index * self._column_width + 2,
            0,
            self._column_width - 4,
            self.height,
        )

    def find_method_score_at_x(self, x: float) -> EstimatorScore | None:
        column_index = math.floor((x - self._row_label_width) / self._column_width)
        return (
            self.comparison.scores[column_index] if 0 <= column_index < len(self.comparison.scores) else None
        )

    def build_marks(self, scroll_offset: int, hovered: EstimatorScore | None) -> Iterator[Mark]:
        palette = theme.current
        for column_index, entry in enumerate(self.comparison.scores):
            is_active = entry.method is not None and entry.method.kind == self.active_method.kind
            rect = self.get_column_rect(column_index)
            if is_active:
                yield Panel("adopted", rect, palette.best, 0.09)
                # The slider may have changed the hyperparameter from the one in this column.
                is_modified = entry.method and self.active_method.hyperparameter not in (
                    None,
                    entry.method.hyperparameter,
                )
                label_text = (
                    f"in use at {format_without_trailing_zeros(self.active_method.hyperparameter or 0, 3)}"
                    if is_modified
                    else "in use"
                )
                yield self._build_label_centered_in_column(
                    "adopted", label_text, column_index, 12, CAPTION, palette.best
                )
            elif entry is hovered and entry.method:
                yield Panel("hovered", rect, palette.well, 0.5)
            yield from self._build_rmse_bar_marks(
                column_index, entry, palette.best if is_active else palette.axis
            )
            yield from self._build_method_name_setting_and_df_labels(
                column_index, entry, palette.best if is_active else palette.text
            )
        yield from self._build_row_heading_and_axis_marks()
        rect = QRectF(
            0, self.coefficient_table_top_y, self.width, max(self.height - self.coefficient_table_top_y, 0)
        )
        yield ClippedGroup(rect, list(self._build_marks_for_visible_coefficient_rows(scroll_offset)))

    @property
    def _row_label_width(self) -> float:
        return min(max(0.15 * self.width, 70), 220)

    @property
    def _column_width(self) -> float:
        return (self.width - self._row_label_width) / len(self.comparison.scores)

    @property
    def _bar_baseline_y(self) -> float:
        return max(round(0.36 * self.height), _TOP_MARGIN + 20)

    @cached_property
    def _rmse_axis_maximum(self) -> float:
        entries = self.comparison.scores
        tops = [
            entry.rmse + entry.standard_error
            for entry in entries
            if entry.rmse <= _MAX_ERROR_RATIO * entries[0].rmse
        ]
        return max(tops) or 1.0

    @cached_property
    def _max_abs_slope(self) -> float:
        return float(np.nanmax(np.abs([entry.slopes for entry in self.comparison.scores]))) or 1.0

    def _rmse_to_pixel_y(self, error: float) -> float:
        return self._bar_baseline_y - (self._bar_baseline_y - _TOP_MARGIN) * min(
            max(error / self._rmse_axis_maximum, 0), 1
        )

    def _build_rmse_bar_marks(self, column_index: int, entry: EstimatorScore, color: str) -> Iterator[Mark]:
        palette, x, half_width = (
            theme.current,
            self.get_column_center_x(column_index),
            min(0.24 * self._column_width, 36),
        )
        if entry.failure_reason:
            yield self._build_label_centered_in_column(
                "obstacle",
                entry.failure_reason.partition(":")[0],
                column_index,
                self._bar_baseline_y - 14,
                CAPTION,
                palette.muted,
            )
            return
        top, low, high = (
            self._rmse_to_pixel_y(entry.rmse + side * entry.standard_error) for side in (0, -1, 1)
        )
        corners = [
            [x - half_width, top],
            [x - half_width, self._bar_baseline_y],
            [x + half_width, self._bar_baseline_y],
            [x + half_width, top],
        ]
        if entry.rmse > self._rmse_axis_maximum:
            corners[0][1] = corners[3][1] = top + 12
            yield Area("off the scale", np.array([*corners, [x, top]]), color, 0.6)
        else:
            yield Area("bar", np.array(corners), color, 0.6)
            caps = [[[x - 5, y], [x + 5, y]] for y in (low, high)]
            yield Segments("margin", np.array([[[x, low], [x, high]], *caps]), Pen(palette.text, 1.4))
        style = (
            FontSpec(12, 600, is_tabular=True)
            if entry in self.comparison.scores_tied_for_lowest_rmse
            else _NUMBER_FONT
        )
        label_text = f"{format_number(entry.rmse)} ± {format_number(entry.standard_error, 2)}"
        if text.measure_string_width(label_text, style) > self._column_width - 6:
            label_text = format_number(entry.rmse)
        yield self._build_label_centered_in_column(
            "error", label_text, column_index, high - 11, style, palette.text
        )
        if entry in self.comparison.scores_tied_for_lowest_rmse and high - 27 > 26:
            label_text = (
                "least error" if len(self.comparison.scores_tied_for_lowest_rmse) == 1 else "joint least"
            )
            yield self._build_label_centered_in_column(
                "winner", label_text, column_index, high - 27, CAPTION, palette.muted
            )

    def _build_method_name_setting_and_df_labels(
        self, column_index: int, entry: EstimatorScore, color: str
    ) -> Iterator[Mark]:
        name, palette = entry.estimator_name, theme.current
        if entry.method and text.measure_string_width(name, _NAME_FONT) > self._column_width - 10:
            name = name.split()[0] if entry.title else entry.method.estimator.abbreviation or name
        df_text = (
            f"{entry.effective_df:,.0f}"
            if entry.effective_df % 1 == 0
            else format_number(entry.effective_df, 2, 1)
        )
        if entry.method and not entry.method.estimator.has_known_df and math.isnan(entry.effective_df):
            df_text = "not known"
        yield self._build_label_centered_in_column(
            "name", name, column_index, self._bar_baseline_y + 16, _NAME_FONT, color
        )
        yield self._build_label_centered_in_column(
            "setting",
            format_hyperparameter(entry),
            column_index,
            self._bar_baseline_y + 38,
            _NUMBER_FONT,
            palette.text,
        )
        yield self._build_label_centered_in_column(
            "freedom", df_text, column_index, self._bar_baseline_y + 58, _NUMBER_FONT, palette.text
        )

    def _build_row_heading_and_axis_marks(self) -> Iterator[Mark]:
        palette, axis_y, available_width = theme.current, self._bar_baseline_y, self._row_label_width - 14
        title = "Raw coefficients" if self.is_raw else "Coefficients, for one standard deviation of each term"
        title += ", the strongest first" * self.comparison.should_sort_terms_by_slope
        lines = [
            (label_text, _TOP_MARGIN + 17 * i)
            for i, label_text in enumerate(self.measure_lines)
            if _TOP_MARGIN + 17 * i < axis_y
        ]
        for label_text, y in [*lines, ("Setting", axis_y + 38), ("Degrees of freedom", axis_y + 58)]:
            run = text.Run(text.elide_to_width(label_text, CAPTION, available_width), CAPTION, palette.muted)
            yield Label("heading", 0, y, (run,), (0, 0.5))
        yield Label(
            "heading", 0, axis_y + _HEADER_HEIGHT - 13, (text.Run(title, CAPTION, palette.muted),), (0, 0.5)
        )
        yield Label(
            "tick", self._row_label_width - 6, axis_y, (text.Run("0", CAPTION, palette.muted),), (1, 0.5)
        )
        yield Segments(
            "axis",
            np.array([[[self._row_label_width, axis_y + 0.5], [self.width, axis_y + 0.5]]]),
            Pen(palette.axis),
        )

    def _build_marks_for_visible_coefficient_rows(self, scroll_offset: int) -> Iterator[Mark]:
        """Yield marks for the visible rows only, so that the cost is independent of the term count."""
        palette, term_indices = theme.current, self.term_indices_in_row_order
        stop_row = min(
            math.ceil((scroll_offset + self.height - self.coefficient_table_top_y) / ROW_HEIGHT),
            len(term_indices),
        )
        row_indices, max_width = range(scroll_offset // ROW_HEIGHT, stop_row), self._row_label_width - 8
        names = [self.comparison.terms[term_indices[row_index]] for row_index in row_indices]
        for row_index, elided_name in zip(
            row_indices, elide_labels_distinctly(names, CONTROL, max_width), strict=True
        ):
            top = self.coefficient_table_top_y + row_index * ROW_HEIGHT - scroll_offset
            yield Segments("rule", np.array([[[0, top + 0.5], [self.width, top + 0.5]]]), Pen(palette.grid))
            name = text.typeset_column_name(elided_name, CONTROL, palette.text, max_width)
            yield Label("term", 0, top + ROW_HEIGHT / 2 - 1, name, (0, 0.5))
            for column_index, entry in enumerate(self.comparison.scores):
                yield from self._build_coefficient_cell_marks(
                    column_index, entry, term_indices[row_index], top
                )

    def _build_coefficient_cell_marks(
        self, column_index: int, entry: EstimatorScore, term_index: int, top: float
    ) -> Iterator[Mark]:
        """Yield a coefficient and its bar, which is always standardised. Zero is muted and has no bar."""
        palette, slope = theme.current, entry.slopes[term_index - 1] if term_index else 0.0
        value = entry.coefficients[term_index] if self.is_raw else slope
        if abs(slope) > 0:
            bar_length = (self._column_width / 2 - 6) * (slope / self._max_abs_slope)
            x = self.get_column_center_x(column_index) + np.array(
                [0, math.copysign(max(abs(bar_length), 1.5), slope)]
            )
            corners = np.column_stack(
                [
                    x[[0, 1, 1, 0]],
                    top + np.array([ROW_HEIGHT - 5, ROW_HEIGHT - 5, ROW_HEIGHT - 2, ROW_HEIGHT - 2]),
                ]
            )
            yield Area("slope", corners, palette.above if slope > 0 else palette.below, 0.8)
        label_text, color = (format_number(value), palette.text) if value else ("0", palette.muted)
        yield self._build_label_centered_in_column(
            entry.estimator_name, label_text, column_index, top + ROW_HEIGHT / 2 - 1, _NUMBER_FONT, color
        )

    def _build_label_centered_in_column(
        self, role: str, label_text: str, column_index: int, y: float, style: FontSpec, color: str
    ) -> Label:
        run = text.Run(text.elide_to_width(label_text, style, self._column_width - 4), style, color)
        return Label(role, self.get_column_center_x(column_index), y, (run,))


def format_hyperparameter(entry: EstimatorScore) -> str:
    method = entry.method
    if method is None or method.hyperparameter is None:
        return ""
    if method.is_penalized:
        return f"λ = {format_number(method.hyperparameter)}"
    return format_count_with_noun(
        round(method.hyperparameter), method.hyperparameter_name.lower().removesuffix("s")
    )

"""Lays out and paints the visible part of the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter

from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_text import choose_decimal_count, format_cells, select_evenly_spaced_rows
from core.plot_data.table.fields import (
    PREDICTION_FIELDS,
    DerivedField,
    DisplayedSnapshot,
    TableField,
    build_field_column,
    get_guess_or_best_fit_label,
    list_omission_reason_per_row,
)
from core.util.arrays import Index
from gui.rendering import text
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, STRONG, FontSpec, to_qcolor
from gui.views.table.table_model import TableModel

HEADER_HEIGHT, ROW_HEIGHT = 42, 26
NUMBER_FONT = FontSpec(13, is_tabular=True)
_PADDING = 9
_SORT_ARROW_WIDTH = 14
_MAX_TEXT_WIDTH, _MAX_EXTRA_WIDTH = 190, 70


@dataclass
class ColumnFormat:
    width: int
    decimals: int
    is_numeric: bool


@dataclass(frozen=True)
class ColumnSpan:
    """A column's horizontal extent. `end` < `left` + `width` if the pinned columns clip it."""

    field: TableField
    left: int
    width: int
    end: int


class GridRenderer:
    def __init__(self, table_model: TableModel) -> None:
        self._table_model = table_model
        # Created when a column first becomes visible. Widths only grow, so that columns do not jitter.
        self.formats: dict[TableField, ColumnFormat] = {}

    def get_or_create_column_format(self, field: TableField) -> ColumnFormat:
        if field not in self.formats:
            snapshot = self._table_model.snapshot
            rows = select_evenly_spaced_rows(snapshot.table.row_count)
            header_widths = (
                text.measure_string_width(_get_header_title(field), STRONG) + _SORT_ARROW_WIDTH,
                text.measure_string_width(_get_header_subtitle(snapshot, field), CAPTION),
            )
            min_width = (
                84
                if field in PREDICTION_FIELDS
                else round(min(max(header_widths), _MAX_TEXT_WIDTH)) + 2 * _PADDING + 1
            )
            decimals = choose_decimal_count(snapshot, field) if isinstance(field, str) else 0
            self.formats[field] = ColumnFormat(
                min_width, decimals, build_field_column(snapshot, field, rows[:0]).is_numeric
            )
            self._format_cells_and_widen_column(field, rows)
        return self.formats[field]

    def compute_width_left_for_scrolling_columns(self, width: int) -> int:
        """Return the part of `width` that the row-number and pinned columns leave for scrolling columns."""
        return width - sum(
            self.get_or_create_column_format(field).width
            for field in (DerivedField.ROW, *self._get_pinned_fields(width))
        )

    def _get_pinned_fields(self, width: int) -> list[TableField]:
        """Return the fitted and residual fields, after the response if it is last and under `width` / 5."""
        snapshot = self._table_model.snapshot
        trailing_response = [
            column.name
            for column in snapshot.table.columns[1:][-1:]
            if column.name == snapshot.state.model.response_name
        ]
        derived_fields = [field for field in self._table_model.fields[-2:] if field in PREDICTION_FIELDS]
        return [
            *(name for name in trailing_response if 5 * self.get_or_create_column_format(name).width < width),
            *derived_fields,
        ]

    def _get_scrolling_columns(self, width: int) -> Sequence[Column]:
        columns = self._table_model.snapshot.table.columns
        return columns[:-1] if columns and columns[-1].name in self._get_pinned_fields(width) else columns

    def find_leftmost_column_that_reveals(self, last_column: int, width: int) -> int:
        """Return the smallest first column at which `last_column` is fully visible."""
        available_width, columns = (
            self.compute_width_left_for_scrolling_columns(width),
            self._get_scrolling_columns(width),
        )
        last_column = min(last_column, len(columns) - 1)
        for first_column in range(last_column, -1, -1):
            available_width -= self.get_or_create_column_format(columns[first_column].name).width
            if available_width < 0:
                return min(first_column + 1, last_column)
        return 0

    def compute_visible_column_spans(self, first_column: int, width: int) -> list[ColumnSpan]:
        """Return the spans of the row number, the columns from `first_column`, then the pinned columns."""
        available_width = self.compute_width_left_for_scrolling_columns(width)
        names: list[TableField] = []
        x = self.get_or_create_column_format(DerivedField.ROW).width
        spans, scrollable_right = [ColumnSpan(DerivedField.ROW, 0, x, x)], x + available_width
        for column in self._get_scrolling_columns(width)[first_column:]:
            column_format = self.get_or_create_column_format(column.name)
            # Numbers are never clipped.
            if available_width <= 0 or (
                names and column_format.is_numeric and column_format.width > available_width
            ):
                break
            names.append(column.name)
            available_width -= column_format.width
        pinned = self._get_pinned_fields(width)
        extra_width = min(_MAX_EXTRA_WIDTH, max(0, available_width) // max(1, len(names) + len(pinned)))
        for field in names + pinned:
            column_width = self.get_or_create_column_format(field).width + extra_width
            spans.append(
                ColumnSpan(
                    field,
                    x,
                    column_width,
                    x + column_width if field in pinned else min(x + column_width, scrollable_right),
                )
            )
            x = spans[-1].end
        return spans

    def paint_visible_table(
        self, painter: QPainter, rows: Index, first_column: int, width: int, cursor: QRect | None
    ) -> None:
        table_model, palette = self._table_model, theme.current
        texts = {
            span.field: self._format_cells_and_widen_column(span.field, rows)
            for span in self.compute_visible_column_spans(first_column, width)
        }
        spans = self.compute_visible_column_spans(
            first_column, width
        )  # Recompute: formatting may have widened columns.
        omission_reasons = list_omission_reason_per_row(table_model.snapshot, rows)
        pinned = [span for span in spans if span.field in PREDICTION_FIELDS]
        tint = palette.best if table_model.snapshot.state.guess is None else palette.guess
        if pinned:
            area = QRect(
                pinned[0].left, 0, pinned[-1].end - pinned[0].left, HEADER_HEIGHT + ROW_HEIGHT * len(rows)
            )
            painter.fillRect(area, to_qcolor(tint, 0.06))
        self._paint_row_highlights_and_lines(painter, rows, width)
        if len(spans) < len(table_model.fields) and (
            pinned_count := len(self._get_pinned_fields(width))
        ) > len(pinned):
            # A separator shows that columns are hidden before the pinned response.
            painter.fillRect(
                spans[-pinned_count].left,
                0,
                1,
                HEADER_HEIGHT + ROW_HEIGHT * len(rows),
                to_qcolor(palette.axis, 0.6),
            )
        for span in spans:
            painter.setClipRect(span.left, 0, span.end - span.left, HEADER_HEIGHT + ROW_HEIGHT * len(rows))
            color = tint if span in pinned else palette.text if isinstance(span.field, str) else palette.muted
            self._paint_column_header(painter, span, color)
            for i, cell_text in enumerate(
                texts.get(span.field) or self._format_cells_and_widen_column(span.field, rows)
            ):
                self._draw_cell_text(
                    painter,
                    span,
                    _compute_row_text_baseline_y(i),
                    cell_text,
                    NUMBER_FONT,
                    palette.muted if omission_reasons[i] else color,
                )
        painter.setClipping(False)
        start = (pinned[0].left if pinned else spans[-1].end) + _PADDING
        for i in np.flatnonzero(np.array(omission_reasons, dtype=object)).tolist():
            cell_text = text.elide_to_width(omission_reasons[i], CONTROL, width - start - _PADDING)
            text.draw_text_line(
                painter,
                start,
                _compute_row_text_baseline_y(i),
                (text.Run(cell_text, CONTROL, palette.muted),),
            )
            if omission_reasons[i] == "excluded":
                strikethrough = QRect(
                    spans[0].end, _compute_row_text_baseline_y(i) - 5, start - _PADDING - spans[0].end, 1
                )
                painter.fillRect(strikethrough, to_qcolor(palette.axis, 0.6))
        if cursor:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(to_qcolor(palette.text))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(cursor).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)

    def _format_cells_and_widen_column(self, field: TableField, rows: Index) -> list[str]:
        """Return the cell texts for `rows`, widening the column so that numbers are not truncated."""
        column_format = self.get_or_create_column_format(field)
        texts = format_cells(self._table_model.snapshot, field, rows, column_format.decimals)
        max_width = text.measure_string_width(max(texts, key=len, default="")[:400], NUMBER_FONT) + 4
        column_format.width = max(column_format.width, round(min(max_width, _MAX_TEXT_WIDTH)) + 2 * _PADDING)
        return texts

    def _paint_row_highlights_and_lines(self, painter: QPainter, rows: Index, width: int) -> None:
        store, palette = self._table_model.store, theme.current
        painter.fillRect(0, HEADER_HEIGHT - 1, width, 1, to_qcolor(palette.axis, 0.6))
        for i, row in enumerate(rows.tolist()):
            top = HEADER_HEIGHT + i * ROW_HEIGHT
            if row == store.hovered_row:
                painter.fillRect(0, top, width, ROW_HEIGHT, to_qcolor(palette.axis, 0.18))
            if row in store.state.display.selection:
                painter.fillRect(
                    0, top, width, ROW_HEIGHT, to_qcolor(palette.selection, 0.13 if palette.is_dark else 0.3)
                )
                painter.fillRect(
                    0, top, 3, ROW_HEIGHT, to_qcolor(palette.selection if palette.is_dark else palette.text)
                )
            painter.fillRect(0, top + ROW_HEIGHT - 1, width, 1, to_qcolor(palette.grid))

    def _paint_column_header(self, painter: QPainter, span: ColumnSpan, color: str) -> None:
        order, name = self._table_model.requested_sort, _get_header_title(span.field)
        if order and order[0] == span.field:
            name = (
                f"{text.elide_to_width(name, STRONG, span.width - 2 * _PADDING - _SORT_ARROW_WIDTH)} "
                f"{'↓' if order[1] else '↑'}"
            )
        self._draw_cell_text(painter, span, 17, name, STRONG, color, is_header=True)
        subtitle_color = color if span.field in PREDICTION_FIELDS else theme.current.muted
        self._draw_cell_text(
            painter,
            span,
            33,
            _get_header_subtitle(self._table_model.snapshot, span.field),
            CAPTION,
            subtitle_color,
            is_header=True,
        )

    def _draw_cell_text(
        self,
        painter: QPainter,
        span: ColumnSpan,
        y: int,
        cell_text: str,
        style: FontSpec,
        color: str,
        is_header: bool = False,
    ) -> None:
        x: float = span.left + _PADDING
        is_numeric, is_clipped = self.formats[span.field].is_numeric, span.end < span.left + span.width
        if is_clipped and is_numeric and not is_header:
            # A truncated number would be misread as a different value.
            cell_text, color = "…" * bool(cell_text), theme.current.muted
        if is_header or is_clipped or not is_numeric:
            cell_text = text.elide_to_width(cell_text, style, span.end - x - 4)
        if is_numeric:
            x = span.end - _PADDING - text.measure_string_width(cell_text, style)
        if x >= span.left:
            text.draw_text_line(painter, x, y, (text.Run(cell_text, style, color),))


def _compute_row_text_baseline_y(visible_index: int) -> int:
    return HEADER_HEIGHT + visible_index * ROW_HEIGHT + 17


def _get_header_title(field: TableField) -> str:
    return field if isinstance(field, str) else field.value


def _get_header_subtitle(snapshot: DisplayedSnapshot, field: TableField) -> str:
    if not isinstance(field, str):
        return get_guess_or_best_fit_label(snapshot) if field in PREDICTION_FIELDS else ""
    column = snapshot.table.get_column(field)
    if column.unit or field == snapshot.state.model.response_name:
        return column.unit or "response"
    return "" if column.kind is ColumnKind.NUMBER else column.kind.value

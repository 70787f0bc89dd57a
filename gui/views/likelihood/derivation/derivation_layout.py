"""Lays out the steps at one width. Line breaks and baselines are fixed, so sliders cause no reflow."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from core.plot_data.derivation import DerivationValues
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Markers, MarkerStyle, Pen, Segments
from gui.style import notation, theme
from gui.style.theme import FontSpec
from gui.views.likelihood.derivation.boxes import Box, iter_box_marks
from gui.views.likelihood.derivation.step import DerivationStep, Equation, EquationSegment, typeset_segment

# From this width, the prose is beside the equations and takes this fraction of the width.
_MIN_TWO_COLUMN_WIDTH, _PROSE_FRACTION = 1150, 0.29
# In ems: the maximum indent of the equals signs, and the space reserved for numbers to grow.
_INDENT, _RESERVED_WIDTH = 3.2, 1.2


@dataclass(frozen=True)
class EquationRow:
    x: float
    baseline: float
    em: float
    # The segments before the first parameter-dependent one, and the rest, which may shift.
    static_boxes: list[Box]
    dynamic_segments: list[EquationSegment]

    def iter_static_boxes_with_x(self) -> Iterator[tuple[Box, float]]:
        return self._iter_boxes_with_x_positions(self.x, self.static_boxes)

    def iter_dynamic_boxes_with_x(self, values: DerivationValues) -> Iterator[tuple[Box, float]]:
        start = self.x + self.em * sum(box.width for box in self.static_boxes)
        return self._iter_boxes_with_x_positions(
            start, [typeset_segment(segment, values) for segment in self.dynamic_segments]
        )

    def _iter_boxes_with_x_positions(self, x: float, boxes: list[Box]) -> Iterator[tuple[Box, float]]:
        for box in boxes:
            yield box, x
            x += self.em * box.width


@dataclass(frozen=True)
class StepBlock:
    number: int
    title: str
    prose_lines: list[str]
    top: float
    bottom: float
    rows: list[EquationRow]
    # The y coordinates at which scrolling can clip without splitting prose or a formula.
    break_points: list[float]

    @property
    def mark_role(self) -> str:
        return f"line {self.number}"


class DerivationLayout:
    def __init__(self, steps: list[DerivationStep], values: DerivationValues, width: int) -> None:
        self._width, self._is_wide = width, width >= _MIN_TWO_COLUMN_WIDTH
        self.em = round(min(max(width / (62 if self._is_wide else 32), 15), 26 if self._is_wide else 23))
        self._prose_font = FontSpec(max(12, round(0.7 * self.em)))
        self._leading, self._margin = round(1.45 * self._prose_font.size), round(2.3 * self._prose_font.size)
        self._prose_right = _PROSE_FRACTION * width if self._is_wide else width - 4
        self._equation_left = self._prose_right + 2 * self.em if self._is_wide else self._margin
        # The height of an unrevealed line, which shows only its title.
        self.title_height = round(1.6 * self._leading)
        self.blocks: list[StepBlock] = []
        for number, step in enumerate(steps, 1):
            self.blocks.append(self._lay_out_step_block(number, step, values))

    def compute_content_height(self, revealed_count: int) -> float:
        return self.blocks[revealed_count - 1].bottom + self.title_height * (
            len(self.blocks) - revealed_count
        )

    def snap_scroll_offset_to_break(self, y: float, revealed_count: int) -> int:
        """Return the first break point at or after `y`, so that scrolling splits no formula."""
        break_points = (
            break_point for block in self.blocks[:revealed_count] for break_point in block.break_points
        )
        return round(next((break_point for break_point in break_points if break_point >= y), y))

    def iter_unrevealed_title_rects(self, revealed_count: int) -> Iterator[tuple[StepBlock, QRectF]]:
        """Yield (block, title rectangle) for each unrevealed line."""
        for i, block in enumerate(self.blocks[revealed_count:]):
            top = self.blocks[revealed_count - 1].bottom + i * self.title_height
            yield block, QRectF(0, top, self._prose_right, self.title_height)

    def build_static_marks_for_block(
        self, block: StepBlock, scroll_offset: int, is_newest: bool
    ) -> Iterator[Mark]:
        palette, top = theme.current, block.top - scroll_offset
        yield from self.build_step_number_and_title_marks(block, top, palette.text, is_newest)
        for i, prose_line in enumerate(block.prose_lines):
            line = (text.Run(prose_line, self._prose_font, palette.text if is_newest else palette.muted),)
            yield Label(
                "sentence", self._margin, top + self.title_height + (i + 0.4) * self._leading, line, (0, 0.5)
            )
        for row in block.rows:
            for box, x in row.iter_static_boxes_with_x():
                yield from iter_box_marks(box, block.mark_role, x, row.baseline - scroll_offset, row.em)
        if block.number < len(self.blocks):
            y = block.bottom - scroll_offset - 4.5
            yield Segments("rule", np.array([[[self._margin, y], [self._width, y]]]), Pen(palette.grid))

    def build_step_number_and_title_marks(
        self, block: StepBlock, top: float, color: str, is_newest: bool = False
    ) -> Iterator[Mark]:
        palette, size = theme.current, self._prose_font.size
        x, y = 0.8 * size + 1, top + self.title_height / 2
        yield Markers(
            "number", np.array([[x, y]]), MarkerStyle(0.8 * size, palette.text if is_newest else palette.well)
        )
        number = text.Run(str(block.number), FontSpec(size - 1, 600), palette.card if is_newest else color)
        yield Label("number", x, y, (number,))
        yield Label(
            "title", self._margin, y, (text.Run(block.title, FontSpec(size + 1, 600), color),), (0, 0.5)
        )

    def _lay_out_step_block(self, number: int, step: DerivationStep, values: DerivationValues) -> StepBlock:
        top = self.blocks[-1].bottom if self.blocks else 0
        prose_lines = _wrap_text(
            notation.translate_to_current_notation(step.sentence),
            self._prose_font,
            self._prose_right - self._margin,
        )
        prose_bottom = top + self.title_height + self._leading * len(prose_lines)
        y, rows = (top if self._is_wide else prose_bottom), []
        break_points = [top]
        for equation in step.equations:
            break_points += [y + 0.2 * self.em] * (y >= prose_bottom)
            for indent, em, segments in self._wrap_equation_into_rows(equation, values):
                boxes = [typeset_segment(segment, values) for segment in segments]
                y = round(y + 0.55 * self.em + em * max(box.ascent for box in boxes))
                first_dynamic = next(
                    (i for i, segment in enumerate(segments) if callable(segment)), len(segments)
                )
                rows.append(
                    EquationRow(
                        self._equation_left + indent, y, em, boxes[:first_dynamic], segments[first_dynamic:]
                    )
                )
                y += em * max(box.descent for box in boxes)
        bottom = round(max(y, prose_bottom) + 0.6 * self.em + 5)
        return StepBlock(
            number,
            notation.translate_to_current_notation(step.title),
            prose_lines,
            top,
            bottom,
            rows,
            break_points,
        )

    def _wrap_equation_into_rows(
        self, equation: Equation, values: DerivationValues
    ) -> Iterator[tuple[float, float, list[EquationSegment]]]:
        """Yield (indent, font size, segments) for each row of `equation`. Lengths are in pixels."""
        boxes = [typeset_segment(segment, values) for segment in equation]
        widths = [box.width for box in boxes]
        available_width = self._width - self._equation_left
        # An equation with no left-hand side starts at the margin.
        hanging_indent = _INDENT * bool(widths[0])
        start = 0
        while start < len(equation):
            indent = hanging_indent if start else max(0.0, hanging_indent - widths[0])
            stop = start + 1 + (not start)
            # If the numeric segments do not all fit after the symbols, they start a new row.
            while stop < len(equation):
                is_first_number = callable(equation[stop]) and not callable(equation[stop - 1])
                required_width = sum(widths[start : len(equation) if is_first_number else stop + 1])
                required_width += indent + _RESERVED_WIDTH * callable(equation[stop])
                if (
                    required_width * self.em * _get_min_font_scale_before_wrapping(boxes[stop])
                    > available_width
                ):
                    break
                stop += 1
            required_width = indent + sum(widths[start:stop]) + _RESERVED_WIDTH * callable(equation[stop - 1])
            em = max(6, min(self.em, int(available_width / required_width)))
            # Keep a shrunken row aligned with the equals sign if the font stays at 80 % or more.
            aligned_em = int((available_width - indent * self.em) / (required_width - indent))
            em, indent_em = (min(em, aligned_em), self.em) if aligned_em >= 0.8 * self.em else (em, em)
            yield indent * indent_em, em, equation[start:stop]
            start = stop


def _get_min_font_scale_before_wrapping(box: Box) -> float:
    """Return the smallest font scale accepted before a row is broken.

    It is below 1 for tall boxes, because a matrix product is hard to read across two rows.
    """
    return 0.72 if box.descent > 1.5 else 1.0


def _wrap_text(sentence: str, font_spec: FontSpec, available_width: float) -> list[str]:
    first, *rest = sentence.split()
    lines = [first]
    for word in rest:
        if text.measure_string_width(extended_line := f"{lines[-1]} {word}", font_spec) <= available_width:
            lines[-1] = extended_line
        else:
            lines.append(word)
    return lines

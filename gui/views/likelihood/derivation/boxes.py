"""The box model for typesetting formulas. Lengths are in ems, and y increases downwards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF

from core.util.arrays import Matrix
from gui.plotting.highlight import HighlightTarget
from gui.rendering import text
from gui.rendering.marks import Area, Curve, Label, Mark, Pen
from gui.style import theme
from gui.style.theme import FontSpec

# The height of a minus sign, on which fractions and brackets are centred.
MATH_AXIS = 0.26
_SCRIPT_SCALE, _RULE_THICKNESS = 0.7, 0.055
# Unhinted fonts scale linearly, so one font size suffices for measurement.
_REFERENCE_FONT = FontSpec(100, is_math=True)


@dataclass(frozen=True, eq=False)
class Stroke:
    points: Matrix
    is_filled: bool = False


@dataclass(frozen=True, eq=False)
class Box:
    width: float
    ascent: float = 0.0
    descent: float = 0.0
    # (x, y, child), relative to the left end of this box's baseline.
    children: tuple[tuple[float, float, Box | Stroke], ...] = ()
    text: str = ""
    color: str = ""
    # Applies to `text` and `children`. The box's own dimensions already include it.
    scale: float = 1.0
    subject: HighlightTarget | None = None

    def with_highlight_target(self, subject: HighlightTarget | None) -> Box:
        return replace(self, subject=subject)

    def with_scale(self, factor: float) -> Box:
        return Box(
            factor * self.width, factor * self.ascent, factor * self.descent, ((0, 0, self),), scale=factor
        )


@lru_cache(maxsize=1024)
def build_text_box(characters: str, color: str, subject: HighlightTarget | None = None) -> Box:
    width = text.measure_string_width(characters, _REFERENCE_FONT) / _REFERENCE_FONT.size
    return Box(width, 0.72, 0.22, text=characters, color=color, subject=subject)


def compose_boxes_at_offsets(width: float, *children: tuple[float, float, Box]) -> Box:
    ascent = max((box.ascent - y for _, y, box in children), default=0.0)
    descent = max((box.descent + y for _, y, box in children), default=0.0)
    return Box(width, ascent, descent, children)


def hstack_boxes(*boxes: Box) -> Box:
    children, x = [], 0.0
    for box in boxes:
        if box.children or box.text:
            children.append((x, 0.0, box))
        x += box.width
    return compose_boxes_at_offsets(x, *children)


def vstack_boxes(*rows: tuple[float, Box], margin: float = 0.0) -> Box:
    """Return the boxes of `rows`, given as (baseline y, box), centred horizontally."""
    width = max(box.width for _, box in rows) + 2 * margin
    return compose_boxes_at_offsets(width, *(((width - box.width) / 2, y, box) for y, box in rows))


def add_subscript_and_superscript(
    base: Box, subscript: Box | None = None, superscript: Box | None = None
) -> Box:
    children = [(0.0, 0.0, base)]
    if subscript:
        children.append((base.width, 0.26 if superscript else 0.2, subscript.with_scale(_SCRIPT_SCALE)))
    if superscript:
        children.append(
            (base.width + 0.04, min(-0.38, 0.42 - base.ascent), superscript.with_scale(_SCRIPT_SCALE))
        )
    return compose_boxes_at_offsets(
        max(x + box.width for x, _, box in children) + 0.03, *children
    ).with_highlight_target(base.subject)


def build_fraction(numerator: Box, denominator: Box) -> Box:
    box = vstack_boxes(
        (-MATH_AXIS - 0.14 - numerator.descent, numerator),
        (-MATH_AXIS + 0.16 + denominator.ascent, denominator),
        margin=0.2,
    )
    return _add_polyline_to_box(box, [(0.1, -MATH_AXIS), (box.width - 0.1, -MATH_AXIS)])


def build_large_operator(symbol: str, lower_limit: Box, upper_limit: Box) -> Box:
    """Return the operator `symbol` (∏ or ∑) with its limits."""
    operator_box = replace(
        build_text_box(symbol, theme.current.text).with_scale(1.4), ascent=1.1, descent=0.35
    )
    return vstack_boxes(
        (0.12, operator_box),
        (1.12, lower_limit.with_scale(0.62)),
        (-1.16, upper_limit.with_scale(0.62)),
        margin=0.08,
    )


def add_hat_accent(box: Box, is_tall: bool) -> Box:
    hat = build_text_box("ˆ", box.color)
    hat_child = (box.width - hat.width) / 2 + (0.14 if is_tall else 0.05), -0.24 * is_tall, hat
    return compose_boxes_at_offsets(box.width, (0, 0, box), hat_child).with_highlight_target(box.subject)


def build_square_root(box: Box) -> Box:
    top, bottom, width = -box.ascent - 0.06, box.descent - 0.08, box.width + 0.72
    hook_y = bottom - min(0.55, 0.45 * (bottom - top))
    outer = Box(width, box.ascent + 0.1, box.descent, ((0.62, 0, box),))
    return _add_polyline_to_box(
        outer, [(0.05, hook_y + 0.08), (0.16, hook_y), (0.33, bottom), (0.58, top), (width, top)]
    )


def add_parentheses(box: Box) -> Box:
    """Return `box` between parentheses of matching height."""
    half_height = max(box.ascent - MATH_AXIS, box.descent + MATH_AXIS)
    t = np.linspace(-1, 1, 21)
    x_offsets, y = 1 - np.abs(t) ** 2.4, half_height * t - MATH_AXIS
    left = np.vstack(
        [np.column_stack([0.4 - 0.3 * x_offsets, y]), np.column_stack([0.44 - 0.25 * x_offsets, y])[::-1]]
    )
    width = box.width + 0.92
    sides = (0, 0, Stroke(left, True)), (width, 0, Stroke(left * [-1, 1], True))
    return Box(width, half_height + MATH_AXIS, half_height - MATH_AXIS, ((0.46, 0, box), *sides))


def build_bracketed_matrix(columns: Sequence[Sequence[Box]], min_column_width: float = 0.0) -> Box:
    """Return `columns` in square brackets. `min_column_width` keeps the width stable as values change."""
    leading, gap, row_count = 1.25, 0.75, len(columns[0])
    children, x = [], 0.48
    for column in columns:
        width = max(min_column_width, *(cell.width for cell in column))
        for i, cell in enumerate(column):
            children.append((x + (width - cell.width) / 2, leading * (i - (row_count - 1) / 2), cell))
        x += width + gap
    width, half_height = x - gap + 0.48, leading * row_count / 2 + 0.04
    box = Box(width, half_height + MATH_AXIS, half_height - MATH_AXIS, tuple(children))
    for edge, tip in ((0.12, 0.36), (width - 0.12, width - 0.36)):
        box = _add_polyline_to_box(
            box, [(tip, -box.ascent), (edge, -box.ascent), (edge, box.descent), (tip, box.descent)]
        )
    return box


def add_underset_label(box: Box, label: Box) -> Box:
    """Return `box` with `label` centred below it."""
    return vstack_boxes(
        (0, box), (box.descent + 0.95, label.with_scale(0.85)), margin=0.08
    ).with_highlight_target(label.subject)


def iter_box_marks(box: Box, role: str, x: float, y: float, em: float) -> Iterator[Mark]:
    """Yield the marks of `box`, with the left end of its baseline at the pixel (`x`, `y`)."""
    em *= box.scale
    if box.text:
        yield Label(
            role, x, y, (text.Run(box.text, FontSpec(round(em), is_math=True), box.color),), (0, 0.85)
        )
    for dx, dy, child in box.children:
        if isinstance(child, Box):
            yield from iter_box_marks(child, role, x + em * dx, y + em * dy, em)
            continue
        points = em * child.points + (x + em * dx, y + em * dy)
        if child.is_filled:
            yield Area(role, points, theme.current.text)
        else:  # Snap to pixel centres, so that rules are sharp.
            yield Curve(
                role,
                np.floor(points) + 0.5,
                Pen(theme.current.text, max(1.0, round(_RULE_THICKNESS * em, 1))),
            )


def iter_highlight_target_rects(
    box: Box, x: float, y: float, em: float
) -> Iterator[tuple[HighlightTarget, QRectF]]:
    """Yield (subject, pixel rectangle) for each outermost box that has a subject."""
    if box.subject:
        yield box.subject, QRectF(x, y - em * box.ascent, em * box.width, em * (box.ascent + box.descent))
        return
    em *= box.scale
    for dx, dy, child in box.children:
        if isinstance(child, Box):
            yield from iter_highlight_target_rects(child, x + em * dx, y + em * dy, em)


def _add_polyline_to_box(box: Box, points: list[tuple[float, float]]) -> Box:
    return Box(box.width, box.ascent, box.descent, (*box.children, (0, 0, Stroke(np.array(points)))))

"""Small text labels inside a 2D plot."""

from dataclasses import replace

from gui.rendering import text
from gui.rendering.marks import Label
from gui.rendering.viewport2d import Viewport2D
from gui.style.theme import FontSpec

LABEL_FONT = FontSpec(11, 500)


def build_label_within_plot(
    role: str, label_text: str, color: str, x: float, y: float, viewport: Viewport2D
) -> Label:
    """Return a label at (`x`, `y`), with `x` clamped so that it stays between the sides of the plot."""
    label = Label(role, x, y, (text.Run(label_text, LABEL_FONT, color),))
    if viewport.x.is_limited and not viewport.plot_rect.left() <= x <= viewport.plot_rect.right():
        return label  # Its subject is outside the limits, so the canvas omits both.
    half_width = label.bounding_rect.width() / 2 + 3
    return replace(label, x=min(max(x, viewport.plot_rect.left() + half_width), viewport.width - half_width))

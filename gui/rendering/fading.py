"""Fading marks in and out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from gui.rendering.color_ramps import mix_colors
from gui.rendering.marks import Area, Curve, Label, Mark, Markers, Mesh, Panel, Segments
from gui.style import theme


def smoothstep(value: float, start: float, end: float) -> float:
    """Return 0 for `value` up to `start`, 1 from `end` on, and a cubic ease-in-out in between."""
    t = min(max((value - start) / (end - start), 0.0), 1.0)
    return t * t * (3 - 2 * t)


def scale_opacity_of_marks(marks: Iterable[Mark], opacity: float) -> Iterator[Mark]:
    for mark in marks if opacity > 0 else ():
        match mark:
            case Segments() | Curve():
                yield replace(mark, pen=replace(mark.pen, alpha=mark.pen.alpha * opacity))
            case Area() | Panel():
                yield replace(mark, alpha=mark.alpha * opacity)
            case Markers():
                yield replace(mark, style=replace(mark.style, alpha=mark.style.alpha * opacity))
            case Mesh():
                yield replace(mark, rgba=(mark.rgba * [1, 1, 1, opacity]).astype(mark.rgba.dtype))
            case Label():
                line = tuple(
                    replace(run, color=mix_colors(theme.current.card, run.color, opacity))
                    for run in mark.line
                )
                yield replace(mark, line=line)
            case _:
                raise TypeError("A layer cannot be faded. Fade the marks in it.")

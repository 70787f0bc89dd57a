"""Pens and marker styles that have the same meaning in every plot."""

from dataclasses import replace

from core.workspace.snapshot import Snapshot
from core.workspace.state import PinnedModel
from gui.rendering.marks import MarkerStyle, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.rendering.viewport3d import Viewport3D
from gui.style import theme

# Indexed by the pin's letter, so that pinned curves can be identified from the legend alone.
_PIN_DASHES = ((), (7, 3), (2, 2), (8, 2, 2, 2), (14, 4), (8, 2, 2, 2, 2, 2))


def make_guess_pen(width: float = 2.5) -> Pen:
    return Pen(theme.current.guess, width)


def get_guess_or_best_fit_color(snapshot: Snapshot) -> str:
    """Return the colour of the sliders' model: that of the best fit while they follow it."""
    return theme.current.best if snapshot.shows_best_fit_only else theme.current.guess


def make_guess_or_best_fit_pen(snapshot: Snapshot, width: float = 2.5) -> Pen:
    return Pen(get_guess_or_best_fit_color(snapshot), width)


def make_best_fit_pen(width: float = 2.0) -> Pen:
    return Pen(theme.current.best, width, dash=(3.2, 2.2))


def make_least_squares_pen() -> Pen:
    """Return the pen of the least-squares fit, which is shown for comparison with another best fit."""
    return Pen(theme.current.axis, 1.6, dash=(4.0, 2.8))


def make_truth_pen() -> Pen:
    return Pen(theme.current.truth, 2.4, dash=(1.0, 1.4))


def make_pinned_model_pen(pin: PinnedModel) -> Pen:
    return Pen(theme.current.muted, 1.2, dash=_PIN_DASHES[(ord(pin.name[0]) - ord("A")) % len(_PIN_DASHES)])


def make_data_marker_style(point_count: int, fill: str = "") -> MarkerStyle:
    """Return the marker of data points: smaller, and then translucent, as `point_count` grows."""
    fill = fill or theme.current.data
    if point_count > 700:
        return MarkerStyle(1.6, fill, alpha=0.55)
    return (
        MarkerStyle(3.3, fill, theme.current.card)
        if point_count <= 120
        else MarkerStyle(2.2, fill, theme.current.card, 0.6)
    )


def foreshorten_marker_style_onto_floor(style: MarkerStyle, viewport: Viewport3D) -> MarkerStyle:
    """Return `style` foreshortened like the floor of `viewport`, and widened to keep most of its area."""
    ratio = viewport.floor_foreshortening_ratio
    return replace(style, radius=style.radius * ratio**-0.35, aspect_ratio=ratio)


def scale_point_count_by_view_area(point_count: int, viewport: Viewport2D | Viewport3D) -> int:
    """Return the point count that would be equally dense in a default-sized view, to select a marker."""
    return round(point_count * min(max(350 * 300 / (viewport.width * viewport.height), 0.2), 1))

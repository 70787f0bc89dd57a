"""Highlighting, in every plot, of the marks that the hovered symbol denotes. Hover is not in `State`."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from enum import Enum

from PySide6.QtCore import QObject, QRectF, Signal

from core.workspace.snapshot import Snapshot
from core.workspace.state import DisplayChanges, ResidualStyle
from gui.rendering.marks import (
    CachedLayer,
    ClippedGroup,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
)
from gui.store.store import Store
from gui.style import theme

_DIMMING_ALPHA, _HALO_WIDTH = 0.6, 3.0
# Halos on more marks than this would merge.
_MAX_HALO_COUNT = 150


class HighlightTarget(Enum):
    """A quantity that can be highlighted. Each value lists the roles of the marks that show it."""

    DATA = ("data", "behind")
    LINE = ("guess", "guess plane", "guess mesh", "guess on the floor")
    RESIDUALS = ("above", "below")
    SQUARES = ("above", "below", "above squares", "below squares")
    NOISE = ("bell", "end bell")
    DENSITY = ("ridge", "stems", "stem tops", "bell")
    BEST = ("best",)


# The best fit is omitted, so that highlighting never reveals it while it is hidden.
_DISPLAY_OVERRIDES: dict[HighlightTarget, DisplayChanges] = {
    HighlightTarget.RESIDUALS: {"residuals": ResidualStyle.SEGMENTS},
    HighlightTarget.SQUARES: {"residuals": ResidualStyle.SQUARES},
    HighlightTarget.NOISE: {"density_curves": True},
    HighlightTarget.DENSITY: {"density_curves": True, "stems": True},
}


class Highlighter(QObject):
    changed = Signal()

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._store = store
        self.target: HighlightTarget | None = None

    @classmethod
    def get_or_create_for_store(cls, store: Store) -> Highlighter:
        """Return the instance shared by all views of `store`, creating it if necessary."""
        return store.findChild(cls) or cls(store)

    def set_highlighted_quantity(self, target: HighlightTarget | None) -> None:
        if target is not self.target:
            self.target = target
            self.changed.emit()

    def with_target_display_options_enabled(self, snapshot: Snapshot) -> Snapshot:
        """Return `snapshot` with the display options enabled that show the target."""
        if self.target not in _DISPLAY_OVERRIDES:
            return snapshot
        return replace(snapshot, state=snapshot.state.with_display(**_DISPLAY_OVERRIDES[self.target]))

    def build_dimming_and_halo_marks(self, marks: list[Mark], rect: QRectF) -> list[Mark]:
        """Return a dimming panel and the target's `marks` with halos, or [] if `marks` has none of them."""
        target, snapshot = self.target, self._store.snapshot
        if target is HighlightTarget.BEST and isinstance(snapshot, Snapshot) and snapshot.shows_best_fit_only:
            target = HighlightTarget.LINE
        highlighted = list(_iter_highlighted_marks(marks, target.value)) if target else []
        return [Panel("veil", rect, theme.current.card, _DIMMING_ALPHA), *highlighted] if highlighted else []


def _iter_highlighted_marks(marks: Iterable[Mark], roles: Container[str]) -> Iterator[Mark]:
    for mark in marks:
        if isinstance(mark, ClippedGroup):
            if children := list(_iter_highlighted_marks(mark.marks, roles)):
                yield ClippedGroup(mark.rect, children)
        elif mark.role in roles:
            yield from (
                _iter_highlighted_marks(mark.build_marks(), roles)
                if isinstance(mark, CachedLayer)
                else (*_build_halo_marks(mark), mark)
            )


def _build_halo_marks(mark: Mark) -> Iterator[Mark]:
    colors = theme.current
    alpha = 0.3 if colors.is_dark else 0.75
    if isinstance(mark, Markers):
        halo_width = _HALO_WIDTH if len(mark.points) <= _MAX_HALO_COUNT else _HALO_WIDTH / 2
        yield Markers(
            "glow", mark.points, MarkerStyle(mark.style.radius + halo_width, colors.selection, alpha=alpha)
        )
    elif isinstance(mark, Curve) or (
        isinstance(mark, Segments) and len(mark.endpoints) <= _MAX_HALO_COUNT and mark.pen.width >= 1
    ):
        # One-pixel lines, such as the squares' sides, are dense, and a full halo would blur them.
        scale = 0.5 if isinstance(mark, Segments) and mark.pen.width == 1 else 1.0
        pen = Pen(colors.selection, scale * (mark.pen.width + 1.6 * _HALO_WIDTH), scale * alpha)
        yield replace(mark, role="glow", pen=pen)

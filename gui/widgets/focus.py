"""The focus ring and the tab order.

Qt's default tab order is the order of creation, and many widgets are created lazily.
"""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QLayout, QWidget

from gui.rendering.marks import Curve, Mark, Pen
from gui.style import theme


def build_focus_ring_if_focused(widget: QWidget, rect: QRectF | None = None) -> list[Mark]:
    """Return an outline of `rect`, by default the whole of `widget`, if `widget` has the focus."""
    if not widget.hasFocus():
        return []
    rect = (rect or QRectF(widget.rect())).adjusted(0.5, 0.5, -0.5, -0.5)
    left, top, right, bottom = rect.left(), rect.top(), rect.right(), rect.bottom()
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])
    return [Curve("focus", corners, Pen(theme.current.muted, 1.0))]


def list_tab_stops(widget: QWidget) -> list[QWidget]:
    return [candidate for candidate in _iter_in_reading_order(widget) if _is_tab_stop(candidate)]


def focus_adjacent_tab_stop(window: QWidget, is_forward: bool) -> bool:
    order = list(_iter_in_reading_order(window))[:: 1 if is_forward else -1]
    focused_widget = window.focusWidget()
    start = order.index(focused_widget) + 1 if focused_widget in order else 0
    next_widget = next(filter(_is_tab_stop, order[start:] + order[:start]), None)
    if next_widget:
        next_widget.setFocus(
            Qt.FocusReason.TabFocusReason if is_forward else Qt.FocusReason.BacktabFocusReason
        )
    return next_widget is not None


def _is_tab_stop(widget: QWidget) -> bool:
    accepts_tab = widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value
    return bool(accepts_tab) and widget.isEnabled() and widget.focusProxy() is None


def _iter_in_reading_order(widget: QWidget) -> Iterator[QWidget]:
    yield widget
    children, layout = (
        [candidate for candidate in widget.children() if isinstance(candidate, QWidget)],
        widget.layout(),
    )
    managed = list(_iter_layout_widgets(layout, children)) if layout else []
    unmanaged = (candidate for candidate in children if candidate not in managed)
    for child in (*managed, *sorted(unmanaged, key=lambda candidate: (candidate.y(), candidate.x()))):
        if child.isVisible() and not child.isWindow():
            yield from _iter_in_reading_order(child)


def _iter_layout_widgets(layout: QLayout, widgets: list[QWidget]) -> Iterator[QWidget]:
    """Yield those of `widgets` that `layout` manages, in layout order.

    `itemAt` is avoided: PySide keeps an item's wrapper after Qt frees it, and reuses it for a later
    object.
    """
    sublayouts = [candidate for candidate in layout.children() if isinstance(candidate, QLayout)]
    items: list[QWidget | QLayout] = [*widgets, *sublayouts]
    items_by_index = {layout.indexOf(item): item for item in items}
    for index in sorted(items_by_index.keys() - {-1}):
        item = items_by_index[index]
        yield from _iter_layout_widgets(item, widgets) if isinstance(item, QLayout) else [item]

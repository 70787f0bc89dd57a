"""The widget that lays out a window's views."""

from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar, QWidget
from shiboken6 import delete

from gui.panels.overflow import get_focused_child_unless_mouse_is_down
from gui.plotting.card import Card
from gui.plotting.view_errors import create_view_or_error_card
from gui.runtime.exceptions import catch_exceptions
from gui.store.commands import switch_to_layout
from gui.store.layout_edits import with_divider_moved
from gui.store.layouts import (
    LAYOUTS,
    MIN_STACKED_HEIGHTS,
    ViewRects,
    get_tab_of_layout,
    get_view_rects,
    list_divider_positions,
    list_layouts_in_tab,
)
from gui.store.store import Store
from gui.views.card_divider import CardDivider
from gui.widgets.box_layouts import STRETCH, make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle

_GAP, _PAGE_BAR_HEIGHT = 10, 32
# For stacked views. Part of the next view is visible below each, to show that there are more.
_NEXT_VIEW_HEIGHT, _SCROLL_BAR_WIDTH = 10, 10
# Added to a stacked view's minimum height, at which its plot is too small to read.
_EXTRA_PLOT_HEIGHT = 40


class ViewContainer(QWidget):
    """A container that positions each view in its layout rectangle."""

    lost_focus = Signal()

    def __init__(self, store: Store, use_gl: bool) -> None:
        super().__init__()
        self.store, self._use_gl = store, use_gl
        # Views are created lazily.
        self.views: dict[str, Card] = {}
        self._layout_rects: ViewRects = {}

    @property
    def visible_views(self) -> list[Card]:
        return [self.views[name] for name in self._layout_rects]

    def is_view_visible(self, view: str) -> bool:
        return view in self._layout_rects

    def get_or_create_view(self, name: str) -> Card:
        """Return the view called `name`, creating it hidden on first use."""
        if name not in self.views:
            self.views[name] = create_view_or_error_card(name, self.store, self._use_gl)
            self.views[name].setParent(self)
            self.views[name].hide()
        return self.views[name]

    def arrange_views(self, layout_rects: ViewRects) -> None:
        """Show the views in `layout_rects` at their rectangles, and hide all others."""
        if layout_rects == self._layout_rects:
            return
        visible_views = [self.get_or_create_view(name) for name in layout_rects]
        self._layout_rects = layout_rects
        # Iterate over a copy: hiding a view ends its animation, and that state change may delete views.
        for view in [view for name, view in self.views.items() if name not in layout_rects]:
            if view.isAncestorOf(self.window().focusWidget() or self):
                # Otherwise Qt focuses a number field, which consumes digit shortcuts.
                self.lost_focus.emit()
            view.hide()
        self._update_view_geometries()
        for view in visible_views:
            view.show()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_view_geometries()

    def _update_view_geometries(self, top_offset: int = 0) -> None:
        x_scale, y_scale = self._compute_pixels_per_percent(top_offset)
        for name, (left, top, right, bottom) in self._layout_rects.items():
            top_left = QPoint(round(left * x_scale), top_offset + round(top * y_scale))
            bottom_right = QPoint(
                round(right * x_scale) - _GAP - 1, top_offset + round(bottom * y_scale) - _GAP - 1
            )
            self.views[name].setGeometry(QRect(top_left, bottom_right))

    def _compute_pixels_per_percent(self, top_offset: int) -> tuple[float, float]:
        return (self.width() + _GAP) / 100, (self.height() - top_offset + _GAP) / 100


class ViewGrid(ViewContainer):
    """The views of the current layout, below the page bar of its tab.

    In a compact window they are stacked at full width, and scroll.
    """

    def __init__(self, store: Store, use_gl: bool) -> None:
        super().__init__(store, use_gl)
        self.page_buttons: dict[str, Button] = {}
        self._page_row = make_hbox(STRETCH, spacing=4, margins=(0, 0, 0, 6))
        self._page_bar = wrap_layout_in_widget(self._page_row)
        self._page_bar.setParent(self)
        self._is_stacked = False
        # Keyed by whether the divider is vertical, and its index among those of that orientation.
        self.dividers: dict[tuple[bool, int], CardDivider] = {}
        self._scroll_bar = QScrollBar(Qt.Orientation.Vertical, self)
        self._scroll_bar.setSingleStep(20)
        self._scroll_bar.setAccessibleName("Scroll the views")
        self._scroll_bar.hide()
        self._scroll_bar.valueChanged.connect(self._move_views_to_scroll_offset)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._scroll_to_focused_widget)
        self._data = store.snapshot.state.source.data
        # Names of the views that were created for a previous data set.
        self._stale_views: set[str] = set()
        store.changed.connect(self._sync_views_with_layout)

    def set_vertically_stacked(self, is_stacked: bool) -> None:
        if is_stacked != self._is_stacked:
            self._is_stacked = is_stacked
            self._page_bar.setAutoFillBackground(is_stacked)  # The views scroll under it.
            self._update_view_geometries()

    def scroll_to_view(self, name: str) -> None:
        self._scroll_bar.setValue(self._scroll_bar.value() + self.views[name].y() - self._scroll_bar.y())

    def arrange_views(self, layout_rects: ViewRects) -> None:
        if layout_rects != self._layout_rects:
            self._scroll_bar.setValue(0)
        super().arrange_views(layout_rects)

    def event(self, event: QEvent) -> bool:
        """Lay out the stacked views again when a view's minimum height changes."""
        # A view's minimum height has changed. No view may move during a gesture.
        if event.type() == QEvent.Type.LayoutRequest and self._is_stacked and not self.store.is_in_gesture:
            self._update_view_geometries()
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._scroll_bar.isVisible():
            self._scroll_bar.event(event)

    def switch_to_adjacent_page(self, step: int) -> None:
        """Move `step` pages through the layouts, continuing into the adjacent tab."""
        names = list(LAYOUTS)
        switch_to_layout(
            self.store, names[(names.index(self.store.state.display.layout) + step) % len(names)]
        )

    def focus_next_view(self) -> None:
        """Focus the next view's canvas or content. After the last view, emit `lost_focus`."""
        cards, focused_widget = self.visible_views, self.window().focusWidget() or self
        next_index = next((i + 1 for i, card in enumerate(cards) if card.isAncestorOf(focused_widget)), 0)
        if next_index == len(cards):
            self.lost_focus.emit()
        else:
            cards[next_index].focus_largest_focusable_child()

    def focus_next_divider(self) -> None:
        """Focus the next visible divider. After the last one, emit `lost_focus`."""
        dividers = [divider for divider in self.dividers.values() if divider.isVisible()]
        next_index = next((i + 1 for i, divider in enumerate(dividers) if divider.hasFocus()), 0)
        if next_index == len(dividers):
            self.lost_focus.emit()
        else:
            dividers[next_index].setFocus(Qt.FocusReason.TabFocusReason)

    def open_focused_card_view_chooser(self) -> None:
        """Open the title's popover of the card that has the focus, or else of the first card."""
        cards, focused_widget = self.visible_views, self.window().focusWidget() or self
        card = next((card for card in cards if card.isAncestorOf(focused_widget)), cards[0])
        self.scroll_to_view(card.name)
        card.title.open_description_and_view_chooser()

    def delete_hidden_views(self) -> None:
        """Delete the hidden views immediately. Each is recreated on its next use."""
        for name in self.views.keys() - self._layout_rects.keys():
            self._stale_views.discard(name)
            delete(self.views.pop(name))

    def set_opengl_enabled_and_recreate_views(self, use_gl: bool) -> None:
        """Recreate the views if `use_gl` has changed."""
        if use_gl != self._use_gl:
            self._use_gl = use_gl
            self.arrange_views({})
            self.delete_hidden_views()
            self._sync_views_with_layout()

    def _sync_views_with_layout(self) -> None:
        had_page_bar = not self._page_bar.isHidden()
        self._update_page_bar()
        self.arrange_views(get_view_rects(self.store.snapshot.state))
        if self._page_bar.isHidden() == had_page_bar:
            # Maximising a page's only view does not change the layout rectangles.
            self._update_view_geometries()
        self._delete_hidden_views_of_old_data()

    def _delete_hidden_views_of_old_data(self) -> None:
        """Delete hidden stale views: they are not redrawn, so their caches would retain the old data."""
        if (data := self.store.snapshot.state.source.data) is not self._data:
            self._data, self._stale_views = data, set(self.views)
        for name in self._stale_views - self._layout_rects.keys():
            self._stale_views.remove(name)
            self.views.pop(name).deleteLater()

    def _update_page_bar(self) -> None:
        display = self.store.snapshot.state.display
        names = list_layouts_in_tab(get_tab_of_layout(display.layout))
        names = names * (len(names) > 1 and not (display.maximized_view or display.table))
        for name in names:
            if name not in self.page_buttons:
                self.page_buttons[name] = Button(
                    name, tooltip=LAYOUTS[name].tooltip, button_style=ButtonStyle.TAB
                )
                self.page_buttons[name].setCheckable(True)
                self.page_buttons[name].connect_click(partial(switch_to_layout, self.store, name))
                self._page_row.insertWidget(len(self.page_buttons) - 1, self.page_buttons[name])
            self.page_buttons[name].setChecked(name == display.layout)
        for name, button in self.page_buttons.items():
            button.setVisible(name in names)
        self._page_bar.setVisible(bool(names))

    @property
    def _visible_page_bar_height(self) -> int:
        return 0 if self._page_bar.isHidden() else _PAGE_BAR_HEIGHT

    def _update_view_geometries(self, top_offset: int = 0) -> None:
        top = self._visible_page_bar_height
        self._page_bar.setGeometry(0, 0, self.width(), _PAGE_BAR_HEIGHT)
        visible_height = self.height() - top
        default_height = visible_height - (_GAP + _NEXT_VIEW_HEIGHT) * (len(self._layout_rects) > 1)
        view_heights = [
            max(
                default_height,
                view.minimumSizeHint().height() + _EXTRA_PLOT_HEIGHT,
                MIN_STACKED_HEIGHTS.get(view.name, 0),
            )
            for view in (self.visible_views if self._is_stacked else ())
        ]
        overflow = max(sum(view_heights) + _GAP * (len(view_heights) - 1) - visible_height, 0)
        self._scroll_bar.setVisible(overflow > 0)
        self._scroll_bar.setMaximum(overflow)
        if not overflow:
            super()._update_view_geometries(top)
            self._position_dividers(self._layout_rects)
            return
        self._position_dividers({})
        self._scroll_bar.setGeometry(self.width() - _SCROLL_BAR_WIDTH, top, _SCROLL_BAR_WIDTH, visible_height)
        self._scroll_bar.setPageStep(default_height + _GAP)
        for view, height in zip(self.visible_views, view_heights, strict=True):
            view.resize(self._scroll_bar.x() - 2, height)
        self._page_bar.raise_()
        self._move_views_to_scroll_offset()

    def _position_dividers(self, rects: ViewRects) -> None:
        """Cover each gap between `rects` with a divider, and hide the other dividers."""
        geometries = {}
        for is_vertical in (True, False):
            for index, edge in enumerate(list_divider_positions(rects, is_vertical)):
                # The cards that are to the right of the divider, or below it.
                span = QRect()
                for name, rect in rects.items():
                    if rect[0 if is_vertical else 1] == edge:
                        span |= self.views[name].geometry()
                geometries[is_vertical, index] = (
                    QRect(span.x() - _GAP, span.y(), _GAP, span.height())
                    if is_vertical
                    else QRect(span.x(), span.y() - _GAP, span.width(), _GAP)
                )
        for key, geometry in geometries.items():
            if key not in self.dividers:
                self.dividers[key] = divider = CardDivider(self, key[0])
                divider.dragged.connect(partial(self._move_divider_to_pixel, *key))
                divider.stepped.connect(partial(self._move_divider_by_step, *key))
            self.dividers[key].setGeometry(geometry)
        for key, divider in self.dividers.items():
            if key not in geometries and divider.hasFocus():
                self.lost_focus.emit()
            divider.setVisible(key in geometries)

    def _move_divider_to_pixel(self, is_vertical: bool, index: int, pixel: float) -> None:
        x_scale, y_scale = self._compute_pixels_per_percent(self._visible_page_bar_height)
        position = (
            (pixel + _GAP) / x_scale
            if is_vertical
            else (pixel + _GAP - self._visible_page_bar_height) / y_scale
        )
        self.store.apply_display_edit(lambda state: with_divider_moved(state, is_vertical, index, position))

    def _move_divider_by_step(self, is_vertical: bool, index: int, step: float) -> None:
        position = list_divider_positions(self._layout_rects, is_vertical)[index] + step
        self.store.apply_display_edit(lambda state: with_divider_moved(state, is_vertical, index, position))

    def _move_views_to_scroll_offset(self) -> None:
        if not self._scroll_bar.isHidden():
            top = self._scroll_bar.y() - self._scroll_bar.value()
            for view in self.visible_views:
                view.move(0, top)
                top += view.height() + _GAP

    def _scroll_to_focused_widget(self) -> None:
        if not (self._is_stacked and (widget := get_focused_child_unless_mouse_is_down(self))):
            return
        for name in self._layout_rects:
            if self.views[name].isAncestorOf(widget):
                self.scroll_to_view(name)
                hidden_height = widget.mapTo(self, widget.rect().bottomLeft()).y() + 1 - self.height()
                self._scroll_bar.setValue(self._scroll_bar.value() + max(hidden_height, 0))

"""A custom-painted widget whose regions have tooltips, available by keyboard as well as by mouse."""

from PySide6.QtCore import QEvent, QRect, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QHelpEvent, QKeyEvent
from PySide6.QtWidgets import QToolTip, QWidget

from gui.rendering.marks import Mark, Panel
from gui.style import theme
from gui.widgets import keys
from gui.widgets.focus import build_focus_ring_if_focused
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused
from gui.widgets.tooltips import format_tooltip_as_html, set_tooltip


class TooltipRegionWidget(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        # The index in `get_tooltip_regions()` of the region that the keyboard has selected.
        self.focused_region_index: int | None = None
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def get_tooltip_regions(self) -> list[tuple[QRect, str]]:
        """Return the rectangle and the tooltip of each region."""
        raise NotImplementedError

    def build_focus_highlight_and_ring(self) -> list[Mark]:
        rects = [
            QRectF(rect)
            for index, (rect, _) in enumerate(self.get_tooltip_regions())
            if index == self.focused_region_index
        ]
        return [
            *(Panel("reached", rect, theme.current.axis, 0.18) for rect in rects),
            *build_focus_ring_if_focused(self),
        ]

    def event(self, event: QEvent) -> bool:
        """Set the tooltip to that of the region under the pointer."""
        if isinstance(event, QHelpEvent):
            set_tooltip(
                self,
                next(
                    (tooltip for rect, tooltip in self.get_tooltip_regions() if rect.contains(event.pos())),
                    "",
                ),
            )
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Step through the regions with the arrow or page keys, showing and announcing each tooltip."""
        step = keys.PAGE_STEPS.get(event.key()) or sum(keys.ARROW_DIRECTIONS.get(event.key(), ()))
        if not step:
            return event.ignore()
        regions = self.get_tooltip_regions()
        self.focused_region_index = keys.get_next_item_cyclically(
            list(range(len(regions)))[::step], self.focused_region_index
        )
        if self.focused_region_index is not None:
            rect, tooltip = regions[self.focused_region_index]
            QToolTip.showText(self.mapToGlobal(rect.center()), format_tooltip_as_html(tooltip), self)
            announce_to_screen_reader_if_focused(self, *tooltip.splitlines())
        return self.update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Clear the focused region."""
        super().focusOutEvent(event)
        self.focused_region_index = None

"""A card's title, which opens the view's description and the choice of another view when it is clicked."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QLayout

from gui.plotting.view_registry import VIEWS
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.style import icons, notation, theme
from gui.style.theme import TITLE, to_qcolor
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button
from gui.widgets.inputs import ComboBox, Popover
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_tooltip

_HELP_TOOLTIP = "What am I looking at? Or show another view here"
_INFO_ICON_WIDTH = 22


class CardTitle(TextLabel):
    # Emitted with the name of the view that is to replace this one.
    view_selected = Signal(str)

    def __init__(
        self, view_name: str, heading: str, list_truncated_captions: Callable[[], list[str]]
    ) -> None:
        super().__init__(style=TITLE)
        self._view_name, self._list_truncated_captions = view_name, list_truncated_captions
        self.button = _TitleButton(tooltip=_HELP_TOOLTIP)
        self.button.setParent(self)
        self.button.setCursor(Qt.CursorShape.PointingHandCursor)
        self.button.connect_click(self.open_description_and_view_chooser)
        self.popover: Popover | None = None
        self.setText(heading)

    @property
    def required_width(self) -> int:
        """The width of the whole title and its info icon."""
        return round(text.measure_string_width(self.text(), TITLE)) + _INFO_ICON_WIDTH

    def setText(self, title: str) -> None:
        if title != self.text():
            super().setText(title)
            set_tooltip(self.button, f"{title}\n{_HELP_TOOLTIP}")
            self.button.setAccessibleName(f"{title}: {_HELP_TOOLTIP}")
            self._update_button_geometry()

    def open_description_and_view_chooser(self) -> None:
        if self.popover:
            self.popover.deleteLater()
        description = notation.translate_to_current_notation(VIEWS[self._view_name].description)
        labels = [TextLabel(description, wrap=True)]
        labels += [TextLabel(caption, muted=True, wrap=True) for caption in self._list_truncated_captions()]
        self.popover = Popover(self, 360, self._create_view_chooser(), *labels)
        self.popover.setAccessibleName(description)
        self.popover.open_below_button(self.button)
        self.view_combo.setFocus()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_button_geometry()

    def _update_button_geometry(self) -> None:
        """Resize the button to cover the title. The info icon is shown only if there is spare width."""
        required_width = self.required_width
        self.button.has_info_icon = required_width <= self.width()
        self.button.setGeometry(0, 0, min(required_width, self.width()), self.height())

    def _create_view_chooser(self) -> QLayout:
        names = sorted(VIEWS, key=lambda name: VIEWS[name].title.casefold())

        def select_view(index: int) -> None:
            assert self.popover
            self.popover.close()
            if names[index] != self._view_name:
                self.view_selected.emit(names[index])

        self.view_combo = ComboBox("The view in this card", select_view)
        self.view_combo.set_items_and_current_index(
            [VIEWS[name].title for name in names], names.index(self._view_name)
        )
        row = make_hbox(make_caption_label("This card shows"), self.view_combo, spacing=8)
        row.setStretch(1, 1)
        return row


class _TitleButton(Button):
    """A transparent button over the title, which draws only a small ⓘ after it."""

    has_info_icon = False

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.current
        with QPainter(self) as painter:
            if self.has_info_icon:
                color = colors.text if self.underMouse() else colors.axis
                icons.draw_icon(
                    painter, "about", QRectF(self.width() - 16, self.height() / 2 - 7, 14, 14), color
                )
            if self.has_focus_ring:
                painter.setPen(QPen(to_qcolor(colors.text), 2))
                painter.drawLine(0, self.height() - 2, self.width(), self.height() - 2)

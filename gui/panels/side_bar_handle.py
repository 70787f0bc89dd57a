"""The strip beside the cards that folds and unfolds the side bar."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy

from gui.runtime.exceptions import catch_exceptions
from gui.style import icons, theme
from gui.widgets.buttons import Button

HANDLE_WIDTH = 16


class SideBarHandle(Button):
    """Checked while the side bar is shown. Its arrow is then drawn only on hover or focus."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(HANDLE_WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        is_active = self.underMouse() or self.has_focus_ring
        if self.isChecked() and not is_active:
            return
        with QPainter(self) as painter:
            icons.draw_icon(
                painter,
                "back" if self.isChecked() else "forward",
                QRectF(0, self.height() / 2 - 8, 16, 16),
                theme.current.text if is_active else theme.current.muted,
            )

"""Screen reader announcements for keyboard navigation in custom-painted widgets."""

from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QWidget


def announce_to_screen_reader_if_focused(widget: QWidget, *phrases: str) -> None:
    """Announce `phrases` if `widget` has the focus, so that mouse activity elsewhere stays silent."""
    if widget.hasFocus() and (message := ", ".join(filter(None, phrases))):
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, message))

"""Labels that show plain text, never markup."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QEnterEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QLabel,
)

from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike, to_message
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec, to_qcolor, to_qfont
from gui.widgets.tooltips import set_tooltip


class TextLabel(QLabel):
    """A single line that is elided when too wide, or with `wrap`, a paragraph."""

    def __init__(
        self, label_text: str = "", style: FontSpec = CONTROL, muted: bool = False, wrap: bool = False
    ) -> None:
        super().__init__()
        self._style, self._is_muted = style, muted
        # Overrides the theme's text colour in a single-line label.
        self.color = ""
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("tone", "muted" if muted else "")
        self.setFont(to_qfont(style))
        self.setWordWrap(wrap)
        self.setText(label_text)

    def apply_body_text_style(self) -> None:
        """Switch from the caption style to the size and colour of body text."""
        self._style, self._is_muted = CONTROL, False
        self.setFont(to_qfont(CONTROL))
        self.setProperty("tone", "")
        self.style().polish(self)

    def get_displayed_text(self) -> str:
        """Return the text of a single-line label, elided to its width."""
        return text.elide_to_width(self.text(), self._style, self.width() + 1)

    def minimumSizeHint(self) -> QSize:
        return super().minimumSizeHint().boundedTo(QSize(10, 1000))

    def enterEvent(self, event: QEnterEvent) -> None:
        """Show the whole text as the tooltip if a single-line label is elided."""
        if not self.wordWrap():
            set_tooltip(
                self,
                self.text() if text.measure_string_width(self.text(), self._style) > self.width() else "",
            )

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        if self.wordWrap():
            return super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setPen(
                to_qcolor(self.color or (theme.current.muted if self._is_muted else theme.current.text))
            )
            painter.drawText(self.rect(), self.alignment(), self.get_displayed_text())
        return None


class MessageLabel(TextLabel):
    """A label whose hint can be removed. It is styled as a caption by default."""

    def __init__(self, style: FontSpec = CAPTION, muted: bool = True, wrap: bool = False) -> None:
        super().__init__(style=style, muted=muted, wrap=wrap)
        self._message = Message()

    def set_message(self, message: MessageLike) -> None:
        self._message = to_message(message)
        self.setText(str(message))

    def remove_input_hint(self) -> None:
        self.set_message(self._message.text_without_hint)


class LinkLabel(TextLabel):
    """A clickable caption. Keyboard users need a button with the same action."""

    clicked = Signal()

    def __init__(self) -> None:
        super().__init__(style=CAPTION, muted=True)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Accept the press, so that this widget receives the release."""


def make_caption_label(label_text: str = "") -> TextLabel:
    return TextLabel(label_text, CAPTION, muted=True)

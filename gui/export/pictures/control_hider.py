"""Hides the interactive controls of a view for export."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QAbstractSlider, QWidget

from gui.plotting.card import Card
from gui.plotting.view import View
from gui.rendering import text
from gui.style import notation, theme
from gui.style.theme import STRONG
from gui.widgets.buttons import Button
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import MessageLabel


class ControlHider(QObject):
    """Hides buttons, sliders and hints.

    A combo box's selection is content, so it is painted as plain text.
    """

    def hide_controls(self, view: QWidget) -> None:
        # Zero size is used instead of `hide`, because the view would show hidden widgets again.
        for button in view.findChildren(Button):
            button.setFixedSize(0, 0)
        for slider in view.findChildren(QAbstractSlider):
            is_vertical = slider.orientation() == Qt.Orientation.Vertical
            (slider.setFixedWidth if is_vertical else slider.setFixedHeight)(0)
        if isinstance(view, View) and view.canvas.plot and view.is_showing_plot_hint:
            view.set_caption("")
        for combo_box in view.findChildren(ComboBox):
            combo_box.installEventFilter(self)
        for label in view.findChildren(MessageLabel):
            label.remove_input_hint()
        if isinstance(view, Card):
            view.enable_caption_word_wrap()
            view.distribute_header_controls()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Paint a combo box as the plain text of its selection."""
        if event.type() != QEvent.Type.Paint or not isinstance(watched, ComboBox):
            return False
        label = text.elide_to_width(
            notation.translate_name_if_model_symbol(watched.currentText()), STRONG, watched.width()
        )
        with QPainter(watched) as painter:
            painter.setFont(theme.to_qfont(STRONG))
            painter.setPen(theme.to_qcolor(theme.current.text))
            painter.drawText(watched.rect(), Qt.AlignmentFlag.AlignVCenter, label)
        return True

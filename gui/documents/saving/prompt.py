"""A window-modal message box that does not block the event loop."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from gui.widgets.tooltips import set_tooltip

ButtonRole = QMessageBox.ButtonRole


class PromptButton(NamedTuple):
    text: str
    tooltip: str
    role: ButtonRole
    callback: Callable[[], object] = lambda: None


CANCEL = PromptButton("Cancel", "Go back to your work", ButtonRole.RejectRole)


def show_prompt(window: QWidget, question: str, details: str, *buttons: PromptButton) -> None:
    """Show `question`, closing any earlier prompt. Enter selects the first button, and Esc rejects."""
    for previous_box in window.findChildren(QMessageBox, "question"):
        previous_box.close()
    box = QMessageBox(QMessageBox.Icon.NoIcon, "Plumbline", f"{question}\n\n{details}", parent=window)
    box.setObjectName("question")
    box.setTextFormat(Qt.TextFormat.PlainText)
    callbacks = {}
    for button_spec in buttons:
        button = box.addButton(button_spec.text, button_spec.role)
        button.setAccessibleName(button_spec.text)
        set_tooltip(button, button_spec.tooltip)
        callbacks[button_spec.text] = button_spec.callback
        if button_spec is buttons[0]:
            box.setDefaultButton(button)

    def run_clicked_button_callback() -> None:
        box.setObjectName("")
        box.deleteLater()
        if button := box.clickedButton():
            callbacks[button.text()]()

    box.finished.connect(run_clicked_button_callback)
    box.open()

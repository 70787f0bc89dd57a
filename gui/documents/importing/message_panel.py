"""The reader's questions and notes in the import preview, with blocking problems first."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from core.data.readers.options import Question, ReadOptions
from core.util.text import format_count_with_noun
from gui.documents.importing.import_task import ImportResult
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel, make_caption_label

_MAX_QUESTIONS = 3
_MAX_NOTES = 50
_MAX_HEIGHT = 230
# The part of the main window's height that is reserved for the rest of the dialog.
_RESERVED_HEIGHT = 340


class MessagePanel(QScrollArea):
    """A panel that grows to fit its messages up to a maximum height, and then scrolls."""

    def __init__(self, on_answered: Callable[[ReadOptions], object]) -> None:
        super().__init__()
        self._on_answered = on_answered
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_questions_and_notes(self, result: ImportResult, selected_name: str) -> None:
        blocking, used_columns = result.questions_about_model_columns, result.model_column_names
        non_blocking = (
            [q for q in result.reading.questions if q.column not in used_columns] if result.reading else []
        )
        questions = blocking + sorted(non_blocking, key=lambda question: question.column != selected_name)
        widgets: list[QWidget] = []
        if result.needs_response:
            widgets.append(
                _build_message_frame(
                    "notice",
                    TextLabel("Which column do you want to predict?", wrap=True),
                    make_caption_label("Choose the response on the right, then tick its predictors."),
                )
            )
        elif result.error_message and not blocking:
            widgets.append(
                _build_message_frame(
                    "notice",
                    TextLabel(result.error_message, wrap=True),
                    make_caption_label(_suggest_import_error_fix(result)),
                )
            )
        widgets += [self._build_question_box(q, q.column in used_columns) for q in questions[:_MAX_QUESTIONS]]
        notes = [*result.messages, *(result.reading.table.notes if result.reading else ())]
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"And {format_count_with_noun(len(notes) - _MAX_NOTES, 'more note')}."]
        if (hidden_count := len(questions) - _MAX_QUESTIONS) > 0:
            notes.insert(0, f"{format_count_with_noun(hidden_count, 'more column')} in doubt.")
        if notes or not widgets:
            widgets.append(
                _build_message_frame(
                    "card", TextLabel("\n".join(notes) or "Nothing was skipped or assumed.", wrap=True)
                )
            )
        # Deletion is deferred, since one of its buttons may be handling a click.
        if old_content := self.takeWidget():
            old_content.deleteLater()
        self.setWidget(wrap_layout_in_widget(make_vbox(*widgets, spacing=8)))
        self._fit_height_to_content()

    def event(self, event: QEvent) -> bool:
        """Fit the height to the content when the panel is resized or shown."""
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show):
            self._fit_height_to_content()
        return super().event(event)

    def _fit_height_to_content(self) -> None:
        if content := self.widget():
            main_window = self.window().parentWidget() or self
            max_height = min(_MAX_HEIGHT, max(main_window.height() - _RESERVED_HEIGHT, _MAX_HEIGHT // 2))
            self.setFixedHeight(min(content.heightForWidth(self.width()), max_height))

    def _build_question_box(self, question: Question, is_blocking: bool) -> QWidget:
        buttons = [
            Button(answer.label, button_style=ButtonStyle.CHIP).connect_click(
                partial(self._on_answered, answer.options)
            )
            for answer in question.answers
        ]
        hint = make_caption_label("" if is_blocking else "It is not in the model, so this can wait.")
        answers = wrap_layout_in_widget(make_hbox(*buttons, 4, hint, STRETCH))
        return _build_message_frame(
            "notice" if is_blocking else "card", TextLabel(question.text, wrap=True), answers
        )


def _suggest_import_error_fix(result: ImportResult) -> str:
    if result.reading is None:
        return "Try other settings above, or Reset."
    if result.model is None:
        return "Check the settings above, or give a column the type Number on the right."
    return "Untick a predictor or choose another response, on the right."


def _build_message_frame(object_name: str, *widgets: QWidget) -> QFrame:
    box = QFrame()
    box.setObjectName(object_name)
    box.setLayout(make_vbox(*widgets, spacing=8, margins=(14, 10, 14, 10)))
    return box

import pytest

from gui.runtime.message import Message, join_messages
from gui.widgets.labels import MessageLabel


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("Click rate is held.", "Click a dot to adopt it."),
        ("The best fit.", "Maximise to see Std. error and VIF."),
        ("Click to open is held.", "Drag your guess."),
    ],
)
def test_label_removes_only_the_hint(qapp, text, hint):
    label = MessageLabel()
    label.set_message(Message(text, hint))
    assert label.text() == f"{text} {hint}"
    label.remove_input_hint()
    assert label.text() == text


def test_joined_message_keeps_the_order_and_the_hint():
    message = join_messages("One.", "", Message("Two.", "Click.", "Three."), "Four.")
    assert str(message) == "One. Two. Click. Three. Four."
    assert message.text_without_hint == "One. Two. Three. Four."
    with pytest.raises(ValueError, match="two hints"):
        join_messages(message, message)

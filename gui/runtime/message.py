"""Text for the user, with any instruction about the mouse or keyboard in a field of its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    """Displayed as `text`, `hint` and `suffix`, in that order. Talks and exported images omit `hint`."""

    text: str = ""
    hint: str = ""
    suffix: str = ""

    def __str__(self) -> str:
        return _join_sentences(self.text, self.hint, self.suffix)

    def __bool__(self) -> bool:
        return bool(self.text or self.hint or self.suffix)

    @property
    def text_without_hint(self) -> str:
        return _join_sentences(self.text, self.suffix)


# A plain string is a message with no hint.
type MessageLike = Message | str


def to_message(message: MessageLike) -> Message:
    return Message(message) if isinstance(message, str) else message


def join_messages(*messages: MessageLike) -> Message:
    """Concatenate `messages`, of which at most one may have a hint."""
    joined = Message()
    for message in map(to_message, messages):
        if not joined.hint:
            joined = Message(_join_sentences(str(joined), message.text), message.hint, message.suffix)
        elif not message.hint:
            joined = Message(joined.text, joined.hint, _join_sentences(joined.suffix, str(message)))
        else:
            raise ValueError(f"Cannot join two hints: {joined.hint!r} and {message.hint!r}.")
    return joined


def _join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))

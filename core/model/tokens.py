"""Splits a formula into name, number, string and operator tokens, each with its character range."""

import re
import unicodedata
from dataclasses import dataclass

from core.model.expression import IDENTIFIER_PATTERN
from core.util.errors import InputError

MAX_LENGTH = 200_000
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{IDENTIFIER_PATTERN})
    |(?P<string>`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|“[^”]*”)
    |(?P<sign>\*\*|\S)""",
    re.VERBOSE | re.DOTALL,
)
# Unicode variants from word processors and from Plumbline's own labels.
_ASCII_REPLACEMENTS = {"−": "-", "–": "-", "∼": "~", "˜": "~"}
_CONTEXT_LENGTH = 36
_UNSUPPORTED = {
    **dict.fromkeys("<>=!&", "Comparisons are not supported. Put the outcome of one in a column of its own."),
    "%": "Operators such as %in% are not supported. For b within a, write a/b.",
    "|": "Random effects and conditions with | are not supported.",
}


class FormulaError(InputError):
    """A formula error whose message shows an excerpt, with carets under characters `start` to `end`."""

    def __init__(self, reason: str, text: str, start: int, end: int) -> None:
        first = max(0, start - _CONTEXT_LENGTH)
        excerpt = re.sub(r"\s", " ", text[first : min(end, start + _CONTEXT_LENGTH) + _CONTEXT_LENGTH])
        carets = " " * (start - first) + "^" * min(max(1, end - start), _CONTEXT_LENGTH)
        super().__init__(f"At character {start + 1} of the formula: {reason}\n  {excerpt}\n  {carets}")
        self.reason, self.start, self.end = reason, start, end


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int
    end: int

    def is_operator(self, *operators: str) -> bool:
        return self.kind == "sign" and self.text in operators


class TokenStream:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"A formula can have {MAX_LENGTH:,} characters, and this has {len(text):,}.")
        self._text, self._index = text, 0
        self._tokens = []
        # \w matches no combining mark, so each is replaced by a letter for tokenising.
        marks = {ord(character): "a" for character in set(text) if unicodedata.category(character)[0] == "M"}
        for match in _TOKEN.finditer(text.translate(marks)):
            if match[0] in "`\"'“":
                raise FormulaError("This quote is never closed.", text, *match.span())
            token_text = text[match.start() : match.end()]
            token_text = re.sub(r"(?s)\\(.)", r"\1", token_text[1:-1]) if match["string"] else token_text
            token_text = _ASCII_REPLACEMENTS.get(token_text, token_text) if match["sign"] else token_text
            self._tokens.append(Token(match.lastgroup or "", token_text, *match.span()))
        # An empty operator marks the end of the input.
        self._tokens += [Token("sign", "", len(text), len(text))] * 2

    @property
    def next_token(self) -> Token:
        return self._tokens[self._index]

    @property
    def token_after_next(self) -> Token:
        return self._tokens[self._index + 1]

    def consume_token(self) -> Token:
        token = self.next_token
        self._index += not token.is_operator("")
        return token

    def consume_if_operator(self, *operators: str) -> str:
        """Consume the next token and return its text if it is one of `operators`; else return an empty
        string.
        """
        return self.consume_token().text if self.next_token.is_operator(*operators) else ""

    def consume_required_operator(self, operator: str) -> None:
        token = self.consume_token()
        if token.is_operator(operator):
            return
        reason = (
            f"“{operator}” is expected here." if operator else f"“{token.text[:40]}” is not expected here."
        )
        if token.is_operator(*_UNSUPPORTED) and operator != "~":
            reason += f" {_UNSUPPORTED[token.text]}"
        elif token.kind != "sign":
            reason += " Terms are joined by +, and a name with spaces goes in backticks."
        raise self.create_error(reason, token)

    def create_error(self, reason: str, token: Token | None = None) -> FormulaError:
        token = token or self.next_token
        return FormulaError(reason, self._text, token.start, token.end)

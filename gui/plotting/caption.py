"""The one line of text above a card's plot."""

import re

from gui.rendering import text
from gui.style.theme import CAPTION
from gui.widgets.labels import MessageLabel

_CLAUSE_END = re.compile(r"(?<=[.?;,]) ")
_CONTINUATION_MARK = " …"


class CardCaption(MessageLabel):
    """Shows the leading clauses that fit. The tooltip and the title's popover have the whole text."""

    def get_displayed_text(self) -> str:
        """Return the leading clauses that fit the width, with an ellipsis if any are omitted."""
        clauses = _CLAUSE_END.split(self.text())
        for count in range(len(clauses), 0, -1):
            candidate = " ".join(clauses[:count]) + _CONTINUATION_MARK * (count < len(clauses))
            if text.measure_string_width(candidate, CAPTION) <= self.width():
                return candidate
        return super().get_displayed_text()

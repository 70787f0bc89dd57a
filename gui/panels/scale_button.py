"""The button that names the terms of log σ, and opens their editor."""

from typing import TYPE_CHECKING

from core.model.editing import format_term_label
from core.util.text import format_count_with_noun
from core.workspace.analysis import explain_unsupported_scale_terms
from gui.store.store import Store
from gui.style import notation
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.tooltips import set_enabled_with_reason

if TYPE_CHECKING:
    from gui.panels.scale_panel import ScalePanel

_CONSTANT_LABEL = "σ varies with…"


class ScaleButton(Button):
    def __init__(self, store: Store) -> None:
        super().__init__(
            _CONSTANT_LABEL,
            tooltip="Let the noise depend on the predictors, by giving log σ terms of its own",
            button_style=ButtonStyle.QUIET,
        )
        self._store = store
        self.panel: ScalePanel | None = None
        self.connect_click(self.open_scale_panel)

    def sync_label_with_state(self) -> None:
        state = self._store.state
        terms, reason = state.model.scale_terms, explain_unsupported_scale_terms(state)
        set_enabled_with_reason(self, not reason, reason)
        subject = (
            notation.translate_to_current_notation(format_term_label(terms[0]))
            if len(terms) == 1
            else format_count_with_noun(len(terms), "term")
        )
        self.trailing_icon = "down" * bool(terms)
        self.set_label_and_icon(f"σ varies with {subject}" if terms else _CONSTANT_LABEL)

    def open_scale_panel(self) -> None:
        from gui.panels.scale_panel import ScalePanel  # Deferred, to keep the term editor out of start-up.

        self.panel = self.panel or ScalePanel(self._store, self)
        self.panel.open_with_current_terms()

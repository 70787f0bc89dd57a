"""The derivation, revealed a line at a time."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QShortcut

from core.plot_data.derivation import DerivationValues
from core.workspace.options import DERIVATION_LINE_COUNT
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue
from gui.plotting.card import Card
from gui.plotting.highlight import Highlighter, HighlightTarget
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import notation, theme
from gui.views.likelihood.derivation.derivation_layout import DerivationLayout
from gui.views.likelihood.derivation.likelihood import LikelihoodSteps
from gui.views.likelihood.derivation.page import DerivationPage
from gui.views.likelihood.derivation.solution import SolutionSteps
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import MessageLabel
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused
from gui.widgets.tooltips import set_enabled_with_reason

# Exceeds the line count of every derivation.
_ALL_LINES = 99
_KEY = Qt.Key
_KEY_STEPS: dict[int, int] = {
    **dict.fromkeys((_KEY.Key_Right, _KEY.Key_PageDown, _KEY.Key_Space), 1),
    **dict.fromkeys((_KEY.Key_Left, _KEY.Key_PageUp, _KEY.Key_Backspace), -1),
    _KEY.Key_End: _ALL_LINES,
    _KEY.Key_Home: -_ALL_LINES,
}
_SUBJECT_DESCRIPTIONS = {
    None: "Orange numbers follow your sliders.",
    HighlightTarget.DATA: "The data: x is what is known of an observation, and y is what is predicted.",
    HighlightTarget.LINE: "The model: β holds the coefficients, which set the line.",
    HighlightTarget.RESIDUALS: "The residuals r: how far each point is above or below the line.",
    HighlightTarget.SQUARES: "The RSS: the total area of the squares on the residuals.",
    HighlightTarget.NOISE: "The noise ε: σ is the width of its density around the line.",
    HighlightTarget.DENSITY: "The density p: the height of the surface over a point, which its stem shows.",
    HighlightTarget.BEST: "The best fit: the maximum-likelihood estimate of θ.",
}


class DerivationView(Card):
    name = "derivation"
    heading = "From likelihood to least squares"
    depends_on_guess = supports_any_noise = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self._highlight = Highlighter.get_or_create_for_store(store)
        self.page, self.description_label = DerivationPage(self._highlight), MessageLabel()
        self.description_label.setWordWrap(False)
        self.back_button = self._add_reveal_button_and_shortcut("Back", "Take back the last line", ",", -1)
        self.next_button = self._add_reveal_button_and_shortcut("Next", "Reveal the next line", ".", 1)
        self.all_button = self._add_reveal_button_and_shortcut(
            "Show all", "Reveal every line, or start again", "A", _ALL_LINES
        )
        # So that Next stays under the pointer when this label changes.
        self.all_button.setFixedWidth(self.all_button.sizeHint().width())
        self.body.addLayout(make_hbox(self.page, self.page.scroll_bar, spacing=4, margins=(0, 2, 0, 6)), 1)
        self.body.addWidget(self.description_label)
        self.auxiliary_widgets.append(self.description_label)
        self.revealed_count = self._line_count = 1
        self._cached_layout: tuple[object, DerivationLayout] | None = None
        self.page.resized.connect(self._redraw_after_page_resize)
        self.page.line_clicked.connect(partial(store.set_display_option, DERIVATION_LINE_COUNT))
        self.page.highlight_stepped.connect(
            lambda: announce_to_screen_reader_if_focused(self.page, self.description_label.text())
        )
        self._highlight.changed.connect(self._show_highlighted_symbol_description)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        layout = self._get_or_build_derivation_layout(snapshot)
        # An exported image is not interactive, so it defaults to all lines.
        requested_count = snapshot.state.display.get_option(
            DERIVATION_LINE_COUNT, _ALL_LINES if self.store.results.is_blocking else 1
        )
        self._line_count = len(layout.blocks)
        self.revealed_count = min(requested_count, self._line_count)
        is_presenter_driven = self.is_presentation_mode and snapshot.state.display.has_option(
            DERIVATION_LINE_COUNT
        )
        self.page.set_layout_and_update_scroll(
            layout, DerivationValues(snapshot.guess), self.revealed_count, is_presenter_driven
        )
        self.title.setText(
            self.heading if snapshot.analysis.result.has_quadratic_nll else "From likelihood to loss"
        )
        set_enabled_with_reason(self.back_button, self.revealed_count > 1, "This is the first line.")
        set_enabled_with_reason(
            self.next_button, self.revealed_count < self._line_count, "Every line is shown."
        )
        self.all_button.set_label_and_icon(
            "Show all" if self.revealed_count < self._line_count else "Restart"
        )
        self._show_highlighted_symbol_description()
        return None

    def reveal_and_scroll_to_line(self, line_number: int) -> None:
        self.store.set_display_option(DERIVATION_LINE_COUNT, line_number)
        self.page.scroll_to_last_revealed_line()

    def enter_presentation_mode(self) -> None:
        """Also hide the scroll bar."""
        super().enter_presentation_mode()
        self.page.scroll_bar.setFixedWidth(0)

    def play_presentation_cue(self, cue: Cue) -> None:
        """Reveal the next line on `Cue.LINE`."""
        if cue is Cue.LINE:
            self._change_revealed_line_count(1)

    def skip_animation_to_end(self) -> None:
        self.page.finish_scroll_animation()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the cached layout."""
        super().hideEvent(event)
        self._cached_layout = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Reveal or hide lines with the navigation keys while the page has the focus."""
        if event.key() in _KEY_STEPS and self.page.hasFocus():
            self._change_revealed_line_count(_KEY_STEPS[event.key()])
        else:
            super().keyPressEvent(event)

    def _add_reveal_button_and_shortcut(self, label: str, tooltip: str, key: str, step: int) -> Button:
        def step_revealed_lines_or_restart() -> None:
            self._change_revealed_line_count(
                -step if step == _ALL_LINES and self.revealed_count == self._line_count else step
            )

        button = Button(label, tooltip=f"{tooltip}  ({key})", button_style=ButtonStyle.QUIET).connect_click(
            step_revealed_lines_or_restart
        )
        QShortcut(QKeySequence(key), self).activated.connect(step_revealed_lines_or_restart)
        self.buttons.addWidget(button)
        return button

    def _change_revealed_line_count(self, step: int) -> None:
        requested_count = max(1, self.revealed_count + step)
        self.store.set_display_option(
            DERIVATION_LINE_COUNT, _ALL_LINES if requested_count >= self._line_count else requested_count
        )
        if self._cached_layout:
            block = self._cached_layout[1].blocks[self.revealed_count - 1]
            announce_to_screen_reader_if_focused(
                self.page, f"Line {block.number}", block.title, " ".join(block.prose_lines)
            )

    def _redraw_after_page_resize(self) -> None:
        # Qt also resizes the page while showing the card, when hiding it for a message would have no effect.
        if self._cached_layout:
            self.redraw_if_stale()

    def _show_highlighted_symbol_description(self) -> None:
        subject = self._highlight.target
        hint = "Point at a symbol to see it in the plots." if subject is None else ""
        self.description_label.set_message(
            Message(notation.translate_to_current_notation(_SUBJECT_DESCRIPTIONS[subject]), hint)
        )

    def _get_or_build_derivation_layout(self, snapshot: Snapshot) -> DerivationLayout:
        """Return the cached layout for the gesture's initial parameters, so nothing reflows during it."""
        state, guess = snapshot.state, snapshot.gesture_start_snapshot.state.guess
        key = snapshot.analysis, guess, state.locks, state.display.best_fit, theme.current, self.page.width()
        if self._cached_layout is None or self._cached_layout[0] != key:
            start_snapshot = Snapshot(replace(state, guess=guess), snapshot.analysis)
            steps = (
                LikelihoodSteps(start_snapshot).build_steps() + SolutionSteps(start_snapshot).build_steps()
            )
            self._cached_layout = (
                key,
                DerivationLayout(steps, DerivationValues(start_snapshot.guess), self.page.width()),
            )
        return self._cached_layout[1]

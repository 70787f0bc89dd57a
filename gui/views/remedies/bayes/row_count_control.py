"""Controls how many observations the posterior is conditioned on: step, play, slider or all."""

from fractions import Fraction

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from core.workspace.options import POSTERIOR_ROW_COUNT
from core.workspace.snapshot import Snapshot
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.views.remedies.bayes.posterior_context import get_requested_observed_row_count
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import make_caption_label
from gui.widgets.slider import Slider, SliderMarks
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

_UNDO_LABEL = "Feed in rows"
# Each playback tick adds this fraction of the current row count, and at least one row.
_GROWTH_RATE = 0.04


class ObservedRowCountControl(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self._total_count = store, 0
        self._displayed_count: int | None = None
        self.timer = QTimer(self, interval=220)
        self.timer.timeout.connect(self._advance_playback_row_count)
        self.play_button = Button(
            "Play", tooltip="Feed the rows in, in the table’s order", button_style=ButtonStyle.QUIET
        )
        self.step_button = Button(
            "Step", tooltip="Feed in one more row, or start again with none", button_style=ButtonStyle.QUIET
        )
        self.all_button = Button("All", tooltip="Feed in every row", button_style=ButtonStyle.QUIET)
        self.play_button.setCheckable(True)
        self.play_button.connect_click(self._toggle_playback)
        self.step_button.connect_click(
            lambda: self._stop_playback_and_set_row_count(
                (self._requested_row_count + 1) % (self._total_count + 1)
            )
        )
        self.all_button.connect_click(lambda: self._stop_playback_and_set_row_count(self._total_count))
        self.slider, self.count_label = Slider("Rows seen"), make_caption_label()
        set_tooltip(self.slider, "How many observations the posterior has seen")
        self.slider.dragged.connect(self._set_row_count_from_slider)
        self.slider.stepped.connect(self._step_row_count_by_slider_fraction)
        self.slider.released.connect(store.end_gesture)
        store.interrupted.connect(self._stop_playback)
        layout = make_hbox(
            self.play_button,
            self.step_button,
            self.all_button,
            4,
            self.slider,
            4,
            self.count_label,
            spacing=2,
        )
        layout.setStretchFactor(self.slider, 1)
        self.setLayout(layout)

    def update_controls(self, snapshot: Snapshot, displayed_count: int | None) -> None:
        """Update the controls. `displayed_count` is the plot's row count, or None if there is no plot."""
        self._total_count, self._displayed_count = snapshot.least_squares.n, displayed_count
        set_enabled_with_reason(
            self,
            displayed_count is not None or self._requested_row_count < self._total_count,
            "There is no posterior to show yet.",
        )
        self.slider.set_handle_and_marker_positions(
            SliderMarks(self._requested_row_count / self._total_count)
        )
        self.count_label.setText(
            f"{self._requested_row_count if displayed_count is None else displayed_count:,} of "
            f"{self._total_count:,} rows"
        )
        # Fixed to the longest text, so that the slider does not move.
        self.count_label.setFixedWidth(
            round(text.measure_string_width(f"{self._total_count:,} of {self._total_count:,} rows", CAPTION))
            + 8
        )

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Stop the playback."""
        self._stop_playback()

    @property
    def _requested_row_count(self) -> int:
        return get_requested_observed_row_count(self._store.state, self._total_count)

    def _encode_row_count_option(self, row_count: int) -> int:
        """Return the option value for `row_count`: −1 for all rows, so that it follows added data."""
        return -1 if row_count >= self._total_count else max(row_count, 0)

    def _stop_playback_and_set_row_count(self, row_count: int) -> None:
        self._stop_playback()
        self._store.set_display_option(POSTERIOR_ROW_COUNT, self._encode_row_count_option(row_count))

    def _set_row_count_from_slider(self, fraction: Fraction) -> None:
        self._stop_playback()
        row_count = self._encode_row_count_option(round(fraction * self._total_count))
        self._store.apply_gesture_edit(
            lambda state: state.with_option(POSTERIOR_ROW_COUNT, row_count), _UNDO_LABEL
        )

    def _step_row_count_by_slider_fraction(self, step: Fraction) -> None:
        self._stop_playback_and_set_row_count(
            self._requested_row_count + (round(step * self._total_count) or (1 if step > 0 else -1))
        )

    def _toggle_playback(self) -> None:
        if self.timer.isActive():
            return self._stop_playback()
        self._stop_playback_and_set_row_count(self._requested_row_count % self._total_count)
        self.play_button.setChecked(True)
        return self.timer.start()

    def _advance_playback_row_count(self) -> None:
        if self._displayed_count is None:
            self._stop_playback()
        elif self._displayed_count == self._requested_row_count:
            self._store.set_display_option(
                POSTERIOR_ROW_COUNT,
                self._encode_row_count_option(
                    self._requested_row_count + max(1, int(_GROWTH_RATE * self._requested_row_count))
                ),
            )
            if self._requested_row_count == self._total_count:
                self._stop_playback()

    def _stop_playback(self) -> None:
        self.timer.stop()
        self.play_button.setChecked(False)

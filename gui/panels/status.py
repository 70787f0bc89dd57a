"""The status bar, and banners for warnings and errors."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QFrame, QProgressBar, QWidget

from core.statistics.diagnostics.fit_change import FitSummary, describe_row_exclusion_effect
from core.workspace.snapshot import Snapshot, get_row_label_or_number
from gui.runtime.exceptions import catch_exceptions
from gui.store.layouts import LAYOUTS, is_experiment_shown
from gui.store.store import Store
from gui.style import icons, theme
from gui.widgets.box_layouts import make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused

# Jobs that finish within this interval show no progress bar.
_PROGRESS_INTERVAL_MS = 120
_CONFIRMATION_TIMEOUT_MS = 8_000


class StatusBar(QWidget):
    def __init__(self, store: Store, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._store = store
        self._analysis_token: object = None
        self._fit_summary: FitSummary | None = None
        self._fit_change_message = ""
        self.hint_label, self.row_label, self.progress_label = (
            make_caption_label(),
            make_caption_label(),
            make_caption_label(),
        )
        self.row_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.progress_bar = QProgressBar(textVisible=False, maximum=1000)
        self.progress_bar.setFixedWidth(160)
        self.cancel_button = Button(
            "Cancel", tooltip="Stop, and keep what is on the screen  (Esc)", button_style=ButtonStyle.CHIP
        )
        self.cancel_button.connect_click(store.cancel_jobs_and_undo_unfitted_edits)
        self.progress_row = wrap_layout_in_widget(
            make_hbox(self.progress_label, self.progress_bar, self.cancel_button, spacing=10)
        )
        self.progress_row.hide()
        self.exclude_button = Button("Exclude", button_style=ButtonStyle.CHIP).bind_action(actions["exclude"])
        self.restore_button = Button("Restore excluded rows", button_style=ButtonStyle.QUIET).bind_action(
            actions["restore"]
        )
        layout = make_hbox(
            self.hint_label,
            self.row_label,
            self.exclude_button,
            self.restore_button,
            self.progress_row,
            spacing=10,
            margins=(20, 0, 14, 0),
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFixedHeight(30)
        self._poll_timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._update_job_progress_bar)
        self._confirmation = ""
        self._confirmation_timer = QTimer(self, singleShot=True, interval=_CONFIRMATION_TIMEOUT_MS)
        self._confirmation_timer.timeout.connect(lambda: self._show_timed_confirmation(""))
        store.confirmation_posted.connect(self._show_timed_confirmation)
        store.changed.connect(self.update_hint_and_hovered_or_selected_rows)
        store.hover_changed.connect(self.update_hint_and_hovered_or_selected_rows)
        store.jobs.busy_changed.connect(self._start_or_stop_progress_polling)

    def update_hint_and_hovered_or_selected_rows(self) -> None:
        snapshot, hovered_index = self._store.snapshot, self._store.hovered_row
        hint = (
            _select_status_hint(snapshot, self._update_and_get_exclusion_effect_message(snapshot))
            if isinstance(snapshot, Snapshot)
            else ""
        )
        self.hint_label.color = theme.current.best if self._confirmation else ""
        self.hint_label.setText(self._confirmation or hint)
        parts = []
        if hovered_index is not None and hovered_index < snapshot.table.row_count:
            model = snapshot.state.model
            columns = map(snapshot.table.get_column, (model.response_name, *model.predictor_names[:13]))
            parts = [get_row_label_or_number(snapshot, hovered_index)]
            parts += [
                f"{column.name} {column.format_value(column.values[hovered_index], 6)}" for column in columns
            ]
        elif selection := snapshot.state.display.selection:
            row_indices = np.flatnonzero(selection.to_mask(snapshot.table.row_count))
            labels = [get_row_label_or_number(snapshot, int(row_index)) for row_index in row_indices[:6]]
            parts = [f"{len(row_indices):,} selected: {', '.join(labels)}{', …' * (len(row_indices) > 6)}"]
        self.row_label.setText("  ·  ".join(parts))
        self.exclude_button.setVisible(bool(snapshot.state.display.selection))
        self.restore_button.setVisible(
            bool(snapshot.state.overlay.excluded) and not self.exclude_button.isVisible()
        )

    def _show_timed_confirmation(self, message: str) -> None:
        self._confirmation = message and f"✓  {message}"
        if message:
            self._confirmation_timer.start()
            announce_to_screen_reader_if_focused(QApplication.focusWidget() or self, message)
        self.update_hint_and_hovered_or_selected_rows()

    def _update_and_get_exclusion_effect_message(self, snapshot: Snapshot) -> str:
        """Return the message on how excluding rows changed the fit. It lasts until a new fit or gesture."""
        if snapshot.analysis.cache_token is not self._analysis_token:
            previous_summary, self._fit_summary, self._analysis_token = (
                self._fit_summary,
                FitSummary.from_snapshot(snapshot),
                snapshot.analysis.cache_token,
            )
            self._fit_change_message = (
                describe_row_exclusion_effect(previous_summary, snapshot) if previous_summary else ""
            )
        if self._store.is_in_gesture:
            self._fit_change_message = ""
        return self._fit_change_message

    def _start_or_stop_progress_polling(self) -> None:
        if self._store.jobs.foreground_job:
            if not self._poll_timer.isActive():
                self._poll_timer.start()
        else:
            self._poll_timer.stop()
            self.progress_row.hide()

    def _update_job_progress_bar(self) -> None:
        if job := self._store.jobs.foreground_job:
            self.progress_label.setText(f"{job.label}…")
            self.progress_bar.setValue(round(1000 * job.progress))
            self.progress_row.show()


class MessageBanner(QFrame):
    """A tinted banner that shows a message until it is dismissed or cleared."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.message_label = TextLabel(wrap=True)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message_label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.dismiss_button = Button(
            icon="close", tooltip="Close this message", button_style=ButtonStyle.QUIET
        ).connect_click(self.hide)
        self.remedy_button = Button(
            tooltip="Take what adds nothing out of the model", button_style=ButtonStyle.CHIP
        )
        self.remedy_button.setMaximumWidth(200)  # Its label may contain a term name of any length.
        self.remedies_page_button = Button(
            "See the remedies",
            tooltip="Ridge, the lasso, subsets and components",
            button_style=ButtonStyle.CHIP,
        )
        layout = make_hbox(
            self.message_label,
            self.remedies_page_button,
            self.remedy_button,
            self.dismiss_button,
            margins=(42, 6, 8, 6),
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.remedy_button.hide()
        self.remedies_page_button.hide()
        self.hide()

    def show_message(self, message: str) -> None:
        self.message_label.setText(message if len(message) <= 700 else f"{message[:700]}…")
        self.setVisible(bool(message))

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the warning icon."""
        with QPainter(self) as painter:
            icons.draw_icon(painter, "warning", QRectF(16, self.height() / 2 - 8, 16, 16), theme.current.text)


def _select_status_hint(snapshot: Snapshot, fit_change_message: str) -> str:
    state = snapshot.state
    if is_experiment_shown(state):
        return ""
    if not state.display.best_fit and snapshot.is_following_best_fit:
        return "The best fit is hidden, but the sliders are on it. Press R for a random guess."
    if not state.display.best_fit:
        return "The best fit is hidden. Make your guess, then press H to reveal it."
    if fit_change_message and not state.locks:
        return fit_change_message
    if not LAYOUTS[state.display.layout].has_sliders:
        return "" if state.guess is None else "This page describes the best fit, and not your guess."
    if state.guess is None:
        return "The sliders follow the best fit until you move one."
    if state.locks:
        return "Fit moves only what is unlocked."
    return "Drag a slider, or press Fit."

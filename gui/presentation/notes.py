"""The speaker's window: notes, the next scene and a timer."""

from PySide6.QtCore import QElapsedTimer, QEvent, QSize, Qt, QTime, QTimer
from PySide6.QtGui import QCloseEvent, QKeyEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from gui.presentation.cues import CUE_LABELS
from gui.presentation.key_bindings import KEY_HELP
from gui.presentation.presenter import Presenter
from gui.presentation.thumbnails import ThumbnailCache
from gui.runtime.exceptions import catch_exceptions
from gui.style.theme import CAPTION, FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_scroll_area, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel

_PREVIEW_SIZE, _MARGIN, _GAP = QSize(528, 297), 24, 12
_HIDDEN_MESSAGE = "The notes are hidden until both windows are on their displays. D swaps the displays."


class NotesWindow(QWidget):
    def __init__(self, presenter: Presenter) -> None:
        super().__init__()
        self._presenter = presenter
        self.position_label, self.clock_label = (
            TextLabel(style=FontSpec(16), muted=True),
            TextLabel(style=FontSpec(16), muted=True),
        )
        self.title_label, self.notes_label = (
            TextLabel(style=FontSpec(28, 600), wrap=True),
            TextLabel(style=FontSpec(22), wrap=True),
        )
        self.notes_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.elapsed_label, self.next_cue_label = (
            TextLabel(style=FontSpec(40, 600, is_tabular=True)),
            TextLabel(style=FontSpec(18, 500), wrap=True),
        )
        self.current_heading, self.next_heading = (
            TextLabel("Now", FontSpec(16, 600)),
            TextLabel(style=FontSpec(16, 600), wrap=True),
        )
        self.current_preview, self.preview = QLabel(), QLabel()
        self.current_preview.setAccessibleName("What the audience sees")
        self.preview.setAccessibleName("The next scene")
        self._thumbnails = ThumbnailCache(self, presenter.store, _PREVIEW_SIZE * self.devicePixelRatioF())
        self._current_pixmap = QPixmap()
        self._elapsed_timer, self._clock_timer = QElapsedTimer(), QTimer(self, interval=500)
        restart_button = Button(
            icon="undo", tooltip="Start the timer again", button_style=ButtonStyle.QUIET
        ).connect_click(self._restart_elapsed_timer)
        back_button = Button(
            "Back", tooltip="The step or scene before", button_style=ButtonStyle.CHIP
        ).connect_click(presenter.go_to_previous_cue_or_scene)
        next_button = Button(
            "Next", tooltip="The next step or scene", button_style=ButtonStyle.CHIP
        ).connect_click(presenter.go_to_next_cue_or_scene)
        for button in (restart_button, back_button, next_button):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        preview_grid = QGridLayout()
        preview_grid.setHorizontalSpacing(_GAP)
        preview_grid.setVerticalSpacing(4)
        preview_grid.setColumnStretch(1, 1)
        for column_index, (heading, preview) in enumerate(
            ((self.current_heading, self.current_preview), (self.next_heading, self.preview))
        ):
            heading.setAlignment(Qt.AlignmentFlag.AlignBottom)
            preview_grid.addWidget(heading, 0, column_index)
            preview_grid.addWidget(preview, 1, column_index, Qt.AlignmentFlag.AlignLeft)
        layout = make_vbox(
            make_hbox(self.elapsed_label, restart_button, STRETCH, self.clock_label),
            self.position_label,
            preview_grid,
            self.title_label,
            self.next_cue_label,
            make_scroll_area(make_vbox(self.notes_label, STRETCH, _build_key_help_grid(), spacing=16)),
            make_hbox(back_button, next_button, STRETCH),
            spacing=8,
            margins=(_MARGIN, 10, _MARGIN, 12),
        )
        layout.setStretch(5, 1)
        # The previews follow the window's size, and must not set its minimum size.
        self._content = wrap_layout_in_widget(layout)
        self._content.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._placeholder = TextLabel(_HIDDEN_MESSAGE, FontSpec(16), muted=True, wrap=True)
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(make_vbox(self._content, self._placeholder))
        self._placeholder.hide()
        self.setMinimumSize(400, 400)
        self.setWindowTitle("Notes – Plumbline")
        presenter.position_changed.connect(self._show_current_and_next_scene)
        presenter.became_idle.connect(self._update_slide_previews)
        self._thumbnails.thumbnail_ready.connect(self._show_current_and_next_scene)
        self._clock_timer.timeout.connect(self._update_elapsed_and_clock_labels)
        self._restart_elapsed_timer()
        self._show_current_and_next_scene()

    def set_content_visible(self, is_visible: bool) -> None:
        if is_visible == self._content.isHidden():
            self._content.setVisible(is_visible)
            self._placeholder.setVisible(not is_visible)
            self.repaint()  # Synchronous, because the window may be about to move.

    def event(self, event: QEvent) -> bool:
        """Forward key presses to the presenter."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._presenter.dispatch_key_press(event)
        return super().event(event)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Resize the two slide previews to the window."""
        available_size = QSize((self.width() - 2 * _MARGIN - _GAP) // 2, self.height() * 3 // 10)
        for label in (self.current_preview, self.preview):
            label.setFixedSize(
                _PREVIEW_SIZE.scaled(
                    available_size.boundedTo(_PREVIEW_SIZE), Qt.AspectRatioMode.KeepAspectRatio
                )
            )
        self._show_current_and_next_scene()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stop the clock and cancel the pending thumbnails."""
        self._clock_timer.stop()
        self._thumbnails.cancel_pending_thumbnails()

    def _show_current_and_next_scene(self) -> None:
        talk = self._presenter.talk
        scene, remaining_scenes = talk.current_scene, talk.scenes[talk.index + 1 :]
        cue_status = f"  ·  {talk.played_cue_count} of {len(scene.cues)} steps played" * bool(scene.cues)
        blank_status = "  ·  THE SCREEN IS BLANK" * self._presenter.is_blank
        self.position_label.setText(f"Scene {talk.index + 1} of {len(talk.scenes)}{cue_status}{blank_status}")
        self.title_label.setText(scene.title)
        self.notes_label.setText(scene.notes or scene.caption)
        self.next_heading.setText(
            f"Next: {remaining_scenes[0].title or f'scene {talk.index + 2}'}"
            if remaining_scenes
            else "This is the last scene."
        )
        # A space preserves the line's height, so that the notes do not move after the last cue.
        self.next_cue_label.setText(f"Next step: {CUE_LABELS[talk.next_cue]}" if talk.next_cue else " ")
        _set_scaled_pixmap(
            self.preview,
            (self._thumbnails.get_cached_thumbnail(remaining_scenes[0]) if remaining_scenes else None)
            or QPixmap(),
        )
        _set_scaled_pixmap(self.current_preview, self._current_pixmap)

    def _update_slide_previews(self) -> None:
        talk, self._current_pixmap = self._presenter.talk, self._presenter.viewport().grab()
        _set_scaled_pixmap(self.current_preview, self._current_pixmap)
        # Prefetch two scenes, so that the next preview is ready after advancing.
        self._thumbnails.request_thumbnails(talk.scenes[talk.index + 1 : talk.index + 3])

    def _restart_elapsed_timer(self) -> None:
        self._elapsed_timer.start()
        self._clock_timer.start()
        self._update_elapsed_and_clock_labels()

    def _update_elapsed_and_clock_labels(self) -> None:
        minutes, seconds = divmod(self._elapsed_timer.elapsed() // 1000, 60)
        self.elapsed_label.setText(f"{minutes}:{seconds:02}")
        self.clock_label.setText(
            self.locale().toString(QTime.currentTime(), self.locale().FormatType.ShortFormat)
        )


def _set_scaled_pixmap(label: QLabel, pixmap: QPixmap) -> None:
    if not pixmap.isNull():
        ratio, transformation_mode = label.devicePixelRatioF(), Qt.TransformationMode.SmoothTransformation
        pixmap = pixmap.scaled(label.size() * ratio, Qt.AspectRatioMode.KeepAspectRatio, transformation_mode)
        pixmap.setDevicePixelRatio(ratio)
    label.setPixmap(pixmap)


def _build_key_help_grid() -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(1)
    grid.setColumnStretch(1, 1)
    for row_index, (key_label, description) in enumerate(KEY_HELP):
        grid.addWidget(TextLabel(key_label, FontSpec(12, 600)), row_index, 0)
        grid.addWidget(TextLabel(description, CAPTION, muted=True), row_index, 1)
    return grid

"""The presentation window. It has its own store, so changes during a talk do not affect the document."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QApplication, QLineEdit

from core.workspace.analysis import build_analysis_cache_key
from core.workspace.snapshot import build_snapshot
from core.workspace.state import State
from core.workspace.talk.playback import TalkPlayback
from gui.presentation.cues import CuePlayer
from gui.presentation.key_bindings import (
    KEY_BINDINGS,
    KEY_HELP,
    MODIFIED_NUMBER_BOX_KEYS,
    NUMBER_BOX_KEYS,
    PRESENTATION_ACTION_NAMES,
)
from gui.presentation.slide import Slide
from gui.presentation.slide_animations import CameraRotation, SceneTransition, get_visible_3d_cameras
from gui.presentation.slide_viewer import SlideViewer
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner
from gui.runtime.tuning import PaintThrottle
from gui.store.action import Action, get_key_sequences
from gui.store.store import Store

_ZOOM_LEVELS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)
_IDLE_TIMEOUT_MS, _TYPING_TIMEOUT_MS = 900, 1_200
_HELP_MESSAGE = "\n".join(f"{key_label}:  {description}" for key_label, description in KEY_HELP)
_NUMBER_BOX_HINT = "Type a number, then Enter. Esc keeps the old one."
_END_MESSAGE = "The end. Esc leaves."


class Presenter(SlideViewer):
    # Emitted when the scene, the cue or the blank state changes.
    position_changed = Signal()
    # Emitted after `_IDLE_TIMEOUT_MS` without input, when the next scene can be prefetched.
    became_idle = Signal()
    ended = Signal()
    theme_toggle_requested: Signal = Signal()
    screen_swap_requested: Signal = Signal()

    def __init__(
        self, talk: TalkPlayback, index: int, placeholder_state: State, actions: tuple[Action[Any], ...]
    ) -> None:
        """`placeholder_state` is any state whose fit is cached.

        It is used while a scene's fit is computed.
        """
        self.store = Store(placeholder_state)
        super().__init__(Slide(self.store))
        self.store.setParent(self)
        self.talk: TalkPlayback = talk
        self.view_grid = self.slide.view_grid
        self.cue_player: CuePlayer = CuePlayer(self.slide)
        self.parameter_animation = self.cue_player.parameter_animation
        self.transition = SceneTransition(self.store, self.view_grid)
        self.rotation: CameraRotation = CameraRotation(self.store, self.view_grid)
        self.zoom = next(
            (level for level in _ZOOM_LEVELS if str(level) == str(QSettings().value("talk/zoom"))), 1.0
        )
        self._key_handlers: dict[str, Callable[[Any], object]] = {
            **{
                sequence.toString(): partial(self._run_action, action)
                for action in actions
                if action.name in PRESENTATION_ACTION_NAMES
                for sequence in get_key_sequences(action)
            },
            **{keys: binding.handler for binding in KEY_BINDINGS for keys in binding.keys},
        }
        self._typed_digits = ""
        self._typing_timer = QTimer(self, singleShot=True, interval=_TYPING_TIMEOUT_MS)
        self._typing_timer.timeout.connect(self.go_to_typed_scene_number_or_next)
        self._idle_timer = QTimer(self, singleShot=True, interval=_IDLE_TIMEOUT_MS)
        self._idle_timer.timeout.connect(self._show_progress_or_prefetch_scene)
        self._prefetch_runner = JobRunner(self)
        self.store.failed.connect(self.show_message)
        self.store.jobs.busy_changed.connect(self._idle_timer.start)
        self.setWindowTitle("Plumbline")
        PaintThrottle(self)
        self._transition_to_scene_state(talk.go_to_scene_and_get_state(index))

    def set_screen_blanked(self, is_blank: bool) -> None:
        super().set_screen_blanked(is_blank)
        self.position_changed.emit()

    def add_navigation_buttons(self) -> None:
        """Add on-screen buttons, for a user who has no remote and does not know the keys."""
        self.slide.add_navigation_button_bar(
            {
                "Back": self.go_to_previous_cue_or_scene,
                "Next": self.go_to_next_cue_or_scene,
                "Leave the tour": self.close,
            }
        )
        self.scale_slide_to_window()

    def go_to_next_cue_or_scene(self) -> None:
        self._finish_input_and_animations()
        if self.talk.next_cue:
            self.cue_player.play_cue(self.talk.advance_to_next_cue(self.store.state))
            self.position_changed.emit()
        elif self.talk.index + 1 < len(self.talk.scenes):
            self.go_to_scene(self.talk.index + 1)
        else:
            self.show_message(_END_MESSAGE)

    def go_to_previous_cue_or_scene(self) -> None:
        self._finish_input_and_animations()
        if self.talk.played_cue_count:
            self._transition_to_scene_state(self.talk.undo_last_cue(self.store.state))
        elif self.talk.index:
            self.go_to_scene(self.talk.index - 1)

    def go_to_scene(self, index: int) -> None:
        self._finish_input_and_animations()
        self._transition_to_scene_state(self.talk.go_to_scene_and_get_state(index, self.store.state))

    def reset_current_scene(self) -> None:
        self._finish_input_and_animations()
        self._transition_to_scene_state(self.talk.rewind_cues_and_get_entry_state(self.store.state))

    def go_to_typed_scene_number_or_next(self) -> None:
        """Go to the scene whose number was typed, or go forward if none was."""
        digits, scene_count = self._typed_digits, len(self.talk.scenes)
        self._set_typed_scene_number("")
        if not digits:
            self.go_to_next_cue_or_scene()
        elif 1 <= int(digits) <= scene_count:
            self.go_to_scene(int(digits) - 1)
        else:
            self.show_message(f"There is no scene {digits}. The last is {scene_count}.")

    def step_active_slider(self, delta: Fraction) -> None:
        self.transition.skip_to_end()
        if slider := self.slide.slider_panel.active_slider:
            slider.stepped.emit(delta)

    def cycle_active_slider(self, offset: int) -> None:
        self.cue_player.sweep_animation.stop_and_restore_state()
        self.slide.slider_panel.cycle_active_slider(offset)

    def toggle_slider_sweep_animation(self) -> None:
        was_running = self.cue_player.sweep_animation.is_running
        self._finish_input_and_animations()
        if not was_running and (slider := self.slide.slider_panel.active_slider):
            self.cue_player.sweep_animation.start_sweep(slider, once=False)

    def step_zoom_level_by(self, step_count: int) -> None:
        self.zoom = _ZOOM_LEVELS[
            min(max(_ZOOM_LEVELS.index(self.zoom) + step_count, 0), len(_ZOOM_LEVELS) - 1)
        ]
        QSettings().setValue("talk/zoom", str(self.zoom))
        self.scale_slide_to_window()

    def toggle_key_help_overlay(self) -> None:
        self.show_message("" if self.message == _HELP_MESSAGE else _HELP_MESSAGE, is_persistent=True)

    def dismiss_cancel_or_close(self) -> None:
        if self.message not in ("", _END_MESSAGE):
            self._set_typed_scene_number("")
        elif self.store.jobs.foreground_job:
            self.store.cancel_jobs_and_undo_unfitted_edits()
        else:
            self.close()

    def dispatch_key_press(self, event: QKeyEvent) -> bool:
        """Handle a key press from this or the notes window, and return whether it was consumed."""
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        keys = QKeySequence(event.key() | modifiers.value).toString()
        is_digit = event.text().isascii() and event.text().isdigit()
        if number_box := self._focused_number_box:
            if is_digit or keys in (MODIFIED_NUMBER_BOX_KEYS if number_box.isModified() else NUMBER_BOX_KEYS):
                return False
            if keys in self._key_handlers:
                number_box.clearFocus()
                self._update_number_box_hint()
        if self.is_blank and (is_digit or keys in self._key_handlers):
            # The key only unblanks, because the audience could not see any other effect.
            self.set_screen_blanked(False)
        elif is_digit:
            views = () if self._typed_digits else self.view_grid.visible_views
            if not any(view.handle_presentation_digit(int(event.text())) for view in views):
                self._set_typed_scene_number(self._typed_digits[-2:] + event.text())
        elif keys == "Backspace" and self._typed_digits:
            self._set_typed_scene_number(self._typed_digits[:-1])
        elif keys in self._key_handlers:
            self._key_handlers[keys](self)
        self._idle_timer.start()
        return True

    def event(self, event: QEvent) -> bool:
        """Dispatch key presses to the talk's key bindings, ahead of the views' shortcuts."""
        if isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.ShortcutOverride:
                # The talk's key bindings take precedence over the views' shortcuts.
                event.accept()
                return True
            if event.type() == QEvent.Type.KeyPress and self.dispatch_key_press(event):
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Also update the hint for a focused number box."""
        super().keyPressEvent(event)
        self._update_number_box_hint()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Also update the hint for a focused number box."""
        super().mouseReleaseEvent(event)
        self._update_number_box_hint()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stop the animations and jobs, record the scene's state, and emit `ended`."""
        self._finish_input_and_animations()
        self.rotation.set_running(False)
        self.talk.save_scene_exit_state(self.store.state)
        self._prefetch_runner.cancel_running_and_queued_jobs()
        self.store.stop_timer_and_jobs()
        self._idle_timer.stop()
        self.ended.emit()

    @property
    def _focused_number_box(self) -> QLineEdit | None:
        number_box = self.slide.focusWidget()
        return number_box if isinstance(number_box, QLineEdit) and number_box.hasFocus() else None

    def _update_number_box_hint(self) -> None:
        if self._focused_number_box:
            self.show_message(_NUMBER_BOX_HINT, is_persistent=True)
        elif self.message == _NUMBER_BOX_HINT:
            self.show_message("")

    def _run_action(self, action: Action[Any], presenter: Any) -> None:
        """Run `action` on `presenter`.

        These actions use only `store` and `parameter_animation`, which it has.
        """
        self.transition.skip_to_end()
        if action.is_enabled(self.store.snapshot):
            action.run(presenter)

    def _finish_input_and_animations(self) -> None:
        if popup := QApplication.activePopupWidget():
            popup.close()
        self.scene().setFocusItem(None)  # type: ignore[arg-type]
        self.transition.skip_to_end()
        self.cue_player.finish_animations()

    def _transition_to_scene_state(self, state: State) -> None:
        scene, previous_snapshot, cameras = (
            self.talk.current_scene,
            self.store.up_to_date_snapshot,
            get_visible_3d_cameras(self.view_grid),
        )
        is_same_data = (
            previous_snapshot is not None and previous_snapshot.state.source.title == state.source.title
        )
        is_layout_unchanged = is_same_data and self.slide.has_same_layout(scene)
        previous_frame = None if is_layout_unchanged or not self.isVisible() else self.viewport().grab()
        self._set_typed_scene_number("")
        self.slide.set_scene(scene, self.talk.index, len(self.talk.scenes))
        self.store.apply_edit(lambda _: state, "")
        self.store.clear_undo_history()
        self.scale_slide_to_window()
        if previous_snapshot and self.isVisible():
            self.transition.start_transition(previous_snapshot, cameras)
        if previous_frame:
            self.fade_out_previous_frame(previous_frame)
        self.rotation.set_running(scene.auto_rotates)
        self._idle_timer.start()
        self.position_changed.emit()

    def _set_typed_scene_number(self, digits: str) -> None:
        self._typed_digits = digits
        self.show_message(f"Scene {digits}" if digits else "", is_persistent=True)
        self._typing_timer.stop()
        if digits:
            self._typing_timer.start()

    def _show_progress_or_prefetch_scene(self) -> None:
        """Show the progress of a running job, or else prefetch the next scene's views and fit."""
        if self.store.is_in_user_gesture:
            return self._idle_timer.start()
        if job := self.store.jobs.foreground_job:
            self.show_message(f"{job.label}…  {job.progress:.0%}")
            return self._idle_timer.start()
        if self.message.endswith("%"):
            self.show_message("")
        for scene in self.talk.scenes[self.talk.index + 1 :][:1]:
            self.slide.preload_views(scene)
            work = partial(build_snapshot, scene.state, None)
            self._prefetch_runner.submit_replacing_queued_job(
                Job(build_analysis_cache_key(scene.state), "", work, lambda _: None, lambda _: None)
            )
        return self.became_idle.emit()

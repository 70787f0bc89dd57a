"""Non-interactive, offscreen rendering of scenes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QPainter, QPixmap

from core.workspace.state import Scene, State
from core.workspace.talk.playback import (
    STATE_CHANGING_CUES,
    inherit_live_data_model_and_guess,
    reset_guess_before_fitting_cue,
)
from gui.presentation.cues import CuePlayer
from gui.presentation.slide import Slide, get_scene_view_rects
from gui.runtime.exceptions import log_and_describe_exception, reraise_first_caught_exception_on_exit
from gui.store.store import Store
from gui.style import theme

_DEFAULT_SIZE = QSize(1280, 720)


class _OffscreenSlide(Slide):
    def __init__(self, state: State, is_blocking: bool) -> None:
        super().__init__(Store(state))
        self.store.setParent(self)
        self.store.results.is_blocking = is_blocking
        self.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)

    def show_scene(self, scenes: tuple[Scene, ...], index: int) -> None:
        self.store.sync_notation_and_emit_changed()
        self.set_scene(scenes[index], index, len(scenes))
        self.lay_out_for_size_and_return_scale(_DEFAULT_SIZE)
        self.show()

    def render_to_pixmap(self, pixmap: QPixmap) -> None:
        scale = self.lay_out_for_size_and_return_scale(pixmap.size())
        self.setUpdatesEnabled(True)
        with QPainter(pixmap) as painter:
            painter.scale(scale, scale)
            self.render(painter, self.rect().topLeft())

    def closeEvent(self, event: QCloseEvent) -> None:
        self.store.stop_timer_and_jobs()
        self.deleteLater()


def create_offscreen_slide_after_cues(scenes: tuple[Scene, ...], index: int) -> Slide:
    """Return an offscreen slide of `scenes[index]` after its cues, with all results computed.

    The caller must close it.
    """
    first_index = next(
        scene_index
        for scene_index in range(index, -1, -1)
        if not (scene_index and scenes[scene_index].inherits_state)
    )
    state = scenes[first_index].state
    for scene_index in range(first_index, index):
        if STATE_CHANGING_CUES.intersection(scenes[scene_index].cues):
            state = (earlier_slide := _create_slide_and_play_cues(scenes, scene_index, state)).store.state
            earlier_slide.close()
        state = reset_guess_before_fitting_cue(
            inherit_live_data_model_and_guess(state, scenes[scene_index + 1].state), scenes[scene_index + 1]
        )
    return _create_slide_and_play_cues(scenes, index, state)


def _create_slide_and_play_cues(scenes: tuple[Scene, ...], index: int, state: State) -> Slide:
    slide = _OffscreenSlide(state, is_blocking=True)
    slide.show_scene(scenes, index)
    player, store = CuePlayer(slide), slide.store
    for cue in scenes[index].cues:
        player.play_cue(cue)
        while store.jobs.task_runner.active_job:
            store.jobs.task_runner.wait_and_deliver_result()
        player.finish_animations()
        while store.jobs.fit_runner.active_job:
            store.jobs.fit_runner.wait_and_deliver_result()
    store.jobs.histogram_runner.wait_and_deliver_result()
    return slide


def _iter_render_steps_until_idle(slide: _OffscreenSlide, pixmap: QPixmap) -> Iterator[Callable[[], None]]:
    """Yield steps that render `slide`, and render it again if that started jobs, such as binning."""
    yield partial(slide.render_to_pixmap, pixmap)
    while slide.store.jobs.is_busy:
        while slide.store.jobs.is_busy:
            yield lambda: None
        yield partial(slide.render_to_pixmap, pixmap)


def iter_thumbnail_render_steps(
    scene: Scene, size: QSize, is_blocking: bool, on_done: Callable[[QPixmap], None]
) -> Iterator[None]:
    """Render `scene` before its cues, one step per iteration, and pass the pixmap to `on_done`.

    It blocks if the scene's fit is not cached.
    """
    scene_theme = replace(theme.current, is_measurement=scene.state.display.measurement)
    # Rendered large and then downscaled, because lines thinner than a pixel would have gaps.
    pixmap = QPixmap(size.expandedTo(_DEFAULT_SIZE / 2))
    slide = _OffscreenSlide(scene.state, is_blocking)
    slide.setUpdatesEnabled(False)
    steps: list[Callable[[], object]] = [
        partial(slide.view_grid.get_or_create_view, name) for name in get_scene_view_rects(scene)
    ]
    steps.append(partial(slide.show_scene, (scene,), 0))
    try:
        for step in chain(steps, _iter_render_steps_until_idle(slide, pixmap)):
            yield
            with theme.use_theme_temporarily(scene_theme), reraise_first_caught_exception_on_exit():
                step()
    except Exception as error:
        log_and_describe_exception(error)  # Only logged. The scene displays the error when it is opened.
        on_done(QPixmap())
    else:
        on_done(pixmap.scaled(size, mode=Qt.TransformationMode.SmoothTransformation))
    slide.close()

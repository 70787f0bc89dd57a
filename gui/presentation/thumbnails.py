"""Scene thumbnails, rendered one at a time while the application is idle."""

from functools import partial

from PySide6.QtCore import QObject, QSize, QTimer, Signal
from PySide6.QtGui import QPixmap

from core.workspace.analysis import is_analysis_within_frame_budget
from core.workspace.snapshot import Snapshot, UnfittedSnapshot, build_snapshot
from core.workspace.state import Scene
from gui.presentation.offscreen_slide import iter_thumbnail_render_steps
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner, run_one_step_per_event_iteration
from gui.store.store import Store
from gui.style import theme

_RENDER_DELAY_MS = 120


class ThumbnailCache(QObject):
    thumbnail_ready = Signal()

    def __init__(self, parent: QObject, store: Store, size: QSize) -> None:
        super().__init__(parent)
        self._store, self._size = store, size
        # Keyed by `id`, because a scene is unhashable. The value references the scene, so its id is not
        # reused.
        self._entries: dict[tuple[int, bool], tuple[Scene, QPixmap]] = {}
        self._requested_scenes: tuple[Scene, ...] = ()
        self._runner = JobRunner(self)
        self._timer = QTimer(self, singleShot=True, interval=_RENDER_DELAY_MS)
        self._timer.timeout.connect(self._start_next_thumbnail_job)

    def get_cached_thumbnail(self, scene: Scene) -> QPixmap | None:
        entry = self._entries.get(_get_cache_key(scene))
        return entry[1] if entry else None

    def request_thumbnails(self, scenes: tuple[Scene, ...]) -> None:
        """Schedule thumbnails for `scenes`, and evict all others."""
        self._requested_scenes, keys = scenes, set(map(_get_cache_key, scenes))
        self._entries = {key: entry for key, entry in self._entries.items() if key in keys}
        self._timer.start()

    def cancel_pending_thumbnails(self) -> None:
        self._requested_scenes = ()
        self._runner.cancel_running_and_queued_jobs()

    def _start_next_thumbnail_job(self) -> None:
        scene = next(
            (scene for scene in self._requested_scenes if _get_cache_key(scene) not in self._entries), None
        )
        if scene is None:
            return
        if self._store.is_in_user_gesture or self._store.jobs.foreground_job:
            self._timer.start()
            return
        work, on_done = (
            partial(build_snapshot, scene.state, None),
            partial(self._start_stepwise_thumbnail_render, scene),
        )
        self._runner.submit_replacing_queued_job(
            Job(
                id(scene),
                "",
                work,
                on_done,
                lambda _: self._store_thumbnail(scene, _get_cache_key(scene), QPixmap()),
            )
        )

    def _start_stepwise_thumbnail_render(self, scene: Scene, snapshot: Snapshot | UnfittedSnapshot) -> None:
        if self._store.is_in_user_gesture or not any(
            scene is requested_scene for requested_scene in self._requested_scenes
        ):
            self._timer.start()
            return
        is_small = isinstance(snapshot, Snapshot) and snapshot.analysis.is_within_frame_budget(1)
        run_one_step_per_event_iteration(
            self,
            iter_thumbnail_render_steps(
                scene, self._size, is_small, partial(self._store_thumbnail, scene, _get_cache_key(scene))
            ),
        )

    def _store_thumbnail(self, scene: Scene, key: tuple[int, bool], pixmap: QPixmap) -> None:
        """Cache `pixmap` under `key`, which was computed before rendering because the theme may have
        changed.
        """
        is_analysis_within_frame_budget(
            self._store.state
        )  # The lookup keeps the window's fit in the LRU cache.
        self._entries[key] = scene, pixmap
        self.thumbnail_ready.emit()
        self._timer.start()


def _get_cache_key(scene: Scene) -> tuple[int, bool]:
    return id(scene), theme.current.is_dark

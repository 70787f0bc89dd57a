"""Renders an export request on a worker thread. Only widget operations run on the GUI thread."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import sleep

from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage

from core.io.project.atomic import open_for_atomic_write
from core.plot_data.residual_histograms import cache_full_histograms_and_nll, has_full_histograms_and_nll
from core.util.arrays import Progress
from core.util.errors import InputError
from core.workspace.snapshot import Snapshot, build_snapshot
from core.workspace.state import Scene, State
from gui.export.pictures import animation_frames
from gui.export.pictures.export_request import (
    LAYOUT,
    SCENE,
    TALK,
    AnimationKind,
    ImageExportRequest,
    ImageFormat,
)
from gui.export.pictures.gif import GifPalette, encode_gif
from gui.export.pictures.offscreen_view import OffscreenView
from gui.plotting.canvas import Canvas
from gui.rendering.pdf import render_pdf
from gui.rendering.raster import rasterize_drawing
from gui.rendering.recording import Drawing
from gui.rendering.svg import render_svg
from gui.runtime.garbage_collection import suspend_garbage_collection
from gui.runtime.runner import MainThreadInvoker
from gui.views.view_grid import ViewGrid

_POLL_INTERVAL_SECONDS = 0.05
_PALETTE_SAMPLE_COUNT = 6
# Approximate cost of the most expensive figure, in fits.
_MAX_FIGURE_COST = 100


class ImageExporter:
    def __init__(
        self,
        request: ImageExportRequest,
        invoker: MainThreadInvoker,
        progress: Progress,
        live_grid: ViewGrid | None = None,
    ) -> None:
        request.validate()
        self._request, self._invoker, self._progress, self._live_grid = request, invoker, progress, live_grid
        self._completed_fraction = 0.0

    def write_file(self, path: Path) -> None:
        content = self.render_file_bytes()
        self._report_progress(1)
        with open_for_atomic_write(path) as file:
            file.write(content)

    @suspend_garbage_collection()
    def render_file_bytes(self) -> bytes:
        """Return the file's bytes in the requested format."""
        request = self._request
        if request.subject == TALK:
            return render_pdf(self._iter_scene_drawings(), self._check_cancelled)
        if request.format is ImageFormat.GIF:
            return self._render_gif_bytes()
        if request.format is ImageFormat.SVG:
            return render_svg(self.record_paint_commands(), self._report_progress)
        if request.format is ImageFormat.PDF:
            return render_pdf([self.record_paint_commands()], self._report_progress)
        image, file = self.render_image(), io.BytesIO()
        # Pillow releases the GIL while it compresses, so the GUI thread can run.
        Image.frombuffer("RGB", request.size, image.constBits(), "raw", "BGRX", 0, 1).save(file, "PNG")  # type: ignore[arg-type]
        return file.getvalue()

    @suspend_garbage_collection()
    def render_image(self) -> QImage:
        return rasterize_drawing(self.record_paint_commands(), self._report_progress)

    @suspend_garbage_collection()
    def render_thumbnail(self, max_size: QSize) -> QImage:
        drawing = self.record_paint_commands()
        scale = min(max_size.width() / drawing.size.width(), max_size.height() / drawing.size.height())
        return rasterize_drawing(drawing.with_scale(scale), self._report_progress)

    def record_paint_commands(self) -> Drawing:
        """Return a recording of the subject. For a talk, it is the first page."""
        request = self._request
        with self._open_offscreen_view(
            replace(request, subject=SCENE, scene_index=0) if request.subject == TALK else request
        ) as offscreen_view:
            if request.format is ImageFormat.GIF:
                # Raises in the preview too if the subject cannot be animated.
                self._build_animation_frames(offscreen_view)
            return self._record_drawing_after_jobs_finish(offscreen_view)

    def _iter_scene_drawings(self) -> Iterator[Drawing]:
        for index in range(scene_count := len(self._request.state.scenes)):
            self._report_progress(index / scene_count)
            with self._open_offscreen_view(
                replace(self._request, subject=SCENE, scene_index=index)
            ) as offscreen_view:
                page = self._record_drawing_after_jobs_finish(offscreen_view)
            yield page

    def _render_gif_bytes(self) -> bytes:
        drawings = []
        with self._open_offscreen_view(self._request) as offscreen_view:
            frames = self._build_animation_frames(offscreen_view)
            for index, frame in enumerate(frames):
                self._report_progress(0.4 * index / len(frames))
                self._invoker.call_and_wait_for_result(
                    partial(offscreen_view.apply_animation_frame_edit, frame.edit), self._check_cancelled
                )
                drawings.append(self._record_drawing_after_jobs_finish(offscreen_view))
        samples = (*drawings[:: len(drawings) // _PALETTE_SAMPLE_COUNT], drawings[-1])
        palette = GifPalette(rasterize_drawing(drawing, self._check_cancelled) for drawing in samples)

        def iter_quantized_frames() -> Iterator[Image.Image]:
            for index, drawing in enumerate(drawings):
                self._report_progress(0.4 + 0.6 * index / len(drawings))
                yield palette.quantize_image(rasterize_drawing(drawing, self._check_cancelled))

        return encode_gif(iter_quantized_frames(), [frame.duration_ms for frame in frames], palette)

    def _build_animation_frames(self, offscreen_view: OffscreenView) -> list[animation_frames.AnimationFrame]:
        self._record_drawing_after_jobs_finish(offscreen_view)
        if not isinstance(snapshot := offscreen_view.store.snapshot, Snapshot):
            raise InputError(f"There is nothing to animate. {snapshot.reason}")
        if self._request.animation is AnimationKind.ORBIT:
            return self._invoker.call_and_wait_for_result(
                lambda: animation_frames.build_camera_orbit_frames(
                    offscreen_view.widget.findChildren(Canvas)
                ),
                self._check_cancelled,
            )
        if self._request.animation is AnimationKind.FIT:
            return animation_frames.build_guess_to_best_fit_frames(snapshot, self._check_cancelled)
        return animation_frames.build_slider_sweep_frames(snapshot, self._request.sweep_term)

    @contextmanager
    def _open_offscreen_view(self, request: ImageExportRequest) -> Iterator[OffscreenView]:
        if request.scene_index is None:
            self._precompute_fit(request.state)
        elif request.subject == SCENE:
            self._precompute_scene_view_results(request.state.scenes[request.scene_index])
        else:
            with self._open_offscreen_view(replace(request, subject=SCENE)) as scene_view:
                request = replace(request, state=scene_view.store.state)
        created_views: list[OffscreenView] = []
        try:
            self._invoker.call_and_wait_for_result(
                lambda: created_views.append(OffscreenView(request, self._live_grid)), self._check_cancelled
            )
            self._invoker.call_and_wait_for_result(
                partial(created_views[0].store.set_row_labels_shown, request.shows_row_labels),
                self._check_cancelled,
            )
            self._invoker.call_and_wait_for_result(created_views[0].show_offscreen, self._check_cancelled)
            yield created_views[0]
        finally:
            self._invoker.post_without_waiting(partial(_close_views, created_views))

    def _precompute_fit(self, state: State) -> None:
        """Fit `state` on the worker thread, so that the offscreen view finds the fit in the cache."""
        if isinstance(
            snapshot := build_snapshot(state, None, self._check_cancelled), Snapshot
        ) and not has_full_histograms_and_nll(snapshot):
            cache_full_histograms_and_nll(snapshot, self._check_cancelled)

    def _precompute_scene_view_results(self, scene: Scene) -> None:
        """Cache the slow figures of `scene` by recording its views separately, which uses workers.

        A scene's widget would compute them on the GUI thread.
        """
        self._precompute_fit(scene.state)
        if isinstance(
            snapshot := build_snapshot(scene.state), Snapshot
        ) and not snapshot.analysis.is_within_frame_budget(_MAX_FIGURE_COST):
            for view in scene.views or (LAYOUT,):
                with self._open_offscreen_view(ImageExportRequest(scene.state, view)) as offscreen_view:
                    self._record_drawing_after_jobs_finish(offscreen_view)

    def _record_drawing_after_jobs_finish(self, offscreen_view: OffscreenView) -> Drawing:
        while (
            drawing := self._invoker.call_and_wait_for_result(
                offscreen_view.record_paint_commands_if_idle, self._check_cancelled
            )
        ) is None:
            sleep(_POLL_INTERVAL_SECONDS)
        return drawing

    def _report_progress(self, fraction: float) -> None:
        self._completed_fraction = fraction
        self._progress(fraction)

    def _check_cancelled(self, _: float) -> None:
        """Report the current progress again, which lets the job be cancelled."""
        self._progress(self._completed_fraction)


def _close_views(offscreen_views: list[OffscreenView]) -> None:
    for offscreen_view in offscreen_views:
        offscreen_view.close()

"""Background binning of the rows of one canvas, and the marks that stand in until it is done."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF, Signal
from PySide6.QtGui import QImage
from shiboken6 import isValid

from core.model.design import Design
from core.plot_data.binning import BinGrid, RowPoints
from core.plot_data.row_density import RowDensity, render_density_image_and_isolated_points
from core.util.arrays import Progress, build_step_progress_callback
from core.util.cache import LruCache
from core.workspace.snapshot import Snapshot
from gui.plotting import annotations, rows_outside
from gui.plotting.group_styles import get_colors_by_coloring_code
from gui.plotting.row_layer import (
    PointMarkBuilder,
    RowLayer,
    build_density_image_and_point_marks,
    build_row_markers,
    create_bin_grid,
    find_row_in_nearest_occupied_bin,
)
from gui.rendering.images import convert_rgba_to_qimage
from gui.rendering.limit_clipping import clip_marks_to_limits
from gui.rendering.marks import CachedLayer, ClippedGroup, DeviceDependentGroup, Mark, parse_rgb
from gui.runtime.job import Job
from gui.store.store import EXPORT_GESTURE, Store
from gui.style import theme

# A canvas may be painted at two sizes in turn, as on a slide and in its speaker's notes.
_MAX_CACHED_GRID_COUNT = 3
# Time grows with the cube of the ratio, and a row's spot is already smooth at this one.
_MAX_PIXEL_RATIO = 4.0
# A hue needs more opacity than grey does to be identified.
_COLORED_MIN_OPACITY, _SELECTION_MIN_OPACITY = 0.55, 0.85


@dataclass(frozen=True, eq=False)
class _DensityImage:
    density: RowDensity
    image: QImage | None


class _DensityCache(QObject):
    """The densities of one set of points on its latest grids. It runs one binning job at a time."""

    changed = Signal()

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._store = store
        self._key: Hashable = None
        self._images: dict[BinGrid, _DensityImage] = {}
        # The running job, or the last one if it failed or the user cancelled it.
        self._job: Job | None = None
        self._is_key_changing = False
        store.gesture_ended.connect(self._resume_after_gesture)

    def get_or_start_binning(
        self, key: Hashable, grid: BinGrid, compute: Callable[[Progress], RowDensity]
    ) -> _DensityImage | None:
        """Return the density of the points `key` on `grid`, or start `compute` and return a stand-in.

        The stand-in is the latest density of the same points and scales. It is None if there is none, and
        after a cancellation, when the rows that it lacks would never be drawn.
        """
        if key != self._key:
            self.cancel_job()
            # Points that a drag moves are binned once it ends, so that no frame competes with a worker.
            self._is_key_changing = (
                self._store.is_in_user_gesture and self._store.gesture_name != EXPORT_GESTURE
            )
            self._key, self._images = key, {}
        if grid in self._images:
            return self._images[grid]
        job = self._job
        # A job for another grid finishes first, so that a continuous zoom still gets new images.
        if not self._is_key_changing and (job is None or (job.is_cancelled and job.key != grid)):
            self._job = Job(grid, "Drawing every row", compute, self._store_density, self._report_failure)
            self._store.jobs.submit_binning_job(self._job)
        if self._job and self._job.is_cancelled:
            return None
        scales = grid.x.is_log, grid.y.is_log
        return next(
            (
                image
                for old, image in reversed(self._images.items())
                if (old.x.is_log, old.y.is_log) == scales
            ),
            None,
        )

    def cancel_job(self) -> None:
        if self._job:
            self._job.cancel()
            self._job = None

    def _store_density(self, density: RowDensity) -> None:
        image = None if density.rgba is None else convert_rgba_to_qimage(density.rgba)
        images = [*self._images.items(), (density.grid, _DensityImage(density, image))]
        self._images, self._job = dict(images[-_MAX_CACHED_GRID_COUNT:]), None
        if isValid(self):  # The canvas may have been deleted during the job.
            self.changed.emit()

    def _report_failure(self, message: str) -> None:
        if self._job:
            self._job.cancel()  # Prevents a retry on the same grid.
        self._store.failed.emit(message)

    def _resume_after_gesture(self) -> None:
        if self._is_key_changing:
            self._is_key_changing = False
            self.changed.emit()


class RowBinner(QObject):
    """Replaces the `RowLayer` of a canvas with all its rows, draws their selection, and finds them."""

    changed = Signal()

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent)
        self._data_cache, self._selection_cache = _DensityCache(store, self), _DensityCache(store, self)
        self._data_cache.changed.connect(self.changed)
        self._selection_cache.changed.connect(self.changed)
        # Zooming reuses the coordinates, which can cost far more than binning them.
        self._points_cache: LruCache[RowPoints] = LruCache(1)
        self._layer: RowLayer | None = None
        self._design: Design | None = None
        self._displayed_density: RowDensity | None = None
        self._pixel_ratio = 1.0

    def replace_row_layer_with_all_row_marks(
        self, snapshot: Snapshot, marks: Iterable[Mark], free_width: float
    ) -> list[Mark]:
        """Return `marks` with their `RowLayer`, if there is one, replaced by the marks of every row.

        `free_width` is the space for a label in the bottom left corner.
        """
        marks = list(marks)
        self._layer = layer = next((mark for mark in marks if isinstance(mark, RowLayer)), None)
        if layer is None:
            self.cancel_jobs_and_release_rows()
            return marks
        self._design = snapshot.least_squares.design
        group = DeviceDependentGroup(layer.role, partial(self._build_data_marks, snapshot, layer, free_width))
        return [group if mark is layer else mark for mark in marks]

    def build_selection_marks_for_all_rows(
        self, snapshot: Snapshot, sample_marks: Iterable[Mark]
    ) -> list[Mark]:
        """Return marks for every selected row. `sample_marks` are drawn until those are binned."""
        if self._layer is None or not snapshot.state.display.selection:
            return list(sample_marks)
        build_marks = partial(self._build_selection_marks, snapshot, self._layer, list(sample_marks))
        return [DeviceDependentGroup("selection", build_marks)]

    @property
    def is_showing_all_rows(self) -> bool:
        return self._layer is not None and self._displayed_density is not None

    def find_table_row_near(self, position: QPointF, max_distance: float) -> int | None:
        """Return the drawn row nearest to `position`, or None. It requires `is_showing_all_rows`."""
        assert self._layer and self._design and self._displayed_density
        row = find_row_in_nearest_occupied_bin(
            self._displayed_density, self._layer.viewport, position, max_distance
        )
        return None if row is None else int(self._design.to_table_row_indices(np.array([row]))[0])

    def with_visible_rows_as_plotted_points(self, snapshot: Snapshot) -> Snapshot:
        """Return `snapshot` with the rows in view as its plotted rows, if each is drawn as a point."""
        density = self._displayed_density
        if (
            density
            and density.rgba is None
            and density.visible_count
            and self._design is snapshot.least_squares.design
        ):
            return snapshot.with_plotted_rows(density.point_rows)
        return snapshot

    def cancel_jobs_and_release_rows(self) -> None:
        """Cancel the jobs and drop all references to the rows. The images are kept."""
        self._data_cache.cancel_job()
        self._selection_cache.cancel_job()
        self._layer = self._design = self._displayed_density = None
        self._points_cache = LruCache(1)

    def _build_data_marks(
        self, snapshot: Snapshot, layer: RowLayer, free_width: float, pixel_ratio: float | None
    ) -> Iterator[Mark]:
        self._pixel_ratio = min(pixel_ratio or self._pixel_ratio, _MAX_PIXEL_RATIO)
        colors = get_colors_by_coloring_code(layer.coloring) if layer.coloring else (theme.current.data,)
        grid = create_bin_grid(layer.viewport, self._pixel_ratio)
        result = self._data_cache.get_or_start_binning(
            (layer.source.key, colors),
            grid,
            self._create_binning_task(
                layer, grid, colors, min_opacity=_COLORED_MIN_OPACITY if layer.coloring else 0
            ),
        )
        self._displayed_density = result.density if result and result.density.grid == grid else None
        if result is None:
            yield ClippedGroup(layer.rect, clip_marks_to_limits(layer.marks, layer.viewport))
            count_text = f"sample of {len(snapshot.analysis.points.rows):,}"
            label = rows_outside.create_corner_label("sample", count_text, layer.viewport)
            is_too_wide = label.bounding_rect.right() > free_width
            yield (
                rows_outside.create_corner_label("sample", "sample", layer.viewport) if is_too_wide else label
            )
            return
        if layer.build_underlay and result.density.rgba is None:
            yield from clip_marks_to_limits(layer.build_underlay(result.density.point_rows), layer.viewport)
        yield _build_cached_density_layer(layer.role, layer, result, partial(build_row_markers, layer))
        if density := self._displayed_density:
            yield from rows_outside.build_outside_count_label(
                density.outside_count, layer.viewport, free_width
            )

    def _build_selection_marks(
        self, snapshot: Snapshot, layer: RowLayer, sample_marks: list[Mark], _: float | None
    ) -> list[Mark]:
        selection, color = snapshot.state.display.selection, theme.current.selection
        design, row_count = snapshot.least_squares.design, snapshot.table.row_count
        grid = create_bin_grid(layer.viewport, self._pixel_ratio)

        def keep_selected_points(points: RowPoints) -> RowPoints:
            mask = selection.to_mask(row_count)
            mask = mask if design.table_rows is None else mask[design.table_rows]
            return RowPoints(points.x[mask], points.y[mask])

        task = self._create_binning_task(layer, grid, (color,), keep_selected_points, _SELECTION_MIN_OPACITY)
        result = self._selection_cache.get_or_start_binning((layer.source.key, selection, color), grid, task)
        if result is None:
            return [ClippedGroup(layer.rect, sample_marks)]
        return [
            _build_cached_density_layer(
                "selection",
                layer,
                result,
                lambda positions, density, _: annotations.build_selection_ring_marks(
                    positions, density.visible_count
                ),
            )
        ]

    def _create_binning_task(
        self,
        layer: RowLayer,
        grid: BinGrid,
        colors: tuple[str, ...],
        select_points: Callable[[RowPoints], RowPoints] = lambda points: points,
        min_opacity: float = 0.0,
    ) -> Callable[[Progress], RowDensity]:
        source, cache, pixel_ratio = layer.source, self._points_cache, self._pixel_ratio

        def compute_binned_row_density(progress: Progress) -> RowDensity:
            points = cache.get_or_compute(
                source.key, lambda: source.compute_points(build_step_progress_callback(progress, 0, 2))
            )
            return render_density_image_and_isolated_points(
                select_points(points),
                grid,
                [parse_rgb(color) for color in colors],
                pixel_ratio,
                min_opacity,
                build_step_progress_callback(progress, 1, 2),
            )

        return compute_binned_row_density


def _build_cached_density_layer(
    role: str, layer: RowLayer, result: _DensityImage, build_point_marks: PointMarkBuilder
) -> CachedLayer:
    viewport, rect = layer.viewport, layer.rect

    def build_clipped_marks() -> list[Mark]:
        marks = build_density_image_and_point_marks(
            role, result.density, result.image, viewport, build_point_marks
        )
        return [ClippedGroup(rect, list(marks))]

    return CachedLayer(role, (result, viewport, theme.current), build_clipped_marks)

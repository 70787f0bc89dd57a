"""The lift animation, which tilts the 2D scatter plot and its density curves into the 3D surface."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np
from PySide6.QtCore import QObject, QPointF, Qt, QVariantAnimation
from PySide6.QtGui import QMouseEvent

from core.workspace.options import LIFT_FRACTION, SHOW_SHORTEST_STEM
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting import density_marks as parts
from gui.plotting.density_plot import DensitySurfacePlot, build_surface_cache_key
from gui.plotting.group_densities import GroupDensity, build_group_densities
from gui.plotting.height_clipping import build_clipped_peak_note_marks, clamp_viewport_surface_height
from gui.plotting.plot import DragHandler
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.fading import scale_opacity_of_marks, smoothstep
from gui.rendering.marks import Area, CachedLayer, Curve, Mark, Pen
from gui.rendering.viewport3d import Viewport3D
from gui.store.store import Store

_DURATION_MS = 2_200
# The first playback shows the flat plot for this fraction of the duration before moving.
_INITIAL_DELAY = 0.35
# The (start, end) of each phase, as fractions of the animation. The camera moves throughout.
_ROTATE_PHASE, _FILL_PHASE, _RISE_PHASE, _CROSSFADE_PHASE = (
    (0.08, 0.5),
    (0.48, 0.82),
    (0.62, 0.96),
    (0.72, 1.0),
)
_CALLOUT_PHASE = (0.9, 1.0)
# The curves lie on the surface's grid lines. A strip grows from each until it meets the next.
_CURVE_POSITIONS, _STRIP_HALF_WIDTH = np.array([1, 3, 5, 7]) / 8, 1 / 8
# The normalised x extent of a full-height density curve while it lies flat.
_FLAT_CURVE_EXTENT = 0.11
_PIXELS_PER_LIFT = 260


class LiftAnimation(QVariantAnimation):
    """Writes its progress to the `State` only when it stops, so that its frames redraw no other view."""

    def __init__(self, store: Store, parent: QObject) -> None:
        super().__init__(parent, startValue=0.0, endValue=1.0, duration=_DURATION_MS)
        self._store = store
        self._start_context: Hashable = None
        self.finished.connect(self._store_final_progress)
        store.changed.connect(self._stop_if_invalidated)

    @property
    def is_playing(self) -> bool:
        return self.state() == self.State.Running and self._start_context == self._invalidation_key

    @property
    def progress_fraction(self) -> float:
        display = self._store.state.display
        if display.textbook_style:
            return 1.0
        return max(0.0, float(self.currentValue() if self.is_playing else display.get_option(LIFT_FRACTION)))

    @property
    def has_stored_progress(self) -> bool:
        """Whether the state stores a `LIFT_FRACTION` and the textbook style is off."""
        display = self._store.state.display
        return display.has_option(LIFT_FRACTION) and not display.textbook_style

    @property
    def will_play_forward(self) -> bool:
        """Whether `toggle_playback` will move towards 3D. The first playback starts from flat."""
        if not self.has_stored_progress:
            return True
        return self.progress_fraction == 0 or (
            self.progress_fraction < 1 and self.direction() == self.Direction.Forward
        )

    def toggle_playback(self) -> None:
        if self.is_playing:
            return self.stop_and_store_progress()
        fraction, delay = (self.progress_fraction, 0.0) if self.has_stored_progress else (0.0, _INITIAL_DELAY)
        self.setDirection(self.Direction.Forward if self.will_play_forward else self.Direction.Backward)
        self._store_progress_fraction(fraction)
        self._start_context = self._invalidation_key
        # `start` rewinds to one end, and that frame must not be drawn.
        self.blockSignals(True)
        self.setStartValue(-delay)
        self.setDuration(round((1 + delay) * _DURATION_MS))
        self.start()
        self.blockSignals(False)
        return self.setCurrentTime(round(fraction * _DURATION_MS))

    def stop_and_store_progress(self) -> None:
        if self.is_playing:
            fraction = self.progress_fraction
            self.stop()
            self._store_progress_fraction(fraction)

    def skip_to_end(self) -> None:
        if self.is_playing:
            self.setCurrentTime(self.duration() * (self.direction() == self.Direction.Forward))

    def stop_and_seek_to_fraction(self, position: float | Fraction) -> None:
        self.stop()
        self.setDirection(self.Direction.Forward)
        self._store_progress_fraction(min(max(float(position), 0.0), 1.0))

    def stop_and_clear_progress(self) -> None:
        self.stop()
        self._store.apply_display_edit(lambda state: state.without_option(LIFT_FRACTION))

    @property
    def _invalidation_key(self) -> Hashable:
        """A key that changes when the data or the presentation scene being animated is replaced."""
        state = self._store.state
        return (
            state.source.title,
            state.display.has_option(LIFT_FRACTION),
            state.display.get_option(LIFT_FRACTION),
        )

    def _stop_if_invalidated(self) -> None:
        if not self.is_playing:
            self.stop()

    def _store_final_progress(self) -> None:
        if self._start_context == self._invalidation_key:
            self._store_progress_fraction(float(self.direction() == self.Direction.Forward))

    def _store_progress_fraction(self, fraction: float) -> None:
        def with_lift_fraction(state: State) -> State:
            # The animation ends with the shortest-stem callout, unless the user has disabled it.
            if fraction <= _CALLOUT_PHASE[0] and not state.display.has_option(SHOW_SHORTEST_STEM):
                state = state.with_option(SHOW_SHORTEST_STEM, True)
            return state.with_option(LIFT_FRACTION, fraction).with_display(textbook_style=False)

        self._store.apply_display_edit(with_lift_fraction)


class LiftPlot(DensitySurfacePlot):
    hint = "Each curve is the density of y at one x. Lifted, its height is that density."

    def __init__(self, animation: LiftAnimation) -> None:
        self._animation, self._fraction = animation, animation.progress_fraction
        self.box = replace(DensitySurfacePlot.box, lift_fraction=self._fraction)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
        is_moving = self._animation.is_playing or snapshot.gesture_start is not None
        densities = build_group_densities(snapshot, viewport, is_moving)
        surfaces = [density.surface for density in densities]
        viewport = clamp_viewport_surface_height(surfaces, viewport)
        fill, rise, crossfade = (
            smoothstep(self._fraction, *span) for span in (_FILL_PHASE, _RISE_PHASE, _CROSSFADE_PHASE)
        )

        def build_surface_strips() -> Iterator[Mark]:
            for density in densities if fill > 1e-3 else ():
                if density.is_single_curve:
                    yield from scale_opacity_of_marks(
                        parts.build_density_fill_marks(density, viewport), crossfade
                    )
                else:
                    yield from scale_opacity_of_marks(
                        _build_growing_strip_marks(density, viewport, fill), min(1, 3 * fill)
                    )

        covered_marks, uncovered_marks = self.build_covered_and_uncovered_stem_marks(
            snapshot, densities, viewport, rise
        )
        yield from parts.build_xy_plane_mean_curve_marks(densities, viewport, 1 - fill)
        yield from self.build_floor_point_marks(snapshot, viewport)
        yield from covered_marks
        if is_moving or snapshot.grouped_density_model_slice.has_category_axis:
            yield from build_surface_strips()
        else:
            yield CachedLayer(
                "ridge",
                build_surface_cache_key(snapshot, densities, viewport),
                build_surface_strips,
                supersampled=True,
            )
        for density in densities:
            yield from scale_opacity_of_marks(
                self._build_rotating_density_curves(density, viewport), 1 - crossfade
            )
            yield from scale_opacity_of_marks(parts.build_density_outline_marks(density, viewport), crossfade)
        yield from parts.build_reference_model_marks(snapshot, densities, viewport, rise)
        yield from uncovered_marks
        yield from scale_opacity_of_marks(
            self.build_min_density_callout_if_shown(snapshot, viewport),
            smoothstep(self._fraction, *_CALLOUT_PHASE),
        )
        if (slice_position := snapshot.state.display.slice_fraction) is not None:
            yield from scale_opacity_of_marks(
                parts.build_cross_section_marks(snapshot, densities, viewport, slice_position),
                crossfade,
            )
        yield from scale_opacity_of_marks(build_clipped_peak_note_marks(surfaces, viewport), fill)

    def build_pointer_marks(self, snapshot: Snapshot, viewport: Viewport3D) -> Iterable[Mark]:
        return ()

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport3D, position: QPointF) -> bool:
        """Return False: the animation has no drag handles."""
        return False

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport3D, event: QMouseEvent
    ) -> DragHandler | None:
        """Scrub the animation with a vertical drag instead of orbiting, since it controls the camera."""
        is_on_point = (
            find_nearest_point_index(
                self.compute_point_pixels_hiding_clipped(snapshot, viewport), event.position(), 8
            )
            is not None
        )
        if event.button() != Qt.MouseButton.LeftButton or event.modifiers() or is_on_point:
            return None
        press_y = event.position().y()
        return lambda position: self._animation.stop_and_seek_to_fraction(
            self._fraction + (press_y - position.y()) / _PIXELS_PER_LIFT
        )

    def _build_rotating_density_curves(self, density: GroupDensity, viewport: Viewport3D) -> Iterator[Mark]:
        """Yield the density curves, each rotated about its base from lying along x to vertical."""
        density_surface, angle = density.surface, math.pi / 2 * smoothstep(self._fraction, *_ROTATE_PHASE)
        x = np.interp(
            [0.5] if density.is_single_curve else _CURVE_POSITIONS, [0, 1], density_surface.knots[[0, -1]]
        )
        means = np.interp(x, density_surface.knots, density_surface.means)
        extent = _FLAT_CURVE_EXTENT * (1 if density.is_alone else 0.5)
        for curve_x, mean in zip(x, means, strict=True):
            if len(
                curve := viewport.normalize_to_unit_cube(
                    density_surface.compute_density_curve(curve_x, mean, 57)
                )
            ):
                curve[:, 0] += math.cos(angle) * extent * np.minimum(curve[:, 2], 3)
                curve[:, 2] *= math.sin(angle)
                base = np.column_stack(
                    [np.full(2, viewport.x.value_to_fraction(curve_x)), curve[[-1, 0], 1], np.zeros(2)]
                )
                outline = viewport.project_unit_cube_to_pixels(np.vstack([curve, base, curve[:1]]))
                yield Area("bell", outline, density.style.ramp[2], 0.24)
                yield Curve("bell", outline, Pen(density.style.color, 1.2, 0.8))


def _build_growing_strip_marks(density: GroupDensity, viewport: Viewport3D, fill: float) -> Iterator[Mark]:
    """Yield the strips of the surface around its curves, far to near. At `fill` 1 they meet."""
    surface = density.surface
    x_range, segment_count = (
        surface.knots[[0, -1]],
        math.ceil((len(surface.knots) - 1) / len(_CURVE_POSITIONS)),
    )
    distances = np.abs(np.interp(_CURVE_POSITIONS, [0, 1], x_range) - viewport.camera_position[0])
    for center in _CURVE_POSITIONS[np.argsort(-distances)]:
        low, high = np.interp(center + fill * _STRIP_HALF_WIDTH * np.array([-1, 1]), [0, 1], x_range)
        yield from parts.build_density_fill_marks(
            density, viewport, surface.resample_x_range(low, high, segment_count)
        )

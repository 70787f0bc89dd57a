"""The handles on the density surface: on its crest for the mean, and one σ from it for the width."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from core.util.arrays import Matrix, Vector
from core.workspace import parameter_edits
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters
from core.workspace.width_handles import WidthDrag, count_width_handles
from gui.plotting import handles, model_slices
from gui.plotting.plot import DragHandler
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.marks import Mark, Markers
from gui.rendering.viewport3d import Viewport3D
from gui.store.store import Store

_HIT_RADIUS = 9
# A drag follows the nearest of this many positions, which are less than a pixel apart.
_PATH_POINT_COUNT = 4001
# The range of σ that a drag can set, as fractions of the y axis.
_SIGMA_FRACTION_RANGE = (0.002, 1.0)


@dataclass(frozen=True, eq=False)
class SurfaceHandles:
    snapshot: Snapshot
    viewport: Viewport3D
    # The mean's handles come first in `x`, `means` and `sigmas`.
    mean_handle_count: int
    x: Vector
    means: Vector
    sigmas: Vector

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, viewport: Viewport3D) -> SurfaceHandles:
        model_slice, guess = snapshot.grouped_density_model_slice, snapshot.guess
        axis = model_slices.restrict_axis_to_varying_sigma(model_slice, [guess.noise_scale], viewport.x)
        mean_x = handles.compute_mean_handle_x_values(model_slice, axis)
        count = count_width_handles(snapshot, model_slice)
        is_high_end_near = viewport.camera_basis[2, 0] < 0
        fractions = np.array([float(is_high_end_near)]) if count == 1 else np.linspace(0, 1, count)
        x = np.append(mean_x, handles.compute_width_handle_x_values(model_slice, axis, fractions))
        if snapshot.state.display.textbook_style or not len(x):
            return cls(snapshot, viewport, 0, *np.empty((3, 0)))
        means = model_slice.compute_mean_response(guess.conditioned_coefficients, x[:, np.newaxis])
        sigmas = model_slice.compute_noise_sigmas(guess.noise_scale, x[:, np.newaxis])
        return cls(snapshot, viewport, len(mean_x), x, means, sigmas)

    def build_markers(self) -> Iterator[Mark]:
        mean_positions, width_positions = np.split(self._compute_positions(), [self.mean_handle_count])
        yield Markers("width handles", width_positions, handles.make_width_handle_style(self.snapshot))
        yield Markers("handles", mean_positions, handles.make_mean_handle_style(self.snapshot))

    def find_index_at(self, position: QPointF) -> int | None:
        return find_nearest_point_index(self._compute_positions(), position, _HIT_RADIUS)

    def create_drag_handler(self, store: Store, index: int, press_position: QPointF) -> DragHandler:
        """Return a handler that moves the handle to the point of its path that is nearest the pointer."""
        snapshot, model_slice, axis = (
            self.snapshot,
            self.snapshot.grouped_density_model_slice,
            self.viewport.y,
        )
        mean_x, width_x = np.split(self.x, [self.mean_handle_count])
        compute_guess: Callable[[float], Parameters]
        if index < self.mean_handle_count:
            values, name = np.linspace(axis.low, axis.high, _PATH_POINT_COUNT), handles.MEAN_GESTURE
            path = self._project_to_pixels(self.x[index], values, self.sigmas[index], 0.0)
            compute_guess = partial(
                parameter_edits.compute_guess_through_dragged_handle,
                snapshot,
                mean_x,
                index,
                model_slice=model_slice,
            )
        else:
            values = (axis.high - axis.low) * np.geomspace(*_SIGMA_FRACTION_RANGE, _PATH_POINT_COUNT)
            path = self._project_to_pixels(self.x[index], self.means[index], values, self._near_side)
            drag = WidthDrag.from_handles(snapshot, model_slice, width_x, index - self.mean_handle_count)
            compute_guess, name = drag.compute_guess_with_sigma, handles.WIDTH_GESTURE
        grab_offset = press_position - QPointF(*self._compute_positions()[index])

        def drag_surface(position: QPointF) -> None:
            value = float(values[find_nearest_point_index(path, position - grab_offset, np.inf) or 0])
            store.apply_gesture_edit(lambda state: replace(state, guess=compute_guess(value)), name)

        return drag_surface

    @property
    def _near_side(self) -> float:
        """The sign of the residuals on the side of the surface that faces the camera."""
        return -1.0 if self.viewport.camera_basis[2, 1] > 0 else 1.0

    def _compute_positions(self) -> Matrix:
        u = np.where(np.arange(len(self.x)) < self.mean_handle_count, 0.0, self._near_side)
        return self._project_to_pixels(self.x, self.means, self.sigmas, u)

    def _project_to_pixels(
        self, x: Vector | float, means: Vector | float, sigmas: Vector | float, u: Vector | float
    ) -> Matrix:
        """Return the surface's points at the scaled residuals `u`, clamped to the box."""
        viewport = self.viewport
        y = np.clip(means + u * sigmas, viewport.y.low, viewport.y.high)
        heights = self.snapshot.analysis.noise_distribution.compute_density(np.asarray(u), 1.0) / sigmas
        points = np.stack(np.broadcast_arrays(x, y, np.minimum(heights, viewport.z.high)), axis=-1)
        return viewport.project_to_pixels(points)

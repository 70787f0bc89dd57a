"""The curves at ±σ about the mean in the scatter plot, and the handles that drag them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QPointF

from core.plot_data.sigma_profile import does_sigma_vary_in_slice
from core.util.arrays import Matrix, Vector
from core.workspace.snapshot import Snapshot
from core.workspace.width_handles import WidthDrag, count_width_handles
from gui.plotting import group_styles, model_slices, pens
from gui.plotting.handles import WIDTH_GESTURE, compute_width_handle_x_values, make_width_handle_style
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import DragHandler
from gui.plotting.point_editing import find_nearest_point_index
from gui.rendering.marks import Curve, Mark, Markers, Pen, Segments, split_points_into_runs_where_true
from gui.rendering.viewport2d import Viewport2D
from gui.store.store import Store
from gui.style import theme

_POINT_COUNT = 97
_SIDES = np.array([1.0, -1.0])
# With more handles than this, the lower curve has none.
_MAX_MIRRORED_HANDLE_COUNT = 3
# As fractions of the curves' length: clear of the mean's handles, and on the middle density if alone.
_HANDLE_RANGE, _SINGLE_HANDLE_FRACTION = (0.05, 0.95), 0.45
_HIT_RADIUS = 9
# The least σ that a drag can set, as a fraction of the y axis.
_MIN_SIGMA_FRACTION = 0.002


def has_permanent_sigma_curves(snapshot: Snapshot) -> bool:
    """Return whether a drawn model's σ varies. Otherwise the curves appear only under the pointer."""
    model_slice = snapshot.scatter_plot_model_slice
    scales = model_slices.list_drawn_noise_scales(snapshot, model_slice)
    return any(does_sigma_vary_in_slice(model_slice, scale) for scale in scales)


def build_sigma_legend_entries(snapshot: Snapshot) -> list[LegendEntry]:
    if not has_permanent_sigma_curves(snapshot):
        return []
    is_colored = group_styles.has_colored_groups(snapshot, snapshot.scatter_plot_model_slice)
    color = theme.current.muted if is_colored else pens.get_guess_or_best_fit_color(snapshot)
    return [LegendEntry("±σ", (_make_sigma_pen(Pen(color)),))]


def build_sigma_curve_marks(snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
    """Yield the curves of the sliders' model, and those of each reference model whose σ varies."""
    model_slice, guess = snapshot.scatter_plot_model_slice, snapshot.guess
    axis = model_slices.restrict_axis_to_varying_sigma(
        model_slice, model_slices.list_drawn_noise_scales(snapshot, model_slice), viewport.x
    )
    for group in model_slice.groups:
        point_count = 2 if model_slice.has_category_axis else _POINT_COUNT
        x = model_slices.build_x_grid_per_visible_group_piece(model_slice, group, axis, point_count).reshape(
            -1, 1
        )
        if not len(x):
            continue
        style = group_styles.get_group_model_style(snapshot, model_slice, group)
        references = model_slices.compute_reference_model_curves(
            snapshot, model_slice, x, group.level, style.best_fit_color
        )
        guess_mean = model_slice.compute_mean_response(guess.conditioned_coefficients, x, group.level)
        for role, mean, scale, pen in [
            *(curve for curve in references if does_sigma_vary_in_slice(model_slice, curve[2])),
            ("guess", guess_mean, guess.noise_scale, Pen(style.color)),
        ]:
            y = mean + np.outer(_SIDES, model_slice.compute_noise_sigmas(scale, x, group.level))
            curves, pen = viewport.project_to_pixels(x[:, 0], y), _make_sigma_pen(pen)
            if model_slice.has_category_axis:
                yield Segments(f"{role} sigma", curves.reshape(-1, 2, 2), pen)
                continue
            for curve, is_defined in zip(curves, (y > 0) | (not viewport.y.is_log), strict=True):
                yield from (
                    Curve(f"{role} sigma", part, pen)
                    for part in split_points_into_runs_where_true(curve, is_defined)
                )


def _make_sigma_pen(mean_pen: Pen) -> Pen:
    return replace(mean_pen, width=1.5 if mean_pen.dash else 1.2, alpha=0.8)


@dataclass(frozen=True, eq=False)
class SigmaCurveHandles:
    snapshot: Snapshot
    viewport: Viewport2D
    x: Vector
    means: Vector
    # The upper curve's handles, and then the lower curve's. One outside the plot is clamped to its edge.
    positions: Matrix

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, viewport: Viewport2D) -> SigmaCurveHandles:
        model_slice, guess = snapshot.scatter_plot_model_slice, snapshot.guess
        count = 0 if snapshot.state.display.editing else count_width_handles(snapshot, model_slice)
        axis = model_slices.restrict_axis_to_varying_sigma(
            model_slice, model_slices.list_drawn_noise_scales(snapshot, model_slice), viewport.x
        )
        fractions = np.array([_SINGLE_HANDLE_FRACTION]) if count == 1 else np.linspace(*_HANDLE_RANGE, count)
        if not len(x := compute_width_handle_x_values(model_slice, axis, fractions)):
            return cls(snapshot, viewport, x, x, np.empty((0, 2)))
        means = model_slice.compute_mean_response(guess.conditioned_coefficients, x[:, np.newaxis])
        sigmas = model_slice.compute_noise_sigmas(guess.noise_scale, x[:, np.newaxis])
        y = means + np.outer(_SIDES[: 1 + (count <= _MAX_MIRRORED_HANDLE_COUNT)], sigmas)
        positions = viewport.project_to_pixels(x, np.clip(y, viewport.y.low, viewport.y.high))
        return cls(snapshot, viewport, x, means, positions.reshape(-1, 2))

    def build_markers(self) -> Mark:
        return Markers("width handles", self.positions, make_width_handle_style(self.snapshot))

    def find_index_at(self, position: QPointF) -> int | None:
        return find_nearest_point_index(self.positions, position, _HIT_RADIUS)

    def create_drag_handler(self, store: Store, index: int, press_position: QPointF) -> DragHandler:
        side_index, handle_index = divmod(index, len(self.x))
        drag = WidthDrag.from_handles(
            self.snapshot, self.snapshot.scatter_plot_model_slice, self.x, handle_index
        )
        grab_offset, axis = press_position - QPointF(*self.positions[index]), self.viewport.y

        def drag_sigma_curve(position: QPointF) -> None:
            y = self.viewport.unproject_to_data(position - grab_offset)[1]
            min_sigma = axis.fraction_to_value(axis.value_to_fraction(y) + _MIN_SIGMA_FRACTION) - y
            sigma = max(_SIDES[side_index] * (y - self.means[handle_index]), min_sigma, np.spacing(abs(y)))
            store.apply_gesture_edit(
                lambda state: replace(state, guess=drag.compute_guess_with_sigma(sigma)), WIDTH_GESTURE
            )

        return drag_sigma_curve

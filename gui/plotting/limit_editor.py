"""Edits of one plot's axis limits. A pyqtgraph `ViewBox` computes each zoom and pan."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pyqtgraph import ViewBox
from PySide6.QtCore import QPointF, QRectF

from core.workspace.axis_limits import with_axis_limits
from core.workspace.state import AxisLimits
from gui.plotting.axis_limits import (
    AdjustableAxis,
    Bounds,
    compute_min_span,
    describe_invalid_bounds,
)
from gui.rendering.axis import Axis
from gui.store.store import Store

ZOOM_GESTURE, PAN_GESTURE = "Zoom", "Pan"
# A gesture can leave the default range by this many of its lengths, on each side.
_MAX_OVERSCROLL = 4.0

# Returns bounds in data units by axis name, for the axes that it would change.
type BoundsFinder = Callable[[], Mapping[str, Bounds]]


@dataclass(frozen=True)
class NavigationTarget:
    """The plot, or the panel of a plot, that a gesture acts on."""

    axes: tuple[AdjustableAxis, ...]
    # None in 3D, where gestures move the camera.
    plot_rect: QRectF | None
    # Both are None if the plot shows no rows.
    find_selection_bounds: BoundsFinder | None = None
    find_bulk_bounds: BoundsFinder | None = None
    # The pencil has the right button, the double click and the arrow keys.
    is_editing_points: bool = False
    # The left button has no other use in this plot.
    pans_with_left_button: bool = False


class LimitEditor:
    def __init__(self, store: Store, plot_key: str) -> None:
        self._store, self._plot_key = store, plot_key

    @property
    def limits(self) -> tuple[AxisLimits, ...]:
        return self._store.state.display.axis_limits.get(self._plot_key, ())

    def is_zoomed(self, axes: Iterable[AdjustableAxis]) -> bool:
        return bool(self.limits) and any(
            axis.build_axis_with_user_limits(self.limits).is_limited for axis in axes
        )

    def set_valid_axis_bounds(
        self, target: NavigationTarget, bounds: Mapping[str, Bounds], gesture: str = ""
    ) -> None:
        """Set the valid ones of `bounds`, which are by axis name. A `gesture` ends after a pause."""
        changed = [
            replace(axis.find_own_limits_or_empty(self.limits), bounds=bounds[axis.name])
            for axis in target.axes
            if axis.name in bounds
            and not describe_invalid_bounds(axis.build_unzoomed_axis(self.limits), bounds[axis.name])
        ]
        self._store_limits(changed, gesture)

    def set_log_scale(self, axis: AdjustableAxis, is_log: bool) -> None:
        self._store_limits([replace(axis.find_own_limits_or_empty(self.limits), bounds=None, is_log=is_log)])

    def reset_bounds(self) -> None:
        self._store_limits([replace(item, bounds=None) for item in self.limits])

    def zoom_about_position(
        self, target: NavigationTarget, factor: float, position: QPointF, axis_names: str = "xy"
    ) -> None:
        """Magnify the axes in `axis_names` by `factor`, keeping the data at the pixel `position` in place."""
        with self._edit_view_box(target, axis_names, ZOOM_GESTURE) as view_box:
            min_spans = (view_box.state["limits"][key][0] for key in ("xRange", "yRange"))
            # At its narrowest range, a `ViewBox` would slide towards `position`.
            scales = [
                max(1 / factor, min_span / (high - low))
                for min_span, (low, high) in zip(min_spans, view_box.viewRange(), strict=True)
            ]
            view_box.scaleBy(scales, view_box.mapSceneToView(position))

    def pan_by_pixels(self, target: NavigationTarget, offset: QPointF) -> None:
        """Move the plot's contents by `offset`."""
        axis_names = "x" * bool(offset.x()) + "y" * bool(offset.y())
        with self._edit_view_box(target, axis_names, PAN_GESTURE) as view_box:
            view_box.translateBy(view_box.mapSceneToView(QPointF()) - view_box.mapSceneToView(offset))

    def zoom_to_rect(self, target: NavigationTarget, rect: QRectF) -> None:
        with self._edit_view_box(target, "xy", "") as view_box:
            view_box.setRange(view_box.mapSceneToView(rect).boundingRect(), padding=0)

    @cached_property
    def _view_box(self) -> ViewBox:
        return ViewBox(enableMenu=False)

    @contextmanager
    def _edit_view_box(self, target: NavigationTarget, axis_names: str, gesture: str) -> Iterator[ViewBox]:
        """Yield the `ViewBox` at the plot's position and range, then store its range on `axis_names`.

        Its coordinates are fractions of the full axes, because a transform of values near 1e±150 is singular.
        """
        view_box, full_axes = self._view_box, dict[str, Axis]()
        view_box.setGeometry(target.plot_rect)
        ranges = {"xRange": (0.0, 1.0), "yRange": (0.0, 1.0)}
        view_box.setLimits(minXRange=1e-12, minYRange=1e-12)
        for axis in target.axes:
            full, visible = (
                axis.build_unzoomed_axis(self.limits),
                axis.build_axis_with_user_limits(self.limits),
            )
            low, high = (float(full.value_to_fraction(value)) for value in (visible.low, visible.high))
            overscroll = 0.0 if full.levels else _MAX_OVERSCROLL
            full_low, full_high = full.range_in_scale_coordinates
            min_span = min(1.01 * compute_min_span(full) / (full_high - full_low), high - low)
            name, full_axes[axis.name], ranges[f"{axis.name}Range"] = axis.name, full, (low, high)
            view_box.setLimits(
                **{
                    f"{name}Min": min(low, -overscroll),
                    f"{name}Max": max(high, 1 + overscroll),
                    f"min{name.upper()}Range": min_span,
                }
            )
        view_box.setRange(**ranges, padding=0)
        yield view_box
        bounds = {
            name: full_axes[name].fractions_to_bounds(*view_range)
            for name, view_range in zip("xy", view_box.viewRange(), strict=True)
            if name in axis_names and name in full_axes
        }
        self.set_valid_axis_bounds(target, bounds, gesture)

    def _store_limits(self, changed: list[AxisLimits], gesture: str = "") -> None:
        edit = partial(with_axis_limits, plot_key=self._plot_key, changed=changed)
        if gesture:
            self._store.apply_debounced_edit(edit, gesture)
        else:
            self._store.apply_edit(edit, "")
